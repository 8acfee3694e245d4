"""Column means and deviations, without a copy of the matrix."""

import sys

import numpy as np

from harness.arrays import Array, Sparse

BLOCK_ENTRIES = 2**17  # a block and its temporaries stay in the processor's cache
LEAST_BLOCK_ROWS = 16
NEARLY_CONSTANT = 2.0**-20  # far above the relative error of a plain mean, which is at most rows x 2^-53
ROUNDINGS = 8  # a column whose range is at most so many epsilons of its mean is constant but for rounding


def plain_means(matrix: Array | Sparse) -> Array:
    """Return the column means in one pass. A NaN or an infinity in a column makes its mean not finite."""
    with np.errstate(all="ignore"):
        means: Array = (np.ones(matrix.shape[0]) @ matrix) / matrix.shape[0]
    return means


def refined_means(matrix: Array | Sparse, means: Array) -> Array:
    """Where a mean is close to the column's first entry a, return a + mean(column - a) instead.

    That is exact for a constant column, and keeps the small spread of one with a large offset.
    """
    first = matrix[0] if isinstance(matrix, np.ndarray) else matrix[:1].toarray()[0]
    close = np.flatnonzero(np.abs(means - first) < NEARLY_CONSTANT * np.abs(first))
    if not close.size:
        return means
    refined = means.copy()
    refined[close] = first[close] + _power_sums(matrix, close, first[close], 1.0, 1) / matrix.shape[0]
    return refined


def ranges(matrix: Array | Sparse) -> Array:
    widths = matrix.max(axis=0) - matrix.min(axis=0)
    return np.asarray(widths if isinstance(widths, np.ndarray) else widths.toarray())


def deviations(matrix: Array | Sparse, means: Array, epsilon: float = sys.float_info.epsilon) -> Array:
    """Return sqrt(sum (a - mean)^2 / (rows - 1)) for each column; 0 for one that varies by rounding alone.

    The squares are taken in units of the column's range, so that they neither overflow nor underflow.
    """
    units = ranges(matrix)
    varying = np.flatnonzero(units > ROUNDINGS * epsilon * np.abs(means))
    squares = _power_sums(matrix, varying, means[varying], units[varying], 2)
    result = np.zeros(matrix.shape[1])
    result[varying] = units[varying] * np.sqrt(squares / (matrix.shape[0] - 1))
    return result


def _power_sums(
    matrix: Array | Sparse, columns: Array, origins: Array, units: Array | float, power: int
) -> Array:
    """Return the sum of ((a - origin) / unit)^power down each of these columns."""
    sums = np.zeros(len(columns))
    if isinstance(matrix, np.ndarray):
        step = max(LEAST_BLOCK_ROWS, BLOCK_ENTRIES // max(1, matrix.shape[1]))
        for start in range(0, len(matrix), step):
            sums += (((matrix[start : start + step, columns] - origins) / units) ** power).sum(axis=0)
        return sums
    part = matrix[:, columns]
    units = np.broadcast_to(units, origins.shape)
    terms = ((part.data - origins[part.indices]) / units[part.indices]) ** power
    zeros = matrix.shape[0] - np.bincount(part.indices, minlength=len(columns))
    sums += np.bincount(part.indices, terms, len(columns)) + zeros * (-origins / units) ** power
    return sums
