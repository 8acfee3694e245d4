"""Program Y, min |A - X|_F^2 over rank X <= k, by the truncated SVD."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.forms.ball import power_of_two
from harness.problems.pca.krylov import few, misses_a_copy
from harness.problems.pca.matrix import row_blocks, times, transposed_times
from harness.proof.definite import magnitude_of
from harness.proof.rounding import TINY, gamma

BACKWARD_ERROR = 8  # LAPACK's singular values err by a modest multiple of (m + n) u |A|_2
DENSE_ENTRIES = 2**24  # a taller matrix is first reduced to its triangular factor, in blocks


@dataclass(frozen=True, eq=False)
class Truncated:
    """Singular vectors on the short side, with the leading k + 1 squared singular values.

    `optimum` encloses the sum of the first k. A partial SVD can miss a repeated value, so it has none.
    """

    basis: Array
    energies: Array
    optimum: tuple[float, float] | None = None


def truncated_svd(data: Dataset, k: int) -> Truncated:
    if data.layout is Layout.GRAM:
        values, vectors = np.linalg.eigh(data.stored())
        return _whole(data, vectors[:, ::-1], values[::-1], k)
    if few(k + 1, min(data.rows, data.cols)) and (found := _partial(data, k)):
        return found
    if data.rows < data.cols:
        _, singular, right = np.linalg.svd(_triangle(data.dense().T))
    else:
        _, singular, right = np.linalg.svd(_reduced(data))
    return _whole(data, right.T, singular**2, k)


def _triangle(tall: Array) -> Array:
    """Return R of A = QR, which has A's singular values and right vectors."""
    return np.asarray(np.linalg.qr(tall, mode="r"))


def _reduced(data: Dataset) -> Array:
    if data.rows * data.cols <= DENSE_ENTRIES:
        return _triangle(data.dense())
    pending: list[Array] = []
    for _, rows in row_blocks(data):
        pending.append(rows)
        if sum(map(len, pending)) >= 8 * data.cols:
            pending = [_triangle(np.concatenate(pending))]
    return _triangle(np.concatenate(pending))


def _whole(data: Dataset, vectors: Array, energies: Array, k: int) -> Truncated:
    total = float(energies[:k].sum())
    error = k * (gamma(BACKWARD_ERROR * (data.rows + data.cols + 4)) * magnitude_of(energies) + TINY)
    return Truncated(vectors[:, :k], energies[: k + 1], (total - error, total + error))


def _partial(data: Dataset, k: int) -> Truncated | None:
    """Return ARPACK's answer, or None where it breaks down, stalls or misses part of a tie."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, svds

    if isinstance(data.matrix, np.ndarray) and data.rows * data.cols <= DENSE_ENTRIES:
        data = Dataset(data.dense())
    rng, wide = np.random.default_rng(0), data.rows < data.cols
    unit = power_of_two(magnitude_of(times(data, rng.standard_normal(data.cols))))

    def forward(block: Array) -> Array:
        return times(data, block) / unit

    def backward(block: Array) -> Array:
        return transposed_times(data, block) / unit

    def squared(vector: Array) -> Array:
        return forward(backward(vector)) if wide else backward(forward(vector))

    operator = LinearOperator(data.matrix.shape, forward, backward, forward, float, backward)
    try:
        left, singular, right = svds(operator, k + 1, rng=rng, maxiter=min(data.matrix.shape) // 4)
    except ArpackError:
        return None
    order = np.argsort(-singular)
    vectors = left if wide else right.T
    if misses_a_copy(squared, singular**2, vectors, rng):
        return None
    return Truncated(vectors[:, order[:k]], (singular[order] * unit) ** 2)
