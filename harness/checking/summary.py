"""How a result reads: what was found, then what is proved about it, then the relaxations."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from harness.checking.answers import Answer, answer_of, fitted_angles, share
from harness.checking.display import Block, CaptionedTable, Section, short_entries, tables
from harness.checking.result import Checked, Standing
from harness.data.wording import counted
from harness.engine.judge import Row
from harness.problems.labelled import Labelled, Labels
from harness.proof.tree import Verdict
from harness.report.numbers import bracket, downward, gap_of, nearest, upward, widest_gap

if TYPE_CHECKING:
    from harness.checking.several import Several

PREPROCESSED = {"center": "centred", "standardize": "standardised"}
SENSES = {"max": "maximum", "min": "minimum"}
LEAST_PERCENTAGE = 1e-5  # a smaller share reads better as a power of ten


def summary(checked: Checked) -> Iterator[Block]:
    answer = answer_of(checked)
    if checked.model:
        yield Section(f"{checked.model}: {_model_headline(checked)}", list(_about_data(checked, answer)))
        yield from _about_given(checked, answer)
        yield Section(f"our own answer: {answer.headline}", short_entries(answer.entries))
    else:
        facts = [*_about_data(checked, answer), *short_entries(answer.entries)]
        yield Section(f"{_subject(checked)}: {answer.headline}", facts)
    yield from tables(answer.entries)
    yield what_is_proved(checked, answer)
    if not checked.model:
        yield from _about_given(checked, answer)
    backed = "bracket" if checked.verdict == Verdict.UNDECIDED else "proof"
    verdict = checked.verdict + (f" ({checked.proof} {backed})" if checked.proof else "")
    ending = [("written to", str(checked.folder))] * (checked.folder is not None)
    yield Section(f"relaxations: {verdict}", [*_relaxations(checked), *_remarks(checked), *ending])


def _subject(checked: Checked) -> str:
    return checked.problem + (f" on {checked.data_name}" if checked.data_name else "")


def _about_data(checked: Checked, answer: Answer) -> Iterator[tuple[str, str]]:
    preprocessed = [PREPROCESSED[checked.preprocess]] if checked.preprocess in PREPROCESSED else []
    if checked.notes or preprocessed:
        yield "data", "; ".join([*checked.notes, *preprocessed])
    if answer.caution:
        yield "caution", answer.caution


def what_is_proved(checked: Checked, answer: Answer) -> str:
    """Return one sentence about the answer. It claims no more than `standing` and the bracket do."""
    if checked.verdict == Verdict.CONTRADICTION:
        return "Nothing is proved: the evidence contradicts itself."
    standing = checked.standing
    lead = _lead(checked.proof if standing is None else standing.proof, _means(checked))
    if checked.verdict == Verdict.INFEASIBLE:
        return f"{lead} no point meets all the constraints."
    if checked.verdict == Verdict.UNBOUNDED:
        return f"{lead} the objective {'rises' if checked.maximizes else 'falls'} without limit."
    claim = answer.claim or f"no feasible point has a {'higher' if checked.maximizes else 'lower'} objective"
    also = f"; {answer.also}" if answer.also else ""
    if checked.description.has_parts:
        return _about_parts(checked, answer, f"{lead} {claim}")
    if standing is not None and standing.verdict == "optimal":
        return f"{lead} {claim}{_margin(checked, standing)}{also}."
    lower, upper = bracket(*checked.optimum)
    bound, side = (upper, "above") if checked.maximizes else (lower, "below")
    if math.isinf(float(bound)):
        return "Nothing is proved about " + ("the optimum." if standing is None else "how good it could be.")
    limit = f"{lead} the {answer.objective} cannot go {side} {bound}"
    if standing is None:
        return f"{limit}."
    if standing.off_at_most >= 1:
        width = upward(math.nextafter(checked.optimum[1] - checked.optimum[0], math.inf), 3)
        return f"{limit}, so this answer may be off by as much as {width}{also}."
    return f"{limit}, so this answer is within {_at_most(standing.off_at_most)} of optimal{also}."


def _lead(proof: str, means: str = "") -> str:
    return "Shown in floating point, not proved:" if proof == "numerical" else f"Proved{means}:"


def _means(checked: Checked) -> str:
    """Name the exact route, since an optimal answer beside a relaxation's gap needs explaining."""
    if (solve := checked.exact_solve()) is None:
        return ""
    if nodes := solve.get("nodes"):
        return f" by branch and bound, in {counted(int(nodes), 'node')}"
    return f" by {solve['solver']}"


