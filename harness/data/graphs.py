"""Undirected graphs as symmetric sparse matrices. A self-loop's weight stands once on the diagonal."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.wording import counted, quoted
from harness.errors import InputError

ASYMMETRY = 1e-12  # relative: what rounding may leave in a computed kernel, or in NumPy's corrcoef
COARSE_ASYMMETRY = "asymmetry"  # in `extras`: the same for a square matrix given in a type such as float32


def is_symmetric(data: Dataset) -> bool:
    """Whether a square matrix is symmetric but for rounding, relative to its largest entry."""
    tolerance = data.extras.get(COARSE_ASYMMETRY, ASYMMETRY)
    return bool(abs(data.matrix - data.matrix.T).max() <= tolerance * abs(data.matrix).max())


def as_graph(data: Dataset, cure: str = "") -> Dataset:
    """Take a symmetric matrix as a graph's weights, of either sign. `cure` ends the error for any other."""
    from scipy.sparse import csr_array

    if data.means is not None or data.scales is not None:
        raise InputError("a graph's weights cannot be centred or standardised", key="preprocess")
    if data.layout is Layout.PROGRAM or data.rows != data.cols or not is_symmetric(data):
        message = f"{data.name} is not a symmetric square matrix; give the weights of an undirected graph"
        raise InputError(message + cure, key="data")
    matrix = csr_array(data.matrix)
    notes = [] if data.layout is Layout.GRAPH else ["taken as the weights of a graph's edges"]
    if (matrix != matrix.T).nnz:
        matrix = matrix / 2 + matrix.T / 2
        notes.append("the weights and their transpose differ by rounding, and were averaged")
    matrix = csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    return replace(data, matrix=matrix, layout=Layout.GRAPH, notes=(*data.notes, *notes))


def karate() -> Dataset:
    """Zachary's karate club, unweighted; the two clubs that it split into are planted."""
    import networkx as nx

    club = nx.karate_club_graph()
    sides = np.array([side != "Mr. Hi" for _, side in club.nodes(data="club")], dtype=np.int64)
    return replace(from_networkx(club, weight=None), extras={"planted": sides})


def from_networkx(graph: Any, weight: str | None = "weight") -> Dataset:
    """Take nodes in the graph's order. An edge without a weight counts 1, and parallel edges add up."""
    if len(graph) == 0:
        raise InputError("the graph has no nodes", key="data")
    position = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(position[source], position[target]) for source, target, _ in edges], dtype=np.int64)
    weights = np.array([_weight(source, target, values.get(weight, 1.0)) for source, target, values in edges])
    return from_edges(ends.reshape(-1, 2), weights, list(map(str, graph)), directed=graph.is_directed())


def _weight(source: Any, target: Any, given: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(float(given)):
            return float(given)
    edge = f"the edge between {quoted(source)} and {quoted(target)}"
    raise InputError(f"{edge} has the weight {quoted(given)}; it must be a finite number", key="data")


def from_edges(ends: Array, weights: Array, names: Sequence[str], *, directed: bool = False) -> Dataset:
    """`ends` has a row for each edge, with the positions of its two nodes among the `names`."""
    from scipy.sparse import csr_array, triu

    left, right = ends.T if directed else np.sort(ends).T
    matrix = csr_array((weights, (left, right)), shape=(len(names), len(names)))
    matrix = matrix if directed else csr_array(matrix + triu(matrix, 1).T)
    matrix.eliminate_zeros()
    if (matrix != matrix.T).nnz:
        cure = "make it undirected first, as with networkx's `to_undirected`"
        raise InputError(f"the graph is directed, and not every edge has an equal one back; {cure}", "data")
    loops = int(np.count_nonzero(matrix.diagonal()))
    edges = counted((matrix.nnz + loops) // 2, "edge" if (matrix.data == 1).all() else "weighted edge")
    note = f"{counted(len(names), 'node')}, {edges}" + (f", {counted(loops, 'self-loop')}" if loops else "")
    return Dataset(matrix, Layout.GRAPH, row_names=tuple(names), notes=(note,))
