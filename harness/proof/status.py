"""The harness's judgement of one solve."""

import math
from dataclasses import dataclass, replace

from harness.forms.solution import Claim
from harness.proof.bracket import UNDERFLOW_LEVEL, Tolerance
from harness.proof.evidence import Evidence, Reading, Role, Route, Status
from harness.proof.tree import BOUNDS, POINTS, RELAXED_POINTS, Kind
from harness.proof.verdict import SHOWN_BY_RAYS, Finding, Pool

SLACK = 100.0  # a solve counts as solved within this many times the accuracy asked
LOOSEST = 3e-2  # but never beyond this
JUNK = 0.1  # nor with this share of the error that one makes with no solver at all
NEGLIGIBLE = 1e-6  # unless the error is below this, as where every point is nearly optimal
RAY_ERROR = 1e-5  # `accuracy` does not set a solver's tolerance for rays; they use 1e-7 or less
REFUTED = 1e-2  # a plain claim is false when it is off by more than this

RAY_CLAIMS = (Claim.INFEASIBLE, Claim.UNBOUNDED, Claim.INFEASIBLE_OR_UNBOUNDED)
HEDGED = {Claim.INFEASIBLE_INACCURATE: Claim.INFEASIBLE, Claim.UNBOUNDED_INACCURATE: Claim.UNBOUNDED}


@dataclass(frozen=True)
class Judgement:
    """`error` bounds the relative distance from the optimum, where the bracket is narrow enough to tell."""

    status: Status
    message: str = ""
    error: float | None = None


def allowed_error(accuracy: float) -> float:
    return min(SLACK * accuracy, LOOSEST)


def judge_solver(reading: Reading, route: Route, pool: Pool, accuracy: float) -> Judgement:
    """Judge a solver by what it returned, against the best that is known of the program it solved.

    That is its own relaxation's evidence and the hard problem's points. Other rungs say nothing about it.
    Where that leaves its error open, its own residuals and gap decide.
    """
    pool = pool.only(lambda one: one.evidence.kind in POINTS or one.route.relaxation == route.relaxation)
    if reading.claimed in RAY_CLAIMS:
        return _judge_ray(reading, pool)
    if reading.claimed in HEDGED and reading.ray_error is not None and reading.ray_error <= RAY_ERROR:
        plain = _judge_ray(replace(reading, claimed=HEDGED[reading.claimed]), pool)
        if plain.status is Status.SOLVED:
            return plain
    if reading.objective is None or not math.isfinite(reading.objective):
        if reading.claimed in (None, Claim.OPTIMAL, Claim.OPTIMAL_INACCURATE):
            return Judgement(Status.FAILED, "it returned no finite point")
        return Judgement(Status.INACCURATE, f"it stopped as `{reading.claimed}`, with no point")
    threshold = max(REFUTED, SLACK * accuracy)

    def status_at(size: float) -> Status:
        refuted = reading.claimed is Claim.OPTIMAL and not size <= threshold
        return Status.WRONG if refuted else Status.INACCURATE

    if rays := pool.of(*SHOWN_BY_RAYS):
        message = f"it returned a point, but {rays[0].source} shows {SHOWN_BY_RAYS[rays[0].evidence.kind]}"
        is_unsupported = reading.gap == math.inf and rays[0].evidence.kind is not Kind.INFEASIBLE
        return Judgement(status_at(math.inf if is_unsupported else reading.infeasibility or 0.0), message)

    at_least, at_most, scale = _distances(reading.objective, reading.scale, pool)
    misreport = (
        0.0 if reading.reported is None else _relative(abs(reading.reported - reading.objective), scale)
    )
    faults = {
        "its objective is off by": at_least,
        "its constraints or optimality conditions are violated by": reading.infeasibility or 0.0,
        "the value it reported is not that of its point, by": misreport,
    }
    fault, size = max(faults.items(), key=lambda item: math.inf if math.isnan(item[1]) else item[1])
    bound = pool.best(pool.of(Kind.BOUND))
    end = None if bound is None else pool.end(bound)
    gap = _relative(_own_gap(reading, reading.objective, end), scale)
    shown = min(at_most, max(at_least, gap))
    is_informative = at_most <= max(
        allowed_error(accuracy), SLACK * shown
    )  # else it is the bracket's own width
    error = at_most if is_informative and math.isfinite(at_most) else None
    if not size <= allowed_error(accuracy):
        return Judgement(status_at(size), f"it claimed `{reading.claimed}`, and {fault} {size:.1e}", error)
    if not shown <= allowed_error(accuracy):
        doubt = _why_in_doubt(at_most, gap)
    elif shown > NEGLIGIBLE and _is_no_progress(shown * scale, reading.baseline, end):
        doubt = f"its error of {shown:.1e} is little better than that of a trivial point"
    elif not (doubt := reading.junk):
        return Judgement(Status.SOLVED, error=error)
    return Judgement(Status.INACCURATE, f"it claimed `{reading.claimed}`, and {doubt}", error)


