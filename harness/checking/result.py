"""What `check` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from harness.data.dataset import Dataset
from harness.engine.judge import Judged, Row, Solves
from harness.forms.solution import Claim
from harness.problems.protocol import Problem
from harness.proof.bracket import WIDTH_ROUNDING, best, end_of, relative_difference, relative_width
from harness.proof.evidence import Evidence, Kind, Role, Sense, Status, Verdict
from harness.results import SOLVE_COLUMNS, VERDICT_COLUMNS, tabulate
from harness.suite.instance import Instance, Suite

if TYPE_CHECKING:
    import pandas as pd

WORST_FIRST = (
    Verdict.CONTRADICTION, Verdict.INFEASIBLE, Verdict.UNBOUNDED, Verdict.GAP, Verdict.UNDECIDED,
    Verdict.TIGHT,
)  # fmt: skip
UNFINISHED = (Status.MEMORY, Status.FAILED, Status.SKIPPED, Status.WRONG)


class Solution(dict[str, Any]):
    """The best point as its problem describes it, by key or by attribute."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the solution has no `{name}`, only {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


@dataclass(frozen=True)
class Standing:
    """How one feasible point compares with the optimum of the hard problem, relatively.

    It is `optimal` if `off_at_most` is within the tolerance, else `not optimal` if a better point is known.
    """

    verdict: Literal["optimal", "not optimal", "undecided"]
    objective: float
    off_at_most: float
    off_at_least: float
    proof: str


@dataclass(frozen=True, eq=False, repr=False)
class Checked:
    """The verdict on `relaxation`: the weakest rung that settles the question, else the narrowest bracket.

    Where a problem has components, `solution` lists one for each, and the verdict and bracket are the worst.
    `standing` is that of the solution, and `given` that of the caller's own point. `notes` say how the data
    was read, `remarks` what was left unfinished, and `failures` why the command would exit 1.
    """

    problem: str
    data_name: str
    preprocess: str
    verdict: str
    proof: str
    lower: float
    upper: float
    gap: float
    gap_at_least: float | None
    relaxation: str
    solution: Any
    standing: Standing | None
    given: Standing | None
    row_names: tuple[str, ...]
    notes: tuple[str, ...]
    remarks: tuple[str, ...]
    failures: tuple[str, ...]
    verdict_rows: Sequence[Row] = field(default=())
    solve_rows: Sequence[Row] = field(default=())
    folder: Path | None = None

    @cached_property
    def verdicts(self) -> "pd.DataFrame":
        """A row for each relaxation that was tried, as in verdicts.csv."""
        return tabulate(self.verdict_rows, VERDICT_COLUMNS).infer_objects()

    @cached_property
    def solves(self) -> "pd.DataFrame":
        """A row for each route that was followed, as in solves.csv."""
        return tabulate(self.solve_rows, SOLVE_COLUMNS).infer_objects()

    def __repr__(self) -> str:
        from harness.checking.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from harness.checking.display import as_html

        return as_html(self)


def _width(row: Row) -> float:
    return math.inf if math.isnan(row["gap"]) else float(row["gap"])


def _worst(rows: Sequence[Row], relaxation: str) -> Row:
    own = [row for row in rows if row["relaxation"] == relaxation]
    return min(own, key=lambda row: (WORST_FIRST.index(row["verdict"]), -_width(row)))


def leading_relaxation(rows: Sequence[Row]) -> str:
    """Return the rung with a contradiction, else the weakest that is settled, else the narrowest."""
    rungs = [_worst(rows, name) for name in dict.fromkeys(row["relaxation"] for row in rows)]
    for verdict in (Verdict.CONTRADICTION, Verdict.INFEASIBLE, Verdict.UNBOUNDED, Verdict.TIGHT):
        for row in rungs:
            if row["verdict"] == verdict:
                return str(row["relaxation"])
    return str(min(reversed(rungs), key=_width)["relaxation"])


