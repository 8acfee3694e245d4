"""Numbers as text, read exactly: `0.1` is a tenth."""

import math
import re
from itertools import count
from typing import Any

import numpy as np
from flint import fmpq

from harness.arithmetic.exact import ExactBall, objects, stored
from harness.arrays import Array
from harness.data.wording import quoted

DECIMAL = re.compile(r"([-+]?)(?=\.?\d)(\d*+)\.?(\d*+)(?:(?:[ed]|(?=[-+]))([-+]?\d++))?", re.ASCII | re.I)
PLAIN_LETTERS = b"0123456789.+-eE"
SAFE_DIGITS = 15  # no two decimals of this many digits have the same float64
EXACT_POWERS = np.array([float(10**power) for power in range(23)])  # all that float64 holds
LONGEST = 2000  # characters of one number; any float64 can be written out in full


class NumberError(ValueError):
    def __init__(self, text: str, fault: str) -> None:
        super().__init__(f"{quoted(text)} {fault}")
        self.text = text


def decimal(text: str) -> fmpq:
    """Read a number within float64's range. Fortran's exponents, as in 1.5D+3 and 1.5+3, are allowed."""
    if len(text) > LONGEST or not (parts := DECIMAL.fullmatch(text)):
        raise NumberError(text, "is not a number; write it like 1234.5 or 1.2345e3")
    sign, whole, fraction, exponent = parts.groups("0")
    if not (digits := int(sign + whole + fraction)):
        return fmpq(0)
    if abs(float(f"{whole}.{fraction}e{exponent}")) in (0, math.inf):
        raise NumberError(text, "is outside the range of float64; rescale its row or variable")
    power = int(exponent) - len(fraction)
    return fmpq(digits * 10**power) if power >= 0 else fmpq(digits, 10**-power)


def is_in_range(value: fmpq) -> bool:
    """Return whether a solver can be given the number: as a float64 it neither overflows nor vanishes."""
    try:
        return bool(float(value)) or not value
    except OverflowError:
        return False


def distinct(numbers: list[Any]) -> tuple[list[Any], Array]:
    """Return the numbers that differ, as they first appear, and which of them each number is."""
    numbered = dict(zip(dict.fromkeys(numbers), count()))
    return list(numbered), np.fromiter(map(numbered.__getitem__, numbers), np.int32, len(numbers))


def stored_numbers(name: str, numbers: Array) -> dict[str, Array]:
    """Return plain arrays for `restored`, from floats or from objects: texts and rationals.

    Short decimals, which is what files mostly hold, are stored without ever being made into rationals.
    """
    floats, denominators, places, others = numbers, np.zeros(0), np.zeros(0, int), objects([])
    if numbers.dtype == object:
        listed, index = distinct(numbers.tolist())
        values = objects(listed)
        floats, denominators, is_read = _short_decimals(values)
        if not is_read.all():
            rest = ExactBall(
                objects(decimal(each) if type(each) is str else each for each in values[~is_read])
            )
            values[~is_read], floats[~is_read] = rest.entries, rest.mid
            is_read[~is_read] = rest.entries == ExactBall.exact(rest.mid).entries
        floats, denominators, places = floats[index], denominators[index], np.flatnonzero(~is_read[index])
        others = values[index[places]]
    return stored(name, floats, places, ExactBall(others)) | {f"{name}.denominator": denominators}


def _short_decimals(numbers: Array) -> tuple[Array, Array, Array]:
    """Return floats and denominators, and mark the entries for which they are right."""
    texts = [number if type(number) is str else "1e99" for number in numbers.tolist()]
    try:
        if "".join(texts).encode("ascii").translate(None, PLAIN_LETTERS):
            raise ValueError
        floats = np.array(list(map(float, texts)))
    except ValueError:
        return np.zeros(len(texts)), np.zeros(len(texts)), np.zeros(len(texts), bool)
    lengths = np.fromiter(map(len, texts), int, len(texts))
    # A decimal that underflows to zero takes at least the six characters of 1e-324.
    is_short = (
        (lengths <= SAFE_DIGITS) & (np.abs(floats) < 10.0**SAFE_DIGITS) & ((floats != 0) | (lengths < 6))
    )
    floats[~is_short] = 0.0
    places = (SAFE_DIGITS - np.searchsorted(EXACT_POWERS, np.abs(floats) * 1e7, side="right") + 7).clip(0, 22)
    denominators = EXACT_POWERS[places]
    digits = np.rint(floats * denominators)
    is_short &= (digits / denominators == floats) & (np.abs(digits) <= 10.0**SAFE_DIGITS)
    is_dyadic = digits % np.ldexp(denominators, -places) == 0
    return floats + 0.0, np.where(is_short & ~is_dyadic, denominators, 0.0), is_short
