"""A case's verdicts arranged along the parameters that it sweeps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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

    fixed: Mapping[str, str]
    values: Array
    cells: Sequence[Sequence[Row]]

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
    """One case and relaxation. `axis` is the main parameter, with a line for each setting of `others`."""

    case: str
    relaxation: str
    axis: Axis
    others: tuple[str, ...]
    lines: Sequence[Line]
    tolerances: tuple[float, ...]  # the run's, then looser ones

    @property
    def repeated(self) -> bool:
        return any(line.trials.max() > 1 for line in self.lines)

    @cached_property
    def crossings(self) -> Mapping[tuple[Line, float], Crossing | None]:
        return {
            (line, tolerance): self._crossing(line, tolerance)
            for line in self.lines
            for tolerance in self.tolerances
        }

    def _crossing(self, line: Line, tolerance: float) -> Crossing | None:
        if self.axis.names:
            return None
        values = np.log(line.values) if self.axis.log else line.values
        found = crossing(values, line.tight_within(tolerance), line.trials)
        if found is None or not self.axis.log:
            return found
        low = math.exp(found.low) if math.isfinite(found.low) else found.low
        return replace(found, estimate=math.exp(found.estimate), low=low, high=math.exp(found.high))


def sweeps(run: Run) -> list[Sweep]:
    """Leave out the cases that a theorem says are tight, and are: nothing breaks there."""
    found = []
    for (case, relaxation), rows in grouped(run.verdicts, "case", "relaxation").items():
        if all(row["expect"] == row["verdict"] == Verdict.TIGHT for row in rows):
            continue
        levels = {
            name: list(dict.fromkeys(text(row[name]) for row in rows))
            for name in run.info.swept.get(case, ())
            if name in rows[0] and name not in ("repeat", "relaxation")
        }
        levels = {name: values for name, values in levels.items() if len(values) > 1}
        if levels:
            instances = [_whole(parts) for parts in grouped(rows, "instance").values()]
            found.append(_sweep(case, relaxation, instances, levels))
    return found


def _whole(parts: Sequence[Row]) -> Row:
    """An instance is tight if all its components are, and has a gap if one has."""
    worst = min(parts, key=lambda row: DECISIVE_FIRST.index(row["verdict"]))
    return {**worst, "gap": largest(parts, "gap"), "gap_at_least": largest(parts, "gap_at_least")}


def _sweep(case: str, relaxation: str, rows: Sequence[Row], levels: Mapping[str, list[str]]) -> Sweep:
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
        cells.setdefault(tuple(text(row[name]) for name in others), {}).setdefault(place, []).append(row)
    lines = [
        Line(
            dict(zip(others, fixed, strict=True)), np.array(sorted(own), float), [own[x] for x in sorted(own)]
        )
        for fixed, own in cells.items()
    ]
    tolerance = largest(rows, "tolerance")
    looser = [other for other in LOOSER_TOLERANCES if other > tolerance] or [10 * tolerance]
    return Sweep(case, relaxation, axis, others, lines, (tolerance, *looser))
