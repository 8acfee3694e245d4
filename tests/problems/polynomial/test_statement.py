"""Witnesses that would prove something false about a rung are refused."""

from contextlib import nullcontext

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall, as_text
from harness.cvx import capture_polynomial
from harness.polynomial.programs import NO_CUTS
from harness.polynomial.radii import by_products
from harness.polynomial.rungs import RUNGS
from harness.polynomial.sparsity import Cliques
from harness.problems.polynomial.planning import natural_scaling
from harness.problems.polynomial.statement import PolynomialStatement, Shape
from harness.problems.statement import value_of
from harness.proof.tree import Kind, Step
from tests.problems.polynomial.ladders import cycle_cut

WHOLE = [(0, 1, 2, 3, 4)]
EDGES = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)]
FAN = [(0, 1, 2), (0, 2, 3), (0, 3, 4)]


class Forger:
    def __init__(self, model, rung, cliques):
        self.statement = PolynomialStatement(capture_polynomial(model).data, None, ArbBall)
        self.rung, self.shape = rung, Shape(natural_scaling(self.statement.exact), Cliques(tuple(cliques)))

    @property
    def programs(self):
        return self.statement.programs(RUNGS[self.rung], self.shape)[0]

    def proved(self, kind, rule, **arrays):
        step = Step(kind, self.rung, {**self.shape.arrays(), "cuts": NO_CUTS, **arrays}, rule)
        return float(value_of(step, self.statement).mid)

    def relaxed(self, moments):
        """`moments` has a rational number for each unknown, by its variables."""
        unknowns = [tuple(row[row >= 0]) for row in self.programs.lifting.unknowns]
        return self.proved(
            Kind.RELAXED, "rational", point=as_text(moments.get(each, "0") for each in unknowns)
        )


def on_the_cycle(neighbours, others):
    return {(i, j): neighbours if (i, j) in EDGES else others for i in range(5) for j in range(i, 5)}


def test_a_point_of_shor_needs_cliques_that_can_be_completed():
    """Each edge alone can be cut, which would give 5."""
    assert Forger(cycle_cut(), "shor", FAN).relaxed(on_the_cycle("-4/5", "3/10")) == pytest.approx(4.5)
    for cliques in (EDGES, FAN[:2], [FAN[0], FAN[2], FAN[1]]):
        with pytest.raises(UnprovedError, match="need not extend"):
            Forger(cycle_cut(), "shor", cliques).relaxed(on_the_cycle("-1", "1"))


@pytest.mark.parametrize("rung", ["rlt", "cuts", "moment-2"])
def test_a_point_of_a_higher_rung_needs_the_dense_matrix(rung):
    assert Forger(cycle_cut(), rung, WHOLE).relaxed({}) == pytest.approx(2.5)
    with pytest.raises(UnprovedError, match="need not extend"):
        Forger(cycle_cut(), rung, FAN).relaxed({})


def test_a_point_of_cuts_must_satisfy_those_that_are_not_listed():
    assert Forger(cycle_cut(), "rlt", WHOLE).relaxed(on_the_cycle("-4/5", "3/10")) == pytest.approx(4.5)
    with pytest.raises(UnprovedError, match="linear constraints"):
        Forger(cycle_cut(), "cuts", WHOLE).relaxed(on_the_cycle("-4/5", "3/10"))


@pytest.mark.parametrize(
    ("rung", "cut"),
    [("rlt", [0, 1, 2, 0]), ("cuts", [0, 0, 2, 0]), ("cuts", [0, 1, 5, 0]), ("cuts", [0, 1, 2, -1])],
)
def test_a_bound_may_use_only_the_cuts_of_its_rung(rung, cut):
    forger = Forger(cycle_cut(), rung, WHOLE)
    size = sum(term.cone.size for term in forger.programs.program().terms)
    assert forger.proved(Kind.BOUND, "charged", multipliers=np.zeros(size)) == pytest.approx(5)
    with pytest.raises(UnprovedError, match="cut"):
        forger.proved(Kind.BOUND, "charged", multipliers=np.zeros(size + 1), cuts=np.array([cut]))


def test_a_charged_bound_needs_the_right_signs_and_bounded_moments():
    with pytest.raises(UnprovedError, match="wrong sign"):
        Forger(cycle_cut(), "shor", WHOLE).proved(Kind.BOUND, "charged", multipliers=np.ones(15))
    x = cp.Variable(2, nonneg=True)
    simplex = cp.Problem(cp.Maximize(x[0] * x[1] + 2 * x[0] ** 2), [cp.sum(x) <= 1])
    with pytest.raises(UnprovedError, match="not shown to bound"):
        Forger(simplex, "shor", [(0, 1)]).proved(Kind.BOUND, "charged", multipliers=np.zeros(9))


