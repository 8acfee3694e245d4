"""The range of data whose optimum float64 can hold, with room below it for the rounding errors."""

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError

SMALLEST, LARGEST = 1e-286, 1e302  # of an objective; a table enters it squared
SAMPLE_ENTRIES = 4096


def require_representable(data: Dataset) -> None:
    """Refuse data, other than zero, whose objective would overflow or underflow."""
    squared = data.layout is Layout.TABLE
    entries = data.matrix if isinstance(data.matrix, np.ndarray) else data.matrix.data
    entries = entries.ravel(order="K")
    with np.errstate(over="ignore", under="ignore"):
        total = float(entries @ entries if squared else np.abs(entries).sum())
    cure = "rescale it (`scale`) or use `preprocess: standardize`"
    if data.scales is None and not total <= LARGEST:
        raise InputError(f"{data.name} is too large: its optimum would overflow float64; {cure}", key="data")
    least = SMALLEST**0.5 if squared else SMALLEST
    if data.scales is None and 0 < _magnitude(data, entries, least) < least:
        raise InputError(f"{data.name} is too small: its optimum would underflow float64; {cure}", key="data")


def _magnitude(data: Dataset, entries: Array, enough: float) -> float:
    """Return the largest centred entry in magnitude, or any that reaches `enough`."""
    if not isinstance(data.matrix, np.ndarray):
        return float(np.abs(entries).max(initial=0.0))
    largest, step = 0.0, max(1, SAMPLE_ENTRIES // max(data.cols, 1))
    for start in range(0, data.rows, step):
        block = data.matrix[start : start + step] - (0.0 if data.means is None else data.means)
        largest = max(largest, float(np.abs(block).max(initial=0.0)))
        if largest >= enough:
            break
    return largest
