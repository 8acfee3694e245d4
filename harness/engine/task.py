"""The two steps that run under limits: prepare an instance, and follow one route on it."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from harness.data.dataset import Dataset, Layout
from harness.engine.branching import branch_and_bound
from harness.errors import InputError
from harness.forms.solution import Claim, Solution
from harness.plugins.loading import blamed, culprit
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.problems.session import Cores, Session, SolveOptions
from harness.proof.evidence import Evidence, Outcome, Role, Route, Status
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind
from harness.solvers import SOLVERS
from harness.solvers.protocol import DEFAULT_ACCURACY, NotApplicableError, Settings, Solver, is_stopped
from harness.suite.instance import Instance, SolverChoice

NEAR_THE_LIMIT = 0.1  # a solver that gives up within this share of the time limit ran out of time
LEAST_SECONDS = 1e-3  # what a route is told once its deadline has passed

SHARED_WORK: WeakKeyDictionary[Dataset, dict[object, Any]] = WeakKeyDictionary()  # by prepared data
BRANCH = Route("branch", Role.EXACT, method="branch", searches=True)


class Abandoned(BaseException):
    """Raised inside a route to end it there and then. Like an interrupt, it is no failure of the route's."""


class DelegatedError(Exception):
    """Work on another core has failed. The arguments are the route's status and its message."""


class _Unlicensed(NotApplicableError):
    """The next run may have the licence, or a free token, so this outcome is not stored."""


@dataclass(frozen=True)
class Task:
    """One planned solve of an instance. `solver` is None on a route that uses none.

    The route is told only a `share` of the time that is left, if another solver may need the rest.
    `known` and `is_a_step` become its options.
    """

    route: Route
    solver: SolverChoice | None = None
    share: float = 1.0
    known: tuple[Evidence, ...] = field(default=(), compare=False)
    is_a_step: bool = False

    @property
    def branches(self) -> bool:
        return replace(self.route, parts=0) == BRANCH

    @property
    def label(self) -> str:
        return self.route.method if self.solver is None else self.solver.label

    @property
    def accuracy(self) -> float:
        return DEFAULT_ACCURACY if self.solver is None else self.solver.accuracy


def build(instance: Instance, data: Dataset) -> Problem[Any]:
    """Return the instance's problem on prepared data. It caches its cost, so tasks may share it."""
    kind = PROBLEMS[instance.problem]
    with blamed():
        problem = kind(data, kind.parameter_model.model_validate(instance.parameters), FloatBall)
    if instance.shares_work:
        problem.shared = SHARED_WORK.setdefault(data, {})
    return problem


def prepare(
    instance: Instance, loaded: Dataset, *, is_prepared: bool = False
) -> tuple[Problem[Any], list[Route]]:
    """Check the instance against its data; return the problem, on its prepared data, and its routes."""
    kind = PROBLEMS[instance.problem]
    with blamed():
        parameters = kind.parameter_model.model_validate(instance.parameters)
        problem = build(instance, loaded if is_prepared else kind.prepare(loaded, parameters))
        problem.validate()
        routes = problem.routes(instance.relaxations)
        if instance.branch and problem.can_branch():
            routes = [*routes, replace(BRANCH, parts=max((route.parts for route in routes), default=0))]
        problem.require_fit(instance.relaxations, instance.limits.seconds, instance.limits.memory_mb)
        return problem, routes


def located(error: InputError, instance: Instance) -> InputError:
    """Put the suite's file and line before an error from loading or preparing."""
    place = instance.places.get(error.key or "") or instance.places.get("")
    return InputError(f"{place}: {error}") if place else error


def plan(instance: Instance, routes: Sequence[Route]) -> list[Task]:
    return [
        Task(route, solver)
        for route in routes
        for solver in (instance.solvers if route.role is Role.RELAXATION else (None,))
    ]


def warm_up(instance: Instance, task: Task) -> str | None:
    """Do once what must stay outside the clock and the limit. Return why the solver cannot run, if so."""
    for module in PROBLEMS[instance.problem].imports:
        import_module(module)
    return warm_route(instance, task)


def warm_route(instance: Instance, task: Task) -> str | None:
    """Do the part of `warm_up` that the task is sure to need."""
    kind = PROBLEMS[instance.problem]
    if task.route.library:
        import_module(task.route.library)
    if task.solver is None:
        return None
    return _warm_solver(SOLVERS[task.solver.name], semidefinite=_has_fantope(kind))


def _has_fantope(kind: type[Problem[Any]]) -> bool:
    if kind.layout is Layout.PROGRAM:
        return False
    from harness.problems.semidefinite.problem import SemidefiniteProblem

    return "native" in kind.default_solvers or issubclass(kind, SemidefiniteProblem)


@cache
def _warm_solver(solver: Solver, *, semidefinite: bool) -> str | None:
    reason = solver.unavailable()
    if reason is None:
        solver.warm_up_for(semidefinite=semidefinite)
    return reason


