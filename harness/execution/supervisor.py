"""Holds jobs to their limits from outside, and turns whatever becomes of the worker into a reply."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from harness.data.memory import MEGABYTE
from harness.execution.messages import Checkpoint, Interrupted, Payload, Reply, Setup
from harness.execution.worker import Job
from harness.plugins.modules import pickled
from harness.proof.evidence import Status
from harness.suite.instance import Limits

if TYPE_CHECKING:
    from harness.execution.process import Process

POLL_SECONDS = 0.02
BATCH_SECONDS = 0.05  # after this, no further job of a batch starts
CHILDREN_POLL_SECONDS = 0.5
GRACE_SECONDS = 1.0  # with GRACE_SHARE of the limit: for a solver that stops by itself to hand in its point
GRACE_SHARE = 0.05
WARM_UP_SECONDS = 300.0  # for all that is outside the clock; only a hang takes this long
WARM_UP_MB = 2048.0
STALL_SECONDS = 0.5  # with samples this far apart, the supervisor itself was held up
STARVED_SHARE = 0.2  # of the time limit


def last_moment(deadline: float, limits: Limits) -> float:
    """Return when work with a deadline is ended by force. The rest of the grace is for the answer."""
    return deadline + GRACE_SECONDS * 0.75 + GRACE_SHARE * limits.seconds


def overrun(status: Status, limits: Limits) -> tuple[Status, str]:
    if status is Status.MEMORY:
        return status, f"over the memory limit of {limits.memory_mb:g} MB"
    return status, f"over the time limit of {limits.seconds:g} s"


@dataclass(frozen=True)
class Order:
    job: Job
    data: Payload | None
    reply: Future[Reply] = field(default_factory=Future)


class Batch:
    """Orders for one worker, with the same limits. Those that it will not get to are given back."""

    def __init__(
        self, orders: Sequence[Order], give_back: Callable[[Sequence[Order]], None] | None = None
    ) -> None:
        self.job, self.open, self.answered = orders[0].job, deque(orders), list[Order]()
        self.until = math.inf
        self._give_back = give_back

    def answer(self, reply: Reply) -> None:
        self.answered.append(order := self.open.popleft())
        order.reply.set_result(reply)

    def keep(self, count: int) -> None:
        if self._give_back is not None and len(self.open) > count:
            self._give_back([self.open.pop() for _ in range(len(self.open) - count)][::-1])


class Watch:
    """One batch in one worker."""

    def __init__(self, process: "Process", batch: Batch) -> None:
        self._process, self._batch = process, batch
        self._limits, self._deadline = batch.job.limits, batch.job.deadline
        self._value: Any = None
        self._peak_mb = 0.0
        self._in_children = 0
        self._sampled = self._scanned = time.monotonic()
        self._stamp = self._sampled, False, 0
        self._cpu_seconds: float | None = None
        self._lost_seconds = 0.0

    def reply(self) -> Reply | None:
        """Wait for the batch's end, or make one. Return the last reply, unless that was in the journal."""
        while True:
            has_message = self._process.wait(POLL_SECONDS)
            self.catch_up()
            if has_message:
                message: Reply | Checkpoint | None = self._process.connection.recv()
                if not isinstance(message, Checkpoint):
                    self._process.last_stamp()
                    if message is None:
                        return None
                    if message.seconds > POLL_SECONDS:
                        self._count_lost_time()
                    return self._judged(message)
                self._value = message.value
            if time.monotonic() - self._sampled >= POLL_SECONDS:
                if not self._process.alive() and not self._process.wait(0):
                    raise EOFError
                if stopped := self._enforce():
                    return stopped

    def catch_up(self) -> None:
        """Answer the jobs that have ended. None of them has sent a checkpoint or left output unread.

        So the output that waits, which is taken only after the journal, is that of the next job.
        """
        is_late = time.monotonic() > self._batch.until
        for reply in self._process.journal():
            self._batch.answer(self._judged(reply))
            self._peak_mb = self._lost_seconds = 0.0
            self._process.last_output()
        self._process.take_output()
        if is_late:
            self._batch.keep(1)

    def stopped(self, failure: Status, reason: str) -> Reply:
        since, _, _ = self._process.last_stamp() or self._stamp
        seconds = time.monotonic() - since
        reply = Reply(self._value, failure, self._explained(reason), seconds, self._peak_mb, spent=True)
        return replace(reply, starved=self._is_starved())

    def interrupted(self) -> Interrupted:
        return Interrupted(self._value, time.monotonic() - self._stamp[0])

    def _count_lost_time(self) -> None:
        """Time is lost if the worker neither ran nor chose to sleep: it was suspended, or had no core."""
        now, (cpu_seconds, is_asleep) = time.monotonic(), self._process.activity()
        passed, used = now - self._sampled, cpu_seconds - (self._cpu_seconds or cpu_seconds)
        if not is_asleep or passed > STALL_SECONDS:
            self._lost_seconds += passed - used
        self._sampled, self._cpu_seconds = now, cpu_seconds

    def _is_starved(self) -> bool:
        return self._lost_seconds > STARVED_SHARE * self._limits.seconds + POLL_SECONDS

    def _enforce(self) -> Reply | None:
        self._count_lost_time()
        now = self._sampled
        if now > last_moment(self._deadline, self._limits):
            return self.stopped(*overrun(Status.TIMEOUT, self._limits))
        if now - self._scanned >= CHILDREN_POLL_SECONDS:
            self._scanned, self._in_children = now, self._process.resident_in_children()
        resident = self._process.resident() + self._in_children
        if stamp := self._process.last_stamp():  # the sample may belong to the stretch before
            since, limited, _ = self._stamp = stamp
            if limited:  # time lost before the clock started does not count
                self._lost_seconds = min(self._lost_seconds, now - since)
            return None
        since, limited, resting = self._stamp
        seconds, used_mb = now - since, (resident - resting) / MEGABYTE
        if limited:
            self._peak_mb = max(self._peak_mb, used_mb)
            breach = self._breach((seconds - GRACE_SECONDS) / (1 + GRACE_SHARE))
            return breach and self.stopped(*breach)
        if seconds > WARM_UP_SECONDS or used_mb > self._limits.memory_mb + WARM_UP_MB:
            reason = f"the worker took {seconds:.0f} s and {used_mb:.0f} MB outside the clock"
            return self.stopped(Status.CRASHED, reason)
        return None

    def _judged(self, reply: Reply) -> Reply:
        """A job that ended by itself is held to the limits as well, however the samples fell."""
        self._peak_mb = max(self._peak_mb, reply.peak_mb or 0.0)
        value = self._value if reply.value is None else reply.value
        failure, reason = self._breach(reply.seconds) or (reply.failure, reply.message)
        message = "" if failure is None else self._explained(reason)
        return Reply(value, failure, message, reply.seconds, self._peak_mb, reply.spent, self._is_starved())

    def _breach(self, seconds: float) -> tuple[Status, str] | None:
        if self._peak_mb > self._limits.memory_mb:
            return overrun(Status.MEMORY, self._limits)
        if seconds > self._limits.seconds:
            return overrun(Status.TIMEOUT, self._limits)
        return None

    def _explained(self, reason: str) -> str:
        output = self._process.last_output()
        return f"{reason}; last output: {output}" if output else reason


