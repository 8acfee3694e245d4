"""Solving one rung: a bound, a rounded point and, unless those two meet, a point of the rung itself."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.forms.approximate import estimate
from harness.forms.cones import Limits, PositiveSemidefinite, SecondOrder, VectorProgram
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Claim, Solution
from harness.polynomial.programs import NO_CUTS
from harness.polynomial.rungs import Rung
from harness.problems.conic.certification import certify
from harness.problems.conic.inquiry import Candidate, Inquiry
from harness.problems.conic.path import walk_back
from harness.problems.polynomial.moments import MomentReader, Separator
from harness.problems.polynomial.search.rounding import CliqueMoments
from harness.problems.polynomial.statement import CHARGED, CONTRADICTORY, PolynomialStatement, Shape
from harness.problems.session import Session
from harness.proof.tree import RELAXED_POINTS, Kind

MOST_ROUNDS = 30
CUTS_PER_MOMENT = 3  # added in one round
IDLE_SLACK = 0.1  # a cut with more slack is left out of the next round
VIOLATION = 10.0  # times the accuracy
ROOM = 2.0**-48  # for the test of a cone, times its order and its trace


class RungInquiry(Inquiry):
    """A part of a rung's rows gives `bounds` on it, and only all of them give `points`."""

    def __init__(self, solver: "RungSolver", cuts: Array, *, bounds: bool, points: bool) -> None:
        prover = solver.statement.prover(solver.rung, solver.shape, cuts)
        super().__init__(solver.session, prover, Kind.RELAXED, Kind.RELAXED_RAY)
        self._shape, self._cuts = solver.shape.arrays(), cuts
        self.seeks_bounds, self.seeks_points = bounds, points
        self.target = np.inf  # the value of the solver's point, which a good bound comes close to

    @property
    def is_settled(self) -> bool:
        if super().is_settled or self.session.closed():
            return True
        return not self.seeks_points and _reaches(self.session, self.target)

    def submit(self, kind: Kind, candidate: Candidate) -> bool:
        """Evidence that is not sought counts as found, which ends the search for it."""
        rule, witness = candidate
        if kind in RELAXED_POINTS:
            unshown = {name: values for name, values in witness.items() if name != "multipliers"}
            return not self.seeks_points or super().submit(kind, (rule, unshown | self._shape))
        if kind is Kind.BOUND and (not self.seeks_bounds or _reaches(self.session, self.target, share=0.1)):
            return True
        return super().submit(kind, (rule, {**witness, **self._shape, "cuts": self._cuts}))


def _reaches(session: Session, value: float, share: float = 1.0) -> bool:
    """Return whether the bound is as near as this share of the tolerance to a value of the program."""
    if (bound := session.best(Kind.BOUND)) is None or not np.isfinite(value):
        return False
    allowed = session.options.tolerances.width_at(value)
    return bool(session.problem.sense * session.end(bound) - value <= share * allowed)


