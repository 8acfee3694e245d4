"""A finished run as it lies in its folder."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from harness.errors import InputError
from harness.proof.evidence import Exhibit, Status, Style, Verdict
from harness.tables import csv_text, read_table

if TYPE_CHECKING:
    import pandas as pd

FORMAT = "tightness-run"
VERSION = 1
VERDICTS, SOLVES, INFO, EXHIBITS = "verdicts.csv", "solves.csv", "run.json", "exhibits.json"
CERTIFICATES = "certificates"

IDENTITY = ("instance", "case", "problem", "relaxation", "repeat")
VERDICT_COLUMNS = (
    "verdict", "proof", "lower", "upper", "gap", "gap_at_least", "tolerance", "expect", "sense",
    "point_source", "bound_source", "certificate", "message",
)  # fmt: skip
SOLVE_COLUMNS = (
    "program", "solver", "role", "status", "claimed", "message", "objective", "rounded", "lower", "upper",
    "gap", "relaxed_gap", "error", "infeasibility", "dual_residual", "accuracy", "seconds", "seconds_spread",
    "cpu_seconds", "certify_seconds", "iterations", "peak_mb", "limit_seconds", "limit_memory_mb", "order",
)  # fmt: skip
TEXT_COLUMNS = frozenset({
    "instance", "case", "problem", "relaxation", "verdict", "proof", "expect", "sense", "point_source",
    "bound_source", "certificate", "message", "program", "solver", "role", "status", "claimed",
})  # fmt: skip


@dataclass(frozen=True)
class Panel:
    """An exhibit with the solve it came from."""

    case: str
    instance: str
    program: str
    solver: str
    exhibit: Exhibit

    @classmethod
    def restore(cls, fields: Mapping[str, Any]) -> Self:
        """Undo `asdict`, whether or not the arrays have become lists."""
        shown = dict(fields["exhibit"])
        for name in ("series", "arrows"):
            shown[name] = {label: np.array(values, dtype=float) for label, values in shown[name].items()}
        shown.update(style=Style(shown["style"]), ticks=tuple(shown["ticks"]))
        return cls(**{**fields, "exhibit": Exhibit(**shown)})


@dataclass(frozen=True)
class RunInfo:
    """What the rows do not say. `swept` maps a case to the columns that vary in it.

    `environment` has the keys `packages` (name to version), `python`, `platform`, `cpu`, `cores`, `blas` and
    `threads`. `notes` say how each file was read. `failures` are the reasons for exit code 1.
    """

    name: str
    shift: float = 0.01
    timing_repeats: int = 1
    swept: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    environment: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ("wrong", "crashed", "failed")


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The two tables. `info` is None for a baseline, which is nothing but the two CSV files."""

    verdicts: "pd.DataFrame"
    solves: "pd.DataFrame"
    info: RunInfo | None = None
    panels: tuple[Panel, ...] = ()
    folder: Path | None = None

    def __repr__(self) -> str:
        lines = ["Results" if self.folder is None else f"Results in {self.folder}"]
        for name, judgements in (("verdicts", self.verdicts["verdict"]), ("solves", self.solves["status"])):
            counts = (f"{count:,} {word}" for word, count in Counter(judgements).most_common())
            lines.append(f"  .{name}: {', '.join(counts) or 'none'}")
        if self.info is not None and self.info.failures:
            lines.append(f"  .info.failures: {len(self.info.failures):,}, first {self.info.failures[0]}")
        return "\n".join(lines)


def tabulate(rows: Sequence[Mapping[str, Any]], fixed: Sequence[str]) -> "pd.DataFrame":
    """Return rows ready to save: identity, every case's parameters, the `fixed` columns, then the rest."""
    import pandas as pd

    layouts = dict.fromkeys(tuple(row) for row in rows)
    leading = [name for names in layouts for name in takewhile(lambda name: name not in fixed, names)]
    order = dict.fromkeys([*IDENTITY, *leading, *fixed, *(name for names in layouts for name in names)])
    columns = {name: [row.get(name) for row in rows] for name in order}
    return pd.DataFrame(columns, dtype=object)


def save(results: Results, folder: Path) -> None:
    """Write the two tables and, if there is `info`, run.json and the exhibits."""
    folder.mkdir(parents=True, exist_ok=True)
    if results.info is not None:
        _write_document(folder / INFO, asdict(results.info))
        _write_document(folder / EXHIBITS, {"panels": [asdict(panel) for panel in results.panels]})
    replace_text(folder / VERDICTS, csv_text(results.verdicts))
    replace_text(folder / SOLVES, csv_text(results.solves))


def load(folder: str | Path) -> Results:
    """Open a run's folder, or one that holds only its two tables. No code is run."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; name the folder that holds {VERDICTS} and {SOLVES}")
    for name in (VERDICTS, SOLVES):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name} here; name the folder of a run that has finished")
    try:
        info = _info(read_document(folder / INFO)) if (folder / INFO).exists() else None
        panels = read_document(folder / EXHIBITS)["panels"] if (folder / EXHIBITS).exists() else ()
        shown = tuple(Panel.restore(panel) for panel in panels)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder}: {INFO} or {EXHIBITS} is damaged ({error!r}); run again") from error
    verdicts = _checked(folder / VERDICTS, VERDICT_COLUMNS, "verdict", list(Verdict))
    solves = _checked(folder / SOLVES, SOLVE_COLUMNS, "status", list(Status))
    return Results(verdicts, solves, info, shown, folder)


def replace_text(path: Path, text: str) -> None:
    """Write a file so that a reader finds the old text or the new, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_document(path: Path) -> dict[str, Any]:
    """Return the content of one of a run's JSON files, once its format and version are known to suit."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from error
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError(f"{path}: not written by tightness-harness; its `format` is not `{FORMAT}`")
    require_version(path, document.pop("version", None), VERSION)
    return document


def require_version(path: Path, found: object, known: int) -> None:
    if found != known:
        raise InputError(
            f"{path}: format version {found}, but this release reads version {known}; "
            "upgrade tightness-harness"
        )


def _write_document(path: Path, content: Mapping[str, Any]) -> None:
    document = {"format": FORMAT, "version": VERSION, **content}
    indent = 2 if path.name == INFO else None
    replace_text(path, json.dumps(document, indent=indent, default=np.ndarray.tolist) + "\n")


def _info(document: Mapping[str, Any]) -> RunInfo:
    return RunInfo(
        str(document["name"]),
        float(document["shift"]),
        int(document["timing_repeats"]),
        {case: tuple(columns) for case, columns in document["swept"].items()},
        dict(document["environment"]),
        tuple(document["notes"]),
        tuple(document["failures"]),
        tuple(document["fail_on"]),
    )


def _checked(path: Path, fixed: Sequence[str], judgement: str, known: Sequence[str]) -> "pd.DataFrame":
    """Read one table; refuse it if a cell is not what its column must hold, as in a file cut short."""
    table = read_table(path, TEXT_COLUMNS & {*IDENTITY, *fixed}, (*IDENTITY, *fixed))
    if len(odd := table.loc[~table[judgement].isin(known), judgement]):
        raise InputError(f"{path}: row {odd.index[0] + 1}: `{odd.iloc[0]}` is no {judgement}")
    for name in ("repeat", *fixed):
        if name not in TEXT_COLUMNS and table[name].dtype.kind not in "if":
            for row, cell in enumerate(table[name], start=1):
                if not isinstance(cell, float | int):
                    raise InputError(f"{path}: row {row}: `{name}` is `{cell}`, which is no number")
            table[name] = table[name].astype(float)
    return table
