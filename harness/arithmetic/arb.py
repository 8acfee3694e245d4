"""Ball arithmetic in Arb (python-flint), on NumPy arrays of its numbers."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from flint import arb, arb_mat, ctx

from harness.arithmetic.ball import Ball, Operand
from harness.arrays import Array, Sparse

PRECISION = 128  # bits; Arb keeps numbers of up to this size without allocating
ZERO = arb(0)
BLOCK_ENTRIES = 2**19  # of the data, held as Arb numbers at one time
ELIMINATED_UP_TO = 12  # the order up to which elimination in Arb is as quick as a floating-point hint


class ArbBall(Ball):
    """`entries` must not be changed in place: products keep a copy of them."""

    _zero: ClassVar[Any] = ZERO  # from which a sum starts
    _transpose_of: "ArbBall | None" = None

    def __init__(self, entries: Any) -> None:
        ctx.prec = max(ctx.prec, PRECISION)
        self.entries: Array = np.asarray(entries, dtype=object)

    @classmethod
    def exact(cls, values: Operand) -> Self:
        return values if isinstance(values, cls) else cls(_exact(np.asarray(values)))

    @classmethod
    def gram(cls, matrix: Array | Sparse, means: Array | None, scales: Array | None, *, wide: bool) -> Self:
        ctx.prec = max(ctx.prec, PRECISION)
        return cls(_gram(matrix, means, scales, wide=wide))

    @classmethod
    def concatenate(cls, parts: Sequence[Operand], axis: int = 0) -> Self:
        return cls(np.concatenate([cls.exact(part).entries for part in parts], axis))

    @property
    def mid(self) -> Array:
        return self.entries.astype(np.float64)

    @property
    def lower(self) -> Array:
        return _entrywise(_floor, self.entries).astype(float)

    @property
    def upper(self) -> Array:
        return -(-self).lower

    def is_zero(self) -> Array:
        return _entrywise(arb.is_zero, self.entries).astype(bool)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entries.shape

    def rearranged(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self.entries))

    def __neg__(self) -> Self:
        return type(self)(-self.entries)

    def __abs__(self) -> Self:
        return type(self)(abs(self.entries))

    def __add__(self, other: Operand) -> Self:
        return type(self)(self.entries + self.exact(other).entries)

    def __sub__(self, other: Operand) -> Self:
        return type(self)(self.entries - self.exact(other).entries)

    def __mul__(self, other: Operand) -> Self:
        return type(self)(self.entries * self.exact(other).entries)

    def __truediv__(self, other: Operand) -> Self:
        return type(self)(self.entries / self.exact(other).entries)

    def __matmul__(self, other: Operand) -> Self:
        right = self.exact(other)
        if self.entries.ndim == right.entries.ndim == 2:
            return type(self)(_entries(self._as_matrix * right._as_matrix))
        return type(self)(self.entries @ right.entries)

    @property
    def T(self) -> Self:
        transposed = super().T
        transposed._transpose_of = self
        return transposed

    @cached_property
    def _as_matrix(self) -> arb_mat:
        """Copying into Arb's own matrix takes longer than a narrow product, so it is done once."""
        if self._transpose_of is None:
            return _matrix(self.entries)
        return self._transpose_of._as_matrix.transpose()

    def sum(self, axis: int | None = None) -> Self:
        return type(self)(self.entries.sum(axis, initial=self._zero))

    def max(self, axis: int | None = None) -> Self:
        entries = self.entries.ravel() if axis is None else self.entries
        return type(self)(np.frompyfunc(arb.max, 2, 1).reduce(entries, axis=axis or 0))

    def sqrt(self) -> Self:
        return type(self)(_entrywise(_root, self.entries))

    def log(self) -> Self:
        return type(self)(_entrywise(arb.log, self.entries))

    def exp(self) -> Self:
        return type(self)(_entrywise(arb.exp, self.entries))

    def widened(self, radius: Operand) -> Self:
        spread = _entrywise(lambda entry: arb(0, entry.abs_upper()), self.exact(radius).entries)
        return type(self)(self.entries + spread)

    def accumulate(self, index: Array, size: int) -> Self:
        sums = np.full(size, self._zero, dtype=object)
        np.add.at(sums, index, self.entries)
        return type(self)(sums)

    def is_below(self, level: float, factor: Array | None = None) -> bool:
        order = self.shape[0]
        factor = np.zeros((order, 0)) if factor is None else factor
        if factor.ndim != 2 or len(factor) != order:
            return False
        hinted, matrix = _matrix(factor.astype(np.float64)), _matrix(self.entries)
        matrix = hinted * hinted.transpose() - (matrix + matrix.transpose()) * arb(0.5)
        for index in range(order):
            matrix[index, index] += arb(level)
        tests = _has_positive_pivots, _near_a_square
        return any(test(matrix) for test in (tests if order <= ELIMINATED_UP_TO else tests[::-1]))


def _floor(entry: arb) -> float:
    if not entry.is_finite():
        return -math.inf
    lower = entry.lower()
    nearest = min(float(lower), sys.float_info.max)
    return nearest if arb(nearest) <= lower else math.nextafter(nearest, -math.inf)


