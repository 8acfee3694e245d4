"""The routes of k-means: Lloyd's algorithm, the closed forms, rounding, and pieces for many points."""

import math
import time
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import Spectrum, leading_vectors
from harness.problems.answer import column_labels
from harness.problems.clustering import lloyd
from harness.problems.clustering.labels import best_descent, split_into
from harness.problems.clustering.problem import (
    ALWAYS_TRIED,
    MOST_BRANCHED,
    MOST_ORDER,
    ROUNDING_RESTARTS,
    Clustering,
    ClusteringParameters,
)
from harness.problems.kmeans import pieces
from harness.problems.kmeans.points import ALL
from harness.problems.kmeans.separation import Separation
from harness.problems.kmeans.statement import KMeansStatement
from harness.problems.labelled import Labelled, Labels
from harness.problems.session import Session
from harness.proof.candidates.eigenbound import levels_and_factors
from harness.proof.evidence import Role, Route
from harness.proof.tree import Kind, Step

PIECES = Route("pieces", Role.EXACT, method="pieces", searches=True)
MORE_RESTARTS, SEEKING_SHARE = 10, 0.03  # before the points are dealt: times `restarts`, and of the time
POLISHED = 3  # the best few roundings go on to single moves
TIME_SHARE = 0.3  # of the time left, for Lloyd's algorithm
STRETCH = 4.0  # its square over the optimum; from 2 on, no optimal cluster reaches across it
LEVELS = (1 - 1e-6, 0.7, 0.4)  # shares of the largest level at which m >= 0
ROOT_ROOM = 1e-7  # by which RR' exceeds Y'Y, relative to the largest trace


