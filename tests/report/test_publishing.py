import shutil

from click.testing import CliRunner

from harness.cli import tightness
from harness.report import write_report
from harness.results import save
from harness.results.folder import MANIFEST
from tests.report.made import results, solve, verdict, without_info


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_new_report_removes_the_old_ones_files_and_spares_the_users(hostile_report, tmp_path):
    folder = shutil.copytree(hostile_report, tmp_path / "run")
    (folder / "figures" / "mine.png").touch()
    save(results(), folder)
    write_report(folder, folder)
    assert "No verdicts." in (folder / "report.html").read_text(encoding="utf-8")
    assert files_in(folder / "figures") == {"mine.png"}


def test_the_command_rebuilds_the_same_bytes_from_stored_rows(hostile_report, tmp_path):
    assert (
        CliRunner().invoke(tightness, ["report", str(hostile_report), "--out", str(tmp_path)]).exit_code == 0
    )
    assert {"report.html", "report.md", "tables/solvers.tex", "figures/a.pdf"} <= files_in(tmp_path)
    for name in files_in(tmp_path) - {MANIFEST}:
        assert (tmp_path / name).read_bytes() == (hostile_report / name).read_bytes(), name


def test_two_csv_files_are_enough(tmp_path):
    save(without_info(results([verdict("a")], [solve("a")])), tmp_path)
    assert CliRunner().invoke(tightness, ["report", str(tmp_path)]).exit_code == 0
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "gap at most 2.1e-13" in text and "| 3e-12 |" in text and "no run.json" in text


def test_a_folder_without_results_is_refused_and_left_empty(tmp_path):
    assert "no verdicts.csv" in str(CliRunner().invoke(tightness, ["report", str(tmp_path)]).exception)
    assert not list(tmp_path.iterdir())
