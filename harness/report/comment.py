"""A comparison as a comment for a pull request, in GitHub's Markdown."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from harness.proof.evidence import Status
from harness.report.combined import combined
from harness.report.comparison import Change, Comparison
from harness.report.findings import headline
from harness.report.markdown import escaped, table_row
from harness.report.numbers import nearest
from harness.report.ranking import attempted, penalised_mean
from harness.report.rows import Row, Run, grouped, having, largest, read
from harness.report.standalone import require_replaceable, write_standalone
from harness.report.text import shortened
from harness.results import Results

MARKER = "<!-- tightness compare -->"  # lets a bot find its earlier comment
OPENING = re.compile(re.escape(MARKER).encode())
SECTION_BYTES = 15_000  # four of them stay within the 65,536 characters of a comment
LONGEST_NAME, LONGEST_TEXT = 100, 300


def require_comment_path(path: Path) -> None:
    require_replaceable(path, OPENING)


def write_comment(old: Results, new: Results, comparison: Comparison, path: Path) -> None:
    write_standalone(path, comment(read(old), read(new), comparison).encode(), OPENING)


def comment(old: Run, new: Run, comparison: Comparison) -> str:
    parts = [
        MARKER,
        f"### {comparison.finding} against the baseline",
        f"Suite {_literal(new.info.name)}, {comparison.compared}.",
        f"- Baseline: {escaped(headline(old.verdicts))}\n- New: {escaped(headline(new.verdicts))}",
        _changes(comparison.regressions),
        _solvers(old, new),
        _folded("Other changes", len(comparison.changes), _changes(comparison.changes)),
        _folded(
            "Versions", len(comparison.versions), _cut([f"- {_literal(one)}" for one in comparison.versions])
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _literal(text: str, length: int = LONGEST_NAME) -> str:
    """Escaping is not enough: outside `code`, GitHub turns `@name` into a mention and `#1` into a link."""
    return f"<code>{escaped(shortened(text, length))}</code>"


def _changes(changes: Sequence[Change]) -> str:
    return _cut([f"- {_literal(one.subject)}: {_literal(one.text, LONGEST_TEXT)}" for one in changes])


def _solvers(old: Run, new: Run) -> str:
    """Return a row for each solver and program, over the instances that it ran in both."""
    both = combined({"old": old, "new": new})
    solves = grouped(attempted(both), "problem", "program", "solver")
    lines = []
    for problem, program, solver in grouped(attempted(new), "problem", "program", "solver"):
        before, after = (solves.get((problem, program, f"{solver} ({name})"), []) for name in ("old", "new"))
        if shared := {row["instance"] for row in before} & {row["instance"] for row in after}:
            figures = (
                _figures([row for row in rows if row["instance"] in shared], new) for rows in (before, after)
            )
            cells = (
                one if one == other else f"{one or 'none'} → {other or 'none'}"
                for one, other in zip(*figures, strict=True)
            )
            names = _literal(f"{problem}, {program}"), _literal(solver)
            lines.append(table_row([*names, f"{len(shared):,}", *cells]))
    if not lines:
        return ""
    header = table_row(["Program", "Solver", "Instances", "Solved", "Worst error", "Penalised mean (s)"])
    caption = (
        "Times are shifted geometric means, in which an inaccurate or failed solve counts as its limit. "
        "They vary between identical runs. For a heuristic, solved means that no better point is known."
    )
    return f"{header}\n|:--|:--|--:|--:|--:|--:|\n{_cut(lines)}\n\n{caption}"


def _figures(solves: Sequence[Row], run: Run) -> tuple[str, ...]:
    solved = len(having(solves, "status", Status.SOLVED))
    return f"{solved:,}", nearest(largest(solves, "error")), nearest(penalised_mean(solves, run.info.shift))


def _folded(title: str, count: int, body: str) -> str:
    return f"<details><summary>{title} ({count:,})</summary>\n\n{body}\n\n</details>" if count else ""


def _cut(lines: Sequence[str]) -> str:
    fitting = sum(size <= SECTION_BYTES for size in accumulate(len(line.encode()) + 1 for line in lines))
    rest = f"\n\n... and {len(lines) - fitting:,} more" if fitting < len(lines) else ""
    return "\n".join(lines[:fitting]) + rest
