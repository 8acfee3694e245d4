"""What a search came to, in words."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.data.replay import KEY
from harness.data.wording import counted
from harness.engine.driver import Trial
from harness.proof.tree import Verdict
from harness.report.numbers import downward
from harness.results import CERTIFICATES
from harness.search.counterexample import FILENAME, chosen_parameters
from harness.search.search import Findings, describe
from harness.suite.instance import Instance
from harness.suite.models import has_generated_model

MOST_ROWS_SHOWN = 12


def summary(findings: Findings, folder: Path) -> Iterator[str]:
    """Yield the lines for the terminal."""
    assert findings.last is not None
    if findings.written is not None:
        yield from _counterexample(findings.written, folder)
    elif row := findings.last.row(Verdict.CONTRADICTION):
        yield f"Stopped at a contradiction in {describe(findings.last.instance)}: {row['message']}."
    else:
        yield from _nothing_found(findings)
    if findings.refusals:
        yield f"Draws that the problem refused: {len(findings.refusals):,}. The first: {findings.refusals[0]}"
    if failed := findings.failed_solves:
        yield f"Solves that went wrong: {len(failed):,}. The first: {failed[0]}"


def _counterexample(trial: Trial, folder: Path) -> Iterator[str]:
    instance, row = trial.instance, trial.row(Verdict.GAP)
    if row is None:
        yield f"Wrote {folder / FILENAME}, but its gap was not proved a second time; raise `limits`."
        return
    subject, *numbers = _call(instance) if has_generated_model(instance) else _matrix(instance)
    yield f"Counterexample to `{row['relaxation']}` for {subject}"
    yield from (f"  {line}" for line in numbers)
    yield f"The relative gap is at least {downward(row['gap_at_least'])} ({row['proof']})."
    certificate = f" and its certificate in {folder / CERTIFICATES}" if row["certificate"] else ""
    yield f"Wrote {folder / FILENAME}{certificate}."


def _matrix(instance: Instance) -> Iterator[str]:
    keys = "".join(f", {key} = {value}" for key, value in chosen_parameters(instance).items())
    matrix = instance.source.description.get("matrix")
    size = (
        f"{len(matrix)} x {len(matrix[0])}" if matrix else "not shrunk, since no inline matrix reproduces it"
    )
    yield f"{instance.problem}{keys}: {size}"
    yield from _aligned(matrix or [])


def _call(instance: Instance) -> Iterator[str]:
    keys = dict(instance.source.description)
    generator, numbers = keys.pop("generator"), keys.pop(KEY, [])
    arguments = "".join(f", {key}={value!r}" for key, value in keys.items())
    lines = list(_aligned(numbers))
    drawn = ", where the calls of rng return" if lines else f" with seed {instance.source.seed}"
    yield f"{generator}(rng{arguments}){'' if numbers and not lines else drawn}"
    yield from lines


def _aligned(rows: Sequence[Sequence[float]]) -> Iterator[str]:
    """Yield nothing if the numbers are too many to read."""
    if any(rows) and max(len(rows), *map(len, rows)) <= MOST_ROWS_SHOWN:
        width = max(len(f"{entry:.6g}") for row in rows for entry in row)
        yield from (" ".join(f"{entry:{width}.6g}" for entry in row) for row in rows)


def _nothing_found(findings: Findings) -> Iterator[str]:
    shares = ", ".join(f"{number:,} {verdict}" for verdict, number in findings.tally.most_common())
    yield f"No counterexample in {counted(findings.tally.total(), 'instance')}: {shares}."
    if not findings.anything_solved:
        assert findings.last is not None
        reasons = [outcome.message for task, outcome in findings.last.solves if task.solver]
        yield f"Nothing was solved, so this says nothing about tightness: {reasons[0]}"
    elif findings.tally[Verdict.UNDECIDED]:
        yield (
            "An undecided instance may hide a gap. Proving one takes enumeration or a stronger relaxation: "
            "draw smaller instances, or add to `relaxation`."
        )
