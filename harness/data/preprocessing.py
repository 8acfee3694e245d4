"""The keys `scale`, `gram` and `preprocess`."""

import sys
from dataclasses import replace

import numpy as np

from harness.data.dataset import Dataset, Layout
from harness.data.moments import deviations, plain_means, refined_means
from harness.data.selection import without_missing
from harness.data.source import Preprocess
from harness.data.wording import columns_titled
from harness.errors import InputError

ASYMMETRY_FROM_ROUNDING = 1e-12  # relative to sqrt(F_ii F_jj): NumPy's corrcoef is not exactly symmetric


def scaled(data: Dataset, factor: float) -> Dataset:
    if factor == 1:
        return data
    if data.layout is Layout.PROGRAM:
        from harness.data.programs import scaled_program

        return scaled_program(data, factor)
    entries = data.matrix if isinstance(data.matrix, np.ndarray) else data.matrix.data
    peak = float(np.abs(entries).max(initial=0.0, where=np.isfinite(entries)))
    if peak and not sys.float_info.min <= peak * factor <= sys.float_info.max:
        raise InputError(f"`scale` is {factor:g}, which takes the data out of float64's range", "scale")
    return replace(data, matrix=data.matrix * factor)


def declared_gram(data: Dataset) -> Dataset:
    if data.layout is Layout.PROGRAM:
        raise InputError("`gram` is for a symmetric matrix, but this is a program", "gram")
    if data.rows != data.cols:
        raise InputError(f"`gram` needs a square matrix, but this is {data.rows} x {data.cols}", "gram")
    return replace(data, layout=Layout.GRAM)


def symmetric(data: Dataset) -> Dataset:
    """Return F, averaged with F' if they differ by rounding alone; refuse any larger difference."""
    rows, cols = (data.matrix != data.matrix.T).nonzero()
    if not len(rows):
        return data
    above, below = data.matrix[rows, cols], data.matrix[cols, rows]
    roots = np.sqrt(np.abs(data.matrix.diagonal()))
    sizes = np.maximum(roots[rows] * roots[cols], np.abs(above))
    faults = np.flatnonzero(np.abs(above - below) > ASYMMETRY_FROM_ROUNDING * sizes)
    if faults.size:
        at = faults[0]
        row, col = rows[at] + 1, cols[at] + 1
        raise InputError(
            f"`gram` needs a symmetric matrix, but row {row}, column {col} is {float(above[at])} and "
            f"row {col}, column {row} is {float(below[at])}; drop `gram` if the rows are observations",
            "gram",
        )
    note = "F and its transpose differ by rounding, and were averaged"
    return replace(data, matrix=data.matrix / 2 + data.matrix.T / 2, notes=(*data.notes, note))


def preprocessed(data: Dataset, preprocess: Preprocess, drop_missing: bool) -> Dataset:
    """Check that every entry is finite and attach the means and scales; the means do the checking."""
    means = plain_means(data.matrix) if data.rows else np.zeros(data.cols)
    if not (np.isfinite(means).all() and np.isfinite(data.extras.get("labels", 0)).all()):
        data = without_missing(data, drop_missing)
        means = plain_means(data.matrix)
    if data.layout is Layout.GRAM:
        return symmetric(data)
    if preprocess is Preprocess.NONE:
        return data
    if data.layout is not Layout.TABLE:
        return replace(data, notes=(*data.notes, f"a {data.layout} is not preprocessed"))
    if not np.isfinite(means).all():
        columns = columns_titled(data.column_names, np.flatnonzero(~np.isfinite(means)).tolist())
        raise InputError(f"the sum of {columns} overflows float64; use a small `scale`", "data")
    centred = replace(data, means=refined_means(data.matrix, means))
    return centred if preprocess is Preprocess.CENTER else _standardized(centred)


def _standardized(data: Dataset) -> Dataset:
    if data.rows < 2:
        raise InputError("`standardize` needs at least two rows", "preprocess")
    assert data.means is not None
    with np.errstate(all="ignore"):
        scales = deviations(data.matrix, data.means)
    if not np.isfinite(scales).all():
        raise InputError("the columns' ranges overflow float64; use a small `scale`", "data")
    constant = np.flatnonzero(scales == 0)
    scales[constant] = 1.0
    note = f"constant {columns_titled(data.column_names, constant.tolist())} centred but not scaled"
    return replace(data, scales=scales, notes=(*data.notes, note) if constant.size else data.notes)
