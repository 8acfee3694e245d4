"""Facial reduction, where X or Z is singular at every feasible point.

If D = sum d_i A_i is semidefinite and b'd = 0, then DX = 0. A diagonal entry of Z that is always zero, or two
inequalities that are each other's negative, force those lines of Z to be zero. Points of the reduced pair are
lifted back, and the other matrix is made definite again by a multiple of the one that exposed the face, which
costs nothing.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.forms.solution import INFEASIBLE, SOLVED, UNBOUNDED, Claim
from harness.solvers.interior.blocks import Blocks
from harness.solvers.interior.path import CentralPath
from harness.solvers.interior.standard import Pair, Point, SymmetricEntries

NEGLIGIBLE = 1e-13  # relative to the terms that have cancelled
ROUNDING = 1e-15  # the answer's matrices are definite with this share of their diagonals to spare
FAR = 1e-6  # an earlier iterate that loses this share of the objective makes the claim `inaccurate`
STRAY = 1e-8  # of the largest entry: more in a line with a zero diagonal is no rounding error
MULTIPLES = [2.0**power for power in range(-4, 59)]  # of the exposing matrix, relative to the other


class Reduction(ABC):
    """The lines that are `kept` of a pair, and the `reduced` pair on them."""

    kept: Array
    reduced: Pair
    x_kernel: Sparse | None = None
    z_kernel: Sparse | None = None

    def __init__(self, pair: Pair, blocks: Blocks) -> None:
        self.pair, self.blocks = pair, blocks

    @abstractmethod
    def lift(self, point: Point, *, is_ray: bool = False) -> Point:
        """Take a point of the reduced pair, with its matrices in this pair's blocks."""

    def repaired(self, best: Point, other: Point) -> Point | None:
        """Return `best` with `other`'s lifted matrix, or None if rounding has made that one indefinite."""
        return best

    def lifted(self, path: CentralPath) -> CentralPath:
        row, col = path.blocks.lines()
        is_own = np.maximum(row, col) < len(self.kept)
        row, col = self.kept[row[is_own]], self.kept[col[is_own]]
        within = self.blocks.block[row] == self.blocks.block[col]
        sources, places = np.flatnonzero(is_own)[within], self.blocks.places(row[within], col[within])

        def lift(point: Point, *, is_ray: bool = False) -> Point:
            x, z = np.zeros((2, self.blocks.size))
            x[places], z[places] = point.x[sources], point.z[sources]
            return self.lift(replace(point, x=x, z=z), is_ray=is_ray)

        points = [cache(partial(lambda make: lift(make()), make)) for make in path.points]
        best = lift(path.best, is_ray=(is_ray := path.claim in INFEASIBLE or path.claim in UNBOUNDED))
        claim = path.claim
        if not is_ray and self.repaired(best, best) is None:
            repaired = next(filter(None, (self.repaired(best, make()) for make in points)), None)
            if claim in SOLVED and repaired is None:  # as when the other side is infeasible, with no ray
                claim = Claim.GAVE_UP
            elif claim in SOLVED and repaired is not None and self._is_far(repaired, best):
                claim = Claim.OPTIMAL_INACCURATE
            best = repaired or best
        kernels = self._joined(self.x_kernel, path.x_kernel), self._joined(self.z_kernel, path.z_kernel)
        return CentralPath(claim, self.blocks, best, list(points), *kernels)

    def _is_far(self, point: Point, best: Point) -> bool:
        pair, cost = self.pair, self.blocks.flat(self.pair.cost)
        own, other = [(cost @ each.x + pair.free_cost @ each.w, pair.rhs @ each.y) for each in (point, best)]
        return not np.allclose(own, other, rtol=FAR, atol=0.0)

    def _joined(self, own: Sparse | None, inner: Sparse | None) -> Sparse | None:
        if inner is None:
            return own
        placed = inner[:, : len(self.kept)] @ unit_rows(self.kept, self.pair.order)
        return placed if own is None else sparse.vstack([own, placed], format="csr")

    def _is_definite(self, flat: Array) -> bool:
        filled = self._filled(flat)
        return filled is not None and self.blocks.is_definite(filled, ROUNDING)

    def _filled(self, flat: Array, *others: Array) -> Array | None:
        """Fill the diagonal where all these have zeros on it; None if the rest of such a line is not zero."""
        if not (marks := self.blocks.on_zero_lines(flat, *others)).any():
            return flat
        size = np.abs(flat).max() or 1.0
        return flat + size * marks if np.abs(self.blocks.product(marks, flat)).max() <= STRAY * size else None

    def _multiple(self, flat: Array, exposing: Array) -> float:
        """Return twice a t for which flat + t exposing is definite; 0 if there is none."""
        if (filled := self._filled(flat, exposing)) is None:
            return 0.0
        unit = (np.abs(flat).max() or 1.0) / np.abs(exposing).max()
        found = bisect_left(
            MULTIPLES, True, key=lambda t: self.blocks.is_definite(filled + t * unit * exposing)
        )
        return float(2 * unit * MULTIPLES[found]) if found < len(MULTIPLES) else 0.0


