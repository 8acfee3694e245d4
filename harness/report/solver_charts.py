"""Figures of solvers: performance profiles, time against size, and accuracy against time."""

from collections.abc import Mapping, Sequence

import numpy as np

from harness.proof.evidence import Role
from harness.report.charts import SMALLEST, Axis, Chart, Mark, Plot, Series, chart
from harness.report.findings import conditions
from harness.report.numbers import counted
from harness.report.ranking import (
    Contest,
    Standing,
    larger_sizes,
    performance_ratios,
    power_law,
    times_by_order,
)
from harness.report.rows import Run, is_number, numbers_in


def solver_looks(run: Run) -> dict[str, int]:
    """Give each solver one colour and marker for all figures."""
    ordered = sorted(
        run.solves, key=lambda row: (row["role"] != Role.RELAXATION, not is_number(row["seconds"]))
    )
    return {solver: look for look, solver in enumerate(dict.fromkeys(row["solver"] for row in ordered))}


def solver_charts(run: Run, contests: Sequence[Contest]) -> list[Chart]:
    looks = solver_looks(run)
    relaxed = [contest for contest in contests if contest.role == Role.RELAXATION]
    stated = conditions(run.solves)
    return [
        *chart(
            "performance-profile",
            "Performance profile",
            "The share of instances that each solver solved within a factor of the fastest, among those that "
            f"all of them ran. A curve levels off at the share solved, by our judgement. {stated}",
            [_profile(contest, looks) for contest in relaxed if contest.standings[0].rank],
        ),
        *chart(
            "time-against-size",
            "Time against size",
            "Median time of the solved instances at each size n, for building the model and solving it. "
            "Lines are least-squares fits of c n^p in the logarithms, over the larger sizes; "
            f"fixed costs lower p when even those are small. {stated}",
            [_scaling(contest, contests, looks) for contest in relaxed if _spans_sizes(contest)],
        ),
        *chart(
            "accuracy-against-time",
            "Accuracy against time",
            "One point for each solve that returned one; lower left is better. "
            f"Errors below {SMALLEST:g} are drawn there. {stated}",
            [_accuracy(contest, looks) for contest in relaxed],
        ),
    ]


def _spans_sizes(contest: Contest) -> bool:
    return any(len(set(numbers_in(standing.solved, "order"))) > 1 for standing in contest.standings)


def _title(contest: Contest) -> str:
    return f"{contest.problem}, {contest.program}"


def _profile(contest: Contest, looks: Mapping[str, int]) -> Plot:
    ratios = {solver: np.sort(own[np.isfinite(own)]) for solver, own in performance_ratios(contest).items()}
    end = 2 * max(own.max(initial=1.0) for own in ratios.values())
    series = [
        Series(
            Mark.STEPS,
            np.concatenate(([1.0], own, [end])),
            np.append(np.arange(len(own) + 1), len(own)) / len(contest.shared),
            solver,
            looks[solver],
        )
        for solver, own in ratios.items()
    ]
    y_axis = Axis(f"share of {counted(len(contest.shared), 'instance')}", shares=True)
    return Plot(_title(contest), Axis("time over the fastest solver's", log=True), y_axis, series)


def _scaling(contest: Contest, contests: Sequence[Contest], looks: Mapping[str, int]) -> Plot:
    """Set the solvers beside the problem's routes that need none."""
    direct = [
        standing
        for other in contests
        if other.problem == contest.problem and other.role in (Role.EXACT, Role.HEURISTIC)
        for standing in other.standings
    ]
    series = [own for one in (*contest.standings, *direct) for own in _growth(one, looks[one.solver])]
    return Plot(_title(contest), Axis("size n", log=True), Axis("seconds", log=True), series)


def _growth(standing: Standing, look: int) -> list[Series]:
    orders, seconds = times_by_order(standing.solves)
    first = larger_sizes(orders)
    fit = power_law(orders[first:], seconds[first:])
    if fit is None:
        return [Series(Mark.POINTS, orders, seconds, standing.solver, look)]
    factor, exponent = fit
    ends = orders[[first, -1]]
    return [
        Series(Mark.LINE, ends, factor * ends**exponent, look=look),
        Series(Mark.POINTS, orders, seconds, f"{standing.solver}, p = {exponent:.2f}", look),
    ]


def _accuracy(contest: Contest, looks: Mapping[str, int]) -> Plot:
    series = []
    for standing in contest.standings:
        rows = [row for row in standing.solves if is_number(row["error"]) and row["seconds"] > 0]
        errors = [max(row["error"], SMALLEST) for row in rows]
        seconds = [row["seconds"] for row in rows]
        series.append(Series(Mark.POINTS, seconds, errors, standing.solver, looks[standing.solver]))
    return Plot(_title(contest), Axis("seconds", log=True), Axis("relative error", log=True), series)
