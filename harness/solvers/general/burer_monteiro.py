"""The form with k = 1 and an equal diagonal alone, by Riemannian trust regions on a low-rank factor.

With X = YY'/n, every row of Y is a unit vector. For y = diag(CYY') and S = diag(y) - C, the function
-<C, YY'>/2 has the gradient SY, and its Hessian takes V to the part of SV whose rows are orthogonal to Y's.
Y is optimal when S is semidefinite, and y is then the multiplier.
"""

from collections.abc import Callable
from math import sqrt

import numpy as np

from harness.arrays import Array, Sparse
from harness.solvers.general.assessment import Dual
from harness.solvers.general.progress import Convergence
from harness.solvers.general.scaled import Scaled

SPARSE_SHARE = 0.1  # of nonzero entries, below which sparse products are quicker
SMALLEST_SPARSE_ORDER = 150
ROUNDING_LEVEL = 1e-14
MOST_CG_STEPS = 500
LEAST_ROW_SIZE = 1e-6  # relative to the mean
CG_SHARE = 0.2  # solving more exactly wastes steps on the flat directions that only rotate Y


class Cost:
    """The off-diagonal part of C, in whichever storage multiplies faster.

    Newton steps are found in the variables DV, where D holds the roots of the rows' sizes. The steps
    need few digits, so the matrix in those variables is kept in single precision.
    """

    def __init__(self, cost: Array) -> None:
        rest = cost - np.diag(cost.diagonal())
        sizes = np.sqrt(np.vecdot(rest, rest))
        self.roots = np.sqrt(sizes / (sizes.mean() or 1.0) + LEAST_ROW_SIZE)[:, None]
        self.matrix: Array | Sparse = rest
        if len(cost) >= SMALLEST_SPARSE_ORDER and np.count_nonzero(rest) <= SPARSE_SHARE * rest.size:
            from scipy.sparse import csr_array, eye_array

            self.matrix = csr_array(rest)
        balanced = (self.matrix * (-1 / self.roots) * (1 / self.roots.T)).astype(np.float32)
        if self.matrix is rest:
            self._balanced = np.ascontiguousarray(balanced)
            self._entries = self._balanced.reshape(-1)
            self._diagonal = np.arange(len(cost)) * (len(cost) + 1)
        else:
            self._balanced = (balanced + eye_array(len(cost), dtype=np.float32)).tocsr()
            self._entries, lengths = self._balanced.data, np.diff(self._balanced.indptr)
            self._diagonal = np.flatnonzero(self._balanced.indices == np.arange(len(cost)).repeat(lengths))

    def slack(self, multiplier: Array) -> Array | Sparse:
        """Return S in the variables DV, in a matrix that the next call overwrites."""
        self._entries[self._diagonal] = multiplier / self.roots[:, 0] ** 2
        return self._balanced


class Factor:
    """A point Y with its multiplier and gradient."""

    def __init__(self, cost: Cost, rows: Array) -> None:
        self.cost = cost
        self.rows = rows / np.sqrt(np.vecdot(rows, rows))[:, None]
        image = cost.matrix @ self.rows
        self.multiplier = np.vecdot(image, self.rows)
        self.gradient = self.multiplier[:, None] * self.rows - image
        self.value = float(self.multiplier.sum()) / 2

    def hessian(self) -> Callable[[Array], Array]:
        rows, slack = self.rows.astype(np.float32), self.cost.slack(self.multiplier)
        summing = np.ones((rows.shape[1],) * 2, dtype=np.float32)  # quicker than a sum and a broadcast

        def apply(direction: Array) -> Array:
            image: Array = slack @ direction
            image -= np.dot(image * rows, summing) * rows
            return image

        return apply

    def newton_step(self, radius: float, progress: Convergence) -> tuple[Array, float, float]:
        """Return a step by Steihaug's conjugate gradients, with its predicted gain and its length.

        They stop at `radius`, or when the residual has shrunk to CG_SHARE of the gradient.
        """
        residual = (self.gradient / -self.cost.roots).astype(np.float32)
        hessian, step, direction = self.hessian(), np.zeros_like(residual), residual.copy()
        square = direction_square = float(np.vdot(residual, residual))
        enough, gain, step_square, along = CG_SHARE**2 * square, 0.0, 0.0, 0.0
        for _ in range(MOST_CG_STEPS):
            image = hessian(direction)
            curvature = float(np.vdot(direction, image))
            room = max(radius * radius - step_square, 0.0)
            farthest = (sqrt(along * along + direction_square * room) - along) / direction_square
            stride = farthest if curvature * farthest <= square else square / curvature
            step += stride * direction
            gain += stride * (square - stride * curvature / 2)
            step_square += stride * (2 * along + stride * direction_square)
            residual -= stride * image
            previous, square = square, float(np.vdot(residual, residual))
            if stride == farthest or square <= enough or progress.out_of_time():
                break
            turn = square / previous
            direction *= turn
            direction += residual
            along = turn * (along + stride * direction_square)
            direction_square = square + turn * turn * direction_square
        return step / self.cost.roots, gain, sqrt(step_square)


def run_burer_monteiro(scaled: Scaled, progress: Convergence) -> None:
    """Start with fewer than the sqrt(2n) columns that rule out false local optima; add more at one."""
    order, rng = scaled.order, np.random.default_rng(0)
    cost = Cost(scaled.cost)
    factor = Factor(cost, rng.standard_normal((order, int(np.sqrt(order / 3)) + 3)))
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


def descend(factor: Factor, wanted: float, reference: float, progress: Convergence) -> Factor:
    """Take trust-region steps until the gradient is no longer than `wanted`."""
    largest = sqrt(len(factor.rows))
    radius, noise = largest / 2, ROUNDING_LEVEL * reference * largest
    while np.linalg.norm(factor.gradient) > wanted and not progress.exhausted:
        step, predicted, length = factor.newton_step(radius, progress)
        trial = Factor(factor.cost, factor.rows + step)
        agreement = (trial.value - factor.value + noise) / (predicted + noise)
        if agreement < 0.25:
            radius = length / 4
        elif agreement > 0.75:
            radius = min(max(2 * length, radius), largest)
        if agreement > 0.1:
            factor = trial
        progress.tick()
    return factor
