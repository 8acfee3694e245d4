from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq, fmpq_mpoly_ctx
from scipy.sparse import coo_array
from scipy.stats import ortho_group, special_ortho_group

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.exact import ExactBall
from harness.polynomial.groups import Groups
from harness.polynomial.polynomials import PAD, Polynomials, distinct, located, ranked
from harness.proof.floating import FloatBall

VARIABLES, SIZE = 3, 4
RING = fmpq_mpoly_ctx.get(("x", VARIABLES))


def exact(value):
    return fmpq(*Fraction(value).as_integer_ratio())


def drawn(seed, ball):
    """Return random polynomials, and the same in FLINT."""
    rng = np.random.default_rng(seed)
    count, width = rng.integers(12), rng.integers(4)
    row, values = rng.integers(SIZE, size=count), rng.normal(size=count)
    monomials = np.sort(rng.integers(PAD, VARIABLES, (count, width)))
    truth = [RING.constant(0)] * SIZE
    for i, monomial, value in zip(row, monomials, values, strict=True):
        powers = np.bincount(monomial[monomial != PAD], minlength=VARIABLES)
        truth[i] = truth[i] + RING.from_dict({tuple(powers.tolist()): exact(value)})
    return Polynomials.of_terms(row, monomials, ball.exact(values), SIZE, VARIABLES), truth


def assert_encloses(ball, truth):
    for low, high, value in zip(ball.lower.ravel(), ball.upper.ravel(), truth, strict=True):
        assert exact(low) <= value <= exact(high) and high - low < 1e-9


@pytest.mark.parametrize("ball", [FloatBall, ArbBall, ExactBall])
@pytest.mark.parametrize("seed", range(12))
def test_arithmetic_and_derivatives_agree_with_flint(seed, ball):
    (p, p_true), (q, q_true) = drawn(seed, ball), drawn(seed + 100, ball)
    rows, x, weights = np.array([2, 0, 2, 3]), np.array([0.3, -1.7, 0.0 + seed % 2]), np.arange(4.0) - 1
    found = p[rows] * q - p
    truth = [p_true[i] * q_true[k] - p_true[k] for k, i in enumerate(rows)]
    point, total = list(map(exact, x)), sum(exact(w) * f for w, f in zip(weights, truth, strict=True))
    values, jacobian = found.at(ball.exact(x)), found.jacobian(ball.exact(x)).dense()
    assert_encloses(values, [f(*point) for f in truth])
    assert_encloses(jacobian, [f.derivative(i)(*point) for f in truth for i in range(3)])
    assert found.approximate(x) == pytest.approx(values.mid)
    assert found.approximate_jacobian(x).toarray() == pytest.approx(jacobian.mid)
    *places, entries = found.hessian_entries(x, weights)
    hessian = [float(total.derivative(i).derivative(j)(*point)) for i in range(3) for j in range(3)]
    assert coo_array((entries, tuple(places)), shape=(3, 3)).toarray().ravel() == pytest.approx(hessian)
    if ball is ExactBall:
        assert found.pruned().degrees.tolist() == [max(f.total_degree(), 0) for f in truth]


def test_monomials_sort_by_degree_even_where_one_integer_cannot_hold_them():
    monomials = np.sort(np.random.default_rng(0).choice([PAD, 0, 10**6], (200, 8)))
    unique, places = distinct(monomials)
    assert unique.tolist() == sorted(map(list, set(map(tuple, monomials.tolist()))))
    assert (located(monomials, unique) == places).all() and located(np.array([[5]]), unique) == [-1]


@pytest.mark.parametrize("order", [2, 3, 4])
def test_the_constraints_of_a_rotation_hold_on_rotations_and_not_on_reflections(order):
    size = 2 * order**2
    groups = Groups(np.arange(size)[::-1].reshape(2, order, order), is_rotation=True)
    matrices = special_ortho_group.rvs(order, 2, random_state=0)
    matrices[1, 0] *= -1
    x = matrices.ravel()[::-1]
    for equations in (groups.definition, groups.complement):
        assert equations(size, FloatBall).approximate(x) == pytest.approx(0, abs=1e-12)
    residuals = groups.orientation(size, FloatBall).approximate(x).reshape(matrices.shape)
    assert residuals[0] == pytest.approx(0, abs=1e-12) and residuals[1] == pytest.approx(2 * matrices[1])


def test_the_complement_of_a_tall_matrix_is_the_projection_off_its_range():
    tall = ortho_group.rvs(4, random_state=0)[:, :2]
    entries = Groups(np.arange(8).reshape(1, 4, 2), is_rotation=False).complement(8, FloatBall)
    assert entries.approximate(tall.ravel()) == pytest.approx((np.eye(4) - tall @ tall.T)[np.tril_indices(4)])


@pytest.mark.parametrize("size", [0, 1, 255, 256, 257, 70_000])
def test_keys_are_ranked_as_by_sorting(size):
    rng, rising = np.random.default_rng(size), 3 * np.arange(size)
    for keys in (rising, rising // 6, rng.permutation(rising), rng.integers(2**40, size=size)):
        for ours, truth in zip(ranked(keys), np.unique(keys, return_inverse=True), strict=True):
            assert ours.dtype == np.intp and np.array_equal(ours, truth)
