"""From whatever a reader, a generator or a caller hands over to a float64 Dataset."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset
from harness.data.memory import require_room
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.data.tables import Table

LARGEST_EXACT_INTEGER = 2**53
COMPLEX_REFUSAL = "the entries are complex; give their real and imaginary parts as columns of their own"


def is_from(value: object, module: str, *classes: str) -> bool:
    """Return whether the value is of one of these classes, without importing a module that is not in use."""
    return module in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[module], name) for name in classes)
    )


def as_table(value: Any) -> "Table | None":
    """Return a frame, an array of records or a file's cells as a Table, and None for anything else."""
    if isinstance(value, np.ndarray) and value.dtype.names and value.ndim == 1:
        import pandas as pd

        value = pd.DataFrame(value)
    if is_from(value, "pandas", "DataFrame", "Series"):
        from harness.data.frames import frame_table

        return frame_table(value)
    return value if is_from(value, "harness.data.tables", "Table") else None


def as_dataset(value: Any) -> Dataset:
    """Return the value with a float64 matrix, dense or CSR. A contiguous float64 array is not copied."""
    if is_from(value, "networkx", "Graph"):
        from harness.data.graphs import from_networkx

        value = from_networkx(value)
    data = value if isinstance(value, Dataset) else Dataset(value)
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
    notes = rounding_notes(given if isinstance(given, np.ndarray) else given.tocoo().data)
    return replace(data, matrix=matrix, notes=(*data.notes, *notes))


def rounding_notes(values: Array) -> tuple[str, ...]:
    """Say so if float64 cannot hold the values exactly."""
    if values.dtype.kind == "f" and values.dtype.itemsize > 8:
        return ("entries rounded to float64",)
    is_long = values.dtype.kind in "iu" and values.dtype.itemsize == 8 and values.size
    if is_long and max(int(values.max()), -int(values.min())) > LARGEST_EXACT_INTEGER:
        return ("integers beyond 2^53 rounded to float64",)
    return ()


def _array(value: Any) -> Array:
    if is_from(value, "numpy.ma", "MaskedArray") and value.dtype.kind in "biuf":
        value = value.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(value)
    except ValueError:
        lengths = [np.size(row) for row in value]
        row = next((row for row, length in enumerate(lengths) if length != lengths[0]), 0)
        message = (
            f"the rows differ in length: row 1 has {lengths[0]} entries, row {row + 1} has {lengths[row]}"
        )
        raise InputError(message, "matrix") from None
    if array.ndim == 0:
        raise InputError(
            f"the data is of type {type(value).__name__}, not a matrix, a table or a path", "data"
        )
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
