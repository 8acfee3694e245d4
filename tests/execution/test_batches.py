"""Quick jobs travel together. Each must still get its own reply, and none may wait behind a long one."""

import ctypes
import os
import subprocess
import sys
import time
import weakref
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
from tests.running.suites import case, suite, wait_for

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
            if "print" in self.act:
                print(f"from {self.number}")
            if "fork" in self.act:
                if not (child := os.fork()):
                    raise ValueError("in the child")
                os.waitpid(child, 0)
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


def test_a_failure_shows_its_own_output_and_no_other():
    acts = np.random.default_rng(0).choice(["", "print", "raise", "print raise"], 400).tolist()
    jobs = [Echo(number, act) for number, act in enumerate(acts)]
    for job, reply in zip(jobs, replies(jobs, [data(0)] * len(jobs)), strict=True):
        output = f"; last output: from {job.number}" * ("print" in job.act)
        assert reply.message == (f"ValueError: {job.number}{output}" if "raise" in job.act else "")


def test_a_job_that_ends_over_its_limit_shows_its_own_output():
    jobs = [Echo(number, "print" * (number % 2), limits=Limits(seconds=1e-9)) for number in range(200)]
    for job, reply in zip(jobs, replies(jobs, [data(0)] * len(jobs)), strict=True):
        assert reply.failure == "timeout"
        assert reply.message.partition("last output: ")[2] == f"from {job.number}" * bool(job.act)


def test_a_child_that_a_job_forks_answers_for_nobody():
    jobs = [Echo(number, act) for number, act in enumerate(["", "fork", "", "fork", "", ""])]
    found = replies(jobs, [data(job.number) for job in jobs])
    assert [reply.value and reply.value[:2] for reply in found] == [(number, number) for number in range(6)]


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


def test_a_long_job_keeps_no_replies_to_the_jobs_that_it_gave_away(tmp_path):
    """They may be whole data sets. Job 0 ends only once all have begun, and the last one is never sent."""
    alive = []
    with closing(LocalQueue(Setup(), 2)) as queue:
        with queue._changed:  # so that the first batch is a long one
            for number in range(AWAITED - 1):
                job = Echo(number, "await" * (number == 0), tmp_path)
                queue.send(job, data(0), lambda reply: alive.append(weakref.ref(reply)))
        while len(alive) < AWAITED - 2:
            queue.wait()
        wait_for(lambda: not any(reply() for reply in alive), seconds=20)


def test_a_queue_that_is_never_closed_lets_the_interpreter_end():
    """As after a second Ctrl-C."""
    script = (
        "from harness.execution import jobs, messages, pool, environment\n"
        "queue = pool.LocalQueue(messages.Setup(), 2)\n"
        "queue.send(jobs.Survey(environment.software(())), None, print)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_bad_data_is_refused_without_loading_the_cases_after_it(run):
    hanging = case(name="later", data={"generator": "faulty_data", "fault": "hang"})
    with pytest.raises(InputError, match="is 9"):
        run(suite(cases=[case(k=9), hanging], limits={"seconds": 1000}))
