"""The two tables as plain records, which are far quicker than frames to group into many small parts."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.proof.evidence import Role, Status
from harness.report.text import Link
from harness.results import (
    IDENTITY,
    PUBLISHED_COLUMNS,
    SOLVE_COLUMNS,
    TEXT_COLUMNS,
    VERDICT_COLUMNS,
    InstanceInfo,
    Panel,
    Results,
    RunInfo,
)

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, Any]

WORST_FIRST = (
    Status.WRONG, Status.CRASHED, Status.FAILED, Status.MEMORY, Status.TIMEOUT, Status.SKIPPED,
    Status.INACCURATE, Status.SUBOPTIMAL, Status.SOLVED,
)  # fmt: skip
FINISHED = (Status.SOLVED, Status.SUBOPTIMAL)  # a heuristic that stops short has still done its job
ERRORS = ("error", "infeasibility", "dual_residual")


@dataclass(frozen=True)
class Run:
    """Every row has every standard column; a missing text is "" and a missing number NaN.

    `solve_rows` has a row per component, and `solves` one per solve, as bad as its worst component.
    It is ordinary that a closed form does not apply, so that is no solve.
    `measures` are the columns that problems added.
    `files` are the paths from the report to those of the run, and `anchors` name the instances' views.
    """

    info: RunInfo
    verdicts: Sequence[Row]
    solve_rows: Sequence[Row]
    solves: Sequence[Row]
    measures: tuple[str, ...]
    panels: tuple[Panel, ...]
    folder: Path | None = None
    instances: Mapping[str, InstanceInfo] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    anchors: Mapping[str, str] = field(default_factory=dict)

    def view_of(self, instance: str, text: str) -> str:
        """Return the text, as a link to the instance's view if it has one."""
        return Link(text, self.anchors[instance]) if instance in self.anchors else text


def read(results: Results) -> Run:
    solve_rows = _records(results.solves, SOLVE_COLUMNS)
    real = [row for row in solve_rows if (row["role"], row["status"]) != (Role.CLOSED_FORM, Status.SKIPPED)]
    solves = grouped(real, "instance", "program", "solver").values()
    standard = {*IDENTITY, *SOLVE_COLUMNS, *results.verdicts.columns, "component"}
    return Run(
        info=results.info or RunInfo(results.folder.resolve().name if results.folder else "results"),
        verdicts=_records(results.verdicts, (*VERDICT_COLUMNS, *PUBLISHED_COLUMNS)),
        solve_rows=solve_rows,
        solves=[worst(parts, "status", WORST_FIRST, ERRORS) for parts in solves],
        measures=tuple(name for name in results.solves.columns if name not in standard),
        panels=results.panels,
        folder=results.folder,
        instances=results.instances,
    )


def _records(frame: "pd.DataFrame", standard: Sequence[str]) -> list[Row]:
    columns = {name: [math.nan] * len(frame) for name in (*IDENTITY, "component", *standard)}
    columns |= {name: frame[name].to_numpy(object, na_value=math.nan).tolist() for name in frame.columns}
    texts = {*TEXT_COLUMNS, *PUBLISHED_COLUMNS} & {*IDENTITY, *standard} | {"component"}
    cells = (map(text, values) if name in texts else values for name, values in columns.items())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def worst(components: Sequence[Row], judgement: str, order: Sequence[str], errors: Sequence[str]) -> Row:
    """Return the component whose `judgement` comes first in the `order`, with the largest `errors` of any."""
    if len(components) == 1:
        return components[0]
    row = min(components, key=lambda row: order.index(row[judgement]))
    return {**row, **{name: largest(components, name) for name in errors}}


def text(value: object) -> str:
    """Return a cell as the user typed it: a column with holes turns the 3 of a suite into 3.0."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    return str(value)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def grouped(rows: Iterable[Row], *names: str) -> dict[tuple[str, ...], list[Row]]:
    """Group by text columns, in the order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple([row[name] for name in names])].append(row)
    return dict(groups)


def having(rows: Iterable[Row], name: str, *values: str) -> list[Row]:
    return [row for row in rows if row[name] in values]


def numbers_in(rows: Iterable[Row], name: str) -> list[float]:
    """Return the column's finite numbers."""
    return [row[name] for row in rows if is_number(row[name])]


def largest(rows: Iterable[Row], name: str) -> float:
    return max((row[name] for row in rows if not math.isnan(row[name])), default=math.nan)


def median(rows: Iterable[Row], name: str) -> float:
    return statistics.median(numbers_in(rows, name) or [math.nan])


def tally(rows: Iterable[Row], name: str) -> str:
    """Return, for instance, "12 tight, 1 gap"."""
    counts = Counter(row[name] for row in rows)
    return ", ".join(f"{count:,} {value}" for value, count in counts.most_common())


def subject(row: Row) -> str:
    """Name the instance, with the component where it has several."""
    return f"{row['instance']}, component {row['component']}" if row["component"] else str(row["instance"])


def verdict_name(row: Row) -> str:
    return f"{subject(row)} ({row['relaxation']})"


def solve_name(row: Row) -> str:
    return f"{subject(row)} ({row['program']}, {row['solver']})"


def parameters(run: Run) -> list[str]:
    """Return the keys of the data and of the problem. The seed only tells one draw from another."""
    standard = {*IDENTITY, *VERDICT_COLUMNS, *PUBLISHED_COLUMNS, "component", "seed"}
    return [name for row in run.verdicts[:1] for name in row if name not in standard]


def setting(rows: Sequence[Row], names: Sequence[str]) -> str:
    """Return those that have one value in all the rows, as in "rows = 16, k = 2"."""
    values = {name: {text(row[name]) for row in rows} for name in names}
    return ", ".join(f"{name} = {min(own)}" for name, own in values.items() if len(own) == 1 and min(own))
