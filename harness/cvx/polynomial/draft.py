"""A draft whose columns are monomials, so that an `Affine` is an array of polynomials.

A product gets new columns, and columns of the same monomial are merged only when the problem is assembled.
As in any draft, a column of curvature 1 is never below what it stands for, and can equal it. A product of
columns keeps a curvature where the factors' signs show one, and is otherwise MIXED, which no use admits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.cvx.affine import ONE, Affine, Shape
from harness.cvx.compiler import excerpt
from harness.cvx.draft import ConeBlock, ConeKind, Curvature, Draft
from harness.cvx.numbers import Numbers
from harness.errors import InputError
from harness.polynomial.polynomials import PAD, degrees_of, distinct, multiplied, ranked, trimmed

MIXED = 2
HIGHEST_DEGREE = 64
MOST_PRODUCTS = 4_000_000  # of two terms, in one step
MOST_FACTORS = 40_000_000  # in those products' monomials, in all steps together
FEWEST_FOR_GRAM = 20_000  # products of terms from which an inner product goes through a product of matrices
CURE = "give a part of it a variable of its own"


class NotPolynomialError(InputError):
    """A model holds something that no polynomial constraints stand for."""


@dataclass(frozen=True, eq=False)
class Roots:
    """The variable columns[i] stands for the length of row i of `vectors`."""

    columns: Array
    vectors: Affine


class PolynomialDraft(Draft):
    """`atoms` are the like nodes that are being read; each gets an equal share of any new variables."""

    def __init__(self) -> None:
        super().__init__()
        self.place = "the model"
        self.atoms: Sequence[Any] = ()
        self.integers: list[Array] = []
        self.roots: list[Roots] = []
        self._monomials = np.full((64, 1), PAD)
        self._origins: list[tuple[range, Sequence[Any]]] = []
        self._factors = 0

    def variables(self, shape: Shape, curvature: Curvature = Curvature.AFFINE, sign: ArrayLike = 0) -> Affine:
        added = super().variables(shape, curvature, sign)
        self._append(added.col[:, None])
        if curvature:
            self._origins.append((range(self.columns - added.size, self.columns), self.atoms))
        return added

    def _append(self, monomials: Array) -> None:
        """Record the monomials of the last columns."""
        rows, width = self._monomials.shape
        if self.columns > rows or monomials.shape[1] > width:
            more = self.columns if self.columns > rows else 0
            wider = max(monomials.shape[1] - width, 0)
            grown = np.full((rows + more, width + wider), PAD)
            grown[:rows, wider:] = self._monomials
            self._monomials = grown
        own = self._monomials[self.columns - len(monomials) : self.columns]
        own[:, own.shape[1] - monomials.shape[1] :] = monomials

    def monomials(self, columns: Array) -> Array:
        """Return the columns' monomials, in which a variable's number is that of its own column."""
        return trimmed(self._monomials.take(columns, axis=0))

    def make_integer(self, entries: Affine, name: str, kind: str) -> None:
        self.integers.append(entries.col)
        if kind == "boolean":
            self.nonnegative(Affine.chain([entries, -entries + 1.0]))

    def learn_signs(self, rows: Affine) -> None:
        """Take the signs that follow from those of these nonnegative rows that have one variable."""
        terms = rows.where(rows.col != ONE)
        is_limit = (terms.counts() == 1) & (rows.constants().signs() <= 0)
        terms = terms.where(is_limit[terms.row] & ~self.is_curved(terms.col))
        self._signs[terms.col] = np.nan_to_num(terms.values.signs())

    def is_curved(self, columns: Array) -> Array:
        return np.asarray(self._curvatures[columns] != 0)

    def is_root(self, columns: Array) -> Array:
        return np.isin(columns, np.concatenate([columns[:0], *(each.columns for each in self.roots)]))

    def definitions(self, columns: Array) -> list[ConeBlock]:
        """Return the blocks in which some of these variables are kept above what they stand for."""
        blocks = (step for step in self.steps if isinstance(step, ConeBlock))
        return [each for each in blocks if each.owners is not None and np.isin(each.owners, columns).any()]

    def require(self, curvature: Curvature, value: Affine, what: str = "its argument") -> Affine:
        curved = value.where(self.is_curved(value.col))
        directions = curved.values.signs() * self._curvatures[curved.col]
        if len(wrong := curved.col[directions != (curvature or np.nan)]):
            raise self._misplaced(int(wrong[0]))
        return value

    def require_magnitude(self, value: Affine) -> Affine:
        try:
            return super().require_magnitude(value)
        except InputError:
            raise self._misplaced(int(value.col[self.is_curved(value.col)][0])) from None

    def _misplaced(self, column: int) -> InputError:
        factors = self.monomials(np.array([column])).ravel()
        variable = int(factors[self.is_curved(factors)][0])
        columns, atoms = next(origin for origin in self._origins if variable in origin[0])
        atom = atoms[columns.index(variable) * len(atoms) // len(columns)]
        cure = (
            "square it, or give it a variable t of its own with the constraint that it equals t"
            if self.is_root(np.array(variable)[None]).all()
            else "choose among its pieces with boolean variables"
        )
        if len(factors) > 1:
            cure += ". In a product, only `nonneg`, `nonpos` and `bounds` show a variable's sign"
        return NotPolynomialError(f"{excerpt(atom)} is not polynomial, and is not on its convex side; {cure}")

    def product(self, left: Affine, right: Affine) -> Affine:
        if left.is_constant or right.is_constant:
            return left * right
        shape = np.broadcast_shapes(left.shape, right.shape)
        left, right = left.broadcast(shape), right.broadcast(shape)
        _require_few(int(left.counts() @ right.counts()))
        first, second = right.runs(left.row, 1)
        return self._products(shape, left.row[first], left, first, right, second)

    def matrix_product(self, left: Affine, right: Affine) -> Affine:
        if left.is_constant or right.is_constant or not (left.size and right.size):
            return left @ right
        (*stack, height, inner), width = left.shape, right.shape[-1]
        line, step = np.divmod(left.row, inner)
        partner = line // height * inner + step
        count = int(np.bincount(right.row // width, minlength=right.size // width)[partner].sum())
        if left.size == right.size == inner and _suits_gram(left, right, count):
            return self._inner_product(left, right).reshape(*stack, 1, 1)
        _require_few(count)
        first, second = right.runs(partner, width)
        row = line[first] * width + right.row[second] % width
        return self._products((*stack, height, width), row, left, first, right, second)

    def squares(self, vectors: Affine, *, of_variables: bool = False) -> Affine:
        """Add up the squares along the last axis.

        With `of_variables`, a root's variable is squared as it is, and not replaced by its radicand.
        """
        counts = vectors.counts()
        if vectors.size == vectors.shape[-1] and _suits_gram(vectors, vectors, int(counts @ counts)):
            return self._inner_product(vectors, vectors, of_variables).reshape(*vectors.shape[:-1])
        _require_few(int(counts @ (counts + 1)) // 2)
        later = np.cumsum(counts)[vectors.row] - np.arange(len(vectors.row))
        first = np.arange(len(later)).repeat(later)
        second = first + np.arange(len(first)) - (np.cumsum(later) - later)[first]
        both = Numbers.concatenate([vectors.values, vectors.values * Numbers.of(2.0)])
        values = vectors.values[first] * both[second + len(later) * (first != second)]
        row = vectors.row[first] // max(vectors.shape[-1], 1)
        return self._terms(
            vectors.shape[:-1], row, vectors.col[first], vectors.col[second], values, of_variables
        )

    def _inner_product(self, left: Affine, right: Affine, of_variables: bool = False) -> Affine:
        """With the coefficients in matrices A and B, those of the products of two columns are A'B."""
        (first, a), (second, b) = _coefficients(left), _coefficients(right)
        gram = a.T @ b
        i, j = np.divmod(gram.row, len(second))
        return self._terms((), np.zeros_like(i), first[i], second[j], gram.values, of_variables)

    def _products(
        self, shape: Shape, row: Array, left: Affine, first: Array, right: Affine, second: Array
    ) -> Affine:
        values = left.values[first] * right.values[second]
        return self._terms(shape, row, left.col[first], right.col[second], values, False)

    def _terms(
        self, shape: Shape, row: Array, left: Array, right: Array, values: Numbers, of_variables: bool
    ) -> Affine:
        """Term e adds values[e] times the product of the columns left[e] and right[e] to the entry row[e]."""
        is_square = None if of_variables or not self.roots else (left == right) & self.is_root(left)
        if is_square is None or not is_square.any():
            return Affine.gathered(shape, row, self._product_columns(left, right), values)
        rest = ~is_square
        others = self._terms(shape, row[rest], left[rest], right[rest], values[rest], True)
        squares = self.radicands(left[is_square])
        weights = values[is_square][squares.row]
        return others + Affine.gathered(
            shape, row[is_square][squares.row], squares.col, squares.values * weights
        )

    def radicands(self, columns: Array) -> Affine:
        """Return the squares of what these roots stand for."""
        parts = []
        for roots in self.roots:
            if len(own := np.flatnonzero(np.isin(columns, roots.columns))):
                squares = self.squares(roots.vectors[roots.columns.searchsorted(columns[own])])
                parts.append(squares.spread(own, columns.shape))
        return Affine.total(parts) if parts else Affine.zeros(columns.shape)

    def _product_columns(self, left: Array, right: Array) -> Array:
        low, high = np.minimum(left, right), np.maximum(left, right)
        base = high.max(initial=0) + 1
        pairs, pair = ranked(low * base + high)
        low, high = np.divmod(pairs, base)
        is_new = low != ONE
        a, b = low[is_new], high[is_new]
        factors = self.monomials(a), self.monomials(b)
        self._require_room(*factors)
        monomials, places = distinct(multiplied(*factors))
        first = self.columns
        Draft.variables(self, (len(monomials),))
        self._append(monomials)
        columns = high.copy()
        columns[is_new] = new = first + places
        self._signs[new] = np.where(a == b, 1, self._signs[a] * self._signs[b])
        if self._origins:
            self._curvatures[new] = self._product_curvatures(a, b)
        return np.asarray(columns[pair])

    def _product_curvatures(self, a: Array, b: Array) -> Array:
        """A curved factor needs the other's sign. Two need to err away from zero."""
        (bend_a, bend_b), (sign_a, sign_b) = ((of[a], of[b]) for of in (self._curvatures, self._signs))
        both = np.where((bend_a == sign_a) & (bend_b == sign_b), bend_a * bend_b, 0)
        bend = np.select([bend_a == 0, bend_b == 0], [bend_b * sign_a, bend_a * sign_b], both)
        return np.where((np.abs(bend) == 1) | ((bend_a == 0) & (bend_b == 0)), bend, MIXED)

    def _require_room(self, left: Array, right: Array) -> None:
        width = left.shape[1] + right.shape[1]
        if width > HIGHEST_DEGREE:
            require_degree(int((degrees_of(left) + degrees_of(right)).max()))
        self._factors += len(left) * max(width, self._monomials.shape[1])
        if self._factors > MOST_FACTORS:
            raise InputError(f"the model's monomials have over {MOST_FACTORS:,} factors in all; {CURE}")

    def square_cones(self, cones: Affine) -> Affine:
        """Require t >= |z| of each row (t, z), as t >= 0 and t^2 >= |z|^2. Return the multipliers of t.

        The cone itself is kept too where t varies, since the relaxations of its square do not imply it. The
        multiplier is then read from the cone alone, so that of the square must have been moved onto it.
        """
        t, z = cones[:, 0], cones[:, 1:]
        squares = [self.squares(part, of_variables=True) for part in (t.reshape(t.size, 1), z)]
        multiplier = self.nonnegative(t).multiplier(t.shape)
        of_square = self.nonnegative(squares[0] - squares[1]).multiplier(t.shape)
        varies = np.bincount(t.row[t.col != ONE], minlength=t.size) > 0
        if varies.any():
            heads = self.constrain(ConeKind.SECOND_ORDER, cones[varies]).multiplier()[:, 0]
            multiplier = multiplier + heads.spread(np.flatnonzero(varies), t.shape)
        return multiplier + of_square * t.where(~varies[t.row]) * 2.0


def require_degree(degree: int) -> None:
    if degree > HIGHEST_DEGREE:
        raise InputError(f"its degree is {degree:,} or more, and at most {HIGHEST_DEGREE} is read; {CURE}")


def _require_few(products: int) -> None:
    if products > MOST_PRODUCTS:
        raise InputError(
            f"it expands into {products:,} terms, and at most {MOST_PRODUCTS:,} are read; {CURE}"
        )


def _suits_gram(left: Affine, right: Affine, products: int) -> bool:
    if products < FEWEST_FOR_GRAM:
        return False
    pairs = math.prod(len(np.unique(each.col)) for each in (left, right))
    return pairs <= min(products // 4, MOST_PRODUCTS)


def _coefficients(vector: Affine) -> tuple[Array, Affine]:
    """Return a vector's columns, and the constant matrix with a row of their coefficients for each entry."""
    columns, index = np.unique(vector.col, return_inverse=True)
    row = vector.row * len(columns) + index
    return columns, Affine((vector.size, len(columns)), row, np.full(len(row), ONE), vector.values)
