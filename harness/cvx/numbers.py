"""Vectors of real numbers that no operation rounds.

An entry is the exact sum of a few float64 limbs, perhaps over an odd divisor. Sums, products and quotients of
the user's data nearly always are, so the work is vectorised. Any other entry is a rational (`fmpq`), or else
an Arb interval.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, Self

import numpy as np
from flint import arb, fmpq

from harness.arithmetic.ball import Ball
from harness.arithmetic.exact import ZERO, ExactBall, objects, stored
from harness.arrays import Array
from harness.errors import InputError
from harness.forms.storage import stored_vector
from harness.proof.floating import FloatBall

MOST_LIMBS = 4
MOST_SWEEPS = 12
SPLITTER = 2.0**27 + 1  # Veltkamp: splits a float64 into two halves whose products are exact
MOST_SLICE_PRODUCTS = 150
MODERATE = 2.0**400  # products of slices of numbers between this and its inverse stay in range
LARGEST_SUMMED = 2.0**900  # up to 2^100 such floats add up without overflow
DIVISOR_LIMIT = 2.0**53  # float64 holds each integer below it
BEYOND_RANGE = "the model's numbers multiply out to one beyond float64's range; rescale them"


@dataclass(frozen=True, eq=False, slots=True)
class Numbers:
    """Entry i is the sum of limbs[:, i], each limb too small to change the one before it in float64.

    The sum is divided by the odd integer divisors[i], if there are any. Where the first limb is NaN, the
    entry is others[i], which is not the rational zero, and the divisor is 1.
    """

    limbs: Array
    others: Array | None = None
    divisors: Array | None = None

    @classmethod
    def of(cls, floats: Any) -> Self:
        return cls(np.asarray(floats, dtype=np.float64).reshape(1, -1))

    @classmethod
    def of_objects(cls, entries: Array) -> Self:
        """Take rationals and intervals. A rational that is a float64 becomes one."""
        nearest = ExactBall(entries).mid
        pairs = zip(entries, nearest.tolist(), np.isfinite(nearest), strict=True)
        is_float = [finite and type(x) is fmpq and x == fmpq(*y.as_integer_ratio()) for x, y, finite in pairs]
        places = np.flatnonzero(np.logical_not(is_float))
        return cls.of(nearest)._replaced(places, entries[places])

    @classmethod
    def within(cls, intervals: Ball) -> Self:
        centres, radii = intervals.mid, abs(intervals - intervals.mid).upper
        return cls(np.full((1, len(centres)), np.nan), objects(map(arb, centres.tolist(), radii.tolist())))

    @classmethod
    def concatenate(cls, parts: Sequence["Numbers"]) -> Self:
        depth = max(len(part.limbs) for part in parts)
        is_divided = any(part.divisors is not None for part in parts)
        divisors = np.concatenate([part._all_divisors() for part in parts]) if is_divided else None
        if depth == 1 and all(part.others is None for part in parts):
            return cls(np.concatenate([part.limbs for part in parts], axis=1), None, divisors)
        size = sum(map(len, parts))
        limbs, start = np.zeros((depth, size)), 0
        others = np.empty(size, object) if any(part.others is not None for part in parts) else None
        for part in parts:
            limbs[: len(part.limbs), start : start + len(part)] = part.limbs
            if others is not None and part.others is not None:
                others[start : start + len(part)] = part.others
            start += len(part)
        return cls(limbs, others, divisors)

    def __len__(self) -> int:
        return int(self.limbs.shape[1])

    def __getitem__(self, places: Array) -> Self:
        limbs = (self.limbs.compress if places.dtype == bool else self.limbs.take)(places, axis=1)
        others = None if self.others is None or not np.isnan(limbs[0]).any() else self.others[places]
        return type(self)(
            limbs, others, None if self.divisors is None else _unless_ones(self.divisors[places])
        )

    @property
    def object_places(self) -> Array:
        """The places of the entries that limbs do not hold."""
        return np.flatnonzero(np.isnan(self.limbs[0]))

    def objects(self) -> Array:
        """Return every entry as a rational or an interval."""
        entries, usual = np.empty(len(self), object), ~np.isnan(self.limbs[0])
        entries[usual] = _rational_sums(self.limbs[:, usual])
        if self.others is not None:
            entries[~usual] = self.others[~usual]
        if self.divisors is not None:
            entries[self.divisors > 1] /= self.divisors[self.divisors > 1].astype(object)
        return entries

    def nearest(self) -> Array:
        """Return float64 approximations, which are infinite beyond its range."""
        floats: Array = self.limbs[0].copy() if self.divisors is None else self.limbs[0] / self.divisors
        if self.others is not None:
            floats[self.object_places] = ExactBall(self.others[self.object_places]).mid
        return floats

    def stored(self, name: str) -> dict[str, Array]:
        """Return the plain arrays that `stored_vector` reads."""
        floats, is_longer = self.limbs[0] + 0.0, np.asarray(self.limbs[1:].any(axis=0))
        quotients = {}
        if self.divisors is not None:
            divided = np.flatnonzero((self.divisors > 1) & (floats != 0))
            floats, is_longer[divided] = floats / self.divisors, False
            columns = np.vstack([self.divisors[divided], self.limbs[:, divided]])
            quotients = {f"{name}.divided": divided, f"{name}.quotients": columns}
        if self.others is None:
            arrays = {**_without_objects(name), name: floats}
        else:
            arrays = stored(name, floats, self.object_places, ExactBall(self.others[self.object_places]))
        longer = np.flatnonzero(is_longer)
        return arrays | quotients | {f"{name}.longer": longer, f"{name}.tails": self.limbs[1:, longer]}

    def enclosed(self) -> Ball:
        arrays = self.stored("entries")
        if not np.isfinite(arrays["entries"]).all():
            raise InputError(BEYOND_RANGE)
        return stored_vector("entries", arrays, FloatBall, len(self))

    def is_same(self, other: "Numbers") -> bool:
        """Return True only if all entries are equal."""
        has_same_limbs = np.array_equal(self.limbs, other.limbs)
        return has_same_limbs and np.array_equal(self._all_divisors(), other._all_divisors())

    def signs(self) -> Array:
        """Return -1, 0 or 1 for each entry, and NaN for an interval that holds zero."""
        signs: Array = np.sign(self.limbs[0])
        if self.others is not None:
            others = self.others[self.object_places]
            signs[self.object_places] = np.where(others > ZERO, 1.0, np.where(others < ZERO, -1.0, np.nan))
        return signs

    def is_nonzero(self) -> Array:
        """Mark the entries that are not known to be zero."""
        return np.asarray(self.limbs[0] != 0)

    def __neg__(self) -> Self:
        negated = type(self)(-self.limbs, None, self.divisors)
        return (
            negated
            if self.others is None
            else negated._replaced(self.object_places, -self.others[self.object_places])
        )

    def __add__(self, other: "Numbers") -> "Numbers":
        if self.divisors is not None or other.divisors is not None:
            left, right = self._all_divisors(), other._all_divisors()
            common = np.gcd(left, right)
            first = self._dividends() * self.of(right // common)
            second = other._dividends() * self.of(left // common)
            return (first + second)._divided(left)._divided(right // common)
        total, failed = _distilled(np.concatenate([self.limbs, other.limbs]))
        if not len(failed):
            return total
        return total._replaced(failed, self[failed].objects() + other[failed].objects())

    def __sub__(self, other: "Numbers") -> "Numbers":
        return self + -other

    def __mul__(self, other: "Numbers") -> "Numbers":
        """A factor of one entry is broadcast."""
        if self.divisors is not None or other.divisors is not None:
            return (self._dividends() * other._dividends())._divided(self.divisors)._divided(other.divisors)
        for factor, scale in ((self, other), (other, self)):
            if (scaled := factor._scaled(scale)) is not None:
                return scaled
        with np.errstate(all="ignore"):
            limbs = [limb for left in self.limbs for right in other.limbs for limb in _product(left, right)]
        product, failed = _distilled(np.array(limbs))
        if not len(failed):
            return product
        left, right = self[failed % len(self)], other[failed % len(other)]
        entries = np.where(left.is_nonzero() & right.is_nonzero(), left.objects() * right.objects(), ZERO)
        return product._replaced(failed, entries)

    def _scaled(self, scale: "Numbers") -> "Numbers | None":
        """Return the product if `scale` holds only signed powers of two, and no limb leaves the range."""
        if len(scale.limbs) == 1 and len(self) >= len(scale) > 0 and (scale.limbs == 1).all():
            return self
        if self.others is not None or len(scale.limbs) > 1:
            return None
        if len(scale) and abs(math.frexp(scale.limbs[0, 0])[0]) != 0.5:
            return None
        if (np.abs(scale.limbs) == 1).all():
            return Numbers(self.limbs * scale.limbs)
        with np.errstate(all="ignore"):
            limbs = self.limbs * scale.limbs
            are_powers = (np.abs(np.frexp(scale.limbs)[0]) == 0.5).all()
            is_exact = are_powers and (limbs / scale.limbs == self.limbs).all()
        return Numbers(limbs) if is_exact else None

    def reciprocal(self) -> "Numbers":
        """No entry may be zero."""
        if len(self.limbs) > 1 or self.divisors is not None or not _are_moderate(self.limbs):
            return self.of_objects(1 / self.objects())
        mantissas, exponents = np.frexp(self.limbs[0])
        whole = np.ldexp(np.abs(mantissas), 53).astype(np.int64)
        even = whole & -whole
        dividends = np.ldexp(np.sign(mantissas) / even, 53 - exponents)
        return Numbers(dividends[None], None, _unless_ones(whole // even))

    def matrix_product(self, other: "Numbers", inner: int) -> "Numbers | None":
        """Multiply dense matrices in C order (Ozaki's scheme).

        Return None unless all limbs are moderate, and each matrix has one divisor.
        """
        divisors = [np.unique(x.divisors[x.is_nonzero()]) for x in (self, other) if x.divisors is not None]
        if not (_are_moderate(self.limbs) and _are_moderate(other.limbs)) or any(
            len(each) != 1 for each in divisors
        ):
            return None
        lefts = [part for limb in self.limbs for part in slices(limb.reshape(-1, inner))]
        rights = [part.T for limb in other.limbs for part in slices(limb.reshape(inner, -1).T)]
        if not 0 < len(lefts) * len(rights) <= MOST_SLICE_PRODUCTS:
            return None
        products = np.array([(left @ right).ravel() for left in lefts for right in rights])
        size = products.shape[1]
        sums = self.of(products)._sums(np.tile(np.arange(size), len(products)), size)
        return reduce(Numbers._divided, divisors, sums)

    def placed(self, places: Array, size: int) -> "Numbers":
        """Return the vector that has these entries at distinct places, and zeros elsewhere."""
        limbs, others = np.zeros((len(self.limbs), size)), None
        limbs[:, places] = self.limbs
        if self.others is not None:
            others = np.empty(size, object)
            others[places] = self.others
        if self.divisors is None:
            return Numbers(limbs, others)
        divisors = np.ones(size, np.int64)
        divisors[places] = self.divisors
        return Numbers(limbs, others, divisors)

    def sums(self, starts: Array) -> "Numbers":
        """Add up the runs of entries that begin at `starts`."""
        counts = np.diff(starts, append=len(self))
        is_long, sources = counts > 1, starts.copy()
        if counts.max(initial=0) == 2:
            sums = self[starts[is_long]] + self[starts[is_long] + 1]
        else:
            lengths = counts[is_long]
            sums = self[is_long.repeat(counts)]._sums(np.arange(len(lengths)).repeat(lengths), len(lengths))
        sources[is_long] = np.arange(len(sums)) + len(self)
        return self.concatenate([self, sums])[sources]

    def _sums(self, groups: Array, size: int) -> "Numbers":
        if self.divisors is not None:
            common, is_mixed = np.ones(size, np.int64), np.zeros(size, bool)
            common[groups] = self.divisors
            is_mixed[groups[self.divisors != common[groups]]] = True
            common[is_mixed] = 1
            places = np.union1d(self.object_places, np.flatnonzero(is_mixed[groups]))
            return (
                self._dividends()
                ._replaced(places, self[places].objects())
                ._sums(groups, size)
                ._divided(common)
            )
        usual = np.abs(self.limbs[0]) <= LARGEST_SUMMED
        floats = self.limbs.compress(usual, axis=1)  # indexing would leave it in Fortran order
        levels = _exact_levels(floats.ravel(), np.tile(groups[usual], len(floats)), size)
        sums, failed = _distilled(np.array(levels))
        if usual.all() and not len(failed):
            return sums
        failed = np.union1d(failed, groups[~usual])
        entries = _rational_sums(np.array(levels)[:, failed])
        np.add.at(entries, np.searchsorted(failed, groups[~usual]), self[~usual].objects())
        return sums._replaced(failed, entries)

    def _dividends(self) -> "Numbers":
        return Numbers(self.limbs, self.others)

    def _all_divisors(self) -> Array:
        return np.ones(len(self), np.int64) if self.divisors is None else self.divisors

    def _divided(self, divisors: Array | None) -> "Numbers":
        """Divide by odd integers, or by one."""
        if divisors is None:
            return self
        own, divisors = self._all_divisors(), np.broadcast_to(divisors, len(self))
        places = np.flatnonzero((own.astype(float) * divisors >= DIVISOR_LIMIT) | np.isnan(self.limbs[0]))
        quotients = Numbers(self.limbs, None, _unless_ones(own * divisors))  # `places` has those that wrap
        if not len(places):
            return quotients
        return quotients._replaced(places, self[places].objects() / divisors[places].astype(object))

    def _replaced(self, places: Array, entries: Array) -> Self:
        """Put objects at some places, which take in all that limbs do not hold."""
        if not len(places):
            return self
        limbs, others = self.limbs.copy(), np.empty(len(self), object)
        limbs[:, places] = 0.0
        limbs[0, places] = np.where(entries == ZERO, 0.0, np.nan)
        others[places] = entries
        divisors = self._all_divisors().copy()
        divisors[places] = 1
        return type(self)(limbs, others, _unless_ones(divisors))


def rational(value: Any) -> Any:
    """Return an integer, a Fraction or a float of any width as an `fmpq`."""
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"one of its numbers is {value}, and must be finite")
    return value if type(value) is fmpq else fmpq(*value.as_integer_ratio())


def number(value: Any) -> Numbers:
    """Return one number, given as a float or as anything that `rational` takes."""
    return Numbers.of(value) if isinstance(value, float) else Numbers.of_objects(objects([rational(value)]))


@cache
def _without_objects(name: str) -> dict[str, Array]:
    return stored(name, np.zeros(0), np.zeros(0, np.intp), ExactBall(objects(())))


def _unless_ones(divisors: Array) -> Array | None:
    return None if (divisors == 1).all() else divisors


def _rational_sums(limbs: Array) -> Array:
    sums = np.array(ExactBall.exact(limbs[0]).entries)
    for limb in limbs[1:]:
        sums[limb != 0] += ExactBall.exact(limb[limb != 0]).entries
    return sums


def _product(left: Array, right: Array) -> list[Array]:
    """Return floats that add up to the product (Dekker), or NaN where one would leave float64's range."""
    if all(_are_moderate(each) for each in (left, right)):
        return _moderate_product(left, right)
    (a, a_exponent), (b, b_exponent) = np.frexp(left), np.frexp(right)
    exponent, limbs = a_exponent + b_exponent, []
    for part in _moderate_product(a, b):
        limb = np.ldexp(part, exponent)
        limbs.append(np.where(np.ldexp(limb, -exponent) == part, limb, np.nan))
    return limbs


def _moderate_product(a: Array, b: Array) -> list[Array]:
    a_high, b_high = (scaled - (scaled - x) for x in (a, b) for scaled in [x * SPLITTER])
    a_low, b_low, rounded = a - a_high, b - b_high, a * b
    error = a_low * b_low - (((rounded - a_high * b_high) - a_low * b_high) - a_high * b_low)
    return [rounded, error] if error.any() else [rounded]


def _are_moderate(floats: Array) -> bool:
    sizes = np.abs(floats)
    return bool(((sizes == 0) | ((sizes > 1 / MODERATE) & (sizes < MODERATE))).all())


def slices(matrix: Array) -> Iterator[Array]:
    """Yield matrices that add up to this one, with so few bits in a row that products of rows are exact.

    A row's entries are integers of at most b bits times one power of two, where n 2^(2b) is at most 2^53.
    """
    bits = (53 - matrix.shape[1].bit_length()) // 2
    while matrix.any():
        unit = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=1, keepdims=True))[1] - bits)
        high = np.rint(matrix / unit) * unit
        yield high
        matrix = matrix - high


