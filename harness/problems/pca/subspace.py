"""The projection program, max tr(FP) over projections of rank k, by Rayleigh-Ritz on Krylov subspaces."""

import numpy as np

from harness.arrays import Array
from harness.problems.pca.krylov import Leading, few, leading, product_with


def dominant_subspace(gram: Array, k: int, rng: np.random.Generator) -> tuple[Array, int]:
    """Return an orthonormal basis, and the number of products with F.

    Where k is no small share of the order, the subspace is the whole space and one step is enough.
    """
    found = leading(product_with(gram), len(gram), k, rng) if few(k, len(gram)) else Leading(None, 0)
    if found.vectors is not None:
        return found.vectors, found.products
    return np.linalg.eigh(gram).eigenvectors[:, -k:], found.products + 1
