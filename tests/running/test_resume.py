"""What is stored, what is done again, and what is never served."""

import random
import resource
import sqlite3
import time

import pytest
from pandas.testing import assert_frame_equal

import harness
from harness.execution import environment, pool
from harness.results.folder import DATABASE
from tests.running.suites import (
    FAULTS,
    case,
    faulty,
    has_ended,
    sdp_rows,
    start,
    suite,
    unmeasured,
    wait_for,
    written,
)


def test_a_finished_run_is_served_whole_without_a_worker(run, monkeypatch):
    content = suite(faulty(), faulty("refuse"), faulty(label="twin"), cases=[case(k=[1, 2])])
    first = run(content)
    monkeypatch.delattr(pool, "Supervisor")
    again = run(content)
    assert_frame_equal(again.solves, first.solves, check_exact=True)
    assert_frame_equal(again.verdicts, first.verdicts, check_exact=True)
    assert list(sdp_rows(again).status["refuse"]) == ["skipped"] * 2


def test_the_tables_follow_the_suite_and_only_new_solves_are_made(run, calls):
    run(suite(cases=[case(k=[1, 2])]))
    results = run(suite(cases=[case(k=[1, 3], name="renamed")]))
    assert len(calls()) == 3
    assert list(results.verdicts.k) == [1, 3] and set(results.solves.case) == {"renamed"}
    assert {path.name for path in (results.folder / "certificates").glob("*.json")} == {
        name.rpartition("/")[2] for name in results.verdicts.certificate
    }


def test_a_new_solver_version_repeats_that_solver_alone(run, calls, monkeypatch):
    first = run(suite(faulty(), "native"))
    monkeypatch.setenv("FAULTY_VERSION", "2")
    again = run(suite(faulty(), "native"))
    assert len(calls()) == 2
    assert sdp_rows(again).seconds["native"] == sdp_rows(first).seconds["native"]
    assert again.info.environment["packages"]["faulty"] == "2"


def test_a_change_of_data_plugin_or_code_is_solved_again(run, calls, tmp_path, monkeypatch):
    table, plugin, code = tmp_path / "table.csv", tmp_path / "faults.py", tmp_path / "code" / "module.py"
    table.write_text("3,0\n0,1\n")
    plugin.write_text(FAULTS.read_text())
    code.parent.mkdir()
    code.write_text("")
    monkeypatch.setattr(environment, "PACKAGE", code.parent)
    content = suite(cases=[case(data={"file": str(table)}, k=1, preprocess="none")], plugins=[str(plugin)])
    assert run(content).verdicts.upper[0] == pytest.approx(9)
    table.write_text("4,0\n0,1\n")
    assert run(content).verdicts.upper[0] == pytest.approx(16)
    for count, path in enumerate([plugin, code], start=3):
        path.write_text(path.read_text() + "# changed\n")
        run(content)
        assert len(calls()) == count


def test_fresh_solves_everything_again(run, calls):
    run(suite())
    run(suite(), fresh=True)
    assert len(calls()) == 2


def test_crashes_and_failures_are_retried_but_a_limit_is_not(run, calls):
    content = suite(faulty("spike"), faulty("raise"), faulty("exit"), limits={"memory_mb": 50})
    run(content)
    assert list(sdp_rows(run(content)).status) == ["memory", "failed", "crashed"]
    assert [fault for fault, _ in calls()] == ["spike", "raise", "exit", "raise", "exit"]


def test_a_solver_that_has_become_available_is_used(run, monkeypatch):
    monkeypatch.setenv("FAULTY_UNAVAILABLE", "get a licence")
    results = run(suite(cases=[case(expect="any")]))
    assert list(sdp_rows(results).loc["none", ["status", "message"]]) == ["skipped", "get a licence"]
    assert results.info.failures[0].startswith("nothing was solved")
    monkeypatch.delenv("FAULTY_UNAVAILABLE")
    assert run(suite(cases=[case(expect="any")])).info.failures == ()


