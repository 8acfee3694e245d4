import numpy as np
import pytest
from scipy.sparse import csr_array

from harness.forms.quadratic import Polyhedron, Quadratic
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings

# min x^2 + y^2 - 4z + 7 with x + y = 2, 0 <= z <= 1 and x >= 1.5
REGION = Polyhedron(
    csr_array([[1.0, 1.0, 0.0]]), np.array([2, 1.5, -np.inf, 0]), np.array([2, np.inf, np.inf, 1])
)
QP = Quadratic(REGION, np.array([0, 0, -4.0]), csr_array(np.diag([2.0, 2.0, 0.0])), 7.0)


@pytest.mark.parametrize("name", ["highs", "osqp", "clarabel", "scs"])
def test_multipliers_are_positive_on_upper_limits_and_negative_on_lower_ones(name):
    solution = SOLVERS[name].solve(QP, Settings())
    assert solution.point == pytest.approx([1.5, 0.5, 1], abs=1e-6)
    assert solution.multipliers[0] == pytest.approx([-1, -2, 0, 4], abs=1e-6)
    assert solution.value == pytest.approx(5.5)


@pytest.mark.parametrize(
    "form", [QP, Quadratic(REGION, QP.cost), Quadratic(REGION, QP.cost, weights=np.ones(3))]
)
def test_mosek_takes_the_model_and_its_options(form):
    mosek = pytest.importorskip("mosek")
    try:
        solution = SOLVERS["mosek"].solve(form, Settings())
    except mosek.Error as error:
        assert "license" in str(error).lower()  # it gets as far as the optimiser
    else:
        assert solution.value == pytest.approx(SOLVERS["clarabel"].solve(form, Settings()).value)
