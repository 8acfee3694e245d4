"""What runs inside a Dask worker. Each of its threads supervises a process, as a local thread does."""

import pickle
import threading
import time
from collections import deque

from harness.execution.messages import Payload, Reply
from harness.execution.pool import WorkerPool, take_batch
from harness.execution.supervisor import Batch, Order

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
    orders = [Order(job, shared or data) for job, data in jobs]
    line, deadline = deque(orders), time.monotonic() + BATCH_SECONDS
    while line:
        taken = take_batch(line, len(line))
        pool.perform_batch(setup, Batch(taken, lambda rest: line.extendleft(reversed(rest))))
        if time.monotonic() > deadline:
            break
    return [order.reply.result() for order in orders if order.reply.done()]


def dismiss(run: str) -> None:
    if (pool := _pools.pop(run, None)) is not None:
        pool.close()
