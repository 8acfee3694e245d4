"""The inequalities that the rung `cuts` adds, on W_ij = Z_ij / (u_i u_j).

For a partition, W_ij is one over the size of the cluster that holds both i and j, and else zero. So

    W_ij + W_ih <= W_ii + W_jh    (the triple i, j, h)        W_ij <= W_ii    (the triple i, j, j).
"""

from collections.abc import Iterator

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array
from harness.forms.terms import Inequalities
from harness.proof.rounding import TINY, gamma

NO_CUTS = np.zeros((0, 3), dtype=np.int64)
SUMMING = gamma(32)  # three additions of four entries, each at most the largest, with room to spare


def inequalities(triples: Array, vector: Ball) -> Inequalities:
    """Return the triples' rows, each times u_i^2. Any three points give a valid row."""
    if triples.ndim != 2 or triples.shape[1] != 3 or triples.dtype.kind not in "iu":
        raise UnprovedError("the cuts are not triples of whole numbers")
    if not ((triples >= 0) & (triples < vector.shape[0])).all():
        raise UnprovedError("a cut names a point that does not exist")
    i, j, h = triples.astype(np.int64).T
    present = np.column_stack([np.ones((len(i), 2), dtype=bool), j != h, j != h])
    row, place = np.nonzero(present)
    left, right = np.column_stack([i, i, i, j])[present], np.column_stack([j, i, h, h])[present]
    anchor = vector[i[row]]
    coefficient = (anchor / vector[left]) * (anchor / vector[right]) * np.where(place % 2, -1.0, 1.0)
    return Inequalities(row, left, right, coefficient, vector.exact(np.zeros(len(i))))


def excesses(high: Array, low: Array) -> Iterator[tuple[int, Array]]:
    """Yield each i with the excess of every triple (i, j, h), for a W between `low` and `high`.

    Triples that repeat i say 0 <= 0 and get minus infinity. The array is reused.
    """
    excess = np.empty_like(high)
    for i, row in enumerate(high):
        np.add(row[:, None], row - low[i, i], out=excess)
        excess -= low
        np.fill_diagonal(excess, row - low[i, i])
        excess[i] = excess[:, i] = -np.inf
        yield i, excess


def require_all_cuts(point: Ball, vector: Ball) -> None:
    """Raise UnprovedError unless the point satisfies every cut, listed or not."""
    scaled = point / vector[:, None] / vector[None, :]
    high, low = scaled.upper, scaled.lower
    room = SUMMING * float(np.maximum(high, -low).max()) + TINY
    if not all(excess.max() <= -room for _, excess in excesses(high, low)):
        raise UnprovedError("the relaxed point is not shown to satisfy every cut")


def most_violated(point: Array, vector: Array, each: int) -> tuple[Array, Array]:
    """Return up to `each` violated triples for every i, with their excesses times u_i^2, the worst first.

    No two of them share both i and j, which spreads the cuts over the matrix.
    """
    scaled, order = point / vector[:, None] / vector, len(point)
    partners, worst = np.empty((order, order), dtype=np.int64), np.empty((order, order))
    for row, excess in excesses(scaled, scaled):
        partners[row] = excess.argmax(axis=1)
        worst[row] = excess[np.arange(order), partners[row]] * vector[row] ** 2
    j = np.argsort(-worst, axis=1)[:, :each].ravel()
    i = np.repeat(np.arange(order), min(each, order))
    h, amounts = partners[i, j], worst[i, j]
    triples = np.column_stack([i, np.minimum(j, h), np.maximum(j, h)])[amounts > 0]
    triples, first = np.unique(triples, axis=0, return_index=True)
    amounts = amounts[amounts > 0][first]
    ranking = np.argsort(-amounts, kind="stable")
    return triples[ranking], amounts[ranking]
