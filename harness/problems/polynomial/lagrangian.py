"""A bound on the rung `shor` from Lagrange multipliers, with no lifting.

For the quadratic f that is minimised, and any constraints q of degree at most 2 that `shor` implies,

    f(x) - y'q(x) - level = (1, x)' M (1, x).

If M is semidefinite, and y >= 0 for the inequalities, no moment matrix of `shor` gives f less than `level`.
The entries of a cone may be among the q, with their y in the dual cone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.polynomial.groups import Groups
from harness.polynomial.polynomials import PAD, Polynomials, padded
from harness.polynomial.problem import PolynomialProblem
from harness.problems.polynomial.consequences import require_combinations
from harness.problems.polynomial.feasible import frames_in
from harness.problems.statement import shaped

LARGEST_BLOCK = 3000  # of M, which is factorised as a dense matrix


def dualised(problem: PolynomialProblem) -> tuple[Polynomials, Array]:
    """Return the constraints q, and mark the equalities among them.

    They are the problem's equalities, its inequalities, and one for each bounded variable: (x - l)(u - x),
    or x - l or u - x where the other end is missing or is the same. A boolean has x (1 - x) = 0.
    """
    bounds, parts = problem.bounds, [problem.equalities, problem.inequalities]
    is_equality = [np.ones(problem.equalities.size, bool), np.zeros(problem.inequalities.size, bool)]
    if (bounded := bounds.has_lower | bounds.has_upper).any():
        size, (above, below) = problem.variables, problem.bound_slacks()
        choice = np.where(bounds.fixed | ~bounds.has_upper, 0, np.where(bounds.has_lower, 2, 1))
        rows = (choice * size + np.arange(size))[bounded]
        parts.append(Polynomials.stacked([above, below, above * below])[rows])
        is_boolean = problem.integer & (choice == 2) & bounds.lower.is_zero()
        is_boolean &= (bounds.upper.lower == 1) & (bounds.upper.upper == 1)
        is_equality.append((bounds.fixed | is_boolean)[bounded])
    return Polynomials.stacked(parts), np.concatenate(is_equality)


def quadratic_form(polynomials: Polynomials, weights: Array) -> SparseBall:
    """Return the T with (1, x)' T (1, x) equal to the weighted sum, with each monomial in one triangle."""
    terms = polynomials.coefficients.where(weights[polynomials.coefficients.row] != 0)
    if polynomials.degrees[weights != 0].max(initial=0) > 2:
        raise UnprovedError("the Lagrangian is not quadratic")
    row, col = (padded(polynomials.monomials, 2).T - PAD).take(terms.col, axis=1)
    return SparseBall(row, col, terms.values * weights[terms.row], (polynomials.variables + 1,) * 2)


def linear_rows(constraints: Polynomials, is_equality: Array) -> SparseBall:
    """Return the E for which the linear equalities are E (1, x) = 0."""
    linear = constraints[is_equality & (constraints.degrees == 1)]
    terms, columns = linear.coefficients, linear.monomials.max(axis=1, initial=PAD) - PAD
    return SparseBall(terms.row, columns[terms.col], terms.values, (linear.size, constraints.variables + 1))


