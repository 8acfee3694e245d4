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

    Its rows are the equation Bw + c + C'y = 0, for the B of `_curvature`, whose multipliers are -x.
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
        image, hessian = _curvature(primal, least=0 if len(owners) else 1)  # a solver needs a variable
        adjoint = sparse.hstack([region.transpose, sparse.eye_array(region.cols)], format="csr")
        matrix = sparse.hstack([image, adjoint @ split], format="csr")
        least = np.append(np.full(image.shape[1], -np.inf), np.where(fixed[owners], -np.inf, 0.0))
        feasible = Polyhedron(
            matrix, np.append(-primal.cost, least), np.append(-primal.cost, np.full(len(least), np.inf))
        )
        cost = np.concatenate([np.zeros(image.shape[1]), region.upper[above], -region.lower[below]])
        if hessian is not None:
            hessian.resize(len(cost), len(cost))
        return cls(Quadratic(feasible, cost, hessian, -primal.constant), split)

    def multipliers(self, point: Array) -> Array:
        """Return the primal's multipliers from this program's point."""
        return np.asarray(self.split @ point[len(point) - self.split.shape[1] :])


def _curvature(primal: Quadratic, least: int) -> tuple[Sparse, Sparse | None]:
    """Return B and H with Q = B H^+ B', so that the dual's quadratic term is w'Hw / 2.

    With a pivoted Cholesky factor for B, H is the identity and w is unique. Q itself, which serves where it
    is diagonal or too large, squares the condition number, and a dense singular one stops some solvers.
    """
    square = primal.hessian
    if square is None or not len(curved := np.flatnonzero(square.diagonal())):
        return sparse.csr_array((primal.region.cols, least)), None
    block = square[curved][:, curved]
    if square.nnz == len(curved) or len(curved) > MOST_FACTORISED:
        return square[:, curved], block
    roots = np.sqrt(block.diagonal())
    factor, pivots, rank, _ = dpstrf(block.toarray() / np.outer(roots, roots), lower=True)
    image = np.zeros((primal.region.cols, rank))
    image[curved[pivots - 1]] = np.tril(factor)[:, :rank] * roots[pivots - 1, None]
    return sparse.csr_array(image), sparse.eye_array(rank, format="csr")
