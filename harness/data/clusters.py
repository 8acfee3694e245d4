"""Random points and graphs with planted clusters, as equal in size as `rows` allows."""

from itertools import combinations_with_replacement
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.generators import Fraction
from harness.data.memory import require_room
from harness.errors import InputError


def balls(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt = 2,
    clusters: PositiveInt = 2,
    separation: NonNegativeFloat = 4.0,
) -> Dataset:
    """Points uniform in unit balls whose centres are pairwise `separation` apart."""
    directions = rng.standard_normal((rows, cols))
    radii = rng.random(rows) ** (1 / cols) / np.linalg.norm(directions, axis=1)
    return _around_centres(directions * radii[:, None], clusters, separation)


def gaussian_mixture(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt = 2,
    clusters: PositiveInt = 2,
    separation: NonNegativeFloat = 4.0,
) -> Dataset:
    """Standard normal clouds whose centres are pairwise `separation` apart."""
    return _around_centres(rng.standard_normal((rows, cols)), clusters, separation)


def moons(
    rng: np.random.Generator, *, rows: Annotated[int, Field(ge=2)], noise: NonNegativeFloat = 0.05
) -> Dataset:
    """Two interlocking half circles of radius 1 in the plane, evenly filled, plus normal noise."""
    require_room(rows, 2)
    planted = _planted(rows, 2)
    arcs = _on_circle(np.pi * _along(planted))
    points = np.where(planted[:, None] == 0, arcs, (1.0, 0.5) - arcs)
    return Dataset(points + rng.normal(scale=noise, size=points.shape), extras={"planted": planted})


def rings(
    rng: np.random.Generator, *, rows: PositiveInt, clusters: PositiveInt = 2, noise: NonNegativeFloat = 0.05
) -> Dataset:
    """Concentric circles of radius 1, 3, 5, ... in the plane, evenly filled, plus normal noise."""
    require_room(rows, 2)
    planted = _planted(rows, clusters)
    points = _on_circle(2 * np.pi * _along(planted)) * (2 * planted + 1)[:, None]
    return Dataset(points + rng.normal(scale=noise, size=points.shape), extras={"planted": planted})


def block_model(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    clusters: PositiveInt = 2,
    inside: Fraction = 0.7,
    between: Fraction = 0.1,
) -> Dataset:
    """A graph on `rows` nodes: an edge has probability `inside` within a cluster and `between` across."""
    from scipy.sparse import csr_array

    planted = _planted(rows, clusters)
    require_room(rows, rows, nonzeros=4 * rows * rows * (between + inside / clusters))
    sizes = np.bincount(planted)
    starts, ends = np.cumsum(sizes) - sizes, []
    for first, second in combinations_with_replacement(range(clusters), 2):
        pairs = int(sizes[first]) * int(sizes[second])
        count = rng.binomial(pairs, inside if first == second else between)
        left, right = np.divmod(rng.choice(pairs, count, replace=False), sizes[second])
        ends.append(np.stack([left + starts[first], right + starts[second]]))
    left, right = np.concatenate(ends, axis=1)
    left, right = left[left < right], right[left < right]
    upper = csr_array((np.ones(len(left)), (left, right)), shape=(rows, rows))
    return Dataset(upper + upper.T, Layout.GRAPH, extras={"planted": planted})


def _planted(rows: int, clusters: int) -> Array:
    if clusters > rows:
        raise InputError(f"`clusters` is {clusters}, but there are only {rows} rows", key="clusters")
    return np.arange(rows) * clusters // rows


def _along(planted: Array) -> Array:
    """Return each row's place in its cluster, evenly spaced in (0, 1)."""
    sizes = np.bincount(planted)
    return np.asarray((np.arange(len(planted)) - (np.cumsum(sizes) - sizes)[planted] + 0.5) / sizes[planted])


def _on_circle(angles: Array) -> Array:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _around_centres(offsets: Array, clusters: int, separation: float) -> Dataset:
    rows, cols = offsets.shape
    planted = _planted(rows, clusters)
    centres = _simplex(clusters, cols) if clusters <= cols + 1 else _grid(clusters, cols)
    return Dataset(offsets + separation * centres[planted], extras={"planted": planted})


def _simplex(count: int, cols: int) -> Array:
    """Return the corners of a regular simplex with edges of length 1: Helmert's contrasts over sqrt 2."""
    corner, axis = np.arange(count)[:, None], np.arange(1, cols + 1)
    contrasts = ((corner < axis) - axis * (corner == axis)) * (axis < count)
    return np.asarray(contrasts / np.sqrt(2.0 * axis * (axis + 1)))


def _grid(count: int, cols: int) -> Array:
    """Return points of the integer grid, for more centres than can be equally far apart."""
    side = next(side for side in range(2, count + 1) if side**cols >= count)
    centres, rest = np.zeros((count, cols)), np.arange(count)
    for axis in range(cols):
        rest, centres[:, axis] = np.divmod(rest, side)
    return centres
