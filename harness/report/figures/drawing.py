"""Charts as PNG and PDF. Margins follow from the lengths of labels: to measure them would be slow."""

import io
import math
import textwrap
from importlib import import_module
from typing import Any

import matplotlib
import numpy as np
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from harness.arrays import Array
from harness.report import numbers
from harness.report.figures.charts import GREY, Axis, Chart, Mark, Plot, Series
from harness.report.text import shortened

# The first six are Okabe and Ito's, which stay apart in colour blindness; markers do so in black and white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6B4C9A", "#8C8C3C")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1)), (0, (5, 1.5, 1, 1.5)))
INK = "#333333"
PHASES = LinearSegmentedColormap.from_list("phases", ("#E8955A", "#F7F7F7", "#4D9CC9"))  # light, to bear ink
HATCH = "//////"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 8, "axes.titlesize": 8.5, "axes.linewidth": 0.6, "axes.edgecolor": INK,
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5, "xtick.major.size": 2.5, "ytick.major.size": 2.5, "xtick.major.width": 0.6,
    "ytick.major.width": 0.6, "legend.frameon": False, "legend.handlelength": 1.8, "legend.borderpad": 0,
    "legend.handletextpad": 0.5, "legend.columnspacing": 1.2, "legend.labelspacing": 0.35,
    "legend.borderaxespad": 0, "axes.titley": 1.0, "hatch.linewidth": 0.5,
}  # fmt: skip
DOTS_PER_INCH = 160
SHOWN_DOTS_PER_INCH = 110  # in a notebook
# Lengths are in inches.
SINGLE_PLOT = (6.0, 2.6)  # the width with the margins, and the height without them
PAIRED_PLOT = (3.5, 1.85)
ABOVE, BELOW, LEFT, RIGHT = 0.3, 0.42, 0.68, 0.2
LABEL = 0.19  # the part of a margin that the label of an axis takes
COLOUR_BAR = 0.55
LETTER = 0.068
LINE = 0.155
LONGEST_UPRIGHT = 20  # letters of a name under an axis
MOST_NAMES = 20
MOST_LEGEND_ENTRIES = 60
MOST_LEGEND_LINES = 3  # of one entry
CROWD = 300  # points beyond which markers shrink
BAR_ROOM = 0.8


class ChartFigure(Figure):
    """A figure that pyplot need not know: a notebook shows it, and it is saved in the report's style."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(STYLE):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(png := io.BytesIO(), format="png", dpi=2 * SHOWN_DOTS_PER_INCH)
        return png.getvalue(), {"width": round(SHOWN_DOTS_PER_INCH * self.get_figwidth())}


def figure_of(chart: Chart) -> Figure:
    """Draw in the caller's process, whose matplotlib settings stay as they are."""
    with style.context(["default", STYLE]):
        return draw(chart)


def prepare() -> None:
    """Set the style, whatever the user's matplotlibrc says, and load what every figure will need."""
    matplotlib.rcdefaults()
    matplotlib.rcParams.update(STYLE)
    import_module("matplotlib.backends.backend_pdf")


def files_of(chart: Chart) -> dict[str, bytes]:
    """Return the same bytes for the same chart, whatever the date."""
    figure, png, pdf = draw(chart), io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def draw(chart: Chart) -> Figure:
    columns = min(len(chart.plots), 2)
    width, height = SINGLE_PLOT if columns == 1 else PAIRED_PLOT
    figure = ChartFigure(dpi=DOTS_PER_INCH)
    margins = [_draw_plot(figure.add_axes((0, 0, 1, 1)), plot, width, height) for plot in chart.plots]
    rows = [margins[first : first + columns] for first in range(0, len(margins), columns)]
    heights = [ABOVE + height + max(below for *_, below in row) for row in rows]
    figure.set_size_inches(columns * width, sum(heights))
    for at, (axes, (left, right, _)) in enumerate(zip(figure.axes, margins, strict=True)):
        row, column = divmod(at, columns)
        box = (column * width + left, sum(heights[row:]) - ABOVE - height, width - left - right, height)
        axes.set_position(tuple(box / np.tile(figure.get_size_inches(), 2)))
    return figure


