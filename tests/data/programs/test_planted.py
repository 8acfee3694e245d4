import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from harness.data.programs import random_lp

SCIPY_STATUS = {"optimal": 0, "degenerate": 0, "infeasible": 2, "unbounded": 3}


@pytest.mark.parametrize("kind", SCIPY_STATUS)
@pytest.mark.parametrize(("rows", "cols", "density"), [(2, 1, 1.0), (12, 8, 1.0), (15, 25, 0.2)])
def test_scipy_finds_what_was_planted(kind, rows, cols, density):
    data = random_lp(np.random.default_rng(0), rows=rows, cols=cols, kind=kind, density=density)
    lower, upper = data.extras["lower"], data.extras["upper"]
    found = milp(
        data.extras["cost"],
        constraints=LinearConstraint(data.matrix, lower[:rows], upper[:rows]),
        bounds=(lower[rows:], upper[rows:]),
        options={"presolve": False},
    )
    assert found.status == SCIPY_STATUS[kind]
    if found.success:
        assert found.fun == pytest.approx(data.extras["optimum"][0])


def test_a_degenerate_program_has_more_active_constraints_than_variables():
    data = random_lp(np.random.default_rng(0), rows=30, cols=30, kind="degenerate")
    activity = np.append(data.matrix @ data.extras["solution"], data.extras["solution"])
    assert ((activity == data.extras["lower"]) | (activity == data.extras["upper"])).sum() > 30
