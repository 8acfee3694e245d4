import pytest

from harness.contract import ContractError, check_contract
from harness.plugins.loading import activate
from harness.problems import PROBLEMS
from harness.suite.shipped import shipped_suites

POINTS = {"generator": "gaussian", "rows": 8, "cols": 4}
CASES = {
    "pca": {"data": POINTS, "k": 2},
    "kmeans": {"data": POINTS, "k": 3},
    "spectral_clustering": {
        "data": {"matrix": [[0, 1, 2, 0], [1, 0, 1, 0], [2, 1, 0, 1], [0, 0, 1, 0]]},
        "k": 2,
    },
    "sparse_pca": {"data": POINTS, "nonzeros": 2},
    "sparse_subspace": {"data": POINTS, "k": 2, "penalty": 0.5},
    "ica": {"data": {"generator": "gaussian", "rows": 60, "cols": 3}, "components": 2},
    "lp": {"data": {"generator": "random_lp", "rows": 4, "cols": 6}},
    "qp": {"data": {"generator": "random_qp", "rows": 4, "cols": 6}},
    "svm": {"data": POINTS | {"labels": [0, 1] * 4}},
    "histogram": {"counts": [3, 0, 5]},
}
MAXCUT = (shipped_suites()["maxcut"].parent / "plugins/maxcut.py").read_text()
GRAPH = [[0, 1, -7, 3], [1, 0, 2, -9], [-7, 2, 0, -4], [3, -9, -4, 0]]


@pytest.fixture(autouse=True)
def no_plugin_outlives_its_test():
    yield
    activate([])


@pytest.mark.parametrize("problem", sorted(PROBLEMS.built_in.keys() - {"model", "polynomial", "sdp"}))
def test_every_built_in_problem_keeps_the_contract(problem):
    case = {"problem": problem, "relaxation": PROBLEMS[problem].relaxations, **CASES[problem]}
    check_contract({"cases": case})


MODELS = """
import cvxpy as cp
import numpy as np
from harness.plugin import register_generator

@register_generator
def box(rng):
    x = cp.Variable(3, bounds=[0, 1])
    return cp.Problem(cp.Minimize(cp.sum_squares(x - rng.normal(size=3)) + 1))
"""


@pytest.mark.parametrize("relaxation", ["dual", "shor"])
def test_a_generator_of_models_is_held_to_the_contract(relaxation, tmp_path):
    case = {"problem": "model", "data": {"generator": "box"}, "relaxation": relaxation}
    (tmp_path / "models.py").write_text(MODELS)
    check_contract({"plugins": tmp_path / "models.py", "cases": case})
    (tmp_path / "models.py").write_text(MODELS.replace("rng.normal", "np.random.default_rng().normal"))
    with pytest.raises(ContractError, match="differs between two loads"):
        check_contract({"plugins": tmp_path / "models.py", "cases": case})


def test_the_worked_example_keeps_the_contract():
    check_contract("maxcut")


BREACHES = {
    "must be 0 or 1": ("> 0).astype(int)", "> 0) * 2"),
    "must refuse it": ("np.isin(side, (0, 1)).all()", "True"),
    "contradiction": ("(n / 4)", "(n / 8)"),
    "two runs": ("return {", "return {'noise': np.random.default_rng().random(1), "),
    "`verify` proves only": ("[None]).sum()", "[None]).sum() - 1e-9 * ('Arb' in self.ball.__name__)"),
    r"maxcut.py:\d+: NameError": ("(laplacian *", "(laplacain *"),
    "changes the data": ("weights, n =", "self.data.extras['seen'] = np.ones(1); weights, n ="),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_is_reported(breach, tmp_path):
    (tmp_path / "maxcut.py").write_text(MAXCUT.replace(*BREACHES[breach]))
    case = {"problem": "maxcut", "data": {"matrix": GRAPH}}
    with pytest.raises(ContractError, match=breach) as raised:
        check_contract({"plugins": tmp_path / "maxcut.py", "solvers": "native", "cases": case})
    assert all(line.count("maxcut-") == 1 for line in str(raised.value).splitlines())
