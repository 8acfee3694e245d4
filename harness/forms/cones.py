"""The cones of a conic program in a vector x, and its constraints  Ax + b in K.

A multiplier y of a constraint lies in the polar cone: it is positive where an upper limit binds, so that at
an optimum  cost - Hx - A'y  is the multiplier of the domain.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.conic import ConicProgram, Domain

LEAST_RADIUS = 2.0**-200  # of the diagonal; smaller radii are raised, as products that underflow are slow
TESTED_TOGETHER = 48  # lines of small semidefinite matrices, since a test costs more than its arithmetic


@dataclass(frozen=True, eq=False)
class Limits(Domain):
    """lower <= s <= upper entry by entry; the zero and the nonnegative cone are special cases.

    An absent limit is stored as 0. Where `fixed`, both limits are present and are the same number.
    """

    name: ClassVar[str] = "linear"
    lower: Ball
    upper: Ball
    has_lower: Array
    has_upper: Array
    fixed: Array

    @classmethod
    def between(cls, lower: Array, upper: Array, ball: type[Ball]) -> Self:
        """Take float64 limits, which are infinite where there is none."""
        present = np.isfinite(lower), np.isfinite(upper)
        ends = (ball.exact(np.where(has, end, 0.0)) for has, end in zip(present, (lower, upper), strict=True))
        return cls(next(ends), next(ends), *present, present[0] & (lower == upper))

    @classmethod
    def signs(cls, nonnegative: Array, nonpositive: Array, ball: type[Ball]) -> Self:
        zeros = ball.exact(np.zeros(len(nonnegative)))
        return cls(zeros, zeros, nonnegative, nonpositive, nonnegative & nonpositive)

    @property
    def size(self) -> int:
        return len(self.fixed)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Both limits in float64, infinite where there is none."""
        lower = np.where(self.has_lower, self.lower.mid, -np.inf)
        return lower, np.where(self.has_upper, self.upper.mid, np.inf)

    def polar(self) -> Self:
        """Return the multipliers that press on no absent limit."""
        return self.signs(~self.has_lower, ~self.has_upper, type(self.lower))

    def recession(self) -> Self:
        return self.signs(self.has_lower, self.has_upper, type(self.lower))

    def anchors(self, held: Array) -> Ball:
        """Return where entries are held: at the upper limit if `held` is positive, else at the lower."""
        if not (held > 0).any():
            return self.lower
        return self.lower.replaced(held > 0, self.upper[held > 0])

    def holds(self, values: Ball, held: Array) -> bool:
        """Return True only if the values are within the limits, where those that are `held` are anchors."""
        above, below = self.has_lower, self.has_upper
        if held.any():
            free = ~(self.fixed & (held != 0))
            above, below = above & free & (held >= 0), below & free & (held <= 0)
        return _ordered(self.lower, values, above) and _ordered(values, self.upper, below)

    def support(self, direction: Ball, witness: Arrays) -> Ball:
        """The direction must be known to be in the polar, where a one-sided entry presses on its limit."""
        live = ~direction.is_zero()
        one_sided = live & (self.fixed | ~(self.has_lower & self.has_upper))
        total = (self.anchors(self.has_upper)[one_sided] * direction[one_sided]).sum()
        if (both := live & ~one_sided).any():
            products = [(end[both] * direction[both])[None] for end in (self.lower, self.upper)]
            total = total + direction.concatenate(products).max(axis=0).sum()
        return total


def _ordered(smaller: Ball, larger: Ball, among: Array) -> bool:
    """A float64 difference is never exactly zero, so the entries that it leaves open are compared by ends."""
    if not among.any():
        return True
    smaller, larger = smaller[among], larger[among]
    unsure = ~(larger - smaller).is_nonnegative()
    return not unsure.any() or bool((smaller[unsure].upper <= larger[unsure].lower).all())


