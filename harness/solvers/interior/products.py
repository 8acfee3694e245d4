"""Symmetric matrices as short sums of outer products uv', for the Schur complement.

An entry gives one product of unit vectors, or two if it is off the diagonal. A matrix with entries in few
lines needs only two products for each of those lines, one on a small support needs one for each line of the
support, and one of low rank as many as its rank.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.solvers.interior.standard import SymmetricEntries

FEW_ENTRIES = 3  # in a matrix or a line; so few are left as they are
MOST_RANK = 8
RANK_TOLERANCE = 2.0**-50  # a relative error of the size that rounding makes in the Schur complement anyway


@dataclass(frozen=True, eq=False)
class Products:
    """Product p is weight[p] uv' in matrix `owner[p]`, for the vectors number `left[p]` and `right[p]`.

    The unit vectors of this `order` come first, and then the rows of `vectors`.
    """

    owner: Array
    left: Array
    right: Array
    weight: Array
    order: int
    vectors: Sparse | None

    def where(self, kept: Array) -> "Products":
        owner, left, right, weight = (each[kept] for each in (self.owner, self.left, self.right, self.weight))
        return Products(owner, left, right, weight, self.order, self.vectors)


class _Builder:
    def __init__(self, order: int) -> None:
        self.order = self.size = order
        self._products: list[tuple[Array, ...]] = []
        self._vectors: list[tuple[Array, Array, Array]] = []

    def vectors(self, number: Array, place: Array, value: Array) -> tuple[Array, Array]:
        """Add the vectors that have these entries. Return the distinct numbers, and the vectors' own."""
        distinct, index = np.unique(number, return_inverse=True)
        self._vectors.append((index + self.size - self.order, place, value))
        self.size += len(distinct)
        return distinct, np.arange(self.size - len(distinct), self.size)

    def add(self, owner: Array, left: Array, right: Array, weight: Array | float = 1.0) -> None:
        self._products.append((owner, left, right, np.broadcast_to(weight, owner.shape)))

    def products(self) -> Products:
        vectors = None
        if self.size > self.order:
            row, col, value = map(np.concatenate, zip(*self._vectors, strict=True))
            vectors = sparse.csr_array((value, (row, col)), shape=(self.size - self.order, self.order))
        owner, left, right, weight = map(np.concatenate, zip(*self._products, strict=True))
        return Products(owner, left, right, weight, self.order, vectors)


def as_products(entries: SymmetricEntries, order: int) -> Products:
    builder = _Builder(order)
    if np.bincount(entries.owner).max() > FEW_ENTRIES:
        entries = _by_lines(builder, _by_rank(builder, entries))
    whole = entries.mirrored()
    builder.add(whole.owner, whole.row, whole.col, whole.value)
    return builder.products()


def _by_rank(builder: _Builder, entries: SymmetricEntries) -> SymmetricEntries:
    """Take the large matrices that are full on their support and of low rank. Return the other entries."""
    lengths = np.bincount(entries.owner)
    support = np.bincount(entries.owner[entries.row == entries.col], minlength=len(lengths))
    is_taken = (support > 2 * MOST_RANK) & (4 * lengths > support**2)
    for owner in np.flatnonzero(is_taken).tolist():
        if (found := low_rank(entries.where(entries.owner == owner).dense(builder.order))) is None:
            is_taken[owner] = False
            continue
        factor, weights = found
        number, place = np.nonzero(factor)
        own = builder.vectors(number, place, factor[number, place])[1]
        builder.add(np.full(len(own), owner), own, own, weights)
    return entries.where(~is_taken[entries.owner])


def low_rank(matrix: Array) -> tuple[Array, Array] | None:
    """Return F and d with matrix = F' diag(d) F, if a few steps of stable elimination leave nothing."""
    rest, size = matrix.copy(), np.abs(matrix).max()
    rows, pivots = [], []
    for step in range(1, MOST_RANK + 1):
        line = int(np.abs(rest.diagonal()).argmax())
        if not 4 * abs(rest[line, line]) > np.abs(rest[line]).max():
            return None
        pivots.append(rest[line, line])
        rows.append(rest[line] / pivots[-1])
        rest -= np.outer(rest[line], rows[-1])
        if np.abs(rest).max() <= RANK_TOLERANCE * size * step:
            return np.array(rows), np.array(pivots)
    return None


def _by_lines(builder: _Builder, entries: SymmetricEntries) -> SymmetricEntries:
    """Take the matrices and the lines that are shorter as vectors. Return the other entries."""
    if not len(entries.value):
        return entries
    order, count = builder.order, int(entries.owner.max()) + 1
    ends = np.concatenate([entries.row, entries.col]) + np.tile(entries.owner * order, 2)
    lines, index, degrees = np.unique(ends, return_inverse=True, return_counts=True)
    of_row, of_col = index.reshape(2, -1)
    by_row, off = degrees[of_row] >= degrees[of_col], entries.row != entries.col
    line = np.where(by_row, of_row, of_col)  # an entry goes to the fuller of its two lines
    is_long = np.bincount(line, minlength=len(lines)) >= FEW_ENTRIES
    covered = np.bincount(lines // order, 2.0 * is_long, count)
    covered += np.bincount(entries.owner, (1 + off) * ~is_long[line], count)
    on_support = (1.25 * np.bincount(lines // order, minlength=count) < covered)[entries.owner]

    whole = entries.where(on_support).mirrored()
    lines_of, own = builder.vectors(whole.owner * order + whole.row, whole.col, whole.value)
    builder.add(lines_of // order, lines_of % order, own)

    in_line = is_long[line] & ~on_support
    across, halves = np.where(by_row, entries.col, entries.row), entries.value / (2.0 - off)
    lines_of, own = builder.vectors(lines[line[in_line]], across[in_line], halves[in_line])
    builder.add(lines_of // order, lines_of % order, own)
    builder.add(lines_of // order, own, lines_of % order)
    return entries.where(~(in_line | on_support))
