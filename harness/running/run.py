"""Running a suite: prepare every instance, solve what the store lacks, and publish the rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.proof.evidence import Outcome
from harness.report import write_report
from harness.results import Results
from harness.running.codec import decode_data, decode_outcome, encode
from harness.running.environment import default_jobs, describe, software
from harness.running.folder import DATABASE, Publication, abandon, claimed
from harness.running.jobs import Solve, outcome_of, worth_keeping
from harness.running.keys import Keys
from harness.running.messages import Payload, Reply, Setup
from harness.running.pool import LocalPool, Pool
from harness.running.preparation import Prepared, prepare_all
from harness.running.progress import Progress
from harness.running.store import Store
from harness.running.task import Task, plan
from harness.suite.instance import Suite
from harness.suite.loading import load_suite
from harness.suite.plugins import activate


def run(
    suite: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    fresh: bool = False,
    report: bool = True,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run a suite (a path, a shipped suite's name or a mapping) into `out`, by default results/NAME.

    Solves that are stored there already are not repeated, unless `fresh`. `jobs` local workers do the rest,
    or the Dask scheduler at the address `cluster`. A failed check raises nothing: see `.info.failures`.
    """
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise InputError(f"jobs is {jobs!r}, but must be a whole number, at least 1")
    loaded = load_suite(suite)
    activate(loaded.plugins)
    progress = progress or Progress()
    folder = Path("results", loaded.name) if out is None else Path(out).expanduser()
    with claimed(folder):
        results = _run(loaded, folder, jobs or _default_jobs(loaded), fresh, cluster, progress)
        if report:
            progress.begin("writing the report", 0)
            write_report(results, folder)
    return results


def _default_jobs(suite: Suite) -> int:
    threads = max(instance.threads for instance in suite.instances)
    return default_jobs(threads, max(instance.limits.memory_mb for instance in suite.instances))


def _run(
    suite: Suite, folder: Path, jobs: int, fresh: bool, cluster: str | None, progress: Progress
) -> Results:
    solvers = frozenset(solver.name for instance in suite.instances for solver in instance.solvers)
    installed = software(solvers)
    keys, environment = Keys(installed, suite.plugins), describe(installed)
    is_new = not (folder / DATABASE).exists()
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(folder / DATABASE, installed.code, fresh=fresh)))
        pool: Pool = stack.enter_context(closing(LocalPool(Setup(suite.plugins), jobs)))
        progress.begin("loading", len(suite.instances))
        try:
            prepared = prepare_all(suite.instances, pool, store, keys, progress.advance)
        except InputError:
            if is_new:
                abandon(folder)
            raise
        if cluster is not None:
            from harness.running.cluster import ClusterPool

            pool.close()
            pool = remote = stack.enter_context(closing(ClusterPool(cluster, suite.plugins)))
            progress.begin("waiting for a worker of the cluster", 0)
            installed, environment = remote.survey(solvers, installed.code)
            keys = Keys(installed, suite.plugins)
        publication = Publication(suite, folder)
        Solving(suite, pool, store, keys, publication.add, progress).solve_all(prepared)
    return publication.finish(environment)


@dataclass(frozen=True)
class InHand:
    """An instance with solves still on their way."""

    number: int
    data: Payload
    tasks: Sequence[Task]
    keys: Sequence[str]
    outcomes: dict[int, Outcome]


@dataclass(frozen=True)
class Solving:
    """The second phase. Each instance goes to `publish` as soon as it is whole, and is then forgotten."""

    suite: Suite
    pool: Pool
    store: Store
    keys: Keys
    publish: Callable[[int, Dataset, Sequence[tuple[Task, Outcome]]], None]
    progress: Progress

    def solve_all(self, prepared: Sequence[Prepared]) -> None:
        pairs = zip(self.suite.instances, prepared, strict=True)
        self.progress.begin("solving", sum(len(plan(instance, each.routes)) for instance, each in pairs))
        for number, each in enumerate(prepared):
            self._start(number, each)
            self.pool.collect()
        self.pool.finish()

    def _start(self, number: int, prepared: Prepared) -> None:
        instance = self.suite.instances[number]
        tasks = plan(instance, prepared.routes)
        if prepared.stopped is not None:
            self.publish(number, Dataset(np.zeros((0, 0))), [(task, prepared.stopped) for task in tasks])
            self.progress.advance(len(tasks))
            return
        data = Payload(prepared.data_key, self.store[prepared.data_key])
        hand = InHand(number, data, tasks, self.keys.solves(instance, data.key, tasks), {})
        for place, task in enumerate(tasks):
            if (stored := self.store.get(hand.keys[place])) is None:
                self.pool.send(Solve.of(instance, task), data, partial(self._receive, hand, place))
            else:
                self.progress.advance(stored=True)
                self._settle(hand, place, decode_outcome(stored))

    def _receive(self, hand: InHand, place: int, reply: Reply) -> None:
        outcome = outcome_of(reply)
        if worth_keeping(reply, outcome):
            self.store.put(hand.keys[place], encode(outcome))
        self.progress.advance()
        self._settle(hand, place, outcome)

    def _settle(self, hand: InHand, place: int, outcome: Outcome) -> None:
        hand.outcomes[place] = outcome
        if len(hand.outcomes) == len(hand.tasks):
            solves = [(task, hand.outcomes[place]) for place, task in enumerate(hand.tasks)]
            self.publish(hand.number, decode_data(hand.data.content), solves)