def _margin(checked: Checked, standing: Standing) -> str:
    row = checked.verdict_rows[0]
    if standing.off_at_most > row["tolerance"]:
        return f", to within {upward(row['absolute_tolerance'], 6)}"
    if standing.off_at_most == 0:
        return "" if checked.optimum[0] == checked.optimum[1] else ", but for rounding error"
    return f", to within {_at_most(standing.off_at_most)}"


def _at_most(value: float) -> str:
    return f"{upward(100 * value, 3)}%" if value >= LEAST_PERCENTAGE else f"a relative {upward(value)}"


def _at_least(value: float) -> str:
    return f"{downward(100 * value, 3)}%" if value >= LEAST_PERCENTAGE else f"a relative {downward(value)}"


def _about_parts(checked: Checked, answer: Answer, claim: str) -> str:
    rows = [row for row in checked.verdict_rows if row["relaxation"] == checked.relaxation]
    if checked.verdict == Verdict.TIGHT:
        return f"{claim}, with a gap of at most {widest_gap(rows)}."
    tight = sum(row["verdict"] == Verdict.TIGHT for row in rows)
    optimal = (
        f"{tight} of the {len(rows)} components {'is' if tight == 1 else 'are'} optimal, given those before"
    )
    if not checked.gap < 1:
        return (
            f"{_lead(checked.proof)} {optimal}."
            if tight
            else "Nothing is proved about how good they could be."
        )
    within = f"each component's {answer.objective} is within {_at_most(checked.gap)} of the best possible"
    return f"{_lead(checked.proof)} {within}" + (f"; {optimal}." if tight else ", given those before.")


def _model_headline(checked: Checked) -> str:
    given = checked.given
    if given is None or (given.verdict == "undecided" and given.off_at_most >= 1):
        return "it is undecided how good the fit is"
    if given.verdict == "undecided":
        return f"the fit is within {_at_most(given.off_at_most)} of optimal"
    if given.verdict == "not optimal":
        return f"the fit falls short of optimal by at least {_at_least(given.off_at_least)}"
    if given.angle_at_least is not None and given.angle_at_least.max() > checked.verdict_rows[0]["tolerance"]:
        worst = given.angle_at_least.idxmax()
        sine = downward(given.angle_at_least[worst])
        return f"the fit's value is optimal, but its {worst} is off by a sine of at least {sine}"
    return "the fit is optimal" if given.angle_at_most is None else "the fit's value is optimal"


def _about_given(checked: Checked, answer: Answer) -> Iterator[Block]:
    if (given := checked.given) is None:
        return
    yours = "your model" if checked.model else "your point"
    subject = f"{_lead(given.proof)} {yours}, with {answer.objective} {nearest(given.objective, 8)},"
    most = _at_most(given.off_at_most) if given.off_at_most < 1 else ""
    if given.verdict == "optimal":
        yield f"{subject} is optimal{_margin(checked, given)}."
    elif given.verdict == "not optimal":
        yield f"{subject} is not optimal: it is off by at least {_at_least(given.off_at_least)}" + (
            f" and at most {most}." if most else "."
        )
    elif most:
        yield f"{subject} is within {most} of optimal; nothing better was found."
    else:
        yield f"Nothing better than {yours} was found, and nothing is proved about how good it is."
    if (angles := fitted_angles(checked)) is not None:
        yield CaptionedTable("the sine of the angle from each of your components to the true one", angles)


def _relaxations(checked: Checked) -> Iterator[tuple[str, str]]:
    for row in checked.verdict_rows:
        component = f", component {row['component']}" if "component" in row else ""
        yield row["relaxation"] + component, _ruling(row)
    if checked.relaxed is not None:
        yield "relaxed", f"the matrix of {checked.relaxation} has {checked.relaxed}"


