"""A finished run as it lies in its folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.proof.evidence import Exhibit

if TYPE_CHECKING:
    import pandas as pd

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


@dataclass(frozen=True)
class Panel:
    """An exhibit with the solve it came from."""

    case: str
    instance: str
    program: str
    solver: str
    exhibit: Exhibit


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


@dataclass(frozen=True, eq=False)
class Results:
    """The two tables. `info` is None for a baseline, which is nothing but the two CSV files."""

    verdicts: "pd.DataFrame"
    solves: "pd.DataFrame"
    info: RunInfo | None = None
    panels: tuple[Panel, ...] = ()
    folder: Path | None = None
