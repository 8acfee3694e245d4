"""Which tasks a policy chooses, given outcomes that the test dictates."""

from dataclasses import replace

import numpy as np
import pytest

from harness.data.dataset import Dataset
from harness.data.source import Source
from harness.engine.driver import Trial, UntilDecided, drive, every_route
from harness.proof.evidence import Evidence, Outcome, Reading, Role, Route, Status
from harness.proof.tree import Kind
from harness.suite.instance import Instance, SolverChoice

RUNGS = ("spectral", "sdp", "cuts")
ROUTES = [
    Route("lloyd", Role.HEURISTIC, method="own"),
    Route("svd", Role.EXACT, method="check", cross_check=True),
    Route("enumeration", Role.EXACT, method="all"),
    Route("spectral", Role.CLOSED_FORM, "spectral", "formula"),
    *(Route(rung, Role.RELAXATION, rung) for rung in RUNGS),
]
FAILED = Outcome(failure=Status.FAILED, message="no")


def found(kind, value, objective=None):
    return Outcome((Evidence(kind, value, value, True, {}),), (Reading(objective=objective),), seconds=0.0)


def solved(bound):
    """A solve that reached its relaxation's optimum, and rounded it to a point with the value 10."""
    outcome = found(Kind.BOUND, bound, objective=bound)
    return replace(outcome, evidence=outcome.evidence + found(Kind.POINT, 10.0).evidence)


def followed(policy, outcomes, deadline=np.inf):
    solvers = SolverChoice("a", "a"), SolverChoice("b", "b")
    instance = Instance("case", "case", "kmeans", Source({}), {"k": 2}, RUNGS, solvers)
    trial = Trial(instance, Dataset(np.eye(3)), ROUTES, deadline)
    outcomes = {"lloyd/own": found(Kind.POINT, 10.0), "spectral/formula": solved(5.0), **outcomes}

    def name(task):
        return f"{task.route.name}/{task.label}"

    drive(trial, policy, lambda trial, task: trial.record(task, outcomes.get(name(task), FAILED)))
    return " ".join(name(task) for task, _ in trial.solves).removeprefix("lloyd/own spectral/formula").strip()


@pytest.mark.parametrize(
    ("policy", "outcomes", "tasks"),
    [
        (UntilDecided(), {"sdp/a": solved(10.0)}, "sdp/a"),
        (UntilDecided(distrust=True), {"sdp/a": solved(10.0)}, "sdp/a svd/check enumeration/all"),
        (UntilDecided(every_rung=True), {"sdp/a": solved(10.0), "cuts/a": solved(10.0)}, "sdp/a cuts/a"),
        (UntilDecided(every_solver=True), {"sdp/a": solved(10.0)}, "spectral/a spectral/b sdp/a sdp/b"),
        (UntilDecided(), {"spectral/formula": Outcome(failure=Status.SKIPPED), "spectral/a": solved(10.0)},
         "spectral/a"),
        (UntilDecided(), {"sdp/b": solved(10.0)}, "sdp/a cuts/a enumeration/all sdp/b"),
        (UntilDecided(), {"sdp/a": solved(8.0), "cuts/a": solved(9.0)}, "sdp/a cuts/a enumeration/all"),
    ],
    ids=["tight", "distrust", "every rung", "every solver", "no closed form", "reserve", "no reserve"],
)  # fmt: skip
def test_a_policy_follows_only_the_routes_that_can_matter(policy, outcomes, tasks):
    assert followed(policy, outcomes) == tasks


@pytest.mark.parametrize("reading", [Reading(accuracy=1e-4), Reading(stopped_by_choice=True)])
def test_a_reserve_repeats_a_loose_solve_unless_that_stopped_by_choice(reading):
    tasks = followed(UntilDecided(), {"sdp/a": replace(solved(8.0), readings=(reading,))}).split()
    assert ("sdp/b" in tasks) != reading.stopped_by_choice


def test_past_the_deadline_only_the_first_rung_is_tried():
    assert followed(UntilDecided(), {}, deadline=0.0) == ""


def test_a_suite_follows_every_route_with_every_solver():
    assert len(followed(every_route, {"sdp/a": solved(10.0)}).split()) == 4 + 2 * len(RUNGS)


def test_a_solver_that_may_stall_leaves_half_the_time_to_its_reserve():
    solvers = SolverChoice("scs", "scs"), SolverChoice("osqp", "osqp")
    instance = Instance("case", "case", "kmeans", Source({}), {"k": 2}, ("sdp",), solvers)
    trial = Trial(instance, Dataset(np.eye(3)), [Route("sdp", Role.RELAXATION, "sdp")], deadline=1e18)
    drive(trial, UntilDecided(), lambda trial, task: trial.record(task, Outcome(failure=Status.TIMEOUT)))
    assert [(task.label, task.share) for task, _ in trial.solves] == [("scs", 0.5), ("osqp", 1)]