def _draw_plot(axes: Axes, plot: Plot, width: float, height: float) -> tuple[float, float, float]:
    """Return the margins that it needs on the left, on the right and below."""
    letters = int(0.8 * width / LETTER)
    axes.set(xlabel=shortened(plot.x.label, letters), ylabel=shortened(plot.y.label, 32))
    if plot.x.log:
        axes.set_xscale("log", nonpositive="mask")
    if plot.y.log:
        axes.set_yscale("log", nonpositive="mask")
    for series in plot.series:
        _draw_series(axes, plot, series)
    if plot.y.covers:
        axes.update_datalim([(1, value) for value in plot.y.covers], updatex=False)
        axes.autoscale_view()
    if plot.cells is not None and plot.undecided is not None:
        _draw_phases(axes, plot.cells, plot.undecided)
    elif plot.cells is not None:
        _draw_cells(axes, plot.cells)
    if plot.equal_scales:
        axes.set_aspect("equal", adjustable="datalim")
    if max(axes.dataLim.max) > 1e250:  # a margin could overflow
        axes.margins(0)
    axes.grid(plot.cells is None)
    beside = max(map(len, _set_ticks(axes.yaxis, plot.y, letters // 2 + 4)), default=0)
    left = max(LEFT, 0.14 + LETTER * beside + LABEL * bool(plot.y.label))
    right = RIGHT + COLOUR_BAR * bool(axes.child_axes) + LABEL * (plot.undecided is not None)
    inner = width - left - right
    under = _set_ticks(axes.xaxis, plot.x, LONGEST_UPRIGHT)
    longest, below = max(map(len, under), default=0), BELOW
    if LETTER * (longest + 0.5) * len(under) > inner:
        axes.tick_params("x", labelrotation=90)
        below += LETTER * (longest - 1)
    axes.set_title(shortened(plot.title, int((width - left - RIGHT) / LETTER)), loc="left")
    axes.xaxis.set_label_coords(0.5, (LABEL - below) / height)
    axes.yaxis.set_label_coords((LABEL - left) / inner, 0.5)
    return left, right, below + _draw_legend(axes, letters, ((0.45 - left) / inner, -below / height))


def _draw_series(axes: Axes, plot: Plot, series: Series) -> None:
    x, y = np.array(series.x, dtype=float), np.array(series.y, dtype=float)
    is_interval = series.mark in (Mark.SPANS, Mark.WHISKERS)
    if not np.any(~np.isnan(x + y) if is_interval else np.isfinite(x + y) & ((y > 0) | (not plot.y.log))):
        return
    colour = INK if series.look == GREY else COLOURS[series.look % len(COLOURS)]
    own: dict[str, Any] = {"color": colour, "gid": series.label}  # `label` would hide a name such as _a
    match series.mark:
        case Mark.BAND:
            axes.fill_between(x, y, series.top, alpha=0.16, linewidth=0, **own)
        case Mark.HATCHING:
            axes.fill_between(x, y, series.top, hatch=HATCH, fc="none", ec=colour, lw=0, gid=series.label)
        case Mark.SPANS:
            _draw_intervals(axes, y, x, np.array(series.top), own | {"linewidth": 1.8, "zorder": 3}, up=False)
        case Mark.WHISKERS:
            _draw_intervals(axes, x, y, np.array(series.top), own | {"linewidth": 1}, up=True)
        case Mark.BARS:  # one artist, since `bar` takes a millisecond for each
            width = BAR_ROOM / len(plot.series)
            left = x - BAR_ROOM / 2 + width * plot.series.index(series)
            corners = np.array([(left, 0 * y), (left, y), (left + width, y), (left + width, 0 * y)])
            axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), linewidths=0, **own))
            axes.autoscale_view()
        case Mark.ARROWS:
            arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.5, "shrinkA": 0, "shrinkB": 0}
            for tip in zip(x, y, strict=True):
                axes.annotate("", tip, (0, 0), arrowprops=arrow)
            axes.update_datalim(np.column_stack((x, y)))
            axes.plot([0], [0], linewidth=1.5, **own)
        case _:
            axes.plot(x, y, **_line_style(series), **own)


def _draw_intervals(
    axes: Axes, places: Array, ends: Array, tops: Array, look: dict[str, Any], *, up: bool
) -> None:
    """An open interval runs to the edge of the plot, and ends there in an arrow."""
    is_closed = np.isfinite(ends) & np.isfinite(tops)
    (axes.vlines if up else axes.hlines)(places[is_closed], ends[is_closed], tops[is_closed], **look)
    order = 1 if up else -1
    style = {"color": look["color"], "linewidth": look["linewidth"], "shrinkA": 0, "shrinkB": 0}
    for place, *pair in np.column_stack((places, ends, tops))[~is_closed].tolist():
        if np.isnan(pair).any() or pair[0] == pair[1]:
            continue
        tail, tip = sorted(pair, key=math.isinf)
        points = [(place, float(end > 0) if math.isinf(end) else end)[::order] for end in (tip, tail)]
        systems = [("data", "axes fraction" if math.isinf(end) else "data")[::order] for end in (tip, tail)]
        arrow = {"arrowstyle": "<|-|>" if math.isinf(tail) else "-|>", **style}
        axes.annotate("", *points, *systems, arrowprops=arrow, annotation_clip=False, zorder=3)  # type: ignore


