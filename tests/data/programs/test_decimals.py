from fractions import Fraction

import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.exact import ExactBall, restored
from harness.data.programs.decimals import NumberError, decimal, stored_numbers
from harness.proof.floating import FloatBall


def test_every_decimal_comes_back_as_written_in_every_arithmetic():
    rng = np.random.default_rng(0)
    texts = [
        "0",
        "-0.0000000",
        "0.25",
        "999999999999999",
        "99999999999999.9",
        "1e15",
        "1e23",
        ".1e-22",
        "5e-324",
    ]
    for length in rng.integers(1, 19, 3000):
        digits, dot = "".join(rng.choice(list("0123456789999"), length)), rng.integers(length + 1)
        exponent = rng.choice(["", "", f"e{rng.integers(-25, 20)}"])
        texts.append(f"{rng.choice(['', '-', '+'])}{digits[:dot]}.{digits[dot:]}{exponent}")
    arrays, truth = stored_numbers("x", np.array(texts, dtype=object)), list(map(Fraction, texts))
    assert arrays["x.denominator"].any() and len(arrays["x.rational"])
    assert arrays["x"].tolist() == list(map(float, texts))
    assert [Fraction(str(entry)) for entry in restored("x", arrays, ExactBall).entries] == truth
    for ball in (FloatBall, ArbBall):
        found = restored("x", arrays, ball)
        assert all(
            low <= x <= high
            for low, x, high in zip(found.lower.tolist(), truth, found.upper.tolist(), strict=True)
        )


@pytest.mark.parametrize("text", ["1.5D+3", "1.5d3", "1.5+3", "15000.-1", "+.15E4"])
def test_fortran_exponents_are_read(text):
    assert decimal(text) == 1500


@pytest.mark.parametrize(
    "text",
    [
        "1_000",
        "1,5",
        "nan",
        "inf",
        ".",
        "-",
        "1e",
        "0x10",
        "\u0661",
        "1e400",
        "1e-400",
        "1e99999999999",
        "1" * 3000,
    ],
)
def test_what_is_no_number_of_a_usable_size_is_refused(text):
    with pytest.raises(NumberError):
        stored_numbers("x", np.array(["1", text], dtype=object))
