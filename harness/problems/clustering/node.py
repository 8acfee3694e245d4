"""Bounding one case with cutting planes, until it is pruned or plainly must be split."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import spectrum_of
from harness.problems.clustering import cuts
from harness.problems.clustering.cutting import cuts_to_add
from harness.problems.session import Session
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.tree import Kind

if TYPE_CHECKING:
    from harness.problems.clustering.problem import Clustering

LOOSEST = 1e-3  # accuracy
ERROR_PER_GAP = 0.1  # a round's error, in shares of what the bound still lacks
FIRST_STEPS, STEPS_GROWTH = 80, 1.2  # of the solver in one round; new cuts gain more than a long solve
MOST_CUTS_PER_POINT = 24  # with more, the factorisation of the rows fills in
NOISE_SHARE = 0.5  # a cut is added only if it is violated by this share of the most that one in use is
LEAST_PROGRESS, LEAST_FINAL_PROGRESS = 0.5, 0.03  # in two rounds, as a share of what the bound still lacks
MOST_ROUNDS = 20  # after which slow progress alone ends the cutting
ROUNDED_AFTER = (1, 3, 6)  # rounds


@dataclass(frozen=True, eq=False)
class Start:
    """A parent's last solution, with the groups and the cuts that it was about.

    If it `is_spent`, the cutting ended because more cuts gained little.
    """

    groups: Array
    vector: Array
    triples: Array
    solution: Solution
    is_spent: bool = False


class Node:
    """Values are those of the form, which maximises minus the objective."""

    def __init__(self, case: "Clustering[Any]", session: Session, start: Start | None) -> None:
        self._case, self._session = case, session
        with session.timed():
            self._uncut, self._vector = case.reduced(case.contraction)
            self._triples, self._solution = cuts.NO_CUTS, Solution(Claim.LIMIT)
            if start is not None:
                self._triples, self._solution = self._inherited(start)
        self._strongest = self._triples, self._solution

    def tighten(self, *, is_final: bool = False) -> None:
        """Solve and cut in turn until the bound prunes or gains too little, and prove it, even at Ctrl-C.

        If the bound `is_final`, no split follows: no point is sought, and small gains are worth having.
        """
        try:
            self._cut(is_final)
        finally:
            self.prove()

    def _cut(self, is_final: bool) -> None:
        session, accuracy, steps = self._session, LOOSEST, float(FIRST_STEPS)
        bounds: list[float] = []
        while True:
            with session.timed():
                form = cuts.with_cuts(self._uncut, self._triples, self._vector)
            form.cutoff, form.most_steps = -session.cutoff, steps
            self._solution = found = session.solve(form, self._solution, accuracy=accuracy)
            if found.point is None or found.bound is None or found.value is None:
                return
            if not bounds or found.bound < bounds[-1]:
                self._strongest = self._triples, found
            bounds.append(min([found.bound, *bounds[-1:]]))
            if found.bound > form.cutoff and len(bounds) in ROUNDED_AFTER and not is_final:
                self._round(found.point)
            lacking = found.bound + session.cutoff
            least = (LEAST_FINAL_PROGRESS if is_final else LEAST_PROGRESS) * lacking
            is_slow = len(bounds) > 2 and bounds[-3] - bounds[-1] < least
            is_out_of_reach = found.value + session.cutoff > lacking / 2 or len(bounds) > MOST_ROUNDS
            if bounds[-1] + session.cutoff <= 0 or (is_slow and is_out_of_reach) or session.is_late():
                return
            accuracy = min(LOOSEST, ERROR_PER_GAP * lacking / max(abs(found.bound), form.cost_norm))
            steps *= STEPS_GROWTH
            with session.timed():
                self._separate(found.point)

    def _separate(self, point: Array) -> None:
        """Add the most violated cuts. Those with the least multipliers make room."""
        order, multipliers = len(point), _cut_multipliers(self._triples, self._solution)
        fresh, _ = cuts_to_add(point, self._vector.mid, self._triples, noise_share=NOISE_SHARE)
        ranking = np.argsort(-multipliers, kind="stable")[: MOST_CUTS_PER_POINT * order - len(fresh)]
        self._triples = np.concatenate([self._triples[ranking[multipliers[ranking] > 0]], fresh])

    def _round(self, point: Array) -> None:
        case, groups, vector = self._case, self._case.pairs.groups, self._vector.mid
        shares = case.vector.mid / vector[groups]
        whole = point[np.ix_(groups, groups)] * np.outer(shares, shares)
        self._session.submit(Kind.POINT, case.round(spectrum_of(whole, case.k), self._session.rng))

    def prove(self) -> None:
        """Keep only the cuts in use, and the multiplier of Z >= 0 in single precision if that will do."""
        session, (triples, solution) = self._session, self._strongest
        if solution.bound is None:
            return
        order, of_cuts = self._uncut.order, _cut_multipliers(triples, solution)
        form = cuts.with_cuts(self._uncut, triples[of_cuts > 0], self._vector)
        multipliers = [*solution.multipliers[: len(self._uncut.terms)], of_cuts[of_cuts > 0]]
        named = {"cuts": triples[of_cuts > 0].astype(np.int16), **self._case.contraction}
        for precision in (np.float32, np.float64):
            with suppress(UnprovedError), np.errstate(all="ignore"):
                packed = solution.multipliers[1][np.triu_indices(order)].astype(precision)
                multipliers[1] = cuts.unpacked(packed, order)
                for witness in bound_witnesses(form, multipliers[: len(form.terms)]):
                    if session.submit(Kind.BOUND, {**witness, "multiplier1": packed, **named}, "packed"):
                        break
            proved = session.best(Kind.BOUND)
            lost = math.inf if proved is None else -session.end(proved) - solution.bound
            may_prune = session.prunes(-solution.bound)
            if session.is_pruned or (
                not may_prune and lost < session.options.tolerance * abs(solution.bound)
            ):
                return

    def _inherited(self, start: Start) -> tuple[Array, Solution]:
        """Carry the parent's point, cuts and multipliers over to this case's groups."""
        solution, groups, vector = start.solution, self._case.pairs.groups, self._vector.mid
        if len(start.vector) == len(vector) or solution.point is None:
            return start.triples, solution
        merged = np.empty(len(start.vector), dtype=np.int64)
        merged[start.groups] = groups
        basis = np.zeros((len(merged), len(vector)))
        basis[np.arange(len(merged)), merged] = start.vector / vector[merged]
        i, j, h = merged[start.triples].T
        weights = (
            _cut_multipliers(start.triples, solution) * (start.vector[start.triples[:, 0]] / vector[i]) ** 2
        )
        kept = (i != j) & (i != h)
        triples = np.column_stack([i, np.minimum(j, h), np.maximum(j, h)])[kept]
        triples, places = np.unique(triples, axis=0, return_inverse=True)
        apart = solution.multipliers[2:3] if len(self._case.pairs.apart) else ()
        own = (np.bincount(places, weights[kept], len(triples)),) if len(triples) else ()
        multipliers = np.zeros(len(vector)), basis.T @ solution.multipliers[1] @ basis, *apart, *own
        return triples, replace(solution, point=basis.T @ solution.point @ basis, multipliers=multipliers)

    def pair(self) -> Array | None:
        """Return two points, of the groups that the relaxed point leaves furthest from together and apart.

        Apart, W_gh is zero; together, the rows g and h of W are equal.
        """
        if self._solution.point is None:
            return None
        vector, pairs = self._vector.mid, self._case.pairs
        scaled = self._solution.point / np.outer(vector, vector)
        products = (scaled * vector**2) @ scaled
        doubts = np.minimum(scaled, products.diagonal()[:, None] + products.diagonal() - 2 * products)
        doubts[tuple(pairs.apart.T)] = doubts[tuple(pairs.apart.T[::-1])] = -np.inf
        np.fill_diagonal(doubts, -np.inf)
        if not np.isfinite(doubts.max()):
            return None
        chosen = np.unravel_index(doubts.argmax(), doubts.shape)
        return np.array([np.argmax(pairs.groups == group) for group in chosen])

    def start(self) -> Start:
        return Start(self._case.pairs.groups, self._vector.mid, self._triples, self._solution)


def _cut_multipliers(triples: Array, solution: Solution) -> Array:
    return solution.multipliers[-1] if len(triples) else np.zeros(0)
