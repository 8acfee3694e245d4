"""From one instance's outcomes to its rows and certificates. Pure: no data, no files."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from harness.data.dataset import Dataset
from harness.engine.task import Task
from harness.problems import PROBLEMS
from harness.proof.bracket import best, end_of, relative_width
from harness.proof.certificate import Certificate
from harness.proof.evidence import Evidence, Kind, Outcome, Part, Reading, Role, Sense, Status, Verdict
from harness.proof.status import Judgement, judge_point, judge_solver
from harness.proof.verdict import Finding, Pool, Ruling, ends, rule
from harness.suite.instance import Instance

Row: TypeAlias = dict[str, Any]
Solves: TypeAlias = Sequence[tuple[Task, Outcome]]


@dataclass(frozen=True)
class Judged:
    """`points` holds the best feasible point of each verdict row. `faults` fail any run."""

    verdicts: list[Row] = field(default_factory=list)
    solves: list[Row] = field(default_factory=list)
    certificates: list[Certificate] = field(default_factory=list)
    points: list[Evidence | None] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def failures(self, fail_on: Collection[Status]) -> list[str]:
        return self.faults + [_solve_failure(row) for row in self.solves if row["status"] in fail_on]


def judge(instance: Instance, data: Dataset, solves: Solves) -> Judged:
    kind = PROBLEMS[instance.problem]
    sense, shape = kind.sense_of(data), (data.rows, data.cols)
    findings: dict[Part, list[Finding]] = {}
    for task, outcome in solves:
        for evidence in outcome.evidence:
            finding = Finding(evidence, task.route, f"{task.route.name}/{task.label}")
            findings.setdefault(evidence.part, []).append(finding)

    def pool(part: Part) -> Pool:
        return Pool(findings.get(part, []), sense)

    def identity(relaxation: str, part: Part) -> Row:
        row = {"instance": instance.name, "case": instance.case, "problem": instance.problem}
        row |= {"relaxation": relaxation}
        numbered = {"component": part.number} if part.number else {}
        size = {"rows": shape[0], "cols": shape[1], "preprocess": instance.source.preprocess.value}
        return {**row, "repeat": instance.source.repeat, **numbered, **instance.columns, **size}

    judged = Judged()
    for relaxation in instance.relaxations:
        own = [(task, outcome) for task, outcome in solves if task.route.relaxation == relaxation]
        for part in _leading_parts(own, sense):
            ruling = rule(pool(part), relaxation, instance.tolerance)
            _add_verdict(judged, identity(relaxation, part), instance, ruling, sense)
    others = {task.route.name: outcome for task, outcome in solves if task.solver is None}
    for task, outcome in solves:
        compared = kind.compare(outcome, others)
        for part in _parts(task, outcome):
            row = identity(task.route.relaxation, part) | _solve_row(
                instance, task, outcome, pool(part), part
            )
            judged.solves.append(row | compared)
        if task.solver is not None and task.solver.required and outcome.failure is Status.SKIPPED:
            judged.faults.append(f"{_solve_failure(judged.solves[-1])}; it is required")
    order = max((row["order"] for row in judged.solves if row["order"]), default=max(shape))
    for row in judged.solves:
        row["order"] = row["order"] or order
    return judged


def _parts(task: Task, outcome: Outcome) -> list[Part]:
    """Return a part for each row of this solve, even for those that it never reached."""
    if not task.route.parts:
        return [Part()]
    entries: tuple[Reading | Evidence, ...] = (*outcome.readings, *outcome.evidence)
    reached = {entry.part.number: entry.part for entry in entries}
    return [reached.get(number, Part(number)) for number in range(1, task.route.parts + 1)]


def _own(outcome: Outcome, part: Part, sense: Sense, *kinds: Kind) -> Evidence | None:
    return best((found for found in outcome.evidence if found.kind in kinds and found.part == part), sense)


def _leading_parts(solves: Solves, sense: Sense) -> list[Part]:
    """Return the parts of the solve that came out best. Each solve asks later questions of its own."""

    def widths(solve: tuple[Task, Outcome]) -> list[float]:
        _, outcome = solve
        brackets = [
            [_own(outcome, part, sense, kind) for kind in (Kind.POINT, Kind.BOUND)] for part in _parts(*solve)
        ]
        return sorted((relative_width(point, bound, sense) for point, bound in brackets), reverse=True)

    if not any(task.route.parts for task, _ in solves):
        return [Part()]
    return _parts(*min(solves, key=widths))


def _add_verdict(judged: Judged, row: Row, instance: Instance, ruling: Ruling, sense: Sense) -> None:
    expected = instance.expect.get(row["relaxation"])
    point, bound = ruling.grounds.get("point"), ruling.grounds.get("bound")
    row |= {
        "verdict": ruling.verdict.value,
        "proof": "rigorous" if ruling.rigorous else "numerical" if ruling.grounds else "",
        "lower": ruling.lower,
        "upper": ruling.upper,
        "gap": ruling.gap,
        "gap_at_least": ruling.gap_at_least,
        "tolerance": instance.tolerance,
        "expect": "any" if expected is None else expected.value,
        "sense": "max" if sense is Sense.MAXIMIZE else "min",
        "point_source": point.source if point else "",
        "bound_source": bound.source if bound else "",
        "certificate": "",
        "message": ruling.message,
    }
    if ruling.rigorous:
        judged.certificates.append(_certificate(row, instance, ruling))
        row["certificate"] = judged.certificates[-1].filename
    judged.verdicts.append(row)
    judged.points.append(point.evidence if point else None)
    if ruling.verdict is Verdict.CONTRADICTION or expected not in (None, ruling.verdict):
        instead = f", not `{expected}`" if expected else ""
        reason = f": {ruling.message}" if ruling.message else ""
        judged.faults.append(f"{_name(row)}, {row['relaxation']}: `{ruling.verdict}`{instead}{reason}")


def _certificate(row: Row, instance: Instance, ruling: Ruling) -> Certificate:
    lower, upper, gap = (
        end if math.isfinite(end) else None for end in (ruling.lower, ruling.upper, ruling.gap)
    )
    witnesses = {
        name: finding.evidence.step(finding.route.relaxation) for name, finding in ruling.grounds.items()
    }
    return Certificate(
        instance.name, instance.problem, instance.parameters, row["relaxation"], row.get("component", 0),
        ruling.verdict, instance.tolerance, lower, upper, gap, ruling.gap_at_least, witnesses,
        next(iter(ruling.grounds.values())).evidence.part.given,
    )  # fmt: skip


def _solve_row(instance: Instance, task: Task, outcome: Outcome, pool: Pool, part: Part) -> Row:
    sense = pool.sense
    reading = next((reading for reading in outcome.readings if reading.part == part), Reading())
    point = _own(outcome, part, sense, Kind.POINT)
    bound = _own(outcome, part, sense, Kind.BOUND, Kind.EXHAUSTIVE)
    feasible = _own(outcome, part, sense, Kind.POINT, Kind.RELAXED)
    solver = task.route.role is Role.RELAXATION
    if solver:
        judgement = judge_solver(reading, task.route, pool, task.accuracy)
    else:
        judgement = judge_point(point, task.route, pool, instance.tolerance)
    if outcome.failure is not None:
        judgement = Judgement(outcome.failure, outcome.message, judgement.error)
    rounded = None if point is None else (point.low + point.high) / 2
    bracket = (
        *ends(point, bound, sense),
        relative_width(point, bound, sense),
        relative_width(feasible, bound, sense),
    )
    lower, upper, gap, relaxed_gap = (value if math.isfinite(value) else None for value in bracket)
    return {
        "program": task.route.name,
        "solver": task.label,
        "role": task.route.role.value,
        "status": judgement.status.value,
        "claimed": "" if reading.claimed is None else reading.claimed.value,
        "message": judgement.message,
        "objective": reading.objective if solver or reading.objective is not None else rounded,
        "rounded": rounded,
        "lower": lower,
        "upper": upper,
        "gap": gap,
        "relaxed_gap": relaxed_gap if solver else None,
        "error": judgement.error,
        "infeasibility": reading.infeasibility,
        "dual_residual": _dual_residual(reading, bound, sense),
        "accuracy": task.accuracy if solver else None,
        "seconds": outcome.seconds,
        "seconds_spread": outcome.seconds_spread,
        "cpu_seconds": outcome.cpu_seconds,
        "certify_seconds": outcome.certify_seconds,
        "iterations": outcome.iterations,
        "peak_mb": outcome.peak_mb,
        "limit_seconds": instance.limits.seconds,
        "limit_memory_mb": instance.limits.memory_mb,
        "order": None,
        **reading.measures,
    }


def _dual_residual(reading: Reading, bound: Evidence | None, sense: Sense) -> float | None:
    """Unless the problem measured one: how far the bound that this solve proves is from its objective."""
    if reading.dual_residual is not None or bound is None or reading.objective is None or not reading.scale:
        return reading.dual_residual
    return abs(end_of(bound, sense) - reading.objective) / max(reading.scale, abs(reading.objective))


def _name(row: Row) -> str:
    return str(row["instance"]) + (f", component {row['component']}" if "component" in row else "")


def _solve_failure(row: Row) -> str:
    return f"{_name(row)}, {row['program']}/{row['solver']}: `{row['status']}`: {row['message']}"
