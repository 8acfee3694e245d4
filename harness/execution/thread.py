"""Work in the caller's process, held to its limits from outside a thread.

A thread starts in microseconds and shares the caller's arrays, but it can be ended only between two calls
into C. The caller does not wait for that, so only work made of short calls belongs here.
"""

import atexit
import ctypes
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

import psutil

from harness.data.memory import MEGABYTE
from harness.engine.task import Abandoned
from harness.execution.supervisor import POLL_SECONDS, grace, overrun
from harness.proof.evidence import Status
from harness.suite.instance import Limits

PARTING_SECONDS = 0.1  # for abandoned work to hand in what it has
EXIT_SECONDS = 10.0

T = TypeVar("T")


class LimitError(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def limited(work: Callable[[], T], limits: Limits, deadline: float) -> T:
    """Return what `work` does, or abandon it: at Ctrl-C, or with a LimitError once the grace has passed."""
    result: Future[T] = Future()

    def run() -> None:
        with suppress(Abandoned):  # which may arrive just after the work has ended
            try:
                result.set_result(work())
            except BaseException as error:
                if not result.done():
                    result.set_exception(error)

    process = psutil.Process()
    most_bytes = process.memory_info().rss + limits.memory_mb * MEGABYTE
    thread = threading.Thread(target=copy_context().run, args=(run,), daemon=True)
    try:
        thread.start()
        while not wait([result], POLL_SECONDS).done:
            if process.memory_info().rss > most_bytes:
                raise LimitError(*overrun(Status.MEMORY, limits))
            if time.monotonic() > deadline + grace(limits):
                raise LimitError(*overrun(Status.TIMEOUT, limits))
    finally:
        if thread.ident is not None and not result.done():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident), ctypes.py_object(Abandoned)
            )
            if not wait([result], PARTING_SECONDS).done:
                atexit.register(_let_finish, thread)
    return result.result()


def _let_finish(thread: threading.Thread) -> None:
    """Wait while the thread computes: at exit, BLAS frees the buffers of calls that still run."""
    deadline, used = time.monotonic() + EXIT_SECONDS, -1.0
    while thread.is_alive() and time.process_time() - used > POLL_SECONDS / 4 and time.monotonic() < deadline:
        used = time.process_time()
        thread.join(PARTING_SECONDS)
