"""Solve an LP or QP, or its dual, and prove what is true of it, whatever the solver said."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np

from harness.arrays import Array, Arrays
from harness.forms.cones import Limits, VectorProgram
from harness.forms.solution import Solution
from harness.forms.units import Units
from harness.problems.conic import LATE_IMPORTS
from harness.problems.conic.certification import solve_and_certify
from harness.problems.conic.inquiry import Inquiry
from harness.problems.conic.kkt import score
from harness.problems.duality.programs import findings
from harness.problems.duality.programs.convexity import require_convex
from harness.problems.duality.programs.dual_program import DualProgram
from harness.problems.duality.programs.statement import LinearStatement, QuadraticStatement
from harness.problems.duality.routes import DUAL, LagrangianProblem
from harness.problems.protocol import Parameters
from harness.problems.session import Session

TYPICAL = (-10, 19)  # binary digits: where the mean of the entries, the costs and the limits is as usual
EXTREME = 24  # and no entry or cost is further from 1
STAND_IN = 1e6  # a bound this large often stands for infinity, and one this small for `positive`


class QuadraticProgram(QuadraticStatement[Parameters], LagrangianProblem[Parameters]):
    """A convex quadratic program: x'Qx / 2 + c'x + a constant, with limits on Ax and on x."""

    name = "qp"
    imports = LATE_IMPORTS
    default_solvers: ClassVar[tuple[str, ...]] = ("clarabel", "osqp")

    def validate(self) -> None:
        super().validate()
        if (hessian := self.prover("dual").rounded().hessian) is not None:
            require_convex(hessian.mid, self.data.column_names, self.sense)

    def run(self, session: Session) -> None:
        prover = self.prover("dual")
        solve = partial(_solve, session, prover.rounded())
        solve_and_certify(Inquiry(session, prover), solve, exact_up_to=math.inf)
        with session.aside():
            findings.record(session, self.data, prover)

    def describe(self, witness: Arrays) -> dict[str, Any]:
        return findings.describe(self.data, self.prover("dual"), witness)


class LinearProgram(LinearStatement[Parameters], QuadraticProgram):
    """A linear program: c'x, with limits on Ax and on x."""

    name = "lp"
    default_solvers = ("highs", "clarabel")


def _solve(session: Session, primal: VectorProgram) -> Solution:
    """Solve and score the route's program, and return what that says of the primal.

    A file's program keeps its numbers, in its dual too. Any other is scaled, unless it is as usual.
    """
    with session.timed():
        as_written = session.options.as_written or (session.route != DUAL and _has_usual_numbers(primal))
        units = None if as_written else Units.of(primal)
        program, unit, dual = primal, float(session.problem.sense), None
        if units is not None:
            program, unit = units.scaled(primal), unit * units.objective
        if session.route == DUAL:
            dual = DualProgram.of(program)
            program, unit = dual.program, -unit
    solution = session.solve(program)
    with session.aside():
        score(session, program, solution, unit, is_dual=dual is not None)
    solution = solution if dual is None else dual.primal_solution(solution)
    return solution if units is None else units.unscaled(solution)


def _has_usual_numbers(program: VectorProgram) -> bool:
    (term,) = program.terms
    assert isinstance(term.cone, Limits)
    rows, bounds = _limit_sizes(term.cone), _limit_sizes(program.domain)
    telling = np.concatenate([rows, bounds[(bounds < STAND_IN) & (bounds > 1 / STAND_IN)]])
    squares = [] if program.hessian is None else [program.hessian.values]
    coefficients = (each.mid for each in (term.matrix.values, program.cost, *squares))
    return all(map(_is_usual, coefficients)) and _is_usual(telling if telling.any() else bounds, np.inf)


def _limit_sizes(limits: Limits) -> Array:
    """Return the magnitude of the nearer limit that is not zero."""
    lower, upper = np.abs(limits.lower.mid), np.abs(limits.upper.mid)
    return np.where((lower > 0) & ((lower < upper) | (upper == 0)), lower, upper)


def _is_usual(numbers: Array, extreme: float = EXTREME) -> bool:
    digits = np.frexp(numbers[numbers != 0])[1]
    return not len(digits) or (
        TYPICAL[0] <= digits.sum() / len(digits) <= TYPICAL[1] and abs(digits).max() <= extreme
    )
