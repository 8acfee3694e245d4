"""The second phase of a run: solve what the store lacks, and publish each instance as soon as it is whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.data.dataset import Dataset
from harness.engine.driver import Trial, drive, every_route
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
from harness.suite.instance import Suite


@dataclass
class Pending:
    """An instance with solves on their way. Its rows are stored too, if all its outcomes are."""

    number: int
    data: Payload
    solve_keys: Iterator[str]
    entry_key: str | None


@dataclass(frozen=True)
class Solving:
    suite: Suite
    queue: JobQueue
    store: Store
    keys: StoreKeys
    publication: Publication
    progress: Progress

    def solve_all(self, prepared: Sequence[Prepared]) -> None:
        """The largest data goes first, so that no worker is left alone with a long solve at the end."""
        pairs = zip(self.suite.instances, prepared, strict=True)
        self.progress.begin("solving", sum(len(plan(instance, each.routes)) for instance, each in pairs))
        for number, each in sorted(enumerate(prepared), key=lambda numbered: -numbered[1].data_bytes):
            self._start(number, each)
            self.queue.collect()
        self.queue.finish()

    def _start(self, number: int, prepared: Prepared) -> None:
        instance = self.suite.instances[number]
        tasks = plan(instance, prepared.routes)
        if prepared.stopped is not None:
            nothing = Dataset(np.zeros((0, 0)))
            self.publication.add(number, nothing, [(task, prepared.stopped) for task in tasks])
            self.progress.advance(len(tasks))
            return
        keys = self.keys.solves(instance, prepared.data_key, tasks)
        entry_key = self.keys.entry(instance, prepared.data_key, keys, self.suite.fail_on)
        if (entry := self.store.get(entry_key)) and self.publication.keep(number, Entry.decoded(entry)):
            self.progress.advance(len(tasks), stored=True)
            return
        data = Payload(prepared.data_key, self.store[prepared.data_key])
        trial = Trial(instance, decode_data(data.content), prepared.routes)
        drive(trial, every_route, partial(self._execute, Pending(number, data, iter(keys), entry_key)))

    def _execute(self, pending: Pending, trial: Trial, task: Task) -> None:
        """The suite's executor: the store answers at once if it can, and else the queue does later."""
        key = next(pending.solve_keys)

        def receive(reply: Reply) -> None:
            outcome = outcome_of(reply)
            if content := to_store(reply, outcome):
                self.store.put(key, content)
            else:
                pending.entry_key = None
            self.progress.advance()
            self._record(pending, trial, task, outcome)

        if (stored := self.store.get(key)) is None:
            self.queue.send(Solve.of(trial.instance, task), pending.data, receive)
        else:
            self.progress.advance(stored=True)
            self._record(pending, trial, task, decode_outcome(stored))

    def _record(self, pending: Pending, trial: Trial, task: Task, outcome: Outcome) -> None:
        trial.record(task, outcome)
        if len(trial.solves) == len(trial.tasks):
            solves = sorted(trial.solves, key=lambda solve: trial.tasks.index(solve[0]))
            entry = self.publication.add(pending.number, trial.data, solves)
            if pending.entry_key is not None:
                self.store.put(pending.entry_key, encode(entry))
