"""What one solve leaves behind. Numbers are in the problem's own objective, sense and units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from harness.arrays import Arrays
from harness.forms.solution import Claim


class Sense(IntEnum):
    MAXIMIZE = 1
    MINIMIZE = -1


class Verdict(StrEnum):
    TIGHT = "tight"
    GAP = "gap"
    UNDECIDED = "undecided"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    CONTRADICTION = "contradiction"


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
    EXACT = "exact"  # finds the optimum by itself: enumeration, a full SVD
    HEURISTIC = "heuristic"  # finds a feasible point
    GIVEN = "given"  # scores the user's own point


@dataclass(frozen=True)
class Route:
    """One way to attack an instance: the column `program`.

    A route with the role RELAXATION names the `relaxation` that it bounds; any other names the `method` for
    the column `solver`. A `cross_check` can contradict a bracket but never supplies an end of it.
    `parts` counts the numbered questions that it answers, if the instance has several. `library` is the
    module of another project's method, which is imported before the clock starts.
    """

    name: str
    role: Role
    relaxation: str = ""
    method: str = ""
    cross_check: bool = False
    parts: int = 0
    library: str = ""


class Kind(StrEnum):
    POINT = "point"  # the objective at a feasible point of the hard problem
    BOUND = "bound"  # a bound on the route's relaxation, and so on the hard problem
    RELAXED = "relaxed"  # the objective at a feasible point of the route's relaxation
    EXHAUSTIVE = "exhaustive"  # a bound on the hard problem alone, from an exact route
    INFEASIBLE = "infeasible"  # a checked Farkas certificate; its value means nothing
    UNBOUNDED = "unbounded"  # a checked ray from a feasible point; likewise
    RELAXED_RAY = "relaxed_ray"  # the same for the route's relaxation alone, which then has no bound


GIVEN = "given."  # the prefix of a witness's arrays that define its part


@dataclass(frozen=True)
class Part:
    """One of several questions in an instance, as ICA has one per component; number 0 if there is one only.

    Later questions depend on earlier answers. `setting` is the hash of those, and only evidence from equal
    parts is ever combined.
    """

    number: int = 0
    setting: str = ""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The value of `witness` lies in [low, high]; rounding errors are bounded if `rigorous`."""

    kind: Kind
    low: float
    high: float
    rigorous: bool
    witness: Arrays
    part: Part = Part()


@dataclass(frozen=True)
class Reading:
    """The harness's own measurements of a raw solution, beside what the solver said of it.

    `scale` is the size of the cost (its spectral norm): errors are relative to it or to the optimum,
    whichever is larger. `infeasibility` and `dual_residual` are relative already. `measures` become columns.
    `refutation` says why a claim of infeasible or unbounded is false, where the problem alone shows that.
    """

    claimed: Claim | None = None
    reported: float | None = None
    objective: float | None = None
    infeasibility: float | None = None
    dual_residual: float | None = None
    scale: float = 0.0
    measures: Mapping[str, float | str | None] = field(default_factory=dict)
    part: Part = Part()
    refutation: str = ""


class Style(StrEnum):
    MARKERS = "markers"  # each series is a vector, drawn against 1, 2, ...
    BARS = "bars"  # each series is a vector with one bar per tick
    SCATTER = "scatter"  # each series is an m x 2 array of points; `arrows` are drawn from the origin
    HEATMAP = "heatmap"  # the one series is a matrix


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A small picture as plain data. Exhibits with one `topic` become the panels of one figure."""

    topic: str
    style: Style
    series: Arrays
    x_label: str = ""
    y_label: str = ""
    ticks: tuple[str, ...] = ()
    arrows: Arrays = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One route on one solver, finished or as far as it got. `failure` is set if it did not finish."""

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
