"""The same jobs on Dask. Each thread of a Dask worker supervises a process, as a local thread does."""

import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from harness.errors import InputError
from harness.proof.evidence import Status
from harness.running.environment import Software
from harness.running.jobs import Survey
from harness.running.messages import Job, Payload, Reply, Setup
from harness.running.pool import Crew, Pool
from harness.suite.instance import Plugin

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 2.0  # how often the workers are counted, since they come and go
SPARE_SLOTS = 2  # hide the round trip, and show an adaptive cluster that there is more to do
SHARED_ABOVE_BYTES = 1 << 18  # larger data becomes a task of its own, which a Dask worker fetches once
IDLE_SECONDS = 60.0
SAME_RELEASE = "install the same release of tightness-harness[cluster] on the scheduler and every worker"

_crews: dict[str, Crew] = {}  # in a Dask worker: by run
_lock = threading.Lock()


class ClusterPool(Pool):
    def __init__(self, address: str, plugins: Sequence[Plugin]) -> None:
        super().__init__()
        self._address = address
        self._client = _connect(address)
        self._executor = self._client.get_executor(pure=False)
        self._run = uuid.uuid4().hex
        self._setup = Setup(tuple(plugins))
        self._shared: tuple[str, Any] = ("", None)
        self._threads, self._counted = 0, -RECOUNT_SECONDS

    def survey(self, solvers: frozenset[str], code: str) -> tuple[Software, dict[str, Any]]:
        """Wait for a worker and return its software and environment. All others must have the same."""
        reply = self._reply(self._submit(Survey(solvers), None))
        if reply.failure is not None:
            raise InputError(f"{self._address}: a worker cannot start: {reply.message}; {SAME_RELEASE}")
        installed, environment = reply.value
        if installed.code != code:
            raise InputError(f"{self._address}: the workers' harness code is not this one; {SAME_RELEASE}")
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
            self._client.run(_dismiss, self._run, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        self._client.close()

    def _submit(self, job: Job, data: Payload | None) -> Future[Reply]:
        with self._speaking():
            order = pickle.dumps((self._setup, job))
            future: Future[Reply] = self._executor.submit(_perform, self._run, order, self._handle(data))
        return future

    def _handle(self, data: Payload | None) -> Any:
        """A task, unlike scattered data, outlives the worker that holds its result."""
        if data is None or len(data.content) <= SHARED_ABOVE_BYTES:
            return data
        if self._shared[0] != data.key:
            with warnings.catch_warnings(action="ignore"):  # Dask advises against sending large arguments
                self._shared = data.key, self._client.submit(Payload, data.key, data.content, pure=False)
        return self._shared[1]

    def _reply(self, future: Future[Reply]) -> Reply:
        from distributed import KilledWorker

        with self._speaking():
            try:
                return future.result()
            except KilledWorker:
                return Reply(
                    failure=Status.CRASHED, message="every Dask worker that took this solve was lost"
                )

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
        from distributed.comm import get_address_host_port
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


def _perform(run: str, order: bytes, data: Payload | None) -> Reply:
    """Runs in a Dask worker."""
    setup, job = pickle.loads(order)
    with _lock:
        if run not in _crews:
            _crews[run] = Crew()
            threading.Thread(target=_tend, args=(run,), daemon=True).start()
        crew = _crews[run]
    return crew.perform(setup, job, data)


def _tend(run: str) -> None:
    """A client that was killed says no goodbye, so idle processes are let go after a while."""
    while (crew := _crews.get(run)) is not None:
        crew.dismiss_idle(IDLE_SECONDS)
        time.sleep(IDLE_SECONDS)


def _dismiss(run: str) -> None:
    if (crew := _crews.pop(run, None)) is not None:
        crew.close()
