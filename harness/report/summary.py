"""The summary that ends a run in the terminal. It fits one screen, however large the run."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.report.document import printable
from harness.report.findings import headline, skips, widest_gap
from harness.report.numbers import nearest
from harness.report.ranking import attempted, mean_seconds
from harness.report.rows import Run, grouped, largest, read, tally
from harness.results import Results

MOST_RELAXATIONS = 6
MOST_SOLVERS = 8
MOST_READINGS = 3
MOST_SKIPS = 2
MOST_FAILURES = 4
FILE_WIDTH = 120  # where the output is no terminal, and so has no width of its own


def print_summary(results: Results, console: Console | None = None) -> None:
    run = read(results)
    console = console or Console(highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, FILE_WIDTH)
    _say(console, f"{run.info.name}: {headline(run.verdicts)}", "bold")
    _print_verdicts(console, run)
    _print_solvers(console, run)
    _list(console, _readings(run.info.notes), MOST_READINGS, "")
    _list(console, skips(run), MOST_SKIPS, "dim")
    _list(console, [f"FAILED {failure}" for failure in run.info.failures], MOST_FAILURES, "red")
    if results.folder is not None:
        page = results.folder / "report.html"
        _say(console, f"Report: {page}" if page.exists() else f"Results: {results.folder}")


def _readings(notes: Sequence[str]) -> list[str]:
    """Return a line for each data set, from notes of the form "name: remark"."""
    remarks: dict[str, list[str]] = {}
    for note in notes:
        name, _, remark = note.partition(": ")
        remarks.setdefault(name, []).append(remark)
    return [f"{name}: {'; '.join(own)}" for name, own in remarks.items()]


def _print_verdicts(console: Console, run: Run) -> None:
    rows = [
        (problem, relaxation, tally(own, "verdict"), tally([row for row in own if row["proof"]], "proof"),
         widest_gap(own))
        for (problem, relaxation), own in grouped(run.verdicts, "problem", "relaxation").items()
    ]  # fmt: skip
    _table(console, ("problem", "relaxation", "verdicts", "proof", "gap at most"), rows, MOST_RELAXATIONS)


def _print_solvers(console: Console, run: Run) -> None:
    rows = [
        (
            solver,
            tally(own, "status"),
            nearest(largest(own, "error")),
            nearest(mean_seconds(own, run.info.shift)),
        )
        for (solver,), own in grouped(attempted(run), "solver").items()
    ]
    _table(console, ("solver", "statuses", "worst error", "seconds*"), rows, MOST_SOLVERS)
    if rows:
        penalty = "an inaccurate or failed solve counts as its time limit"
        _say(console, f"* geometric mean with shift {run.info.shift:g} s; {penalty}", "dim")


def _table(console: Console, header: Sequence[str], rows: Sequence[Sequence[str]], most: int) -> None:
    if not rows:
        return
    table = Table(*header, box=None, pad_edge=False, header_style="bold")
    for row in rows[:most]:
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in row))
    console.print()
    console.print(table)
    _say_rest(console, len(rows) - most)


def _list(console: Console, lines: Sequence[str], most: int, style: str) -> None:
    for line in lines[:most]:
        _say(console, line, style)
    _say_rest(console, len(lines) - most)


def _say_rest(console: Console, hidden: int) -> None:
    if hidden > 0:
        _say(console, f"... and {hidden:,} more", "dim")


def _say(console: Console, line: str, style: str = "") -> None:
    console.print(Text(printable(line), style=style), soft_wrap=True)
