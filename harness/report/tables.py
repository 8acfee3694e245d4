"""The tables that list or count a run's rows."""

import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

from harness.proof.evidence import Role, Status
from harness.proof.tree import Verdict
from harness.report import numbers
from harness.report.document import Cells, ReportTable, table
from harness.report.findings import misses_expectation, tolerances
from harness.report.numbers import downward, gap_of, nearest, widest_gap
from harness.report.ranking import solver_seconds
from harness.report.rows import (
    FINISHED,
    WORST_FIRST,
    Row,
    Run,
    grouped,
    having,
    is_number,
    largest,
    median,
    subject,
    text,
)
from harness.report.text import Link
from harness.results import RunInfo

T = TypeVar("T")
OUTWARD = "Bounds are rounded outward."
ENVIRONMENT_NAMES = {"cpu": "CPU", "blas": "BLAS"}


def copied(run: Run, row: Row, *names: str) -> dict[str, str]:
    """Return text columns under their own names. An instance leads to its view, a verdict to its proof."""
    cells = {name.capitalize(): row[name] for name in names}
    if "instance" in names:
        cells["Instance"] = run.view_of(row["instance"], subject(row))
    if "verdict" in names and isinstance(row["certificate"], Link):
        cells["Verdict"] = Link(row["verdict"], row["certificate"].target)
    return cells


def verdict_counts(run: Run, name: str, title: str, by: str) -> list[ReportTable]:
    """A row for each relaxation and value of the column `by`."""
    present = {row["verdict"] for row in run.verdicts} | {Verdict.TIGHT}
    shown = [verdict for verdict in Verdict if verdict in present]
    cells = (
        {
            **copied(run, rows[0], by, "relaxation"),
            **{verdict.capitalize(): f"{len(having(rows, 'verdict', verdict)):,}" for verdict in shown},
            "Total": f"{len(rows):,}",
            "Rigorous": f"{len(having(rows, 'proof', 'rigorous')):,}",
            "Gap at most": widest_gap(rows),
            "Largest proved gap": downward(largest(rows, "gap_at_least")),
        }
        for rows in grouped(run.verdicts, by, "relaxation").values()
    )
    caption = (
        f"Tight: the bracket is no wider than the tolerance, {tolerances(run.verdicts)}. "
        f"Gaps are relative. {OUTWARD}"
    )
    return table(name, title, caption, cells)


def undecided(run: Run) -> list[ReportTable]:
    """Those that were expected to be otherwise are listed as failures."""
    cells = (
        copied(run, row, "instance", "verdict", "relaxation")
        | {"Gap at most": gap_of(row), "Reason": row["message"]}
        for row in having(run.verdicts, "verdict", Verdict.UNDECIDED)
        if not misses_expectation(row)
    )
    caption = "These fail nothing, and show no gap. The reason says what is missing, and what to try."
    return table("doubtful-verdicts", "Left undecided", caption, cells)


def unsolved(run: Run) -> list[ReportTable]:
    rows = [row for row in run.solve_rows if row["status"] not in (*FINISHED, Status.SKIPPED)]
    caption = "A solve that fell short fails the run only if the suite's fail_on lists its status."
    return table("unsolved", "Solves that fell short", caption, solves_with_reasons(run, rows))


def solves_with_reasons(run: Run, rows: Sequence[Row]) -> list[dict[str, str]]:
    return [
        copied(run, row, "instance", "status", "program", "solver", "claimed") | {"Reason": row["message"]}
        for row in sorted(rows, key=lambda row: WORST_FIRST.index(row["status"]))
    ]


def heuristics(run: Run) -> list[ReportTable]:
    """How often, and how far, routes without a guarantee stop short. `error` is the shortfall."""
    exact = having(having(run.solve_rows, "role", Role.EXACT), "status", Status.SOLVED)
    known = grouped([*having(run.verdicts, "verdict", Verdict.TIGHT), *exact], "instance", "component")
    tried = having(having(run.solve_rows, "role", Role.HEURISTIC, Role.GIVEN), "status", *FINISHED)

    def how_often(rows: Sequence[Row]) -> str:
        return f"{len(having(rows, 'status', Status.SUBOPTIMAL)):,} of {len(rows):,}" if rows else ""

    def cells(rows: Sequence[Row]) -> Cells:
        proved = [row for row in rows if (row["instance"], row["component"]) in known]
        unproved = [row for row in rows if (row["instance"], row["component"]) not in known]
        short = having(proved, "status", Status.SUBOPTIMAL)
        return copied(run, rows[0], "problem", "program") | {
            "Method": rows[0]["solver"],
            "Short of the optimum": how_often(proved),
            "Median shortfall": nearest(median(short, "error")),
            "Worst shortfall": nearest(largest(short, "error")),
            "Beaten elsewhere": how_often(unproved),
        }

    caption = (
        "Counted where a tight verdict or an exact route proves the optimum. Shortfalls are relative, and "
        "taken over the misses. Elsewhere no optimum is proved, and a heuristic can only be beaten by a "
        "better point. A heuristic's miss is not a gap."
    )
    groups = grouped(tried, "problem", "program", "solver").values()
    return table("heuristics", "Heuristics against the proved optimum", caption, map(cells, groups))


