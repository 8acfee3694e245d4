from pathlib import Path

import pytest

from harness.contract import ContractError, check_contract
from harness.problems.modelled import ModelError
from tests.plugins.test_loading import line_of

STABLE = Path(__file__).with_name("stable_plugin.py").read_text()
TERM = "plugin.Equalities(np.arange(len(i)), i, j, ones, zeros)"
COST = "self.ball.exact(np.ones((n, n)))"
ROUND = "def round(self, relaxed"
MISTAKES = [
    (COST, "np.ones((n, n))", "def relax", "cost is a Ball"),
    (COST, "self.ball.exact(np.ones(n))", "def relax", "square"),
    (COST, "self.ball.exact(np.tri(n))", "def relax", "symmetric"),
    ("return plugin.Semidefinite", "plugin.Semidefinite", "def relax", "a Semidefinite, not None"),
    ("1, (term,)", "6, (term,)", "def relax", "from 1 to 5"),
    ("(term,)", "term", "def relax", "a tuple of terms"),
    ("np.eye(n) / n", "1 / n", "def relax", "interior"),
    ("ones, zeros)", "ones, np.zeros(len(i)))", "def relax", "Balls as `coefficient` and `rhs`"),
    ("i, j, ones", "list(i), j, ones", "def relax", "integer array as `left`"),
    ("i, j, ones", "i, -j, ones", "def relax", "`right` from 0 to 4"),
    (TERM, "plugin.FixedVector(np.ones(n))", "def relax", "a Ball of length 5"),
    (TERM, "plugin.L1Ball(0)", "def relax", "positive float"),
    (TERM, "plugin.L1Penalty(-1.0)", "def relax", "nonnegative float"),
    ("matrix.diagonal())", "matrix.diagonal())['chosen']", ROUND, "named arrays"),
    ('{"chosen": chosen}\n', '{"chosen": {1, 2}}\n', ROUND, "'chosen' is not one"),
    ("self.ball.exact(size(", "(size(", "def objective(self, witness", "a Ball"),
    ("witness))", "witness) * np.ones(2))", "def objective(self, witness", "one number"),
    (', {"chosen": best}', "", "def enumerate", "a pair"),
    ('"X"].diagonal())', '"X"].diagonal())["chosen"]', "def round(self, solved", "named arrays"),
    ("return size(", "size(", "def objective(self, point", "one number, not None"),
    ("plugin.Claim.LIMIT, ", "", "def solve", "starts with a Claim"),
    ("return plugin.Solution", "plugin.Solution", "def solve", "a Solution, not None"),
]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contract(text, *, model=False, solver="native"):
    Path("stable.py").write_text(text)
    case = {"problem": "stable_model" if model else "stable", "data": {"generator": "cycle", "nodes": 5}}
    solvers = ["clarabel"] if model else [solver]
    check_contract({"plugins": "stable.py", "solvers": solvers, "cases": case | {"expect": "gap"}})


@pytest.mark.parametrize("model", [False, True])
def test_good_values_pass(model):
    contract(STABLE, model=model)


@pytest.mark.parametrize(("old", "new", "at", "cause"), MISTAKES, ids=[row[-1] for row in MISTAKES])
def test_a_wrong_value_is_refused_at_the_line_of_its_method(old, new, at, cause):
    model = line_of(STABLE, "class Modelled") < line_of(STABLE, at) < line_of(STABLE, "class Idle")
    with pytest.raises(ContractError, match=rf"stable.py:{line_of(STABLE, at)}: `\w+` must .*{cause}"):
        contract(STABLE.replace(old, new), model=model, solver="idle" if at == "def solve" else "native")


def test_prepared_data_must_be_a_dataset():
    with pytest.raises(ModelError, match=r"stable.py:\d+: `prepare` must return a Dataset, not None"):
        contract(STABLE.replace("return plugin.as_graph", "plugin.as_graph"))
