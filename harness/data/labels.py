"""The user's labels, one for each row, as numbers that sort as the labels do. A missing one is NaN."""

from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.numerals import Cell
from harness.data.readers import read_file
from harness.data.tables import Table, as_table
from harness.data.wording import counted
from harness.errors import InputError


def ranks(values: Any) -> Array:
    import pandas as pd

    labels = np.asarray(values, dtype=object)
    if labels.ndim == 0 or labels.size != max(labels.shape):
        raise InputError(f"`labels` must hold one label for each row, but has shape {labels.shape}", "labels")
    codes = pd.factorize(labels.ravel(), sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def column_labels(table: Table, position: int, start: int = 0) -> Array:
    if table.holds(position, Cell.TEXT, Cell.GARBLED)[start:].any():
        return ranks([None if text in ("", "NA") else text for text in table.written(position)[start:]])
    return as_table(table.data.matrix[start:, [position]]).data.stored()[:, 0]


def given_labels(given: Any, rows: int) -> Array:
    """Return the labels of a file, a list or an array."""
    labels = _from_file(Path(given), rows) if isinstance(given, str | Path) else ranks(given)
    if len(labels) != rows:
        raise InputError(f"there are {counted(len(labels), 'label')} for {counted(rows, 'row')}", "labels")
    return labels


def _from_file(path: Path, rows: int) -> Array:
    """The labels are the file's only line, or else its last column."""
    try:
        table = as_table(read_file(path, None, {"header": False, "footer": 0}, None))
        data, last = table.data, table.data.cols - 1
        if table.texts is None or (data.matrix.shape == (1, rows) and np.isfinite(data.matrix).all()):
            return ranks(data.stored())
        if data.matrix.shape == (1, rows):
            return ranks([table.written(position) for position in range(rows)])
        if last > 1:
            raise InputError("there must be one column of labels, after the row names if any")
        has_header = data.rows == rows + 1 and table.written(last).count(table.written(last)[0]) == 1
        return column_labels(table, last, start=int(has_header))
    except InputError as error:
        raise InputError(f"the labels in {path.name}: {error}", "labels") from None
