from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import as_text
from harness.polynomial.groups import Groups
from harness.problems.polynomial.feasible import Construction, point_value
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind
from tests.problems.polynomial.algebra import Model, identity, rational, variables

pytestmark = pytest.mark.parametrize("ball", [FloatBall, ArbBall])
TINY = fmpq(1, 10**40)


def value(model, steps, ball):
    return point_value(model.problem(ball), model.exactly, steps.witness())


def newton(point, unknowns, solved, radius=1e-12):
    radii = np.full(len(unknowns), radius)
    return Construction(np.array(point), unknowns=np.array(unknowns), solved=np.array(solved), radius=radii)


def test_a_root_is_enclosed_only_if_it_is_within_the_radius(ball):
    (x,) = variables(1)
    root = value(Model(x, [x**2 - 2]), newton([2**0.5], [0], [0]), ball)
    assert Fraction(root.lower.item()) ** 2 < 2 < Fraction(root.upper.item()) ** 2
    for model, start in ((Model(x, [x**2 - 2]), 2**0.5 + 2e-12), (Model(x, [x**2 + TINY]), 1e-13)):
        with pytest.raises(UnprovedError, match="Newton"):
            value(model, newton([start], [0], [0]), ball)


def test_a_constraint_that_nearly_follows_does_not(ball):
    x, y = variables(2)
    circle, steps = x**2 + y**2 - 3, newton([2**0.5, 1.0], [0], [0])
    value(Model(x, [circle, 2 * circle, x * circle], [TINY - circle]), steps, ball)
    for zero, nonnegative in (([circle + TINY], []), ([x * circle + TINY], []), ([], [circle - TINY])):
        with pytest.raises(UnprovedError):
            value(Model(x, [circle, *zero], nonnegative), steps, ball)


def test_a_factor_that_may_vanish_proves_nothing_of_its_partner(ball):
    """xy = 0 holds with x = 0 and y = TINY, so y = 0 does not follow, although x y is an identity."""
    x, y = variables(2)
    with pytest.raises(UnprovedError):
        value(
            Model(x, [x * (y**2 - 2), y**2 - 2 - TINY, y**2 - 2]), newton([0.0, 2**0.5], [0, 1], [0, 1]), ball
        )
    with pytest.raises(UnprovedError, match="follow"):
        value(
            Model(x, [x * (y**2 - 2), y**2 - 2 + TINY * y, x + y**2 - 2]),
            newton([0.0, 2**0.5], [1], [1]),
            ball,
        )


def test_the_polar_factor_is_enclosed_however_far_it_is(ball):
    rng, v = np.random.default_rng(0), variables(3, 2)
    for noise in (1e-14, 1e-6, 0.1, 3.0):
        start = np.linalg.qr(rng.normal(size=(3, 2)))[0] + noise * rng.normal(size=(3, 2))
        left, _, right = np.linalg.svd(start, full_matrices=False)
        steps = Construction(start.ravel(), frames=(np.arange(6).reshape(1, 3, 2),))
        found = value(Model(v[1, 1], v.T @ v - identity(2)), steps, ball)
        assert found.lower <= (left @ right)[1, 1] <= found.upper


def test_a_frame_proves_only_what_is_true_of_it(ball):
    r, places = variables(2, 2), np.arange(4).reshape(1, 2, 2)
    reflection = Construction(np.array([0.6, 0.8, 0.8, -0.6]), frames=(places,))
    value(Model(r[0, 0], r @ r.T - identity(2), groups=(Groups(places, False),)), reflection, ball)
    column = Construction(np.full(4, 0.5), frames=(places.reshape(1, 4, 1),))
    for model, steps in (
        (Model(r[0, 0], groups=(Groups(places, True),)), reflection),
        (Model(r[0, 0], [r[0, 0] * r[1, 1] - r[0, 1] * r[1, 0] - 1]), reflection),
        (Model(r[0, 0], [r[0, 0] - fmpq(3, 5)]), reflection),
        (Model(r[0, 0], upper=0.8), reflection),
        (Model(r[0, 0], groups=(Groups(places, False),)), column),
    ):
        with pytest.raises(UnprovedError):
            value(model, steps, ball)


def test_a_rational_point_has_an_exact_value(ball):
    x, y = variables(2)
    steps = Construction(np.array([1 / 3, 1.0]), rational=np.array([0]), rationals=as_text([fmpq(1, 3)]))
    found = value(Model(3 * x - y, [9 * x**2 - y], integer=[False, True]), steps, ball)
    assert found.lower == found.upper == 0


@pytest.mark.parametrize(
    "damage",
    [
        {"point": np.array([2**0.5, 1.5, 0.0])},
        {"point": np.array([2**0.5, 1.0, -1e-300])},
        {"point": np.zeros(2)},
        {"unknowns": np.array([1])},
        {"unknowns": np.array([-3])},
        {"solved": np.array([True])},
        {"at_lower": np.array([0])},
        {"at_upper": np.array([2])},
        {"radius": np.array([-1.0])},
        {"frames": (np.array([[[0], [2]]]),)},
        {"rational": np.array([1]), "rationals": as_text([fmpq(1, 2)])},
    ],
)
def test_a_damaged_witness_is_refused(ball, damage):
    x, y, z = variables(3)
    model = Model(z, [x**2 - 2 * y], lower=0.0, integer=[False, True, False])
    steps = newton([2**0.5, 1.0, 0.0], [0], [0])
    value(model, steps, ball)
    with pytest.raises(UnprovedError):
        value(model, replace(steps, **damage), ball)


def test_no_point_beats_an_optimum_that_is_known_by_construction(ball):
    """f = squares + y'h + z'g with z >= 0 is nonnegative where feasible, and zero at a planted point."""
    proved = 0
    for seed in range(3):
        rng, x = np.random.default_rng([seed, ball is ArbBall]), variables(4)
        moved = x - rational(rng.normal(size=4))
        h, g, k = (rational(rng.normal(size=4)) @ moved * (1 + moved[i] * x[i + 1]) for i in range(3))
        objective = moved @ moved + rational(rng.normal()) * h + rational(rng.random()) * (g + k) + 1
        model = Model(objective, [h, 3 * h], [g, k, g + k + h + TINY * (seed % 3 - 1)])
        session = model.session(seed)
        model.searcher(session).run()
        if found := session.best(Kind.POINT):
            assert model.rechecked(found).high >= 1
            proved += found.high < 1 + 1e-7
    assert proved == 3
