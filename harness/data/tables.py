"""Whatever a reader, a generator or a caller hands over, as a Table of float64."""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from harness.arrays import Array, Sparse
from harness.data.arrow import as_texts
from harness.data.dataset import Dataset, RowKeys
from harness.data.graphs import from_networkx
from harness.data.memory import require_room
from harness.data.numerals import NUMERIC, Cell, decimal_mark, parse_columns
from harness.data.wording import column_title
from harness.errors import InputError

EPSILON = sys.float_info.epsilon
LARGEST_EXACT_INTEGER = 2**53
COMPLEX_REFUSAL = "the entries are complex; give their real and imaginary parts as columns of their own"


class ColumnKind(StrEnum):
    """What a column holds."""

    NUMBERS = "numeric"
    TEXT = "text"
    MOSTLY_TEXT = "mostly text"
    DATES = "date"
    NOTHING = "empty"


@dataclass(frozen=True, eq=False)
class Table:
    """All of a source, before rows and columns are chosen. Its matrix is NaN where a cell holds no number."""

    data: Dataset
    texts: Callable[[int], list[str]] | None = None  # a column as written; None if the source is a matrix
    kinds: Mapping[int, Array] = field(default_factory=dict)  # of the cells, in columns that are not plain
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    categories: Collection[int] = ()  # the columns whose numbers, if any, are only names
    has_row_names: bool | None = None
    is_file: bool = False
    epsilon: float = EPSILON  # of the coarsest type that the entries had

    def written(self, position: int) -> list[str]:
        assert self.texts is not None
        return self.texts(position)[: self.data.rows]

    def holds(self, position: int, *cells: Cell) -> Array:
        """Return which of a column's cells are of these kinds."""
        if position not in self.kinds:
            return np.full(self.data.rows, Cell.NUMBER in cells)
        return np.isin(self.kinds[position][: self.data.rows], cells)

    def content(self, position: int) -> ColumnKind:
        """A column is numeric if it has numbers, and no more words than numbers."""
        if position in self.categories:
            return ColumnKind.TEXT
        if position not in self.kinds:
            column = self.data.matrix[:, position]
            return (
                ColumnKind.NOTHING if np.isnan(column[0]) and np.isnan(column).all() else ColumnKind.NUMBERS
            )
        numbers, words = self.holds(position, *NUMERIC).sum(), self.holds(position, Cell.TEXT).sum()
        if not numbers:
            return ColumnKind.TEXT if words else ColumnKind.NOTHING
        return ColumnKind.NUMBERS if numbers >= words else ColumnKind.MOSTLY_TEXT


def as_table(value: Any) -> Table:
    """Take a frame, a graph, a Dataset or a matrix, dense or sparse. Contiguous float64 is not copied."""
    if isinstance(value, Table):
        return value
    if is_from(value, "networkx", "Graph"):
        return Table(from_networkx(value))
    data = value if isinstance(value, Dataset) else Dataset(value)
    has_records = isinstance(data.matrix, np.ndarray) and data.matrix.dtype.names and data.matrix.ndim == 1
    if has_records or is_from(data.matrix, "pandas", "DataFrame", "Series"):
        return _frame_table(data.matrix, data.notes)
    is_sparse = is_from(data.matrix, "scipy.sparse", "sparray", "spmatrix")
    given: Array | Sparse = data.matrix if is_sparse else _array(data.matrix)
    if given.dtype.kind == "c":
        raise InputError(COMPLEX_REFUSAL, "data")
    if given.dtype.kind not in "biuf":
        raise InputError(f"the entries are of type {given.dtype}, not real numbers", "data")
    if given.ndim not in (1, 2):
        cure = "reshape it to a row per observation"
        raise InputError(f"an array of shape {given.shape} is not a matrix; {cure}", "data")
    given = given.reshape((-1, 1)) if given.ndim == 1 else given
    matrix = _csr(given) if is_sparse else _dense(given)
    notes = (*data.notes, *_rounding_notes(np.asarray(matrix.data) if is_sparse else matrix, given.dtype))
    return Table(replace(data, matrix=matrix, notes=notes), epsilon=_epsilon(given.dtype))