def measures(run: Run) -> list[ReportTable]:
    """Summarise every numeric column that a problem added."""
    cells = (
        {"Problem": problem, "Measure": name} | row
        for (problem,), solves in grouped(run.solve_rows, "problem").items()
        for name in run.measures
        for row in _measure_cells([row for row in solves if is_number(row[name])], name)
    )
    caption = (
        "Each problem's own measures. The rows of a measure are over the same instances, of those on which "
        "anything has it. Where they fall into numbered sets, only the rows of one set compare. "
        "Each component counts as an instance."
    )
    return table("measures", "Measures", caption, cells)


def _measure_cells(solves: Sequence[Row], name: str) -> Iterator[dict[str, str]]:
    routes = grouped(solves, "program", "solver")
    values = {route: {subject(row): row[name] for row in rows} for route, rows in routes.items()}
    sets, total = list(_shared_sets(values)), len(set(map(subject, solves)))
    for number, (members, shared) in enumerate(sets, 1):
        for program, solver in filter(members.__contains__, routes):
            own = [values[program, solver][instance] for instance in shared]
            yield {
                "Set": str(number) if len(sets) > 1 else "",
                "Program": program,
                "Solver": solver,
                "Instances": numbers.part_of(len(own), total),
                "Least": nearest(min(own), 3),
                "Median": nearest(statistics.median(own), 3),
                "Largest": nearest(max(own), 3),
            }


def _shared_sets(instances: Mapping[T, Collection[str]]) -> Iterator[tuple[list[T], set[str]]]:
    """Yield routes with the instances that they share: the widest routes, as many as keep most values."""
    left = sorted(instances, key=lambda route: -len(instances[route]))
    while left:
        shared = list(accumulate((set(instances[route]) for route in left), lambda one, other: one & other))
        _, count = max((count * len(own), count) for count, own in enumerate(shared, 1))
        yield left[:count], shared[count - 1]
        left = left[count:]


def every_verdict(run: Run, sources: Sequence[Link] = ()) -> list[ReportTable]:
    cells = (
        copied(run, row, "instance", "verdict", "relaxation", "proof")
        | dict(zip(("Lower", "Upper"), numbers.bracket(row["lower"], row["upper"]), strict=True))
        | {"Gap at most": gap_of(row), "Gap at least": downward(row["gap_at_least"])}
        for row in run.verdicts
    )
    caption = (
        "The optima of the problem and of its relaxation lie between Lower and Upper. "
        f"Gaps are relative. {OUTWARD}"
    )
    return table("brackets", "Every verdict", caption, cells, sources)


def every_solve(run: Run, sources: Sequence[Link] = ()) -> list[ReportTable]:
    def cells(row: Row) -> Cells:
        own = copied(run, row, "instance", "status", "problem", "program", "solver", "claimed") | {
            "Seconds": nearest(solver_seconds(row)),
            "Error": nearest(row["error"]),
            "Gap at most": gap_of(row),
            "Primal residual": nearest(row["infeasibility"]),
            "Dual residual": nearest(row["dual_residual"]),
            "Iterations": nearest(row["iterations"], 9),
            "Peak MB": numbers.megabytes(row["peak_mb"]),
            "Objective": nearest(row["objective"], 9),
            "Reason": row["message"],
        }
        for name in run.measures:
            value = nearest(row[name], 4) if is_number(row[name]) else text(row[name])
            own[f"{name} (measure)" if name in own else name] = value
        return own

    caption = "The gap is what each solve proves by itself. solves.csv has every column and every digit."
    return table("", "Every solve", caption, map(cells, run.solve_rows), sources)


def environment(runs: Mapping[str, Run]) -> list[ReportTable] | list[str]:
    """What all the runs share is said once."""
    facts = {name: _facts(run.info) for name, run in runs.items()}
    if not any(facts.values()):
        return ["Not recorded: the folder has no run.json."]
    cells = []
    for item in dict.fromkeys(item for own in facts.values() for item in own):
        values = {name: own.get(item, "not recorded") for name, own in facts.items()}
        if len(set(values.values())) == 1:
            values = {"all" if len(runs) > 1 else "": min(values.values())}
        cells += [{"Item": item, "Run": name, "Value": value} for name, value in values.items()]
    return table("environment", "Machine and software", "", cells)


def _facts(info: RunInfo) -> dict[str, str]:
    if not (facts := dict(info.environment)):
        return {}
    packages = {name: str(version) for name, version in facts.pop("packages", {}).items()}
    items = {ENVIRONMENT_NAMES.get(name, name.capitalize()): str(value) for name, value in facts.items()}
    return items | {"Timing repeats": str(info.timing_repeats)} | packages
