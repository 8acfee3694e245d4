"""The report in LaTeX. A table needs only booktabs, and is plain ASCII, which any pdflatex can set."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TypeGuard

from harness.errors import printable
from harness.report.document import Block, Bullets, Content, Document, Facts, ReportTable, Views, figure_links
from harness.report.figures.charts import Chart
from harness.report.text import Link, shortened, with_code

SYMBOLS = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*`'"},  # arguments of \\, and ligatures
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "-": "-{}",
    "\N{LATIN SMALL LETTER SHARP S}": r"\ss{}", "\N{LATIN SMALL LETTER O WITH STROKE}": r"\o{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$", "\N{EN DASH}": "--", "\N{EM DASH}": "---",
}  # fmt: skip
ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u", "\u0307": ".",
    "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip
GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
SYMBOLS |= {chr(0x3B1 + index): f"$\\{name}$" for index, name in enumerate(GREEK.split())}

LINE_LETTERS = 116  # what a line 16 cm wide holds in \footnotesize
COLUMN_GAP = 2  # in letters
NARROWEST_PROSE = 16
PAGE_LINES = 48
MOST_ROWS = 500
MOST_VIEWS = 100
FIGURE_SIZE = r"width=0.82\linewidth,height=0.78\textheight,keepaspectratio"  # leaves room for the caption
NUMBER = re.compile(r"\[?[-+.\de]{1,30}\]?[,.]?")
LONGEST_CELL = 240
# Any other path gets no link, since TeX and PDF would each read it their way.
PLAIN_PATH = re.compile(r"[A-Za-z0-9_./=+-]+")
CODE = r"\texttt{", "}"
# A table's verdicts link to their certificates in the report. In a paper they are plain text.
LINK_IN_REPORT = r"\newcommand{\reportlink}[2]{\href{run:#1}{#2}}"
LINK_IN_PAPER = r"\providecommand{\reportlink}[2]{#2}"
BREAK_EVERY = 14  # letters without a space, after which a line may end
# In the whole document, tables and figures stay under their headings and do not float.
IN_PLACE = (
    r"\renewenvironment{%(kind)s}[1][]{\par\medskip\noindent\minipage{\linewidth}"
    r"\expandafter\def\csname @captype\endcsname{%(kind)s}}{\endminipage\par\nopagebreak\medskip}"
)


# There, too, a table that is still too wide is scaled down, so that no number runs off the page.
FITTED = (
    r"\let\wholetabular\tabular\let\endwholetabular\endtabular\newsavebox\fitted"
    r"\renewenvironment{tabular}[1]{\begin{lrbox}{\fitted}\wholetabular{#1}}{\endwholetabular\end{lrbox}"
    r"\ifdim\wd\fitted>\linewidth\resizebox{\linewidth}{!}{\usebox\fitted}\else\usebox\fitted\fi}"
)
FACTS = r"\begin{list}{}{\leftmargin=2em\itemindent=-1em\itemsep=0pt\parsep=0pt\topsep=2pt}\small\raggedright"


@cache
def _letter(letter: str) -> str:
    """Set a letter that the standard fonts lack as its code point."""
    if letter.isascii() or letter in SYMBOLS:
        return SYMBOLS.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(letter):04X}{{]}}"


def escaped(text: str) -> str:
    return with_code(text, _plain, CODE)


def _plain(text: str) -> str:
    letters = "".join(map(_letter, unicodedata.normalize("NFC", printable(text))))
    return letters if "--" in text else letters.replace("-{}", "-")


def _breakable(text: str) -> str:
    def words(part: str) -> str:
        return " ".join(r"\allowbreak{}".join(map(_plain, _pieces(word))) for word in part.split(" "))

    return with_code(text, words, CODE).strip()


def _pieces(word: str) -> list[str]:
    """A long name may break after a mark that parts it, and anywhere if there is none. No number does."""
    if len(word) <= BREAK_EVERY or NUMBER.fullmatch(word):
        return [word]
    parts = re.split(r"(?<=[,/_=+])(?=.)|(?<=[^-]-)(?=[A-Za-z])", word)
    return [part[at : at + BREAK_EVERY] for part in parts for at in range(0, len(part), BREAK_EVERY)]


def latex_table(table: ReportTable) -> str:
    """Return one float, or one for each page of a long table."""
    rows = [[shortened(cell, LONGEST_CELL) for cell in row] for row in table.rows[:MOST_ROWS]]
    widths, size = _layout(table, rows)
    caption = " ".join(filter(None, (f"{table.title}.", table.caption, table.notice(MOST_ROWS))))
    first = f"\\caption{{{escaped(caption)}}}\n\\label{{tab:{table.name}}}"
    later = f"\\caption{{{escaped(table.title)}, continued.}}"
    first, later = (first, later) if table.name else ("", "")
    pages = _pages(rows, widths)
    return "\\clearpage\n".join(
        _float(table, page, widths, size, later if number else first) for number, page in enumerate(pages)
    )


def _layout(table: ReportTable, rows: Sequence[Sequence[str]]) -> tuple[dict[int, int], str]:
    """Return, in letters, the widths of the text columns that must wrap to fit the line; and the font."""
    natural = [
        max(*map(len, _heading_lines(title)), *(len(row[index]) for row in rows))
        for index, title in enumerate(table.header)
    ]
    widths = list(natural)
    flexible = [index for index, content in enumerate(table.contents) if content is not Content.NUMBER]
    while flexible and sum(widths) + COLUMN_GAP * len(widths) > LINE_LETTERS:
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] <= NARROWEST_PROSE:
            break
        widths[widest] -= 1
    size = "footnotesize" if sum(widths) + COLUMN_GAP * len(widths) <= LINE_LETTERS else "scriptsize"
    return {index: width for index, width in enumerate(widths) if width < natural[index]}, size


def _pages(rows: Sequence[Sequence[str]], widths: Mapping[int, int]) -> list[list[Sequence[str]]]:
    pages: list[list[Sequence[str]]] = [[]]
    used = 0
    for row in rows:
        lines = max((1 + len(row[index]) * 3 // (2 * width) for index, width in widths.items()), default=1)
        if used + lines > PAGE_LINES:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += lines
    return pages


def _heading_lines(title: str) -> list[str]:
    return title.split(" ", 1) if title.startswith("Gap at") else title.rsplit(" ", 1)


def _float(
    table: ReportTable, rows: Sequence[Sequence[str]], widths: Mapping[int, int], size: str, caption: str
) -> str:
    def cell(index: int, text: str) -> str:
        if index not in widths:
            return _linked(text, escaped(text))
        return f"\\parbox[t]{{{widths[index] / 2}em}}{{\\raggedright {_text(text)}\\strut}}"

    sides = ["r" if content is Content.NUMBER else "l" for content in table.contents]
    headings = [["", *_heading_lines(title)][-2:] for title in table.header]
    header = [" & ".join(map(escaped, line)) + r" \\" for line in zip(*headings, strict=True) if any(line)]
    body = [" & ".join(cell(index, text) for index, text in enumerate(row)) + r" \\" for row in rows]
    definition = LINK_IN_PAPER if any(_is_file(text) for row in rows for text in row) else ""
    return "\n".join([
        r"\begin{table}[htbp]", rf"\centering{definition}", caption,
        rf"\smallskip\{size}\setlength{{\tabcolsep}}{{4pt}}",
        f"\\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", *header, r"\midrule", *body, r"\bottomrule",
        r"\end{tabular}", r"\end{table}", "",
    ])  # fmt: skip


def latex_document(document: Document, figures: Mapping[Chart, str]) -> str:
    """Return a whole document that takes in the tables and figures, with captions ready to copy."""
    parts = [
        r"\documentclass{article}",
        r"\usepackage[margin=2.2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\usepackage[colorlinks,allcolors=blue,bookmarks=false]{hyperref}",
        *(IN_PLACE % {"kind": kind} for kind in ("table", "figure")),
        FITTED,
        LINK_IN_REPORT,
        r"\begin{document}",
        f"\\section*{{{escaped(document.title)}}}",
        f"\\noindent\\textbf{{{escaped(str(document.gate))}}}\n",
        f"\\noindent {escaped(document.headline)} {escaped(document.outcome)}",
    ]
    for title, blocks in document.sections.items():
        parts += [f"\\subsection*{{{title}}}", *(_block(block, figures) for block in blocks)]
    return "\n".join([*filter(None, parts), r"\end{document}", ""])


def _block(block: Block, figures: Mapping[Chart, str]) -> str:
    match block:
        case Bullets():
            items = (f"\\item {_breakable(shortened(item, 2 * LONGEST_CELL))}" for item in block.items)
            return "\n".join([r"\begin{itemize}\raggedright", *items, r"\end{itemize}"])
        case Facts():
            return f"\\subsubsection*{{{escaped(block.title)}}}\n{_facts(block)}"
        case ReportTable():
            return f"\\input{{tables/{block.name}}}\n" * bool(block.name) + _links(block.links)
        case Views():
            return _views(block)
        case Chart():
            return "\n".join([
                r"\begin{figure}[htbp]", r"\centering",
                f"\\includegraphics[{FIGURE_SIZE}]{{{figures[block]}.pdf}}",
                f"\\caption{{{escaped(f'{block.title}. {block.caption}')}}}", r"\end{figure}",
                _links(figure_links(figures[block])),
            ])  # fmt: skip
        case _:
            return f"\\noindent {escaped(block)}\n"


def _views(views: Views) -> str:
    parts = []
    for view, solves in views.with_solves(MOST_VIEWS):
        parts.append(f"\\subsubsection*{{\\raggedright {_text(view.name)}}}")
        for facts in view.facts:
            parts += [f"\\noindent\\emph{{{_text(facts.title)}}}\\nopagebreak", _facts(facts)]
        parts += map(latex_table, solves)
    return "\n".join([*parts, views.notice(MOST_VIEWS), ""])


def _facts(facts: Facts) -> str:
    items = (
        f"\\item \\textbf{{{_text(label)}:}} " + r"\newline ".join(map(_text, lines))
        for label, lines in facts.lines.items()
    )
    return "\n".join([FACTS, *items, r"\end{list}"])


def _links(links: Sequence[Link]) -> str:
    return f"\\noindent{{\\footnotesize {', '.join(map(_text, links))}}}\n"


def _text(text: str) -> str:
    return _linked(text, _breakable(shortened(text, 4 * LONGEST_CELL)) or "{}")


def _linked(text: str, shown: str) -> str:
    return f"\\reportlink{{{text.target}}}{{{shown}}}" if _is_file(text) else shown


def _is_file(text: str) -> TypeGuard[Link]:
    return isinstance(text, Link) and PLAIN_PATH.fullmatch(text.target) is not None
