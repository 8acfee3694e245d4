"""The driver for a plug-in whose relaxation is a plain CVXPY model.

The model's bounds are proved. The plug-in's `objective` works in plain floating point, so a verdict that
rests on its value is `numerical`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.cvx import Captured, NotConvexError, capture
from harness.errors import InputError
from harness.forms import storage
from harness.forms.approximate import usable
from harness.forms.cones import VectorProgram
from harness.problems.conic.certification import Certification
from harness.problems.conic.statement import ConicStatement
from harness.problems.counterexamples import point_past_the_bound
from harness.problems.protocol import P, Problem
from harness.problems.semidefinite.problem import ENUMERATION
from harness.problems.session import Session
from harness.proof.evidence import Kind, Route, Sense

if TYPE_CHECKING:
    import cvxpy as cp

LIFTING_ERROR = 1e-7  # a lifted point may miss a constraint or its value by this much, relatively
DISTURBANCES = (0.3, 1.0, 1.0, 3.0, 10.0, 10.0)  # of the relaxed solution, relative to its size
OBJECTIVE_ROUNDING = 2.0**-42  # the relative error allowed to `objective`: 2,048 ulp


class ModelError(Exception):
    """A method returned something unusable. The message starts with its file and line."""

    def __init__(self, method: Callable[..., Any], cause: str) -> None:
        code = method.__code__
        super().__init__(f"{Path(code.co_filename).name}:{code.co_firstlineno}: `{code.co_name}` {cause}")


class CutOffError(Exception):
    """The model excludes a feasible point, or gives it another value."""


class ModelledProblem(ConicStatement[P], Problem[P]):
    """Write `model`, `round` and `objective`; add `can_enumerate` and `candidates` to show gaps."""

    default_solvers = ("clarabel", "scs")
    imports = ("cvxpy",)
    feasible, unbounded = Kind.RELAXED, Kind.RELAXED_RAY

    @abstractmethod
    def model(self, relaxation: str) -> "cp.Problem":
        """Build the relaxation, in the hard problem's own objective, sense and units."""

    @abstractmethod
    def round(self, relaxed: Arrays, rng: np.random.Generator) -> Arrays:
        """Turn the model's variables, by name, into a witness for `objective`."""

    @abstractmethod
    def objective(self, witness: Arrays) -> float:
        """Return the hard problem's objective; raise UnprovedError if the point is not feasible."""

    def lift(self, witness: Arrays) -> Arrays | None:
        """Return the variables, by name, at a feasible point. Optional: it tests `model`."""
        return None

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
        relaxation = session.route.relaxation
        with session.timed():
            vars(self).pop("_provers", None)  # every solver's time includes the modelling
            self._models.pop(relaxation, None)
            certification = Certification(session, self.prover(relaxation), self.feasible, self.unbounded)
        solution = certification.solve()
        found = usable(solution.point, certification.program.domain.size)
        relaxed = None if found is None else self._by_name(relaxation, found)
        if relaxed is not None:
            self._offer(session, self.round(relaxed, session.rng))
        certification.certify(solution)
        with session.aside():
            self._test(
                session,
                self._by_name(relaxation, np.zeros(certification.program.domain.size))
                if relaxed is None
                else relaxed,
            )

    def program(self, relaxation: str, ball: type[Ball]) -> VectorProgram:
        return storage.program_of(self._model(relaxation)[1].data, ball)

    @cached_property
    def _models(self) -> dict[str, tuple["cp.Problem", Captured]]:
        return {}

    def _model(self, relaxation: str) -> tuple["cp.Problem", Captured]:
        import cvxpy as cp

        if relaxation in self._models:
            return self._models[relaxation]
        if not isinstance(model := self.model(relaxation), cp.Problem):
            raise ModelError(self.model, f"must return a cvxpy.Problem, not {type(model).__name__}")
        if isinstance(model.objective, cp.Maximize) != (self.sense is Sense.MAXIMIZE):
            raise ModelError(self.model, f"must {self.sense.name.lower()}, as the problem's `sense` says")
        try:
            return self._models.setdefault(relaxation, (model, capture(model)))
        except InputError as error:
            wanted = (
                "must be convex by CVXPY's rules" if isinstance(error, NotConvexError) else "cannot be used"
            )
            raise ModelError(self.model, f"{wanted}: {error}") from None

    def _by_name(self, relaxation: str, point: Array) -> Arrays:
        model, captured = self._model(relaxation)
        values = storage.variables_of(captured.data, point)
        for variable in model.variables():
            variable.save_value(values[captured.keys[variable.id]])
        return {variable.name(): values[captured.keys[variable.id]] for variable in model.variables()}

    def _offer(self, session: Session, point: Arrays) -> None:
        try:
            self._estimate(session, Kind.POINT, point)
        except UnprovedError as reason:
            session.rejected[Kind.POINT] = str(reason)

    def _test(self, session: Session, relaxed: Arrays) -> None:
        """Look for a feasible point that the model cuts off, or that beats its bound."""

        def least_claim(point: Arrays) -> float:
            value = self._value(point)
            return value - self.sense * OBJECTIVE_ROUNDING * abs(value)

        def require_inside(point: Arrays) -> None:
            if (lifted := self.lift(point)) is not None:
                self._require_lifted(self._model(session.route.relaxation)[0], lifted, self._value(point))

        starts = self._disturbed(relaxed, session.rng)
        try:
            found = point_past_the_bound(
                session, starts, least_claim, require_inside, enumerated=self.can_enumerate()
            )
        except CutOffError as fault:
            session.contradict(f"lifted, a feasible point {fault}; correct `model` or `lift`")
        else:
            if found is not None:
                self._offer(session, found)

    def _disturbed(self, relaxed: Arrays, rng: np.random.Generator) -> Iterator[Arrays]:
        """Yield the roundings of values that need not obey the constraints."""
        for size in DISTURBANCES:
            with suppress(Exception), np.errstate(all="ignore"):  # `round` may count on the constraints
                yield self.round(
                    {name: _disturbed(values, size, rng) for name, values in relaxed.items()}, rng
                )

    def _require_lifted(self, model: "cp.Problem", lifted: Arrays, value: float) -> None:
        for variable in model.variables():
            if np.shape(lifted.get(variable.name())) != variable.shape or variable.name() not in lifted:
                raise ModelError(
                    self.lift, f"must give `{variable.name()}` a value of shape {variable.shape}"
                )
            variable.save_value(np.asarray(lifted[variable.name()]) + 0.0)
            if _exceeds(variable.project(variable.value) - variable.value, variable.value):
                raise CutOffError(f"is not of the kind that `{variable.name()}` is declared to be")
        sizes = [variable.value for variable in model.variables()]
        for number, constraint in enumerate(model.constraints):
            if _exceeds(constraint.violation(), *sizes, *(side.value for side in constraint.args)):
                raise CutOffError(f"violates constraint {number}, {constraint!s:.80}")
        if _exceeds(
            model.objective.value - value, value, *(leaf.value for leaf in model.objective.constants())
        ):
            raise CutOffError(f"has the value {float(model.objective.value)!r} in the model, not {value!r}")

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


def _disturbed(values: Array, size: float, rng: np.random.Generator) -> Array:
    """A square matrix gains a semidefinite one, so that a rounding can still factorise it."""
    noise = rng.standard_normal(values.shape)
    if values.ndim == 2 and values.shape[0] == values.shape[1]:
        noise = np.outer(noise[0], noise[0])
    return np.asarray(values + size * (np.abs(values).max(initial=0.0) or 1.0) * noise)


def _exceeds(error: Any, *terms: Any) -> bool:
    largest, *sizes = (float(np.max(abs(each))) for each in (error, *terms))
    return largest > LIFTING_ERROR * max(sizes)
