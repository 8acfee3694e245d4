"""Proof that a point of the relaxation is feasible, not nearly so.

A float64 matrix cannot satisfy the equalities exactly. It stands for the point that `restored` makes of it by
a formula in exact arithmetic, and that point is shown to be strictly inside everything else.
"""

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import EqualDiagonal, Equalities, FixedVector


def feasible_point(form: Semidefinite, approximate: Array) -> Ball:
    """Enclose an exactly feasible point near `approximate`, or raise UnprovedError."""
    return inside(form, restored(form, approximate))


def inside(form: Semidefinite, point: Ball) -> Ball:
    """Return a point that satisfies the equalities, once it is shown to satisfy everything else."""
    for term in form.terms:
        slack = term.slack(point)
        if slack is not None and not (slack.lower >= 0).all():
            raise UnprovedError(f"the relaxed point is not shown to satisfy {type(term).__name__}")
    if not (-point).is_below(0.0):
        raise UnprovedError("the relaxed point is not shown to be positive semidefinite")
    if form.k > 1 and not without_fixed_vector(form, point).is_below(1.0):
        raise UnprovedError("the relaxed point is not shown to be below the identity")
    return point


def without_fixed_vector(form: Semidefinite, point: Ball) -> Ball:
    """Take out the eigenvalue that a FixedVector holds at exactly 1."""
    for term in form.terms:
        if isinstance(term, FixedVector):
            unit = term.vector / term.vector.norm()
            return point - unit[:, None] * unit[None, :]
    return point


def restored(form: Semidefinite, approximate: Array) -> Ball:
    """Enclose a symmetric matrix near `approximate` that has trace k and satisfies the equalities exactly."""
    order = form.order
    if approximate.shape != (order, order):
        raise UnprovedError(f"the relaxed point is not of order {order}")
    symmetric: Array = (approximate + approximate.T) / 2
    identity = np.eye(order)
    point = form.cost.exact(symmetric)
    match [term for term in form.terms if isinstance(term, Equalities | FixedVector | EqualDiagonal)]:
        case []:
            return point + (form.k - point.trace()) / order * identity
        case [EqualDiagonal()]:
            return point.exact(form.k) / order * identity + point.exact(symmetric * (1 - identity))
        case [FixedVector(vector)]:
            return _with_fixed_vector(point, vector / vector.norm(), form.k)
        case [Equalities() as term]:
            return _with_pivots(point, term, form.k)
    raise UnprovedError("equalities are restored for one term only")


def _with_fixed_vector(point: Ball, unit: Ball, k: int) -> Ball:
    """Return v v' + Q X Q + d Q, where Q = I - v v' and d sets the trace."""
    order = point.shape[0]
    image = point @ unit
    along = (unit * image).sum()
    deficit = (k - 1 - point.trace() + along) / max(order - 1, 1)
    outer = (image - (along + 1 - deficit) * 0.5 * unit)[:, None] * unit[None, :]
    return point + deficit * np.eye(order) - (outer + outer.T)


def _with_pivots(point: Ball, term: Equalities, k: int) -> Ball:
    """Solve each row for an entry that occurs nowhere else, then the trace for untouched diagonal entries."""
    order = point.shape[0]
    places = np.minimum(term.left, term.right) * order + np.maximum(term.left, term.right)
    private = np.flatnonzero(np.bincount(places)[places] == 1)
    rows, first = np.unique(term.row[private], return_index=True)
    untouched = ~np.isin(np.arange(order) * (order + 1), places)
    if len(rows) < term.rhs.shape[0] or not untouched.any():
        raise UnprovedError("the equalities and the trace do not each have an entry of their own")
    pivots = private[first]
    halves = np.where(term.left[pivots] == term.right[pivots], 0.5, 1.0)
    steps = (term.rhs - term.apply(point)) / term.coefficient[pivots] * halves
    upper = steps.accumulate(places[pivots], order * order).reshape(order, order)
    point = point + (upper + upper.T)
    return point + (k - point.trace()) / int(untouched.sum()) * np.diag(untouched.astype(float))
