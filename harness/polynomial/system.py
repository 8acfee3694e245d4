"""A polynomial problem as the system that a rung lifts: exact, maximised, and with bounds as constraints.

The variables are changed to u, with x = centre + scale u. No rung's optimum depends on that scaling, but its
conditioning and its visible symmetry do: max-cut in 0 and 1 becomes max-cut in -1 and 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import mul
from typing import Self

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, objects
from harness.arrays import Array
from harness.forms.cones import PositiveSemidefinite
from harness.polynomial.polynomials import Polynomials, degrees_of, padded
from harness.polynomial.problem import ConeConstraint, PolynomialProblem
from harness.polynomial.radii import by_squares
from harness.polynomial.rungs import Rung, without_squared_cones


@dataclass(frozen=True, eq=False)
class Scaling:
    """The change of variables  x = centre + scale u."""

    centre: Array
    scale: Array

    @property
    def key(self) -> bytes:
        return np.array([self.centre, self.scale], float).tobytes()

    def images(self) -> Polynomials:
        """Return x as polynomials in u."""
        count = len(self.centre)
        if not (self.centre.shape == self.scale.shape == (count,) and (self.scale > 0).all()):
            raise UnprovedError("the scaling is no change of variables")
        return (variables(count).scaled(self.scale) + constants(self.centre, count)).pruned()


@dataclass(frozen=True, eq=False)
class System:
    """Maximise `objective` subject to  equalities = 0,  inequalities >= 0  and `cones`.

    `sides` are x - l and u - x for the variables `boxed`; the inequalities have their product instead.
    `signs` are these variables mapped onto [-1, 1].
    """

    objective: Polynomials
    equalities: Polynomials
    inequalities: Polynomials
    cones: tuple[ConeConstraint, ...]
    lift: Polynomials
    boxed: Array
    sides: Polynomials
    signs: Polynomials

    @classmethod
    def of(cls, problem: PolynomialProblem, rung: Rung, scaling: Scaling) -> Self:
        """Take an exact problem. Implied constraints are kept as far as the rung's degree reaches."""
        if scaling.centre.shape != (problem.variables,):
            raise UnprovedError("the scaling does not fit the problem")
        images, degree = scaling.images(), rung.degree(problem)
        is_identity = not scaling.centre.any() and (scaling.scale == 1).all()
        box = _Box(problem, images, is_integral=not rung.is_convex)

        def in_u(polynomials: Polynomials) -> Polynomials:
            return polynomials.pruned() if is_identity else substituted(polynomials, images)

        objective = in_u(problem.gain)
        equalities = in_u(problem.equalities[problem.equalities.degrees <= degree])
        inequalities = in_u(without_squared_cones(problem) if rung.is_convex else problem.inequalities)
        cones = tuple(ConeConstraint(in_u(each.entries), each.cone) for each in problem.cones)
        implied = [box.products]
        if rung.is_convex:  # a variable that occurs only linearly then needs no second moment
            implied = [box.sides, box.products[np.isin(box.boxed, _curved([objective, inequalities]))]]
        return cls(
            objective,
            Polynomials.stacked([equalities, *box.equalities(degree)]),
            Polynomials.stacked([inequalities, box.one_sided, *implied]),
            cones,
            in_u(problem.lift if rung.is_lifted else problem.lift[:0]),
            box.boxed,
            box.sides,
            box.signs,
        )

    @property
    def variables(self) -> int:
        return self.objective.variables

    @cached_property
    def linear(self) -> Polynomials:
        """Every linear inequality."""
        return Polynomials.stacked([self.inequalities[self.inequalities.degrees == 1], self.sides])

    @cached_property
    def square_exponents(self) -> Array:
        """For each variable an e, or infinity, such that on every rung its second moment is at most 4^e."""
        return by_squares(self.inequalities, self.equalities)


class _Box:
    """The bounds as polynomials. Those of an integer variable are rounded inward."""

    def __init__(self, problem: PolynomialProblem, images: Polynomials, *, is_integral: bool) -> None:
        bounds, self._images, count = problem.bounds, images, problem.variables
        self._whole = problem.integer & is_integral
        self._lower = bounds.lower.replaced(self._whole, _ceiling(bounds.lower[self._whole]))
        upper = bounds.upper.replaced(self._whole, -_ceiling(-bounds.upper[self._whole]))
        above, below = images - constants(self._lower, count), constants(upper, count) - images
        self._both, self._width = bounds.has_lower & bounds.has_upper, upper - self._lower
        self._fixed = self._both & ((bounds.fixed & ~self._whole) | self._width.is_zero())
        is_boxed = self._both & ~self._fixed & (self._width.lower > 0)
        self.boxed, rest = np.flatnonzero(is_boxed), ~is_boxed & ~self._fixed
        self.one_sided = Polynomials.stacked(
            [above[bounds.has_lower & rest], below[bounds.has_upper & rest]]
        ).pruned()
        self.sides = Polynomials.stacked([above[is_boxed], below[is_boxed]]).pruned()
        self.products = (above[is_boxed] * below[is_boxed]).pruned()
        self.signs = (above - below)[is_boxed].scaled(1.0 / self._width[is_boxed]).pruned()

    def equalities(self, degree: int) -> list[Polynomials]:
        """Return x - l for a fixed variable, and (x - l)(x - l - 1)...(x - u) for an integer one."""
        values = np.where(self._fixed, 1, (self._both & self._whole) * (self._width.mid + 1))
        found = []
        for count in range(1, degree + 1):
            if (chosen := values == count).any():
                roots = (constants(self._lower[chosen] + float(k), len(chosen)) for k in range(count))
                found.append(reduce(mul, (self._images[chosen] - root for root in roots)).pruned())
        return found


def _ceiling(values: Ball) -> ExactBall:
    """Return the least whole numbers that the values can be below."""
    exact = ExactBall.exact(values)
    ends = exact.replaced(~exact.is_rational(), exact[~exact.is_rational()].lower)
    return ExactBall(objects(end.ceil() for end in ends.entries)) + ExactBall.exact(0.0)


def _curved(parts: list[Polynomials]) -> Array:
    monomials = Polynomials.stacked(parts).monomials
    return np.unique(monomials[degrees_of(monomials) > 1])


def matrices_of(system: System) -> tuple[Polynomials, PositiveSemidefinite]:
    """Return the inequalities, as matrices of order 1, and then the semidefinite constraints."""
    parts = [each for each in system.cones if isinstance(each.cone, PositiveSemidefinite)]
    orders = [each.cone.orders for each in parts if isinstance(each.cone, PositiveSemidefinite)]
    entries = Polynomials.stacked([system.inequalities, *(each.entries for each in parts)])
    return entries, PositiveSemidefinite(np.concatenate([np.ones(system.inequalities.size, int), *orders]))


def variables(count: int) -> Polynomials:
    return Polynomials.identity(count, ExactBall)


def constants(values: Ball | Array, count: int) -> Polynomials:
    return Polynomials.constants(ExactBall.exact(values), count)


def substituted(polynomials: Polynomials, images: Polynomials) -> Polynomials:
    """Put `images` in the place of the variables."""
    if not polynomials.size:
        return replace(polynomials.pruned(), variables=images.variables)
    factors = Polynomials.stacked([images, constants(np.ones(1), images.variables)])
    columns = padded(polynomials.monomials, max(polynomials.monomials.shape[1], 1)).T
    expanded = factors[columns[0]]
    for column in columns[1:]:
        expanded = (expanded * factors[column]).summed()
    return expanded.combined(polynomials.coefficients).pruned()
