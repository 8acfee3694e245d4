"""Real faults in real workers."""

import math
import signal
import subprocess
import sys
from itertools import chain, repeat
from unittest.mock import Mock, patch

import psutil
import pytest

import harness
from harness.execution import jobs, process, supervisor, worker
from harness.execution.messages import Reply
from harness.suite.instance import Limits
from tests.forking import starting_with
from tests.running.suites import case, faulty, has_ended, sdp_rows, start, suite, wait_for, written


@pytest.fixture(scope="module")
def survived(tmp_path_factory):
    faults = ["segfault", "exit", "raise", "devour", "devour_in_a_child", "spike", "chatter", "none"]
    cases = [
        case(name="memory", solvers=[faulty(fault) for fault in faults], limits={"memory_mb": 80}),
        case(name="time", solvers=[faulty("hang"), faulty(label="late", sleep=0.6)], limits={"seconds": 0.5}),
        case(name="peaks", solvers=[faulty("spike", "big"), faulty("leak"), faulty(label="small")]),
    ]
    with starting_with(subprocess.Popen):
        return harness.run(suite(cases=cases), tmp_path_factory.mktemp("faults"), jobs=1, report=False)


@pytest.mark.parametrize(
    ("solver", "status", "message"),
    [
        ("hang", "timeout", "over the time limit of 0.5 s; last output: iteration 7 [2J"),
        ("segfault", "crashed", "last output: factorising"),
        ("segfault", "crashed", "signal 11"),
        ("exit", "crashed", "exited with code 0"),
        ("raise", "failed", "ZeroDivisionError"),
        ("devour", "memory", "over the memory limit of 80 MB"),
        ("devour_in_a_child", "memory", "80 MB"),
        ("spike", "memory", "80 MB"),
        ("late", "timeout", "0.5 s"),
    ],
)
def test_a_fault_leaves_a_row_that_names_it(survived, solver, status, message):
    row = sdp_rows(survived).loc[solver]
    assert row.status == status
    assert message in row.message


def test_the_other_solves_are_unharmed(survived):
    assert set(sdp_rows(survived).status[["chatter", "none", "big", "leak", "small"]]) == {"solved"}
    assert set(survived.solves[survived.solves.program != "sdp"].status) == {"solved"}


def test_a_solver_that_stops_a_little_late_still_proves_its_bracket(survived):
    assert sdp_rows(survived).gap["late"] < 1e-9
    assert set(survived.verdicts.verdict) == {"tight"}


def test_crashes_and_failures_fail_the_run_but_limits_do_not(survived):
    failures = " ".join(survived.info.failures)
    assert "crashed" in failures and "failed" in failures
    assert "timeout" not in failures


def test_peak_memory_is_each_solves_own(survived):
    peak = sdp_rows(survived).peak_mb
    assert 95 < peak["big"] < 115 and 95 < peak["leak"] < 115
    assert 0 < peak["small"] < 10


def test_a_timeout_while_suspended_is_tried_again_and_the_solvers_own_is_kept(run, calls):
    content = suite(faulty("suspend"), faulty(label="slow", sleep=0.6), limits={"seconds": 0.5})
    first, second = (sdp_rows(run(content)) for _ in range(2))
    assert list(first.status) == ["timeout", "timeout"] and "suspended" in first.message["suspend"]
    assert list(second.status) == ["solved", "timeout"]
    assert [fault for fault, _ in calls()] == ["suspend", "none", "suspend"]


def test_a_timeout_of_a_worker_that_waited_for_a_core_is_tried_again(run, calls, monkeypatch):
    content = suite(faulty(sleep=0.3), limits={"seconds": 0.2})
    monkeypatch.setattr(process.Process, "activity", lambda _: (1.0, False))  # runnable, and never run
    for _ in range(2):
        assert "overloaded" in sdp_rows(run(content)).message.item()
    assert len(calls()) == 2


