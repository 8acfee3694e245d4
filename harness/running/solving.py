"""The second phase of a run: solve what the store lacks, and publish each instance as soon as it is whole."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.data.dataset import Dataset
from harness.engine.driver import Trial, UntilDecided
from harness.engine.task import Task, plan
from harness.execution.codec import decode_data, decode_outcome, encode
from harness.execution.jobs import Solve, outcome_of, to_store
from harness.execution.messages import Payload, Reply
from harness.execution.pool import JobQueue
from harness.execution.progress import Progress
from harness.proof.evidence import Outcome
from harness.running.keys import StoreKeys
from harness.running.preparation import Prepared
from harness.running.publication import Entry, Publication
from harness.running.store import Store
from harness.suite.instance import Instance, Suite
from harness.suite.models import is_model


@dataclass
class Pending:
    """An instance with solves on their way. Its rows are stored too, if all its outcomes are.

    Each of its `rounds` of tasks starts once no outcome of the last one is `awaited`.
    """

    number: int
    trial: Trial
    data: Payload
    solve_keys: Sequence[str]
    entry_key: str | None
    rounds: Iterator[Sequence[Task]]
    awaited: int = 0

    def position(self, task: Task) -> int:
        """Return the task's place in the plan. A policy may have changed its share of the time."""
        return [(each.route, each.solver) for each in self.trial.tasks].index((task.route, task.solver))


@dataclass(frozen=True)
class Solving:
    suite: Suite
    queue: JobQueue
    store: Store
    keys: StoreKeys
    publication: Publication
    progress: Progress
    _ready: deque[Pending] = field(default_factory=deque, init=False)

    def solve_all(self, prepared: Sequence[Prepared]) -> None:
        """The largest data goes first, so that no worker is left alone with a long solve at the end."""
        pairs = zip(self.suite.instances, prepared, strict=True)
        self.progress.begin(
            "solving", sum(_steps(instance, plan(instance, each.routes)) for instance, each in pairs)
        )
        for number, each in sorted(enumerate(prepared), key=lambda numbered: -numbered[1].data_bytes):
            self._start(number, each)
            self.queue.collect()
            self._continue()
        while self.queue.wait():
            self._continue()

    def _start(self, number: int, prepared: Prepared) -> None:
        instance = self.suite.instances[number].preferring(prepared.preferred_solvers)
        tasks = plan(instance, prepared.routes)
        if prepared.stopped is not None:
            nothing = Dataset(np.zeros((0, 0)))
            self.publication.add(number, nothing, [(task, prepared.stopped) for task in tasks])
            self.progress.advance(_steps(instance, tasks))
            return
        keys = self.keys.solves(instance, prepared.data_key, tasks)
        entry_key = self.keys.entry(instance, prepared.data_key, keys, self.suite.fail_on)
        if (entry := self.store.get(entry_key)) and self.publication.keep(number, Entry.decoded(entry)):
            self.progress.advance(_steps(instance, tasks), stored=True)
            return
        data = Payload(prepared.data_key, self.store[prepared.data_key])
        trial = Trial(instance, decode_data(data.content), prepared.routes)
        self._ready.append(Pending(number, trial, data, keys, entry_key, _rounds(trial)))

    def _continue(self) -> None:
        """Start the next round of each instance that awaits nothing, or publish it if there is none."""
        while self._ready:
            pending = self._ready.popleft()
            tasks = next(pending.rounds, ())
            pending.awaited = len(tasks)
            if not tasks:
                self._publish(pending)
                continue
            job = Solve.of(pending.trial.instance, tasks[0])  # the jobs share an instance, which is sent once
            for task in tasks:
                self._execute(pending, replace(job, task=task))

    def _execute(self, pending: Pending, job: Solve) -> None:
        """The suite's executor: the store answers at once if it can, and else the queue does later."""
        task = job.task
        key = pending.solve_keys[pending.position(task)]

        def receive(reply: Reply) -> None:
            outcome = outcome_of(reply)
            if content := to_store(reply, outcome):
                self.store.put(key, content)
            else:
                pending.entry_key = None
            self._record(pending, task, outcome, stored=False)

        if (stored := self.store.get(key)) is None:
            self.queue.send(job, pending.data, receive)
        else:
            self._record(pending, task, decode_outcome(stored), stored=True)

    def _record(self, pending: Pending, task: Task, outcome: Outcome, *, stored: bool) -> None:
        pending.trial.record(task, outcome)
        if not is_model(pending.trial.instance.problem):
            self.progress.advance(stored=stored)
        pending.awaited -= 1
        if not pending.awaited:
            self._ready.append(pending)

    def _publish(self, pending: Pending) -> None:
        trial = pending.trial
        solves = sorted(trial.solves, key=lambda solve: pending.position(solve[0]))
        entry = self.publication.add(pending.number, trial.data, solves)
        if pending.entry_key is not None:
            self.store.put(pending.entry_key, encode(entry))
        if is_model(trial.instance.problem):
            self.progress.advance()


def _steps(instance: Instance, tasks: Sequence[Task]) -> int:
    """Progress counts solves, but a model as one: how many it needs is not known beforehand."""
    return 1 if is_model(instance.problem) else len(tasks)


def _rounds(trial: Trial) -> Iterator[Sequence[Task]]:
    """A model's routes include stronger rungs as evidence, so they are followed only until it is decided."""
    if not is_model(trial.instance.problem):
        return iter([trial.tasks])
    policy = UntilDecided(every_rung=True, every_solver=not trial.instance.has_reserves)
    return ([task] for task in policy(trial))
