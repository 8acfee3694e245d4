"""Time against size. An exponent is fitted only where instances differ in nothing but their size."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from harness.arrays import Array
from harness.proof.evidence import Role, Status
from harness.report.figures.charts import Axis, Chart, Mark, Plot, Series, chart
from harness.report.findings import conditions
from harness.report.ranking import by_other_routes, by_solvers, solver_seconds
from harness.report.rows import FINISHED, Row, Run, grouped, is_number, parameters, setting, text

SECONDS = Axis("seconds", log=True)
MOST_FAMILIES = 2  # of one program
FEWEST_SIZES = 3  # of a family
FEWEST_FITTED = 4
LEAST_GROWTH = 4  # of the size and of the time, within a fit; with less, fixed costs and noise decide
MOST_SCATTER = 2  # the factor by which a time may lie off its line


def time_against_size(run: Run, looks: Mapping[str, int]) -> list[Chart]:
    names, plots, others = parameters(run), [], grouped(by_other_routes(run), "problem")
    for (problem, program), rows in grouped(by_solvers(run), "problem", "program").items():
        sizes = {row["instance"]: row["order"] for row in rows if row["order"] > 0}
        beside = [
            row
            for row in others.get((problem,), ())
            if row["role"] in (Role.EXACT, Role.HEURISTIC) or row["program"] == program
        ]
        solves = [row for row in rows + beside if row["instance"] in sizes]
        title = f"{problem}, {program}"
        drawn: set[str] = set()
        for label, family in _families(_as_set(rows, names, run.info.swept), sizes, names)[:MOST_FAMILIES]:
            own = grouped((row for row in solves if row["instance"] in family), "solver")
            series = [one for (name,), part in own.items() for one in _medians(part, sizes, looks[name])]
            plots.append(Plot(title, Axis(f"size n ({label})", log=True), SECONDS, series))
            drawn |= family
        if drawn != sizes.keys() and len(set(sizes.values())) > 1:
            points = [_points(own, sizes, looks[name]) for (name,), own in grouped(solves, "solver").items()]
            plots.append(Plot(title, Axis("size n (all instances)", log=True), SECONDS, points))
    caption = (
        "A plot of all instances has a point for each solve that finished, and no fit, since they differ in "
        "more than their size n. Any other plot shows instances that differ in size alone, by the median "
        "time at each size at which most finished. A line is a least-squares fit of c n^p in the logarithms, "
        f"through {FEWEST_FITTED} or more of the larger sizes. There is none unless size and time both grow "
        f"{LEAST_GROWTH}-fold and keep to it, nor for a closed form. {conditions(run.solves)}"
    )
    return chart("time-against-size", "Time against size", caption, plots)


def _as_set(solves: Sequence[Row], names: Sequence[str], swept: Mapping[str, Sequence[str]]) -> list[Row]:
    """Blank the columns that vary in a case without being swept, as the shape of a study's models does."""
    blanked: list[Row] = []
    for (case,), rows in grouped(solves, "case").items():
        unswept = [name for name in names if name not in swept.get(case, names)]
        derived = {name: "" for name in unswept if len({text(row.get(name, "")) for row in rows}) > 1}
        blanked += [{**row, **derived} for row in rows] if derived else rows
    return blanked


def _families(
    solves: Sequence[Row], sizes: Mapping[str, float], names: Sequence[str]
) -> list[tuple[str, set[str]]]:
    """Return the sets of instances whose size grows with one parameter while the others stay, largest first.

    Cases may continue each other, if they name one generator.
    """
    rows = list({row["instance"]: row for row in solves if row["instance"] in sizes}.values())
    varying = [name for name in names if len({text(row.get(name, "")) for row in rows}) > 1]
    found = []
    for growing in varying:
        fixed = [name for name in varying if name != growing]
        groups: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            if is_number(row[growing]):
                source = text(row.get("generator", "")) or row["case"]
                groups.setdefault((source, *(text(row[name]) for name in fixed)), []).append(row)
        for (source, *_), own in groups.items():
            steps = sorted({(row[growing], sizes[row["instance"]]) for row in own})
            if len(steps) >= FEWEST_SIZES and all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(steps)):
                told = setting(own[:1], [name for name in fixed if name not in ("generator", "preprocess")])
                label = ", ".join(filter(None, (source, told)))
                found.append((steps[-1][1], label, {row["instance"] for row in own}))
    return [(label, family) for _, label, family in sorted(found, key=lambda one: -one[0])]


def _points(solves: Sequence[Row], sizes: Mapping[str, float], look: int) -> Series:
    rows = [row for row in solves if row["status"] in FINISHED]
    seconds = [solver_seconds(row) for row in rows]
    return Series(Mark.POINTS, [sizes[row["instance"]] for row in rows], seconds, solves[0]["solver"], look)


def _medians(solves: Sequence[Row], sizes: Mapping[str, float], look: int) -> list[Series]:
    """A solve that fell short counts as slower than any, so that failing does not lower a median."""
    times: dict[float, list[float]] = {}
    for row in solves:
        seconds = solver_seconds(row) if row["status"] in FINISHED else math.inf
        times.setdefault(sizes[row["instance"]], []).append(seconds)
    medians = np.array([(size, np.median(times[size])) for size in sorted(times)])
    x, y = medians[np.isfinite(medians[:, 1]) & (medians[:, 1] > 0)].T
    name = solves[0]["solver"]
    if any(map(_is_shortcut, solves)) or (fit := _power_law(x, y)) is None:
        return [Series(Mark.POINTS, x, y, name, look)]
    exponent, ends, line = fit
    return [
        Series(Mark.LINE, ends, line, look=look),
        Series(Mark.POINTS, x, y, f"{name}, p = {exponent:.1f}", look),
    ]


def _is_shortcut(row: Row) -> bool:
    """Return whether a formula gave the answer, be it inside a solver."""
    is_immediate = (row["role"], row["status"], row["iterations"]) == (Role.RELAXATION, Status.SOLVED, 0)
    return bool(is_immediate or row["role"] == Role.CLOSED_FORM)


def _power_law(sizes: Array, seconds: Array) -> tuple[float, Array, Array] | None:
    """Return p of seconds = c n^p, with the sizes and times at the ends of its line; None if it does not fit.

    The fit takes the upper half of the sizes' logarithmic range, and more if that is too little.
    """
    if len(sizes) < FEWEST_FITTED or sizes[-1] < LEAST_GROWTH * sizes[0]:
        return None
    start = min(math.sqrt(sizes[0] * sizes[-1]), sizes[-1] / LEAST_GROWTH, sizes[-FEWEST_FITTED])
    first = max(0, int(np.searchsorted(sizes, start, side="right")) - 1)
    x, y = np.log(sizes[first:]), np.log(seconds[first:])
    exponent, intercept = np.polyfit(x, y, 1)
    line = intercept + exponent * x
    if line[-1] - line[0] < math.log(LEAST_GROWTH) or np.abs(y - line).max() > math.log(MOST_SCATTER):
        return None
    return float(exponent), sizes[[first, -1]], np.exp(line[[0, -1]])
