"""A plug-in whose relaxation is none is caught, at every front door."""

from dataclasses import replace

import numpy as np
import pytest

import harness
from harness.contract import ContractError, check_contract
from harness.forms.terms import Nonnegative
from harness.plugins.loading import activate, read_plugin
from harness.problems.session import Session, SolveOptions
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings
from harness.suite.shipped import shipped_suites
from tests.problems.clustering.truth import built
from tests.support import solve_case

MAXCUT = (shipped_suites()["maxcut"].parent / "plugins/maxcut.py").read_text()
PATH = [[0, 1, 0], [1, 0, 2], [0, 2, 0]]
SAME_SIDE = (
    "(plugin.EqualDiagonal(),)",
    "(plugin.EqualDiagonal(), plugin.Equalities(np.array([0]), np.array([0]), np.array([1]), "
    "self.ball.exact(np.ones(1)), self.ball.exact(np.ones(1)) / n))",
)
NO_LIFT, NO_ENUMERATION = ("def lift", "def unused"), ("self.data.rows <= 14", "False")


@pytest.fixture
def plugin(tmp_path):
    def edited(*edits):
        text = MAXCUT
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "maxcut.py").write_text(text)
        return tmp_path / "maxcut.py"

    yield edited
    activate([])


def verdict_of(path, graph):
    activate([read_plugin(path)])
    (row,) = solve_case("maxcut", graph).verdicts
    return row


@pytest.mark.parametrize("edits", [(), (NO_LIFT,), (NO_ENUMERATION,), (NO_LIFT, NO_ENUMERATION)])
def test_an_invalid_row_is_a_contradiction(plugin, edits):
    path = plugin(SAME_SIDE, *edits)
    assert verdict_of(path, PATH)["verdict"] == "contradiction"
    assert harness.check("maxcut", PATH, plugins=path).verdict == "contradiction"
    with pytest.raises(ContractError, match="contradiction"):
        check_contract({"plugins": path, "cases": {"problem": "maxcut", "data": {"matrix": PATH}}})


def test_local_search_finds_what_no_rounding_does(plugin):
    blind = ("(rng.standard_normal((200, nodes.shape[1])) @ nodes.T > 0)", "np.array([[0, 0, 1]])")
    row = verdict_of(plugin(SAME_SIDE, NO_LIFT, NO_ENUMERATION, blind), PATH)
    assert (row["verdict"], row["lower"]) == ("contradiction", pytest.approx(3))


def test_an_invalid_row_is_caught_in_a_larger_graph(plugin):
    half = np.outer(np.arange(60) % 2, np.arange(1, 61) % 2) * (
        np.random.default_rng(0).random((60, 60)) < 0.2
    )
    half[1, 0] = 1
    nearly = ("np.ones(1)) / n", "np.ones(1)) / (2 * n)")
    assert verdict_of(plugin(SAME_SIDE, nearly, NO_LIFT), half + half.T)["verdict"] == "contradiction"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (SAME_SIDE, "violates row 0 of terms[1], Equalities, by 0.67"),
        (("(plugin.EqualDiagonal(),)", "(plugin.Nonnegative(),)"), "violates terms[0], Nonnegative"),
        (("(n / 4)", "(n / 2)"), "has the value 6 in the form, not 3"),
        (("signs) / self.data.rows", "signs)"), "has the trace 3, not 1"),
        (
            ("np.outer(signs, signs)", "(2 * np.outer(signs, signs) - np.eye(3))"),
            "has eigenvalues from -0.333",
        ),
    ],
)
def test_a_lifted_point_names_what_it_violates_even_where_the_bound_holds(plugin, edit, message):
    row = verdict_of(plugin(edit, NO_ENUMERATION), [[0, 0, 1], [0, 0, 2], [1, 2, 0]])
    assert row["verdict"] == "contradiction"
    assert message in row["message"] and "side = [" in row["message"]


@pytest.mark.parametrize("thorough", [False, True])
def test_a_built_in_relaxation_is_tested_in_a_thorough_session_alone(thorough):
    problem = built("pca", [[2, -1], [1, -2], [0, 1]], k=1)
    broken = replace(problem.relax("sdp"), terms=(Nonnegative(),))
    problem.relax = lambda relaxation: broken
    options = SolveOptions(problem.routes(("sdp",))[-1], thorough=thorough)
    session = Session(problem, options, lambda form, *_: SOLVERS["native"].solve(form, Settings()))
    reasons = []
    session.contradict = reasons.append
    problem.run(session)
    assert ["Nonnegative" in reason for reason in reasons] == [True] * thorough
