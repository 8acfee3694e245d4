"""Starting points from a relaxation's first and second moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array

NEGLIGIBLE = 1e-7  # a variance below this share of the second moments is the solver's error


@dataclass(frozen=True, eq=False)
class CliqueMoments:
    """E[x], and for each clique its variables' numbers with E[xx'] on them. Cliques may overlap."""

    first: Array
    cliques: Sequence[tuple[Array, Array]] = ()


def roundings(moments: CliqueMoments, count: int, rng: np.random.Generator) -> Array:
    """Return points as rows: the mean, a step either way along the leading eigenvector, and `count` draws.

    Half the draws are normal with these moments, which is rounding by random hyperplanes. The others keep the
    signs of such a draw and take their sizes from E[x^2]: under a sign symmetry the mean is zero, and that
    is how a matrix of rank one in each class gives its point back.
    """
    mean = np.nan_to_num(moments.first, posinf=0.0, neginf=0.0)
    deviations, sizes = np.zeros((count + 1, len(mean))), np.abs(mean)
    drawn = np.zeros(len(mean), bool)
    for variables, second in _in_overlapping_order(moments.cliques, len(mean)):
        roots = np.sqrt(np.maximum(second.diagonal(), 0.0))
        sizes[variables], units = roots, np.maximum(roots, 1e-3 * roots.max(initial=0.0) or 1.0)
        covariance = (second - np.outer(mean[variables], mean[variables])) / np.outer(units, units)
        old = drawn[variables]
        known = deviations[:, variables[old]] / units[old]
        deviations[:, variables[~old]] = _continued(covariance, old, known, rng) * units[~old]
        drawn[variables] = True
    draws = mean + deviations[1:]
    draws[::2] = np.where(draws[::2] < 0, -sizes, sizes)
    return np.vstack([mean, mean + deviations[0], mean - deviations[0], draws])


def _continued(covariance: Array, old: Array, known: Array, rng: np.random.Generator) -> Array:
    """Draw a clique's new variables given its old ones. The first row follows the leading eigenvector."""
    values, vectors = np.linalg.eigh(covariance[old][:, old])
    values, vectors = values[values > NEGLIGIBLE], vectors[:, values > NEGLIGIBLE]
    across = covariance[old][:, ~old]
    regression = (vectors / values) @ (vectors.T @ across)
    values, vectors = np.linalg.eigh(covariance[~old][:, ~old] - across.T @ regression)
    noise = rng.normal(size=(len(known), len(values)))
    noise[0] = np.arange(len(values)) == len(values) - 1
    return np.asarray(known @ regression + (noise * np.sqrt(np.maximum(values, 0.0))) @ vectors.T)


def _in_overlapping_order(cliques: Sequence[tuple[Array, Array]], size: int) -> list[tuple[Array, Array]]:
    """Take next the clique with most variables that have occurred, so that signs agree along a chain."""
    usable = [(np.asarray(places), second) for places, second in cliques if np.isfinite(second).all()]
    homes: list[list[int]] = [[] for _ in range(size)]
    for number, (variables, _) in enumerate(usable):
        for variable in variables.tolist():
            homes[variable].append(number)
    overlaps, ordered = np.zeros(len(usable)), []
    for _ in usable:
        overlaps[number := int(overlaps.argmax())] = -np.inf
        ordered.append(usable[number])
        for variable in usable[number][0].tolist():
            overlaps[homes[variable]] += 1
            homes[variable] = []
    return ordered
