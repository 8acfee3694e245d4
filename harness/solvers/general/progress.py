"""The best point and multipliers so far, and when to stop."""

import time
from collections.abc import Mapping

import numpy as np

from harness.arrays import Array
from harness.forms.solution import Claim, Solution
from harness.solvers.general.assessment import Dual, Primal, completed, improved, measured
from harness.solvers.general.scaled import Scaled
from harness.solvers.protocol import Settings, is_stopped

TIME_SHARE = 0.95  # of the time allowed
ASSESSMENT_SECONDS = 1e-10  # times the order cubed: a first guess, before any has been timed
REPAIR_ALLOWANCE = 10.0  # making the point feasible may cost this many times the accuracy
WIDTH_ALLOWANCE = 30.0  # the certified width aimed at, in multiples of the accuracy
PATIENCE = 2  # for that width, times the iterations that reached the accuracy
LARGEST_PATCH = 1e-2  # a point that needs a larger repair is too rough to be worth patching
ROUNDING_LEVEL = 1e-14  # no tighter accuracy is pursued


class Convergence:
    def __init__(self, scaled: Scaled, settings: Settings, max_iterations: float) -> None:
        self.scaled, self.asked, self.max_iterations = scaled, settings.accuracy, max_iterations
        self.accuracy = max(settings.accuracy, ROUNDING_LEVEL)
        self.clock, self.longest_pause = time.perf_counter(), ASSESSMENT_SECONDS * scaled.order**3
        self.deadline = self.clock + TIME_SHARE * settings.seconds
        self.iterations, self.patience = 0, np.inf
        self.bound = np.inf
        self.multipliers: Mapping[int, Array] = {}
        self.best: Primal | None = None

    def out_of_time(self) -> bool:
        """Whether the slowest iteration so far and an assessment as slow might not both fit."""
        last, self.clock = self.clock, time.perf_counter()
        self.longest_pause = max(self.longest_pause, self.clock - last)
        return self.clock + 2 * self.longest_pause >= self.deadline or is_stopped()

    def tick(self) -> bool:
        """Count an iteration, and return whether it must be the last."""
        self.iterations += 1
        return self.exhausted

    @property
    def exhausted(self) -> bool:
        return self.iterations >= self.max_iterations or self.out_of_time()

    @property
    def infeasible(self) -> bool:
        """Whether the bound is below the value of every point of the Fantope."""
        scaled = self.scaled
        lowest = -scaled.k * (float(np.linalg.norm(scaled.cost)) + scaled.weight * scaled.order) - 1
        return bool(self.bound < lowest or scaled.fixed.shape[1] > scaled.k)

    @property
    def settled(self) -> bool:
        is_cut_off = self.bound * self.scaled.unit + self.scaled.offset <= self.scaled.form.cutoff
        return self.shortfall <= 1 or self.infeasible or is_cut_off

    @property
    def shortfall(self) -> float:
        """How many times too large the error is; the solve is done at 1.

        Verdicts are relative to the optimum alone, which may be far below the cost's norm. So until patience
        runs out, the width that the harness will certify counts too.
        """
        if self.best is None:
            return np.inf
        best = self.best
        wanted = WIDTH_ALLOWANCE * (self.accuracy * self.magnitude(best) + ROUNDING_LEVEL * self.size(best))
        width = self.width(best) if self.iterations < self.patience else 0.0
        return max(self.error(best) / self.accuracy, width / wanted)

    def magnitude(self, primal: Primal) -> float:
        return abs(primal.value + self.scaled.offset / self.scaled.unit)

    def size(self, primal: Primal) -> float:
        """Return what the gap is relative to."""
        return max(self.magnitude(primal), self.scaled.norm) or 1.0

    def error(self, primal: Primal) -> float:
        gap = max(abs(self.bound - primal.value), primal.repair / REPAIR_ALLOWANCE)
        return max(gap / self.size(primal), primal.violation)

    def width(self, primal: Primal) -> float:
        """Return about the width that the harness will certify."""
        return abs(self.bound - primal.value) + primal.repair

    def ranking(self, primal: Primal) -> tuple[bool, float]:
        """Prefer a point that meets the accuracy, and then the narrower one."""
        narrowness = max(self.width(primal) / self.size(primal), primal.violation)
        return self.error(primal) > self.accuracy, narrowness

    def offer(self, point: Array, dual: Dual) -> float:
        """Keep whichever of a point of the Fantope and its multipliers is the best so far.

        Return the point's error over the multipliers'. The Lagrangian's value splits the gap between them.
        """
        bound, multipliers = completed(self.scaled, dual)
        if bound < self.bound:
            self.bound, self.multipliers = bound, multipliers
        raw = measured(self.scaled, point)
        size = self.size(raw)
        better = improved(self.scaled, raw) if self.accuracy < raw.repair / size < LARGEST_PATCH else raw
        self.best = min(better, raw, self.best or raw, key=self.ranking)
        if self.error(self.best) <= self.accuracy:
            self.patience = min(self.patience, PATIENCE * self.iterations)
        between = dual.constant + float(np.vdot(dual.matrix, point))
        repair = np.sqrt(raw.repair * better.repair) / REPAIR_ALLOWANCE
        own = max(abs(between - raw.value) / size, repair / size, raw.violation)
        return float(own + self.accuracy / 10) / (abs(bound - between) / size + self.accuracy / 10)

    def solution(self, state: object) -> Solution:
        assert self.best is not None
        scaled = self.scaled
        if self.infeasible and scaled.form.cutoff == -np.inf:
            return Solution(Claim.INFEASIBLE, iterations=self.iterations)
        unit = scaled.unit if scaled.norm or scaled.weight else 0.0  # zero multipliers suit a zero objective
        multipliers = [
            self.multipliers.get(place, np.zeros(0)) * unit  # a term with no rows has none
            for place in range(len(scaled.form.terms))
        ]
        return Solution(
            Claim.OPTIMAL if self.error(self.best) <= self.asked else Claim.LIMIT,
            self.best.point,
            tuple(multipliers),
            self.best.value * scaled.unit + scaled.offset,
            self.iterations,
            state,
            bound=self.bound * scaled.unit + scaled.offset,
        )