def execute(
    problem: Problem[Any],
    instance: Instance,
    task: Task,
    checkpoint: Callable[[Outcome], None] | None = None,
    *,
    scored: bool = True,
    thorough: bool = False,
    warm: bool = True,
    deadline: float = math.inf,
    before_solve: Callable[[Any, str], None] | None = None,
    make_session: Callable[..., Session] = Session,
    others: Cores | None = None,
) -> Outcome:
    """Follow one route once. Whatever goes wrong becomes the outcome's `failure`, except an interrupt.

    A `deadline` on the monotonic clock shortens the instance's limit. `before_solve` sees each program first.
    The route may hand work to the `others`, which are closed at its end.
    """
    try:
        if warm and (reason := warm_route(instance, task)) is not None:
            return Outcome(failure=Status.SKIPPED, message=reason)
    except Exception as error:
        return _failed(Outcome(), error)

    choice = _choice(problem, task)
    options = SolveOptions(
        task.route,
        instance.tolerance,
        task.accuracy,
        max(task.share * min(instance.limits.seconds, deadline - time.monotonic()), LEAST_SECONDS),
        illustrate=instance.illustrated,
        scored=scored,
        thorough=thorough,
        absolute_tolerance=instance.absolute_tolerance,
        memory_mb=instance.limits.memory_mb,
        solver="" if choice is None else choice.name,
        as_written="file" in instance.source.description,
        cores=instance.threads,
        spare_cores=instance.spare_cores,
        known=task.known,
        is_a_step=task.is_a_step,
    )
    session = make_session(
        problem, options, solver_of(problem, instance, task, before_solve), checkpoint, others
    )
    try:
        if task.branches:
            branch_and_bound(problem, session)
        else:
            problem.run(session)
    except NotApplicableError as error:
        return Outcome(
            failure=Status.SKIPPED, message=str(error), is_transient=isinstance(error, _Unlicensed)
        )
    except (KeyboardInterrupt, Abandoned):
        if checkpoint is not None:
            checkpoint(session.outcome())
        raise
    except BaseException as error:  # a panic in a Rust solver is no Exception
        return _failed(session.outcome(), error)
    finally:
        if others is not None:
            others.close()
    if Kind.POINT in session.rejected and session.best(Kind.POINT) is None and _rounds(problem):
        message = f"the rounded point is not feasible: {session.rejected[Kind.POINT]}"
        return replace(session.outcome(), failure=Status.FAILED, message=message)
    outcome = session.outcome()
    stopped = any(reading.claimed is not Claim.OPTIMAL for reading in outcome.readings if reading.claimed)
    if stopped and session.remaining() < NEAR_THE_LIMIT * options.seconds:
        limit = "the limit" if task.share == 1 else "its share of the limit"
        message = f"it stopped itself at {limit} of {instance.limits.seconds:g} s"
        return replace(outcome, failure=Status.TIMEOUT, message=message)
    return outcome


def solver_of(
    problem: Problem[Any],
    instance: Instance,
    task: Task,
    before_solve: Callable[[Any, str], None] | None = None,
) -> Callable[[Any, float, float, Solution | None], Solution]:
    """Return the function through which a session calls the task's solver."""
    choice = _choice(problem, task)

    def solve(form: Any, accuracy: float, seconds: float, start: Solution | None) -> Solution:
        if choice is None:
            raise TypeError(f"the route `{task.route.name}` has no solver")
        if is_stopped():
            raise Abandoned
        if before_solve is not None:
            before_solve(form, choice.name)
        solver = SOLVERS[choice.name]
        try:
            return solver.solve(form, Settings(accuracy, seconds, instance.threads, choice.options), start)
        except Exception as error:
            if (trouble := solver.licence_trouble(error)) is None:
                raise
            raise _Unlicensed(trouble) from error

    return solve


def _choice(problem: Problem[Any], task: Task) -> SolverChoice | None:
    """A search is the harness's own method, so its programs go to the problem's first choice."""
    if not task.route.searches:
        return task.solver
    name = problem.preferred_solvers()[0]
    return SolverChoice(name, name)


def _rounds(problem: Problem[Any]) -> bool:
    """A convex program's point is the solver's own: if we cannot prove it feasible, no route has failed."""
    from harness.problems.conic.statement import ConicStatement

    is_convex = isinstance(problem, ConicStatement) and problem.feasible is Kind.POINT
    return problem.always_rounds and not is_convex


def _failed(outcome: Outcome, error: BaseException) -> Outcome:
    failure, message = failure_of(error)
    return replace(outcome, failure=failure, message=message)


def failure_of(error: BaseException) -> tuple[Status, str]:
    if isinstance(error, DelegatedError):
        return error.args
    failure = Status.MEMORY if isinstance(error, MemoryError) else Status.FAILED
    return failure, f"{culprit(error)}{type(error).__name__}: {error}"


def with_median_times(repeats: Sequence[Outcome]) -> Outcome:
    """Return the first outcome with the median of each time, and the range of `seconds` as its spread."""
    if len(repeats) == 1:
        return repeats[0]
    names = ["seconds", "cpu_seconds", "certify_seconds"]
    if all(outcome.solver_seconds is not None for outcome in repeats):
        names.append("solver_seconds")
    times = {name: [getattr(outcome, name) or 0.0 for outcome in repeats] for name in names}
    medians: dict[str, Any] = {name: statistics.median(values) for name, values in times.items()}
    return replace(repeats[0], seconds_spread=max(times["seconds"]) - min(times["seconds"]), **medians)
