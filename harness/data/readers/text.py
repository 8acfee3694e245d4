"""Tables as text: CSV, TSV, columns parted by spaces, ARFF and TSPLIB's points."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
from pydantic import Field

from harness.data.dataset import Dataset
from harness.data.memory import require_bytes
from harness.data.numerals import NUMERIC, SPREADSHEET_ERROR, Cell, kind_of
from harness.data.readers import grid
from harness.data.readers.streams import OBJECT_EXPANSION, Row, decoded, is_compressed, opened, text_lines
from harness.data.tables import ColumnKind, Table, as_table
from harness.data.wording import counted, quoted
from harness.errors import InputError

ONE_DELIMITER = r'^([^"\n]|tab|\\t|whitespace)$'
Delimiter = Annotated[
    str | None, Field(pattern=ONE_DELIMITER, description="Between cells: a character, tab or whitespace.")
]
Encoding = Annotated[str | None, Field(description="The text's encoding, such as cp1251.")]
Comments = Annotated[bool | None, Field(description="Whether lines that begin with # or % are comments.")]
Line = tuple[int, str]

WHITESPACE = " "
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE}
COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR}\s*([,;|\t ]|$))(#+|%+|```)")
EXCEL_HINT = re.compile(r'"?sep=(.)"?\n?')
BLANK = re.compile(r'(?!""$)[\s,;|"\x1a]*')  # a lone "" is how an empty cell of one column is written
COMMENT_MARK = re.compile(r"^\s*(#+(?![,;|\t])|%+\s)")
OPEN_QUOTE = re.compile(r'(^|[,;|\s])"[^"]*$')
PADDING = re.compile(r"^ |  |\t| $")
SNIFFED_LETTERS = 2000  # of each line
SNIFFED_LINES = 50
OPENING_BYTES, OPENING_LINES = 2**19, 200  # the start of a long file ends at either, and shows its outline
LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES = 2**21, 2**27
BLOCK_ROWS = 1000  # however long the lines are, since Arrow pays for each column of each block
LINE_BYTES, LINE_COPIES = 150, 5  # a numbered line as Python objects, and its text as it passes to Arrow


@dataclass(frozen=True)
class Text:
    """A file's lines that are not blank, with the comments apart."""

    lines: list[Line]
    comments: list[Line]
    delimiter: str
    notes: list[str]


def read_text(
    path: Path,
    *,
    delimiter: Delimiter = None,
    decimal: grid.Decimal = None,
    header: grid.Header = None,
    row_names: grid.RowNames = None,
    skip: grid.Skip = 0,
    footer: grid.Footer = None,
    comments: Comments = None,
    encoding: Encoding = None,
) -> Table:
    """A table as text. Each key that is left out is inferred from the file, or asked for."""
    import pyarrow as pa

    def read(text: Text, bulk: grid.Bulk | None = None) -> Table:
        rows = list(_rows(iter(text.lines), text.delimiter))
        bare = [Row(at, _split(COMMENT_MARK.sub("", line), text.delimiter)) for at, line in text.comments]
        found = grid.Grid(rows, "line", text.notes, text.delimiter, bare, bulk)
        table = grid.tabulate(found, header, row_names, decimal, footer)
        if comments is None and table.content(0) is not ColumnKind.NUMBERS:
            _require_true_comments(text.comments, table.data.cols, text.delimiter)
        return table

    def scan(contents: bytes) -> Text:
        breaks = contents.count(b"\n") or contents.count(b"\r")
        require_bytes(LINE_BYTES * breaks + LINE_COPIES * len(contents), "reading so many lines one by one")
        return _scanned(decoded(contents, encoding), skip, comments is not False, delimiter, decimal)

    # Three ways, the quickest first. Only the last refuses a file, since it sees every line.
    with opened(path) as stream, suppress(ValueError):
        lines = stream.readlines(OPENING_BYTES) + list(islice(stream, 2 * grid.FEWEST_SAMPLED))
        start = lines[:OPENING_LINES]
        if stream.read(1) and not footer:  # Arrow splits all that follows the start, unseen
            rest = stream if is_compressed(path) else pa.OSFile(str(path))  # Arrow's own file is quicker
            rest.seek(sum(map(len, start)))
            text = scan(b"".join(start))
            if text.lines and text.lines[-1][0] == len(start):  # else Arrow's rows would be misnumbered
                columns = _without_blank_end(_split_by_arrow(rest, text, encoding or "utf8")).columns
                return read(text, grid.Bulk(len(start) + 1 + np.arange(len(columns[0])), columns))
    with opened(path) as stream:  # anew, since Arrow reads ahead in a thread of its own
        text = scan(stream.read())
    ending = grid.MOST_SAMPLED + (footer or 0)
    with suppress(ValueError):
        if middle := text.lines[OPENING_LINES:-ending]:  # Arrow splits these, free of comments and footnotes
            ends = replace(text, lines=text.lines[:OPENING_LINES] + text.lines[-ending:])
            columns = _split_by_arrow(io.BytesIO("".join(line for _, line in middle).encode()), ends).columns
            return read(ends, grid.Bulk(np.array([number for number, _ in middle]), columns))
    return read(text)


