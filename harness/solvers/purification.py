"""The Fantope with no terms, by trace-correcting purification: matrix products only.

Scale the cost into (0, I). Then replace X by X^2 or 2X - X^2, whichever brings tr X nearer k. Both maps keep
the order of the eigenvalues and drive them to 0 or 1, so X tends to the optimal projection.
"""

import time

import numpy as np

from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.proof.definite import magnitude_of, root_of_scale
from harness.solvers.protocol import Settings

TIE_STEPS = 160  # enough to separate any two eigenvalues that float64 tells apart
MOST_STEPS = 400


def solve(form: Semidefinite, settings: Settings) -> Solution:
    cost = form.cost.mid / root_of_scale(magnitude_of(form.cost.mid)) ** 2
    point, steps, done = purify(cost, form.k, time.perf_counter() + settings.seconds)
    claim = Claim.OPTIMAL if done else Claim.LIMIT
    return Solution(claim, point, (), form.estimate(point), steps)


def purify(cost: Array, k: int, deadline: float) -> tuple[Array, int, bool]:
    order = len(cost)
    identity = np.eye(order)
    norm = np.linalg.norm(cost)
    if k == order or norm == 0:
        return identity * (k / order), 0, True
    point = (cost / norm + 1.01 * identity) / 2.02
    for step in range(MOST_STEPS):
        square = point @ point.T
        defect, missing = point.trace() - square.trace(), k - point.trace()
        if abs(defect) < 1e-12 and abs(missing) < 1e-11:
            return point, step, True
        if step >= TIE_STEPS and abs(missing) <= defect:
            return point + missing / defect * (point - square), step, True
        point = square if missing < 0 else 2 * point - square
    return point, step, False
