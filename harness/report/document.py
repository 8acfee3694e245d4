"""A report as plain text in sections, before any format's markup and escaping."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from harness.report.charts import Chart
from harness.report.findings import printable

T = TypeVar("T")


class Content(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    JUDGEMENT = "judgement"  # a verdict or a status, which the page colours
    PROSE = "prose"  # long enough to need line breaks


@dataclass(frozen=True)
class Column(Generic[T]):
    title: str
    cell: Callable[[T], str]
    content: Content = Content.NUMBER


@dataclass(frozen=True)
class Table:
    """`name` becomes the name of its LaTeX file; a table without one is for the web page alone."""

    name: str
    title: str
    caption: str
    header: Sequence[str]
    contents: Sequence[Content]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block = str | Bullets | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    headline: str
    outcome: str
    failed: bool
    sections: Sequence[Section]

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks]


def table(
    name: str, title: str, caption: str, columns: Sequence[Column[T]], items: Sequence[T]
) -> list[Table]:
    """Return a table with a row for each item and without its empty columns; none if there is no item."""
    filled = [(column, [printable(column.cell(item)) for item in items]) for column in columns]
    kept = [(column, cells) for column, cells in filled if any(cells)]
    if not kept:
        return []
    header = [column.title for column, _ in kept]
    contents = [column.content for column, _ in kept]
    rows = list(zip(*(cells for _, cells in kept), strict=True))
    return [Table(name, title, caption, header, contents, rows)]


def bullets(items: Iterable[str], most: int = 20) -> list[Bullets]:
    listed = list(items)
    rest = [f"... and {len(listed) - most:,} more"] if len(listed) > most else []
    return [Bullets([*listed[:most], *rest])] if listed else []
