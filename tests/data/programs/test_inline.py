from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from harness.data.programs import inline_program, program, scaled_program
from harness.errors import InputError
from tests.data.programs.exact import fractions_of

INF = np.inf


def test_an_objective_is_expanded():
    data = inline_program({"minimize": "(x1 - 2y)² / 2 + 3(x1 + 1) - 1e-1y + 2^3"})
    assert data.column_names == ("x1", "y")
    exact = fractions_of(data)
    assert (exact.hessian, exact.cost, exact.constant) == ([[1, -2], [-2, 4]], [3, Fraction(-1, 10)], 11)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1 + 0.2", Fraction(3, 10)),
        ("1/3", Fraction(1, 3)),
        ("1.00000000000000000000001", 1 + Fraction(1, 10**23)),
        ("1700000000000000001", 1700000000000000001),
        ("10^-3 + 1_000", Fraction(1000001, 1000)),
        ("0.25^1.5", Fraction(1, 8)),
    ],
)
def test_numbers_are_exact(text, value):
    assert fractions_of(inline_program({"maximize": f"é + {text}"})).constant == value


def test_limits_that_cross_by_less_than_rounding_get_a_row_each():
    data = inline_program({"minimize": "x", "subject_to": {"a": "1 + 1e-30 <= 3x <= 1"}})
    exact = fractions_of(data)
    assert data.row_names == ("a", "a (upper limit)") and exact.matrix == [[3], [3]]
    assert (exact.lower, exact.upper) == ([1 + Fraction(1, 10**30), None, None], [None, 1, None])


def test_scale_is_exact_and_leaves_the_variables_alone():
    data = program([0.1], [[3]], (None, 7), (1, 2), hessian=[[2]], constant=1)
    exact, factor = fractions_of(scaled_program(data, 1e-12)), Fraction(1, 10**12)
    assert (exact.cost, exact.constant, exact.hessian) == ([Fraction(0.1) * factor], factor, [[2 * factor]])
    assert (exact.matrix, exact.lower, exact.upper) == ([[3 * factor]], [None, 1], [7 * factor, 2])
    with pytest.raises(InputError, match="out of float64's range"):
        scaled_program(data, 1e308)


def test_digits_may_be_grouped():
    assert fractions_of(inline_program({"minimize": "1_0.0_1x + 1e1_0y"})).cost == [
        Fraction(1001, 100),
        10**10,
    ]


@pytest.mark.parametrize("number", [Fraction(1, 3), Decimal("0.1"), 2**53 + 1, np.int64(2**53 + 1), 0.1])
def test_arrays_keep_numbers_that_float64_does_not_hold(number):
    pair, value = [number, 0.5], Fraction(number.item() if isinstance(number, np.generic) else number)
    limits = (number, None), ([None, 0], pair)
    exact = fractions_of(program(pair, [pair], *limits, hessian=[[number, 0], [0, 1]], constant=number))
    assert exact.cost == exact.matrix[0] == exact.upper[1:] == [value, 0.5]
    assert (exact.lower, exact.constant, exact.hessian) == ([value, None, 0], value, [[value, 0], [0, 1]])


@pytest.mark.parametrize("entries", [np.int8([100, 100]), np.int64([2**53, 1]), np.array([0.5, 0.25])])
def test_a_sparse_matrix_adds_the_entries_in_one_place(entries):
    matrix = sparse.coo_array((entries, ([0, 0], [0, 0])))
    assert fractions_of(program([1], matrix)).matrix == [[sum(entries.tolist())]]


def test_the_symmetric_part_of_q_is_exact():
    mean = (Fraction(0.1) + Fraction(1e-30)) / 2
    assert fractions_of(program([0, 0], hessian=[[1, 0.1], [1e-30, 1]])).hessian == [[1, mean], [mean, 1]]


