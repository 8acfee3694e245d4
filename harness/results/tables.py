"""CSV files whose floats read back exactly and whose text stays text in a spreadsheet."""

import csv
import io
import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arrays import Array
from harness.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

GUARD = "'"
FORMULA_STARTS = ("=", "+", "-", "@", " ", "\t", "\r", "\n", GUARD)
SEPARATORS = ",;\t"  # a spreadsheet may save the table with any of these
WORDS = {"true": True, "false": False, "": math.nan}


def csv_text(table: "pd.DataFrame") -> str:
    """Return the table as CSV, with an apostrophe before text that could pass for a formula or a number."""
    import pandas as pd

    cells = table.to_numpy(dtype=object, copy=True)
    for column in cells.T:
        texts = {cell for cell in column if isinstance(cell, str)}
        if risky := {text: GUARD + text for text in texts if _needs_guard(text)}:
            column[:] = [risky.get(cell, cell) for cell in column]
    header = [GUARD + name if _needs_guard(name) else name for name in table]
    return str(pd.DataFrame(cells, columns=header, dtype=object).to_csv(index=False, lineterminator="\r\n"))


def read_table(path: Path, texts: Collection[str], required: Sequence[str]) -> "pd.DataFrame":
    """Undo `csv_text`. An empty cell is "" in the columns `texts` and NaN in the others."""
    import pandas as pd

    try:
        text = path.read_bytes().decode("utf-8-sig")
        separator = max(SEPARATORS, key=text.lstrip().partition("\n")[0].count)
        dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        cells = pd.read_csv(
            io.StringIO(text), header=None, dtype=object, na_filter=False, **dialect
        ).to_numpy()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as CSV in UTF-8: {str(error).strip()}") from error
    names = [name.strip().removeprefix(GUARD) for name in cells[0]]
    names = [
        name.lower() if name.lower() in required and name.lower() not in names else name for name in names
    ]
    if missing := [name for name in required if name not in names]:
        raise InputError(f"{path}: no column `{missing[0]}`; expected a run's table, with its header first")
    if not text.endswith(("\n", "\r")):
        *_, last = csv.reader(io.StringIO(text, newline=""), **dialect)
        if len(last) < len(names):
            raise InputError(f"{path}: row {len(cells) - 1} has fewer cells than the header; it is cut short")
    rows = cells[1:][(cells[1:] != "").any(axis=1)]
    columns = {
        name: pd.array([cell.removeprefix(GUARD) for cell in column], "str")
        if name in texts
        else _typed(column)
        for name, column in zip(names, rows.T, strict=True)
        if name
    }
    return pd.DataFrame(columns).infer_objects()


def _typed(column: Array) -> Array:
    """Convert with Python's own `float`, which is exact in every version of pandas."""
    with suppress(ValueError, OverflowError):
        return column.astype(np.int64)
    with suppress(ValueError):
        return np.where(column == "", "nan", column).astype(float)
    values = {text: _cell(text) for text in set(column)}
    return np.array([values[text] for text in column], dtype=object)


def _needs_guard(text: str) -> bool:
    return text != "" and (text.startswith(FORMULA_STARTS) or not isinstance(_cell(text), str))


def _cell(text: str) -> Any:
    """Read one cell of a column that may mix text and numbers."""
    if text.startswith(GUARD):
        return text.removeprefix(GUARD)
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return WORDS.get(text.lower(), text)
