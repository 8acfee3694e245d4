"""The rungs of one problem: which apply, which are worth climbing, and which fit the limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.errors import InputError
from harness.polynomial.problem import PolynomialProblem
from harness.polynomial.rungs import CONVEX, CUTS, MOMENTS, RLT, RUNGS, Rung, degree_of, misfit
from harness.polynomial.system import System
from harness.problems.polynomial import planning
from harness.problems.polynomial.planning import RungPlan, Size
from harness.problems.polynomial.statement import PolynomialStatement
from harness.problems.session import Session

ORDERS_CLIMBED = 3  # of Lasserre's hierarchy, from the least that applies

# If an interior-point method would take this many seconds, a first-order one first gets a share of them.
# On a tight rung of the hierarchy it needs only a hundred iterations or so.
SCOUTED_FROM, SCOUTED_MOMENTS_FROM, SCOUTING_SHARE = 3.0, 0.25, 0.5


@dataclass(frozen=True)
class SolverLimits:
    """What a solver may use."""

    solver: str
    seconds: float
    memory_mb: float

    @classmethod
    def of(cls, session: Session) -> Self:
        return cls(session.options.solver, session.remaining(), session.options.memory_mb)

    def covers(self, size: Size) -> bool:
        return size.seconds <= max(self.seconds, planning.QUICK_SECONDS) and size.megabytes <= self.memory_mb

    def shortfall(self, rung: Rung, size: Size) -> tuple[str, str]:
        """Return what the rung needs, and the limit to raise."""
        is_memory = size.megabytes > self.memory_mb
        needs = f"{size.megabytes:,.0f} MB" if is_memory else f"{np.ceil(size.seconds):,.0f} s"
        cure = "raise `memory_mb`" if is_memory else "raise `seconds`"
        return f"`{rung.name}` has {size}, and needs about {needs}", cure


class Ladder:
    def __init__(self, statement: PolynomialStatement[Any]) -> None:
        self._statement = statement
        self._plans: dict[tuple[Rung, str], list[RungPlan]] = {}

    @cached_property
    def problem(self) -> PolynomialProblem:
        """The problem as it is lifted, in float64 unless its bounds need exact arithmetic."""
        stated = self._statement.problem
        return self._statement.bounded if stated.stated_equalities.univariate else stated

    @cached_property
    def is_chain_like(self) -> bool:
        return planning.is_chain_like(self.problem)

    @property
    def is_constrained(self) -> bool:
        problem = self.problem
        has_bounds = (problem.bounds.has_lower | problem.bounds.has_upper).any()
        return bool(has_bounds or problem.equalities.size or problem.inequalities.size or problem.cones)

    @cached_property
    def rungs(self) -> list[Rung]:
        """Those that apply, but for any that add nothing. With no constraints, no higher order does."""
        problem, bounds = self.problem, self.problem.bounds
        ends = bounds.has_lower.sum() + bounds.has_upper.sum()
        linear = (problem.inequalities.degrees == 1).sum() + ends
        boxed = (bounds.has_lower & bounds.has_upper & ~bounds.fixed).sum()
        is_idle = {CONVEX: not problem.integer.any(), RLT: linear - min(boxed, 1) < 2, CUTS: boxed < 3}
        rungs = [rung for rung in RUNGS.values() if not (is_idle.get(rung) or self._misfit(rung))]
        if not rungs:
            raise InputError(f"no relaxation applies: {self._misfit(MOMENTS[-1])}; lower the degree", "data")
        orders = ORDERS_CLIMBED if self.is_constrained else int(degree_of(problem) > 2)
        beyond = [rung for rung in rungs if rung in MOMENTS][orders:]
        return [rung for rung in rungs if rung not in beyond]

    def named(self, name: str) -> Rung:
        if reason := self._misfit(rung := RUNGS[name]):
            cure = "give `lift=[expressions]`" if rung.is_lifted else f"try `{self.rungs[0].name}`"
            raise InputError(f"`{name}` does not apply: {reason}; {cure}", "relaxation")
        return rung

    def _misfit(self, rung: Rung) -> str:
        return misfit(rung, self._statement.exact if rung.is_convex else self.problem)

    def natural_system(self, rung: Rung) -> System:
        return self._statement.system(rung, planning.natural_scaling(self.problem))

    def plans(self, rung: Rung, solver: str) -> list[RungPlan]:
        if (rung, solver) not in self._plans:
            self._plans[rung, solver] = planning.plans(self.problem, self.natural_system(rung), rung, solver)
        return self._plans[rung, solver]

    def scouting_seconds(self, rung: Rung, solver: str) -> float:
        if rung.is_convex or self.is_chain_like:
            return 0.0
        seconds = planning.dense_size(self.problem, rung, solver).seconds
        if seconds < (SCOUTED_MOMENTS_FROM if rung.order > 1 else SCOUTED_FROM):
            return 0.0
        least = planning.dense_size(self.problem, rung, planning.FIRST_ORDER).seconds
        return SCOUTING_SHARE * seconds if least < SCOUTING_SHARE * seconds else 0.0

    def fits(self, rung: Rung, allowance: SolverLimits) -> bool:
        """The quick estimate comes first, since finding cliques needs exact arithmetic."""
        is_small = allowance.covers(planning.dense_size(self.problem, rung, allowance.solver))
        return is_small or allowance.covers(self.plans(rung, allowance.solver)[0].size)

    def refusal(self, rung: Rung, allowance: SolverLimits) -> str:
        """Give the size of a rung that does not fit, and the strongest below it that does."""
        lower = list(RUNGS.values())[: list(RUNGS).index(rung.name)]
        weaker = (each for each in reversed(lower) if each in self.rungs or each in MOMENTS)
        fitting = next(
            (each for each in weaker if not self._misfit(each) and self.fits(each, allowance)), None
        )
        needs, cure = allowance.shortfall(rung, self.plans(rung, allowance.solver)[0].size)
        return f"{needs}; {cure}" + ("" if fitting is None else f", or use `{fitting.name}`, which would fit")
