"""Work on a session's cores, which must end in time for the proof that joins its results."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Generic, TypeVar

from harness.problems.session import Session

POLL_SECONDS = 0.05
RESERVE_SHARE = 0.03  # of the limit, kept for the last proof beyond its expected time

T = TypeVar("T")


class Delegation(Generic[T]):
    """The calls that are under way. `proof_seconds` gives the time to keep for the last proof."""

    def __init__(self, session: Session, proof_seconds: Callable[[], float]) -> None:
        self._session, self._proof_seconds = session, proof_seconds
        self._running: list[Future[T]] = []

    def __len__(self) -> int:
        return len(self._running)

    def seconds_left(self) -> float:
        session = self._session
        return session.remaining() - self._proof_seconds() - RESERVE_SHARE * session.options.seconds

    def can_start(self) -> bool:
        """Return whether there is a free core and time, and no result that the next call could use."""
        is_free = len(self) < self._session.cores and not any(call.done() for call in self._running)
        return is_free and self.seconds_left() > 0

    def start(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        self._running.append(self._session.delegate(work, *arguments, seconds=self.seconds_left()))
        return self._running[-1]

    def finished(self) -> list[Future[T]]:
        """Wait briefly, and hand over the calls that have ended, if any."""
        done = wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done
        ended = [call for call in self._running if call in done]
        self._running = [call for call in self._running if call not in done]
        return ended
