"""Runs stored by a release open, whole, in every later one. These folders are never regenerated."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest

import harness
from harness.plugins.loading import activate, read_plugin
from harness.proof.tree import Kind, Method
from harness.report import write_report
from harness.verify.folder import Result, verify

HERE = Path(__file__).parent


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("run", sorted(HERE.glob("version-*")), ids=lambda run: run.name)
def test_every_row_loads_and_the_report_is_rebuilt(run, tmp_path):
    results = harness.load(shutil.copytree(run, tmp_path / "run"))
    for table, name in ((results.verdicts, "verdicts.csv"), (results.solves, "solves.csv")):
        stored = rows_of(run / name)
        assert set(stored[0]) <= set(table.columns)
        assert list(table.upper.fillna(0)) == [float(row["upper"] or 0) for row in stored]
    assert results.info.name == run.name and results.panels
    write_report(results, results.folder)
    assert f"{len(results.verdicts)} verdicts" in (results.folder / "report.md").read_text()


@pytest.fixture
def plugin():
    activate([read_plugin(HERE / "version-2" / "box.py")])
    yield
    activate([])


def steps_of(trees):
    return [step for root in trees.values() for step in (root, *steps_of(root.children))]


def test_every_certificate_of_version_1_still_holds():
    results = Counter(check.result for check in verify(HERE / "version-1"))
    assert results == {Result.HOLDS: 14, Result.NOT_RIGOROUS: 1}


def test_every_certificate_of_version_2_still_holds(plugin):
    """They have every kind of step. The plug-in's two points are estimates."""
    checks = list(verify(HERE / "version-2"))
    assert Counter(check.result for check in checks) == {Result.HOLDS: 24, Result.NOT_RIGOROUS: 2}
    assert all("its proofs hold" in check.detail for check in checks if check.result is not Result.HOLDS)
    steps = [step for check in checks for step in steps_of(check.certificate.witnesses)]
    assert {step.kind for step in steps} == set(Kind) and {step.method for step in steps} == set(Method)


@pytest.mark.parametrize("name", ["pieces-of-version-1.json", "model-of-version-2.json"])
def test_a_single_certificate_still_holds(name):
    assert [check.result for check in verify(HERE / name)] == [Result.HOLDS]
