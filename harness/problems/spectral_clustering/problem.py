"""Classical spectral clustering, the rounding of a relaxed cut, and the closed form of `spectral`."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from harness.arrays import Array
from harness.data.dataset import Dataset
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum, leading_vectors
from harness.problems.clustering import lloyd
from harness.problems.clustering.labels import best_descent
from harness.problems.clustering.problem import ROUNDING_RESTARTS, Clustering, ClusteringParameters
from harness.problems.session import Session
from harness.problems.spectral_clustering.affinity import Affinity, graph_of
from harness.problems.spectral_clustering.graph import Graph
from harness.problems.spectral_clustering.statement import SpectralStatement
from harness.proof.evidence import Role, Route


class SpectralParameters(ClusteringParameters):
    cut: Literal["ratio", "normalized"] = Field(
        "ratio", description="Divide a cluster's cut by its size (`ratio`) or by its volume (`normalized`)."
    )
    affinity: Affinity | None = Field(
        None, description="How points become a graph; by default `neighbors`, unless the data is a graph."
    )
    neighbors: PositiveInt | None = Field(None, description="The nearest points that each is joined to.")
    gamma: PositiveFloat | None = Field(None, description="The weights of `rbf` are exp(-gamma |x - y|^2).")


class SpectralClustering(SpectralStatement, Clustering[SpectralParameters]):
    parameter_model = SpectralParameters
    imports = ("scipy.sparse.csgraph", "scipy.linalg")
    heuristic = Route("classical", Role.HEURISTIC, method="embedding")
    topic = "spectral clustering"

    @classmethod
    def prepare(cls, data: Dataset, parameters: SpectralParameters) -> Dataset:
        return graph_of(
            super().prepare(data, parameters), parameters.affinity, parameters.neighbors, parameters.gamma
        )

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.data.matrix, normalized=self.normalized)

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
        return best_descent(starts, self.graph.single_moves)

    def has_closed_form(self, relaxation: str) -> bool:
        return relaxation == "spectral"

    def solve_in_closed_form(self, session: Session) -> None:
        """Solve `spectral` by the k lowest eigenvectors: u is among them, so it needs no multiplier."""
        if obstacle := self.obstacle(session):
            return session.decline(obstacle)
        form = self.build(session, "spectral")
        with session.timed():
            unit = self.vector.mid / np.sqrt(form.order)
            basis = leading_vectors(form.cost.mid + form.cost_norm * np.outer(unit, unit), self.k)
            solution = Solution(Claim.OPTIMAL, basis @ basis.T, (np.zeros(form.order),))
        self.examine(session, form, solution)

    def positions(self) -> Array | None:
        return self.data.extras.get("points")
