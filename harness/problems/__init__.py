"""Problems: objective, relaxations, rounding, and exact and heuristic routes."""

from typing import TYPE_CHECKING, Any

from harness.registry import Registry

if TYPE_CHECKING:
    from harness.problems.protocol import Problem
    from harness.problems.statement import Statement

PROBLEMS: "Registry[type[Problem[Any]]]" = Registry(
    "problem",
    {
        "pca": "harness.problems.pca:Pca",
        "kmeans": "harness.problems.clustering.kmeans:KMeans",
        "spectral_clustering": "harness.problems.clustering.spectral:SpectralClustering",
        "sparse_pca": "harness.problems.sparse.pca:SparsePca",
        "sparse_subspace": "harness.problems.sparse.subspace:SparseSubspace",
        "ica": "harness.problems.ica:Ica",
        "lp": "harness.problems.duality.programs:LinearProgram",
        "qp": "harness.problems.duality.programs:QuadraticProgram",
        "svm": "harness.problems.duality.svm.problem:Svm",
        "histogram": "harness.problems.duality.histogram.problem:Histogram",
    },
)

# What `verify` loads of each built-in problem: no search, and no pydantic.
STATEMENTS: "Registry[type[Statement[Any]]]" = Registry(
    "problem",
    {
        "pca": "harness.problems.pca:Pca",
        "kmeans": "harness.problems.clustering.kmeans:KMeans",
        "spectral_clustering": "harness.problems.clustering.spectral:SpectralClustering",
        "sparse_pca": "harness.problems.sparse.pca:SparsePca",
        "sparse_subspace": "harness.problems.sparse.subspace:SparseSubspace",
        "ica": "harness.problems.ica:Ica",
        "lp": "harness.problems.duality.programs:LinearProgram",
        "qp": "harness.problems.duality.programs:QuadraticProgram",
        "svm": "harness.problems.duality.svm.statement:SvmStatement",
        "histogram": "harness.problems.duality.histogram.statement:HistogramStatement",
    },
)
