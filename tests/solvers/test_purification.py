import numpy as np
import pytest

from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim
from harness.proof.floating import FloatBall
from harness.solvers import SOLVERS, folding
from harness.solvers.protocol import Settings
from harness.solvers.purification import ProductBudget

SPECTRA = {
    "slow": lambda n: 0.999 ** np.arange(n),
    "fast": lambda n: 0.3 ** np.arange(n),
    "outlier": lambda n: np.r_[1e6, np.linspace(2, 1, n - 1)],
    "tie": lambda n: np.r_[3, np.full(n // 2, 2.0), np.linspace(1, 0, n - 1 - n // 2)],
    "rank two": lambda n: np.r_[2.0, 1.0, np.zeros(n - 2)],
    "indefinite": lambda n: np.linspace(1, -5, n),
    "one far below": lambda n: np.r_[np.linspace(11, 10, n - 1), -40],
    "negative": lambda n: -np.linspace(1, 2, n),
    "identity": np.ones,
    "zero": np.zeros,
}


def form_with(values, k):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((len(values),) * 2)).Q
    cost = (rotation * values) @ rotation.T
    return Semidefinite(FloatBall.exact((cost + cost.T) / 2), k)


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize(("order", "k"), [(10, 3), (120, 3), (120, 60), (260, 125)])
def test_native_reaches_the_optimum_without_any_decomposition(monkeypatch, name, order, k):
    values = SPECTRA[name](order)
    form = form_with(values, k)
    SOLVERS["native"].warm_up()
    with monkeypatch.context() as patch:
        for decomposition in ("eigh", "eigvalsh", "eig", "svd", "cholesky"):
            patch.delattr(np.linalg, decomposition)
        solution = SOLVERS["native"].solve(form, Settings())
    assert solution.claim is Claim.OPTIMAL
    assert solution.value == pytest.approx(values[:k].sum(), abs=1e-10 * np.abs(values).max())
    found = np.linalg.eigvalsh(solution.point)
    assert found[0] > -1e-10 and found[-1] < 1 + 1e-10 and found.sum() == pytest.approx(k, abs=1e-9)


@pytest.mark.parametrize(("name", "most"), [("slow", 20), ("indefinite", 20), ("outlier", 50)])
@pytest.mark.parametrize("k", [40, 150])
def test_folding_finds_the_projection_in_few_squarings(name, most, k, monkeypatch):
    squarings, product = [], np.matmul
    monkeypatch.setattr(np, "matmul", lambda *both, out: product(*both, out=squarings.append(1) or out))
    cost, budget = form_with(SPECTRA[name](300), k).cost.mid, ProductBudget(np.inf, np.inf)
    leading = np.linalg.eigh(cost).eigenvectors[:, -k:]
    point = folding.solve_by_folding(cost / np.abs(cost).max(), k, budget)
    assert np.linalg.norm(point - leading @ leading.T) < (1e-6 if name == "outlier" else 1e-10)
    assert 5 < len(squarings) <= most


@pytest.mark.parametrize("k", [100, 150])
def test_folding_reaches_an_eigenvalue_far_below_the_first(k):
    cost = form_with(0.875 ** np.arange(300), k).cost.mid
    leading = np.linalg.eigh(cost).eigenvectors[:, -k:]
    point = folding.solve_by_folding(cost, k, ProductBudget(np.inf, np.inf))
    assert np.linalg.norm(point - leading @ leading.T) < 1e-13 / 0.875**k


@pytest.mark.parametrize("values", [np.r_[np.ones(20), np.zeros(280)], np.r_[0.9 ** np.arange(299), -0.01]])
def test_no_resolvent_is_taken_of_low_rank_or_across_an_eigenvalue(values):
    assert folding._resolvent(form_with(values, 100).cost.mid, 100) is None


@pytest.mark.parametrize("shift", [-100, 100])
def test_folding_gives_up_if_its_window_misses_eigenvalue_k(shift, monkeypatch):
    window = folding._window
    monkeypatch.setattr(folding, "_window", lambda matrix, k: window(matrix, k + shift))
    cost = form_with(np.linspace(1, 0, 400), 200).cost.mid
    assert folding.solve_by_folding(cost, 200, ProductBudget(np.inf, np.inf)) is None


@pytest.mark.parametrize("off", [1e-17, 1e-16, 3e-16])
def test_a_multiple_of_the_identity_but_for_rounding_is_purified(off):
    cost = np.array([[1 + 2.0**-52, off], [off, 1.0]])
    solution = SOLVERS["native"].solve(Semidefinite(FloatBall.exact(cost), 1), Settings())
    assert solution.claim is Claim.OPTIMAL
    assert np.linalg.eigvalsh(solution.point) == pytest.approx([0, 1], abs=1e-11)


def test_the_face_grows_until_it_holds_a_cluster():
    form = form_with(np.r_[1 - 1e-6 * np.arange(22), np.linspace(0.8, 0, 228)], 3)
    solution = SOLVERS["native"].solve(form, Settings())
    assert solution.iterations < 150 and solution.runners_up.shape == (250, 29)
    assert solution.value == pytest.approx(3 - 3e-6, abs=1e-11)


@pytest.mark.parametrize("settings", [Settings(options={"max_iterations": 3}), Settings(seconds=0)])
def test_native_does_not_claim_optimal_at_a_limit(settings):
    assert SOLVERS["native"].solve(form_with(SPECTRA["slow"](120), 3), settings).claim is Claim.LIMIT


def test_native_names_an_unknown_option():
    with pytest.raises(ValueError, match="did you mean `max_iterations`"):
        SOLVERS["native"].solve(form_with(np.ones(2), 1), Settings(options={"max_iters": 3}))
