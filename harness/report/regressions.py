"""When a row has become worse, and not merely different, as another CPU or BLAS makes every row."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.proof.bracket import relative_difference
from harness.proof.evidence import Status
from harness.proof.status import allowed_error
from harness.proof.tree import Verdict
from harness.report import numbers
from harness.report.numbers import gap_of, has_bracket, is_absolutely_tight
from harness.report.rows import ERRORS, Row, is_number, median
from harness.results import Difference
from harness.solvers.protocol import DEFAULT_ACCURACY

Pair = tuple[Row, Row]

MERIT = {Status.SOLVED: 3, Status.INACCURATE: 2, Status.SUBOPTIMAL: 2, Status.WRONG: 0}  # no answer: 1
BORDER = 3.0  # so close to the line between solved and inaccurate, rounding decides the side
ERROR_GROWTH = 10.0  # beyond both the old error and the accuracy asked; a solver may stop anywhere below that
GAP_GROWTH = 1e3  # for tight brackets, whose width is whatever the last step left
OPEN_GAP_GROWTH = 2.0
ROUNDING_LEVEL = 1e-12
ITERATION_GROWTH = 2.0
LONG_RUN = 500  # iterations, beyond which a first-order method takes a path of its own on each BLAS
LONG_RUN_GROWTH = 5.0
ITERATION_SLACK = 10  # with a factor, this lets a solver that tests every 25 steps stop one test later
MOVED = 1e-3  # brackets so far apart are not of the same instance
SECONDS_SLACK = 0.005
# Noise cancels over many solves, so a solver's median may grow by less.
FEWEST_FOR_DRIFT = 5
ERROR_DRIFT = 10.0
ITERATION_DRIFT = 1.25


def _change(name: str, old: Row, new: Row, digits: int = 2) -> Difference:
    return Difference(name, numbers.nearest(old[name], digits), numbers.nearest(new[name], digits) or "none")


def judgement_change(name: str, old: Row, new: Row) -> Difference:
    return Difference(name, old[name], new[name], new["message"])


def verdict_regressions(old: Row, new: Row) -> Iterator[Difference]:
    before, after = old["verdict"], new["verdict"]
    if before != after:
        improved = before in (Verdict.UNDECIDED, Verdict.CONTRADICTION) or (before, after) == ("gap", "tight")
        if after == Verdict.CONTRADICTION or not improved:
            yield judgement_change("verdict", old, new)
        return
    if old["proof"] == "rigorous" != new["proof"] and after != Verdict.UNDECIDED:
        yield Difference("proof", "rigorous", new["proof"] or "none")
    if not has_bracket(new) or new["upper"] - new["lower"] <= old["absolute_tolerance"]:
        return
    if is_absolutely_tight(old):
        allowed = old["tolerance"]
    elif after == Verdict.TIGHT:
        allowed = min(GAP_GROWTH * max(old["gap"], ROUNDING_LEVEL), old["tolerance"])
    else:
        allowed = OPEN_GAP_GROWTH * old["gap"]
    if is_number(old["gap"]) and not new["gap"] <= allowed:
        yield Difference("gap at most", gap_of(old), gap_of(new))


def has_moved(old: Row, new: Row) -> bool:
    """Return whether no optimum lies in both brackets. Without a proof, one may be closed on mere noise."""
    ends = [(one["lower"], other["upper"]) for one, other in ((old, new), (new, old))]
    apart = any(relative_difference(lower, upper) > MOVED for lower, upper in ends if lower > upper)
    return apart and all(row["gap"] > 0 or row["proof"] == "rigorous" for row in (old, new))


def solve_regressions(old: Row, new: Row) -> Iterator[Difference]:
    before, after = old["status"], new["status"]
    lost = after == Status.SKIPPED != before
    if lost or (MERIT.get(after, 1) < MERIT.get(before, 1) and not _on_the_border(old, new)):
        yield judgement_change("status", old, new)
    elif _is_comparable((old, new)):
        if new["accuracy"] > old["accuracy"]:
            yield replace(_change("accuracy", old, new), what="a looser accuracy")
        floor = old["accuracy"] if is_number(old["accuracy"]) else DEFAULT_ACCURACY
        for name in ERRORS:
            if new[name] > ERROR_GROWTH * max(old[name], floor):
                yield _change(name, old, new)
        growth = LONG_RUN_GROWTH if old["iterations"] > LONG_RUN else ITERATION_GROWTH
        if new["iterations"] > growth * old["iterations"] + ITERATION_SLACK:
            yield _change("iterations", old, new, digits=9)


def _is_comparable(pair: Pair) -> bool:
    """Where a solve was cut off, its numbers tell only how fast the machine was."""
    return all(row["status"] in (Status.SOLVED, Status.INACCURATE, Status.SUBOPTIMAL) for row in pair)


def _on_the_border(old: Row, new: Row) -> bool:
    line = allowed_error(old["accuracy"])
    before, after = (max(row["error"], row["infeasibility"]) for row in (old, new))
    return bool(
        new["status"] == Status.INACCURATE and line / BORDER <= before < line < after <= line * BORDER
    )


def drifts(pairs: Sequence[Pair]) -> Iterator[Difference]:
    """Find a loss that is small in each of one solver's solves, but runs through them all."""
    for name, floor, allowed in (("error", ROUNDING_LEVEL, ERROR_DRIFT), ("iterations", 1, ITERATION_DRIFT)):
        known = [pair for pair in filter(_is_comparable, pairs) if all(is_number(row[name]) for row in pair)]
        ratios = [math.log(max(new[name], floor) / max(old[name], floor)) for old, new in known]
        if len(ratios) >= FEWEST_FOR_DRIFT and statistics.median(ratios) > math.log(allowed):
            growth = numbers.downward(math.exp(statistics.median(ratios)))
            before, after = (numbers.nearest(median(rows, name), 3) for rows in zip(*known, strict=True))
            reason = f"it grew at least {growth} times in the median of {len(ratios):,} solves"
            yield Difference(f"median {name}", before, after, reason)


def slowdowns(old: Row, new: Row, factor: float) -> Iterator[Difference]:
    """Each median is given the benefit of the range of its own repeats."""
    clock = "solver_seconds" if all(is_number(row["solver_seconds"]) for row in (old, new)) else "seconds"
    allowed = factor * old[clock] + old["seconds_spread"] + new["seconds_spread"] + SECONDS_SLACK
    if _is_comparable((old, new)) and new[clock] > allowed:
        yield _change(clock, old, new)
