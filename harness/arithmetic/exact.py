"""Exact rational arithmetic as a `Ball`, and the storing of numbers that float64 does not hold."""

import math
import sys
from collections.abc import Iterable
from itertools import starmap
from typing import Any, Self, TypeVar

import numpy as np
from flint import arb, fmpq, fmpz

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arithmetic.elimination import is_semidefinite
from harness.arrays import Array, Arrays, Sparse

ZERO, ONE = fmpq(0), fmpq(1)
OVER = b" over "
SHORT = 400  # digits or bits: up to about there, Python's integers and plain sums of fractions are quick
B = TypeVar("B", bound=Ball)


class ExactBall(ArbBall):
    """Entries are rationals (`fmpq`). One that a root, a logarithm or a radius enters is an Arb interval."""

    _zero = ZERO

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.entries[index])

    def replaced(self, places: Array, values: Operand) -> Self:
        entries = self.entries.copy()
        entries[places] = self.exact(values).entries
        return type(self)(entries)

    @classmethod
    def exact(cls, values: Operand) -> Self:
        if isinstance(values, cls):
            return values
        if isinstance(values, float) and math.isfinite(values):
            return cls(fmpq(*values.as_integer_ratio()))
        floats = np.asarray(values, dtype=np.float64)
        if not np.count_nonzero(floats):
            return cls(np.full(floats.shape, ZERO, dtype=object))
        if not np.isfinite(floats).all():
            raise UnprovedError("a number is not finite")
        distinct, places = _distinct(floats.ravel())
        rationals = objects(starmap(fmpq, map(float.as_integer_ratio, distinct.tolist())))
        return cls(rationals[places].reshape(floats.shape))

    @classmethod
    def gram(cls, matrix: Array | Sparse, means: Array | None, scales: Array | None, *, wide: bool) -> Self:
        return cls(ArbBall.gram(matrix, means, scales, wide=wide).entries)

    def intervals(self) -> ArbBall:
        return ArbBall(objects(map(arb, self.entries.flat)).reshape(self.shape))

    def _is_all_rational(self) -> bool:
        return set(map(type, self.entries.ravel().tolist())) <= {fmpq}

    def long_denominator(self) -> fmpq:
        """Return the common denominator if it is long, but not much longer than an entry; otherwise 1."""
        entries = list(filter(None, self.entries.ravel().tolist()))
        if (
            not set(map(type, entries)) <= {fmpq}
            or (bits := max(map(fmpq.height_bits, entries), default=0)) < SHORT
        ):
            return ONE
        common = fmpz(1)
        for entry in entries:
            if common % entry.q and (common := common.lcm(entry.q)).bit_length() > 4 * bits:
                return ONE
        return fmpq(common)

    def is_rational(self) -> Array:
        if self._is_all_rational():
            return np.ones(self.shape, bool)
        return np.array([type(entry) is fmpq for entry in self.entries.flat], bool).reshape(self.shape)

    @property
    def mid(self) -> Array:
        try:
            return self.entries.astype(np.float64)
        except OverflowError:
            return np.array([_nearest(entry) for entry in self.entries.flat]).reshape(self.shape)

    @property
    def lower(self) -> Array:
        return np.array([_floor(entry) for entry in self.entries.flat]).reshape(self.shape)

    def is_zero(self) -> Array:
        return np.asarray(
            ~self.entries.astype(bool) if self._is_all_rational() else self.entries == ZERO, bool
        )

    def is_nonnegative(self) -> Array:
        marks = np.asarray(~self.entries.astype(bool))  # an interval is always true
        rest = self.entries[~marks]
        is_own_size = rest == abs(rest)  # several times quicker than an inequality
        is_own_size[~is_own_size] = rest[~is_own_size] >= ZERO
        marks[~marks] = is_own_size
        return marks

    def __truediv__(self, other: Operand) -> Self:
        try:
            return super().__truediv__(other)
        except ZeroDivisionError:
            raise UnprovedError("a formula divides by zero") from None

    def __matmul__(self, other: Operand) -> Self:
        return type(self)(self.entries @ self.exact(other).entries)

    def max(self, axis: int | None = None) -> Self:
        return type(self)(
            self.entries.max(axis) if self.is_rational().all() else self.intervals().max(axis).entries
        )

    def sqrt(self) -> Self:
        return type(self)(self.intervals().sqrt().entries)

    def log(self) -> Self:
        return type(self)(self.intervals().log().entries)

    def exp(self) -> Self:
        return type(self)(self.intervals().exp().entries)

    def widened(self, radius: Operand) -> Self:
        return type(self)(self.intervals().widened(self.exact(radius).intervals()).entries)

    def is_below(self, level: float, factor: Array | None = None) -> bool:
        if factor is not None or not self.is_rational().all():
            return self.intervals().is_below(level, factor)
        matrix = (np.eye(self.shape[0]) * level - self.symmetrized()).entries
        return is_semidefinite({i: {j: x for j, x in enumerate(row) if x} for i, row in enumerate(matrix)})


def objects(entries: Iterable[Any]) -> Array:
    return np.fromiter(entries, dtype=object)


def _distinct(values: Array) -> tuple[Array, Array]:
    """Return the values once each, and the place of each among them. Making a rational is the slow step."""
    ordered = np.sort(values)
    distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    return distinct, distinct.searchsorted(values)


