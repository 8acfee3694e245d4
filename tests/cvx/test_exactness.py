"""The stored coefficients against Fractions and high precision."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from flint import arb, ctx

import harness
from harness.arithmetic.exact import ExactBall
from harness.cvx import capture
from harness.cvx.affine import Affine
from harness.cvx.quadratic import factor
from harness.errors import InputError
from tests.cvx.support import exact_program, exactly, fractions

F = Fraction


def slope(build):
    program = exact_program(cp.Problem(cp.Maximize(build(cp.Variable()))))
    return program.cost.entries[0]


@pytest.mark.parametrize(
    ("build", "truth"),
    [
        (lambda x: 0.1 * x + 0.2 * x - 0.3 * x, F(0.1) + F(0.2) - F(0.3)),
        (lambda x: 1e17 * x + x - 1e17 * x, 1),
        (lambda x: x / 3, F(1, 3)),
        (lambda x: x / 0.1 / 7 * 7, 1 / F(0.1)),
        (lambda x: 1e-200 * (1e-200 * x), F(1e-200) ** 2),
        (lambda x: 1e-300 * (1e200 * (1e200 * x)), F(1e-300) * F(1e200) ** 2),
        (lambda x: (cp.Constant(0.1) + 0.2) * x, F(0.1) + F(0.2)),
        (lambda x: cp.Constant(0.1) ** 3 * x, F(0.1) ** 3),
        (lambda x: cp.sqrt(6.25) * cp.inv_pos(3) * x, F(5, 6)),
        (lambda x: cp.Parameter(value=0.1) * cp.Parameter(value=0.7) * x, F(0.1) * F(0.7)),
        (lambda x: cp.mean(cp.hstack([x, 0.1 * x, 0])), (1 + F(0.1)) / 3),
        (lambda x: cp.real((1e-9 + 1j) * (1e-9 * x + 1j * x)), F(1e-9) ** 2 - 1),
        (lambda x: cp.imag(x / cp.Constant(3 + 0.1j)), -F(0.1) / (9 + F(0.1) ** 2)),
        (lambda x: np.float32(0.1) * x, F(float(np.float32(0.1)))),
    ],
)
def test_a_coefficient_is_exact(build, truth):
    assert F(str(slope(build))) == truth


def test_an_irrational_coefficient_is_enclosed():
    enclosure = slope(lambda x: cp.sqrt(2) * cp.log(3) * x + cp.norm(np.array([1.0, 2.0])) * x)
    with ctx.workprec(300):
        assert enclosure.contains(arb(2).sqrt() * arb(3).log() + arb(5).sqrt()) and enclosure.rad() < 1e-15


def test_a_coefficient_beyond_the_range_of_float64_is_refused():
    with pytest.raises(InputError, match="beyond float64's range"):
        slope(lambda x: 1e200 * (1e200 * x))


OPERATIONS = [  # each for CVXPY and for arrays of Fractions, of a matrix, another one and data
    (lambda x, y, c: c @ x + y, None),
    (lambda x, y, c: x @ c - y.T, None),
    (lambda x, y, c: x / c + c, None),
    (lambda x, y, c: x[::-1] * c[0, 0] + y[[1, 1, 0]], None),
    (lambda x, y, c: cp.multiply(c, x) - x, lambda x, y, c: c * x - x),
    (lambda x, y, c: cp.cumsum(x, 1) + cp.trace(y), lambda x, y, c: np.cumsum(x, 1) + np.trace(y)),
    (lambda x, y, c: cp.kron(c, x)[::4, 1:4], lambda x, y, c: np.kron(c, x)[::4, 1:4]),
    (lambda x, y, c: cp.sum(x, axis=0) - y, lambda x, y, c: x.sum(axis=0) - y),
]


@pytest.mark.parametrize("seed", range(30))
def test_a_random_affine_tree_has_exactly_the_value_that_fractions_give(seed):
    rng = np.random.default_rng(seed)
    variable, point = cp.Variable((3, 3)), exactly(rng.standard_normal((3, 3)))
    made = [(variable, point)]
    for index in rng.integers(len(OPERATIONS), size=5):
        ours, theirs = OPERATIONS[index]
        data = rng.choice([0.1, 0.2, -0.3, 1.0, -1.0, 3.0, 1e17, -1e17, 1e-40], (3, 3))
        (x, x_value), (y, y_value) = made[-1], made[rng.integers(len(made))]
        made.append((ours(x, y, data), (theirs or ours)(x_value, y_value, exactly(data))))
    tree, truth = made[-1]
    cones = [
        cp.SOC(cp.Constant(1), cp.vec(variable, order="C")),
        cp.ExpCone(tree[:, 0], tree[:, 1], tree[:, 2]),
    ]
    term = exact_program(cp.Problem(cp.Minimize(0), cones)).terms[1]
    values = term.matrix @ ExactBall.exact(point.astype(float).ravel()) + term.shift
    assert (fractions(values) == truth.ravel()).all()


def test_a_quadratic_cost_is_the_symmetric_part_of_the_matrix_as_written():
    matrix, x = np.array([[1.0, 0.3], [0.3 + 2**-50, 0.7]]), cp.Variable(2)
    cost = 0.1 * cp.quad_form(x, matrix) + cp.sum_squares(0.3 * x) / 7
    program = exact_program(cp.Problem(cp.Minimize(cost)))
    truth = F(0.1) * (exactly(matrix) + exactly(matrix).T) + np.eye(2, dtype=int) * 2 * F(0.3) ** 2 / 7
    assert (fractions(program.hessian.dense()) == truth).all() and not program.terms


def test_an_exponent_is_the_number_that_was_written():
    x = cp.Variable()
    (term,) = exact_program(cp.Problem(cp.Maximize(x ** (1 / 3) - x))).terms
    assert list(fractions(term.cone.exponents)) == [F(1 / 3)]
    (term,) = exact_program(cp.Problem(cp.Minimize(x**1.3))).terms
    assert list(fractions(term.cone.exponents)) == [1 - 1 / F(1.3)]
    for exponent in (F(1, 3), 0.25):
        (term,) = exact_program(cp.Problem(cp.Maximize(cp.power(x, exponent) - x))).terms
        assert term.cone.name == "second-order"


def random_gram(order, spread):
    rng = np.random.default_rng(order)
    basis = np.linalg.qr(rng.standard_normal((order, order)))[0]
    matrix = basis * np.logspace(0, -spread, order) @ basis.T
    return np.maximum(matrix, matrix.T)


@pytest.mark.parametrize(
    "matrix",
    [
        random_gram(6, 2),
        np.eye(6) + np.eye(6, k=2) / 3,
        np.array([[1, 1], [1, 1 + 2.0**-52]]),
        random_gram(5, 1) * np.outer(*[10.0 ** np.arange(-60, 61, 30)] * 2),
        np.array([[1.0, 3, 0], [3, 9, 0], [0, 0, 0]]),
        np.diag([2.0, 0, 1e-300]),
    ],
)
def test_a_factor_encloses_the_exact_one(matrix):
    matrix = np.maximum(matrix, matrix.T)
    ours = factor(Affine.of(matrix)).constants().objects().reshape(matrix.shape)
    rest = np.frompyfunc(arb, 1, 1)(matrix)
    with ctx.workprec(1000):
        for index, row in enumerate(ours):
            if rest[index, index] > 0:
                truth = rest[index] / rest[index, index].sqrt()
                rest = rest - np.outer(truth, truth)
                for entry, true, size in zip(row, truth, np.sqrt(matrix.diagonal()), strict=True):
                    assert arb(entry).overlaps(true) and arb(entry).rad() <= 1e-14 * size
            else:
                assert not any(row != 0)


@pytest.mark.parametrize("spread", [2, 7, 11, 14])
def test_a_factor_gives_the_form_narrowly_even_in_its_flattest_directions(spread):
    matrix = random_gram(8, spread)
    ours = ExactBall(factor(Affine.of(matrix)).constants().objects().reshape(matrix.shape))
    for direction in np.linalg.eigh(matrix)[1].T:
        image, truth = ours @ direction, (direction @ ExactBall.exact(matrix) @ direction).entries[()]
        enclosure = (image * image).sum().entries[()]
        assert enclosure.contains(arb(truth)) and enclosure.rad() < 1e-13 * arb(truth).sqrt()


def test_a_covariance_of_too_few_samples_is_refused_on_unbounded_variables():
    samples, x = np.random.default_rng(0).standard_normal((200, 100)), cp.Variable(200)
    with pytest.raises(InputError, match=r"not positive semidefinite.*give them bounds"):
        capture(cp.Problem(cp.Minimize(x[0]), [cp.quad_form(x, samples @ samples.T) <= 1]))


def test_a_matrix_that_is_indefinite_by_rounding_is_a_cost_as_written_and_has_no_factor():
    matrix, x = np.array([[1, 1], [1, 1 - 2.0**-46]]), cp.Variable(2)
    hessian = exact_program(cp.Problem(cp.Minimize(cp.quad_form(x, matrix)))).hessian
    assert (fractions(hessian.dense()) == 2 * exactly(matrix)).all()
    with pytest.raises(InputError, match=r"^constraints\[0\]: .*not positive semidefinite.*sum_squares"):
        capture(cp.Problem(cp.Minimize(x[0]), [cp.quad_form(x, matrix, assume_PSD=True) <= 1]))


@pytest.mark.parametrize("reach", [1.0, 2.0**20, 2.0**30])
def test_the_bracket_allows_for_what_rounding_takes_from_a_quadratic_form(reach):
    """At (-r, r) the form is -r^2 / 2^46, and nowhere in the box is it less."""
    matrix, x, t = np.array([[1, 1], [1, 1 - 2.0**-46]]), cp.Variable(2), cp.Variable()
    constraints = [cp.quad_form(x, matrix, assume_PSD=True) <= t, cp.abs(x) <= reach]
    shift = exact_program(cp.Problem(cp.Minimize(t), constraints)).terms[-1].shift
    (_, high), least = (end[0] + end[1] for end in (shift.lower, shift.upper)), reach**2 / 2**46
    assert least <= high <= 1.1 * least + 1e-15


@pytest.mark.parametrize("limits", [lambda w: w >= 0, lambda w: cp.norm1(w) <= 1.6])
def test_a_risk_limit_on_a_covariance_of_too_few_samples_is_tight(limits):
    rng, w = np.random.default_rng(0), cp.Variable(30)
    returns, gains = rng.standard_normal((12, 30)), rng.random(30)
    deviations = (returns - returns.mean(axis=0)) / np.sqrt(11)
    ours, truth = (
        cp.Problem(cp.Maximize(gains @ w), [risk <= 0.05, cp.sum(w) == 1, limits(w)])
        for risk in (cp.quad_form(w, np.cov(returns.T)), cp.sum_squares(deviations @ w))
    )
    checked = harness.check(ours)
    assert checked.verdict == "tight" and checked.lower == pytest.approx(truth.solve("CLARABEL"), rel=1e-6)


def test_atoms_of_a_constant_matrix_are_enclosed():
    """The eigenvalues are 1, 3 and 5."""
    matrix, x = np.array([[2.0, 1j, 0], [-1j, 2, 0], [0, 0, 5]]), cp.Variable()
    for atom, truth in [
        (cp.lambda_min(matrix), 1),
        (cp.lambda_sum_largest(matrix, 2.5), 8.5),
        (cp.sigma_max(matrix[:2]), 3),
        (cp.normNuc(-matrix), 9),
        (cp.exp(cp.log_det(matrix)), 15),
        (15 * cp.tr_inv(matrix), 23),
    ]:
        cost = exact_program(cp.Problem(cp.Maximize(atom * x))).cost
        assert truth - 1e-11 < cost.lower[0] <= truth <= cost.upper[0] < truth + 1e-11


def test_a_product_that_is_formed_in_chunks_is_exact():
    rng = np.random.default_rng(0)
    matrix, point, x = rng.standard_normal((15, 15)), rng.integers(-9, 9, (15, 15)), cp.Variable((15, 15))
    cones = [cp.SOC(cp.Constant(1), cp.vec(each, order="C")) for each in (x, matrix.T @ x @ matrix)]
    (term,) = exact_program(cp.Problem(cp.Minimize(0), cones)).terms
    truth = ExactBall.exact(matrix.T) @ point @ matrix
    assert ((term.matrix @ ExactBall.exact(point.ravel())).entries[-225:] == truth.entries.ravel()).all()


@pytest.mark.parametrize("scale", [1.0, 1e-200])
def test_a_product_of_large_dense_matrices_is_exact(scale):
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((2, 30, 30)) * 10.0 ** rng.integers(-5, 6, (2, 30, 30))
    x = cp.Variable(30)
    (term,) = exact_program(
        cp.Problem(cp.Minimize(0), [0.1 * cp.Constant(left) @ (scale * right @ x) == 0])
    ).terms
    truth = ExactBall.exact(left) * 0.1 @ ExactBall.exact(scale * right)
    signs = np.where(truth.entries[:, :1] > 0, 1, -1)  # a row is stored with its first term positive
    assert (term.matrix.dense().entries == truth.entries * signs).all()
