"""`tightness report`: rebuild the tables and figures of a finished run."""

from pathlib import Path

import click

from harness.errors import InputError
from harness.report.figures.process import DrawingProcess


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write here instead of in DIR.")
def command(folder: Path, out: Path | None) -> None:
    """Rebuild every table and figure from the results stored in DIR. Nothing is solved."""
    with DrawingProcess() as drawing:
        from harness.report.publishing import publish
        from harness.results import load

        results = load(folder)
        target = out or folder.expanduser()
        try:
            publish(results, target, drawing)
        except OSError as error:
            raise InputError(f"{target}: cannot write the report: {error}; choose another --out") from error
    click.echo(f"Report: {target / 'report.html'}")
