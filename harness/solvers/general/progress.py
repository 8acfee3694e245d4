"""Judging iterates: the duality gap, the best point and multipliers so far, and when to stop."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.forms.solution import Claim, Solution
from harness.forms.terms import FixedVector, Inequalities, L1Ball, Nonnegative
from harness.solvers.general.scaled import Scaled
from harness.solvers.protocol import Settings

TIME_SHARE = 0.95  # of the time allowed
ASSESSMENT_SECONDS = 1e-10  # times the order cubed: a first guess, before any has been timed
REPAIR_ALLOWANCE = 10.0  # making the point feasible may cost this many times the accuracy
WIDTH_ALLOWANCE = 30.0  # the certified width aimed at, in multiples of the accuracy
PATIENCE = 2  # for that width, times the iterations that reached the accuracy
ROUNDING_LEVEL = 1e-14  # no tighter accuracy is pursued


@dataclass(frozen=True, eq=False)
class Dual:
    """At every feasible X the objective is at most constant + <matrix, X>.

    `multipliers` is keyed by the term's position, and leaves out the fixed vectors.
    """

    constant: float
    matrix: Array
    multipliers: Mapping[int, Array]


@dataclass(frozen=True, eq=False)
class Primal:
    """A point of the Fantope. `repair` is the value lost by mixing in enough of the interior point."""

    point: Array
    value: float
    violation: float
    repair: float


class Progress:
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
        return self.clock + 2 * self.longest_pause >= self.deadline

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
        return self.shortfall <= 1 or self.infeasible

    @property
    def shortfall(self) -> float:
        """How many times too large the error is; the solve is done at 1.

        Verdicts are relative to the optimum alone, which may be far below the cost's norm. So until patience
        runs out, the width that the harness will certify counts too.
        """
        if self.best is None:
            return np.inf
        best, scaled = self.best, self.scaled
        wanted = self.accuracy * abs(best.value + scaled.offset / scaled.unit) + ROUNDING_LEVEL * self.size(
            best
        )
        width = abs(self.bound - best.value) + best.repair if self.iterations < self.patience else 0.0
        return max(self.error(best) / self.accuracy, width / wanted / WIDTH_ALLOWANCE)

    def size(self, primal: Primal) -> float:
        """Return what the gap is relative to."""
        return max(abs(primal.value + self.scaled.offset / self.scaled.unit), self.scaled.norm) or 1.0

    def error(self, primal: Primal) -> float:
        gap = max(abs(self.bound - primal.value), primal.repair / REPAIR_ALLOWANCE)
        return max(gap / self.size(primal), primal.violation)

    def offer(self, point: Array, dual: Dual) -> float:
        """Keep whichever of a point of the Fantope and its multipliers is the best so far.

        Return the point's error over the multipliers'. The Lagrangian's value splits the gap between them.
        """
        bound, multipliers = self.completed(dual)
        if bound < self.bound:
            self.bound, self.multipliers = bound, multipliers
        form, value = self.scaled.form, self.scaled.value(point)
        violation = max((term.violation(point, form.k) for term in form.terms), default=0.0)
        primal = Primal(point, value, violation, self.repair(point, value))
        self.best = min(primal, self.best or primal, key=self.error)
        if self.error(self.best) <= self.accuracy:
            self.patience = min(self.patience, PATIENCE * self.iterations)
        between, size = dual.constant + float(np.vdot(dual.matrix, point)), self.size(primal)
        own = max(abs(between - value) / size, primal.repair / REPAIR_ALLOWANCE / size, violation)
        return (own + self.accuracy / 10) / (abs(bound - between) / size + self.accuracy / 10)

    def completed(self, dual: Dual) -> tuple[float, Mapping[int, Array]]:
        """Return the bound, with the best multipliers for the fixed vectors.

        They decouple those vectors from the rest of the matrix, and lift them to its largest eigenvalue.
        """
        scaled, matrix = self.scaled, dual.matrix
        if not scaled.vectors.size:
            return dual.constant + np.linalg.eigvalsh(matrix)[-scaled.k :].sum(), dual.multipliers
        fixed = scaled.fixed
        count = fixed.shape[1]
        floor = -float(np.linalg.norm(matrix))
        values = np.linalg.eigvalsh(scaled.deflated(matrix, floor)[0])[::-1]
        bound = dual.constant + np.vdot(fixed, matrix @ fixed) + values[: max(scaled.k - count, 0)].sum()
        columns = 2 * scaled.deflated(matrix, values[0])[1] @ np.linalg.pinv(scaled.vectors.T @ fixed)
        places = [place for place, term in enumerate(scaled.form.terms) if isinstance(term, FixedVector)]
        return bound, {**dual.multipliers, **dict(zip(places, columns.T, strict=True))}

    def repair(self, point: Array, value: float) -> float:
        interior = self.scaled.form.interior
        if interior is None:
            return 0.0
        share = 0.0
        for term in self.scaled.form.terms:
            if isinstance(term, Nonnegative):
                excess, room = -point, interior
            elif isinstance(term, Inequalities):
                excess, room = term.excess(point), -term.excess(interior)
            elif isinstance(term, L1Ball):
                excess, room = np.abs(point).sum() - term.radius, term.radius - np.abs(interior).sum()
            else:
                continue
            share = max(share, float(np.max(excess / np.where(room > 0, room, np.inf), initial=0.0)))
        return share / (1 + share) * abs(value - self.scaled.value(interior))

    def solution(self, state: object) -> Solution:
        assert self.best is not None
        if self.infeasible:
            return Solution(Claim.INFEASIBLE, iterations=self.iterations)
        scaled = self.scaled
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
        )
