"""Dealing the points into pieces that each resemble the whole.

Against the best clustering, a piece gains n |m - c|^2 for each cluster, where m is the mean of its n points
of that cluster and c the centroid. So every piece gets an equal share of each cluster, and nearly its mean.
"""

import numpy as np

from harness.arrays import Array
from harness.problems.clustering import lloyd

SWAPS_PER_POINT = 3  # rounds of swaps, for each point of a piece's share
LEAST_ROUNDS = 20
MOST_WORK = 2e9  # multiplications in the swaps of all clusters


def deal(points: Array, labels: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return each point's piece, and its rank there. Points of equal rank tend to be neighbours."""
    from scipy.spatial import KDTree

    offsets = points - lloyd.centroids(points, labels)[labels]
    pieces, ranks = np.empty(len(points), dtype=np.int32), np.full(len(points), len(points), dtype=np.int32)
    turn = rank = 0
    for cluster in range(labels.max() + 1):
        members = np.flatnonzero(labels == cluster)
        members = members[KDTree(points[members], leafsize=1).indices]
        share, spare = divmod(len(members), count)
        # The spare points come from all over the cluster, and go to the pieces in turn.
        places = ((np.arange(spare) + 0.5) * len(members) / max(spare, 1)).astype(int)
        receivers, sums = (turn + np.arange(spare)) % count, np.zeros((count, points.shape[1]))
        pieces[members[places]], sums[receivers] = receivers, offsets[members[places]]
        # Each run of `count` neighbours gives one point to every piece. A row of `dealt` is a piece's share.
        dealt = rng.permuted(np.delete(members, places).reshape(share, count), axis=1).T.copy()
        affordable = MOST_WORK / (len(points) * max(share, 1) * (points.shape[1] + 10))
        rounds = int(min(LEAST_ROUNDS + SWAPS_PER_POINT * share, affordable)) if share else 0
        _balance(dealt, offsets, sums + offsets[dealt].sum(axis=1), rounds, rng)
        pieces[dealt], ranks[dealt] = np.arange(count)[:, None], rank + np.arange(share)
        turn, rank = turn + spare, rank + share
    return pieces, ranks


def _balance(dealt: Array, offsets: Array, sums: Array, rounds: int, rng: np.random.Generator) -> None:
    """Pair the pieces at random, and make in each pair the swap that shortens their `sums` most.

    Giving x for y changes |S|^2 + |T|^2 by twice (y - x)'(S - T) + |y - x|^2.
    """
    half, share = len(dealt) // 2, dealt.shape[1]
    for _ in range(rounds):
        first, second = rng.permutation(len(dealt))[: 2 * half].reshape(2, half)
        given, taken = offsets[dealt[first]], offsets[dealt[second]]
        imbalance = (sums[first] - sums[second])[:, None]
        changes = -2 * given @ taken.swapaxes(1, 2)
        changes += (
            np.vecdot(given, given - imbalance)[:, :, None] + np.vecdot(taken, taken + imbalance)[:, None, :]
        )
        best = changes.reshape(half, -1).argmin(axis=1)
        gains = changes.reshape(half, -1)[np.arange(half), best] < 0
        first, second, (own, other) = first[gains], second[gains], np.divmod(best[gains], share)
        steps = offsets[dealt[second, other]] - offsets[dealt[first, own]]
        sums[first] += steps
        sums[second] -= steps
        dealt[first, own], dealt[second, other] = dealt[second, other], dealt[first, own]
