"""A check's result as text and as HTML."""

import math
import shutil
from collections.abc import Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.engine.judge import Row
from harness.proof.evidence import Verdict
from harness.report.numbers import bracket, downward, gap_at_most, nearest, upward

if TYPE_CHECKING:
    from harness.checking.result import Checked, Standing

MOST_ROWS = 40
MOST_COLUMNS = 12
SHOWN_OF_LONG = 10
PREPROCESSED = {"center": "centred", "standardize": "standardised"}
SENSES = {"max": "maximum", "min": "minimum"}


def as_text(checked: "Checked") -> str:
    facts = list(_facts(checked))
    margin = max(len(label) for label, _ in facts)
    lines = [_title(checked), *(f"  {label:<{margin}}  {fact}" for label, fact in facts)]
    width = shutil.get_terminal_size((110, 24)).columns
    for title, table in _tables(checked):
        text = table.to_string(line_width=width - 2, **_layout(table))
        lines += ["", *filter(None, [title]), *(f"  {line}".rstrip() for line in text.splitlines() if line)]
    return "\n".join("".join(letter if letter.isprintable() else " " for letter in line) for line in lines)


def as_html(checked: "Checked") -> str:
    cell = 'style="text-align: left; padding: 0.1em 0.6em"'
    facts = (
        f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(fact)}</td></tr>"
        for label, fact in _facts(checked)
    )
    parts = [f"<p><strong>{escape(_title(checked))}</strong></p><table>{''.join(facts)}</table>"]
    for title, table in _tables(checked):
        parts.append(f"<p><strong>{escape(title)}</strong></p>{table.to_html(border=0, **_layout(table))}")
    return f"<div>{''.join(parts)}</div>"


def _layout(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "max_rows": SHOWN_OF_LONG if len(table) > MOST_ROWS else None,
        "max_cols": MOST_COLUMNS,
        "show_dimensions": "truncate",
        "float_format": "{:.6g}".format,
        "na_rep": "",
    }


def _title(checked: "Checked") -> str:
    subject = checked.problem + (f" on {checked.data_name}" if checked.data_name else "")
    backed = "bracket" if checked.verdict == Verdict.UNDECIDED else "proof"
    return f"{subject}: {checked.verdict}" + (f" ({checked.proof} {backed})" if checked.proof else "")


def _facts(checked: "Checked") -> Iterator[tuple[str, str]]:
    preprocessed = [PREPROCESSED[checked.preprocess]] if checked.preprocess in PREPROCESSED else []
    if checked.notes or preprocessed:
        yield "data", "; ".join([*checked.notes, *preprocessed])
    for row in checked.verdict_rows:
        component = f", component {row['component']}" if "component" in row else ""
        yield row["relaxation"] + component, _ruling(row)
    if checked.standing is not None and checked.verdict != Verdict.TIGHT:
        yield "best point", _standing(checked.standing)
    if checked.given is not None:
        yield "your point", _standing(checked.given)
    for prefix, solution in solutions_of(checked):
        for name, value in solution.items():
            if _fits_a_line(value):
                yield _spoken(prefix + name), _line(value)
    yield from (("note", remark) for remark in checked.remarks)
    yield from (("failed", failure) for failure in checked.failures)
    if checked.folder is not None:
        yield "written to", str(checked.folder)


def _ruling(row: Row) -> str:
    if row["verdict"] in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
        return str(row["verdict"])
    lower, upper = bracket(row["lower"], row["upper"])
    least = f"at least {downward(row['gap_at_least'])} and " if row["verdict"] == Verdict.GAP else ""
    gap = f", gap {least}at most {gap_at_most(row['gap'])}" if math.isfinite(row["gap"]) else ""
    return f"{row['verdict']}: {SENSES[row['sense']]} in [{lower}, {upper}]{gap}"


def _standing(standing: "Standing") -> str:
    objective = f"objective {nearest(standing.objective, 8)}"
    how = "proved" if standing.proof == "rigorous" else "numerically"
    if standing.verdict == "optimal":
        return f"{objective}, {how} optimal to within {gap_at_most(standing.off_at_most)}"
    most = upward(100 * standing.off_at_most, 3) if standing.off_at_most < 1 else ""
    if standing.verdict == "undecided":
        return (
            f"{objective}, within {most}% of optimal"
            if most
            else f"{objective}, with no useful bound on how far off"
        )
    off = f"off by at least {downward(100 * standing.off_at_least, 3)}%" + (
        f" and at most {most}%" if most else ""
    )
    return f"{objective}, {how} not optimal: {off}; the solution is better"


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def solutions_of(checked: "Checked") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield each solution with what goes before the names of its entries."""
    if isinstance(checked.solution, list):
        numbered = enumerate(checked.solution, 1)
        yield from ((f"component_{number}_", solution) for number, solution in numbered if solution)
    elif checked.solution:
        yield "", checked.solution


def is_single(value: Any) -> bool:
    return not isinstance(value, Mapping) and np.ndim(value) == 0


def _fits_a_line(value: Any) -> bool:
    """A vector needs a table only if its entries have names."""
    return is_single(value) or (np.ndim(value) == 1 and not _has_names(value))


def _has_names(value: Any) -> bool:
    return isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex)


def _line(value: Any) -> str:
    if is_single(value):
        return f"{value:.10g}" if isinstance(value, float) else str(value)
    entries = np.asarray(value)
    most = SHOWN_OF_LONG * 2 if entries.dtype.kind in "biu" else SHOWN_OF_LONG
    words = [f"{entry:.6g}" if isinstance(entry, float) else str(entry) for entry in entries[:most]]
    return ", ".join(words) + (f", ... ({len(entries):,} in all)" if len(entries) > most else "")


def as_frame(name: str, value: Any) -> pd.DataFrame:
    """Return an entry of a solution as a table, with its own row and column names if it has any."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, pd.Series | Mapping) or np.ndim(value) <= 1:
        return pd.Series(value).to_frame(name)
    return pd.DataFrame(np.reshape(value, (len(value), -1)))


def _tables(checked: "Checked") -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the solution's tables: vectors over the same rows side by side, and wide tables upright."""
    vectors: list[pd.DataFrame] = []
    for prefix, solution in solutions_of(checked):
        for name, value in solution.items():
            if _fits_a_line(value) or (table := as_frame(_spoken(prefix + name), value)).empty:
                continue
            if np.ndim(value) > 1:
                yield _spoken(prefix + name), table.T if table.shape[1] > max(len(table), 6) else table
            elif alike := [at for at, other in enumerate(vectors) if other.index.equals(table.index)]:
                vectors[alike[0]][table.columns[0]] = table.iloc[:, 0].to_numpy()
            else:
                vectors.append(table)
    yield from (("", table) for table in vectors)
