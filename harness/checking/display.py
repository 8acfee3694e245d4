"""Paragraphs, labelled facts and tables, as text for a terminal and as HTML for a notebook."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.checking.columns import MOST_COLUMNS, NUMBER, SHOWN_OF_LONG, most_rows, text_lines
from harness.errors import printable
from harness.problems.labelled import Labelled, Labels, from_pandas
from harness.report.text import Message, with_code

if TYPE_CHECKING:
    import pandas as pd

NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"  # a notebook would set what stands between two dollar signs


@dataclass(frozen=True)
class Section:
    heading: str
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class CaptionedTable:
    caption: str
    cells: Labelled


Block = Section | CaptionedTable | str


def as_text(blocks: Iterable[Block]) -> str:
    paragraphs = ("\n".join(map(printable, _lines(block))) for block in blocks)
    return "\n\n".join(paragraphs)


def _lines(block: Block) -> list[str]:
    if isinstance(block, str):
        return [block]
    if isinstance(block, Section):
        margin = max((len(label) for label, _ in block.facts), default=0)
        lines = (f"  {label:<{margin}}  {fact}" for label, fact in block.facts)
        return [*filter(None, [block.heading]), *lines]
    width = shutil.get_terminal_size((110, 24)).columns
    rows = text_lines(block.cells, width - 2)
    return [*filter(None, [block.caption]), *(f"  {line}".rstrip() for line in rows)]


def as_html(blocks: Iterable[Block]) -> str:
    return f'<div class="{NO_MATHEMATICS}">{"".join(map(_html, blocks))}</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{_html_text(block)}</p>"
    if isinstance(block, CaptionedTable):
        return _bold(block.caption) + _html_table(block.cells)
    cell = 'style="text-align: left; padding: 0.1em 0.6em"'
    rows = "".join(
        f"<tr><th {cell}>{escape(label)}</th><td {cell}>{_html_text(fact)}</td></tr>"
        for label, fact in block.facts
    )
    return _bold(block.heading) + (f"<table>{rows}</table>" if rows else "")


def _html_text(text: str) -> str:
    return with_code(Message(text), escape, ("<code>", "</code>"))


def _bold(text: str) -> str:
    return f"<p><strong>{escape(text)}</strong></p>" if text else ""


def _html_table(table: Labelled) -> str:
    limits = {"max_rows": most_rows(table), "max_cols": MOST_COLUMNS, "show_dimensions": "truncate"}
    return str(table.to_pandas().to_html(border=0, float_format=NUMBER, na_rep="", **limits))


def short_entries(entries: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the entries that need no table."""
    return [(name, as_line(value)) for name, value in entries.items() if _fits_a_line(value)]


def is_single(value: Any) -> bool:
    return not isinstance(value, Mapping) and np.ndim(value) == 0


def _fits_a_line(value: Any) -> bool:
    """A vector needs a table only if its entries have names."""
    return is_single(value) or (np.ndim(value) == 1 and not has_names(value))


def has_names(value: Any) -> bool:
    value = from_pandas(value)
    return isinstance(value, Labelled) and value.ndim == 1 and not isinstance(value.rows.levels[0], range)


def as_line(value: Any) -> str:
    if is_single(value):
        value = value[()] if isinstance(value, np.ndarray) else value
        return f"{value:.10g}" if isinstance(value, float | complex) else str(value)
    entries = np.asarray(value)
    most = SHOWN_OF_LONG * 2 if entries.dtype.kind in "biu" else SHOWN_OF_LONG
    words = [f"{entry:.6g}" if isinstance(entry, float | complex) else str(entry) for entry in entries[:most]]
    return ", ".join(words) + (f", ... ({len(entries):,} in all)" if len(entries) > most else "")


def as_table(name: str, value: Any) -> Labelled:
    """Return an entry of a solution as a table, with its own row and column names if it has any."""
    if isinstance(value, Mapping):
        import pandas as pd

        value = pd.Series(value)
    table = from_pandas(value)
    if isinstance(table, Labelled):
        return table if table.ndim > 1 else replace(table, columns=Labels.of([name]), ndim=2)
    if np.ndim(value) > 1:
        return Labelled.matrix(np.reshape(value, (len(value), -1)))
    return Labelled.table({name: np.atleast_1d(value)}, Labels.of(range(np.size(value))))


def as_frame(name: str, value: Any) -> "pd.DataFrame":
    """A caller's own series or frame keeps its types."""
    import pandas as pd

    if isinstance(value, pd.Series):
        return value.to_frame(name)
    return value if isinstance(value, pd.DataFrame) else as_table(name, value).to_pandas()


def tables(entries: Mapping[str, Any]) -> Iterator[CaptionedTable]:
    """Yield the entries' tables in order: vectors over the same rows side by side, and wide ones upright."""
    found: list[CaptionedTable] = []
    for name, value in entries.items():
        if _fits_a_line(value) or not (len(cells := as_table(name, value)) and len(cells.columns)):
            continue
        if np.ndim(value) > 1:
            found.append(
                CaptionedTable(name, cells.transposed() if len(cells.columns) > max(len(cells), 6) else cells)
            )
        elif alike := [
            at for at, each in enumerate(found) if not each.caption and each.cells.rows == cells.rows
        ]:
            first = found[alike[0]].cells
            columns = dict(zip(first.columns.levels[0], first.by_column, strict=True))
            found[alike[0]] = CaptionedTable(
                "", Labelled.table(columns | {name: cells.by_column[0]}, first.rows)
            )
        else:
            found.append(CaptionedTable("", cells))
    yield from found
