"""Charts as PNG and PDF. Margins follow from the lengths of labels, so nothing is drawn twice."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.arrays import Array
from harness.report import numbers
from harness.report.axes import Scale, cell_scale, placed, scale_for, to_one_scale
from harness.report.charts import Chart, Mark, Plot, Series
from harness.report.findings import printable, shortened
from harness.report.marks import INK, draw_series

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 8, "axes.titlesize": 8.5, "axes.linewidth": 0.6, "axes.edgecolor": INK,
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "grid.color": "#E6E6E6",
    "grid.linewidth": 0.5, "xtick.major.size": 2.5, "ytick.major.size": 2.5, "xtick.major.width": 0.6,
    "ytick.major.width": 0.6, "legend.frameon": False, "legend.handlelength": 1.8, "legend.borderpad": 0,
    "legend.handletextpad": 0.5, "legend.columnspacing": 1.2, "legend.labelspacing": 0.35,
    "legend.borderaxespad": 0, "axes.titley": 1.0,
}  # fmt: skip
DOTS_PER_INCH = 160
# Lengths are in inches.
SINGLE_PLOT = (6.0, 2.6)  # the width of its cell and the height of its axes
PAIRED_PLOT = (3.5, 1.85)
LETTER = 0.068
LINE = 0.155
ABOVE = 0.3
LEFT = 0.68
RIGHT = 0.18
COLOUR_BAR = 0.75
HANDLE = 0.4
LONGEST_UPRIGHT = 20  # letters of a name under an axis
MOST_LEGEND_ENTRIES = 16
MOST_LABELLED_CELLS = 10


@dataclass(frozen=True)
class Frame:
    """A plot with its scales and the room that they need."""

    plot: Plot
    x: Scale
    y: Scale
    width: float

    @property
    def entries(self) -> list[Series]:
        return [series for series in self.plot.series if series.label][:MOST_LEGEND_ENTRIES]

    @property
    def left(self) -> float:
        return max(LEFT, 0.14 + LETTER * self.y.longest + (0.2 if self.plot.y.label else 0))

    @property
    def right(self) -> float:
        return RIGHT if self.plot.cells is None or _is_labelled(self.plot) else COLOUR_BAR

    @property
    def slanted(self) -> bool:
        return LETTER * (self.x.longest + 0.5) * len(self.x.ticks) > self.width - self.left - self.right

    @property
    def under_axis(self) -> float:
        return 0.42 + (LETTER * self.x.longest - 0.08 if self.slanted else 0)

    @property
    def legend_columns(self) -> int:
        longest = max((len(self.fitted(series.label, 0.8)) for series in self.entries), default=0)
        return max(1, int((self.width - 0.5) / (HANDLE + 0.9 * LETTER * longest)))

    @property
    def below(self) -> float:
        return self.under_axis + LINE * math.ceil(len(self.entries) / self.legend_columns) + 0.08

    def fitted(self, text: str, share: float) -> str:
        """Shorten a text to a share of the cell's width."""
        return shortened(printable(text), int(share * self.width / LETTER))


def _framed(plot: Plot, width: float, height: float) -> Frame:
    plot = replace(plot, series=[series for series in plot.series if _shows(plot, series)])
    longest = int(0.45 * width / LETTER)
    if plot.cells is not None:
        rows, columns = plot.cells.shape
        return Frame(
            plot, cell_scale(plot.x, columns, LONGEST_UPRIGHT), cell_scale(plot.y, rows, longest), width
        )
    x, y = [np.empty(0)], [np.empty(0)]
    for series in plot.series:
        x.append(placed(series.x, plot.x))
        y += [placed(series.y, plot.y), placed(series.top, plot.y)]
        if series.mark is Mark.BARS:
            x.append(x[-1][[0, -1]] + [-0.5, 0.5])
        if series.mark in (Mark.BARS, Mark.ARROWS):
            y.append(np.zeros(1))
    across, up = np.concatenate(x), np.concatenate(y)
    if plot.equal_scales and plot.series:
        across, up = to_one_scale(across, up, (width - LEFT - RIGHT) / height)
    return Frame(plot, scale_for(plot.x, across, LONGEST_UPRIGHT), scale_for(plot.y, up, longest), width)


def _shows(plot: Plot, series: Series) -> bool:
    return bool(np.isfinite(placed(series.x, plot.x) + placed(series.y, plot.y)).any())


def _is_labelled(plot: Plot) -> bool:
    """Return whether a heat map prints its shares in the cells, and so needs no colour bar."""
    return plot.cells is not None and plot.shade.shares and max(plot.cells.shape) <= MOST_LABELLED_CELLS


