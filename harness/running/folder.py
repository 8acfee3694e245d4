"""A run's folder: who may write there, and how one finished run replaces another."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness import results
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.proof.certificate import write_certificate
from harness.proof.evidence import Outcome, Role
from harness.report import remove_report
from harness.results import Panel, Results, RunInfo
from harness.running.environment import describe, software
from harness.running.rows import judge
from harness.running.task import Task
from harness.suite.instance import Instance, Suite

PRIVATE = ".store"
DATABASE = f"{PRIVATE}/results.sqlite"
STAGING = f"{PRIVATE}/certificates"
CERTIFICATES = "certificates"
LEDGER = f"{CERTIFICATES}/.written"
RESOLVED = "suite.resolved.yaml"
OUTPUTS = (
    results.VERDICTS, results.SOLVES, results.INFO, results.EXHIBITS, RESOLVED, CERTIFICATES,
    "report.html", "report.md", "report.tex", "tables", "figures",
)  # fmt: skip


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder for one run, and turn trouble with the disk into a message."""
    try:
        _require_ours(folder)
        (folder / PRIVATE).mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            held.enter_context(FileLock(folder / PRIVATE / "lock", timeout=0))
            held.callback(shutil.rmtree, folder / STAGING, ignore_errors=True)
            shutil.rmtree(folder / STAGING, ignore_errors=True)
            (folder / STAGING).mkdir()
            yield
    except Timeout:
        raise InputError(
            f"{folder}: another run is using this folder; wait, or choose another --out"
        ) from None
    except (OSError, sqlite3.OperationalError) as error:
        cure = "once that is mended, the same command finishes what is missing"
        raise InputError(f"{folder}: cannot go on: {error}; {cure}") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{folder / DATABASE}: damaged ({error}); start anew with --fresh") from error


def abandon(folder: Path) -> None:
    """Leave no trace of a first run that was refused."""
    shutil.rmtree(folder / PRIVATE, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()


def _require_ours(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, but results need a folder; choose another --out")
    if (folder / results.INFO).exists():
        results.read_document(folder / results.INFO)
    elif not (folder / PRIVATE).is_dir():
        for name in OUTPUTS:
            if (folder / name).exists():
                cure = "move it, or choose another --out"
                raise InputError(
                    f"{folder}: not a run's folder, and its `{name}` would be overwritten; {cure}"
                )


class Publication:
    """Gathers a suite's rows in any order. Until `finish`, the folder shows the last finished run."""

    def __init__(self, suite: Suite, folder: Path) -> None:
        self._suite, self._folder = suite, folder
        self._verdicts: dict[int, Sequence[Mapping[str, Any]]] = {}
        self._solves: dict[int, Sequence[Mapping[str, Any]]] = {}
        self._failures: dict[int, Sequence[str]] = {}
        self._panels: dict[int, Sequence[Panel]] = {}
        self._notes: dict[int, Sequence[str]] = {}
        self._anything_solved = False

    def add(self, number: int, data: Dataset, solves: Sequence[tuple[Task, Outcome]]) -> None:
        """Judge the suite's instance with this number, and write its certificates."""
        instance = self._suite.instances[number]
        judged = judge(instance, (data.rows, data.cols), solves)
        for certificate in judged.certificates:
            write_certificate(certificate, data, self._folder / STAGING)
        self._verdicts[number], self._solves[number] = judged.verdicts, judged.solves
        self._failures[number] = judged.failures(self._suite.fail_on)
        self._panels[number] = [
            Panel(instance.case, instance.name, task.route.name, task.label, exhibit)
            for task, outcome in solves
            for exhibit in outcome.exhibits
        ]
        self._notes[number] = [f"{data.name}: {note}" for note in data.notes]
        self._anything_solved |= any(
            task.route.role is Role.RELAXATION and outcome.failure is None for task, outcome in solves
        )

    def finish(self, environment: Mapping[str, Any]) -> Results:
        """Replace the folder's last run by this one, and return it as `load` reads it."""
        verdicts = results.tabulate(_in_order(self._verdicts), results.VERDICT_COLUMNS)
        solves = results.tabulate(_in_order(self._solves), results.SOLVE_COLUMNS)
        remove_report(self._folder)
        results.save(
            Results(verdicts, solves, self._info(environment), _in_order(self._panels)), self._folder
        )
        if self._suite.resolved:
            results.replace_text(self._folder / RESOLVED, self._suite.resolved)
        else:
            (self._folder / RESOLVED).unlink(missing_ok=True)
        _replace_certificates(self._folder)
        return results.load(self._folder)

    def _info(self, environment: Mapping[str, Any]) -> RunInfo:
        suite = self._suite
        failures = _in_order(self._failures)
        if not self._anything_solved:
            failures += ("nothing was solved: no solver finished any relaxation",)
        return RunInfo(
            suite.name,
            suite.shift,
            max(instance.timing_repeats for instance in suite.instances),
            {instance.case: instance.swept for instance in suite.instances},
            {**environment, "threads": max(instance.threads for instance in suite.instances)},
            tuple(dict.fromkeys(_in_order(self._notes))),
            failures,
            tuple(sorted(suite.fail_on)),
        )


def publish(
    instance: Instance, data: Dataset, solves: Sequence[tuple[Task, Outcome]], folder: Path
) -> Results:
    """Make `folder` the run of one instance that was solved on this machine, with no report."""
    with claimed(folder):
        publication = Publication(Suite(instance.case, (instance,)), folder)
        publication.add(0, data, solves)
        return publication.finish(describe(software(solver.name for solver in instance.solvers)))


def _in_order(entries: Mapping[int, Sequence[Any]]) -> tuple[Any, ...]:
    return tuple(entry for number in sorted(entries) for entry in entries[number])


def _replace_certificates(folder: Path) -> None:
    """Move the staged files in, and delete those that only an earlier run wrote: the ledger lists them."""
    staging, target, ledger = folder / STAGING, folder / CERTIFICATES, folder / LEDGER
    staged = _files(staging)
    target.mkdir(exist_ok=True)
    written = set(ledger.read_text("utf-8", "replace").splitlines()) if ledger.exists() else set()
    for name in (written - staged) & _files(target):
        (target / name).unlink()
    results.replace_text(ledger, "".join(f"{name}\n" for name in sorted(staged)))
    for parent in {os.path.dirname(name) for name in staged}:
        (target / parent).mkdir(parents=True, exist_ok=True)
    for name in staged:
        os.replace(f"{staging}/{name}", f"{target}/{name}")


def _files(folder: Path) -> set[str]:
    """Return the files below a folder, relative to it, without following links."""
    start = len(str(folder)) + 1
    return {f"{parent}/{name}"[start:] for parent, _, names in os.walk(folder) for name in names}
