"""Quartic forms on the sphere as matrices, and the moment relaxation of their maximum.

A vector u of d entries has the features f(u) = (c_ij u_i u_j) for i <= j, with c = 1 on the diagonal and
sqrt 2 off it. Then f(u)'f(z) = (u'z)^2, so mean((u'z)^4) = f(u)'M f(u) for M = mean(f(z) f(z)'), and
X = f(u) f(u)' has trace |u|^4.
"""

from functools import cached_property

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import Equalities, Inequalities

BLOCK = 256  # rows in one product; halves are added pairwise, which keeps the rounding errors small


def mean_products(samples: Ball, pairs: "IndexPairs | None" = None) -> Ball:
    """Return mean(z z'), or with `pairs` the same mean for the products z_i z_j in place of z."""

    def total(rows: Ball) -> Ball:
        if rows.shape[0] > BLOCK:
            return total(rows[: rows.shape[0] // 2]) + total(rows[rows.shape[0] // 2 :])
        terms = rows if pairs is None else rows[:, pairs.first] * rows[:, pairs.second]
        return terms.T @ terms

    return total(samples) / samples.shape[0]


class IndexPairs:
    """The index pairs i <= j that number the features."""

    def __init__(self, dimension: int, ball: type[Ball]) -> None:
        self.dimension, self.ball = dimension, ball
        self.first, self.second = np.triu_indices(dimension)
        self.square = (self.first == self.second) * 1.0
        self.weights = ball.exact(2 - self.square).sqrt()

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def gaussian(self) -> Array:
        """M for standard normal z: the matrix of the form 3 |u|^4."""
        return np.asarray(2 * np.eye(len(self)) + np.outer(self.square, self.square))

    def fourth_moments(self, samples: Ball) -> Ball:
        """Return M."""
        return mean_products(samples, self) * self.weights[:, None] * self.weights

    def substitution(self, basis: Array, inner: "IndexPairs") -> Ball:
        """Return K with f(Bu) = K f(u), where `inner` numbers the features of u."""
        first, second = (self.ball.exact(basis[index]) for index in (self.first, self.second))
        products = (
            first[:, inner.first] * second[:, inner.second] + first[:, inner.second] * second[:, inner.first]
        )
        return products * self.weights[:, None] * (inner.weights * 0.5)

    @cached_property
    def consistency(self) -> Equalities:
        """Entries of X that stand for the same monomial u_i u_j u_k u_l agree, but for their weights."""
        left, right = np.triu_indices(len(self))
        factors = np.sort(
            [self.first[left], self.second[left], self.first[right], self.second[right]], axis=0
        )
        monomials = np.ravel_multi_index(tuple(factors), (self.dimension,) * 4)
        _, earliest, monomial = np.unique(monomials, return_index=True, return_inverse=True)
        repeats = np.flatnonzero(earliest[monomial] != np.arange(len(left)))
        entries = np.concatenate([repeats, earliest[monomial[repeats]]])
        left, right, count = left[entries], right[entries], len(repeats)
        coefficients = np.repeat([1.0, -1.0], count) / (self.weights[left] * self.weights[right])
        return Equalities(
            np.tile(np.arange(count), 2), left, right, coefficients, self.ball.exact(np.zeros(count))
        )

    def relaxation(self, quartic: Ball) -> Semidefinite:
        """Relax the largest f(u)'Q f(u) on the unit sphere. The sphere's own moments are interior."""
        if self.dimension == 1:
            return Semidefinite(quartic, 1)
        return Semidefinite(quartic, 1, (self.consistency,), interior=self.gaussian / self.gaussian.trace())

    def products(self, quadratics: Array, frame: Array) -> Inequalities:
        """Return g'Xh >= 0 for each g of `quadratics`, and each h that is an earlier one or some f(v).

        That holds at X = f(u) f(u)' if every g'f(u) >= 0, since f(v)'f(u) = (v'u)^2. `frame` holds the v.
        """
        squares = self.weights * frame[:, self.first] * frame[:, self.second]
        factors = self.ball.concatenate([squares, quadratics])
        own, other = np.tril_indices(len(quadratics), len(frame) - 1, factors.shape[0])
        row, left, right = np.indices((len(own), len(self), len(self))).reshape(3, -1)
        coefficients = self.ball.exact(-quadratics)[own[row], left] * factors[other[row], right]
        return Inequalities(row, left, right, coefficients, self.ball.exact(np.zeros(len(own))))

    def features(self, direction: Array) -> Array:
        return np.asarray(self.weights.mid * direction[self.first] * direction[self.second])

    def folded(self, features: Array) -> Array:
        """Return the symmetric matrix with these features: f(u) folds into u u'."""
        matrix = np.empty((self.dimension, self.dimension))
        matrix[self.first, self.second] = matrix[self.second, self.first] = features / self.weights.mid
        return matrix
