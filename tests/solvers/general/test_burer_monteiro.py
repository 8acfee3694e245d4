import numpy as np
import pytest

from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim
from harness.forms.terms import EqualDiagonal
from harness.solvers.general import solve
from harness.solvers.protocol import Settings
from tests.solvers.general.forms import error, exact


def cut_bound(weights):
    laplacian = np.diag(weights.sum(axis=1)) - weights
    form = Semidefinite(exact(laplacian * len(weights) / 4), 1, (EqualDiagonal(),))
    solution = solve(form, Settings())
    assert solution.claim is Claim.OPTIMAL
    assert error(form, solution) <= 1.01e-8
    return solution


@pytest.mark.parametrize("order", [3, 5, 151])
def test_an_odd_cycle_has_its_closed_form_value(order):
    step = np.roll(np.eye(order), 1, axis=0)
    assert cut_bound(step + step.T).value == pytest.approx(order * (1 + np.cos(np.pi / order)) / 2, rel=1e-8)


def test_the_factor_grows_to_the_rank_of_the_optimum():
    """The cost is minus the projection onto the null space of a point of rank 9, which is then optimal."""
    rows = np.random.default_rng(0).standard_normal((50, 9))
    span = np.linalg.qr(rows / np.linalg.norm(rows, axis=1, keepdims=True)).Q
    solution = solve(Semidefinite(exact(span @ span.T - np.eye(50)), 1, (EqualDiagonal(),)), Settings(1e-10))
    assert solution.claim is Claim.OPTIMAL
    assert solution.value == pytest.approx(0, abs=1e-10)


def test_isolated_nodes_and_weights_of_all_sizes_are_solved():
    rng = np.random.default_rng(1)
    weights = np.triu((rng.random((60, 60)) < 0.04) * np.exp(3 * rng.standard_normal((60, 60))), 1)
    assert weights.sum() / 2 < cut_bound(weights + weights.T).value <= weights.sum() * (1 + 1e-8)


@pytest.mark.parametrize(("name", "published"), [("G11", 629.1648), ("G14", 3191.567)])
def test_gset_graphs_have_their_published_values(public_data, name, published):
    edges = np.loadtxt(public_data / "graphs" / f"{name}.txt", skiprows=1, dtype=int)
    weights = np.zeros((800, 800))
    weights[edges[:, 0] - 1, edges[:, 1] - 1] = edges[:, 2]
    assert cut_bound(weights + weights.T).value == pytest.approx(published, rel=2e-7)
