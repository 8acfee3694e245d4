"""Ball arithmetic in float64: a midpoint, and a radius that covers the worst case of every rounding."""

import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from harness.arithmetic.ball import Ball, Operand
from harness.arrays import Array, Sparse
from harness.proof import definite, gram
from harness.proof.rounding import LIBRARY_ERROR, TINY, UNIT, gamma, rounded_up

SHORT_SUM = 6  # `accumulate` adds up to this many terms plainly
LARGEST_SUM = 2.0**1000  # above it, the shift that splits a longer sum's terms would overflow
LONG_PRODUCT = 256  # terms in each entry, from which `coarse_product` is worth its wider radii
SAFE_LENGTH = 2.0**400  # within it and its inverse, squares neither overflow nor lose anything that counts
FEW_ENTRIES = 1024  # up to which `norm` sums all squares in one go
LOST_LENGTH = 2.0**-500  # above the root of 2 FEW_ENTRIES TINY, which is what underflow takes from such a sum
ARB_SLACK = 1 + 2.0**-7  # room for `verify`: each of Arb's operations rounds a radius up to 30 bits


class FloatBall(Ball):
    """The true values are within `rad` of `mid`; `rad` is None where they are exact."""

    column_sums: "FloatBall | None" = None  # A'1, where `gram` has found it on the way to A'A

    def __init__(self, mid: Array, rad: Array | None = None) -> None:
        self._mid = np.asarray(mid)
        self.rad = rad if rad is None else np.asarray(rad)

    @classmethod
    def exact(cls, values: Operand) -> Self:
        if isinstance(values, cls):
            return values
        return cls(np.asarray(values, dtype=np.float64))

    @classmethod
    def between(cls, low: Array, high: Array, relative: float = UNIT) -> Self:
        """Enclose [low, high], whose ends carry this relative error."""
        mid = (low + high) / 2
        spread = np.maximum(high - mid, mid - low) + relative * np.maximum(np.abs(low), np.abs(high))
        return cls(mid, rounded_up(spread))

    @classmethod
    def gram(cls, matrix: Array | Sparse, means: Array | None, scales: Array | None, *, wide: bool) -> Self:
        if isinstance(matrix, np.ndarray):
            whole, of_columns = gram.dense(matrix, means, scales, wide=wide)
            product = cls(*whole)
            product.column_sums = None if of_columns is None else cls(*of_columns)
            return product
        tall, remaining = gram.sparse_part(matrix, means, scales, wide=wide)
        product = cls(*gram.sparse(tall))
        if remaining is None:
            return product
        # The data is C - a b', so its Gram matrix is C'C - q b' - b q' with q = C'a - (a'a / 2) b.
        shift = cls.exact(remaining) / (1.0 if scales is None else scales)
        ones = cls.exact(np.ones(matrix.shape[0]))
        long, short = (shift, ones) if wide else (ones, shift)
        sums = cls(*gram.sparse_sums(tall, long.mid))
        outer = (sums - (long * long).sum() * 0.5 * short)[:, None] * short[None, :]
        return product - (outer + outer.T)

    @classmethod
    def concatenate(cls, parts: Sequence[Operand], axis: int = 0) -> Self:
        balls = [cls.exact(part) for part in parts]
        mid = np.concatenate([ball.mid for ball in balls], axis)
        if all(ball.rad is None for ball in balls):
            return cls(mid)
        return cls(mid, np.concatenate([ball.radii for ball in balls], axis))

    @property
    def mid(self) -> Array:
        return self._mid

    @property
    def radii(self) -> Array:
        return np.zeros(self.shape) if self.rad is None else self.rad

    @property
    def lower(self) -> Array:
        if self.rad is None:
            return self._mid
        return np.where(self.rad == 0, self._mid, np.nextafter(self._mid - self.rad, -np.inf))

    @property
    def upper(self) -> Array:
        if self.rad is None:
            return self._mid
        return np.where(self.rad == 0, self._mid, np.nextafter(self._mid + self.rad, np.inf))

    def is_zero(self) -> Array:
        return np.asarray(self._mid == 0 if self.rad is None else (self._mid == 0) & (self.rad == 0))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._mid.shape

    def rearranged(self, move: Callable[[Array], Array]) -> Self:
        return type(self)(move(self._mid), None if self.rad is None else move(self.rad))

    def replaced(self, places: Array, values: Operand) -> Self:
        new, mid = self.exact(values), self._mid.copy()
        mid[places] = new._mid
        if self.rad is None and new.rad is None:
            return type(self)(mid)
        rad = np.zeros(self.shape) if self.rad is None else self.rad.copy()
        rad[places] = new.radii
        return type(self)(mid, rad)

    def __neg__(self) -> Self:
        return type(self)(-self._mid, self.rad)

    def __abs__(self) -> Self:
        return type(self)(np.abs(self._mid), self.rad)

    def _rounded(self, mid: Array, *errors: Array | None) -> Self:
        """Enclose the result of one rounded operation, given the errors that its operands pass on."""
        total = np.abs(mid) * UNIT
        for error in errors:
            if error is not None:
                total += error
        return type(self)(mid, rounded_up(total))

    def __add__(self, other: Operand) -> Self:
        right = self.exact(other)
        return self._rounded(self._mid + right._mid, self.rad, right.rad)

    def __sub__(self, other: Operand) -> Self:
        right = self.exact(other)
        return self._rounded(self._mid - right._mid, self.rad, right.rad)

    def __mul__(self, other: Operand) -> Self:
        """|xy - ab| <= |a| r_b + r_a (|b| + r_b)."""
        right = self.exact(other)
        first = None if right.rad is None else np.abs(self._mid) * right.rad
        second = None if self.rad is None else self.rad * right._magnitude()
        return self._rounded(self._mid * right._mid, first, second)

    def __truediv__(self, other: Operand) -> Self:
        """|x/y - a/b| <= (r_a + |a/b| r_b) / (|b| - r_b)."""
        right = self.exact(other)
        with np.errstate(divide="ignore", invalid="ignore"):
            mid = self._mid / right._mid
            if self.rad is None and right.rad is None:
                return self._rounded(mid)
            passed_on = rounded_up(self.radii + (np.abs(mid) + TINY) * right.radii)
            return self._rounded(mid, passed_on / np.maximum(np.abs(right._mid) - right.radii, 0.0))

    def __matmul__(self, other: Operand) -> Self:
        """|fl(AB) - AB| <= gamma(n) |A||B|, in any order of summation, with or without FMA."""
        right = self.exact(other)
        count = self.shape[-1]
        own = gamma(count) * np.abs(right._mid)
        error = np.abs(self._mid) @ rounded_up(own if right.rad is None else own + right.rad)
        if self.rad is not None:
            error = error + self.rad @ right._magnitude()
        mid = self._mid @ right._mid
        return type(self)(mid, np.where(np.isinf(mid), np.inf, rounded_up(error, 3 * count + 2)))

    def coarse_product(self, other: Ball) -> Self:
        """|A||B| <= (the lengths of A's rows)(those of B's columns)', which takes no further product."""
        right, count = self.exact(other), self.shape[-1]
        if count < LONG_PRODUCT or right.rad is not None:
            return self @ right
        rows, columns = _lengths(self._mid), _lengths(right._mid.T)
        errors = rows * gamma(count) + (0.0 if self.rad is None else _lengths(self.rad))
        if not all(1 / SAFE_LENGTH < each.max(initial=0.0) < SAFE_LENGTH for each in (errors, columns)):
            return self @ right
        radius = np.outer(rounded_up(errors), columns)
        radius += (count + 1) * TINY
        return type(self)(self._mid @ right._mid, radius)

    def _magnitude(self) -> Array:
        return np.asarray(np.abs(self._mid) if self.rad is None else np.abs(self._mid) + self.rad)

    def _summed(self, add: Callable[[Array], Array], count: int) -> Self:
        """|fl(sum) - sum| <= gamma(n) sum |x_i| for n terms in any order."""
        error = add(np.abs(self._mid)) * gamma(count)
        if self.rad is not None:
            error = error + add(self.rad)
        return type(self)(add(self._mid), rounded_up(error, count + 2))

    def sum(self, axis: int | None = None) -> Self:
        if axis is not None:
            return self._summed(lambda entries: entries.sum(axis), self.shape[axis])
        return self._summed(_sum_by_axes, sum(self.shape))

    def accumulate(self, index: Array, size: int) -> Self:
        """The leading parts of a long sum's terms are added exactly (Rump, Ogita and Oishi's extraction).

        With s a power of two above twice the sum of |x|, each fl(s + x) - s is a multiple of us within us of
        x. So those add up without error, and so does the taking of each from its x.
        """
        counts, terms = np.bincount(index, minlength=size), self._mid
        sizes, longest = np.bincount(index, np.abs(terms), size), int(counts.max(initial=0))
        leading: Array | float = 0.0
        if longest > SHORT_SUM and sizes.max() < LARGEST_SUM:
            shifts = np.ldexp(4.0, np.frexp(sizes)[1])[index]
            parts = (shifts + terms) - shifts
            leading, terms = np.bincount(index, parts, size), terms - parts
            sizes = np.bincount(index, np.abs(terms), size)
        mid = np.bincount(index, terms, size) + leading
        error = sizes * (counts * gamma(1)) + (UNIT * np.abs(mid) if np.ndim(leading) else 0.0)
        if self.rad is not None:
            error = error + np.bincount(index, self.rad, size)
        return type(self)(mid.astype(float, copy=False), rounded_up(error, longest + 4))

    def max(self, axis: int | None = None) -> Self:
        return self.between(self.lower.max(axis), self.upper.max(axis))

    def sqrt(self) -> Self:
        return self.between(np.sqrt(np.maximum(self.lower, 0.0)), np.sqrt(np.maximum(self.upper, 0.0)))

    def log(self) -> Self:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.between(np.log(self.lower), np.log(self.upper), LIBRARY_ERROR)

    def exp(self) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.between(np.exp(self.lower), np.exp(self.upper), LIBRARY_ERROR)

    def norm(self) -> Self:
        """| |x| - |mid| | <= |rad|, and a root halves the relative error of its sum of squares."""
        count = self._mid.size
        if count > FEW_ENTRIES:
            return super().norm()
        squares = float(np.vdot(self._mid, self._mid))
        spread = 0.0 if self.rad is None else float(np.vdot(self.rad, self.rad))
        if not SAFE_LENGTH**-2 < squares + spread < SAFE_LENGTH**2:
            return super().norm()
        length = math.sqrt(squares)
        error = length * gamma(count // 2 + 3) + math.sqrt(rounded_up(spread, count + 2)) + LOST_LENGTH
        return type(self)(np.asarray(length), np.asarray(rounded_up(error)))

    def widened(self, radius: Operand) -> Self:
        return type(self)(self._mid, rounded_up(self.radii + self.exact(radius)._magnitude() * ARB_SLACK))

    def is_below(self, level: float, factor: Array | None = None) -> bool:
        return definite.is_below(self._mid, self.rad, level, factor)


def _lengths(rows: Array) -> Array:
    """Bound the Euclidean length of each row."""
    with np.errstate(over="ignore"):
        squares: Array = np.einsum("ij,ij->i", rows, rows)
        return np.sqrt(rounded_up(squares, rows.shape[1] + 2))


def _sum_by_axes(entries: Array) -> Array:
    """Sum one axis at a time, so that an m x n array meets m + n roundings in a row and not m n."""
    while entries.ndim:
        entries = np.asarray(entries.sum(axis=-1))
    return entries
