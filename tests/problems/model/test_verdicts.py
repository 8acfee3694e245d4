"""Convex CVXPY models whose answers are known exactly."""

import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import harness
from benchmarks.gallery import MODELS
from harness.cvx import capture
from harness.forms.solution import Claim, Solution
from harness.solvers import SOLVERS as REGISTERED
from tests.support import solve_case, verified

SOLVERS = pytest.mark.parametrize("solver", ["clarabel", "scs"])


def judged(problem, solver="clarabel", **keys):
    return solve_case("model", capture(problem).data, solvers=[solver], **keys)


def verdict(problem, solver="clarabel", **keys):
    return judged(problem, solver, **keys).verdicts[0]


@pytest.mark.parametrize("name", MODELS)
def test_a_users_model_is_tight_and_verifies(name, tmp_path):
    problem = MODELS[name](4)
    found = judged(problem)
    (row,) = found.verdicts
    assert (row["verdict"], row["proof"], found.solves[0]["status"]) == ("tight", "rigorous", "solved")
    assert row["lower"] == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-5)
    verified(found, capture(problem).data, tmp_path)


def complementary(rng, kind):
    """Return a constraint on a slack, and a slack and a multiplier in whole numbers with a zero product."""
    if kind == "linear":
        active = rng.random(3) < 0.5
        return (lambda s: s >= 0), rng.integers(3, size=3) * ~active, rng.integers(3, size=3) * active
    if kind == "second-order":
        return (lambda s: cp.SOC(s[0], s[1:])), np.array([5, 3, 4]), rng.integers(3) * np.array([5, -3, -4])
    if kind == "exponential":
        return (lambda s: cp.ExpCone(s[0], s[1], s[2])), np.array([0, 2, 2]), np.array([-1, -1, 1])
    if kind == "power":
        return (lambda s: cp.PowCone3D(s[0], s[1], s[2], 0.25)), np.array([2, 2, 2]), np.array([1, 3, -4])
    u, w = rng.integers(-2, 3, size=(2, 3))
    v = np.cross(u, w)
    return (lambda s: cp.reshape(s, (3, 3), order="C") >> 0), np.outer(u, u).ravel(), np.outer(v, v).ravel()


def planted(rng, spread):
    """min c'x with Ax + b in K, in powers of two up to 2^spread; every number is exact in float64."""
    size, constraints, kinds = (
        rng.integers(2, 6),
        [],
        ["linear", "second-order", "exponential", "power", "psd"],
    )
    units = 2.0 ** rng.integers(-spread, spread + 1, size)
    x, point, cost = cp.Variable(size), rng.integers(-3, 4, size), np.zeros(size)
    for kind in rng.choice(kinds, rng.integers(1, 5)):
        constrain, slack, multiplier = complementary(rng, kind)
        matrix = rng.integers(-2, 3, (len(slack), size))
        if kind == "psd":
            matrix = matrix + matrix.reshape(3, 3, size).swapaxes(0, 1).reshape(9, size)
        scale = 2.0 ** rng.integers(-spread, spread + 1)
        constraints.append(constrain(scale * matrix * units @ x + scale * (slack - matrix @ point)))
        cost += matrix.T @ multiplier
    return cp.Problem(cp.Minimize(cost * units @ x + 1000), constraints), int(cost @ point) + 1000


@pytest.mark.parametrize(("spread", "least_tight"), [(0, 0.95), (20, 0.85)])
def test_a_planted_optimum_is_in_its_bracket(spread, least_tight):
    """Many have no interior on one side, or no bounded set of solutions, so not all can be decided."""
    rng, verdicts = np.random.default_rng(spread), []
    for _ in range(60):
        problem, optimum = planted(rng, spread)
        row = verdict(problem)
        assert row["verdict"] in ("tight", "undecided") and row["lower"] <= optimum <= row["upper"]
        verdicts.append(row["verdict"])
    assert verdicts.count("tight") >= least_tight * len(verdicts)


def disguised(rng, entries, size):
    """Return a matrix inequality under a unimodular congruence, which hides its face and changes nothing."""
    change = np.eye(size) + np.triu(rng.integers(-2, 3, (size, size)), 1)
    return change @ cp.bmat(entries) @ change.T >> 0


