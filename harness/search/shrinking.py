"""Making a counterexample small. Every step is proved afresh, and none is taken on trust."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from harness.search.candidate import Candidate
from harness.search.model_candidate import ModelCandidate

WIDENING_STEPS = 40  # random changes between two attempts to remove something
PATIENCE = 4  # attempts in a row that remove nothing

C = TypeVar("C", Candidate, ModelCandidate)


@dataclass
class Shrinker(Generic[C]):
    """`gap_of` returns a candidate's proved gap, or 0. `best` always has one."""

    best: C
    gap_of: Callable[[C], float]
    rng: np.random.Generator
    seconds: float

    def shrink(self) -> C:
        """Make it smaller, in three quarters of the time at most; then turn to plain numbers."""
        started = time.monotonic()
        self._reduce(started + 0.75 * self.seconds)
        deadline = started + self.seconds
        if self._take_first(self.best.rounded(), deadline):
            while self._take_first(chain(self.best.smaller(self.rng), self.best.plainer()), deadline):
                pass
            self._take_first(self.best.tidied(), deadline)
        return self.best

    def _reduce(self, deadline: float) -> None:
        """A narrow gap seldom outlives the loss of a row, so widen it whenever no removal keeps it."""
        idle_attempts = 0
        while idle_attempts < PATIENCE and time.monotonic() < deadline:
            if self._take_first(self.best.smaller(self.rng), deadline):
                idle_attempts = 0
            else:
                idle_attempts += 1
                self._widen(deadline)

    def _widen(self, deadline: float) -> None:
        widest = self.gap_of(self.best)
        for _ in range(WIDENING_STEPS):
            if time.monotonic() >= deadline:
                return
            perturbed = self.best.perturbed(self.rng)
            if (gap := self.gap_of(perturbed)) > widest:
                self.best, widest = perturbed, gap

    def _take_first(self, candidates: Iterable[C], deadline: float) -> bool:
        for candidate in candidates:
            if time.monotonic() >= deadline:
                break
            if self.gap_of(candidate) > 0:
                self.best = candidate
                return True
        return False