@pytest.mark.parametrize(("starts_the_clock", "starved"), [(False, True), (True, False)])
def test_lost_time_is_forgotten_when_the_clock_starts_but_not_when_it_stops(starts_the_clock, starved):
    """The worker gets no core, and then a sample falls between its stamp and its reply."""
    child = Mock(spec=process.Process, connection=Mock())
    child.activity.return_value, child.last_output.return_value = (1.0, False), ""
    child.resident.return_value = child.resident_in_children.return_value = 0
    child.journal.return_value = []
    child.wait.side_effect = [False, True]
    child.connection.recv.return_value = Reply(None, seconds=300.0)
    child.last_stamp.return_value = (300.0, starts_the_clock, 0)
    clock = Mock(monotonic=Mock(side_effect=chain([0.0], repeat(300.0))))
    with patch.object(supervisor, "time", clock):
        order = supervisor.Order(Mock(limits=Limits(seconds=200), deadline=math.inf), None)
        reply = supervisor.Watch(child, supervisor.Batch([order])).reply()
    assert (reply.failure, reply.starved) == ("timeout", starved)


def test_no_process_is_left_after_a_run(run, fresh_processes):
    before = set(psutil.Process().children(recursive=True))
    run(suite(), jobs=2)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_worker_is_long_lived_and_never_reaches_the_terminal(run, calls, capfd, fresh_processes):
    run(suite(faulty("chatter"), cases=[case(repeats=3)]))
    assert len(calls()) == 3 and len(set(calls())) == 1
    assert capfd.readouterr() == ("", "")


def test_a_worker_that_leaks_is_replaced(run, calls, fresh_processes):
    results = run(suite(faulty("leak"), cases=[case(repeats=worker.RESTING_MB // 100 + 1)]))
    assert set(results.solves.status) == {"solved"}
    assert len(set(calls())) == 2


def test_warming_up_is_outside_the_clock_and_the_limit(run, monkeypatch):
    monkeypatch.setenv("FAULTY_WARM_UP", "1.2")
    row = sdp_rows(run(suite(limits={"seconds": 1}))).iloc[0]
    assert row.status == "solved" and row.seconds < 1


def test_a_warm_up_that_hangs_is_ended(run, monkeypatch):
    run(suite("native"))
    monkeypatch.setenv("FAULTY_WARM_UP", "1000")
    monkeypatch.setattr(supervisor, "WARM_UP_SECONDS", 1.0)
    row = sdp_rows(run(suite())).iloc[0]
    assert row.status == "crashed" and "outside the clock" in row.message


def test_loading_is_under_the_limits_too(run, monkeypatch):
    monkeypatch.setattr(jobs, "IMPORT_SECONDS", 0.0)
    data = {"generator": "faulty_data", "fault": ["hang", "segfault", "none"]}
    results = run(suite(cases=[case(data=data)], limits={"seconds": 1}))
    rows = sdp_rows(results)
    assert list(rows.status) == ["timeout", "crashed", "solved"]
    assert rows.message.iloc[0].startswith("while loading the data")
    assert list(results.verdicts.verdict) == ["undecided", "undecided", "tight"]


def test_timing_repeats_give_the_median_and_the_range(run, calls):
    row = sdp_rows(run(suite(faulty("slower_each_time"), timing_repeats=3))).iloc[0]
    assert len(calls()) == 3
    assert row.seconds >= 0.1 and row.seconds_spread > 0


@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads of OpenBLAS")
def test_the_suite_sets_the_threads_of_blas(run):
    assert sdp_rows(run(suite(faulty("require_two_threads"), threads=2))).status.iloc[0] == "solved"


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_worker_stuck_in_c_ends_with_its_parent(tmp_path, monkeypatch, ending, code):
    pids = tmp_path / "pids"
    pids.touch()
    monkeypatch.setenv("FAULTY_PIDS", str(pids))
    path = written(tmp_path, suite(faulty("hang_with_a_child")))
    default_handler = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    parent = start(path, "--out", tmp_path / "out", "--jobs", 1, preexec_fn=default_handler)
    wait_for(lambda: pids.read_text().endswith("\n"))
    parent.send_signal(ending)
    output, _ = parent.communicate()
    assert parent.returncode == code and "Traceback" not in output
    wait_for(lambda: all(has_ended(int(pid)) for pid in pids.read_text().split()), seconds=20)


def test_a_workers_own_workers_do_not_count_towards_its_memory():
    with starting_with(subprocess.Popen):
        outer, inner = process.Process(1), process.Process(1)
    try:
        outer._watched = Mock(children=lambda recursive: [inner._watched])
        assert outer.resident_in_children() == 0 < inner.resident()
        inner._watched, own = Mock(children=lambda recursive: [own]), inner._watched
        assert inner.resident_in_children() > 0
    finally:
        outer.close()
        inner.close()
