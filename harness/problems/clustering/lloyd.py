"""Lloyd's algorithm, with its restarts run side by side. Points should be centred and of moderate size."""

import math
import time
from collections.abc import Iterator

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array
from harness.problems.clustering.labels import canonical, split_into

MOST_STEPS = 300
BLOCK_ENTRIES = 2**19  # distances held at one time


def normalized(points: Array) -> Array:
    centred = points - points.mean(axis=0)
    return np.asarray(centred / power_of_two(float(np.abs(centred).max())))


def best_of(
    points: Array, k: int, restarts: int, rng: np.random.Generator, seconds: float = math.inf
) -> Array:
    """Return the best clustering that the restarts reach, or have reached when the time is up."""
    return min(local_optima(points, k, restarts, rng, seconds), key=lambda labels: inertia(points, labels))


def local_optima(
    points: Array, k: int, restarts: int, rng: np.random.Generator, seconds: float = math.inf
) -> Iterator[Array]:
    """Yield the distinct clusterings that Lloyd's algorithm reaches from k-means++ starts."""
    deadline, batch = time.perf_counter() + seconds, max(1, BLOCK_ENTRIES // (len(points) * k))
    for done in range(0, restarts, batch):
        yield from settle(points, seeds(points, k, min(batch, restarts - done), rng), deadline)
        if time.perf_counter() > deadline:
            return


def seeds(points: Array, k: int, restarts: int, rng: np.random.Generator) -> Array:
    """Return centres by greedy k-means++: of a few points drawn by squared distance, each is the best."""
    lengths, each = np.einsum("ij,ij->i", points, points), np.arange(restarts)

    def distances(chosen: Array) -> Array:
        squares = (-2 * points[chosen.ravel()]) @ points.T
        squares += lengths
        squares += lengths[chosen.reshape(-1, 1)]
        return np.asarray(np.maximum(squares, 0.0, out=squares).reshape(*chosen.shape, -1))

    chosen = [rng.integers(len(points), size=restarts)]
    nearest = distances(chosen[0])
    for draws in rng.random((k - 1, restarts, 2 + int(math.log(k)), 1)):
        totals = nearest.cumsum(axis=1)[:, None, :]
        trials = (totals < draws * totals[:, :, -1:]).sum(axis=2)
        after = np.minimum(distances(trials), nearest[:, None, :])
        best = after.sum(axis=2).argmin(axis=1)
        nearest = after[each, best]
        chosen.append(trials[each, best])
    return points[np.transpose(chosen)]


def farthest_first(points: Array, k: int, scales: Array | None = None) -> tuple[Array, float]:
    """Return k rows, and the sum of squared distances to the nearest of them, which bounds the optimum.

    They hit every cluster, if clusters are further apart than they are wide. The points may lie anywhere.
    """
    chosen, nearest = [0], np.full(len(points), np.inf)
    for _ in range(k):
        offsets = points - points[chosen[-1]]
        if scales is not None:
            offsets /= scales
        nearest = np.minimum(nearest, np.einsum("ij,ij->i", offsets, offsets))
        chosen.append(int(nearest.argmax()))
    return np.array(chosen[:k]), float(nearest.sum())


def settle(points: Array, centres: Array, deadline: float = math.inf) -> list[Array]:
    """Iterate from each of a stack of k centres until no label changes; return the distinct results."""
    k, finished = centres.shape[1], []
    labels = np.full((len(centres), len(points)), -1)
    for _ in range(MOST_STEPS):
        assigned, centres = _step(points, centres)
        moving = (assigned != labels).any(axis=1)
        finished.extend(assigned[~moving])
        labels, centres = assigned[moving], centres[moving]
        if not moving.any() or time.perf_counter() > deadline:
            break
    distinct = {_key(found, k): found for found in (*finished, *labels)}
    return [_filled(points, found, k) for found in distinct.values()]


def _step(points: Array, centres: Array) -> tuple[Array, Array]:
    """Assign each point to its nearest centre, and move each centre that has points to their mean."""
    restarts, k, _ = centres.shape
    halves = np.einsum("rkd,rkd->rk", centres, centres)[:, None, :] / 2
    labels = np.empty((restarts, len(points)), dtype=np.int64)
    sums, sizes = np.zeros_like(centres), np.zeros((restarts, k, 1))
    height = max(1, BLOCK_ENTRIES // (restarts * k))
    for start in range(0, len(points), height):
        block = points[start : start + height]
        scores = block @ centres.swapaxes(1, 2)
        scores -= halves
        nearest = labels[:, start : start + height] = scores.argmax(axis=2)
        members = (nearest[:, None, :] == np.arange(k)[:, None]).astype(float)
        sums += members @ block
        sizes += members.sum(axis=2, keepdims=True)
    return labels, np.divide(sums, sizes, out=centres.copy(), where=sizes > 0)


def _key(labels: Array, k: int) -> bytes:
    """Return the same bytes for all namings of one clustering."""
    last = np.zeros(k, dtype=np.int64)
    last[labels] = np.arange(len(labels))
    return last[labels].tobytes()


def _filled(points: Array, labels: Array, k: int) -> Array:
    """Give the farthest points to empty clusters."""
    if np.bincount(labels, minlength=k).all():
        return labels
    return split_into(labels, k, _spreads(points, canonical(labels)))


def centroids(points: Array, labels: Array) -> Array:
    cols, sizes = points.shape[1], np.bincount(labels)
    sums = np.bincount((labels[:, None] * cols + np.arange(cols)).ravel(), points.ravel())
    return np.asarray(sums.reshape(-1, cols) / sizes[:, None])


def _spreads(points: Array, labels: Array) -> Array:
    offsets = points - centroids(points, labels)[labels]
    return np.asarray(np.einsum("ij,ij->i", offsets, offsets))


def inertia(points: Array, labels: Array) -> float:
    return float(_spreads(points, labels).sum())


def single_moves(points: Array, labels: Array) -> tuple[float, Array]:
    """Moving x from a to b changes the sum by n_b |x - c_b|^2 / (n_b + 1) - n_a |x - c_a|^2 / (n_a - 1)."""
    centres, sizes = centroids(points, labels), np.bincount(labels)
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    own = ((points - centres[labels]) ** 2).sum(axis=1)
    leaving = own * (sizes / np.maximum(sizes - 1, 1))[labels]
    return float(own.sum()), squares * (sizes / (sizes + 1)) - leaving[:, None]
