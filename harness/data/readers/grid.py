"""From rows of written cells, in a text file or a sheet, to a Table."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from harness.arrays import Array
from harness.data.memory import require_room
from harness.data.numerals import Cell, Decimal, Texts, decimal_mark, kind_of, parse
from harness.data.readers.outline import NUMERIC, find_outline, usual_width
from harness.data.tables import Table
from harness.data.wording import counted, listed, quoted
from harness.errors import InputError

Header = Annotated[bool | None, Field(description="Whether the table has a row of column names.")]
RowNames = Annotated[bool | None, Field(description="Whether the first column names the rows.")]
Mark = Annotated[Decimal | None, Field(description="The decimal mark.")]
Skip = Annotated[int, Field(ge=0, description="Ignore this many lines at the top.")]
Footer = Annotated[int | None, Field(ge=0, description="Ignore this many rows at the end, such as totals.")]

ROWS = pa.list_(pa.string())
SAMPLE_CELLS = 20_000
SAMPLE_ROWS = (8, 100)  # the fewest and the most rows that decide a table's outline
BLOCK_CELLS = 2**18
SUMMARY = re.compile(r"(?i)(grand |sub)?(totals?|totale|sums?|summe|gesamt|somme|means?|average|avg)\W*")
LEAST_SUMMED = 6  # in a shorter table a row may be the sum of the others by chance
SUM_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows that are not blank, as an Arrow array of lists of strings, and the line or row number of each.

    `comments` are the cells of the comment just above each of the first rows, which may be a header.
    """

    rows: Any
    numbers: Array
    unit: str
    notes: tuple[str, ...]
    delimiter: str = ""
    comments: Mapping[int, list[str]] = field(default_factory=dict)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def cells(self, row: int) -> list[str]:
        return [cell.strip() for cell in self.rows[row].as_py()]

    def between(self, start: int, stop: int) -> "Grid":
        return replace(self, rows=self.rows[start:stop], numbers=self.numbers[start:stop])

    def skipped(self, rows: Sequence[int]) -> list[str]:
        shown = [f"{self.place(row)} ({quoted(' '.join(filter(None, self.cells(row))))})" for row in rows]
        return [f"{listed(shown)} skipped"] if shown else []


