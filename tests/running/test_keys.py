from dataclasses import replace

import pytest

from harness.data.source import Source
from harness.engine.task import Task
from harness.execution.environment import Software
from harness.proof.evidence import Role, Route
from harness.running.keys import StoreKeys
from harness.suite.instance import Instance, Limits, Plugin, SolverChoice

SOFTWARE = Software("code", {"numpy": "2"}, {"scs": "3", "clarabel": "3"})
SOLVER = SolverChoice("scs", "scs")
INSTANCE = Instance("one", "case", "pca", Source({"dataset": "iris"}), {"k": 1}, ("sdp",), (SOLVER,))
ROUTE = Route("sdp", Role.RELAXATION, "sdp")


def key(software=SOFTWARE, plugins=(), data="data", route=ROUTE, solver=SOLVER, **changes):
    return StoreKeys(software, plugins).solves(replace(INSTANCE, **changes), data, [Task(route, solver)])[0]


@pytest.mark.parametrize(
    "change",
    [
        {"software": replace(SOFTWARE, code="other")},
        {"software": replace(SOFTWARE, libraries={"numpy": "3"})},
        {"software": replace(SOFTWARE, solvers={"scs": "4"})},
        {"plugins": [Plugin("a.py", "text")]},
        {"data": "other"},
        {"route": replace(ROUTE, name="cuts")},
        {"solver": replace(SOLVER, name="clarabel")},
        {"solver": replace(SOLVER, accuracy=1e-5)},
        {"solver": replace(SOLVER, options={"max_iters": 5})},
        {"problem": "ica"},
        {"parameters": {"k": 2}},
        {"tolerance": 1e-3},
        {"limits": Limits(seconds=1)},
        {"limits": Limits(memory_mb=1)},
        {"threads": 2},
        {"timing_repeats": 2},
        {"illustrated": True},
    ],
    ids=str,
)
def test_whatever_can_change_a_result_changes_the_key(change):
    assert key(**change) != key()


def test_names_and_other_solvers_do_not_change_the_key():
    software = replace(SOFTWARE, solvers={"scs": "3", "clarabel": "4"})
    assert key(software, solver=replace(SOLVER, label="other"), name="two", case="other") == key()


def test_equal_solves_in_one_suite_have_keys_of_their_own():
    first, second = StoreKeys(SOFTWARE, ()).solves(INSTANCE, "data", [Task(ROUTE, SOLVER)] * 2)
    assert first == key() != second
