"""Witnesses written by hand, for programs whose answers are known: true ones hold, and false ones fail."""

import math
from decimal import Decimal
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall, as_text
from harness.arithmetic.sparse import SparseBall
from harness.forms.cones import Constraint, Exponential, Limits, PositiveSemidefinite, Power, SecondOrder
from harness.forms.conic import ConicProgram
from harness.proof.conic import RAY, Prover
from harness.proof.convexity import implied_limits, is_convex, tangent_gap
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INF, ULP = math.inf, 2.0**-52
CONES = {
    "second-order": lambda ball: SecondOrder(np.array([3])),
    "semidefinite": lambda ball: PositiveSemidefinite(np.array([2])),
    "exponential": lambda ball: Exponential(1),
    "power": lambda ball: Power(ball.exact(np.array([0.25]))),
}


def floats(values):
    return np.array(values, dtype=float)


def limits(pairs, ball):
    return Limits.between(*floats(pairs).T, ball)


def program(ball, cost, box=None, terms=(), hessian=None, offset=0.0):
    """A term is a matrix, a shift, and the name of a cone or the limits of each row."""
    constraints = tuple(
        Constraint(
            SparseBall.exact(floats(matrix), ball),
            ball.exact(floats(shift)),
            CONES[cone](ball) if isinstance(cone, str) else limits(cone, ball),
        )
        for matrix, shift, cone in terms
    )
    domain = limits(box or [(-INF, INF)] * len(cost), ball)
    curvature = hessian and SparseBall.exact(floats(hessian), ball)
    return ConicProgram(ball.exact(floats(cost)), domain, constraints, offset, curvature)


def near(point, size, held=(), moved=()):
    """Return a witness of the rule `enclosed` for a region of `size` variables and rows, with one stage."""
    sides, none = np.zeros(size, np.int8), np.zeros(0, int)
    sides[list(dict(held))] = list(dict(held).values())
    return {
        "point": floats(point),
        "held": sides,
        "equation_stage": np.zeros(len(held), int),
        "equation_scale": np.full(len(held), 2.0),
        "unknown_stage": np.isin(np.arange(len(point)), moved) - 1,
        "unknown_scale": np.ones(len(point)),
        "dependent": none,
        "source": none,
        "weights": as_text([]),
    }


def proved(ball, kind, witness, shift=0.0, **parts):
    """Return the ends of what is proved, or None. A list is a point of the rule `rational`."""
    prover = Prover(cache(lambda: program(ball, **parts)), cache(lambda: program(ExactBall, **parts)))
    arrays = witness if isinstance(witness, dict) else {"point": as_text(map(Fraction, witness))}
    rule = "enclosed" if "held" in arrays else "rational"
    try:
        value = prover.evaluate(kind, rule, {**arrays, "convexity_shift": np.array(shift)})
    except UnprovedError:
        return None
    return float(value.lower), float(value.upper)


@pytest.fixture(params=[FloatBall, ArbBall])
def ball(request):
    return request.param


E, CUBE = Decimal(1).exp(), Decimal(3) ** Decimal("0.25")
ABOVE_E, BELOW_CUBE = math.nextafter(math.e, 3), float(CUBE) * (1 - 64 * ULP)
MEMBERS = {
    "second-order": (
        [(5 + 1e-12, 3, -4), (0, 0, 0), (1e-200, 0, 0)],
        [(5 - 4 * ULP, 3, 4), (-6, 3, 4), (-1, 0, 0), (0, 1e-200, 0), (1e200, 2e200, 0), (1e-200, 2e-200, 0)],
    ),
    "semidefinite": (
        [(1, 2, 4 + 1e-12), (0, 0, 1), (0, 0, 0), (1e-100, 0.9, 1e100)],
        [
            (1, 2, 4 - 2 * ULP),
            (0, 1e-300, 1),
            (0, 1, 0),
            (-1e-300, 0, 1),
            (-1, 0, -1),
            (1e308, 1.1e308, 1e308),
        ],
    ),
    "exponential": (
        [(1, 1, ABOVE_E + 1e-13), (-1, 0, 0), (0, 0, 1), (-800, 1, 1e-300)],
        [(1, 1, math.e), (1e-300, 0, 1), (-1, 0, -1e-300), (-9, -1, -2), (-1e300, 1, 0), (-1, -1e-300, 1)],
    ),
    "power": (
        [(3, 1, -BELOW_CUBE), (0, 1, 0), (1, 0, 0), (1, 1, 1e-320)],
        [(3, 1, -float(CUBE) * (1 + 2 * ULP)), (0, 1, 1e-300), (-1, 1, 0), (1, -1, 0), (-3, -3, 1)],
    ),
}


