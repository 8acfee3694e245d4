"""From a table to the graph that claims are about."""

from typing import Literal

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.graphs import as_graph, is_symmetric
from harness.data.readers.edges import END_TITLES
from harness.errors import InputError

Affinity = Literal["neighbors", "rbf", "precomputed"]

DEFAULT_NEIGHBORS = 10
TIED = 1e-9  # distances this close, relatively, are equal
MOST_ENTRIES = 2**25  # of a graph made from points, and of the points


def graph_of(data: Dataset, affinity: Affinity | None, neighbors: int | None, gamma: float | None) -> Dataset:
    """Take the data as a graph if it is one or looks like one, and else join its rows."""
    if data.layout is Layout.PROGRAM:
        raise InputError(f"{data.name} is a program, not points or a graph", key="data")
    if affinity is None and (neighbors is not None or gamma is not None):
        affinity = "neighbors" if gamma is None else "rbf"
    for key, value, owner in (("neighbors", neighbors, "neighbors"), ("gamma", gamma, "rbf")):
        if value is not None and affinity != owner:
            raise InputError(f"`{key}` belongs to `affinity: {owner}`, not to `{affinity}`", key=key)
    if affinity == "precomputed" or (affinity is None and _looks_like_graph(data)):
        return as_graph(data, cure=", or set `affinity` if its rows are points")
    if data.layout is not Layout.TABLE:
        raise InputError(f"{data.name} is a graph already; leave `affinity` and its keys out", key="affinity")
    if affinity is None and _has_edge_titles(data):
        cure = "say `format: edgelist`, or set `affinity` if its rows are points"
        raise InputError(f"the columns of {data.name} are titled as those of an edge list; {cure}", "data")
    _require_few(data.rows * data.cols, f"{data.name} has", "use fewer rows or columns")
    points = data.dense()
    unit = power_of_two(float(np.abs(points / 2 - points[0] / 2).max()))
    origin = np.clip(0.0, points.min(axis=0), points.max(axis=0))  # no point loses digits to a far one
    shifted = points / unit - origin / unit
    matrix, note = _rbf(shifted, gamma, unit) if affinity == "rbf" else _nearest(shifted, neighbors)
    extras, notes = {**data.extras, "points": points}, (*data.notes, note)
    return Dataset(matrix, Layout.GRAPH, extras=extras, row_names=data.row_names, notes=notes, name=data.name)


def _looks_like_graph(data: Dataset) -> bool:
    """Whether it was meant as one: square and sparse, or square, nonnegative, and symmetric or hollow."""
    matrix = data.matrix
    if data.layout is not Layout.TABLE:
        return True
    if data.rows != data.cols or data.means is not None or data.scales is not None:
        return False
    if not isinstance(matrix, np.ndarray):
        return True
    return bool(is_symmetric(data) or (matrix.min() >= 0 and not matrix.diagonal().any()))


def _has_edge_titles(data: Dataset) -> bool:
    """Columns of names are dropped from a table, so `weight` may be all that is left of an edge list."""
    titles = [title.casefold() for title in data.column_names]
    return titles == ["weight"] or (len(titles) in (2, 3) and all(map(END_TITLES.fullmatch, titles[:2])))


def _nearest(points: Array, neighbors: int | None) -> tuple[Sparse, str]:
    """Join two points, with weight 1, if either is among the other's nearest.

    Ties are all joined, so that neither the order of the rows nor the units decide.
    """
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    rows, tree = len(points), KDTree(points)
    if neighbors is not None and neighbors >= rows:
        raise InputError(f"`neighbors` is {neighbors}, but a point has only {rows - 1} others", "neighbors")
    count = min(DEFAULT_NEIGHBORS, max(rows // 3, 1), rows - 1) if neighbors is None else neighbors
    _require_few(rows * count, "the graph would have", "lower `neighbors`")
    distances, nearest = tree.query(points, k=range(1, count + 3))
    radii = distances[:, count] * (1 + TIED)
    tied = distances[:, -1] <= radii
    lengths = np.full(rows, count + 1)
    lengths[tied] = tree.query_ball_point(points[tied], radii[tied], return_length=True)
    _require_few(int(lengths.sum()), "with its ties the graph would have", "remove duplicate points")
    ties = tree.query_ball_point(points[tied], radii[tied])
    left = np.concatenate([np.repeat(np.flatnonzero(among), lengths[among]) for among in (~tied, tied)])
    right = np.concatenate([nearest[~tied, :-1].ravel(), *ties])
    left, right = left[left != right], right[left != right]
    matrix = csr_array((np.ones(len(left)), (left, right)), shape=(rows, rows))
    return csr_array(matrix.maximum(matrix.T)), f"each point joined to its {count} nearest"


def _rbf(points: Array, gamma: float | None, unit: float) -> tuple[Sparse, str]:
    """Join distinct rows with weight exp(-gamma |x - y|^2). `points` are in multiples of `unit`."""
    from scipy.sparse import csr_array
    from scipy.spatial.distance import pdist, squareform

    _require_few(len(points) ** 2, "the graph would have", "use `affinity: neighbors`")
    squares = pdist(points, "sqeuclidean")
    with np.errstate(over="ignore", under="ignore"):
        if gamma is None:
            exponents = squares / (np.median(squares[squares > 0]) if squares.any() else 1.0)
        else:
            exponents = squares * unit * gamma * unit
        weights = np.exp(-exponents)
    rate = "one over the median squared distance" if gamma is None else f"{gamma:g}"
    return csr_array(squareform(weights)), f"RBF weights, with gamma {rate}"


def _require_few(entries: int, subject: str, cure: str) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(f"{subject} {entries:,} entries, and the limit is {MOST_ENTRIES:,}; {cure}", "data")