@SOLVERS
@pytest.mark.parametrize("seed", range(3))
def test_a_duality_gap_is_never_closed(solver, seed):
    """The primal optimum is 1, since x must be 0. The dual's is 0."""
    x, y = cp.Variable(), cp.Variable()
    inequality = disguised(np.random.default_rng(seed), [[0, x, 0], [x, y, 0], [0, 0, 1 + x]], 3)
    row = verdict(cp.Problem(cp.Minimize(x + 1), [inequality]), solver, seconds=1)
    assert row["verdict"] == "undecided" and row["lower"] <= 0 and row["upper"] >= 1
    assert row["message"]


def unattained():
    x, y = cp.Variable(), cp.Variable()
    return [
        cp.Problem(cp.Minimize(x + 1), [cp.bmat([[x, 1], [1, y]]) >> 0]),
        cp.Problem(cp.Minimize(cp.exp(x) + 1)),
        cp.Problem(cp.Minimize(cp.inv_pos(x) + 1)),
        cp.Problem(cp.Minimize(cp.norm(cp.hstack([x, 1])) - x + 1)),
    ]


@pytest.mark.parametrize("problem", unattained())
def test_an_optimum_that_is_not_attained_is_in_its_bracket(problem):
    row = verdict(problem)
    assert row["verdict"] in ("tight", "undecided") and row["lower"] <= 1 < row["upper"] < 1.001


def test_a_weakly_infeasible_program_gets_no_verdict():
    x = cp.Variable()
    row = verdict(cp.Problem(cp.Minimize(x), [cp.bmat([[x, 1], [1, 0]]) >> 0]))
    assert row["verdict"] == "undecided" and row["upper"] == math.inf


def test_an_objective_that_falls_along_no_ray_gets_no_bound():
    row = verdict(cp.Problem(cp.Maximize(cp.log(cp.Variable()))))
    assert row["verdict"] == "undecided" and row["upper"] == math.inf


def rays():
    x, matrix = cp.Variable(3), cp.Variable((3, 3), PSD=True)
    ball = cp.norm(x) <= 1
    return [
        ("infeasible", cp.Problem(cp.Minimize(x[0]), [ball, cp.sum(x) >= 2])),
        ("infeasible", cp.Problem(cp.Minimize(cp.sum_squares(x)), [ball, x[0] == 1 + 1e-5])),
        ("infeasible", cp.Problem(cp.Maximize(cp.sum(cp.entr(x))), [cp.sum(x) == -1])),
        ("infeasible", cp.Problem(cp.Minimize(0), [cp.diag(matrix) == 1, matrix[0, 1] == 1.5])),
        ("infeasible", cp.Problem(cp.Minimize(x[2]), [cp.exp(x[0]) <= x[1], x[1] <= x[0]])),
        ("infeasible", cp.Problem(cp.Minimize(cp.sum(cp.pos(x) ** 1.5)), [ball, x[0] >= 2])),
        ("infeasible", cp.Problem(cp.Minimize(cp.sum(cp.exp(x**2))), [cp.norm(x - 9) <= 1, cp.abs(x) <= 2])),
        ("unbounded", cp.Problem(cp.Minimize(cp.norm(x) - 2 * x[0]))),
        ("unbounded", cp.Problem(cp.Maximize(cp.trace(matrix)), [matrix[0, 1] == 1])),
        ("unbounded", cp.Problem(cp.Maximize(matrix[1, 1]), [matrix[0, 0] == 1])),
        ("unbounded", cp.Problem(cp.Minimize(cp.square(x[0] - x[1]) + x[0]), [cp.exp(x[2]) <= 3])),
        ("unbounded", cp.Problem(cp.Minimize(cp.log_sum_exp(x)))),
    ]


@SOLVERS
@pytest.mark.parametrize(("truth", "problem"), rays())
def test_infeasible_and_unbounded_models_are_proved_so(truth, problem, solver, tmp_path):
    found = judged(problem, solver)
    assert (found.verdicts[0]["verdict"], found.verdicts[0]["proof"]) == (truth, "rigorous")
    assert found.solves[0]["status"] == "solved"
    verified(found, capture(problem).data, tmp_path)


