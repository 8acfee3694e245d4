"""Continuous variables whose best values follow from the discrete ones, as those of abs, max and norm do.

Such a t has a sign s. The objective and the inequalities gain by a larger st, but for some that limit it, and
those hold only discrete variables and earlier t. So st is best at the least of its limits.

Each array here is an upper bound at every point of a grid. A float64 operation is off by less than one step
to the next number, so that step is taken after each.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from flint import fmpq

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.arrays import Array
from harness.polynomial.polynomials import PAD, Polynomials
from harness.polynomial.problem import PolynomialProblem
from harness.problems.polynomial.values import rationals_of

NOT_DETERMINED = "a variable has many values, and its best one does not follow from the others"


@dataclass(frozen=True)
class EpigraphTerm:
    """weight t, or weight t^2 for a t >= 0."""

    weight: fmpq
    is_square: bool


@dataclass(frozen=True, eq=False)
class Epigraph:
    """`limits` are the numbers of the rows that bound `sign` times the variable from above."""

    variable: int
    sign: int
    limits: Sequence[int]


class Epigraphs:
    """Row 0 of `rows` is maximised. The others are nonnegative: the constraints on the marked variables."""

    def __init__(self, exact: PolynomialProblem, marks: Array) -> None:
        bounds, (over_lower, under_upper) = exact.bounds, exact.bound_slacks()
        slacks = over_lower[bounds.has_lower], under_upper[bounds.has_upper]
        both_signs = exact.equalities, -exact.equalities
        constraints = Polynomials.stacked([*both_signs, exact.inequalities, *slacks]).pruned()
        self.rows = Polynomials.stacked([exact.gain.pruned(), constraints[constraints.incidence @ marks]])
        self._terms = _terms(self.rows, marks, bounds.has_lower & bounds.lower.is_nonnegative())
        self.ordered = _ordered(self._terms, np.flatnonzero(marks).tolist())

    @property
    def work(self) -> int:
        """The passes over the grid that `bounds` takes."""
        return len(self._terms) + sum(map(len, self._terms))

    def bounds(self, at_zero: Callable[[Polynomials], Array]) -> tuple[Array, dict[int, Array]]:
        """Bound row 0, by -inf where nothing is feasible. Return with it about the best value of each t.

        `at_zero` bounds a polynomial where every t is zero.
        """
        ends: dict[int, Array] = {}  # upper bounds on st

        def bound(row: int, without: int = PAD) -> Array:
            total = at_zero(self.rows[row : row + 1])
            for variable, term in self._terms[row].items():
                if variable != without:
                    end = ends[variable]
                    end = above(-np.square(np.minimum(end, 0.0))) if term.is_square else end
                    total = above(total + times(end, abs(term.weight)))
            return total

        def limit(variable: int, row: int) -> Array:
            term = self._terms[row][variable]
            end = times(bound(row, variable), 1 / abs(term.weight))
            return above(-np.sqrt(np.maximum(-end, 0.0))) if term.is_square else end

        for each in self.ordered:
            ends[each.variable] = reduce(np.minimum, (limit(each.variable, row) for row in each.limits))
        gain, limits = bound(0), {row for each in self.ordered for row in each.limits}
        for row in set(range(1, self.rows.size)) - limits:
            gain[bound(row) < 0] = -np.inf
        return gain, {each.variable: each.sign * ends[each.variable] for each in self.ordered}


def above(rounded: Array) -> Array:
    return np.asarray(np.nextafter(rounded, np.inf))


def times(values: Array, positive: fmpq) -> Array:
    """Bound the products with a positive rational number from above."""
    factor = ExactBall(positive)
    return above(values * np.where(values < 0, factor.lower, factor.upper))


def _terms(rows: Polynomials, marks: Array, is_nonnegative: Array) -> list[dict[int, EpigraphTerm]]:
    """Return each row's terms in the marked variables, of which each may have one."""
    found: list[dict[int, EpigraphTerm]] = [{} for _ in range(rows.size)]
    is_marked = np.append(marks, False)[rows.monomials].sum(axis=1) > 0
    entries = rows.coefficients.where(is_marked[rows.coefficients.col])
    weights = rationals_of(entries.values)
    monomials = rows.monomials[entries.col].tolist()
    for row, monomial, weight in zip(entries.row.tolist(), monomials, weights, strict=True):
        variable, *others = (factor for factor in monomial if factor != PAD)
        is_square = others == [variable] and bool(is_nonnegative[variable])
        if variable in found[row] or (others and not is_square):
            raise UnprovedError(NOT_DETERMINED)
        found[row][variable] = EpigraphTerm(weight, is_square)
    return found


def _ordered(terms: list[dict[int, EpigraphTerm]], variables: Iterable[int]) -> list[Epigraph]:
    """Take in turn each variable whose limits hold no other that is left. Only s = -1 may have squares."""
    homes: dict[int, list[int]] = {variable: [] for variable in variables}
    for row, own in enumerate(terms):
        for variable in own:
            homes[variable].append(row)
    unknowns = [len(own) for own in terms]
    ordered: list[Epigraph] = []
    while homes:
        before = len(ordered)
        for variable, sign in product(list(homes), (-1, 1)):
            rows = homes.get(variable, [])
            limits = [row for row in rows if sign * terms[row][variable].weight < 0]
            is_monotone = sign < 0 or not any(terms[row][variable].is_square for row in rows)
            if limits and is_monotone and all(row and unknowns[row] == 1 for row in limits):
                ordered.append(Epigraph(variable, sign, limits))
                for row in homes.pop(variable):
                    unknowns[row] -= 1
        if len(ordered) == before:
            raise UnprovedError(NOT_DETERMINED)
    return ordered
