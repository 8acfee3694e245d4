"""The judge and `verify` on made-up outcomes. Each witness states its own value."""

import math
from dataclasses import replace

import numpy as np
import pytest

from harness.data.dataset import Dataset
from harness.data.source import Source
from harness.engine.judge import judge
from harness.engine.task import Task
from harness.forms.solution import Claim
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.proof.evidence import Evidence, Outcome, Reading, Role, Route, Status
from harness.proof.tree import Kind, Part, Sense, Verdict
from harness.proof.writing import write_certificate
from harness.suite.instance import Instance, SolverChoice
from tests.support import solve_case
from tests.verify.command import verify

DATA = Dataset(np.ones((1, 1)))
SOLVER = SolverChoice("native", "native")
WEAK, STRONG = (Task(Route(name, Role.RELAXATION, relaxation=name), SOLVER) for name in ("weak", "strong"))
EXACT = Task(Route("enumeration", Role.EXACT, method="enumeration"))


class Stated(Problem):
    name, sense, relaxations = "stated", Sense.MAXIMIZE, ("weak", "strong")

    def evaluate(self, kind, relaxation, witness):
        return self.ball.exact(witness["value"])

    def run(self, session):
        raise NotImplementedError


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(PROBLEMS.added, "stated", Stated)


def found(claimed=None, objective=None, estimated=(), **values):
    evidence = [
        Evidence(Kind(kind), value, value, kind not in estimated, {"value": np.array(value, float)})
        for kind, value in values.items()
    ]
    return Outcome(tuple(evidence), (Reading(claimed, objective=objective),))


def judged(*solves, **keys):
    rungs = tuple(dict.fromkeys(["weak", *(task.route.relaxation for task, _ in solves if task.solver)]))
    return judge(Instance("case", "case", "stated", Source({}), {}, rungs, (SOLVER,), **keys), DATA, solves)


@pytest.fixture
def rechecked(tmp_path):
    return lambda certificate, **changes: verify(
        write_certificate(replace(certificate, **changes), DATA, tmp_path)[0]
    )


@pytest.mark.parametrize("sense", list(Sense))
@pytest.mark.parametrize(("ray", "side"), [("infeasible", -1), ("unbounded", 1)])
def test_a_ray_is_a_verdict_with_a_certificate(rechecked, monkeypatch, sense, ray, side):
    monkeypatch.setattr(Stated, "sense", sense)
    result = judged((WEAK, found(Claim(ray), **{ray: 0})))
    (row,), (certificate,) = result.verdicts, result.certificates
    assert (row["verdict"], row["proof"], result.solves[0]["status"]) == (ray, "rigorous", "solved")
    assert row["lower"] == row["upper"] == side * sense * math.inf
    holding = [verdict for verdict in Verdict if rechecked(certificate, verdict=verdict)[0] == 0]
    assert holding == [Verdict.UNDECIDED, Verdict(ray)]
    assert rechecked(certificate, witnesses={})[0] == 1


def test_an_infeasible_rung_shows_the_problem_infeasible_but_not_a_weaker_rung(rechecked):
    result = judged(
        (WEAK, found(Claim.OPTIMAL, 3, bound=3, relaxed=3)), (STRONG, found(Claim.INFEASIBLE, infeasible=0))
    )
    assert [(row["verdict"], row["upper"]) for row in result.verdicts] == [
        ("infeasible", 3),
        ("infeasible", -math.inf),
    ]
    assert [row["status"] for row in result.solves] == ["solved", "solved"]
    assert rechecked(result.certificates[0])[0] == 0
    assert rechecked(result.certificates[0], upper=-math.inf)[0] == 1


def test_an_infeasible_relaxation_beside_a_point_is_a_contradiction(rechecked):
    result = judged((WEAK, found(Claim.INFEASIBLE, infeasible=0)), (EXACT, found(point=1)))
    assert result.verdicts[0]["verdict"] == "contradiction" and result.faults
    assert result.solves[0]["status"] == "solved"
    assert rechecked(result.certificates[0], verdict=Verdict.INFEASIBLE)[0] == 1


