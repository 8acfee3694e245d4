"""Paths from a report to the files of its run. A file that is not there gets no link."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.report.rows import Row, Run
from harness.report.text import Link
from harness.results import CERTIFICATES, SOLVES, VERDICTS
from harness.results.layout import RESOLVED


def linked(run: Run, out: Path, staging: Path | None = None) -> Run:
    """Return the run as a report in `out` sees it. Files in `staging` are about to join the run's folder."""
    if run.folder is None or (way := _way(out.resolve(), run.folder.resolve())) is None:
        return run
    present: set[str] = set()
    for folder in filter(None, (run.folder, staging)):
        present |= {name for name in (VERDICTS, SOLVES, RESOLVED) if (folder / name).is_file()}
        with suppress(OSError):
            present |= {f"{CERTIFICATES}/{name}" for name in os.listdir(folder / CERTIFICATES)}
    files = {name: way + name for name in present}

    def with_certificate(row: Row) -> Row:
        target = files.get(f"{CERTIFICATES}/{row['certificate']}")
        return {**row, "certificate": Link(row["certificate"], target)} if target else row

    return replace(run, files=files, verdicts=list(map(with_certificate, run.verdicts)))


def _way(out: Path, folder: Path) -> str | None:
    """There is none through the root or above the home folder: it would spell out an absolute path."""
    if out == folder:
        return ""
    shared = next((parent for parent in (out, *out.parents) if folder.is_relative_to(parent)), None)
    if shared is None or shared == shared.parent or shared in Path(os.path.expanduser("~")).resolve().parents:
        return None
    return f"{Path(os.path.relpath(folder, out)).as_posix()}/"
