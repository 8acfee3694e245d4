"""Where a table's header and data begin, judged from its first rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.data.numerals import Cell, kind_of
from harness.errors import InputError

Row = Sequence[str]
NUMERIC = (Cell.NUMBER, Cell.GARBLED, Cell.TRUTH)
MEASUREMENT = re.compile(
    r"\W*\d[\d.,]*(?![\d.,]*/)\D*|.*\s\d[\d.,]*"
)  # "12 kg", "ca. 5": data, though no number
NO_UNIT = ("", "-")
FIRST_YEAR, LAST_YEAR = 1800, 2200
FINE_STEP = 0.1  # numbers that rise evenly by at most this share of the first look like wavelengths
LONG_RUN = 8  # so many numbers are seldom in order by chance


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


def find_outline(rows: Sequence[Row], lines: Sequence[int], width: int, header: bool | None) -> Outline:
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
        if words[at] > numbers[at] and 2 * sum(bool(cell) for cell in _at(rows[at], numeric)) >= len(numeric)
        if len(rows[at]) > 1 or width == 1
    ]
    if named and header is not False:
        return _among([at for at in named if lines[named[-1]] - lines[at] <= 1], rows, numeric)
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
    """Of two adjacent rows of words, the header is the one with more distinct names: not groups or units."""
    header = named[-1]
    if header - 1 in named and len(set(filter(None, rows[header - 1]))) >= len(
        set(filter(None, rows[header]))
    ):
        header -= 1
    has_units = header + 1 < len(rows) and _is_units(rows[header + 1], numeric)
    return Outline(header, header + 1 + has_units)


def _is_units(row: Row, numeric: list[int]) -> bool:
    """Units are words or dashes above several numeric columns; dashes alone after a row's name are data."""
    cells = [cell for cell in _at(row, numeric) if cell not in NO_UNIT]
    are_words = all(kind_of(cell) is Cell.TEXT and not MEASUREMENT.fullmatch(cell) for cell in cells)
    return len(numeric) > 1 and are_words and (bool(cells) or all(cell in NO_UNIT for cell in row))


def _at(row: Row, columns: list[int]) -> list[str]:
    return [row[at] for at in columns if at < len(row)]


def _numbers_are_names(rows: Sequence[Row], numeric: list[int]) -> bool:
    """Decide whether a first row of numbers is a header, as pandas' 0, 1, 2, years and wavelengths are."""
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
    if not rest or numeric[-1] >= len(first):
        return False
    has_corner = not first[0] and len(first) > 1 and all(row[0] for row in rest)
    if has_corner and all(kind_of(row[0]) is Cell.TEXT for row in rest):
        return True
    columns = [at for at in numeric if at or not has_corner]
    cells, below = _at(first, columns), [_at(row, columns) for row in rest]
    counts = cells == [str(number) for number in range(len(cells))]
    are_fractions = not any(cell.lstrip("-").isdecimal() for row in below for cell in row)
    if counts and (has_corner or (are_fractions and len(cells) > 1)):
        return True
    names, values = _values(cells), [_values(row) for row in below]
    is_even = _is_even(names) and not (len(names) > 2 and _is_even(values[0]))
    are_whole = all(cell.isdecimal() for cell in cells)
    if (
        (is_even and counts and (len(names) > 1 or are_fractions))
        or (is_even and len(names) > 2 and abs(names[1] - names[0]) <= FINE_STEP * names[0])
        or (is_even and len(names) > 2 and are_whole and are_fractions)
        or (are_whole and _are_years(names) and not _are_years(values[0]))
        or (len(names) >= LONG_RUN and _is_in_order(names) and not any(map(_is_in_order, values)))
    ):
        shown = ", ".join(cells[:4]) + ", ..." * (len(cells) > 4)
        cure = "say `header: true` or `header: false`"
        raise InputError(f"the first row ({shown}) could be column names or data; {cure}")
    return False


def _values(cells: Row) -> list[float]:
    """Return the cells' values if all are plain numbers, with either decimal mark."""
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return []


def _is_in_order(values: list[float]) -> bool:
    return bool(values) and (
        all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))
    )


def _is_even(values: list[float]) -> bool:
    steps = [after - before for before, after in pairwise(values)]
    return _is_in_order(values) and all(math.isclose(step, steps[0], rel_tol=1e-6) for step in steps)


def _are_years(values: list[float]) -> bool:
    return (
        len(values) > 1 and _is_in_order(values) and all(FIRST_YEAR <= year <= LAST_YEAR for year in values)
    )
