"""Refuse a Q that is plainly not convex: its stationary points prove nothing."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from harness.arrays import Sparse
from harness.errors import InputError
from harness.proof.tree import Sense

ROUNDING = 2.0**-46  # 64 ulp
DENSE_SHARE = 0.1
SMALL_ORDER, SPARSE_ROW = 5000, 8  # up to this order, more entries a row than this fill a sparse factor


def require_convex(hessian: Sparse, names: Sequence[str], sense: Sense) -> None:
    """Take Q for a minimisation, and -Q for a maximisation.

    It is scaled to a unit diagonal, so that units do not matter. If it falls short by rounding alone, the
    proof of the bound decides.
    """
    diagonal = hessian.diagonal()
    flat = (diagonal <= 0) & (abs(hessian).sum(axis=1) > 0)
    if flat.any():
        index = int(np.argmax(flat))
        but = ", but its row is not zero" if diagonal[index] == 0 else ""
        raise _refusal(
            f"its diagonal entry for {names[index]} is {-sense * diagonal[index] + 0.0:g}{but}", sense
        )
    curved = np.flatnonzero(diagonal)
    roots = sparse.diags_array(1 / np.sqrt(diagonal[curved]))
    unit = roots @ hessian[curved][:, curved] @ roots
    shift = ROUNDING * abs(unit).sum(axis=1).max()
    failed = _first_bad_pivot(unit + shift * sparse.eye_array(len(curved)))
    if failed is not None:
        way = "downwards" if sense is Sense.MINIMIZE else "upwards"
        raise _refusal(f"it curves {way} along a direction that involves {names[curved[failed]]}", sense)


def _first_bad_pivot(matrix: Sparse) -> int | None:
    """Return where a Cholesky factorisation breaks down, if it does."""
    size = matrix.shape[0]
    if (
        matrix.nnz
        > (min(SPARSE_ROW, DENSE_SHARE * size) if size <= SMALL_ORDER else DENSE_SHARE * size) * size
    ):
        from scipy.linalg.lapack import dpotrf

        order = int(dpotrf(matrix.toarray())[1])
        return order - 1 if order else None
    import qdldl

    _, pivots, permutation = qdldl.Solver(sparse.csc_matrix(matrix)).factors()
    return None if (pivots > 0).all() else int(permutation[np.argmin(pivots > 0)])


def _refusal(reason: str, sense: Sense) -> InputError:
    sign = "positive" if sense is Sense.MINIMIZE else "negative"
    return InputError(
        f"Q is not {sign} semidefinite: {reason}. The program is not convex, and `qp` takes convex ones",
        "data",
    )
