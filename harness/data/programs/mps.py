"""MPS and QPS files, free or fixed. Whatever another reader would drop, merge or guess is refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, compress, pairwise, repeat
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from harness.data.dataset import Dataset
from harness.data.programs.decimals import NumberError, decimal, is_in_range
from harness.data.programs.layout import Draft, Ends, Entries
from harness.data.readers.streams import text_lines
from harness.data.wording import counted, quoted
from harness.errors import InputError

Words: TypeAlias = list[str]
Lines: TypeAlias = Iterator[tuple[int, Words]]  # each with its number
Limit: TypeAlias = Any  # a decimal text, a rational, or None where there is no limit

EXPANSION = 25  # every word becomes an object
NO_LIMIT = 1e20
SENSES = {"MIN": False, "MINIMIZE": False, "MINIMISE": False, "MAX": True, "MAXIMIZE": True, "MAXIMISE": True}
SENSE_IN_A_COMMENT = re.compile(r"\*\s*SENSE:\s*MAX", re.IGNORECASE)  # as PuLP writes it
FIXED_FIELDS = itemgetter(
    slice(1, 3), slice(4, 12), slice(14, 22), slice(24, 36), slice(39, 47), slice(49, 61)
)
FIXED_GAPS = np.r_[0, 3, 12:14, 22:24, 36:39, 47:49, 61]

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
SECTIONS = {"ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "ENDATA", *QUADRATIC, *WITH_A_VALUE, *UNSUPPORTED}

VALUE = "the line's value"
BOUND_TYPES: dict[str, dict[str, Limit]] = {
    "LO": {"lower": VALUE},
    "UP": {"upper": VALUE},
    "FX": {"lower": VALUE, "upper": VALUE},
    "FR": {"lower": None, "upper": None},
    "MI": {"lower": None},
    "PL": {"upper": None},
    "BV": {"lower": "0", "upper": "1"},
    "LI": {"lower": VALUE},
    "UI": {"upper": VALUE},
}
INTEGER_BOUNDS = ("BV", "LI", "UI")

Negate = Annotated[bool, Field(description="Minimise the negated objective of an MPS file that maximises.")]
Relax = Annotated[bool, Field(description="Treat an MPS file's integer variables as continuous.")]


class _LineError(Exception):
    def __init__(self, number: int, fault: str) -> None:
        super().__init__(f"line {number}: {fault}")


def read_mps(path: Path, *, negate: Negate = False, relax: Relax = False) -> Dataset:
    """Read a program. `negate` turns a maximisation into min of its negative; `relax` drops integrality."""
    text = text_lines(path, expansion=EXPANSION).read()
    lines = (
        [line if line[:1] != "*" else "" for line in text.split("\n")] if "*" in text else text.split("\n")
    )
    try:
        return _Reader(text, list(map(str.split, lines))).dataset(negate=negate, relax=relax)
    except _LineError as error:
        failure = error
    if (words := _fixed_fields(lines)) is not None:
        try:
            return _Reader(text, words).dataset(negate=negate, relax=relax)
        except _LineError as error:
            failure = error
    raise InputError(str(failure))


def _fixed_fields(lines: list[str]) -> list[Words] | None:
    """Split by the fixed format's columns, in which a name may have spaces, if all lines keep to them."""
    is_data = [line[:1].isspace() and len(line.split(None, 1)) > 1 for line in lines]
    letters = (
        np.array(list(compress(lines, is_data)), f"U{FIXED_GAPS[-1] + 1}").reshape(-1, 1).view(np.uint32)
    )
    if not np.isin(letters[:, FIXED_GAPS], (0, ord(" "))).all():
        return None
    return [
        list(filter(None, map(str.strip, FIXED_FIELDS(line)))) if is_fixed else line.split()
        for line, is_fixed in zip(lines, is_data, strict=True)
    ]


