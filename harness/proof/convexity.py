"""The quadratic cost in the dual bound.

If H + sD is positive semidefinite, where D is the diagonal of H, then for every w

    -x'Hx / 2  <=  -w'Hx + w'Hw / 2 + s (x - w)'D(x - w) / 2.

With s = 0 that is convexity. A matrix that is indefinite by rounding needs a small s, and bounded variables.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.elimination import Rows
from harness.arithmetic.elimination import is_semidefinite as is_exactly_semidefinite
from harness.arithmetic.exact import ExactBall
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.cones import Constraint, Limits, VectorProgram, is_semidefinite
from harness.proof.correction import MOST_DENSE

PROPAGATIONS = 2
SPARSE_ROW = 4  # entries on average, up to which exact elimination is the quicker test

_known: WeakKeyDictionary[SparseBall, dict[object, bool]] = WeakKeyDictionary()


def tangent_gap(program: VectorProgram, tangent: Ball, shift: float) -> Ball:
    """Return the terms above that do not depend on x, for w = `tangent` and s = `shift`."""
    total = tangent.exact(program.curvature(tangent))
    if (hessian := program.hessian) is None or not shift:
        return total
    diagonal = hessian.where(hessian.row == hessian.col)
    low, high = (end[diagonal.row] for end in implied_limits(program))
    if not np.isfinite([low, high]).all():
        raise UnprovedError("the quadratic cost is not shown to be convex, nor its variables to be bounded")
    reach = tangent.concatenate([abs(tangent[diagonal.row] - end)[None] for end in (low, high)]).max(axis=0)
    return total + (abs(diagonal.values) * reach * reach).sum() * shift * 0.5


def is_convex(hessian: SparseBall, shift: float, exactly: Callable[[], SparseBall | None]) -> bool:
    """Return True only if H + sD is positive semidefinite. A singular H needs exact arithmetic."""
    is_sparse = (hessian.row != hessian.col).any() and len(hessian.row) <= SPARSE_ROW * hessian.shape[0]
    if (shift or not is_sparse) and is_definite(hessian, shift):
        return True
    return not shift and (
        _remembered(hessian, "exact", lambda: _is_exactly_convex(exactly())) or is_definite(hessian, shift)
    )


def is_definite(hessian: SparseBall, shift: float) -> bool:
    return _remembered(hessian, shift, lambda: _is_definite(hessian, shift))


def _remembered(hessian: SparseBall, question: object, answer: Callable[[], bool]) -> bool:
    known = _known.setdefault(hessian, {})
    if question not in known:
        known[question] = answer()
    return known[question]


def _is_definite(hessian: SparseBall, shift: float) -> bool:
    coupled = np.zeros(hessian.shape[0], bool)
    coupled[hessian.row[hessian.row != hessian.col]] = True
    if not hessian.values[~coupled[hessian.row]].is_nonnegative().all() or coupled.sum() > MOST_DENSE:
        return False
    if not coupled.any():
        return True
    block = hessian.rows(coupled).columns(coupled)
    if isinstance(block.values, ExactBall):
        block = SparseBall(block.row, block.col, block.values.intervals(), block.shape)
    square = block.dense()
    return is_semidefinite(square + square.diagonal().diagonal_matrix() * shift if shift else square)


def _is_exactly_convex(hessian: SparseBall | None) -> bool:
    if hessian is None or not isinstance(values := (summed := hessian.summed()).values, ExactBall):
        return False
    if not values.is_rational().all():
        return False
    rows: Rows = {}
    for row, col, value in zip(summed.row.tolist(), summed.col.tolist(), values.entries, strict=True):
        if value:
            rows.setdefault(row, {})[col] = value
    try:
        return is_exactly_semidefinite(rows)
    except UnprovedError:
        return False


def implied_limits(program: VectorProgram, rounds: int = PROPAGATIONS) -> tuple[Array, Array]:
    """Return float64 limits that hold at every feasible point, from the domain and the linear rows."""
    domain = program.domain
    low = np.where(domain.has_lower, domain.lower.lower, -np.inf)
    high = np.where(domain.has_upper, domain.upper.upper, np.inf)
    for _ in range(rounds):
        for term in program.terms:
            for matrix, limits, present in _upper_limits(term):
                _propagate(matrix.rows(present).summed(), limits[present], low, high)
    return low, high


def _upper_limits(term: Constraint) -> list[tuple[SparseBall, Ball, Array]]:
    if not isinstance(cone := term.cone, Limits):
        return []
    return [
        (term.matrix, cone.upper - term.shift, cone.has_upper),
        (-term.matrix, term.shift - cone.lower, cone.has_lower),
    ]


def _propagate(matrix: SparseBall, limits: Ball, low: Array, high: Array) -> None:
    """In a row a'x <= b, each a_j x_j is at most b less the least that the other entries can add up to."""
    rising, falling = matrix.values.lower > 0, matrix.values.upper < 0
    least_at = np.where(rising, low[matrix.col], np.where(falling, high[matrix.col], np.inf))
    unbounded = np.isinf(least_at)
    least = matrix.values * np.where(unbounded, 0.0, least_at)
    usable = (np.bincount(matrix.row, unbounded, matrix.shape[0])[matrix.row] == unbounded) & (
        rising | falling
    )
    room = (limits - least.accumulate(matrix.row, matrix.shape[0]))[matrix.row] + least
    ends, col, rising = room[usable] / matrix.values[usable], matrix.col[usable], rising[usable]
    np.fmin.at(high, col[rising], ends[rising].upper)
    np.fmax.at(low, col[~rising], ends[~rising].lower)
