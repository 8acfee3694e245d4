"""The problems' own pictures: one figure a topic, from its most informative panels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.proof.evidence import Exhibit, Status, Style
from harness.report.figures.charts import GREY, Axis, Chart, Mark, Plot, Series, chart
from harness.report.rows import Run, grouped
from harness.results import Panel

MOST_PANELS = 4
LARGEST = 1e305  # beyond this, the length of an axis overflows
NOTICEABLE = 0.01  # series that differ by less than this share of their size look the same
FLATTEST = 10  # a cloud that is so many times longer than wide would be a mere line on equal scales


def exhibits(run: Run) -> list[Chart]:
    """A solve that fell short gives a picture only if no other does, and its title then says so."""
    solves = grouped(run.solves, "instance", "program", "solver")
    verdicts = grouped(run.verdicts, "instance", "relaxation")

    def status(panel: Panel) -> str:
        rows = solves.get((panel.instance, panel.program, panel.solver))
        return str(rows[0]["status"]) if rows else "not judged"

    def title(panel: Panel, by_program: bool) -> str:
        warning = "" if status(panel) == Status.SOLVED else f" ({status(panel)})"
        return f"{panel.instance}, {panel.program if by_program else panel.solver}{warning}"

    def source(panel: Panel) -> str:
        rows = solves.get((panel.instance, panel.program, panel.solver), ())
        found = (
            own["verdict"] for row in rows for own in verdicts.get((row["instance"], row["relaxation"]), ())
        )
        verdict = " and ".join(dict.fromkeys(found)) or "none"
        return f"{panel.instance} ({panel.program} by {panel.solver}: {status(panel)}, verdict {verdict})"

    charts = []
    panels = [replace(panel, exhibit=_drawable(panel.exhibit)) for panel in run.panels]
    for topic in dict.fromkeys(panel.exhibit.topic for panel in panels):
        offered = [panel for panel in panels if panel.exhibit.topic == topic and _shows(panel.exhibit)]
        chosen = chosen_panels([panel for panel in offered if status(panel) == Status.SOLVED] or offered)
        by_program = len({panel.program for panel in offered}) > 1
        plots = [plot_of(title(panel, by_program), panel.exhibit) for panel in chosen]
        caption = f"From {'; '.join(map(source, chosen))}."
        charts += chart(topic, topic[:1].upper() + topic[1:], caption, plots)
    return charts


def _shows(exhibit: Exhibit) -> bool:
    """Return whether there is anything but zeros to see."""
    return any(np.nan_to_num(values).any() for values in exhibit.series.values())


def _drawable(exhibit: Exhibit) -> Exhibit:
    """Leave out the arrays that are empty, misshapen or too large: one picture must not cost the report."""

    def fits(values: Array) -> bool:
        if np.any(np.isfinite(values) & (np.abs(values) > LARGEST)):
            return False
        if exhibit.style is Style.SCATTER:
            return values.shape[1:] == (2,)
        return values.ndim == (2 if exhibit.style is Style.HEATMAP else 1)

    series = {label: values for label, values in exhibit.series.items() if values.size and fits(values)}
    arrows = {label: np.atleast_2d(tips) for label, tips in exhibit.arrows.items() if tips.shape[-1:] == (2,)}
    rings = {label: points if fits(points) else np.empty((0, 2)) for label, points in exhibit.rings.items()}
    return replace(exhibit, series=series, arrows=arrows, rings=rings)


def chosen_panels(panels: Sequence[Panel]) -> list[Panel]:
    """Return at most one panel a case: first those whose series differ, then for contrast one that agrees."""
    scores = {panel: _variety(panel.exhibit) for panel in panels}
    best: dict[str, Panel] = {}
    for panel in sorted(panels, key=scores.__getitem__, reverse=True):
        best.setdefault(panel.case, panel)
    differing = [panel for panel in best.values() if scores[panel][0]]
    agreeing = [panel for panel in best.values() if not scores[panel][0]]
    chosen = [*differing[: MOST_PANELS - bool(agreeing)], *agreeing][:MOST_PANELS]
    return [chosen[0], chosen[-1]] if len(chosen) == 3 else chosen  # three would leave a hole in the figure


def _variety(exhibit: Exhibit) -> tuple[bool, int]:
    """Return whether the series visibly differ, and how many different things there are to see."""
    series = list(exhibit.series.values())
    if len({own.shape for own in series}) > 1 or not np.isfinite(series).all() or not np.any(series):
        return False, 0
    values = np.reshape(series, (len(series), -1)) / np.abs(series).max() / NOTICEABLE
    return bool(np.ptp(values, axis=0).max() > 1), len(set(map(tuple, np.round(values).T.tolist())))


def plot_of(title: str, exhibit: Exhibit) -> Plot:
    x_axis = Axis(exhibit.x_label, names=exhibit.ticks, whole=exhibit.style is not Style.SCATTER)
    y_axis = Axis(exhibit.y_label)
    if exhibit.style is Style.HEATMAP:
        cells = next(iter(exhibit.series.values()))
        names = exhibit.ticks if len(exhibit.ticks) == len(cells) else ()
        return Plot(title, x_axis, replace(y_axis, names=names, whole=True), cells=cells)
    if exhibit.style is Style.SCATTER:
        is_rows = all(len(set(points[:, 1])) < 2 for points in exhibit.series.values())
        is_plane = bool(exhibit.arrows) or (not is_rows and not exhibit.ticks and _is_round(exhibit))
        y_axis = replace(y_axis, whole=is_rows)  # points on a line, with a row for each series
        return Plot(title, x_axis, y_axis, _scatter(exhibit), equal_scales=is_plane)
    marks = [Mark.BARS] if exhibit.style is Style.BARS else [Mark.RINGS, Mark.POINTS]
    series = [
        Series(marks[min(look, len(marks) - 1)], np.arange(len(values)) + 1.0, values, label, look)
        for look, (label, values) in enumerate(exhibit.series.items())
    ]
    return Plot(title, x_axis, y_axis, series)


def _is_round(exhibit: Exhibit) -> bool:
    """Return whether the cloud can be drawn on equal scales, which keep its distances and its circles."""
    points = np.concatenate(list(exhibit.series.values()))
    points = points[np.isfinite(points).all(axis=1)]
    extents = np.ptp(points, axis=0) if len(points) else np.zeros(2)
    return bool(extents.max() < FLATTEST * extents.min())


def _scatter(exhibit: Exhibit) -> list[Series]:
    lone = len(exhibit.series) == 1 and bool(exhibit.arrows)
    shift = bool(exhibit.ticks)  # an exhibit's ticks name x = 0, 1, ...
    clouds = [
        Series(Mark.CLOUD, points[:, 0] + shift, points[:, 1], label, GREY if lone else look)
        for look, (label, points) in enumerate(exhibit.series.items())
    ]
    arrows = [
        Series(Mark.ARROWS, tips[:, 0], tips[:, 1], label, look)
        for look, (label, tips) in enumerate(exhibit.arrows.items(), start=0 if lone else len(clouds))
    ]
    rings = [
        Series(Mark.RINGS, points[:, 0] + shift, points[:, 1], label, look)
        for look, (label, points) in enumerate(exhibit.rings.items())
    ]
    return clouds + rings + arrows
