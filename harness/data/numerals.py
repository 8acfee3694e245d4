"""Numbers as people and spreadsheets write them.

The patterns serve both Python's `re`, for a few cells, and Arrow's RE2, for all of them.
"""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Array
from harness.data.wording import quoted
from harness.errors import InputError

Texts: TypeAlias = Any  # an Arrow array of strings without surrounding spaces; Arrow ships no types
Decimal: TypeAlias = Literal[".", ","]


class Cell(IntEnum):
    NUMBER = 0
    EMPTY = 1
    MISSING = 2  # NA, NaN, a spreadsheet's error
    TRUTH = 3
    GARBLED = 4  # meant as a number, but not one that can be read safely
    TEXT = 5


SPACERS = " \u00a0\u202f\u2009'\u2019"  # between thousands
MINUS = "\u2212\u2013"
CURRENCY = "$\u20ac\u00a3\u00a5"
_SIGN = f"[-+{MINUS}]?"
_EXPONENT = f"(?:[eEdD]{_SIGN}[0-9]+)?"
_UNIT = f"(?:[ \u00a0\u202f]?[%{CURRENCY}])?"
OTHER_MARK: dict[Decimal, Decimal] = {".": ",", ",": "."}


def _numeral(decimal: Decimal) -> str:
    groups = "|".join(f"(?:[{marks}][0-9]{{3}})+" for marks in (OTHER_MARK[decimal], SPACERS))
    grouped = f"[1-9][0-9]{{0,2}}(?:{groups})"
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"{_SIGN}(?:[{CURRENCY}] ?)?{digits}{_EXPONENT}{_UNIT}"


NUMERALS = {decimal: _numeral(decimal) for decimal in OTHER_MARK}
ANY_NUMERAL = f"(?:{NUMERALS['.']}|{NUMERALS[',']})"
SPREADSHEET_ERROR = r"#(?:N/?A|NV|[A-Z/0]{3,}[!?]|###*)"
PATTERNS = {
    Cell.EMPTY: "",
    Cell.MISSING: f"(?i:{_SIGN}(?:nan|inf|infinity)|n/a|<na>|null|none|missing|[-?.\u2013\u2014]|--)|NA|na"
    f"|{SPREADSHEET_ERROR}",
    Cell.TRUTH: "(?i:true|false)",
    Cell.GARBLED: f"[(<>~=\u2264\u2265 ]*{ANY_NUMERAL}[-)*]?|{ANY_NUMERAL}(?:[;\t ]+{ANY_NUMERAL})+;?"
    f"|{ANY_NUMERAL}[;,]|\\(?{ANY_NUMERAL} ?[-+] ?{ANY_NUMERAL}[ij]\\)?",
}
COMPLEX = re.compile(".*[0-9.][ij]\\)?")
_COMPILED = {Cell.NUMBER: re.compile(ANY_NUMERAL)} | {cell: re.compile(PATTERNS[cell]) for cell in PATTERNS}
LONGEST_NUMERAL = 120


def kind_of(text: str) -> Cell:
    """Classify one cell, under either decimal mark."""
    if len(text) > LONGEST_NUMERAL:
        return Cell.TEXT
    return next((cell for cell, pattern in _COMPILED.items() if pattern.fullmatch(text)), Cell.TEXT)


def _matching(texts: Texts, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(texts, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)
    return found


def decimal_mark(blocks: Iterable[Texts], *, comma_is_likely: bool = False) -> Decimal:
    """Return the mark under which more cells are numbers. Refuse a tie that matters, as 1,234 alone does.

    1.234 alone is taken at its word, unless `comma_is_likely`.
    """
    balance, doubtful = 0, None
    for block in blocks:
        if not (comma_is_likely or _may_hold_a_comma(block)):
            continue
        with_point, with_comma = _matching(block, NUMERALS["."]), _matching(block, NUMERALS[","])
        balance += int(with_point.sum()) - int(with_comma.sum())
        both = block.filter(with_point & with_comma)
        both = both.filter(pc.match_substring_regex(both, "[.,]" if comma_is_likely else ","))
        doubtful = doubtful or (both[0].as_py() if len(both) else None)
    if balance == 0 and doubtful is not None:
        cure = 'say `decimal: "."` or `decimal: ","`'
        raise InputError(f"the mark in {quoted(doubtful)} could be a decimal or set off thousands; {cure}")
    return "," if balance < 0 else "."


def _may_hold_a_comma(texts: Texts) -> bool:
    """Search the array's bytes as a whole, which is many times quicker than cell by cell."""
    letters = texts.buffers()[-1]
    return letters is not None and b"," in letters.to_pybytes()


def parse(texts: Texts, decimal: Decimal) -> tuple[Array, Array]:
    """Return the correctly rounded value of each cell, NaN if it has none, and its kind."""
    if decimal == "." and (values := _plain(texts)) is not None:
        return values, np.where(np.isnan(values), Cell.MISSING, Cell.NUMBER).astype(np.uint8)
    values, kinds = np.full(len(texts), np.nan), np.full(len(texts), Cell.TEXT, np.uint8)
    is_number = _matching(texts, NUMERALS[decimal])
    values[is_number], kinds[is_number] = _values(texts.filter(is_number), decimal), Cell.NUMBER
    others, positions = texts.filter(~is_number), np.flatnonzero(~is_number)
    for cell, pattern in reversed(PATTERNS.items()):
        kinds[positions[_matching(others, pattern)]] = cell
    for pattern, value in (("true", 1.0), ("false", 0.0), (f"{_SIGN}inf(?:inity)?", np.inf)):
        values[positions[_matching(others, f"(?i:{pattern})")]] = value
    return values, kinds


def _plain(texts: Texts) -> Array | None:
    try:
        values: Array = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


def _values(numerals: Texts, decimal: Decimal) -> Array:
    """Return the values of cells that match NUMERALS[decimal]."""
    bare = (
        numerals
        if decimal == "."
        else pc.replace_substring(pc.replace_substring(numerals, ".", ""), ",", ".")
    )
    if (values := _plain(bare)) is not None:
        return values
    for pattern, replacement in (
        (f"[,{SPACERS}{CURRENCY}]", ""),
        (f"[{MINUS}]", "-"),
        ("[dD]", "e"),
        ("^([^eE]*)%", r"\1e-2"),
    ):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    divisors = np.where(_matching(bare, ".*%"), 100.0, 1.0)
    quotients: Array = pc.utf8_rtrim(bare, "%").cast(pa.float64()).to_numpy(zero_copy_only=False) / divisors
    return quotients
