"""Sparse matrices of intervals against dense matrices of fractions."""

from fractions import Fraction

import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.exact import ExactBall
from harness.arithmetic.sparse import SparseBall
from harness.proof.floating import FloatBall

fractions = np.frompyfunc(Fraction, 1, 1)


def drawn(rng, ball, rows, cols):
    """Return a matrix in which places repeat and some rows are empty, and its exact entries."""
    row, col = rng.integers(rows - 1, size=12), rng.integers(cols, size=12)
    values = rng.standard_normal(12) * 10.0 ** rng.integers(-8, 9, 12)
    truth = fractions(np.zeros((rows, cols)))
    np.add.at(truth, (row, col), fractions(values))
    return SparseBall(row, col, ball.exact(values), (rows, cols)), truth


def holds(enclosure, truth):
    low, high = enclosure.lower, enclosure.upper
    is_narrow = (high - low <= 1e-9 * float(np.abs(truth).max()) + 1e-300).all()
    return low.shape == truth.shape and is_narrow and ((low <= truth) & (truth <= high)).all()


@pytest.mark.parametrize("ball", [FloatBall, ArbBall, ExactBall])
@pytest.mark.parametrize("seed", range(4))
def test_every_operation_encloses_its_exact_result(ball, seed):
    rng = np.random.default_rng(seed)
    (a, first), (b, second), (c, third) = (drawn(rng, ball, *shape) for shape in ((4, 3), (4, 3), (3, 5)))
    vector, left = rng.standard_normal(3) * [1, 0, 1], rng.standard_normal(4)
    rows, cols = np.array([True, False, True, True]), np.array([False, True, True])
    assert holds(a @ ball.exact(vector), first @ fractions(vector))
    for matrix, truth in [
        (a.summed(), first),
        (a + -b, first - second),
        (a.T, first.T),
        (a.times(c), first @ third),
        (a.rows(rows).columns(cols), first[rows][:, cols]),
        (SparseBall.stacked([a, b]), np.vstack([first, second])),
        (a.scaled(left, vector), first * np.outer(fractions(left), fractions(vector))),
    ]:
        assert holds(matrix.dense(), truth)


def test_a_mirrored_triangle_has_its_diagonal_once():
    triangle = SparseBall.exact(np.array([[1.0, 0.0], [2.0, 3.0]]), ExactBall)
    assert triangle.mirrored().dense().mid.tolist() == [[1, 2], [2, 3]]


@pytest.mark.parametrize("ball", [FloatBall, ArbBall, ExactBall])
def test_an_interval_around_zero_is_not_skipped_as_a_zero(ball):
    product = SparseBall.exact(np.array([[2.0]]), ball) @ ball.exact(np.zeros(1)).widened(1.0)
    assert product.lower <= -2 and product.upper >= 2 and not product.is_nonnegative()
