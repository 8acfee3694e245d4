"""CSV files whose floats read back exactly and whose text stays text in a spreadsheet."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

GUARD = "'"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", GUARD)
TRUTH = {"true": True, "false": False}


def csv_text(table: "pd.DataFrame") -> str:
    """Return the table as CSV, with an apostrophe before text that could pass for a formula or a number."""
    guarded = table.astype(object)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        texts = {cell for cell in guarded[name] if isinstance(cell, str)}
        if risky := {text: GUARD + text for text in texts if _needs_guard(text)}:
            guarded[name] = guarded[name].mask(guarded[name].isin(risky), guarded[name].map(risky))
    header = [GUARD + name if _needs_guard(name) else name for name in table]
    return str(guarded.to_csv(index=False, header=header, lineterminator="\r\n"))


def read_table(path: Path, texts: Collection[str], required: Sequence[str]) -> "pd.DataFrame":
    """Undo `csv_text`. An empty cell is "" in the columns `texts` and NaN in the others."""
    import pandas as pd

    try:
        table = pd.read_csv(
            path,
            dtype=dict.fromkeys(texts, "str"),
            keep_default_na=False,
            na_values=[""],
            float_precision="round_trip",
            low_memory=False,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as CSV in UTF-8: {error}") from error
    table = table.rename(columns=lambda name: name.strip().removeprefix(GUARD))
    if missing := [name for name in required if name not in table]:
        raise InputError(
            f"{path}: no column `{missing[0]}`; expected the comma-separated table that a run writes"
        )
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"{path}: the rows have more cells than the header")
    table = table.dropna(how="all").reset_index(drop=True)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if name in texts:
            table[name] = table[name].fillna("").str.removeprefix(GUARD)
        else:
            table[name] = table[name].astype(object).map(_cell, na_action="ignore").infer_objects()
    return table


def _needs_guard(text: str) -> bool:
    return text.startswith(FORMULA_STARTS) or not isinstance(_cell(text), str)


def _cell(text: Any) -> Any:
    """Read one cell of a column that mixes text and numbers."""
    if not isinstance(text, str):
        return text
    if text.startswith(GUARD):
        return text.removeprefix(GUARD)
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return TRUTH.get(text.lower(), text)