@pytest.mark.parametrize("cone", CONES)
def test_a_cone_holds_its_members_and_nothing_just_outside(ball, cone):
    assert Decimal(math.e) < E < Decimal(ABOVE_E)
    parts = {"cost": [0, 0, 0], "terms": [(np.eye(3), [0, 0, 0], cone)]}
    for points, is_member in zip(MEMBERS[cone], (True, False), strict=True):
        for point in points:
            assert CONES[cone](ball).contains(ball.exact(floats(point))) is is_member, point
            assert (proved(ball, Kind.POINT, point, **parts) is not None) is is_member, point
    assert all(proved(ball, Kind.POINT, near(point, 6), **parts) is None for point in MEMBERS[cone][1])


def test_a_power_cone_needs_an_exponent_between_0_and_1(ball):
    for exponent in (0.0, 1.0, 1.5):
        with pytest.raises(UnprovedError):
            Power(ball.exact(np.array([exponent])))


# The optimum of max x with this row in the cone, and the multiplier that proves it.
SUPPORTS = {
    "second-order": ([0, 1, 0], [5, 0, 4], 3, [-5 / 3, 1, 4 / 3]),
    "semidefinite": ([0, 1, 0], [1, 0, 4], 2, [-1, 1, -0.25]),
    "exponential": ([1, 0, 0], [0, 1, 2], Decimal(2).ln(), [1, 1 - math.log(2), -0.5]),
    "power": ([0, 0, 1], [16, 1, 0], 2, [-1 / 32, -1.5, 1]),
}


@pytest.mark.parametrize("cone", CONES)
def test_the_polar_of_a_cone_gives_the_optimum_and_no_less(ball, cone):
    row, shift, optimum, multiplier = SUPPORTS[cone]
    parts = {"cost": [1], "terms": [(floats(row)[:, None], shift, cone)]}
    for change in (1e-9, -1e-9):
        y = (floats(multiplier) - change * (floats(shift) > 0)).tolist()
        for witness in (y, near(y, 7, {3: -1}, [row.index(1)])):
            found = proved(ball, Kind.BOUND, witness, **parts)
            assert (optimum <= found[1] <= float(optimum) + 1e-7) if change > 0 else found is None


def test_a_point_is_within_every_limit(ball):
    parts = {
        "cost": [1, 1],
        "box": [(0, 1), (-INF, INF)],
        "terms": [([[0, 1]], [1], [(2, 3)])],
        "offset": 5.0,
    }
    assert proved(ball, Kind.POINT, [1, 2], **parts) == (8, 8)
    for point in ([-1e-300, 1.5], [1 + ULP, 1.5], [0.5, 1 - ULP], [0.5, 2 + 2 * ULP], [0.5, 1.5, 0], [0.5]):
        assert proved(ball, Kind.POINT, point, **parts) is None
        assert proved(ball, Kind.POINT, near(point, 3), **parts) is None
    for value in (math.nan, INF):
        assert proved(ball, Kind.POINT, near([0.5, value], 3), **parts) is None


def test_a_row_that_is_held_at_one_limit_must_still_meet_the_other(ball):
    for side, ends in ((-1, (2, 1)), (1, (2, 1)), (-1, (-INF, -1)), (1, (1, INF))):
        parts = {"cost": [1], "terms": [([[1]], [0], [ends])]}
        assert proved(ball, Kind.POINT, near([0], 2, {1: side}, [0]), **parts) is None