def test_an_unbounded_rung_is_an_infinite_gap_and_its_solver_is_right(rechecked):
    result = judged(
        (WEAK, found(Claim.UNBOUNDED, relaxed_ray=0)), (STRONG, found(Claim.OPTIMAL, 1, point=1, bound=1))
    )
    assert [(row["verdict"], row["gap_at_least"]) for row in result.verdicts] == [("gap", 1), ("tight", None)]
    assert [row["status"] for row in result.solves] == ["solved", "solved"]
    assert rechecked(result.certificates[0])[0] == 0
    assert rechecked(result.certificates[0], relaxation="strong")[0] == 1


@pytest.mark.parametrize(
    ("claimed", "own", "status"),
    [
        (Claim.UNBOUNDED, {}, "inaccurate"),
        (Claim.UNBOUNDED, {"bound": 2}, "wrong"),
        (Claim.INFEASIBLE, {}, "inaccurate"),
        (Claim.INFEASIBLE, {"relaxed": 2}, "wrong"),
        (Claim.INFEASIBLE_OR_UNBOUNDED, {"relaxed": 2}, "inaccurate"),
        (Claim.INFEASIBLE_OR_UNBOUNDED, {"relaxed": 2, "bound": 2}, "wrong"),
    ],
)
def test_only_its_own_rung_refutes_a_solver(claimed, own, status):
    result = judged((WEAK, found(claimed, **own)), (STRONG, found(bound=1, relaxed=1)))
    assert result.solves[0]["status"] == status


@pytest.mark.parametrize(
    ("absolute", "verdict"), [(0.0, "gap"), (0.125, "gap"), (0.25, "undecided"), (0.5, "tight")]
)
def test_the_absolute_tolerance_closes_a_bracket_and_a_gap_must_exceed_it(rechecked, absolute, verdict):
    solves = (WEAK, found(bound=0.5, relaxed=0.25)), (EXACT, found(point=0, exhaustive=0))
    result = judged(*solves, absolute_tolerance=absolute)
    assert (result.verdicts[0]["verdict"], result.verdicts[0]["absolute_tolerance"]) == (verdict, absolute)
    assert rechecked(result.certificates[0])[0] == 0
    assert rechecked(result.certificates[0], absolute_tolerance=0.25)[0] == (verdict != "undecided")


def test_a_plugins_estimate_is_not_checked_but_its_bound_is(rechecked):
    result = judged((WEAK, found(point=1, bound=1, estimated=["point"])))
    (certificate,) = result.certificates
    assert (result.verdicts[0]["verdict"], result.verdicts[0]["proof"]) == ("tight", "numerical")
    code, output = rechecked(certificate)
    assert code == 0 and "0 hold, 0 fail, 1 not checked" in output
    assert rechecked(certificate, lower=0.5, upper=0.5)[0] == 1


def test_an_estimated_bound_decides_nothing():
    (row,) = judged((WEAK, found(point=1, bound=1, estimated=["bound"]))).verdicts
    assert (row["verdict"], row["upper"]) == ("undecided", math.inf)


def test_a_missing_plugin_is_not_a_refutation(rechecked, monkeypatch):
    (certificate,) = judged((WEAK, found(point=1, bound=1))).certificates
    monkeypatch.delitem(PROBLEMS.added, "stated")
    code, output = rechecked(certificate)
    assert code == 2 and "--plugin" in output and "0 fail, 1 not checked" in output


def test_a_model_that_is_no_relaxation_proves_no_gap_of_another():
    invalid = replace(found(bound=1), readings=(Reading(contradiction="a lifted point is cut off"),))
    weak, strong = judged((WEAK, found(point=1, relaxed=2, bound=2)), (STRONG, invalid)).verdicts
    assert (weak["verdict"], strong["verdict"]) == ("undecided", "contradiction")
    assert strong["message"] == "a lifted point is cut off"