def read_rows(path: Path) -> list[Row]:
    """Return a short table's cells as they are written, without blank lines and comments."""
    text = _scanned(text_lines(path, expansion=OBJECT_EXPANSION), 0, True, None, None)
    return list(_rows(iter(text.lines), text.delimiter))


def _scanned(
    file: io.TextIOWrapper, skip: int, has_comments: bool, delimiter: Delimiter, decimal: grid.Decimal
) -> Text:
    comments: list[Line] = []
    lines = list(_significant(islice(enumerate(file, 1), skip, None), has_comments, comments))
    hint = EXCEL_HINT.fullmatch(lines[0][1]) if lines and lines[0][0] == 1 else None
    stated = DELIMITER_NAMES.get(delimiter or "", delimiter) or (hint and hint[1])
    delimiter = stated or _likeliest_delimiter([line for _, line in lines[:SNIFFED_LINES]], decimal)
    notes = [] if file.encoding.startswith(("utf", "ascii")) else [f"read as {file.encoding}"]
    notes += [f"{counted(len(comments), 'comment line')} skipped"] * bool(comments)
    return Text(lines[bool(hint) :], comments, delimiter, notes)


def _split_by_arrow(rest: IO[bytes], text: Text, encoding: str = "utf8") -> Any:
    """Return a table of lines like those of the `text`. Raise ValueError unless all are as wide."""
    import pyarrow as pa
    import pyarrow.csv

    _, typical = text.lines[len(text.lines) // 2]
    names = list(map(str, range(len(_split(typical, text.delimiter)))))
    if text.delimiter == WHITESPACE and any(PADDING.search(line) for _, line in text.lines):
        rest = io.BytesIO(b"".join(b" ".join(line.split()) + b"\n" for line in rest.read().splitlines()))
    block = int(np.clip(BLOCK_ROWS * len(typical), LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES))
    is_native = isinstance(rest, pa.NativeFile) and encoding == "utf8"  # Arrow reads it without Python
    return pa.csv.read_csv(
        rest,
        pa.csv.ReadOptions(use_threads=is_native, block_size=block, column_names=names, encoding=encoding),
        pa.csv.ParseOptions(delimiter=text.delimiter, ignore_empty_lines=False),
        pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )


def _without_blank_end(table: Any) -> Any:
    columns = table.columns
    for end in range(len(table), max(len(table) - grid.FEWEST_SAMPLED, 0), -1):
        if len(columns) == 1 or any(column[end - 1].as_py() for column in columns):
            return table[:end]
    raise ValueError("many rows at the end are blank")


def _significant(lines: Iterable[Line], has_comments: bool, comments: list[Line]) -> Iterator[Line]:
    """Leave out rows of bare separators, and move comments to the list, unless within a quoted cell."""
    is_quoted = False
    for number, line in lines:
        if not is_quoted and has_comments and COMMENT.match(line):
            comments.append((number, line))
        elif is_quoted or not BLANK.fullmatch(line):
            yield number, line
            if '"' in line and line.count('"') % 2:
                is_quoted = not is_quoted and bool(OPEN_QUOTE.search(line.replace('""', "")))


def _split(line: str, delimiter: str, following: Iterable[str] = ()) -> list[str]:
    """Return a line's cells. A quoted cell may run on into the `following` lines."""
    if '"' not in line and delimiter != WHITESPACE:
        return list(map(str.strip, line.split(delimiter)))
    lines: Iterable[str] = chain([line], following)
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return list(map(str.strip, next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))))


def _likeliest_delimiter(lines: Sequence[str], decimal: grid.Decimal) -> str:
    """Return the delimiter that gives most lines one width and a number; the first listed on a tie.

    Whitespace goes before the comma only where it gives nothing but numbers, as in `1,5 2,5`.
    """
    lines = [line for line in lines if re.search(r"\d", line)]

    def agreement(delimiter: str, only_numbers: bool = False) -> int:
        widths: Counter[int] = Counter()
        for line in lines:
            cells = _split(line[:SNIFFED_LETTERS], delimiter)
            is_cut = len(line) > SNIFFED_LETTERS
            numbers = (kind_of(cell) is Cell.NUMBER for cell in cells[: -1 if is_cut else None])
            if len(cells) < 2:
                continue
            if (next(numbers) or len(cells) > 2) and all(numbers) if only_numbers else any(numbers):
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


