"""Clusterings as vectors of labels 0, ..., k - 1."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from harness.arrays import Array

# From labels to their objective, and its change for moving each point into each other cluster.
Moves: TypeAlias = Callable[[Array], tuple[float, Array]]

LEAST_GAIN = 1e-12  # of a move, relative to the objective


def canonical(labels: Array) -> Array:
    """Number the clusters in the order in which they first appear."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def split_into(labels: Array, k: int, priority: Array) -> Array:
    """Return k clusters: while too few are used, the point of highest priority gets one of its own."""
    labels = canonical(labels)
    used = int(labels.max()) + 1
    if used < k:
        ascending = np.argsort(priority, kind="stable")
        movable = np.delete(ascending, np.unique(labels[ascending], return_index=True)[1])
        labels[movable[used - k :]] = np.arange(used, k)
    return labels


def best_descent(starts: Iterable[Array], moves: Moves) -> Array:
    """Return the best clustering that moves of single points reach from any of the starts."""
    return min((_descend(labels, moves) for labels in starts), key=lambda found: found[0])[1]


def _descend(labels: Array, moves: Moves) -> tuple[float, Array]:
    """Move one point at a time while that helps; return the objective and the labels."""
    labels, rows = labels.copy(), np.arange(len(labels))
    for _ in range(2 * len(labels)):
        objective, changes = moves(labels)
        changes[rows, labels] = 0.0
        changes[np.bincount(labels)[labels] == 1] = 0.0
        point, cluster = np.unravel_index(np.argmin(changes), changes.shape)
        if not changes[point, cluster] < -LEAST_GAIN * objective:
            break
        labels[point] = cluster
    return objective, labels


def recovery(labels: Array, planted: Array) -> float:
    """Return the share of points whose cluster is the planted one, under the best matching of clusters."""
    return float(np.mean(matched(labels, planted) == canonical(planted)))


def matched(labels: Array, planted: Array) -> Array:
    """Give each cluster the canonical number of its planted partner in the best matching, or else -1."""
    planted = canonical(planted)
    counts = np.zeros((labels.max() + 1, planted.max() + 1))
    np.add.at(counts, (labels, planted), 1)
    rows, columns = np.arange(len(counts)), counts.argmax(axis=1)
    if len(set(columns)) < len(columns):
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(counts, maximize=True)
    partners = np.full(len(counts), -1)
    partners[rows] = columns
    return np.asarray(partners[labels])
