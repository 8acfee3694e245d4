"""k-means: the least sum of squared distances from the points to their clusters' centroids.

With G = XX' the sum is tr G - <G, Z>, wherever the origin lies. The rung `spectral` has a closed form: the
trace of the scatter matrix less its k - 1 largest eigenvalues.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.forms.semidefinite import fantope_bound
from harness.forms.spectrum import Spectrum, leading_vectors
from harness.problems.clustering import enumeration, lloyd, pieces
from harness.problems.clustering.centred import Centred, Points
from harness.problems.clustering.labels import checked_labels, descend, split_into
from harness.problems.clustering.ladder import ALWAYS_TRIED, MOST_ORDER, Clustering, ClusteringParameters
from harness.problems.clustering.separation import Separation
from harness.problems.magnitude import require_representable
from harness.problems.projection import captured
from harness.problems.semidefinite import submit_first
from harness.problems.session import Session
from harness.problems.statement import shaped
from harness.proof.candidates.eigenbound import levels_and_factors
from harness.proof.evidence import Kind, Role, Route

MOST_ENTRIES = 2**25  # of the table: its offsets and their error bounds take about ten copies
ROUNDING_RESTARTS = 10
POLISHED = 3  # the best few roundings go on to single moves
TIME_SHARE = 0.3  # of the time left, for Lloyd's algorithm


class KMeans(Clustering[ClusteringParameters]):
    name = "kmeans"
    parameter_model = ClusteringParameters
    heuristic = Route("lloyd", Role.HEURISTIC, method="lloyd")
    items = "points"
    topic = "k-means"
    _pieces: Arrays | None = None  # serves `sdp` and `cuts` alike

    def validate(self) -> None:
        data = self.data
        if data.layout is not Layout.TABLE:
            what = {Layout.GRAPH: "a graph; use spectral_clustering", Layout.GRAM: "a Gram matrix"}
            message = f"kmeans needs a row per point, and {data.name} is {what.get(data.layout, 'a program')}"
            raise InputError(message, key="data")
        if data.rows * data.cols > MOST_ENTRIES:
            message = (
                f"{data.name} has {data.rows:,} x {data.cols:,} entries, and kmeans takes {MOST_ENTRIES:,}"
            )
            raise InputError(f"{message}; use fewer rows or columns", key="data")
        super().validate()
        require_representable(replace(data, matrix=self.points.stored, means=self.points.stored[0]))

    @cached_property
    def points(self) -> Points:
        return Points(self.data.stored(), self.data.scales, self.ball)

    @cached_property
    def cloud(self) -> Array:
        """The points for heuristics: centred, and of size about 1."""
        return lloyd.normalized(self.points.differences(slice(None), np.array([0])).mid)

    @cached_property
    def vector(self) -> Ball:
        return self.ball.exact(np.ones(self.data.rows))

    @cached_property
    def _centred(self) -> Ball:
        return Centred(self.points, np.zeros(self.data.rows, dtype=np.int64)).residuals

    @cached_property
    def _scatter(self) -> Ball:
        return self._centred.T @ self._centred

    def linear_objective(self) -> tuple[Ball, Operand]:
        stored = self.points.stored
        origin = stored[0] + (stored - stored[0]).mean(axis=0)  # any vector will do, as Z 1 = 1
        gram = self.ball.gram(stored, origin, self.data.scales, wide=True)
        return gram, -gram.trace()

    def cost_of(self, labels: Array) -> Ball:
        return Centred(self.points, labels).sum_of_squares()

    def subset_costs(self) -> Ball:
        """A cluster costs the sum of its pairs' squared distances over its size."""
        rows = np.arange(self.data.rows)
        steps = (self.points.differences(rows, rows[[row]]) for row in rows)
        squares = self.ball.concatenate([(step * step).sum(axis=1)[None, :] for step in steps])
        sizes = np.bitwise_count(np.arange(1, 1 << len(rows)))
        return enumeration.pair_sums(squares, across=False)[1:] / sizes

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
        polished = [descend(labels, partial(lloyd.single_moves, cloud)) for labels in settled[:POLISHED]]
        return min(polished, key=lambda found: found[0])[1]

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.BOUND and "roots" in witness:
            if relaxation == "spectral":
                raise UnprovedError("these multipliers need Z >= 0, which `spectral` does not ask")
            labels = checked_labels(witness, self.data.rows, self.k)
            return Separation(Centred(self.points, labels)).bound(witness)
        if kind is Kind.BOUND and "scatter_factor" in witness:
            level, factor = float(shaped(witness, "level")), witness["scatter_factor"]
            return self._scatter.trace() - fantope_bound(self._scatter, self._axes, level, factor)
        if kind is Kind.RELAXED and "axes" in witness and relaxation == "spectral":
            axes = self.ball.exact(shaped(witness, "axes", self.data.cols, self._axes))
            return self._scatter.trace() - captured(self._scatter, axes)  # the optimal Z does no worse
        if kind is Kind.EXHAUSTIVE and "pieces" in witness:
            if shaped(witness, "pieces", self.data.rows).dtype.kind not in "iu":
                raise UnprovedError("the pieces are not numbered by whole numbers, so they may overlap")
            return pieces.bound(witness, self._restricted, self.ball)
        return super().evaluate(kind, relaxation, witness)

    def _restricted(self, chosen: Array) -> "KMeans":
        if chosen.sum() < self.k:
            raise UnprovedError("a piece has fewer than k points")
        data = Dataset(self.points.stored[chosen], scales=self.data.scales)
        return KMeans(data, ClusteringParameters(k=self.k), self.ball)

    @property
    def _axes(self) -> int:
        return min(self.k - 1, self.data.cols)

    def shortcut(self, session: Session) -> bool:
        spectral = session.route.relaxation == "spectral"
        if not spectral and self._prove_separated(session):
            return True
        if self.data.cols > min(self.data.rows, MOST_ORDER) or (
            not spectral and self.data.rows <= ALWAYS_TRIED
        ):
            return False
        with session.timed():
            axes = leading_vectors(self._scatter.mid, self._axes)
        candidates = levels_and_factors(self._scatter, self._axes, axes)
        submit_first(
            session, Kind.BOUND, ({"level": np.array(t), "scatter_factor": g} for t, g in candidates)
        )
        if not spectral:
            return False
        projected, seconds = self.cloud @ axes, TIME_SHARE * session.remaining()
        centres = lloyd.centroids(self.cloud, lloyd.best_of(projected, self.k, 1, session.rng, seconds))
        (labels,) = lloyd.settle(self.cloud, centres[None], time.perf_counter() + seconds)
        session.submit(Kind.POINT, {"labels": labels})
        session.read(scale=float(np.linalg.norm(self._scatter.mid, 2)))
        return self.solved_by(session, Kind.RELAXED, {"axes": axes})

    def make_do(self, session: Session) -> None:
        if session.route.relaxation == "spectral":
            return
        labels = self.guess(session)
        session.submit(Kind.POINT, {"labels": labels})
        if self._pieces is None and (dealt := pieces.deal(self.cloud, labels)) is not None:
            self._pieces = pieces.solve_pieces(session, dealt, self._restricted)
        if self._pieces is not None:
            session.submit(Kind.EXHAUSTIVE, self._pieces)

    def _prove_separated(self, session: Session) -> bool:
        with session.timed():
            found = next(self._separations(session), None)
        if found is None or session.submit(Kind.BOUND, found) is None:
            return False
        return self.solved_by(session, Kind.POINT, {"labels": found["labels"]})

    def _separations(self, session: Session) -> Iterator[Arrays]:
        """Yield multipliers for those of a few likely clusterings that have any."""
        for labels in self._likely(session):
            if (witness := Separation(Centred(self.points, labels)).witness()) is not None:
                yield {"labels": labels, **witness}

    def _likely(self, session: Session) -> Iterator[Array]:
        if self.given is not None:
            yield self.given
        deadline = time.perf_counter() + TIME_SHARE * session.remaining()
        yield from lloyd.settle(self.cloud, lloyd.farthest_first(self.cloud, self.k)[None], deadline)
        yield self.guess(session)

    def positions(self) -> Array:
        return self.data.dense()

    def describe(self, witness: Arrays) -> dict[str, Any]:
        import pandas as pd

        centres = lloyd.centroids(self.data.dense(), self.named(witness))
        frame = pd.DataFrame(centres, columns=list(self.data.column_names) or None).rename_axis("cluster")
        return {**super().describe(witness), "centres": frame}
