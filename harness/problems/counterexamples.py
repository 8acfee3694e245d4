"""The search for a feasible point that beats the bound, which shows that a relaxation is none.

Rounding the relaxation's own solution seldom finds one, because that solution obeys the faulty constraint.
So the search also starts elsewhere, changes one or two entries at a time, and lets the objective refuse.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays, digest
from harness.problems.session import Session
from harness.proof.tree import Kind

TRIALS, THOROUGH_TRIALS = 200, 2000  # points whose objective is evaluated
LEAST_SECONDS, THOROUGH_SECONDS = 0.05, 1.0  # of the processor's time
TIME_SHARE = 0.1  # of the route's time so far, if that is more
FEW_VALUES = 8  # an array with no more distinct values is discrete, whatever its type
SWAPS_PER_ENTRY = 2
STEPS = (0.5, 0.05, 0.005)  # of a continuous entry, relative to the array's largest


class CutOffError(Exception):
    """A relaxation excludes a feasible point of the hard problem, or gives it another value."""


def point_past_the_bound(
    session: Session,
    starts: Iterable[Arrays],
    objective: Callable[[Arrays], float],
    examine: Callable[[Arrays], None] = lambda point: None,
    *,
    enumerated: bool = False,
) -> Arrays | None:
    """Return a point whose objective beats the session's bound, if a short search finds one.

    `objective` returns the end of the value that claims least, and raises any exception to refuse a point.
    `starts` may be lazy and need not be feasible. `examine` is shown every feasible point that is met.
    If the instance is `enumerated` too, local search can add little, and only a thorough session does it.
    """
    bound, own = session.best(Kind.BOUND), session.best(Kind.POINT)
    sense = session.problem.sense
    target = math.inf if bound is None else sense * session.end(bound)
    search = _Search(session, lambda point: sense * objective(point), examine)
    if own is not None:
        starts = chain([own.witness], starts)
    for height, point in search.points(starts, climb=session.options.thorough or not enumerated):
        if height > target:
            return point
    return None


class _Search:
    """Local search that maximises, within a number of trials and a time."""

    def __init__(
        self, session: Session, height: Callable[[Arrays], float], examine: Callable[[Arrays], None]
    ) -> None:
        thorough, remaining = session.options.thorough, session.remaining()
        share = TIME_SHARE * (session.options.seconds - remaining)
        self._seconds = max(THOROUGH_SECONDS if thorough else LEAST_SECONDS, min(share, remaining))
        self._trials = THOROUGH_TRIALS if thorough else TRIALS
        self._height, self._examine = height, examine
        self._seen: set[str] = set()
        self._started = time.process_time()
        self._rng = np.random.default_rng(session.options.seed)

    def points(self, starts: Iterable[Arrays], *, climb: bool) -> Iterator[tuple[float, Arrays]]:
        """Yield feasible points with their heights: the starts, then each step up from them, best first."""
        feasible = []
        for start in starts:
            point = {name: np.asarray(values) for name, values in start.items()}
            if (height := self._try(point)) > -math.inf:
                feasible.append((height, point))
                yield height, point
            if self._spent() > 0.5:
                break
        for height, point in sorted(feasible if climb else [], key=lambda found: -found[0]):
            yield from self._climb(height, point)

    def _climb(self, height: float, point: Arrays) -> Iterator[tuple[float, Arrays]]:
        neighbours = _neighbours(point, self._rng)
        while self._spent() < 1 and (neighbour := next(neighbours, None)) is not None:
            if (reached := self._try(neighbour)) > height:
                height, neighbours = reached, _neighbours(neighbour, self._rng)
                yield height, neighbour

    def _spent(self) -> float:
        return max(len(self._seen) / self._trials, (time.process_time() - self._started) / self._seconds)

    def _try(self, point: Arrays) -> float:
        """Return the height of a feasible point that is new, and else minus infinity."""
        if (key := digest(point)) in self._seen:
            return -math.inf
        self._seen.add(key)
        try:
            with np.errstate(all="ignore"):
                height = self._height(point)
        except Exception:  # an objective may refuse a point in any way
            return -math.inf
        if not math.isfinite(height):
            return -math.inf
        self._examine(point)
        return height


def _neighbours(point: Arrays, rng: np.random.Generator) -> Iterator[Arrays]:
    for changes in (_replacements, _swaps):
        for name, values in point.items():
            for places, entries in changes(values.ravel(), rng):
                changed = values.copy()
                changed.flat[places] = entries
                yield {**point, name: changed}


def _replacements(values: Array, rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
    """Yield an entry's place with each other value that it might take."""
    usual = np.unique(values)
    discrete = len(usual) <= FEW_VALUES or values.dtype.kind != "f"
    if len(usual) == 1:
        usual = np.array([0, 1, -usual.astype(float)[0]]).astype(np.int64).astype(values.dtype)
    steps = np.outer(STEPS, [1, -1]).ravel() * np.abs(values.astype(float)).max(initial=0.0)
    for place in rng.permutation(len(values)):
        others = list(rng.permutation(usual)[:FEW_VALUES]) if discrete else [0.0, -values[place]]
        if (values[place] % 1 or not discrete) and values.dtype.kind == "f":
            others.extend(values[place] + steps)
        yield from ((place, other) for other in others if other != values[place])


def _swaps(values: Array, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yield exchanges of two entries, which keep a count or a permutation."""
    for places in rng.integers(len(values) or 1, size=(SWAPS_PER_ENTRY * len(values), 2)):
        if values[places[0]] != values[places[1]]:
            yield places, values[places[::-1]]
