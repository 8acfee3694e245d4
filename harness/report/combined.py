"""Several runs as one. Each run's solvers and relaxations carry its name, as `scs (old)` does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from harness.report.comparison import HARDWARE, Comparison, compare_runs, differences
from harness.report.document import Block, ReportTable, table
from harness.report.findings import headline
from harness.report.gate import difference_cells, gate
from harness.report.ranking import attempted
from harness.report.rows import Row, Run, grouped, is_number, tally
from harness.results import RunInfo

Runs = Mapping[str, Run]


def combined(runs: Runs) -> Run:
    """Return one run with the rows of all. Its shift is that of the first."""
    named = [_named(run, name) for name, run in runs.items()]
    solve_rows = _with_same_columns([row for run in named for row in run.solve_rows])
    solves = _with_same_columns([row for run in named for row in run.solves])
    if not have_one_clock(runs):
        solve_rows = [{**row, "solver_seconds": math.nan} for row in solve_rows]
        solves = [{**row, "solver_seconds": math.nan} for row in solves]
    swept: dict[str, tuple[str, ...]] = {}
    for run in named:
        for case, keys in run.info.swept.items():
            swept[case] = tuple(dict.fromkeys((*swept.get(case, ()), *keys)))
    info = RunInfo(
        name=f"{', '.join(dict.fromkeys(run.info.name for run in named))}: {', '.join(runs)}",
        shift=named[0].info.shift,
        timing_repeats=min(run.info.timing_repeats for run in named),
        swept=swept,
        notes=tuple(dict.fromkeys(note for run in named for note in run.info.notes)),
    )
    verdicts = _with_same_columns([row for run in named for row in run.verdicts])
    measures = tuple(dict.fromkeys(measure for run in named for measure in run.measures))
    panels = tuple(one for run in named for one in run.panels)
    return Run(info, verdicts, solve_rows, solves, measures, panels, anchors=named[0].anchors)


def have_one_clock(runs: Runs) -> bool:
    """Return whether all recorded `solver_seconds`. It must never be ranked against another's `seconds`."""
    timed = ([row for row in attempted(run) if is_number(row["seconds"])] for run in runs.values())
    return all(any(is_number(row["solver_seconds"]) for row in rows) for rows in timed if rows)


def overview(runs: Runs, comparisons: Mapping[str, Comparison]) -> list[Block]:
    """Return a row for each run, what keeps their times apart, and what changed from each to the next."""
    cells = (
        {
            "Run": name,
            "Result": gate({name: run}).result,
            "Suite": run.info.name,
            "Instances": f"{len(grouped(run.solves, 'instance')):,}",
            "Finding": headline(run.verdicts),
            "Statuses": tally(run.solves, "status"),
        }
        for name, run in runs.items()
    )
    caption = "Below, solvers and relaxations carry the name of their run. Instances are paired by name."
    changes = _changes(next(iter(runs.values())), comparisons)
    return [*table("runs", "Runs", caption, cells), *_cautions(runs), *changes]


def _cautions(runs: Runs) -> list[str]:
    facts = [run.info.environment for run in runs.values()]
    cautions = []
    if not all(facts):
        cautions.append("Not every run has a run.json, so their times may come from different machines.")
    elif differing := [
        name for name in HARDWARE if any(own.get(name) != facts[0].get(name) for own in facts)
    ]:
        cautions.append(f"The runs differ in {', '.join(differing)}, so their times do not compare solvers.")
    if not have_one_clock(runs):
        cautions.append("Not every run timed the solver's own call, so all times include building the model.")
    return cautions


def compared(runs: Runs) -> dict[str, Comparison]:
    """Compare each run with the next."""
    pairs = pairwise(runs.items())
    return {f"{old} to {new}": compare_runs(before, after) for (old, before), (new, after) in pairs}


def _changes(run: Run, comparisons: Mapping[str, Comparison]) -> list[ReportTable]:
    cells = (
        {"Subject": "", "Change": kind, "Runs": pair} | difference_cells(run, one)
        for kind in ("regression", "other")
        for pair, found in comparisons.items()
        for one in differences(found.regressions if kind == "regression" else found.changes)
    )
    return table("changes", "Changes", "As tightness compare finds them; times are not compared.", cells)


def _named(run: Run, name: str) -> Run:
    def renamed(rows: Sequence[Row], *columns: str) -> list[Row]:
        return [{**row, **{key: f"{row[key]} ({name})" for key in columns if row[key]}} for row in rows]

    return replace(
        run,
        verdicts=renamed(run.verdicts, "relaxation"),
        solve_rows=renamed(run.solve_rows, "relaxation", "solver"),
        solves=renamed(run.solves, "relaxation", "solver"),
        panels=tuple(replace(panel, solver=f"{panel.solver} ({name})") for panel in run.panels),
    )


def _with_same_columns(rows: Sequence[Row]) -> list[Row]:
    """Runs of other suites or releases have other parameters and measures."""
    empty = {name: math.nan for layout in dict.fromkeys(tuple(row) for row in rows) for name in layout}
    return [{**empty, **row} for row in rows]