def lagrangian_bound(problem: PolynomialProblem, witness: Arrays) -> Ball:
    """Return the bound in the problem's own sense.

    The witness has `level`, and y as `weights` and `cones`. With `products`, a linear equality has an affine
    multiplier.
    """
    constraints, is_equality = dualised(problem)
    weights = shaped(witness, "weights", constraints.size)
    level = problem.ball.exact(shaped(witness, "level"))
    if (weights[~is_equality] < 0).any():
        raise UnprovedError("the multiplier of an inequality is negative")
    sign, corner, order = -1.0 if problem.maximized else 1.0, np.zeros(1, np.intp), problem.variables + 1
    parts = [
        quadratic_form(problem.objective, np.array([sign])),
        quadratic_form(constraints, -weights.astype(float)),
        SparseBall(corner, corner, -level.reshape(1), (order, order)),
    ]
    if "cones" in witness:
        parts += _cone_forms(problem, witness)
    if "products" in witness:
        linear = linear_rows(constraints, is_equality)
        products = shaped(witness, "products", *linear.shape)
        parts.append(SparseBall.exact(-products.T.astype(float), problem.ball).times(linear))
    form = parts[0] + sum(parts[2:], parts[1])  # the objective is long, and is copied once
    units = np.ldexp(1.0, -(np.frexp(diagonal_sizes(form))[1].clip(-1000, 1000) // 2))
    for places, block in blocks(form):
        if not (block * -np.outer(units[places], units[places])).is_below(0.0):
            raise UnprovedError("the Lagrangian's matrix is not shown to be semidefinite")
    return -level if problem.maximized else level


def _cone_forms(problem: PolynomialProblem, witness: Arrays) -> Iterator[SparseBall]:
    ends = np.cumsum([0, *(each.cone.size for each in problem.cones)])
    polar = -shaped(witness, "cones", int(ends[-1])).astype(float)
    for each, weights in zip(problem.cones, np.split(polar, ends[1:]), strict=False):
        if weights.any():
            if not each.cone.contains(each.cone.from_polar(problem.ball) @ problem.ball.exact(weights)):
                raise UnprovedError("the multipliers of a cone are not in its dual")
            yield quadratic_form(each.entries, weights)


def with_frames(problem: PolynomialProblem, frames: Sequence[Array]) -> PolynomialProblem:
    """Return the problem with `harness.orthogonal` of these matrices too."""
    return replace(problem, groups=(*problem.groups, *(Groups(places, False) for places in frames)))


def framed_bound(problem: PolynomialProblem, exact: PolynomialProblem, witness: Arrays) -> Ball:
    """Return a bound on the problem itself, whose equalities say R'R = I of the witness's `frames`.

    The Lagrangian may then use what follows from that, such as RR' = I, although `shor` does not have it.
    """
    frames = [places.astype(np.intp) for places in frames_in(witness)]
    for places in frames:
        if places.min() < 0 or places.max() >= problem.variables:
            raise UnprovedError("a frame does not fit the problem")
        definition = Groups(places, False).definition(exact.variables, exact.ball)
        require_combinations(exact.stated_equalities, definition)
    return lagrangian_bound(with_frames(problem, frames), witness)


def diagonal_sizes(matrix: SparseBall) -> Array:
    """Add up the magnitudes on the diagonal. Its entries may cancel, but their rounding errors do not."""
    diagonal = matrix.where(matrix.row == matrix.col)
    return np.bincount(diagonal.row, np.abs(diagonal.values.mid), matrix.shape[0]).astype(float)


def blocks(matrix: SparseBall) -> Iterator[tuple[Array, Ball]]:
    """Yield the indices and the entries of each diagonal block that the pattern connects, from the top."""
    labels = _least_connected(matrix.row, matrix.col, matrix.shape[0])
    of_entry = labels[matrix.row]
    for label in np.flatnonzero(np.bincount(of_entry)):
        members, own = np.flatnonzero(labels == label), np.flatnonzero(of_entry == label)
        if (order := len(members)) > LARGEST_BLOCK:
            raise UnprovedError(f"the Lagrangian couples more than {LARGEST_BLOCK:,} variables")
        places = np.cumsum(labels == label) - 1
        entries = matrix.values[own].accumulate(
            places[matrix.row[own]] * order + places[matrix.col[own]], order**2
        )
        yield members, entries.reshape(order, order)


def _least_connected(row: Array, col: Array, order: int) -> Array:
    """Return for each vertex of a graph with these edges the least one to which it is connected."""
    labels = np.arange(order)
    while not np.array_equal(first := labels[row], second := labels[col]):
        np.minimum.at(labels, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(labels, labels[labels]):
            labels = labels[labels]
    return labels
