"""Gram matrices with a bound on their rounding errors, which costs no second product."""

import numpy as np

from harness.arrays import Array, Sparse
from harness.proof.rounding import TINY, gamma, rounded_up

BLOCK = 768  # rows in one product: enough for BLAS to run at full speed, few enough for a small gamma
PREPROCESSING = 4  # each of a product's two factors was rounded twice: minus the mean, over the scale


def dense(matrix: Array, means: Array | None, scales: Array | None, *, wide: bool) -> tuple[Array, Array]:
    """Return the midpoint and radius of A'A or AA', summing blocks of the long side pairwise."""
    length, order = matrix.shape[::-1] if wide else matrix.shape
    block = max(BLOCK, 2 * order)

    def product(start: int, stop: int) -> tuple[Array, int]:
        if stop - start > block:
            middle = (start + stop) // 2
            (total, first), (rest, second) = product(start, middle), product(middle, stop)
            total += rest
            return total, max(first, second) + 1
        columns = slice(start, stop) if wide else slice(None)
        part = np.asarray(matrix[:, columns] if wide else matrix[start:stop], dtype=np.float64)
        if means is not None:
            part = part - means[columns]
        if scales is not None:
            part = part / scales[columns]
        return (part @ part.T if wide else part.T @ part), stop - start

    mid, roundings = product(0, length)
    return mid, _radius(mid, roundings, length)


def _radius(mid: Array, roundings: int, length: int) -> Array:
    """|error_ij| <= gamma |a_i|'|a_j| <= gamma |a_i| |a_j| by Cauchy-Schwarz, and |a_i|^2 is about F_ii."""
    count = roundings + PREPROCESSING
    norms = np.sqrt(rounded_up(mid.diagonal() + length * TINY, count))
    radius = np.outer(rounded_up(norms * gamma(count)), norms)
    radius += (length + 1) * TINY
    return radius


def sparse_part(
    matrix: Sparse, means: Array | None, scales: Array | None, *, wide: bool
) -> tuple[Sparse, Array | None]:
    """Return the scaled matrix, turned upright, and the means that are still to be subtracted.

    Columns that are more than half full are centred here: only they can have a mean much above their
    deviation, which would cancel later, and filling them at most doubles the memory.
    """
    from scipy.sparse import csr_array

    part = csr_array(matrix, dtype=np.float64, copy=True)
    part.sum_duplicates()
    if means is not None:
        full = np.bincount(part.indices, minlength=part.shape[1]) > part.shape[0] / 2
        if full.any():
            part = part - csr_array(np.ones((part.shape[0], 1))) @ csr_array((means * full)[None, :])
            means = np.where(full, 0.0, means)
    if scales is not None:
        part.data /= scales[part.indices]
    return (part.T.tocsr() if wide else part), means


def _fullest_column(tall: Sparse) -> int:
    return int(np.bincount(tall.indices).max(initial=0))


def sparse(tall: Sparse) -> tuple[Array, Array]:
    mid = (tall.T @ tall).toarray()
    return mid, _radius(mid, _fullest_column(tall), tall.shape[0])


def sparse_sums(tall: Sparse, weights: Array) -> tuple[Array, Array]:
    """Return the midpoint and radius of C'a, where a = `weights` was rounded once."""
    count = _fullest_column(tall) + PREPROCESSING
    return tall.T @ weights, rounded_up(gamma(count) * (abs(tall).T @ (np.abs(weights) + TINY)), count)
