"""How solvers compare. A figure stands beside another only if both come from the same instances."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.proof.evidence import Role, Status
from harness.report.document import Cells, ReportTable, table
from harness.report.findings import conditions, span
from harness.report.numbers import megabytes, nearest, part_of, percent
from harness.report.rows import FINISHED, Row, Run, grouped, having, is_number, largest, numbers_in

DIGITS = 3  # of a mean time; those that print alike share a rank


@dataclass(frozen=True)
class Ranking:
    """The solves of the instances that exactly these solvers ran, in the same order for each solver.

    It `leads` unless more solvers, these among them, share other instances. `total` counts the instances of
    all the program's rankings. `has_reserves` says that a solver ran only where another fell short.
    """

    problem: str
    program: str
    solves: Mapping[str, Sequence[Row]]
    shift: float
    total: int
    leads: bool
    has_reserves: bool = False

    @property
    def instances(self) -> list[str]:
        return [row["instance"] for row in next(iter(self.solves.values()))]

    @property
    def is_ranked(self) -> bool:
        return len(self.solves) > 1 and not self.has_reserves

    @property
    def has_failures(self) -> bool:
        return any(row["status"] not in FINISHED for rows in self.solves.values() for row in rows)

    @cached_property
    def penalised(self) -> dict[str, float]:
        """Each solver's mean, best first. A failure costs the longest limit that any had on the instance."""
        limits = [largest(rows, "limit_seconds") for rows in zip(*self.solves.values(), strict=True)]
        means = {solver: penalised_mean(rows, self.shift, limits) for solver, rows in self.solves.items()}
        return {solver: means[solver] for solver in sorted(means, key=means.__getitem__)}

    def rank(self, solver: str) -> str:
        if not self.is_ranked or not having(self.solves[solver], "status", Status.SOLVED):
            return ""
        printed = {name: float(f"{mean:.{DIGITS}g}") for name, mean in self.penalised.items()}
        return str(1 + sum(other < printed[solver] for other in printed.values()))

    def names(self, solver: str) -> dict[str, str]:
        return {"Problem": self.problem, "Program": self.program, "Solver": solver}


def attempted(run: Run) -> list[Row]:
    """Return the solves that were not skipped, those of relaxations first."""
    rows = [row for row in run.solves if row["status"] != Status.SKIPPED]
    return sorted(rows, key=lambda row: row["role"] != Role.RELAXATION)


def by_solvers(run: Run) -> list[Row]:
    return having(attempted(run), "role", Role.RELAXATION)


def by_other_routes(run: Run) -> list[Row]:
    """Return the solves of closed forms, searches, heuristics and the like, which are no solvers."""
    return [row for row in attempted(run) if row["role"] != Role.RELAXATION]


def rankings(run: Run) -> list[Ranking]:
    """Each solve of a solver is in exactly one."""
    reserved = _with_reserves(run)
    return [
        replace(ranking, program=program, has_reserves=(problem, program) in reserved)
        for (problem,), of_problem in grouped(by_solvers(run), "problem").items()
        for (program,), rows in grouped(of_problem, "program").items()
        for ranking in partition(rows, run.info.shift)
    ]


def partition(solves: Sequence[Row], shift: float) -> list[Ranking]:
    """Group one problem's solves by the solvers that ran the same program of the same instance."""
    groups: dict[frozenset[str], dict[str, list[Row]]] = {}
    programs = grouped(solves, "instance", "program").values()
    for rows in programs:
        group = groups.setdefault(frozenset(row["solver"] for row in rows), {})
        for row in rows:
            group.setdefault(row["solver"], []).append(row)
    return [
        Ranking(solves[0]["problem"], "", groups[own], shift, len(programs), not any(own < s for s in groups))
        for own in sorted(groups, key=len, reverse=True)
    ]


def _with_reserves(run: Run) -> set[tuple[str, ...]]:
    """Return the problems and programs that some case gave to one solver more often than to another."""
    rows = having(having(run.solves, "role", Role.RELAXATION), "case", *run.info.cases)
    return {
        key[1:]
        for key, own in grouped(rows, "case", "problem", "program").items()
        if len(set(Counter(row["solver"] for row in own).values())) > 1
    }


