"""The Fantope with no terms, by trace-correcting purification: matrix products only.

Scale the cost into (0, I). Then replace X by X^2 or 2X - X^2, whichever brings tr X nearer k. Both maps keep
the order of the eigenvalues and drive them to 0 or 1, so X tends to the optimal projection.
"""

import time
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array

TIE_STEPS = 160  # enough to part any two eigenvalues that float64 tells apart
MOST_STEPS = 400
INSIDE = 0.01  # 0 and 1 are fixed points of both maps, so the start keeps this far from them
NARROWEST = 1e-100  # the squares in a narrower spectrum's norm could underflow
IDEMPOTENT = 1e-12  # of tr(X - X^2), for every ten units of trace


@dataclass
class ProductBudget:
    """Counts products with the cost or the iterate, up to a limit and a deadline."""

    most: float
    deadline: float
    used: int = 0

    def spend(self, products: int = 1) -> bool:
        """Return whether these products may be done."""
        if self.used + products > self.most or time.perf_counter() > self.deadline:
            return False
        self.used += products
        return True


def last_step(step: int, defect: float, missing: float, k: int) -> float | None:
    """Return the multiple of X - X^2 that completes X, given its trace and k - tr X; None if too soon."""
    tolerance = IDEMPOTENT * max(1.0, k / 10)
    if abs(defect) < tolerance and abs(missing) < 10 * tolerance:
        return 0.0
    if step >= TIE_STEPS and abs(missing) <= defect:  # only tied eigenvalues are still fractional
        return missing / defect
    return None


def purify(cost: Array, k: int, budget: ProductBudget | None = None) -> tuple[Array, bool]:
    """Return the last iterate, and whether it is optimal. The cost's entries are of order one."""
    order, point = len(cost), cost.copy()
    point.flat[:: order + 1] -= cost.trace() / order  # or rounding would blur the bounds of a narrow spectrum
    diagonal, norm = point.diagonal(), float(np.linalg.norm(point))
    radii = np.abs(point).sum(axis=1) - np.abs(diagonal)
    low, high = max(-norm, (diagonal - radii).min()), min(norm, (diagonal + radii).max())  # Gershgorin
    if k == order or not high - low > NARROWEST:
        return np.eye(order) * (k / order), True
    point.flat[:: order + 1] -= low
    point /= (high - low) * (1 + 2 * INSIDE)
    point.flat[:: order + 1] += INSIDE / (1 + 2 * INSIDE)
    square = np.empty_like(point)
    for step in range(MOST_STEPS):
        if budget is not None and not budget.spend():
            break
        np.matmul(point, point.T, out=square)
        trace = point.trace()
        defect, missing = trace - square.trace(), k - trace
        if (share := last_step(step, defect, missing, k)) is not None:
            return (point + share * (point - square) if share else point), True
        if missing < 0:
            point, square = square, point
        else:
            point *= 2
            point -= square
    return point, False
