"""Projection onto the matrices of the Fantope that fix the given vectors.

The projection keeps only a few leading eigenvectors, and successive matrices differ little. So those vectors
are tracked: a vector with Ritz value w and residual r gains Q (w - L)^-1 Q'r, where Q and L are the other
eigenvectors and eigenvalues at the last full decomposition. Stale Q and L only slow the correction down.
"""

import numpy as np

from harness.arrays import Array
from harness.solvers.general.scaled import Scaled

SMALLEST_TRACKED_ORDER = 32  # below it, a full decomposition is as quick
SPARE_VECTORS = 6  # tracked beyond the projection's rank, so that the rank can grow
PASSES = 3  # corrections tried before a full decomposition
LEAST_GAP = 1e-12
SUM_ERROR = 1e-13  # keeps rounding from carrying the search across a stretch where the sum is constant


class FantopeProjection:
    def __init__(self, scaled: Scaled) -> None:
        self.scaled, self.fixed = scaled, scaled.fixed
        self.trace = scaled.k - self.fixed.shape[1]
        self.tracking = False

    def forget(self) -> None:
        """Make the next projection exact, in case a leading eigenvector has escaped the tracked ones."""
        self.tracking = False

    def stretch(self, ratio: float) -> None:
        """Expect the untracked eigenvalues to lie `ratio` times as far below the others."""
        if self.tracking:
            self.depths *= ratio

    def project(self, matrix: Array, tolerance: float) -> Array:
        """Return a feasible matrix within about `tolerance` of the projection."""
        if self.trace <= 0:
            return self.fixed @ self.fixed.T
        weights = self.track(matrix, tolerance) if self.tracking else None
        if weights is None:
            weights = self.decompose(matrix)
        rank = np.count_nonzero(weights)
        vectors = self.basis[:, -rank:]
        left = np.concatenate([self.fixed, vectors * weights[-rank:]], axis=1)
        return np.asarray(np.dot(left, np.concatenate([self.fixed, vectors], axis=1).T))

    def decompose(self, matrix: Array) -> Array:
        order, count = self.fixed.shape
        if count:
            matrix = self.scaled.deflated(matrix, -float(np.linalg.norm(matrix)) - 2)[0]
        values, self.basis = np.linalg.eigh(matrix)
        weights = capped_simplex(values[count:], self.trace)
        width = tracked_width(weights)
        self.tracking = order >= SMALLEST_TRACKED_ORDER and 2 * width <= order - count
        if self.tracking:
            self.rest, self.depths = np.empty((order, 0)), np.empty(0)
            self.narrow(self.basis[:, count:], values[count:], width)
        return weights

    def narrow(self, basis: Array, values: Array, width: int) -> None:
        """Track the last `width` columns. The others join the rest, with their depths below those."""
        self.rest = np.concatenate([self.rest, basis[:, :-width]], axis=1)
        self.depths = values[-width] - np.concatenate([values[0] - self.depths, values[:-width]])
        self.basis = basis[:, -width:].copy()

    def track(self, matrix: Array, tolerance: float) -> Array | None:
        """Improve the basis and return its weights, or None if only a full decomposition will do."""
        from scipy.linalg.lapack import dsygvd

        basis = self.basis
        image = matrix @ basis
        compressed = basis.T @ image
        values, residual = compressed.diagonal(), self.free_part(image - basis @ compressed)
        lengths = column_lengths(residual)
        for _ in range(PASSES):
            gaps = self.depths[:, None] + (values - values.min() + 2 * lengths + LEAST_GAP)
            basis = self.free_part(basis + self.rest @ (self.rest.T @ residual / gaps))
            image = matrix @ basis
            values, rotation, failed = dsygvd(basis.T @ image, basis.T @ basis)
            if failed:
                return None
            basis = basis @ rotation
            residual = self.free_part(image @ rotation - basis * values)
            lengths, weights = column_lengths(residual), capped_simplex(values, self.trace)
            if weights[1] > 0:
                return None
            errors = lengths * weights / (values - values[0] + LEAST_GAP)
            if errors @ errors <= tolerance * tolerance:
                self.basis, width = basis, tracked_width(weights)
                if 4 * width < 3 * len(weights):
                    self.narrow(basis, values, width)
                return weights
        return None

    def free_part(self, vectors: Array) -> Array:
        return vectors - np.dot(self.fixed, self.fixed.T @ vectors) if self.fixed.size else vectors


def tracked_width(weights: Array) -> int:
    return int(1.2 * np.count_nonzero(weights)) + SPARE_VECTORS


def column_lengths(matrix: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", matrix, matrix)))


def capped_simplex(values: Array, total: int) -> Array:
    """Return clip(values - t, 0, 1) for the t at which it sums to `total`. `values` ascend.

    As t falls, the sum's slope gains 1 at each value and loses 1 at one below it.
    """
    values = np.minimum(np.maximum(values - values[-total], -1.0), 2.0)
    corners = np.concatenate([-values, 1 - values])
    order = corners.argsort(kind="stable")
    corners, slopes = corners[order], np.where(order < len(values), 1.0, -1.0).cumsum()
    sums = (slopes[:-1] * (corners[1:] - corners[:-1])).cumsum()
    piece = sums[:-1].searchsorted(total * (1 - SUM_ERROR))
    shift = corners[piece + 1] - (sums[piece] - total) / slopes[piece]
    return np.asarray(np.minimum(np.maximum(values + shift, 0.0), 1.0))
