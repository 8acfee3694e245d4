"""What a run found, in the words that the terminal and every report share."""

from collections.abc import Sequence

from harness.data.wording import counted, listed
from harness.proof.evidence import Role, Status
from harness.proof.tree import Verdict
from harness.report.numbers import nearest, widest_gap
from harness.report.rows import Row, Run, grouped, having, numbers_in, tally


def headline(verdicts: Sequence[Row]) -> str:
    """Return, for instance, "All 60 verdicts are tight: gap at most 2e-13, proved rigorously."."""
    if not verdicts:
        return "No verdicts."
    tight = having(verdicts, "verdict", Verdict.TIGHT)
    if len(tight) < len(verdicts):
        return f"{counted(len(verdicts), 'verdict')}: {tally(verdicts, 'verdict')}."
    opening = "Tight" if len(tight) == 1 else f"All {len(tight):,} verdicts are tight"
    rigorous = len(having(tight, "proof", "rigorous"))
    proof = {len(tight): "proved rigorously", 0: "shown numerically"}.get(
        rigorous, f"{rigorous:,} of them proved rigorously"
    )
    return f"{opening}: gap at most {widest_gap(tight)}, {proof}."


def misses_expectation(row: Row) -> bool:
    return row["verdict"] == Verdict.CONTRADICTION or row["expect"] not in ("", "any", row["verdict"])


def skips(run: Run) -> list[str]:
    """Return a sentence for each solver that was skipped, with the first reason. Like ones share theirs."""
    alike: dict[tuple[int, str], list[str]] = {}
    for (solver,), rows in grouped(having(run.solves, "status", Status.SKIPPED), "solver").items():
        others = len({row["message"] for row in rows}) - 1
        more = f" (and {counted(others, 'other reason')})" if others else ""
        alike.setdefault((len(rows), rows[0]["message"] + more), []).append(solver)
    return [
        f"{listed(solvers)}{' each' * (len(solvers) > 1)} skipped {counted(count, 'solve')}: {reason}"
        for (count, reason), solvers in alike.items()
    ]


def span(rows: Sequence[Row], name: str, unit: str = "") -> str:
    """Return a setting's one value, or its range."""
    values = numbers_in(rows, name)
    if not values:
        return "not recorded"
    ends = dict.fromkeys(nearest(end, digits=6) for end in (min(values), max(values)))
    return f"{' to '.join(ends)} {unit}".rstrip()


def tolerances(verdicts: Sequence[Row]) -> str:
    absolute = [row for row in verdicts if row.get("absolute_tolerance", 0) > 0]
    either = f", or {span(absolute, 'absolute_tolerance', 'absolute')}" if absolute else ""
    return span(verdicts, "tolerance") + either


def conditions(solves: Sequence[Row]) -> str:
    """Return the sentence with which a caption states the accuracy and the limits."""
    return (
        f"Accuracy asked: {span(having(solves, 'role', Role.RELAXATION), 'accuracy')}. "
        f"Limits per solve: {span(solves, 'limit_seconds', 's')}, {span(solves, 'limit_memory_mb', 'MB')}."
    )