@dataclass
class _Reader:
    text: str
    words: list[Words]
    maximize: bool | None = None
    objective: str | None = None
    row_types: dict[str, str] = field(default_factory=dict)
    columns: dict[str, int] = field(default_factory=dict)
    integers: dict[str, None] = field(default_factory=dict)
    vectors: dict[str, dict[str, str]] = field(default_factory=lambda: {"RHS": {}, "RANGES": {}})
    bounds: dict[str, dict[str, Limit]] = field(default_factory=lambda: {"lower": {}, "upper": {}})
    hessian: dict[tuple[int, int], str] = field(default_factory=dict)
    set_names: dict[str, str] = field(default_factory=dict)
    sections: dict[str, range] = field(default_factory=dict)

    def dataset(self, *, negate: bool, relax: bool) -> Dataset:
        self._find_sections()
        self._read_objective()
        self._read_rows()
        try:
            matrix = self._read_columns()
            self._read_vector("RHS")
            self._read_vector("RANGES")
            self._read_bounds()
            self._read_hessian()
            notes = self._notes(negate, relax)
            draft = self._draft(matrix)
            data = (_negated(draft) if negate else draft).dataset()
        except NumberError as error:
            raise _LineError(self._line_with(error.text), str(error)) from None
        size = f"{counted(len(draft.constraints), 'constraint')}, {counted(data.cols, 'variable')}"
        return replace(data, notes=(size, *notes))

    def _find_sections(self) -> None:
        """A section begins with its keyword alone on a line, so any word may be a name."""
        if "$" in self.text:
            self._drop_dollar_comments()
        lengths = np.fromiter(map(len, self.words), int, len(self.words))
        short = [
            (index, self.words[index]) for index in np.flatnonzero((lengths == 1) | (lengths == 2)).tolist()
        ]
        heads = [
            (index, keyword)
            for index, words in short
            if (keyword := words[0].upper()) in (SECTIONS if len(words) == 1 else WITH_A_VALUE)
        ]
        for index, words in enumerate(self.words[: heads[0][0]] if heads else self.words):
            if words and words[0].upper() != "NAME":
                raise _LineError(index + 1, f"an MPS file begins with NAME or ROWS, not {quoted(words[0])}")
        for (start, keyword), (stop, _) in pairwise([*heads, (len(self.words), "")]):
            if keyword in UNSUPPORTED:
                raise _LineError(start + 1, f"it has {UNSUPPORTED[keyword]}, which `lp` and `qp` do not take")
            if keyword in self.sections:
                raise _LineError(start + 1, f"this is a second {keyword} section; join the two")
            self.words[start] = self.words[start][1:]
            self.sections[keyword] = range(start, stop)
        for keyword in ("ROWS", "COLUMNS", "ENDATA"):
            if keyword not in self.sections:
                raise _LineError(len(self.words), f"it is not a complete MPS file: it has no {keyword}")
        later = [section.start + 1 for section in self.sections.values()][
            list(self.sections).index("ENDATA") + 1 :
        ]
        for number in [number for number, words in self._lines("ENDATA") if words != ["\x1a"]] + later:
            raise _LineError(number, "this line comes after ENDATA; delete it, or move ENDATA to the end")

    def _drop_dollar_comments(self) -> None:
        """A word that begins with $ begins a comment, unless a row or a column has it as its name."""
        marked = [self.words[index] for index, line in enumerate(self.text.split("\n")) if "$" in line]
        named = {words[1] for words in marked if len(words) > 1 and words[0].upper() in "NLGE"}
        named |= {words[0] for words in marked if words}
        for words in marked:
            for place, word in enumerate(words):
                if word[0] == "$" and (word == "$" or word not in named):
                    del words[place:]

    def _lines(self, keyword: str) -> Lines:
        section = self.sections.get(keyword, range(0))
        lines = self.words[section.start : section.stop]
        return compress(enumerate(lines, section.start + 1), lines)

    def _line_with(self, word: str) -> int:
        """Find a value that is at fault. `negate` may have changed its sign."""
        lines = chain.from_iterable(map(self._lines, ("COLUMNS", "RHS", "RANGES", "BOUNDS", *QUADRATIC)))
        wanted = word.lstrip("+-")
        return next((number for number, words in lines if wanted in (w.lstrip("+-") for w in words[1:])), 1)

    def _read_objective(self) -> None:
        for number, words in chain(self._lines("OBJSENSE"), self._lines("OBJSENS")):
            if len(words) > 1 or words[0].upper() not in SENSES or self.maximize is not None:
                raise _LineError(number, "OBJSENSE takes one word, MAX or MIN")
            self.maximize = SENSES[words[0].upper()]
        if self.maximize is None:
            self.maximize = bool(SENSE_IN_A_COMMENT.search(self.text))
        for number, words in self._lines("OBJNAME"):
            if len(words) > 1 or self.objective is not None:
                raise _LineError(number, "OBJNAME takes one name")
            self.objective = words[0]

    def _read_rows(self) -> None:
        types = self.row_types
        for number, words in self._lines("ROWS"):
            if len(words) != 2 or (kind := words[0].upper()) not in ("N", "L", "G", "E"):
                raise _LineError(number, "a line of ROWS has a type, which is N, L, G or E, and a name")
            if words[1] in types:
                raise _LineError(number, f"there is a row {quoted(words[1])} already; rename one")
            types[words[1]] = kind
        if self.objective is None:
            self.objective = next((name for name, kind in types.items() if kind == "N"), None)
        elif types.get(self.objective) != "N":
            fault = f"OBJNAME is {quoted(self.objective)}, but ROWS has no such row of type N"
            raise _LineError(self.sections["OBJNAME"].start + 1, fault)

    def _read_columns(self) -> Entries:
        """Return the entries of all rows, the objective among them."""
        names: Words = []
        pairs: Words = []
        integers_from = None
        for number, words in self._lines("COLUMNS"):
            if len(words) == 5:
                names += words[0], words[0]
            elif len(words) != 3:
                raise _LineError(
                    number, "a line of COLUMNS has a variable, then one or two rows, each with its value"
                )
            elif words[1] not in self.row_types and words[1].strip("'\"").upper() == "MARKER":
                marker = words[2].strip("'\"").upper()
                if marker != (expected := "INTORG" if integers_from is None else "INTEND"):
                    raise _LineError(number, f"this marker should be '{expected}'")
                self.integers |= dict.fromkeys(
                    names[len(names) if integers_from is None else integers_from :]
                )
                integers_from = len(names) if integers_from is None else None
                continue
            else:
                names.append(words[0])
            pairs += words[1:]
        if integers_from is not None:
            self.integers |= dict.fromkeys(names[integers_from:])
        self.columns = {name: index for index, name in enumerate(dict.fromkeys(names))}
        rows = {name: index for index, name in enumerate(self.row_types)}
        try:
            row = np.fromiter(map(rows.__getitem__, pairs[::2]), np.intp, len(names))
        except KeyError:
            raise self._faulty_entry() from None
        col = np.fromiter(map(self.columns.__getitem__, names), np.intp, len(names))
        if not np.diff(np.sort(col * len(rows) + row)).all():
            raise self._faulty_entry()
        return Entries(row, col, np.array(pairs[1::2], dtype=object))

    def _faulty_entry(self) -> _LineError:
        seen = set()
        for number, (name, *pairs) in self._lines("COLUMNS"):
            for row in pairs[::2]:
                if row not in self.row_types and row.strip("'\"").upper() != "MARKER":
                    return _unknown(number, "row", row)
                if row in self.row_types and (name, row) in seen:
                    return _duplicate(number, f"entry for {quoted(name)} in {quoted(row)}")
                seen.add((name, row))
        return _unknown(self._line_with("MARKER"), "row", "MARKER")

    def _require_one_set(self, number: int, keyword: str, name: str) -> None:
        if (first := self.set_names.setdefault(keyword, name)) != name:
            raise _LineError(
                number,
                f"{keyword} has a second set, {quoted(name)}, after {quoted(first)}; keep one set, "
                "or give them the same name if all are meant",
            )

    def _read_vector(self, keyword: str) -> None:
        values = self.vectors[keyword]
        for number, words in self._lines(keyword):
            if not 2 <= len(words) <= 5:
                raise _LineError(number, f"a line of {keyword} has one or two rows, each with its value")
            if start := len(words) % 2:
                self._require_one_set(number, keyword, words[0])
            for place in range(start, len(words), 2):
                if (row := words[place]) not in self.row_types:
                    raise _unknown(number, "row", row, "or add the value that is missing")
                if row in values:
                    raise _duplicate(number, f"value for {quoted(row)}")
                if keyword == "RANGES" and self.row_types[row] == "N":
                    raise _LineError(number, f"{quoted(row)} is of type N, so it can have no range")
                values[row] = words[place + 1]

    def _read_bounds(self) -> None:
        negative = {}
        for number, words in self._lines("BOUNDS"):
            if (kind := words[0].upper()) in ("SC", "SI"):
                raise _LineError(number, "a variable is semi-continuous, so the program is not convex")
            if kind not in BOUND_TYPES:
                raise _LineError(number, f"{quoted(kind)} is no type of bound; use {', '.join(BOUND_TYPES)}")
            has_value = VALUE in BOUND_TYPES[kind].values() or len(words) == 4
            names = words[1:-1] if has_value else words[1:]
            if len(names) not in (1, 2):
                raise _LineError(number, "a line of BOUNDS has a type, a set's name, a variable and a value")
            if len(names) == 2:
                self._require_one_set(number, "BOUNDS", names[0])
            if (name := names[-1]) not in self.columns:
                raise _unknown(number, "variable", name, "or add the value that is missing")
            for side, limit in BOUND_TYPES[kind].items():
                limit = _limit(words[-1], side) if limit is VALUE else limit
                if self.bounds[side].setdefault(name, limit) != limit:
                    raise _duplicate(number, f"{side} bound for {quoted(name)}")
            if kind in INTEGER_BOUNDS:
                self.integers[name] = None
            if kind in ("UP", "UI") and words[-1][0] == "-" and decimal(words[-1]):
                negative[name] = number
        for name, number in negative.items():
            if name not in self.bounds["lower"]:
                raise _LineError(
                    number,
                    f"variable {quoted(name)} has a negative upper bound and the lower bound 0, which some "
                    "solvers take as infeasible and others as no lower bound; add an MI or LO line for it",
                )

    def _read_hessian(self) -> None:
        """QMATRIX lists all of Q, and the other two sections one triangle."""
        present = [keyword for keyword in self.sections if keyword in QUADRATIC]
        if len(present) > 1:
            raise _LineError(self.sections[present[1]].start + 1, f"Q is given in {present[0]} already")
        places = {}
        for keyword in present:
            for number, words in self._lines(keyword):
                if number == self.sections[keyword].start + 1:
                    if words != [self.objective]:
                        raise _LineError(
                            number, "it has quadratic constraints, which `lp` and `qp` do not take"
                        )
                    continue
                if len(words) not in (3, 5):
                    raise _LineError(number, f"a line of {keyword} has two variables and a value")
                for name in (words[0], *words[1::2]):
                    if name not in self.columns:
                        raise _unknown(number, "variable", name)
                for other, value in zip(words[1::2], words[2::2], strict=True):
                    place = self.columns[words[0]], self.columns[other]
                    if place in self.hessian:
                        cure = (
                            ""
                            if keyword == "QMATRIX"
                            else "list one triangle of Q, or call the section QMATRIX"
                        )
                        raise _duplicate(number, f"entry for {quoted(words[0])} and {quoted(other)}", cure)
                    self.hessian[place], places[place] = value, number
                    if keyword != "QMATRIX":
                        self.hessian[place[::-1]] = value
        for place, number in places.items():
            value, mirrored = self.hessian[place], self.hessian.get(place[::-1], "0")
            if value != mirrored and decimal(value) != decimal(mirrored):
                fault = "QMATRIX is not symmetric here; list both triangles of Q, or call the section QUADOBJ"
                raise _LineError(number, fault)

    def _notes(self, negate: bool, relax: bool) -> list[str]:
        if negate and not self.maximize:
            raise InputError("it minimises already; `negate` is for a file that maximises", "negate")
        notes = ["the objective is negated"] * negate
        if self.integers:
            count = counted(len(self.integers), "integer variable")
            if not relax:
                raise InputError(
                    f"it has {count}, such as {next(iter(self.integers)):.40}; with `relax: true` the "
                    "verdict is about its continuous relaxation"
                )
            notes.append(f"{count} taken as continuous")
        if (free := list(self.row_types.values()).count("N") - 1) > 0:
            notes.append(
                f"the objective is {quoted(self.objective)}; {counted(free, 'more row')} of type N left out"
            )
        return notes

    def _draft(self, entries: Entries) -> Draft:
        rows = [name for name, kind in self.row_types.items() if kind != "N"]
        is_constraint = np.array([kind != "N" for kind in self.row_types.values()], bool)
        is_objective = np.array([name == self.objective for name in self.row_types], bool)
        kept, costly = is_constraint[entries.row], is_objective[entries.row]
        cost = np.full(len(self.columns), "0", dtype=object)
        cost[entries.col[costly]] = entries.values[costly]
        lower, upper = self.bounds["lower"], self.bounds["upper"]
        binary = {name: "1" for name in self.integers if name not in lower}  # as CPLEX and HiGHS have it
        kinds = [kind for kind in self.row_types.values() if kind != "N"]
        lows: list[Limit] = [None if kind == "L" else "0" for kind in kinds]
        highs: list[Limit] = [None if kind == "G" else "0" for kind in kinds]
        given = self.vectors["RHS"] | self.vectors["RANGES"]
        for index, name in compress(enumerate(rows), map(given.__contains__, rows)):
            lows[index], highs[index] = self._row_limits(name)
        lows += map(lower.get, self.columns, repeat("0"))
        highs += map((binary | upper).get, self.columns)
        triangle = {place: value for place, value in self.hessian.items() if place[0] >= place[1]}
        places = np.array(list(triangle), np.intp).reshape(-1, 2)
        return Draft(
            Entries(
                (np.cumsum(is_constraint) - 1)[entries.row[kept]], entries.col[kept], entries.values[kept]
            ),
            cost,
            np.array([_opposite(self.vectors["RHS"].get(self.objective or "", "0"))], dtype=object),
            Entries(places[:, 0], places[:, 1], np.array(list(triangle.values()), dtype=object)),
            Ends.of(lows),
            Ends.of(highs),
            tuple(self.columns),
            tuple(rows),
            bool(self.maximize),
        )

    def _row_limits(self, name: str) -> tuple[Limit, Limit]:
        """A range R extends a row of type G up by |R|, one of type L down by |R|, and one of type E by R."""
        kind, side = self.row_types[name], self.vectors["RHS"].get(name, "0")
        lower = None if kind == "L" else _limit(side, "lower")
        upper = None if kind == "G" else _limit(side, "upper")
        if (width := self.vectors["RANGES"].get(name)) is None:
            return lower, upper
        downwards = kind == "L" or (kind == "E" and width[0] == "-")
        other = None
        if not _is_infinite(width):
            other = decimal(side) + abs(decimal(width)) * (-1 if downwards else 1)
            if not is_in_range(other):
                raise NumberError(width, "takes the limit outside the range of float64; rescale its row")
        return (other, upper) if downwards else (lower, other)