def _ruling(row: Row) -> str:
    if row["verdict"] in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
        return str(row["verdict"])
    lower, upper = bracket(row["lower"], row["upper"])
    least = f"at least {downward(row['gap_at_least'])} and " if row["verdict"] == Verdict.GAP else ""
    gap = f", gap {least}at most {gap_of(row)}" if math.isfinite(row["gap"]) else ""
    return f"{row['verdict']}: {SENSES[row['sense']]} in [{lower}, {upper}]{gap}"


def _remarks(checked: Checked) -> Iterator[tuple[str, str]]:
    reasons = [row["message"] for row in checked.verdict_rows]
    yield from (("why", remark) for remark in checked.remarks if remark in reasons)
    yield from (("note", remark) for remark in checked.remarks if remark not in reasons)
    explained = f": {checked.remarks[0]}" if checked.remarks else ""
    yield from (("failed", failure.removesuffix(explained)) for failure in checked.failures)


def summary_of_several(several: "Several") -> Iterator[Block]:
    answers = {k: answer_of(checked) for k, checked in several.items()}
    first, answer = next(iter(several.values())), next(iter(answers.values()))
    yield Section(f"{_subject(first)}: k = {', '.join(map(str, several))}", list(_about_data(first, answer)))
    rows = [_cells(several[k], answers[k]) for k in several]
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = np.array([[row.get(name, "") for name in names] for row in rows], object)
    yield CaptionedTable("", Labelled.matrix(cells, Labels.of(list(several)), Labels.of(names, "k")))
    yield _proved_of_several(several, answer)
    for k, checked in several.items():
        yield from (f"For k = {k}: {block}" for block in _about_given(checked, answers[k]))
    facts, late = [], [str(k) for k, checked in several.items() if checked.timed_out]
    for k, checked in several.items():
        verdicts = "; ".join(f"{row['relaxation']}: {row['verdict']}" for row in checked.verdict_rows)
        remarks = [
            (label, fact) for label, fact in _remarks(checked) if label == "failed" or not checked.timed_out
        ]
        facts += [(f"k = {k}", verdicts), *((f"  {label}", fact) for label, fact in remarks)]
    if late:
        facts.append(("note", f"the time ran out for k = {', '.join(late)}; `seconds` is for all k together"))
    if several.skipped:
        facts.append(("note", f"interrupted before k = {', '.join(map(str, several.skipped))}"))
    yield Section("relaxations", facts + [("written to", str(several.folder))] * (several.folder is not None))


def _cells(checked: Checked, answer: Answer) -> dict[str, str]:
    figures = dict(answer.figures)
    if "explained_variance_ratio" in figures:
        figures["explained"] = share(figures.pop("explained_variance_ratio"))
    standing, (lower, upper) = checked.standing, bracket(*checked.optimum)
    if checked.verdict in (Verdict.INFEASIBLE, Verdict.UNBOUNDED, Verdict.CONTRADICTION):
        return {**figures, "answer": checked.verdict}
    if standing is not None and standing.verdict == "optimal":
        how_good = "optimal"
    elif standing is not None and standing.off_at_most < 1:
        how_good = f"within {_at_most(standing.off_at_most)}"
    else:
        how_good = "undecided"
    return {**figures, "optimum at least": lower, "at most": upper, "answer": how_good}


def _proved_of_several(several: "Several", answer: Answer) -> str:
    if any(checked.verdict == Verdict.CONTRADICTION for checked in several.values()):
        return "The evidence contradicts itself for some k, and nothing is proved of those."
    standings = {k: checked.standing for k, checked in several.items() if checked.standing}
    proofs = {each.proof for each in standings.values()} | {each.proof for each in several.values()}
    optimal = [str(k) for k, standing in standings.items() if standing.verdict == "optimal"]
    first = next(iter(several.values()))
    which = (
        "every answer is" if len(optimal) == len(several) else f"the answers for k = {', '.join(optimal)} are"
    )
    which = f"the answer for k = {optimal[0]} is" if len(optimal) == 1 else which
    return (
        f"{_lead('numerical' if 'numerical' in proofs else 'rigorous')} for each k, the "
        f"{'highest' if first.maximizes else 'lowest'} possible {answer.objective} lies in its bracket"
        + (f", and {which} optimal to within the tolerance." if optimal else ".")
    )
