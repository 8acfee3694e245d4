"""The ends and the width of a bracket."""

import math
from collections.abc import Iterable
from fractions import Fraction

from harness.proof.evidence import Evidence, Kind, Sense

WIDTH_ROUNDING = 2.0**-50  # one subtraction, one division and this correction err by less than 4 ulp
UNDERFLOW_LEVEL = 2.0**-975  # all that is left of a bound on zero data: the allowances for underflow


def _direction(evidence: Evidence, sense: Sense) -> int:
    """Return 1 if a larger value is stronger evidence, else -1."""
    return int(sense) if evidence.kind in (Kind.POINT, Kind.RELAXED) else -int(sense)


def end_of(evidence: Evidence, sense: Sense) -> float:
    """Return the end of the evidence's interval that claims least."""
    return evidence.low if _direction(evidence, sense) > 0 else evidence.high


def strength(evidence: Evidence, sense: Sense) -> float:
    return _direction(evidence, sense) * end_of(evidence, sense)


def is_better(evidence: Evidence, other: Evidence, sense: Sense) -> bool:
    return strength(evidence, sense) > strength(other, sense)


def best(candidates: Iterable[Evidence], sense: Sense) -> Evidence | None:
    return max(candidates, key=lambda evidence: strength(evidence, sense), default=None)


def relative_difference(larger: float, smaller: float) -> float:
    """Return (larger - smaller) over the greater magnitude, to within WIDTH_ROUNDING."""
    return 0.0 if larger == smaller else (larger - smaller) / max(abs(larger), abs(smaller))


def is_zero(evidence: Evidence) -> bool:
    """Return whether the value is within its own rounding error of zero."""
    return evidence.low <= UNDERFLOW_LEVEL and evidence.high >= -UNDERFLOW_LEVEL


def closed_at_zero(point: Evidence, bound: Evidence) -> bool:
    """Return whether both ends are zero but for underflow.

    Cancellation can blur any value until it holds zero, so that proves nothing. A problem that offers a
    numerical bound answers for the width of its own estimates.
    """
    if not bound.rigorous:
        return is_zero(point) and is_zero(bound)
    return max(-point.low, point.high, -bound.low, bound.high) <= UNDERFLOW_LEVEL


def relative_width(point: Evidence | None, bound: Evidence | None, sense: Sense) -> float:
    """Return the width from a point to a bound, rounded up; zero if it is closed at zero."""
    if point is None or bound is None:
        return math.inf
    if closed_at_zero(point, bound):
        return 0.0
    ends = end_of(bound, sense), end_of(point, sense)
    return abs(relative_difference(*ends)) * (1 + WIDTH_ROUNDING * all(ends))  # from zero it is exactly 1


def is_narrow(
    point: Evidence | None, bound: Evidence | None, sense: Sense, tolerance: float, absolute_tolerance: float
) -> bool:
    """Return whether the bracket is within either tolerance."""
    if point is None or bound is None:
        return False
    width = abs(Fraction(end_of(bound, sense)) - Fraction(end_of(point, sense)))
    return width <= absolute_tolerance or relative_width(point, bound, sense) <= tolerance