def is_from(value: object, module: str, *classes: str) -> bool:
    """Return whether the value is of one of these classes, without importing a module that is not in use."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in classes))


def _epsilon(dtype: Any) -> float:
    return max(EPSILON, float(np.finfo(f"f{dtype.itemsize}").eps)) if dtype.kind == "f" else EPSILON


def _rounding_notes(values: Array, dtype: Any) -> tuple[str, ...]:
    """Say so if float64 may not hold exactly these values, which were of this type."""
    if dtype.kind == "f" and dtype.itemsize > 8:
        return ("entries rounded to float64",)
    if dtype.kind in "iu" and (np.abs(values) >= LARGEST_EXACT_INTEGER).any():
        return ("integers beyond 2^53 rounded to float64",)
    return ()


def _array(value: Any) -> Array:
    if is_from(value, "numpy.ma", "MaskedArray") and value.dtype.kind in "biuf":
        value = value.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(value)
    except ValueError:
        sizes = [np.size(row) for row in value]
        row = next((row for row, size in enumerate(sizes) if size != sizes[0]), 0)
        message = f"the rows differ in length: row 1 has {sizes[0]} entries, row {row + 1} has {sizes[row]}"
        raise InputError(message, "matrix") from None
    if array.ndim == 0:
        message = f"the data is of type {type(value).__name__}, not a matrix, a table or a path"
        raise InputError(message, "data")
    if array.dtype != object:
        return array
    for index, entry in np.ndenumerate(array):
        if entry is not None and (isinstance(entry, complex) or not hasattr(entry, "__float__")):
            place = ", ".join(f"{axis} {at + 1}" for axis, at in zip(("row", "column"), index, strict=False))
            raise InputError(f"{place}: {entry!r:.40} is not a real number", "data")
    return array.astype(np.float64)


def _dense(array: Array) -> Array:
    require_room(*array.shape)
    with np.errstate(over="ignore"):
        matrix = array.astype(np.float64, copy=False)
    return matrix if matrix.flags.forc else np.ascontiguousarray(matrix)


def _csr(given: Sparse) -> Sparse:
    from scipy.sparse import csr_array

    require_room(*given.shape, nonzeros=given.nnz)
    matrix = csr_array(given.astype(np.float64, copy=False))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _frame_table(given: Any, notes: tuple[str, ...]) -> Table:
    """The index gives the row names. Columns that are not of real numbers are read as a file's cells are."""
    import pandas as pd

    frame = pd.DataFrame(given)
    require_room(*frame.shape)
    names, dtypes = tuple(map(_joined, frame.columns)), list(frame.dtypes)

    def texts(position: int) -> list[str]:
        column = frame.iloc[:, position]
        return ["" if gap else str(entry).strip() for entry, gap in zip(column, column.isna(), strict=True)]

    real = [at for at, dtype in enumerate(dtypes) if dtype.kind in "biuf"]
    if len(real) == len(names):
        values = frame.astype(np.float64).to_numpy()
    else:
        values = np.empty(frame.shape, order="F")
        values[:, real] = frame.iloc[:, real].astype(np.float64)
    kinds, rounded = {}, set[str]()
    for at, dtype in enumerate(dtypes):
        if dtype.kind == "c":
            raise InputError(f"column {column_title(names, at)}: {COMPLEX_REFUSAL}", "data")
        rounded.update(_rounding_notes(values[:, at], dtype))
        if dtype.kind not in "biuf":
            cells = [as_texts(texts(at))]
            values[:, [at]], found = parse_columns(cells, decimal_mark(cells))
            if found:
                kinds[at] = found[0]
    is_counted = frame.index.equals(pd.RangeIndex(len(frame)))
    row_names = () if is_counted else tuple(map(_joined, frame.index.tolist()))
    keys, notes = RowKeys(values=frame.index), (*notes, *sorted(rounded))
    return Table(
        Dataset(values, column_names=names, row_names=row_names, notes=notes, row_keys=keys),
        texts,
        kinds,
        place=lambda row: f"row {row + 1} (index {frame.index[row]})",
        categories={at for at, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)},
        epsilon=max(map(_epsilon, set(dtypes)), default=EPSILON),
    )


def _joined(name: Any) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
