"""From a table of mixed cells to the matrix of its numeric columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset
from harness.data.labels import ranks, with_given_labels
from harness.data.numerals import COMPLEX, Cell
from harness.data.selection import Selection, without_missing
from harness.data.wording import column_title, columns_titled, quoted
from harness.errors import InputError

SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|level_\d|__index_level_\d__")
IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id|idx|index|#|nr\.?|row[ ._]?names?)|No\.?|.*[a-z]I[Dd]")
DATE = re.compile(r"(?i)(.*[ _])?(date|datum)([ _].*)?")
SERIAL_DATES = (20_000, 70_000)  # a spreadsheet's numbers for the days from 1954 to 2091
LEAST_COUNTER = 5  # a shorter run 0, 1, 2, ... is no sign of an index


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is NaN where a cell holds no number, and `kinds` holds each Cell; None if all are numbers.

    `texts` gives a column as written and `place` a row's place in the file. `has_row_names` says whether the
    first column names the rows, if that is known. `row_names` are those that are no column.
    """

    values: Array
    kinds: Array | None
    names: tuple[str, ...]
    texts: Callable[[int], Sequence[str]]
    place: Callable[[int], str]
    has_row_names: bool | None = None
    row_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    is_file: bool = True

    @cached_property
    def _census(self) -> Array:
        """How many cells of each kind (first axis) each column has."""
        census = np.zeros((len(Cell), self.values.shape[1]), np.int64)
        census[Cell.NUMBER] = len(self.values)
        if self.kinds is not None:
            mixed = np.flatnonzero(self.kinds.any(axis=0))
            census[:, mixed] = [(self.kinds[:, mixed] == cell).sum(axis=0) for cell in Cell]
        return census

    def count(self, *cells: Cell) -> Array:
        """Return how many cells of these kinds each column has."""
        counts: Array = self._census[list(cells)].sum(axis=0)
        return counts

    def is_numeric(self) -> Array:
        """Return for each column whether it has numbers, and no more words than numbers."""
        numbers = self.count(Cell.NUMBER, Cell.GARBLED, Cell.TRUTH)
        numeric: Array = (numbers > 0) & (numbers >= self.count(Cell.TEXT))
        return numeric


def numeric_part(table: Table, selection: Selection) -> Dataset:
    """Return the chosen columns, or else all those of numbers, without any missing value."""
    width = table.values.shape[1]
    labelled = selection.label_column(table.names, width)
    chosen = selection.features(table.names, width)
    indices = _index_columns(table, labelled, chosen if selection.columns is not None else None)
    notes = [f"{columns_titled(table.names, indices)} taken as row names"] if indices else []
    if selection.columns is None:
        chosen, remarks = _usable(table, [position for position in chosen if position not in indices])
        notes += remarks
    _require_numbers(table, chosen)
    if truths := np.intersect1d(np.flatnonzero(table.count(Cell.TRUTH)), chosen).tolist():
        notes.append(f"true and false in {columns_titled(table.names, truths)} taken as 1 and 0")
    data = Dataset(
        table.values if chosen == list(range(width)) else table.values[:, chosen],
        column_names=tuple(table.names[at] if table.names else str(at + 1) for at in chosen),
        row_names=_row_names(table, indices) if indices else table.row_names,
    )
    if labelled is not None:
        data = replace(data, extras={"labels": _label_ranks(table, labelled)})
        notes.append(f"column {column_title(table.names, labelled)} taken as labels")
    data = with_given_labels(replace(data, notes=(*notes, *table.notes)), selection, table.names, width)
    return without_missing(data, selection.drop_missing, table.place)


def label_list(table: Table, rows: int) -> Array:
    """Return the labels of a file of one line, or those of its last column."""
    if len(table.values) == 1 and table.values.shape[1] == rows:
        return np.asarray(table.values[0]) if table.is_numeric().all() else ranks(_first_row(table))
    if table.values.shape[1] > 2:
        raise InputError("there must be one column of labels, after the row names if any")
    has_header = len(table.values) == rows + 1 and _first_row(table)[-1] not in table.texts(-1)[1:]
    return _label_ranks(table, -1, skip=int(has_header))


def _first_row(table: Table) -> list[str]:
    return [table.texts(position)[0] for position in range(table.values.shape[1])]


def _label_ranks(table: Table, position: int, skip: int = 0) -> Array:
    kinds = np.zeros(0) if table.kinds is None else table.kinds[skip:, position]
    if not np.isin(kinds, (Cell.TEXT, Cell.GARBLED)).any():
        return table.values[skip:, position]
    return ranks([None if text in ("", "NA") else text for text in table.texts(position)[skip:]])


