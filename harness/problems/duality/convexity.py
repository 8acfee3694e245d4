"""Refuse a Q that is not positive semidefinite: its stationary points prove nothing."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from harness.arrays import Sparse
from harness.errors import InputError
from harness.problems.duality.membership import ROUNDING

DENSE_SHARE = 0.1


def require_convex(hessian: Sparse, names: Sequence[str]) -> None:
    """Q is scaled to a unit diagonal, so that units do not matter, and may fall short by rounding alone."""
    diagonal = hessian.diagonal()
    flat = (diagonal <= 0) & (abs(hessian).sum(axis=1) > 0)
    if flat.any():
        index = int(np.argmax(flat))
        but = ", but its row is not zero" if diagonal[index] == 0 else ""
        raise _refusal(f"its diagonal entry for {names[index]} is {diagonal[index]:g}{but}")
    curved = np.flatnonzero(diagonal)
    roots = sparse.diags_array(1 / np.sqrt(diagonal[curved]))
    unit = roots @ hessian[curved][:, curved] @ roots
    shift = ROUNDING * abs(unit).sum(axis=1).max()
    failed = _first_bad_pivot(unit + shift * sparse.eye_array(len(curved)))
    if failed is not None:
        raise _refusal(f"it curves downwards along a direction that involves {names[curved[failed]]}")


def _first_bad_pivot(matrix: Sparse) -> int | None:
    """Return where a Cholesky factorisation breaks down, if it does."""
    if matrix.nnz > DENSE_SHARE * matrix.shape[0] ** 2:
        from scipy.linalg.lapack import dpotrf

        order = int(dpotrf(matrix.toarray())[1])
        return order - 1 if order else None
    import qdldl

    _, pivots, permutation = qdldl.Solver(sparse.csc_matrix(matrix)).factors()
    return None if (pivots > 0).all() else int(permutation[np.argmin(pivots > 0)])


def _refusal(reason: str) -> InputError:
    return InputError(
        f"Q is not positive semidefinite: {reason}. The program is not convex, and `qp` takes convex ones",
        "data",
    )
