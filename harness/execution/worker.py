"""The worker process: it performs one job after another for its supervisor."""

import gc
import math
import os
import pickle
import selectors
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from harness import startup
from harness.data.dataset import Dataset
from harness.data.memory import MEGABYTE
from harness.errors import InputError
from harness.execution import memory
from harness.execution.codec import decode_data
from harness.execution.environment import Software, software
from harness.execution.messages import LENGTH, SMALL_BYTES, STAMP, Checkpoint, Reply, Setup
from harness.plugins.loading import activate
from harness.proof.evidence import Status
from harness.suite.instance import Limits

RESTING_MB = 512  # the interpreter with every library loaded stays well below this
COPIES_OF_DATA = 4  # the data and what a problem caches of it

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """A `deadline`, on the monotonic clock, covers the worker's start too. No `threads` means no limit."""

    limits: Limits = field(default_factory=Limits)
    threads: int | None = 1
    deadline: float = math.inf

    @abstractmethod
    def perform(self, context: "WorkerContext") -> Any:
        """Do the work, in a worker; the limits hold inside `context.limited()`."""


class WorkerContext:
    """What a job finds in its worker: the data, what the last job made of it, and the meters."""

    data: Dataset

    def __init__(self, connection: Connection, stamps: int, journal: int, output: int) -> None:
        self.seconds = self.peak_mb = 0.0
        self._connection, self._stamps, self._journal = connection, stamps, os.fdopen(journal, "wb")
        self._unread_output = selectors.DefaultSelector()
        self._unread_output.register(output, selectors.EVENT_READ)
        self._pid = os.getpid()
        self._has_checkpoint = False
        self._gauge = memory.best_gauge()
        self._resident = 0
        self._data_bytes = 0
        self._kept: dict[Hashable, Any] = {}
        self._modules = 0

    def reuse(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what the last job made, if it had the same key and data."""
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = make()
        kept: T = self._kept[key]
        return kept

    @contextmanager
    def limited(self) -> Iterator[None]:
        """Put the block under the job's limits."""
        if len(sys.modules) > self._modules:  # spare every later clock the collector's walk over the imports
            self._modules = len(sys.modules)
            gc.freeze()
        startup.finish()
        resting, started = self._gauge.reset() - self._data_bytes, time.monotonic()
        self._stamp(started, True, resting)
        try:
            yield
        finally:
            ended = time.monotonic()
            self._stamp(ended, False, 0)
            self._resident, peak = self._gauge.read()
            self.seconds = max(self.seconds, ended - started)
            self.peak_mb = max(self.peak_mb, (peak - resting) / MEGABYTE)

    def checkpoint(self, value: object) -> None:
        self._end_if_forked()
        self._has_checkpoint = True
        self._connection.send(Checkpoint(value))

    def serve(self) -> None:
        """Perform the next batch, or as much of it as is quick and uneventful.

        Each job comes with its data if that is new, or with True if it follows by itself. Once the time is
        past `until` and a reply is in the journal, no job starts, so the supervisor can give the rest away.
        """
        batch, until = self._connection.recv()
        self._has_checkpoint = False
        for left, (job, data) in zip(reversed(range(len(batch))), batch, strict=True):
            if data:
                self._take(self._connection.recv_bytes() if data is True else data)
            reply = self._perform(job)
            self._end_if_forked()
            message = pickle.dumps(reply)
            is_eventful = reply.spent or reply.failure or self._has_checkpoint or len(message) > SMALL_BYTES
            if not left or is_eventful or self._unread_output.select(0) or time.monotonic() > until:
                return self._connection.send_bytes(message)
            self._journal.write(LENGTH.pack(len(message)) + message)
            self._journal.flush()
            if time.monotonic() > until:
                return self._connection.send(None)

    def _stamp(self, moment: float, limited: bool, resting: int) -> None:
        self._end_if_forked()
        os.write(self._stamps, STAMP.pack(moment, limited, resting))

    def _end_if_forked(self) -> None:
        """A job's forked child gets here if it raises or calls `sys.exit`. It must not reply as well."""
        if os.getpid() != self._pid:
            os._exit(1)

    def _take(self, content: bytes) -> None:
        self._kept.clear()
        self.data, self._data_bytes = decode_data(content), len(content)

    def _perform(self, job: Job) -> Reply:
        self.seconds = self.peak_mb = 0.0
        value, failure, message = None, None, ""
        try:
            value = job.perform(self)
        except Exception as error:
            failure = Status.MEMORY if isinstance(error, MemoryError) else Status.FAILED
            message = f"{type(error).__name__}: {error}"
        if self.peak_mb > memory.LARGE_MB:
            memory.release()
            self._resident = self._gauge.reset()
        leaking = self._resident > RESTING_MB * MEGABYTE + COPIES_OF_DATA * self._data_bytes
        return Reply(value, failure, message, self.seconds, self.peak_mb, spent=leaking)


def main(channel: int, stamps: int, journal: int, output: int) -> None:
    """`output` is the end from which the supervisor reads what is printed here."""
    for descriptor in (channel, stamps, journal, output):
        os.set_inheritable(descriptor, False)
    connection = Connection(channel)
    setup: Setup = connection.recv()
    try:
        activate(setup.plugins)
        if setup.expected is not None:
            _require(setup.expected)
    except InputError as error:
        connection.send(Reply(error))
        return
    connection.send(Reply())
    context = WorkerContext(connection, stamps, journal, output)
    while True:
        context.serve()


def _require(expected: Software) -> None:
    found = software(expected.solvers, expected.modules)
    if found != expected:
        differing = [name for name, _ in found.parts().items() ^ expected.parts().items()]
        raise InputError(
            f"the cluster's workers differ in {min(differing, default='the code of tightness-harness')}; "
            "install the same versions on all of them"
        )
