import csv
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from harness import InputError, load
from harness.proof.evidence import Exhibit, Style
from harness.results import SOLVE_COLUMNS, VERDICT_COLUMNS, Panel, Results, RunInfo, save, tabulate

NAMES = [
    "=1+1",
    "'=1+1",
    "+a",
    "-a",
    "@a",
    " =a",
    "NA",
    "007",
    "1e5",
    "nan",
    "None",
    "true",
    'a,"b"',
    "a\nb",
    "é",
]


def saved(folder, rows, info=None, panels=()):
    base = {"instance": "i", "case": "c", "problem": "pca", "relaxation": "sdp", "repeat": 0}
    verdicts = tabulate([base | row | {"verdict": "tight"} for row in rows], VERDICT_COLUMNS)
    solves = tabulate([base | row | {"program": "sdp", "status": "solved"} for row in rows], SOLVE_COLUMNS)
    save(Results(verdicts, solves, info, panels), folder)
    return folder


def cells(folder, column):
    with (folder / "verdicts.csv").open(newline="", encoding="utf-8") as file:
        return [row[column] for row in csv.DictReader(file)]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_read_back_exactly(tmp_path_factory, values):
    folder = saved(tmp_path_factory.mktemp("floats"), [{"lower": np.float64(value)} for value in values])
    assert [value.hex() for value in load(folder).verdicts.lower] == [value.hex() for value in values]


@pytest.mark.parametrize("names", [NAMES, ["007"], ["NA"], ["true"]])
def test_text_stays_text_and_reads_back(tmp_path, names):
    results = load(saved(tmp_path, [{"case": name, "file": name} for name in names]))
    assert list(results.verdicts.case) == list(results.solves.file) == names
    assert not any(cell.startswith(("=", "+", "-", "@", "0", "1")) for cell in cells(tmp_path, "case"))


def test_parameters_of_every_case_come_before_the_verdict_and_keep_their_types(tmp_path):
    verdicts = load(saved(tmp_path, [{"k": 3, "width": "auto"}, {"width": -0.5, "dual": True}])).verdicts
    assert list(verdicts.columns[5:9]) == ["k", "width", "dual", "verdict"]
    assert list(verdicts.width) == ["auto", -0.5] and math.isnan(verdicts.k[1]) and verdicts.dual[1] is True
    assert cells(tmp_path, "k") == ["3", ""]


def test_information_and_exhibits_read_back(tmp_path):
    info = RunInfo("demo", swept={"c": ("k",)}, environment={"cores": 2}, notes=("n",), failures=("f",))
    exhibit = Exhibit(
        "spectrum", Style.BARS, {"b": np.array([1 / 3, np.nan]), "a": np.ones(2)}, ticks=("x", "y")
    )
    results = load(saved(tmp_path, [{}], info, (Panel("c", "i", "sdp", "scs", exhibit),)))
    back = results.panels[0].exhibit
    assert results.info == info and back.style is Style.BARS and list(back.series) == ["b", "a"]
    np.testing.assert_array_equal(back.series["b"], exhibit.series["b"])


@pytest.mark.parametrize("separator", [b",", b";", b"\t", b", "])
def test_two_tables_alone_load_also_as_a_spreadsheet_saves_them(tmp_path, separator):
    clean = load(saved(tmp_path, [{"lower": 0.1}]))
    path = tmp_path / "verdicts.csv"
    path.write_bytes(
        b"\xef\xbb\xbf"
        + path.read_bytes().replace(b"\r\n", b"\n").replace(b",", separator)
        + separator
        + b"\n"
    )
    assert clean.info is None
    assert_frame_equal(load(tmp_path).verdicts, clean.verdicts, check_dtype=False)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "cannot be read"),
        (lambda text: text.replace("instance", "id"), "no column `instance`"),
        (lambda text: text.replace("tight", "ti"), "row 1: `ti` is no verdict"),
        (lambda text: text[: text.rindex("0.25") + 3], "row 2 has fewer cells"),
        (lambda text: text.replace("0.25", '"0,25"'), "`lower` is `0,25`"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, damage, message):
    path = saved(tmp_path, [{"lower": 0.5}, {"lower": 0.25}]) / "verdicts.csv"
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=f"{message}.*repeat the run"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["run.json", "exhibits.json"])
def test_a_newer_format_is_refused_by_name(tmp_path, name):
    path = saved(tmp_path, [{}], RunInfo("demo")) / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match=f"{name}: format version 2"):
        load(tmp_path)


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no verdicts\.csv"):
        load(tmp_path)


def test_results_print_as_a_few_lines_however_many_rows_they_hold(tmp_path):
    shown = repr(load(saved(tmp_path, [{}] * 1200, RunInfo("demo", failures=("a miss", "another")))))
    assert shown.splitlines() == [
        f"Results in {tmp_path}",
        "  .verdicts: 1,200 tight",
        "  .solves: 1,200 solved",
        "  .info.failures: 2, first a miss",
    ]
