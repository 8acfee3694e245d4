"""A report as plain text in sections, before any format's markup and escaping."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from harness.errors import printable
from harness.report.figures.charts import Chart
from harness.report.text import Link, Message, first

Cells = Mapping[str, str]  # one row of a table, by heading
MOST_BULLETS = 20


class Content(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    JUDGEMENT = "judgement"  # a verdict or a status, which the page colours
    PROSE = "prose"  # long enough to need line breaks


HEADINGS = {  # a column under any other heading holds numbers
    Content.TEXT: (
        "Problem", "Relaxation", "Program", "Solver", "Method", "Measure", "Parameter", "Expected", "Claimed",
        "Proof", "Mostly tight", "Item", "Run", "Runs", "Suite", "What", "Bounded by", "Role",
    ),
    Content.JUDGEMENT: ("Verdict", "Status", "Agreement", "Change", "Result"),
    Content.PROSE: (
        "Instance", "Case", "Reason", "Value", "Finding", "Statuses", "Subject", "Old", "New", "Data",
        "Parameters", "active_constraints", "conflict", "ray",
    ),
}  # fmt: skip
# The first of these that a table has names its rows.
ROW_NAMES = ("Instance", "Subject", "Case", "Solver", "Method", "Run")
SHORT_SOLVES = ("Program", "Solver", "Status", "Seconds", "Error", "Gap at most", "Reason")


@dataclass(frozen=True)
class ReportTable:
    """`name` becomes the name of its LaTeX and CSV files; a table without one is for the web page alone.

    `sources` are the run's own files, which have every column and digit.
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    sources: Sequence[Link] = ()

    @property
    def links(self) -> list[Link]:
        own = [Link("LaTeX", f"tables/{self.name}.tex"), Link("CSV", f"tables/{self.name}.csv")]
        return [*(own if self.name else ()), *self.sources]

    @property
    def naming_column(self) -> int:
        return next((self.header.index(heading) for heading in ROW_NAMES if heading in self.header), 0)

    def notice(self, most: int) -> str:
        """Return what a format must say if it shows no more than so many rows."""
        return f"These are the first {most} of {len(self.rows):,} rows." if len(self.rows) > most else ""

    @cached_property
    def contents(self) -> list[Content]:
        known = {heading: content for content, headings in HEADINGS.items() for heading in headings}
        return [known.get(heading, Content.NUMBER) for heading in self.header]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Lines of text by their label."""

    title: str
    lines: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class View:
    """All that is said of one instance. Links to it have its `anchor` as their target."""

    name: str
    anchor: str
    summary: str
    facts: Sequence[Facts]


@dataclass(frozen=True)
class Views:
    """A view's solves are the rows of `solves` that link to it."""

    views: Sequence[View]
    solves: ReportTable | None

    def notice(self, most: int) -> str:
        """Return what a format must say if it shows no more than so many views."""
        count = len(self.views)
        return f"These are {most} of {count:,} instances; the web page has them all." if count > most else ""

    def with_solves(self, most: int) -> Iterator[tuple[View, list[ReportTable]]]:
        """Yield the first views, each with a table that is narrow enough for paper."""
        rows: dict[str, list[Cells]] = {view.anchor: [] for view in self.views[:most]}
        header = self.solves.header if self.solves else ()
        for row in self.solves.rows if self.solves else ():
            if isinstance(name := row[0], Link) and name.target in rows:
                cells = dict(zip(header, row, strict=True))
                component = {"Component": name.rpartition(", component ")[2] * (", component " in name)}
                rows[name.target].append(component | {key: cells.get(key, "") for key in SHORT_SOLVES})
        for view in self.views[:most]:
            yield view, table("", "", "", rows[view.anchor])


Block = str | Bullets | Facts | ReportTable | Chart | Views


class GateResult(StrEnum):
    PASSED = "Passed"
    FAILED = "Failed"
    WORSE = "Worse"  # of several runs, each of which passed
    UNKNOWN = "Not recorded"


@dataclass(frozen=True)
class Gate:
    result: GateResult
    reason: str

    def __str__(self) -> str:
        return f"{self.result}: {self.reason}."


@dataclass(frozen=True)
class Document:
    title: str
    gate: Gate
    headline: str
    outcome: str
    sections: Mapping[str, Sequence[Block]]

    @property
    def blocks(self) -> list[Block]:
        return [block for blocks in self.sections.values() for block in blocks]


def figure_links(path: str) -> list[Link]:
    return [Link("PDF", f"{path}.pdf"), Link("PNG", f"{path}.png")]


def table(
    name: str, title: str, caption: str, rows: Iterable[Cells], sources: Sequence[Link] = ()
) -> list[ReportTable]:
    """Return a table without its empty columns; none if there is no row."""
    listed = list(rows)
    if not listed:
        return []
    header = [heading for heading in listed[0] if any(row[heading] for row in listed)]
    kinds = [(heading, Message if heading == "Reason" else printable) for heading in header]
    cells = [[kind(row[heading]) for heading, kind in kinds] for row in listed]
    return [ReportTable(name, title, caption, header, cells, sources)]


def bullets(items: Sequence[str]) -> list[Bullets]:
    return [Bullets(list(map(Message, first(items, MOST_BULLETS))))] if items else []