def solver_seconds(row: Row) -> float:
    """Return the time that solvers are compared by. Runs of 0.1.0 have only the time with the modelling."""
    return float(row["solver_seconds"] if is_number(row.get("solver_seconds")) else row["seconds"])


def mean_time(solves: Sequence[Row], shift: float) -> float:
    """Return the mean of the times taken, whatever came of them; NaN if one was not recorded."""
    return _shifted_mean([solver_seconds(row) for row in solves], shift)


def penalised_mean(solves: Sequence[Row], shift: float, limits: Sequence[float] = ()) -> float:
    """Return the mean in which a solve that did not finish counts as its time limit."""
    pairs = zip(solves, limits or [row["limit_seconds"] for row in solves], strict=True)
    return _shifted_mean([solver_seconds(row) if row["status"] in FINISHED else t for row, t in pairs], shift)


def _shifted_mean(seconds: Sequence[float], shift: float) -> float:
    """Return exp(mean(log(t + shift))) - shift."""
    with np.errstate(divide="ignore"):
        mean = np.exp(np.mean(np.log(np.add(seconds, shift)))) - shift
    return float(np.clip(mean, min(seconds), max(seconds)))  # taking off the shift leaves rounding error


def ranking_table(run: Run, ranked: Sequence[Ranking]) -> list[ReportTable]:
    """Return the ranking, then the instances that it leaves out, then the routes that are no solvers."""
    leading = [ranking for ranking in ranked if ranking.leads]
    others = [ranking for ranking in ranked if not ranking.leads]
    return [
        *_standings(run, leading, "solvers", "Solver ranking"),
        *_standings(run, others, "solvers-elsewhere", "Instances that only some solvers ran"),
        *_routes(run, leading),
    ]


def _standings(run: Run, ranked: Sequence[Ranking], name: str, title: str) -> list[ReportTable]:
    is_penalised = any(ranking.has_failures for ranking in ranked)
    is_uneven = any(
        len({span(rows, "accuracy") for rows in ranking.solves.values()}) > 1 for ranking in ranked
    )

    def cells(ranking: Ranking, solver: str) -> Cells:
        rows = ranking.solves[solver]
        return ranking.names(solver) | {
            "Rank": ranking.rank(solver),
            "Instances": part_of(len(rows), ranking.total),
            "Accuracy asked": span(rows, "accuracy") if is_uneven else "",
            "Solved": percent(len(having(rows, "status", Status.SOLVED)) / len(rows)),
            "False claims": f"{len(having(rows, 'status', Status.WRONG)):,}",
            "Mean time (s)": nearest(mean_time(rows, ranking.shift), DIGITS),
            "Penalised mean (s)": nearest(ranking.penalised[solver], DIGITS) if is_penalised else "",
            "Peak MB": megabytes(largest(rows, "peak_mb")),
        }

    sentences = [
        "Solvers that are ranked together ran the same instances, and every column is over those alone.",
        "The solver ranking leaves these instances out." * any(not ranking.leads for ranking in ranked),
        "Solved is our judgement, not the solver's; a false claim is one that the evidence refutes.",
        "Times are those of the solver's own calls, where the run records them, as "
        f"shifted geometric means with shift {run.info.shift:g} s.",
        "Mean time is the time taken, solved or not. The rank follows the penalised mean, in which a solve "
        "that is inaccurate or failed counts as the time limit; a solver that solved nothing has none."
        if is_penalised
        else "The rank follows the mean time.",
        "Each solve was timed once, so close times do not tell solvers apart."
        * (run.info.timing_repeats == 1 and any(ranking.is_ranked for ranking in ranked)),
        "Each solver is judged by the accuracy that was asked of it." * is_uneven,
        "There is no rank where a solver was in reserve, and ran only after another had fallen short."
        * any(ranking.has_reserves for ranking in ranked),
        conditions([row for ranking in ranked for rows in ranking.solves.values() for row in rows]),
    ]
    rows = (cells(ranking, solver) for ranking in ranked for solver in ranking.penalised)
    return table(name, title, " ".join(filter(None, sentences)), rows)


