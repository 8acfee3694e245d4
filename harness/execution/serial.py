"""Executors that solve one task at a time, so that a policy can read each outcome before it goes on."""

import atexit
import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pickle import PicklingError
from typing import Any

from harness import startup
from harness.data.dataset import Dataset, Layout
from harness.engine.driver import Trial
from harness.engine.task import Abandoned, Task, build, execute, located, warm_route, warm_up
from harness.errors import InputError
from harness.execution.codec import decode_data, encode_data
from harness.execution.cores import WorkerCores
from harness.execution.jobs import Prepare, Solve, outcome_of
from harness.execution.messages import Interrupted, Payload, Reply, Setup
from harness.execution.pool import WorkerPool
from harness.execution.thread import ThreadSupervisor
from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import SMALL_ORDER
from harness.plugins.loading import active
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.proof.evidence import Outcome, Role, Status
from harness.solvers import SOLVERS
from harness.suite.instance import Instance

MOST_DENSE_ORDER = 2000  # of a matrix that LAPACK factors in about a second
ENDS_ITS_PROCESS = {"sdpa"}  # on bad numbers
TINY = 150  # rows and columns, at which a thread would cost as much as our own code
TINY_LP = 8000  # rows, columns and nonzeros, which HiGHS or `native` solves in milliseconds
QUICK_SOLVERS = {
    "pca": "native",
    "lp": "highs",
    "sdp": "native",
}  # others may iterate for long, even on tiny data
KEEP_WORKER_BELOW_SECONDS = 2.0  # after longer work, starting a worker again costs little


class WorkerExecutor:
    """Has each task solved in a supervised worker."""

    def __init__(self, workers: WorkerPool, setup: Setup) -> None:
        self._workers, self._setup = workers, setup
        self._sent: tuple[Dataset, Payload] | None = None

    def __call__(self, trial: Trial, task: Task) -> None:
        trial.record(task, outcome_of(self.perform(Solve.of(trial.instance, task), trial.data)))

    def prepare(self, instance: Instance) -> Trial:
        reply = self._workers.perform(self._setup, Prepare.of(instance), None)
        if reply.failure is not None:
            raise located(
                InputError(f"the data of {instance.name} was not loaded: {reply.message}"), instance
            )
        if isinstance(reply.value, InputError):
            raise located(reply.value, instance)
        payload, routes, preferred = reply.value
        self._sent = decode_data(payload.content), payload
        return Trial(instance.preferring(preferred), self._sent[0], routes)

    def perform(self, job: Solve, data: Dataset) -> Reply:
        if self._sent is None or self._sent[0] is not data:
            self._sent = data, Payload(uuid.uuid4().hex, encode_data(data))
        return self._workers.perform(self._setup, job, self._sent[1])


class _TooLarge(Abandoned):
    pass


class InlineExecutor:
    """Solves small tasks in the caller's process, and the others in a worker, by the trial's deadline.

    A program's size is known only once it is built, so a route may begin here and start again in the worker.
    At Ctrl-C, what the task has found is recorded before the interrupt goes on.
    """

    def __init__(
        self,
        problem: Problem[Any],
        trial: Trial,
        threads: int | None,
        watch: Callable[[Outcome], None] | None = None,
    ) -> None:
        """Import what the first tasks will need here, outside the limits. They report any failure.

        `watch` sees the checkpoints of tasks that are solved in this process.
        """
        # A tiny instance may need no solver, or few of its problem's imports. Only `out` keeps its times.
        self._warms_late = is_tiny(trial.instance, trial.data) and not trial.instance.illustrated
        for task in () if self._warms_late else trial.tasks:
            _warm_if_first(warm_up, task, trial)
        startup.finish()
        self.problem, self._threads, self._watch = problem, threads, watch
        self._supervisor = ThreadSupervisor(trial.instance.limits)
        self._worker: WorkerExecutor | None = None
        self._started = time.monotonic()

    def __call__(self, trial: Trial, task: Task) -> None:
        if self._warms_late:
            started = time.monotonic()
            _warm_if_first(warm_route, task, trial)
            trial.deadline += time.monotonic() - started
        try:
            trial.record(task, self._solved(trial, task))
        except Interrupted as interrupt:
            trial.record(task, outcome_of(interrupt.reply))
            raise

    def close(self) -> None:
        """A worker stays a while for the next check, unless it holds code that the caller may edit."""
        if self._worker and (active() or time.monotonic() - self._started > KEEP_WORKER_BELOW_SECONDS):
            _shared_workers(os.getpid()).dismiss_idle()

    def _solved(self, trial: Trial, task: Task) -> Outcome:
        if _may_begin_inline(task, trial.data):
            reply, work = None, partial(self._execute, trial, task)
            with suppress(_TooLarge):
                if _is_trivial(task, trial):
                    return _unsupervised(work)
                reply = self._supervisor.run(work, trial.deadline)
            if reply is None or reply.failure is Status.MEMORY:
                self.problem = build(trial.instance, trial.data)  # without what the attempt has cached
                self._supervisor.tidy(trial.deadline)
            if reply is not None:
                return outcome_of(reply)
        self._worker = self._worker or WorkerExecutor(_shared_workers(os.getpid()), Setup(active()))
        job = Solve.of(trial.instance, task)
        job = replace(job, threads=self._threads, deadline=trial.deadline, scored=trial.instance.illustrated)
        try:
            return outcome_of(self._worker.perform(job, trial.data))
        except PicklingError as error:
            return Outcome(failure=Status.FAILED, message=str(error))

    def _execute(self, trial: Trial, task: Task, checkpoint: Callable[[Outcome], None]) -> Outcome:
        instance = trial.instance

        def require_small(form: Any, solver: str) -> None:
            memory_mb = instance.limits.memory_mb - self._supervisor.gained_mb()
            if not _may_solve_inline(form, solver, trial.deadline - time.monotonic(), memory_mb):
                raise _TooLarge

        def watched(outcome: Outcome) -> None:
            checkpoint(outcome)
            if self._watch is not None:
                self._watch(outcome)

        work = partial(execute, self.problem, instance, task, watched, scored=instance.illustrated)
        others = WorkerCores(instance, task, trial.data)
        return work(
            deadline=trial.deadline,
            before_solve=require_small,
            warm=_needs_warm_up(task, trial),
            others=others,
        )


