"""Branch and bound, for any problem that says how to split. The node with the weakest bound goes first.

Bounds are multiplied by the problem's sense here, so a smaller one is stronger. Nothing here is trusted: the
tree is handed in as a proof like any other.
"""

import heapq
import itertools
import math
import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, cast

from harness.arrays import Arrays
from harness.problems.delegation import RESERVE_SHARE, Delegation
from harness.problems.protocol import Problem, Split
from harness.problems.session import Session
from harness.problems.statement import BRANCH
from harness.proof.bracket import best
from harness.proof.evidence import Evidence, Status
from harness.proof.tree import HARD_BOUNDS, POINTS, Kind, Method, Part, Step
from harness.solvers.protocol import is_stopped

MOST_DEPTH = 120  # reading, writing and checking a tree recurse, several calls to a level
LEAST_PAUSE = 0.5  # seconds between two proofs of the tree so far
PAUSE_PER_PROOF = 12.0  # the same, in multiples of the time that the last one took
RESERVE_PER_PROOF = 2.0  # kept for the last proof, in multiples of its likely time
PATIENCE_SHARE = RESERVE_SHARE / 2  # of the limit, for nodes on other cores whose time is up

Path = tuple[tuple[Arrays, int], ...]  # from the root: each split's choice, and the number of the case


@dataclass(frozen=True, eq=False)
class Explored:
    """What came of one node. `cases` counts those of the `split`, and a `fault` says why they are wrong."""

    bound: float
    leaf: Step | None
    points: list[Evidence]
    split: Split | None
    cases: int
    iterations: int | None
    fault: str
    obstacle: str


@dataclass(eq=False)
class Node:
    """`leaf` proves `bound` by itself. `held` is the best bound of the node and those above it."""

    path: Path
    start: object
    held: float = math.inf
    bound: float = math.inf
    leaf: Step | None = None
    choice: Arrays | None = None
    children: list["Node"] = field(default_factory=list)

    def proof(self) -> tuple[float, Step | None]:
        """Return the node's own bound or that of its cases, whichever is stronger, with its proof."""
        if self.choice is None:
            return self.bound, self.leaf
        proofs = [child.proof() for child in self.children]
        bound = max(bound for bound, _ in proofs)
        if bound >= self.bound:
            return self.bound, self.leaf
        self.bound, self.leaf = math.inf, None  # the cases' bounds only get stronger
        steps = {str(number): step for number, (_, step) in enumerate(proofs) if step is not None}
        kind = Kind.INFEASIBLE if bound == -math.inf else Kind.EXHAUSTIVE
        return bound, Step(kind, "", self.choice, BRANCH, Method.SPLIT, steps)


def branch_and_bound(problem: Problem[Any], session: Session) -> None:
    for _ in problem.questions(session):
        session.take_known()
        Search(session).run()


