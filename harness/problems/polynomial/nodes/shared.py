"""What all kinds of node share: the heuristics, the value that prunes, and how a split is placed."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.arrays import Arrays
from harness.problems.polynomial.search.landscape import Landscape
from harness.problems.polynomial.search.points import PointSearch
from harness.problems.polynomial.search.rounding import CliqueMoments
from harness.problems.polynomial.statement import PolynomialStatement
from harness.problems.session import Session
from harness.proof.tree import Kind

HEURISTICS_SHARE = 0.15  # of the time so far
LEAST_HEURISTIC_SECONDS = 0.2  # for one run of them
LEAST_PART = 0.2  # of an interval, on each side of a split
BELOW_A_STEP = 1e-6  # of the lattice's step: a bound so far below a value is rounded down to the next


class Heuristics:
    """The search for points of the whole problem, within a share of the time."""

    def __init__(self, landscape: Callable[[], Landscape]) -> None:
        self._landscape, self._started, self._seconds = landscape, time.perf_counter(), 0.0

    def _search(self, session: Session) -> PointSearch:
        seconds = max(LEAST_HEURISTIC_SECONDS, HEURISTICS_SHARE * (time.perf_counter() - self._started))
        return PointSearch(session, self._landscape, seconds)

    @property
    def are_due(self) -> bool:
        return self._seconds <= HEURISTICS_SHARE * (time.perf_counter() - self._started)

    def run(self, session: Session, moments: CliqueMoments) -> None:
        started = time.perf_counter()
        self._search(session).run(moments)
        self._seconds += time.perf_counter() - started

    def polish(self, session: Session, moments: CliqueMoments) -> None:
        """Make one local solve from the mean."""
        self._search(session).polish(moments.first)


def pruning_level(case: PolynomialStatement[Any], session: Session) -> float:
    """Return the bound on the gain below which a node is pruned, once that is rounded to the lattice."""
    cutoff = case.sense * session.cutoff
    if case.space.lattice is None or (point := session.best(Kind.POINT)) is None:
        return cutoff
    origin, step = map(float, case.space.lattice)
    held = round((case.sense * session.end(point) - origin) / step)
    steps = max(math.floor((cutoff - origin) / step), held) + 1 - BELOW_A_STEP
    return max(cutoff, origin + step * steps)


def split_near(case: PolynomialStatement[Any], variable: int, mean: float) -> Arrays:
    """Split near the variable's mean, so that each part is smaller."""
    lower, upper = case.box.lower[variable], case.box.upper[variable]
    if case.space.exact.integer[variable]:
        at = math.floor(min(max(mean, lower), upper - 1)) + 0.5
    elif variable in case.space.roots:
        values = np.array([float(each) for each in case.space.roots[variable]])
        between = (values[1:] + values[:-1]) / 2
        at = min(between, key=lambda each: (not lower < each < upper, abs(each - mean)), default=mean)
    else:
        margin = LEAST_PART * (upper - lower) if math.isfinite(upper - lower) else 0.0
        at = min(max(mean, lower + margin), upper - margin)
    return {"variable": np.array(variable, np.int32), "at": np.array(at)}
