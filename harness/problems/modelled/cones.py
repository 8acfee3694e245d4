"""The cones of a compiled CVXPY model, in SCS's order and layout.

`into` and `into_dual` return a nearby point of the cone and of its dual: not always the nearest, since any
member will do for a residual.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

from harness.arrays import Array, Sparse


@dataclass(frozen=True, eq=False)
class Cone(ABC):
    """Takes `size` consecutive rows of the slack."""

    size: int

    @abstractmethod
    def constraint(self, slack: Any) -> Any: ...

    @abstractmethod
    def into(self, slack: Array) -> Array: ...

    def into_dual(self, multiplier: Array) -> Array:
        return self.into(multiplier)

    def multiplier(self, dual_value: Any) -> Array:
        """Lay out CVXPY's dual value of `constraint` as the rows are."""
        return np.ravel(dual_value)


class Zero(Cone):
    def constraint(self, slack: Any) -> Any:
        return -slack == 0

    def into(self, slack: Array) -> Array:
        return np.zeros_like(slack)

    def into_dual(self, multiplier: Array) -> Array:
        return multiplier


class Orthant(Cone):
    def constraint(self, slack: Any) -> Any:
        return slack >= 0

    def into(self, slack: Array) -> Array:
        return np.maximum(slack, 0.0)


@dataclass(frozen=True, eq=False)
class SecondOrder(Cone):
    """A run of cones |z| <= t, each of `width` rows (t, z)."""

    width: int

    def constraint(self, slack: Any) -> Any:
        rows = slack.reshape((self.size // self.width, self.width), order="C")
        return cp.SOC(rows[:, 0], rows[:, 1:], axis=1)

    def into(self, slack: Array) -> Array:
        rows = slack.reshape(-1, self.width).copy()
        rows[:, 0] = np.maximum(rows[:, 0], np.linalg.norm(rows[:, 1:], axis=1))
        return rows.ravel()

    def multiplier(self, dual_value: Any) -> Array:
        heights, rest = dual_value
        return np.column_stack([np.ravel(heights), np.reshape(rest, (-1, self.width - 1))]).ravel()


@dataclass(frozen=True, eq=False)
class PositiveSemidefinite(Cone):
    """The lower triangle by columns, with the entries off the diagonal times sqrt 2."""

    order: int

    def unpacking(self) -> Sparse:
        """Return the isometry from the rows to the flattened symmetric matrix."""
        left, right = np.triu_indices(self.order)
        weights = np.tile(np.where(left == right, 0.5, np.sqrt(0.5)), 2)
        entries = np.concatenate([left * self.order + right, right * self.order + left])
        return csr_array((weights, (entries, np.tile(np.arange(self.size), 2))))

    def constraint(self, slack: Any) -> Any:
        return (self.unpacking() @ slack).reshape((self.order, self.order), order="C") >> 0

    def into(self, slack: Array) -> Array:
        values, vectors = np.linalg.eigh((self.unpacking() @ slack).reshape(self.order, self.order))
        return self.multiplier((vectors * np.maximum(values, 0.0)) @ vectors.T)

    def multiplier(self, dual_value: Any) -> Array:
        return np.asarray(self.unpacking().T @ np.ravel(dual_value))


class Triples(Cone):
    """A run of three-dimensional cones, whose duals are the same cones after a change of coordinates."""

    def multiplier(self, dual_value: Any) -> Array:
        return np.column_stack([np.ravel(part) for part in dual_value]).ravel()


class Exponential(Triples):
    """y exp(x / y) <= z. (u, v, w) is in the dual if (-v, -u, e w) is in the cone."""

    def constraint(self, slack: Any) -> Any:
        return cp.ExpCone(slack[0::3], slack[1::3], slack[2::3])

    def into(self, slack: Array) -> Array:
        point = slack.reshape(-1, 3).T
        x, y, z = point
        with np.errstate(all="ignore"):
            inside = np.where(y > 0, y, np.nan)
            raised = [x, y, np.maximum(z, inside * np.exp(x / inside))]
            lowered = [np.minimum(x, inside * np.log(z / inside)), y, z]
            members = np.array([[np.minimum(x, 0.0), 0.0 * y, np.maximum(z, 0.0)], raised, lowered])
            nearest = np.nanargmin(np.abs(members - point).sum(axis=1), axis=0)
        return np.asarray(members[nearest, :, np.arange(len(x))].ravel())

    def into_dual(self, multiplier: Array) -> Array:
        u, v, w = multiplier.reshape(-1, 3).T
        x, y, z = self.into(np.column_stack([-v, -u, np.e * w]).ravel()).reshape(-1, 3).T
        return np.column_stack([-y, -x, z / np.e]).ravel()


@dataclass(frozen=True, eq=False)
class Power(Triples):
    """|z| <= x^a y^(1 - a). (u, v, w) is in the dual if (u / a, v / (1 - a), w) is in the cone."""

    exponents: Array

    def constraint(self, slack: Any) -> Any:
        return cp.PowCone3D(slack[0::3], slack[1::3], slack[2::3], self.exponents)

    def into(self, slack: Array) -> Array:
        x, y = np.maximum(slack[0::3], 0.0), np.maximum(slack[1::3], 0.0)
        reach = x**self.exponents * y ** (1 - self.exponents)
        return np.column_stack([x, y, np.clip(slack[2::3], -reach, reach)]).ravel()

    def into_dual(self, multiplier: Array) -> Array:
        stretch = np.column_stack([self.exponents, 1 - self.exponents, np.ones(self.size // 3)]).ravel()
        return np.asarray(self.into(multiplier / stretch) * stretch)


def cones_of(dimensions: Any) -> list[Cone]:
    """Return the cones of CVXPY's `ConeDims`."""
    runs = [(width, len(list(run))) for width, run in groupby(dimensions.soc)]
    cones = [
        Zero(dimensions.zero),
        Orthant(dimensions.nonneg),
        *(SecondOrder(width * count, width) for width, count in runs),
        *(PositiveSemidefinite(order * (order + 1) // 2, order) for order in dimensions.psd),
        Exponential(3 * dimensions.exp),
        Power(3 * len(dimensions.p3d), np.array(dimensions.p3d)),
    ]
    return [cone for cone in cones if cone.size]
