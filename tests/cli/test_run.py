import io
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import harness
from harness.cli import main
from harness.plugins.loading import activate
from tests.running.suites import case, faulty, files_of, start, suite, written


@pytest.fixture
def tightness(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(content, *options):
        monkeypatch.setattr(
            sys, "argv", ["tightness", written(tmp_path, content).name, "--no-report", *options]
        )
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, "".join(capsys.readouterr())

    yield call
    activate(())


def test_a_good_run_exits_0_and_a_regression_against_its_own_folder_1(tightness):
    code, output = tightness(
        suite(name="demo", fail_on=[], cases=[case(expect="any", solvers=["native", faulty()])])
    )
    assert code == 0 and "tight" in output
    assert list(harness.load("results/demo").verdicts.verdict) == ["tight"]
    worse = suite(
        name="demo", fail_on=[], cases=[case(expect="any", solvers=["native", faulty("raise", "none")])]
    )
    before = files_of(Path("results/demo"))
    for _ in range(2):
        code, output = tightness(worse, "--baseline", "results/demo", "--junit", "junit.xml")
        assert code == 1 and "still holds the baseline" in output
        assert ElementTree.parse("junit.xml").find(".//failure") is not None
        assert files_of(Path("results/demo")) == before
    assert tightness(worse)[0] == tightness(worse, "--baseline", "results/demo")[0] == 0


@pytest.mark.parametrize(("expect", "code"), [("tight", 0), ("gap", 1)])
def test_a_reader_that_leaves_early_changes_neither_the_xml_nor_the_exit_code(tmp_path, expect, code):
    path = written(tmp_path, suite("native", cases=[case(expect=expect)]))
    process = start(path, "--no-report", "--junit", "junit.xml", cwd=tmp_path)
    process.stdout.close()
    assert process.wait() == code
    assert (ElementTree.parse(tmp_path / "junit.xml").find(".//failure") is not None) == code


def test_a_missed_expectation_exits_1(tightness):
    assert tightness(suite(cases=[case(expect="gap")]))[0] == 1


def test_k_out_of_range_exits_2_with_the_file_and_line_and_leaves_no_folder(tightness, tmp_path):
    code, output = tightness(suite(cases=[case(k=30)]), "--out", "out")
    lines = (tmp_path / "suite.yaml").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, start=1) if '"k"' in text)
    assert code == 2 and f"suite.yaml:{line}: " in output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options", [("--jobs", "0"), ("--baseline", "absent"), ("--out", "suite.yaml"), ("--junit", "suite.yaml")]
)
def test_bad_usage_exits_2_before_anything_is_written(tightness, tmp_path, options):
    assert tightness(suite(), *options)[0] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["suite.yaml"]


def test_a_script_with_no_main_guard_runs_once_and_never_imports_cvxpy(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, harness\n"
        f"results = harness.run({suite('scs')!r}, jobs=1, report=False)\n"
        "print(*results.solves.status, 'cvxpy' in sys.modules)\n"
    )
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("solved solved solved False\n", "")


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-c", "from harness.cli import main; main()", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported and not imported & {"numpy", "scipy", "pandas"}


def test_a_name_that_the_terminal_cannot_encode_is_escaped(tightness, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert tightness(suite(cases=[case(name="\u65e5", expect="gap", solvers=["native"])]))[0] == 1
    assert b"FAILED \\u65e5" in terminal.buffer.getvalue()