def _nearest(entry: Any) -> float:
    try:
        return float(entry)
    except OverflowError:
        return math.inf if entry > 0 else -math.inf


def _floor(entry: Any) -> float:
    if type(entry) is not fmpq:
        return float(ArbBall(entry).lower)
    nearest = min(_nearest(entry), sys.float_info.max)
    is_below = nearest == -math.inf or fmpq(*nearest.as_integer_ratio()) <= entry
    return nearest if is_below else math.nextafter(nearest, -math.inf)


def as_text(rationals: Iterable[Any], denominator: fmpq = ONE) -> Array:
    """Return `p/q p/q ...` as an array of bytes, which a witness or a Dataset can hold.

    A common denominator of them all follows as `over d`.
    """
    text = " ".join([_word(each) if each else "0" for each in rationals]).encode("ascii")
    return np.frombuffer(
        text if denominator == 1 else text + OVER + str(denominator).encode("ascii"), np.uint8
    )


def _word(rational: Any) -> str:
    if type(rational) is not fmpq:
        return str(rational)
    numerator, denominator = rational.p.str(), rational.q
    return str(numerator if denominator == 1 else f"{numerator}/{denominator.str()}")


def from_text(text: Array) -> ExactBall:
    numerators, denominator = split_text(text)
    words = numerators.tobytes().decode("latin-1").split()
    rationals = objects(map({word: _rational(word) for word in set(words)}.__getitem__, words))
    return ExactBall(rationals if denominator == 1 else rationals / denominator)


def split_text(text: Array) -> tuple[Array, fmpq]:
    """Return a text without its common denominator, and that."""
    numerators, over, rest = text.astype(np.uint8).tobytes().partition(OVER)
    denominator = _rational(rest.decode("latin-1").strip()) if over else ONE
    if denominator.p <= 0:
        raise UnprovedError("a common denominator is not positive")
    return np.frombuffer(numerators, np.uint8), denominator


def _rational(word: str) -> fmpq:
    try:
        top, bar, bottom = word.partition("/")
        return fmpq(fmpz(top), fmpz(bottom)) if bar else fmpq(fmpz(top))
    except (ValueError, TypeError, ZeroDivisionError):
        raise UnprovedError("a text of rational numbers holds something else") from None


def stored(name: str, floats: Array, inexact: Array, others: ExactBall) -> dict[str, Array]:
    """Return a vector as plain arrays: `floats`, but for the places `inexact`, which hold `others`.

    NAME has a float64 for every entry. NAME.text replaces those at NAME.rational, and those at NAME.enclosed
    are only known to within NAME.radius.
    """
    values, is_rational = np.array(floats, dtype=np.float64), others.is_rational()
    values[inexact] = others.mid
    enclosed = zip(others.entries[~is_rational], values[inexact[~is_rational]].tolist(), strict=True)
    distances = np.array([float((entry - centre).abs_upper()) for entry, centre in enclosed])
    return {
        name: values,
        f"{name}.rational": inexact[is_rational],
        f"{name}.text": as_text(others.entries[is_rational]),
        f"{name}.enclosed": inexact[~is_rational],
        f"{name}.radius": np.nextafter(distances, np.inf),
    }


def restored(name: str, arrays: Arrays, ball: type[B]) -> B:
    """Undo `stored`, in any arithmetic.

    There may also be NAME.denominator, the quick way to store decimals. Where it has a q other than 0, the
    entry is the multiple of 1/q of which NAME has the nearest float64.
    """
    vector = _multiples(arrays[name], arrays.get(f"{name}.denominator", np.zeros(0)), ball)
    if len(places := arrays[f"{name}.enclosed"]):
        vector = vector.replaced(places, vector[places].widened(arrays[f"{name}.radius"]))
    if len(places := arrays[f"{name}.rational"]):
        rationals = from_text(arrays[f"{name}.text"])
        if not np.array_equal(rationals.mid, arrays[name][places]):
            raise UnprovedError(f"the floats of `{name}` are not those of its rational numbers")
        vector = vector.replaced(places, converted(rationals, ball))
    return vector


def _multiples(floats: Array, denominators: Array, ball: type[B]) -> B:
    if not denominators.any():
        return ball.exact(floats)
    inexact = denominators != 0
    if not issubclass(ball, ArbBall):
        return ball.exact(floats).replaced(inexact, _around(floats[inexact], ball))
    distinct, places = _distinct(floats[inexact] + 1j * denominators[inexact])
    numerators = map(round, (distinct.real * distinct.imag).tolist())
    entries = np.empty(len(floats), dtype=object)
    entries[inexact] = objects(map(fmpq, numerators, map(int, distinct.imag.tolist())))[places]
    entries[~inexact] = ExactBall.exact(floats[~inexact]).entries
    return converted(ExactBall(entries), ball)


def _around(nearest: Array, ball: type[B]) -> B:
    return ball.exact(nearest).widened(np.spacing(nearest))


def converted(rationals: ExactBall, ball: type[B]) -> B:
    """Enclose rational numbers in another arithmetic."""
    if isinstance(rationals, ball) and ball is not ArbBall:
        return rationals
    if issubclass(ball, ArbBall):
        return ball(rationals.intervals().entries)
    return _around(rationals.mid, ball)