@pytest.mark.parametrize("margin", [1e-6, 1e-9, 1e-12, 2.0**-52])
def test_barely_feasible_and_barely_infeasible_are_never_confused(margin):
    x = cp.Variable(2)
    for sign, allowed in ((1, "infeasible"), (-1, "tight")):
        problem = cp.Problem(cp.Minimize(x[1] + 1), [cp.norm(x) <= 1, x[0] >= 1 + sign * margin])
        assert verdict(problem)["verdict"] in (allowed, "undecided")


@pytest.mark.parametrize("scale", [1e-12, 1e-6, 1e6, 1e12])
@SOLVERS
def test_units_change_no_verdict_or_status(scale, solver):
    rng, x = np.random.default_rng(0), cp.Variable(5)
    a, b = rng.standard_normal((12, 5)), rng.standard_normal(12)
    for objective, constraints in [
        (cp.sum_squares(scale * a @ x - scale * b) + scale**2 * cp.norm1(x), []),
        (cp.norm(a @ x - scale * b), [x >= 0]),
        (scale * cp.log_sum_exp(a @ x), [scale * cp.sum(x) == scale]),
        (cp.lambda_max(cp.diag(x) + scale * a.T @ a), [cp.sum(x) == scale]),
    ]:
        found = judged(cp.Problem(cp.Minimize(objective), constraints), solver)
        assert (found.verdicts[0]["verdict"], found.solves[0]["status"]) == ("tight", "solved"), objective


def test_the_bracket_is_about_the_numbers_as_written():
    x = cp.Variable()
    row = verdict(cp.Problem(cp.Maximize(x / 3), [0.1 * x + 0.2 * x <= 0.3]))
    assert row["lower"] <= Fraction(0.3) / (Fraction(0.1) + Fraction(0.2)) / 3 <= row["upper"]
    assert row["gap"] < 1e-15


def test_a_feasibility_problem_is_tight_at_zero():
    matrix, a = cp.Variable((2, 2), symmetric=True), np.array([[-1.0, 2.0], [0.0, -3.0]])
    checked = harness.check(cp.Problem(cp.Minimize(0), [matrix >> np.eye(2), a.T @ matrix + matrix @ a << 0]))
    assert checked.verdict == "tight" and np.linalg.eigvalsh(checked.solution[matrix])[0] >= 1


def test_an_optimum_of_zero_needs_the_absolute_tolerance():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.norm(np.array([[0.3, 0.7], [0.1, 0.9]]) @ x - np.array([0.2, 0.6]))))
    undecided = harness.check(problem)
    assert undecided.verdict == "undecided" and "absolute_tolerance" in " ".join(undecided.remarks)
    assert harness.check(problem, absolute_tolerance=1e-7).verdict == "tight"


def test_a_covariance_that_rounding_makes_indefinite_is_charged_against_the_simplex():
    returns, w = np.random.default_rng(0).standard_normal((5, 30)), cp.Variable(30)
    risk = cp.quad_form(w, cp.psd_wrap(np.cov(returns, rowvar=False)))
    row = verdict(cp.Problem(cp.Maximize(returns.mean(axis=0) @ w - risk), [w >= 0, cp.sum(w) == 1]))
    assert (row["verdict"], row["proof"]) == ("tight", "rigorous")


def test_the_answer_is_in_the_users_variables_and_the_model_is_untouched():
    z = cp.Variable(2, complex=True, name="z")
    problem = cp.Problem(
        cp.Minimize(cp.norm(z - np.array([3j, 4]))), [cp.real(z[1]) <= 0, cp.imag(z[0]) <= 0]
    )
    checked = harness.check(problem)
    assert checked.lower <= 5 <= checked.upper and checked.solution[z] == pytest.approx([0, 0], abs=1e-6)
    assert list(checked.solution.multipliers["multiplier"]) == pytest.approx([0.8, 0.6], abs=1e-5)
    assert z.value is None and problem.status is None and problem.constraints[0].dual_value is None


def test_an_infeasible_model_names_the_constraints_in_conflict():
    x = cp.Variable(2)
    checked = harness.check(cp.Problem(cp.Minimize(0), [x[1] <= 9, cp.norm(x) <= 1, x[0] >= 2]))
    assert {1, 2} <= set(checked.solution.conflict.index.get_level_values("constraint"))


