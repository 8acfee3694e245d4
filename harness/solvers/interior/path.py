"""Following the central path of a pair: when to stop, and which iterates to keep."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from harness.arrays import Array, Sparse
from harness.forms.solution import Claim
from harness.solvers.interior.blocks import Blocks
from harness.solvers.interior.method import PredictorCorrector
from harness.solvers.interior.rays import find_ray
from harness.solvers.interior.scaled import Iterate, ScaledPair
from harness.solvers.interior.standard import Point
from harness.solvers.protocol import DEFAULT_ACCURACY, Settings, is_stopped

MOST_ITERATIONS = 150
RAY_ACCURACY, ROUGH_RAY = 1e-8, 1e-5  # the second will do once the method has given up
LAST_STEP = 30.0  # an iterate with less than this many times the room that a proof needs is the last
STALL, NEAR_THE_END = 3, 1e-4  # stop after so many steps that have not halved an error this small
AT_THE_END = 1e-7  # below this error, stop after one such step
SHORTEST_STEP, LEAST_GAP = 1e-4, 1e-13
KEPT_ENTRIES, LEAST_KEPT = 2**24, 3  # of the iterates
EARLY = 2  # a Z that is feasible within so many steps is deep inside the cone
USABLE = 1e-3  # a larger error is no solution at all


@dataclass
class Allowance:
    """What all the solves for one program may use."""

    settings: Settings
    most_iterations: float
    iterations: int = 0
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return self.settings.seconds - (time.perf_counter() - self.started)

    def admits(self, seconds: float) -> bool:
        """Return whether a step of this length fits, and a proof after it."""
        return self.iterations < self.most_iterations and 3 * seconds < self.seconds and not is_stopped()


@dataclass(frozen=True, eq=False)
class CentralPath:
    """The claim is about the program in y, and `best` is the answer or the ray.

    `points` make the iterates, from the last to the first. The rows of `x_kernel` and `z_kernel` are vectors
    that every feasible X and Z takes to zero. If X was never feasible, it may have no interior.
    """

    claim: Claim
    blocks: Blocks
    best: Point
    points: list[Callable[[], Point]]
    x_kernel: Sparse | None = None
    z_kernel: Sparse | None = None
    is_x_feasible: bool = True


def follow(scaled: ScaledPair, allowance: Allowance) -> CentralPath:
    """At the default accuracy or a finer one, go on for as long as the iterates have room for a proof."""
    blocks, accuracy = scaled.blocks, allowance.settings.accuracy
    method, claim, seconds = PredictorCorrector(scaled), Claim.GAVE_UP, 0.0
    history = _History(scaled, method.iterate)
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        for _ in range(MOST_ITERATIONS):
            if (ray := find_ray(scaled, method.iterate, RAY_ACCURACY)) is not None:
                return CentralPath(ray[0], blocks, ray[1], history.points())
            if not allowance.admits(seconds):
                claim = Claim.LIMIT
                break
            before = time.perf_counter()
            length = method.step()
            allowance.iterations, seconds = allowance.iterations + 1, time.perf_counter() - before
            if allowance.settings.verbose:
                _log(allowance.iterations, method.iterate)
            if not history.add(method.iterate) or length < SHORTEST_STEP or history.is_finished(accuracy):
                break
    if history.best.error <= accuracy:
        claim = Claim.OPTIMAL
    elif claim is Claim.GAVE_UP and history.best.error <= USABLE:
        claim = Claim.OPTIMAL_INACCURATE
    elif claim is Claim.GAVE_UP and (ray := find_ray(scaled, history.last, ROUGH_RAY)) is not None:
        return CentralPath(Claim(f"{ray[0]}_inaccurate"), blocks, ray[1], history.points())
    best = scaled.point(history.best)
    return CentralPath(claim, blocks, best, history.points(), is_x_feasible=method.has_reached_equations)


class _History:
    """The latest iterates, and the `best` of all."""

    def __init__(self, scaled: ScaledPair, start: Iterate) -> None:
        self._scaled, self.best, self.last = scaled, start, start
        self._kept = deque([scaled.point(start)], max(LEAST_KEPT, KEPT_ENTRIES // len(start.x)))
        self._steps = 0
        self._mark, self._waited = math.inf, 0  # the error when it was last halved, and the steps since then
        self._deep: Point | None = None

    def add(self, iterate: Iterate) -> bool:
        """Return False if the iterate is not finite."""
        if not math.isfinite(error := iterate.error):
            return False
        self._kept.appendleft(self._scaled.point(iterate))
        self.last, self._steps = iterate, self._steps + 1
        if self._deep is None and self._steps <= EARLY and iterate.dual_residual is None:
            self._deep = self._kept[0]
        if error < self.best.error:
            self.best = iterate
        self._mark, self._waited = (error, 0) if error < self._mark / 2 else (self._mark, self._waited + 1)
        return True

    def is_finished(self, accuracy: float) -> bool:
        least = self.best.error
        if self.last.gap < LEAST_GAP * self.last.size or (self._waited >= STALL and least < NEAR_THE_END):
            return True
        is_enough = least <= accuracy or (self._waited > 0 and least < AT_THE_END)
        return is_enough and (accuracy > DEFAULT_ACCURACY or not self._scaled.has_room(self.last, LAST_STEP))

    def points(self) -> list[Callable[[], Point]]:
        rhs = self._scaled.rhs * self._scaled.norms
        return [partial(_deepened, point, self._kept[0], self._deep, rhs) for point in self._kept]


def _deepened(point: Point, last: Point, deep: Point | None, rhs: Array) -> Point:
    """A Z that was feasible from the start is near a multiple of I.

    Mixed into the last Z, it gives up to n times the room that an iterate has at the same objective.
    """
    if deep is None or not 0 < (lost := rhs @ (last.y - point.y)) < (most := rhs @ (last.y - deep.y)):
        return point
    return replace(
        point, y=last.y + lost / most * (deep.y - last.y), z=last.z + lost / most * (deep.z - last.z)
    )


def _log(number: int, iterate: Iterate) -> None:
    objectives = f"primal {iterate.primal: .12e}  dual {iterate.dual: .12e}  gap {iterate.gap:.1e}"
    residuals = f"residuals {iterate.primal_error:.1e} {iterate.dual_error:.1e}"
    print(f"{number:3d}  {objectives}  {residuals}", flush=True)
