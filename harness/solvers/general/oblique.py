"""The form with k = 1 and an equal diagonal alone, by Riemannian trust regions on a low-rank factor.

With X = YY'/n, every row of Y is a unit vector. For y = diag(CYY') and S = diag(y) - C, the function
-<C, YY'>/2 has the gradient SY, and its Hessian takes V to the part of SV whose rows are orthogonal to Y's.
Y is optimal when S is semidefinite, and y is then the multiplier.
"""

import numpy as np

from harness.arrays import Array, Sparse
from harness.solvers.general.progress import Dual, Progress
from harness.solvers.general.scaled import Scaled

SPARSE_SHARE = 0.1  # of nonzero entries, below which sparse products are quicker
SMALLEST_SPARSE_ORDER = 150
ROUNDING_LEVEL = 1e-14
MOST_CG_STEPS = 500


class Factor:
    """A point Y with its multiplier, gradient and Hessian."""

    def __init__(self, cost: Array | Sparse, rows: Array) -> None:
        self.cost = cost
        self.rows = rows / np.sqrt(np.vecdot(rows, rows))[:, None]
        image = cost @ self.rows
        self.multiplier = np.vecdot(image, self.rows)
        self.gradient = self.multiplier[:, None] * self.rows - image
        self.value = float(self.multiplier.sum()) / 2

    def hessian(self, direction: Array) -> Array:
        image = self.multiplier[:, None] * direction
        image -= self.cost @ direction
        image -= np.vecdot(image, self.rows)[:, None] * self.rows
        return np.asarray(image)

    def newton_step(self, radius: float, tolerance: float, progress: Progress) -> tuple[Array, float, bool]:
        """Return a step by truncated conjugate gradients, its predicted gain, and whether it hit `radius`."""
        step, residual = np.zeros_like(self.rows), -self.gradient
        direction, square = residual.copy(), float(np.vdot(residual, residual))
        gain = 0.0
        for _ in range(MOST_CG_STEPS):
            if square <= tolerance * tolerance or progress.out_of_time():
                break
            image = self.hessian(direction)
            curvature = float(np.vdot(direction, image))
            along, length = np.vdot(step, direction), np.vdot(direction, direction)
            room = max(radius * radius - float(np.vdot(step, step)), 0.0)
            farthest = float((np.sqrt(along * along + length * room) - along) / length)
            if curvature * farthest <= square:
                gain += farthest * (square - farthest * curvature / 2)
                return step + farthest * direction, gain, True
            step += square / curvature * direction
            residual -= square / curvature * image
            gain += square * square / curvature / 2
            previous, square = square, float(np.vdot(residual, residual))
            direction *= square / previous
            direction += residual
        return step, gain, False


def run_oblique(scaled: Scaled, progress: Progress) -> None:
    """Start with half the columns that rule out false local optima, and add more at one."""
    order, rng = scaled.order, np.random.default_rng(0)
    cost = off_diagonal(scaled.cost)
    factor = Factor(cost, rng.standard_normal((order, int(np.sqrt(order / 2)) + 3)))
    reference = scaled.norm * np.sqrt(order)
    promising = progress.accuracy
    while True:
        factor = descend(factor, promising * reference, reference, progress)
        multiplier = factor.multiplier + scaled.cost.diagonal()
        dual = Dual(float(multiplier.mean()), scaled.cost - np.diag(multiplier), {0: multiplier})
        before = progress.shortfall
        progress.offer(factor.rows @ factor.rows.T / order, dual)
        if progress.settled or progress.exhausted:
            return
        columns = factor.rows.shape[1]
        if progress.shortfall > before / 2 and columns * columns <= 2 * order + columns:
            factor = Factor(cost, np.hstack([factor.rows, 0.01 * rng.standard_normal((order, columns))]))
        elif promising > ROUNDING_LEVEL:
            promising = max(promising / min(2 * progress.shortfall, 30.0), ROUNDING_LEVEL)
        else:
            return


def descend(factor: Factor, wanted: float, reference: float, progress: Progress) -> Factor:
    """Take trust-region steps until the gradient is no longer than `wanted`."""
    largest = np.sqrt(len(factor.rows))
    radius, noise = largest / 2, ROUNDING_LEVEL * reference * largest
    while (slope := float(np.linalg.norm(factor.gradient))) > wanted and not progress.exhausted:
        tolerance = max(slope * min(0.1, np.sqrt(slope / reference)), wanted / 2)
        step, predicted, bounded = factor.newton_step(radius, tolerance, progress)
        trial = Factor(factor.cost, factor.rows + step)
        agreement = (trial.value - factor.value + noise) / (predicted + noise)
        if agreement < 0.25:
            radius = float(np.linalg.norm(step)) / 4
        elif agreement > 0.75 and bounded:
            radius = min(2 * radius, largest)
        if agreement > 0.1:
            factor = trial
        progress.tick()
    return factor


def off_diagonal(cost: Array) -> Array | Sparse:
    """Return the part of the cost that depends on the point, in whichever storage multiplies faster."""
    rest = cost - np.diag(cost.diagonal())
    if len(cost) < SMALLEST_SPARSE_ORDER or np.count_nonzero(rest) > SPARSE_SHARE * rest.size:
        return rest
    from scipy.sparse import csr_array

    return csr_array(rest)
