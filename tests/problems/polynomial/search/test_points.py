from fractions import Fraction
from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from flint import fmpq
from scipy.linalg import polar

import harness
from harness.forms.cones import PositiveSemidefinite, SecondOrder
from harness.polynomial.groups import Groups
from harness.problems.polynomial.search.domain import nearest_frames
from harness.problems.polynomial.search.rounding import CliqueMoments
from tests.problems.polynomial.algebra import Model, fraction, identity, rational, variables


def assert_near(evidence, optimum, tolerance=1e-10):
    assert evidence.low == pytest.approx(optimum, rel=tolerance)
    assert evidence.high == pytest.approx(optimum, rel=tolerance)


def symmetric(seed, order):
    matrix = np.random.default_rng(seed).normal(size=(order, order))
    return matrix + matrix.T


def test_the_camel_has_its_known_minimum():
    x, y = variables(2)
    camel = (4 - fmpq(21, 10) * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2
    assert_near(Model(camel).search(), -1.0316284534898774)


def test_motzkins_minimum_on_the_circle_is_exactly_zero():
    x, y = variables(2)
    found = Model(x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2 + 1, nonnegative=[2 - x**2 - y**2]).search()
    assert found.low == found.high == 0


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("length", [1e-6, 1e6])
def test_the_least_eigenvalue_is_found_on_a_ball_in_any_units(unit, length):
    x, matrix = variables(5), symmetric(0, 5)
    model = Model(x @ rational(matrix * unit) @ x, nonnegative=[rational(length**2) - x @ x])
    assert_near(model.search(), np.linalg.eigvalsh(matrix)[0] * unit * length**2)


@pytest.mark.parametrize("typed", [False, True])
def test_a_tall_orthogonal_matrix_reaches_the_leading_eigenvalues(typed):
    v, matrix = variables(6, 2), symmetric(1, 6)
    stated = (
        {"zero": v.T @ v - identity(2)}
        if typed
        else {"groups": (Groups(np.arange(12).reshape(1, 6, 2), False),)}
    )
    found = Model((v * (rational(matrix) @ v)).sum(), maximized=True, **stated).search()
    assert_near(found, np.linalg.eigvalsh(matrix)[-2:].sum())
    assert "frames.0" in found.witness


@pytest.mark.parametrize("way", ["helper", "determinant", "cross product"])
def test_a_rotation_solves_wahbas_problem_however_it_is_typed(way):
    r, matrix = variables(3, 3), symmetric(2, 3) + np.eye(3, k=1)
    matrix *= -np.sign(np.linalg.det(matrix))
    cross = np.roll(r[0], 2) * np.roll(r[1], 1) - np.roll(r[0], 1) * np.roll(r[1], 2)
    both = [*(r.T @ r - identity(3)).ravel(), *(r @ r.T - identity(3)).ravel()]
    stated = {
        "helper": {"groups": (Groups(np.arange(9).reshape(1, 3, 3), True),)},
        "determinant": {"zero": [*both, (cross * r[2]).sum() - 1]},
        "cross product": {"zero": [*both, *(cross - r[2])]},
    }
    found = Model((r * rational(matrix)).sum(), maximized=True, **stated[way]).search()
    assert_near(found, np.linalg.svd(matrix)[1] @ [1, 1, -1])


def test_an_orthogonal_matrix_may_be_in_other_equalities():
    """R keeps the first axis, so the rest of it solves a smaller Procrustes problem."""
    r, matrix = variables(3, 3), symmetric(3, 3) + np.eye(3, k=1)
    zero = [*(r.T @ r - identity(3)).ravel(), *(r @ r.T - identity(3)).ravel(), *(r[:, 0] - [1, 0, 0])]
    found = Model((r * rational(matrix)).sum(), zero, maximized=True).search()
    assert_near(found, matrix[0, 0] + np.linalg.svd(matrix[1:, 1:])[1].sum())


def test_a_projection_is_proved_although_its_equalities_depend_on_each_other():
    matrix, (i, j) = symmetric(4, 4), np.indices((4, 4))
    p = variables(10)[np.maximum(i, j) * (np.maximum(i, j) + 1) // 2 + np.minimum(i, j)]
    model = Model((p * rational(matrix)).sum(), [*(p @ p - p).ravel(), np.trace(p) - 2], maximized=True)
    assert_near(model.search(), np.linalg.eigvalsh(matrix)[-2:].sum())


def test_flow_balances_may_sum_to_zero():
    """A supply of 1 takes two paths, whose costs are 2 a^2 and pi b^2."""
    first, second, direct = x = variables(3)
    zero = [first + direct - 1, second - first, 1 - second - direct]
    found = Model(x[:2] @ x[:2] + rational(np.pi) * direct**2, zero, lower=0.0).search()
    assert_near(found, 2 * np.pi / (2 + np.pi))


def test_a_degenerate_vertex_with_the_value_zero_is_proved_exactly():
    x, y = variables(2)
    a, b = 10007 * x + 3 * y - 1, 5 * x + 10009 * y - 1
    found = Model(a + b + a * b, nonnegative=[a, b, 2 * a + b], lower=0.0, upper=1.0).search()
    assert found.low == found.high == 0


def test_complementary_variables_may_both_be_zero():
    x, y, z = variables(3)
    model = Model((x + 1) ** 2 + (y + 1) ** 2 + z, [x * y, z**2 - 2], lower=[0, 0, -np.inf])
    assert_near(model.search(), 2 - 2**0.5)


def test_cones_are_met_from_inside():
    t, x, y = variables(3)
    circle = [x**2 + y**2 - 1]
    distance = Model(t, circle, cones=(([t, x - 3, y - 3], SecondOrder(np.array([3]))),))
    assert_near(distance.search(), 18**0.5 - 1, 1e-8)
    eigenvalue = Model(t, circle, cones=(([t - x, 1 + 0 * x, t - y], PositiveSemidefinite(np.array([2]))),))
    assert_near(eigenvalue.search(), 1 - 0.5**0.5, 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_integer_problems_reach_the_best_of_all_points(seed):
    rng, x = np.random.default_rng(seed), variables(7)
    objective = x @ rational(symmetric(seed, 7)) @ x + x[0] * x[1] * x[2] * (seed % 2)
    limits = [[], [3 - rational(rng.random(7)) @ x], [5 - x @ x, x[0] * x[1] + x[2] - 1]][seed % 3]
    points = [point for point in product((0, 1, 2), repeat=7) if all(g(*point) >= 0 for g in limits)]
    found = Model(objective, nonnegative=limits, lower=0, upper=2, integer=True).search()
    assert Fraction(found.low) <= min(fraction(objective(*point)) for point in points) <= Fraction(found.high)


def test_a_best_subset_is_found_with_its_coefficients():
    rng, (x, z) = np.random.default_rng(0), variables(2, 6)
    matrix, target = rng.normal(size=(9, 6)), rng.normal(size=9)
    residual = rational(matrix) @ x - rational(target)
    ends = np.repeat([[-np.inf, 0], [np.inf, 1]], 6, axis=1)
    model = Model(residual @ residual, x * (1 - z), [2 - z.sum()], *ends, integer=np.arange(12) >= 6)
    best = min(np.linalg.lstsq(matrix[:, list(pair)], target)[1][0] for pair in combinations(range(6), 2))
    assert_near(model.search(), best)


def test_signs_agree_along_a_chain_whose_first_moments_vanish():
    """Every variable lies in one of two wells, so a local solve cannot mend a wrong sign."""
    rng, x = np.random.default_rng(0), variables(30)
    signs = rng.choice([-1, 1], 30)
    wells = sum((entry**2 - 1) ** 2 for entry in x)
    chain = sum((x[i] - int(signs[i] * signs[i + 1]) * x[i + 1]) ** 2 for i in range(29))
    pairs = [np.array([i, i + 1]) for i in rng.permutation(29)]
    moments = CliqueMoments(
        np.zeros(30), [(pair, np.outer(signs[pair], signs[pair]).astype(float)) for pair in pairs]
    )
    assert Model(100 * wells + chain).search(moments).high == 0


def test_the_published_optima_of_box_programs_are_found(public_data):
    published = dict(line.split(",") for line in (public_data / "boxqp/optima.csv").read_text().split()[1:])
    for name, optimum in published.items():
        order, *numbers = map(int, (public_data / f"boxqp/{name}.in").read_text().split())
        x, rows = variables(order), np.array(numbers, object).reshape(-1, order)
        model = Model(x @ rows[1:] @ x / 2 + rows[0] @ x, lower=0.0, upper=1.0, maximized=True)
        assert_near(model.search(), float(optimum), 1e-8)


def test_a_unitary_matrix_may_be_typed_from_both_sides():
    """UU* = I follows from U*U = I near the point, but is no combination of its entries."""
    (a, b), (c, d) = variables(2, 2, 2), np.random.default_rng(0).normal(size=(2, 2, 2))
    sides = [
        a.T @ a + b.T @ b - identity(2),
        a.T @ b - b.T @ a,
        a @ a.T + b @ b.T - identity(2),
        a @ b.T - b @ a.T,
    ]
    model = Model((a * rational(c) + b * rational(d)).sum(), np.array(sides), maximized=True)
    assert_near(model.search(), np.linalg.svd(c + 1j * d)[1].sum())


def test_the_tip_of_a_cusp_is_proved_although_newtons_method_fails_there():
    x, y = variables(2)
    found = Model(x + 1, [x**3 - y**2]).search()
    assert found.low == found.high == 1


def test_a_variable_without_moments_is_fitted_to_the_others():
    """The poles of z_i = 1 / (x - a_i) cut the curve into four branches, and x = 0 is near a poor one."""
    x, z = np.split(variables(4), [1])
    poles, seen = np.array([0.0, 1.0, 2.5]), np.array([0.9, -0.4, 0.6])
    misses = z - rational(seen)
    model = Model(misses @ misses, z * (x - rational(poles)) - 1)
    best = ((1 / (np.linspace(3, 6, 30_000)[:, None] - poles) - seen) ** 2).sum(axis=1).min()
    assert_near(model.search(CliqueMoments(np.array([0.0, 0.224, 0.289, 0.509]))), best, 1e-8)


@pytest.mark.parametrize("has_cones", [False, True])
def test_the_multipliers_are_those_that_cvxpy_gives_for_the_convex_part(has_cones):
    x, sign = cp.Variable(4), cp.Variable()
    gain = np.array([3.0, 1.0, -2.0, 1.0]) @ x - cp.sum_squares(x) / 4
    limits = [cp.sum(x) == 1, cp.sum_squares(x) <= 2, x[0] - x[1] <= 0.1]
    if has_cones:
        gain -= cp.norm(x[:2])
        limits += [x[2] >= -0.5, cp.bmat([[0.1, x[3]], [x[3], 0.1]]) >> 0]
    cp.Problem(cp.Maximize(gain), limits).solve("CLARABEL")
    found = harness.check(cp.Problem(cp.Maximize(gain + sign), [*limits, sign**2 == 1])).solution.multipliers
    for number, limit in enumerate(limits):
        assert found.loc[number].multiplier.to_numpy() == pytest.approx(np.ravel(limit.dual_value), abs=1e-4)


def test_a_minimum_far_from_the_origin_is_as_exact_as_one_near_it():
    x, y = variables(2)

    def wells(x, y):
        return Model((x**2 - 1) ** 2 + (y**2 - 1) ** 2 + x * y / 3 + x / 4)

    near = wells(x, y).search()
    far = wells(x - 1000, y - 500).search(CliqueMoments(near.witness["point"] + [1000.01, 500.01]))
    assert_near(far, near.high, 1e-9)


@pytest.mark.parametrize("distance", [0, 1e-7, 1e-4, 5e-3, 0.5])
def test_the_nearest_frames_are_the_polar_factors(distance):
    rng = np.random.default_rng(0)
    matrices = np.linalg.qr(rng.normal(size=(4, 5, 3)))[0] + distance * rng.normal(size=(4, 5, 3))
    assert np.abs(nearest_frames(matrices, False) - [polar(each)[0] for each in matrices]).max() < 1e-14
