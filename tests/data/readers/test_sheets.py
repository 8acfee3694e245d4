import zipfile
from datetime import date

import pandas as pd
import pytest
from openpyxl import Workbook

from harness.errors import InputError
from tests.data.reading import read

TABLE = [["town", "a", "b"], ["Ulm", 0.1, 1.234], ["Graz", 3, 1e-30]]
VALUES = [[0.1, 1.234], [3, 1e-30]]


@pytest.fixture
def book(tmp_path):
    def save(sheets, **keys):
        workbook = Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return read(tmp_path / "book.xlsx", **keys)

    return save


@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Report"], ["Year", 2024], [], *TABLE],
        [[], *([None, *row] for row in TABLE)],
        [*TABLE[:2], [], TABLE[2], [], ["Source: the census"]],
        [*TABLE[:2], ["# checked"], TABLE[2]],
        [*TABLE, ["Total", 3.1, 1.234]],
        [TABLE[0], ["Ulm", "0,1", 1.234], ["Graz", " 3", 1e-30]],
        [[*row, cell] for row, cell in zip(TABLE, ["when", date(2024, 1, 2), date(2024, 3, 4)], strict=True)],
    ],
)
def test_a_sheet_reads_the_same_however_it_is_laid_out(book, rows):
    data = book({"data": rows})
    assert (data.matrix.tolist(), data.column_names, data.row_names) == (VALUES, ("a", "b"), ("Ulm", "Graz"))


def test_the_only_sheet_of_numbers_is_found_and_named(book):
    assert "sheet `data`" in book({"notes": [["Read me"], ["Version", 2]], "data": TABLE}).notes


def test_two_sheets_of_numbers_need_a_choice(book):
    sheets = {"old": [[1, 5], [3, 4]], "new": TABLE}
    with pytest.raises(InputError, match=r"`old`, `new`.*`sheet`"):
        book(sheets)
    assert book(sheets, sheet="new").matrix.tolist() == book(sheets, sheet=2).matrix.tolist() == VALUES


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "n/a", "about 3", date(2024, 1, 2), "=1+1"])
def test_a_bad_cell_is_named_by_its_row_on_the_sheet(book, cell):
    with pytest.raises(InputError, match="row 6, column `b`"):
        book({"data": [[], [], *TABLE, ["Linz", 1, cell]]})


def test_an_empty_sheet_is_refused(book):
    with pytest.raises(InputError, match="no rows"):
        book({"data": []})


@pytest.mark.parametrize(("name", "writer"), [("saved.csv", "to_csv"), ("saved.xlsx", "to_excel")])
def test_no_level_of_a_saved_index_is_a_feature(tmp_path, name, writer):
    values = [[0.5, 1.5], [2.5, 0.25], [4.5, 3.0], [1.0, 7.5]]
    index = pd.MultiIndex.from_product([[2020, 2021], [1, 2]])
    getattr(pd.DataFrame(values, index, ["a", "b"]), writer)(tmp_path / name)
    data = read(tmp_path / name)
    assert data.matrix.tolist() == values and data.row_names[::2] == ("2020 1", "2021 1")
    assert "columns 1, 2 taken as row names" in data.notes


def test_a_row_of_errors_is_a_row_of_missing_values(book):
    sheets = {"data": [["a", "b"], [1, 2], ["#N/A", "#N/A"], [3, 5]]}
    with pytest.raises(InputError, match="row 3, column `a`: the value is missing"):
        book(sheets)
    assert "1 row with missing values dropped (row 3)" in book(sheets, missing="drop").notes


def test_a_stray_cell_far_from_the_table_is_refused_before_the_sheet_is_loaded(tmp_path, monkeypatch):
    workbook = Workbook()
    workbook.active["A1"] = workbook.active["CV900000"] = 1
    workbook.save(tmp_path / "book.xlsx")
    monkeypatch.delattr("harness.data.readers.sheets.CalamineWorkbook")
    with pytest.raises(InputError, match="900,000 x 100 needs"):
        read(tmp_path / "book.xlsx", memory_mb=1000)


def test_repeats_in_an_opendocument_sheet_count_only_up_to_its_last_value(tmp_path):
    def save(times):
        cells = '<table:table-cell table:number-columns-repeated="2" office:value-type="float" {}/>'
        rows = [
            (1, cells.format('office:value="1.5"')),
            (times, cells.format('office:value="4"')),
            (10**6, "<table:table-cell/>"),
        ]
        body = "".join(
            f'<table:table-row table:number-rows-repeated="{count}">{row}</table:table-row>'
            for count, row in rows
        )
        with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            archive.writestr("content.xml", f'<table:table table:name="s">{body}</table:table>')
        return read(tmp_path / "a.ods", memory_mb=10)

    assert save(2).matrix.tolist() == [[1.5, 1.5], [4, 4], [4, 4]]
    with pytest.raises(InputError, match="900,001 x 2 needs 55 MB"):
        save(900_000)
