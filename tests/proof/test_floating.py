"""Both arithmetics against exact fractions."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from harness.arithmetic.arb import ArbBall
from harness.proof.floating import FloatBall

BALLS = pytest.mark.parametrize("ball", [FloatBall, ArbBall])
SEEDS = st.integers(0, 2**32)
fractions = np.frompyfunc(Fraction, 1, 1)


def holds(enclosure, truth):
    return bool(np.all(fractions(enclosure.lower) <= truth) and np.all(truth <= fractions(enclosure.upper)))


def graded(rng, *shape, decades=8):
    return rng.standard_normal(shape) * 10.0 ** rng.uniform(-decades, decades, shape)


def uncertain(ball, rng, *shape):
    """A ball with a wide radius, and a corner of it."""
    mid = graded(rng, *shape, decades=2)
    radius = np.abs(mid) * rng.uniform(0, 0.5, shape)
    return ball.exact(mid).widened(radius), fractions(mid) + fractions(radius * rng.choice([-1, 1], shape))


@BALLS
@given(seed=SEEDS, exponent=st.sampled_from([-170, -155, 0, 140]))
def test_a_cancelling_formula_encloses_its_exact_value(ball, seed, exponent):
    rng = np.random.default_rng(seed)
    a, b = graded(rng, 4, 5) * 10.0**exponent, graded(rng, 5, 4) * 10.0**exponent
    c = a @ b

    def formula(a, b, c):
        return ((a @ b - c) / 3 + (a * b.T).sum(axis=1)).sum(axis=0) - c.sum()

    assert holds(formula(ball.exact(a), ball.exact(b), ball.exact(c)), formula(*map(fractions, (a, b, c))))


@BALLS
@pytest.mark.parametrize(
    "apply", [operator.add, operator.sub, operator.mul, operator.truediv, operator.matmul]
)
@given(seed=SEEDS)
def test_an_operation_holds_the_result_for_any_corner_of_its_operands(ball, apply, seed):
    rng = np.random.default_rng(seed)
    (left, first), (right, second) = uncertain(ball, rng, 3, 3), uncertain(ball, rng, 3, 3)
    assert holds(apply(left, right), apply(first, second))


@BALLS
@given(seed=SEEDS)
def test_reductions_hold_their_exact_values(ball, seed):
    rng = np.random.default_rng(seed)
    values, truth = uncertain(ball, rng, 6)
    index = rng.integers(0, 3, 6)
    assert holds(values.max(), truth.max()) and holds(values.min(), truth.min())
    assert holds(abs(values).sum(), abs(truth).sum())
    assert holds(values.accumulate(index, 4), [truth[index == j].sum() for j in range(4)])
    norm = values.norm()
    assert Fraction(max(norm.lower.item(), 0)) ** 2 <= (truth**2).sum() <= Fraction(norm.upper.item()) ** 2


def test_logarithms_hold_the_high_precision_values():
    values = np.abs(graded(np.random.default_rng(0), 500, decades=300))
    found = FloatBall.exact(values).log()
    with ctx.workprec(200):
        assert all(
            low < arb(x).log() < high
            for low, x, high in zip(found.lower.tolist(), values.tolist(), found.upper.tolist(), strict=True)
        )


@BALLS
def test_dividing_by_an_interval_around_zero_proves_nothing(ball):
    quotient = 1.0 / ball.exact(1e-20).widened(1.0)
    assert not np.isfinite(quotient.upper)


@BALLS
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("preprocess", ["none", "center", "standardize"])
def test_the_gram_matrix_is_that_of_the_stored_numbers(ball, sparse, wide, preprocess):
    rng = np.random.default_rng(1)
    matrix = graded(rng, 9, 6, decades=2) * (rng.random((9, 6)) < 0.4)
    matrix[:, 0] = 1e9 + rng.standard_normal(9)
    means = None if preprocess == "none" else matrix.mean(axis=0)
    scales = matrix.std(axis=0) + 0.1 if preprocess == "standardize" else None
    exact = fractions(matrix) - (0 if means is None else fractions(means))
    exact = exact / (1 if scales is None else fractions(scales))
    found = ball.gram(csr_array(matrix) if sparse else matrix, means, scales, wide=wide)
    assert holds(found, exact @ exact.T if wide else exact.T @ exact)
    assert (found.upper - found.lower).max() <= 1e-13 * np.abs(found.mid).max()


def test_the_column_sums_come_with_a_centred_gram_matrix():
    matrix = graded(np.random.default_rng(2), 1100, 2) + 1e9
    means, scales = matrix.mean(axis=0), matrix.std(axis=0)
    sums = FloatBall.gram(matrix, means, scales, wide=False).column_sums
    assert holds(sums, ((fractions(matrix) - fractions(means)) / fractions(scales)).sum(axis=0))


@pytest.mark.parametrize("scale", [1e-170, 1.0, 1e170])
def test_a_coarse_product_holds_the_result_for_a_corner(scale):
    rng = np.random.default_rng(3)
    left, right = rng.uniform(1, 2, (2, 300)) * scale, rng.uniform(1, 2, (300, 2))
    assert holds(FloatBall(left).coarse_product(FloatBall(right)), fractions(left) @ fractions(right))
    wide = FloatBall(left, left / 4).coarse_product(FloatBall(right))
    assert holds(wide, fractions(left) @ fractions(right) * Fraction(5, 4))


def test_a_factorisation_in_panels_is_refused_one_ulp_past_the_eigenvalue():
    """ss' has the eigenvalue 600 exactly, and only the last pivot tells."""
    signs = np.random.default_rng(4).choice([-1.0, 1.0], 600)
    square = FloatBall.exact(np.outer(signs, signs))
    assert square.is_below(600 * (1 + 1e-10))
    assert not square.is_below(np.nextafter(600, 0))
    assert square.is_below(1e-9, signs[:, None]) and not square.is_below(-1e-30, signs[:, None])


