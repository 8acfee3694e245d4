from xml.etree import ElementTree

import pytest

from harness.errors import InputError
from harness.report.comparison import compare
from harness.report.junit import write_junit
from tests.report.made import HOSTILE, hostile, results, solve, verdict


def written(made, tmp_path, comparison=None):
    write_junit(made, tmp_path / "junit.xml", comparison)
    return ElementTree.parse(tmp_path / "junit.xml").getroot()


def failed(root):
    return [test.get("name") for test in root.iter("testcase") if test.find("failure") is not None]


def test_only_what_fails_the_run_fails_a_test(tmp_path):
    verdicts = [verdict("a", verdict="gap"), verdict("b", verdict="gap", expect="tight")]
    solves = [solve("a", status="wrong"), solve("b", status="timeout"), solve("c", status="skipped")]
    root = written(results(verdicts, solves, fail_on=("timeout",)), tmp_path)
    assert failed(root) == ["b (sdp)", "b (sdp, scs)"]
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["6", "2", "1"]


def test_a_failure_that_no_row_shows_and_a_regression_fail_too(tmp_path):
    made = results([verdict("a")], failures=("nothing was solved",))
    comparison = compare(results([verdict("dropped")]), made)
    assert failed(written(made, tmp_path, comparison)) == ["every check holds", "dropped (sdp)"]


def test_names_stay_text(tmp_path):
    names = {test.get("name") for test in written(hostile(), tmp_path).iter("testcase")}
    assert {f"{name} (sdp)" for name in HOSTILE if name.isprintable()} <= names


def test_its_own_output_is_replaced_and_that_of_another_tool_is_not(tmp_path):
    path, made = tmp_path / "junit.xml", results([verdict("a")])
    path.touch()
    write_junit(hostile(), path)
    write_junit(None, path, compare(made, made))
    assert written(made, tmp_path).get("name") == "made"
    theirs = path.read_text().replace('name="verdicts"', 'name="pytest"')
    path.write_text(theirs)
    with pytest.raises(InputError, match=r"junit\.xml would be overwritten"):
        write_junit(made, path)
    assert path.read_text() == theirs and list(tmp_path.iterdir()) == [path]


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write_junit(hostile(), tmp_path / "file" / "junit.xml")