def _unsupervised(work: Callable[[Callable[[Outcome], None]], Outcome]) -> Outcome:
    checkpoints, started = [Outcome()], time.monotonic()
    try:
        return work(checkpoints.append)
    except KeyboardInterrupt:
        raise Interrupted(checkpoints[-1], time.monotonic() - started) from None


@cache
def _shared_workers(process: int) -> WorkerPool:
    """A forked process must not talk to its parent's workers, so it has its own."""
    workers = WorkerPool()
    atexit.register(lambda: workers.close() if os.getpid() == process else None)
    return workers


def is_tiny(instance: Instance, data: Dataset) -> bool:
    if instance.problem in ("lp", "sdp"):
        return data.rows + data.cols + int(data.matrix.size) <= TINY_LP
    if instance.problem == "histogram":  # its counts are a parameter
        return len(instance.parameters["counts"]) <= TINY_LP
    return instance.problem in PROBLEMS.built_in and data.rows > 0 and data.rows + data.cols <= TINY


def _is_trivial(task: Task, trial: Trial) -> bool:
    """Return whether the task is so short that it needs no supervision."""
    is_quick = task.solver is None or task.solver.name == QUICK_SOLVERS.get(trial.instance.problem)
    is_ours = not task.route.library and task.route.role is not Role.EXACT
    return is_tiny(trial.instance, trial.data) and is_quick and is_ours


def _warm_if_first(warm: Callable[[Instance, Task], object], task: Task, trial: Trial) -> None:
    is_first = task.solver in (None, trial.instance.solvers[0]) and not task.route.library
    if is_first and _may_begin_inline(task, trial.data) and _needs_warm_up(task, trial):
        with suppress(Exception):
            warm(trial.instance, task)


def _needs_warm_up(task: Task, trial: Trial) -> bool:
    """`native` solves a small PCA with NumPy alone, and importing SciPy would take far longer."""
    is_native_pca = trial.instance.problem == "pca" and task.solver and task.solver.name == "native"
    return not is_native_pca or min(trial.data.matrix.shape) > SMALL_ORDER


def _may_begin_inline(task: Task, data: Dataset) -> bool:
    """Our routes factor the Gram matrix of the data's shorter side; of other projects' we know nothing."""
    if task.solver and (task.solver.name not in SOLVERS.built_in or task.solver.name in ENDS_ITS_PROCESS):
        return False
    if task.solver and data.layout is Layout.PROGRAM:
        return True
    return (max if task.route.library else min)(data.rows, data.cols) <= MOST_DENSE_ORDER


def _may_solve_inline(form: Any, solver: str, seconds_left: float, memory_mb: float) -> bool:
    """A solver refuses at once a form that it does not take."""
    if solver == "native" or not isinstance(form, ConicProgram):
        return not isinstance(form, Semidefinite) or form.order <= MOST_DENSE_ORDER
    from harness.execution.effort import may_solve_inline

    return may_solve_inline(form, solver, seconds_left, memory_mb)