class KMeans(KMeansStatement, Clustering[ClusteringParameters]):
    parameter_model = ClusteringParameters
    heuristic = Route("lloyd", Role.HEURISTIC, method="lloyd")
    topic = "k-means"

    @cached_property
    def _farthest_first(self) -> tuple[Array, float]:
        return lloyd.farthest_first(self.points.stored, self.k, self.data.scales)

    @cached_property
    def stretch(self) -> float:
        """The length to which far groups of points are contracted; 0 if there are none."""
        length, stored = math.sqrt(STRETCH * self._farthest_first[1]), self.points.stored
        least_scale = 1.0 if self.data.scales is None else self.data.scales.min()
        may_be_far = 0 < 2 * length * least_scale < stored.max() - stored.min()
        return length if may_be_far and any(self.points.runs(length)) else 0.0

    @cached_property
    def cloud(self) -> Array:
        """The points for heuristics: contracted, centred, and of size about 1."""
        if self.stretch:
            return lloyd.normalized(self.points.contracted(self.stretch).mid)
        return lloyd.normalized(self.points.differences(ALL, np.array([0])).mid)

    @cached_property
    def scatter(self) -> Ball:
        return self.for_every_k("scatter", lambda: super(KMeans, self).scatter)

    def linear_objective(self) -> tuple[Ball, Operand]:
        return self.for_every_k("objective", super().linear_objective)

    @property
    def contraction(self) -> Arrays:
        return {"stretch": np.array(self.stretch)} if self.stretch else {}

    def form_to_solve(self, relaxation: str, witness: Arrays) -> Semidefinite:
        if relaxation == "spectral" or not self.stretch:
            return super().form_to_solve(relaxation, witness)
        return self.contracted_form(relaxation, {**witness, **self.contraction})

    def bound_step(self, relaxation: str, witness: Arrays) -> Step:
        if relaxation == "spectral" or not self.stretch:
            return super().bound_step(relaxation, witness)
        return Step(Kind.BOUND, relaxation, {**witness, **self.contraction}, "contracted")

    def relaxed_steps(self, relaxation: str, raw: Array) -> Iterator[Step]:
        """Between far groups Z must be exactly zero, so each group is made feasible by itself."""
        if relaxation == "spectral" or not self.stretch:
            yield from super().relaxed_steps(relaxation, raw)
            return
        runs = np.column_stack([column.run for column in self.points.runs(self.stretch)])
        groups = np.unique(runs, axis=0, return_inverse=True)[1]
        blocks, candidates = [], []
        for group in range(groups.max() + 1):
            block = np.ix_(groups == group, groups == group)
            clusters = int(np.clip(raw[block].trace().round(), 1, len(raw[block])))
            piece = self.restricted(groups == group, clusters)
            if piece.only_labels is None:
                blocks.append(block)
                candidates.append(Clustering.relaxed_steps(piece, relaxation, raw[block]))
        for steps in zip(*candidates, strict=False):
            relaxed = raw.copy()
            for block, step in zip(blocks, steps, strict=True):
                relaxed[block] = step.arrays["relaxed"]
            yield Step(Kind.RELAXED, relaxation, {"groups": groups, "relaxed": relaxed}, "groups")

    def free_labels(self) -> Array | None:
        stored = self.points.stored
        if len(np.unique(stored[:, 0])) > self.k:
            return None
        distinct, groups = np.unique(stored, axis=0, return_inverse=True)
        return split_into(groups, self.k, np.arange(len(groups))) if len(distinct) <= self.k else None

    def guess(self, session: Session) -> Array:
        seconds = TIME_SHARE * session.remaining()
        return lloyd.best_of(self.cloud, self.k, self.parameters.restarts, session.rng, seconds)

    def rounded(self, relaxed: Spectrum, rng: np.random.Generator) -> Array:
        """Cluster the rows of ZX, go on with Lloyd's algorithm on X, and end with single moves."""
        cloud = self.cloud
        starts = lloyd.local_optima(relaxed.matrix @ cloud, self.k, ROUNDING_RESTARTS, rng)
        settled = lloyd.settle(cloud, np.array([lloyd.centroids(cloud, labels) for labels in starts]))
        settled.sort(key=partial(lloyd.inertia, cloud))
        return best_descent(settled[:POLISHED], partial(lloyd.single_moves, cloud))

    def has_closed_form(self, relaxation: str) -> bool:
        return relaxation != "spectral" or self._has_small_scatter

    @property
    def _has_small_scatter(self) -> bool:
        return self.data.cols <= min(self.data.rows, MOST_ORDER)

    def solve_in_closed_form(self, session: Session) -> None:
        if session.route.relaxation == "spectral":
            self._solve_spectral(session)
        elif not self._prove_separated(session):
            if self._has_small_scatter and self.data.rows > ALWAYS_TRIED:
                self._bound_by_scatter(session)
            session.decline("the clusters are not far enough apart for multipliers in closed form")

    def _bound_by_scatter(self, session: Session) -> Array:
        """Submit the bound of `spectral`, and return its axes."""
        with session.timed():
            axes = leading_vectors(self.scatter.mid, self.free_axes)
        for level, factor in levels_and_factors(self.scatter, self.free_axes, axes):
            if session.submit(Kind.BOUND, {"level": np.array(level), "scatter_factor": factor}, "scatter"):
                break
        return axes

    def _solve_spectral(self, session: Session) -> None:
        axes = self._bound_by_scatter(session)
        projected, seconds = self.cloud @ axes, TIME_SHARE * session.remaining()
        centres = lloyd.centroids(self.cloud, lloyd.best_of(projected, self.k, 1, session.rng, seconds))
        (labels,) = lloyd.settle(self.cloud, centres[None], time.perf_counter() + seconds)
        session.submit(Kind.POINT, {"labels": labels})
        session.read(scale=float(np.linalg.norm(self.scatter.mid, 2)))
        self.solved_by(session, Kind.RELAXED, {"axes": axes}, "axes")

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        is_large = self.data.rows > MOST_BRANCHED and pieces.applies(self.data.rows, self.k)
        in_pieces = is_large and relaxations != ("spectral",) and self.obvious_labels is None
        return [*super().routes(relaxations), *([PIECES] if in_pieces else [])]

    def run(self, session: Session) -> None:
        if session.route != PIECES:
            return super().run(session)
        if next(self._separations(session), None) is not None:
            return session.decline("the closed form leaves nothing to gain")
        session.take_known()
        with session.timed():
            seconds = SEEKING_SHARE * session.remaining()
            labels = lloyd.best_of(
                self.cloud, self.k, MORE_RESTARTS * self.parameters.restarts, session.rng, seconds
            )
        session.submit(Kind.POINT, {"labels": labels})
        if (point := session.best(Kind.POINT)) is not None:
            pieces.Pieces(self, session, point.witness["labels"]).run()

    def _prove_separated(self, session: Session) -> bool:
        with session.timed():
            self._latest = None  # every timing repeat does the whole work
            found = next(self._separations(session), None)
        if found is None or session.submit(Kind.BOUND, found, "separation") is None:
            return False
        return self.solved_by(session, Kind.POINT, {"labels": found["labels"]})

    def _separations(self, session: Session) -> Iterator[Arrays]:
        """Yield multipliers for those of a few likely clusterings that have any."""
        for labels in self._candidates(session):
            if (witness := separating_multipliers(Separation(self.centred(labels)))) is not None:
                yield {"labels": labels, **witness}

    def _candidates(self, session: Session) -> Iterator[Array]:
        """Yield clusterings, the cheapest to find first."""
        if self.given is not None:
            yield self.given
        deadline = time.perf_counter() + TIME_SHARE * session.remaining()
        yield from lloyd.settle(self.cloud, self.cloud[None, self._farthest_first[0]], deadline)
        yield self.guess(session)

    def positions(self) -> Array:
        return self.data.dense()

    def describe(self, witness: Arrays) -> dict[str, Any]:
        centres = lloyd.centroids(self.data.dense(), self.named(witness))
        table = Labelled.matrix(centres, Labels.of(range(len(centres)), "cluster"), column_labels(self.data))
        return {**super().describe(witness), "centres": table}


def separating_multipliers(separation: Separation) -> Arrays | None:
    """Return a `level` and `roots` that prove the clustering optimal, if there are any to be found."""
    margins = separation.squares.mid - 2 * separation.reaches.mid
    levels = margins / (separation.inverses.mid[:, None] + separation.inverses.mid)
    highest = float(levels[separation.apart].min(initial=np.inf))
    widest = max(float(np.square(offsets.mid).sum(axis=0).max()) for offsets in separation.offsets)
    if not 0 < widest < highest < np.inf or np.minimum(separation.sizes, separation.cols).sum() > MOST_ORDER:
        return None
    room = ROOT_ROOM * float(separation.total.mid)
    scatters = [
        separation.offsets[cluster].mid.T @ separation.offsets[cluster].mid for cluster in separation.large
    ]
    roots = np.array([np.linalg.cholesky(scatter + room * np.eye(separation.cols)) for scatter in scatters])
    for share in LEVELS:
        witness = {
            "level": np.array(share * highest),
            "roots": roots.reshape(-1, separation.cols, separation.cols),
        }
        try:
            separation.bound(witness)
        except UnprovedError:
            continue
        return witness
    return None
