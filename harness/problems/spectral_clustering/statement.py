"""Spectral clustering: the least sum, over the clusters S of a graph, of cut(S) / size(S) or cut(S) / vol(S).

The ratio cut is <L, Z> for the Laplacian L, with u = 1. The normalised cut is <D^-1/2 L D^-1/2, Z>, with
u = sqrt(d). A node's degree d is its row's sum, so a self-loop adds to a volume once and is never cut.
"""

from functools import cached_property

import numpy as np

from harness.arithmetic.ball import Ball, Operand
from harness.arrays import Array, Sparse
from harness.data.dataset import Layout
from harness.data.wording import listed, quoted
from harness.errors import InputError
from harness.problems.clustering import enumeration
from harness.problems.clustering.statement import ClusteringStatement
from harness.problems.magnitude import require_representable


class SpectralStatement(ClusteringStatement):
    name = "spectral_clustering"
    layout = Layout.GRAPH
    requirements = {  # noqa: RUF012
        **ClusteringStatement.requirements,
        "cut": lambda value: value in ("ratio", "normalized"),
    }
    items = "nodes"

    @property
    def normalized(self) -> bool:
        return bool(self.parameters.cut == "normalized")

    def validate(self) -> None:
        data = self.data
        if data.layout is not Layout.GRAPH or isinstance(data.matrix, np.ndarray):
            raise InputError(f"{data.name} is not a graph", key="data")
        super().validate()
        if (negative := self._edges.data < 0).any():
            ends = (self._node(side[negative.argmax()]) for side in self._edges.coords)
            message = f"{data.name} has a negative weight between the nodes {' and '.join(ends)}"
            raise InputError(f"{message}; cuts need weights >= 0, and points need `affinity`", key="data")
        require_representable(data)
        if self.normalized and len(isolated := np.flatnonzero(data.matrix.sum(axis=1) == 0)):
            names = listed([self._node(node) for node in isolated.tolist()])
            raise InputError(
                f"{data.name} has nodes with no edges ({names}), "
                "for which the normalised cut is 0 / 0; remove them or use `cut: ratio`",
                key="cut",
            )

    def _node(self, index: int) -> str:
        return quoted(self.data.row_names[index]) if self.data.row_names else str(index + 1)

    @cached_property
    def _edges(self) -> Sparse:
        weights: Sparse = self.data.matrix
        return weights.tocoo()

    @cached_property
    def masses(self) -> Ball:
        """What each node adds to its cluster's divisor."""
        if not self.normalized:
            return self.ball.exact(np.ones(self.data.rows))
        return self.ball.exact(self._edges.data).accumulate(self._edges.row, self.data.rows)

    @cached_property
    def vector(self) -> Ball:
        return (self.masses / self.masses.sum() * self.data.rows).sqrt() if self.normalized else self.masses

    def _links(self) -> Ball:
        return self.ball.exact(self.data.stored() * ~np.eye(self.data.rows, dtype=bool))

    def linear_objective(self) -> tuple[Ball, Operand]:
        links = self._links()
        cost = links - links.sum(axis=1).diagonal_matrix()
        if not self.normalized:
            return cost, 0.0
        roots = self.masses.sqrt()
        return cost / (roots[:, None] * roots[None, :]), 0.0

    def cost_of(self, labels: Array) -> Ball:
        edges = self._edges
        sources = labels[edges.row]
        crossing = sources != labels[edges.col]
        if not edges.data[crossing].any():
            return self.ball.exact(0.0)
        cuts = self.ball.exact(edges.data[crossing]).accumulate(sources[crossing], self.k)
        return (cuts / self.masses.accumulate(labels, self.k)).sum()

    def subset_costs(self) -> Ball:
        return (
            enumeration.pair_sums(self._links(), across=True)[1:] / enumeration.subset_sums(self.masses)[1:]
        )
