"""Reading a CSV file, against `pandas.read_csv`, and how the time grows with the table."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.measure import Figure, best_time
from harness.data.dataset import Dataset, Layout
from harness.data.loading import load
from harness.data.source import Source

GOAL = 1 / 1.5
COLUMNS = 20
REPEATS = 7
# How each file is written by `to_csv`, and what `read_csv` must be told.
STYLES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "with a header": ({"index": False}, {}),
    "without a header": ({"index": False, "header": False}, {"header": None}),
    "with row names": ({}, {"index_col": 0}),
    "with semicolons and decimal commas": (
        {"index": False, "sep": ";", "decimal": ","},
        {"sep": ";", "decimal": ","},
    ),
}


def _frame(rows: int, cols: int) -> pd.DataFrame:
    values = np.random.default_rng(0).standard_normal((rows, cols))
    return pd.DataFrame(values, [f"row {at}" for at in range(rows)], [f"x{at}" for at in range(cols)])


def _read(path: Path) -> Dataset:
    return load(Source({"file": str(path)}), layout=Layout.TABLE, memory_mb=8192)


def _figures(
    path: Path, frame: pd.DataFrame, style: str, detail: str = "", goal: float | None = GOAL
) -> Iterator[Figure]:
    """Both read a long file on all cores by default, so each is timed that way and on one."""
    writing, reading = STYLES[style]
    frame.to_csv(path, **writing)
    for threads in (1, os.cpu_count() or 1):
        pa.set_cpu_count(threads)
        pd.set_option("mode.max_threads", threads)
        if not np.array_equal(_read(path).matrix, frame):
            raise AssertionError(f"the table {style} did not read back exactly")
        ours = best_time(partial(_read, path), REPEATS)
        theirs = best_time(partial(pd.read_csv, path, **reading), REPEATS)
        what = f"read a {len(frame):,} x {frame.shape[1]:,} CSV {style}{detail}, threads: {threads}"
        yield Figure(what, ours, "pandas.read_csv", theirs, goal)


def figures(quick: bool) -> Iterator[Figure]:
    rows = 3000 if quick else 100_000
    with TemporaryDirectory() as folder:
        path, frame = Path(folder) / "table.csv", _frame(rows, COLUMNS)
        for style in STYLES:
            yield from _figures(path, frame, style)
        yield from _figures(path, frame.round(3), "with a header", ", three decimals")
        for shape in ((rows // 10, COLUMNS), (rows // 10, 10 * COLUMNS), (rows // 100, 100 * COLUMNS)):
            yield from _figures(path, _frame(*shape), "with a header", goal=None)
