"""Where tightness breaks: a case's verdicts along its sweep, and where the tight share crosses one half."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from harness.arrays import Array
from harness.proof.tree import Verdict
from harness.report.document import Cells, ReportTable, table
from harness.report.figures.charts import Axis
from harness.report.findings import has_bracket
from harness.report.numbers import downward, nearest, percent, upward
from harness.report.rows import Row, Run, grouped, is_number, largest, text, worst

LOOSER_TOLERANCES = (1e-6, 1e-4, 1e-3, 1e-2)
DECISIVE_FIRST = (  # an instance is tight if all its components are, and has a gap if one has
    Verdict.CONTRADICTION, Verdict.GAP, Verdict.UNDECIDED, Verdict.INFEASIBLE, Verdict.UNBOUNDED,
    Verdict.TIGHT,
)  # fmt: skip
LOGARITHMIC_SPAN = 30  # positive values that span this factor are taken on a logarithmic scale
NORMAL_QUANTILE = 1.959963984540054  # two-sided 95%
CENTRES = 241
SLOPES = 32
MISFIT_QUANTILE = 3.0  # standard deviations of the deviance beyond which a logistic curve is rejected
CROSSING = (
    "The crossing is where a fitted logistic curve makes half the instances tight, with a 95% "
    "profile-likelihood interval. Undecided instances count as not tight."
)


@dataclass(frozen=True)
class Crossing:
    """`low` or `high` is infinite where the 95% interval reaches the end of the sweep."""

    estimate: float
    low: float
    high: float
    rising: bool


@dataclass(frozen=True, eq=False)
class Curve:
    """The instances at each of the increasing `values`, with the other swept parameters `fixed`."""

    relaxation: str
    fixed: Mapping[str, str]
    values: Array
    cells: Sequence[Sequence[Row]]
    crossings: dict[float, Crossing]  # by tolerance, where there is one

    @property
    def setting(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.fixed.items())

    @cached_property
    def trials(self) -> Array:
        return np.array([len(rows) for rows in self.cells], dtype=float)

    def count(self, verdict: Verdict) -> Array:
        return np.array([sum(row["verdict"] == verdict for row in rows) for rows in self.cells], dtype=float)

    def tight_within(self, tolerance: float) -> Array:
        """Count the brackets that a tolerance, no stricter than the run's, would call tight."""

        def is_tight(row: Row) -> bool:
            narrow = has_bracket(row) and row["gap"] <= tolerance and row["verdict"] != Verdict.CONTRADICTION
            return bool(narrow or row["verdict"] == Verdict.TIGHT)

        return np.array([sum(map(is_tight, rows)) for rows in self.cells], dtype=float)


@dataclass(frozen=True, eq=False)
class SweptCase:
    """`axis` is the main parameter, with a curve for each relaxation and setting of the `others`."""

    name: str
    axis: Axis
    others: tuple[str, ...]
    curves: Sequence[Curve]
    tolerances: tuple[float, ...]  # the run's, then looser ones

    @property
    def repeated(self) -> bool:
        return any(curve.trials.max() > 1 for curve in self.curves)

    @property
    def relaxations(self) -> list[str]:
        return list(dict.fromkeys(curve.relaxation for curve in self.curves))

    def label(self, curve: Curve) -> str:
        """Return what tells a curve from the others; nothing if it is alone."""
        return ", ".join(filter(None, (curve.relaxation if len(self.relaxations) > 1 else "", curve.setting)))


def swept_cases(run: Run) -> list[SweptCase]:
    """Leave out the cases that are expected to be tight, and are: nothing breaks there."""
    found = []
    for (name,), rows in grouped(run.verdicts, "case").items():
        swept = [
            key for key in run.info.swept.get(name, ()) if key in rows[0].keys() - {"repeat", "relaxation"}
        ]
        levels = {key: list(dict.fromkeys(text(row[key]) for row in rows)) for key in swept}
        levels = {key: values for key, values in levels.items() if len(values) > 1}
        if levels and not all(row["expect"] == row["verdict"] == Verdict.TIGHT for row in rows):
            groups = grouped(rows, "instance", "relaxation").values()
            instances = [worst(parts, "verdict", DECISIVE_FIRST, ("gap", "gap_at_least")) for parts in groups]
            found.append(_swept_case(name, instances, levels))
    return found


def _swept_case(name: str, rows: Sequence[Row], levels: Mapping[str, list[str]]) -> SweptCase:
    """The main parameter is the numeric one with most values."""
    numeric = {key for key in levels if all(is_number(row[key]) for row in rows)}
    main = max(reversed(list(levels)), key=lambda key: (key in numeric, len(levels[key])))
    others = tuple(key for key in levels if key != main)
    if main in numeric:
        places = [float(row[main]) for row in rows]
        log = min(places) > 0 and max(places) >= LOGARITHMIC_SPAN * min(places)
        axis = Axis(main, log=log, whole=all(place.is_integer() for place in places))
    else:
        places = [1 + levels[main].index(text(row[main])) for row in rows]
        axis = Axis(main, names=levels[main])
    groups: dict[tuple[str, ...], dict[float, list[Row]]] = {}
    for row, place in zip(rows, places, strict=True):
        setting = tuple(text(row[key]) for key in ("relaxation", *others))
        groups.setdefault(setting, {}).setdefault(place, []).append(row)
    curves = []
    for (relaxation, *fixed), cells in groups.items():
        values = np.array(sorted(cells), dtype=float)
        curves.append(
            Curve(relaxation, dict(zip(others, fixed, strict=True)), values, [cells[x] for x in values], {})
        )
    strictest = largest(rows, "tolerance")
    looser = [other for other in LOOSER_TOLERANCES if other > strictest] or [10 * strictest]
    case = SweptCase(name, axis, others, curves, (strictest, *looser))
    if case.repeated and main in numeric:
        for curve, tolerance in product(curves, case.tolerances):
            if found := crossing(curve.values, curve.tight_within(tolerance), curve.trials, log=axis.log):
                curve.crossings[tolerance] = found
    return case