class RungSolver:
    """One rung in one shape. `round` gets the moments of each solution, and looks for a feasible point."""

    def __init__(
        self,
        statement: PolynomialStatement[Any],
        session: Session,
        rung: Rung,
        shape: Shape,
        round: Callable[[CliqueMoments], object],
    ) -> None:
        self.statement, self.session, self._round = statement, session, round
        self.rung, self.shape = rung, shape
        with session.timed():
            self.programs = statement.programs(rung, shape)[0]
            self.is_whole = shape.cliques.are_whole(self.programs.lifting.system, rung)
        self.point: Array | None = None

    def run(self, start: Array | None = None, *, points: bool = True) -> None:
        """`start` solves the rung without its cuts. Without `points`, only a bound is proved."""
        lifting = self.programs.lifting
        self.session.measure(order=int(lifting.matrices.orders.max(initial=1)))
        if lifting.is_contradictory:
            self.session.submit(Kind.INFEASIBLE, self.shape.arrays(), CONTRADICTORY)
            self.session.read(claimed=Claim.INFEASIBLE)
        elif self.rung.has_cuts and len(self.programs.all_cuts):
            self._cut(start)
        else:
            self._certify(*self._solve(NO_CUTS, points=points and self.is_whole))

    def _solve(self, cuts: Array, *, points: bool) -> tuple[RungInquiry, Solution]:
        """Solve, and try what is quick: a bound, and then a rounding that may meet it."""
        with self.session.timed():
            inquiry = RungInquiry(self, cuts, bounds=True, points=False)
        solution = inquiry.solve()
        is_ray = solution.claim in INFEASIBLE + UNBOUNDED
        self.point = None if is_ray else inquiry.point_of(solution)
        if self.point is not None:
            inquiry.target = estimate(inquiry.program, self.point)
            multipliers = inquiry.multipliers_of(solution)
            if multipliers is not None and self.programs.radii is not None:
                witness = {"multipliers": in_polar(inquiry.program, multipliers), "cuts": cuts}
                self.session.submit(Kind.BOUND, {**witness, **self.shape.arrays()}, CHARGED)
            else:
                walk_back(inquiry, solution)
            self._round(self._reader.at(self.point))
        inquiry.seeks_points = points
        return inquiry, solution

    def _certify(self, inquiry: RungInquiry, solution: Solution) -> None:
        if not inquiry.is_settled:
            certify(inquiry, solution)

    @cached_property
    def _reader(self) -> MomentReader:
        return MomentReader(self.programs.lifting, self.shape.scaling)

    def _cut(self, start: Array | None) -> None:
        """Add the most violated cuts and drop the idle ones, each once only, until none is violated."""
        session, every, separator = self.session, self.programs.all_cuts, Separator(self.programs)
        is_used, was_dropped = np.zeros(len(every), bool), np.zeros(len(every), bool)
        self.point, solved = start, None
        for _ in range(MOST_ROUNDS):
            if self.point is not None:
                slacks = separator.slacks(self.point)
                fresh = np.flatnonzero((slacks < -VIOLATION * session.options.accuracy) & ~is_used)
                if solved is not None and not len(fresh):
                    return self._prove_point(solved, is_used)
                is_idle = is_used & (slacks > IDLE_SLACK) & ~was_dropped
                is_used, was_dropped = is_used & ~is_idle, was_dropped | is_idle
                is_used[fresh[np.argsort(slacks[fresh])[: CUTS_PER_MOMENT * len(self.point)]]] = True
            inquiry, solved = self._solve(every[is_used], points=False)
            session.measure(cuts=int(is_used.sum()))
            self._certify(inquiry, solved)
            if self.point is None and solved.claim in UNBOUNDED:
                return self._prove_point(solved, is_used)
            if self.point is None or session.closed():
                return None
            if solved.claim is Claim.LIMIT or session.remaining() <= 0:
                break
        session.read(claimed=Claim.LIMIT)  # the solver's claim was about the cuts so far only
        session.rejected[Kind.RELAXED] = "some cuts are still violated; raise `seconds`"
        return None

    def _prove_point(self, solution: Solution, is_used: Array) -> None:
        """Take the solution as one of the program with all the cuts."""
        if not self.is_whole:
            return
        inquiry = RungInquiry(self, self.programs.all_cuts, bounds=False, points=True)
        count, padded = len(inquiry.program.terms) - 1, np.zeros(len(is_used))
        if is_used.any() and len(solution.multipliers) > count:
            padded[is_used] = solution.multipliers[count]
        self._certify(inquiry, replace(solution, multipliers=(*solution.multipliers[:count], padded)))


def in_polar(program: VectorProgram, multipliers: Array) -> Array:
    """Move multipliers just inside the polar cones."""
    moved, start = multipliers.copy(), 0
    for cone in (term.cone for term in program.terms):
        own = moved[start : (start := start + cone.size)]
        if isinstance(cone, Limits):
            own[:] = own.clip(*cone.polar().ends)
        elif isinstance(cone, SecondOrder):
            heads, own[cone.starts] = own[cone.starts], 0.0
            lengths = np.sqrt(np.add.reduceat(own * own, cone.starts))
            own[cone.starts] = np.minimum(heads, -lengths * (1 + ROOM * cone.sizes))
        elif isinstance(cone, PositiveSemidefinite):
            weights = np.where(cone.on_diagonal, -1.0, -0.5)
            for places in cone.squares():
                values, vectors = np.linalg.eigh(own[places] * weights[places])
                values = values.clip(min=0.0)
                own[places] = (
                    (vectors * (values + ROOM * len(values) * values.sum())) @ vectors.T / weights[places]
                )
    return moved
