"""A primal-dual interior-point method from an infeasible start, with Mehrotra's predictor and corrector."""

import math

import numpy as np
from scipy.linalg import blas

from harness.arrays import Array
from harness.solvers.interior.blocks import Blocks
from harness.solvers.interior.newton import ROUNDED, Direction, Newton
from harness.solvers.interior.scaled import ScaledPair

PRIMAL_START, DUAL_START = 2.0, 600.0  # a start that is too small costs many steps, and a large one few
LEAST_SHARE, MOST_SHARE = 0.9, 0.99  # of the way to the boundary: the more, the longer the steps can be
MOST_CENTRING = 0.3
REACHED = 1e-3  # only a full step leaves less than this share of the residual

MANY_UNKNOWNS = 200  # from so many, the Schur complement can be most of the work
ROUGH_FROM = 20  # single precision pays once factoring it takes this many times a product of two matrices
CORRECTORS, CORRECTED_FROM = 2, 6  # Gondzio's pay from this many unknowns to each line of the blocks

LENGTHS = (
    1.12, 1.02, 1.0, 0.99, 0.97, 0.94, 0.9, 0.85, 0.79, 0.72, 0.64, 0.56, 0.48, 0.4, 0.32, 0.25, 0.19, 0.14,
    *(0.1 * 0.6**power for power in range(20)),
)  # fmt: skip
PREDICTED_LENGTHS = (1.0, 0.97, 0.9, 0.79, 0.64, 0.48, 0.32, 0.14, 0.03)


class Boundary:
    """Finds the first of some lengths that stays inside the cone, by Cholesky factorisations.

    That is quicker than an eigenvalue, since the search starts from its last answer.
    """

    def __init__(self, blocks: Blocks, lengths: tuple[float, ...]) -> None:
        self._groups, self._lengths = sorted(blocks.groups, key=lambda group: -group.order), lengths
        self._last = 0

    def __call__(self, point: Array, direction: Array) -> float:
        lengths, outside, trial = self._lengths, -1, self._last
        for group in self._groups:
            own, step, inside, stride = point[group.span], direction[group.span], len(lengths), 1
            while inside - outside > 1:
                if group.is_definite(blas.daxpy(step, own.copy(), len(own), lengths[trial])):
                    inside, trial = trial, max(trial - stride, (outside + trial) // 2)
                else:
                    outside, trial = trial, min(trial + stride, (trial + inside) // 2)
                stride *= 2
            if (trial := inside) == len(lengths):
                return 0.0
        self._last = trial
        return lengths[trial]


class PredictorCorrector:
    """`has_reached_equations` says whether some step has made X feasible."""

    def __init__(self, scaled: ScaledPair) -> None:
        self._scaled, blocks, count = scaled, scaled.blocks, len(scaled.rhs)
        x = PRIMAL_START * scaled.rhs_size * math.sqrt(blocks.order) * scaled.identity
        z = DUAL_START * scaled.cost_size * scaled.identity
        self.iterate = self._start = scaled.iterate(x, scaled.unknowns.start, z)
        self.has_reached_equations = False
        self._predicted, self._boundaries = (
            (Boundary(blocks, lengths), Boundary(blocks, lengths)) for lengths in (PREDICTED_LENGTHS, LENGTHS)
        )
        lines = sum(group.lines.size for group in blocks.groups if group.order > 1)
        self._is_centred = count >= max(MANY_UNKNOWNS, CORRECTED_FROM * lines)
        is_costly = count >= MANY_UNKNOWNS and count**3 > ROUGH_FROM * blocks.size * blocks.largest
        self._is_rough = is_costly and scaled.unknowns.may_be_rough

    def step(self) -> float:
        """Return the longer of the two step lengths. Raise LinAlgError where rounding ends the method."""
        scaled, old = self._scaled, self.iterate
        newton = Newton(scaled, old, is_first=old is self._start, is_rough=self._is_rough)
        step = newton.predictor()
        step = newton.corrector(step, target := self._target(step))
        step = newton.refined(self._centred(newton, step, target) if self._is_centred else step)
        self._is_rough = newton.is_rough

        primal, dual = self._lengths(step)
        share = LEAST_SHARE + (MOST_SHARE - LEAST_SHARE) * min(primal, dual, 1.0)
        primal, dual = min(1.0, share * primal), min(1.0, share * dual)
        z = None if dual == 1 or old.dual_residual is None else old.z + dual * step.z
        self.iterate = new = scaled.iterate(old.x + primal * step.x, old.y + dual * step.y, z)
        is_early = old.gap > scaled.rhs_size * scaled.cost_size  # later, rounding can hide a missing interior
        left = max(REACHED * old.primal_error, ROUNDED * is_early)
        self.has_reached_equations |= primal == 1 and new.primal_error < left
        return max(primal, dual)

    def _target(self, step: Direction) -> float:
        """Return the mu to aim at: the smaller, the further the predictor gets."""
        old = self.iterate
        primal, dual = self._predicted[0](old.x, step.x), self._predicted[1](old.z, step.z)
        gap = old.gap + primal * step.x.dot(old.z) + dual * step.z.dot(old.x + primal * step.x)
        centring = max(0.0, float(gap) / old.gap) ** max(1.0, 2 * min(primal, dual) ** 2)
        return float(min(MOST_CENTRING, centring) * old.gap / self._scaled.blocks.order)

    def _lengths(self, step: Direction) -> tuple[float, float]:
        return self._boundaries[0](self.iterate.x, step.x), self._boundaries[1](self.iterate.z, step.z)

    def _centred(self, newton: Newton, step: Direction, target: float) -> Direction:
        """Gondzio's correctors aim beyond the boundary, and pull XZ's eigenvalues there to the target."""
        old, lengths = self.iterate, np.minimum(self._lengths(step), 1.0)
        for _ in range(CORRECTORS):
            if lengths.min() >= MOST_SHARE or step.known is None:
                break
            primal, dual = np.minimum(1.3 * lengths + 0.2, 1.0)
            pull = self._scaled.blocks.pull(old.x + primal * step.x, old.z + dual * step.z, old.z, target)
            longer = np.minimum(self._lengths(corrected := newton.direction(step.known - pull)), 1.0)
            if longer.sum() <= lengths.sum():
                break
            step, lengths = corrected, longer
        return step