class PrimalFace(Reduction):
    """X = V W V', where V spans what `kernel` takes to zero. Its rows are the identity at `pivots`.

    Only X is lifted.
    """

    def __init__(self, pair: Pair, blocks: Blocks, kernel: Sparse, pivots: Array) -> None:
        super().__init__(pair, blocks)
        self.x_kernel, self.kept = kernel, np.delete(np.arange(pair.order), pivots)
        number, line = (rest := kernel[:, self.kept].tocoo()).coords
        rows, cols = np.append(self.kept, pivots[number]), np.append(np.arange(len(self.kept)), line)
        values = np.append(np.ones(len(self.kept)), -rest.data)
        self._basis, self._transpose = np.zeros((2, blocks.size))
        self._basis[blocks.places(rows, self.kept[cols])] = values
        self._transpose[blocks.places(self.kept[cols], rows)] = values
        basis = sparse.csr_array((values, (rows, cols)), shape=(pair.order, len(self.kept)))
        matrices, cost = (_congruent(each, basis) for each in (pair.matrices, pair.cost))
        self.reduced = replace(pair, order=len(self.kept), matrices=matrices, cost=cost)

    def lift(self, point: Point, *, is_ray: bool = False) -> Point:
        product = self.blocks.product
        return replace(
            point, x=self.blocks.symmetrized(product(product(self._basis, point.x), self._transpose))
        )


class ExposedFace(PrimalFace):
    """The face of D = `exposing`. The matrices that `direction` combines into it are left out of the pair."""

    def __init__(
        self, pair: Pair, blocks: Blocks, kernel: Sparse, pivots: Array, direction: Array, exposing: Array
    ) -> None:
        super().__init__(pair, blocks, kernel, pivots)
        self._direction, self._exposing, self._cost = direction, exposing, blocks.flat(pair.cost)
        self._pivots = np.zeros(blocks.size)
        self._pivots[blocks.diagonal[pivots]] = 1.0
        self._corner = blocks.product(blocks.product(self._pivots, exposing), self._pivots)

    def lift(self, point: Point, *, is_ray: bool = False) -> Point:
        blocks, product, whole = self.blocks, self.blocks.product, self.pair.matrices.mirrored()
        terms = np.bincount(
            blocks.places(whole.row, whole.col), whole.value * point.y[whole.owner], blocks.size
        )
        z = (0.0 if is_ray else self._cost) - terms
        # In the basis of V and the pivots, D is zero but at the pivots, and its size swamps nothing.
        turned = product(product(self._transpose + self._pivots, z), self._basis + self._pivots)
        t = self._multiple(turned, self._corner)
        return replace(super().lift(point), y=point.y - t * self._direction, z=z + t * self._exposing)

    def repaired(self, best: Point, other: Point) -> Point | None:
        return replace(best, y=other.y, z=other.z) if self._is_definite(other.z) else None


