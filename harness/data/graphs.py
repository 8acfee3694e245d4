"""Undirected graphs as symmetric sparse matrices. A self-loop's weight stands once on the diagonal."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.memory import require_room
from harness.data.readers.edges import Edges, parse_edges
from harness.data.readers.streams import text_lines
from harness.data.wording import counted, quoted
from harness.errors import InputError

WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}", re.ASCII)
ASYMMETRY = 1e-12  # of the largest weight: what rounding may leave in a computed kernel


def is_symmetric(matrix: Array | Sparse) -> bool:
    """Whether a square matrix is symmetric but for rounding."""
    return bool(abs(matrix - matrix.T).max() <= ASYMMETRY * abs(matrix).max())


def as_graph(data: Dataset, cure: str = "") -> Dataset:
    """Take a symmetric matrix as a graph's weights, of either sign. `cure` ends the error for any other."""
    from scipy.sparse import csr_array

    if data.means is not None or data.scales is not None:
        raise InputError("a graph's weights cannot be centred or standardised", key="preprocess")
    if data.layout is Layout.PROGRAM or data.rows != data.cols or not is_symmetric(data.matrix):
        message = f"{data.name} is not a symmetric square matrix; give the weights of an undirected graph"
        raise InputError(message + cure, key="data")
    matrix = csr_array(data.matrix)
    matrix = csr_array(matrix.maximum(matrix.T))
    matrix.eliminate_zeros()
    notes = () if data.layout is Layout.GRAPH else ("taken as the weights of a graph's edges",)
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
    left, right = (np.array([position[edge[end]] for edge in edges], dtype=np.int64) for end in (0, 1))
    weights = np.array([_weight(source, target, attributes, weight) for source, target, attributes in edges])
    matrix = _matrix(left, right, weights, len(graph), mirrored=not graph.is_directed())
    if (matrix != matrix.T).nnz:
        cure = "make it undirected first, as with networkx's `to_undirected`"
        raise InputError(f"the graph is directed, and not every edge has an equal one back; {cure}", "data")
    return _graph(matrix, [str(node) for node in graph])


def read_gml(path: Path, *, encoding: str | None = None) -> Dataset:
    """Graph Modelling Language. An edge's weight is its `weight` or, if none has one, its `value`."""
    import networkx as nx

    graph = nx.parse_gml(text_lines(path, encoding), label=None)
    weighted = any("weight" in attributes for *_, attributes in graph.edges(data=True))
    names = tuple(str(node if label is None else label) for node, label in graph.nodes(data="label"))
    return replace(from_networkx(graph, "weight" if weighted else "value"), row_names=names)


def read_edgelist(path: Path, *, header: bool | None = None, encoding: str | None = None) -> Dataset:
    """Lines of `node node` or `node node weight`. An edge that is listed again counts once.

    Nodes are sorted if all are whole numbers, and else stand in the order in which they first appear.
    """
    edges = parse_edges(text_lines(path, encoding), header)
    ends, names = _numbered(edges)
    low, high, weights = ends.min(axis=1), ends.max(axis=1), np.array(edges.weights)
    _, first, same = np.unique(low * len(names) + high, return_index=True, return_inverse=True)
    for later in np.flatnonzero(weights != weights[first[same]])[:1]:
        raise InputError(
            f"lines {edges.lines[first[same[later]]]} and {edges.lines[later]} give the edge between "
            f"{quoted(names[low[later]])} and {quoted(names[high[later]])} different weights; "
            "the graph must be undirected, with one weight for each edge"
        )
    graph = _graph(_matrix(low[first], high[first], weights[first], len(names)), names)
    repeats = len(weights) - len(first)
    repeated = [f"{counted(repeats, 'repeated edge')} counted once"] if repeats else []
    return replace(graph, notes=(*graph.notes, *edges.notes, *repeated, *_lookalikes(names)))


def _lookalikes(names: Sequence[str]) -> list[str]:
    """Return a note on the first two names that differ only in case, width or a final full stop."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            return [f"{quoted(other)} and {quoted(name)} taken as different nodes"]
    return []


def _numbered(edges: Edges) -> tuple[Array, list[str]]:
    """Return the two nodes of each edge by position, and the nodes' names."""
    names = list(dict.fromkeys(edges.ends))
    if not all(map(WHOLE_NUMBER.fullmatch, names)):
        position = {name: index for index, name in enumerate(names)}
        return np.array([position[end] for end in edges.ends]).reshape(-1, 2), names
    ends = np.array(list(map(int, edges.ends)), dtype=np.int64)
    nodes = np.unique(ends)
    if edges.nodes is not None:
        require_room(edges.nodes, 16)  # the nodes' names
        nodes = np.arange(edges.nodes) + (0 if len(nodes) and nodes[0] == 0 else 1)
        if not np.isin(ends, nodes).all():
            raise InputError(f"its first line announces {edges.nodes} nodes, but the edges name others")
    return np.searchsorted(nodes, ends).reshape(-1, 2), list(map(str, nodes.tolist()))


def _weight(source: Any, target: Any, attributes: dict[Any, Any], key: str | None) -> float:
    given = attributes.get(key, 1.0)
    try:
        weight = float(given)
    except (TypeError, ValueError):
        weight = math.nan
    if not math.isfinite(weight):
        edge = f"the edge between {quoted(source)} and {quoted(target)}"
        raise InputError(f"{edge} has the weight {quoted(given)}; it must be a finite number", key="data")
    return weight


def _matrix(left: Array, right: Array, weights: Array, order: int, *, mirrored: bool = True) -> Sparse:
    from scipy.sparse import csr_array, triu

    if mirrored:
        left, right = np.minimum(left, right), np.maximum(left, right)
    matrix = csr_array((weights.astype(np.float64), (left, right)), shape=(order, order))
    matrix.eliminate_zeros()
    return csr_array(matrix + triu(matrix, 1).T) if mirrored else matrix


def _graph(matrix: Sparse, names: Sequence[str]) -> Dataset:
    loops = int(np.count_nonzero(matrix.diagonal()))
    edges = counted((matrix.nnz + loops) // 2, "edge" if (matrix.data == 1).all() else "weighted edge")
    note = f"{counted(len(names), 'node')}, {edges}" + (f", {counted(loops, 'self-loop')}" if loops else "")
    return Dataset(matrix, Layout.GRAPH, row_names=tuple(names), notes=(note,))
