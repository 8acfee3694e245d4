"""The checks can fail: no bad solver is `solved`, and none makes a bracket wrong."""

from dataclasses import replace

import numpy as np
import pytest

from harness.forms.solution import Claim, Solution
from harness.problems.pca.problem import Pca
from harness.solvers import SOLVERS
from harness.solvers.protocol import Solver
from tests.problems.pca.test_problem import true_optimum
from tests.support import row_of, solve_case

MATRIX = np.random.default_rng(0).standard_normal((12, 6))


def minimised(form, good, settings):
    worst = SOLVERS["native"].solve(replace(form, cost=-form.cost), settings)
    return replace(worst, value=-worst.value)


def moved(change):
    def spoil(form, good, settings):
        point = change(good.point)
        return replace(good, point=point, value=form.estimate(point))

    return spoil


def rotated(point):
    turn = np.linalg.qr(
        np.eye(6) + 0.01 * np.random.default_rng(1).standard_normal((6, 6)), mode="complete"
    ).Q
    turn *= np.sign(turn.diagonal())
    return turn @ point @ turn.T


def raises(form, good, settings):
    raise BaseException("panicked")


FAULTS = {
    "minimises": (minimised, "wrong"),
    "infeasible point": (moved(lambda point: 1.5 * point), "wrong"),
    "slightly infeasible point": (moved(lambda point: 1.0001 * point), "inaccurate"),
    "asymmetric point": (moved(lambda point: point + np.eye(6, k=1) - np.eye(6, k=-1)), "wrong"),
    "perturbed point": (moved(rotated), "inaccurate"),
    "centre of the Fantope": (moved(lambda point: np.eye(6) / 3), "wrong"),
    "huge point": (moved(lambda point: 1e305 * point), "wrong"),
    "misreports": (lambda form, good, settings: replace(good, value=1.1 * good.value), "wrong"),
    "misreports slightly": (
        lambda form, good, settings: replace(good, value=1.001 * good.value),
        "inaccurate",
    ),
    "reports NaN": (lambda form, good, settings: replace(good, value=np.nan), "wrong"),
    "NaN point": (moved(lambda point: point * np.nan), "failed"),
    "misshapen point": (lambda form, good, settings: replace(good, point=np.eye(2)), "failed"),
    "claims unbounded": (lambda form, good, settings: Solution(Claim.UNBOUNDED), "wrong"),
    "claims infeasible": (lambda form, good, settings: Solution(Claim.INFEASIBLE), "wrong"),
    "stops early": (
        lambda *given: replace(moved(lambda point: np.eye(6) / 3)(*given), claim=Claim.LIMIT),
        "inaccurate",
    ),
    "panics": (raises, "failed"),
}


class Spoiled(Solver):
    name = "spoiled"

    def __init__(self, spoil):
        self.spoil = spoil

    def solve(self, form, settings, start=None):
        with np.errstate(all="ignore"):
            return self.spoil(form, SOLVERS["native"].solve(form, settings), settings)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("company", [[], ["native"]])
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_solver_is_caught_and_proves_nothing_false(monkeypatch, fault, scale, company):
    spoil, status = FAULTS[fault]
    if (fault, scale) == ("huge point", 1e12):
        status = "failed"  # its objective overflows
    monkeypatch.setitem(SOLVERS.added, "spoiled", Spoiled(spoil))
    judged = solve_case("pca", MATRIX * scale, k=2, solvers=["spoiled", *company])
    row, (verdict,), truth = row_of(judged, "spoiled"), judged.verdicts, true_optimum(MATRIX * scale, 2)
    assert row["status"] == status and row["message"]
    assert verdict["lower"] <= truth <= verdict["upper"]
    assert (row["lower"] or -np.inf) <= truth <= (row["upper"] or np.inf)
    if company:
        assert verdict["verdict"] == "tight"


def test_the_svd_does_not_rescue_the_verdict_of_a_bad_solver(monkeypatch):
    monkeypatch.setitem(SOLVERS.added, "spoiled", Spoiled(minimised))
    assert solve_case("pca", MATRIX, k=2, solvers=["spoiled"]).verdicts[0]["verdict"] == "undecided"


def test_only_the_svd_exposes_a_model_that_minimises(monkeypatch):
    """That program is tight too, with a sound proof, so the exact route has to contradict it."""
    from harness.forms.semidefinite import Semidefinite

    shift = np.eye(6) * 100
    monkeypatch.setattr(Pca, "relax", lambda self, name: Semidefinite(shift - self.gram(), self.rank))
    (verdict,) = solve_case("pca", MATRIX, k=2).verdicts
    assert verdict["gap"] < 1e-9 and verdict["verdict"] == "contradiction"
