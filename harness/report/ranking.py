"""How solvers compare. Only those on the same problem and program are ever set against each other."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.proof.evidence import Role, Status
from harness.report.rows import Row, Run, grouped, having, is_number, numbers_in

FINISHED = (Status.SOLVED, Status.SUBOPTIMAL)  # a heuristic that stops short has still done its job


@dataclass(frozen=True)
class Standing:
    """One solver on one program.

    `mean` is over all its solves, and `shared_mean` over the instances that all its rivals ran too, which
    alone decide `rank`. There is no rank without a rival or without such instances.
    """

    solver: str
    solves: Sequence[Row]
    mean: float
    shared_mean: float
    rank: int | None

    @property
    def solved(self) -> list[Row]:
        return having(self.solves, "status", Status.SOLVED)

    @property
    def false_claims(self) -> int:
        return len(having(self.solves, "status", Status.WRONG))


@dataclass(frozen=True)
class Contest:
    """The solvers of one program, best first, and the instances that all of them ran."""

    problem: str
    program: str
    role: str
    standings: Sequence[Standing]
    shared: Sequence[str]


def contests(run: Run) -> list[Contest]:
    """Skipped solves take no part. Within a problem, the relaxations come first."""
    attempted = [row for row in run.solves if row["status"] != Status.SKIPPED]
    attempted.sort(key=lambda row: row["role"] != Role.RELAXATION)
    return [
        _contest(rows, run.info.shift)
        for of_problem in grouped(attempted, "problem").values()
        for rows in grouped(of_problem, "program").values()
    ]


def _contest(rows: Sequence[Row], shift: float) -> Contest:
    by_solver = {solver: own for (solver,), own in grouped(rows, "solver").items()}
    shared = {name for (name,), own in grouped(rows, "instance").items() if len(own) == len(by_solver)}
    shared_means = {
        solver: shifted_geometric_mean([charged(row) for row in own if row["instance"] in shared], shift)
        for solver, own in by_solver.items()
    }
    standings = [
        Standing(
            solver,
            own,
            mean=shifted_geometric_mean([charged(row) for row in own], shift),
            shared_mean=shared_means[solver],
            rank=1 + sum(other < shared_means[solver] for other in shared_means.values())
            if shared and len(by_solver) > 1
            else None,
        )
        for solver, own in by_solver.items()
    ]
    standings.sort(key=lambda standing: standing.rank or 0)
    return Contest(rows[0]["problem"], rows[0]["program"], rows[0]["role"], standings, sorted(shared))


def charged(row: Row) -> float:
    """Return the seconds that a solve counts for: the time limit, unless it finished."""
    return float(row["seconds"] if row["status"] in FINISHED else row["limit_seconds"])


def shifted_geometric_mean(seconds: Sequence[float], shift: float) -> float:
    """Return exp(mean(log(t + shift))) - shift."""
    if not seconds:
        return math.nan
    with np.errstate(divide="ignore"):
        mean = float(np.exp(np.mean(np.log(np.add(seconds, shift))))) - shift
    return min(max(mean, min(seconds)), max(seconds))  # taking off the shift leaves rounding error


def performance_ratios(contest: Contest) -> dict[str, Array]:
    """Return each solver's time over the best time on every shared instance; infinite unless `solved`."""
    solved = [{row["instance"]: row["seconds"] for row in standing.solved} for standing in contest.standings]
    times = np.array([[own.get(name, math.inf) for name in contest.shared] for own in solved])
    times = np.maximum(times, np.finfo(float).eps)  # a coarse clock can read zero
    ratios = np.divide(times, times.min(axis=0), out=np.full_like(times, math.inf), where=np.isfinite(times))
    return {standing.solver: own for standing, own in zip(contest.standings, ratios, strict=True)}


def times_by_order(solves: Sequence[Row]) -> tuple[Array, Array]:
    """Return the distinct sizes, and the median time of the finished solves at each."""
    timed = [
        row for row in having(solves, "status", *FINISHED)
        if is_number(row["order"]) and row["order"] > 0 and row["seconds"] > 0
    ]  # fmt: skip
    groups = sorted(grouped(timed, "order").items())
    orders = np.array([order for (order,), _ in groups], dtype=float)
    return orders, np.array([median(rows, "seconds") for _, rows in groups])


def larger_sizes(orders: Array) -> int:
    """Return where the upper half of the sizes' logarithmic range begins, or at least a factor of four."""
    if len(orders) == 0:
        return 0
    start = min(math.sqrt(orders[0] * orders[-1]), orders[-1] / 4)
    return max(0, int(np.searchsorted(orders, start, side="right")) - 1)


def power_law(orders: Array, seconds: Array) -> tuple[float, float] | None:
    """Fit seconds = factor * order^exponent in the logarithms, if the sizes span a factor of two."""
    if len(orders) < 2 or orders.max() < 2 * orders.min():
        return None
    exponent, intercept = np.polyfit(np.log(orders), np.log(seconds), 1)
    return math.exp(intercept), float(exponent)


def median(rows: Sequence[Row], name: str) -> float:
    values = numbers_in(rows, name)
    return statistics.median(values) if values else math.nan
