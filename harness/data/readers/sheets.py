"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from harness.data.memory import require_bytes
from harness.data.numerals import Cell, decimal_mark, kind_of
from harness.data.readers.grid import ROWS, SAMPLE_ROWS, Footer, Grid, Header, Mark, RowNames, Skip, tabulate
from harness.data.tables import Table
from harness.data.wording import listed, quoted
from harness.errors import InputError, unknown

Sheet = Annotated[int | str | None, Field(description="A workbook's sheet: its name, or its number from 1.")]
Cells = Sequence[Sequence[Any]]
CELL_BYTES = 150  # a cell is held by the library, as a Python value, as text and as a number
LEAST_NUMERIC_ROWS = 2  # a sheet with fewer rows of numbers is a cover or notes


def read_sheet(
    path: Path,
    *,
    sheet: Sheet = None,
    decimal: Mark = None,
    header: Header = None,
    row_names: RowNames = None,
    skip: Skip = 0,
    footer: Footer = None,
) -> Table:
    """A table on one sheet, with the values that the spreadsheet last computed."""
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        name = _only_table(book) if sheet is None else _named(book.sheet_names, sheet)
        notes = (f"sheet {quoted(name)}",) if len(book.sheet_names) > 1 else ()
        found = book.get_sheet_by_name(name, load_merged_cells=False)
        require_bytes(
            CELL_BYTES * found.height * found.width, f"a sheet of {found.height:,} x {found.width:,}"
        )
        cells, top = found.to_python(), (found.start or (0, 0))[0]
    numbered = [(number, row) for number, row in enumerate(cells, top + 1) if number > skip and _is_data(row)]
    typed = [cell.strip() for _, row in numbered for cell in row if isinstance(cell, str)]
    mark = decimal or decimal_mark([pa.array(typed, pa.string())])
    rows = [[_written(cell, mark) for cell in row] for _, row in numbered]
    numbers = np.array([number for number, _ in numbered])
    grid = Grid(pa.chunked_array([pa.array(rows, ROWS)]), numbers, "row", notes)
    return tabulate(grid, header=header, row_names=row_names, decimal=mark, footer=footer)


def _is_data(row: Sequence[Any]) -> bool:
    """Leave out blank rows, and comments: a first cell that begins with `# `, alone in its row."""
    filled = [cell for cell in row if not isinstance(cell, str) or cell.strip()]
    return bool(filled) and not (len(filled) == 1 and str(row[0]).startswith("# "))


def _written(cell: Any, mark: str) -> str:
    """Write a number so that it reads back exactly under the mark that the sheet's texts use."""
    return repr(cell).removesuffix(".0").replace(".", mark) if isinstance(cell, float) else str(cell)


def _named(names: list[str], sheet: int | str) -> str:
    if str(sheet) in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(unknown("sheet", str(sheet), names), "sheet")


def _only_table(book: CalamineWorkbook) -> str:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ] or book.sheet_names
    if len(names) == 1:
        return names[0]
    tables = [
        name
        for name in names
        if _has_numbers(book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=SAMPLE_ROWS[1]))
    ]
    if len(tables) > 1:
        raise InputError(
            f"the sheets {listed([quoted(name) for name in tables])} hold numbers; choose a `sheet`"
        )
    return (tables or names)[0]


def _has_numbers(cells: Cells) -> bool:
    rows = sum(any(kind_of(str(cell).strip()) is Cell.NUMBER for cell in row) for row in cells)
    return rows >= LEAST_NUMERIC_ROWS
