import pytest

import harness
from harness.results.folder import claimed
from tests.running.suites import case, suite


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".store" not in path.parts
    }


def test_a_second_run_on_a_folder_is_refused(run, tmp_path):
    with claimed(tmp_path / "out"), pytest.raises(harness.InputError, match="another run is using"):
        run(suite())


@pytest.mark.parametrize(
    "name", ["report.md", "solves.csv", "run.json", "tables/solvers.tex", "certificates"]
)
def test_a_file_that_no_run_wrote_is_never_overwritten(run, tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("{}")
    with pytest.raises(harness.InputError, match=name.partition("/")[0]):
        run(suite(), fresh=True, report=True)
    assert files(tmp_path / "out") == {theirs: b"{}"}


def test_stale_files_go_and_the_users_stay(run, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    theirs = [out / "suite.yaml", out / "certificates" / "mine.json", out / "figures" / "mine.png"]
    theirs[0].write_text("mine")
    run(suite(cases=[case(name="old", repeats=2)]), report=True)
    assert (out / "report.html").exists()
    for path in theirs[1:]:
        path.write_text("mine")
    run(suite(seed=1), fresh=True)
    clean = run(suite(seed=1), out=tmp_path / "clean").folder
    assert set(files(out)) == {out / path.relative_to(clean) for path in files(clean)} | set(theirs)
    assert {path.read_text() for path in theirs} == {"mine"}


def test_bad_data_stops_the_run_before_any_solve_and_leaves_the_last_run(run, calls, tmp_path):
    run(suite())
    before = files(tmp_path / "out")
    with pytest.raises(harness.InputError, match="k is 30"):
        run(suite(cases=[case(repeats=3), case(k=[30, 40])]), jobs=2)
    assert len(calls()) == 1
    assert files(tmp_path / "out") == before