def _index_columns(table: Table, labelled: int | None, asked: list[int] | None) -> list[int]:
    """Return the columns that only name the rows. Those `asked` for by `columns` never do."""
    if table.has_row_names is False or table.values.shape[1] < 2:
        return []
    taken = {labelled, *(asked or ())}
    found = [at for at in range(len(table.names)) if at not in taken and _is_index(table, at)]
    if 0 not in (*taken, *found) and (
        table.has_row_names or _names_rows(table, must_know=table.is_file and asked is None)
    ):
        return [0, *found]
    return found


def _is_index(table: Table, position: int) -> bool:
    """An index was saved by pandas or R, or is called one and holds distinct whole numbers."""
    name, column = table.names[position], table.values[:, position]
    is_nameless = not name and any(table.names)
    if SAVED_INDEX.fullmatch(name) or _is_level(table, position):
        return True
    if not (is_nameless or IDENTIFIER.fullmatch(name)):
        return False
    return bool((column == np.round(column)).all()) and len(np.unique(column)) == len(column)


def _is_level(table: Table, position: int) -> bool:
    """Each level of an index is saved as a column without a name, before the first that has one."""
    return any(table.names) and not any(table.names[at] for at in range(position + 1))


def _row_names(table: Table, indices: list[int]) -> tuple[str, ...]:
    levels = [indices[0], *(at for at in indices[1:] if _is_level(table, at))]
    return tuple(" ".join(parts).strip() for parts in zip(*map(table.texts, levels), strict=True))


def _names_rows(table: Table, must_know: bool) -> bool:
    """Return whether the first column holds distinct words. Refuse to guess about 0, 1, 2, ..."""
    column = table.values[:, 0]
    if not table.is_numeric()[0]:
        return bool(table.count(Cell.TEXT)[0]) and len(set(table.texts(0))) == len(column)
    if must_know and _counts_from(0, column):
        raise InputError(
            f"column {column_title(table.names, 0)} counts 0, 1, 2, ... as a saved index does; "
            "say `row_names: true` to set it aside or `row_names: false` to use it"
        )
    return False


def _counts_from(first: int, column: Array) -> bool:
    return len(column) >= LEAST_COUNTER and np.array_equal(column, np.arange(len(column)) + first)


def _is_date(table: Table, position: int) -> bool:
    if not (table.names and DATE.fullmatch(table.names[position])):
        return False
    column = table.values[:, position]
    return not ((column < SERIAL_DATES[0]) | (column > SERIAL_DATES[1])).any()


def _usable(table: Table, positions: list[int]) -> tuple[list[int], list[str]]:
    """Return the columns of numbers, and notes on the others."""
    numeric, worded, numbers = table.is_numeric(), table.count(Cell.TEXT), table.count(Cell.NUMBER)
    groups: dict[str, list[int]] = {"numeric": [], "text": [], "mostly text": [], "date": [], "empty": []}
    for at in positions:
        if numeric[at]:
            groups["date" if _is_date(table, at) else "numeric"].append(at)
        else:
            groups["mostly text" if numbers[at] else "text" if worded[at] else "empty"].append(at)
    kept = groups.pop("numeric")
    notes = [f"{kind} {columns_titled(table.names, at)} set aside" for kind, at in groups.items() if at]
    if not kept:
        cause = "; ".join(["there is no column of numbers", *notes])
        raise InputError(cause if len(table.values) > 1 else "there is no row of numbers", "data")
    if kept[0] == 0 and any(_counts_from(first, table.values[:, 0]) for first in (0, 1)):
        notes.append(f"column {column_title(table.names, 0)} counts the rows, and is used as data")
    return kept, notes


def _require_numbers(table: Table, positions: list[int]) -> None:
    """Refuse the first cell of these columns that is neither a number nor missing."""
    faults, numbers = table.count(Cell.TEXT, Cell.GARBLED), table.count(Cell.NUMBER)
    faults += table.count(Cell.TRUTH) * (numbers > 0)
    column = next((at for at in positions if faults[at]), None)
    if column is None or table.kinds is None:
        return
    bad = (Cell.TEXT, Cell.GARBLED, *([Cell.TRUTH] if numbers[column] else []))
    row = int(np.argmax(np.isin(table.kinds[:, column], bad)))
    text = table.texts(column)[row]
    fault = "is complex, and only real data is supported" if COMPLEX.fullmatch(text) else "is not a number"
    more = f" (one of {faults[column]:,} such cells)" if faults[column] > 1 else ""
    cure = "correct it, or leave the column out with `columns`"
    if row == 0 and table.is_file:
        cure += (
            "; if this is the header, "
            + "say `header: true` or " * (not table.names)
            + "`skip` what is above"
        )
    place = f"{table.place(row)}, column {column_title(table.names, column)}"
    raise InputError(f"{place}: {quoted(text)} {fault}{more}; {cure}", "data")