class Supervisor:
    """One worker process, for as long as it is fit for work."""

    def __init__(self, setup: Setup, threads: int | None) -> None:
        from harness.execution.process import Process  # a small check starts none

        self._greeting = pickled(setup, [plugin for plugin in setup.plugins if isinstance(plugin, type)])
        self.process = Process(threads)
        self.terms = setup, threads
        self._data_key = ""

    def perform(self, batch: Batch) -> bool:
        """Answer the batch's first orders. Return whether the worker is fit for more.

        Raise the InputError of a worker that refuses its setup.
        """
        watch = Watch(self.process, batch)
        try:
            if (reply := self._greet(watch)) is None:
                self._send(batch)
                reply = watch.reply()
        except (EOFError, OSError):
            ending = self.process.ending()
            watch.catch_up()
            reply = watch.stopped(Status.CRASHED, ending)
        except KeyboardInterrupt:
            raise watch.interrupted() from None
        if reply is not None and batch.open:
            batch.answer(reply)
        batch.keep(0)
        for order in batch.answered:
            self._data_key = self._data_key if order.data is None else order.data.key
        return reply is None or not reply.spent

    def _greet(self, watch: Watch) -> Reply | None:
        """Return a reply only if the worker has failed to start."""
        if not self._greeting:
            return None
        self.process.connection.send_bytes(self._greeting)
        self._greeting, answer = b"", watch.reply()
        assert answer is not None
        if answer.value is not None:
            raise answer.value
        return answer if answer.failure is not None else None

    def _send(self, batch: Batch) -> None:
        """The first job's data may be large, so it is not copied into the message."""
        jobs: list[tuple[Job, bytes | bool]] = []
        key, first = self._data_key, batch.open[0].data
        for order in batch.open:
            if order.data is None or order.data.key == key:
                jobs.append((order.job, False))
            else:
                jobs.append((order.job, order.data.content if jobs else True))
                key = order.data.key
        self.process.last_output()
        batch.until = time.monotonic() + BATCH_SECONDS
        self.process.connection.send((jobs, batch.until))
        if first is not None and jobs[0][1]:
            self.process.connection.send_bytes(first.content)
