"""The search: draw instances until one has a gap, shrink it, and write it down."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from pathlib import Path

from harness.engine.driver import Trial, UntilDecided, drive
from harness.errors import InputError, unknown
from harness.execution.messages import Setup
from harness.execution.pool import WorkerPool
from harness.execution.serial import WorkerExecutor
from harness.proof.evidence import Status
from harness.proof.tree import Verdict
from harness.running.publication import Solved, publish, require_free
from harness.search.counterexample import FILENAME, Solve, as_case, shrunk, suite_text
from harness.suite.instance import Instance, Suite
from harness.suite.models import is_model

WORST_FIRST = (Verdict.CONTRADICTION, Verdict.GAP, Verdict.UNDECIDED, *Verdict)
REDRAWS = 50  # refusals in a row, after which the suite is at fault
REDRAW_STEP = 10**9  # past the seeds of the draws to come


@dataclass(frozen=True)
class SearchBudget:
    instances: int
    seconds: float
    shrink_seconds: float


@dataclass
class Findings:
    """`tally` counts instances by their worst verdict. `written` is the trial of counterexample.yaml."""

    tally: Counter[Verdict] = field(default_factory=Counter)
    anything_solved: bool = False
    failed_solves: list[str] = field(default_factory=list)  # or crashed, timed out or were wrong
    refusals: list[str] = field(default_factory=list)  # draws that are no instance of the problem
    last: Trial | None = None
    written: Trial | None = None

    def record(self, trial: Trial) -> Verdict:
        verdict = next(verdict for verdict in WORST_FIRST if trial.row(verdict))
        self.tally[verdict] += 1
        self.anything_solved |= any(
            task.route.relaxation and not outcome.failure for task, outcome in trial.solves
        )
        fine = {Status.SOLVED, Status.INACCURATE, Status.SUBOPTIMAL, Status.SKIPPED}
        self.failed_solves += trial.judged().failed_solves(set(Status) - fine)
        self.last = trial
        return verdict


def search(
    suite: Suite,
    folder: Path,
    budget: SearchBudget,
    case: str | None = None,
    say: Callable[[str], None] = print,
) -> Findings:
    """Stop at the first gap or contradiction. `folder` is written only if a gap is found."""
    instances = _starting_points(suite, case)
    require_free(folder, FILENAME)
    findings, deadline = Findings(), time.monotonic() + budget.seconds
    with closing(WorkerPool()) as workers:
        solve = partial(_solved, WorkerExecutor(workers, Setup(suite.plugins)))
        for instance in islice(_draws(instances), budget.instances):
            trial = _accepted(instance, solve, findings)
            verdict = findings.record(trial)
            if verdict is Verdict.GAP:
                size = "" if is_model(instance.problem) else f", {trial.data.rows} x {trial.data.cols}"
                say(f"Instance {findings.tally.total():,} has a gap: {describe(trial.instance)}{size}.")
                findings.written = _write(trial, solve, suite, folder, budget.shrink_seconds)
            if verdict in (Verdict.GAP, Verdict.CONTRADICTION) or time.monotonic() > deadline:
                break
    return findings


def describe(instance: Instance) -> str:
    return f"{instance.name} with seed {instance.source.seed}" if _is_drawn(instance) else instance.name


def _solved(executor: WorkerExecutor, instance: Instance) -> Trial:
    trial = executor.prepare(instance)
    drive(trial, UntilDecided(every_rung=True, distrust=True), executor)
    return trial


def _starting_points(suite: Suite, case: str | None) -> list[Instance]:
    cases = {instance.case for instance in suite.instances}
    if case is not None and case not in cases:
        raise InputError(unknown("case", case, cases))
    return [
        replace(instance, expect={}, timing_repeats=1, illustrated=False)
        for instance in suite.instances
        if instance.source.repeat == 0 and case in (None, instance.case)
    ]


def _is_drawn(instance: Instance) -> bool:
    return "generator" in instance.source.description


def _draws(instances: Sequence[Instance]) -> Iterator[Instance]:
    """Yield every instance once, then the generated ones in turn with each later seed."""
    yield from instances
    drawn = list(filter(_is_drawn, instances))
    for step in count(1) if drawn else ():
        for instance in drawn:
            yield _reseeded(instance, step)


def _accepted(instance: Instance, solve: Solve, findings: Findings) -> Trial:
    """Draw again if chance gives no instance of the problem, such as a graph with a lone node."""
    for _ in range(REDRAWS if _is_drawn(instance) else 0):
        try:
            return solve(instance)
        except InputError as error:
            findings.refusals.append(f"{describe(instance)}: {error}")
            instance = _reseeded(instance, REDRAW_STEP)
    return solve(instance)


def _reseeded(instance: Instance, step: int) -> Instance:
    return replace(instance, source=replace(instance.source, seed=instance.source.seed + step))


def _write(found: Trial, solve: Solve, suite: Suite, folder: Path, seconds: float) -> Trial:
    gap = found.row(Verdict.GAP)
    assert gap is not None
    small = shrunk(found, gap, solve, seconds)
    case, trial = as_case(small, gap["relaxation"], solve)
    text = suite_text(case, small.source.seed, suite.plugins, folder)
    publish([Solved(trial.instance, trial.data, trial.solves, {FILENAME: text})], folder)
    return trial
