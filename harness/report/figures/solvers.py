"""Figures of solvers: performance profiles, time against size, and accuracy against time."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from harness.data.wording import counted
from harness.proof.evidence import Role, Status
from harness.report.figures.charts import SMALLEST, Axis, Chart, Mark, Plot, Series, chart
from harness.report.figures.scaling import SECONDS, time_against_size
from harness.report.findings import conditions
from harness.report.ranking import Ranking, solver_seconds
from harness.report.rows import Row, Run, is_number

FEWEST_PROFILED = 3  # instances; a profile of fewer shows no distribution


def solver_looks(run: Run) -> dict[str, int]:
    """Give each solver one colour and marker for all figures."""
    ordered = sorted(
        run.solve_rows, key=lambda row: (row["role"] != Role.RELAXATION, not is_number(solver_seconds(row)))
    )
    return {solver: look for look, solver in enumerate(dict.fromkeys(row["solver"] for row in ordered))}


def solver_charts(run: Run, rankings: Sequence[Ranking]) -> list[Chart]:
    looks, stated = solver_looks(run), conditions(run.solves)
    profiles = [
        _profile(ranking, looks)
        for ranking in rankings
        if ranking.leads and ranking.is_ranked and len(ranking.instances) >= FEWEST_PROFILED
    ]
    errors = [_errors_against_time(ranking, looks) for ranking in rankings if ranking.leads]
    return [
        *chart(
            "performance-profile",
            "Performance profile",
            "The share of instances that each solver solved within a factor of the fastest, among those that "
            f"all of them ran. A curve levels off at the share solved, by our judgement. {stated}",
            profiles,
        ),
        *time_against_size(run, looks),
        *chart(
            "accuracy-against-time",
            "Accuracy against time",
            "One point for each solve that returned one, on the instances that all these solvers ran; lower "
            "left is better. A ring marks a solve that we do not judge solved. "
            f"Errors below {SMALLEST:g} are drawn there. {stated}",
            errors,
        ),
    ]


def _profile(ranking: Ranking, looks: Mapping[str, int]) -> Plot:
    """Dolan and More's profile: each solver's time over the best time, on the instances that it solved."""
    solvers, count = sorted(ranking.solves, key=looks.__getitem__), len(ranking.instances)
    times = np.array(
        [
            [
                solver_seconds(row) if row["status"] == Status.SOLVED else math.inf
                for row in ranking.solves[name]
            ]
            for name in solvers
        ]
    )
    times = np.maximum(times, np.finfo(float).eps)  # a coarse clock can read zero
    ratios = [np.sort(own[np.isfinite(own)] / times.min(axis=0)[np.isfinite(own)]) for own in times]
    end = 2 * max(own.max(initial=1.0) for own in ratios)
    series = []
    for solver, own in zip(solvers, ratios, strict=True):
        shares = np.append(np.arange(len(own) + 1), len(own)) / count
        series.append(Series(Mark.STEPS, [1.0, *own, end], shares, solver, looks[solver]))
    y_axis = Axis(f"share of {counted(count, 'instance')}", shares=True)
    title = f"{ranking.problem}, {ranking.program}"
    return Plot(title, Axis("time over the fastest solver's", log=True), y_axis, series)


def _errors_against_time(ranking: Ranking, looks: Mapping[str, int]) -> Plot:
    solvers = sorted(ranking.solves, key=looks.__getitem__)
    series = [one for name in solvers for one in _errors(ranking.solves[name], name, looks[name])]
    return Plot(f"{ranking.problem}, {ranking.program}", SECONDS, Axis("relative error", log=True), series)


def _errors(solves: Sequence[Row], solver: str, look: int) -> list[Series]:
    rows = [row for row in solves if is_number(row["error"]) and solver_seconds(row) > 0]
    seconds = np.array([solver_seconds(row) for row in rows])
    errors = np.array([max(row["error"], SMALLEST) for row in rows])
    is_short = np.array([row["status"] != Status.SOLVED for row in rows], dtype=bool)
    return [
        Series(Mark.POINTS, seconds, errors, solver, look),
        Series(Mark.RINGS, seconds[is_short], errors[is_short], look=look),
    ]
