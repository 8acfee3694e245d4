"""Spectral clustering: the least sum, over the clusters S of a graph, of cut(S) / size(S) or cut(S) / vol(S).

The ratio cut is <L, Z> for the Laplacian L, with u = 1. The normalised cut is <D^-1/2 L D^-1/2, Z>, with
u = sqrt(d). A node's degree d is its row's sum, so a self-loop adds to a volume once and is never cut.
"""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from harness.arithmetic.ball import Ball, Operand
from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.wording import listed, quoted
from harness.errors import InputError
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum, leading_vectors
from harness.problems.clustering import enumeration, lloyd
from harness.problems.clustering.affinity import Affinity, graph_of
from harness.problems.clustering.graph import Graph
from harness.problems.clustering.labels import descend
from harness.problems.clustering.ladder import Clustering, ClusteringParameters
from harness.problems.magnitude import require_representable
from harness.problems.session import Session
from harness.proof.evidence import Role, Route

ROUNDING_RESTARTS = 10


class SpectralParameters(ClusteringParameters):
    cut: Literal["ratio", "normalized"] = Field(
        "ratio", description="Divide a cluster's cut by its size (`ratio`) or by its volume (`normalized`)."
    )
    affinity: Affinity | None = Field(
        None, description="How points become a graph; by default `neighbors`, unless the data is a graph."
    )
    neighbors: PositiveInt | None = Field(None, description="The nearest points that each is joined to.")
    gamma: PositiveFloat | None = Field(None, description="The weights of `rbf` are exp(-gamma |x - y|^2).")


class SpectralClustering(Clustering[SpectralParameters]):
    name = "spectral_clustering"
    parameter_model = SpectralParameters
    layout = Layout.GRAPH
    imports = ("scipy.sparse.csgraph", "scipy.linalg")
    heuristic = Route("classical", Role.HEURISTIC, method="embedding")
    items = "nodes"
    topic = "spectral clustering"

    @classmethod
    def prepare(cls, data: Dataset, parameters: SpectralParameters) -> Dataset:
        return graph_of(
            super().prepare(data, parameters), parameters.affinity, parameters.neighbors, parameters.gamma
        )

    @property
    def normalized(self) -> bool:
        return self.parameters.cut == "normalized"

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
    def graph(self) -> Graph:
        return Graph(self.data.matrix, normalized=self.normalized)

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

    @cached_property
    def _components(self) -> Array:
        from scipy.sparse.csgraph import connected_components

        return np.asarray(connected_components(self.data.matrix, directed=False)[1], dtype=np.int64)

    def free_labels(self) -> Array | None:
        return np.minimum(self._components, self.k - 1) if self._components.max() + 1 >= self.k else None

    def guess(self, session: Session) -> Array:
        """Classical spectral clustering: k-means on the lowest eigenvectors."""
        if self.obvious_labels is not None:
            return self.obvious_labels
        embedding = lloyd.normalized(self.graph.embedding(self.k, self._components, session.rng))
        return lloyd.best_of(
            embedding, self.k, self.parameters.restarts, session.rng, session.remaining() / 2
        )

    def rounded(self, relaxed: Spectrum, rng: np.random.Generator) -> Array:
        """Run k-means on the leading eigenvectors of Z, then move single nodes."""
        leading = slice(2 * self.k)
        embedding = relaxed.vectors[:, leading] * relaxed.values[leading] / self.vector.mid[:, None]
        starts = lloyd.local_optima(lloyd.normalized(embedding), self.k, ROUNDING_RESTARTS, rng)
        polished = [descend(labels, self.graph.single_moves) for labels in starts]
        return min(polished, key=lambda found: found[0])[1]

    def shortcut(self, session: Session) -> bool:
        """Solve `spectral` by the k lowest eigenvectors: u is among them, so it needs no multiplier."""
        if session.route.relaxation != "spectral" or self.obstacle(session):
            return False
        form = self.build(session, "spectral")
        with session.timed():
            unit = self.vector.mid / np.sqrt(form.order)
            basis = leading_vectors(form.cost.mid + form.cost_norm * np.outer(unit, unit), self.k)
            solution = Solution(Claim.OPTIMAL, basis @ basis.T, (np.zeros(form.order),))
        self.examine(session, form, solution)
        return True

    def positions(self) -> Array | None:
        return self.data.extras.get("points")
