"""A Schur complement that is a narrow band in some order of the unknowns, as for a chain of small blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from harness.arrays import Array

LEAST_UNKNOWNS = 300
WIDEST = 1 / 8  # of the unknowns


@dataclass(frozen=True, eq=False)
class Banding:
    """The entries `sources` of the flat M go to `targets` in LAPACK's storage of a band of this `width`.

    There the unknowns are in this `order`.
    """

    order: Array
    width: int
    sources: Array
    targets: tuple[Array, Array]

    @classmethod
    def of(cls, owner: Array, block: Array, count: int) -> Self | None:
        """Take the matrix and the block of each entry. Two unknowns meet in M only if they share a block."""
        if count < LEAST_UNKNOWNS or not len(block) or block.min() == block.max():
            return None
        incidence = sparse.csr_array((np.ones(len(owner)), (owner, block)), (count, int(block.max()) + 1))
        if np.bincount(incidence.indices).max() > WIDEST * count:
            return None
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        pattern = incidence @ incidence.T
        order = reverse_cuthill_mckee(pattern, symmetric_mode=True)
        row, col = (each.astype(np.intp) for each in pattern.tocoo().coords)
        rank, places, is_lower = np.argsort(order), row * count + col, row >= col
        first, second = np.sort([rank[row[is_lower]], rank[col[is_lower]]], axis=0)
        width = int((second - first).max()) + 1
        targets = second - first, first
        return cls(order, width, places[is_lower], targets) if width <= WIDEST * count else None

    def solver(
        self, schur: Array, damping: float = 0.0, floor: float = 0.0
    ) -> Callable[[Array], Array] | None:
        """Return the function that solves with M; None unless all its pivots are above the floor."""
        band = np.zeros((self.width, len(self.order)), order="F")
        band[self.targets] = schur.take(self.sources)
        band[0] *= 1 + damping
        factor, failed = lapack.dpbtrf(band, 1, overwrite_ab=1)
        if failed or not factor[0].min() ** 2 > floor:
            return None

        def solve(residual: Array) -> Array:
            step = np.empty(len(residual))
            step[self.order] = lapack.dpbtrs(factor, residual[self.order], 1)[0]
            return step

        return solve
