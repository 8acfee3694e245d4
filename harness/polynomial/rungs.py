"""The ladder of relaxations of a polynomial problem, and which rungs apply to it."""

from dataclasses import dataclass

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.elimination import Rows, is_semidefinite
from harness.arithmetic.exact import ExactBall
from harness.forms.cones import SecondOrder
from harness.polynomial.polynomials import Polynomials, degrees_of, padded
from harness.polynomial.problem import PolynomialProblem
from harness.polynomial.relations import are_rational, terms_of

HIGHEST_ORDER = 10


@dataclass(frozen=True)
class Rung:
    """The moments of the monomials up to `order`; if `is_lifted`, of the user's lifted vector as well.

    `has_products` adds the products of two linear constraints, and `has_cuts` the triangle inequalities.
    """

    name: str
    order: int = 1
    is_convex: bool = False
    is_lifted: bool = False
    has_products: bool = False
    has_cuts: bool = False

    def degree(self, problem: PolynomialProblem) -> int:
        """Return the highest degree of a moment."""
        return 2 * max(self.order, problem.lift.degree if self.is_lifted else 0)


CONVEX, SHOR, LIFT = Rung("convex", is_convex=True), Rung("shor"), Rung("lift", is_lifted=True)
RLT, CUTS = Rung("rlt", has_products=True), Rung("cuts", has_products=True, has_cuts=True)
MOMENTS = tuple(Rung(f"moment-{order}", order) for order in range(2, HIGHEST_ORDER + 1))
RUNGS = {rung.name: rung for rung in (CONVEX, SHOR, LIFT, RLT, CUTS, *MOMENTS)}


def degree_of(problem: PolynomialProblem) -> int:
    """Return the degree of the problem as stated. The constraints of orthogonal matrices count as 2."""
    cones = (each.entries for each in problem.stated_cones)
    parts = problem.objective, problem.stated_equalities, problem.inequalities, *cones
    return max(2 * bool(problem.groups), *(part.degree for part in parts))


def misfit(rung: Rung, problem: PolynomialProblem) -> str:
    """Return why the rung is no relaxation of this problem, or nothing. For `convex` it must be exact."""
    if rung.is_lifted and not problem.lift.size:
        return "no lifted vector is given"
    if (degree := degree_of(problem)) > rung.degree(problem):
        return f"the problem has degree {degree}, and its moments only degree {rung.degree(problem)}"
    if rung.is_convex and not _is_convex(problem):
        return "without integrality the problem is not shown to be convex"
    return ""


def lowest_rung(problem: PolynomialProblem) -> Rung:
    """Return the first of `shor` and the hierarchy that reaches the problem's degree, or else the last."""
    return next((rung for rung in (SHOR, *MOMENTS) if not misfit(rung, problem)), MOMENTS[-1])


def _is_convex(problem: PolynomialProblem) -> bool:
    affine = problem.stated_equalities, *(each.entries for each in problem.stated_cones)
    if problem.groups or any(part.degree > 1 for part in affine):
        return False
    return are_concave(Polynomials.stacked([problem.gain, without_squared_cones(problem)]).pruned())


def without_squared_cones(problem: PolynomialProblem) -> Polynomials:
    """Return the inequalities, but for each t^2 - z'z >= 0 that only repeats a cone |z| <= t."""
    inequalities, squares = problem.inequalities.pruned(), []
    for each in problem.stated_cones:
        if isinstance(cone := each.cone, SecondOrder):
            signs = np.where(np.isin(np.arange(cone.size), cone.starts), 1.0, -1.0)
            signed = (each.entries * each.entries).scaled(signs)
            summed = signed.accumulate(cone.owners, len(cone.sizes)).pruned()
            squares += terms_of(summed[are_rational(summed)], 2)
    if not squares:
        return inequalities
    known = {frozenset(terms.items()) for terms in squares}
    is_square = are_rational(inequalities)
    is_square[is_square] = [
        frozenset(terms.items()) in known for terms in terms_of(inequalities[is_square], 2)
    ]
    return inequalities[~is_square]


def are_concave(quadratics: Polynomials) -> bool:
    terms = quadratics.coefficients
    terms = terms.where(degrees_of(quadratics.monomials)[terms.col] == 2)
    factors = padded(quadratics.monomials, 2)[terms.col]
    values = ExactBall.exact(terms.values)
    if not values.is_rational().all():
        return False
    hessians: dict[int, Rows] = {}
    for row, (i, j), value in zip(terms.row.tolist(), factors.tolist(), values.entries, strict=True):
        rows = hessians.setdefault(row, {})
        rows.setdefault(i, {})[j] = rows.setdefault(j, {})[i] = -2 * value if i == j else -value
    try:
        return all(map(is_semidefinite, hessians.values()))
    except UnprovedError:
        return False
