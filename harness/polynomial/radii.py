"""Bounds on the second moments that a rung's constraints imply, as exponents: at most 4^e, or infinite."""

import numpy as np

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.cones import Constraint, Limits
from harness.forms.conic import ConicProgram
from harness.polynomial.polynomials import PAD, Polynomials, padded
from harness.proof.convexity import implied_limits

PROPAGATIONS = 3


def by_squares(inequalities: Polynomials, equalities: Polynomials) -> Array:
    """These hold on every rung. They come from constraints  c + b'u - sum a_i u_i^2 >= 0  with all a_i > 0.

    Let s_i^2 be the second moments. With p_i = |b_i| / 2a_i,  sum a_i (s_i - p_i)^2 <= c + sum a_i p_i^2 = r,
    and so s_i^2 <= 2p_i^2 + 2r / a_i, or half that if p_i = 0. The constraint's localising matrix carries the
    same bound to every higher moment.
    """
    inequalities, equalities = (part[part.degrees == 2] for part in (inequalities, equalities))
    rows = Polynomials.stacked([inequalities, equalities, -equalities]).pruned()
    terms = rows.coefficients
    first, last = padded(rows.monomials, 2)[terms.col].T
    is_square = (first == last) & (last != PAD) & (terms.values.upper < 0)
    keys = terms.row * rows.variables + last
    is_slope = (first == PAD) & (last != PAD) & np.isin(keys, keys[is_square])
    is_separable = np.bincount(terms.row, ~(is_square | is_slope | (last == PAD)), rows.size) == 0

    row, curvature, order = terms.row[is_square], -terms.values[is_square], np.argsort(keys[is_square])
    owner = order[keys[is_square].searchsorted(keys[is_slope], sorter=order)]
    vertex = terms.values[is_slope].accumulate(owner, len(row)) / (curvature * 2.0)
    constant = terms.values[last == PAD].accumulate(terms.row[last == PAD], rows.size)
    room = constant + (curvature * vertex * vertex).accumulate(row, rows.size)
    squares = (vertex * vertex + room[row] / curvature) * np.where(vertex.is_zero(), 1.0, 2.0)

    least = np.full(rows.variables, np.inf)
    np.minimum.at(least, last[is_square][is_separable[row]], squares.upper[is_separable[row]])
    return _exponent(least, 2)


def by_products(linear: Polynomials, equalities: Polynomials) -> Array:
    """These hold where the products of linear constraints do.

    Propagation shows u - l and h - u to be sums of linear constraints, with nonnegative weights. Their
    product is then a sum of the rung's, and makes the second moment at most max(l^2, h^2).
    """
    equalities, count = equalities[equalities.degrees == 1], linear.variables
    rows = Polynomials.stacked([linear, equalities, -equalities]).pruned()
    terms = rows.coefficients
    variable = padded(rows.monomials, 1)[terms.col, 0]
    matrix = SparseBall(terms.row, variable, terms.values, (rows.size, count)).where(variable != PAD)
    shift = terms.values[variable == PAD].accumulate(terms.row[variable == PAD], rows.size)
    nonnegative = Limits.signs(np.ones(rows.size, bool), np.zeros(rows.size, bool), rows.ball)
    free = Limits.signs(np.zeros(count, bool), np.zeros(count, bool), rows.ball)
    program = ConicProgram(rows.ball.exact(np.zeros(count)), free, (Constraint(matrix, shift, nonnegative),))
    lower, upper = implied_limits(program, PROPAGATIONS)
    return _exponent(np.maximum(np.abs(lower), np.abs(upper)), 1)


def _exponent(sizes: Array, power: int) -> Array:
    """Return the least whole e with size <= 2^(power e)."""
    fraction, exponent = np.frexp(sizes.clip(min=np.finfo(float).tiny))
    return np.where(np.isfinite(sizes), np.ceil((exponent - (fraction == 0.5)) / power), np.inf)
