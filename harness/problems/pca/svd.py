"""Program Y, min |A - X|_F^2 over rank X <= k, by the truncated SVD."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.problems.pca.krylov import Operator, few, leading, product_with
from harness.problems.pca.matrix import times, transposed_times, upright_blocks
from harness.proof.definite import magnitude_of
from harness.proof.rounding import TINY, gamma

BACKWARD_ERROR = 8  # LAPACK's singular values err by a modest multiple of (m + n) u |A|_2
DENSE_ENTRIES = 2**23  # a larger matrix is taken in blocks along its long side
LONG, MANY_ENTRIES = 4, 2**16  # from this ratio of the sides and this size, A'A is much the quickest way
CLEAR_GAP = 1e-6  # of the largest energy; with less, squaring A would cost the subspace too many digits
MOST_WORK = 2e11  # m n^2 beyond which those digits are not worth a QR factorisation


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
        return _from_eigenvalues(data, data.stored(), k)
    short, long = sorted(data.matrix.shape)
    quick = None
    if few(k + 1, short):
        quick = _partial(data, k)
    elif long >= LONG * short and long * short >= MANY_ENTRIES:
        quick = _from_eigenvalues(data, _squared(data), k)
    if quick is not None:
        clear = k == short or quick.energies[k - 1] - quick.energies[k] > CLEAR_GAP * quick.energies[0]
        if clear or long * short**2 > MOST_WORK:
            return quick
    _, singular, right = np.linalg.svd(_reduced(data))
    return _whole(data, right.T, singular**2, k)


def _triangle(tall: Array) -> Array:
    """Return R of A = QR, which has A's singular values and right vectors."""
    return np.asarray(np.linalg.qr(tall, mode="r"))


def _reduced(data: Dataset) -> Array:
    """Return the triangular factor of A, or of A' if A is wide."""
    blocks = upright_blocks(data, DENSE_ENTRIES)
    triangle = _triangle(next(blocks))
    for rows in blocks:
        triangle = _triangle(np.concatenate([triangle, rows]))
    return triangle


def _squared(data: Dataset) -> Array:
    """Return A'A or AA', whichever is smaller, by other code than the SDP's cost."""
    return reduce(np.add, (rows.T @ rows for rows in upright_blocks(data, DENSE_ENTRIES)))


def _from_eigenvalues(data: Dataset, squared: Array, k: int) -> Truncated:
    values, vectors = np.linalg.eigh(squared)
    return _whole(data, vectors[:, ::-1], values[::-1], k)


def _whole(data: Dataset, vectors: Array, energies: Array, k: int) -> Truncated:
    total = float(energies[:k].sum())
    error = k * (gamma(BACKWARD_ERROR * (data.rows + data.cols + 4)) * magnitude_of(energies) + TINY)
    return Truncated(vectors[:, :k], energies[: k + 1], (total - error, total + error))


def _partial(data: Dataset, k: int) -> Truncated | None:
    """Do as `scipy.sparse.linalg.svds` does: Lanczos on A'A, then the SVD of A on the subspace found."""
    rng, wide = np.random.default_rng(0), data.rows < data.cols
    across, back = (transposed_times, times) if wide else (times, transposed_times)
    order = min(data.matrix.shape)
    if isinstance(data.matrix, np.ndarray):
        apply: Operator = product_with(_squared(data))
    else:
        unit = power_of_two(magnitude_of(across(data, rng.standard_normal(order))))

        def apply(vector: Array) -> Array:
            return back(data, across(data, vector) / unit) / unit

    if (span := leading(apply, order, k + 1, rng).vectors) is None:
        return None
    _, singular, right = np.linalg.svd(_triangle(across(data, span)))
    return Truncated(span @ right[:k].T, singular**2)
