"""A bound on k-means for more points than one SDP can take.

The optimum is at least the sum of the pieces' optima, and each has the bound of its own `cuts`. This bounds
the hard problem only, not a rung. Larger pieces give a closer bound, so they are as large as the time allows.
"""

import math
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from harness.arrays import Array
from harness.problems.clustering.labels import canonical
from harness.problems.clustering.node import Node, Start
from harness.problems.delegation import RESERVE_SHARE, Delegation
from harness.problems.kmeans.dealing import deal
from harness.problems.kmeans.statement import members_of
from harness.problems.session import Session
from harness.problems.statement import value_of
from harness.proof.evidence import Status
from harness.proof.tree import Kind, Method, Step

if TYPE_CHECKING:
    from harness.problems.kmeans.problem import KMeans

LEAST_SIZE, POINTS_PER_CLUSTER, MOST_SIZE = 100, 10, 1500  # smaller pieces cost no less per point
MOST_ENTRIES = 2**25  # of all the pieces' matrices together
WARM_STEPS, FIRST_STEPS = 150, 250  # on each piece, and more on the first; beyond them, size gains more
LEAST_STEPS = 60  # with fewer, a bound is of little use
FIRST_SHARE = 0.1  # of the time, for a pass with small pieces that gives a bound early
TIMED_SIZE, TIMED_SECONDS = 150, 0.2  # of a sample, which times the machine
BATCH_SECONDS = 1.0  # of work that goes to a core at one time
RESERVE_PER_PROOF = 1.3  # kept for the proof of the sum, in multiples of its likely time
MOST_RESERVE = 0.35  # of the time: a piece takes longer to solve than to prove again


def step_seconds(size: float) -> float:
    """Return about how long a step of the solver takes on a piece, with its share of cutting and proof."""
    return float(2e-4 + 1.7e-3 * (size / 200) ** 2.3)


def least_size(k: int) -> int:
    return max(LEAST_SIZE, POINTS_PER_CLUSTER * k)


