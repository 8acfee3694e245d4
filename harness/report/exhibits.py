"""The problems' own pictures: one figure a topic, from its most telling panels."""

from collections.abc import Sequence

import numpy as np

from harness.proof.evidence import Exhibit, Style
from harness.report.charts import GREY, Axis, Chart, Mark, Plot, Series, chart
from harness.results import Panel

MOST_PANELS = 4
NOTICEABLE = 0.01  # series that differ by less than this share of their size look the same


def exhibits(panels: Sequence[Panel]) -> list[Chart]:
    charts = []
    for topic in dict.fromkeys(panel.exhibit.topic for panel in panels):
        offered = [panel for panel in panels if panel.exhibit.topic == topic and panel.exhibit.series]
        chosen = telling(offered)
        sources = "; ".join(f"{panel.instance} ({panel.program}, {panel.solver})" for panel in chosen)
        title = topic[:1].upper() + topic[1:]
        charts += chart(topic, title, f"From {sources}.", [_plot(panel) for panel in chosen])
    return charts


def telling(panels: Sequence[Panel]) -> list[Panel]:
    """Return one panel a case: those whose series differ most, then for contrast those where they agree."""
    best: dict[str, Panel] = {}
    for panel in sorted(panels, key=lambda panel: -_difference(panel.exhibit)):
        best.setdefault(panel.case, panel)
    ranked = list(best.values())
    calm = [panel for panel in ranked if _difference(panel.exhibit) == 0]
    lively = [panel for panel in ranked if _difference(panel.exhibit) > 0]
    return [*lively[: MOST_PANELS - bool(calm)], *calm][:MOST_PANELS]


def _difference(exhibit: Exhibit) -> float:
    """Return the largest difference between an exhibit's series over their size, in noticeable steps."""
    values = list(exhibit.series.values())
    if len({own.shape for own in values}) > 1 or not np.isfinite(values).all() or not np.any(values):
        return 0.0
    return float(np.ptp(values, axis=0).max() / np.abs(values).max() // NOTICEABLE)


def _plot(panel: Panel) -> Plot:
    exhibit, title = panel.exhibit, f"{panel.instance}, {panel.solver}"
    x_axis, y_axis = Axis(exhibit.x_label, names=exhibit.ticks), Axis(exhibit.y_label)
    if exhibit.style is Style.HEATMAP:
        label, cells = next(iter(exhibit.series.items()))
        y_axis = Axis(exhibit.y_label, names=exhibit.ticks if len(exhibit.ticks) == len(cells) else ())
        return Plot(title, x_axis, y_axis, cells=cells, shade=Axis(label))
    if exhibit.style is Style.SCATTER:
        return Plot(title, x_axis, y_axis, _scatter(exhibit), equal_scales=bool(exhibit.arrows))
    first = 0 if exhibit.ticks else 1
    marks = [Mark.BARS] if exhibit.style is Style.BARS else [Mark.RINGS, Mark.POINTS]
    series = [
        Series(marks[min(look, len(marks) - 1)], np.arange(len(values)) + float(first), values, label, look)
        for look, (label, values) in enumerate(exhibit.series.items())
    ]
    return Plot(title, Axis(exhibit.x_label, names=exhibit.ticks, whole=True), y_axis, series)


def _scatter(exhibit: Exhibit) -> list[Series]:
    lone = len(exhibit.series) == 1 and bool(exhibit.arrows)
    clouds = [
        Series(Mark.CLOUD, points[:, 0], points[:, 1], label, GREY if lone else look)
        for look, (label, points) in enumerate(exhibit.series.items())
    ]
    arrows = [
        Series(Mark.ARROWS, np.atleast_2d(tips)[:, 0], np.atleast_2d(tips)[:, 1], label, look)
        for look, (label, tips) in enumerate(exhibit.arrows.items(), start=0 if lone else len(clouds))
    ]
    return clouds + arrows
