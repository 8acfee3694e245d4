"""Projection onto the matrices of the Fantope that fix the given vectors."""

import numpy as np

from harness.arrays import Array
from harness.solvers.general.scaled import Scaled


class Fantope:
    def __init__(self, scaled: Scaled) -> None:
        self.scaled = scaled
        self.trace = scaled.k - scaled.fixed.shape[1]

    def project(self, matrix: Array) -> Array:
        """Return a factor F of the projection FF'."""
        fixed = self.scaled.fixed
        if self.trace <= 0:
            return fixed
        if fixed.size:
            matrix = self.scaled.deflated(matrix, -float(np.linalg.norm(matrix)) - 2)[0]
        values, vectors = np.linalg.eigh(matrix)
        weights = capped_simplex(values, self.trace)
        return np.hstack([fixed, vectors[:, weights > 0] * np.sqrt(weights[weights > 0])])


def capped_simplex(values: Array, total: int) -> Array:
    """Return clip(values - t, 0, 1) for the t at which it sums to `total`. `values` ascend."""
    values = (values - values[-total]).clip(-1.0, 2.0)
    corners = np.sort(np.concatenate([values - 1, values]))
    sums = (values - corners[:, None]).clip(0.0, 1.0).sum(axis=1)
    return np.asarray((values - np.interp(-total, -sums, corners)).clip(0.0, 1.0))