def applies(points: int, k: int) -> bool:
    return least_size(k) <= min(MOST_SIZE, points // 2)


@dataclass(frozen=True, eq=False)
class Bounded:
    """What came of a batch of pieces. `slowness` is a step's time over `step_seconds`."""

    steps: dict[int, Step]
    start: Start | None
    iterations: int
    slowness: float
    proof_seconds: float  # for one piece


class Pieces:
    """The route's passes, each of which deals the points anew. `labels` is the best known clustering."""

    def __init__(self, problem: "KMeans", session: Session, labels: Array) -> None:
        self._problem, self._session, self._labels = problem, session, labels
        session.use_spare_cores()
        with session.timed():
            sample = session.rng.permutation(len(labels))[: max(TIMED_SIZE, least_size(problem.k))]
            seconds = min(TIMED_SECONDS, FIRST_SHARE * session.remaining())
            timed = partial(_bound, session, [(0, sample, labels[sample])], None, seconds)
            self._slowness = min(timed().slowness, timed().slowness)  # the first call pays for imports

    def run(self) -> None:
        """After a short first pass, go on while the time that is left allows larger pieces."""
        session, last = self._session, math.inf
        if first := self._count(FIRST_SHARE * session.remaining()):
            self._add_up(first, FIRST_SHARE)
        count = self._count(session.remaining()) or self._problem.data.rows // least_size(self._problem.k)
        while count < last and not session.is_pruned:
            self._add_up(count, 1.0)
            count, last = self._count(session.remaining()) or count, count
        if session.is_pruned:
            return
        cure = "more `seconds` allow larger pieces"
        session.stop(
            Status.INACCURATE, f"the bounds of {last:,} pieces do not add up to the best point; {cure}"
        )

    def _count(self, seconds: float) -> int | None:
        """Return the fewest pieces that can be solved in this time."""
        points, cores = self._problem.data.rows, self._session.cores
        largest = max(min(MOST_SIZE, MOST_ENTRIES // points, points // 2), 1)
        for count in range(math.ceil(points / largest), points // least_size(self._problem.k)):
            steps = FIRST_STEPS + WARM_STEPS * math.ceil(count / cores)
            if steps * step_seconds(points / count) * self._slowness <= seconds:
                return min(cores * math.ceil(count / cores), count + count // 2)  # no core is left idle
        return None

    def _add_up(self, count: int, share: float) -> None:
        """Submit the sum over the pieces, for this share of the time left, even at Ctrl-C."""
        usable = self._session.remaining() - RESERVE_SHARE * self._session.options.seconds
        deadline = time.perf_counter() + share * usable
        with self._session.timed():
            pieces, ranks = deal(self._problem.cloud, self._labels, count, self._session.rng)
        steps: dict[int, Step] = {}
        try:
            with self._session.timed(), suppress(TimeoutError):
                self._solve(sorted(members_of(pieces, ranks).items()), steps, deadline)
        finally:
            witness = {"pieces": np.where(np.isin(pieces, list(steps)), pieces, -1), "ranks": ranks}
            children = {str(number): steps[number] for number in sorted(steps)}
            self._session.measure(pieces=len(steps))
            self._session.prove(Step(Kind.EXHAUSTIVE, "", witness, "pieces", Method.SUM, children))

    def _solve(self, waiting: list[tuple[int, Array]], steps: dict[int, Step], deadline: float) -> None:
        """Share the time until `deadline` out evenly; only the session's limit leaves pieces unsolved.

        Each piece starts from the solution of an earlier one.
        """
        session, count, start, reserve = self._session, len(waiting), None, 0.0
        least = LEAST_STEPS * step_seconds(len(waiting[0][1])) * self._slowness
        most_reserve, proof_seconds = MOST_RESERVE * (deadline - time.perf_counter()), []
        work: Delegation[Bounded] = Delegation(session, lambda: reserve)
        while True:
            while waiting and work.can_start():
                turns = math.ceil((len(waiting) + len(work)) / session.cores)
                each = max((deadline - reserve - time.perf_counter()) / turns, least)
                size = min(int(BATCH_SECONDS / each), len(waiting) // (2 * session.cores)) if steps else 1
                batch, waiting = waiting[: max(size, 1)], waiting[max(size, 1) :]
                labelled = [(number, members, self._labels[members]) for number, members in batch]
                work.start(_bound, labelled, start, each)
            if not work:
                return
            for found in (call.result() for call in work.finished()):
                steps |= found.steps
                session.count(found.iterations)
                start, self._slowness = found.start, found.slowness
                proof_seconds.append(found.proof_seconds)
                reserve = min(RESERVE_PER_PROOF * count * statistics.median(proof_seconds), most_reserve)


def _bound(
    session: Session, batch: list[tuple[int, Array, Array]], start: Start | None, seconds: float
) -> Bounded:
    """Bound some pieces, on any core, with `seconds` for each."""
    problem, steps, iterations, started = cast("KMeans", session.problem), {}, 0, time.perf_counter()
    route, tolerance = replace(session.route, relaxation="cuts"), session.options.tolerance / 2
    for done, (number, members, labels) in enumerate(batch, 1):
        piece = problem.restricted(members, problem.k)
        left = min(started + done * seconds - time.perf_counter(), session.remaining())
        own = session.nested(piece, route=route, seconds=max(left, 0.0), tolerance=tolerance)
        own.submit(Kind.POINT, {"labels": canonical(labels)})
        own.submit(Kind.BOUND, {}, "trivial")
        node = Node(piece, own, start if start is not None and len(start.vector) == len(members) else None)
        node.tighten(is_final=True)
        start, iterations = node.start(), iterations + (own.outcome().iterations or 0)
        bound = own.best(Kind.BOUND)
        assert bound is not None  # the trivial one at least
        steps[number] = step = bound.step("cuts")
    solved = time.perf_counter()
    value_of(step, problem.restricted(members, problem.k))
    slowness = (solved - started) / max(iterations, 1) / step_seconds(len(members))
    return Bounded(steps, start, iterations, slowness, time.perf_counter() - solved)
