"""Numbers as people and spreadsheets write them.

The patterns serve both Python's `re`, for a few cells, and Arrow's RE2, for all of them. None may repeat a
part that can match in two ways, or `re` takes exponential time.
"""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import IntEnum
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from harness.arrays import Array
from harness.data.arrow import Texts, as_numpy, taken
from harness.data.wording import quoted
from harness.errors import InputError

Mark: TypeAlias = Literal[".", ","]


class Cell(IntEnum):
    NUMBER = 0
    EMPTY = 1
    MISSING = 2  # NA, NaN, a spreadsheet's error
    TRUTH = 3
    GARBLED = 4  # meant as a number, but not one that can be read safely
    TEXT = 5


NUMERIC = (Cell.NUMBER, Cell.GARBLED, Cell.TRUTH)
SPACERS = " \u00a0\u202f\u2009'\u2019"  # between thousands
MINUS = "\u2212\u2013"
CURRENCY = "$\u20ac\u00a3\u00a5"
SIGN = f"[-+{MINUS}]?"
EXPONENT = f"(?:[eEdD]{SIGN}[0-9]+)?"
UNIT = f"(?:[ \u00a0\u202f]?[%{CURRENCY}])?"
MARK_BIT = np.uint8(ord(".") ^ ord(","))  # the only bit in which the two marks differ
LONGEST_NUMERAL = 120
LEAST_THREADED_ROWS = 5000
CELLS_PER_CAST = 4000  # short columns are cast together, since a call costs as much as several hundred cells


def _numeral(decimal: Mark, thousands: Mark) -> str:
    groups = "|".join(f"(?:[{marks}][0-9]{{3}})+" for marks in (thousands, SPACERS))
    grouped = f"[1-9][0-9]{{0,2}}(?:{groups})"
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"{SIGN}(?:[{CURRENCY}] ?)?{digits}{EXPONENT}{UNIT}"


NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
ANY_NUMERAL = f"(?:{NUMERALS['.']}|{NUMERALS[',']})"
DIGITS = f"{SIGN}[.,]?[0-9][0-9.,]*{EXPONENT}"
SPREADSHEET_ERROR = r"#(?:N/?A|NV|[A-Z/0]{3,}[!?]|###*)"
PATTERNS = {
    Cell.NUMBER: ANY_NUMERAL,
    Cell.EMPTY: "",
    Cell.MISSING: f"(?i:{SIGN}(?:nan|inf|infinity)|n/a|<na>|null|none|missing|[-?.,\u2013\u2014]|--)|NA|na"
    f"|{SPREADSHEET_ERROR}",
    Cell.TRUTH: "(?i:true|false)",
    Cell.GARBLED: f"[(<>~=\u2264\u2265 ]*{ANY_NUMERAL}[-)*;,]?|{DIGITS}(?:[;\t ]+{DIGITS})+;?"
    f"|\\(?{DIGITS} ?[-+] ?{DIGITS}[ij]\\)?",
}
WORDS_WITH_VALUES = {"true": 1.0, "false": 0.0, f"{SIGN}inf(?:inity)?": np.inf}
PLAINER = {f"[,{SPACERS}{CURRENCY}]": "", f"[{MINUS}]": "-", "[dD]": "e", "^([^eE]*)%": r"\1e-2"}


@cache
def _any_kind() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{cell.name}>{pattern})" for cell, pattern in PATTERNS.items()))


def kind_of(text: str) -> Cell:
    """Classify one cell, under either decimal mark."""
    found = _any_kind().fullmatch(text) if len(text) <= LONGEST_NUMERAL else None
    return Cell[str(found.lastgroup)] if found else Cell.TEXT