@pytest.mark.parametrize(
    ("text", "row", "limits"),
    [
        ("x + 2 y <= 3", [1, 2], [-INF, 3]),
        ("3 ≥ x + 1", [1, 0], [-INF, 2]),
        ("0 <= x", [1, 0], [0, INF]),
        ("x + 1 = y", [1, -1], [-1, -1]),
        ("x == 2e1", [1, 0], [20, 20]),
        ("-1 <= x - y + 1 <= 2", [1, -1], [-2, 1]),
        ("2 >= y >= 1", [0, 1], [1, 2]),
    ],
)
def test_a_constraint_becomes_a_row_with_limits(text, row, limits):
    data = inline_program({"minimize": "x + y", "subject_to": [text]})
    assert data.row_names == (text,) and data.stored().tolist() == [row]
    assert [data.extras["lower"][0], data.extras["upper"][0]] == limits


@pytest.mark.parametrize("constraints", [{"a": "x >= 0", "b": "x <= 1"}, [{"a": "x >= 0"}, {"b": "x <= 1"}]])
def test_constraints_may_have_names(constraints):
    assert inline_program({"minimize": "x", "subject_to": constraints}).row_names == ("a", "b")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"maximize": "x", "minimize": "x"}, "or else"),
        ({"minimize": "x", "subject to": []}, "did you mean `subject_to`"),
        ({"subject_to": []}, "needs `minimize`"),
        ({"minimize": 3}, "no variables"),
        ({"minimize": ["x"]}, "not a formula"),
        ({"minimize": "x^3"}, "power must be 1 or 2"),
        ({"minimize": "x*x*y"}, "degree"),
        ({"minimize": "1/x"}, "can divide"),
        ({"minimize": "1/2x^2"}, "two things"),
        ({"minimize": "x # a cost\n + y"}, "no comments"),
        ({"minimize": "x + 10²²"}, "superscript"),
        ({"minimize": "x + 2²3"}, "superscript"),
        ({"minimize": "x", "subject_to": ["x >= inf"]}, "neither a number nor a variable"),
        ({"minimize": float("nan")}, "neither a number nor a variable"),
        ({"minimize": "2e1 + 3e2", "subject_to": ["e1 + e2 >= 1"]}, "`2e1` may be .* a multiple of `e1`"),
        ({"minimize": "2e+1", "subject_to": ["e >= 1"]}, "multiple of `e`"),
        ({"minimize": "x y"}, "cannot be parsed"),
        ({"minimize": "1e999x"}, "range"),
        ({"minimize": "1e-99999999999x"}, "range"),
        ({"minimize": "x + 1.0000001^9999999"}, "too many digits"),
        ({"minimize": "2^0.5*x"}, "not a rational"),
        ({"minimize": "x + 0^-1"}, "can divide"),
        ({"minimize": "x + 9^9^9^9"}, "range"),
        ({"minimize": "x" + " + x" * 5000}, "too long"),
        ({"minimize": "print(x)"}, "is not allowed"),
        ({"minimize": "x^2 + xy + y^2"}, "`x\\*y`"),
        ({"minimize": "x", "subject_to": ["x, y >= 0"]}, "one constraint"),
        ({"minimize": "x", "subject_to": ["x"]}, "needs <="),
        ({"minimize": "x", "subject_to": ["x > 0"]}, "strict"),
        ({"minimize": "x", "subject_to": ["x^2 <= 1"]}, "must be linear"),
        ({"minimize": "x", "subject_to": ["0 <= x <= y"]}, "numbers at both ends"),
    ],
)
def test_a_faulty_program_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        inline_program(written)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"matrix": np.ones((1, 3))}, "2 variables"),
        ({"hessian": np.ones((1, 2))}, "Q has 1 rows"),
        ({"matrix": [[1, np.nan]]}, "not finite"),
        ({"bounds": (np.inf, None)}, "a limit is NaN or inf"),
        ({"bounds": [(0, 1), (0, 1)]}, "one pair"),
        ({"bounds": (0, 1, 5)}, "one pair"),
        ({"matrix": (1, 2)}, "the shape"),
        ({"matrix": [[1], [1, 2]]}, "real numbers"),
        ({"matrix": np.array([[1, 1j]])}, "real numbers"),
        ({"matrix": np.ma.array([[1, 2]], mask=[[0, 1]])}, "masked"),
        ({"matrix": [[1, Fraction(1, 10**400)]]}, "range"),
        ({"bounds": ([0, 0, 0], None)}, "3 limits where 2 belong"),
    ],
)
def test_faulty_arrays_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        program([1, 1], **keys)
