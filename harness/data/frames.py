"""A pandas frame as a Table."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.arrays import Array
from harness.data.memory import require_room
from harness.data.numerals import Cell, decimal_mark, parse
from harness.data.tables import Table
from harness.data.values import COMPLEX_REFUSAL, rounding_notes
from harness.data.wording import column_title
from harness.errors import InputError


def frame_table(given: "pd.DataFrame | pd.Series") -> Table:
    """Return the frame's cells. The index gives the row names; a frame of float64 is not copied."""
    frame = given.to_frame() if isinstance(given, pd.Series) else given
    require_room(*frame.shape)
    names = tuple(_joined(name) for name in frame.columns)
    types = np.array([dtype.kind for dtype in frame.dtypes], dtype="U1")
    if "c" in types:
        raise InputError(
            f"column {column_title(names, int(np.argmax(types == 'c')))}: {COMPLEX_REFUSAL}", "data"
        )
    is_real = np.isin(types, list("biuf"))
    values, kinds = (_floats(frame), None) if is_real.all() else _mixed(frame, is_real)
    kinds = _with_empty_columns(values, kinds, is_real)
    is_counted = frame.index.equals(pd.RangeIndex(len(frame)))
    row_names = () if is_counted else tuple(_joined(name) for name in frame.index.tolist())
    whole = (rounding_notes(frame.iloc[:, types == kind].dropna().to_numpy(f"{kind}8")) for kind in "iu")
    return Table(
        values,
        kinds,
        names,
        texts=lambda position: _texts(frame.iloc[:, position]),
        place=lambda row: f"row {row + 1} (index {frame.index[row]})",
        row_names=row_names,
        notes=max(whole),
        is_file=False,
    )


def _with_empty_columns(values: Array, kinds: Array | None, is_real: Array) -> Array | None:
    """Mark the columns that are NaN throughout, as `read_csv` leaves an empty one."""
    suspects = np.flatnonzero(is_real & np.isnan(values[:1]).all(axis=0))
    empty = suspects[np.isnan(values[:, suspects]).all(axis=0)]
    if empty.size:
        kinds = np.full(values.shape, Cell.NUMBER, np.uint8) if kinds is None else kinds
        kinds[:, empty] = Cell.EMPTY
    return kinds


def _joined(name: Any) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _floats(frame: pd.DataFrame) -> Array:
    values: Array = frame.astype(np.float64).to_numpy()
    return values


def _texts(column: pd.Series) -> list[str]:
    return ["" if absent else str(entry).strip() for entry, absent in zip(column, column.isna(), strict=True)]


def _mixed(frame: pd.DataFrame, is_real: Array) -> tuple[Array, Array]:
    """Read columns of strings and objects as a file's cells are read. Categories and times are text."""
    values = np.full(frame.shape, np.nan, order="F")
    kinds = np.full(frame.shape, Cell.TEXT, np.uint8, order="F")
    values[:, is_real], kinds[:, is_real] = _floats(frame.iloc[:, is_real]), Cell.NUMBER
    for position in np.flatnonzero(~is_real):
        column = frame.iloc[:, position]
        if column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype):
            texts = pa.array(_texts(column), pa.string())
            values[:, position], kinds[:, position] = parse(texts, decimal_mark([texts]))
    return values, kinds
