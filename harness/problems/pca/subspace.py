"""The projection program, max tr(FP) over projections of rank k, by Rayleigh-Ritz on Krylov subspaces."""

import numpy as np

from harness.arrays import Array
from harness.problems.pca.krylov import few, misses_a_copy
from harness.proof.definite import magnitude_of, root_of_scale


def dominant_subspace(gram: Array, k: int, rng: np.random.Generator) -> tuple[Array, int]:
    """Return an orthonormal basis, and the number of products with F that ARPACK asked for.

    Where k is no small share of the order, the subspace is the whole space and one step is enough.
    """
    order, products = len(gram), 0
    if few(k, order):
        from scipy.linalg.blas import dsymv
        from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

        inverse = root_of_scale(magnitude_of(gram.diagonal())) ** -2

        def apply(vector: Array) -> Array:
            nonlocal products
            products += 1
            return np.asarray(dsymv(inverse, gram.T, vector))

        operator = LinearOperator(gram.shape, apply, dtype=float)
        try:
            values, basis = eigsh(operator, k, which="LA", v0=rng.standard_normal(order), maxiter=order // 4)
        except ArpackError:
            pass  # it breaks down on a zero matrix, and stalls inside a tight cluster
        else:
            if not misses_a_copy(apply, values, basis, rng):
                return basis, products
    return np.linalg.eigh(gram).eigenvectors[:, -k:], products + 1
