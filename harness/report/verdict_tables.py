"""Tables of verdicts, of what went wrong, and of every row."""

from collections.abc import Sequence
from operator import itemgetter

from harness.proof.evidence import Status, Verdict
from harness.report import numbers
from harness.report.document import Column, Content, Table, table
from harness.report.findings import misses_expectation, span, widest_gap
from harness.report.rows import WORST_FIRST, Row, Run, grouped, having, is_number, largest, subject, text

OUTWARD = "Bounds are rounded outward. Gaps are relative to the larger end of the bracket."


def text_column(name: str, title: str = "", content: Content = Content.TEXT) -> Column[Row]:
    return Column(title or name.capitalize(), itemgetter(name), content)


def _measured(name: str, title: str, digits: int = 2) -> Column[Row]:
    def cell(row: Row) -> str:
        return numbers.nearest(row[name], digits) if is_number(row[name]) else text(row[name])

    return Column(title, cell)


INSTANCE: Column[Row] = Column("Instance", subject, Content.PROSE)
VERDICT = text_column("verdict", content=Content.JUDGEMENT)
STATUS = text_column("status", content=Content.JUDGEMENT)
REASON = text_column("message", "Reason", Content.PROSE)
GAP: Column[Row] = Column("Gap at most", lambda row: numbers.gap_at_most(row["gap"]))
BRACKET: list[Column[Row]] = [
    Column("Lower", lambda row: numbers.bracket(row["lower"], row["upper"])[0]),
    Column("Upper", lambda row: numbers.bracket(row["lower"], row["upper"])[1]),
    GAP,
]


def overview(run: Run) -> list[Table]:
    """A row for each problem and relaxation."""
    return _counts(run, "verdicts", "Verdicts", ("problem", "relaxation"))


def by_case(run: Run) -> list[Table]:
    return _counts(run, "cases", "Verdicts by case", ("case", "relaxation"))


def _counts(run: Run, name: str, title: str, keys: Sequence[str]) -> list[Table]:
    def label(key: str) -> Column[list[Row]]:
        return Column(key.capitalize(), lambda rows: rows[0][key], Content.TEXT)

    def count(key: str, value: str) -> Column[list[Row]]:
        return Column(value.capitalize(), lambda rows: f"{len(having(rows, key, value)):,}")

    present = {row["verdict"] for row in run.verdicts} | {Verdict.TIGHT}
    columns: list[Column[list[Row]]] = [
        *map(label, keys),
        Column("Verdicts", lambda rows: f"{len(rows):,}"),
        *(count("verdict", verdict) for verdict in Verdict if verdict in present),
        count("proof", "rigorous"),
        Column("Gap at most", widest_gap),
        Column("Largest proved gap", lambda rows: numbers.downward(largest(rows, "gap_at_least"))),
    ]
    caption = (
        f"Tight: the bracket is no wider than the tolerance, {span(run.verdicts, 'tolerance')}. "
        f"Rigorous: rounding errors are bounded too. {OUTWARD}"
    )
    return table(name, title, caption, columns, list(grouped(run.verdicts, *keys).values()))


def doubtful_verdicts(run: Run) -> list[Table]:
    missed = [row for row in run.verdicts if misses_expectation(row)]
    open_ = [row for row in having(run.verdicts, "verdict", Verdict.UNDECIDED) if not misses_expectation(row)]
    columns = [INSTANCE, text_column("relaxation"), VERDICT, text_column("expect", "Expected"), GAP, REASON]
    caption = "An undecided verdict proves nothing: the rounding or the bound may just be poor."
    return table("doubtful-verdicts", "Unexpected and undecided verdicts", caption, columns, missed + open_)


def unsolved(run: Run) -> list[Table]:
    fine = (Status.SOLVED, Status.SUBOPTIMAL, Status.SKIPPED)
    rows = [row for row in run.solve_rows if row["status"] not in fine]
    rows.sort(key=lambda row: WORST_FIRST.index(row["status"]))
    columns = [
        INSTANCE,
        text_column("program"),
        text_column("solver"),
        STATUS,
        text_column("claimed"),
        REASON,
    ]
    caption = "The status is judged from the point that came back; the claim is the solver's own word."
    return table("unsolved", "Solves that fell short", caption, columns, rows)


def all_verdicts(run: Run) -> list[Table]:
    columns = [
        INSTANCE,
        text_column("relaxation"),
        VERDICT,
        text_column("proof"),
        *BRACKET,
        Column("Gap at least", lambda row: numbers.downward(row["gap_at_least"])),
    ]
    caption = f"The optima of the problem and of its relaxation lie between Lower and Upper. {OUTWARD}"
    return table("brackets", "Every verdict", caption, columns, run.verdicts)


def all_solves(run: Run) -> list[Table]:
    columns = [
        INSTANCE,
        *map(text_column, ("problem", "program", "solver")),
        STATUS,
        text_column("claimed"),
        _measured("seconds", "Seconds"),
        _measured("error", "Error"),
        GAP,
        _measured("infeasibility", "Primal residual"),
        _measured("dual_residual", "Dual residual"),
        _measured("iterations", "Iterations", digits=9),
        Column("Peak MB", lambda row: numbers.megabytes(row["peak_mb"])),
        _measured("objective", "Objective", digits=9),
        *(_measured(name, name, digits=4) for name in run.measures),
        text_column("message", "Reason"),
    ]
    caption = "The gap is what each solve proves by itself. solves.csv has every column and every digit."
    return table("", "Every solve", caption, columns, run.solve_rows)
