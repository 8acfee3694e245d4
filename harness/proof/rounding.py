"""The constants of float64 rounding, to nearest, on which every bound here rests."""

from typing import TypeVar

from harness.arrays import Array

Real = TypeVar("Real", float, Array)

UNIT = 2.0**-53  # |fl(x) - x| <= UNIT |fl(x)| unless x underflows
TINY = 2.0**-1022  # |fl(x) - x| <= TINY if x underflows, even where it is flushed to zero
LIBRARY_ERROR = 16 * UNIT  # eight ulp; NumPy's vectorised logarithm and exponential are within four


def gamma(count: int) -> float:
    """Bound the relative error of `count` roundings in a row: n u / (1 - n u) <= 1.01 n u for n u < 0.009."""
    return 1.01 * count * UNIT


def rounded_up(computed: Real, count: int = 6) -> Real:
    """Bound a sum of products of nonnegative numbers that was computed with `count` roundings in a row."""
    return computed * (1.0 + gamma(count + 4)) + count * TINY
