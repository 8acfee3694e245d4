"""What runs inside a Dask worker. Each of its threads supervises a process, as a local thread does."""

import pickle
import threading
import time

from harness.execution.messages import Payload, Reply
from harness.execution.pool import WorkerPool

BATCH_SECONDS = 0.25

_pools: dict[str, WorkerPool] = {}  # by run
_lock = threading.Lock()


def perform(run: str, batch: bytes, shared: Payload | None) -> list[Reply]:
    """Return the replies to a batch's first jobs: once it has taken BATCH_SECONDS, the rest go back."""
    setup, jobs = pickle.loads(batch)
    with _lock:
        if run not in _pools:
            _pools[run] = WorkerPool()
        pool = _pools[run]
    replies, deadline = [], time.monotonic() + BATCH_SECONDS
    for job, data in jobs:
        replies.append(pool.perform(setup, job, shared or data))
        if time.monotonic() > deadline:
            break
    return replies


def dismiss(run: str) -> None:
    if (pool := _pools.pop(run, None)) is not None:
        pool.close()
