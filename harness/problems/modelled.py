"""The driver for a plug-in whose relaxation is a plain CVXPY model.

The model's bounds are proved. The plug-in's `objective` works in plain floating point, so a verdict that
rests on its value is `numerical`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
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
from harness.problems.conic.certification import certify
from harness.problems.conic.inquiry import Inquiry
from harness.problems.conic.statement import ConicStatement
from harness.problems.counterexamples import CutOffError, point_past_the_bound
from harness.problems.protocol import P, Problem
from harness.problems.semidefinite.problem import ENUMERATION
from harness.problems.session import Session
from harness.problems.statement import Rule
from harness.proof.evidence import Route
from harness.proof.tree import Kind, Sense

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


class ModelledProblem(Problem[P]):
    """Write `model`, `round` and `objective`; add `can_enumerate` and `candidates` to show gaps."""

    default_solvers = ("clarabel", "scs")
    imports = ("cvxpy",)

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
        """Return whether this instance is small enough to try all its `candidates`."""
        return False

    def candidates(self) -> Iterable[Arrays]:
        """Yield feasible points among which one is optimal."""
        return ()

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), *([ENUMERATION] if self.can_enumerate() else [])]

    @cached_property
    def _conic_models(self) -> "_Models":
        return _Models(self)

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        return self._conic_models.rules()

    def run(self, session: Session) -> None:
        if session.route == ENUMERATION:
            _enumerate(self, session)
            return
        relaxation = session.route.relaxation
        with session.timed():
            vars(self).pop("_conic_models", None)  # every solver's time includes the modelling
            models = self._conic_models
            inquiry = Inquiry(session, models.prover(relaxation), Kind.RELAXED, Kind.RELAXED_RAY)
        solution, size = inquiry.solve(), inquiry.program.domain.size
        found = usable(solution.point, size)
        relaxed = models.by_name(relaxation, np.zeros(size) if found is None else found)
        if found is not None:
            _estimate(self, session, Kind.POINT, self.round(relaxed, session.rng))
        certify(inquiry, solution)
        with session.aside():
            _look_for_counterexamples(self, session, models.compiled(relaxation)[0], relaxed)


class _Models(ConicStatement[Any]):
    """A plug-in's models as conic programs. They are kept apart, so that no name of ours meets its own."""

    feasible, unbounded = Kind.RELAXED, Kind.RELAXED_RAY
    sense = Sense.MINIMIZE

    def __init__(self, problem: ModelledProblem[Any]) -> None:
        super().__init__(problem.data, problem.parameters, problem.ball)
        self.sense, self._build = problem.sense, problem.model
        self.compiled = cache(self._compile)

    def program(self, relaxation: str, ball: type[Ball]) -> VectorProgram:
        return storage.program_of(self.compiled(relaxation)[1].data, ball)

    def by_name(self, relaxation: str, point: Array) -> Arrays:
        model, captured = self.compiled(relaxation)
        values = storage.variables_of(captured.data, point)
        for variable in model.variables():
            variable.save_value(values[captured.keys[variable.id]])
        return {variable.name(): values[captured.keys[variable.id]] for variable in model.variables()}

    def _compile(self, relaxation: str) -> tuple["cp.Problem", Captured]:
        import cvxpy as cp

        if not isinstance(model := self._build(relaxation), cp.Problem):
            raise ModelError(self._build, f"must return a cvxpy.Problem, not {type(model).__name__}")
        if isinstance(model.objective, cp.Maximize) != (self.sense is Sense.MAXIMIZE):
            raise ModelError(self._build, f"must {self.sense.name.lower()}, as the problem's `sense` says")
        try:
            return model, capture(model)
        except NotConvexError as error:
            raise ModelError(self._build, f"must be convex by CVXPY's rules: {error}") from None
        except InputError as error:
            raise ModelError(self._build, f"cannot be used: {error}") from None


