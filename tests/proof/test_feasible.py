import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.forms.semidefinite import Semidefinite, dual_bound
from harness.forms.spectrum import spectrum_of
from harness.forms.terms import EqualDiagonal, Equalities, FixedVector
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.candidates.repair import corrected_witnesses
from harness.proof.fantope_equations import corrected_point
from harness.proof.feasible import feasible_point, restored
from harness.proof.floating import FloatBall
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings
from tests.solvers.test_external import ORDER, forms

BALLS = pytest.mark.parametrize("ball", [FloatBall, ArbBall])
NAMES = pytest.mark.parametrize("name", forms(FloatBall))


@NAMES
def test_the_restored_point_satisfies_the_equalities_to_thirty_digits(name):
    form = forms(ArbBall)[name]
    point = restored(form, np.random.default_rng(0).standard_normal((ORDER, ORDER)))
    residuals = [point.trace() - form.k, point - point.T]
    for term in form.terms:
        match term:
            case Equalities():
                residuals.append(term.apply(point) - term.rhs)
            case FixedVector(vector):
                residuals.append(point @ vector - vector)
            case EqualDiagonal():
                residuals.append(point.diagonal() * ORDER - form.k)
    assert max(abs(residual).upper.max() for residual in residuals) < 1e-30


@BALLS
@NAMES
def test_a_point_is_proved_feasible_only_if_it_is(ball, name):
    form, rng, accepted = forms(ball)[name], np.random.default_rng(1), []
    for size in np.geomspace(1e-4, 1, 25):
        candidate = form.interior + size * rng.standard_normal((ORDER, ORDER))
        violation = form.violation(spectrum_of(restored(form, candidate).mid, form.k))
        try:
            feasible_point(form, candidate)
        except UnprovedError:
            assert violation > 1e-13
        else:
            assert violation < 1e-13
        accepted.append(violation < 1e-13)
    assert any(accepted) and not all(accepted)


@NAMES
def test_any_multipliers_give_a_bound_above_every_feasible_point(name):
    """Those of the wrong sign or size included."""
    form, rng = forms(FloatBall)[name], np.random.default_rng(2)
    best = SOLVERS["clarabel"].solve(form, Settings())
    for factor in (-1, 0, 0.9, 1.1, 5):
        multipliers = [factor * found + 1e3 * rng.standard_normal(found.shape) for found in best.multipliers]
        witness = next(bound_witnesses(form, multipliers))
        assert (
            dual_bound(form, witness).upper
            >= dual_bound(forms(ArbBall)[name], witness).upper
            >= best.value * (1 - 1e-7)
        )


@BALLS
def test_a_point_with_an_eigenvalue_above_one_is_refused(ball):
    with pytest.raises(UnprovedError, match="below the identity"):
        feasible_point(forms(ball)["no terms"], np.diag([1.2, *[0.3] * 6]))


def test_a_negative_multiplier_of_nonnegativity_buys_nothing():
    """Taken as it is, it would lower the bound by a million times the sum of the entries."""
    form = forms(FloatBall)["clustering"]
    multipliers = [np.full(ORDER, -5e5 * ORDER), np.full((ORDER, ORDER), -1e6)]
    assert dual_bound(form, next(bound_witnesses(form, multipliers))).upper >= form.estimate(form.interior)


def with_equalities(ball, name):
    """Forms of order 6 whose equalities no closed formula restores, with I k / 6 inside them."""
    cost = ball.exact(np.random.default_rng(0).standard_normal((6, 6))).symmetrized()
    one, zero = ball.exact(np.ones(1)), ball.exact(np.zeros(1))
    if name == "diagonal and a row":
        terms = EqualDiagonal(), Equalities(*np.array([[0], [0], [1]]), one, zero)
        return Semidefinite(cost, 1, terms, interior=np.eye(6) / 6)
    left, right = np.nonzero(np.triu(np.kron(np.eye(3), np.ones((2, 2)))))
    rhs = ball.exact((left == right) * 1.0) / (3 if name == "identity blocks" else 3 + 2.0**-50)
    blocks = Equalities(np.arange(9), left, right, ball.exact(np.ones(9)), rhs)
    return Semidefinite(cost, 2, (blocks,), interior=np.eye(6) / 3)


@BALLS
@pytest.mark.parametrize("name", ["diagonal and a row", "identity blocks"])
def test_any_equalities_have_a_relaxed_point_as_good_as_the_solvers(ball, name):
    form = with_equalities(FloatBall, name)
    solution = SOLVERS["scs"].solve(form, Settings())
    witness = next(corrected_witnesses(form, solution.point))
    point = corrected_point(with_equalities(ball, name), witness, lambda: with_equalities(ExactBall, name))
    assert with_equalities(ball, name).value(point).lower == pytest.approx(solution.value, rel=1e-6)


def test_equalities_that_miss_the_trace_by_a_rounding_have_no_relaxed_point():
    form = with_equalities(FloatBall, "nearly")
    with pytest.raises(UnprovedError, match="not exactly"):
        witness = next(corrected_witnesses(form, form.interior))
        corrected_point(form, witness, lambda: with_equalities(ExactBall, "nearly"))
