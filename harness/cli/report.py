"""`tightness report`: rebuild the tables and figures of a finished run."""

from pathlib import Path

import click

from harness.errors import InputError
from harness.report import write_report


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write here instead of in DIR.")
def command(folder: Path, out: Path | None) -> None:
    """Rebuild every table and figure from the results stored in DIR. Nothing is solved."""
    if not folder.expanduser().is_dir():
        raise InputError(f"{folder}: no such folder; name the folder of a run")
    target = (out or folder).expanduser()
    write_report(folder, target)
    click.echo(f"Report: {target / 'report.html'}")