def _own_gap(reading: Reading, objective: float, bound: float | None) -> float:
    """Unless the problem measured one, a proved bound is the dual objective.

    A route that stopped at a limit may not have given the solver all the constraints.
    """
    if reading.gap is not None:
        return math.inf if math.isnan(reading.gap) else reading.gap
    return math.inf if bound is None or reading.claimed is Claim.LIMIT else abs(bound - objective)


def _why_in_doubt(at_most: float, gap: float) -> str:
    if math.isfinite(at_most):
        return f"its error is only shown to be at most {at_most:.1e}"
    return f"its duality gap is {gap:.1e}" if math.isfinite(gap) else "nothing bounds its error"


def _is_no_progress(error: float, baseline: float | None, bound: float | None) -> bool:
    return baseline is not None and bound is not None and error > JUNK * abs(bound - baseline)


def _distances(objective: float, cost_norm: float, pool: Pool) -> tuple[float, float, float]:
    """Return the least and greatest relative distance to the relaxation's optimum, and the divisor."""
    feasible, bound = pool.best(pool.of(Kind.POINT, Kind.RELAXED)), pool.best(pool.of(Kind.BOUND))
    if pool.lead(feasible, bound) > 0:  # the model is no relaxation, which is not the solver's fault
        feasible = pool.best(pool.of(Kind.RELAXED))
    low = pool.sense * pool.end(feasible) if feasible else -math.inf
    high = pool.sense * pool.end(bound) if bound else math.inf
    value = pool.sense * objective
    nearest = min(max(value, low), high)
    scale = max(cost_norm, abs(nearest))
    at_most = max(abs(value - low), abs(value - high))
    return _relative(abs(value - nearest), scale), _relative(at_most, scale), scale


def _relative(distance: float, scale: float) -> float:
    if distance <= UNDERFLOW_LEVEL:
        return 0.0
    return distance / scale if scale else math.inf


def _judge_ray(reading: Reading, pool: Pool) -> Judgement:
    infeasible, unbounded = pool.of(Kind.INFEASIBLE), pool.of(Kind.UNBOUNDED, Kind.RELAXED_RAY)
    feasible, bounded = pool.of(*POINTS, *RELAXED_POINTS), pool.of(*BOUNDS)
    cases: dict[Claim | None, tuple[list[Finding], list[Finding]]] = {
        Claim.INFEASIBLE: (infeasible, feasible),
        Claim.UNBOUNDED: (unbounded, bounded),
        Claim.INFEASIBLE_OR_UNBOUNDED: (infeasible + unbounded, feasible and bounded),
    }
    proofs, refutations = cases[reading.claimed]
    if proofs:
        return Judgement(Status.SOLVED)
    if reading.refutation or refutations:
        reason = reading.refutation or f"the proof from {refutations[0].source} shows otherwise"
        return Judgement(Status.WRONG, f"it claimed `{reading.claimed}`, but {reason}")
    if reading.ray_error is None:
        return Judgement(Status.INACCURATE, f"it claimed `{reading.claimed}`, with no certificate that holds")
    if reading.ray_error <= RAY_ERROR:
        return Judgement(Status.SOLVED)
    message = f"it claimed `{reading.claimed}`, and its ray is off by {reading.ray_error:.1e}"
    return Judgement(Status.INACCURATE, message)


def judge_point(point: Evidence | None, route: Route, pool: Pool, tolerance: Tolerance) -> Judgement:
    """Judge a route that uses no solver, by how far its point falls short of the best one known."""
    leader = pool.best(pool.of(Kind.POINT))
    if point is None and pool.of(Kind.INFEASIBLE):
        return Judgement(Status.SOLVED)
    if point is None or leader is None:
        return Judgement(Status.FAILED, "it found no feasible point")
    best = pool.end(leader)
    own, scale = (
        (point.high if pool.sense > 0 else point.low),
        max(abs(best), abs(point.low), abs(point.high)),
    )
    shortfall = _relative(max(0.0, pool.sense * (best - own)), scale)
    error = _relative(max(leader.evidence.high - point.low, point.high - leader.evidence.low), scale)
    if shortfall <= tolerance.relative or abs(best - own) <= tolerance.absolute:
        may_be_zero = point.low <= UNDERFLOW_LEVEL and point.high >= -UNDERFLOW_LEVEL
        return Judgement(Status.SOLVED, error=0.0 if may_be_zero else error)
    message = f"its point is {shortfall:.1e} short of that of {leader.source}"
    if route.role is not Role.EXACT:
        return Judgement(Status.SUBOPTIMAL, message, error)
    return Judgement(Status.WRONG if shortfall > REFUTED else Status.INACCURATE, message, error)