def test_an_equation_holds_only_if_it_is_held_and_then_the_point_moves(ball):
    parts = {"cost": [1], "terms": [([[3]], [0], [(1, 1)])]}
    assert proved(ball, Kind.POINT, near([1 / 3], 2), **parts) is None
    low, high = proved(ball, Kind.POINT, near([0.34], 2, {1: -1}, [0]), **parts)
    assert low <= Fraction(1, 3) <= high
    assert proved(ball, Kind.POINT, near([0.3], 2, {1: -1}, [0]), box=[(0, 1 / 3)], **parts) is None


def test_a_row_is_held_at_the_limit_that_is_named(ball):
    parts = {"cost": [1], "terms": [([[1]], [1], [(2, 4)])]}
    for side, value in ((-1, 1), (1, 3)):
        found = proved(ball, Kind.POINT, near([value], 2, {1: side}, [0]), **parts)
        assert found == pytest.approx((value, value))


def test_a_bound_charges_each_multiplier_at_the_limit_that_it_presses_on(ball):
    """max x with -2 <= x <= 7 and 1 <= x + 1 <= 4."""
    parts = {"cost": [1], "box": [(-2, 7)], "terms": [([[1]], [1], [(1, 4)])]}
    for multiplier, bound in ((1, 3), (0, 7), (2, 8), (-1, 14)):
        for witness in ([multiplier], near([multiplier], 2)):
            assert proved(ball, Kind.BOUND, witness, **parts) == pytest.approx((bound, bound))


@pytest.mark.parametrize("sign", [1, -1])
def test_no_multiplier_presses_on_an_absent_limit(ball, sign):
    half_line = [(0, INF) if sign > 0 else (-INF, 0)]
    assert proved(ball, Kind.BOUND, [], cost=[sign], box=half_line) is None
    assert proved(ball, Kind.BOUND, [], cost=[-sign], box=half_line) == (0, 0)
    assert proved(ball, Kind.BOUND, [sign], cost=[sign], terms=[([[1]], [0], half_line)]) is None


def test_a_common_denominator_changes_no_value(ball):
    """max 5 + 2x - x^2 / 2 with x <= 9 and 1 <= 3x + 1 <= 2 is attained at 1/3, with the multiplier 5/9."""
    parts = {
        "cost": [2],
        "box": [(-INF, 9)],
        "terms": [([[3]], [1], [(1, 2)])],
        "hessian": [[1]],
        "offset": 5.0,
    }
    for kind, text in ((Kind.POINT, b"3 over 9"), (Kind.BOUND, b"5 3 over 9")):
        low, high = proved(ball, kind, {"point": np.frombuffer(text, np.uint8)}, **parts)
        assert low <= Fraction(101, 18) <= high <= low + 1e-14
    for text in (b"4 over 9", b"-1 over -3", b"0 over 0", b"1/0", b"nan"):
        assert proved(ball, Kind.POINT, {"point": np.frombuffer(text, np.uint8)}, **parts) is None


def test_a_farkas_ray_needs_a_strict_contradiction_and_no_objective(ball):
    for least, holds in ((1 + ULP, True), (1, False)):
        parts = {"cost": [-9], "box": [(0.5, 1)], "terms": [([[1]], [0], [(least, INF)])], "offset": -9.0}
        assert (proved(ball, Kind.INFEASIBLE, [-1], **parts) is not None) is holds


