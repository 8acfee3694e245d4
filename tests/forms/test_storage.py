"""Whatever the stored arrays hold, what is read is a well-formed program or is refused."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.cvx import capture
from harness.data.dataset import Dataset
from harness.forms.storage import is_maximized, program_of, variables_of
from harness.proof.floating import FloatBall


@pytest.fixture(scope="module")
def data():
    x, matrix = cp.Variable(3, bounds=[0, None]), cp.Variable((2, 2), PSD=True)
    cost = (
        x[0] / 3
        + cp.inv_pos(3) * matrix[0, 0]
        + cp.sqrt(2) * x[1]
        + 0.1 * (0.7 * x[2])
        + cp.quad_form(x, np.eye(3) + 0.5)
        + 1
    )
    constraints = [cp.sum(x) == 2, cp.norm(x) <= cp.trace(matrix), cp.exp(x[0]) + x[1] ** 1.3 <= 9]
    return capture(cp.Problem(cp.Maximize(-cost), constraints)).data


def edited(data, name, change):
    return replace(data, extras={**data.extras, name: np.asarray(change(data.extras[name]))})


@pytest.mark.parametrize("ball", [FloatBall, ArbBall, ExactBall])
def test_a_program_is_the_same_in_every_arithmetic_after_it_was_saved(data, ball):
    program = program_of(Dataset.restore(data.header(), data.arrays()), ball)
    names = [term.cone.name for term in program.terms]
    assert names == ["linear", "second-order", "semidefinite", "exponential", "power"] and is_maximized(data)
    assert program.cost.mid[:3] == pytest.approx([-1 / 3, -np.sqrt(2), -0.07]) and program.constant == -1
    assert (program.hessian.mid.toarray()[:3, :3] == 2 * np.eye(3) + 1).all()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("cost", lambda values: values[:-1]),
        ("cost", lambda values: values * np.nan),
        ("cost", lambda values: values + 1j),
        ("cost.rational", lambda places: places - 99),
        ("cost.rational", lambda places: places + 99),
        ("cost.rational", lambda places: places[:0]),
        ("cost.text", lambda text: np.frombuffer(b"1/0", np.uint8)),
        ("cost.divided", lambda places: places + 99),
        ("cost.quotients", lambda columns: columns[:1]),
        ("cost.quotients", lambda columns: columns * 0),
        ("cost.quotients", lambda columns: columns + np.inf),
        ("cost.radius", lambda radii: radii[:0]),
        ("cost.radius", lambda radii: radii * np.inf),
        ("cost.tails", lambda tails: tails.ravel()),
        ("cost.longer", lambda places: places.astype(float)),
        ("offset", lambda values: np.zeros(2)),
        ("shift", lambda values: values[:1]),
        ("lower", lambda values: values[1:]),
        ("fixed", lambda marks: marks.astype(int)),
        ("has_upper", lambda marks: marks[:1]),
        ("hessian.row", lambda places: places - 1),
        ("hessian.row", lambda places: places + 99),
        ("hessian.col", lambda places: places[::-1]),
        ("second_order", lambda lengths: [*lengths, 0]),
        ("second_order", lambda lengths: lengths + 1),
        ("semidefinite", lambda orders: -orders),
        ("semidefinite", lambda orders: orders + 2**62),
        ("exponential", lambda count: -count),
        ("exponential", lambda count: count + 9),
        ("exponents.text", lambda text: np.frombuffer(b"3/2", np.uint8)),
    ],
)
def test_damage_is_refused(data, name, change):
    with pytest.raises(UnprovedError):
        program_of(edited(data, name, change), ArbBall)


def test_a_missing_array_or_a_column_out_of_range_is_refused(data):
    matrix = data.matrix.copy()
    matrix.indices[0] = -1
    for damaged in (
        replace(data, matrix=matrix),
        replace(data, extras={}),
        replace(data, matrix=data.stored()),
    ):
        with pytest.raises(UnprovedError):
            program_of(damaged, FloatBall)


def test_a_damaged_map_to_the_variables_is_refused(data):
    with pytest.raises(UnprovedError):
        variables_of(edited(data, "variables.col", lambda places: -places), np.zeros(data.cols))


def test_a_fixed_entry_has_one_value_and_an_absent_limit_is_zero(data):
    shifted = edited(edited(data, "upper", lambda values: values + 5), "lower", lambda values: values - 1)
    program = program_of(edited(shifted, "has_lower", np.zeros_like), FloatBall)
    assert program.domain.lower.is_zero().all() and program.domain.upper.is_zero().all()
    limits = program.terms[0].cone
    assert [list(end[limits.fixed]) for end in limits.ends] == [[1], [1]]
