"""The linear constraints without repetition: limits on variables, and limits on distinct rows.

Floating point only suggests which rows are alike and which limit is the tightest. A constraint is dropped
only if exact arithmetic shows that it follows from one that is kept.
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.cvx.affine import ONE, Affine
from harness.cvx.numbers import Numbers

LARGEST_LIMIT = 1e300
MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9], np.uint64)  # those of SplitMix64


@dataclass(frozen=True, eq=False)
class LinearRows:
    """Slots are the variables, and then the rows of `matrix`.

    Constraint i, times scales[i], is a limit of limits[i] on its slot. `lower` and `upper` hold for each slot
    the constraint that limits it, or -1.
    """

    matrix: Affine
    limits: Numbers
    scales: Array
    lower: Array
    upper: Array
    fixed: Array


def merged(constraints: Affine, is_equation: Array, columns: int) -> LinearRows:
    """The constraints say that an entry is nonnegative, or zero."""
    if not constraints.size:
        absent = np.full(columns, -1)
        return LinearRows(constraints, constraints.values, np.zeros(0), absent, absent, absent >= 0)
    constants, linear = constraints.constants(), constraints.where(constraints.col != ONE)
    counts, signs = linear.counts(), constants.signs()
    is_needed = (counts > 0) | ~((signs == 0) | ((signs > 0) & ~is_equation))
    scales, is_bound = _scales(linear, counts, constants)
    linear, limits = linear * Affine.constant(scales, linear.shape), -constants * scales
    direction = scales.signs()

    slots = columns + _first_alike(linear, counts)
    slots[is_bound] = linear.col[np.cumsum(counts)[is_bound] - 1]
    size = columns + linear.size
    has_lower, has_upper = (is_needed & (is_equation | (direction == side)) for side in (1, -1))
    lower, left_over = _tightest(slots, size, limits, np.flatnonzero(has_lower))
    upper, more = _tightest(slots, size, -limits, np.flatnonzero(has_upper))

    both = np.flatnonzero((lower >= 0) & (upper >= 0))
    room = np.where(lower[both] == upper[both], 0.0, (limits[upper[both]] - limits[lower[both]]).signs())
    fixed, crossed, unsure = np.zeros(size, bool), both[room < 0], both[np.isnan(room)]
    fixed[both[room == 0]] = True
    apart = np.unique(np.concatenate([left_over, more, upper[unsure], lower[crossed], upper[crossed]]))

    # A contradiction is written as 0 >= 1 or 0 <= -1, since no solver would see one of 1e-17.
    false = np.where(is_needed & (counts == 0), -np.nan_to_num(signs), 0.0)
    false[lower[crossed]], false[upper[crossed]] = 1.0, -1.0
    upper[unsure] = lower[crossed] = upper[crossed] = -1
    if false.any():
        linear = linear.where(false[linear.row] == 0)
        limits = limits * Numbers.of(false == 0) + Numbers.of(false)

    shared = np.flatnonzero(((lower >= 0) | (upper >= 0))[columns:])
    kept = np.concatenate([np.arange(columns), shared + columns])
    return LinearRows(
        linear.taken(np.concatenate([shared, apart]) + 1),
        limits,
        scales.nearest(),
        np.concatenate([lower[kept], np.where(has_lower[apart], apart, -1)]),
        np.concatenate([upper[kept], np.where(has_upper[apart], apart, -1)]),
        np.concatenate([fixed[kept], is_equation[apart]]),
    )


def _scales(linear: Affine, counts: Array, constants: Numbers) -> tuple[Numbers, Array]:
    """Scale a row of one variable to the coefficient 1, and mark it. Give any other a positive first term."""
    rows = np.flatnonzero(counts)
    leading = linear.values[(np.cumsum(counts) - counts)[rows]]
    nearest = leading.nearest()
    with np.errstate(all="ignore"):
        single = (counts[rows] == 1) & (np.abs(constants.nearest()[rows] / nearest) < LARGEST_LIMIT)
    single &= np.abs(leading.signs()) == 1
    signs, is_bound = np.ones(linear.size), np.zeros(linear.size, bool)
    signs[rows[nearest < 0]], is_bound[rows[single]] = -1.0, True
    sources = np.where(is_bound, linear.size + np.cumsum(is_bound) - 1, np.arange(linear.size))
    return Numbers.concatenate([Numbers.of(signs), leading[single].reciprocal()])[sources], is_bound


def _first_alike(linear: Affine, counts: Array) -> Array:
    """Return for each row of several terms the first that is exactly the same; for any other row, itself."""
    rows, firsts = np.flatnonzero(counts > 1), np.arange(linear.size)
    if len(rows) < 2:
        return firsts
    mixed = (linear.values.nearest().view(np.uint64) ^ (linear.col.view(np.uint64) * MIXERS[0])) * MIXERS[1]
    hashes = np.zeros(linear.size, np.uint64)
    hashes[counts > 0] = np.add.reduceat(
        mixed ^ (mixed >> np.uint64(29)), (counts.cumsum() - counts)[counts > 0]
    )
    _, first, inverse = np.unique(hashes[rows], return_index=True, return_inverse=True)
    repeats = rows[first[inverse]] != rows
    rows, originals = rows[repeats], rows[first[inverse]][repeats]
    if not len(rows):
        return firsts
    same = (linear.taken(rows + 1) - linear.taken(originals + 1)).counts() == 0
    firsts[rows[same]] = originals[same]
    return firsts


def _tightest(slots: Array, size: int, limits: Numbers, candidates: Array) -> tuple[Array, Array]:
    """Return for each slot the candidate with the greatest limit, and those that it is not shown to imply."""
    best = np.full(size, -1)
    best[slots[candidates]] = candidates
    if np.count_nonzero(best >= 0) == len(candidates):
        return best, candidates[:0]
    candidates = candidates[np.argsort(-limits[candidates].nearest(), kind="stable")]
    taken, first = np.unique(slots[candidates], return_index=True)
    best[taken] = candidates[first]
    others = np.delete(candidates, first)
    return best, others[~((limits[best[slots[others]]] - limits[others]).signs() >= 0)]
