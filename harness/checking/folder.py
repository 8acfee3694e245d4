"""The folder of `check --out`: a run of one instance, and the solution as CSV."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

from harness.checking.display import as_frame, is_single
from harness.checking.result import Checked
from harness.data.dataset import Dataset
from harness.engine.judge import Solves
from harness.results.folder import claimed
from harness.results.layout import ROWS, SOLUTION
from harness.results.tables import csv_text
from harness.running.publication import publish
from harness.suite.instance import Instance


def require_writable(path: Path) -> None:
    """Refuse, before anything is solved, a folder in which a user's own files could be overwritten."""
    with claimed(path, (*ROWS, f"{SOLUTION}/")) as folder:
        # The solution's names are not known yet. Beside an earlier one, they are likely to be the same.
        if not any(name.startswith(f"{SOLUTION}/") for name in folder.ours):
            folder.require_free(f"{SOLUTION}/{table.name}" for table in (path / SOLUTION).glob("*.csv"))


def write(checked: Checked, instance: Instance, data: Dataset, solves: Solves, path: Path) -> None:
    threads = max((pool["num_threads"] for pool in threadpool_info()), default=instance.threads)
    tables = {re.sub(r"\W+", "_", name): table for name, table in _tables(checked, data).items()}
    files = {f"{SOLUTION}/{name}.csv": _csv(table) for name, table in tables.items()}
    publish(replace(instance, threads=threads), data, solves, path, files)


def _tables(checked: Checked, data: Dataset) -> dict[str, pd.DataFrame]:
    entries = checked.entries()
    tables = {name: as_frame(name, value) for name, value in entries.items() if not is_single(value)}
    for name, value in entries.items():
        if data.row_names and isinstance(value, np.ndarray) and value.shape == (data.rows,) != (data.cols,):
            tables[name] = tables[name].set_axis(data.row_names)
    singles = {name: value for name, value in entries.items() if is_single(value)}
    return tables | ({"scalars": as_frame("value", singles)} if singles else {})


def _csv(table: pd.DataFrame) -> str:
    """Write the row names as a first column without a name, as pandas and R do."""
    cells = table.set_axis([str(name) for name in table.columns], axis=1)
    cells.insert(0, "", table.index.to_flat_index(), allow_duplicates=True)
    return csv_text(cells)
