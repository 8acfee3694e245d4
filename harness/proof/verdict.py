"""From all of an instance's evidence to a verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.proof.bracket import WIDTH_ROUNDING, end_of, relative_difference, relative_width, strength
from harness.proof.evidence import Evidence, Kind, Route, Sense, Verdict

EXCLUDED_BY = {Kind.INFEASIBLE: (Kind.POINT, Kind.UNBOUNDED), Kind.UNBOUNDED: (Kind.BOUND, Kind.INFEASIBLE)}


@dataclass(frozen=True)
class Finding:
    """Evidence with the route that found it. `source` reads "program/solver"."""

    evidence: Evidence
    route: Route
    source: str


class Pool:
    """The findings about one question."""

    def __init__(self, findings: Sequence[Finding], sense: Sense) -> None:
        self.findings, self.sense = findings, sense

    def of(self, *kinds: Kind, relaxation: str | None = None) -> list[Finding]:
        return [
            finding
            for finding in self.findings
            if finding.evidence.kind in kinds and relaxation in (None, finding.route.relaxation)
        ]

    def best(self, findings: Iterable[Finding]) -> Finding | None:
        return max(findings, key=lambda finding: strength(finding.evidence, self.sense), default=None)

    def end(self, finding: Finding) -> float:
        return end_of(finding.evidence, self.sense)

    def lead(self, point: Finding | None, bound: Finding | None) -> float:
        """Return the relative margin by which the point certainly beats the bound, if positive."""
        if point is None or bound is None:
            return -math.inf
        return self.sense * relative_difference(self.end(point), self.end(bound))

    def without_cross_checks(self) -> "Pool":
        return Pool([finding for finding in self.findings if not finding.route.cross_check], self.sense)


@dataclass(frozen=True)
class Ruling:
    """A verdict with the findings it rests on: `point` and `bound`, and for a gap `relaxed` and `hard`."""

    verdict: Verdict
    lower: float
    upper: float
    gap: float
    grounds: dict[str, Finding]
    gap_at_least: float | None = None
    message: str = ""

    @property
    def rigorous(self) -> bool:
        return bool(self.grounds) and all(finding.evidence.rigorous for finding in self.grounds.values())


def ends(point: Evidence | None, bound: Evidence | None, sense: Sense) -> tuple[float, float]:
    """Return the lower and upper end of a bracket; an end without evidence is infinite."""
    feasible = -sense * math.inf if point is None else end_of(point, sense)
    proved = sense * math.inf if bound is None else end_of(bound, sense)
    return (feasible, proved) if sense is Sense.MAXIMIZE else (proved, feasible)


def rule(everything: Pool, relaxation: str, tolerance: float) -> Ruling:
    pool, sense = everything.without_cross_checks(), everything.sense
    point = pool.best(pool.of(Kind.POINT))
    bound = pool.best(pool.of(Kind.BOUND, relaxation=relaxation))
    grounds = {name: finding for name, finding in (("point", point), ("bound", bound)) if finding}
    pair = point.evidence if point else None, bound.evidence if bound else None
    bracket = *ends(*pair, sense), relative_width(*pair, sense)

    if conflict := contradiction(everything, relaxation):
        return Ruling(Verdict.CONTRADICTION, *bracket, grounds, message=conflict)
    for kind, verdict, side in (
        (Kind.INFEASIBLE, Verdict.INFEASIBLE, -1),
        (Kind.UNBOUNDED, Verdict.UNBOUNDED, 1),
    ):
        if rays := pool.of(kind):
            optimum = side * sense * math.inf
            return Ruling(verdict, optimum, optimum, math.nan, {"bound": rays[0]})
    if bracket[2] <= tolerance:
        return Ruling(Verdict.TIGHT, *bracket, grounds)
    relaxed = pool.best(pool.of(Kind.RELAXED, relaxation=relaxation))
    hard = pool.best(pool.of(Kind.BOUND, Kind.EXHAUSTIVE))
    # Across zero the relative difference exceeds 1 and is no longer monotone, so no more than 1 is proved.
    at_least = min(1.0, pool.lead(relaxed, hard)) * (1 - WIDTH_ROUNDING)
    if relaxed and hard and at_least > tolerance:
        return Ruling(Verdict.GAP, *bracket, {**grounds, "relaxed": relaxed, "hard": hard}, at_least)
    return Ruling(Verdict.UNDECIDED, *bracket, grounds, message=_why_undecided(point, bound, hard))


def contradiction(pool: Pool, relaxation: str) -> str:
    """Return which two findings cannot both be true, or nothing."""
    pairs = (
        (pool.of(Kind.POINT), pool.of(Kind.BOUND, Kind.EXHAUSTIVE)),
        (pool.of(Kind.RELAXED, relaxation=relaxation), pool.of(Kind.BOUND, relaxation=relaxation)),
    )
    for points, bounds in pairs:
        point, bound = pool.best(points), pool.best(bounds)
        if point and bound and pool.lead(point, bound) > 0:
            return (
                f"a feasible point of {point.source} has the value {pool.end(point)!r}, "
                f"past the bound {pool.end(bound)!r} of {bound.source}"
            )
    for ray, opposite in EXCLUDED_BY.items():
        if (rays := pool.of(ray)) and (others := pool.of(*opposite)):
            return f"{rays[0].source} shows the problem {ray}, and {others[0].source} that it is not"
    return ""


def _why_undecided(point: Finding | None, bound: Finding | None, hard: Finding | None) -> str:
    if bound is None:
        return "no solve of this relaxation proved a bound"
    if point is None:
        return "no feasible point was found"
    if hard is not None and hard.route.relaxation != bound.route.relaxation:
        return "the bracket is wider than the tolerance, and no relaxed point proves a gap"
    return "the bracket is wider than the tolerance, and nothing stronger was run that could prove a gap"
