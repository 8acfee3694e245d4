"""Farkas certificates. One for the dual's polyhedron is a ray along which the primal's objective falls.

If C'y = 0, every feasible x has 0 = y'Cx <= the sum of y_i times the limit it presses on. So a y for which
that sum is negative shows that there is no feasible x.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from harness.arrays import Array
from harness.forms.quadratic import Polyhedron, Quadratic
from harness.problems.duality.lagrangian import Lagrangian
from harness.problems.duality.membership import ROUNDING, restored

REACH = 2.0**10  # the margin must exceed the rounding errors at any point this large, in natural units
CUTOFFS = (1e-6, 0.0)  # entries of a raw ray below this share of its largest are tried as zeros
HORIZON = 1e6  # limits this many times the worst violation away are left out of a magnified view


def farkas_ray(region: Polyhedron, row_multipliers: Array) -> Array | None:
    """Return the multipliers of a checked certificate near the given ones, for all constraints; or None."""
    if not row_multipliers.any():
        return None
    start = row_multipliers / np.abs(row_multipliers).max()
    homogeneous = Lagrangian(Quadratic(region, np.zeros(region.cols)))
    raw = np.concatenate([start, -(region.transpose @ start)])
    for cutoff in CUTOFFS:
        face = homogeneous.dual_region(np.abs(raw) >= cutoff)
        if (found := restored(face, start)) is not None:
            ray = homogeneous.multipliers(found)
            limits = region.pressed(ray)
            errors = ROUNDING * (2 * np.abs(limits) + REACH * _cancelling(region))
            if ray @ limits + np.abs(ray) @ errors < 0:
                return ray
    return None


def _cancelling(region: Polyhedron) -> Array:
    """Return |C|1 for constraints with several terms. A lone term errs only in proportion to its limit."""
    several = np.append(np.diff(region.matrix.indptr) > 1, np.zeros(region.cols))
    return np.asarray(several * region.magnitude(np.ones(region.cols)))


@dataclass(frozen=True, eq=False)
class PhaseOne:
    """The LP that minimises the rows' total violation. It always has an optimum, whose multipliers are a
    Farkas ray if that is positive. It is centred on a point and magnified until that point's worst violation
    is 1, so that a solver can see margins far below its own tolerance.
    """

    form: Quadratic
    centre: Array
    step: float

    @classmethod
    def around(cls, region: Polyhedron, start: Array) -> "PhaseOne":
        centre = region.clipped(start)
        activity = region.activity(centre)
        step = float(np.abs(activity - region.nearest(activity)).max()) or 1.0
        lower, upper = (region.lower - activity) / step, (region.upper - activity) / step
        identity, elastic = sparse.eye_array(region.rows), 2 * region.rows
        widened = Polyhedron(
            sparse.hstack([region.matrix, identity, -identity], format="csr"),
            np.append(np.where(lower < -HORIZON, -np.inf, lower), np.zeros(elastic)),
            np.append(np.where(upper > HORIZON, np.inf, upper), np.full(elastic, np.inf)),
        )
        return cls(Quadratic(widened, np.repeat([0.0, 1.0], [region.cols, elastic])), centre, step)

    def point(self, solved: Array) -> Array:
        """Return the polyhedron's point from the LP's."""
        return self.centre + self.step * solved[: len(self.centre)]
