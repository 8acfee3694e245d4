"""The rung `cuts`: solve, add the violated cuts, drop the idle ones, and solve again.

This loop takes any solver to the rung's optimum, and proves every round. That of `node.py` only has to prune:
it steers by the estimates of `native`, and proves its best round alone.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum
from harness.problems.clustering.cuts import NO_CUTS, excesses
from harness.problems.semidefinite.problem import SemidefiniteProblem, prove_relaxed
from harness.problems.semidefinite.reading import read_solution
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.feasible import restored
from harness.proof.status import SLACK
from harness.proof.tree import Kind

MOST_ROUNDS = 60
CUTS_PER_POINT = 24  # candidates for each i in one round
ADDED_PER_POINT = 12
LEAST_EXCESS = 0.01  # of a cut worth adding, relative to the worst
IDLE_MULTIPLIER = 1e-6  # relative to the largest
LAST_SHARE = 0.1  # with less than this share of the last round's time left, none follows
ROUNDING_ROOM = 2.0**-45  # the slack per point that a cut needs for the errors of its proof
FIRST_ACCURACY = 1e-4
ACCURACY_PER_EXCESS = 1e-2  # while cuts are violated by e, a solve to this times e is good enough


def cut_until_done(
    problem: SemidefiniteProblem[Any],
    form_with: Callable[[str, Arrays], Semidefinite],
    vector: Array,
    session: Session,
    triples: Array = NO_CUTS,
    solution: Solution | None = None,
    reserve: float = 0.0,
) -> tuple[Spectrum | None, Array]:
    """Return the last relaxed point, and the triples of the cuts. `reserve` seconds are left unused.

    It stops when the bracket closes, no cut is violated, or time runs out. Every round proves a bound.
    """
    dropped, accuracy = NO_CUTS, max(FIRST_ACCURACY, session.options.accuracy)
    for _ in range(MOST_ROUNDS):
        started = time.perf_counter()
        with session.timed():
            form = form_with("cuts", {"cuts": triples})
        solution = session.solve(form, solution, accuracy=accuracy, seconds=session.remaining() - reserve)
        relaxed = read_solution(session, form, solution)
        if relaxed is None:
            return None, triples
        session.measure(cuts=len(triples))
        session.submit(Kind.POINT, problem.round(relaxed, session.rng))
        problem.prove_bound(session, form, solution, None, {"cuts": triples})
        exact = accuracy <= session.options.accuracy
        if exact and _width(session) <= min(session.options.tolerance, SLACK * accuracy):
            return relaxed, triples
        if session.remaining() - reserve < LAST_SHARE * (time.perf_counter() - started):
            break
        with session.timed():
            fresh, worst = cuts_to_add(relaxed.matrix, vector, triples, least=accuracy)
        if exact and not len(fresh):
            prove_relaxed(session, form, problem.relaxed_steps("cuts", relaxed.matrix))
            return relaxed, triples
        leaving = _idle(triples, form, solution) & ~_among(triples, dropped)  # once only, or rounds can cycle
        dropped = np.concatenate([dropped, triples[leaving]])
        triples = np.concatenate([triples[~leaving], fresh])
        wanted = ACCURACY_PER_EXCESS * (worst if len(fresh) else accuracy)
        accuracy = max(session.options.accuracy, 0.0 if session.closed() else min(accuracy, wanted))
    session.read(claimed=Claim.LIMIT)  # the solver spoke of the cuts so far, not of them all
    session.rejected[Kind.RELAXED] = "some cuts are still violated; raise `seconds`"
    return relaxed, triples


def cuts_to_add(
    point: Array, vector: Array, held: Array, *, least: float = 0.0, noise_share: float = 0.0
) -> tuple[Array, float]:
    """Return the most violated triples that are not `held` yet, and the worst violation of all.

    A violation must exceed `least`, and `noise_share` of the worst among those held: the solver's own error.
    """
    violated, amounts = _most_violated(point, vector, CUTS_PER_POINT)
    is_held, worst = _among(violated, held), float(amounts.max(initial=0.0))
    threshold = max(least, LEAST_EXCESS * worst, noise_share * amounts[is_held].max(initial=0.0))
    return violated[(amounts > threshold) & ~is_held][: ADDED_PER_POINT * len(point)], worst


def _most_violated(point: Array, vector: Array, each: int) -> tuple[Array, Array]:
    """Return up to `each` violated triples for every i, with their excesses times u_i^2, the worst first.

    No two of them share both i and j, which spreads the cuts over the matrix.
    """
    scaled, order = point / vector[:, None] / vector, len(point)
    partners, worst = np.empty((order, order), dtype=np.int64), np.empty((order, order))
    for row, excess in excesses(scaled, scaled):
        partners[row] = excess.argmax(axis=1)
        worst[row] = excess[np.arange(order), partners[row]] * vector[row] ** 2
    j = np.argsort(-worst, axis=1)[:, :each].ravel()
    i = np.repeat(np.arange(order), min(each, order))
    h, amounts = partners[i, j], worst[i, j]
    triples = np.column_stack([i, np.minimum(j, h), np.maximum(j, h)])[amounts > 0]
    triples, first = np.unique(triples, axis=0, return_index=True)
    amounts = amounts[amounts > 0][first]
    ranking = np.argsort(-amounts, kind="stable")
    return triples[ranking], amounts[ranking]


def _width(session: Session) -> float:
    return relative_width(session.best(Kind.POINT), session.best(Kind.BOUND), session.problem.sense)


def _among(candidates: Array, triples: Array) -> Array:
    weights = (1 << 40, 1 << 20, 1)
    return np.isin(candidates @ weights, triples @ weights)


def _idle(triples: Array, form: Semidefinite, solution: Solution) -> Array:
    """Return which cuts have no multiplier."""
    if not len(triples) or len(solution.multipliers) != len(form.terms):
        return np.zeros(len(triples), dtype=bool)
    multipliers = solution.multipliers[-1]
    return np.asarray(multipliers <= IDLE_MULTIPLIER * multipliers.max())


def inside_all_cuts(form: Semidefinite, vector: Array, raw: Array) -> Array:
    """Mix in enough of the interior point, where each cut has the slack (k - 1) / (n - 1), to satisfy all."""
    if form.interior is None:
        return raw
    point = restored(form, raw).mid
    rounding = form.order * ROUNDING_ROOM * float(vector.max() / vector.min()) ** 2
    excess = float(_most_violated(point, vector, 1)[1].max(initial=0.0)) + rounding
    share = excess / (excess + (form.k - 1) / (form.order - 1))
    return np.asarray(point + share * (form.interior - point))
