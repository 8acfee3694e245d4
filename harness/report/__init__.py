"""Everything that is made from a run's stored rows: reports, the summary, the comparison and JUnit XML."""

import filecmp
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.report.figures.process import DrawingProcess

if TYPE_CHECKING:
    from harness.results import Results


def write_report(run: "Results | Path", out: Path) -> None:
    """Write the report of a run, or of its folder, in place of any earlier report in `out`."""
    with DrawingProcess() as drawing:  # first, so that it loads matplotlib during these imports
        from harness.report.rendering import report_files
        from harness.results import SOLVES, load
        from harness.results.folder import claimed
        from harness.results.layout import REPORT

        with claimed(out, REPORT) as folder:
            results = load(run) if isinstance(run, Path) else run
            own, there = (results.folder or out) / SOLVES, out / SOLVES
            if SOLVES in folder.ours and there.exists() and not filecmp.cmp(own, there, shallow=False):
                raise InputError(f"{there} is of another run than this report; choose another --out")
            folder.write(report_files(results, drawing))
            folder.commit(REPORT)