@pytest.mark.parametrize("is_curved", [False, True], ids=["rational", "enclosed"])
def test_every_verdict_is_described_under_either_rule(is_curved, tmp_path):
    x = cp.Variable(2, name="x")
    shape = [x[0] >= 2, cp.exp(x[1]) <= 3 if is_curved else x[1] <= 1]
    for objective, more, expected, names in [
        (cp.Minimize(x[0]), [], "tight", {"x", "multipliers"}),
        (cp.Maximize(x[0]), [], "unbounded", {"x", "ray_x"}),
        (cp.Maximize(x[0]), [x[0] <= 1], "infeasible", {"conflict"}),
    ]:
        checked = harness.check(cp.Problem(objective, shape + more), out=tmp_path / expected)
        assert checked.verdict == expected and set(checked.solution) == names


def lopsided():
    x = cp.Variable(2)
    return [
        (cp.Maximize(cp.sum(cp.log(x))), [cp.sum(x) <= 2e6], 2 * Decimal(10**6).ln()),
        (cp.Maximize(cp.sum(cp.entr(x))), [cp.sum(x) == 2e6], -2 * 10**6 * Decimal(10**6).ln()),
        (cp.Minimize(cp.sum(cp.exp(x))), [x >= 20], 2 * Decimal(20).exp()),
        (cp.Maximize(cp.sum(cp.sqrt(x))), [cp.sum(x) <= 2.0**-19], 2.0**-9),
        (cp.Minimize(cp.sum(x**1.5)), [cp.sum(x) >= 2.0**-19], 2.0**-29),
        (cp.Minimize(1e150 * cp.norm(x)), [x >= [3, 4]], 5 * Fraction(1e150)),
    ]


@pytest.mark.parametrize(("objective", "constraints", "optimum"), lopsided())
def test_a_cone_whose_entries_differ_in_size_is_tight(objective, constraints, optimum, tmp_path):
    problem = cp.Problem(objective, constraints)
    found = judged(problem)
    (row,) = found.verdicts
    assert row["verdict"] == "tight" and row["lower"] <= optimum <= row["upper"]
    verified(found, capture(problem).data, tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_equations_that_depend_on_each_other_through_the_data_are_proved(seed, tmp_path):
    """Adding one vector to every class's weights changes nothing, so the dual's equations are dependent."""
    rng = np.random.default_rng(seed)
    scores, labels = rng.normal(size=(30, 2)) @ cp.Variable((2, 3)), np.eye(3)[rng.integers(3, size=30)]
    loss = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(cp.multiply(labels, scores))
    problem = cp.Problem(cp.Minimize(loss))
    found = judged(problem)
    assert found.verdicts[0]["verdict"] == "tight"
    verified(found, capture(problem).data, tmp_path)


def scaled_by(factor):
    def lie(good):
        return replace(good, point=good.point * factor, multipliers=[y * factor for y in good.multipliers])

    return lie


LIES = {
    "halves": scaled_by(0.5),
    "negates": scaled_by(-1.0),
    "overflows": scaled_by(1e300),
    "gives NaN": scaled_by(np.nan),
    "says infeasible": lambda good: Solution(Claim.INFEASIBLE, multipliers=good.multipliers),
    "says unbounded": lambda good: Solution(Claim.UNBOUNDED, ray=good.point),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lying_solver_moves_no_end_past_the_optimum(lie, monkeypatch):
    honest, x = type(REGISTERED["clarabel"]).solve, cp.Variable(2)
    monkeypatch.setattr(type(REGISTERED["clarabel"]), "solve", lambda *given: LIES[lie](honest(*given)))
    found = judged(cp.Problem(cp.Minimize(cp.norm(x)), [x[0] >= 3, cp.log(x[1] - 3) >= 0]))
    (row,) = found.verdicts
    assert row["verdict"] in ("tight", "undecided") and row["lower"] <= 5 <= row["upper"]
    assert found.solves[0]["status"] in ("wrong", "inaccurate", "failed")


def test_a_wrong_solver_fails_a_decided_check_only_if_the_caller_named_it():
    x, y = cp.Variable(), cp.Variable()
    problem = cp.Problem(cp.Minimize(x), [10000001 * x - 10000000 * y == 1, 10000000 * x - 9999999 * y == 0])
    chosen, named = harness.check(problem), harness.check(problem, solvers="clarabel")
    assert chosen.lower == chosen.upper == named.upper == -9999999 and chosen.solves["status"][0] == "wrong"
    assert named.failures and not chosen.failures
