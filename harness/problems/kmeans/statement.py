"""k-means: the least sum of squared distances from the points to their clusters' centroids.

With G = XX' the sum is tr G - <G, Z>, wherever the origin lies. The rung `spectral` has a closed form: the
trace of the scatter matrix less its k - 1 largest eigenvalues.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite, dual_bound, fantope_bound
from harness.problems.clustering import enumeration
from harness.problems.clustering.statement import ClusteringStatement, checked_labels
from harness.problems.kmeans.points import Centred, Points
from harness.problems.kmeans.separation import Separation
from harness.problems.magnitude import require_representable
from harness.problems.statement import Case, Division, Rule, shaped
from harness.proof.tree import Kind, Method

MOST_ENTRIES = 2**25  # of the table: its offsets and their error bounds take about ten copies


class KMeansStatement(ClusteringStatement):
    name = "kmeans"
    items = "points"

    _latest: Centred | None = None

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
    def vector(self) -> Ball:
        return self.ball.exact(np.ones(self.data.rows))

    @cached_property
    def _centred(self) -> Ball:
        return Centred(self.points, np.zeros(self.data.rows, dtype=np.int64)).residuals

    @cached_property
    def scatter(self) -> Ball:
        return self._centred.T @ self._centred

    def linear_objective(self) -> tuple[Ball, Operand]:
        stored = self.points.stored
        origin = stored[0] + (stored - stored[0]).mean(axis=0)  # any vector will do, as Z 1 = 1
        gram = self.ball.gram(stored, origin, self.data.scales, wide=True)
        return gram, -gram.trace()

    def cost_of(self, labels: Array) -> Ball:
        return self.centred(labels).sum_of_squares

    def centred(self, labels: Array) -> Centred:
        """The latest clustering is kept, since a point and its bound are often about the same one."""
        latest = self._latest
        if latest is None or not np.array_equal(latest.labels, labels):
            self._latest = latest = None  # frees its memory first
            self._latest = latest = Centred(self.points, labels.copy())
        return latest

    def subset_costs(self) -> Ball:
        """A cluster costs the sum of its pairs' squared distances over its size."""
        rows = np.arange(self.data.rows)
        steps = (self.points.differences(rows, rows[[row]]) for row in rows)
        squares = self.ball.concatenate([(step * step).sum(axis=1)[None, :] for step in steps])
        sizes = np.bitwise_count(np.arange(1, 1 << len(rows)))
        return enumeration.pair_sums(squares, across=False)[1:] / sizes

    @property
    def free_axes(self) -> int:
        """The dimension that k centroids span."""
        return min(self.k - 1, self.data.cols)

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        return {
            **super().rules(),
            (Kind.BOUND, "scatter"): self._scatter_bound,
            (Kind.RELAXED, "axes"): self._beyond_axes,
            (Kind.BOUND, "separation"): self._separation_bound,
            (Kind.BOUND, "contracted"): self._contracted_bound,
            (Kind.RELAXED, "groups"): self._by_groups,
            (Kind.EXHAUSTIVE, "pieces"): self._pieces,
        }

    def _scatter_bound(self, relaxation: str, witness: Arrays) -> Ball:
        """Bound the rung `spectral`, and so the others."""
        level, factor = float(shaped(witness, "level")), witness["scatter_factor"]
        return self.scatter.trace() - fantope_bound(self.scatter, self.free_axes, level, factor)

    def _beyond_axes(self, relaxation: str, witness: Arrays) -> Ball:
        """Return |X - XVV'|^2 for the centred X. XVV' has rank below k, so the optimal Z does no worse."""
        if relaxation != "spectral":
            raise UnprovedError("axes give a point of `spectral` alone")
        axes = shaped(witness, "axes", self.data.cols, self.free_axes)
        if self.free_axes == self.data.cols:
            return self.ball.exact(0.0)
        residuals = self._centred - (self._centred @ axes) @ axes.T
        return (residuals * residuals).sum()

    def _separation_bound(self, relaxation: str, witness: Arrays) -> Ball:
        _require_nonnegative(relaxation)
        labels = checked_labels(witness, self.data.rows, self.k)
        return Separation(self.centred(labels)).bound(witness)

    def _contracted_bound(self, relaxation: str, witness: Arrays) -> Ball:
        return -dual_bound(self.contracted_form(relaxation, witness), witness)

    def contracted_form(self, relaxation: str, witness: Arrays) -> Semidefinite:
        """Return the rung on points whose far groups have moved closer, where no digits cancel.

        The objective is <D, Z> / 2 for the squared distances D. With Z >= 0, a smaller D bounds it.
        """
        _require_nonnegative(relaxation)
        points = self.points.contracted(float(shaped(witness, "stretch")))
        points = points - points.sum(axis=0) / self.data.rows
        gram = points @ points.T
        return replace(self.form_of(relaxation, witness), cost=gram, offset=-gram.trace())

    def reduced(self, witness: Arrays) -> tuple[Semidefinite, Ball]:
        if "stretch" not in witness:
            return super().reduced(witness)
        return self.pairs.reduced(self.contracted_form("sdp", witness), self.vector)

    def _by_groups(self, relaxation: str, witness: Arrays) -> Ball:
        """Return the value of a Z that is zero between `groups`, and in each a point of its own rung."""
        groups, rows = shaped(witness, "groups", self.data.rows), self.data.rows
        total, clusters = self.ball.exact(0.0), 0
        for group in np.unique(groups):
            block = shaped(witness, "relaxed", rows, rows)[np.ix_(groups == group, groups == group)]
            piece = self.restricted(groups == group, round(float(block.trace())))
            clusters += piece.k
            if piece.only_labels is None:
                total = total + piece.evaluate(Kind.RELAXED, relaxation, {"relaxed": block})
            else:
                total = total + piece.cost_of(piece.only_labels)
        if clusters != self.k:
            raise UnprovedError(f"the groups have {clusters} clusters, not {self.k}")
        return total

    def _pieces(self, relaxation: str, witness: Arrays) -> Division:
        """A clustering clusters each of some disjoint pieces, whose own centroids fit them at least as well.

        So the optimum is at least the sum of the pieces' optima. A point numbered below 0 is in no piece.
        Within a piece, the points stand in the order of their `ranks`, if there are any.
        """
        pieces = shaped(witness, "pieces", self.data.rows)
        if pieces.dtype.kind not in "iu" or pieces.max() < 0:
            raise UnprovedError("the pieces are not numbered by whole numbers from 0")
        ranks = shaped(witness, "ranks", self.data.rows) if "ranks" in witness else np.zeros(len(pieces))
        cases = {
            str(number): Case(self.restricted(own, self.k))
            for number, own in members_of(pieces, ranks).items()
        }
        return Division(Method.SUM, cases)

    def restricted(self, chosen: Array, k: int) -> Self:
        """Return the problem of k clusters on some of the points."""
        data = Dataset(self.points.stored[chosen], scales=self.data.scales)
        if not 1 <= k <= data.rows:
            raise UnprovedError("a piece has fewer than k points, or no cluster")
        piece = type(self)(data, self.parameters, self.ball)
        piece.k = k
        return piece


def members_of(pieces: Array, ranks: Array) -> dict[int, Array]:
    """Return the points of each piece, by rank."""
    order = np.lexsort((ranks, pieces))
    numbers, starts = np.unique(pieces[order], return_index=True)
    return {
        int(number): own
        for number, own in zip(numbers, np.split(order, starts[1:]), strict=True)
        if number >= 0
    }


def _require_nonnegative(relaxation: str) -> None:
    if relaxation == "spectral":
        raise UnprovedError("this bound needs Z >= 0, which `spectral` does not ask")
