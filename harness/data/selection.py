"""Which rows and columns of a Table are used: the keys `columns`, `labels` and `missing`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout, RowKeys
from harness.data.labels import column_labels, given_labels
from harness.data.numerals import Cell
from harness.data.tables import ColumnKind, Table
from harness.data.wording import column_title, columns_titled, counted, listed, quoted
from harness.errors import InputError, unknown

PER_ROW_EXTRAS = ("labels", "planted")
PER_COLUMN = "columns."  # extras named so have a row for each column of the data
MOST_CHOICES = 30
SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|level_\d|__index_level_\d__|\.\.\.\d")
INDEX_REREAD_BY_R = re.compile(r"X(\.\d+)?")
THING = "(subject|patient|participant|respondent|customer|user|student|sample|case|record|serial|obs)"
NUMBERED = f"({THING}|row|item|employee|account|invoice|order|s[lr]?)"
IDENTIFIER = re.compile(
    rf"(?i:(.*[\W_])?id([\W_].*|\d)?|idx|index|identifier|#|nr\.?|row[ ._]?names?|{THING}"
    rf"|{NUMBERED}[ _.]*(code[ _.])?(id|key|no|nr|number|#)\.?)|No\.?|.*[a-z]I[Dd]"
)
CODE = re.compile(r"(?i).*(id|key|code|[\W_]no\.?|nr|number|nummer|zip|fips|phone)")  # or a count, or `acid`
COUNTER = re.compile(r"(?i)row|line|no|num|number|item|entry|point|node|observation")
DATE = re.compile(r"(?i)(.*[ _])?(date|datum)([ _].*)?")
COMPLEX = re.compile(r".*[0-9.][ij]\)?")
SERIAL_DATES = (20_000, 70_000)  # a spreadsheet's numbers for the days from 1954 to 2091
LEAST_COUNTER = 5  # a shorter run 0, 1, 2, ... is no sign of an index
LEAST_DISTINCT = 10  # fewer whole numbers often differ by chance
LEAST_SERIAL_NUMBER = 10_000


def select_columns(table: Table, columns: Sequence[int | str] | None = None, labels: Any = None) -> Dataset:
    """Return the columns asked for, or else all those of measurements, with the labels in `extras`.

    `labels` is a column's name or number, a file, or the labels themselves.
    """
    data, names = table.data, table.data.column_names
    is_file = isinstance(labels, str) and labels not in names and Path(labels).is_file()
    labelled = _find(data, labels, "labels") if isinstance(labels, int | str) and not is_file else None
    asked = [_find(data, column, "columns") for column in columns or ()]
    for position, times in Counter(asked).items():
        if times > 1:
            raise InputError(f"`columns` names column {column_title(names, position)} twice", "columns")
    kept, notes = [at for at in asked or range(data.cols) if at != labelled], list[str]()
    if table.texts is not None:
        indices = _index_columns(table, {labelled, *asked}, must_know=table.is_file and not asked)
        if indices:
            data = _with_row_names(table, indices)
            notes.append(f"{columns_titled(names, indices)} taken as row names")
        if not asked:
            kept = _measurements(table, sorted(set(kept) - set(indices)), notes)
        _require_numbers(table, kept, notes)
        names = names or tuple(str(at + 1) for at in range(data.cols))
    extras = {name: part[kept] if name.startswith(PER_COLUMN) else part for name, part in data.extras.items()}
    if labelled is not None:
        extras["labels"] = column_labels(table, labelled)
        notes.append(f"column {column_title(names, labelled)} taken as labels")
    elif labels is not None:
        extras["labels"] = given_labels(labels, data.rows)
    is_whole = kept == list(range(data.cols))
    data = replace(
        data,
        matrix=data.matrix if is_whole else data.matrix[:, kept],
        extras=extras,
        column_names=tuple(names[at] for at in kept) if names else (),
        notes=(*notes, *data.notes),
    )
    return _select_rows(data, np.array(kept)) if data.layout is Layout.GRAM and not is_whole else data


def _find(data: Dataset, wanted: int | str, key: str) -> int:
    """Return the position of a column given by name or else by number: from 1, or from -1 at the end."""
    name, names = str(wanted), data.column_names
    if data.layout is Layout.GRAPH:
        raise InputError(f"`{key}` names a column, but this is a graph, not a table", key)
    if names.count(name) > 1:
        raise InputError(f"several columns are named {quoted(name)}; give `{key}` as a number", key)
    if name in names:
        return names.index(name)
    if name.removeprefix("-").isdecimal():
        if not 1 <= abs(number := int(name)) <= data.cols:
            raise InputError(f"`{key}` names column {name}, but they are numbered from 1 to {data.cols}", key)
        return number - 1 if number > 0 else data.cols + number
    if not any(names):
        cure = f"give `{key}` as a number from 1" + (", or a file that exists" * (key == "labels"))
        raise InputError(f"no column is named {quoted(name)}: the columns have no names; {cure}", key)
    reason = unknown("column", name, filter(None, names))
    raise InputError(reason if len(names) <= MOST_CHOICES else reason.split("; choose")[0], key)


def _index_columns(table: Table, taken: set[int | None], must_know: bool) -> list[int]:
    """Return the columns that only name the rows. Those `taken` by `columns` or `labels` never do."""
    if table.has_row_names is False or table.data.cols < 2:
        return []
    levels = next((at for at, name in enumerate(table.data.column_names) if name), 0)
    found: list[int] = []
    for at in range(len(table.data.column_names)):
        if at not in taken and (at < levels or _is_identifier(table, at, follows_index=at - 1 in found[-1:])):
            found.append(at)
    if 0 not in (*taken, *found) and (table.has_row_names or _begins_with_names(table, must_know)):
        return [0, *found]
    return found


def _is_identifier(table: Table, position: int, follows_index: bool) -> bool:
    """An identifier was saved as an index by pandas or R, or is called one and holds no fractions."""
    names, column = table.data.column_names, table.data.matrix[:, position]
    name = names[position]
    if SAVED_INDEX.fullmatch(name) or IDENTIFIER.fullmatch(name):
        has_fractions = (np.floor(column) < column).any()
        is_numbering = not has_fractions and table.content(position) is ColumnKind.NUMBERS
        return is_numbering or bool(SAVED_INDEX.fullmatch(name))
    if not name or (follows_index and INDEX_REREAD_BY_R.fullmatch(name) and "Y" not in names):
        return _is_whole(column) and len(np.unique(column)) == len(column)
    return bool(COUNTER.fullmatch(name)) and _is_counting(column, least=2)


def _begins_with_names(table: Table, must_know: bool) -> bool:
    """Return whether the first column holds distinct words, or the names of the other columns."""
    data, column = table.data, table.data.matrix[:, 0]
    if table.content(0) is not ColumnKind.NUMBERS:
        return table.content(0) is not ColumnKind.NOTHING and len(set(table.written(0))) == data.rows
    if data.cols == data.rows + 1 and tuple(table.written(0)) == data.column_names[1:]:
        return True
    if not must_know or data.rows < LEAST_COUNTER:
        return False
    if _is_counting(column) and (column[0] == 0 or not data.column_names):
        sign = f"counts {column[0]:.0f}, {column[1]:.0f}, {column[2]:.0f}, ... as a saved index does"
    elif not data.column_names and _is_whole(column) and column.min() >= LEAST_SERIAL_NUMBER:
        if not (np.floor(data.matrix[0]) < data.matrix[0]).any():
            return False
        sign = "holds long whole numbers, as identifiers do"
    else:
        return False
    cure = "say `row_names: true` to set it aside or `row_names: false` to use it"
    raise InputError(f"column {column_title(data.column_names, 0)} {sign}; {cure}")


def _is_whole(column: Array) -> bool:
    return bool((column == np.floor(column)).all())


def _is_counting(column: Array, least: int = LEAST_COUNTER) -> bool:
    is_likely = len(column) >= least and column[0].is_integer() and column[1] == column[0] + 1
    return is_likely and np.array_equal(column, column[0] + np.arange(len(column)))


def _with_row_names(table: Table, indices: list[int]) -> Dataset:
    """Each level of an index is saved as a column without a name."""
    levels = [indices[0], *(at for at in indices[1:] if not any(table.data.column_names[: at + 1]))]
    if len(levels) == 1:
        keys = RowKeys(table.data.column_names[levels[0]] if table.data.column_names else "")
        return replace(table.data, row_names=tuple(table.written(levels[0])), row_keys=keys)
    cells = list(zip(*map(table.written, levels), strict=True))
    names = tuple(" ".join(row).strip() for row in cells)
    return replace(table.data, row_names=names, row_keys=RowKeys(values=np.array(cells, dtype=object)))


def _measurements(table: Table, positions: list[int], notes: list[str]) -> list[int]:
    """Return the columns of numbers, and add notes on the others."""
    names, matrix, groups = table.data.column_names, table.data.matrix, defaultdict(list)
    for at in positions:
        content, column = table.content(at), matrix[:, at]
        if content is ColumnKind.NUMBERS and names and DATE.fullmatch(names[at]):
            are_days = not ((column < SERIAL_DATES[0]) | (column > SERIAL_DATES[1])).any()
            content = ColumnKind.DATES if are_days else content
        groups[content].append(at)
    kept = groups.pop(ColumnKind.NUMBERS, [])
    asides = [
        f"{kind} {columns_titled(names, groups[kind])} set aside" for kind in ColumnKind if kind in groups
    ]
    if not kept:
        cause = "; ".join(["there is no column of numbers", *asides])
        raise InputError(cause if len(matrix) > 1 else "there is no row of numbers", "data")
    counters = [at for at in kept if _is_counting(matrix[:, at])][:1]
    notes += asides
    notes += [f"column {column_title(names, at)} counts the rows, and is used as data" for at in counters]
    if doubtful := [at for at in kept if at not in counters and _may_identify(table.data, at)]:
        notes.append(f"{columns_titled(names, doubtful)} used as data, though possibly identifiers")
    return kept


def _may_identify(data: Dataset, position: int) -> bool:
    """Whole numbers may be identifiers if named like codes, or if distinct and first, rising or a count."""
    column = data.matrix[:, position]
    if data.cols == 1 or not (column[0].is_integer() and _is_whole(column)):
        return False
    if data.column_names and CODE.fullmatch(data.column_names[position]):
        return True
    is_rising, fills_range = (column[1:] > column[:-1]).all(), column.max() == column.min() + data.rows - 1
    is_suspect = bool(position == 0 or is_rising or fills_range)
    return is_suspect and len(np.unique(column)) == data.rows >= LEAST_DISTINCT


def _require_numbers(table: Table, positions: list[int], notes: list[str]) -> None:
    """Refuse the first cell of these columns that is neither a number nor missing. Note true and false."""
    names, mixed = table.data.column_names, [at for at in positions if at in table.kinds]
    for at in mixed:
        truths = table.holds(at, Cell.TRUTH) & table.holds(at, Cell.NUMBER).any()
        rows = np.flatnonzero(table.holds(at, Cell.TEXT, Cell.GARBLED) | truths)
        if not rows.size:
            continue
        text = table.written(at)[rows[0]]
        fault = "complex, and only real data is supported" if COMPLEX.fullmatch(text) else "not a number"
        fault += f" (one of {len(rows):,} such cells)" * (len(rows) > 1)
        cure = "correct it, or leave the column out with `columns`"
        if rows[0] == 0 and table.is_file:
            cure += (
                f"; if this is the header, {'' if names else 'say `header: true` or '}`skip` what is above"
            )
        place = f"{table.place(rows[0])}, column {column_title(names, at)}"
        raise InputError(f"{place}: {quoted(text)} is {fault}; {cure}", "data")
    if flags := [at for at in mixed if table.holds(at, Cell.TRUTH).any()]:
        notes.append(f"true and false in {columns_titled(names, flags)} taken as 1 and 0")


def _select_rows(data: Dataset, kept: Array) -> Dataset:
    """Keep the rows with these positions. Rows without names get their old positions as names."""
    names = tuple(data.row_names[row] if data.row_names else str(row) for row in kept)
    extras = {
        name: values[kept] if name in PER_ROW_EXTRAS and len(values) == data.rows else values
        for name, values in data.extras.items()
    }
    keys = data.row_keys
    keys = replace(keys, values=None if keys.values is None else keys.values[kept], positions=kept)
    return replace(data, matrix=data.matrix[kept], extras=extras, row_names=names, row_keys=keys)


def without_missing(data: Dataset, drop: bool, place: Callable[[int], str]) -> Dataset:
    """Drop the rows with an entry or a label that is not finite, or refuse the first of them."""
    with np.errstate(all="ignore"):  # entries that are scaled down so have a finite sum, if they are finite
        sums = data.matrix @ np.full(data.cols, 0.5 / data.cols)
    faulty = ~(np.isfinite(sums) & np.isfinite(data.extras.get("labels", 0)))
    rows = np.flatnonzero(faulty).tolist()
    if not rows:
        return data
    if not drop or data.layout is not Layout.TABLE:
        cure = f"; `missing: drop` drops {counted(len(rows), 'such row')}" * (data.layout is Layout.TABLE)
        raise InputError(f"{place(rows[0])}, {_fault_in(data, rows[0])}{cure}", "data")
    if faulty.all():
        raise InputError(f"every row has a missing value, as in {_fault_in(data, 0)}; see `columns`", "data")
    note = f"{counted(len(rows), 'row')} with missing values dropped ({listed(list(map(place, rows)))})"
    return replace(_select_rows(data, np.flatnonzero(~faulty)), notes=(*data.notes, note))


def _fault_in(data: Dataset, row: int) -> str:
    values = replace(data, matrix=data.matrix[row : row + 1]).stored()[0]
    if np.isfinite(values).all():
        return "the labels: the label is missing"
    column = int(np.argmin(np.isfinite(values)))
    fault = "missing (empty or NaN)" if np.isnan(values[column]) else "infinite"
    return f"column {column_title(data.column_names, column)}: the value is {fault}"
