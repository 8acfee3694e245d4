"""Writing a report's files."""

from pathlib import Path

from harness.report.figures.process import DrawingProcess
from harness.report.files import record, remove_report
from harness.report.rendering import report_files
from harness.results import Results


def publish(results: Results, folder: Path, drawing: DrawingProcess) -> None:
    files = report_files(results, drawing)
    remove_report(folder)
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    record(folder, files)
    for name, content in files.items():
        (folder / name).write_bytes(content)