def _exact_levels(floats: Array, groups: Array, size: int) -> list[Array]:
    """Return vectors that add up to each group's sum (the extraction of Rump, Ogita and Oishi).

    For a power of two s above twice the sum of |x|, each (s + x) - s is a multiple of s / 2^53 within that of
    x. Their partial sums stay below s, so they are exact. `floats` is overwritten.
    """
    levels = []
    while count := np.count_nonzero(left := floats != 0):
        if 2 * count < len(floats):
            places = left.nonzero()[0]
            floats, groups = floats[places], groups[places]
        high = np.abs(floats)
        unit = np.ldexp(4.0, np.frexp(np.bincount(groups, high, size))[1])[groups]
        np.add(unit, floats, out=high)
        high -= unit
        levels.append(np.bincount(groups, high, size))
        floats -= high
    return levels or [np.zeros(size)]


def _distilled(limbs: Array) -> tuple[Numbers, Array]:
    """Turn floats into limbs with the same sum, in place. Also return where that failed."""
    with np.errstate(all="ignore"):
        moving = _swept(limbs)
        for _ in range(MOST_SWEEPS):
            if not len(moving):
                break
            own = limbs.take(moving, axis=1)
            unsettled = _swept(own)
            limbs[:, moving] = own
            moving = moving[unsettled]
    failed = np.asarray(limbs[MOST_LIMBS:].any(axis=0) | ~np.isfinite(limbs).all(axis=0))
    failed[moving] = True
    places = failed.nonzero()[0]
    limbs[:, places] = 0.0
    return Numbers(limbs[: max(1, np.count_nonzero(limbs.any(axis=1)))]), places


def _swept(limbs: Array) -> Array:
    """Replace neighbours by their rounded sum and its error (Knuth). Return the places that need more."""
    for index in range(len(limbs) - 1, 0, -1):
        first, second = limbs[index - 1], limbs[index]
        total = first + second
        share = total - first
        limbs[index] = (first - (total - share)) + (second - share)
        limbs[index - 1] = total
    if len(limbs) <= 2:
        return np.zeros(0, np.intp)
    return np.flatnonzero((limbs[:-1] + limbs[1:] != limbs[:-1]).any(axis=0) & np.isfinite(limbs[0]))
