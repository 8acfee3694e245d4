"""Both ends of the bracket, in balls, from a solver's point and multipliers."""

from dataclasses import replace
from itertools import chain

import numpy as np

from harness.arithmetic.exact import as_text
from harness.arrays import Array, Sparse
from harness.forms.approximate import estimate
from harness.forms.region import curved
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Claim, Solution
from harness.forms.units import Units
from harness.problems.conic.inquiry import ACCURACIES, Candidate, Inquiry, Side
from harness.problems.conic.path import walk_natively
from harness.proof.candidates.balancing import balanced, balancing, cancellation
from harness.proof.candidates.interior import with_margins
from harness.proof.candidates.members import Face, ScaledRegion
from harness.proof.conic import Rule
from harness.proof.tree import Kind

MARGINS = (1e-3, 1e-5, 1e-7)  # of an interior point, in natural units
TOTAL_MARGIN = 200  # with more rows than this, the margins shrink in proportion, to leave a feasible set
CLEARANCE = 10.0  # of a margin over the error that its solve is expected to make
BALANCINGS = 2


def prove_bracket(inquiry: Inquiry, solution: Solution, accuracy: float, units: Units) -> None:
    """Take an answer that was asked for at this accuracy, in these units. The cheap attempts come first."""
    if (point := inquiry.point_of(solution)) is None:
        return
    if (multipliers := inquiry.multipliers_of(solution)) is None:
        multipliers = np.zeros(len(inquiry.units.rows))
    primal, dual = inquiry.primal(point, multipliers), inquiry.dual(multipliers, point)
    if inquiry.program.hessian is None and not inquiry.program.cost.mid.any():
        inquiry.attempt(dual, iter([(Rule.RATIONAL, {"point": as_text([0] * len(dual.raw))})]))
    sides = [side for side in (primal, dual) if not side.is_proved]
    for side in sides:
        if solution.iterates is not None and inquiry.session.best(side.kind) is not None:
            side.is_proved = True  # from an iterate, which no guess improves on
        else:
            inquiry.attempt(side, side.nearby())
    walk_natively(inquiry, inquiry.solve_seconds)
    for margin in MARGINS if solution.iterates is None or _has_loose_end(inquiry, point) else ():
        if inquiry.is_open and solution.claim is not Claim.LIMIT:
            with inquiry.recording(inquiry.feasible):
                if _mix_with_margins(inquiry, primal, dual, solution, margin, accuracy, units):
                    break
    for side in sides:
        if inquiry.is_open and (solution.iterates is None or not side.is_proved):
            inquiry.attempt(side, side.rounded())
        if inquiry.is_open and not side.is_proved:
            inquiry.attempt(side, chain(side.on_faces(), inquiry.from_deepest(side)))


def _has_loose_end(inquiry: Inquiry, point: Array) -> bool:
    """Return whether an end that is proved lies so far from the answer that a solve with margins may move it.

    Such a solve supplies no missing end after iterates have failed to, since they are interior points too.
    """
    session = inquiry.session
    value = session.problem.sense * estimate(inquiry.program, point)
    allowed = session.options.tolerances.width_at(value) / 2
    ends = session.best(inquiry.feasible), session.best(Kind.BOUND)
    return any(end is not None and not abs(end.low - value) <= allowed for end in ends)


def _mix_with_margins(
    inquiry: Inquiry, primal: Side, dual: Side, start: Solution, margin: float, accuracy: float, units: Units
) -> bool:
    """Get an interior point of both sides from one solve. Return whether smaller margins are of no use."""
    count, stack = len(inquiry.units.rows), inquiry.stack
    dual_units = np.concatenate([dual.scaled.units[:count], dual.scaled.row_units[: len(primal.raw)]])
    margin *= min(1.0, TOTAL_MARGIN / max(1, int(np.count_nonzero(stack.inward))))
    violation = max(accuracy, primal.face.violation, dual.face.violation)
    if margin < 2 * violation:
        return True
    margins = margin * primal.scaled.row_units, margin * stack.per_cone(dual_units)
    program, added = with_margins(inquiry.program, *margins)
    found = inquiry.consult(program, accuracy * max(1.0, margin / violation / CLEARANCE), units, start)
    point, multipliers = inquiry.point_of(found), inquiry.multipliers_of(found)
    if point is None or multipliers is None:
        return False
    inner = np.concatenate([multipliers + added[:count], point[curved(inquiry.program)]])
    for side, interior in ((primal, point), (dual, inner)):
        inquiry.attempt(side, side.mixed_with(interior))
    return primal.is_proved and dual.is_proved


def rebalance(inquiry: Inquiry, solution: Solution) -> None:
    """Solve again with each cone's entries at one size. Each answer shows those sizes better."""
    tried = None
    for _ in range(BALANCINGS):
        point = inquiry.point_of(solution)
        if point is None or not inquiry.is_open or solution.claim is Claim.LIMIT or inquiry.patience <= 0:
            return
        change = balancing(inquiry.stack, point)
        if change is None or (tried is not None and not (change != tried).nnz):
            return
        solution, tried = _Balanced(inquiry, change).improve(), change


class _Balanced(Inquiry):
    """Searches in a program whose cones were mapped onto themselves, for witnesses of the original."""

    def __init__(self, original: Inquiry, change: Sparse) -> None:
        program = balanced(original.program, change)
        prover = replace(original.prover, rounded=lambda: program)
        super().__init__(original.session, prover, original.feasible, original.unbounded)
        self._original, self._restoring, self.patience = original, change.T.tocsr(), original.patience
        self.amplification, self.has_iterates = cancellation(change), True  # they are for the original alone

    def improve(self) -> Solution:
        solution, units = Solution(Claim.GAVE_UP), self.units
        for accuracy in ACCURACIES:
            if self.is_open:
                found = self.consult(self.program, accuracy, units)
                if found.claim in INFEASIBLE or found.claim in UNBOUNDED or found.point is None:
                    break
                prove_bracket(self, solution := found, accuracy, units)
                units = self.units_near(solution)
        self._original.patience = self.patience
        return solution

    def submit(self, kind: Kind, candidate: Candidate) -> bool:
        (rule, witness), original, restoring = candidate, self._original, self._restoring
        if kind is not Kind.BOUND:
            multipliers = restoring @ witness["multipliers"]
            return original.submit(kind, (rule, {**witness, "multipliers": multipliers}))
        if rule is Rule.RATIONAL:
            return False
        point, units, count = witness["point"].copy(), witness["unknown_scale"].copy(), restoring.shape[0]
        point[:count], units[:count] = restoring @ point[:count], abs(restoring) @ units[:count]
        scaled = ScaledRegion(original.dual_region, units)
        held = np.roll(witness["held"], -len(point))  # a witness lists the variables first
        face = Face(scaled, point, np.where(held, held, scaled.near_boundary(point, 0.0, curved=False)))
        return original.submit(kind, (rule, {**witness, **face.witness(face.point)}))
