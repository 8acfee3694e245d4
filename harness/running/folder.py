"""A run's folder: who may write there, and when."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from harness import results
from harness.data.dataset import Dataset
from harness.engine.task import Task
from harness.errors import InputError
from harness.execution.environment import describe, software
from harness.proof.evidence import Outcome
from harness.results import Results
from harness.running.publication import PRIVATE, RESOLVED, STAGING, Publication
from harness.suite.instance import Instance, Suite

DATABASE = f"{PRIVATE}/results.sqlite"
OUTPUTS = (
    results.VERDICTS, results.SOLVES, results.INFO, results.EXHIBITS, RESOLVED, results.CERTIFICATES,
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


def publish(
    instance: Instance, data: Dataset, solves: Sequence[tuple[Task, Outcome]], folder: Path
) -> Results:
    """Make `folder` the run of one instance that was solved on this machine, with no report."""
    with claimed(folder):
        publication = Publication(Suite(instance.case, (instance,)), folder)
        publication.add(0, data, solves)
        return publication.finish(describe(software(solver.name for solver in instance.solvers)))
