"""What one solve leaves behind. Numbers are in the problem's own objective, sense and units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from harness.arrays import Arrays
from harness.forms.solution import Claim
from harness.proof.tree import WHOLE, Kind, Method, Part, Step


class Status(StrEnum):
    SOLVED = "solved"
    INACCURATE = "inaccurate"
    SUBOPTIMAL = "suboptimal"
    WRONG = "wrong"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    CRASHED = "crashed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Role(StrEnum):
    RELAXATION = "relaxation"  # runs once on every solver
    CLOSED_FORM = "closed_form"  # solves a relaxation by a formula, with no solver, or declines
    EXACT = "exact"  # finds the optimum by itself: enumeration, a full SVD
    HEURISTIC = "heuristic"  # finds a feasible point
    GIVEN = "given"  # scores the user's own point


@dataclass(frozen=True)
class Route:
    """One way to attack an instance: the column `program`.

    A route that solves a `relaxation` names it, and one without a solver names the `method` for
    the column `solver`. A `cross_check` can contradict a bracket but never supplies an end of it.
    `parts` counts the numbered questions that it answers, if the instance has several. `library` is the
    module of another project's method, which is imported before the clock starts. `scouting_seconds` is how
    long a first-order solver may try first, where it is often much the quicker but may stall.
    A route that `searches` solves many programs with the problem's first solver, and can use any time.
    """

    name: str
    role: Role
    relaxation: str = ""
    method: str = ""
    cross_check: bool = False
    parts: int = 0
    library: str = ""
    scouting_seconds: float = 0.0
    searches: bool = False


@dataclass(frozen=True, eq=False)
class Evidence:
    """The value of `witness` lies in [low, high]; rounding errors are bounded if `rigorous`."""

    kind: Kind
    low: float
    high: float
    rigorous: bool
    witness: Arrays
    part: Part = WHOLE
    rule: str = ""
    method: Method = Method.LEAF
    children: Mapping[str, Step] = field(default_factory=dict)

    def step(self, relaxation: str) -> Step:
        """Return the root of the proof, for evidence from a route with this relaxation."""
        if not self.rigorous:
            interval = self.low, self.high
            return Step(self.kind, relaxation, self.witness, method=Method.ESTIMATE, estimate=interval)
        return Step(self.kind, relaxation, self.witness, self.rule, self.method, self.children)

    @classmethod
    def restore(cls, fields: Mapping[str, Any]) -> Self:
        """Return the evidence whose dataclasses were stored as dictionaries."""
        return cls(**_typed({**fields, "part": Part(**fields["part"])}))


def _typed(fields: Mapping[str, Any]) -> dict[str, Any]:
    children = {name: Step(**_typed(child)) for name, child in fields["children"].items()}
    return {**fields, "kind": Kind(fields["kind"]), "method": Method(fields["method"]), "children": children}


@dataclass(frozen=True)
class Reading:
    """The harness's own measurements of a raw solution, beside what the solver said of it.

    `scale` is the size of the cost (its spectral norm): errors are relative to it or to the optimum,
    whichever is larger. `infeasibility` and `dual_residual` are relative already. `measures` become columns.
    `refutation` says why a claim of infeasible or unbounded is false, where the problem alone shows that.
    `contradiction` says why the route's relaxation is none.

    Where proofs leave a claim open, it is judged by the solver's own duality `gap`, or its `ray_error`.
    `baseline` is an objective that takes no solver to reach, and `junk` says why a point is none.
    `accuracy` is the one to judge the solution by, if that is not the task's. A route that has
    `stopped_by_choice` needs no more for its verdict, so no other solver should repeat it.
    """

    claimed: Claim | None = None
    reported: float | None = None
    objective: float | None = None
    infeasibility: float | None = None
    dual_residual: float | None = None
    scale: float = 0.0
    measures: Mapping[str, float | str | None] = field(default_factory=dict)
    part: Part = WHOLE
    refutation: str = ""
    contradiction: str = ""
    gap: float | None = None
    ray_error: float | None = None
    baseline: float | None = None
    junk: str = ""
    accuracy: float | None = None
    stopped_by_choice: bool = False


class Style(StrEnum):
    MARKERS = "markers"  # each series is a vector, drawn against 1, 2, ...
    BARS = "bars"  # each series is a vector with one bar per tick
    SCATTER = "scatter"  # each series is an m x 2 array of points; `arrows` are drawn from the origin
    HEATMAP = "heatmap"  # the one series is a matrix


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A small picture as plain data. Exhibits with one `topic` become the panels of one figure.

    `rings` single out points of a scatter. The first set has the colour of the first series, and so on.
    """

    topic: str
    style: Style
    series: Arrays
    x_label: str = ""
    y_label: str = ""
    ticks: tuple[str, ...] = ()
    arrows: Arrays = field(default_factory=dict)
    rings: Arrays = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One route on one solver, finished or as far as it got. `failure` is set if it did not finish.

    `rejected` says, for each kind of evidence that was sought and is missing, why and what to try.
    """

    evidence: tuple[Evidence, ...] = ()
    readings: tuple[Reading, ...] = ()
    kept: Arrays = field(default_factory=dict)
    exhibits: tuple[Exhibit, ...] = ()
    failure: Status | None = None
    message: str = ""
    seconds: float | None = None
    seconds_spread: float | None = None
    cpu_seconds: float | None = None
    certify_seconds: float | None = None
    iterations: int | None = None
    peak_mb: float | None = None
    rejected: Mapping[str, str] = field(default_factory=dict)
    solver_seconds: float | None = None  # the part of `seconds` in a solver's own calls, if there were any
    is_transient: bool = False  # whether the cause of `failure` may be gone by the next run

    def of(self, kind: Kind, part: Part = WHOLE) -> Evidence | None:
        """Return the solve's evidence of this kind; it keeps only its best."""
        return next((found for found in self.evidence if found.kind is kind and found.part == part), None)
