"""Newton steps in y, within the equations B'y = f and without the matrices that follow from others."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack, qr, solve_triangular

from harness.arrays import Array
from harness.solvers.interior.banding import Banding

DEPENDENT = 1e-13  # a smaller pivot of a Gram matrix with a unit diagonal is rounding error
INCONSISTENT = 1e-9  # a larger relative residual of the dependent equations is not
MANY_DEPENDENT = 10
DAMPINGS = (0.0, 1e-15, 1e-14, 1e-12, 1e-10, 1e-8)  # of the diagonal, once rounding has made M indefinite


class Unknowns:
    """y = `start` + Nz, where z is y on the kept places, and the pivots of B follow from it.

    `contradiction` is a w with Bw = 0 and f'w < 0, if there is one.
    """

    def __init__(self, free: Array, free_cost: Array, banding: Banding | None = None) -> None:
        count, self._equations = free.shape
        self._banding = None if self._equations else banding
        self.start = np.zeros(count)
        self.contradiction: Array | None = None
        self._kept, self._pivots = np.arange(count), np.zeros(0, int)
        self._independent: Array | None = None
        self._damped, self._is_renumbered = 0, False
        self.by_gram: Callable[[Array], Array] = np.zeros_like
        if not self._equations:
            return
        sizes = np.abs(free).max(axis=0, initial=0.0)
        self._sizes = sizes = np.where(sizes > 0, sizes, 1.0)
        basis, triangle, order = qr((free / sizes).T, mode="economic", pivoting=True, check_finite=False)
        rank = np.count_nonzero(np.abs(triangle.diagonal()) > DEPENDENT * np.abs(triangle).max(initial=0.0))
        self._basis, self._triangle = basis[:, :rank], triangle[:rank, :rank]
        self._pivots, self._kept = order[:rank], order[rank:]
        self._weights = solve_triangular(self._triangle, triangle[:rank, rank:])
        target = free_cost / sizes
        self.start[self._pivots] = solve_triangular(self._triangle, self._basis.T @ target)
        missed = target - self._basis @ (self._basis.T @ target)
        if np.linalg.norm(missed) > INCONSISTENT * np.linalg.norm(target):
            self.contradiction = -missed / sizes

    def without_cost(self) -> Self:
        """Return the unknowns of a new path, with f = 0."""
        other = copy(self)
        other.start, other.contradiction, other._damped = np.zeros_like(self.start), None, 0
        return other

    @property
    def may_be_rough(self) -> bool:
        return not self._equations and self._independent is None and self._banding is None

    def reduced(self, values: Array) -> Array:
        """Return N' times a vector or a matrix: what no w can make up for."""
        return values[self._kept] - self._weights.T @ values[self._pivots] if self._equations else values

    def expanded(self, z: Array) -> Array:
        if not self._equations:
            return z
        y = np.empty(len(self.start))
        y[self._kept], y[self._pivots] = z, -(self._weights @ z)
        return y

    def free_part(self, residual: Array) -> Array:
        """Return the w for which Bw is this residual, at the pivots."""
        if not self._equations:
            return np.zeros(0)
        shares = solve_triangular(self._triangle, residual[self._pivots], trans="T", check_finite=False)
        return np.asarray(self._basis @ shares / self._sizes)

    def _restricted(self, schur: Array) -> Array:
        if self._equations:
            schur = self.reduced(self.reduced(_whole(schur)).T)
        if (own := self._independent) is None or self._is_renumbered:
            return schur
        return np.asarray(_whole(schur)[own][:, own])

    def renumbering(self) -> Array | None:
        """Return each matrix's place among the independent ones, or -1, if M had better be formed of those.

        From then on, `solver` takes that M.
        """
        own, count = self._independent, len(self.start)
        if self._equations or own is None or not 0 < len(own) <= count - MANY_DEPENDENT:
            return None
        numbers, self._is_renumbered = np.full(count, -1), True
        numbers[own] = np.arange(len(own))
        return numbers

    def drop_dependent(self, gram: Array, rhs: Array) -> Array | None:
        """Leave out the unknowns whose matrices follow from others, and set the solver `by_gram`.

        If their equations do not, return a y with sum y_i A_i = 0 and b'y > 0.
        """
        floor, gram = DEPENDENT * gram.diagonal().max(initial=0.0), self._restricted(gram)
        if not len(gram):
            return None
        if self._banding is not None and (solve := self._banding.solver(gram, floor=floor)) is not None:
            self.by_gram = solve
            return None
        self._banding = None
        factor, failed = lapack.dpotrf(gram.T, 0, 0, 0)
        if not failed and factor.diagonal().min() ** 2 > floor:
            self.by_gram = self._solver(factor, None)
            return None
        gram = _whole(gram)
        factor, order, rank, _ = lapack.dpstrf(gram, floor)
        rank *= gram.diagonal().max() > floor
        own, others, rhs = order[:rank] - 1, order[rank:] - 1, self.reduced(rhs)
        self._independent = np.sort(own)  # so that matrices of one kind stay together
        self.by_gram = self._solver(np.asfortranarray(factor[:rank, :rank]), own) if rank else np.zeros_like
        weights = solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
        ray = np.empty(len(gram))
        ray[others] = rhs[others] - weights.T @ rhs[own]
        ray[own] = -weights @ ray[others]
        return (
            self.expanded(ray) if np.linalg.norm(ray[others]) > INCONSISTENT * np.linalg.norm(rhs) else None
        )

    def solver(self, schur: Callable[[], Array]) -> Callable[[Array], Array]:
        """Return the function from r to the step Nz with N'MNz = N'r. `schur` forms M's lower triangle.

        Once rounding has made M indefinite, it is damped from then on.
        """
        while (solve := self._factored(self._restricted(schur()), DAMPINGS[self._damped])) is None:
            if (damped := self._damped + 1) == len(DAMPINGS):
                raise np.linalg.LinAlgError
            self._damped = damped
        return solve

    def _factored(self, matrix: Array, damping: float) -> Callable[[Array], Array] | None:
        if not len(matrix):
            return np.zeros_like
        if self._banding is not None:
            return self._banding.solver(matrix, damping)
        if damping:
            matrix.flat[:: len(matrix) + 1] *= 1 + damping
        factor, failed = lapack.dpotrf(matrix.T, 0, 0, 1)
        return None if failed else self._solver(factor, self._independent)

    def rough_solver(self, schur: Array) -> Callable[[Array], Array] | None:
        """The same for free unknowns and an M in single precision; None if it cannot be factored."""
        factor, failed = lapack.spotrf(schur.T, 0, 0, 1)
        if failed:
            return None
        return lambda residual: (
            _substituted(factor, residual / (unit := np.abs(residual).max() or 1.0)) * unit
        )

    def _solver(self, factor: Array, own: Array | None) -> Callable[[Array], Array]:
        def solve(residual: Array) -> Array:
            if own is None:
                return self.expanded(_substituted(factor, self.reduced(residual)))
            z = np.zeros(len(self._kept))
            z[own] = _substituted(factor, self.reduced(residual)[own])
            return self.expanded(z)

        return solve


def _substituted(factor: Array, vector: Array) -> Array:
    """Solve with U'U. For one vector, two calls of BLAS are quicker than LAPACK's one."""
    substitute = blas.dtrsv if factor.itemsize == 8 else blas.strsv
    return np.asarray(substitute(factor, substitute(factor, vector, 1, 0, 0, 1)), float)


def _whole(lower: Array) -> Array:
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)