def wilson(successes: Array, trials: Array) -> tuple[Array, Array]:
    """Return Wilson's 95% interval: (s + z^2/2 -+ z sqrt(s (n - s) / n + z^2/4)) / (n + z^2)."""
    z = NORMAL_QUANTILE
    reach = z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    centre = successes + z**2 / 2
    return (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)


def crossing(values: Array, successes: Array, trials: Array, *, log: bool = False) -> Crossing | None:
    """Fit share = 1 / (1 + exp(-b (x - c))) and return c with its profile-likelihood interval.

    x is the increasing `values`, or their `log`. The likelihood is maximised over a grid. Unlike Newton's
    method, that stays right when the share jumps from none to all: the interval is then about that step.
    There is no crossing if the shares keep to one side of a half, if no such curve fits them, or if they
    are too few to rule out any part of the sweep.
    """
    x, shares = np.log(values) if log else values, successes / trials
    if not shares.min() <= 0.5 <= shares.max() or shares.min() == shares.max():
        return None
    centres = np.interp(np.linspace(0, len(x) - 1, CENTRES), np.arange(len(x)), x)
    steepness = np.geomspace(0.2 / np.ptp(x), 100 / np.diff(x).min(), SLOPES)
    slopes = np.concatenate((steepness, -steepness))
    likelihood = np.zeros((len(centres), len(slopes)))
    for value, won, tried in zip(x, successes, trials, strict=True):
        odds = np.outer(value - centres, slopes)
        likelihood += won * odds - tried * np.logaddexp(0, odds)
    profile = likelihood.max(axis=1)
    if _misfits(profile.max(), successes, trials):
        return None
    centres = np.exp(centres) if log else centres
    plausible = centres[2 * (profile.max() - profile) <= NORMAL_QUANTILE**2]
    if plausible[0] == centres[0] and plausible[-1] == centres[-1]:
        return None
    return Crossing(
        estimate=float(np.median(centres[profile >= profile.max() - 1e-3])),
        low=float(plausible[0]) if plausible[0] > centres[0] else -math.inf,
        high=float(plausible[-1]) if plausible[-1] < centres[-1] else math.inf,
        rising=bool(likelihood[profile.argmax()].argmax() < SLOPES),
    )


def _misfits(likelihood: float, successes: Array, trials: Array) -> bool:
    """Hold the deviance against a chi-squared law, in Wilson and Hilferty's normal approximation."""
    counts = np.stack((successes, trials - successes))
    saturated = np.sum(counts * np.log(np.where(counts > 0, counts / trials, 1)))
    freedom = max(len(trials) - 2, 1)
    variance = 2 / (9 * freedom)
    return bool(
        2 * (saturated - likelihood) > freedom * (1 - variance + MISFIT_QUANTILE * variance**0.5) ** 3
    )


def crossings_table(cases: Sequence[SweptCase]) -> list[ReportTable]:
    cells = (
        _crossing_cells(case, curve, tolerance)
        for case in cases
        if case.repeated
        for curve in case.curves
        for tolerance in (case.tolerances if curve.crossings else case.tolerances[:1])
    )
    caption = (
        f"{CROSSING} The first tolerance of each sweep is the run's; the looser ones judge the same brackets "
        "again. An open end lies beyond the sweep."
    )
    return table("crossings", "Crossings", caption, cells)


def _crossing_cells(case: SweptCase, curve: Curve, tolerance: float) -> Cells:
    tight, undecided = curve.tight_within(tolerance), curve.count(Verdict.UNDECIDED)
    shares, interval = tight / curve.trials, ""
    where = "throughout" if shares.min() > 0.5 else "nowhere" if shares.max() < 0.5 else "no clear crossing"
    if found := curve.crossings.get(tolerance):
        where = f"{'above' if found.rising else 'below'} {nearest(found.estimate, 3)}"
        start = downward(found.low, 3) if math.isfinite(found.low) else "open"
        interval = f"{start} to {upward(found.high, 3) if math.isfinite(found.high) else 'open'}"
    return {
        "Case": ", ".join(filter(None, (case.name, curve.setting))),
        "Relaxation": curve.relaxation,
        "Tolerance": nearest(tolerance, 6),
        "Parameter": case.axis.label,
        "Mostly tight": where,
        "95% interval": interval,
        "Tight": percent(tight.sum() / curve.trials.sum()),
        "Undecided": percent(undecided.sum() / curve.trials.sum()) if tolerance == case.tolerances[0] else "",
    }
