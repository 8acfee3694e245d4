"""Whether a run passed, and what made it fail. It fails here exactly when its command exits 1."""

from collections.abc import Mapping, Sequence

from harness.data.wording import counted
from harness.report.comparison import MISSING
from harness.report.document import Block, Gate, GateResult, bullets, table
from harness.report.findings import misses_expectation
from harness.report.numbers import gap_of
from harness.report.rows import Row, Run, having, subject
from harness.report.tables import copied, solves_with_reasons
from harness.results import Difference


def gate(runs: Mapping[str, Run], between: Sequence[Sequence[Difference]] = ()) -> Gate:
    """`between` are the regressions from each of several runs to the next, which fail none of them."""
    failed = {name: faults for name, run in runs.items() if (faults := _faults(run))}
    count = sum(map(_regressions, between))
    worse = [f"{counted(count, 'regression')} from one run to the next"] if count else []
    if lacking := sum(one.new == MISSING for found in between for one in found):
        worse[0] += f", {lacking:,} of them for rows that the later one lacks"
    if failed:
        named = [f"{faults} in {name}" if len(runs) > 1 else faults for name, faults in failed.items()]
        return Gate(GateResult.FAILED, "; ".join(named + worse))
    if worse:
        return Gate(GateResult.WORSE, worse[0])
    if not all(run.info.environment for run in runs.values()):
        return Gate(
            GateResult.UNKNOWN, "no verdict is unexpected, but only run.json says whether a run passed"
        )
    reason = "no verdict is unexpected, and no solve failed the run"
    if all(compared := [run.info.compared for run in runs.values()]):
        reason += f"; no regression against the baseline ({'; '.join(compared)})"
    return Gate(GateResult.PASSED, reason)


def _faults(run: Run) -> str:
    counts = {
        "unexpected verdict": sum(map(misses_expectation, run.verdicts)),
        "failed solve": len(failed_solves(run)),
    }
    regressions = _regressions(run.info.regressions)
    faults = [f"{counted(regressions, 'regression')} against the baseline"] if regressions else []
    faults += [counted(count, noun) for noun, count in counts.items() if count]
    if others := _other_failures(run):
        faults.append(counted(len(others), "other failure" if faults else "failure"))
    return ", ".join(faults)


def _regressions(regressions: Sequence[Difference]) -> int:
    """A solve that is worse in two ways is one regression, as it is for `compare`."""
    return len({(one.subject, "" if one.instance else one.what) for one in regressions})


def failed_instances(runs: Mapping[str, Run]) -> set[str]:
    names = {one.instance for run in runs.values() for one in run.info.regressions}
    for run in runs.values():
        names |= {row["instance"] for row in (*filter(misses_expectation, run.verdicts), *failed_solves(run))}
    return names


def failed_solves(run: Run) -> list[Row]:
    """Return those that the run gave as reasons for failing."""
    named = {failure.partition("`: ")[0] for failure in run.info.failures}
    return [row for row in having(run.solve_rows, "status", *run.info.fail_on) if _as_failure(row) in named]


def _as_failure(row: Row) -> str:
    return f"{subject(row)}, {row['program']}/{row['solver']}: `{row['status']}"


def _other_failures(run: Run) -> list[str]:
    """Return the reasons that no table gives, such as a required solver that was skipped."""
    unexpected = filter(misses_expectation, run.verdicts)
    listed = {f"{subject(row)}, {row['relaxation']}: `{row['verdict']}" for row in unexpected}
    listed |= set(map(_as_failure, failed_solves(run)))
    return [failure for failure in run.info.failures if "`".join(failure.split("`")[:2]) not in listed]


def what_failed(runs: Mapping[str, Run]) -> list[Block]:
    """Return the regressions, then the other reasons; nothing if all passed."""
    regressions = (
        {"Subject": "", "Run": name} | difference_cells(run, one)
        for name, run in runs.items()
        for one in run.info.regressions
    )
    verdicts = (
        copied(run, row, "instance", "verdict")
        | {"Expected": row["expect"], "Run": name, "Relaxation": row["relaxation"]}
        | {"Gap at most": gap_of(row), "Reason": row["message"]}
        for name, run in runs.items()
        for row in filter(misses_expectation, run.verdicts)
    )
    solves = (
        {"Instance": "", "Status": "", "Run": name} | cells
        for name, run in runs.items()
        for cells in solves_with_reasons(run, failed_solves(run))
    )
    others = [
        f"{name}: {failure}" if name else failure
        for name, run in runs.items()
        for failure in _other_failures(run)
    ]
    return [
        *table("regressions", "Regressions", "Old is the baseline's value, and New this run's.", regressions),
        *table("unexpected", "Unexpected verdicts", "A contradiction is never expected.", verdicts),
        *table("failed", "Failed solves", "The suite's fail_on lists the statuses that fail it.", solves),
        *bullets(others),
    ]


def difference_cells(run: Run, one: Difference) -> dict[str, str]:
    named = run.view_of(one.instance, one.subject)
    return {"Subject": named, "What": one.what, "Old": one.old, "New": one.new, "Reason": one.reason}
