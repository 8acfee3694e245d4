"""What every benchmark shares: the clock and the result record."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One comparison. `goal` is the least `ratio` aimed at; 0.5 allows twice the peer's time."""

    what: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    goal: float | None = None
    peak_mb: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


def best_time(work: Callable[[], object], repeats: int = 3, budget: float = 3.0) -> float:
    """Return the least wall time of up to `repeats` calls, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)
