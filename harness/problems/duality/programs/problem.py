"""Solve an LP or QP, or its dual, and prove what is true of it, whatever the solver said."""

import math
from typing import Any, ClassVar

from harness.arrays import Arrays
from harness.forms.cones import VectorProgram
from harness.forms.solution import Claim, Solution
from harness.problems.conic.exactly import ExactCertification
from harness.problems.conic.kkt import score
from harness.problems.duality.programs import findings
from harness.problems.duality.programs.convexity import require_convex
from harness.problems.duality.programs.dual_program import DualProgram
from harness.problems.duality.programs.statement import LinearStatement, QuadraticStatement
from harness.problems.duality.programs.units import solver_units
from harness.problems.duality.routes import DUAL, LagrangianProblem
from harness.problems.protocol import Parameters
from harness.problems.session import Session
from harness.solvers.protocol import NotApplicableError


class QuadraticProgram(QuadraticStatement[Parameters], LagrangianProblem[Parameters]):
    """A convex quadratic program: x'Qx / 2 + c'x + a constant, with limits on Ax and on x."""

    name = "qp"
    default_solvers: ClassVar[tuple[str, ...]] = ("clarabel", "osqp")

    def validate(self) -> None:
        super().validate()
        if (hessian := self.prover("dual").rounded().hessian) is not None:
            require_convex(hessian.mid, self.data.column_names, self.sense)

    def run(self, session: Session) -> None:
        prover = self.prover("dual")
        certification = ExactCertification(session, prover)
        try:
            solution = _solve(session, prover.rounded())
        except NotApplicableError:
            raise
        except Exception:
            certification.certify(Solution(Claim.GAVE_UP), exact_up_to=math.inf)
            raise
        certification.certify(solution, exact_up_to=math.inf)
        with session.aside():
            findings.record(session, self.data, prover)

    def describe(self, witness: Arrays) -> dict[str, Any]:
        return findings.describe(self.data, self.prover("dual"), witness)


class LinearProgram(LinearStatement[Parameters], QuadraticProgram):
    """A linear program: c'x, with limits on Ax and on x."""

    name = "lp"
    default_solvers = ("highs", "clarabel")


def _solve(session: Session, primal: VectorProgram) -> Solution:
    """Solve and score the route's program, and return what that says of the primal."""
    with session.timed():
        units = solver_units(primal, as_written=session.route != DUAL)  # the dual is our own model
        program, unit, dual = units.scaled(primal), session.problem.sense * units.objective, None
        if session.route == DUAL:
            dual = DualProgram.of(program)
            program, unit = dual.program, -unit
    solution = session.solve(program)
    with session.aside():
        score(session, program, solution, unit, is_dual=dual is not None)
    solution = solution if dual is None else dual.primal_solution(solution)
    return solution if units.is_one else units.unscaled(solution)
