"""`tightness SUITE`."""

from pathlib import Path
from typing import Any

import click

from harness import startup

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("run")
@click.argument("suite")
@click.option("--out", type=FOLDER, metavar="DIR", help="The run's folder.  [default: results/NAME]")
@click.option("--data", type=FOLDER, metavar="DIR", help="The folder of the suite's data files.")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(min=1),
    metavar="N",
    help="Solves at a time.  [default: the usable cores, within memory]",
)
@click.option("--fresh", is_flag=True, help="Solve everything again, whatever is stored.")
@click.option("--no-report", is_flag=True, help="Write the tables and certificates only.")
@click.option("--baseline", type=FOLDER, metavar="DIR", help="Fail on regressions against this run.")
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write the checks as JUnit XML."
)
@click.option("--cluster", metavar="ADDRESS", help="Solve on the Dask scheduler at this address.")
def command(suite: str, no_report: bool, baseline: Path | None, junit: Path | None, **options: Any) -> None:
    """Run SUITE, a YAML file or the name of a shipped suite.

    The same command resumes a run that was interrupted.
    """
    startup.begin()
    from harness.execution.progress import displayed
    from harness.report.comparison import compare
    from harness.report.junit import require_junit_path, write_junit
    from harness.report.summary import print_summary
    from harness.results import load
    from harness.running.run import run

    startup.finish()
    if junit is not None:
        require_junit_path(junit)
    old = None if baseline is None else load(baseline)
    with displayed() as progress:
        new = run(suite, report=not no_report, progress=progress, baseline=old, **options)
    print_summary(new)
    comparison = None if old is None else compare(old, new)
    if comparison is not None:
        click.echo(comparison.render())
    if new.folder is None:
        click.echo(f"{baseline} still holds the baseline. To accept this run, repeat it without --baseline.")
    if junit is not None:
        write_junit(new, junit, comparison)
    if (new.info is not None and new.info.failures) or (comparison is not None and comparison.regressions):
        click.get_current_context().exit(1)
