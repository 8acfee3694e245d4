"""From judged instances to a run's tables and certificates."""

import math
import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from harness.arrays import Arrays
from harness.data.dataset import Dataset
from harness.engine.judge import Row, Solves, judge
from harness.execution.codec import decode
from harness.execution.environment import describe, software
from harness.proof.certificate import Certificate
from harness.proof.evidence import Role, Status
from harness.proof.tree import Verdict
from harness.proof.writing import filename_of, write_certificate
from harness.results import (
    PUBLISHED_COLUMNS,
    SOLVE_COLUMNS,
    VERDICT_COLUMNS,
    InstanceInfo,
    Panel,
    Results,
    RunInfo,
    save,
    tabulate,
)
from harness.results.folder import Folder, Hashes, claimed
from harness.results.layout import CERTIFICATES, RESOLVED, ROWS, RUN, SOLUTION, UNPROVED
from harness.running.store import remove_store
from harness.suite.case import without_absolute_paths
from harness.suite.instance import Instance, Suite
from harness.suite.optima import agreement

ROOT = re.compile(r"(?:(?<![\w./~)\]}])|(?<=://))/(?=[^\s/]+/)")  # the first slash of an absolute path
FOLDERS = re.compile(r"(?:[^\s/'\"`:,]*/)*")
BRIEF = reprlib.Repr()
BRIEF.maxlist = BRIEF.maxtuple = BRIEF.maxdict = 12
BRIEF.maxlevel, BRIEF.maxstring = 3, 1000  # a path that is cut in the middle could not be told from text


@dataclass(frozen=True)
class Entry:
    """One instance's share of a run. `files` are those of its certificates."""

    verdicts: list[Row]
    solves: list[Row]
    failures: list[str]
    panels: list[Panel]
    notes: list[str]
    solved: bool
    files: Hashes
    info: InstanceInfo

    @classmethod
    def decoded(cls, stored: bytes) -> Self:
        fields = decode(stored)
        panels = [Panel.restore(panel) for panel in fields["panels"]]
        return cls(**fields | {"panels": panels, "info": InstanceInfo(**fields["info"])})


class Publication:
    """Gathers a suite's instances in any order, and stages their files for the folder's next commit."""

    def __init__(self, suite: Suite, folder: Folder) -> None:
        self._suite, self._folder = suite, folder
        self._entries: dict[int, Entry] = {}

    def add(self, number: int, data: Dataset, solves: Solves, solution: Hashes | None = None) -> Entry:
        """Judge the suite's instance with this number, and stage its certificates, tied to the `solution`."""
        instance, staging = self._suite.instances[number], self._folder.staging
        judged = judge(instance, data, solves)
        published = {row["certificate"]: _published(instance, row) for row in judged.verdicts}
        certificates = [
            replace(each, solution=solution or {}, columns={**each.columns, **published[filename_of(each)]})
            for each in judged.certificates
        ]
        paths = [
            path for each in certificates for path in write_certificate(each, data, staging / CERTIFICATES)
        ]
        if not certificates and data.rows + data.cols and _was_attempted(solves):
            paths = write_certificate(_without_claim(instance), data, staging / UNPROVED)
        panels = [
            Panel(instance.case, instance.name, task.route.name, task.label, exhibit)
            for task, outcome in solves
            for exhibit in outcome.exhibits
        ]
        self._entries[number] = Entry(
            _public([row | _published(instance, row) for row in judged.verdicts]),
            _public(judged.solves),
            [without_folders(failure) for failure in judged.failures(self._suite.fail_on)],
            panels,
            [without_folders(f"{data.name}: {note}") for note in data.notes],
            _is_solved(solves),
            self._folder.staged(path.relative_to(staging).as_posix() for path in paths),
            _instance_info(instance, data, certificates),
        )
        return self._entries[number]

    def keep(self, number: int, entry: Entry) -> bool:
        """Take over an earlier run's entry, unless a file of its certificates is missing or has changed."""
        if intact := self._folder.keep(entry.files):
            self._entries[number] = entry
        return intact

    def finish(self, environment: Mapping[str, Any]) -> None:
        """Stage the tables, and the files that describe the run."""
        entries = [self._entries[number] for number in sorted(self._entries)]
        verdicts = tabulate([row for each in entries for row in each.verdicts], VERDICT_COLUMNS)
        solves = tabulate([row for each in entries for row in each.solves], SOLVE_COLUMNS)
        panels = tuple(panel for each in entries for panel in each.panels)
        info = _info(self._suite, entries, environment)
        instances = {
            self._suite.instances[number].name: own.info for number, own in sorted(self._entries.items())
        }
        save(Results(verdicts, solves, info, panels, None, instances), self._folder.staging)
        if self._suite.resolved:
            self._folder.write({RESOLVED: self._suite.resolved})


def require_free(path: Path, *others: str) -> None:
    """Refuse, before anything is solved, a folder that `publish` could not write with these other files."""
    with claimed(path, (*ROWS, *others)):
        pass


