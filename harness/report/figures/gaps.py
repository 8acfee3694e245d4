"""Figures of gaps: every certified gap, and the ladder of relaxations."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from harness.arrays import Array
from harness.report.figures.charts import GREY, SMALLEST, Axis, Chart, Mark, Plot, Series, chart
from harness.report.figures.solvers import solver_looks
from harness.report.findings import tolerances
from harness.report.numbers import has_bracket, is_absolutely_tight
from harness.report.rows import Row, Run, grouped, is_number, subject

GAP_AXIS = Axis("relative gap", log=True)
MOST_RUNGS = 12


def gaps(rows: Sequence[Row], name: str = "gap") -> Array:
    """Return a column for a logarithmic axis; what is missing or infinite is not drawn."""
    return np.array([row[name] if has_bracket(row) else np.nan for row in rows], dtype=float).clip(
        min=SMALLEST
    )


def are_zero(rows: Sequence[Row]) -> bool:
    """Return whether there are gaps, and all of them would lie on the floor of a plot."""
    drawn = gaps(rows)
    return bool(np.any(drawn == SMALLEST) and not np.any(drawn > SMALLEST))


def how_drawn(verdicts: Iterable[Row]) -> str:
    """Return the last words of a caption."""
    floor = f"Gaps below {SMALLEST:g} are drawn there."
    if any(map(is_absolutely_tight, verdicts)):
        return f"{floor} A bracket within the absolute tolerance is tight whatever its relative gap."
    return floor


def certified_gaps(run: Run) -> list[Chart]:
    looks = solver_looks(run)
    solves = grouped(run.solve_rows, "problem", "relaxation")
    groups = grouped(run.verdicts, "problem", "relaxation")
    zeros = [key for key, rows in groups.items() if are_zero([*rows, *solves.get(key, [])])]
    zeros = zeros if len(zeros) < len(groups) else []
    plots = [
        _certified(", ".join(key), rows, solves.get(key, []), looks)
        for key, rows in groups.items()
        if key not in zeros
    ]
    caption = (
        "The true gap of each instance lies at or below the line, which is the width of the verdict's "
        "bracket, and at or above the ring, where a gap is proved. Points show what each solver proves by "
        f"itself. Tolerance: {tolerances(run.verdicts)}. {how_drawn(run.verdicts)}"
    )
    if zeros:
        caption += f" Not drawn, since every gap is zero: {'; '.join(map(', '.join, zeros))}."
    return chart("certified-gaps", "Certified gaps", caption, plots)


def _bounded(verdicts: Sequence[Row]) -> list[Row]:
    return [row for row in verdicts if has_bracket(row) and is_number(row["gap"])]


def _certified(title: str, verdicts: Sequence[Row], solves: Sequence[Row], looks: Mapping[str, int]) -> Plot:
    ordered = sorted(_bounded(verdicts), key=lambda row: row["gap"])
    place = {subject(row): number for number, row in enumerate(ordered, start=1)}
    series = []
    for (solver,), own in grouped(solves, "solver").items():
        rows = [row for row in own if subject(row) in place]
        series.append(
            Series(Mark.POINTS, [place[subject(row)] for row in rows], gaps(rows), solver, looks[solver])
        )
    places = np.arange(1.0, len(ordered) + 1)
    edges = np.add.outer(places, [-0.5, 0.5]).ravel()
    series += [
        Series(Mark.LINE, edges, gaps(ordered).repeat(2), "gap at most", GREY),
        Series(Mark.RINGS, places, gaps(ordered, "gap_at_least"), "gap at least", GREY),
        Series(Mark.DASHES, edges, gaps(ordered, "tolerance").repeat(2), "tolerance", GREY),
    ]
    unbounded = sum(map(has_bracket, verdicts)) - len(ordered)
    label = f"verdicts, by gap (and {unbounded:,} with no bound)" if unbounded else "verdicts, by gap"
    return Plot(title, Axis(label, whole=True), GAP_AXIS, series)


def ladders(run: Run) -> list[Chart]:
    """One figure a problem, since the names of instances need the whole width."""
    caption = (
        "How far each relaxation's bound lies from the best feasible point, relative to the larger of the "
        f"two. Left of the dashed tolerance, the relaxation is tight. {how_drawn(run.verdicts)}"
    )
    charts = []
    for (problem,), rows in grouped(run.verdicts, "problem").items():
        instances = [own for own in grouped(_bounded(rows), "instance", "component").values() if len(own) > 1]
        if instances:
            shown = _varied(instances)
            count = len(instances)
            choice = f" Shown: {len(shown)} of {count:,} instances." if len(shown) < count else ""
            title = f"The ladder of bounds for {problem}"
            charts += chart(f"ladder-{problem}", title, caption + choice, [_ladder(problem, shown)])
    return charts


def _varied(instances: Sequence[list[Row]]) -> list[list[Row]]:
    """Take instances from each case in turn, repeats last, and keep their order."""
    seen: Counter[tuple[str, int]] = Counter()
    turns = []
    for index, (row, *_) in enumerate(instances):
        seen[row["case"], row["repeat"]] += 1
        turns.append((row["repeat"], seen[row["case"], row["repeat"]], index))
    return [instances[index] for index in sorted(index for *_, index in sorted(turns)[:MOST_RUNGS])]


def _ladder(problem: str, instances: Sequence[list[Row]]) -> Plot:
    height = {subject(rows[0]): number for number, rows in enumerate(reversed(instances), start=1)}
    rungs = grouped((row for rows in instances for row in rows), "relaxation")
    offsets = np.linspace(0.15, -0.15, len(rungs))  # equal bounds must not hide each other
    series = [
        Series(Mark.POINTS, gaps(rows), [height[subject(row)] + offsets[look] for row in rows], name, look)
        for look, ((name,), rows) in enumerate(rungs.items())
    ]
    limits = gaps([rows[0] for rows in reversed(instances)], "tolerance").repeat(2)
    edges = np.add.outer(np.arange(len(instances)), [0.5, 1.5]).ravel()
    series.append(Series(Mark.DASHES, limits, edges, "tolerance", GREY))
    return Plot(problem, Axis("gap at most", log=True), Axis(names=list(height)), series)
