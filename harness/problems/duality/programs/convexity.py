"""Refuse a Q that is plainly not convex: its stationary points prove nothing."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.errors import InputError
from harness.proof.tree import Sense

ROUNDING = 2.0**-46  # 64 ulp
DENSE_SHARE = 0.1
SMALL_ORDER, SPARSE_ROW = 5000, 8  # up to this order, more entries a row than this fill a sparse factor


def require_convex(hessian: Sparse, names: Sequence[str], sense: Sense) -> None:
    """Take Q for a minimisation, and -Q for a maximisation, in CSR.

    It is scaled to a unit diagonal, so that units do not matter. If it falls short by rounding alone, the
    proof of the bound decides.
    """
    diagonal, stored = hessian.diagonal(), hessian.data != 0
    row = np.repeat(np.arange(len(diagonal)), np.diff(hessian.indptr))[stored]
    col, values = hessian.indices[stored], hessian.data[stored]
    if len(flat := row[diagonal[row] <= 0]):
        index = int(flat[0])
        but = ", but its row is not zero" if diagonal[index] == 0 else ""
        raise _refusal(
            f"its diagonal entry for {names[index]} is {-sense * diagonal[index] + 0.0:g}{but}", sense
        )
    curved, number = np.flatnonzero(diagonal), np.cumsum(diagonal != 0) - 1
    row, col, roots = number[row], number[col], np.sqrt(diagonal[curved])
    unit = values / roots[row] / roots[col]
    unit[row == col] += ROUNDING * np.bincount(row, np.abs(unit)).max()
    if (failed := _first_bad_pivot(row, col, unit, len(curved))) is not None:
        way = "downwards" if sense is Sense.MINIMIZE else "upwards"
        raise _refusal(f"it curves {way} along a direction that involves {names[curved[failed]]}", sense)


def _first_bad_pivot(row: Array, col: Array, values: Array, size: int) -> int | None:
    """Return where Cholesky's method breaks down on the matrix with these entries, if it does."""
    longest_sparse_row = min(SPARSE_ROW, DENSE_SHARE * size) if size <= SMALL_ORDER else DENSE_SHARE * size
    if len(values) > longest_sparse_row * size:
        from scipy.linalg.lapack import dpotrf

        matrix = np.zeros((size, size))
        matrix[row, col] = values
        order = int(dpotrf(matrix)[1])
        return order - 1 if order else None
    import qdldl

    _, pivots, permutation = qdldl.Solver(sparse.csc_matrix((values, (row, col)), (size, size))).factors()
    return None if (pivots > 0).all() else int(permutation[np.argmin(pivots > 0)])


def _refusal(reason: str, sense: Sense) -> InputError:
    sign = "positive" if sense is Sense.MINIMIZE else "negative"
    return InputError(
        f"Q is not {sign} semidefinite: {reason}. The program is not convex, and `qp` takes convex ones",
        "data",
    )
