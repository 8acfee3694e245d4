"""A real scheduler and real workers, on loopback."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import harness
from benchmarks.loopback import LoopbackCluster
from harness.cli import tightness
from harness.execution import cluster as door
from harness.execution.environment import PACKAGE
from tests.running.suites import FAULTS, case, faulty, has_ended, sdp_rows, suite, unmeasured, wait_for

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with closing(LoopbackCluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


@pytest.fixture
def add_worker(scheduler, calls):
    workers = []

    def add(**variables):
        workers.append(scheduler.add_worker({**os.environ, **variables}))
        return workers[-1]

    yield add
    for worker in workers:
        if worker.poll() is None:
            worker.kill()
        worker.wait()


def test_a_cluster_gives_the_local_rows_with_its_own_versions(run, scheduler, add_worker, tmp_path, calls):
    worker = add_worker(FAULTY_VERSION="remote")
    large = {"generator": "gaussian", "rows": door.SHARED_ABOVE_BYTES // 16, "cols": 4}
    faults = [faulty("hang"), faulty("segfault"), faulty("devour"), faulty()]
    cases = [case(data=large, k=[1, 2]), case(solvers=faults, limits={"seconds": 1, "memory_mb": 80})]
    content = suite("native", cases=cases)
    remote = run(content, cluster=scheduler.address)
    assert list(sdp_rows(remote).status) == ["solved", "solved", "timeout", "crashed", "memory", "solved"]
    assert remote.info.environment["packages"]["faulty"] == "remote"
    assert worker.children() == []
    local = run(content, out=tmp_path / "local")
    assert_frame_equal(unmeasured(remote), unmeasured(local), check_exact=True)
    assert_frame_equal(remote.verdicts, local.verdicts, check_exact=True)


def test_a_plugin_works_in_both_styles_where_its_file_is_absent(run, scheduler, add_worker, tmp_path):
    file = shutil.copy(Path(__file__).parents[1] / "suite/stable_plugin.py", tmp_path)
    (tmp_path / "path.bits").write_text("010\n101\n010\n")
    sources = {"drawn": {"generator": "cycle", "nodes": 5}, "read": {"file": str(tmp_path / "path.bits")}}
    cases = [
        {"name": f"{problem}-{name}", "problem": problem, "data": data, "solvers": solvers}
        for problem, solvers in (("stable", ["native", "idle"]), ("stable_model", ["clarabel"]))
        for name, data in sources.items()
    ]
    out = tmp_path / "out"
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, {"plugins": file, "cases": cases}, cluster=scheduler.address)
        wait_for(lambda: out.exists() or running.done())  # the suite has been read
        moved = shutil.move(file, tmp_path / "moved.py")
        add_worker()
    verdicts, solves = running.result().verdicts, running.result().solves
    assert list(verdicts.verdict) == ["gap", "tight"] * 2
    assert list(verdicts.proof) == ["rigorous"] * 2 + ["numerical"] * 2
    assert list(verdicts.upper) == pytest.approx([5**0.5, 2] * 2)
    assert set(solves[solves.status != "solved"].solver) == {"idle"}
    checked = CliRunner().invoke(tightness, ["verify", str(out), "--plugin", str(moved)])
    assert "2 hold, 0 fail" in checked.output


def test_batches_of_quick_solves_with_slow_ones_among_them_solve_each_once(run, scheduler, add_worker, calls):
    add_worker()
    cases = [case(repeats=60), case(name="slow", solvers=[faulty(sleep=0.3)], repeats=3)]
    results = run(suite(cases=cases), cluster=scheduler.address)
    assert list(results.solves.status) == ["solved"] * 189 and len(calls()) == 63
    assert list(sdp_rows(results).seconds.nlargest(3) >= 0.3) == [True] * 3
    assert (results.solves.groupby("instance").rounded.std() < 1e-9).all()


def test_the_run_survives_the_loss_of_a_worker(run, scheduler, add_worker, calls):
    doomed = add_worker()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            run, suite(faulty(sleep=0.2), cases=[case(repeats=5)]), cluster=scheduler.address
        )
        wait_for(lambda: len(calls()) >= 2 or running.done())
        doomed.kill()
        add_worker()
    assert list(running.result().solves.status) == ["solved"] * 15
    assert len(set(calls())) == 2
    wait_for(lambda: has_ended(int(calls()[0][1])), seconds=20)


def test_a_worker_with_another_solver_version_is_refused(run, scheduler, add_worker, calls):
    first = add_worker()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, suite(faulty(sleep=30)), cluster=scheduler.address)
        wait_for(lambda: calls() or running.done())
        first.kill()
        add_worker(FAULTY_VERSION="2")
    with pytest.raises(harness.InputError, match="workers differ in faulty"):
        running.result()


def test_a_cluster_with_other_code_is_refused(run, scheduler, add_worker, tmp_path, calls):
    copy = shutil.copytree(PACKAGE, tmp_path / "elsewhere" / "harness")
    (copy / "errors.py").write_text((copy / "errors.py").read_text() + "# changed\n")
    add_worker(PYTHONPATH=str(copy.parent))
    with pytest.raises(harness.InputError, match="harness code is not this one"):
        run(suite(), cluster=scheduler.address)
    assert calls() == []


def test_a_cluster_without_a_module_that_a_plugin_imports_is_refused(
    run, scheduler, add_worker, tmp_path, monkeypatch
):
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "only_here.py").touch()
    (tmp_path / "mine.py").write_text(FAULTS.read_text() + "def later():\n    import only_here\n")
    monkeypatch.syspath_prepend(tmp_path / "here")
    add_worker()
    with pytest.raises(harness.InputError, match="`only_here`, which a plug-in imports, is missing"):
        run(suite() | {"plugins": str(tmp_path / "mine.py")}, cluster=scheduler.address)


def test_an_address_where_nothing_listens_gets_a_message(run, monkeypatch):
    monkeypatch.setattr(door, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(harness.InputError, match="no Dask scheduler answers"):
            run(suite(), cluster=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_gets_a_message(address):
    with pytest.raises(harness.InputError, match="is no address of a cluster"):
        door.ClusterQueue(address, ())


def test_the_loss_of_the_scheduler_ends_the_run_with_a_message(
    run, scheduler, add_worker, calls, monkeypatch
):
    monkeypatch.setattr(door, "CONNECT_SECONDS", 4)
    add_worker()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, suite(faulty(sleep=30)), cluster=scheduler.address)
        wait_for(lambda: calls() or running.done())
        scheduler.scheduler.kill()
    with pytest.raises(harness.InputError, match="the same command then resumes"):
        running.result()
