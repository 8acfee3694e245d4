"""The feature space of an SVM: as explicit features where they are few, and else as a kernel matrix."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array


@dataclass(frozen=True, eq=False)
class FeatureSpace(ABC):
    """`matrix` takes a w of this space to w'phi(x_i) for every row. A witness holds w as the array `name`."""

    matrix: Ball
    name: ClassVar[str]

    @property
    def length(self) -> int:
        """The number of entries of a w."""
        return self.matrix.shape[1]

    @abstractmethod
    def apply(self, direction: Array) -> tuple[Ball, Ball]:
        """Return w'phi(x_i) for every row, and |w|^2."""

    @abstractmethod
    def squared_norm(self, coefficients: Ball) -> Ball:
        """Return |w|^2 for w = sum of coefficients_i phi(x_i)."""

    @abstractmethod
    def direction(self, coefficients: Array) -> Array:
        """Return that w."""

    @abstractmethod
    def block(self, rows: Array) -> Array:
        """Return how w'phi(x_i) on these rows depends on their coefficients, up to a constant."""

    @abstractmethod
    def features(self) -> Array:
        """Return F such that FF' is the kernel of the centred features: the bias absorbs a shift."""

    @abstractmethod
    def spread(self) -> float:
        """Return the mean squared distance of the features from their centre."""


class Features(FeatureSpace):
    name = "weights"

    def apply(self, direction: Array) -> tuple[Ball, Ball]:
        weights = self.matrix.exact(direction)
        return self.matrix @ weights, (weights * weights).sum()

    def squared_norm(self, coefficients: Ball) -> Ball:
        weights = self.matrix.T @ coefficients
        return (weights * weights).sum()

    def direction(self, coefficients: Array) -> Array:
        return coefficients @ self.features()

    def block(self, rows: Array) -> Array:
        chosen = self.features()[rows]
        return chosen @ chosen.T

    def features(self) -> Array:
        return self._centred

    @cached_property
    def _centred(self) -> Array:
        return np.asarray(self.matrix.mid - self.matrix.mid.mean(axis=0))

    def spread(self) -> float:
        return float(self.matrix.mid.var(axis=0).sum())


class Kernel(FeatureSpace):
    name = "coefficients"

    def apply(self, direction: Array) -> tuple[Ball, Ball]:
        values = self.matrix @ direction
        return values, (values * direction).sum()

    def squared_norm(self, coefficients: Ball) -> Ball:
        return ((self.matrix @ coefficients) * coefficients).sum()

    def direction(self, coefficients: Array) -> Array:
        return coefficients

    def block(self, rows: Array) -> Array:
        return np.asarray(self.matrix.mid[np.ix_(rows, rows)])

    def centred(self) -> Array:
        means = self.matrix.mid.mean(axis=0)
        shift = means - means.mean() / 2
        return np.asarray(self.matrix.mid - (shift[:, None] + shift))

    def features(self) -> Array:
        """A pivoted Cholesky factor: triangular, and no wider than the rank."""
        from scipy.linalg.lapack import dpstrf

        factor, pivots, rank, _ = dpstrf(self.centred(), lower=True)
        return np.asarray(np.tril(factor)[np.argsort(pivots), : max(rank, 1)] * (rank > 0))

    def spread(self) -> float:
        return max(0.0, float(self.matrix.mid.diagonal().mean() - self.matrix.mid.mean()))


def polynomial(products: Ball, gamma: Ball, coef0: float, degree: int) -> Ball:
    """Return (gamma x'z + coef0)^degree, which is positive semidefinite for gamma, coef0 >= 0."""
    kernel = base = products * gamma + coef0
    for _ in range(degree - 1):
        kernel = kernel * base
    return kernel


def gaussian(products: Ball, gamma: Ball) -> Ball:
    """Return exp(-gamma |x - z|^2). Rounding errors make no exponent positive, and z = x gives 1."""
    lengths, order = products.diagonal(), products.shape[0]
    exponents = ((products * 2.0 - lengths[:, None] - lengths[None, :]) * gamma).reshape(-1)
    unsure = np.flatnonzero(~(exponents.upper < 0))
    halves = exponents.exact(np.where(unsure % (order + 1), exponents[unsure].lower, 0.0)).exp() * 0.5
    kernel = exponents.replaced(unsure, np.zeros(len(unsure))).exp()
    return kernel.replaced(unsure, (halves + 0.5).widened(0.5 - halves)).reshape(order, order)
