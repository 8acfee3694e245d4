"""The dual of  min x'Qx / 2 + c'x + k  subject to  lower <= Cx <= upper.

For any w and y with Qw + c + C'y = 0, every feasible x has an objective of at least

    k - w'Qw / 2 - sum of y_i times the limit it presses on.

A dual point is (y for the rows, w for the variables that Q involves). The multipliers of the variables' own
limits follow from the equation, and their signs are the constraints of the dual's polyhedron.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.forms.quadratic import Polyhedron, Quadratic
from harness.problems.duality.membership import ROUNDING, allowance, restored

CANCELLATION = 2.0**10  # a value counts as zero only if its terms are within this of their natural size


@dataclass(frozen=True)
class Estimate:
    """A value, and what rounding and the accepted violations could change in it."""

    value: float
    error: float


class Lagrangian:
    def __init__(self, form: Quadratic) -> None:
        self.form, self.region = form, form.region
        self.curved = np.zeros(0, int) if form.hessian is None else np.flatnonzero(form.hessian.diagonal())

    @cached_property
    def gradients(self) -> Sparse:
        """[A' Q], which sends a dual point to Qw + A'y."""
        columns = self.region.transpose.tocsr()
        if self.form.hessian is None:
            return columns
        return sparse.hstack([columns, self.form.hessian[:, self.curved]], format="csr")

    def dual_region(self, used: Array | bool = True) -> Polyhedron:
        """Return the dual's polyhedron, or its face on which only the `used` constraints have multipliers."""
        rows, cost = self.region.rows, self.form.cost
        least = np.where(used & np.isfinite(self.region.lower), -np.inf, 0.0)
        most = np.where(used & np.isfinite(self.region.upper), np.inf, 0.0)
        free = np.full(len(self.curved), np.inf)
        lower = np.concatenate([-cost - most[rows:], least[:rows], -free])
        return Polyhedron(self.gradients, lower, np.concatenate([-cost - least[rows:], most[:rows], free]))

    def multipliers(self, dual_point: Array) -> Array:
        """Return y for all constraints from an accepted dual point; what is mere rounding becomes zero."""
        whole, cols = self.dual_region(), self.region.cols
        own = -(self.form.cost + self.gradients @ dual_point)
        noise = allowance(whole, dual_point, np.append(self.form.cost, dual_point))[:cols]
        return np.concatenate([dual_point[: self.region.rows], np.where(np.abs(own) <= noise, 0.0, own)])

    def polished(self, point: Array, multipliers: Array) -> tuple[Array | None, Array | None]:
        """Return an accepted primal and dual point near a raw pair; None for one that cannot be had.

        A constraint is taken as active if its multiplier outweighs its slack. On the faces that this selects,
        any two points that satisfy the optimality conditions have the same value.
        """
        region, limits = self.region, self.region.pressed(multipliers)
        near = np.abs(limits - region.nearest(region.activity(point))) < np.abs(multipliers)
        active = near | (region.lower == region.upper)
        ends = (np.where(near, limits, side) for side in (region.lower, region.upper))
        face, dual_face = Polyhedron(region.matrix, *ends), self.dual_region(active)
        start = np.concatenate([multipliers[: region.rows], point[self.curved]])
        if self.form.hessian is not None and (pair := self._on_both(face, dual_face, point, start)):
            return pair
        return _first_restored((face, region), point), _first_restored((dual_face, self.dual_region()), start)

    def _on_both(
        self, face: Polyhedron, dual_face: Polyhedron, point: Array, start: Array
    ) -> tuple[Array, Array] | None:
        """Restore (y, x) on both faces at once, with w = x."""
        rows, cols = face.rows, face.cols
        lower, upper = (
            np.concatenate([dual[:cols], primal[:rows], dual[cols : cols + rows], primal[rows:]])
            for primal, dual in ((face.lower, dual_face.lower), (face.upper, dual_face.upper))
        )
        found = restored(Polyhedron(self._optimality, lower, upper), np.concatenate([start[:rows], point]))
        if found is None:
            return None
        return found[rows:], np.concatenate([found[:rows], found[rows:][self.curved]])

    @cached_property
    def _optimality(self) -> Sparse:
        blocks = [[self.region.transpose, self.form.hessian], [None, self.region.matrix]]
        return sparse.block_array(blocks, format="csr")

    def primal_value(self, point: Array, multipliers: Array) -> Estimate:
        """To first order, violations v lower the optimum by at most |y|'v."""
        return Estimate(self.form.value(point), self._error(point, multipliers))

    def dual_value(self, dual_point: Array, point: Array) -> Estimate:
        """A residual r in the equation adds at most |r|'|x| to the bound; `point` stands in for x."""
        multipliers, spread = self.multipliers(dual_point), np.zeros(self.region.cols)
        spread[self.curved] = dual_point[self.region.rows :]
        limits = self.region.pressed(multipliers)
        value = self.form.constant - spread @ self.form.curvature(spread) / 2 - multipliers @ limits
        error = self._error(np.maximum(np.abs(point), np.abs(spread)), multipliers)
        return Estimate(float(value), error + ROUNDING * float(np.abs(multipliers) @ np.abs(limits)))

    def _error(self, point: Array, multipliers: Array) -> float:
        size = np.abs(point)
        terms = abs(self.form.constant) + np.abs(self.form.cost) @ size
        if self._absolute_hessian is not None:
            terms += size @ (self._absolute_hessian @ size)
        return float(2 * ROUNDING * (terms + np.abs(multipliers) @ self.region.magnitude(point)))

    @cached_property
    def _absolute_hessian(self) -> Sparse | None:
        return None if self.form.hessian is None else abs(self.form.hessian)

    @cached_property
    def zero_level(self) -> float:
        """The largest error with which a value may still pass for zero."""
        return CANCELLATION * self._error(np.ones(self.region.cols), np.ones(len(self.region.lower)))


def _first_restored(regions: tuple[Polyhedron, ...], start: Array) -> Array | None:
    return next((found for region in regions if (found := restored(region, start)) is not None), None)
