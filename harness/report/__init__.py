"""Everything that is made from a run's stored rows: reports, the summary, the comparison and JUnit XML."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError

if TYPE_CHECKING:
    from harness.results import Results


def write_report(run: "Results | Path | Mapping[str, Results | Path]", out: Path) -> None:
    """Write the report of a run, of its folder, or of several by name, in place of any report in `out`."""
    from harness.report.figures.process import DrawingProcess

    with DrawingProcess() as drawing:  # first, so that it loads matplotlib during these imports
        import filecmp

        from harness.report.rendering import report_files
        from harness.results import SOLVES, Results, load
        from harness.results.folder import claimed
        from harness.results.layout import REPORT

        def loaded(one: Results | Path) -> Results:
            return one if isinstance(one, Results) else load(one)

        with claimed(out, REPORT) as folder:
            results = {name: loaded(run[name]) for name in run} if isinstance(run, Mapping) else loaded(run)
            if SOLVES in folder.ours and (there := out / SOLVES).exists():
                own = (results.folder or out) / SOLVES if isinstance(results, Results) else None
                if own is None or not filecmp.cmp(own, there, shallow=False):
                    raise InputError(f"{there} is of another run than this report; choose another --out")
            folder.write(report_files(results, folder, drawing))
            folder.commit(REPORT)
