"""Proof that a polynomial problem is unbounded, along a ray x + t d for t = 0, 1, 2, ..."""

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.arrays import Arrays
from harness.polynomial.polynomials import Polynomials, degrees_of
from harness.polynomial.problem import PolynomialProblem
from harness.polynomial.system import constants, substituted, variables
from harness.problems.statement import shaped


def require_ray(exact: PolynomialProblem, witness: Arrays) -> None:
    """As polynomials in t, the equalities must vanish and the inequalities have no negative coefficient.

    The objective's leading coefficient must lead the right way.
    """
    point, direction = (shaped(witness, name, exact.variables) for name in ("point", "direction"))
    if exact.cones or (np.array([point, direction])[:, exact.integer] % 1).any():
        raise UnprovedError("the ray is not shown to stay within the cones and the integers")
    ray = (variables(1)[np.zeros(exact.variables, np.intp)].scaled(direction) + constants(point, 1)).pruned()
    bounds = exact.bounds
    above, below = ray - constants(bounds.lower, 1), constants(bounds.upper, 1) - ray
    slacks = [substituted(exact.inequalities, ray), above[bounds.has_lower], below[bounds.has_upper]]
    is_inside = Polynomials.stacked(slacks).pruned().coefficients.values.is_nonnegative().all()
    if not is_inside or len(substituted(exact.equalities, ray).monomials):
        raise UnprovedError("the ray is not shown to satisfy the constraints")
    gain = substituted(exact.gain, ray)
    terms = gain.coefficients
    leading = ExactBall.exact(terms.values[degrees_of(gain.monomials)[terms.col] == gain.degree])
    if not (gain.degree and (leading.lower > 0).all()):
        raise UnprovedError("the ray is not shown to lead anywhere")
