"""The projection program, max tr(FP) over projections of rank k, by iteration over subspaces."""

import numpy as np

from harness.arrays import Array


def dominant_subspace(gram: Array, k: int, rng: np.random.Generator) -> tuple[Array, int]:
    return np.linalg.eigh(gram).eigenvectors[:, -k:], 1