def _line_style(series: Series) -> dict[str, Any]:
    marker = "o" if series.look == GREY else MARKERS[series.look % len(MARKERS)]
    size = 4.0 if len(series.x) <= CROWD else 1.8
    dots = {"linestyle": "none", "marker": marker, "markersize": size, "markeredgewidth": 0}
    lap = max(series.look, 0) // len(COLOURS)  # a colour that returns gets other dashes
    dashes = DASHES[(series.look + lap) % len(DASHES)]
    styles: dict[Mark, dict[str, Any]] = {
        Mark.POINTS: {**dots, "alpha": 0.85},
        Mark.CLOUD: {**dots, "alpha": 0.3 if series.look == GREY else 0.7},
        Mark.RINGS: {**dots, "markersize": 1.8 * size, "markerfacecolor": "none", "markeredgewidth": 0.8},
        Mark.LINE: {"linewidth": 1},
        Mark.EDGES: {"linewidth": 0.4, "alpha": 0.35},
        Mark.CURVE: {**dots, "linestyle": "-", "linewidth": 1.2},
        Mark.DASHED_CURVE: {**dots, "linestyle": dashes, "linewidth": 1.4},
        Mark.DASHES: {"linestyle": (0, (4, 2.5)), "linewidth": 0.8},
        Mark.STEPS: {"drawstyle": "steps-post", "linewidth": 1.5, "linestyle": dashes},
    }
    return styles[series.mark]


def _draw_cells(axes: Axes, cells: Array) -> None:
    finite = cells[np.isfinite(cells)]
    reach = float(np.abs(finite).max(initial=0)) or 1.0
    colours, low = ("RdBu", -reach) if finite.min(initial=0) < -0.01 * reach else ("Blues", 0)
    extent = (0.5, cells.shape[1] + 0.5, len(cells) + 0.5, 0.5)
    image = axes.imshow(
        cells, colours, vmin=low, vmax=reach, aspect="auto", interpolation="none", extent=extent
    )
    axes.figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1)), format="{x:g}")


def _draw_phases(axes: Axes, tight: Array, undecided: Array) -> None:
    """The undecided share of a cell is hatched, from its top down."""
    up, across = (np.arange(length + 1) + 0.5 for length in tight.shape)
    mesh = axes.pcolormesh(across, up, tight, cmap=PHASES, vmin=0, vmax=1)
    bar = axes.figure.colorbar(mesh, axes.inset_axes((1.03, 0, 0.04, 1)), format=ticker.PercentFormatter(1))
    bar.set_label("tight, of those decided")
    rows, columns = np.nonzero(undecided > 0)
    if len(rows):
        left, right, top = across[columns], across[columns + 1], up[rows + 1]
        bottom = top - undecided[rows, columns]
        corners = np.array([(left, bottom), (left, top), (right, top), (right, bottom)]).transpose(2, 0, 1)
        look: dict[str, Any] = {
            "hatch": HATCH,
            "facecolor": "#D9D9D9",
            "edgecolor": "#777777",
            "linewidth": 0,
        }
        axes.add_collection(PolyCollection(list(corners), gid="undecided", **look))
    axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]])


def _set_ticks(drawn: XAxis | YAxis, axis: Axis, letters: int) -> list[str]:
    """Return the labels. Numbers read as in the tables, and need no mathtext."""
    low, high = sorted(drawn.get_view_interval())
    if axis.log and math.isclose(low, high):  # the values differ by rounding error alone
        low, high = low / 2, high * 2
        drawn.set_view_interval(low, high)
    drawn.set_minor_locator(ticker.NullLocator())
    if axis.hidden:
        drawn.set_ticks([])
        drawn.axes.spines["bottom" if isinstance(drawn, XAxis) else "left"].set_visible(False)
        return []
    if axis.names:
        step = math.ceil(len(axis.names) / MOST_NAMES)
        names = [shortened(name, letters) for name in axis.names[::step]]
        drawn.set_ticks(range(1, len(axis.names) + 1, step), names)
        drawn.set_view_interval(0.5, len(axis.names) + 0.5)  # this only widens it, for the outer names
        return names
    noise = 0 if axis.log else 1e-9 * (high - low)
    drawn.set_major_formatter(lambda tick, _: numbers.nearest(tick if abs(tick) > noise else 0, 6))
    if axis.shares:
        drawn.set_ticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
        drawn.set_view_interval(-0.04, 1.04)
    elif axis.log and (decades := math.log10(high) - math.log10(low)) > 0.7:
        leads = (1, 2, 5) if decades < 1.7 else (1, 3) if decades < 2.7 else (1,)
        drawn.set_major_locator(ticker.LogLocator(subs=leads, numticks=6))
    else:
        drawn.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1))
    shown = [tick for tick in drawn.get_majorticklocs() if low <= tick <= high]
    return drawn.get_major_formatter().format_ticks(shown)


def _draw_legend(axes: Axes, letters: int, corner: tuple[float, float]) -> float:
    """Return its height, with the margin under it."""
    handles = [artist for artist in axes.get_children() if artist.get_gid()][:MOST_LEGEND_ENTRIES]
    names = [shortened(str(handle.get_gid()), MOST_LEGEND_LINES * letters) for handle in handles]
    columns = max(1, letters // (max(map(len, names), default=0) + 5))
    labels = [textwrap.fill(name, letters) for name in names]
    if handles:
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=columns)
    return LINE * (math.ceil(sum(label.count("\n") + 1 for label in labels) / columns) + 0.5)
