"""A route's view of the harness: a solver, a clock, and a place to hand in what it finds."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array, Arrays, digest
from harness.forms.solution import Solution
from harness.problems.statement import Statement, value_of
from harness.proof.bracket import Tolerance, end_of, is_better
from harness.proof.evidence import Evidence, Exhibit, Outcome, Reading, Route, Status
from harness.proof.tree import ESTIMABLE, HARD_BOUNDS, Kind, Part, Step

QUIET_SECONDS = 0.05  # a solve reports nothing on the way until it has run this long
ALONE_SECONDS = 1.0  # nor does it start other processes, which takes about as long
LATE_SHARE = 0.06  # of the time; a solver leaves about this much unused
CUTOFF_SHARE = 0.97  # of the tolerance; the rest is for the rounding errors of a proof

T = TypeVar("T")


@dataclass(frozen=True)
class SolveOptions:
    """What a route is told.

    Measures that only compare routes may be left out unless `scored`. If `thorough`, each relaxation is
    tested hard for being one. If `as_written`, the data is a file's, and a program in it is not rescaled.
    `cores` were asked for, and `spare_cores` may be used besides where work falls into many equal pieces.
    `known` are the best points of earlier routes. If `is_a_step`, a stronger route follows unless this one
    closes the bracket, so once it plainly cannot, it needs only the accuracy that shows as much.
    """

    route: Route
    tolerance: float = 1e-6
    accuracy: float = 1e-8
    seconds: float = 60.0
    seed: int = 0
    illustrate: bool = False
    scored: bool = True
    absolute_tolerance: float = 0.0
    thorough: bool = False
    memory_mb: float = math.inf
    solver: str = ""
    as_written: bool = False
    cores: int = 1
    spare_cores: int = 0
    known: tuple[Evidence, ...] = ()
    is_a_step: bool = False

    @property
    def tolerances(self) -> Tolerance:
        return Tolerance(self.tolerance, self.absolute_tolerance)


class Cores(ABC):
    """Other processes, each with the same problem and solver."""

    @abstractmethod
    def submit(self, work: Callable[["Session"], T], options: SolveOptions) -> Future[T]:
        """Start the work. Its result raises TimeoutError at the limit; any other error ends the route."""

    @abstractmethod
    def close(self) -> None: ...


class Session:
    """Keeps the best evidence of each kind. Time in `solve` and `timed` is `seconds`, the rest is proof."""

    def __init__(
        self,
        problem: Statement[Any],
        options: SolveOptions,
        solver: Callable[[Any, float, float, Solution | None], Solution],
        checkpoint: Callable[[Outcome], None] | None = None,
        others: Cores | None = None,
    ) -> None:
        self.problem, self.options, self.route = problem, options, options.route
        self.rejected: dict[Kind, str] = {}
        self.cores = 1 if others is None else options.cores
        self._solver, self._checkpoint, self._others = solver, checkpoint, others
        self._evidence: dict[tuple[Part, Kind], Evidence] = {}
        self._readings: dict[Part, dict[str, Any]] = {}  # the fields that have been set
        self._kept: dict[str, Array] = {}
        self._exhibits: dict[str, Exhibit] = {}
        self._part = Part()
        self._unreported = False
        self._stopped: tuple[Status | None, str] = None, ""
        self._iterations: int | None = None
        self._solver_seconds: float | None = None
        self._seconds = self._cpu_seconds = self._aside_seconds = 0.0
        self._started = time.perf_counter()

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def remaining(self) -> float:
        """Return the seconds left before the limit."""
        return self.options.seconds - (time.perf_counter() - self._started)

    def is_late(self) -> bool:
        """Return whether a loop should end, so that what it has can still be proved."""
        return self.remaining() <= LATE_SHARE * self.options.seconds

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Count the block as model building or solving. Blocks do not nest."""
        wall, cpu = time.perf_counter(), time.process_time()
        try:
            yield
        finally:
            self._seconds += time.perf_counter() - wall
            self._cpu_seconds += time.process_time() - cpu

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Count the block as neither solving nor proof: scoring and pictures."""
        wall = time.perf_counter()
        try:
            yield
        finally:
            self._aside_seconds += time.perf_counter() - wall

    def solve(
        self, form: Any, start: Solution | None = None, *, accuracy: float = 0.0, seconds: float = math.inf
    ) -> Solution:
        """Call the solver. `accuracy` and `seconds` may lessen what is asked of it, for an early round."""
        self._report()
        before = self._seconds
        with self.timed():
            solution = self._solver(
                form, max(accuracy, self.options.accuracy), min(seconds, self.remaining()), start
            )
        own = self._seconds - before if solution.seconds is None else solution.seconds
        self._solver_seconds = (self._solver_seconds or 0.0) + own
        self.count(solution.iterations)
        return solution

    def consult(
        self, form: Any, accuracy: float, start: Solution | None = None, seconds: float = math.inf
    ) -> Solution:
        """Call the solver for the proof's sake, at any accuracy. That counts as proof, not as solving."""
        self._report()
        return self._solver(form, accuracy, min(seconds, self.remaining()), start)

    def nested(self, problem: Statement[Any], **changes: Any) -> "Session":
        """Return a session for a case or a piece, with this one's solver and the time that is left."""
        options = replace(self.options, seconds=self.remaining(), illustrate=False, scored=False, known=())
        return Session(problem, replace(options, **changes), self._solver)

    def use_spare_cores(self) -> None:
        if self._others is not None:
            self.cores = max(self.cores, self.options.spare_cores)

    def delegate(self, work: Callable[..., T], *arguments: Any, seconds: float) -> Future[T]:
        """Have `work(session, *arguments)` called with a nested session, on another core if there are any.

        The function, its arguments and its result are pickled. Keep at most `cores` calls on their way.
        """
        self._report()
        nested = self.nested(self.problem, seconds=seconds)
        if self._others is None or self.cores == 1 or time.perf_counter() - self._started < ALONE_SECONDS:
            finished: Future[T] = Future()
            finished.set_result(work(nested, *arguments))
            return finished
        return self._others.submit(partial(_called, work, arguments), nested.options)

    def count(self, iterations: int | None) -> None:
        if iterations is not None:
            self._iterations = (self._iterations or 0) + int(iterations)

    def begin(self, number: int, given: Arrays) -> None:
        """Turn to part `number` (from 1), whose statement is the problem's `part(number, given)`."""
        self._part = Part(number, digest(given), given)

    @property
    def part(self) -> Part:
        return self._part

    def submit(self, kind: Kind, witness: Arrays, rule: str = "") -> Evidence | None:
        """Have the problem evaluate a witness. Return None, with the reason in `rejected`, if it fails."""
        arrays = {name: np.asarray(values) for name, values in witness.items()}
        return self.prove(Step(kind, self.route.relaxation, arrays, rule))

    def prove(self, step: Step) -> Evidence | None:
        """Submit a whole tree, whose root is about this route's relaxation."""
        if step.relaxation != self.route.relaxation:
            step = replace(step, relaxation=self.route.relaxation)
        try:
            with np.errstate(all="ignore"):
                value = value_of(step, self.problem, self._part)
                low, high = value.lower.item(), value.upper.item()
        except UnprovedError as reason:
            self.rejected[step.kind] = str(reason)
            return None
        shape = step.rule, step.method, step.children
        return self._record(Evidence(step.kind, low, high, True, step.arrays, self._part, *shape))

    def estimate(self, kind: Kind, low: float, high: float, witness: Arrays) -> Evidence | None:
        """Record a value of the objective from plain floating point; [low, high] allows for its errors."""
        if kind not in ESTIMABLE:
            self.rejected[kind] = "an estimate proves nothing; submit a witness that `evaluate` can check"
            return None
        witness = {name: np.asarray(values) for name, values in witness.items()}
        return self._record(Evidence(kind, float(low), float(high), False, witness, self._part))

    def take_known(self) -> None:
        """Submit the best points that earlier routes found for this part."""
        for point in self.options.known:
            if point.part == self._part:
                self.prove(point.step(self.route.relaxation))

    def adopt(self, point: Evidence) -> Evidence | None:
        """Take a point of the whole problem as the one to beat in a case of it."""
        return self._record(replace(point, part=self._part))

    def annotate(self, kind: Kind, arrays: Arrays) -> None:
        """Add further claims to the best witness of this kind. Its statement must recheck them."""
        held = self._evidence[self._part, kind]
        self._evidence[self._part, kind] = replace(held, witness={**held.witness, **arrays})
        self._unreported = True

    def best(self, kind: Kind) -> Evidence | None:
        return self._evidence.get((self._part, kind))

    def closed(self) -> bool:
        """Return whether this solve's own bracket is within the tolerance."""
        return self.options.tolerances.closes(
            self.best(Kind.POINT), self.best(Kind.BOUND), self.problem.sense
        )

    @property
    def cutoff(self) -> float:
        """A bound this strong prunes with room to spare. Times the sense, it is a form's `cutoff`."""
        sense = self.problem.sense
        if (point := self.best(Kind.POINT)) is None:
            return -sense * math.inf
        allowed = self.options.tolerances.width_at(self.end(point))
        return self.end(point) + sense * CUTOFF_SHARE * allowed

    def prunes(self, bound: float) -> bool:
        """Return whether a case with this bound holds nothing that beats the best point by the tolerance."""
        sense, point = self.problem.sense, self.best(Kind.POINT)
        if point is None or not math.isfinite(bound):
            return sense * bound == -math.inf
        as_bound = Evidence(Kind.BOUND, bound, bound, True, {})
        return sense * bound <= sense * self.end(point) or self.options.tolerances.closes(
            point, as_bound, sense
        )

    @property
    def is_pruned(self) -> bool:
        return any(self.prunes(self.end(bound)) for bound in map(self.best, HARD_BOUNDS) if bound)

    def end(self, evidence: Evidence) -> float:
        """Return the safe end of the evidence's interval."""
        return end_of(evidence, self.problem.sense)

    def read(self, **readings: Any) -> None:
        """Set fields of this part's Reading."""
        self._readings.setdefault(self._part, {}).update(readings)

    def measure(self, **measures: float | str | None) -> None:
        """Add columns to this solve's row."""
        self.read(measures={**self._readings.get(self._part, {}).get("measures", {}), **measures})

    def keep(self, name: str, values: Array) -> None:
        """Store a small array for the problem's `compare`."""
        self._kept[name] = values

    def show(self, exhibit: Exhibit) -> None:
        """Offer a picture to the report. Worth making only if `options.illustrate`."""
        if self.options.illustrate:
            self._exhibits[exhibit.topic] = exhibit

    def decline(self, message: str) -> None:
        """Say why the solver was not run. The row is `skipped`, and keeps the evidence found so far."""
        self.stop(Status.SKIPPED, message)

    def stop(self, status: Status, message: str) -> None:
        """Say why the route did not finish."""
        self._stopped = status, message

    def contradict(self, reason: str) -> None:
        """Say why this route's relaxation is none. Its verdict is then `contradiction`."""
        self.read(contradiction=reason)
        self._unreported = True

    def outcome(self) -> Outcome:
        elapsed = time.perf_counter() - self._started
        return Outcome(
            tuple(self._evidence.values()),
            tuple(Reading(part=part, **fields) for part, fields in self._readings.items()),
            dict(self._kept),
            tuple(self._exhibits.values()),
            failure=self._stopped[0],
            message=self._stopped[1],
            seconds=self._seconds,
            solver_seconds=self._solver_seconds,
            cpu_seconds=self._cpu_seconds,
            certify_seconds=max(0.0, elapsed - self._seconds - self._aside_seconds),
            iterations=self._iterations,
            rejected={kind: reason for kind, reason in self.rejected.items() if self.best(kind) is None},
        )

    def _record(self, evidence: Evidence) -> Evidence | None:
        if not (math.isfinite(evidence.low) and math.isfinite(evidence.high)):
            self.rejected[evidence.kind] = "its value is not finite"
            return None
        held = self.best(evidence.kind)
        if held is None or is_better(evidence, held, self.problem.sense):
            self._evidence[self._part, evidence.kind] = evidence
            self._unreported = True
            if time.perf_counter() - self._started > QUIET_SECONDS:
                self._report()
        return evidence

    def _report(self) -> None:
        """Pass on the best so far, so that a time limit or a crash does not lose it."""
        if self._unreported and self._checkpoint is not None:
            with self.aside():
                self._checkpoint(self.outcome())
        self._unreported = False


def _called(work: Callable[..., T], arguments: tuple[Any, ...], session: Session) -> T:
    return work(session, *arguments)