@dataclass(frozen=True)
class Solved:
    """An instance that was solved on this machine, and the texts of the other files that go with it."""

    instance: Instance
    data: Dataset
    solves: Solves
    files: Mapping[str, str]


def publish(solved: Sequence[Solved], path: Path) -> None:
    """Make a folder the run of these instances, which are of one case."""
    instances = tuple(each.instance for each in solved)
    with claimed(path, (*ROWS, *(name for each in solved for name in each.files))) as folder:
        publication = Publication(Suite(instances[0].case, instances), folder)
        for number, each in enumerate(solved):
            folder.write(each.files)
            tables = (folder.staging / name for name in each.files if name.startswith(f"{SOLUTION}/"))
            hashes = {table.name: sha256(table.read_bytes()).hexdigest() for table in tables}
            publication.add(number, each.data, each.solves, hashes)
        solvers = dict.fromkeys(solver.name for instance in instances for solver in instance.solvers)
        publication.finish(describe(software(solvers)))
        folder.commit(RUN)
        remove_store(folder)  # it holds the data of the suite that was replaced


def without_folders(text: str) -> str:
    """Cut each absolute path down to its last name. Messages come from plug-ins, solvers and the system."""
    while root := ROOT.search(text):
        before, path = text[: root.start()], text[root.start() :]
        # Only the disk can tell whether a space ends the path or is part of a folder's name.
        real = max(slash.end() for slash in re.finditer("/", path) if os.path.isdir(path[: slash.end()]))
        text = before + FOLDERS.sub("", path[real:], count=1)
    return text


def _is_solved(solves: Solves) -> bool:
    """A closed form counts only where it left no solver anything to try."""
    role = Role.RELAXATION if any(task.solver for task, _ in solves) else Role.CLOSED_FORM
    return any(task.route.role is role and outcome.failure is None for task, outcome in solves)


def _was_attempted(solves: Solves) -> bool:
    return any(outcome.failure is not Status.SKIPPED for _, outcome in solves)


def _without_claim(instance: Instance) -> Certificate:
    """Return what keeps the data of an instance on which every solver failed, which is the one to export."""
    return Certificate(
        instance=instance.name,
        problem=instance.problem,
        parameters=instance.parameters,
        relaxation=instance.relaxations[0],
        component=0,
        verdict=Verdict.UNDECIDED,
        tolerance=instance.tolerance,
        lower=-math.inf,
        upper=math.inf,
        gap=None,
        gap_at_least=None,
        witnesses={},
    )


def _published(instance: Instance, verdict: Row) -> Row:
    """Return the cells of a published optimum. It joins a verdict only here, after the judge has ruled."""
    if not instance.published or verdict.get("component", 1) > 1:
        return {}
    cells = instance.published, agreement(instance.published, verdict).value
    return dict(zip(PUBLISHED_COLUMNS, cells, strict=True))


def _instance_info(instance: Instance, data: Dataset, certificates: Sequence[Certificate]) -> InstanceInfo:
    given = {**instance.source.description, **instance.parameters}
    program = data.formulas
    if instance.problem in ("lp", "qp") and isinstance(given.get("program"), Mapping):
        from harness.data.programs.inline import as_written

        program = as_written(given.pop("program"))
    keys = {
        key: without_folders(BRIEF.repr(value))
        for key, value in given.items()
        if isinstance(value, list | tuple | dict)
    }
    points = [each.witnesses["point"] for each in certificates if "point" in each.witnesses]
    angles = _angles(points[0].arrays) if points and instance.problem == "pca" else []
    return InstanceInfo(program, keys, [without_folders(note) for note in data.notes], angles)


def _angles(point: Arrays) -> list[tuple[int, int, float]]:
    if "group_angle_at_most" not in point:
        return []
    ends, sines = point["group_ends"].tolist(), point["group_angle_at_most"].tolist()
    return [
        (before + 1, last, sine) for (before, last), sine in zip(pairwise([0, *ends]), sines, strict=True)
    ]


def _public(rows: Sequence[Row]) -> list[Row]:
    return [{**row, "message": without_folders(row.get("message") or "")} for row in rows]


def _info(suite: Suite, entries: Sequence[Entry], environment: Mapping[str, Any]) -> RunInfo:
    failures = [failure for entry in entries for failure in entry.failures]
    if not any(entry.solved for entry in entries):
        failures.insert(0, "nothing was solved: no solver finished any relaxation")
    packages = {name: without_folders(version) for name, version in environment["packages"].items()}
    threads = max(instance.threads for instance in suite.instances)
    cases = {
        name: {"threads": instance.threads, "solvers": list(map(asdict, instance.solvers))}
        for name, instance in {instance.case: instance for instance in suite.instances}.items()
    }
    return RunInfo(
        suite.name,
        suite.shift,
        max(instance.timing_repeats for instance in suite.instances),
        {instance.case: instance.swept for instance in suite.instances},
        {**environment, "packages": packages, "threads": threads},
        (*suite.notes, *dict.fromkeys(note for entry in entries for note in entry.notes)),
        tuple(failures),
        tuple(sorted(suite.fail_on)),
        without_absolute_paths(cases, Path()),
    )
