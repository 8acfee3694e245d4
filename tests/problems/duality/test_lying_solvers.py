import numpy as np
import pytest

from harness.data.dataset import Dataset
from harness.data.programs import program, random_lp, random_qp
from harness.forms.solution import Claim
from harness.problems.conic import certification
from harness.proof.candidates import polyhedral
from tests.problems.duality.helpers import NO_DATA, corrupt, statuses, times, written
from tests.support import solve_case

POINTS = np.random.default_rng(0).standard_normal((24, 2))
LABELLED = Dataset(POINTS, extras={"labels": np.arange(24) % 2})
CASES = {
    "lp": (random_lp(np.random.default_rng(0), rows=6, cols=8), {}),
    "qp": (random_qp(np.random.default_rng(0), rows=6, cols=8), {}),
    "svm": (LABELLED, {}),
    "histogram": (NO_DATA, {"counts": [3, 0, 5]}),
}
LIES = {
    "infeasible": lambda honest: {"claim": Claim.INFEASIBLE, "point": None, "value": None},
    "unbounded": lambda honest: {"claim": Claim.UNBOUNDED, "point": None, "value": None},
    "point": lambda honest: {"point": honest.point * 1.5},
    "value": lambda honest: {"value": honest.value * 2 + 1},
    "doubled duals": times(2.0),
    "negated duals": times(-1.0),
    "no duals": times(0.0),
    "undefined duals": times(np.nan),
}


@pytest.mark.parametrize("lie", LIES)
@pytest.mark.parametrize("problem", CASES)
def test_a_lie_is_wrong_and_leaves_the_verdict_alone(monkeypatch, problem, lie):
    data, keys = CASES[problem]
    corrupt(monkeypatch, LIES[lie])
    judged = solve_case(problem, data, solvers=("scs", "clarabel"), **keys)
    assert judged.verdicts[0]["verdict"] == "tight" and statuses(judged, "clarabel") == {"solved"}
    caught = {row["program"] for row in judged.solves if row["status"] == "wrong"}
    has_no_duals_to_use = problem == "histogram" and "duals" in lie
    assert caught == ({"primal"} if has_no_duals_to_use else {"primal", "dual"})


@pytest.mark.parametrize("kind", ["optimal", "degenerate", "infeasible", "unbounded"])
@pytest.mark.parametrize("generator", [random_lp, random_qp])
@pytest.mark.parametrize("size", [1e-9, 1e-3, 1, 1e15])
def test_random_answers_lead_to_the_truth(monkeypatch, generator, kind, size):
    rng = np.random.default_rng(1)

    def lie(honest):
        def blurred(values):
            return values + size * rng.standard_normal(len(values))

        return {
            "claim": Claim(rng.choice(["optimal", "optimal", "infeasible", "unbounded"])),
            "point": None if honest.point is None else blurred(honest.point),
            "multipliers": tuple(map(blurred, honest.multipliers)),
        }

    corrupt(monkeypatch, lie)
    for _ in range(2):
        data = generator(rng, rows=5, cols=6, kind=kind)
        (verdict,) = solve_case("qp", data, solvers=("scs",)).verdicts
        assert verdict["verdict"] == (kind if kind in ("infeasible", "unbounded") else "tight")
        assert verdict["lower"] <= data.extras["optimum"][0] <= verdict["upper"]


@pytest.mark.parametrize("data", [written("x", "x >= 1", "x <= 0"), written("-x", "x >= 1")])
def test_a_claim_of_optimal_without_an_optimum_is_wrong(monkeypatch, data):
    def lie(honest):
        if honest.point is not None:
            return {}
        return {"claim": Claim.OPTIMAL, "point": np.ones(1), "multipliers": ()}

    corrupt(monkeypatch, lie)
    judged = solve_case("lp", data, solvers=("scs",))
    assert judged.verdicts[0]["verdict"] in ("infeasible", "unbounded")
    assert judged.solves[0]["status"] == "wrong"


def test_a_huge_point_does_not_hide_a_conflict_in_its_rounding_errors(monkeypatch):
    corrupt(monkeypatch, lambda honest: {"claim": Claim.OPTIMAL, "point": np.full(2, 1e17)})
    judged = solve_case("lp", written("x - y", "x - y >= 1", "x - y <= 0"), solvers=("scs", "highs"))
    assert judged.verdicts[0]["verdict"] == "infeasible"


def test_huge_cancelling_multipliers_do_not_blur_an_optimum_into_zero(monkeypatch):
    corrupt(monkeypatch, lambda honest: {"multipliers": (np.array([2.0**70, -(2.0**70), -1, 0, 0]),)})
    data = written("x", "y = 1", "y = 1", "x >= 1")
    (verdict,) = solve_case("lp", data, solvers=("scs",)).verdicts
    assert (verdict["verdict"], verdict["lower"]) == ("tight", 1)


def test_a_solver_that_raises_has_failed_and_the_verdict_stands(monkeypatch):
    corrupt(monkeypatch, lambda honest: 1 / 0)
    judged = solve_case("lp", CASES["lp"][0], solvers=("scs",))
    assert judged.verdicts[0]["verdict"] == "tight" and statuses(judged) == {"failed"}


def test_a_start_that_needs_too_many_pivots_is_replaced(monkeypatch):
    monkeypatch.setattr(polyhedral, "QUICK_WORK", 3e4)
    monkeypatch.setattr(
        certification, "in_balls", lambda inquiry, solution: pytest.fail("no proof in balls is needed")
    )
    corrupt(monkeypatch, lambda honest: {"point": 0 * honest.point, "multipliers": ()})
    data = random_lp(np.random.default_rng(0), rows=30, cols=40)
    judged = solve_case("lp", data, solvers=("scs",))
    assert judged.verdicts[0]["lower"] == data.extras["optimum"][0] == judged.verdicts[0]["upper"]
    assert statuses(judged) == {"wrong"}


def test_a_basis_with_a_variable_at_the_wrong_bound_is_not_the_end(monkeypatch):
    corrupt(monkeypatch, lambda honest: {"point": np.ones(len(honest.point)), "state": np.ones(1, bool)})
    row = solve_case("lp", program([1], bounds=(0, 1)), solvers=("scs",)).solves[0]
    assert (row["lower"], row["upper"], row["status"]) == (0, 0, "wrong")
