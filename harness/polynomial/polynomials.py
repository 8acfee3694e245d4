"""Vectors of sparse polynomials, in any arithmetic.

A monomial is a row of variables' numbers in rising order, each as often as its power, and padded on the left
with PAD. So x0 x2^2 is [PAD, 0, 2, 2] at width 4, and sorting the rows sorts them by degree.

Only `pruned` looks at a coefficient's value. Everything else gives the same terms in every arithmetic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Sparse

PAD = -1  # the factor 1; as an index it picks a 1 that is appended to the point
LARGEST_KEY = 2**62
DENSE_KEYS = 32  # up to this many possible keys for each one given, marking them is quicker than sorting
FEW_KEYS = 2**16  # and so it is for this many in all


def degrees_of(monomials: Array) -> Array:
    degrees = np.zeros(len(monomials), np.intp)
    for factors in monomials.T:  # NumPy is slow to add up such short rows
        degrees += factors != PAD
    return degrees


def padded(monomials: Array, width: int) -> Array:
    """Return the same monomials in rows of another width, which must not be below their degree."""
    missing = width - monomials.shape[1]
    if missing <= 0:
        return monomials[:, -missing:]
    return np.hstack([np.full((len(monomials), missing), PAD), monomials])


def trimmed(monomials: Array) -> Array:
    """Return the same monomials in rows that are no wider than need be."""
    if len(monomials) and monomials.shape[1] and monomials[-1, 0] != PAD:  # as is usual where they are sorted
        return monomials
    return padded(monomials, sum(factors.max(initial=PAD) != PAD for factors in monomials.T))


def joined(parts: Sequence[Array]) -> Array:
    """Put lists of monomials below one another."""
    width = max(part.shape[1] for part in parts)
    return np.concatenate([padded(part, width) for part in parts])


def multiplied(left: Array, right: Array) -> Array:
    """Multiply monomials row by row."""
    if left.shape[1] == right.shape[1] == 1:  # NumPy is slow to sort such short rows
        return np.hstack([np.minimum(left, right), np.maximum(left, right)])
    return np.sort(np.hstack([left, right]), axis=1)


def sort_keys(monomials: Array) -> Array:
    """Return integers that compare as these monomials do."""
    base, keys = int(monomials.max(initial=0)) + 2, np.zeros(len(monomials), np.int64)
    for factors in monomials.T:
        if (int(keys.max(initial=0)) + 1) * base > LARGEST_KEY:
            keys = ranked(keys)[1]
        keys = keys * base + (factors - PAD)
    return keys


def ranked(keys: Array) -> tuple[Array, Array]:
    """Return nonnegative integers once each and sorted, and the place of each among them."""
    if (keys[1:] > keys[:-1]).all():
        return keys.astype(np.intp, copy=False), np.arange(len(keys))
    if (beyond := int(keys.max(initial=0)) + 1) > max(DENSE_KEYS * len(keys), FEW_KEYS):
        return np.unique(keys, return_inverse=True)
    is_present, places = np.zeros(beyond, bool), np.empty(beyond, np.min_scalar_type(len(keys)))
    is_present[keys] = True
    unique = np.flatnonzero(is_present)
    places[unique] = np.arange(len(unique))
    return unique, places.take(keys).astype(np.intp)


def distinct(monomials: Array) -> tuple[Array, Array]:
    """Return the monomials once each, sorted and no wider than need be, and the place of each among them."""
    keys, places = ranked(sort_keys(monomials))
    sources = np.empty(len(keys), np.intp)
    sources[places] = np.arange(len(places))
    return trimmed(monomials.take(sources, axis=0)), places


def located(monomials: Array, among: Array) -> Array:
    """Return each monomial's place in a list of distinct ones, or -1."""
    both, places = distinct(joined([among, monomials]))
    found = np.full(len(both), -1)
    found[places[: len(among)]] = np.arange(len(among))
    return found[places[len(among) :]]


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Polynomial i is the sum over j of coefficients[i, j] times monomials[j], in `variables` variables.

    The monomials are distinct and sorted. Some may be unused, and a coefficient may be in several parts.
    """

    monomials: Array
    coefficients: SparseBall
    variables: int

    @classmethod
    def of_terms(cls, row: Array, monomials: Array, values: Ball, size: int, variables: int) -> Self:
        """Term e adds values[e] times monomials[e] to the polynomial row[e]."""
        monomials, col = distinct(monomials)
        return cls(monomials, SparseBall(row, col, values, (size, len(monomials))), variables)

    @classmethod
    def of_monomials(cls, monomials: Array, variables: int, ball: type[Ball]) -> Self:
        size = len(monomials)
        return cls.of_terms(np.arange(size), monomials, ball.exact(np.ones(size)), size, variables)

    @classmethod
    def identity(cls, variables: int, ball: type[Ball]) -> Self:
        """Return the vector of the variables themselves."""
        return cls.of_monomials(np.arange(variables)[:, None], variables, ball)

    @classmethod
    def constants(cls, values: Ball, variables: int) -> Self:
        (size,) = values.shape
        return cls.of_terms(np.arange(size), np.zeros((size, 0), np.intp), values, size, variables)

    @classmethod
    def stacked(cls, parts: Sequence["Polynomials"]) -> Self:
        if len(parts := [part for part in parts if part.size] or parts[:1]) == 1:
            return cls(trimmed(parts[0].monomials), parts[0].coefficients, parts[0].variables)
        monomials, places = distinct(joined([part.monomials for part in parts]))
        starts = np.cumsum([0, *(len(part.monomials) for part in parts)])
        blocks = [
            SparseBall(terms.row, places[start + terms.col], terms.values, (terms.shape[0], len(monomials)))
            for terms, start in zip((part.coefficients for part in parts), starts, strict=False)
        ]
        return cls(monomials, SparseBall.stacked(blocks), parts[0].variables)

    @property
    def size(self) -> int:
        return self.coefficients.shape[0]

    @property
    def ball(self) -> type[Ball]:
        return type(self.coefficients.values)

    @cached_property
    def degrees(self) -> Array:
        """Each polynomial's degree, which is 0 if it has no terms."""
        degrees = np.zeros(self.size, np.intp)
        np.maximum.at(degrees, self.coefficients.row, degrees_of(self.monomials)[self.coefficients.col])
        return degrees

    @cached_property
    def degree(self) -> int:
        return int(self.degrees.max(initial=0))

    def _occurrences(self) -> tuple[Array, Array]:
        """Return the variables of each polynomial in turn, and where each polynomial's start, as in CSR."""
        factors = self.monomials[self.coefficients.col]
        keys = ranked((self.coefficients.row[:, None] * self.variables + factors)[factors != PAD])[0]
        return keys % max(self.variables, 1), keys.searchsorted(np.arange(self.size + 1) * self.variables)

    @cached_property
    def supports(self) -> Sequence[tuple[int, ...]]:
        """The variables of each polynomial, in rising order."""
        variables, starts = (each.tolist() for each in self._occurrences())
        return [tuple(variables[start:stop]) for start, stop in pairwise(starts)]

    @cached_property
    def incidence(self) -> Sparse:
        """The boolean matrix, in CSR, that marks the variables of each polynomial."""
        from scipy.sparse import csr_array

        variables, starts = self._occurrences()
        return csr_array(
            (np.ones(len(variables), bool), variables, starts), shape=(self.size, self.variables)
        )

    @cached_property
    def univariate(self) -> Mapping[int, int]:
        """The variable of each polynomial that has only one, by the polynomial's number."""
        return {row: support[0] for row, support in enumerate(self.supports) if len(support) == 1}

    def __getitem__(self, rows: Array | slice) -> Self:
        """Return the polynomials that a slice, a mask or numbers choose, without unused monomials."""
        terms, chosen = self.coefficients, np.arange(self.size)[rows]
        if not len(chosen):
            return self._compact(SparseBall(chosen, chosen, terms.values[chosen], (0, 0)))
        lengths = np.bincount(terms.row, minlength=self.size)
        counts, stops = lengths[chosen], np.cumsum(lengths)[chosen]
        row = np.repeat(np.arange(len(chosen)), counts)
        kept = np.argsort(terms.row, kind="stable")[np.arange(len(row)) + (stops - np.cumsum(counts))[row]]
        shape = (len(chosen), len(self.monomials))
        return self._compact(SparseBall(row, terms.col[kept], terms.values[kept], shape))

    def split(self, ends: Sequence[int]) -> list[Self]:
        """Return the slices between rising `ends`, if the terms are in the order of their rows."""
        terms, width = self.coefficients, len(self.monomials)
        cuts, parts = terms.row.searchsorted(ends).tolist(), []
        for (start, stop), (first, last) in zip(pairwise(ends), pairwise(cuts), strict=True):
            own, shape = slice(first, last), (stop - start, width)
            parts.append(
                self._compact(SparseBall(terms.row[own] - start, terms.col[own], terms.values[own], shape))
            )
        return parts

    def _compact(self, terms: SparseBall) -> Self:
        if not len(terms.col):
            nothing = replace(terms, shape=(terms.shape[0], 0))
            return type(self)(np.zeros((0, 0), np.intp), nothing, self.variables)
        used, col = ranked(terms.col)
        compact = SparseBall(terms.row, col, terms.values, (terms.shape[0], len(used)))
        return type(self)(trimmed(self.monomials.take(used, axis=0)), compact, self.variables)

    def summed(self) -> Self:
        """Return the same polynomials with each coefficient in one part."""
        return replace(self, coefficients=self.coefficients.summed())

    def pruned(self) -> Self:
        """Add up like terms and drop the zeros. Only exact arithmetic finds all of them."""
        if not len(self.coefficients.row):
            return self._compact(self.coefficients)
        terms = self.coefficients.summed()
        return self._compact(terms.where(~terms.values.is_zero()))

    def __neg__(self) -> Self:
        return replace(self, coefficients=-self.coefficients)

    def __add__(self, other: "Polynomials") -> Self:
        return self.stacked([self, other]).accumulate(np.tile(np.arange(self.size), 2), self.size)

    def __sub__(self, other: "Polynomials") -> Self:
        return self + -other

    def __mul__(self, other: "Polynomials") -> Self:
        """Multiply entry by entry. All products of p and q are p[rows] * q[cols]."""
        left, count = self.coefficients, len(self.coefficients.row)
        pairs = SparseBall(np.arange(count), left.row, left.values, (count, self.size)).times(
            other.coefficients
        )
        monomials = multiplied(self.monomials[left.col[pairs.row]], other.monomials[pairs.col])
        return self.of_terms(left.row[pairs.row], monomials, pairs.values, self.size, self.variables)

    def times_monomials(self, monomials: Array) -> Self:
        """Multiply each polynomial by its own monomial. That needs no arithmetic, and keeps them pruned."""
        terms = self.coefficients
        products = multiplied(self.monomials[terms.col], monomials[terms.row])
        return self.of_terms(terms.row, products, terms.values, self.size, self.variables)

    def scaled(self, weights: Ball | Array) -> Self:
        terms = self.coefficients
        return replace(self, coefficients=replace(terms, values=terms.values * weights[terms.row]))

    def accumulate(self, index: Array, size: int) -> Self:
        """Return the vector whose entry j is the sum of the polynomials i with index[i] = j."""
        terms = self.coefficients
        return replace(self, coefficients=replace(terms, row=index[terms.row], shape=(size, terms.shape[1])))

    def combined(self, matrix: SparseBall) -> Self:
        """Return the matrix times this vector."""
        return replace(self, coefficients=matrix.times(self.coefficients))

    def at(self, point: Ball) -> Ball:
        """Enclose the values on a box."""
        factors = point.concatenate([point, np.ones(1)])
        columns = padded(self.monomials, max(self.monomials.shape[1], 1)).T
        values = factors[columns[-1]]
        for column in columns[-2::-1]:
            first = np.count_nonzero(column == PAD)  # the monomials of lower degree come first, and are done
            values = point.concatenate([values[:first], values[first:] * factors[column[first:]]])
        return self.coefficients @ values

    @cached_property
    def derivatives(self) -> "Derivatives":
        terms, width = self.coefficients, self.monomials.shape[1]
        monomial, place = np.nonzero(self.monomials != PAD)
        others = np.arange(width - 1) + (np.arange(width - 1) >= place[:, None])
        lowered, lowered_places = distinct(self.monomials[monomial[:, None], others])
        columns = np.full(self.monomials.shape, -1)
        columns[monomial, place] = lowered_places
        term, place = np.nonzero(columns[terms.col] >= 0)
        keys = terms.row[term] * self.variables + self.monomials[terms.col[term], place]
        keys, entry = ranked(keys)
        shape = (len(keys), len(lowered))
        matrix = SparseBall(entry, columns[terms.col[term], place], terms.values[term], shape)
        row, variable = np.divmod(keys, max(self.variables, 1))
        return Derivatives(row, variable, Polynomials(lowered, matrix, self.variables))

    def jacobian(self, point: Ball) -> SparseBall:
        first = self.derivatives
        return SparseBall(first.row, first.variable, first.entries.at(point), (self.size, self.variables))

    def approximate(self, point: Array) -> Array:
        """Return the values in plain float64, for a search. Several points are the columns of a matrix."""
        terms, factors = self.coefficients, np.concatenate([point, np.ones((1, *point.shape[1:]))])
        values = factors[self.monomials.T].prod(axis=0)
        if point.ndim > 1:
            return np.asarray(terms.mid @ values)
        return np.bincount(terms.row, terms.values.mid * values[terms.col], self.size).astype(float)

    def sizes_of_terms(self, point: Array) -> Array:
        """Return the sums of the terms' magnitudes, in the same way."""
        return self._magnitudes.approximate(np.abs(point))

    @cached_property
    def _magnitudes(self) -> Self:
        terms = self.coefficients
        return replace(self, coefficients=replace(terms, values=abs(terms.values)))

    def approximate_jacobian(self, point: Array) -> Sparse:
        from scipy.sparse import csr_array

        first = self.derivatives
        starts = first.row.searchsorted(np.arange(self.size + 1))
        values = first.entries.approximate(point)
        return csr_array((values, first.variable, starts), shape=(self.size, self.variables))

    def hessian_entries(self, point: Array, weights: Array) -> tuple[Array, Array, Array]:
        """Return rows, columns and values in float64, which add up to the Hessian of the weighted sum."""
        first, second = self.derivatives, self.derivatives.entries.derivatives
        values = second.entries.approximate(point) * weights[first.row[second.row]]
        return first.variable[second.row], second.variable, values


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Entry e is the derivative of polynomial row[e] by variable[e], in that order. All others are zero."""

    row: Array
    variable: Array
    entries: Polynomials
