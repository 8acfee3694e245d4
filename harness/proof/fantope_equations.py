"""A relaxed point under equalities that no closed formula restores: the general correction solves them."""

from collections.abc import Callable

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.cones import PositiveSemidefinite
from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import EqualDiagonal, Equalities, FixedVector
from harness.proof.correction import Equations, Plan, corrected
from harness.proof.feasible import inside


def corrected_point(form: Semidefinite, witness: Arrays, exactly: Callable[[], Semidefinite]) -> Ball:
    """Enclose a feasible point near the lower triangle `point`. `exactly` returns the form in `ExactBall`."""
    places = triangle_places(form.order)
    if witness["point"].shape != (places.max() + 1,):
        raise UnprovedError(f"the relaxed point is not of order {form.order}")
    triangle = corrected(
        equations_of(form), witness["point"], Plan.of(witness), lambda: equations_of(exactly())
    )
    return inside(form, triangle[places])


def triangle_places(order: int) -> Array:
    return next(PositiveSemidefinite(np.array([order])).squares())


def equations_of(form: Semidefinite) -> Equations:
    """Return the trace and every equality, as equations in the lower triangle."""
    order, ball, places = form.order, type(form.cost), triangle_places(form.order)
    ones, each = ball.exact(np.ones(order)), np.arange(order)
    blocks: list[tuple[Array, Array, Ball, Ball]] = []  # rows, places, coefficients, right sides
    if EqualDiagonal() in form.terms:  # it implies the trace
        blocks.append((each, places.diagonal(), ones, ones * form.k / order))
    else:
        blocks.append((0 * each, places.diagonal(), ones, ball.exact(np.array([form.k]))))
    for term in form.terms:
        if isinstance(term, Equalities):
            blocks.append((term.row, places[term.left, term.right], term.coefficient, term.rhs))
        elif isinstance(term, FixedVector):
            blocks.append(
                (each.repeat(order), places.ravel(), term.vector[np.tile(each, order)], term.vector)
            )
    size = int(places.max()) + 1
    matrix = SparseBall.stacked(
        [SparseBall(row, col, values, (rhs.shape[0], size)) for row, col, values, rhs in blocks]
    )
    return Equations(matrix, -ball.concatenate([block[-1] for block in blocks]))
