"""Which rows and columns are used: the keys `columns`, `labels` and `missing`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.moments import row_blocks
from harness.data.wording import column_title, counted, listed, quoted
from harness.errors import InputError, unknown

PER_ROW_EXTRAS = ("labels", "planted")
PER_COLUMN = "columns."  # extras named so have a row for each column of the data
MOST_CHOICES = 30


@dataclass(frozen=True, eq=False)
class Selection:
    """`labels` is a column's name or number, a file, or the labels themselves."""

    columns: Sequence[int | str] | None = None
    labels: Any = None
    drop_missing: bool = False

    def label_column(self, names: Sequence[str], count: int) -> int | None:
        """Return the position of the column that holds the labels, if one does."""
        if not isinstance(self.labels, int | str):
            return None
        if isinstance(self.labels, str) and self.labels not in names and Path(self.labels).is_file():
            return None
        return find_column(self.labels, names, count, "labels")

    def features(self, names: Sequence[str], count: int) -> list[int]:
        """Return the positions of the columns asked for, without that of the labels."""
        labelled = self.label_column(names, count)
        if self.columns is None:
            return [position for position in range(count) if position != labelled]
        positions = [find_column(column, names, count, "columns") for column in self.columns]
        ((commonest, times),) = Counter(positions).most_common(1)
        if times > 1:
            raise InputError(f"`columns` names column {column_title(names, commonest)} twice", "columns")
        return [position for position in positions if position != labelled]


def find_column(wanted: int | str, names: Sequence[str], count: int, key: str) -> int:
    """Return the position of a column given by name or else by number: from 1, or from -1 at the end."""
    name = str(wanted)
    if names.count(name) > 1:
        raise InputError(f"several columns are named {quoted(name)}; give `{key}` as a number", key)
    if name in names:
        return names.index(name)
    if not name.removeprefix("-").isdecimal():
        if not any(names):
            cure = f"give `{key}` as a number from 1" + (", or a file that exists" * (key == "labels"))
            raise InputError(f"no column is named {quoted(name)}: the columns have no names; {cure}", key)
        reason = unknown("column", name, filter(None, names))
        raise InputError(reason if len(names) <= MOST_CHOICES else reason.split("; choose")[0], key)
    number = int(name)
    if not 1 <= abs(number) <= count:
        raise InputError(f"`{key}` names column {number}, but columns are numbered from 1 to {count}", key)
    return number - 1 if number > 0 else count + number


def select_columns(data: Dataset, selection: Selection) -> Dataset:
    """Keep the chosen columns of a matrix (and rows, if it is F), and move a column of labels to `extras`."""
    labelled = selection.label_column(data.column_names, data.cols)
    if labelled is None and selection.columns is None:
        return data
    if data.layout in (Layout.GRAPH, Layout.PROGRAM):
        key = "columns" if labelled is None else "labels"
        raise InputError(f"`{key}` names a column, but this is a {data.layout}, not a table", key)
    kept = selection.features(data.column_names, data.cols)
    names = tuple(data.column_names[position] for position in kept) if data.column_names else ()
    extras = {
        name: values[kept] if name.startswith(PER_COLUMN) else values for name, values in data.extras.items()
    }
    chosen = replace(data, matrix=data.matrix[:, kept], column_names=names, extras=extras)
    if data.layout is Layout.GRAM:
        return select_rows(chosen, np.array(kept))
    if labelled is None:
        return chosen
    column = replace(data, matrix=data.matrix[:, [labelled]]).stored()[:, 0]
    note = f"column {column_title(data.column_names, labelled)} taken as labels"
    return replace(chosen, extras={**extras, "labels": column}, notes=(*data.notes, note))


def select_rows(data: Dataset, kept: Array) -> Dataset:
    """Keep the rows with these positions. Rows without names get their old positions as names."""
    names = tuple(data.row_names[row] if data.row_names else str(row) for row in kept)
    extras = {
        name: values[kept] if name in PER_ROW_EXTRAS and len(values) == data.rows else values
        for name, values in data.extras.items()
    }
    return replace(data, matrix=data.matrix[kept], extras=extras, row_names=names)


def without_missing(
    data: Dataset, drop: bool, place: Callable[[int], str] = lambda row: f"row {row + 1}"
) -> Dataset:
    """Drop the rows with an entry or a label that is not finite, or refuse the first of them."""
    faulty = _faulty_rows(data.matrix)
    if "labels" in data.extras:
        faulty |= ~np.isfinite(data.extras["labels"])
    rows = np.flatnonzero(faulty)
    if not rows.size:
        return data
    if not drop or data.layout is not Layout.TABLE:
        cure = f"; `missing: drop` drops {counted(len(rows), 'such row')}" * (data.layout is Layout.TABLE)
        raise InputError(f"{place(int(rows[0]))}, {_fault_in(data, int(rows[0]))}{cure}", "data")
    if faulty.all():
        raise InputError(f"every row has a missing value, as in {_fault_in(data, 0)}; see `columns`", "data")
    places = listed([place(int(row)) for row in rows])
    note = f"{counted(len(rows), 'row')} with missing values dropped ({places})"
    return replace(select_rows(data, np.flatnonzero(~faulty)), notes=(*data.notes, note))


def _faulty_rows(matrix: Array | Sparse) -> Array:
    if isinstance(matrix, np.ndarray):
        return np.concatenate([~np.isfinite(block).all(axis=1) for block in row_blocks(matrix)])
    faulty = np.zeros(matrix.shape[0], bool)
    faulty[np.searchsorted(matrix.indptr, np.flatnonzero(~np.isfinite(matrix.data)), "right") - 1] = True
    return faulty


def _fault_in(data: Dataset, row: int) -> str:
    values = replace(data, matrix=data.matrix[row : row + 1]).stored()[0]
    if np.isfinite(values).all():
        return "the labels: the label is missing"
    column = int(np.argmin(np.isfinite(values)))
    fault = "missing (empty or NaN)" if np.isnan(values[column]) else "infinite"
    return f"column {column_title(data.column_names, column)}: the value is {fault}"
