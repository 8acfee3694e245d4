"""The second phase of a run: solve what the store lacks, and publish each instance as soon as it is whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from harness.data.dataset import Dataset
from harness.engine.task import Task, plan
from harness.execution.codec import decode_data, decode_outcome, encode
from harness.execution.jobs import Solve, outcome_of, worth_keeping
from harness.execution.messages import Payload, Reply
from harness.execution.pool import Pool
from harness.execution.progress import Progress
from harness.proof.evidence import Outcome
from harness.running.keys import Keys
from harness.running.preparation import Prepared
from harness.running.publication import Entry, Publication
from harness.running.store import Store
from harness.suite.instance import Suite


@dataclass
class InHand:
    """An instance with solves still on their way. Its rows are stored too, if all its outcomes are."""

    number: int
    data: Payload
    tasks: Sequence[Task]
    keys: Sequence[str]
    entry_key: str | None
    outcomes: dict[int, Outcome] = field(default_factory=dict)


@dataclass(frozen=True)
class Solving:
    suite: Suite
    pool: Pool
    store: Store
    keys: Keys
    publication: Publication
    progress: Progress

    def solve_all(self, prepared: Sequence[Prepared]) -> None:
        """The largest data goes first, so that no worker is left alone with a long solve at the end."""
        pairs = zip(self.suite.instances, prepared, strict=True)
        self.progress.begin("solving", sum(len(plan(instance, each.routes)) for instance, each in pairs))
        for number, each in sorted(enumerate(prepared), key=lambda numbered: -numbered[1].data_bytes):
            self._start(number, each)
            self.pool.collect()
        self.pool.finish()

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
        hand = InHand(
            number, Payload(prepared.data_key, self.store[prepared.data_key]), tasks, keys, entry_key
        )
        for place, task in enumerate(tasks):
            if (stored := self.store.get(keys[place])) is None:
                self.pool.send(Solve.of(instance, task), hand.data, partial(self._receive, hand, place))
            else:
                self.progress.advance(stored=True)
                self._settle(hand, place, decode_outcome(stored))

    def _receive(self, hand: InHand, place: int, reply: Reply) -> None:
        outcome = outcome_of(reply)
        if worth_keeping(reply, outcome):
            self.store.put(hand.keys[place], encode(outcome))
        else:
            hand.entry_key = None
        self.progress.advance()
        self._settle(hand, place, outcome)

    def _settle(self, hand: InHand, place: int, outcome: Outcome) -> None:
        hand.outcomes[place] = outcome
        if len(hand.outcomes) == len(hand.tasks):
            solves = [(task, hand.outcomes[place]) for place, task in enumerate(hand.tasks)]
            entry = self.publication.add(hand.number, decode_data(hand.data.content), solves)
            if hand.entry_key is not None:
                self.store.put(hand.entry_key, encode(entry))