def sample_size(width: int) -> int:
    return int(np.clip(SAMPLE_CELLS // max(1, width), *SAMPLE_ROWS))


def tabulate(
    grid: Grid,
    *,
    header: bool | None,
    row_names: bool | None,
    decimal: Decimal | None,
    footer: int | None,
) -> Table:
    """Find the header and the data among titles and footnotes, and read every cell."""
    if len(grid.numbers) <= (footer or 0):
        raise InputError("there are no rows of data")
    size = min(len(grid.numbers), sample_size(pc.max(pc.list_value_length(grid.rows)).as_py()))
    sample = [grid.cells(row) for row in range(size)]
    width = usual_width(sample)
    outline = find_outline(sample, grid.numbers[:size].tolist(), width, header)
    stop = _end_of_data(grid, outline.start, width) if footer is None else len(grid.numbers) - footer
    body = grid.between(outline.start, max(stop, outline.start))
    if not len(body.numbers):
        raise InputError("there are no rows of data")
    _require_width(body, width)
    require_room(len(body.numbers), width)
    mark = decimal or decimal_mark(_blocks(body, width), comma_is_likely=grid.delimiter == ";")
    outside = [row for row in range(outline.start) if row != outline.header]
    notes = [*grid.notes, *grid.skipped([*outside, *range(stop, len(grid.numbers))])]
    names = (
        _commented_names(body, width, header)
        if outline.header is None
        else _names(grid, outline.header, body, width, row_names)
    )
    notes += ["decimal commas"] * (mark == ",") + ["no header"] * (not names)
    if width == 1 and (gaps := np.flatnonzero(np.diff(body.numbers) > 1)).size:
        notes.append(f"no value below {listed([body.place(int(row)) for row in gaps])}")
    table = _parsed(body, names, width, mark, tuple(notes))
    table = replace(table, has_row_names=row_names)
    return table if footer is not None else _without_totals(table, body)


def _commented_names(body: Grid, width: int, header: bool | None) -> tuple[str, ...]:
    """Return the words of a comment just above the data, if there is one for each column."""
    cells = body.comments.get(int(body.numbers[0]), [])
    is_header = len(cells) == width and all(kind_of(cell) not in NUMERIC for cell in cells)
    return tuple(cells) if is_header and header is None else ()


def _names(grid: Grid, header: int, body: Grid, width: int, row_names: bool | None) -> tuple[str, ...]:
    cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in grid.cells(header)]
    cure = "check `delimiter` and `skip`"
    if len(cells) == width - 1:
        if set(_column(body, width - 1).to_pylist()) == {""}:
            cells = [*cells, ""]
        elif row_names or (row_names is None and _has_names_as_in_r(body)):
            cells = ["", *cells]
        cure = "say `row_names: true` if the first names the rows, `skip` to pass over a title"
        cure += ', or `decimal: ","` if the commas are decimal marks' * (grid.delimiter == ",")
    if len(cells) < width or any(cells[width:]):
        names, columns = counted(len(cells), "column name"), counted(width, "column")
        raise InputError(f"{grid.place(header)} has {names}, but the data has {columns}; {cure}")
    return tuple(cells[:width])


def _has_names_as_in_r(body: Grid) -> bool:
    """R's `write.table` gives no name to the row names, which are words or 1, 2, ..., and uses no commas."""
    names = _column(body, 0).to_pylist()
    are_counted = names == [str(number) for number in range(1, len(names) + 1)]
    return body.delimiter != "," and (are_counted or kind_of(names[0]) is Cell.TEXT)


def _column(body: Grid, position: int) -> Texts:
    return pc.utf8_trim_whitespace(pc.list_element(body.rows, position))


def _end_of_data(grid: Grid, start: int, width: int) -> int:
    """Footnotes are last rows of words in one cell, which are short or follow a blank row."""
    stop = len(grid.numbers)
    for row in range(stop - 1, max(start, stop - SAMPLE_ROWS[1]), -1):
        cells = grid.cells(row)
        filled = list(filter(None, cells))
        if width == 1 or len(filled) != 1 or kind_of(filled[0]) is not Cell.TEXT:
            break
        if len(cells) == 1 or grid.numbers[row] > grid.numbers[row - 1] + 1:
            stop = row
    return stop


def _require_width(body: Grid, width: int) -> None:
    lengths = pc.list_value_length(body.rows).to_numpy()
    for row in np.flatnonzero(lengths != width):
        if lengths[row] < width or any(body.cells(int(row))[width:]):
            cells = counted(int(lengths[row]), "cell")
            cure = "correct it, or check the `delimiter`" + (" and `skip`" if row == 0 else "")
            cure += "; a name with a space needs quotes" * bool(
                body.delimiter == " " and lengths[row] > width
            )
            raise InputError(f"{body.place(int(row))} has {cells}, but most have {width}; {cure}")


def _blocks(body: Grid, width: int) -> Iterator[Texts]:
    step = max(1, BLOCK_CELLS // width)
    for start in range(0, len(body.numbers), step):
        for rows in body.rows[start : start + step].chunks:
            cells = rows.flatten()
            cells = cells if len(cells) == len(rows) * width else pc.list_slice(rows, 0, width).flatten()
            yield pc.utf8_trim_whitespace(cells)


def _parsed(body: Grid, names: tuple[str, ...], width: int, mark: Decimal, notes: tuple[str, ...]) -> Table:
    """Columns that begin with a number are parsed apart from the others: they seldom need the slow way."""
    shape = (len(body.numbers), width)
    values, kinds = np.empty(shape), np.empty(shape, np.uint8)
    is_plain = np.array([kind_of(cell) is Cell.NUMBER for cell in body.cells(0)[:width]])
    start = 0
    for cells in _blocks(body, width):
        count = len(cells) // width
        for group in (is_plain, ~is_plain):
            where = (slice(start, start + count), slice(None) if group.all() else group)
            found = parse(cells if group.all() else cells.filter(np.tile(group, count)), mark)
            values[where], kinds[where] = (part.reshape(count, int(group.sum())) for part in found)
        start += count
    is_named = np.array([bool(name) for name in names] or [False] * width)
    kept = np.flatnonzero(is_named | (kinds != Cell.EMPTY).any(axis=0))
    if len(kept) < width:
        values, kinds, names = values[:, kept], kinds[:, kept], tuple(names[at] for at in kept if names)
    return Table(
        values, kinds, names, lambda at: _column(body, int(kept[at])).to_pylist(), body.place, notes=notes
    )


def _without_totals(table: Table, body: Grid) -> Table:
    """Drop a last row that is called a total and is one. Refuse one that is only called so, or only is so."""
    last, numeric = len(table.values) - 1, table.is_numeric()
    label = next(filter(SUMMARY.fullmatch, body.cells(last)), None)
    given = numeric & np.isfinite(table.values[last]) & (table.values[last] != 0)
    with np.errstate(all="ignore"):
        sums = table.values[:last].sum(axis=0, where=np.isfinite(table.values[:last]))[given]
    is_sum = np.isclose(sums, table.values[last, given], rtol=SUM_ROUNDING, atol=0)
    if label and is_sum.any() and table.kinds is not None:
        note = f"the totals in {table.place(last)} left out"
        shorter = replace(
            table, values=table.values[:last], kinds=table.kinds[:last], notes=(*table.notes, note)
        )
        return replace(shorter, texts=lambda position: table.texts(position)[:last])
    is_class = label is not None and any(label in body.cells(row) for row in range(max(0, last - 100), last))
    if (label and not is_class) or (last >= LEAST_SUMMED and is_sum.sum() > 1 and is_sum.all()):
        sign = f"is called {quoted(label)}" if label else "holds the sums of the rows above"
        cure = "say `footer: 1` to leave it out or `footer: 0` to use it"
        raise InputError(f"{table.place(last)} {sign}; {cure}")
    return table
