"""Arrays of intervals: what a formula may use if it is to run in both arithmetics.

A run evaluates formulas in float64 with bounded rounding errors; `verify` evaluates the same formulas in
Arb. Floats and NumPy arrays that meet a `Ball` are taken as exact. A formula must not branch on `mid`, which
differs between the two: a hint such as an eigenvector belongs in the witness.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from harness.arrays import Array, Sparse

Operand: TypeAlias = "Ball | Array | float"


class UnprovedError(Exception):
    """A witness does not prove what it was offered for: an infeasible point, a bound that fails."""


class Ball(ABC):
    """An array of real numbers, each known to lie in an interval. Broadcasts as NumPy does."""

    __array_ufunc__ = None  # so that `array + ball` reaches `__radd__`

    @classmethod
    @abstractmethod
    def exact(cls, values: Operand) -> Self:
        """Return the float64 values themselves; a ball passes through."""

    @classmethod
    @abstractmethod
    def gram(cls, matrix: Array | Sparse, means: Array | None, scales: Array | None, *, wide: bool) -> Self:
        """Return A'A, or AA' if `wide`, for A = (matrix - means) / scales, without forming A."""

    @classmethod
    @abstractmethod
    def concatenate(cls, parts: Sequence[Operand], axis: int = 0) -> Self: ...

    @property
    @abstractmethod
    def mid(self) -> Array:
        """Float64 approximations."""

    @property
    @abstractmethod
    def lower(self) -> Array:
        """Float64 values that are certainly not above."""

    @property
    @abstractmethod
    def upper(self) -> Array:
        """Float64 values that are certainly not below."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def rearranged(self, move: Callable[[Array], Array]) -> Self:
        """Apply a function that only moves, copies or drops entries."""

    @abstractmethod
    def __neg__(self) -> Self: ...

    @abstractmethod
    def __abs__(self) -> Self: ...

    @abstractmethod
    def __add__(self, other: Operand) -> Self: ...

    @abstractmethod
    def __mul__(self, other: Operand) -> Self: ...

    @abstractmethod
    def __truediv__(self, other: Operand) -> Self:
        """Divide; an interval that holds zero gives an infinite or undefined result."""

    @abstractmethod
    def __matmul__(self, other: Operand) -> Self:
        """Multiply matrices, vectors or stacks of matrices."""

    @abstractmethod
    def sum(self, axis: int | None = None) -> Self: ...

    @abstractmethod
    def max(self, axis: int | None = None) -> Self: ...

    @abstractmethod
    def sqrt(self) -> Self:
        """Return the root of the entries' nonnegative parts."""

    @abstractmethod
    def log(self) -> Self: ...

    @abstractmethod
    def exp(self) -> Self: ...

    @abstractmethod
    def widened(self, radius: Operand) -> Self:
        """Return intervals that also hold everything within |radius| of these."""

    @abstractmethod
    def accumulate(self, index: Array, size: int) -> Self:
        """Return the vector whose entry j is the sum of this vector's entries i with index[i] = j."""

    @abstractmethod
    def is_below(self, level: float, factor: Array | None = None) -> bool:
        """Return True only if level I + factor factor' - (this + this') / 2 is positive semidefinite."""

    def __radd__(self, other: Operand) -> Self:
        return self + other

    def __sub__(self, other: Operand) -> Self:
        return self + -self.exact(other)

    def __rsub__(self, other: Operand) -> Self:
        return -self + other

    def __rmul__(self, other: Operand) -> Self:
        return self * other

    def __rtruediv__(self, other: Operand) -> Self:
        return self.exact(other) / self

    def __rmatmul__(self, other: Operand) -> Self:
        return self.exact(other) @ self

    def __getitem__(self, index: Any) -> Self:
        return self.rearranged(lambda entries: entries[index])

    def coarse_product(self, other: "Ball") -> Self:
        """Multiply matrices, more quickly if the radii need only be small beside whole rows and columns."""
        return self @ other

    def replaced(self, places: Array, values: Operand) -> Self:
        """Return this vector with other values at some places."""
        sources = np.arange(self.shape[0])
        sources[places] = np.arange(self.exact(values).shape[0]) + len(sources)
        return self.concatenate([self, values])[sources]

    def is_zero(self) -> Array:
        """Mark the entries that are exactly zero."""
        return np.asarray((self.lower == 0) & (self.upper == 0))

    @property
    def radii(self) -> Array:
        """Float64 values that are certainly not below the distance from `mid`."""
        return abs(self - self.mid).upper

    def is_nonnegative(self) -> Array:
        return np.asarray(self.lower >= 0)

    @property
    def T(self) -> Self:
        """The transpose of a matrix, or of each in a stack."""
        return self.rearranged(lambda entries: entries.swapaxes(-1, -2))

    def reshape(self, *shape: int) -> Self:
        return self.rearranged(lambda entries: entries.reshape(shape))

    def diagonal(self) -> Self:
        return self.rearranged(lambda entries: entries.diagonal(axis1=-2, axis2=-1))

    def trace(self) -> Self:
        return self.diagonal().sum(axis=-1)

    def diagonal_matrix(self) -> Self:
        """Return the matrix with this vector on its diagonal."""
        (order,) = self.shape
        return self.accumulate(np.arange(order) * (order + 1), order * order).reshape(order, order)

    def symmetrized(self) -> Self:
        return (self + self.T) * 0.5

    def min(self, axis: int | None = None) -> Self:
        return -(-self).max(axis)

    def norm(self) -> Self:
        """Return the Euclidean norm of all entries. A power of two keeps the squares within range."""
        unit = power_of_two(float(abs(self).upper.max(initial=0.0)))
        scaled = self * (1.0 / unit)
        return (scaled * scaled).sum().sqrt() * unit


def power_of_two(magnitude: float) -> float:
    """Return a power of two near `magnitude`, such that it and its inverse are normal numbers."""
    exponent = math.frexp(magnitude)[1] if magnitude else -1000
    return 2.0 ** min(max(exponent, -1000), 1000)
