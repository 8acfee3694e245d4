"""CSV, TSV and whitespace tables."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from harness.data.numerals import SPREADSHEET_ERROR, Cell, Decimal, kind_of
from harness.data.readers.grid import ROWS, Footer, Grid, Header, Mark, RowNames, Skip, sample_size, tabulate
from harness.data.readers.outline import NUMERIC
from harness.data.readers.streams import text_lines
from harness.data.tables import Table
from harness.data.wording import counted, quoted
from harness.errors import InputError

Delimiter = Annotated[
    str | None,
    Field(
        pattern=r'^([^"\n]|tab|\\t|whitespace)$', description="Between cells: a character, tab or whitespace."
    ),
]
Encoding = Annotated[str | None, Field(description="The text's encoding, such as cp1251.")]
Comments = Annotated[bool | None, Field(description="Whether lines that begin with # or % are comments.")]
Line = tuple[int, str]

WHITESPACE = " "
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE}
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR}\s*([,;|\t ]|$))(#+|%+|```)")
EXCEL_HINT = re.compile(r'"?sep=(.)"?\n?')
BLANK = re.compile(r'(?!""$)[\s,;|"\x1a]*')  # a lone "" is how an empty cell of one column is written
BLOCK_LETTERS = 2**22
SNIFFED_LETTERS = 2000  # of each line
SNIFFED_LINES = 50


@dataclass
class _Remarks:
    """What was set aside on the way through the lines."""

    comments: list[Line] = field(default_factory=list)
    delimiter: str | None = None


def read_text(
    path: Path,
    *,
    delimiter: Delimiter = None,
    decimal: Mark = None,
    header: Header = None,
    row_names: RowNames = None,
    skip: Skip = 0,
    footer: Footer = None,
    comments: Comments = None,
    encoding: Encoding = None,
) -> Table:
    """A table as text. Each key that is left out is inferred from the file, or asked for."""
    remarks = _Remarks()
    with text_lines(path, encoding) as text:
        try:
            lines = _significant(islice(enumerate(text, 1), skip, None), comments is not False, remarks)
            opening = list(islice(lines, SNIFFED_LINES))
            stated = DELIMITER_NAMES.get(delimiter or "", delimiter) or remarks.delimiter
            between = stated or _likeliest_delimiter([line for _, line in opening], decimal)
            rows, numbers = _records(chain(opening, lines), between)
        except UnicodeError as error:
            raise InputError(f"it is not {text.encoding} text; name its `encoding`", "encoding") from error
        notes = [] if text.encoding.startswith(("utf", "ascii")) else [f"read as {text.encoding}"]
    notes += [f"{counted(len(remarks.comments), 'comment line')} skipped"] * bool(remarks.comments)
    above = {number + 1: _comment_cells(line, between) for number, line in remarks.comments[:SNIFFED_LINES]}
    grid = Grid(rows, np.array(numbers), "line", tuple(notes), between, above)
    table = tabulate(grid, header=header, row_names=row_names, decimal=decimal, footer=footer)
    if comments is None:
        _require_true_comments(remarks.comments, table, between)
    return table


def _significant(lines: Iterable[Line], comments: bool, remarks: _Remarks) -> Iterator[Line]:
    """Leave out comments, Excel's `sep=` line and rows of bare separators, unless within a quoted cell."""
    is_quoted = False
    for number, line in lines:
        if is_quoted or line[0].isdigit():
            yield number, line
        elif number == 1 and (hint := EXCEL_HINT.fullmatch(line)):
            remarks.delimiter = hint[1]
            continue
        elif comments and COMMENT.match(line):
            remarks.comments.append((number, line))
            continue
        elif BLANK.fullmatch(line):
            continue
        else:
            yield number, line
        if '"' in line and line.count('"') % 2:
            is_quoted = not is_quoted and re.search(r'(^|[,;|\s])"[^"]*$', line.replace('""', "")) is not None


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_reader([line], delimiter), [])]


