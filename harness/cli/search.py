"""`tightness search`."""

from pathlib import Path

import click

SECONDS = click.FloatRange(min=0)


@click.command("search", context_settings={"show_default": True})
@click.argument("suite")
@click.option("--case", metavar="NAME", help="Draw from this case alone.")
@click.option("--instances", type=click.IntRange(1, 10**9), default=2000, help="Draw at most this many.")
@click.option("--seconds", type=SECONDS, default=300, help="Draw for at most this long.")
@click.option("--shrink-seconds", type=SECONDS, default=120, help="Shrink for at most this long.")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Write here, not to results/NAME-search."
)
def command(
    suite: str, case: str | None, instances: int, seconds: float, shrink_seconds: float, out: Path | None
) -> int:
    """Find and shrink a counterexample to tightness.

    Exits 0 if there is none within the budget, and 1 if there is one.
    """
    from harness.proof.tree import Verdict
    from harness.search.search import SearchBudget, search
    from harness.search.summary import summary
    from harness.suite.loading import load_suite

    loaded = load_suite(suite)
    folder = out or Path("results") / f"{loaded.name}-search"
    findings = search(loaded, folder, SearchBudget(instances, seconds, shrink_seconds), case, click.echo)
    for line in summary(findings, folder):
        click.echo(line)
    stopped = findings.tally[Verdict.GAP] or findings.tally[Verdict.CONTRADICTION]
    return 1 if stopped or not findings.anything_solved else 0
