"""The cases of branch and bound: the feasible points within a box, and how a box is split."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from flint import fmpq

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, objects
from harness.arrays import Array
from harness.forms.cones import Limits
from harness.polynomial.polynomials import PAD, Polynomials, degrees_of, padded
from harness.polynomial.problem import PolynomialProblem, Values
from harness.polynomial.programs import enclosed
from harness.polynomial.system import constants, substituted, variables
from harness.problems.polynomial.values import common_unit, implied_bounds

LARGEST_WHOLE = 2.0**52  # float64 holds every whole number up to twice this


@dataclass(frozen=True, eq=False)
class Box:
    """lower <= x <= upper, where an end may be infinite."""

    lower: Array
    upper: Array

    @property
    def is_finite(self) -> Array:
        return np.asarray(np.isfinite(self.lower) & np.isfinite(self.upper))

    @property
    def is_empty(self) -> bool:
        return bool((self.lower > self.upper).any())

    def within(self, variable: int, lower: float, upper: float) -> Self:
        box = type(self)(self.lower.copy(), self.upper.copy())
        box.lower[variable] = max(lower, self.lower[variable])
        box.upper[variable] = min(upper, self.upper[variable])
        return box

    def narrowed(self, bounds: Limits, exact: Limits) -> Limits:
        """Return the bounds with those ends of the box that are no weaker than their `exact` values."""
        raised = ~exact.fixed & np.isfinite(self.lower)
        raised &= ~exact.has_lower | (self.lower >= exact.lower.upper)
        lowered = ~exact.fixed & np.isfinite(self.upper)
        lowered &= ~exact.has_upper | (self.upper <= exact.upper.lower)
        return Limits(
            bounds.lower.replaced(raised, self.lower[raised]),
            bounds.upper.replaced(lowered, self.upper[lowered]),
            bounds.has_lower | raised,
            bounds.has_upper | lowered,
            bounds.fixed | (raised & lowered & (self.lower == self.upper)),
        )


class Space:
    """What all cases of one exact problem share: the values that its variables and its objective can take."""

    def __init__(self, exact: PolynomialProblem) -> None:
        self.exact, self.roots = exact, exact.roots
        self.is_discrete = exact.integer | np.isin(np.arange(exact.variables), list(self.roots))

    def box(self, radii: Array | float = math.inf) -> Box:
        """Return the bounds that the linear constraints imply, given that |x| <= radii."""
        bounds = self.exact.bounds
        lower = np.where(bounds.has_lower, bounds.lower.lower, -np.inf)
        upper = np.where(bounds.has_upper, bounds.upper.upper, np.inf)
        if not np.isfinite([lower, upper]).all():
            try:
                least, most = implied_bounds(self.exact)
                lower, upper = _below(least), -_below([None if end is None else -end for end in most])
            except UnprovedError:  # a coefficient is not rational
                pass
        box = Box(np.maximum(lower, -radii), np.minimum(upper, radii))
        for variable in np.flatnonzero(self.is_discrete).tolist():
            ends = self._rounded_inward(variable, box.lower[variable], box.upper[variable])
            box.lower[variable], box.upper[variable] = ends
        return box

    def split(self, box: Box, variable: int, at: float) -> list[Box]:
        """Return the parts with x <= at and x >= at, or the two ends if one of them is always best."""
        lower, upper = box.lower[variable], box.upper[variable]
        if self.is_extremal[variable] and box.is_finite[variable]:
            return [box.within(variable, end, end) for end in (lower, upper)]
        return [*self.part(box, variable, lower, at), *self.part(box, variable, at, upper)]

    def part(self, box: Box, variable: int, lower: float, upper: float) -> Iterator[Box]:
        """Yield the part with the variable between these ends, unless it is plainly empty."""
        part = box.within(variable, *self._rounded_inward(variable, lower, upper))
        if part.lower[variable] <= part.upper[variable]:
            yield part

    def _rounded_inward(self, variable: int, lower: float, upper: float) -> tuple[float, float]:
        if variable in self.roots:
            below, above = self._root_ends[variable]
            is_inside = (above >= lower) & (below <= upper)
            lower = max(lower, below[is_inside].min(initial=np.inf))
            upper = min(upper, above[is_inside].max(initial=-np.inf))
        return (np.ceil(lower), np.floor(upper)) if self.exact.integer[variable] else (lower, upper)

    @cached_property
    def _root_ends(self) -> dict[int, tuple[Array, Array]]:
        roots = {variable: ExactBall(objects(values)) for variable, values in self.roots.items()}
        return {variable: (values.lower, values.upper) for variable, values in roots.items()}

    def is_binary(self, box: Box) -> Array:
        """Mark the variables that have no value between the ends of the box."""
        is_short = (np.abs(box.lower) < LARGEST_WHOLE) & (box.upper == box.lower + 1)
        marks = self.exact.integer & is_short & (box.lower == np.floor(box.lower))
        for variable, (below, above) in self._root_ends.items():
            marks[variable] |= ((above <= box.lower[variable]) | (below >= box.upper[variable])).all()
        return np.asarray(marks)

    @cached_property
    def is_extremal(self) -> Array:
        """Mark the continuous variables with float64 bounds and no constraint, where the gain is convex."""
        exact, bounds = self.exact, self.exact.bounds
        marks = ~self.is_discrete & (exact.objective.degree <= 2)
        for end in (bounds.lower, bounds.upper):
            marks &= end.lower == end.upper
        for part in (exact.equalities, exact.inequalities, *(each.entries for each in exact.cones)):
            marks[part.monomials[part.monomials != PAD]] = False
        if marks.any():
            terms = self._gain.coefficients
            first, last = padded(self._gain.monomials, 2)[terms.col].T
            is_square = (first == last) & (last != PAD)
            marks[last[is_square][~terms.values[is_square].is_nonnegative()]] = False
        return np.asarray(marks)

    @cached_property
    def _gain(self) -> Polynomials:
        return self.exact.gain.pruned()

    @cached_property
    def lattice(self) -> tuple[fmpq, fmpq] | None:
        """An origin and a step such that the gain is always the origin plus whole steps, if there are any."""
        gain, count = self._gain, self.exact.variables
        if not self.is_discrete[gain.monomials[gain.monomials != PAD]].all():
            return None
        if self.roots:  # write each such variable by a whole one
            origins, steps = zip(
                *(_lattice_of(self.roots.get(each, ())) for each in range(count)), strict=True
            )
            scaled = variables(count).scaled(ExactBall(objects(steps)))
            gain = substituted(gain, (scaled + constants(ExactBall(objects(origins)), count)).pruned())
        values = ExactBall.exact(gain.coefficients.values)
        if not values.is_rational().all():
            return None
        is_constant = degrees_of(gain.monomials)[gain.coefficients.col] == 0
        return sum(values.entries[is_constant], fmpq(0)), common_unit(values.entries[~is_constant])

    def rounded(self, gain: Ball) -> Ball:
        """Lower a bound on the gain to the lattice."""
        if self.lattice is None or not math.isfinite(most := gain.upper.item()):
            return gain
        origin, step = self.lattice
        steps = ((fmpq(*most.as_integer_ratio()) - origin) / step).floor()
        return enclosed(ExactBall(objects([origin + steps * step])), type(gain))[0]


def _below(ends: list[Any]) -> Array:
    floats = ExactBall(objects(fmpq(0) if end is None else end for end in ends)).lower
    return np.where([end is None for end in ends], -np.inf, floats)


def _lattice_of(values: Values) -> tuple[fmpq, fmpq]:
    return (values[0], common_unit([each - values[0] for each in values])) if values else (fmpq(0), fmpq(1))