def test_a_gram_matrix_summed_in_blocks_is_enclosed():
    matrix = np.random.default_rng(2).uniform(1, 2, (4000, 2))
    assert holds(FloatBall.gram(matrix, None, None, wide=False), fractions(matrix).T @ fractions(matrix))


@BALLS
@pytest.mark.parametrize("order", [1, 3, 20])
@pytest.mark.parametrize("scale", [2.0**-900, 1.0, 2.0**900])
def test_semidefiniteness_is_refused_one_ulp_past_the_eigenvalue(ball, order, scale):
    """The all-ones matrix has the largest eigenvalue `order`, exactly."""
    ones = ball.exact(np.full((order, order), scale))
    assert ones.is_below(order * scale * (1 + 1e-11))
    assert not ones.is_below(np.nextafter(order * scale, 0))
    assert not ones.widened(1e-6 * scale).is_below(order * scale * (1 + 1e-11))


@BALLS
@given(seed=SEEDS)
def test_a_matrix_that_only_rounding_makes_definite_is_refused(ball, seed):
    """G G' has a null vector, so GG' - 1e-30 I is indefinite, whatever a plain Cholesky says."""
    factor = np.random.default_rng(seed).standard_normal((14, 13))
    assert not ball.exact(np.zeros((14, 14))).is_below(-1e-30, factor)


@BALLS
@given(seed=SEEDS)
def test_a_matrix_with_several_tiny_eigenvalues_is_still_shown_definite(ball, seed):
    factor = np.random.default_rng(seed).standard_normal((12, 8)) * np.geomspace(1e-3, 0.1, 8)
    assert (-(ball.exact(factor) @ factor.T / 3)).is_below(1e-14)


@BALLS
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_entries_that_are_not_finite_prove_nothing(ball, bad):
    matrix = np.eye(3)
    matrix[2, 1] = matrix[1, 2] = bad
    assert not ball.exact(matrix).is_below(1e300)
    assert not ball.exact(np.eye(3)).is_below(2.0, np.full((3, 1), bad))


@BALLS
@given(seed=SEEDS)
def test_products_and_sums_of_exact_numbers_bound_their_own_rounding(ball, seed):
    rng = np.random.default_rng(seed)
    left, right = graded(rng, 3, 30, decades=1), graded(rng, 30, 3, decades=1)
    assert holds(ball.exact(left) @ right, fractions(left) @ fractions(right))
    assert holds(ball.exact(left).sum(axis=1), fractions(left).sum(axis=1))


def test_a_product_that_overflows_on_the_way_claims_nothing():
    with np.errstate(all="ignore"):
        product = FloatBall.exact(np.array([1e300, -1e300])) @ np.array([1.9e8, 1.7e8])
        assert not product.lower > 3e307


@pytest.mark.parametrize("exponent", [-1070, -1000, 0, 960, 990])
def test_long_sums_that_cancel_are_enclosed_far_more_narrowly_than_their_terms_round(exponent):
    rng = np.random.default_rng(0)
    halves, owners = np.ldexp(graded(rng, 400, decades=4), exponent), rng.integers(0, 4, 400)
    terms, index = np.append(halves, -halves * (1 + 2.0**-30)), np.tile(owners, 2)
    sums = FloatBall.exact(terms).accumulate(index, 5)
    assert holds(sums, [fractions(terms[index == j]).sum() for j in range(5)])
    assert abs(exponent) > 960 or (sums.radii[:4] < 1e-20 * np.bincount(index, np.abs(terms))).all()


@BALLS
@pytest.mark.parametrize("entry", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("order", [1, 2, 20])
def test_a_matrix_that_is_not_finite_is_never_semidefinite(ball, entry, order):
    matrix = np.eye(order)
    matrix[0, 0] = entry
    assert not ball.exact(-matrix).is_below(0.0)
    assert not ball.exact(-np.eye(order)).is_below(0.0, matrix[:, :1])


@BALLS
@pytest.mark.parametrize("shape", [(1,), (7,), (32, 32), (1025,)])
@pytest.mark.parametrize("exponent", [-320, -162, -125, -119, 0, 119, 125, 160])
@pytest.mark.parametrize("width", [0.0, 1e-15, 3.0])
def test_a_norm_holds_its_least_and_greatest_value_at_any_scale(ball, shape, exponent, width):
    mid = graded(np.random.default_rng(exponent % 7), *shape, decades=3) * 10.0**exponent
    radius = np.abs(mid) * width
    with np.errstate(all="ignore"):
        norm = (ball.exact(mid).widened(radius) if width else ball.exact(mid)).norm()
    sizes, radii = abs(fractions(mid)), fractions(radius)
    assert Fraction(max(norm.lower.item(), 0)) ** 2 <= (np.maximum(sizes - radii, 0) ** 2).sum()
    assert ((sizes + radii) ** 2).sum() <= Fraction(norm.upper.item()) ** 2
    if exponent > -300 and width < 1:
        assert norm.upper - norm.lower < 1e-12 * norm.upper
