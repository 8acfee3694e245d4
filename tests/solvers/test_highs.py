import highspy
import numpy as np
import pytest

from harness.data.programs import program, random_lp
from harness.forms.solution import Claim
from harness.problems.duality.programs.statement import QuadraticStatement
from harness.proof.floating import FloatBall
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings


def form_of(data):
    return QuadraticStatement(data, None, FloatBall).program("dual", FloatBall)


def small(hessian):
    """Minimise x'Qx / 2 + x - 4z + 7 with x + y = 2, x >= 1.5 and 0 <= z <= 1."""
    bounds = [1.5, -np.inf, 0], [np.inf, np.inf, 1]
    return form_of(program([1, 0, -4], [[1, 1, 0]], (2, 2), bounds, hessian=hessian, constant=7))


LP, QP = small(None), small([[2, 1, 0], [1, 2, 0], [0, 0, 0]])


@pytest.mark.parametrize("name", ["highs", "osqp", "clarabel", "scs"])
def test_multipliers_are_positive_on_upper_limits_and_negative_on_lower_ones(name):
    solution = SOLVERS[name].solve(QP, Settings())
    assert solution.point == pytest.approx([1.5, 0.5, 1], abs=1e-6)
    assert np.concatenate(solution.multipliers) == pytest.approx([-2.5, -2, 0, 4], abs=1e-6)
    assert solution.value == pytest.approx(-7.75)


@pytest.mark.parametrize("form", [LP, QP])
def test_mosek_takes_the_model_and_its_options(form):
    mosek = pytest.importorskip("mosek")
    try:
        solution = SOLVERS["mosek"].solve(form, Settings())
    except mosek.Error as error:
        assert "license" in str(error).lower()  # it gets as far as the optimiser
    else:
        assert solution.value == pytest.approx(SOLVERS["clarabel"].solve(form, Settings()).value)


def test_the_state_is_the_basis():
    assert SOLVERS["highs"].solve(LP, Settings()).state.tolist() == [True, True, False, True]


def test_rays_have_the_signs_of_the_other_solvers():
    conflict = SOLVERS["highs"].solve(form_of(program([0, 0], [[1, 1]], (3, None), (0, 1))), Settings())
    assert conflict.claim is Claim.INFEASIBLE
    assert np.sign(np.concatenate(conflict.multipliers)).tolist() == [-1, 1, 1]
    falling = SOLVERS["highs"].solve(form_of(program([-1, 0], [[1, 1]], (3, 3))), Settings())
    assert falling.claim is Claim.UNBOUNDED and np.sign(falling.ray).tolist() == [1, -1]


def test_it_shares_the_process_with_a_caller_who_wants_other_threads():
    def own_run(threads):
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", threads)
        highs.addVar(0, 1)
        return highs.run()

    for theirs, ours in [(2, 1), (1, 2), (3, 1)]:
        assert own_run(theirs) == highspy.HighsStatus.kOk
        assert SOLVERS["highs"].solve(LP, Settings(threads=ours)).claim is Claim.OPTIMAL


def test_an_accuracy_that_it_refuses_is_its_finest():
    assert SOLVERS["highs"].solve(LP, Settings(accuracy=1e-14)).claim is Claim.OPTIMAL


def test_options_are_passed_on_and_checked():
    form = form_of(random_lp(np.random.default_rng(0), rows=20, cols=30))
    assert SOLVERS["highs"].solve(form, Settings(options={"simplex_iteration_limit": 1})).claim is Claim.LIMIT
    with pytest.raises(ValueError, match="no option `colour`"):
        SOLVERS["highs"].solve(form, Settings(options={"colour": 1}))
