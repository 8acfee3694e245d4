"""What runs inside a Dask worker. Each of its threads supervises a process, as a local thread does."""

import pickle
import threading
import time

from harness.execution.messages import Payload, Reply
from harness.execution.pool import Crew

BATCH_SECONDS = 0.25
IDLE_SECONDS = 60.0

_crews: dict[str, Crew] = {}  # by run
_lock = threading.Lock()


def perform(run: str, batch: bytes, shared: Payload | None) -> list[Reply]:
    """Return the replies to a batch's first jobs: once it has taken BATCH_SECONDS, the rest go back."""
    setup, jobs = pickle.loads(batch)
    with _lock:
        if run not in _crews:
            _crews[run] = Crew()
            threading.Thread(target=_tend, args=(run,), daemon=True).start()
        crew = _crews[run]
    replies, deadline = [], time.monotonic() + BATCH_SECONDS
    for job, data in jobs:
        replies.append(crew.perform(setup, job, shared or data))
        if time.monotonic() > deadline:
            break
    return replies


def dismiss(run: str) -> None:
    if (crew := _crews.pop(run, None)) is not None:
        crew.close()


def _tend(run: str) -> None:
    """A client that was killed says no goodbye, so idle processes are let go after a while."""
    while (crew := _crews.get(run)) is not None:
        crew.dismiss_idle(IDLE_SECONDS)
        time.sleep(IDLE_SECONDS)
