"""The same jobs on Dask, from the client's side."""

import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from harness.errors import InputError
from harness.execution import dask_worker
from harness.execution.environment import Software
from harness.execution.jobs import Survey
from harness.execution.messages import Payload, Reply, Setup
from harness.execution.pool import JobQueue
from harness.execution.supervisor import Order
from harness.execution.worker import Job
from harness.proof.evidence import Status
from harness.suite.instance import Plugin

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 2.0  # how often the workers are counted, since they come and go
SPARE_SLOTS = 2  # hide the round trip, and show an adaptive cluster that there is more to do
SHARED_ABOVE_BYTES = 1 << 18  # larger data becomes a task of its own, which a Dask worker fetches once
MOST_IN_BATCH = 16
ROUND_TRIP_SECONDS = 0.001  # from a Dask thread to its process and back
SAME_RELEASE = "install the same release of tightness-harness[cluster] on the scheduler and every worker"
LOST = Reply(failure=Status.CRASHED, message="every Dask worker that took this solve was lost")


class ClusterQueue(JobQueue):
    def __init__(self, address: str, plugins: Sequence[Plugin]) -> None:
        super().__init__()
        self._address = address
        self._client = _connect(address)
        self._executor = self._client.get_executor(pure=False)
        self._run = uuid.uuid4().hex
        self._setup = Setup(tuple(plugins))
        self._shared: tuple[str, Any] = ("", None)
        self._batch: list[Order] = []
        self._recent_seconds = deque([dask_worker.BATCH_SECONDS], maxlen=MOST_IN_BATCH)
        self._threads, self._counted = 0, -RECOUNT_SECONDS

    def survey(self, ours: Software) -> tuple[Software, dict[str, Any]]:
        """Wait for a worker and return its software and environment. All others must have the same."""
        answer = self._submit(Survey(ours), None)
        self._flush()
        reply = self._reply(answer)
        if reply.failure is not None:
            raise InputError(f"{self._address}: a worker cannot start: {reply.message}; {SAME_RELEASE}")
        installed, environment = reply.value
        if installed.code != ours.code:
            raise InputError(f"{self._address}: the workers' harness code is not this one; {SAME_RELEASE}")
        if stale := [name for name, source in ours.modules.items() if installed.modules[name] != source]:
            cause = f"the workers' `{stale[0]}`, which a plug-in imports, is missing or not this one"
            raise InputError(f"{self._address}: {cause}; copy it to every worker's import path")
        self._setup = replace(self._setup, expected=installed)
        return installed, environment

    def slots(self) -> int:
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            with self._speaking():
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads + SPARE_SLOTS

    def close(self) -> None:
        with suppress(Exception):  # a cluster that is gone has nothing left to stop
            self._executor.shutdown(wait=False)
            self._client.run(
                dask_worker.dismiss, self._run, on_error="ignore", callback_timeout=CONNECT_SECONDS
            )
        self._client.close()

    def _submit(self, job: Job, data: Payload | None) -> Future[Reply]:
        """A Dask task costs more than a small solve, so jobs travel together while they are quick."""
        reply: Future[Reply] = Future()
        if data is not None and len(data.content) > SHARED_ABOVE_BYTES:
            with self._speaking():
                self._dispatch([Order(job, None, reply)], self._share(data))
            return reply
        self._batch.append(Order(job, data, reply))
        if len(self._batch) >= min(
            MOST_IN_BATCH, dask_worker.BATCH_SECONDS / 2 / fmean(self._recent_seconds)
        ):
            self._flush()
        return reply

    def _flush(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            self._dispatch(batch)

    def _dispatch(self, batch: list[Order], shared: Any = None) -> None:
        jobs = pickle.dumps((self._setup, [(order.job, order.data) for order in batch]))
        try:
            task = self._executor.submit(dask_worker.perform, self._run, jobs, shared)
        except Exception as error:
            task = Future()
            task.set_exception(error)
        task.add_done_callback(partial(self._distribute, batch))

    def _distribute(self, batch: list[Order], task: Future[list[Reply]]) -> None:
        """Runs in Dask's thread. Jobs that a batch did not get to are sent again, one by one."""
        from distributed import KilledWorker

        try:
            replies = task.result()
        except KilledWorker:
            replies = [LOST] if len(batch) == 1 else []
        except BaseException as error:
            for order in batch:
                order.reply.set_exception(error)
            return
        for order, reply in zip(batch, replies, strict=False):
            order.reply.set_result(reply)
        for order in batch[len(replies) :]:
            self._dispatch([order])

    def _share(self, data: Payload) -> Any:
        """A task, unlike scattered data, outlives the worker that holds its result."""
        if self._shared[0] != data.key:
            with warnings.catch_warnings(action="ignore"):  # Dask advises against sending large arguments
                self._shared = data.key, self._client.submit(Payload, data.key, data.content, pure=False)
        return self._shared[1]

    def _reply(self, future: Future[Reply]) -> Reply:
        with self._speaking():
            reply = future.result()
        self._recent_seconds.append(reply.seconds + ROUND_TRIP_SECONDS)
        return reply

    @contextmanager
    def _speaking(self) -> Iterator[None]:
        """Turn whatever Dask raises into a message. What is solved so far is stored."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._address}: {error}") from error
        except Exception as error:
            cure = f"check that the scheduler is running, and {SAME_RELEASE}; the same command then resumes"
            raise InputError(f"{self._address}: the cluster failed with {error!r}; {cure}") from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'tightness-harness[cluster]'") from None
    cure = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
    try:
        get_address_host_port(address)  # given a malformed address, a Client takes 20 s to fail
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"`{address}` is no address of a cluster ({error}); {cure}") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{address}: no Dask scheduler answers ({error}); {cure}") from error
