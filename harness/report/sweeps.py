"""A case's verdicts arranged along the parameters that it sweeps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.arrays import Array
from harness.proof.evidence import Verdict
from harness.report.charts import Axis
from harness.report.crossing import Crossing, crossing
from harness.report.rows import Row, Run, grouped, is_number, largest, text

LOOSER_TOLERANCES = (1e-6, 1e-4, 1e-3, 1e-2)
DECISIVE_FIRST = (
    Verdict.CONTRADICTION, Verdict.GAP, Verdict.UNDECIDED, Verdict.INFEASIBLE, Verdict.UNBOUNDED,
    Verdict.TIGHT,
)  # fmt: skip
LOGARITHMIC_SPAN = 30  # positive values that span this factor are taken on a logarithmic scale


@dataclass(frozen=True, eq=False)
class Line:
    """The instances at each of the increasing `values`, with the other swept parameters `fixed`."""

    relaxation: str
    fixed: Mapping[str, str]
    values: Array
    cells: Sequence[Sequence[Row]]
    crossings: Mapping[float, Crossing] = field(default_factory=dict)  # by tolerance, where there is one

    @property
    def setting(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.fixed.items())

    @property
    def trials(self) -> Array:
        return np.array([len(rows) for rows in self.cells], dtype=float)

    def count(self, verdict: Verdict) -> Array:
        return np.array([sum(row["verdict"] == verdict for row in rows) for rows in self.cells], dtype=float)

    def tight_within(self, tolerance: float) -> Array:
        """Count the brackets that a tolerance, no stricter than the run's, would call tight."""
        counts = [
            sum(row["gap"] <= tolerance and row["verdict"] != Verdict.CONTRADICTION for row in rows)
            for rows in self.cells
        ]
        return np.array(counts, dtype=float)


@dataclass(frozen=True, eq=False)
class Sweep:
    """One case. `axis` is the main parameter, with a line for each relaxation and setting of `others`."""

    case: str
    axis: Axis
    others: tuple[str, ...]
    lines: Sequence[Line]
    tolerances: tuple[float, ...]  # the run's, then looser ones

    @property
    def repeated(self) -> bool:
        return any(line.trials.max() > 1 for line in self.lines)

    @property
    def relaxations(self) -> list[str]:
        return list(dict.fromkeys(line.relaxation for line in self.lines))

    def label(self, line: Line) -> str:
        """Return what tells a line from the others; nothing if it is alone."""
        return ", ".join(filter(None, (line.relaxation if len(self.relaxations) > 1 else "", line.setting)))


def sweeps(run: Run) -> list[Sweep]:
    """Leave out the cases that are expected to be tight, and are: nothing breaks there."""
    found = []
    for (case,), rows in grouped(run.verdicts, "case").items():
        if all(row["expect"] == row["verdict"] == Verdict.TIGHT for row in rows):
            continue
        levels = {
            name: list(dict.fromkeys(text(row[name]) for row in rows))
            for name in run.info.swept.get(case, ())
            if name in rows[0] and name not in ("repeat", "relaxation")
        }
        levels = {name: values for name, values in levels.items() if len(values) > 1}
        if levels:
            instances = [_whole(parts) for parts in grouped(rows, "instance", "relaxation").values()]
            found.append(_with_crossings(_sweep(case, instances, levels)))
    return found


def _whole(parts: Sequence[Row]) -> Row:
    """An instance is tight if all its components are, and has a gap if one has."""
    worst = min(parts, key=lambda row: DECISIVE_FIRST.index(row["verdict"]))
    return {**worst, "gap": largest(parts, "gap"), "gap_at_least": largest(parts, "gap_at_least")}


def _sweep(case: str, rows: Sequence[Row], levels: Mapping[str, list[str]]) -> Sweep:
    """The main parameter is the numeric one with most values."""
    numeric = {name for name in levels if all(is_number(row[name]) for row in rows)}
    main = max(reversed(list(levels)), key=lambda name: (name in numeric, len(levels[name])))
    others = tuple(name for name in levels if name != main)
    if main in numeric:
        places = [float(row[main]) for row in rows]
        axis = Axis(
            main,
            log=min(places) > 0 and max(places) >= LOGARITHMIC_SPAN * min(places),
            whole=all(place.is_integer() for place in places),
        )
    else:
        places = [levels[main].index(text(row[main])) for row in rows]
        axis = Axis(main, names=levels[main])
    cells: dict[tuple[str, ...], dict[float, list[Row]]] = {}
    for row, place in zip(rows, places, strict=True):
        key = tuple(text(row[name]) for name in ("relaxation", *others))
        cells.setdefault(key, {}).setdefault(place, []).append(row)
    lines = [
        Line(
            relaxation,
            dict(zip(others, fixed, strict=True)),
            np.array(sorted(own), float),
            [own[x] for x in sorted(own)],
        )
        for (relaxation, *fixed), own in cells.items()
    ]
    tolerance = largest(rows, "tolerance")
    looser = [other for other in LOOSER_TOLERANCES if other > tolerance] or [10 * tolerance]
    return Sweep(case, axis, others, lines, (tolerance, *looser))


def _with_crossings(sweep: Sweep) -> Sweep:
    if sweep.axis.names or not sweep.repeated:
        return sweep
    lines = []
    for line in sweep.lines:
        found = {tolerance: _crossing(line, tolerance, sweep.axis.log) for tolerance in sweep.tolerances}
        lines.append(replace(line, crossings={at: own for at, own in found.items() if own is not None}))
    return replace(sweep, lines=lines)


def _crossing(line: Line, tolerance: float, log: bool) -> Crossing | None:
    found = crossing(np.log(line.values) if log else line.values, line.tight_within(tolerance), line.trials)
    if found is None or not log:
        return found
    low = math.exp(found.low) if math.isfinite(found.low) else found.low
    return replace(found, estimate=math.exp(found.estimate), low=low, high=math.exp(found.high))
