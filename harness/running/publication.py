"""From judged instances to a run's tables and certificates."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness import results
from harness.data.dataset import Dataset
from harness.engine.judge import Row, judge
from harness.engine.task import Task
from harness.execution.codec import decode
from harness.proof.evidence import Outcome, Role
from harness.proof.writing import write_certificate
from harness.report import remove_report
from harness.results import CERTIFICATES, Panel, Results, RunInfo
from harness.suite.instance import Suite

PRIVATE = ".store"
STAGING = f"{PRIVATE}/certificates"
LEDGER = f"{CERTIFICATES}/.written"
RESOLVED = "suite.resolved.yaml"


@dataclass(frozen=True)
class Entry:
    """One instance's share of a run. `files` maps each file of its certificates to that file's hash."""

    verdicts: list[Row]
    solves: list[Row]
    failures: list[str]
    panels: list[Panel]
    notes: list[str]
    solved: bool
    files: dict[str, str]

    @classmethod
    def decoded(cls, stored: bytes) -> Self:
        fields = decode(stored)
        return cls(**fields | {"panels": [Panel.restore(panel) for panel in fields["panels"]]})


class Publication:
    """Gathers a suite's instances in any order. Until `finish`, the folder shows the last finished run."""

    def __init__(self, suite: Suite, folder: Path) -> None:
        self._suite, self._folder = suite, folder
        self._staging, self._certificates = folder / STAGING, folder / CERTIFICATES
        self._entries: dict[int, Entry] = {}
        self._staged: dict[str, str] = {}
        self._intact: dict[str, str] = {}

    def add(self, number: int, data: Dataset, solves: Sequence[tuple[Task, Outcome]]) -> Entry:
        """Judge the suite's instance with this number, and write its certificates."""
        instance = self._suite.instances[number]
        judged = judge(instance, data, solves)
        paths = [
            path for each in judged.certificates for path in write_certificate(each, data, self._staging)
        ]
        panels = [
            Panel(instance.case, instance.name, task.route.name, task.label, exhibit)
            for task, outcome in solves
            for exhibit in outcome.exhibits
        ]
        self._entries[number] = Entry(
            judged.verdicts,
            judged.solves,
            judged.failures(self._suite.fail_on),
            panels,
            [f"{data.name}: {note}" for note in data.notes],
            any(task.route.role is Role.RELAXATION and outcome.failure is None for task, outcome in solves),
            _hashes(self._staging, (str(path.relative_to(self._staging)) for path in paths), self._staged),
        )
        return self._entries[number]

    def keep(self, number: int, entry: Entry) -> bool:
        """Take over an earlier run's entry, unless a file of its certificates is missing or has changed."""
        try:
            if _hashes(self._certificates, entry.files, self._intact) != entry.files:
                return False
        except OSError:
            return False
        self._entries[number] = entry
        return True

    def finish(self, environment: Mapping[str, Any]) -> Results:
        """Replace the folder's last run by this one, and return it as `load` reads it."""
        entries = [self._entries[number] for number in sorted(self._entries)]
        verdicts = results.tabulate(
            [row for each in entries for row in each.verdicts], results.VERDICT_COLUMNS
        )
        solves = results.tabulate([row for each in entries for row in each.solves], results.SOLVE_COLUMNS)
        panels = tuple(panel for each in entries for panel in each.panels)
        remove_report(self._folder)
        results.save(
            Results(verdicts, solves, _info(self._suite, entries, environment), panels), self._folder
        )
        if self._suite.resolved:
            results.replace_text(self._folder / RESOLVED, self._suite.resolved)
        else:
            (self._folder / RESOLVED).unlink(missing_ok=True)
        self._replace_certificates({name for each in entries for name in each.files})
        return results.load(self._folder)

    def _replace_certificates(self, current: set[str]) -> None:
        """Delete what only an earlier run wrote, which the ledger lists, and move the staged files in."""
        target, ledger = self._certificates, self._folder / LEDGER
        for parent in {"", *map(os.path.dirname, self._staged)}:
            (target / parent).mkdir(parents=True, exist_ok=True)
        written = set(ledger.read_text("utf-8", "replace").splitlines()) if ledger.exists() else set()
        for name in (written - current) & _files_below(target):
            (target / name).unlink()
        results.replace_text(ledger, "".join(f"{name}\n" for name in sorted(current)))
        for name in self._staged:
            os.replace(f"{self._staging}/{name}", f"{target}/{name}")


def _info(suite: Suite, entries: Sequence[Entry], environment: Mapping[str, Any]) -> RunInfo:
    failures = [failure for entry in entries for failure in entry.failures]
    if not any(entry.solved for entry in entries):
        failures.insert(0, "nothing was solved: no solver finished any relaxation")
    return RunInfo(
        suite.name,
        suite.shift,
        max(instance.timing_repeats for instance in suite.instances),
        {instance.case: instance.swept for instance in suite.instances},
        {**environment, "threads": max(instance.threads for instance in suite.instances)},
        tuple(dict.fromkeys(note for entry in entries for note in entry.notes)),
        tuple(failures),
        tuple(sorted(suite.fail_on)),
    )


def _hashes(folder: Path, names: Iterable[str], known: dict[str, str]) -> dict[str, str]:
    """Return each file's hash. Instances share large arrays, which `known` saves from being read twice."""
    hashes = {}
    for name in names:
        if name not in known:
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                known[name] = hashlib.file_digest(file, "sha256").hexdigest()
        hashes[name] = known[name]
    return hashes


def _files_below(folder: Path) -> set[str]:
    """Return their paths relative to the folder, without following links."""
    start = len(str(folder)) + 1
    return {f"{parent}/{name}"[start:] for parent, _, names in os.walk(folder) for name in names}
