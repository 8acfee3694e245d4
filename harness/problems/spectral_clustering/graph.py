"""Heuristics on a graph in floating point: its spectral embedding, and moves of single nodes."""

import warnings

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array, Sparse
from harness.forms.spectrum import leading_vectors

DENSE_UP_TO = 1000
MOST_STEPS = 400
RESIDUAL = 1e-6  # of an eigenvector, for a Laplacian of norm about 1


class Graph:
    """`links` are the weights without self-loops; `masses` are what a node adds to its cluster's divisor."""

    def __init__(self, weights: Sparse, *, normalized: bool) -> None:
        from scipy.sparse import csr_array

        weights = csr_array(weights / power_of_two(float(weights.max())))
        self.masses: Array = weights.sum(axis=1) if normalized else np.ones(weights.shape[0])
        weights.data[weights.indices == np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))] = 0.0
        weights.eliminate_zeros()
        self.links, self.degrees = weights, weights.sum(axis=1)

    def embedding(self, k: int, components: Array, rng: np.random.Generator) -> Array:
        """Return the k lowest solutions of L v = lambda M v, for the masses M; there are fewer components."""
        order, roots = len(self.masses), np.sqrt(self.masses)
        if order <= max(DENSE_UP_TO, 6 * k):
            negated = (self.links.toarray() - np.diag(self.degrees)) / roots[:, None] / roots
            return np.asarray(leading_vectors(negated, k) / roots[:, None])
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import lobpcg

        scaling = diags_array(1 / roots)
        laplacian = scaling @ (diags_array(self.degrees) - self.links) @ scaling
        known = np.eye(components.max() + 1)[components] * roots[:, None]
        known /= np.linalg.norm(known, axis=0)
        start = rng.standard_normal((order, k - known.shape[1]))
        with warnings.catch_warnings(action="ignore"):  # a heuristic may stop short
            found = lobpcg(laplacian, start, Y=known, tol=RESIDUAL, maxiter=MOST_STEPS, largest=False)[1]
        return np.asarray(np.hstack([known, found]) / roots[:, None])

    def single_moves(self, labels: Array) -> tuple[float, Array]:
        """Return the objective, and its change for moving each node into each other cluster."""
        members, nodes = np.eye(labels.max() + 1)[labels], np.arange(len(labels))
        into = self.links @ members
        outside = (into * (1 - members)).sum(axis=1)
        cuts, sizes = outside @ members, self.masses @ members
        costs = cuts / sizes
        joined = (cuts + self.degrees[:, None] - 2 * into) / (sizes + self.masses[:, None])
        remaining = sizes[labels] - self.masses
        left = (cuts[labels] - outside + into[nodes, labels]) / np.where(remaining > 0, remaining, np.inf)
        return float(costs.sum()), joined - costs + (left - costs[labels])[:, None]