class DualFace(Reduction):
    """The lines of Z on which the diagonal matrix `exposing` is positive are zero: equations on y."""

    def __init__(self, pair: Pair, blocks: Blocks, exposing: Array) -> None:
        super().__init__(pair, blocks)
        self._exposing, is_zero, order = np.zeros(blocks.size), exposing > 0, pair.order
        self._exposing[blocks.diagonal], self.kept = exposing, np.flatnonzero(~is_zero)
        self.z_kernel = unit_rows(np.flatnonzero(is_zero), order)
        number, lost, inner = np.cumsum(~is_zero) - 1, [], []
        for entries in (pair.matrices, pair.cost):
            is_lost = is_zero[entries.row] | is_zero[entries.col]
            lost.append(entries.where(is_lost))
            rest = entries.where(~is_lost)
            inner.append(replace(rest, row=number[rest.row], col=number[rest.col]))
        places, index = np.unique(np.concatenate([e.row * order + e.col for e in lost]), return_inverse=True)
        self._row, self._col = np.divmod(places, order)
        free, free_cost = np.zeros((len(pair.rhs), len(places))), np.zeros(len(places))
        free[lost[0].owner, index[: len(lost[0].value)]] = lost[0].value
        free_cost[index[len(lost[0].value) :]] = lost[1].value
        free, free_cost = np.hstack([pair.free, free]), np.append(pair.free_cost, free_cost)
        self.reduced = Pair(len(self.kept), inner[0], inner[1], pair.rhs, free, free_cost)

    def lift(self, point: Point, *, is_ray: bool = False) -> Point:
        w, entries = np.split(point.w, [len(self.pair.free_cost)])
        values = entries / np.where(self._row == self._col, 1.0, 2.0)
        x = point.x + self.blocks.flat(SymmetricEntries(0 * self._row, self._row, self._col, values))
        return Point(x + self._multiple(x, self._exposing) * self._exposing, w, point.y, point.z)

    def repaired(self, best: Point, other: Point) -> Point | None:
        return replace(best, x=other.x, w=other.w) if self._is_definite(other.x) else None


def unit_rows(lines: Array, order: int) -> Sparse:
    return sparse.csr_array((np.ones(len(lines)), lines, np.arange(len(lines) + 1)), (len(lines), order))


def summed(entries: SymmetricEntries, order: int) -> SymmetricEntries:
    """Add up the entries at each place, and drop those that cancel."""
    return _summed(entries, np.abs(entries.value), order)[0]


def _summed(entries: SymmetricEntries, sizes: Array, order: int) -> tuple[SymmetricEntries, Array]:
    """`sizes` are the sums of the absolute terms that the entries are made of. Return the new ones too."""
    places, index = np.unique(
        (entries.owner * order + entries.row) * order + entries.col, return_inverse=True
    )
    value, sizes = (np.bincount(index, each, len(places)) for each in (entries.value, sizes))
    (rest, col), kept = np.divmod(places, order), np.abs(value) > NEGLIGIBLE * sizes
    return SymmetricEntries(rest // order, rest % order, col, value).where(kept), sizes[kept]


def _congruent(entries: SymmetricEntries, basis: Sparse) -> SymmetricEntries:
    """Return the entries of V'AV for each matrix A. Summing AV first keeps the terms from multiplying."""
    entries = entries.mirrored()
    sizes = np.abs(entries.value)
    for is_last in (False, True):
        lengths = np.diff(basis.indptr)[entries.row]
        source = np.repeat(np.arange(len(lengths)), lengths)
        place = np.arange(len(source)) + (basis.indptr[entries.row] - np.cumsum(lengths) + lengths)[source]
        row, col = entries.col[source], basis.indices[place].astype(np.intp)
        kept = np.flatnonzero(row >= col) if is_last else slice(None)
        source, factors = source[kept], basis.data[place[kept]]
        terms = SymmetricEntries(entries.owner[source], row[kept], col[kept], entries.value[source] * factors)
        entries, sizes = _summed(terms, sizes[source] * np.abs(factors), basis.shape[0])
    return entries
