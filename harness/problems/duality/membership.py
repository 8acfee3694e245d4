"""Points of a polyhedron: the test that accepts one, and the repair of one that nearly passes.

A point is accepted only if every constraint holds to the rounding error of its own terms. It is then exactly
feasible for data that differs from the given data by at most ROUNDING, entry by entry and relatively, and
no choice of units changes that. A solver's tolerance plays no part.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from harness.arrays import Array, Sparse
from harness.forms.quadratic import Polyhedron
from harness.proof.rounding import TINY

ROUNDING = 2.0**-46  # 64 ulp
FARTHEST = 2.0**23  # terms larger than this, in natural units, earn no more allowance: size excuses nothing
NOISE = 2.0**-40  # an entry this far below the largest may be what cancellation left of a zero
DAMPING = 2.0**-28  # singular values below this count as zero; about the root of the unit roundoff
REFINEMENTS = 4
ROUNDS = 8


def allowance(region: Polyhedron, point: Array, limits: Array) -> Array:
    """Return by how much each constraint may miss these limits."""
    return np.asarray(ROUNDING * (np.abs(limits) + np.minimum(region.magnitude(point), FARTHEST)))


def violated(region: Polyhedron, point: Array) -> Array:
    activity = region.activity(point)
    nearest = region.nearest(activity)
    return np.asarray(~(np.abs(activity - nearest) <= allowance(region, point, nearest)))


def restored(region: Polyhedron, start: Array) -> Array | None:
    """Return an accepted point near `start`, or None.

    Each round holds the equalities, and every constraint violated so far, at its limit by a least change.
    Changes are measured absolutely and relatively in turn: the first reaches far, the second keeps small
    entries and rows accurate beside large ones.
    """
    rows = region.rows
    held = np.where(region.lower == region.upper, region.lower, np.nan)
    point, reach = start, np.abs(start).max(initial=0.0)
    for round_number in range(ROUNDS):
        outside = (clipped := region.clipped(point)) != point
        point = clipped
        if not (faults := violated(region, point)).any():
            return point
        faults[rows:] = outside
        if round_number:
            noise = np.abs(point) <= NOISE * np.abs(point).max(initial=reach)
            cleaned = region.clipped(np.where(noise, 0.0, point))
            if not violated(region, cleaned).any():
                return cleaned
            faults[rows:] |= cleaned != point
            point = cleaned
        fresh = faults & np.isnan(held)
        if round_number > 2 and not fresh.any():
            break
        held[fresh] = region.nearest(region.activity(point))[fresh]
        point = _least_change(region.matrix, point, held, relative=round_number % 2 == 1)
        if not np.isfinite(point).all():
            break
    return None


def _least_change(matrix: Sparse, point: Array, held: Array, *, relative: bool) -> Array:
    """Move the variables that are not held until the held rows are at their values, or nearest to them."""
    rows = np.flatnonzero(~np.isnan(held[: matrix.shape[0]]))
    moving = np.flatnonzero(np.isnan(held[matrix.shape[0] :]))
    if not len(rows) or not len(moving):
        return point
    chosen, targets = matrix[rows], held[rows]
    row_sizes, sizes = np.ones(len(rows)), np.ones(len(point))
    if relative:
        sizes = np.abs(point) + np.abs(targets - chosen @ point).max()
        row_sizes = np.maximum(abs(chosen) @ sizes + np.abs(targets), TINY)
    entries = chosen[:, moving].tocoo()
    entries.data = entries.data * sizes[moving][entries.col] / row_sizes[entries.row]
    factors = _damped_factors(entries)
    point, right = point.copy(), np.zeros(len(moving) + len(rows))
    for _ in range(REFINEMENTS):
        right[len(moving) :] = (targets - chosen @ point) / row_sizes
        point[moving] += sizes[moving] * factors.solve(right)[: len(moving)]
    return point


def _damped_factors(entries: Sparse) -> Any:
    """Factorise [[d I, M'], [M, -d I]], which is regular whatever the rank of M."""
    size, cols = sum(entries.shape), entries.shape[1]
    below, diagonal = entries.row + cols, np.arange(size)
    values = np.concatenate([entries.data, entries.data, np.where(diagonal < cols, DAMPING, -DAMPING)])
    places = np.concatenate([below, entries.col, diagonal]), np.concatenate([entries.col, below, diagonal])
    return splu(sparse.csc_array((values, places), shape=(size, size)))
