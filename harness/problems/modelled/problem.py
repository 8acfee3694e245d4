"""The driver for a problem whose relaxation is a plain CVXPY model. Its verdicts are `numerical`."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Arrays
from harness.forms.solution import Solution
from harness.problems.protocol import P, Problem
from harness.problems.semidefinite.problem import ENUMERATION
from harness.problems.session import Session
from harness.proof.evidence import Kind, Route, Sense

if TYPE_CHECKING:
    import cvxpy as cp

    from harness.problems.modelled.conic import Audit, ConicProgram

OBJECTIVE_ROUNDING = 2.0**-42  # the relative error allowed to `objective`: 2,048 ulp


class ModelError(Exception):
    """A method returned something unusable. The message starts with its file and line."""

    def __init__(self, method: Callable[..., Any], cause: str) -> None:
        code = method.__code__
        super().__init__(f"{code.co_filename}:{code.co_firstlineno}: `{code.co_name}` {cause}")


class ModelledProblem(Problem[P]):
    """Write `model`, `round` and `objective`; add `can_enumerate` and `candidates` to show gaps."""

    default_solvers = ("clarabel", "scs")
    imports = ("harness.problems.modelled.conic",)

    @abstractmethod
    def model(self, relaxation: str) -> "cp.Problem":
        """Build the relaxation, in the hard problem's own objective, sense and units."""

    @abstractmethod
    def round(self, relaxed: Arrays, rng: np.random.Generator) -> Arrays:
        """Turn the model's variables, by name, into a witness for `objective`."""

    @abstractmethod
    def objective(self, witness: Arrays) -> float:
        """Return the hard problem's objective; raise UnprovedError if the point is not feasible."""

    def can_enumerate(self) -> bool:
        return False

    def candidates(self) -> Iterable[Arrays]:
        """Yield feasible points among which one is optimal."""
        return ()

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), *([ENUMERATION] if self.can_enumerate() else [])]

    def run(self, session: Session) -> None:
        if session.route == ENUMERATION:
            self._enumerate(session)
            return
        with session.timed():
            model = self.model(session.route.relaxation)
            program = self._compiled(model)
        if self._examine(session, program, session.solve(program.form)) is None:
            return
        relaxed = {variable.name(): np.asarray(variable.value) for variable in model.variables()}
        point = self.round(relaxed, session.rng)
        try:
            self._estimate(session, Kind.POINT, point)
        except UnprovedError as reason:
            session.rejected[Kind.POINT] = str(reason)

    def _compiled(self, model: Any) -> "ConicProgram":
        import cvxpy as cp

        from harness.problems.modelled.conic import ConicProgram

        if not isinstance(model, cp.Problem):
            raise ModelError(self.model, f"must return a cvxpy.Problem, not {type(model).__name__}")
        if isinstance(model.objective, cp.Maximize) != (self.sense is Sense.MAXIMIZE):
            raise ModelError(self.model, f"must {self.sense.name.lower()}, as the problem's `sense` says")
        if not model.is_dcp() or model.is_mixed_integer():
            raise ModelError(self.model, "must be convex by CVXPY's rules, with no integer variable")
        return ConicProgram(model)

    def _examine(self, session: Session, program: "ConicProgram", solution: Solution) -> "Audit | None":
        """Record what the raw answer shows. The solver's own value is noted and never used."""
        session.read(claimed=solution.claim)
        if (audit := program.audit()) is None:
            return None
        session.read(
            objective=audit.objective,
            reported=None if solution.value is None else program.in_model_units(solution.value),
            infeasibility=audit.infeasibility,
            dual_residual=audit.dual_residual,
            scale=program.scale,
        )
        if audit.optimum is not None:
            attained, bound = audit.optimum[:: self.sense]
            session.estimate(Kind.RELAXED, attained, attained, {})
            session.estimate(Kind.BOUND, bound, bound, {})
        return audit

    def _enumerate(self, session: Session) -> None:
        with session.timed():
            best = max(self.candidates(), key=lambda point: self.sense * self._value(point), default=None)
        if best is None:
            raise ModelError(self.can_enumerate, "is true, but `candidates` yields nothing")
        self._estimate(session, Kind.POINT, best)
        self._estimate(session, Kind.EXHAUSTIVE, best)

    def _estimate(self, session: Session, kind: Kind, point: Arrays) -> None:
        witness = {name: np.asarray(values) for name, values in point.items()}
        value = self._value(witness)
        error = OBJECTIVE_ROUNDING * abs(value)
        session.estimate(kind, value - error, value + error, witness)

    def _value(self, witness: Arrays) -> float:
        returned = self.objective(witness)
        try:
            value = float(returned)
        except (TypeError, ValueError):
            raise ModelError(self.objective, f"must return one number, not {returned!r:.40}") from None
        if not np.isfinite(value):
            raise ModelError(self.objective, f"returned {value}; raise UnprovedError for an infeasible point")
        return value
