"""ADMM with Anderson acceleration, an adaptive penalty and warm starts."""

import numpy as np

from harness.arrays import Array
from harness.forms.solution import Solution
from harness.solvers.general.anderson import Anderson
from harness.solvers.general.progress import Convergence
from harness.solvers.general.scaled import Scaled
from harness.solvers.general.splitting import Splitting, WarmStart

FIRST_PENALTY = 0.8  # times the cost's norm
PENALTY_RANGE = 1e5  # the penalty stays within this factor of the first
PRIMAL_BIAS = 1.5  # violations cost more than dual errors of the same size
LEAST_CHANGE, MOST_CHANGE = 1.5, 4.0  # a change of penalty costs the acceleration its memory
SHORTEST_EPOCH = 10
EPOCH_GROWTH = 0.1
PROJECTION_ERROR = 0.1  # allowed, relative to the last step
FEEDBACK = 0.35  # the power of the errors' ratio that tilts the balance
LEAST_TILT, MOST_TILT = 0.1, 6.0
ASSESSMENT_INTERVAL = 70
ASSESSMENT_GROWTH = 1.2
STALLED_STEP = 1e-14


class Balance:
    """Steers the penalty to the ratio of the distances that multipliers and point moved in an epoch."""

    def __init__(self, reference: float) -> None:
        self.reference = reference
        self.tilt = 1.0
        self.due = SHORTEST_EPOCH // 2
        self.last: tuple[Array, Array] | None = None

    def tilt_by(self, imbalance: float) -> None:
        """Work against the larger error. Steered by the distances alone, a large penalty only grows."""
        self.tilt = min(max(imbalance**FEEDBACK, LEAST_TILT), MOST_TILT)

    def revised(self, splitting: Splitting, iteration: int) -> float:
        penalty = splitting.penalty
        if iteration < self.due:
            return penalty
        self.due = iteration + max(SHORTEST_EPOCH, int(EPOCH_GROWTH * iteration))
        point, multiplier = splitting.first, (splitting.state - splitting.first) * penalty
        last, self.last = self.last, (point, multiplier)
        if last is None:
            return penalty
        primal, dual = np.linalg.norm(point - last[0]), np.linalg.norm(multiplier - last[1]) / penalty
        change = self.tilt * np.sqrt((PRIMAL_BIAS * dual + STALLED_STEP) / (primal + STALLED_STEP))
        if 1 / LEAST_CHANGE < change < LEAST_CHANGE:
            return penalty
        penalty *= min(max(float(change), 1 / MOST_CHANGE), MOST_CHANGE)
        return min(max(penalty, self.reference / PENALTY_RANGE), self.reference * PENALTY_RANGE)


def run_admm(scaled: Scaled, progress: Convergence, start: Solution | None) -> WarmStart:
    """Iterate until `progress` is satisfied. An assessment costs an eigendecomposition, so they are rare."""
    reference = FIRST_PENALTY * (max(scaled.norm, scaled.weight) or 1.0)
    splitting = Splitting(scaled, reference)
    state = splitting.initial_state(start)
    anderson, balance = Anderson(len(state)), Balance(reference)
    size, promising, overdue = 1.0, progress.accuracy * 10, float(ASSESSMENT_INTERVAL)
    while True:
        step = splitting.step(state, max(PROJECTION_ERROR * size, STALLED_STEP))
        size = float(np.linalg.norm(step))
        exhausted = progress.tick()
        if exhausted or size <= promising or progress.iterations >= overdue:
            before = progress.shortfall
            balance.tilt_by(progress.offer(splitting.point, splitting.dual()))
            if exhausted or progress.settled or (size <= 10 * STALLED_STEP and progress.shortfall >= before):
                return splitting.warm_start()
            if progress.shortfall > before / 1.1:
                splitting.fantope.forget()
            promising = max(size / min(max(progress.shortfall, 1.3), 100.0), 10 * STALLED_STEP)
            overdue = max(progress.iterations + ASSESSMENT_INTERVAL, ASSESSMENT_GROWTH * progress.iterations)
        penalty = balance.revised(splitting, progress.iterations)
        if penalty == splitting.penalty:
            state = anderson.advance(state, step, size)
        else:
            state = splitting.change_penalty(penalty)
            anderson.reset()