def conclude(
    problem: Problem[Any], instance: Instance, solves: Solves, judged: Judged, *, is_late: bool
) -> Checked:
    relaxation = leading_relaxation(judged.verdicts)
    row = _worst(judged.verdicts, relaxation)
    rungs = zip(judged.verdicts, judged.points, strict=True)
    points = [point for rung, point in rungs if rung["relaxation"] == relaxation]
    shown = points
    if row["verdict"] in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
        shown = [best(_evidence(solves, Kind(row["verdict"])), problem.sense)]
    solutions = [
        None if found is None else Solution(problem.describe({**found.part.given, **found.witness}))
        for found in shown
    ]
    has_parts = "component" in row
    is_sound = not has_parts and row["verdict"] != Verdict.CONTRADICTION
    given = best(
        _evidence([solve for solve in solves if solve[0].route.role is Role.GIVEN], Kind.POINT), problem.sense
    )
    standing, given_standing = (
        _standing(point, solves, problem.sense, instance.tolerance) if point and is_sound else None
        for point in (points[0], given)
    )
    return Checked(
        instance.problem,
        "" if problem.data.name == Dataset.name else problem.data.name,
        instance.source.preprocess.value if problem.data.means is not None else "none",
        **{key: row[key] for key in ("verdict", "proof", "lower", "upper", "gap", "gap_at_least")},
        relaxation=relaxation,
        solution=solutions if has_parts else solutions[0],
        standing=standing,
        given=given_standing,
        row_names=problem.data.row_names,
        notes=problem.data.notes,
        remarks=_remarks(row, judged, instance.limits.seconds if is_late else None),
        failures=_failures(judged, solves),
        verdict_rows=judged.verdicts,
        solve_rows=judged.solves,
    )


def _evidence(solves: Solves, *kinds: Kind) -> list[Evidence]:
    return [found for _, outcome in solves for found in outcome.evidence if found.kind in kinds]


def _standing(point: Evidence, solves: Solves, sense: Sense, tolerance: float) -> Standing:
    """Hold a point against the best bound on the hard problem, and against the best point."""
    bound = best(_evidence(solves, Kind.BOUND, Kind.EXHAUSTIVE), sense)
    rival = best(_evidence(solves, Kind.POINT), sense) or point
    at_its_best = point.high if sense is Sense.MAXIMIZE else point.low
    lead = sense * relative_difference(end_of(rival, sense), at_its_best)
    at_least = min(1.0, max(0.0, lead)) * (1 - WIDTH_ROUNDING)
    at_most = relative_width(point, bound, sense)
    is_rigorous = all(found.rigorous for found in (point, rival, bound) if found is not None)
    return Standing(
        "optimal" if at_most <= tolerance else "not optimal" if at_least > 0 else "undecided",
        point.low / 2 + point.high / 2,
        at_most,
        at_least,
        "rigorous" if is_rigorous else "numerical",
    )


def _remarks(row: Row, judged: Judged, limit_reached: float | None) -> tuple[str, ...]:
    remarks = [row["message"]]
    if limit_reached is not None and row["verdict"] in (Verdict.GAP, Verdict.UNDECIDED):
        remarks.append(f"stopped at the limit of {limit_reached:g} s; `seconds` raises it")
    for solve in judged.solves:
        if solve["claimed"] == Claim.LIMIT and limit_reached is None and row["verdict"] == Verdict.UNDECIDED:
            remarks.append(f"{solve['program']} was not solved within its limits; more `seconds` may help")
        elif solve["status"] in UNFINISHED and solve["role"] != Role.CLOSED_FORM:
            remarks.append(f"{solve['program']}/{solve['solver']}: {solve['status']}: {solve['message']}")
    return tuple(dict.fromkeys(filter(None, remarks)))


def _failures(judged: Judged, solves: Solves) -> tuple[str, ...]:
    failures = judged.failures(Suite.fail_on)
    if not any(outcome.evidence for task, outcome in solves if task.route.relaxation):
        failures.append("nothing was solved: no solver gave a point or a bound")
    return tuple(failures)