class Cone(ABC):
    """A product of cones of one kind, on consecutive entries."""

    name: ClassVar[str]

    @property
    @abstractmethod
    def sizes(self) -> Array: ...

    @abstractmethod
    def contains(self, values: Ball) -> bool:
        """Return True only if the values are in the cone. On the boundary that needs exact zeros."""

    @abstractmethod
    def from_polar(self, ball: type[Ball]) -> SparseBall:
        """Return the T for which y is in the polar cone exactly if Ty is in this one."""

    @cached_property
    def size(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def owners(self) -> Array:
        """For each entry, the number of its cone."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)


@dataclass(frozen=True, eq=False)
class SecondOrder(Cone):
    """(t, z) with |z| <= t; each cone has `lengths` entries in all."""

    name = "second-order"
    lengths: Array

    @property
    def sizes(self) -> Array:
        return self.lengths

    def contains(self, values: Ball) -> bool:
        signs = np.full(self.size, -1.0)
        signs[self.starts] = 1.0
        excess = (values * values * signs).accumulate(self.owners, len(self.lengths))
        on_the_axis = np.bincount(self.owners, (signs < 0) & ~values.is_zero(), len(self.lengths)) == 0
        return bool((values[self.starts].is_nonnegative() & (excess.is_nonnegative() | on_the_axis)).all())

    def from_polar(self, ball: type[Ball]) -> SparseBall:
        return SparseBall.diagonal(ball.exact(np.full(self.size, -1.0)))


@dataclass(frozen=True, eq=False)
class PositiveSemidefinite(Cone):
    """Symmetric matrices of these `orders`, each as its lower triangle by rows, with no factor of sqrt 2."""

    name = "semidefinite"
    orders: Array

    @property
    def sizes(self) -> Array:
        return np.asarray(self.orders * (self.orders + 1) // 2)

    @cached_property
    def first_lines(self) -> Array:
        """Let the matrices follow one another along one diagonal. For each line, the first of its matrix."""
        return np.repeat(np.cumsum(self.orders) - self.orders, self.orders)

    @cached_property
    def _lengths(self) -> Array:
        return np.asarray(np.arange(len(self.first_lines)) - self.first_lines + 1)

    @cached_property
    def _diagonal(self) -> Array:
        return np.asarray(np.cumsum(self._lengths) - 1)

    @cached_property
    def lines(self) -> tuple[Array, Array]:
        """The row and the column of each entry."""
        row = np.repeat(np.arange(len(self._lengths)), self._lengths)
        return row, row - np.repeat(self._diagonal, self._lengths) + np.arange(len(row))

    def places(self, row: Array, col: Array) -> Array:
        """Return the numbers of the entries where lines of one matrix cross."""
        return np.asarray(np.maximum(self._diagonal[row] - row + col, row + (self._diagonal[col] - col)))

    @cached_property
    def on_diagonal(self) -> Array:
        marks = np.zeros(self.size, bool)
        marks[self._diagonal] = True
        return marks

    def squares(self, up_to: int = 0, among: Array | None = None) -> Iterator[Array]:
        """Yield for each matrix the places of its entries, on the lines that `among` marks if it is given.

        Neighbours are yielded as one matrix as long as its order is at most `up_to`; -1 marks its zeros.
        """
        first, ends = 0, np.cumsum(self.orders).tolist()
        for end, following in zip(ends, [*ends[1:], np.inf], strict=False):
            if following - first > up_to:
                lines = np.arange(first, end) if among is None else first + np.flatnonzero(among[first:end])
                if len(firsts := self.first_lines[lines]):
                    places = self.places(lines[:, None], lines)
                    if firsts[-1] != firsts[0]:
                        places[firsts[:, None] != firsts] = -1
                    yield places
                first = end

    def contains(self, values: Ball) -> bool:
        """A line with exact zeros off the diagonal needs only a nonnegative entry on it."""
        is_coupled = self.coupled(~values.is_zero())
        if not (is_coupled.all() or values[self._diagonal[~is_coupled]].is_nonnegative().all()):
            return False
        padded = values.concatenate([values, np.zeros(1)])
        return all(is_semidefinite(padded[places]) for places in self.squares(TESTED_TOGETHER, is_coupled))

    def coupled(self, marks: Array) -> Array:
        """Mark the lines that have a marked entry off the diagonal."""
        is_coupled, off = np.zeros(len(self.first_lines), bool), marks & ~self.on_diagonal
        for lines in self.lines:
            is_coupled[lines[off]] = True
        return is_coupled

    def from_polar(self, ball: type[Ball]) -> SparseBall:
        """An entry off the diagonal counts twice in the trace of a product."""
        return SparseBall.diagonal(ball.exact(np.where(self.on_diagonal, -1.0, -0.5)))


def is_semidefinite(matrix: Ball) -> bool:
    """Test a congruent matrix whose diagonal is about 1, so that the units of the rows do not matter.

    For positive s, a symmetric E with |E| <= R is above -diag(s_i sum_j R_ij / s_j), by diagonal dominance.
    So each line can pay for its own uncertainty. Equal s suit errors of one size, and the roots of the
    diagonal suit relative ones.
    """
    middle = matrix.mid
    roots = np.ldexp(1.0, np.frexp(middle.diagonal())[1].clip(-500, 500) // 2)
    congruence = np.multiply.outer(-1 / roots, 1 / roots)
    if not isinstance(matrix, ExactBall) and np.isfinite(radii := matrix.radii).all():
        radii = np.maximum(radii, radii.T)
        spread = matrix.exact(radii.clip(LEAST_RADIUS * middle.diagonal().min(), None, radii))
        for weights in (np.ones(len(roots)), roots):
            lowered = middle.copy()
            np.fill_diagonal(lowered, (middle.diagonal() - (spread @ (1 / weights)) * weights).lower)
            if isinstance(matrix, ArbBall) and not _seems_definite(lowered):  # a failure in Arb is slow
                continue
            is_exact = np.array_equal((product := lowered * congruence) / congruence, lowered)
            if (matrix.exact(product) if is_exact else matrix.exact(lowered) * congruence).is_below(0.0):
                return True
    scaled: Ball = matrix * congruence
    return scaled.is_below(0.0)


def _seems_definite(matrix: Array) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix).diagonal()).all())
    except np.linalg.LinAlgError:
        return False


@dataclass(frozen=True, eq=False)
class Exponential(Cone):
    """`count` triples with y exp(x / y) <= z and y > 0, or in the closure: y = 0, x <= 0 and z >= 0."""

    name = "exponential"
    count: int

    @property
    def sizes(self) -> Array:
        return np.full(self.count, 3)

    def contains(self, values: Ball) -> bool:
        x, y, z = (values[place::3] for place in range(3))
        inner = ~(y.is_zero() & (-x).is_nonnegative() & z.is_nonnegative())
        x, y, z = x[inner], y[inner], z[inner]
        return _positive(y, z) and bool((y * (z / y).log() - x).is_nonnegative().all())

    def from_polar(self, ball: type[Ball]) -> SparseBall:
        """The dual cone is -u exp(v / u - 1) <= w, which says that (u - v, -u, w) is in this one."""
        first = np.repeat(3 * np.arange(self.count), 4)
        row, col = (first + np.tile(places, self.count) for places in ([0, 0, 1, 2], [0, 1, 0, 2]))
        values = ball.exact(np.tile([-1.0, 1.0, 1.0, -1.0], self.count))
        return SparseBall(row, col, values, (self.size, self.size))


@dataclass(frozen=True, eq=False)
class Power(Cone):
    """Triples with |z| <= x^a y^(1 - a) and x, y >= 0, for each a in `exponents`, strictly within (0, 1)."""

    name = "power"
    exponents: Ball

    def __post_init__(self) -> None:
        if not _positive(self.exponents, 1.0 - self.exponents):
            raise UnprovedError("the exponent of a power cone is not between 0 and 1")

    @property
    def sizes(self) -> Array:
        return np.full(self.exponents.shape[0], 3)

    def contains(self, values: Ball) -> bool:
        x, y, z = (values[place::3] for place in range(3))
        inner = ~(z.is_zero() & x.is_nonnegative() & y.is_nonnegative())
        x, y, exponents, reach = x[inner], y[inner], self.exponents[inner], abs(z[inner]).upper
        if not (_positive(x, y) and np.isfinite(reach).all()):
            return False
        reach = np.maximum(reach, np.minimum(x.lower, y.lower) / 2)  # so that the quotients stay in range
        logarithm = exponents * (x / reach).log() + (1.0 - exponents) * (y / reach).log()
        return bool(logarithm.is_nonnegative().all())

    def from_polar(self, ball: type[Ball]) -> SparseBall:
        """(u, v, w) is in the dual cone if (u / a, v / (1 - a), w) is in this one."""
        shares = self.exponents[:, None]
        return SparseBall.diagonal(
            -1.0 / ball.concatenate([shares, 1.0 - shares, np.ones(shares.shape)], 1).reshape(-1)
        )


def _positive(*vectors: Ball) -> bool:
    return all((vector.lower > 0).all() for vector in vectors)


@dataclass(frozen=True, eq=False)
class Constraint:
    """matrix x + shift lies in `cone`."""

    matrix: SparseBall
    shift: Ball
    cone: Limits | Cone

    @classmethod
    def linear(cls, matrix: SparseBall, cone: Limits | Cone) -> Self:
        return cls(matrix, matrix.values.exact(np.zeros(matrix.shape[0])), cone)

    def at(self, point: Ball) -> Ball:
        """Return matrix point + shift. Rows that the point does not reach stay exact, and cost nothing."""
        live = self.matrix.where(~point.is_zero()[self.matrix.col])
        is_reached = np.zeros(self.cone.size, bool)
        is_reached[live.row] = True
        if is_reached.all():
            return live @ point + self.shift
        return self.shift.replaced(is_reached, live.rows(is_reached) @ point + self.shift[is_reached])

    def constant(self, multiplier: Ball) -> Ball:
        """Return this term's constant in the dual bound, for a multiplier that is in the polar."""
        shifted = ~(self.shift.is_zero() | multiplier.is_zero())
        total = -(self.shift[shifted] * multiplier[shifted]).sum()
        return total + self.cone.support(multiplier, {}) if isinstance(self.cone, Limits) else total

    def penalty(self, point: Ball) -> float:
        return 0.0

    def recession(self) -> Self:
        """Return the constraint on the directions along which this one holds for ever."""
        return self.linear(self.matrix, self.cone.recession() if isinstance(self.cone, Limits) else self.cone)


VectorProgram: TypeAlias = ConicProgram[Limits, Constraint]
