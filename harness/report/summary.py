"""The summary that ends a run in the terminal. It fits one screen, however large the run."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.errors import printable
from harness.report.document import Cells, GateResult
from harness.report.findings import headline, skips
from harness.report.gate import gate
from harness.report.numbers import nearest, widest_gap
from harness.report.published import disagreements, published_count
from harness.report.ranking import answered, by_other_routes, by_solvers, mean_time, over_all, partition
from harness.report.rows import Run, grouped, read, tally
from harness.report.text import first, left_out
from harness.results import Results

MOST_RELAXATIONS = 6
MOST_SOLVERS = 8
LONGEST_SWEEP = 20  # so many solvers are still shown whole
MOST_READINGS = 3
MOST_SKIPS = 2
MOST_FAILURES = 4
MOST_DISAGREEMENTS = 8
FILE_WIDTH = 120  # where the output is no terminal, and so has no width of its own


def print_summary(results: Results, console: Console | None = None) -> None:
    run = read(results)
    console = console or Console(highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, FILE_WIDTH)
    relaxations = [
        {
            "problem": problem,
            "relaxation": relaxation,
            "verdicts": tally(rows, "verdict"),
            "proof": tally([row for row in rows if row["proof"]], "proof"),
            "gap at most": widest_gap(rows),
        }
        for (problem, relaxation), rows in grouped(run.verdicts, "problem", "relaxation").items()
    ]
    solvers = _solvers(run)
    if (ended := gate({"": run})).result is GateResult.FAILED:
        _say(console, [str(ended)], "bold red")
    _say(console, [f"{run.info.name}: {headline(run.verdicts)}"], "bold")
    if relaxations:
        _table(console, relaxations, MOST_RELAXATIONS)
    _say(console, published_count(run.verdicts))
    _say(console, first(disagreements(run.verdicts), MOST_DISAGREEMENTS), "yellow")
    if solvers:
        _table(console, solvers, len(solvers) if len(solvers) <= LONGEST_SWEEP else MOST_SOLVERS)
        note = f"the time taken, solved or not, as a geometric mean with shift {run.info.shift:g} s"
        _say(console, [f"* over the solves that the problem's solvers share; {note}"], "dim")
    routes = [
        f"{name} {tally(own, 'status')}" for (name,), own in grouped(by_other_routes(run), "solver").items()
    ]
    _say(console, [f"Other routes: {'; '.join(first(routes, MOST_SOLVERS))}"] if routes else [])
    _say(console, first(_readings(run.info.notes), MOST_READINGS))
    _say(console, first(skips(run), MOST_SKIPS), "dim")
    _say(console, first([f"FAILED {failure}" for failure in run.info.failures], MOST_FAILURES), "red")
    if results.folder is not None:
        page = results.folder / "report.html"
        _say(console, [f"Report: {page}" if page.exists() else f"Results: {results.folder}"])


def _solvers(run: Run) -> list[Cells]:
    """The statuses are those of every solve, and the figures are over those that can be compared."""
    solves = grouped(by_solvers(run), "problem", "solver")
    return [
        {
            "problem": problem,
            "solver": solver,
            "statuses": tally(solves[problem, solver], "status"),
            "shared": f"{len(own):,}",
            "worst error*": over_all(answered(ranking), solver, "error"),
            "seconds*": nearest(mean_time(own, run.info.shift)),
        }
        for (problem,), rows in grouped(by_solvers(run), "problem").items()
        for ranking in partition(rows, run.info.shift)
        if ranking.leads
        for solver, own in ranking.solves.items()
    ]


def _readings(notes: Sequence[str]) -> list[str]:
    """Return a line for each data set, from notes of the form "name: remark"."""
    remarks: dict[str, list[str]] = {}
    for note in notes:
        name, _, remark = note.partition(": ")
        remarks.setdefault(name, []).append(remark)
    return [f"{name}: {'; '.join(own)}" for name, own in remarks.items()]


def _table(console: Console, rows: Sequence[Cells], most: int) -> None:
    table = Table(*rows[0], box=None, pad_edge=False, header_style="bold")
    for row in rows[:most]:
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in row.values()))
    console.print()
    console.print(table)
    _say(console, left_out(len(rows) - most), "dim")


def _say(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(Text(printable(line), style=style), soft_wrap=True)
