"""Where a table's header and data begin, judged from its first rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from harness.data.numerals import NUMERIC, Cell, kind_of, plain_number
from harness.data.readers.streams import Row
from harness.errors import InputError

Cells = Sequence[str]
MEASUREMENT = re.compile(r"\W*\d[\d.,]*+(?!/)\D*|.*\s\d[\d.,]*")  # "12 kg", "ca. 5": data, though no number
NO_UNIT = ("", "-")
FIRST_YEAR, LAST_YEAR = 1800, 2200
FINE_STEP = 0.1  # numbers that rise evenly by at most this share of the first look like wavelengths
LONG_RUN = 8  # so many numbers are seldom in order by chance


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of cells among the rows with a number; the larger on a tie."""
    widths = Counter(len(cells) for _, cells in rows if any(kind_of(cell) in NUMERIC for cell in cells))
    widths = widths or Counter(len(cells) for _, cells in rows)
    return max(widths, key=lambda width: (widths[width], width))


def find_outline(sample: Sequence[Row], width: int, header: bool | None) -> tuple[int | None, int]:
    """Return the positions of the header, if there is one, and of the first row of data.

    Rows above the header are titles. Every row below it is data, but for a row of units.
    """
    rows = [[""] * (len(cells) == width - 1 and _is_names(cells)) + cells for _, cells in sample]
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
        return _among(
            [at for at in named if sample[named[-1]].number - sample[at].number <= 1], rows, numeric
        )
    start = next((at for at in range(first) if not _is_title(rows[at], kinds[at])), first) % len(rows)
    if header is None and numeric:
        header = _numbers_are_names(rows[start:], numeric)
    return (start, start + 1) if header else (None, start)


def _is_names(row: Cells) -> bool:
    return all(kind_of(cell) is not Cell.NUMBER for cell in row)


def _is_title(row: Cells, kinds: Sequence[Cell]) -> bool:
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


def _among(named: list[int], rows: Sequence[Cells], numeric: list[int]) -> tuple[int, int]:
    """Of two adjacent rows of words, the header is the one with more distinct names: not groups or units."""
    header = max(named[-2:] if named[-1] - 1 in named else named[-1:], key=lambda at: len({*rows[at]} - {""}))
    has_units = header + 1 < len(rows) and _is_units(rows[header + 1], numeric)
    return header, header + 1 + has_units


def _is_units(row: Cells, numeric: list[int]) -> bool:
    """Units are words or dashes above several numeric columns; dashes alone after a row's name are data."""
    cells = [cell for cell in _at(row, numeric) if cell not in NO_UNIT]
    are_words = all(kind_of(cell) is Cell.TEXT and not MEASUREMENT.fullmatch(cell) for cell in cells)
    return len(numeric) > 1 and are_words and (bool(cells) or all(cell in NO_UNIT for cell in row))


def _at(row: Cells, columns: list[int]) -> list[str]:
    return [row[at] for at in columns if at < len(row)]


def _numbers_are_names(rows: Sequence[Cells], numeric: list[int]) -> bool:
    """Decide whether a first row of numbers is a header, as pandas' 0, 1, 2, years and wavelengths are."""
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
    if not rest or numeric[-1] >= len(first):
        return False
    has_corner = not first[0] and len(first) > 1 and all(row[0] for row in rest)
    if has_corner and all(kind_of(row[0]) is Cell.TEXT for row in rest):
        return True
    is_square = len(rest) > 1 and all(row[0] == name for row, name in zip(rest, first[1:], strict=False))
    if is_square and kind_of(first[0]) is not Cell.NUMBER and len(rest) < len(first):
        return True  # the same names stand above the columns and before the rows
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


def _values(cells: Cells) -> list[float]:
    """Return the cells' values if all are plain numbers, with either decimal mark."""
    values = list(map(plain_number, cells))
    return [] if any(map(math.isnan, values)) else values


def _is_in_order(values: list[float]) -> bool:
    return bool(values) and values in (sorted(set(values)), sorted(set(values), reverse=True))


def _is_even(values: list[float]) -> bool:
    steps = [after - before for before, after in pairwise(values)]
    return _is_in_order(values) and all(math.isclose(step, steps[0], rel_tol=1e-6) for step in steps)


def _are_years(values: list[float]) -> bool:
    return len(values) > 1 and _is_in_order(values) and FIRST_YEAR <= min(values) <= max(values) <= LAST_YEAR
