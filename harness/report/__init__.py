"""Everything that is made from a run's stored rows: reports, the summary, the comparison and JUnit XML."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.report.figures.process import DrawingProcess
from harness.report.files import remove_report

if TYPE_CHECKING:
    from harness.results import Results

__all__ = ["remove_report", "write_report"]


def write_report(results: "Results", folder: Path) -> None:
    """Write report.html, report.md, report.tex, tables/ and figures/, in place of any earlier report."""
    with DrawingProcess() as drawing:
        from harness.report.publishing import publish

        publish(results, folder, drawing)
