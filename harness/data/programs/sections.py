"""The text of an MPS file as sections of words: its comments, its keywords and its two formats."""

import re
from collections.abc import Iterator
from itertools import compress, pairwise
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from harness.data.wording import quoted

Words: TypeAlias = list[str]
Lines: TypeAlias = Iterator[tuple[int, Words]]  # each with its number

FIXED_FIELDS = itemgetter(
    slice(1, 3), slice(4, 12), slice(14, 22), slice(24, 36), slice(39, 47), slice(49, 61)
)
FIXED_GAPS = np.r_[0, 3, 12:14, 22:24, 36:39, 47:49, 61]
SENSE_IN_A_COMMENT = re.compile(r"\*\s*SENSE:\s*MAX(IMI[SZ]E)?\s*", re.IGNORECASE)  # as PuLP writes it
END_OF_FILE = "\x1a"  # of DOS

UNSUPPORTED = {
    "QCMATRIX": "quadratic constraints",
    "CSECTION": "conic constraints",
    "SOS": "special ordered sets",
    "SETS": "special ordered sets",
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "a piecewise linear objective",
    "LAZYCONS": "lazy constraints",
    "USERCUTS": "user cuts",
}
QUADRATIC = ("QUADOBJ", "QMATRIX", "QSECTION")
WITH_A_VALUE = {"OBJSENSE", "OBJSENS", "OBJNAME", "QSECTION", "QCMATRIX", "CSECTION"}
KEYWORDS = {"ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA", *QUADRATIC, *WITH_A_VALUE, *UNSUPPORTED}


class LineError(Exception):
    def __init__(self, number: int, fault: str) -> None:
        super().__init__(f"line {number}: {fault}")


class Sections:
    """A section begins with its keyword alone on a line, so any word may be a name.

    The `fixed` format is split by its columns, and its names may have spaces.
    """

    def __init__(self, text: str, *, fixed: bool = False) -> None:
        lines = text.split("\n")
        self.comment_maximizes = False
        if "*" in text:
            self._drop_comment_lines(lines)
        self._words = _fixed_fields(lines) if fixed else list(map(str.split, lines))
        if "$" in text:
            _drop_dollar_comments(
                [words for words, line in zip(self._words, lines, strict=True) if "$" in line]
            )
        self._spans: dict[str, range] = {}
        self._find_sections()

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def first_line(self, keyword: str) -> int:
        return self._spans[keyword].start + 1

    def lines(self, keyword: str) -> Lines:
        """Return those that have words. What follows the keyword on its own line is the first."""
        span = self._spans.get(keyword, range(0))
        lines = self._words[span.start : span.stop]
        return compress(enumerate(lines, span.start + 1), lines)

    def _drop_comment_lines(self, lines: list[str]) -> None:
        for index in [index for index, line in enumerate(lines) if "*" in line]:
            if lines[index][0] == "*":
                self.comment_maximizes |= bool(SENSE_IN_A_COMMENT.fullmatch(lines[index]))
                lines[index] = ""
            elif lines[index].lstrip()[0] == "*":
                fault = "this may be a comment or a name; move the * to the start of the line, or rename it"
                raise LineError(index + 1, fault)

    def _find_sections(self) -> None:
        words = self._words
        lengths = np.fromiter(map(len, words), int, len(words))
        heads = [
            (index, keyword)
            for index in np.flatnonzero((lengths == 1) | (lengths == 2)).tolist()
            if (keyword := words[index][0].upper()) in KEYWORDS
            and (len(words[index]) == 1 or keyword in WITH_A_VALUE)
        ]
        self._drop_name(heads)
        for (start, keyword), (stop, _) in pairwise([*heads, (len(words), "")]):
            if keyword in UNSUPPORTED:
                raise LineError(start + 1, f"it has {UNSUPPORTED[keyword]}, which `lp` and `qp` do not take")
            if keyword in self._spans:
                raise LineError(start + 1, f"this is a second {keyword} section; join the two")
            words[start] = words[start][1:]
            self._spans[keyword] = range(start, stop)
        for keyword in ("ROWS", "COLUMNS", "ENDATA"):
            if keyword not in self._spans:
                raise LineError(len(words), f"it is not a complete MPS file: it has no {keyword}")
        later = [number for number, line in self.lines("ENDATA") if line != [END_OF_FILE]]
        later += [start + 1 for start, _ in heads if start >= self.first_line("ENDATA")]
        if later:
            raise LineError(later[0], "this line comes after ENDATA; delete it, or move ENDATA to the end")

    def _drop_name(self, heads: list[tuple[int, str]]) -> None:
        """NAME comes first, or after OBJSENSE as PuLP has it."""
        for index, words in enumerate(self._words[: heads[0][0]] if heads else self._words):
            if words and words[0].upper() != "NAME":
                raise LineError(index + 1, f"an MPS file begins with NAME or ROWS, not {quoted(words[0])}")
        if len(heads) > 1 and heads[0][1] == "OBJSENSE":
            for words in self._words[heads[0][0] : heads[1][0]]:
                if words and words[0].upper() == "NAME":
                    words.clear()


def fits_fixed_format(text: str) -> bool:
    lines = [line for line in text.split("\n") if _is_data(line)]
    letters = np.array(lines, f"U{FIXED_GAPS[-1] + 1}").reshape(-1, 1).view(np.uint32)[:, FIXED_GAPS]
    return bool(((letters == 0) | (letters == ord(" "))).all())


def _is_data(line: str) -> bool:
    return line[:1].isspace() and len(line.split(None, 1)) > 1


def _fixed_fields(lines: list[str]) -> list[Words]:
    return [
        list(filter(None, map(str.strip, FIXED_FIELDS(line)))) if _is_data(line) else line.split()
        for line in lines
    ]


def _drop_dollar_comments(lines: list[Words]) -> None:
    """A word that begins with $ begins a comment, unless a row or a column has it as its name."""
    named = {words[1] for words in lines if len(words) > 1 and words[0].upper() in "NLGE"}
    named |= {words[0] for words in lines if words}
    for words in lines:
        for place, word in enumerate(words):
            if word[0] == "$" and (word == "$" or word not in named):
                del words[place:]
