"""MPS and QPS files, free or fixed. Whatever another reader would drop, merge or guess is refused."""

from dataclasses import dataclass, field, replace
from itertools import chain, compress, count, repeat
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from harness.arithmetic.exact import objects
from harness.data.dataset import Dataset
from harness.data.programs.decimals import NumberError, decimal, is_in_range
from harness.data.programs.layout import Ends, Entries, WrittenProgram
from harness.data.programs.sections import QUADRATIC, LineError, Sections, Words, fits_fixed_format
from harness.data.readers.streams import text_lines
from harness.data.wording import counted, quoted
from harness.errors import InputError

Limit: TypeAlias = Any  # a decimal text, a rational, or None where there is no limit

EXPANSION = 25  # every word becomes an object
NO_LIMIT = 1e20
SENSES = {"MIN": False, "MINIMIZE": False, "MINIMISE": False, "MAX": True, "MAXIMIZE": True, "MAXIMISE": True}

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
WITH_A_LIMIT = {kind for kind, limits in BOUND_TYPES.items() if VALUE in limits.values()}
UNNAMED = "no name"
INTEGER_BOUNDS = ("BV", "LI", "UI")

Negate = Annotated[bool, Field(description="Minimise the negated objective of an MPS file that maximises.")]
Relax = Annotated[bool, Field(description="Treat an MPS file's integer variables as continuous.")]


def read_mps(path: Path, *, negate: Negate = False, relax: Relax = False) -> Dataset:
    """Read a program. `negate` turns a maximisation into min of its negative; `relax` drops integrality."""
    text = text_lines(path, expansion=EXPANSION).read()
    try:
        return _Reader(Sections(text)).dataset(negate=negate, relax=relax)
    except LineError as error:
        if not fits_fixed_format(text):
            raise InputError(str(error)) from None
    try:
        return _Reader(Sections(text, fixed=True)).dataset(negate=negate, relax=relax)
    except LineError as error:
        raise InputError(str(error)) from None