def test_a_component_is_answered_by_the_point_that_set_the_next_question():
    first, second = Part(1, "first"), Part(2, "second")
    chain = [
        replace(evidence, part=part)
        for part in (first, second)
        for evidence in found(point=1, bound=2).evidence
    ]
    rival = Outcome(tuple(replace(evidence, part=first) for evidence in found(point=2).evidence))
    solves = (
        (Task(replace(EXACT.route, parts=1)), rival),
        (Task(replace(WEAK.route, parts=2), SOLVER), Outcome(tuple(chain))),
    )
    assert [row["point_source"] for row in judged(*solves).verdicts] == ["weak/native"] * 2


TIMEOUT = Outcome(failure=Status.TIMEOUT, message="it passed the limit of 3 s")
NEAR_ZERO = replace(found(point=5e-9, bound=7e-9), readings=(Reading(scale=1.0),))
REJECTED = replace(found(point=1), rejected={Kind.BOUND: "x is unbounded; give it bounds"})


@pytest.mark.parametrize(
    ("solves", "words"),
    [
        ([], ["no bound on `weak`", "raise `seconds`"]),
        ([(WEAK, TIMEOUT)], ["no feasible point and no bound", "weak/native: it passed", "raise `seconds`"]),
        ([(WEAK, Outcome(failure=Status.MEMORY))], ["raise `memory_mb`"]),
        ([(WEAK, REJECTED)], ["no bound on `weak`", "x is unbounded; give it bounds"]),
        ([(WEAK, found(Claim.INFEASIBLE))], ["claimed `infeasible`, which is not proved", "another solver"]),
        ([(WEAK, found(bound=1))], ["no feasible point is proved", "another solver"]),
        ([(WEAK, found(relaxed_ray=0))], ["`weak` is unbounded", "try `relaxation: strong`"]),
        (
            [(WEAK, found(point=9, relaxed=10, bound=10))],
            ["1.0e-01", "no better point", "`relaxation: strong`"],
        ),
        (
            [(WEAK, found(point=9, relaxed=10, bound=10)), (EXACT, TIMEOUT)],
            ["enumeration/enumeration: it passed"],
        ),
        ([(WEAK, NEAR_ZERO), (EXACT, found(exhaustive=5e-9))], ["the point is optimal", "rescale"]),
        ([(WEAK, found(point=-1, bound=0)), (EXACT, found(exhaustive=-1))], ["no closer bound on `weak`"]),
        ([(WEAK, found(point=1, bound=1 + 1e-13))], ["rounding errors", "raise `tolerance`"]),
        ([(WEAK, found(point=9, bound=10))], ["no closer bound on `weak`", "smaller `accuracy`"]),
        ([(WEAK, found(point=-1e-9, bound=1e-9))], ["set `absolute_tolerance`", "2.0e-09 wide"]),
        (
            [(WEAK, NEAR_ZERO)],
            ["size 1.0e+00", "too near it", "rescale", "set `absolute_tolerance`", "2.0e-09 wide"],
        ),
    ],
)
def test_undecided_says_what_is_missing_why_and_what_to_try(solves, words):
    (row,) = judged(*solves, tolerance=1e-15).verdicts
    assert row["verdict"] == "undecided"
    assert [word for word in words if word not in row["message"]] == []
    assert ("absolute_tolerance" in row["message"]) == ("2.0e-09 wide" in words)


def test_the_user_of_a_built_in_problem_is_not_asked_for_an_interior_point():
    solver = SolverChoice("scs", "scs", options={"max_iters": 3})
    data = Dataset(np.array([[2.0, 1, 0], [0, 1, 3], [1, 1, 2], [4, 0, 1]]))
    (row,) = solve_case("sparse_pca", data, nonzeros=1, solvers=[solver]).verdicts
    assert row["verdict"] == "undecided" and "`interior`" not in row["message"]
