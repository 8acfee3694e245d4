"""Where tightness breaks: a case's verdicts along its sweep, and where the tight share crosses one half."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.proof.tree import Verdict
from harness.report.crossing import UNDECIDED, Crossing, crossing
from harness.report.document import Cells, ReportTable, table
from harness.report.figures.charts import Axis
from harness.report.numbers import has_bracket, nearest, percent
from harness.report.rows import Row, Run, grouped, is_number, largest, parameters, setting, text, worst

LOOSER_TOLERANCES = (1e-6, 1e-4, 1e-3, 1e-2)
DECISIVE_FIRST = (  # an instance is tight if all its components are, and has a gap if one has
    Verdict.CONTRADICTION, Verdict.GAP, Verdict.UNDECIDED, Verdict.INFEASIBLE, Verdict.UNBOUNDED,
    Verdict.TIGHT,
)  # fmt: skip
LOGARITHMIC_SPAN = 30  # positive values that span this factor are taken on a logarithmic scale
NOT_KNOWN = (Verdict.UNDECIDED, Verdict.CONTRADICTION)
NO_OPTIMUM = (Verdict.INFEASIBLE, Verdict.UNBOUNDED)
OPEN = "open"  # an end of an interval that lies beyond the sweep
CROSSING = (
    "The crossing is where half the decided instances are tight. Its 95% interval runs between the nearest "
    "values at which most instances are surely on one side, whatever the undecided ones are."
)


@dataclass(frozen=True, eq=False)
class Curve:
    """The instances at each of the increasing `values`, with the other swept parameters `fixed`.

    `tolerances` are the run's, then looser ones.
    """

    relaxation: str
    fixed: Mapping[str, str]
    axis: Axis
    values: Array
    cells: Sequence[Sequence[Row]]
    tolerances: tuple[float, ...]

    @property
    def setting(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.fixed.items())

    @cached_property
    def trials(self) -> Array:
        return np.array([len(rows) for rows in self.cells], dtype=float)

    def count(self, *verdicts: Verdict) -> Array:
        return np.array([sum(row["verdict"] in verdicts for row in rows) for rows in self.cells], dtype=float)

    def outcomes(self, tolerance: float) -> Array:
        """Judge the brackets again, at a tolerance no stricter than the run's."""
        outcomes = np.full((int(self.trials.max()), len(self.cells)), math.nan)
        for column, rows in zip(outcomes.T, self.cells, strict=True):
            column[: len(rows)] = [_outcome(row, tolerance) for row in rows]
        return outcomes

    def crossing_at(self, tolerance: float) -> Crossing | None:
        return None if self.axis.names else crossing(self.values, self.outcomes(tolerance), log=self.axis.log)

    @cached_property
    def transition(self) -> Crossing | None:
        """The crossing at the run's tolerance."""
        return self.crossing_at(self.tolerances[0])

    @cached_property
    def crossings(self) -> dict[float, Crossing]:
        """By tolerance, where there is one."""
        found = [self.transition, *map(self.crossing_at, self.tolerances[1:])]
        return {tolerance: own for tolerance, own in zip(self.tolerances, found, strict=True) if own}

    def mostly_tight(self, tolerance: float) -> str:
        """Say where most instances are tight, for a curve that has no crossing."""
        outcomes = self.outcomes(tolerance)
        if (np.sum(outcomes == 1, axis=0) > self.trials / 2).all():
            return "throughout"
        return "nowhere" if (np.sum(outcomes == 0, axis=0) > self.trials / 2).all() else "no clear crossing"


def _outcome(row: Row, tolerance: float) -> float:
    """A gap may be too narrow to count at a looser tolerance, while its bracket is too wide to be tight."""
    if row["verdict"] == Verdict.CONTRADICTION:
        return UNDECIDED
    if row["verdict"] == Verdict.TIGHT or (has_bracket(row) and row["gap"] <= tolerance):
        return 1
    is_slight = (
        row["verdict"] == Verdict.GAP and tolerance > row["tolerance"] and row["gap_at_least"] <= tolerance
    )
    return UNDECIDED if row["verdict"] == Verdict.UNDECIDED or is_slight else 0