def draw(chart: Chart) -> Figure:
    columns = min(len(chart.plots), 2)
    width, height = SINGLE_PLOT if columns == 1 else PAIRED_PLOT
    frames = [_framed(plot, width, height) for plot in chart.plots]
    rows = [frames[first : first + columns] for first in range(0, len(frames), columns)]
    heights = [ABOVE + height + max(frame.below for frame in row) for row in rows]
    size = np.array([columns * width, sum(heights)])
    figure = Figure(tuple(size), dpi=DOTS_PER_INCH)
    for number, row in enumerate(rows):
        bottom = sum(heights[number:]) - ABOVE - height
        for column, frame in enumerate(row):
            corner = np.array([column * width + frame.left, bottom])
            extent = np.array([width - frame.left - frame.right, height])
            axes = figure.add_axes(tuple(np.concatenate((corner / size, extent / size))))
            _draw_plot(axes, frame, extent)
    return figure


def _draw_plot(axes: Axes, frame: Frame, extent: Array) -> None:
    plot = frame.plot
    handles = {series: draw_series(axes, plot, series) for series in plot.series}
    if plot.cells is not None:
        _draw_cells(axes, plot, plot.cells)
    else:
        axes.grid(True)
    axes.set_xticks(frame.x.ticks, frame.x.labels, rotation=90 if frame.slanted else 0)
    axes.set_yticks(frame.y.ticks, frame.y.labels)
    axes.set(xlim=frame.x.limits, ylim=frame.y.limits)
    if plot.equal_scales:
        axes.set_aspect("equal")
    if plot.cells is not None and not plot.shade.shares:
        axes.invert_yaxis()
    axes.set_title(frame.fitted(plot.title, 0.97 * extent[0] / frame.width), loc="left")
    axes.set_xlabel(frame.fitted(plot.x.label, 0.8))
    axes.set_ylabel(shortened(printable(plot.y.label), int(extent[1] / LETTER) + 4))
    inches = axes.figure.dpi_scale_trans
    corner = inches.inverted().transform(
        axes.figure.transFigure.transform(axes.get_position(original=True).p0)
    )
    axes.xaxis.set_label_coords(corner[0] + extent[0] / 2, corner[1] - frame.under_axis + 0.19, inches)
    axes.yaxis.set_label_coords(corner[0] - frame.left + 0.19, corner[1] + extent[1] / 2, inches)
    _draw_legend(axes, frame, handles, (corner[0] - frame.left + 0.45, corner[1] - frame.under_axis))


def _draw_legend(
    axes: Axes, frame: Frame, handles: Mapping[Series, Artist], corner: tuple[float, float]
) -> None:
    if frame.entries:
        axes.legend(
            [handles[series] for series in frame.entries],
            [frame.fitted(series.label, 0.8) for series in frame.entries],
            loc="upper left",
            bbox_to_anchor=corner,
            bbox_transform=axes.figure.dpi_scale_trans,
            ncols=frame.legend_columns,
        )


def _draw_cells(axes: Axes, plot: Plot, cells: Array) -> None:
    finite = cells[np.isfinite(cells)]
    reach = 1.0 if plot.shade.shares else float(np.abs(finite).max(initial=0)) or 1.0
    signed = finite.min(initial=0) < -0.01 * reach
    colours, low = ("RdBu", -reach) if signed else ("Blues", 0)
    image = axes.imshow(cells, cmap=colours, vmin=low, vmax=reach, aspect="auto", interpolation="none")
    if not _is_labelled(plot):
        scale = scale_for(plot.shade, np.array([low, reach]), LONGEST_UPRIGHT)
        ticks = {
            tick: label for tick, label in zip(scale.ticks, scale.labels, strict=True) if low <= tick <= reach
        }
        bar = axes.figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1)))
        bar.set_ticks(list(ticks), labels=list(ticks.values()))
        return
    for (row, column), share in np.ndenumerate(cells):
        if math.isfinite(share):
            colour = "white" if share > 0.55 else INK
            axes.text(column, row, numbers.percent(share), color=colour, size=6.5, ha="center", va="center")


def save(charts: Mapping[Path, Chart]) -> None:
    """Write the same bytes for the same chart, whatever the date and the user's matplotlibrc."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        for path, chart in charts.items():
            figure = draw(chart)
            figure.savefig(f"{path}.png", pil_kwargs={"compress_level": 3})
            figure.savefig(f"{path}.pdf", metadata={"CreationDate": None})