def test_unboundedness_needs_a_point_and_a_ray_that_nothing_stops(ball):
    def holds(start=(1, 1), ray=(1, 0), **parts):
        witness = {"point": as_text(start), RAY + "point": as_text(ray)}
        return proved(ball, Kind.UNBOUNDED, witness, **{"cost": [1, 0], **parts}) is not None

    assert holds(box=[(1, INF), (1, 2)], hessian=[[0, 0], [0, 1]])
    assert holds(terms=[([[1, 0], [0, 1], [0, 0]], [9, 0, 1], "second-order")])
    assert not holds(ray=(0, 1)) and not holds(ray=(-1, 0))
    assert not holds(box=[(2, INF), (1, 2)]) and not holds(box=[(0, 9), (1, 2)])
    assert not holds(hessian=[[1e-300, 0], [0, 1]])
    assert not holds(terms=[([[1, 0]], [0], [(-INF, 9)])])
    assert not holds(terms=[([[0, 0], [1, 0], [0, 0]], [9, 0, 0], "second-order")])


NOT_CONVEX = {
    "a negative diagonal": [[-1e-300, 0], [0, 1]],
    "a zero pivot": [[0, 1e-300], [1e-300, 1]],
    "one ulp short of singular": [[1, 1], [1, 1 - ULP]],
    "dense, and one ulp short": (np.ones((30, 30)) - np.diag(np.arange(30) == 29) * ULP).tolist(),
}


@pytest.mark.parametrize("name", NOT_CONVEX)
def test_a_stationary_point_of_an_indefinite_cost_bounds_nothing(ball, name):
    hessian = NOT_CONVEX[name]
    zeros = [0] * len(hessian)
    for shift in (0.0, 1e-6, -2.0, math.nan):
        assert proved(ball, Kind.BOUND, zeros, shift, cost=zeros, hessian=hessian) is None
        assert (
            proved(ball, Kind.BOUND, near(zeros, 2 * len(zeros)), shift, cost=zeros, hessian=hessian) is None
        )


@pytest.mark.parametrize("order", [2, 30])
def test_an_exactly_singular_cost_is_convex(ball, order):
    zeros, hessian = [0] * order, np.ones((order, order)).tolist()
    assert proved(ball, Kind.BOUND, zeros, cost=zeros, hessian=hessian) == (0, 0)


def test_a_convexity_shift_is_charged_at_the_farthest_limit(ball):
    """-x'Hx / 2 is largest at (3, -3), where it is 9. H + sD is semidefinite from s = 1."""
    parts = {"cost": [0, 0], "box": [(-1, 3), (-3, 1)], "hessian": [[1, 2], [2, 1]]}
    for witness in ([0, 0], near([0, 0], 4)):
        assert 9 <= proved(ball, Kind.BOUND, witness, 1.001, **parts)[1] <= 9.01
        assert proved(ball, Kind.BOUND, witness, 0.999, **parts) is None
    assert proved(ball, Kind.BOUND, [0], -0.5, cost=[0], box=[(-1, 1)], hessian=[[1]]) is None


def test_a_convexity_shift_needs_limits(ball):
    with pytest.raises(UnprovedError, match="bounded"):
        tangent_gap(program(ball, [0], [(0, INF)], hessian=[[1]]), ball.exact(np.zeros(1)), 0.5)


def test_a_curvature_that_may_be_negative_is_not_convex(ball):
    rounded, exact = (SparseBall.diagonal(each.exact(np.ones(1)).widened(2.0)) for each in (ball, ExactBall))
    assert not is_convex(rounded, 0.0, lambda: exact)


def test_implied_limits_are_those_of_the_rows_and_no_narrower(ball):
    """x0 + 3 x1 + 1 <= 2 bounds both; -x2 + x0 >= -4 bounds x2 above; nothing bounds x3 or x4."""
    rows = [[1, 3, 0, 0, 0], [1, 0, -1, 0, 0], [0, 0, 0, 1, 1]]
    term = rows, [1, 0, 0], [(-INF, 2), (-4, INF), (0, 1)]
    box = [(0, INF), (-1, INF), (-INF, INF), (-INF, INF), (-INF, INF)]
    low, high = implied_limits(program(ball, [0] * 5, box, [term]))
    assert low.tolist() == [0, -1, -INF, -INF, -INF]
    assert high == pytest.approx([4, 1 / 3, 8, INF, INF]) and (high[:3] >= [4, Fraction(1, 3), 8]).all()
