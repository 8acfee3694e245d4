"""Holds a job to its limits from outside, and turns whatever becomes of the worker into a reply."""

import time
from dataclasses import replace
from typing import Any

from harness.proof.evidence import Status
from harness.running.environment import MEGABYTE
from harness.running.messages import Checkpoint, Job, Paused, Payload, Reply, Setup, Started
from harness.running.process import Process
from harness.suite.instance import Limits

POLL_SECONDS = 0.02
CHILDREN_POLL_SECONDS = 0.5
GRACE_SECONDS = 1.0  # with GRACE_SHARE of the limit: for a solver that stops by itself to hand in its point
GRACE_SHARE = 0.05
WARM_UP_SECONDS = 300.0  # for all that is outside the clock; only a hang takes this long
WARM_UP_MB = 2048.0


class Watch:
    """One job in one worker."""

    def __init__(self, process: Process, limits: Limits) -> None:
        self._process, self._limits = process, limits
        self._value: Any = None
        self._resting: int | None = None
        self._peak_mb = 0.0
        self._in_children = 0
        self._started = self._sampled = self._scanned = time.monotonic()

    def reply(self) -> Reply:
        """Wait for the job's end, or make one."""
        while True:
            alive = self._process.alive()
            if self._process.wait(POLL_SECONDS):
                message = self._process.connection.recv()
                if isinstance(message, Reply):
                    return self._judged(message)
                self._note(message)
            elif not alive:
                raise EOFError
            if time.monotonic() - self._sampled >= POLL_SECONDS and (stopped := self._enforce()):
                return stopped

    def stopped(self, failure: Status, reason: str) -> Reply:
        seconds = time.monotonic() - self._started
        return Reply(self._value, failure, self._explained(reason), seconds, self._peak_mb, spent=True)

    def _note(self, message: Started | Paused | Checkpoint) -> None:
        if isinstance(message, Checkpoint):
            self._value = message.value
        else:
            self._resting = message.resting if isinstance(message, Started) else None
            self._started = self._sampled = self._scanned = time.monotonic()

    def _enforce(self) -> Reply | None:
        now = self._sampled = time.monotonic()
        if now - self._scanned >= CHILDREN_POLL_SECONDS:
            self._scanned, self._in_children = now, self._process.resident_in_children()
        seconds, resident = now - self._started, self._process.resident() + self._in_children
        if self._resting is None:
            if seconds > WARM_UP_SECONDS or resident / MEGABYTE > self._limits.memory_mb + WARM_UP_MB:
                used = f"{seconds:.0f} s and {resident / MEGABYTE:.0f} MB"
                return self.stopped(Status.CRASHED, f"the worker took {used} outside the clock")
            return None
        self._peak_mb = max(self._peak_mb, (resident - self._resting) / MEGABYTE)
        breach = self._breach((seconds - GRACE_SECONDS) / (1 + GRACE_SHARE))
        return breach and self.stopped(*breach)

    def _judged(self, reply: Reply) -> Reply:
        """A job that ended by itself is held to the limits as well, however the samples fell."""
        self._peak_mb = max(self._peak_mb, reply.peak_mb)
        value = self._value if reply.value is None else reply.value
        failure, reason = self._breach(reply.seconds) or (reply.failure, reply.message)
        message = "" if failure is None else self._explained(reason)
        return replace(reply, value=value, failure=failure, message=message, peak_mb=self._peak_mb)

    def _breach(self, seconds: float) -> tuple[Status, str] | None:
        if self._peak_mb > self._limits.memory_mb:
            return Status.MEMORY, f"over the memory limit of {self._limits.memory_mb:g} MB"
        if seconds > self._limits.seconds:
            return Status.TIMEOUT, f"over the time limit of {self._limits.seconds:g} s"
        return None

    def _explained(self, reason: str) -> str:
        output = self._process.last_output()
        return f"{reason}; last output: {output}" if output else reason


class Supervisor:
    """One worker process, for as long as it is fit for work."""

    def __init__(self, setup: Setup, threads: int) -> None:
        self.process = Process(threads)
        self.terms = setup, threads
        self._data_key = ""
        self._setup: Setup | None = setup

    def perform(self, job: Job, data: Payload | None) -> Reply:
        """Return the job's reply. Raise the InputError of a worker that refuses its setup."""
        connection = self.process.connection
        watch = Watch(self.process, job.limits)
        try:
            if self._setup is not None:
                connection.send(self._setup)
                self._setup, greeting = None, watch.reply()
                if greeting.value is not None:
                    raise greeting.value
                if greeting.failure is not None:
                    return greeting
            self.process.last_output()
            if data is None or data.key == self._data_key:
                connection.send((job, False))
            else:
                connection.send((job, True))
                connection.send_bytes(data.content)
                self._data_key = data.key
            return watch.reply()
        except (EOFError, OSError):
            return watch.stopped(Status.CRASHED, self.process.ending())
