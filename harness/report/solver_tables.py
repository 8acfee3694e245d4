"""Tables of solvers: ranking, accuracy, the problems' own measures, and how heuristics fare."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.report import numbers
from harness.report.document import Column, Content, Table, table
from harness.report.findings import conditions
from harness.report.ranking import Contest, Standing, median
from harness.report.rows import Row, Run, grouped, largest, numbers_in


@dataclass(frozen=True)
class Entry:
    contest: Contest
    standing: Standing


NAMES: list[Column[Entry]] = [
    Column("Problem", lambda entry: entry.contest.problem, Content.TEXT),
    Column("Program", lambda entry: entry.contest.program, Content.TEXT),
    Column("Solver", lambda entry: entry.standing.solver, Content.TEXT),
]


def _entries(contests: Sequence[Contest]) -> list[Entry]:
    return [Entry(contest, standing) for contest in contests for standing in contest.standings]


def ranking(run: Run, contests: Sequence[Contest]) -> list[Table]:
    entries = _entries(contests)
    uneven = any(len(entry.standing.solves) != len(entry.contest.shared) for entry in entries)
    columns: list[Column[Entry]] = [
        *NAMES,
        Column("Rank", lambda entry: str(entry.standing.rank or "")),
        Column("Solves", lambda entry: f"{len(entry.standing.solves):,}"),
        Column(
            "Solved", lambda entry: numbers.percent(len(entry.standing.solved) / len(entry.standing.solves))
        ),
        Column("False claims", lambda entry: f"{entry.standing.false_claims:,}"),
        Column("Mean (s)", lambda entry: numbers.nearest(entry.standing.mean, 3)),
        Column(
            "Shared mean (s)", lambda entry: numbers.nearest(entry.standing.shared_mean, 3) if uneven else ""
        ),
        Column("Peak MB", lambda entry: numbers.megabytes(largest(entry.standing.solves, "peak_mb"))),
    ]
    basis = "the shared mean, over the instances that all of them ran" if uneven else "this mean"
    caption = (
        "Solved is our judgement, not the solver's; a false claim is one that the evidence refutes. "
        f"Times are shifted geometric means with shift {run.info.shift:g} s, in which a solve that is "
        "inaccurate or failed counts as its time limit. "
        f"The solvers of one program are ranked by {basis}. Skipped solves are left out. "
        f"{conditions(run.solves)}"
    )
    return table("solvers", "Solver ranking", caption, columns, entries)


def accuracy(run: Run, contests: Sequence[Contest]) -> list[Table]:
    def worst(name: str, title: str) -> Column[Entry]:
        return Column(title, lambda entry: numbers.nearest(largest(entry.standing.solves, name)))

    columns: list[Column[Entry]] = [
        *NAMES,
        Column("Median error", lambda entry: numbers.nearest(median(entry.standing.solves, "error"))),
        worst("error", "Worst error"),
        worst("infeasibility", "Primal residual"),
        worst("dual_residual", "Dual residual"),
        Column(
            "Median iterations", lambda entry: numbers.nearest(median(entry.standing.solves, "iterations"), 6)
        ),
    ]
    caption = (
        "The error is the relative distance of a solve's objective from the optimum of its program. "
        f"Residuals are recomputed and relative; the worst is shown. {conditions(run.solves)}"
    )
    return table("accuracy", "Accuracy", caption, columns, _entries(contests))


def measures(run: Run) -> list[Table]:
    """Summarise every numeric column that a problem added."""
    items = [
        (name, [row for row in rows if numbers_in([row], name)])
        for of_problem in grouped(run.solve_rows, "problem").values()
        for name in run.measures
        for rows in grouped(of_problem, "program", "solver").values()
        if numbers_in(rows, name)
    ]
    columns: list[Column[tuple[str, list[Row]]]] = [
        Column("Problem", lambda item: item[1][0]["problem"], Content.TEXT),
        Column("Measure", lambda item: item[0], Content.TEXT),
        Column("Program", lambda item: item[1][0]["program"], Content.TEXT),
        Column("Solver", lambda item: item[1][0]["solver"], Content.TEXT),
        Column("Least", lambda item: numbers.nearest(min(numbers_in(item[1], item[0])), 3)),
        Column("Median", lambda item: numbers.nearest(median(item[1], item[0]), 3)),
        Column("Largest", lambda item: numbers.nearest(largest(item[1], item[0]), 3)),
    ]
    caption = "Each problem's own measures, over the solves that have them."
    return table("measures", "Measures", caption, columns, items)
