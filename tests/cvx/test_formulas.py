import re

import cvxpy as cp
import numpy as np
import pytest

import harness
from harness.cvx import capture_any
from harness.cvx.formulas import formulas
from tests.cvx import cases

pytestmark = pytest.mark.filterwarnings("ignore")  # CVXPY's, about deprecated atoms
PARENTHESES = [
    "(X + P).T @ (Q - S)[0]", "x - (p + n) / (2 * 3) - -x", "(-t) ** 2 - t**2", "(t**2) ** 3", "-(x @ p) * t",
    "t / (s * 2) / 3", "(2 * x)[::-2]", "cp.multiply(x, p + 1)", "cp.sum(cp.broadcast_to(t, (3,)))",
    "cp.hstack([t + 1]) * 2",
]  # fmt: skip


def text_of(expression):
    return formulas(cp.Problem(cp.Minimize(cp.real(cp.sum(expression)))), {})["minimize"][0]


def test_a_formula_has_the_value_of_its_expression():
    compared = 0
    for case in (*PARENTHESES, *cases.AFFINE, *cases.CURVED):
        expression, text = cases.built(case), text_of(cases.built(case))
        assert text == text_of(expression)
        if not re.search(r"<|\.\.\.|wrap|\[\[|indicator|perspective|huber\(x, t|\(\[0", text):
            value = eval(text, {**vars(cp), **vars(cases.variables())}).value
            assert value == pytest.approx(np.real(np.sum(expression.value))), (case, text)
            compared += 1
    assert compared > 80


def test_no_constraint_shows_a_number_that_depends_on_what_ran_before():
    for case in cases.CONSTRAINTS:
        one, other = (formulas(cp.Problem(cp.Minimize(0), [cases.built(case)]), {}) for _ in range(2))
        assert one == other


def test_a_model_reads_as_it_was_written():
    x, picks = cp.Variable(30, bounds=[0, 1.5]), cp.Variable(2, name="picks", boolean=True)
    weight = cp.Parameter(value=0.1)
    objective = cp.Maximize(x @ np.eye(30) @ x - weight * cp.sum(picks))
    problem = cp.Problem(objective, [x[:2] >= [0.25, 1], picks**2 == 1])
    assert formulas(problem, capture_any(problem)[1].keys) == {
        "maximize": ["quad_form(var1, <30 x 30 matrix>) - param_1 * sum(picks)"],
        "subject to": ["constraints[0]: var1[:2] >= [0.25, 1]", "constraints[1]: picks**2 == 1"],
        "where": ["var1: vector of 30, bounds=[0, 1.5]", "param_1 = 0.1", "picks: vector of 2, boolean"],
    }


def test_a_large_or_deep_model_is_cut_short_and_says_so():
    x = deep = cp.Variable(100, name="x")
    for _ in range(100):
        deep = cp.abs(deep)
    lines = formulas(cp.Problem(cp.Minimize(sum(x)), [deep <= 1, *(entry >= 0 for entry in x)]), {})
    assert lines["minimize"][0].endswith(" more)") and "abs(...)" in lines["subject to"][0]
    assert lines["subject to"][20:] == ["... and 81 more"]


def test_a_rotation_and_a_parameter_in_a_bound_are_named():
    matrix = cp.Variable((2, 2), name="R", bounds=[cp.Parameter(name="least", value=-0.5), 1])
    lines = formulas(cp.Problem(cp.Minimize(matrix[0, 1]), harness.rotation(matrix)), {})
    assert lines["subject to"][2] == "constraints[2]: R == cofactors(R)"
    assert lines["where"] == ["R: 2 x 2 matrix, bounds=[least, 1]", "least = -0.5"]
