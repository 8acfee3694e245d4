"""The linear relations among monomials that equalities imply, by exact Gaussian elimination.

Here a polynomial maps monomials to rationals. A monomial is a padded tuple, and all have the same width, so
the greatest has the highest degree. It leads its relation, and is replaced by lesser ones.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ONE, ZERO, ExactBall, objects
from harness.arrays import Array
from harness.polynomial.polynomials import PAD, Polynomials, padded

Monomial: TypeAlias = tuple[int, ...]
Terms: TypeAlias = dict[Monomial, Any]

SHORT_BITS = 1000  # an operation on shorter numbers takes no less time


class Relations:
    """The span of some polynomials that vanish, in echelon form. The constant 1 leads none of them."""

    most_work = 2 * 10**10  # operations, each weighted by the bits of its factor: about ten seconds
    refusal = "the equalities are too many to reduce exactly; try a weaker relaxation"

    def __init__(self, polynomials: Iterable[Terms] = ()) -> None:
        self.replacements: dict[Monomial, Terms] = {}
        self.is_contradictory = False
        self._work_left = self.most_work
        for polynomial in sorted(filter(None, polynomials), key=max):
            self.add(polynomial)

    def reduce(self, polynomial: Terms) -> Terms:
        """Subtract relations from the polynomial, in place, until its greatest monomial leads none."""
        while polynomial and (leader := max(polynomial)) in self.replacements:
            self._add_multiple(polynomial, polynomial.pop(leader), self.replacements[leader])
        return polynomial

    def add(self, polynomial: Terms) -> bool:
        """Return whether the polynomial, which is used up, lies outside the span so far and the constants."""
        if not self.reduce(polynomial):
            return False
        if (leader := max(polynomial))[-1] == PAD:
            self.is_contradictory = True
            return False
        divisor = -polynomial.pop(leader)
        self.replacements[leader] = {each: value / divisor for each, value in polynomial.items()}
        return True

    def normal_forms(self) -> dict[Monomial, Terms]:
        """Return each leading monomial in terms of those that lead no relation."""
        for leader in sorted(self.replacements):
            terms = self.replacements[leader]
            for monomial in terms.keys() & self.replacements.keys():
                self._add_multiple(terms, terms.pop(monomial), self.replacements[monomial])
        return self.replacements

    def _add_multiple(self, target: Terms, factor: Any, source: Terms) -> None:
        self._work_left -= len(source) * (SHORT_BITS + factor.height_bits())
        if self._work_left < 0:
            raise UnprovedError(self.refusal)
        for monomial, value in source.items():
            if total := target.get(monomial, ZERO) + factor * value:
                target[monomial] = total
            else:
                del target[monomial]


def monomials_in(variables: Sequence[int], degree: int) -> Array:
    """Return all monomials in these variables up to a degree, sorted, in rows of that width."""
    rows = list(combinations_with_replacement([PAD, *variables], degree))
    return np.array(rows, np.intp).reshape(len(rows), degree)


def tuples(monomials: Array, width: int) -> list[Monomial]:
    return list(map(tuple, padded(monomials, width).tolist()))


def times(terms: Terms, factors: Sequence[int]) -> Terms:
    """Multiply by a monomial. The product's degree must not exceed the width."""
    return {tuple(sorted([*monomial, *factors])[len(factors) :]): value for monomial, value in terms.items()}


def terms_of(polynomials: Polynomials, width: int) -> list[Terms]:
    """Take pruned polynomials with rational coefficients."""
    monomials, entries = tuples(polynomials.monomials, width), polynomials.coefficients
    found: list[Terms] = [{} for _ in range(polynomials.size)]
    values = ExactBall.exact(entries.values).entries
    for row, col, value in zip(entries.row.tolist(), entries.col.tolist(), values, strict=True):
        found[row][monomials[col]] = value
    return found


def are_rational(polynomials: Polynomials) -> Array:
    entries = polynomials.coefficients
    intervals = np.bincount(entries.row, ~ExactBall.exact(entries.values).is_rational(), polynomials.size)
    return np.asarray(intervals == 0)


def replaced(polynomials: Polynomials, forms: dict[Monomial, Terms], width: int) -> Polynomials:
    """Replace the monomials that have a normal form."""
    if not forms:
        return polynomials.pruned()
    images = [forms.get(monomial, {monomial: ONE}) for monomial in tuples(polynomials.monomials, width)]
    row = np.repeat(np.arange(len(images)), np.array([len(image) for image in images], np.intp))
    monomials = np.array([monomial for image in images for monomial in image], np.intp).reshape(-1, width)
    values = ExactBall(objects(value for image in images for value in image.values()))
    table = Polynomials.of_terms(row, monomials, values, len(images), polynomials.variables)
    return table.combined(polynomials.coefficients).pruned()
