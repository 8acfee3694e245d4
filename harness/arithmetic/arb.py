"""Ball arithmetic in Arb (python-flint), on NumPy arrays of its numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from flint import arb, ctx

from harness.arithmetic import arb_matrices
from harness.arithmetic.arb_matrices import entrywise
from harness.arithmetic.ball import Ball, Operand
from harness.arrays import Array, Sparse

PRECISION = 128  # bits; Arb keeps numbers of up to this size without allocating
ZERO = arb(0)


class ArbBall(Ball):
    def __init__(self, entries: Any) -> None:
        ctx.prec = max(ctx.prec, PRECISION)
        self.entries: Array = np.asarray(entries, dtype=object)

    @classmethod
    def exact(cls, values: Operand) -> Self:
        return values if isinstance(values, cls) else cls(arb_matrices.from_floats(np.asarray(values)))

    @classmethod
    def gram(cls, matrix: Array | Sparse, means: Array | None, scales: Array | None, *, wide: bool) -> Self:
        ctx.prec = max(ctx.prec, PRECISION)
        return cls(arb_matrices.gram(matrix, means, scales, wide=wide))

    @classmethod
    def concatenate(cls, parts: Sequence[Operand], axis: int = 0) -> Self:
        return cls(np.concatenate([cls.exact(part).entries for part in parts], axis))

    @property
    def mid(self) -> Array:
        return arb_matrices.to_floats(self.entries)

    @property
    def lower(self) -> Array:
        return entrywise(_floor, self.entries).astype(float)

    @property
    def upper(self) -> Array:
        return -(-self).lower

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
        return type(self)(arb_matrices.product(self.entries, self.exact(other).entries))

    def sum(self, axis: int | None = None) -> Self:
        return type(self)(self.entries.sum(axis, initial=ZERO))

    def max(self, axis: int | None = None) -> Self:
        entries = self.entries.ravel() if axis is None else self.entries
        return type(self)(np.frompyfunc(_larger, 2, 1).reduce(entries, axis=axis or 0))

    def sqrt(self) -> Self:
        return type(self)(entrywise(_root, self.entries))

    def log(self) -> Self:
        return type(self)(entrywise(arb.log, self.entries))

    def widened(self, radius: Operand) -> Self:
        spread = entrywise(lambda entry: arb(0, entry.abs_upper()), self.exact(radius).entries)
        return type(self)(self.entries + spread)

    def accumulate(self, index: Array, size: int) -> Self:
        sums = np.full(size, ZERO, dtype=object)
        np.add.at(sums, index, self.entries)
        return type(self)(sums)

    def is_below(self, level: float, factor: Array | None = None) -> bool:
        factor = np.zeros((self.shape[0], 0)) if factor is None else factor
        return (
            factor.ndim == 2
            and len(factor) == self.shape[0]
            and arb_matrices.is_below(self.entries, level, factor)
        )


def _floor(entry: arb) -> float:
    if not entry.is_finite():
        return -math.inf
    lower = entry.lower()
    nearest = min(float(lower), np.finfo(float).max.item())
    return nearest if arb(nearest) <= lower else math.nextafter(nearest, -math.inf)


def _larger(first: arb, second: arb) -> arb:
    return first.max(second)


def _root(entry: arb) -> arb:
    if entry > 0 or not entry.is_finite():
        return entry.sqrt()
    return ZERO if entry <= 0 else ZERO.union(entry.upper().sqrt())
