import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.report import numbers

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@given(FINITE, st.integers(1, 15))
def test_printed_bounds_enclose_the_exact_value_closely(value, digits):
    low, high = Fraction(numbers.downward(value, digits)), Fraction(numbers.upward(value, digits))
    assert low <= Fraction(value) <= high
    assert high - low <= abs(Fraction(value)) * Fraction(10) ** (1 - digits)


@given(FINITE, FINITE)
def test_a_printed_bracket_holds_the_stored_one(first, second):
    lower, upper = sorted((first, second))
    low, high = map(Fraction, numbers.bracket(lower, upper))
    assert low <= Fraction(lower) and Fraction(upper) <= high


def test_a_bracket_shows_where_its_ends_part():
    assert numbers.bracket(89332.9512, 89337.8321) == ("89332.95", "89337.84")
    assert numbers.bracket(-math.inf, 2.0) == ("-inf", "2")
    assert numbers.bracket(math.nan, math.nan) == ("", "")
    assert numbers.bracket(0.0, math.nan) == ("0", "")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3e-12, "3e-12"),
        (0.0471, "0.047"),
        (1234.0, "1200"),
        (-2.5e140, "-2.5e140"),
        (None, ""),
        (math.nan, ""),
    ],
)
def test_measurements_keep_their_leading_digits(value, text):
    assert numbers.nearest(value) == text


def test_no_gap_is_said_to_be_exactly_zero():
    assert numbers.gap_of({"gap": 0.0, "lower": -1e-18, "upper": 1e-18}) == "rounding error"
    assert numbers.gap_of({"gap": 1.91e-13}) == "2e-13"


def test_only_all_is_a_hundred_percent():
    assert [numbers.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
    ]
