"""Scales and ticks.

A logarithmic axis is a linear one over the logarithms, with few ticks and plain labels. That draws several
times faster than matplotlib's own, needs no mathtext, and holds any range of float64.
"""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from harness.arrays import Array
from harness.report import numbers
from harness.report.charts import Axis, Values
from harness.report.findings import printable, shortened

MARGIN = 0.05
MOST_TICKS = 6
LEADING_DIGITS = {0.85: (1, 2, 3, 5, 7), 1.7: (1, 2, 5), 2.7: (1, 3)}  # of ticks, by the decades spanned
MOST_NAMES = 20


@dataclass(frozen=True)
class Scale:
    limits: tuple[float, float]
    ticks: list[float]
    labels: list[str]

    @property
    def longest(self) -> int:
        return max(map(len, self.labels), default=0)


def placed(values: Values, axis: Axis) -> Array:
    """Return the coordinates of values; NaN for those that the axis cannot show."""
    with np.errstate(divide="ignore", invalid="ignore"):
        places = np.log10(np.asarray(values, dtype=float)) if axis.log else np.asarray(values, dtype=float)
    return np.where(np.isfinite(places), places, math.nan)


def scale_for(axis: Axis, places: Array, longest_name: int) -> Scale:
    if axis.shares:
        shares = [0, 0.25, 0.5, 0.75, 1]
        return Scale((-0.04, 1.04), shares, [numbers.percent(share) for share in shares])
    if axis.names:
        shown = range(0, len(axis.names), math.ceil(len(axis.names) / MOST_NAMES))
        labels = [shortened(printable(axis.names[index]), longest_name) for index in shown]
        return Scale((-0.5, len(axis.names) - 0.5), list(shown), labels)
    low, high = (0.0, 1.0) if np.isnan(places).all() else (np.nanmin(places), np.nanmax(places))
    margin = MARGIN * (high - low) or (0.5 if axis.log or axis.whole else abs(high) / 2 or 0.5)
    if axis.log:
        margin = max(margin, (0.5 - (high - low)) / 2)  # room for two ticks
    low, high = low - margin, high + margin
    ticks, labels = _logarithmic(low, high) if axis.log else _linear(low, high, axis.whole)
    return Scale((low, high), ticks, labels)


def cell_scale(axis: Axis, count: int, longest_name: int) -> Scale:
    """Return the scale of a heat map's side, which counts from 1 where it has no names."""
    if axis.names:
        return scale_for(axis, np.empty(0), longest_name)
    ticks, labels = _linear(0.5, count + 0.5, whole=True)
    return Scale((-0.5, count - 0.5), [tick - 1 for tick in ticks], labels)


def to_one_scale(x: Array, y: Array, proportion: float) -> tuple[Array, Array]:
    """Return ranges around both coordinates whose lengths are as `proportion` to 1, to keep angles true."""
    ends = np.array([[np.nanmin(x), np.nanmax(x)], [np.nanmin(y), np.nanmax(y)]])
    sides = np.array([proportion, 1.0])
    across, up = ends.mean(axis=1)[:, None] + np.outer(sides, [-0.5, 0.5]) * np.max(
        np.ptp(ends, axis=1) / sides
    )
    return across, up


def _linear(low: float, high: float, whole: bool) -> tuple[list[float], list[str]]:
    locator = MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 3)
    ticks = [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
    return ticks, [numbers.nearest(tick if abs(tick) > 1e-9 * (high - low) else 0.0, 6) for tick in ticks]


def _logarithmic(low: float, high: float) -> tuple[list[float], list[str]]:
    leads = next((own for span, own in LEADING_DIGITS.items() if high - low < span), (1,))
    stride = max(1, math.ceil((high - low) / MOST_TICKS))
    decades = [decade for decade in range(math.floor(low), math.ceil(high) + 1) if decade % stride == 0]
    marks = {decade + math.log10(lead): f"{lead}e{decade}" for decade in decades for lead in leads}
    shown = {place: label for place, label in marks.items() if low <= place <= high}
    plain = low > -4 and high < 5
    return list(shown), [
        numbers.nearest(float(label)) if plain or 0 <= place < 3 else label for place, label in shown.items()
    ]