def _rows(lines: Iterator[Line], delimiter: str) -> Iterator[Row]:
    held, following = 0, chain((line for _, line in lines), ["\n\0"])
    for number, line in lines:
        try:
            cells = _split(line, delimiter, following)
        except csv.Error as error:
            raise InputError(f"line {number}: {error}; is a quotation mark not closed?") from None
        if '"' in line and any(_swallows_rows(cell, delimiter) for cell in cells if "\n" in cell):
            raise InputError(f"line {number}: a quotation mark is not closed where its cell ends")
        held += len(cells) + 1
        require_bytes(grid.CELL_BYTES * held, "reading so many cells line by line")
        yield Row(number, cells)


def _swallows_rows(cell: str, delimiter: str) -> bool:
    """Return whether a cell of several lines runs to the end of the file, or holds a row of numbers."""
    pieces = cell.split("\n")[0].split(delimiter)[1:] if delimiter != WHITESPACE else []
    return "\0" in cell or any(kind_of(piece) is Cell.NUMBER for piece in pieces)


def _require_true_comments(comments: Sequence[Line], width: int, delimiter: str) -> None:
    """Where rows have names, a line such as `#7,1.5,2.5` may be data."""
    for number, line in comments:
        cells = _split(line, delimiter)
        fits = len(cells) == width and any(kind_of(cell) in NUMERIC for cell in cells[1:])
        if fits and not re.match(r"\s*[#%]+\s", line):
            cure = "say `comments: true` or `comments: false`"
            raise InputError(f"line {number} could be a comment or the row {quoted(cells[0])}; {cure}")


def read_arff(path: Path, *, encoding: Encoding = None) -> Table:
    """Weka's ARFF, with dense rows. Only numeric attributes are measurements."""
    import pandas as pd
    from scipy.io.arff import loadarff

    numbered = enumerate(map(str.strip, text_lines(path, encoding, OBJECT_EXPANSION)), 1)
    lines = [(number, line) for number, line in numbered if line[:1] not in ("", "%")]
    start = next((at + 1 for at, (_, line) in enumerate(lines) if line[:5].lower() == "@data"), 0)
    if not start:
        raise InputError("it has no line `@data`; if it is not ARFF, name its `format`")
    # SciPy gets the declarations alone: it fails on strings and quoted values, and drops surplus ones.
    declarations = "".join(re.sub(r"(?i)\sstring$", " {text}", line) + "\n" for _, line in lines[:start])
    attributes = loadarff(io.StringIO(declarations))[1]
    rows = []
    for number, line in lines[start:]:
        delimiter, quote = "," if "," in line else "\t", next((mark for mark in line if mark in "'\""), "'")
        reader = csv.reader(
            [line], delimiter=delimiter, quotechar=quote, escapechar="\\", skipinitialspace=True
        )
        rows.append([None if cell == "?" else cell for cell in map(str.strip, next(reader))])
        if line[0] == "{" or len(rows[-1]) != len(attributes.names()):
            cure = "correct it; save a file of sparse or weighted rows as CSV"
            raise InputError(f"line {number} does not list one value for each attribute; {cure}")
    frame = pd.DataFrame(rows, columns=attributes.names())
    frame = frame.astype({name: "category" for name in frame if attributes[name][0] != "numeric"})
    return replace(as_table(frame), place=lambda row: f"line {lines[start + row][0]}")


def read_tsplib(path: Path, *, encoding: Encoding = None) -> Dataset:
    """The points of a TSPLIB file, from its coordinates or else its display data."""
    text = text_lines(path, encoding, OBJECT_EXPANSION).read()
    keys = dict(re.findall(r"(?m)^[ \t]*([A-Z_]+)[ \t]*:[ \t]*(\S+)", text))
    section = re.search(r"(?:NODE_COORD|DISPLAY_DATA)_SECTION[ \t:]*\n((?:(?![ \t]*[A-Z]).*\n?)*+)", text)
    if section is None or not section[1].strip():
        raise InputError("it has no NODE_COORD_SECTION; only points are read, not distances")
    lines = section[1].strip().split("\n")
    if keys.get("DIMENSION", str(len(lines))) != str(len(lines)):
        raise InputError(f"its DIMENSION is {quoted(keys['DIMENSION'])}, but it lists {len(lines)} nodes")
    try:
        nodes = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError as error:
        raise InputError(f"each node must be `number x y` or `number x y z`: {error!s:.80}") from None
    notes = ("latitudes and longitudes taken as plane coordinates",) * (keys.get("EDGE_WEIGHT_TYPE") == "GEO")
    return Dataset(nodes[:, 1:], row_names=tuple(f"{number:.0f}" for number in nodes[:, 0]), notes=notes)
