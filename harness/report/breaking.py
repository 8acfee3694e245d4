"""Where tightness breaks: figures and a table from the sweeps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.proof.evidence import Verdict
from harness.report import numbers
from harness.report.charts import GREY, Axis, Chart, Mark, Plot, Series, chart
from harness.report.crossing import Crossing, wilson
from harness.report.document import Column, Content, Table, table
from harness.report.gap_charts import FLOOR, GAP_AXIS, gaps
from harness.report.rows import text
from harness.report.sweeps import Line, Sweep

CROSSING = (
    "The crossing is where a fitted logistic curve makes half the instances tight, with a 95% "
    "profile-likelihood interval. Undecided instances count as not tight."
)


def sweep_charts(sweeps: Sequence[Sweep]) -> list[Chart]:
    """A figure for each sweep with repeats, and one with the gaps of all that have none."""
    curves = [_gap_plot(sweep.case, sweep) for sweep in sweeps if not sweep.repeated and not sweep.axis.names]
    caption = (
        f"The true gap lies at or below the curve, and at or above the ring where one is proved. {FLOOR}"
    )
    return [
        *(
            figure
            for sweep in sweeps
            if sweep.repeated
            for part in _apart(sweep)
            for figure in _transition(part)
        ),
        *chart("gap-curves", "The gap along each sweep", caption, curves),
    ]


def _apart(sweep: Sweep) -> list[Sweep]:
    """Relaxations share a figure, unless each has a heat map to fill."""
    if not sweep.others:
        return [sweep]
    return [
        replace(sweep, lines=[line for line in sweep.lines if line.relaxation == relaxation])
        for relaxation in sweep.relaxations
    ]


def _transition(sweep: Sweep) -> list[Chart]:
    judged = (Verdict.TIGHT, Verdict.UNDECIDED)
    plots = [
        *(_heat_map(sweep, verdict) for verdict in judged if sweep.others),
        *(_share_plot(sweep, verdict) for verdict in judged),
        _gap_plot("median gap", sweep),
        _tolerance_plot(sweep),
    ]
    repeats = sorted({int(trials) for line in sweep.lines for trials in line.trials})
    caption = (
        f"{' to '.join(map(str, dict.fromkeys((repeats[0], repeats[-1]))))} instances a point, tight within "
        f"{numbers.nearest(sweep.tolerances[0], 6)}. Bands on shares are Wilson's 95% intervals. Gap curves "
        "are medians of the gap at most, with the middle half shaded; rings mark the median proved gap. "
        f"{CROSSING} {FLOOR}"
    )
    title = f"{sweep.case}: tightness of {', '.join(sweep.relaxations)} against {sweep.axis.label}"
    return chart(f"tightness-{sweep.case}-{'-'.join(sweep.relaxations)}", title, caption, plots)


def _share_plot(sweep: Sweep, verdict: Verdict) -> Plot:
    series = []
    for look, line in enumerate(sweep.lines):
        count = line.count(verdict)
        low, high = wilson(count, line.trials)
        series += [
            Series(Mark.BAND, line.values, low, look=look, top=high),
            Series(Mark.CURVE, line.values, count / line.trials, sweep.label(line), look),
        ]
        found = line.crossings.get(sweep.tolerances[0])
        if found is not None and verdict is Verdict.TIGHT and len(sweep.lines) == 1:
            label = f"crossing at {numbers.nearest(found.estimate, 3)}, with its interval"
            series.append(Series(Mark.DASHES, [found.estimate] * 2, [0, 1], label, GREY))
            series.append(Series(Mark.LINE, _interval(found, line), [0.5, 0.5], look=GREY))
    return Plot(f"share {verdict}", sweep.axis, Axis("share of instances", shares=True), series)


def _interval(found: Crossing, line: Line) -> Array:
    """Return the interval as far as the sweep goes."""
    return np.array([max(found.low, line.values[0]), min(found.high, line.values[-1])])


def _heat_map(sweep: Sweep, verdict: Verdict) -> Plot:
    values = np.unique(np.concatenate([line.values for line in sweep.lines]))
    cells = np.full((len(sweep.lines), len(values)), math.nan)
    for row, line in zip(cells, sweep.lines, strict=True):
        row[np.searchsorted(values, line.values)] = line.count(verdict) / line.trials
    across = Axis(sweep.axis.label, names=sweep.axis.names or [text(float(value)) for value in values])
    down = Axis(", ".join(sweep.others), names=[", ".join(line.fixed.values()) for line in sweep.lines])
    return Plot(f"share {verdict}", across, down, cells=cells, shade=Axis(shares=True))


def _gap_plot(title: str, sweep: Sweep) -> Plot:
    series = []
    for look, line in enumerate(sweep.lines):
        low, middle, high = np.transpose([_quartiles(gaps(rows), math.inf) for rows in line.cells])
        proved = np.array([_quartiles(gaps(rows, "gap_at_least"), 0.0)[1] for rows in line.cells])
        label = sweep.label(line)
        series += [
            Series(Mark.BAND, line.values, low, look=look, top=high),
            Series(Mark.CURVE, line.values, middle, label or "gap at most", look),
            Series(Mark.RINGS, line.values, proved, "" if label else "gap at least", look),
        ]
    values = np.concatenate([line.values for line in sweep.lines])
    tolerance = sweep.tolerances[0]
    series.append(Series(Mark.DASHES, [values.min(), values.max()], [tolerance] * 2, "tolerance", GREY))
    return Plot(title, sweep.axis, GAP_AXIS, series)


def _quartiles(values: Array, missing: float) -> Array:
    """Return values that occur, since the mean of a tight gap and a wide one describes neither."""
    filled = np.where(np.isnan(values), missing, values)
    return np.quantile(filled, [0.25, 0.5, 0.75], method="higher")


def _tolerance_plot(sweep: Sweep) -> Plot:
    series = []
    for look, line in enumerate(sweep.lines):
        if found := line.crossings:
            low, high = np.transpose([_interval(own, line) for own in found.values()])
            estimates = [own.estimate for own in found.values()]
            series += [
                Series(Mark.WHISKERS, list(found), low, look=look, top=high),
                Series(Mark.CURVE, list(found), estimates, sweep.label(line), look),
            ]
    return Plot(
        "crossing by tolerance", Axis("tolerance", log=True), replace(sweep.axis, whole=False), series
    )


@dataclass(frozen=True)
class Finding:
    """One row of the table."""

    sweep: Sweep
    line: Line
    tolerance: float

    def share(self, counts: Array) -> str:
        return numbers.percent(counts.sum() / self.line.trials.sum())

    def undecided(self) -> str:
        return (
            self.share(self.line.count(Verdict.UNDECIDED))
            if self.tolerance == self.sweep.tolerances[0]
            else ""
        )

    def interval(self) -> str:
        if (found := self.line.crossings.get(self.tolerance)) is None:
            return ""
        start = numbers.downward(found.low, 3) if math.isfinite(found.low) else "open"
        return f"{start} to {numbers.upward(found.high, 3) if math.isfinite(found.high) else 'open'}"

    def where_tight(self) -> str:
        if (found := self.line.crossings.get(self.tolerance)) is not None:
            return f"{'above' if found.rising else 'below'} {numbers.nearest(found.estimate, 3)}"
        shares = self.line.tight_within(self.tolerance) / self.line.trials
        return (
            "throughout" if shares.min() > 0.5 else "nowhere" if shares.max() < 0.5 else "no clear crossing"
        )


def crossings_table(sweeps: Sequence[Sweep]) -> list[Table]:
    findings = [
        Finding(sweep, line, tolerance)
        for sweep in sweeps
        if sweep.repeated
        for line in sweep.lines
        for tolerance in (sweep.tolerances if line.crossings else sweep.tolerances[:1])
    ]
    columns: list[Column[Finding]] = [
        Column(
            "Case", lambda row: ", ".join(filter(None, (row.sweep.case, row.line.setting))), Content.PROSE
        ),
        Column("Relaxation", lambda row: row.line.relaxation, Content.TEXT),
        Column("Tolerance", lambda row: numbers.nearest(row.tolerance, 6)),
        Column("Parameter", lambda row: row.sweep.axis.label, Content.TEXT),
        Column("Mostly tight", Finding.where_tight, Content.TEXT),
        Column("95% interval", Finding.interval),
        Column("Tight", lambda row: row.share(row.line.tight_within(row.tolerance))),
        Column("Undecided", Finding.undecided),
    ]
    caption = (
        f"{CROSSING} The first tolerance of each sweep is the run's; the looser ones judge the same brackets "
        "again. An open end lies beyond the sweep."
    )
    return table("crossings", "Crossings", caption, columns, findings)