class Search:
    """The tree of one question, grown until its bound meets the best point or the time is up."""

    def __init__(self, session: Session) -> None:
        self._session, self._root = session, Node((), None)
        self._open: list[tuple[float, int, int, Node]] = []
        self._work: Delegation[Explored] = Delegation(session, self._reserve)
        self._running: dict[Future[Explored], Node] = {}
        self._numbers = itertools.count()
        self._nodes = self._proved_nodes = 0
        self._proved_at, self._proof_seconds = time.perf_counter(), 0.0
        self._stuck, self._obstacle = (
            -math.inf,
            "",
        )  # the weakest bound of a node that cannot be split, and why
        self._is_faulty = False
        self._push(self._root)

    def run(self) -> None:
        try:
            self._grow()
        finally:
            self._prove()
        self._conclude()

    def _grow(self) -> None:
        session, work = self._session, self._work
        while not (self._is_faulty or is_stopped() or session.best(Kind.UNBOUNDED)):
            with session.timed():
                while self._has_work() and work.can_start():
                    self._begin(heapq.heappop(self._open)[-1])
                if not work or work.seconds_left() < -PATIENCE_SHARE * session.options.seconds:
                    return
                done = work.finished()
            for future in done:
                node = self._running.pop(future)
                try:
                    self._take(node, future.result())
                except TimeoutError:
                    self._push(node)
                    return
            pause = max(LEAST_PAUSE, PAUSE_PER_PROOF * self._proof_seconds)
            if not self._proved_nodes or time.perf_counter() - self._proved_at > pause:
                self._prove()

    def _has_work(self) -> bool:
        """Return whether the weakest open node holds the tree's bound back."""
        weakest = self._open[0][-1].held if self._open else -math.inf
        return weakest > self._stuck and not self._session.prunes(self._session.problem.sense * weakest)

    def _reserve(self) -> float:
        """A proof of the tree takes time in proportion to its nodes."""
        growth = (self._nodes + self._session.cores) / max(self._proved_nodes, 1)
        return RESERVE_PER_PROOF * self._proof_seconds * growth

    def _push(self, node: Node) -> None:
        heapq.heappush(self._open, (-node.held, -len(node.path), next(self._numbers), node))

    def _begin(self, node: Node) -> None:
        session = self._session
        arguments = session.part, node.path, node.start, session.best(Kind.POINT), self._nodes
        self._running[self._work.start(_explore, *arguments)] = node

    def _take(self, node: Node, found: Explored) -> None:
        session = self._session
        self._nodes += 1
        session.count(found.iterations)
        for point in found.points:
            session.prove(point.step(""))
        if found.fault:
            self._is_faulty = True
            return session.contradict(found.fault)
        node.start, node.bound, node.leaf = None, found.bound, found.leaf
        node.held = min(node.held, node.bound)
        if session.prunes(session.problem.sense * node.held):
            return None
        if found.split is None or len(node.path) >= MOST_DEPTH:
            if node.held > self._stuck:
                self._stuck = node.held
                self._obstacle = found.obstacle if found.split is None else f"it is {MOST_DEPTH} splits deep"
            return None
        node.choice = found.split.choice
        for number in range(found.cases):
            node.children.append(Node((*node.path, (node.choice, number)), found.split.start, node.held))
            self._push(node.children[-1])
        return None

    def _prove(self) -> None:
        """Hand in the tree as it stands, so that a limit or an interrupt leaves its bound."""
        if self._nodes == self._proved_nodes or self._is_faulty:
            return
        started, step = time.perf_counter(), self._root.proof()[1]
        self._session.measure(nodes=self._nodes)
        if step is not None:
            kind = Kind.INFEASIBLE if step.kind is Kind.INFEASIBLE else Kind.EXHAUSTIVE
            is_tree = step.rule == BRANCH
            self._session.prove(step if is_tree else Step(kind, "", {}, BRANCH, Method.SPLIT, {"0": step}))
        self._proved_at, self._proved_nodes = time.perf_counter(), self._nodes
        self._proof_seconds = self._proved_at - started

    def _conclude(self) -> None:
        session = self._session
        if self._is_faulty or session.best(Kind.UNBOUNDED) or session.is_pruned:
            return
        nodes = f"{self._nodes:,} node{'s' * (self._nodes != 1)}"
        if self._running or self._has_work() or self._work.seconds_left() <= 0 or session.is_late():
            session.stop(Status.TIMEOUT, f"the tree is still open after {nodes}")
        else:
            why = session.rejected.get(Kind.EXHAUSTIVE) or f"a node cannot be split: {self._obstacle}"
            has_width = session.best(Kind.POINT) and session.best(Kind.EXHAUSTIVE)
            cure = "; try a larger `tolerance`" if has_width and "; " not in why else ""
            session.stop(Status.INACCURATE, f"after {nodes}, {why}{cure}")


def _explore(
    session: Session, part: Part, path: Path, start: object, incumbent: Evidence | None, seed: int
) -> Explored:
    """Bound one node, on any core."""
    root = session.problem.part(part.number, part.given) if part.number else session.problem
    case = cast(Problem[Any], root)
    for choice, number in path:
        case = case.branch_on(choice)[number]
    route = replace(session.route, relaxation=case.node_relaxation)
    own = session.nested(case, route=route, seed=session.options.seed + seed)
    known = incumbent and own.adopt(incumbent)
    split = case.explore_node(own, start)
    bound, outcome = best(filter(None, map(own.best, HARD_BOUNDS)), case.sense), own.outcome()
    if own.is_pruned:
        split = None
    return Explored(
        math.inf if bound is None else case.sense * own.end(bound),
        None if bound is None else bound.step(route.relaxation),
        [point for kind in POINTS if (point := own.best(kind)) and point is not known],
        split,
        0 if split is None else len(case.branch_on(split.choice)),
        outcome.iterations,
        "".join(reading.contradiction for reading in outcome.readings),
        outcome.message or own.rejected.get(Kind.BOUND, "its relaxed point leaves nothing to decide"),
    )
