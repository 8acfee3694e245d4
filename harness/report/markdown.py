"""The report in GitHub's Markdown."""

import html
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from harness.errors import printable
from harness.report.document import Block, Bullets, Content, Document, Facts, ReportTable, Views, figure_links
from harness.report.figures.charts import Chart
from harness.report.text import Link, shortened, with_code

# A job summary may hold 1 MiB; these keep a report of any run well below it.
MOST_ROWS = 100
LONGEST_CELL = 300
VIEWS_BYTES = 150_000
FOLDED_FROM = 25
SPECIAL = re.compile(
    r"""[\\`*\[\]<>|&$~#@]
    | (?<![^\W_])_ | _(?![^\W_])     # an underscore inside a word means nothing
    | :(?=\S) | (?<=www)\.           # links and emoji
    """,
    re.VERBOSE,
)
LIST_MARK = re.compile(r"^(\d*)([-+.)])")


def escaped(text: str) -> str:
    return with_code(printable(text), partial(SPECIAL.sub, r"\\\g<0>"), ("<code>", "</code>")).strip()


def _line(text: str) -> str:
    """Escape text that starts a line, where a dash or a number would start a list."""
    return LIST_MARK.sub(r"\1\\\2", escaped(text))


def markdown(document: Document, figures: Mapping[Chart, str], kept: Collection[str] | None = None) -> str:
    """`figures` gives each chart's path without its suffix. Given `kept`, no other file is linked."""
    return _Writer(figures, kept).document(document)


class _Writer:
    def __init__(self, figures: Mapping[Chart, str], kept: Collection[str] | None) -> None:
        self._figures, self._kept = figures, kept
        self._views: dict[str, str] = {}  # those that there is room for, by their anchors

    def document(self, document: Document) -> str:
        for block in document.blocks:
            if isinstance(block, Views):
                self._fit(block)
        parts = [f"# {escaped(document.title)}", f"**{escaped(str(document.gate))}**"]
        parts += [_line(document.headline), escaped(document.outcome)]
        for title, blocks in document.sections.items():
            parts += [f"## {title}", *map(self._block, blocks)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _fit(self, views: Views) -> None:
        room = VIEWS_BYTES
        for view, solves in views.with_solves(MOST_ROWS):
            name, summary = (html.escape(shortened(text, LONGEST_CELL)) for text in (view.name, view.summary))
            parts = [
                f'<a name="{view.anchor[1:]}"></a><details><summary>{name} ({summary})</summary>',
                *(f"**{escaped(facts.title)}**\n\n{self._facts(facts)}" for facts in view.facts),
                *map(self._grid, solves),
                "</details>",
            ]
            text = "\n\n".join(parts)
            if (room := room - len(text.encode(errors="replace"))) < 0:
                return
            self._views[view.anchor] = text

    def _block(self, block: Block) -> str:
        match block:
            case Bullets():
                return "\n".join(f"- {_line(shortened(item, 2 * LONGEST_CELL))}" for item in block.items)
            case Facts():
                return f"### {escaped(block.title)}\n\n{self._facts(block)}"
            case ReportTable():
                return self._table(block) if block.name else self._links(block.links)
            case Views():
                cut = block.notice(len(self._views))
                return "\n\n".join(filter(None, ("### Each instance", *self._views.values(), cut)))
            case Chart():
                title, path = escaped(block.title), self._figures[block]
                parts = (f"### {title}", f"![{title}]({path}.png)", escaped(block.caption))
                return "\n\n".join(filter(None, (*parts, self._links(figure_links(path)[:1]))))
            case _:
                return _line(block)

    def _facts(self, facts: Facts) -> str:
        items = []
        for label, lines in facts.lines.items():
            texts = [LIST_MARK.sub(r"\1\\\2", self._text(line, 3 * LONGEST_CELL)) for line in lines]
            value = f" {texts[0]}" if len(texts) == 1 else "".join(f"\n  - {text}" for text in texts)
            items.append(f"- {_line(label)}:{value}")
        return "\n".join(items)

    def _table(self, table: ReportTable) -> str:
        body = self._grid(table)
        if len(table.rows) > FOLDED_FROM:
            body = f"<details><summary>{len(table.rows):,} rows</summary>\n\n{body}\n\n</details>"
        parts = (f"### {table.title}", body, escaped(table.caption), self._links(table.links))
        return "\n\n".join(filter(None, parts))

    def _grid(self, table: ReportTable) -> str:
        sides = ("--:" if content is Content.NUMBER else ":--" for content in table.contents)
        header, *rows = (
            table_row(list(map(self._text, row))) for row in (table.header, *table.rows[:MOST_ROWS])
        )
        grid = "\n".join([header, f"|{'|'.join(sides)}|", *rows])
        return "\n\n".join(filter(None, (grid, table.notice(MOST_ROWS))))

    def _links(self, links: Sequence[Link]) -> str:
        return ", ".join(self._text(link) for link in links if self._leads_somewhere(link))

    def _text(self, text: str, length: int = LONGEST_CELL) -> str:
        shown = escaped(shortened(text, length))
        return f"[{shown}]({text.url})" if isinstance(text, Link) and self._leads_somewhere(text) else shown

    def _leads_somewhere(self, link: Link) -> bool:
        return link.target in self._views if link.is_view else self._kept is None or link.target in self._kept


def table_row(cells: Sequence[str]) -> str:
    """Return a line of a table from cells that are escaped already."""
    return "| " + " | ".join(cells) + " |"
