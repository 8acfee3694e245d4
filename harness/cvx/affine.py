"""Arrays of affine functions of the program's variables, with exact coefficients."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from harness.arrays import Array
from harness.cvx.numbers import Numbers, number
from harness.errors import InputError

Shape: TypeAlias = tuple[int, ...]

ONE = 0  # the column of the constant term; the variables count from 1
MOST_TERMS = 100_000_000


@dataclass(frozen=True, eq=False)
class Affine:
    """Term e adds values[e] times variable col[e] to the entry row[e], counted in C order.

    The terms are sorted by row and then by column, no place occurs twice, and no value is zero.
    """

    shape: Shape
    row: Array
    col: Array
    values: Numbers

    @classmethod
    def gathered(cls, shape: Shape, row: Array, col: Array, values: Numbers) -> Self:
        """Add up terms that come in any order."""
        keys = row * (col.max(initial=0) + 1) + col
        if (keys[1:] <= keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            keys, values = keys[order], values[order]
            is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
            if not is_first.all():
                order = order[is_first]
                values = values.accumulate(np.cumsum(is_first) - 1, len(order))
            row, col = row[order], col[order]
        return cls(shape, row, col, values).where(values.is_nonzero())

    @classmethod
    def constant(cls, values: Numbers, shape: Shape) -> Self:
        row = np.flatnonzero(values.is_nonzero())
        return cls(shape, row, np.zeros(len(row), np.intp), values[row])

    @classmethod
    def of(cls, floats: Any) -> Self:
        return cls.constant(Numbers.of(floats), np.shape(floats))

    @classmethod
    def zeros(cls, shape: Shape) -> Self:
        return cls(shape, np.zeros(0, np.intp), np.zeros(0, np.intp), Numbers.of([]))

    @classmethod
    def variables(cls, first: int, shape: Shape) -> Self:
        row = np.arange(math.prod(shape))
        return cls(shape, row, row + first, Numbers.of(np.ones(len(row))))

    @classmethod
    def total(cls, parts: Sequence["Affine"]) -> Self:
        shapes = {part.shape for part in parts}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        return cls.gathered(shape, *_terms([part.broadcast(shape) for part in parts]))

    @classmethod
    def chain(cls, parts: Sequence["Affine"]) -> Self:
        """Return the vector of all the parts' entries."""
        if not parts:
            return cls.zeros((0,))
        row, col, values = _terms(parts)
        starts = np.cumsum([0, *(part.size for part in parts)])
        row += np.repeat(starts[:-1], [len(part.row) for part in parts])
        return cls((int(starts[-1]),), row, col, values)

    @classmethod
    def arranged(cls, move: Callable[[list[Array]], Any], parts: Sequence["Affine"]) -> "Affine":
        """Apply a function of arrays that only moves, copies or drops entries, and fills in zeros."""
        if len(parts) == 1:
            return parts[0].taken(np.asarray(move([parts[0].places])))
        starts = np.cumsum([0, *(part.size for part in parts)])
        places = [part.places + start for part, start in zip(parts, starts, strict=False)]
        return cls.chain(parts).taken(np.asarray(move(places)))

    @classmethod
    def beside(cls, *parts: "Affine") -> "Affine":
        """Join arrays along their last axis, and broadcast the other axes."""
        front = np.broadcast_shapes(*(part.shape[:-1] for part in parts))

        def join(arrays: list[Array]) -> Array:
            return np.concatenate(
                [np.broadcast_to(each, front + each.shape[-1:]) for each in arrays], axis=-1
            )

        return cls.arranged(join, parts)

    @classmethod
    def tuples(cls, *parts: "Affine") -> "Affine":
        """Stack arrays along a new last axis."""
        return cls.beside(*(part.reshape(*part.shape, 1) for part in parts))

    @classmethod
    def blocks(cls, upper: Sequence["Affine"], lower: Sequence["Affine"]) -> "Affine":
        """Return the matrices that have two rows of two blocks."""
        return cls.arranged(lambda arrays: np.block([arrays[:2], arrays[2:]]), [*upper, *lower])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def places(self) -> Array:
        """The entries' numbers, counted from 1, in this shape."""
        return np.arange(1, self.size + 1).reshape(self.shape)

    @property
    def is_constant(self) -> bool:
        return not self.col.any()

    @property
    def is_zero(self) -> bool:
        return not len(self.row)

    def constants(self) -> Numbers:
        """Return each entry's constant term."""
        own = self.col == ONE
        return self.values[own].accumulate(self.row[own], self.size)

    def counts(self) -> Array:
        """Count each entry's terms."""
        return np.bincount(self.row, minlength=self.size)

    def where(self, kept: Array) -> Self:
        """Keep the terms that a mask marks."""
        return (
            self if kept.all() else type(self)(self.shape, self.row[kept], self.col[kept], self.values[kept])
        )

    def reshape(self, *shape: int) -> Self:
        return type(self)(shape, self.row, self.col, self.values)

    def taken(self, places: Array) -> Self:
        """Return the entries with these numbers; the number 0 gives a zero."""
        row, terms = self._runs(places.astype(np.intp).ravel() - 1, 1)
        return type(self)(places.shape, row, self.col[terms], self.values[terms])

    def __getitem__(self, key: Any) -> Self:
        return self.taken(np.asarray(self.places[key]))

    def broadcast(self, shape: Shape) -> Self:
        if self.size == math.prod(shape):
            return self if self.shape == shape else self.reshape(*shape)
        return self.taken(np.broadcast_to(self.places, shape))

    def permuted(self, axes: Sequence[int]) -> Self:
        shape = tuple(self.shape[axis] for axis in axes)
        if list(axes) == sorted(axes) or not self.size:
            return self.reshape(*shape)
        coordinates = np.unravel_index(self.row, self.shape)
        row = np.ravel_multi_index([coordinates[axis] for axis in axes], shape)
        return self.gathered(shape, np.asarray(row), self.col, self.values)

    @property
    def T(self) -> Self:
        """The transpose of a matrix, or of each in a stack."""
        last = len(self.shape) - 1
        return self.permuted([*range(last - 1), last, last - 1])

    def along(self, axis: int | Sequence[int] | None) -> Self:
        """Return a matrix with the operands of a reduction over `axis`, in one row for each result."""
        if axis is None or not self.shape:
            return self.reshape(1, self.size)
        reduced = [int(each) % len(self.shape) for each in np.atleast_1d(axis)]
        kept = [each for each in range(len(self.shape)) if each not in reduced]
        sizes = (math.prod(self.shape[each] for each in axes) for axes in (kept, reduced))
        return self.permuted(kept + reduced).reshape(*sizes)

    def sum(self) -> Self:
        """Add along the last axis."""
        return self.gathered(self.shape[:-1], self.row // max(self.shape[-1], 1), self.col, self.values)

    def diagonal(self) -> Self:
        return self.taken(self.places.diagonal(axis1=-2, axis2=-1))

    def __neg__(self) -> Self:
        return type(self)(self.shape, self.row, self.col, -self.values)

    def __add__(self, other: "Affine | float") -> Self:
        return self.total([self, other if isinstance(other, Affine) else self.of(other)])

    def __sub__(self, other: "Affine | float") -> Self:
        return self + -other

    def __mul__(self, other: Any) -> "Affine":
        """Multiply entry by entry, by a number or by an Affine. One of the two factors must be constant."""
        if not isinstance(other, Affine):
            other = self.constant(number(other), ())
        varying, constant = (self, other) if other.is_constant else (other, self)
        shape = self.shape if self.shape == other.shape else np.broadcast_shapes(self.shape, other.shape)
        if constant.is_zero:
            return self.zeros(shape)
        varying = varying.broadcast(shape)
        if constant.size == 1:
            factors = np.zeros(len(varying.row), np.intp)
        else:
            constant = constant.broadcast(shape)
            factors = np.searchsorted(constant.row, varying.row).clip(max=len(constant.row) - 1)
            met = constant.row[factors] == varying.row
            varying, factors = varying.where(met), factors[met]
        return Affine(shape, varying.row, varying.col, varying.values * constant.values[factors])

    def __matmul__(self, other: "Affine") -> "Affine":
        """Multiply matrices, or stacks of the same size. One of the two factors must be constant."""
        *stack, height, inner = self.shape
        width = other.shape[-1]
        if self.is_constant:
            target, step = np.divmod(self.row, max(inner, 1))
            source = target // max(height, 1) * inner + step
            return other._combined(source, target, self.values, (*stack, height, width))
        source, step = np.divmod(other.row, max(width, 1))
        target = source // max(inner, 1) * width + step
        return self.T._combined(source, target, other.values, (*stack, width, height)).T

    def _combined(self, source: Array, target: Array, weights: Numbers, shape: Shape) -> Self:
        """Return the matrix whose row target[e] has weights[e] times row source[e] of this one added."""
        width = max(shape[-1], 1)
        pair, terms = self._runs(source, width)
        row = target[pair] * width + self.row[terms] % width
        return self.gathered(shape, row, self.col[terms], self.values[terms] * weights[pair])

    def _runs(self, runs: Array, length: int) -> tuple[Array, Array]:
        """For each term in runs of `length` consecutive entries, return its run's place and its own."""
        starts = np.searchsorted(self.row, runs * length)
        counts = np.searchsorted(self.row, (runs + 1) * length) - starts
        if (total := int(counts.sum())) > MOST_TERMS:
            raise InputError(
                f"it expands into {total:,} coefficients, more than the {MOST_TERMS:,} that are held; "
                "give a part of it a variable of its own"
            )
        owners = np.repeat(np.arange(len(runs)), counts)
        return owners, np.arange(total) + (starts - np.cumsum(counts) + counts)[owners]


def _terms(parts: Sequence[Affine]) -> tuple[Array, Array, Numbers]:
    row, col = np.concatenate([part.row for part in parts]), np.concatenate([part.col for part in parts])
    return row, col, Numbers.concatenate([part.values for part in parts])


@dataclass(frozen=True, eq=False)
class Complex:
    """The value of an expression. `imag` is None where it is real."""

    real: Affine
    imag: Affine | None = None

    @classmethod
    def of(cls, real: Affine, imag: Affine) -> Self:
        return cls(real, None if imag.is_zero else imag)

    @property
    def parts(self) -> tuple[Affine, ...]:
        return (self.real,) if self.imag is None else (self.real, self.imag)

    @property
    def imag_or_zero(self) -> Affine:
        return Affine.zeros(self.real.shape) if self.imag is None else self.imag

    @property
    def is_constant(self) -> bool:
        return all(part.is_constant for part in self.parts)

    def as_real(self) -> Affine:
        if self.imag is not None:
            raise InputError("it must be real, but has an imaginary part, however small; apply cp.real")
        return self.real

    def map(self, function: Callable[[Affine], Affine]) -> Self:
        """Apply a linear map with real coefficients."""
        return type(self)(function(self.real)) if self.imag is None else self.of(*map(function, self.parts))

    def times(self, other: "Complex", product: Callable[[Affine, Affine], Affine]) -> "Complex":
        """Apply a bilinear map with real coefficients."""
        if self.imag is None:
            return other.map(lambda part: product(self.real, part))
        if other.imag is None:
            return self.map(lambda part: product(part, other.real))
        return self.of(
            product(self.real, other.real) - product(self.imag, other.imag),
            product(self.real, other.imag) + product(self.imag, other.real),
        )

    def conjugate(self) -> Self:
        return self if self.imag is None else type(self)(self.real, -self.imag)

    def hermitian(self) -> Self:
        """Return (A + A*) / 2."""
        real = (self.real + self.real.T) * 0.5
        return type(self)(real) if self.imag is None else self.of(real, (self.imag - self.imag.T) * 0.5)

    def embedded(self) -> Affine:
        """Return the real matrix that acts on (Re x, Im x) as this acts on x; a real matrix is left alone."""
        if self.imag is None:
            return self.real
        return Affine.blocks([self.real, -self.imag], [self.imag, self.real])
