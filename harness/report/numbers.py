"""Numbers as text. A printed bound never claims more than the stored one; a missing number is empty."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from functools import cache
from typing import Any

from harness.proof.bracket import relative_difference
from harness.proof.tree import Verdict

FEWEST_DIGITS = 6
MOST_DIGITS = 12

_context = cache(Context)


def _rounded(value: float | None, digits: int, rounding: str) -> str:
    """Round the float's exact value, and print it plainly unless that takes padding with many zeros."""
    if value is None or math.isnan(value):
        return ""
    if math.isinf(value):
        return str(float(value))
    if value == 0:
        return "0"
    context = _context(digits, rounding)
    number = context.create_decimal_from_float(float(value)).normalize(context)
    plain = -3 <= number.adjusted() < max(digits, FEWEST_DIGITS)
    return format(number, "f" if plain else "e").replace("e+", "e")


def upward(value: float | None, digits: int = 2) -> str:
    return _rounded(value, digits, ROUND_CEILING)


def downward(value: float | None, digits: int = 2) -> str:
    return _rounded(value, digits, ROUND_FLOOR)


def nearest(value: float | None, digits: int = 2) -> str:
    """For measurements, which bound nothing: 3e-12, 0.047, 1200."""
    return _rounded(value, digits, ROUND_HALF_EVEN)


def bracket(lower: float, upper: float, fewest_digits: int = FEWEST_DIGITS) -> tuple[str, str]:
    """Return both ends, rounded outward, with enough digits to show where they part."""
    digits = FEWEST_DIGITS
    if math.isfinite(upper - lower):
        width = abs(relative_difference(upper, lower))
        shared = -math.floor(math.log10(width)) if width > 0 else MOST_DIGITS
        digits = min(max(shared + 2, FEWEST_DIGITS), MOST_DIGITS)
    digits = max(digits, fewest_digits)
    return downward(lower, digits), upward(upper, digits)


def megabytes(size: float) -> str:
    return "<0.1" if size < 0.1 else nearest(round(size, 1), 3)


def part_of(count: int, total: int) -> str:
    return f"{count:,}" if count == total else f"{count:,} of {total:,}"


def percent(share: float) -> str:
    """Keep 0% for none and 100% for all."""
    whole = round(100 * share)
    if whole == 0 and share > 0:
        return "<1%"
    return ">99%" if whole == 100 and share < 1 else f"{whole}%"


def widest_gap(verdicts: Sequence[Mapping[str, Any]]) -> str:
    """Return a bound on the gap of every instance that has an optimum."""
    relative = [row for row in verdicts if has_bracket(row) and not is_absolutely_tight(row)]
    if any(row["verdict"] == Verdict.CONTRADICTION or not math.isfinite(row["gap"]) for row in relative):
        return upward(math.inf)
    widest = sorted(relative, key=lambda row: (row["gap"], not _is_exact(row)))[-1:]
    widest += sorted(filter(is_absolutely_tight, verdicts), key=_width)[-1:]
    return " or ".join(map(gap_of, widest))


def gap_of(row: Mapping[str, Any]) -> str:
    """Return what follows the words "gap at most", for a verdict or a solve."""
    if not has_bracket(row):
        return ""
    if is_absolutely_tight(row):
        return f"{upward(_width(row))} absolute"
    if row["gap"] == 0 and not _is_exact(row):  # both ends are within their own rounding error of zero
        return "rounding error"
    return upward(row["gap"])


def has_bracket(row: Mapping[str, Any]) -> bool:
    return row.get("verdict") not in (Verdict.INFEASIBLE, Verdict.UNBOUNDED)


def is_absolutely_tight(row: Mapping[str, Any]) -> bool:
    """Return whether only `absolute_tolerance` makes it tight, so that its relative gap says nothing."""
    return row.get("verdict") == Verdict.TIGHT and bool(row["gap"] > row["tolerance"])


def _is_exact(row: Mapping[str, Any]) -> bool:
    return bool(row["gap"] == 0 and row["lower"] == row["upper"] and row.get("proof") == "rigorous")


def _width(row: Mapping[str, Any]) -> float:
    return math.nextafter(abs(row["upper"] - row["lower"]), math.inf)
