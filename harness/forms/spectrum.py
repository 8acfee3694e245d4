"""Approximate spectra of symmetric matrices, for rounding, scaling and scoring; never for proofs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array

SMALL_ORDER = 96  # up to here a full decomposition is quicker than anything clever
POWER_STEPS = 10
MANY_DIRECTIONS = 100  # beyond which a projection is factored more quickly than sketched
SKETCH_EXTRA = 4
PROBES = 8
SKETCH_REMAINDER, PROJECTION_REMAINDER = 1e-11, 2e-10


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A raw point with its eigenpairs, the largest first. Those left out have eigenvalue zero."""

    matrix: Array
    values: Array
    vectors: Array


def spectrum_of(point: Array, k: int) -> Spectrum:
    """Decompose a point of the Fantope; one of rank about k needs only its range."""
    order = len(point)
    if order > SMALL_ORDER and k > MANY_DIRECTIONS and (found := _as_projection(point, k)) is not None:
        return found
    for width in _sketch_widths(order, k):
        span = np.linalg.qr(point @ np.random.default_rng(0).standard_normal((order, width))).Q
        values, rotation = np.linalg.eigh(span.T @ (point @ span))
        found = Spectrum(point, values[::-1], span @ rotation[:, ::-1])
        if _remainder(found) <= SKETCH_REMAINDER:
            return found
    values, vectors = np.linalg.eigh(point)
    return Spectrum(point, values[::-1], vectors[:, ::-1])


def _sketch_widths(order: int, k: int) -> Iterator[int]:
    """At a tie the rank exceeds k, so wider sketches follow while they are cheap."""
    width = k + SKETCH_EXTRA
    if order > SMALL_ORDER and 3 * width < 2 * order:
        yield width
    while order > SMALL_ORDER and 16 * (width := 3 * width) < order:
        yield width


def _as_projection(point: Array, k: int) -> Spectrum | None:
    """A projection's pivoted Cholesky factor has orthonormal columns. Return None if it is none of rank k."""
    from scipy.linalg.lapack import dpstrf

    if abs(np.vdot(point, point) - k) > k * SKETCH_REMAINDER:
        return None
    triangle, pivots, rank, _ = dpstrf(point.T, tol=0.5 / len(point), lower=1)
    if rank != k:
        return None
    factor = np.empty((len(point), k))
    factor[pivots - 1] = np.tril(triangle[:, :k])
    factor -= factor @ ((factor.T @ factor - np.eye(k)) / 2)  # the pivots have magnified the point's errors
    found = Spectrum(point, np.ones(k), factor)
    return found if _remainder(found) <= PROJECTION_REMAINDER else None


def _remainder(found: Spectrum) -> float:
    """Estimate the Frobenius norm of what the eigenpairs leave of the matrix."""
    probes = np.random.default_rng(1).standard_normal((len(found.matrix), PROBES)) / PROBES**0.5
    explained = found.vectors @ (found.values[:, None] * (found.vectors.T @ probes))
    return float(np.linalg.norm(found.matrix @ probes - explained))


def leading_vectors(matrix: Array, k: int) -> Array:
    order = len(matrix)
    if order > SMALL_ORDER and 4 * k < order:
        from scipy.linalg import eigh

        vectors: Array = eigh(matrix, subset_by_index=(order - k, order - 1), check_finite=False)[1]
        if vectors.shape[1] == k:  # LAPACK's bisection can return too few inside a tight cluster
            return vectors
    return np.linalg.eigh(matrix).eigenvectors[:, -k:]


def singular_value(matrix: Array, k: int) -> float:
    """Return singular value number k, from the largest; above SMALL_ORDER, by the block power method."""
    if len(matrix) <= SMALL_ORDER:
        return float(np.sort(np.abs(np.linalg.eigvalsh(matrix)))[-k])
    block = np.random.default_rng(0).standard_normal((len(matrix), k))
    for _ in range(POWER_STEPS):
        block, triangle = np.linalg.qr(matrix @ block)
    return float(np.abs(triangle.diagonal()).min())


def spectral_norm(matrix: Array) -> float:
    """Return |matrix|_2; above SMALL_ORDER, an estimate from below by the power method."""
    if len(matrix) <= SMALL_ORDER:
        return float(np.abs(np.linalg.eigvalsh(matrix)).max())
    vector, norm = np.random.default_rng(0).standard_normal(len(matrix)), 0.0
    for _ in range(POWER_STEPS):
        vector = matrix @ (vector / np.linalg.norm(vector))
        if not vector.any():
            return 0.0
        unit = power_of_two(float(np.abs(vector).max()))
        vector /= unit
        norm = float(np.linalg.norm(vector)) * unit
    return norm
