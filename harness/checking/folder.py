"""The folder of `check --out`: a run of one instance, and the solution as CSV."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

from harness.checking.display import as_frame, is_single, solutions_of
from harness.checking.result import Checked
from harness.data.dataset import Dataset
from harness.engine.judge import Solves
from harness.errors import InputError
from harness.results import replace_text
from harness.running.folder import claimed, publish
from harness.suite.instance import Instance
from harness.tables import csv_text

SOLUTION = "solution"
LEDGER = ".written"


def require_writable(folder: Path) -> None:
    """Refuse, before anything is solved, a folder in which a user's own files could be overwritten."""
    if (folder / SOLUTION).exists() and not (folder / SOLUTION / LEDGER).is_file():
        cure = "move it, or choose another --out"
        raise InputError(f"{folder}: its `{SOLUTION}` was not written by `check`; {cure}", "out")
    with claimed(folder):
        pass


def write(checked: Checked, instance: Instance, data: Dataset, solves: Solves, folder: Path) -> None:
    threads = max((pool["num_threads"] for pool in threadpool_info()), default=instance.threads)
    publish(replace(instance, threads=threads), data, solves, folder)
    files = {re.sub(r"\W+", "_", name) + ".csv": table for name, table in _tables(checked, data).items()}
    target = folder / SOLUTION
    with claimed(folder):
        target.mkdir(exist_ok=True)
        earlier = (target / LEDGER).read_text("utf-8").splitlines() if (target / LEDGER).exists() else []
        for path in target.glob("*.csv"):
            if path.name in earlier:
                path.unlink()
        replace_text(target / LEDGER, "".join(f"{name}\n" for name in files))
        for name, table in files.items():
            replace_text(target / name, _csv(table))


def _tables(checked: Checked, data: Dataset) -> dict[str, pd.DataFrame]:
    entries = {
        prefix + name: value for prefix, found in solutions_of(checked) for name, value in found.items()
    }
    tables = {name: as_frame(name, value) for name, value in entries.items() if not is_single(value)}
    for name, value in entries.items():
        if data.row_names and isinstance(value, np.ndarray) and value.shape == (data.rows,) != (data.cols,):
            tables[name] = tables[name].set_axis(data.row_names)
    singles = {name: value for name, value in entries.items() if is_single(value)}
    return tables | ({"scalars": as_frame("value", singles)} if singles else {})


def _csv(table: pd.DataFrame) -> str:
    """Write the row names as a first column without a name, as pandas and R do."""
    cells = table.set_axis(range(1, table.shape[1] + 1), axis=1).reset_index(drop=True)
    cells.insert(0, 0, table.index.to_flat_index())
    header = pd.DataFrame([["", *map(str, table.columns)]], columns=cells.columns)
    body = (csv_text(part.rename(columns=str)).partition("\n")[2] for part in (header, cells))
    return "".join(body)
