"""Executors that solve one task at a time, so that a policy can read each outcome before it goes on."""

import atexit
import os
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pickle import PicklingError
from typing import Any

from harness.data.dataset import Dataset
from harness.engine.driver import Trial
from harness.engine.task import Abandoned, Task, build, execute, located, warm_up
from harness.errors import InputError
from harness.execution.codec import decode_data, encode_data
from harness.execution.jobs import Prepare, Solve, outcome_of
from harness.execution.messages import Interrupted, Payload, Reply, Setup
from harness.execution.pool import WorkerPool
from harness.execution.thread import LimitError, ThreadSupervisor
from harness.forms.cones import PositiveSemidefinite
from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.plugins.loading import active
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.proof.evidence import Outcome, Role, Status
from harness.solvers import SOLVERS
from harness.suite.instance import Instance

# Up to these sizes, no single call into C takes much over a second or a few hundred MB.
MOST_DENSE_ORDER = 2000  # of a matrix that LAPACK factors
MOST_UNKNOWNS = 1200  # variables and constraints of a solver's linear system, however it fills in
MOST_NONZEROS = 20_000  # in a system with more unknowns
TINY = 150  # rows and columns, at which a thread would cost as much as our own code
TINY_LP = 8000  # rows, columns and nonzeros, which HiGHS solves in milliseconds
ENDS_ITS_PROCESS = {"sdpa"}  # on bad numbers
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
        payload, routes = reply.value
        self._sent = decode_data(payload.content), payload
        return Trial(instance, self._sent[0], routes)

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

    def __init__(self, problem: Problem[Any], trial: Trial, threads: int | None) -> None:
        """Import what the first tasks will need here, outside the limits. They report any failure."""
        for task in trial.tasks:
            is_first = task.solver in (None, trial.instance.solvers[0]) and not task.route.library
            if is_first and _may_begin_inline(task, trial.data):
                with suppress(Exception):
                    warm_up(trial.instance, task)
        self.problem, self._threads = problem, threads
        self._supervisor = ThreadSupervisor(trial.instance.limits)
        self._worker: WorkerExecutor | None = None
        self._started = time.monotonic()

    def __call__(self, trial: Trial, task: Task) -> None:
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
            outcome = self._inline(trial, task)
            if outcome is None or outcome.failure is Status.MEMORY:
                self.problem = build(trial.instance, trial.data)  # without what the attempt has cached
                self._supervisor.tidy(trial.deadline)
            if outcome is not None:
                return outcome
        self._worker = self._worker or WorkerExecutor(_shared_workers(os.getpid()), Setup(active()))
        job = Solve.of(trial.instance, task)
        job = replace(job, threads=self._threads, deadline=trial.deadline, scored=trial.instance.illustrated)
        try:
            return outcome_of(self._worker.perform(job, trial.data))
        except PicklingError as error:
            return Outcome(failure=Status.FAILED, message=str(error))

    def _inline(self, trial: Trial, task: Task) -> Outcome | None:
        """Return None if the task turns out to be too large."""
        instance, started, checkpoints = trial.instance, time.monotonic(), [Outcome()]

        def require_small(form: Any) -> None:
            if not _is_small(form, task, trial.data):
                raise _TooLarge

        def keep(outcome: Outcome) -> None:
            checkpoints[0] = outcome

        work = partial(execute, self.problem, instance, task, keep, scored=instance.illustrated)
        work = partial(work, deadline=trial.deadline, before_solve=require_small)
        try:
            return work() if _is_trivial(task, trial) else self._supervisor.run(work, trial.deadline)
        except _TooLarge:
            return None
        except LimitError as error:
            return outcome_of(Reply(checkpoints[0], error.status, str(error), time.monotonic() - started))
        except KeyboardInterrupt:
            raise Interrupted(checkpoints[0], time.monotonic() - started) from None


@cache
def _shared_workers(process: int) -> WorkerPool:
    """A forked process must not talk to its parent's workers, so it has its own."""
    workers = WorkerPool()
    atexit.register(lambda: workers.close() if os.getpid() == process else None)
    return workers


def is_tiny(instance: Instance, data: Dataset) -> bool:
    if instance.problem == "lp":
        return data.rows + data.cols + int(data.matrix.size) <= TINY_LP
    return instance.problem in PROBLEMS.built_in and data.rows > 0 and data.rows + data.cols <= TINY


def _is_trivial(task: Task, trial: Trial) -> bool:
    """Return whether the task's steps are so short that it can be left to watch the clock by itself."""
    punctual = "highs" if trial.instance.problem == "lp" else "native"
    is_known = not task.route.library and (task.solver is None or task.solver.name == punctual)
    return is_tiny(trial.instance, trial.data) and is_known and task.route.role is not Role.EXACT


def _may_begin_inline(task: Task, data: Dataset) -> bool:
    """Our routes factor the Gram matrix of the data's shorter side; of other projects' we know nothing."""
    if task.solver and (task.solver.name not in SOLVERS.built_in or task.solver.name in ENDS_ITS_PROCESS):
        return False
    return (max if task.route.library else min)(data.rows, data.cols) <= MOST_DENSE_ORDER


def _is_small(form: Any, task: Task, data: Dataset) -> bool:
    if isinstance(form, Semidefinite):
        if task.solver and task.solver.name == "native":
            return form.order <= MOST_DENSE_ORDER
        return form.order * (form.order + 1) // 2 <= MOST_UNKNOWNS
    if not isinstance(form, ConicProgram):
        return data.rows + data.cols <= MOST_UNKNOWNS
    unknowns = form.domain.size + sum(term.cone.size for term in form.terms)
    matrices = [term.matrix for term in form.terms] + ([] if form.hessian is None else [form.hessian])
    squares = [term.cone.sizes for term in form.terms if isinstance(term.cone, PositiveSemidefinite)]
    nonzeros = sum(len(matrix.row) for matrix in matrices) + sum((sizes**2).sum() for sizes in squares)
    return bool(unknowns <= MOST_UNKNOWNS or nonzeros <= MOST_NONZEROS)
