import pytest

from harness.data.loading import load
from harness.engine.judge import judge
from harness.engine.task import execute, plan, prepare
from harness.suite.loading import load_suite


def verdict_of(instance):
    problem, routes = prepare(instance, load(instance.source, layout=None, memory_mb=1024))
    solves = [(task, execute(problem, instance, task)) for task in plan(instance, routes)]
    judged = judge(instance, problem.data, solves)
    assert not judged.faults
    return judged.verdicts[0]


def test_the_maxcut_suite_gets_the_known_bounds():
    bounds = {instance.name: verdict_of(instance)["upper"] for instance in load_suite("maxcut").instances}
    known = {"triangle": 2.25, "weighted-square": 10, "petersen": 12.5, "karate": 63.48946}
    assert bounds == pytest.approx(known)


@pytest.mark.parametrize("case", ["separation", "block-model"])
def test_the_phase_suite_spans_the_breaking_point_and_proves_both_sides(case):
    drawn = [one for one in load_suite("phase").instances if one.case == case and one.source.repeat == 0]
    assert {verdict_of(instance)["verdict"] for instance in drawn} == {"tight", "gap"}
