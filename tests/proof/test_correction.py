"""The enclosure of an exact solution, against fractions; and plans that must be refused."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall, as_text
from harness.arithmetic.sparse import SparseBall
from harness.proof.correction import Equations, Plan, components, corrected
from harness.proof.floating import FloatBall

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
BALLS = pytest.mark.parametrize("ball", [FloatBall, ArbBall])


def plan(equation_stage, unknown_stage, scale=2.0, combinations=()):
    """A combination is a left-out equation, a source and a weight."""
    dependent, source = (np.array([each[place] for each in combinations], int) for place in (0, 1))
    return Plan(
        np.array(equation_stage),
        np.full(len(equation_stage), scale),
        np.array(unknown_stage),
        np.ones(len(unknown_stage)),
        dependent,
        source,
        as_text(each[2] for each in combinations),
    )


def solved(ball, matrix, right_side, start, planned):
    def equations(ball):
        return Equations(
            SparseBall.exact(np.array(matrix, float), ball), -ball.exact(np.array(right_side, float))
        )

    return corrected(equations(ball), np.array(start, float), planned, lambda: equations(ExactBall))


def holds(enclosure, truth):
    return all(low <= x <= high for low, x, high in zip(enclosure.lower, truth, enclosure.upper, strict=True))


@BALLS
def test_a_later_stage_takes_in_the_movement_of_an_earlier_one(ball):
    found = solved(ball, [[3, 0], [1000, 1]], [1, 0], [0.25, -250], plan([0, 1], [0, 1]))
    assert holds(found, [Fraction(1, 3), Fraction(-1000, 3)])


@BALLS
def test_an_unknown_moves_in_its_own_scale_and_only_for_its_own_equations(ball):
    planned = replace(plan([0, 0], [0, 0, -1]), unknown_scale=np.array([1024.0, 1.0, 1.0]))
    found = solved(ball, [[2**-10, 0, 0], [0, 1, 1]], [1, 3], [0, 1, 2], planned)
    assert holds(found, [1024, 1, 2]) and (found.upper - found.lower)[1:].max() < 1e-13


@BALLS
def test_a_residual_counts_in_the_scale_of_its_equation(ball):
    assert holds(solved(ball, [[2**-10]], [1], [0], plan([0], [0], 2.0**11)), [1024])


@BALLS
@pytest.mark.parametrize("order", [1, 3, 120], ids=["apart", "dense", "sparse"])
def test_a_chain_of_equations_is_solved_only_under_scales_that_expand(ball, order):
    """The singular values are between 1 and 3."""
    matrix, truth = 2 * np.eye(order) + np.eye(order, k=1), np.arange(order) % 3
    stages, start = [0] * order, truth + 1e-6 * (-1) ** np.arange(order)
    assert holds(solved(ball, matrix, matrix @ truth, start, plan(stages, stages, 1.5)), truth)
    with pytest.raises(UnprovedError, match="independent"):
        solved(ball, matrix, matrix @ truth, start, plan(stages, stages, 0.7 if order > 1 else 0.499))


@BALLS
def test_full_equations_are_solved_only_under_scales_that_expand(ball):
    """All singular values are 1."""
    matrix, stages = hadamard(64)[:, :, None].repeat(4, axis=2).reshape(64, 256) / 16, ([0] * 64, [0] * 256)
    found = solved(ball, matrix, matrix[:, 0], np.zeros(256), plan(*stages, 1.3))
    assert holds(found, matrix.T @ matrix[:, 0])
    with pytest.raises(UnprovedError, match="independent"):
        solved(ball, matrix, matrix[:, 0], np.zeros(256), plan(*stages, 0.99))


@BALLS
def test_the_order_of_the_entries_does_not_matter(ball):
    backwards = SparseBall(np.array([1, 0]), np.array([1, 0]), ball.exact(np.ones(2)), (2, 2))
    equations = Equations(backwards, ball.exact(np.array([-5.0, 0])))
    assert holds(corrected(equations, np.zeros(2), plan([0, 0], [0, 0]), lambda: equations), [5, 0])


@BALLS
def test_entries_in_one_place_that_cancel_solve_nothing(ball):
    twice = SparseBall(np.zeros(2, int), np.zeros(2, int), ball.exact(np.array([1.0, -1.0])), (1, 1))
    equations = Equations(twice, ball.exact(np.ones(1)))
    with pytest.raises(UnprovedError, match="independent"):
        corrected(equations, np.zeros(1), plan([0], [0]), lambda: equations)


@BALLS
def test_a_plan_that_would_take_too_long_is_refused(ball):
    with pytest.raises(UnprovedError, match="independent"):
        solved(ball, np.ones((4000, 1)), np.ones(4000), [1], plan([0] * 4000, [0]))
    endless = plan([0, -1], [0] * 5000, combinations=[(1, 0, Fraction(1, 5000))] * 5000)
    with pytest.raises(UnprovedError, match="products"):
        solved(ball, np.ones((2, 5000)), [0, 0], np.zeros(5000), endless)


@BALLS
@pytest.mark.parametrize(
    ("order", "bands"), [(1, 0), (3, 1), (120, 1), (70, 69)], ids=["apart", "few", "sparse", "dense"]
)
def test_a_coefficient_that_may_be_zero_solves_nothing(ball, order, bands):
    ones, stages = ball.exact(np.ones(order)), [0] * order
    above = SparseBall.exact(np.triu(np.tri(order, k=bands), 1) / 1024, ball)
    equations = Equations(SparseBall.diagonal(ones.widened(1.0)) + above, ones)
    with pytest.raises(UnprovedError, match="independent"):
        corrected(equations, np.zeros(order), plan(stages, stages), lambda: equations)


@BALLS
def test_a_dependent_equation_follows_from_its_weights(ball):
    planned = plan([0, -1], [0, -1], combinations=[(1, 0, Fraction(1, 3))])
    assert holds(solved(ball, [[3, 0], [1, 1]], [3, 6], [0.9, 5], planned), [1, 5])


ITSELF = plan([-1], [-1], combinations=[(0, 0, 1)])
TWICE = plan([0, -1], [0], combinations=[(1, 0, 1)])
WITHOUT_A_SOLUTION = {
    "dependent rows in one stage": ([[1, 1], [1, 1]], [0, 1], plan([0, 0], [0, 0], 1e9)),
    "a stage with no unknown": ([[1]], [1], plan([0], [-1])),
    "a stage that spoils an earlier one": ([[1, 1], [1, 1]], [0, 1], plan([0, 1], [0, 1])),
    "an equation that is simply left out": ([[0]], [1], plan([-1], [0])),
    "a right side that is one ulp off": ([[1], [1]], [1, 1 + 2**-52], TWICE),
    "a combination that holds only at the start": ([[1], [2]], [1, 1], TWICE),
    "an equation that rests on itself": ([[0]], [1], ITSELF),
    "a source that is a mask": ([[0]], [1], replace(ITSELF, source=np.array([False]))),
    "a source counted from the end": ([[1], [1]], [1, 2], replace(TWICE, source=np.array([-2]))),
    "a source past the end": ([[1], [1]], [1, 2], replace(TWICE, source=np.array([2]))),
    "a weight too few": ([[1], [1]], [1, 2], replace(TWICE, weights=as_text([]))),
    "a stage that is not a number": ([[0]], [1], plan([np.nan], [0])),
    "an infinite scale": ([[0, 1e-300], [0, 1e-300]], [1, 2], plan([0, 0], [0, 0], np.inf)),
    "a plan that is too short": ([[1], [1]], [1, 2], plan([0], [0])),
}


@BALLS
@pytest.mark.parametrize("name", WITHOUT_A_SOLUTION)
def test_no_plan_solves_contradictory_equations(ball, name):
    matrix, right_side, planned = WITHOUT_A_SOLUTION[name]
    with pytest.raises(UnprovedError):
        solved(ball, matrix, right_side, np.zeros(len(matrix[0])), planned)


def test_arb_confirms_an_enclosure_whose_radius_is_not_rounding_error():
    """Arb keeps 30 bits of a radius, so float64 must leave it room."""
    floats, arbs = (solved(ball, [[3]], [0.1], [0], plan([0], [0])) for ball in (FloatBall, ArbBall))
    assert floats.lower <= arbs.lower and arbs.upper <= floats.upper


def test_a_matrix_has_the_connected_parts_that_scipy_finds():
    rng = np.random.default_rng(0)
    chain = rng.permutation(500).repeat(2)[1:], rng.permutation(500).repeat(2)[:-1], (500, 500)
    cases = [chain]
    for rows, cols, entries in rng.integers([1, 1, 0], [40, 40, 70], (200, 3)):
        cases.append((rng.integers(rows, size=entries), rng.integers(cols, size=entries), (rows, cols)))
    for row, col, shape in cases:
        graph = coo_array((np.ones(len(row)), (row, col + shape[0])), shape=(sum(shape),) * 2)
        expected, labels = connected_components(graph, directed=False)
        count, of_row, of_column = components(row, col, shape)
        assert count == expected and np.array_equal(np.append(of_row, of_column), labels)
