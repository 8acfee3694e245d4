"""Reading a fitted `KMeans` or `SpectralClustering`."""

from typing import Any

import numpy as np

from harness.arrays import Array, Sparse
from harness.checking.audit.fit import (
    AGREEMENT,
    Fit,
    dense,
    refuse_other_data,
    require_rows,
    rounding_of,
    row_blocks,
    sum_of_squares,
    with_labels,
)
from harness.data.dataset import Dataset, Layout
from harness.data.wording import counted
from harness.errors import InputError
from harness.proof.floating import FloatBall


def read_kmeans(model: Any, table: Dataset) -> Fit:
    """The value is the inertia about the model's own centres, which need not be its clusters' means."""
    centres, labels = dense(model.cluster_centers_), model.labels_
    require_rows(table, len(labels))
    offsets = (
        FloatBall.exact(dense(table.matrix[rows])) - centres[labels[rows]] for rows in row_blocks(table)
    )
    inertia = FloatBall.concatenate([sum_of_squares(block).reshape(1) for block in offsets]).sum()
    found, length = float(inertia.mid), float((centres**2).sum(axis=1)[labels].sum())
    shift = 4 * float(np.finfo(model.cluster_centers_.dtype).eps) * np.sqrt(length)  # of the stored centres
    rounding = rounding_of(model.cluster_centers_, table.rows + table.cols)
    cancelled = 0.0 if isinstance(table.matrix, np.ndarray) else rounding * length
    if abs(model.inertia_ - found) > rounding * found + shift * (2 * np.sqrt(found) + shift) + cancelled:
        or_else = ", in this order, or else the fit had a `sample_weight`, which cannot be audited"
        refuse_other_data(
            f"the model's inertia was {model.inertia_:.9g}, and on this data is {found:.9g}", or_else
        )
    data = with_labels(table, labels) if len(np.unique(labels)) == len(centres) else table
    return Fit("kmeans", {"k": len(centres)}, data, lambda _: inertia)


def read_spectral_clustering(model: Any, table: Dataset) -> Fit:
    """scikit-learn relaxes the normalised cut of `affinity_matrix_`, whose self-loops it ignores."""
    from scipy.sparse import csr_array, triu

    require_rows(table, len(model.labels_))
    stored = csr_array(model.affinity_matrix_, dtype=np.float64)
    if not abs(stored - csr_array(_affinities(model, table))).max() <= AGREEMENT * abs(stored).max():
        refuse_other_data(
            "it does not give the model's `affinity_matrix_`", ", or the settings have changed since"
        )
    upper = csr_array(triu(stored if (stored != stored.T).nnz == 0 else stored / 2 + stored.T / 2, 1))
    upper.eliminate_zeros()
    weights, affinity = csr_array(upper + upper.T), getattr(model.affinity, "__name__", model.affinity)
    if (upper.data < 0).any():
        raise InputError(f"`affinity` is `{affinity}`, whose weights are negative here; a cut needs none")
    if lonely := int((weights.sum(axis=1) == 0).sum()):
        cause = f"with `affinity` `{affinity}`, {counted(lonely, 'row')} of the data got no neighbour at all"
        raise InputError(f"{cause}, so the normalised cut is 0 / 0; scale the data, or lower `gamma`")
    if (count := len(np.unique(model.labels_))) != model.n_clusters:
        raise InputError(f"`n_clusters` is {model.n_clusters}, but the model's labels make {count} clusters")
    notes = (*table.notes, f"the model's own graph ({affinity}), without self-loops")
    graph = Dataset(weights, Layout.GRAPH, row_names=table.row_names, notes=notes, row_keys=table.row_keys)
    return Fit("spectral_clustering", {"k": count, "cut": "normalized"}, with_labels(graph, model.labels_))


def _affinities(model: Any, table: Dataset) -> Array | Sparse:
    """Make the graph again, as `SpectralClustering.fit` does."""
    from sklearn.metrics import pairwise_kernels
    from sklearn.neighbors import NearestNeighbors, kneighbors_graph

    matrix = table.matrix
    if model.affinity == "precomputed":
        return matrix
    if model.affinity == "nearest_neighbors":
        joined = kneighbors_graph(matrix, model.n_neighbors, include_self=True)
    elif model.affinity == "precomputed_nearest_neighbors":
        joined = NearestNeighbors(n_neighbors=model.n_neighbors, metric="precomputed").fit(matrix)
        joined = joined.kneighbors_graph(matrix)
    else:
        own = (
            {}
            if callable(model.affinity)
            else {key: getattr(model, key) for key in ("gamma", "degree", "coef0")}
        )
        return pairwise_kernels(
            matrix, metric=model.affinity, filter_params=True, **(model.kernel_params or {}) | own
        )
    return 0.5 * (joined + joined.T)
