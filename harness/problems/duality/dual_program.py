"""The dual of an LP or QP as a program of its own, for the route `dual`."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from harness.arrays import Array, Sparse
from harness.forms.quadratic import Polyhedron, Quadratic

MOST_FACTORISED = 2000


@dataclass(frozen=True, eq=False)
class DualProgram:
    """The dual as a minimisation in (w, a variable for each limit). `split` sends the latter to y.

    Its rows are the equation Qw + c + C'y = 0, whose multipliers are -x.
    """

    form: Quadratic
    split: Sparse

    @classmethod
    def of(cls, primal: Quadratic) -> "DualProgram":
        region = primal.region
        fixed = region.lower == region.upper
        above, below = (
            np.flatnonzero(np.isfinite(region.upper)),
            np.flatnonzero(np.isfinite(region.lower) & ~fixed),
        )
        owners, signs = np.concatenate([above, below]), np.repeat([1.0, -1.0], [len(above), len(below)])
        split = sparse.csr_array((signs, (owners, np.arange(len(owners)))), shape=(len(fixed), len(owners)))
        square = sparse.csr_array((region.cols, region.cols)) if primal.hessian is None else primal.hessian
        curved = _spanning(square)
        if not len(curved) + len(owners):
            curved = np.zeros(1, int)  # a solver needs a variable
        adjoint = sparse.hstack([region.transpose, sparse.eye_array(region.cols)], format="csr")
        matrix = sparse.hstack([square[:, curved], adjoint @ split], format="csr")
        least = np.append(np.full(len(curved), -np.inf), np.where(fixed[owners], -np.inf, 0.0))
        feasible = Polyhedron(
            matrix, np.append(-primal.cost, least), np.append(-primal.cost, np.full(len(least), np.inf))
        )
        cost = np.concatenate([np.zeros(len(curved)), region.upper[above], -region.lower[below]])
        hessian = None
        if primal.hessian is not None:
            hessian = square[curved][:, curved]
            hessian.resize(len(cost), len(cost))
        return cls(Quadratic(feasible, cost, hessian, -primal.constant), split)

    def multipliers(self, point: Array) -> Array:
        """Return the primal's multipliers from this program's point."""
        return np.asarray(self.split @ point[len(point) - self.split.shape[1] :])


def _spanning(hessian: Sparse) -> Array:
    """Return columns of Q that span its range. On more, w is not unique, which stops active-set solvers."""
    diagonal = hessian.diagonal()
    curved = np.flatnonzero(diagonal)
    if hessian.nnz == len(curved) or len(curved) > MOST_FACTORISED:
        return curved
    roots = np.sqrt(diagonal[curved])
    _, pivots, rank, _ = dpstrf(hessian[curved][:, curved].toarray() / np.outer(roots, roots))
    return np.sort(curved[pivots[:rank] - 1])
