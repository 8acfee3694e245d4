"""The form that LPs, QPs, SVMs and the histogram share: a convex cost over a polyhedron.

A polyhedron's constraints are its rows and then its variables: lower <= Cx <= upper with C = [A; I]. A solver
returns one signed multiplier y for each, positive where the upper limit binds, so that gradient + C'y = 0.
With a claim of infeasible, y is its Farkas ray if it has one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array, Sparse


@dataclass(frozen=True, eq=False)
class Polyhedron:
    """An absent limit is infinite, and lower <= upper."""

    matrix: Sparse
    lower: Array
    upper: Array

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def cols(self) -> int:
        return int(self.matrix.shape[1])

    @cached_property
    def transpose(self) -> Sparse:
        return self.matrix.T

    @cached_property
    def absolute(self) -> Sparse:
        return abs(self.matrix)

    def activity(self, point: Array) -> Array:
        """Return Cx."""
        return np.concatenate([self.matrix @ point, point])

    def magnitude(self, point: Array) -> Array:
        """Return |C||x|, to which the rounding errors of Cx are proportional."""
        size = np.abs(point)
        return np.concatenate([self.absolute @ size, size])

    def adjoint(self, multipliers: Array) -> Array:
        """Return C'y."""
        return np.asarray(self.transpose @ multipliers[: self.rows] + multipliers[self.rows :])

    def clipped(self, point: Array) -> Array:
        """Return the nearest point within the variables' own limits."""
        return np.minimum(np.maximum(point, self.lower[self.rows :]), self.upper[self.rows :])

    def nearest(self, activity: Array) -> Array:
        """Return the nearest values of Cx that the limits allow."""
        return np.minimum(np.maximum(activity, self.lower), self.upper)

    def pressed(self, multipliers: Array) -> Array:
        """Return the limit that each multiplier presses on, and 0 for a multiplier of 0."""
        return np.where(multipliers > 0, self.upper, np.where(multipliers < 0, self.lower, 0.0))


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Minimise x'Qx / 2 + c'x + constant - sum of weights_j log x_j over `region`.

    `hessian` is Q, symmetric and positive semidefinite. Only the histogram has `weights`, all >= 0.
    """

    region: Polyhedron
    cost: Array
    hessian: Sparse | None = None
    constant: float = 0.0
    weights: Array | None = None

    def curvature(self, point: Array) -> Array:
        """Return Qx."""
        return np.zeros(len(point)) if self.hessian is None else np.asarray(self.hessian @ point)

    def value(self, point: Array) -> float:
        """Return the objective without its logarithms."""
        return float(point @ (self.curvature(point) / 2 + self.cost) + self.constant)
