"""Work in the caller's process, held to its limits from outside a thread.

A thread starts in microseconds and shares the caller's arrays, but it can be ended only between two calls
into C. The caller does not wait for that, so only work made of short calls belongs here.
"""

import atexit
import ctypes
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import psutil

from harness.data.memory import MEGABYTE
from harness.engine.task import Abandoned
from harness.execution.memory import release
from harness.execution.supervisor import POLL_SECONDS, last_moment, overrun
from harness.execution.worker import LARGE_MB
from harness.proof.evidence import Status
from harness.suite.instance import Limits

PARTING_SECONDS = 0.1  # for abandoned work to hand in what it has
EXIT_SECONDS = 10.0

T = TypeVar("T")


class LimitError(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class ThreadSupervisor:
    """The memory limit is on all that the process gains once the first work has begun."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._resting = limits, 0
        self._thread: threading.Thread | None = None

    def run(self, work: Callable[[], T], deadline: float) -> T:
        """Return what `work` does, or abandon it: at Ctrl-C, or with a LimitError."""
        result: Future[T] = Future()
        self._resting = self._resting or _resident()
        self._thread = threading.Thread(target=copy_context().run, args=(_fulfil, result, work), daemon=True)
        try:
            self._thread.start()
            while not wait([result], POLL_SECONDS).done:
                if self._gained_mb() > self._limits.memory_mb:
                    raise LimitError(*overrun(Status.MEMORY, self._limits))
                if time.monotonic() > last_moment(deadline, self._limits):
                    raise LimitError(*overrun(Status.TIMEOUT, self._limits))
        finally:
            if self._thread.ident is not None and not result.done():
                _abandon(self._thread)
        return result.result()

    def tidy(self, deadline: float) -> None:
        """Get back the memory of work that was abandoned, before any other begins."""
        if self._thread is not None:
            self._thread.join(max(0.0, deadline - time.monotonic()))
        if self._gained_mb() > LARGE_MB:
            release()

    def _gained_mb(self) -> float:
        return (_resident() - self._resting) / MEGABYTE


def _resident() -> int:
    return _process(os.getpid()).memory_info().rss


_process = cache(psutil.Process)


def _fulfil(result: Future[T], work: Callable[[], T]) -> None:
    with suppress(Abandoned):  # which may arrive just after the work has ended
        try:
            result.set_result(work())
        except BaseException as error:
            if not result.done():
                result.set_exception(error)


def _abandon(thread: threading.Thread) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Abandoned))
    thread.join(PARTING_SECONDS)
    if thread.is_alive():
        atexit.register(_let_finish, thread)


def _let_finish(thread: threading.Thread) -> None:
    """Wait while the thread computes: at exit, BLAS frees the buffers of calls that still run."""
    deadline, used = time.monotonic() + EXIT_SECONDS, -1.0
    while thread.is_alive() and time.process_time() - used > POLL_SECONDS / 4 and time.monotonic() < deadline:
        used = time.process_time()
        thread.join(PARTING_SECONDS)