def _root(entry: arb) -> arb:
    if entry > 0 or not entry.is_finite():
        return entry.sqrt()
    return ZERO if entry <= 0 else ZERO.union(entry.upper().sqrt())


def _entrywise(function: Callable[[Any], Any], entries: Array) -> Array:
    return np.asarray(np.frompyfunc(function, 1, 1)(entries), dtype=object)


def _exact(values: Array) -> Array:
    return _entrywise(arb, values.astype(np.float64))


def _matrix(entries: Array) -> arb_mat:
    return arb_mat(*entries.shape, entries.ravel().tolist())


def _entries(matrix: arb_mat) -> Array:
    count = matrix.nrows() * matrix.ncols()
    return np.fromiter(matrix.entries(), dtype=object, count=count).reshape(matrix.nrows(), matrix.ncols())


def _gram(matrix: Array | Sparse, means: Array | None, scales: Array | None, *, wide: bool) -> Array:
    """Return A'A or AA'. The emptier columns of a sparse matrix are centred afterwards."""
    rows, cols = matrix.shape
    weights = _exact(np.ones(cols)) / _exact(np.ones(cols) if scales is None else scales)
    shift = _exact(np.zeros(cols) if means is None else means)
    if isinstance(matrix, np.ndarray):
        return _dense_gram(
            matrix, None if means is None else shift, None if scales is None else weights, wide
        )
    # Only a column that is more than half full can have a mean much above its deviation, which would cancel.
    stored = matrix.tocoo()
    full = np.flatnonzero((np.bincount(stored.col, minlength=cols) > rows / 2) & (means is not None))
    kept, centred = ~np.isin(stored.col, full), _exact(matrix[:, full].toarray()) - shift[full]
    row = np.concatenate([stored.row[kept], np.repeat(np.arange(rows), len(full))])
    col = np.concatenate([stored.col[kept], np.tile(full, rows)])
    values = np.concatenate([_exact(stored.data[kept]), centred.ravel()]) * weights[col]
    shift[full] = arb(0)
    ones, shift = _exact(np.ones(rows)), shift * weights
    long, short, along, across = (shift, ones, col, row) if wide else (ones, shift, row, col)
    total, sums = _sparse_gram(values, along, across, len(short)), _exact(np.zeros(len(short)))
    if means is None:
        return total
    np.add.at(sums, across, values * long[along])
    outer = np.multiply.outer(sums - short * ((long * long).sum() / 2), short)
    return np.asarray(total - outer - outer.T)


def _dense_gram(matrix: Array, means: Array | None, weights: Array | None, wide: bool) -> Array:
    length, order = matrix.shape[::-1] if wide else matrix.shape
    total, step = arb_mat(order, order), max(BLOCK_ENTRIES // order, 64)
    for start in range(0, length, step):
        columns = slice(start, start + step) if wide else slice(None)
        block = (matrix[:, columns] if wide else matrix[start : start + step]).astype(np.float64)
        if means is not None:
            block = _exact(block) - means[columns]
        if weights is not None:
            block = block * weights[columns]
        part = _matrix(block)
        total += part * part.transpose() if wide else part.transpose() * part
    return _entries(total)


def _sparse_gram(values: Array, along: Array, across: Array, order: int) -> Array:
    """Add up the outer product of each line's few entries."""
    total = np.full((order, order), arb(0), dtype=object)
    by_line = np.argsort(along, kind="stable")
    for line in np.split(by_line, np.flatnonzero(np.diff(along[by_line])) + 1):
        places = across[line]
        np.add.at(total, (places[:, None], places[None, :]), np.multiply.outer(values[line], values[line]))
    return total


def _near_a_square(matrix: arb_mat) -> bool:
    """Show |M - sI - LL'|_F <= s, for any s and L: floating point only suggests them."""
    approximate = np.array(list(map(float, matrix.entries()))).reshape(matrix.nrows(), -1)
    size = float(np.abs(approximate).max())
    if not 0 < size < np.inf:
        return False
    scaled = approximate / size
    shift = float(np.linalg.eigvalsh(scaled)[0]) * 0.75
    try:
        root = _matrix(np.linalg.cholesky(scaled - shift * np.eye(len(scaled))))
    except np.linalg.LinAlgError:
        return False
    residual = matrix / arb(size) - root * root.transpose()
    for index in range(len(scaled)):
        residual[index, index] -= arb(shift)
    flat = arb_mat(1, scaled.size, residual.entries())
    return shift > 0 and bool((flat * flat.transpose())[0, 0] < arb(shift) ** 2)


def _has_positive_pivots(matrix: arb_mat) -> bool:
    """Eliminate symmetrically in Arb. A row of exact zeros may stay; small pivots can swell the radii."""
    entries = _entries(matrix)
    while len(entries):
        pivot, column, entries = entries[0, 0], entries[1:, 0], entries[1:, 1:]
        if pivot > 0 and pivot.is_finite():  # an infinite one would wipe out its line
            entries = entries - np.multiply.outer(column, column / pivot)
        elif not (pivot.is_zero() and all(entry.is_zero() for entry in column)):
            return False
    return True
