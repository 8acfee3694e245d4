"""What a run says of the published optima beside its verdicts."""

from collections.abc import Sequence

from harness.report import numbers
from harness.report.document import Cells, ReportTable, table
from harness.report.numbers import has_bracket
from harness.report.rows import Row, Run, having, tally, verdict_name
from harness.report.tables import copied
from harness.results import Agreement


def published_count(verdicts: Sequence[Row]) -> list[str]:
    """Return, for instance, "Published optima against their brackets: 24 inside, 1 outside."."""
    rows = having(verdicts, "published_check", *Agreement)
    return [f"Published optima against their brackets: {tally(rows, 'published_check')}."] if rows else []


def disagreements(verdicts: Sequence[Row]) -> list[str]:
    def proved(row: Row) -> str:
        if not has_bracket(row):
            return f"is contradicted: the problem is {row['verdict']}"
        return "lies outside the bracket [{}, {}]".format(*_ends(row))

    rows = having(verdicts, "published_check", Agreement.OUTSIDE)
    return [f"{verdict_name(row)}: the published optimum, {row['published']}, {proved(row)}" for row in rows]


def published_table(run: Run) -> list[ReportTable]:
    def cells(row: Row) -> Cells:
        lower, upper = _ends(row)
        return {
            **copied(run, row, "instance", "verdict"),
            "Agreement": row["published_check"],
            "Relaxation": row["relaxation"],
            "Lower": lower,
            "Upper": upper,
            "Published": row["published"],
        }

    rows = having(run.verdicts, "published_check", *Agreement)
    rows.sort(key=lambda row: row["published_check"] != Agreement.OUTSIDE)
    caption = (
        "Outside: nothing that the proof allows would print as the published value, rounded or cut short. "
        "Published values are never evidence for a verdict. Bounds are rounded outward."
    )
    return table("published", "Published optima", caption, map(cells, rows))


def _ends(row: Row) -> tuple[str, str]:
    """Show at least the published value's digits, or a bracket could seem to hold what it excludes."""
    digits = sum(map(str.isdigit, row["published"].lower().partition("e")[0]))
    return numbers.bracket(row["lower"], row["upper"], fewest_digits=digits + 1)