def plain_number(text: str) -> float:
    """Return the value of a number with either decimal mark and no other marks, and else NaN."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def matching(texts: Texts, pattern: str) -> Array:
    """Return for each cell whether all of it matches."""
    import pyarrow.compute as pc

    return as_numpy(pc.match_substring_regex(texts.combine_chunks(), f"^(?:{pattern})$"), bool)


def decimal_mark(blocks: Iterable[Texts], *, comma_is_likely: bool = False) -> Mark:
    """Return the mark under which more cells are numbers, in the first block where one leads.

    A tie that matters is refused, as 1,234 alone is. 1.234 alone is taken at its word, unless
    `comma_is_likely`.
    """
    doubtful = []
    for block in blocks:
        letters = b"".join(chunk.buffers()[-1] or b"" for chunk in block.chunks)
        if b"," not in letters and b"." not in letters:
            continue
        with_point, with_comma = (matching(block, rf"\s*{numeral}\s*") for numeral in NUMERALS.values())
        if with_point.sum() != with_comma.sum():
            return "," if with_comma.sum() > with_point.sum() else "."
        marked = matching(block, ".*[.,].*" if comma_is_likely else ".*,.*")
        doubtful += taken(block, np.flatnonzero(with_point & with_comma & marked)[:1]).to_pylist()
    if doubtful:
        cure = 'say `decimal: "."` or `decimal: ","`'
        raise InputError(f"the mark in {quoted(doubtful[0])} could be a decimal or set off thousands; {cure}")
    return "."


def parse_columns(columns: Sequence[Texts], mark: Mark) -> tuple[Array, dict[int, Array]]:
    """Return the correctly rounded values, NaN for none, and the cells' kinds where not all are plain."""
    import pyarrow as pa
    import pyarrow.compute as pc

    values = np.empty((len(columns[0]), len(columns)), order="F")

    def cast(group: range) -> dict[int, list[Any]]:
        """Fill in the columns of plain numbers. Return the chunks of any others."""
        chunks = [chunk for position in group for chunk in columns[position].chunks]
        cells = pa.chunked_array(chunks if mark == "." else map(_with_marks_swapped, chunks))
        if len(group) == 1 and re.search("^ | $", cells[-1].as_py()):
            cells = pc.ascii_trim(cells, " ")  # as after ", "; Arrow's cast allows no spaces
        try:
            cells[-1:].cast("float64")  # Arrow is slow to give up on a whole column of words
            whole = cells if len(group) == 1 else pa.chunked_array([cells.combine_chunks()])
            parts = [as_numpy(part, np.float64) for part in whole.cast("float64").chunks]
        except ValueError:
            if len(group) == 1:
                return {group.start: list(cells.chunks)}
            return {at: own for position in group for at, own in cast(range(position, position + 1)).items()}
        np.concatenate(parts, out=values.T[group.start : group.stop].reshape(-1))
        return {}

    together = 1 + CELLS_PER_CAST // max(len(values), 1)
    groups = [range(len(columns))[start : start + together] for start in range(0, len(columns), together)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        each = threads.map if len(values) >= LEAST_THREADED_ROWS else map
        others = {at: chunks for found in each(cast, groups) for at, chunks in found.items()}
    if not others:
        return values, {}
    found, kinds = _parsed(pa.chunked_array(chunk for chunks in others.values() for chunk in chunks))
    values[:, list(others)] = found.reshape(len(others), -1).T
    return values, dict(zip(others, kinds.reshape(len(others), -1), strict=True))


def _with_marks_swapped(chunk: Any) -> Any:
    """Swap points and commas in all the bytes at once, which is many times quicker than cell by cell."""
    import pyarrow as pa

    nulls, offsets, letters = chunk.buffers()
    codes = np.frombuffer(letters or b"", np.uint8)
    flips = ((codes | MARK_BIT) == ord(".")).view(np.uint8)
    flips *= MARK_BIT
    swapped = pa.py_buffer(np.bitwise_xor(codes, flips, out=flips))
    return pa.Array.from_buffers(chunk.type, len(chunk), [nulls, offsets, swapped], offset=chunk.offset)


def _parsed(texts: Texts) -> tuple[Array, Array]:
    """Return the value and the kind of each cell, where the decimal mark is a point."""
    import pyarrow.compute as pc

    texts = pc.utf8_trim_whitespace(texts)
    values, kinds = np.full(len(texts), np.nan), np.full(len(texts), Cell.TEXT, np.uint8)
    is_number = matching(texts, NUMERALS["."])
    values[is_number], kinds[is_number] = _values(taken(texts, np.flatnonzero(is_number))), Cell.NUMBER
    special = {cell: PATTERNS[cell] for cell in Cell if cell not in (Cell.NUMBER, Cell.TEXT)}
    positions = np.flatnonzero(~is_number & matching(texts, "|".join(special.values())))
    if positions.size:
        others = taken(texts, positions)
        kinds[positions] = np.select([matching(others, one) for one in special.values()], list(special))
        for word, value in WORDS_WITH_VALUES.items():
            values[positions[matching(others, f"(?i:{word})")]] = value
    return values, kinds


def _values(numerals: Texts) -> Array:
    import pyarrow.compute as pc

    with suppress(ValueError):
        return as_numpy(numerals.cast("float64"), np.float64)
    for pattern, replacement in PLAINER.items():
        numerals = pc.replace_substring_regex(numerals, pattern, replacement)
    divisors = np.where(matching(numerals, ".*%"), 100.0, 1.0)
    return np.asarray(as_numpy(pc.utf8_rtrim(numerals, "%").cast("float64"), np.float64) / divisors)
