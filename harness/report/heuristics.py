"""How often, and how far, routes without a guarantee stop short."""

from dataclasses import dataclass

from harness.proof.evidence import Role, Status, Verdict
from harness.report import numbers
from harness.report.document import Column, Content, Table, table
from harness.report.ranking import FINISHED, median
from harness.report.rows import Row, Run, grouped, having, largest


@dataclass(frozen=True)
class Record:
    """One heuristic's solves, by whether their instance's optimum is proved. `error` is the shortfall."""

    proved: list[Row]
    unproved: list[Row]

    @property
    def first(self) -> Row:
        return (self.proved or self.unproved)[0]


def records(run: Run) -> list[Record]:
    """An optimum is proved by a tight verdict or by an exact route."""
    exact = having(having(run.solve_rows, "role", Role.EXACT), "status", Status.SOLVED)
    proved = grouped([*having(run.verdicts, "verdict", Verdict.TIGHT), *exact], "instance", "component")
    tried = having(having(run.solve_rows, "role", Role.HEURISTIC, Role.GIVEN), "status", *FINISHED)
    return [
        Record(
            proved=[row for row in rows if (row["instance"], row["component"]) in proved],
            unproved=[row for row in rows if (row["instance"], row["component"]) not in proved],
        )
        for rows in grouped(tried, "problem", "program", "solver").values()
    ]


def _short(rows: list[Row]) -> list[Row]:
    return having(rows, "status", Status.SUBOPTIMAL)


def _how_often(rows: list[Row]) -> str:
    return f"{len(_short(rows)):,} of {len(rows):,}" if rows else ""


def shortfalls(run: Run) -> list[Table]:
    columns: list[Column[Record]] = [
        Column("Problem", lambda record: record.first["problem"], Content.TEXT),
        Column("Program", lambda record: record.first["program"], Content.TEXT),
        Column("Method", lambda record: record.first["solver"], Content.TEXT),
        Column("Short of the optimum", lambda record: _how_often(record.proved)),
        Column("Median shortfall", lambda record: numbers.nearest(median(_short(record.proved), "error"))),
        Column("Worst shortfall", lambda record: numbers.nearest(largest(_short(record.proved), "error"))),
        Column("Beaten elsewhere", lambda record: _how_often(record.unproved)),
    ]
    caption = (
        "Counted where a tight verdict or an exact route proves the optimum. Shortfalls are relative, and "
        "taken over the misses. Elsewhere no optimum is proved, and a heuristic can only be beaten by a "
        "better point. A heuristic's miss is not a gap."
    )
    return table("heuristics", "Heuristics against the proved optimum", caption, columns, records(run))