def _is_infinite(text: str) -> bool:
    try:
        return abs(float(text)) >= NO_LIMIT
    except ValueError:
        return bool(abs(decimal(text)) >= int(NO_LIMIT))


def _limit(text: str, side: str) -> Limit:
    if not _is_infinite(text):
        return text
    if (text[0] == "-") != (side == "lower"):
        raise NumberError(
            text, f"counts as infinite, which no {side} limit can be; rescale its row or variable"
        )
    return None


def _opposite(text: str) -> str:
    return {"-": "+", "+": "-"}.get(text[0], "-" + text[0]) + text[1:]


def _negated(draft: Draft) -> Draft:
    opposite: Any = np.frompyfunc(_opposite, 1, 1)
    hessian = replace(draft.hessian, values=opposite(draft.hessian.values))
    return replace(
        draft, cost=opposite(draft.cost), constant=opposite(draft.constant), hessian=hessian, maximize=False
    )


def _unknown(number: int, what: str, name: str, other_cure: str = "") -> _LineError:
    section = "ROWS" if what == "row" else "COLUMNS"
    cure = ", ".join(filter(None, ["correct its name", other_cure]))
    return _LineError(number, f"the {what} {quoted(name)} is not in {section}; {cure}")


def _duplicate(number: int, what: str, cure: str = "") -> _LineError:
    return _LineError(number, f"this is a duplicate {what}; {cure or 'keep one'}")