def test_kills_at_random_moments_leave_every_row_once(tmp_path, calls):
    repeats, kills, chance = 25, 4, random.Random(0)
    path = written(tmp_path, suite(faulty(sleep=0.03), cases=[case(repeats=repeats)]))
    started = []
    for solves in (0, 1, 8, 0):
        goal = len(calls()) + solves
        parent = start(path, "--out", tmp_path / "out", "--jobs", 1, "--no-report")
        wait_for(lambda: parent.poll() is not None or (parent.children() and len(calls()) >= goal))  # noqa: B023
        time.sleep(chance.uniform(0, 0.05))
        started += parent.children(recursive=True)
        parent.kill()
        assert parent.communicate()[0] == ""
    wait_for(lambda: all(has_ended(process.pid) for process in started), seconds=20)
    before = len(calls())
    results = harness.run(path, tmp_path / "out", jobs=2, report=False)
    assert len(calls()) - before < repeats and len(calls()) <= repeats + 3 * kills
    assert len(results.solves) == len(results.solves.groupby(["instance", "program"])) == 3 * repeats
    undisturbed = harness.run(path, tmp_path / "other", jobs=3, report=False)
    assert_frame_equal(unmeasured(results), unmeasured(undisturbed), check_exact=True)
    assert_frame_equal(results.verdicts, undisturbed.verdicts, check_exact=True)


def test_a_run_that_cannot_write_says_so_and_is_finished_later(tmp_path, calls):
    path = written(tmp_path, suite(cases=[case(repeats=150)]))
    small_files = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (800_000, 800_000))  # noqa: E731
    parent = start(path, "--out", tmp_path / "out", "--jobs", 1, "--no-report", preexec_fn=small_files)
    output, _ = parent.communicate()
    assert parent.returncode == 2 and "same command finishes" in output and "Traceback" not in output
    before = len(calls())
    results = harness.run(path, tmp_path / "out", jobs=1, report=False)
    assert list(results.solves.status) == ["solved"] * 450
    assert 0 < len(calls()) - before < 150


def test_a_newer_or_damaged_store_is_refused_and_fresh_replaces_it(run, tmp_path):
    database = tmp_path / "out" / DATABASE
    database.parent.mkdir(parents=True)
    connection = sqlite3.connect(database)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(harness.InputError, match=r"results\.sqlite: format version 99"):
        run(suite())
    database.write_bytes(b"not a database" * 100)
    with pytest.raises(harness.InputError, match="--fresh"):
        run(suite())
    assert list(run(suite(), fresh=True).verdicts.verdict) == ["tight"]


def test_a_missing_certificate_is_written_again_from_the_store(run, calls):
    content = suite(cases=[case(repeats=2)])
    paths = sorted((run(content).folder / "certificates").glob("*.json"))
    originals = [path.read_bytes() for path in paths]
    paths[0].unlink()
    run(content)
    assert [path.read_bytes() for path in paths] == originals and len(calls()) == 2


def test_a_new_expectation_is_judged_without_solving_again(run, calls):
    assert run(suite()).info.failures == ()
    assert "not `gap`" in run(suite(cases=[case(expect="gap")])).info.failures[0]
    assert "`solved`" in run(suite(fail_on=["solved"])).info.failures[0]
    assert len(calls()) == 1


def test_a_file_is_read_once_for_a_sweep_and_refused_if_it_changes_meanwhile(run, calls, tmp_path):
    path = tmp_path / "table.growing"
    path.write_text("unfinished")
    content = suite("native", cases=[case(data={"file": str(path)}, k=[1, 2])])
    with pytest.raises(harness.InputError, match="changed during the run"):
        run(content)
    before = len(calls())
    assert list(run(content).verdicts.verdict) == ["tight", "tight"]
    assert len(calls()) == before + 1