def _enumerate(problem: ModelledProblem[Any], session: Session) -> None:
    with session.timed():
        best = max(
            problem.candidates(), key=lambda point: problem.sense * _value(problem, point), default=None
        )
    if best is None:
        raise ModelError(problem.can_enumerate, "is true, but `candidates` yields nothing")
    _estimate(problem, session, Kind.POINT, best)
    _estimate(problem, session, Kind.EXHAUSTIVE, best)


def _estimate(problem: ModelledProblem[Any], session: Session, kind: Kind, point: Arrays) -> None:
    witness = {name: np.asarray(values) for name, values in point.items()}
    try:
        value = _value(problem, witness)
    except UnprovedError as reason:
        session.rejected[kind] = str(reason)
    else:
        error = OBJECTIVE_ROUNDING * abs(value)
        session.estimate(kind, value - error, value + error, witness)


def _value(problem: ModelledProblem[Any], witness: Arrays) -> float:
    returned = problem.objective(witness)
    try:
        value = float(returned)
    except (TypeError, ValueError):
        raise ModelError(problem.objective, f"must return one number, not {returned!r:.40}") from None
    if not np.isfinite(value):
        raise ModelError(problem.objective, f"returned {value}; raise UnprovedError for an infeasible point")
    return value


def _look_for_counterexamples(
    problem: ModelledProblem[Any], session: Session, model: "cp.Problem", relaxed: Arrays
) -> None:
    """Look for a feasible point that the model cuts off, or that beats its bound."""

    def starts() -> Iterator[Arrays]:
        for size in DISTURBANCES:
            values = {name: _disturbed(each, size, session.rng) for name, each in relaxed.items()}
            with suppress(Exception), np.errstate(all="ignore"):  # `round` may count on the constraints
                yield problem.round(values, session.rng)

    def least_claim(point: Arrays) -> float:
        value = _value(problem, point)
        return value - problem.sense * OBJECTIVE_ROUNDING * abs(value)

    def require_inside(point: Arrays) -> None:
        if (lifted := problem.lift(point)) is None:
            return
        for variable in model.variables():
            if variable.name() not in lifted or np.shape(lifted[variable.name()]) != variable.shape:
                raise ModelError(
                    problem.lift, f"must give `{variable.name()}` a value of shape {variable.shape}"
                )
            variable.save_value(np.asarray(lifted[variable.name()]) + 0.0)
        _require_feasible(model, _value(problem, point))

    try:
        found = point_past_the_bound(
            session, starts(), least_claim, require_inside, enumerated=problem.can_enumerate()
        )
    except CutOffError as fault:
        session.contradict(f"lifted, a feasible point {fault}; correct `model` or `lift`")
    else:
        if found is not None:
            _estimate(problem, session, Kind.POINT, found)


def _require_feasible(model: "cp.Problem", value: float) -> None:
    """The variables' values must satisfy the model, and give it this objective."""
    sizes = [variable.value for variable in model.variables()]
    for variable in model.variables():
        if _exceeds(variable.project(variable.value) - variable.value, *sizes):
            raise CutOffError(f"is not of the kind that `{variable.name()}` is declared to be")
    for number, constraint in enumerate(model.constraints):
        if _exceeds(constraint.violation(), *sizes, *(side.value for side in constraint.args)):
            raise CutOffError(f"violates constraint {number}, {constraint!s:.80}")
    if _exceeds(model.objective.value - value, value, *(leaf.value for leaf in model.objective.constants())):
        raise CutOffError(f"has the value {float(model.objective.value)!r} in the model, not {value!r}")


def _disturbed(values: Array, size: float, rng: np.random.Generator) -> Array:
    """A square matrix gains a semidefinite one, so that a rounding can still factorise it."""
    noise = rng.standard_normal(values.shape)
    if values.ndim == 2 and values.shape[0] == values.shape[1]:
        noise = np.outer(noise[0], noise[0])
    return np.asarray(values + size * (np.abs(values).max(initial=0.0) or 1.0) * noise)


def _exceeds(error: Any, *terms: Any) -> bool:
    largest, *sizes = (float(np.max(abs(each))) for each in (error, *terms))
    return largest > LIFTING_ERROR * max(sizes)
