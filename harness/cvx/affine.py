"""Arrays of affine functions of the program's variables, with exact coefficients."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self, TypeAlias

import numpy as np

from harness.arrays import Array
from harness.cvx.numbers import Numbers, number
from harness.errors import InputError

Shape: TypeAlias = tuple[int, ...]

ONE = 0  # the column of the constant term; the variables count from 1
CHUNK = 30_000  # terms of a product that are formed at a time, so that they stay in the cache
FEWEST_DENSE_TERMS = 20_000
DENSE_COST = 4  # of an entry of a dense product or of its factors, in terms of a sparse one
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
            order = keys.argsort(kind="stable")
            keys, values = keys[order], values[order]
            if not (differs := keys[1:] != keys[:-1]).all():
                starts = np.concatenate([[True], differs]).nonzero()[0]
                order, values = order[starts], values.sums(starts)
            row, col = row[order], col[order]
        return cls(shape, row, col, values).where(values.is_nonzero())

    @classmethod
    def constant(cls, values: Numbers, shape: Shape) -> Self:
        row = values.limbs[0].nonzero()[0]
        return cls(
            shape, row, np.zeros(len(row), np.intp), values if len(row) == len(values) else values[row]
        )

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
        shape = _broadcast([part.shape for part in parts])
        return cls.gathered(shape, *_terms([part.broadcast(shape) for part in parts]))

    @classmethod
    def chain(cls, parts: Sequence["Affine"]) -> Self:
        """Return the vector of all the parts' entries."""
        if not parts:
            return cls.zeros((0,))
        if len(parts) == 1:
            return cls((parts[0].size,), parts[0].row, parts[0].col, parts[0].values)
        row, col, values = _terms(parts)
        *starts, size = accumulate((part.size for part in parts), initial=0)
        row += np.array(starts).repeat([len(part.row) for part in parts])
        return cls((size,), row, col, values)

    @classmethod
    def arranged(cls, move: Callable[[list[Array]], Any], parts: Sequence["Affine"]) -> "Affine":
        """Apply a function of arrays that only moves, copies or drops entries, and fills in zeros."""
        if len(parts) == 1:
            return parts[0].taken(np.asarray(move([parts[0].places])))
        starts = accumulate((part.size for part in parts), initial=0)
        places = [part.places + start for part, start in zip(parts, starts, strict=False)]
        return cls.chain(parts).taken(np.asarray(move(places)))

    @classmethod
    def beside(cls, *parts: "Affine") -> "Affine":
        """Join arrays along their last axis, and broadcast the other axes."""
        front = _broadcast([part.shape[:-1] for part in parts])
        row, col, values = _terms(parts := tuple(part.broadcast(front + part.shape[-1:]) for part in parts))
        *offsets, width = accumulate((part.shape[-1] for part in parts), initial=0)
        counts = [len(part.row) for part in parts]
        line, step = np.divmod(row, np.array([part.shape[-1] for part in parts]).repeat(counts))
        row = line * width + step + np.array(offsets).repeat(counts)
        order = row.argsort(kind="stable")
        return cls((*front, width), row[order], col[order], values[order])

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

    @cached_property
    def is_plain(self) -> bool:
        """Whether each entry has exactly one term, as those of a variable do."""
        return len(self.row) == self.size and bool((self.row[1:] != self.row[:-1]).all())

    @property
    def is_constant(self) -> bool:
        return not np.count_nonzero(self.col)

    @property
    def is_zero(self) -> bool:
        return not len(self.row)

    def constants(self) -> Numbers:
        """Return each entry's constant term."""
        own = self.col == ONE
        return self.values[own].placed(self.row[own], self.size)

    def counts(self) -> Array:
        """Count each entry's terms."""
        return np.bincount(self.row, minlength=self.size)

    def where(self, kept: Array) -> Self:
        """Keep the terms that a mask marks."""
        if kept.all():
            return self
        return type(self)(self.shape, self.row[kept], self.col[kept], self.values[kept])

    def reshape(self, *shape: int) -> Self:
        return self if shape == self.shape else type(self)(shape, self.row, self.col, self.values)

    def taken(self, places: Array) -> Self:
        """Return the entries with these numbers; the number 0 gives a zero."""
        row, terms = self.runs(places.astype(np.intp, copy=False).ravel() - 1, 1)
        return type(self)(places.shape, row, self.col[terms], self.values[terms])

    def spread(self, places: Array, shape: Shape) -> Self:
        """Return the array that has this one's entries at these rising places, and zeros elsewhere."""
        return type(self)(shape, places[self.row], self.col, self.values)

    def __getitem__(self, key: Any) -> Self:
        return self.taken(np.asarray(self.places[key]))

    def broadcast(self, shape: Shape) -> Self:
        if self.size == math.prod(shape):
            return self if self.shape == shape else self.reshape(*shape)
        return self.taken(self.places + np.zeros(shape, np.intp))

    def permuted(self, axes: Sequence[int]) -> Self:
        shape = tuple(self.shape[axis] for axis in axes)
        moved = [axis for axis in axes if self.shape[axis] > 1]
        if moved == sorted(moved) or not self.size:
            return self.reshape(*shape)
        if self.size <= 4 * len(self.row):
            return self.taken(self.places.transpose(axes))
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

    def averaged(self, other: "Affine") -> "Affine":
        is_same = np.array_equal(self.row, other.row) and np.array_equal(self.col, other.col)
        return self if is_same and self.values.is_same(other.values) else (self + other) * 0.5

    def homogenized(self, scale: "Affine") -> "Affine":
        """Multiply the constant terms by one variable."""
        return self.where(self.col != ONE) + self.where(self.col == ONE) * scale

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
        shape = _broadcast([self.shape, other.shape])
        if constant.is_zero:
            return self.zeros(shape)
        varying = varying.broadcast(shape)
        if constant.size == 1:
            return Affine(shape, varying.row, varying.col, varying.values * constant.values)
        constant, factors = constant.broadcast(shape), varying.row
        if not constant.is_plain:
            factors = constant.row.searchsorted(varying.row).clip(max=len(constant.row) - 1)
            met = constant.row[factors] == varying.row
            varying, factors = varying.where(met), factors[met]
        return Affine(shape, varying.row, varying.col, varying.values * constant.values[factors])

    def __matmul__(self, other: "Affine") -> "Affine":
        """Multiply matrices, or stacks of the same size. One of the two factors must be constant."""
        *stack, height, inner = self.shape
        width = other.shape[-1]
        if not (self.size and other.size):
            return self.zeros((*stack, height, width))
        if self.is_constant:
            target = self.row // inner
            source = self.row - (target - target // height if stack else target) * inner
            return other._combined(source, target, self.values, (*stack, height, width))
        source, step = np.divmod(other.row, width)
        target = source // inner * width + step
        return self.T._combined(source, target, other.values, (*stack, width, height)).T

    def _combined(self, source: Array, target: Array, weights: Numbers, shape: Shape) -> Self:
        """Return the matrix whose row target[e] has weights[e] times row source[e] of this one added."""
        width = shape[-1]
        if width == 1 and self.is_plain:
            return self.gathered(shape, target, self.col[source], weights * self.values[source])
        if (dense := self._densely_combined(source, target, weights, shape)) is not None:
            return dense
        pairs = max(1, CHUNK * self.size // max(len(self.row) * width, 1))
        if len(source) <= pairs:
            return self._sparsely_combined(source, target, weights, shape)
        _require_room(len(source) // pairs * CHUNK)
        order = target.argsort(kind="stable")
        chunks = np.split(order, np.unique(target[order].searchsorted(target[order[pairs::pairs]])))
        parts = [self._sparsely_combined(source[own], target[own], weights[own], shape) for own in chunks]
        return type(self)(shape, *_terms(parts))

    def _sparsely_combined(self, source: Array, target: Array, weights: Numbers, shape: Shape) -> Self:
        pair, terms = self.runs(source, width := shape[-1])
        row = target[pair] * width + self.row[terms] % width
        return self.gathered(shape, row, self.col[terms], weights[pair] * self.values[terms])

    def _densely_combined(self, source: Array, target: Array, weights: Numbers, shape: Shape) -> Self | None:
        """The same as one product of dense matrices, if that is far less work than forming each term."""
        width = shape[-1]
        inner, height = self.size // width, math.prod(shape[:-1])
        terms = len(source) * len(self.row) // inner
        if terms < FEWEST_DENSE_TERMS or terms < DENSE_COST * height * inner:
            return None
        line, step = np.divmod(self.row, width)
        columns = self.col.max() + 1
        pairs, index = np.unique(step * columns + self.col, return_inverse=True)
        if terms < DENSE_COST * (height + inner) * len(pairs):
            return None
        left = weights.placed(target * inner + source, height * inner)
        right = self.values.placed(line * len(pairs) + index, inner * len(pairs))
        if (product := left.matrix_product(right, inner)) is None:
            return None
        row = (np.arange(height)[:, None] * width + pairs // columns).ravel()
        return self.gathered(shape, row, np.tile(pairs % columns, height), product)

    def runs(self, runs: Array, length: int) -> tuple[Array, Array]:
        """For each term in runs of `length` consecutive entries, return its run's place and its own."""
        if length == 1 and self.is_plain:
            owners = (runs >= 0).nonzero()[0]
            return owners, runs[owners]
        if len(runs) * length > self.size:
            ends = self.row.searchsorted(np.arange(-length, self.size + 1, length))
            starts, stops = ends[runs + 1], ends[runs + 2]
        else:
            starts, stops = self.row.searchsorted(runs * length), self.row.searchsorted((runs + 1) * length)
        counts = stops - starts
        _require_room(total := int(counts.sum()))
        terms = np.arange(total) + (stops - counts.cumsum()).repeat(counts)
        return np.arange(len(runs)).repeat(counts), terms


def _require_room(terms: int) -> None:
    if terms > MOST_TERMS:
        raise InputError(
            f"it expands into more than the {MOST_TERMS:,} coefficients that are held; "
            "give a part of it a variable of its own"
        )


def _broadcast(shapes: list[Shape]) -> Shape:
    return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)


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

    @classmethod
    def jointly(cls, function: Callable[[list[Affine]], Affine], values: Sequence["Complex"]) -> Self:
        """Apply a linear map with real coefficients to several values at once."""
        real = function([value.real for value in values])
        if all(value.imag is None for value in values):
            return cls(real)
        return cls.of(real, function([value.imag_or_zero for value in values]))

    def __sub__(self, other: "Complex") -> Self:
        return self.jointly(lambda parts: parts[0] - parts[1], (self, other))

    def map(self, function: Callable[[Affine], Affine]) -> Self:
        """Apply a linear map with real coefficients."""
        return type(self)(function(self.real)) if self.imag is None else self.of(*map(function, self.parts))

    def reshape(self, *shape: int) -> Self:
        return type(self)(*(part.reshape(*shape) for part in self.parts))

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
        real = self.real.averaged(self.real.T)
        return type(self)(real) if self.imag is None else self.of(real, self.imag.averaged(-self.imag.T))

    def embedded(self) -> Affine:
        """Return the real matrix that acts on (Re x, Im x) as this acts on x; a real matrix is left alone."""
        if self.imag is None:
            return self.real
        return Affine.blocks([self.real, -self.imag], [self.imag, self.real])
