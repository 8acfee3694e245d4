"""What a run found, in the words that the terminal and every report share."""

import math
from collections.abc import Sequence

from harness.proof.evidence import Role, Status, Verdict
from harness.report import numbers
from harness.report.rows import Row, Run, grouped, having, largest, numbers_in, tally


def headline(verdicts: Sequence[Row]) -> str:
    """Return, for instance, "All 60 verdicts are tight: gap at most 2e-13, proved rigorously."."""
    if not verdicts:
        return "No verdicts."
    tight = having(verdicts, "verdict", Verdict.TIGHT)
    if len(tight) < len(verdicts):
        return f"{numbers.counted(len(verdicts), 'verdict')}: {tally(verdicts, 'verdict')}."
    opening = "Tight" if len(tight) == 1 else f"All {len(tight):,} verdicts are tight"
    rigorous = len(having(tight, "proof", "rigorous"))
    proof = {len(tight): "proved rigorously", 0: "shown numerically"}.get(
        rigorous, f"{rigorous:,} of them proved rigorously"
    )
    return f"{opening}: gap at most {widest_gap(tight)}, {proof}."


def widest_gap(verdicts: Sequence[Row]) -> str:
    """Return a bound on the gap of every instance that has an optimum."""
    solvable = [row for row in verdicts if row["verdict"] not in (Verdict.INFEASIBLE, Verdict.UNBOUNDED)]
    if len(numbers_in(solvable, "gap")) < len(solvable) or having(solvable, "verdict", Verdict.CONTRADICTION):
        return numbers.upward(math.inf)
    return numbers.gap_at_most(largest(solvable, "gap"))


def misses_expectation(row: Row) -> bool:
    return row["verdict"] == Verdict.CONTRADICTION or row["expect"] not in ("", "any", row["verdict"])


def skips(run: Run) -> list[str]:
    """Return a sentence for each solver that was skipped, with the first reason."""
    sentences = []
    for (solver,), rows in grouped(having(run.solves, "status", Status.SKIPPED), "solver").items():
        others = len({row["message"] for row in rows}) - 1
        more = f" (and {numbers.counted(others, 'other reason')})" if others else ""
        sentences.append(
            f"{solver} skipped {numbers.counted(len(rows), 'solve')}: {rows[0]['message']}{more}"
        )
    return sentences


def printable(text: str) -> str:
    """Return one line that is free of control characters, which terminals obey and XML forbids."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)


def shortened(text: str, length: int) -> str:
    """Cut out the middle, since names tend to differ at their ends."""
    if len(text) <= length:
        return text
    head = (length - 3) // 2
    return f"{text[:head]}...{text[head + 3 - length :]}"


def span(rows: Sequence[Row], name: str, unit: str = "") -> str:
    """Return a setting's one value, or its range."""
    values = numbers_in(rows, name)
    if not values:
        return "not recorded"
    ends = dict.fromkeys(numbers.nearest(end, digits=6) for end in (min(values), max(values)))
    return f"{' to '.join(ends)} {unit}".rstrip()


def conditions(solves: Sequence[Row]) -> str:
    """Return the sentence with which a caption states the accuracy and the limits."""
    return (
        f"Accuracy asked: {span(having(solves, 'role', Role.RELAXATION), 'accuracy')}. "
        f"Limits per solve: {span(solves, 'limit_seconds', 's')}, {span(solves, 'limit_memory_mb', 'MB')}."
    )