def _likeliest_delimiter(lines: Sequence[str], decimal: Decimal | None) -> str:
    """Return the delimiter that gives most lines one width and a number; the first listed on a tie.

    Whitespace goes before the comma only where it gives nothing but numbers, as in `1,5 2,5`.
    """
    lines = [
        line for line in lines[: sample_size(len(lines[-1]) // 8 if lines else 1)] if re.search(r"\d", line)
    ]

    def agreement(delimiter: str, only_numbers: bool = False) -> int:
        widths: Counter[int] = Counter()
        for line in lines:
            cells = _split(line[:SNIFFED_LETTERS], delimiter)
            is_cut = len(line) > SNIFFED_LETTERS
            numbers = [kind_of(cell) is Cell.NUMBER for cell in cells[: -1 if is_cut else None]]
            fits = all(numbers[1:]) and sum(numbers) > 1 if only_numbers else any(numbers)
            if len(cells) > 1 and fits:
                widths[0 if is_cut else len(cells)] += 1
        return max(widths.values(), default=0)

    candidates = [("\t", agreement("\t")), (WHITESPACE, agreement(WHITESPACE, only_numbers=True))]
    candidates += [(mark, agreement(mark)) for mark in (";", "|", ",", WHITESPACE) if mark != decimal]
    delimiter, score = max(candidates, key=lambda candidate: candidate[1])
    if 2 * score > len(lines):
        return delimiter
    present = [
        mark for mark in "\t;|," if mark != decimal and 2 * sum(mark in line for line in lines) >= len(lines)
    ]
    return present[0] if lines and present else delimiter if score else "," if decimal != "," else ";"


def _records(lines: Iterator[Line], delimiter: str) -> tuple[Any, list[int]]:
    """Split lines into cells, a block at a time: by Arrow, or by the csv module where there are quotes."""
    chunks, numbers = [], []
    while block := _block(lines):
        if any('"' in line for _, line in block):
            rows = list(_quoted_records(block, lines, delimiter))
            chunks.append(pa.array([cells for _, cells in rows], ROWS))
            numbers += [number for number, _ in rows]
            continue
        texts = pa.array([line for _, line in block], pa.string())
        if delimiter == WHITESPACE:
            chunks.append(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts)))
        else:
            chunks.append(pc.split_pattern(texts, delimiter))
        numbers += [number for number, _ in block]
    return pa.chunked_array(chunks, ROWS), numbers


def _block(lines: Iterator[Line]) -> list[Line]:
    block, letters = [], 0
    for entry in lines:
        block.append(entry)
        letters += len(entry[1])
        if letters > BLOCK_LETTERS:
            break
    return block


def _quoted_records(
    block: list[Line], rest: Iterator[Line], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Read the block's records; the last may run on into the `rest` of the lines."""
    reader = _reader((line for _, line in chain(block, rest, [(0, "\n")])), delimiter)
    while reader.line_num < len(block):
        number, before = block[reader.line_num][0], reader.line_num
        try:
            cells = next(reader)
        except csv.Error:
            cells = ["\n\n"]
        spanned = [cell for cell in cells if "\n" in cell] if reader.line_num > before + 1 else []
        if cells == ["\n\n"] or any(_swallows_rows(cell, delimiter) for cell in spanned):
            raise InputError(f"line {number}: a quotation mark is not closed where its cell ends")
        yield number, cells


def _swallows_rows(cell: str, delimiter: str) -> bool:
    """Return whether a cell of several lines runs to the end of the file, or holds a row of numbers."""
    pieces = cell.split("\n")[0].split(delimiter)[1:]
    return cell.endswith("\n\n") or (
        delimiter != WHITESPACE and any(kind_of(p) is Cell.NUMBER for p in pieces)
    )


def _comment_cells(line: str, delimiter: str) -> list[str]:
    bare = re.sub(r"^\s*(#+(?![,;|\t])|%+\s)", "", line[: csv.field_size_limit()])
    return _split(bare, delimiter)


def _require_true_comments(comments: Sequence[Line], table: Table, delimiter: str) -> None:
    """Where rows have names, a line such as `#7,1.5,2.5` may be data."""
    if table.is_numeric()[0]:
        return
    for number, line in comments:
        cells = _split(line[: csv.field_size_limit()], delimiter)
        fits = len(cells) == table.values.shape[1] and any(kind_of(cell) in NUMERIC for cell in cells[1:])
        if fits and not re.match(r"\s*[#%]+\s", line):
            cure = "say `comments: true` or `comments: false`"
            raise InputError(f"line {number} could be a comment or the row {quoted(cells[0])}; {cure}")
