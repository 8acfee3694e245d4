"""How each kind of series is drawn."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from harness.arrays import Array
from harness.report.axes import placed
from harness.report.charts import GREY, Mark, Plot, Series

# The first six are Okabe and Ito's, which stay apart in colour blindness; markers do so in black and white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6B4C9A", "#8C8C3C")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1)), (0, (5, 1.5, 1, 1.5)))
INK = "#333333"
CROWD = 300  # points beyond which markers shrink
BAR_ROOM = 0.8


def draw_series(axes: Axes, plot: Plot, series: Series) -> Artist:
    """Return the artist that stands for the series in a legend."""
    x, y, top = placed(series.x, plot.x), placed(series.y, plot.y), placed(series.top, plot.y)
    colour = INK if series.look == GREY else COLOURS[series.look % len(COLOURS)]
    match series.mark:
        case Mark.BAND:
            return axes.fill_between(x, y, top, color=colour, alpha=0.16, linewidth=0)
        case Mark.WHISKERS:
            return axes.vlines(x, y, top, color=colour, linewidth=1)
        case Mark.BARS:
            return _bars(axes, plot, series, x, y, colour)
        case Mark.ARROWS:
            for tip in zip(x, y, strict=True):
                arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.5, "shrinkA": 0, "shrinkB": 0}
                axes.annotate("", tip, (0, 0), arrowprops=arrow)
            return Line2D([], [], color=colour, linewidth=1.5)
        case _:
            return axes.add_line(Line2D(x, y, color=colour, **_line_style(series)))


def _line_style(series: Series) -> dict[str, Any]:
    marker = "o" if series.look == GREY else MARKERS[series.look % len(MARKERS)]
    size = 4.0 if len(series.x) <= CROWD else 1.8
    dots = {"linestyle": "none", "marker": marker, "markeredgewidth": 0}
    styles: dict[Mark, dict[str, Any]] = {
        Mark.POINTS: {**dots, "markersize": size, "alpha": 0.85},
        Mark.CLOUD: {**dots, "markersize": size, "alpha": 0.3 if series.look == GREY else 0.7},
        Mark.RINGS: {**dots, "markersize": 1.8 * size, "markerfacecolor": "none", "markeredgewidth": 0.8},
        Mark.LINE: {"linewidth": 1},
        Mark.CURVE: {**dots, "linestyle": "-", "markersize": size, "linewidth": 1.2},
        Mark.DASHES: {"linestyle": (0, (4, 2.5)), "linewidth": 0.8},
        Mark.STEPS: {
            "drawstyle": "steps-post",
            "linewidth": 1.5,
            "linestyle": DASHES[series.look % len(DASHES)],
        },
    }
    return styles[series.mark]


def _bars(axes: Axes, plot: Plot, series: Series, x: Array, y: Array, colour: str) -> Artist:
    """Draw all bars as one artist, beside those of the plot's other series."""
    neighbours = [other for other in plot.series if other.mark is Mark.BARS]
    width = BAR_ROOM / len(neighbours)
    left = x - BAR_ROOM / 2 + width * neighbours.index(series)
    corners = np.array([(left, 0 * y), (left, y), (left + width, y), (left + width, 0 * y)])
    bars = PolyCollection(list(corners.transpose(2, 0, 1)), facecolors=colour, linewidths=0)
    return axes.add_collection(bars, autolim=False)
