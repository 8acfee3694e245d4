"""Quick jobs travel together. Each must still get its own reply, and none may wait behind a long one."""

import ctypes
import os
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.execution import supervisor
from harness.execution.jobs import payload_of
from harness.execution.messages import SMALL_BYTES, Setup
from harness.execution.pool import LocalQueue, WorkerPool
from harness.execution.supervisor import Batch, Order
from harness.execution.worker import Job
from harness.suite.instance import Limits
from tests.running.suites import case, suite

AWAITED = 40


@dataclass(frozen=True)
class Echo(Job):
    """Returns its number and the first entry of its data, after doing what `act` says."""

    number: int
    act: str = ""
    folder: Path | None = None

    def perform(self, context):
        if self.folder:
            with (self.folder / "log").open("a") as log:
                log.write(f"{self.number}\n")
        with context.limited():
            if "checkpoint" in self.act:
                context.checkpoint(f"half of {self.number}")
            if "crash" in self.act:
                os._exit(3)
            if "raise" in self.act:
                raise ValueError(self.number)
            if "hang" in self.act:
                ctypes.PyDLL(None).sleep(1000)
            while "await" in self.act and len((self.folder / "log").read_text().split()) < AWAITED:
                time.sleep(0.005)
        return self.number, context.data.matrix[0, 0], bytes(SMALL_BYTES * ("large" in self.act))


def data(entry, size=1):
    return payload_of(Dataset(np.full((size, size), float(entry))))


def replies(jobs, payloads, workers=1):
    found = {}
    with closing(LocalQueue(Setup(), workers)) as queue:
        for job, payload in zip(jobs, payloads, strict=True):
            queue.send(job, payload, lambda reply, job=job: found.update({job.number: reply}))
        while queue.wait():
            pass
    return [found[job.number] for job in jobs]


@pytest.fixture
def pool(monkeypatch):
    """However slow the machine is, a batch ends only for a reason of its own."""
    monkeypatch.setattr(supervisor, "BATCH_SECONDS", 100.0)
    with closing(WorkerPool()) as workers:
        yield workers


def one_batch(pool, acts, **keys):
    """Return the replies, and the numbers of the jobs that were given back."""
    orders, back = [Order(Echo(number, act, **keys), data(number)) for number, act in enumerate(acts)], []
    pool.perform_batch(Setup(), batch := Batch(orders, back.extend))
    return [order.reply.result() for order in batch.answered], [order.job.number for order in back]


def test_a_batch_of_quick_jobs_is_answered_whole(pool):
    found, back = one_batch(pool, [""] * 5)
    assert [reply.value[:2] for reply in found] == [(number, number) for number in range(5)] and not back


@pytest.mark.parametrize(("act", "failure"), [("crash", "crashed"), ("hang", "timeout"), ("raise", "failed")])
@pytest.mark.parametrize("checkpoint", ["", "checkpoint"])
def test_a_fault_within_a_batch_is_that_jobs_alone(pool, monkeypatch, act, failure, checkpoint):
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 0.0)
    found, back = one_batch(pool, ["", "", f"{checkpoint} {act}", "", ""], limits=Limits(seconds=0.3))
    assert [reply.failure for reply in found] == [None, None, failure] and back == [3, 4]
    assert found[2].value == ("half of 2" if checkpoint else None)


def test_a_checkpoint_never_passes_to_the_next_job(pool):
    found, back = one_batch(pool, ["", "checkpoint", "crash"])
    assert [reply.value[0] for reply in found] == [0, 1] and back == [2]


@pytest.mark.parametrize("batch_seconds", [0.0, 0.0005, 0.05])
def test_every_job_runs_once_on_its_own_data(tmp_path, monkeypatch, batch_seconds):
    monkeypatch.setattr(supervisor, "BATCH_SECONDS", batch_seconds)
    rng = np.random.default_rng(0)
    acts = rng.choice(["", "large", "checkpoint", "raise"], 600, p=[0.91, 0.03, 0.03, 0.03]).tolist()
    entries, payloads = rng.integers(0, 4, 300).repeat(2), [data(0), data(1), data(2), data(3, size=100)]
    jobs = [Echo(number, act, tmp_path) for number, act in enumerate(acts)]
    found = replies(jobs, [payloads[entry] for entry in entries], workers=2)
    for job, entry, reply in zip(jobs, entries, found, strict=True):
        if job.act == "raise":
            assert reply.message == f"ValueError: {job.number}"
        else:
            assert reply.value[:2] == (job.number, entry)
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == list(range(600))


def test_no_job_waits_behind_a_long_one_while_a_worker_is_idle(tmp_path):
    """Job 5 ends only once all have begun, or at its limit."""
    jobs = [
        Echo(number, "await" * (number == 5), tmp_path, limits=Limits(seconds=30))
        for number in range(AWAITED)
    ]
    assert [reply.failure for reply in replies(jobs, [data(0)] * AWAITED, workers=2)] == [None] * AWAITED


def test_bad_data_is_refused_without_loading_the_cases_after_it(run):
    hanging = case(name="later", data={"generator": "faulty_data", "fault": "hang"})
    with pytest.raises(InputError, match="is 9"):
        run(suite(cases=[case(k=9), hanging], limits={"seconds": 1000}))
