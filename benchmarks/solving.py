"""Timing single solves as a run does, for the benchmarks that compare solvers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.measure import Figure
from harness.data.dataset import Dataset
from harness.data.loading import load
from harness.data.source import Preprocess, Source
from harness.engine.judge import judge
from harness.engine.task import Task, execute, prepare
from harness.problems import PROBLEMS
from harness.proof.evidence import Role
from harness.suite.instance import Instance, Limits, SolverChoice

ACCURACIES = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9)


@dataclass(frozen=True)
class Case:
    problem: str
    data: Dataset
    parameters: Mapping[str, Any]
    relaxation: str = "sdp"


@dataclass(frozen=True)
class Timing:
    """`width` is that of the solve's own certified bracket on its relaxation; the worst, if it has parts."""

    seconds: float
    certify_seconds: float
    width: float
    accuracy: float
    status: str


def generated(seed: int, preprocess: str = "none", **description: Any) -> Dataset:
    return load(Source(description, Preprocess(preprocess), seed), layout=None, memory_mb=16384)


def timed(
    case: Case,
    solver: str = "",
    *,
    program: str = "",
    accuracy: float = 1e-8,
    seconds: float = 60,
    repeats: int = 1,
) -> Timing:
    """Follow one route, by default the relaxation on `solver`, and keep the quickest of the repeats."""
    parameters = (
        PROBLEMS[case.problem].parameter_model.model_validate(case.parameters).model_dump(mode="json")
    )
    instance = Instance(
        "", "", case.problem, Source({}), parameters, (case.relaxation,), (), limits=Limits(seconds)
    )
    problem, routes = prepare(instance, case.data)
    named = [route for route in routes if route.name == (program or case.relaxation)]
    route = next((route for route in named if route.method == solver), named[-1])
    task = Task(route, SolverChoice(solver, solver, accuracy) if route.role is Role.RELAXATION else None)
    outcomes = [execute(problem, instance, task, scored=False) for _ in range(repeats)]
    outcome = min(outcomes, key=lambda outcome: outcome.seconds or 0.0)
    if outcome.seconds is None:
        raise RuntimeError(outcome.message)
    rows = judge(instance, problem.data, [(task, outcome)]).solves
    width = max(float("inf") if row["relaxed_gap"] is None else row["relaxed_gap"] for row in rows)
    return Timing(outcome.seconds, outcome.certify_seconds or 0.0, width, accuracy, rows[0]["status"])


def timed_to_width(case: Case, solver: str, width: float, seconds: float, first: float = 1e-6) -> Timing:
    """Ask for more and more accuracy, from `first` on, and time the first solve that certifies `width`."""
    timing = None
    for accuracy in (accuracy for accuracy in ACCURACIES if accuracy <= first):
        if (
            timing is not None
            and timing.width * accuracy / timing.accuracy > 30 * width > 0
            and accuracy > ACCURACIES[-1]
        ):
            continue  # too far off for one more digit to do
        timing = timed(case, solver, accuracy=accuracy, seconds=seconds)
        if timing.width <= width or timing.status == "timeout":
            break
    assert timing is not None
    return timing


def race(
    what: str,
    case: Case,
    peer: str,
    *,
    goal: float,
    width: float = 1e-6,
    seconds: float = 30,
    first: float = 1e-6,
    own: str = "native",
) -> Figure:
    """Compare our `own` method with a peer, each at the loosest accuracy that certifies `width`."""
    ours = timed_to_width(case, own, width, 60, first)
    if ours.seconds < 1:
        ours = replace(ours, seconds=timed(case, own, accuracy=ours.accuracy, repeats=3).seconds)
    theirs = timed_to_width(case, peer, width, seconds, first)
    note = f"certified widths {ours.width:.0e} and {theirs.width:.0e}"
    if theirs.width > width:
        note += f"; {peer} did not reach {width:.0e}, so the ratio is a lower bound"
    if ours.width > width:
        note += f"; {own} did not reach {width:.0e}"
    return Figure(what, ours.seconds, peer, theirs.seconds, goal, note=note)