@dataclass(frozen=True, eq=False)
class SweptCase:
    """`axis` is the main parameter, with a curve for each relaxation and setting of the `others`."""

    name: str
    axis: Axis
    others: tuple[str, ...]
    curves: Sequence[Curve]
    tolerances: tuple[float, ...]  # the run's, then looser ones
    setting: str  # the parameters that do not vary

    @property
    def rows(self) -> list[Row]:
        return [row for curve in self.curves for cell in curve.cells for row in cell]

    @property
    def problem(self) -> str:
        return " and ".join(dict.fromkeys(row["problem"] for row in self.rows))

    @property
    def subject(self) -> str:
        """The problem, with the relaxation if no legend has to name it."""
        return f"{self.problem}, {self.relaxations[0]}" if len(self.relaxations) == 1 else self.problem

    @property
    def repeated(self) -> bool:
        return any(curve.trials.max() > 1 for curve in self.curves)

    def has(self, *verdicts: Verdict) -> bool:
        return any(curve.count(*verdicts).any() for curve in self.curves)

    @property
    def is_as_expected(self) -> bool:
        """Whether every instance is expected to be tight, and is."""
        return all(row["expect"] == row["verdict"] == Verdict.TIGHT for row in self.rows)

    @property
    def relaxations(self) -> list[str]:
        return list(dict.fromkeys(curve.relaxation for curve in self.curves))

    def label(self, curve: Curve) -> str:
        """Return what tells a curve from the others; nothing if it is alone."""
        return ", ".join(filter(None, (curve.relaxation if len(self.relaxations) > 1 else "", curve.setting)))


def swept_cases(run: Run) -> list[SweptCase]:
    """Leave out the cases that are expected to be tight, and are: nothing breaks there."""
    return [case for case in every_swept_case(run) if not case.is_as_expected]


def every_swept_case(run: Run) -> list[SweptCase]:
    found = []
    for (name,), rows in grouped(run.verdicts, "case").items():
        swept = [
            key for key in run.info.swept.get(name, ()) if key in rows[0].keys() - {"repeat", "relaxation"}
        ]
        levels = {key: list(dict.fromkeys(text(row[key]) for row in rows)) for key in swept}
        levels = {key: values for key, values in levels.items() if len(values) > 1}
        if levels:
            groups = grouped(rows, "instance", "relaxation").values()
            instances = [worst(parts, "verdict", DECISIVE_FIRST, ("gap", "gap_at_least")) for parts in groups]
            is_raw = all(row.get("preprocess") == "none" for row in rows)
            told = [key for key in parameters(run) if not (key == "preprocess" and is_raw)]
            found.append(_swept_case(name, instances, levels, setting(rows, told)))
    return found


def _swept_case(name: str, rows: Sequence[Row], levels: Mapping[str, list[str]], constant: str) -> SweptCase:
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
        names = tuple(text(row[key]) for key in ("relaxation", *others))
        groups.setdefault(names, {}).setdefault(place, []).append(row)
    strictest = largest(rows, "tolerance")
    looser = [other for other in LOOSER_TOLERANCES if other > strictest] or [10 * strictest]
    tolerances, curves = (strictest, *looser), []
    for (relaxation, *fixed), by_value in groups.items():
        values = np.array(sorted(by_value), dtype=float)
        cells = [sorted(by_value[value], key=lambda row: row["repeat"]) for value in values]
        curves.append(
            Curve(relaxation, dict(zip(others, fixed, strict=True)), axis, values, cells, tolerances)
        )
    return SweptCase(name, axis, others, curves, tolerances, constant)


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
        "again. An open end lies beyond the sweep. Tight is the range of the share along the sweep, and "
        "Undecided the share of all its instances."
    )
    if any(case.repeated and case.has(*NO_OPTIMUM) for case in cases):
        caption += " No optimum is the share that is infeasible or unbounded: not tight, and yet no gap."
    return table("crossings", "Crossings", caption, cells)


def _crossing_cells(case: SweptCase, curve: Curve, tolerance: float) -> Cells:
    outcomes, found = curve.outcomes(tolerance), curve.crossings.get(tolerance)
    shares = np.sum(outcomes == 1, axis=0) / curve.trials
    no_optimum = curve.count(*NO_OPTIMUM).sum() / curve.trials.sum()
    return {
        "Case": ", ".join(filter(None, (case.name, curve.setting))),
        "Problem": case.problem,
        "Relaxation": curve.relaxation,
        "Tolerance": nearest(tolerance, 6),
        "Parameter": case.axis.label,
        "Mostly tight": tight_side(found) if found else curve.mostly_tight(tolerance),
        "95% interval": interval(found) if found else "",
        "Tight": " to ".join(dict.fromkeys(map(percent, (shares.min(), shares.max())))),
        "Undecided": percent(np.sum(outcomes == UNDECIDED) / curve.trials.sum()),
        "No optimum": percent(no_optimum) if case.has(*NO_OPTIMUM) else "",
    }


def tight_side(found: Crossing) -> str:
    """Return, for instance, "below 1.5". Without an estimate, say what the interval's ends allow."""
    side = "above" if found.rising else "below"
    if not math.isnan(found.estimate):
        return f"{side} {nearest(found.estimate, 3)}"
    low, high = _ends(found)
    surely, possibly = (high, low) if found.rising else (low, high)
    return f"at least {side} {surely}" if surely != OPEN else f"at most {side} {possibly}"


def interval(found: Crossing) -> str:
    return " to ".join(_ends(found))


def _ends(found: Crossing) -> list[str]:
    """They are values of the sweep."""
    return [nearest(end, 4) if math.isfinite(end) else OPEN for end in (found.low, found.high)]