def _routes(run: Run, leading: Sequence[Ranking]) -> list[ReportTable]:
    """They are timed on one set of instances for each problem: that of its largest ranking."""
    declined = having(having(run.solve_rows, "role", Role.CLOSED_FORM), "status", Status.SKIPPED)
    inapplicable = Counter(key[1:] for key in grouped(declined, "instance", "problem", "program", "solver"))

    def cells(rows: Sequence[Row], instances: set[str]) -> Cells:
        timed = [row for row in rows if row["instance"] in instances]
        is_timed = len(timed) == len(instances) > 0
        tried = len(rows) + inapplicable[rows[0]["problem"], rows[0]["program"], rows[0]["solver"]]
        return {
            "Problem": rows[0]["problem"],
            "Program": rows[0]["program"],
            "Method": rows[0]["solver"],
            "Role": rows[0]["role"].replace("_", " "),
            "Finished": f"{len(having(rows, 'status', *FINISHED)):,} of {tried:,}",
            "Timed on": f"{len(timed):,}" if is_timed else "",
            "Mean time (s)": nearest(mean_time(timed, run.info.shift), DIGITS) if is_timed else "",
            "Peak MB": megabytes(largest(timed, "peak_mb")) if is_timed else "",
        }

    listed = []
    for (problem,), rows in grouped(by_other_routes(run), "problem").items():
        routes = grouped(rows, "program", "solver").values()
        candidates = [set(ranking.instances) for ranking in leading if ranking.problem == problem]
        candidates = candidates or [{row["instance"] for row in own} for own in routes]
        listed += [cells(own, max(candidates, key=len)) for own in routes]
    caption = (
        "These are no solvers, and have no rank. A heuristic has finished when it returns a point, optimal "
        "or not, and a closed form only where it applies. Time and memory are over the instances of the "
        "problem's largest ranking, and are given only for a route that ran on all of those. The time is "
        "that taken, finished or not."
    )
    return table("routes", "Closed forms, searches and heuristics", caption, listed)


def answered(ranking: Ranking) -> dict[str, list[Row]]:
    """Return the solves of the instances on which all returned a point, leaving out those that never did."""

    def has_point(row: Row) -> bool:
        return not (math.isnan(row["error"]) and math.isnan(row["infeasibility"]))

    solvers = [solver for solver in ranking.penalised if any(map(has_point, ranking.solves[solver]))]
    instances = zip(*(ranking.solves[solver] for solver in solvers), strict=True)
    kept = [rows for rows in instances if all(map(has_point, rows))]
    return {solver: [rows[at] for rows in kept] for at, solver in enumerate(solvers) if kept}


def over_all(
    solves: Mapping[str, Sequence[Row]],
    solver: str,
    name: str,
    statistic: Callable[[Iterable[float]], float] = max,
    digits: int = 2,
) -> str:
    """Summarise a column. A value that only others have counts as the worst: to lack one gains nothing."""
    if not numbers_in(solves.get(solver, ()), name):
        return ""
    instances = zip(solves[solver], zip(*solves.values(), strict=True), strict=True)
    values = [own[name] for own, rows in instances if not math.isnan(largest(rows, name))]
    found = statistic(math.inf if math.isnan(value) else value for value in values)
    return nearest(found, digits) if math.isfinite(found) or math.inf in values else "unknown"


def accuracy_table(run: Run, ranked: Sequence[Ranking]) -> list[ReportTable]:
    cells = (
        {
            **ranking.names(solver),
            "Instances": part_of(len(rows), ranking.total),
            "Median error": over_all(solves, solver, "error", statistics.median),
            "Worst error": over_all(solves, solver, "error"),
            "Worst primal residual": over_all(solves, solver, "infeasibility"),
            "Worst dual residual": over_all(solves, solver, "dual_residual"),
            "Median iterations": over_all(solves, solver, "iterations", statistics.median, 6),
        }
        for ranking in ranked
        if ranking.leads and (solves := answered(ranking))
        for solver, rows in solves.items()
    )
    caption = (
        "Over the instances of the ranking on which all these solvers returned a point. "
        "The error is the relative distance of a solve's objective from the optimum of its program. "
        f"Residuals are recomputed and relative. {conditions(by_solvers(run))}"
    )
    return table("accuracy", "Accuracy", caption, cells)
