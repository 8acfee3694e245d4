"""The best of all partitions, by dynamic programming over subsets. Bit i of an index stands for point i.

Costs are built from nonnegative terms only, so nothing cancels and a cost of zero stays zero.
"""

from functools import cache

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array

MOST_POINTS = 16
TABLED_BITS = 9


def subset_sums(values: Ball) -> Ball:
    """Return the sum of `values` over every subset."""
    sums = values.exact(np.zeros(1))
    for index in range(values.shape[0]):
        sums = values.concatenate([sums, sums + values[index]])
    return sums


def pair_sums(weights: Ball, *, across: bool) -> Ball:
    """Return, for every subset, the weight of the pairs inside it, or of those that leave it if `across`."""
    order = weights.shape[0]
    totals, links = weights.exact(np.zeros(1)), weights.exact(np.zeros((1, order)))
    for index in range(order):
        own, later = links[:, 0], links[:, 1:]  # from each subset of the earlier points
        totals = weights.concatenate([totals + own, totals + own[::-1]] if across else [totals, totals + own])
        links = weights.concatenate([later, later + weights[index, index + 1 :]])
    return totals


def best_partition(costs: Ball, k: int) -> tuple[float, Array]:
    """Return a lower bound on the cost of every partition into k subsets, and the best one's labels.

    `costs` holds those of the nonempty subsets. The least cost of S in j parts is the minimum, over the
    subsets T that hold the last point of S, of cost(T) plus the least cost of S - T in j - 1 parts.
    """
    floors = np.concatenate([[np.inf], np.maximum(costs.lower, 0.0)])
    order = len(floors).bit_length() - 1
    tables = [np.where(np.arange(len(floors)) == 0, 0.0, np.inf), floors]
    for parts in range(2, k):
        lasts = range(order - (k - parts))  # each later part takes the last point that is left
        blocks = [_convolved(floors[1 << last : 2 << last], tables[-1][: 1 << last]) for last in lasts]
        tables.append(_rounded_down(np.concatenate([[np.inf], *blocks])))
    labels, left, least = np.zeros(order, dtype=np.int64), len(floors) - 1, []
    for parts in reversed(range(k)):
        subsets = np.arange(1 << (left.bit_length() - 1), left + 1)
        subsets = subsets[subsets & ~left == 0]
        totals = floors[subsets] + tables[parts][left - subsets]
        chosen = int(subsets[totals.argmin()])
        labels[(chosen >> np.arange(order)) & 1 == 1] = parts
        left -= chosen
        least.append(float(totals.min()))
    return float(_rounded_down(np.array(least[0]))), labels


def _rounded_down(sums: Array) -> Array:
    """Return lower bounds on nonnegative sums that were each rounded once."""
    return np.where(np.isinf(sums), sums, np.nextafter(sums, 0.0))


def _convolved(first: Array, second: Array) -> Array:
    """Return, for each S, the least first[T] + second[S - T] over the subsets T of S."""
    bits = len(first).bit_length() - 1
    low = min(bits, TABLED_BITS)
    inside, outside, starts = _splits(low)
    first, second = first.reshape(-1, 1 << low), second.reshape(-1, 1 << low)
    least = np.full_like(first, np.inf)
    for one, other in zip(*_splits(bits - low)[:2], strict=True):
        sums = first[one][inside] + second[other][outside]
        np.minimum(least[one + other], np.minimum.reduceat(sums, starts), out=least[one + other])
    return least.ravel()


@cache
def _splits(bits: int) -> tuple[Array, Array, Array]:
    """Return all pairs of disjoint subsets, sorted by their union, and where each union starts."""
    subsets = np.arange(1 << bits)
    union, inside = np.nonzero(subsets & ~subsets[:, None] == 0)
    return inside, union - inside, np.searchsorted(union, subsets)
