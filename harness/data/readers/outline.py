"""Where a table's header and data begin, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.data.numerals import Cell, kind_of
from harness.errors import InputError

Row = Sequence[str]
NUMERIC = (Cell.NUMBER, Cell.GARBLED, Cell.TRUTH)
MEASUREMENT = re.compile(r"\W*\d[\d.,]*\s*\D*|.*\s\d[\d.,]*")  # "12 kg", "ca. 5": data, though no number
NO_UNIT = ("", "-")
YEARS = range(1800, 2200)
LEAST_SCALE_POINT = 100  # evenly spaced numbers from here up look like years or wavelengths


@dataclass(frozen=True)
class Outline:
    """The positions of the header, if there is one, and of the first row of data."""

    header: int | None
    start: int


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of cells among the rows with a number; the larger on a tie."""
    widths = Counter(len(row) for row in rows if any(kind_of(cell) in NUMERIC for cell in row))
    widths = widths or Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def find_outline(rows: Sequence[Row], width: int, header: bool | None) -> Outline:
    """Rows above the header are titles. Every row below it is data, but for a row of units."""
    rows = [[""] * (len(row) == width - 1 and _is_names(row)) + list(row) for row in rows]
    kinds = [[kind_of(cell) for cell in row[:width]] + [Cell.EMPTY] * (width - len(row)) for row in rows]
    numeric = _numeric_columns(kinds)
    words = [sum(row[at] is Cell.TEXT for at in numeric) for row in kinds]
    numbers = [sum(row[at] in NUMERIC for at in numeric) for row in kinds]
    first = next((at for at, count in enumerate(numbers) if 2 * count > len(numeric) and not words[at]), None)
    if first is None:
        first = next((at for at, count in enumerate(numbers) if count > words[at]), len(rows))
    named = [
        at
        for at in range(first)
        if words[at] > numbers[at] and 2 * (words[at] + numbers[at]) >= len(numeric)
        if len(rows[at]) > 1 or width == 1
    ]
    if named and header is not False:
        return _among(named, rows, numeric)
    start = next((at for at in range(first) if not _is_title(rows[at], kinds[at])), first) % len(rows)
    if header is None and numeric:
        header = _numbers_are_names(rows[start:], numeric)
    return Outline(start, start + 1) if header else Outline(None, start)


def _is_names(row: Row) -> bool:
    return all(kind_of(cell) is not Cell.NUMBER for cell in row)


def _is_title(row: Row, kinds: Sequence[Cell]) -> bool:
    """A title is one cell of words, or a short row that begins with words."""
    filled = [kind for kind in kinds if kind is not Cell.EMPTY]
    return filled[:1] == [Cell.TEXT] and len(kinds) > 1 and (len(filled) == 1 or len(row) < len(kinds))


def _numeric_columns(kinds: Sequence[Sequence[Cell]]) -> list[int]:
    """Return the columns with no more words than numbers, among the rows that are richest in numbers."""
    counts = [sum(kind in NUMERIC for kind in row) for row in kinds]
    most = max(counts)
    body = [row for row, count in zip(kinds, counts, strict=True) if 2 * count > most]
    columns = [Counter(column) for column in zip(*body, strict=True)]
    return [
        at
        for at, seen in enumerate(columns)
        if sum(seen[kind] for kind in NUMERIC) >= max(1, seen[Cell.TEXT])
    ]


def _among(named: list[int], rows: Sequence[Row], numeric: list[int]) -> Outline:
    """Of the last two rows of words, the header is the one with more distinct names: not groups or units."""
    header = named[-1]
    if header - 1 in named and len(set(filter(None, rows[header - 1]))) >= len(
        set(filter(None, rows[header]))
    ):
        header -= 1
    has_units = header + 1 < len(rows) and _is_units(rows[header + 1], numeric)
    return Outline(header, header + 1 + has_units)


def _is_units(row: Row, numeric: list[int]) -> bool:
    """Units are words or dashes above several numeric columns; dashes alone after a row's name are data."""
    cells = [row[at] for at in numeric if at < len(row) and row[at] not in NO_UNIT]
    are_words = all(kind_of(cell) is Cell.TEXT and not MEASUREMENT.fullmatch(cell) for cell in cells)
    return len(numeric) > 1 and are_words and (bool(cells) or all(cell in NO_UNIT for cell in row))


def _numbers_are_names(rows: Sequence[Row], numeric: list[int]) -> bool:
    """Decide whether a first row of numbers is a header, as pandas' 0, 1, 2 and years are."""
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
    if not rest or numeric[-1] >= len(first):
        return False
    has_corner = not first[0] and len(first) > 1 and all(row[0] for row in rest)
    numeric = [at for at in numeric if at or not has_corner]
    names, below = _integers([first[at] for at in numeric]), _integers([rest[0][at] for at in numeric])
    if has_corner and (0 not in _numeric_columns([[kind_of(row[0])] for row in rest]) or _is_even(names)):
        return True
    if not _is_even(names) or (len(names) > 2 and _is_even(below)):
        return False
    are_fractions = not any(_integers([row[at]]) for row in rest for at in numeric)
    counts = names == list(range(len(names)))
    if counts and are_fractions and len(names) > 1:
        return True
    is_scale = len(names) > 2 and (names[0] >= LEAST_SCALE_POINT or are_fractions)
    are_years = len(names) > 1 and all(name in YEARS for name in names)
    if is_scale or are_years or (counts and (len(names) > 1 or are_fractions)):
        shown = ", ".join(map(str, names[:4])) + ", ..." * (len(names) > 4)
        raise InputError(
            f"the first row ({shown}) could be column names or data; say `header: true` or `header: false`"
        )
    return False


def _integers(cells: Row) -> list[int]:
    """Return the cells' values if all are written as integers."""
    return [int(cell) for cell in cells] if all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells) else []


def _is_even(values: list[int]) -> bool:
    steps = {after - before for before, after in pairwise(values)}
    return bool(values) and len(steps) <= 1 and 0 not in steps
