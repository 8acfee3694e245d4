"""Figures of the cases that sweep a parameter."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.proof.tree import Verdict
from harness.report import numbers
from harness.report.figures.charts import GREY, Axis, Chart, Mark, Plot, Series, chart
from harness.report.figures.gaps import GAP_AXIS, gaps
from harness.report.phase_transition import CROSSING, Crossing, Curve, SweptCase, wilson
from harness.report.rows import text


def sweep_charts(cases: Sequence[SweptCase], remark: str = "") -> list[Chart]:
    """A figure for each case with repeats, and one with the gaps of all that have none."""
    charts, plots = [], []
    for case in cases:
        if not case.repeated:
            plots += [] if case.axis.names else [_gap_plot(case.name, case)]
        elif not case.others:
            charts += _transition(case, remark)
        else:  # each relaxation has its own heat maps to fill
            for relaxation in case.relaxations:
                curves = [curve for curve in case.curves if curve.relaxation == relaxation]
                charts += _transition(replace(case, curves=curves), remark)
    caption = "The true gap lies at or below the curve, and at or above the ring where one is proved."
    return charts + chart("gap-curves", "The gap along each sweep", f"{caption} {remark}", plots)


def _transition(case: SweptCase, remark: str) -> list[Chart]:
    judged = (Verdict.TIGHT, Verdict.UNDECIDED)
    plots = [
        *(_heat_map(case, verdict) for verdict in judged if case.others),
        *(_share_plot(case, verdict) for verdict in judged),
        _gap_plot("median gap", case),
        _tolerance_plot(case),
    ]
    repeats = sorted({int(trials) for curve in case.curves for trials in curve.trials})
    caption = (
        f"{' to '.join(map(str, dict.fromkeys((repeats[0], repeats[-1]))))} instances a point, tight within "
        f"{numbers.nearest(case.tolerances[0], 6)}. Bands on shares are Wilson's 95% intervals. Gap curves "
        "are medians of the gap at most, with the middle half shaded; rings mark the median proved gap. "
        f"{CROSSING} {remark}"
    )
    title = f"{case.name}: tightness of {', '.join(case.relaxations)} against {case.axis.label}"
    return chart(f"tightness-{case.name}-{'-'.join(case.relaxations)}", title, caption, plots)


def _share_plot(case: SweptCase, verdict: Verdict) -> Plot:
    series = []
    for look, curve in enumerate(case.curves):
        count = curve.count(verdict)
        low, high = wilson(count, curve.trials)
        series += [
            Series(Mark.BAND, curve.values, low, look=look, top=high),
            Series(Mark.CURVE, curve.values, count / curve.trials, case.label(curve), look),
        ]
        found = curve.crossings.get(case.tolerances[0])
        if found is not None and verdict is Verdict.TIGHT and len(case.curves) == 1:
            label = f"crossing at {numbers.nearest(found.estimate, 3)}, with its interval"
            series.append(Series(Mark.DASHES, [found.estimate] * 2, [0, 1], label, GREY))
            series.append(Series(Mark.LINE, _interval(found, curve), [0.5, 0.5], look=GREY))
    return Plot(f"share {verdict}", case.axis, Axis("share of instances", shares=True), series)


def _interval(found: Crossing, curve: Curve) -> Array:
    """Return the interval as far as the sweep goes."""
    return np.array([max(found.low, curve.values[0]), min(found.high, curve.values[-1])])


def _heat_map(case: SweptCase, verdict: Verdict) -> Plot:
    values = np.unique(np.concatenate([curve.values for curve in case.curves]))
    cells = np.full((len(case.curves), len(values)), math.nan)
    for row, curve in zip(cells, case.curves, strict=True):
        row[np.searchsorted(values, curve.values)] = curve.count(verdict) / curve.trials
    across = Axis(case.axis.label, names=case.axis.names or [text(float(value)) for value in values])
    down = Axis(", ".join(case.others), names=[", ".join(curve.fixed.values()) for curve in case.curves])
    return Plot(f"share {verdict}", across, down, cells=cells, shares=True)


def _gap_plot(title: str, case: SweptCase) -> Plot:
    series = []
    for look, curve in enumerate(case.curves):
        low, middle, high = np.transpose([_quartiles(gaps(rows), math.inf) for rows in curve.cells])
        proved = np.array([_quartiles(gaps(rows, "gap_at_least"), 0.0)[1] for rows in curve.cells])
        label = case.label(curve)
        series += [
            Series(Mark.BAND, curve.values, low, look=look, top=high),
            Series(Mark.CURVE, curve.values, middle, label or "gap at most", look),
            Series(Mark.RINGS, curve.values, proved, "" if label else "gap at least", look),
        ]
    values = np.concatenate([curve.values for curve in case.curves])
    tolerance = case.tolerances[0]
    series.append(Series(Mark.DASHES, [values.min(), values.max()], [tolerance] * 2, "tolerance", GREY))
    return Plot(title, case.axis, GAP_AXIS, series)


def _quartiles(values: Array, missing: float) -> Array:
    """Return values that occur, since the mean of a tight gap and a wide one describes neither."""
    filled = np.where(np.isnan(values), missing, values)
    return np.quantile(filled, [0.25, 0.5, 0.75], method="higher")


def _tolerance_plot(case: SweptCase) -> Plot:
    series = []
    for look, curve in enumerate(case.curves):
        if found := curve.crossings:
            low, high = np.transpose([_interval(own, curve) for own in found.values()])
            estimates = [own.estimate for own in found.values()]
            series += [
                Series(Mark.WHISKERS, list(found), low, look=look, top=high),
                Series(Mark.CURVE, list(found), estimates, case.label(curve), look),
            ]
    return Plot("crossing by tolerance", Axis("tolerance", log=True), replace(case.axis, whole=False), series)
