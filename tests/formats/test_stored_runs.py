"""Runs stored by a release open, whole, in every later one. These folders are never regenerated."""

import csv
import shutil
from pathlib import Path

import pytest

import harness
from harness.report import write_report
from harness.verify.folder import Result, verify

RUNS = pytest.mark.parametrize(
    "run", sorted(Path(__file__).parent.glob("version-*")), ids=lambda run: run.name
)


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@RUNS
def test_every_row_loads_and_the_report_is_rebuilt(run, tmp_path):
    results = harness.load(shutil.copytree(run, tmp_path / "run"))
    for table, name in ((results.verdicts, "verdicts.csv"), (results.solves, "solves.csv")):
        stored = rows_of(run / name)
        assert set(stored[0]) <= set(table.columns)
        assert list(table.upper.fillna(0)) == [float(row["upper"] or 0) for row in stored]
    assert results.info.name == run.name and results.panels
    write_report(results, results.folder)
    assert f"{len(results.verdicts)} verdicts" in (results.folder / "report.md").read_text()


@RUNS
def test_every_certificate_still_holds(run):
    checks = [check for check in verify(run) if check.result is not Result.NOT_RIGOROUS]
    assert [check.result for check in checks] == [Result.HOLDS] * len(list(run.glob("certificates/*.json")))
    assert checks


def test_a_sum_over_pieces_of_version_1_still_holds():
    (check,) = verify(Path(__file__).parent / "pieces-of-version-1.json")
    assert check.result is Result.HOLDS and len(check.certificate.witnesses["hard"].children) == 3
