"""The contract that every problem, generator, format and solver must keep, as a test for their authors."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array, digest
from harness.engine.driver import Trial, drive, every_route
from harness.engine.task import Task, execute, prepare
from harness.plugins.declarations import check_problem
from harness.plugins.loading import culprit
from harness.problems import PROBLEMS
from harness.problems.modelled import ModelledProblem
from harness.problems.protocol import Problem
from harness.problems.statement import value_of
from harness.proof.bracket import best, end_of
from harness.proof.evidence import Evidence, Route, Status
from harness.proof.tree import Kind
from harness.suite.instance import Instance
from harness.suite.loading import load_suite
from harness.suite.models import data_of


class ContractError(AssertionError):
    """Lists every breach, one a line."""


def check_contract(suite: str | Path | Mapping[str, Any]) -> None:
    """Solve each case's first instance twice, in this process; raise ContractError on a breach."""
    firsts = [one for one in load_suite(suite).instances if one.illustrated]
    found = [
        breach if breach.startswith(f"{instance.name}, ") else f"{instance.name}: {breach}"
        for instance in firsts
        for breach in dict.fromkeys(_breaches(instance))
    ]
    if found:
        raise ContractError("\n".join(found))


def _breaches(instance: Instance) -> Iterator[str]:
    kind = PROBLEMS[instance.problem]
    check_problem(kind)
    (problem, data_hash, trial), (_, second_hash, second) = (_solved(instance) for _ in range(2))
    if data_hash != second_hash:
        yield "the data differs between two loads; draw from `rng` alone"
    elif _values(trial) != _values(second):
        yield "two runs on the same data differ; draw from `rng` alone"
    if data_hash != digest(problem.data.arrays()):
        yield "solving changes the data; work on a copy"
    judged = trial.judged()
    yield from judged.failures({Status.WRONG, Status.FAILED, Status.MEMORY})
    for row in judged.verdicts:
        if row["verdict"] == "undecided" and not np.isfinite(row["gap"]):
            yield f"`{row['relaxation']}` has no bracket: {row['message']}"
    found = [(task.route, evidence) for task, outcome in trial.solves for evidence in outcome.evidence]
    for route, evidence in found:
        if evidence.rigorous:
            yield from _other_arithmetic(problem, route, evidence)
        if evidence.kind is Kind.POINT and (evidence.rigorous or isinstance(problem, ModelledProblem)):
            yield from _damaged_points(problem, evidence, [other for _, other in found])


def _solved(instance: Instance) -> tuple[Problem[Any], str, Trial]:
    problem, routes = prepare(instance, data_of(instance))
    data_hash = digest(problem.data.arrays())
    trial = Trial(instance, problem.data, routes)

    def in_this_process(trial: Trial, task: Task) -> None:
        trial.record(task, execute(problem, instance, task, thorough=True))

    drive(trial, every_route, in_this_process)
    return problem, data_hash, trial


def _values(trial: Trial) -> list[tuple[float, float, str]]:
    found = [evidence for _, outcome in trial.solves for evidence in outcome.evidence]
    return [(evidence.low, evidence.high, digest(evidence.witness)) for evidence in found]


def _other_arithmetic(problem: Problem[Any], route: Route, evidence: Evidence) -> Iterator[str]:
    """`verify` must be able to confirm the value from the witness alone, in Arb."""
    what = f"the {evidence.kind} of `{route.name}`"
    try:
        twin = type(problem)(problem.data, problem.parameters, ArbBall)
        value = value_of(evidence.step(route.relaxation), twin, evidence.part)
    except Exception as error:
        yield f"`verify` cannot evaluate {what}: {culprit(error)}{type(error).__name__}: {error}"
        return
    if evidence.kind in (Kind.INFEASIBLE, Kind.UNBOUNDED, Kind.RELAXED_RAY):
        return
    exact = replace(evidence, low=value.lower.item(), high=value.upper.item())
    if best([exact, evidence], problem.sense) is not exact:
        claimed, proved = (end_of(one, problem.sense) for one in (evidence, exact))
        yield f"{what} is {claimed!r}, but `verify` proves only {proved!r}; compute with `self.ball` alone"


def _damaged_points(problem: Problem[Any], point: Evidence, others: list[Evidence]) -> Iterator[str]:
    """Whatever `objective` accepts must be feasible, and so cannot beat a bound."""
    bounds = [one for one in others if one.kind in (Kind.BOUND, Kind.EXHAUSTIVE) and one.part == point.part]
    if (bound := best(bounds, problem.sense)) is None:
        return
    for name in (name for name in point.witness if not name.startswith("given.")):
        for damage, values in _damages(point.witness[name]):
            value = _least_claim(problem, point, {**point.witness, name: values})
            if problem.sense * (value - end_of(bound, problem.sense)) > 0:
                yield f"with `{name}` {damage}, a point beats the bound; `objective` must refuse it"
                return


def _damages(values: Array) -> Iterator[tuple[str, Array]]:
    yield "doubled", values * 2
    yield "zeroed", values * 0
    yield "negated", values * np.int8(-1)
    rng = np.random.default_rng(0)
    for _ in range(3):
        yield "perturbed", values + rng.standard_normal(values.shape) * (np.abs(values).max(initial=0) or 1)


def _least_claim(problem: Problem[Any], point: Evidence, witness: dict[str, Array]) -> float:
    """Return the objective's safe end, or NaN for a point that is refused."""
    try:
        with np.errstate(all="ignore"):
            if isinstance(problem, ModelledProblem):
                return float(problem.objective(witness))
            value = value_of(replace(point.step(""), arrays=witness), problem, point.part)
            return float((value.lower if problem.sense > 0 else value.upper).item())
    except (UnprovedError, IndexError, TypeError, ValueError):
        return np.nan
