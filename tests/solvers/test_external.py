from dataclasses import replace

import numpy as np
import pytest

from harness.forms.approximate import Stack
from harness.forms.semidefinite import Semidefinite, dual_bound
from harness.forms.terms import (
    EqualDiagonal,
    Equalities,
    FixedVector,
    Inequalities,
    L1Ball,
    L1Penalty,
    Nonnegative,
)
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.feasible import feasible_point
from harness.proof.floating import FloatBall
from harness.solvers import SOLVERS, quirks
from harness.solvers.external import External
from harness.solvers.protocol import Settings
from harness.solvers.semidefinite import Vectorised
from harness.suite.instance import SolverChoice
from tests.support import row_of, solve_case

ORDER = 7
MATRIX = np.random.default_rng(0).standard_normal((2 * ORDER, ORDER))
CENTRE, MEAN = np.eye(ORDER) / ORDER, np.full((ORDER, ORDER), 1 / ORDER)


def forms(ball):
    cost = ball.exact(MATRIX.T @ MATRIX * 1e5)

    def rows(kind, rhs):
        places = np.array([[0, 0, 1], [0, 1, 2], [1, 3, 4]])
        return kind(*places, ball.exact([1.0, -2, 3]), ball.exact(rhs))

    clustering = FixedVector(ball.exact(np.full(ORDER, 2.0))), Nonnegative()
    return {
        "no terms": Semidefinite(cost, 3, interior=3 * CENTRE),
        "clustering": Semidefinite(cost, 3, clustering, 5e5, True, MEAN + (np.eye(ORDER) - MEAN) / 3),
        "penalty": Semidefinite(cost, 2, (L1Penalty(1e5),), interior=2 * CENTRE),
        "ball": Semidefinite(cost, 1, (L1Ball(2.0),), interior=CENTRE),
        "diagonal": Semidefinite(cost, 1, (EqualDiagonal(),), interior=CENTRE),
        "diagonal and penalty": Semidefinite(cost, 2, (EqualDiagonal(), L1Penalty(1e4)), interior=2 * CENTRE),
        "equalities": Semidefinite(cost, 1, (rows(Equalities, [0.0, 0.0]),), interior=CENTRE),
        "inequalities": Semidefinite(cost, 2, (rows(Inequalities, [0.01, 0.01]),), interior=2 * CENTRE),
    }


@pytest.fixture(params=["scs", "clarabel", "cvxopt", "sdpa", "mosek"])
def solver(request):
    """MOSEK's cases run wherever it has a licence."""
    if reason := SOLVERS[request.param].unavailable():
        pytest.skip(reason)
    return request.param


@pytest.mark.parametrize("name", forms(FloatBall))
def test_the_point_and_multipliers_of_every_term_close_the_bracket(solver, name):
    form = forms(FloatBall)[name]
    require_closed_bracket(form, SOLVERS[solver].solve(form, Settings()))


def test_settings_for_the_bare_fantope_yield_to_the_user_s_and_reach_no_other_form():
    clarabel, every = SOLVERS["clarabel"], forms(FloatBall)
    ours = clarabel.solve(every["no terms"], Settings())
    theirs = clarabel.solve(every["no terms"], Settings(options={"max_step_fraction": 0.5}))
    assert dict(ours.added_options) == quirks.CLARABEL.without_terms
    assert "max_step_fraction" not in dict(theirs.added_options) and theirs.iterations > 2 * ours.iterations
    assert not clarabel.solve(every["penalty"], Settings()).added_options


def require_closed_bracket(form, solution):
    upper = dual_bound(form, next(bound_witnesses(form, solution.multipliers))).upper
    lower = form.value(feasible_point(form, next(relaxed_witnesses(form, solution.point))["relaxed"])).lower
    assert 0 <= upper - lower <= 1e-6 * upper
    assert solution.value == pytest.approx(upper, rel=1e-6)


@pytest.mark.parametrize("scale", [1e-100, 1e-6, 1e6, 1e100])
def test_units_do_not_trouble_a_solver(solver, scale):
    row = row_of(solve_case("pca", MATRIX * scale, k=3, solvers=[solver]), solver)
    assert row["status"] == "solved" and row["gap"] <= 1e-6


@pytest.mark.parametrize("name", forms(FloatBall))
def test_the_dual_model_has_no_equations_and_closes_the_bracket_too(name):
    model = Vectorised(form := forms(FloatBall)[name], as_dual=True)
    assert not Stack(model.program.terms, model.program.domain).fixed.any()
    require_closed_bracket(form, model.read(SOLVERS["clarabel"].solve(model.program, Settings())))


def test_an_iteration_limit_is_inaccurate_and_not_wrong():
    capped = SolverChoice("scs", "capped", options={"max_iters": 5})
    assert (
        row_of(solve_case("pca", MATRIX, k=3, solvers=[capped, "native"]), "capped")["status"] == "inaccurate"
    )


def test_a_solver_that_is_not_installed_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(SOLVERS.added, "absent", External(replace(quirks.CVXOPT, module="no_such_module")))
    row = row_of(solve_case("pca", MATRIX, k=1, solvers=["absent"]), "absent")
    assert row["status"] == "skipped" and "pip install cvxopt" in row["message"]


def test_a_solver_without_the_cone_is_skipped():
    assert row_of(solve_case("pca", MATRIX, k=1, solvers=["highs"]), "highs")["status"] == "skipped"


@pytest.fixture
def unlicensed_mosek():
    mosek = pytest.importorskip("mosek")
    if SOLVERS["mosek"].unavailable() is None:
        pytest.skip("MOSEK has a licence here, so the tests above solve with it")
    return mosek


def test_mosek_without_a_licence_is_skipped_and_fails_a_run_only_if_required(unlicensed_mosek):
    judged = solve_case("pca", MATRIX, k=1, solvers=["mosek", "native"])
    assert "mosek.lic" in row_of(judged, "mosek")["message"] and not judged.faults
    assert solve_case("pca", MATRIX, k=1, solvers=[SolverChoice("mosek", "mosek", required=True)]).faults


@pytest.mark.parametrize("name", forms(FloatBall))
def test_mosek_takes_the_model_and_options_up_to_the_licence_check(unlicensed_mosek, name, tmp_path):
    saved = tmp_path / "model.ptf"
    settings = Settings(options={"save_file": str(saved), "MSK_IPAR_INTPNT_MAX_ITERATIONS": 50})
    with pytest.raises(unlicensed_mosek.Error, match=r"(?i)licen"):
        SOLVERS["mosek"].solve(forms(FloatBall)[name], settings)
    assert saved.stat().st_size


def test_mosek_refuses_an_unknown_option(unlicensed_mosek):
    with pytest.raises(Exception, match=r"(?i)param") as raised:
        SOLVERS["mosek"].solve(forms(FloatBall)["no terms"], Settings(options={"MSK_IPAR_NO_SUCH": 1}))
    assert "licen" not in str(raised.value).lower()
