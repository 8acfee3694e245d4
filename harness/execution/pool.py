"""Many jobs at once: a pool of supervised workers, and the queue before it."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from queue import SimpleQueue

from harness.execution.messages import SMALL_BYTES, Payload, Reply, Setup
from harness.execution.supervisor import Batch, Order, Supervisor
from harness.execution.worker import Job

IDLE_SECONDS = 30.0
MOST_IN_BATCH = 48
QUEUED_PER_SLOT = 3 * MOST_IN_BATCH
QUEUED_BYTES = 1 << 26  # with more data than this on its way, no job waits for a slot


class WorkerPool:
    """Lends each calling thread a worker; starts one only if none is idle, and ends those that stay idle."""

    def __init__(self) -> None:
        self._idle: list[tuple[Supervisor, float]] = []
        self._busy: set[Supervisor] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._tend, daemon=True).start()

    def perform(self, setup: Setup, job: Job, data: Payload | None) -> Reply:
        self.perform_batch(setup, Batch([order := Order(job, data)]))
        return order.reply.result()

    def perform_batch(self, setup: Setup, batch: Batch) -> None:
        supervisor = self._borrow(setup, batch.job.threads)
        is_fit = False
        try:
            is_fit = supervisor.perform(batch)
        finally:
            with self._lock:
                self._busy.remove(supervisor)
                if not is_fit or self._closed.is_set():
                    supervisor.process.close()
                else:
                    self._idle.append((supervisor, time.monotonic()))

    def dismiss_idle(self, seconds: float = 0.0) -> None:
        """End the workers that have had no job for this long."""
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0][1] >= seconds:
                self._idle.pop(0)[0].process.close()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for supervisor in self._busy:
                supervisor.process.kill()
        self.dismiss_idle()

    def _tend(self) -> None:
        while not self._closed.wait(IDLE_SECONDS):
            self.dismiss_idle(IDLE_SECONDS)

    def _borrow(self, setup: Setup, threads: int | None) -> Supervisor:
        with self._lock:
            if self._closed.is_set():
                raise CancelledError
            while self._idle:
                supervisor, _ = self._idle.pop()
                if supervisor.terms == (setup, threads) and supervisor.process.alive():
                    break
                supervisor.process.close()
            else:
                supervisor = Supervisor(setup, threads)
            self._busy.add(supervisor)
            return supervisor


class JobQueue(ABC):
    """Keeps enough jobs on their way. Replies are handed over in the thread that sends.

    Those that have come together are handed over in one `transaction`.
    """

    def __init__(self) -> None:
        self.transaction: Callable[[], AbstractContextManager[object]] = nullcontext
        self._waiting: dict[Future[Reply], tuple[Callable[[Reply], None], int]] = {}
        self._waiting_bytes = 0
        self._finished: SimpleQueue[Future[Reply]] = SimpleQueue()

    def send(self, job: Job, data: Payload | None, then: Callable[[Reply], None]) -> None:
        while self._waiting_bytes > QUEUED_BYTES and len(self._waiting) >= self.slots():
            self.wait()
        while len(self._waiting) >= self.slots() * QUEUED_PER_SLOT:
            self._hand_over(self._finished.get())
        size = 0 if data is None else len(data.content)
        future = self._submit(job, data)
        self._waiting[future] = then, size
        self._waiting_bytes += size
        future.add_done_callback(self._finished.put)

    def collect(self) -> None:
        """Hand over the replies that have come."""
        if not self._finished.empty():
            self._hand_over(self._finished.get())

    def wait(self) -> bool:
        """Hand over at least one reply. Return False if no job is on its way."""
        self._flush()
        if not self._waiting:
            return False
        self._hand_over(self._finished.get())
        return True

    @abstractmethod
    def slots(self) -> int: ...

    @abstractmethod
    def close(self) -> None:
        """Stop all work and all workers."""

    @abstractmethod
    def _submit(self, job: Job, data: Payload | None) -> Future[Reply]: ...

    def _flush(self) -> None:  # noqa: B027
        """Start whatever `_submit` has held back."""

    def _reply(self, future: Future[Reply]) -> Reply:
        return future.result()

    def _hand_over(self, first: Future[Reply]) -> None:
        others = (self._finished.get() for _ in range(self._finished.qsize()))
        with self.transaction():
            for future in chain([first], others):
                then, size = self._waiting.pop(future)
                self._waiting_bytes -= size
                then(self._reply(future))


class LocalQueue(JobQueue):
    """A thread for each worker takes batches from the front of one line of orders."""

    def __init__(self, setup: Setup, jobs: int) -> None:
        super().__init__()
        self._jobs, self._setup = jobs, setup
        self._line: deque[Order] = deque()
        self._changed, self._is_closed = threading.Condition(), False
        self._workers = WorkerPool()
        self._threads: list[threading.Thread] = []

    def slots(self) -> int:
        return self._jobs

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._workers.close()
        for thread in self._threads:
            thread.join()

    def _submit(self, job: Job, data: Payload | None) -> Future[Reply]:
        if len(self._threads) < self._jobs:
            thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
            thread.start()
            self._threads.append(thread)
        with self._changed:
            self._line.append(order := Order(job, data))
            self._changed.notify()
        return order.reply

    def _reply(self, future: Future[Reply]) -> Reply:
        if self._finished.qsize() <= self._jobs:
            with self._changed:
                self._changed.notify(len(self._line))
        return future.result()

    def _supervise(self) -> None:
        while batch := self._next_batch():
            try:
                self._workers.perform_batch(self._setup, batch)
            except BaseException as error:  # it is raised in the thread that sends
                for order in batch.open:
                    order.reply.set_exception(error)
            del batch  # its replies may be whole data sets

    def _next_batch(self) -> Batch | None:
        """Wait for a batch, and leave the other workers their share. Return None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or self._may_start())
            if self._is_closed:
                return None
            orders = take_batch(self._line, min(len(self._line) // self._jobs, MOST_IN_BATCH))
            self._changed.notify(bool(self._line))
            return Batch(orders, self._put_back)

    def _may_start(self) -> bool:
        """A job without data may bring back any amount of it, so it waits until earlier replies are taken."""
        return bool(self._line) and (self._line[0].data is not None or self._finished.qsize() <= self._jobs)

    def _put_back(self, orders: Sequence[Order]) -> None:
        with self._changed:
            self._line.extendleft(reversed(orders))
            self._changed.notify()


def take_batch(line: deque[Order], most: int) -> list[Order]:
    """Take the first order from the line, and those after it that may go along."""
    orders = [line.popleft()]
    while len(orders) < most and _may_follow(orders[-1], line[0]):
        orders.append(line.popleft())
    return orders


def _may_follow(last: Order, order: Order) -> bool:
    terms, others = ((each.job.limits, each.job.threads, each.job.deadline) for each in (last, order))
    is_light = order.data is None or order.data is last.data or len(order.data.content) <= SMALL_BYTES
    return is_light and terms == others
