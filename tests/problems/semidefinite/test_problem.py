"""Relaxed points under equalities that no formula restores."""

import numpy as np
import pytest
from pytest import approx

from harness.plugins.loading import activate
from harness.suite.instance import Plugin
from tests.problems.semidefinite.test_counterexamples import MAXCUT
from tests.support import row_of, solve_case, verified

PENTAGON = np.roll(np.eye(5), 1, axis=0) + np.roll(np.eye(5), -1, axis=0)
ONES = "self.ball.exact(np.ones(n))"
DIAGONAL_ROWS = f"plugin.Equalities(*[np.arange(n)] * 3, {ONES}, {ONES} / n)"
FIRST_TWO_EQUAL = (
    "plugin.EqualDiagonal(), plugin.Equalities(np.zeros(2, int), np.arange(2), np.arange(2), "
    "self.ball.exact(np.array([1.0, -1.0])), self.ball.exact(np.zeros(1)))"
)


@pytest.fixture(autouse=True)
def no_plugin_outlives_its_test():
    yield
    activate([])


@pytest.mark.parametrize("solver", ["native", "scs"])
@pytest.mark.parametrize("terms", [DIAGONAL_ROWS, FIRST_TWO_EQUAL])
def test_the_pentagon_has_its_gap_however_the_equalities_are_written(terms, solver, tmp_path):
    activate([Plugin("maxcut.py", MAXCUT.replace("plugin.EqualDiagonal()", terms))])
    judged = solve_case("maxcut", PENTAGON, solvers=[solver])
    (row,) = judged.verdicts
    assert (row["verdict"], row_of(judged, solver)["status"]) == ("gap", "solved")
    assert row["gap_at_least"] == approx(1 - 4 / 4.52254, abs=1e-5)
    verified(judged, PENTAGON, tmp_path)
