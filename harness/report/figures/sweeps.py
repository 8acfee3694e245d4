"""Figures of the cases that sweep a parameter."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.proof.tree import Verdict
from harness.report import numbers
from harness.report.crossing import wilson
from harness.report.figures.charts import GREY, Axis, Chart, Mark, Plot, Series, chart
from harness.report.figures.gaps import GAP_AXIS, are_zero, gaps
from harness.report.phase_transition import (
    CROSSING,
    NO_OPTIMUM,
    NOT_KNOWN,
    Curve,
    SweptCase,
    interval,
    tight_side,
)
from harness.report.rows import tally

SPAN_SPACING = 0.018  # equal intervals must not hide each other
TOLERANCE_SPACING = 1.15  # likewise, as a factor
SHARE_AXIS = Axis("share of instances", shares=True)


def sweep_charts(cases: Sequence[SweptCase], remark: str = "") -> list[Chart]:
    """A figure for each case with repeats, and one with the gaps of all that have none."""
    charts, plots = [], []
    for case in cases:
        if not case.repeated:
            plots += [] if case.axis.names else [_gap_plot(f"{case.name}: {case.subject}", case)]
        elif not case.others:
            charts += _transition(case, remark)
        else:  # each relaxation has its own phase diagrams to fill
            for relaxation in case.relaxations:
                curves = [curve for curve in case.curves if curve.relaxation == relaxation]
                charts += _transition(replace(case, curves=curves), remark)
    caption = "The true gap lies at or below the curve, and at or above the ring where one is proved."
    return charts + chart("gap-curves", "The gap along each sweep", f"{caption} {remark}", plots)


def tightness_plots(case: SweptCase) -> list[Plot]:
    """Return the tightness curve of one parameter, or the phase diagrams of several."""
    return _phase_diagrams(case) if case.others else [_tightness_curves(case)]


def _transition(case: SweptCase, remark: str) -> list[Chart]:
    plots = []
    if case.has(Verdict.TIGHT, *NOT_KNOWN, *NO_OPTIMUM):
        plots += [*(_phase_diagrams(case) if case.others else ()), _tightness_curves(case)]
    if case.has(*NOT_KNOWN):
        plots.append(_share_curves("share undecided", case, NOT_KNOWN))
    if case.has(*NO_OPTIMUM) and len(case.curves) > 1:  # a lone curve has them beside it
        plots.append(_share_curves("share infeasible or unbounded", case, NO_OPTIMUM))
    if not are_zero(case.rows):
        plots.append(_gap_plot("median gap" if plots else f"{case.subject}: median gap", case))
    if any(len(curve.crossings) > 1 for curve in case.curves):
        plots.append(_tolerance_plot(case))
    relaxations = ", ".join(case.relaxations)
    title = f"{case.name}: tightness of {relaxations} for {case.problem} against {case.axis.label}"
    return chart(f"tightness-{case.name}-{'-'.join(case.relaxations)}", title, _caption(case, remark), plots)


def _caption(case: SweptCase, remark: str) -> str:
    """Explain the marks that the figure has, and no others."""
    trials = np.concatenate([curve.trials for curve in case.curves])
    repeats = " to ".join(dict.fromkeys(f"{int(count):,}" for count in (trials.min(), trials.max())))
    crossings = [found for curve in case.curves for found in curve.crossings.values()]
    not_tight = [row for row in case.rows if row["verdict"] != Verdict.TIGHT]
    problem = "a CVXPY model" if case.problem in ("model", "polynomial") else case.problem
    sentences = [
        f"The problem is {problem}{', with ' * bool(case.setting)}{case.setting}.",
        f"Each point has {repeats} instances. The tolerance is {numbers.nearest(case.tolerances[0], 6)}.",
        "Bands on shares are Wilson's 95% intervals."
        if case.has(Verdict.TIGHT, *NOT_KNOWN)
        else "No instance is tight.",
        "Undecided instances are hatched." * case.has(*NOT_KNOWN),
        f"Not tight does not mean a gap here: {tally(not_tight, 'verdict')}." * case.has(*NO_OPTIMUM),
        "No gap is above zero."
        if are_zero(case.rows)
        else f"Gap curves are medians of the gap at most, with the middle half shaded. {remark}".strip(),
        "Rings mark the median proved gap." * case.has(Verdict.GAP),
        CROSSING * bool(crossings),
        "An arrow is an end that the sweep does not bound."
        * any(math.isinf(found.high - found.low) for found in crossings),
    ]
    return " ".join(filter(None, sentences))


def _tightness_curves(case: SweptCase) -> Plot:
    """The undecided lie on top of the tight, so the true share is somewhere in the hatching."""
    series, is_alone = [], len(case.curves) == 1
    for look, curve in enumerate(case.curves):
        tight, possible = curve.count(Verdict.TIGHT), curve.count(Verdict.TIGHT, *NOT_KNOWN)
        if case.repeated:
            low, high = wilson(tight, curve.trials)[0], wilson(possible, curve.trials)[1]
            series.append(Series(Mark.BAND, curve.values, low, look=look, top=high))
        shares = tight / curve.trials
        series.append(Series(Mark.DASHED_CURVE, curve.values, shares, case.label(curve) or "tight", look))
        if (possible > tight).any():
            label = "" if any(own.mark is Mark.HATCHING for own in series) else "undecided"
            series.append(Series(Mark.HATCHING, curve.values, shares, label, look, possible / curve.trials))
        if is_alone:
            series += _remaining_verdicts(curve)
        if found := curve.transition:
            label = f"mostly tight {tight_side(found)} (95%: {interval(found)})" if is_alone else ""
            own = GREY if is_alone else look
            height = 0.5 + SPAN_SPACING * (look - (len(case.curves) - 1) / 2)
            series.append(Series(Mark.SPANS, [found.low], [height], label, own, [found.high]))
            series.append(Series(Mark.DASHES, [found.estimate] * 2, [0, 1], look=own))
    return Plot(f"{case.subject}: share tight", case.axis, SHARE_AXIS, series)


def _remaining_verdicts(curve: Curve) -> list[Series]:
    """Whatever lies above the hatching is a gap, unless these say otherwise."""
    return [
        Series(Mark.CURVE, curve.values, curve.count(verdict) / curve.trials, verdict.value, look)
        for look, verdict in enumerate(NO_OPTIMUM, start=1)
        if curve.count(verdict).any()
    ]


def _share_curves(title: str, case: SweptCase, verdicts: Sequence[Verdict]) -> Plot:
    series = []
    for look, curve in enumerate(case.curves):
        count = curve.count(*verdicts)
        low, high = wilson(count, curve.trials)
        series += [
            Series(Mark.BAND, curve.values, low, look=look, top=high),
            Series(Mark.CURVE, curve.values, count / curve.trials, case.label(curve), look),
        ]
    return Plot(title, case.axis, SHARE_AXIS, series)


def _phase_diagrams(case: SweptCase) -> list[Plot]:
    """The other parameter with most values runs upward. Each setting of the rest has its own diagram."""
    upward = max(case.others, key=lambda name: len({curve.fixed[name] for curve in case.curves}))
    diagrams: dict[str, list[Curve]] = {}
    for curve in case.curves:
        rest = [f"{name} = {_short(value)}" for name, value in curve.fixed.items() if name != upward]
        diagrams.setdefault(", ".join([case.problem, curve.relaxation, *rest]), []).append(curve)
    return [_phase_diagram(title, case.axis, upward, curves) for title, curves in diagrams.items()]


def _phase_diagram(title: str, axis: Axis, upward: str, curves: list[Curve]) -> Plot:
    with suppress(ValueError):  # words keep the order in which they were listed
        curves = sorted(curves, key=lambda curve: float(curve.fixed[upward]))
    values = np.unique(np.concatenate([curve.values for curve in curves]))
    tight, undecided = np.full((2, len(curves), len(values)), math.nan)
    for row, curve in enumerate(curves):
        columns, unknown = np.searchsorted(values, curve.values), curve.count(*NOT_KNOWN)
        decided = np.where(unknown < curve.trials, curve.trials - unknown, math.nan)
        tight[row, columns] = curve.count(Verdict.TIGHT) / decided
        undecided[row, columns] = unknown / curve.trials
    across = Axis(axis.label, names=axis.names or [numbers.nearest(value, 4) for value in values])
    up = Axis(upward, names=[_short(curve.fixed[upward]) for curve in curves])
    if absent := [verdict for verdict in NO_OPTIMUM if any(curve.count(verdict).any() for curve in curves)]:
        title += f": some {' or '.join(absent)}"
    return Plot(title, across, up, _boundary(curves, values, axis), tight, undecided)


def _boundary(curves: Sequence[Curve], values: Array, axis: Axis) -> list[Series]:
    """Return each row's crossing and interval, in the diagram's columns 1, 2, ..."""
    scale = np.log if axis.log else np.asarray
    places = np.full((len(curves), 3), math.nan)
    for row, curve in zip(places, curves, strict=True):
        if found := curve.transition:
            marked = np.array([found.estimate, found.low, found.high])
            columns = 1 + np.interp(
                scale(marked.clip(*values[[0, -1]])), scale(values), np.arange(len(values))
            )
            row[:] = np.where(np.isinf(marked), marked, columns)
    rows, (estimate, low, high) = 1.0 + np.arange(len(curves)), places.T
    return [
        Series(Mark.CURVE, estimate, rows, "transition", GREY),
        Series(Mark.SPANS, low, rows, "95% interval", GREY, high),
    ]


def _short(value: str) -> str:
    """Return a number such as 0.30000000000000004 as it was meant."""
    with suppress(ValueError):
        return numbers.nearest(float(value), 6) if "." in value else value
    return value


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
    offsets = TOLERANCE_SPACING ** (np.arange(len(case.curves)) - (len(case.curves) - 1) / 2)
    for look, curve in enumerate(case.curves):
        if found := curve.crossings:
            places = np.array(list(found)) * offsets[look]
            low, high = np.transpose([(own.low, own.high) for own in found.values()])
            estimates = [own.estimate for own in found.values()]
            series += [
                Series(Mark.WHISKERS, places, low, look=look, top=high),
                Series(Mark.CURVE, places, estimates, case.label(curve), look),
            ]
    swept = replace(case.axis, whole=False, covers=[value for own in case.curves for value in own.values])
    return Plot("crossing by tolerance", Axis("tolerance", log=True), swept, series)