@dataclass
class _Reader:
    sections: Sections
    maximize: bool = False
    objective: str | None = None
    row_types: dict[str, str] = field(default_factory=dict)
    columns: dict[str, int] = field(default_factory=dict)
    integers: dict[str, None] = field(default_factory=dict)
    vectors: dict[str, dict[str, str]] = field(default_factory=lambda: {"RHS": {}, "RANGES": {}})
    bounds: dict[str, dict[str, Limit]] = field(default_factory=lambda: {"lower": {}, "upper": {}})
    hessian: dict[tuple[int, int], str] = field(default_factory=dict)
    set_names: dict[str, str] = field(default_factory=dict)

    def dataset(self, *, negate: bool, relax: bool) -> Dataset:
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
            raise LineError(self._line_with(error.text), str(error)) from None
        size = f"{counted(len(draft.constraints), 'constraint')}, {counted(data.cols, 'variable')}"
        return replace(data, notes=(size, *notes))

    def _line_with(self, word: str) -> int:
        """Find a value that is at fault. `negate` may have changed its sign."""
        lines = chain.from_iterable(
            map(self.sections.lines, ("COLUMNS", "RHS", "RANGES", "BOUNDS", *QUADRATIC))
        )
        wanted = word.lstrip("+-")
        return next((number for number, words in lines if wanted in (w.lstrip("+-") for w in words[1:])), 1)

    def _read_objective(self) -> None:
        sense = self._only_word("OBJSENSE", "MAX or MIN") or self._only_word("OBJSENS", "MAX or MIN")
        if sense is not None and sense[1].upper() not in SENSES:
            raise LineError(sense[0], "OBJSENSE takes one word, MAX or MIN")
        self.maximize = SENSES[sense[1].upper()] if sense else self.sections.comment_maximizes
        if name := self._only_word("OBJNAME", "the name of a row"):
            self.objective = name[1]

    def _only_word(self, keyword: str, what: str) -> tuple[int, str] | None:
        if keyword not in self.sections:
            return None
        found = [(number, word) for number, words in self.sections.lines(keyword) for word in words]
        if len(found) != 1:
            raise LineError(self.sections.first_line(keyword), f"{keyword} takes one word, {what}")
        return found[0]

    def _read_rows(self) -> None:
        types = self.row_types
        for number, words in self.sections.lines("ROWS"):
            if len(words) != 2 or (kind := words[0].upper()) not in ("N", "L", "G", "E"):
                raise LineError(number, "a line of ROWS has a type, which is N, L, G or E, and a name")
            if words[1] in types:
                raise LineError(number, f"there is a row {quoted(words[1])} already; rename one")
            types[words[1]] = kind
        if self.objective is None:
            self.objective = next((name for name, kind in types.items() if kind == "N"), None)
        elif types.get(self.objective) != "N":
            fault = f"OBJNAME is {quoted(self.objective)}, but ROWS has no such row of type N"
            raise LineError(self.sections.first_line("OBJNAME"), fault)

    def _read_columns(self) -> Entries:
        """Return the entries of all rows, the objective among them."""
        lines = self._without_markers()
        lengths = np.fromiter(map(len, lines), np.intp, len(lines))
        if ((lengths != 3) & (lengths != 5)).any():
            raise self._faulty_entry()
        words, is_name = objects(chain.from_iterable(lines)), np.zeros(lengths.sum(), bool)
        is_name[lengths.cumsum() - lengths] = True
        names, pairs = words[is_name].tolist(), words[~is_name]
        self.columns = dict(zip(dict.fromkeys(names), count()))
        rows = dict(zip(self.row_types, count()))
        try:
            row = np.fromiter(map(rows.__getitem__, pairs[::2].tolist()), np.intp, len(pairs) // 2)
        except KeyError:
            raise self._faulty_entry() from None
        col = np.fromiter(map(self.columns.__getitem__, names), np.intp, len(names)).repeat(lengths // 2)
        places = np.sort(col * len(rows) + row)
        if (places[1:] == places[:-1]).any():
            raise self._faulty_entry()
        return Entries(row, col, pairs[1::2])

    def _without_markers(self) -> list[Words]:
        """Return the other lines of COLUMNS, and note the variables between the markers."""
        lines, is_integer = [], False
        for number, words in self.sections.lines("COLUMNS"):
            if len(words) == 3 and words[1] not in self.row_types and _unquoted(words[1]) == "MARKER":
                if _unquoted(words[2]) != (expected := "INTEND" if is_integer else "INTORG"):
                    raise LineError(number, f"this marker should be '{expected}'")
                is_integer = not is_integer
                continue
            lines.append(words)
            if is_integer:
                self.integers[words[0]] = None
        return lines

    def _faulty_entry(self) -> LineError:
        seen = set()
        for number, (name, *pairs) in self.sections.lines("COLUMNS"):
            if len(pairs) not in (2, 4):
                fault = "a line of COLUMNS has a variable, then one or two rows, each with its value"
                return LineError(number, fault)
            for row in pairs[::2]:
                if row not in self.row_types and _unquoted(row) != "MARKER":
                    return _unknown(number, "row", row)
                if row in self.row_types and (name, row) in seen:
                    return _duplicate(number, f"entry for {quoted(name)} in {quoted(row)}")
                seen.add((name, row))
        return _unknown(self._line_with("MARKER"), "row", "MARKER")

    def _require_one_set(self, number: int, keyword: str, name: str) -> None:
        if (first := self.set_names.setdefault(keyword, name)) != name:
            raise LineError(
                number,
                f"{keyword} has a second set, {quoted(name)}, after {quoted(first)}; keep one set, "
                "or give them the same name if all are meant",
            )

    def _read_vector(self, keyword: str) -> None:
        values = self.vectors[keyword]
        for number, words in self.sections.lines(keyword):
            if not 2 <= len(words) <= 5:
                raise LineError(number, f"a line of {keyword} has one or two rows, each with its value")
            start = len(words) % 2
            for place in range(start, len(words), 2):
                if (row := words[place]) not in self.row_types:
                    raise _unknown(number, "row", row, "or add the value that is missing")
                if row in values:
                    raise _duplicate(number, f"value for {quoted(row)}")
                if keyword == "RANGES" and self.row_types[row] == "N":
                    raise LineError(number, f"{quoted(row)} is of type N, so it can have no range")
                values[row] = words[place + 1]
            self._require_one_set(number, keyword, words[0] if start else UNNAMED)

    def _read_bounds(self) -> None:
        negative = {}
        for number, words in self.sections.lines("BOUNDS"):
            if (kind := words[0].upper()) in ("SC", "SI"):
                raise LineError(number, "a variable is semi-continuous, so the program is not convex")
            if kind not in BOUND_TYPES:
                raise LineError(number, f"{quoted(kind)} is no type of bound; use {', '.join(BOUND_TYPES)}")
            has_value = kind in WITH_A_LIMIT or len(words) == 4
            names = words[1:-1] if has_value else words[1:]
            if len(names) not in (1, 2):
                raise LineError(number, "a line of BOUNDS has a type, a set's name, a variable and a value")
            if (name := names[-1]) not in self.columns:
                raise _unknown(number, "variable", name, "or add the value that is missing")
            self._require_one_set(number, "BOUNDS", names[0] if len(names) == 2 else UNNAMED)
            if has_value and kind not in WITH_A_LIMIT:
                _is_infinite(words[-1])  # writers put a number there, which means nothing
            for side, limit in BOUND_TYPES[kind].items():
                limit = _limit(words[-1], side) if limit is VALUE else limit
                if not _are_equal(self.bounds[side].setdefault(name, limit), limit):
                    raise _duplicate(number, f"{side} bound for {quoted(name)}")
            if kind in INTEGER_BOUNDS:
                self.integers[name] = None
            if kind in ("UP", "UI") and words[-1][0] == "-" and decimal(words[-1]):
                negative[name] = number
        for name, number in negative.items():
            if name not in self.bounds["lower"]:
                raise LineError(
                    number,
                    f"variable {quoted(name)} has a negative upper bound and the lower bound 0, which some "
                    "solvers take as infeasible and others as no lower bound; add an MI or LO line for it",
                )

    def _read_hessian(self) -> None:
        """QMATRIX lists all of Q, and the other two sections one triangle."""
        present = [keyword for keyword in self.sections if keyword in QUADRATIC]
        if len(present) > 1:
            raise LineError(self.sections.first_line(present[1]), f"Q is given in {present[0]} already")
        places = {}
        for keyword in present:
            for number, words in self.sections.lines(keyword):
                if number == self.sections.first_line(keyword):
                    if words != [self.objective]:
                        raise LineError(
                            number, "it has quadratic constraints, which `lp` and `qp` do not take"
                        )
                    continue
                if len(words) not in (3, 5):
                    raise LineError(number, f"a line of {keyword} has two variables and a value")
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
            if not _are_equal(self.hessian[place], self.hessian.get(place[::-1], "0")):
                fault = "QMATRIX is not symmetric here; list both triangles of Q, or call the section QUADOBJ"
                raise LineError(number, fault)

    def _notes(self, negate: bool, relax: bool) -> list[str]:
        if negate and not self.maximize:
            raise InputError("it minimises already; `negate` is for a file that maximises", "negate")
        notes = ["the objective is negated"] * negate
        if self.maximize and self.sections.comment_maximizes and not negate:
            notes.append("maximised, as its comment *SENSE says")
        if self.integers:
            number = counted(len(self.integers), "integer variable")
            if not relax:
                raise InputError(
                    f"it has {number}, such as {next(iter(self.integers)):.40}; with `relax: true` the "
                    "verdict is about its continuous relaxation"
                )
            notes.append(f"{number} taken as continuous")
        if (free := list(self.row_types.values()).count("N") - 1) > 0:
            notes.append(
                f"the objective is {quoted(self.objective)}; {counted(free, 'more row')} of type N left out"
            )
        return notes

    def _draft(self, entries: Entries) -> WrittenProgram:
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
        return WrittenProgram(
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
            self.maximize,
        )

    def _row_limits(self, name: str) -> tuple[Limit, Limit]:
        """A range R extends a row of type G up by |R|, one of type L down by |R|, and one of type E by R."""
        kind, side = self.row_types[name], self.vectors["RHS"].get(name, "0")
        lower = None if kind == "L" else _limit(side, "lower")
        upper = None if kind == "G" else _limit(side, "upper")
        if (width := self.vectors["RANGES"].get(name)) is None:
            return lower, upper
        if _is_infinite(side):
            raise NumberError(side, "counts as infinite, so its row can have no range; rescale the row")
        downwards = kind == "L" or (kind == "E" and width[0] == "-")
        other = None
        if not _is_infinite(width):
            other = decimal(side) + abs(decimal(width)) * (-1 if downwards else 1)
            if not is_in_range(other):
                raise NumberError(width, "takes the limit outside the range of float64; rescale its row")
        return (other, upper) if downwards else (lower, other)


def _unquoted(word: str) -> str:
    return word.strip("'\"").upper()


def _is_infinite(text: str) -> bool:
    try:
        size = abs(float(text))
    except ValueError:
        size = NO_LIMIT
    return size > NO_LIMIT or (size == NO_LIMIT and abs(decimal(text)) >= int(NO_LIMIT))


def _are_equal(first: Limit, second: Limit) -> bool:
    return bool(first == second or (first and second and decimal(first) == decimal(second)))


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


def _negated(draft: WrittenProgram) -> WrittenProgram:
    opposite: Any = np.frompyfunc(_opposite, 1, 1)
    hessian = replace(draft.hessian, values=opposite(draft.hessian.values))
    return replace(
        draft, cost=opposite(draft.cost), constant=opposite(draft.constant), hessian=hessian, maximize=False
    )


def _unknown(number: int, what: str, name: str, other_cure: str = "") -> LineError:
    section = "ROWS" if what == "row" else "COLUMNS"
    cure = ", ".join(filter(None, ["correct its name", other_cure]))
    return LineError(number, f"the {what} {quoted(name)} is not in {section}; {cure}")


def _duplicate(number: int, what: str, cure: str = "") -> LineError:
    return LineError(number, f"this is a duplicate {what}; {cure or 'keep one'}")