def test_a_point_must_extend_to_the_pruned_rows():
    """With the second moment of x at zero, no second moment of y allows that of xy to be 1."""
    x, y = cp.Variable(name="x"), cp.Variable(name="y")
    forger = Forger(cp.Problem(cp.Maximize(x * y), [x**2 <= 0]), "shor", [(0, 1)])
    with pytest.raises(UnprovedError):
        forger.relaxed({(0, 1): "1"})


@pytest.mark.parametrize(("rung", "orders"), [("moment-2", [6, 3]), ("moment-3", [10, 6])])
def test_a_localising_matrix_has_no_row_that_an_equality_determines(rung, orders):
    """A plane has 3, 6 and 10 monomials up to the degrees 1, 2 and 3. Stored witnesses count on that."""
    x = cp.Variable(3)
    model = cp.Problem(
        cp.Minimize(x[0] * x[1] * x[2]), [cp.sum(x) == 1, cp.sum_squares(x) <= x[0] * x[1] + 4]
    )
    assert Forger(model, rung, [(0, 1, 2)]).programs.lifting.matrices.orders.tolist() == orders


def test_only_a_contradiction_shows_a_rung_infeasible():
    with pytest.raises(UnprovedError, match="contradiction"):
        Forger(cycle_cut(), "shor", WHOLE).proved(Kind.INFEASIBLE, "contradictory")
    x = cp.Variable(2, boolean=True)
    odd = Forger(cp.Problem(cp.Minimize(x[0]), [cp.sum(x) == 0.5]), "convex", [])
    with pytest.raises(UnprovedError, match="says nothing of `convex`"):
        odd.proved(Kind.INFEASIBLE, "enumerated")
    with pytest.raises(UnprovedError, match="no bound on `convex`"):
        odd.proved(Kind.BOUND, "lagrangian")


@pytest.mark.parametrize("seed", range(5))
def test_the_bounds_on_moments_hold_at_the_edge_of_an_ellipsoid(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(3)
    axes, centre = np.exp(3 * rng.normal(size=3)), rng.normal(size=3) * [0, 1, 100]
    model = cp.Problem(cp.Maximize(x[0] * x[1] * x[2]), [cp.sum_squares((x - centre) / axes) <= 1])
    exponents = Forger(model, "moment-2", [(0, 1, 2)]).programs.lifting.system.square_exponents
    assert (np.abs(centre) + axes <= 2.0**exponents).all() and np.isfinite(exponents).all()


@pytest.mark.parametrize(
    ("point", "direction", "message"),
    [
        ([0, 0], [2, 1], None),
        ([0, 0], [1, 0.5], "integers"),
        ([0, 0], [3, 1], "constraints"),
        ([-2, -1], [2, 1], "constraints"),
        ([0, 0], [-2, -1], "constraints"),
        ([2, 1], [0, 0], "lead anywhere"),
    ],
)
def test_a_ray_must_stay_feasible_and_improve(point, direction, message):
    x = cp.Variable(2, integer=True)
    forger = Forger(cp.Problem(cp.Maximize(x[0] * x[1] - 9 * x[0]), [x[0] == 2 * x[1], x >= 0]), "shor", [])
    with nullcontext() if message is None else pytest.raises(UnprovedError, match=message):
        forger.proved(Kind.UNBOUNDED, "", point=np.array(point, float), direction=np.array(direction, float))


@pytest.mark.parametrize("seed", range(5))
def test_the_bounds_from_products_hold_on_the_whole_polytope(seed):
    rng, x = np.random.default_rng(seed), cp.Variable(4)
    simplex, rows, least = np.exp(rng.normal(size=3)), rng.normal(size=(2, 3)), -rng.random(3)
    constraints = [x[:3] >= least, simplex @ x[:3] <= 5, x[3] == rows[0] @ x[:3] + 7, rows[1] @ x[:3] <= 9]
    model = cp.Problem(cp.Maximize(cp.sum_squares(x)), constraints)
    system = Forger(model, "rlt", [(0, 1, 2, 3)]).programs.lifting.system
    exponents = by_products(system.linear, system.equalities)
    for exponent, cost, shift in zip(exponents, [*np.eye(3), rows[0]], [0, 0, 0, 7], strict=True):
        for sign in (1, -1):
            farthest = linprog(sign * cost, [simplex, rows[1]], [5, 9], bounds=[(end, None) for end in least])
            assert abs(sign * farthest.fun + shift) <= 2.0**exponent < np.inf


def test_a_face_needs_inequalities_that_add_up_to_zero():
    x = cp.Variable(3, boolean=True)
    lifting = Forger(
        cp.Problem(cp.Maximize(x[0] * x[1]), [cp.sum(x) == 1]), "rlt", [(0, 1, 2)]
    ).programs.lifting
    count = lifting.matrices.is_scalar.sum()
    for weights, reason in [(np.ones(count), "add up to zero"), (-np.ones(count), "do not fit")]:
        with pytest.raises(UnprovedError, match=reason):
            lifting.on_face(ExactBall.exact(weights))
