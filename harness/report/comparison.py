"""The regression gate: pair the rows of two runs, and say what changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from harness.data.wording import counted
from harness.errors import InputError, printable
from harness.proof.evidence import Status
from harness.report import numbers
from harness.report.regressions import (
    Pair,
    drifts,
    has_moved,
    judgement_change,
    slowdowns,
    solve_regressions,
    verdict_regressions,
)
from harness.report.rows import Row, Run, grouped, read, solve_name, tally, verdict_name
from harness.report.text import first
from harness.results import Difference, Results

VERDICT_KEY = ("instance", "component", "relaxation")
SOLVE_KEY = ("instance", "component", "program", "solver")
HARDWARE = ("cpu", "cores", "blas", "threads")
FEWEST_TIMING_REPEATS = 3
MOST_LINES = 40
MISSING = "missing"

Key = tuple[str, ...]


@dataclass(frozen=True)
class Change:
    subject: str
    differences: Sequence[Difference]
    worse: bool = False
    instance: str = ""

    @property
    def text(self) -> str:
        return "; ".join(map(str, self.differences))

    def __str__(self) -> str:
        return printable(f"{self.subject}: {self.text}")


@dataclass(frozen=True)
class Comparison:
    """`compared` says how many rows were paired, and `versions` how the software differs."""

    regressions: tuple[Change, ...]
    changes: tuple[Change, ...]
    compared: str
    versions: tuple[str, ...]

    @property
    def finding(self) -> str:
        return counted(len(self.regressions), "regression") if self.regressions else "No regression"

    def render(self) -> str:
        lines = [f"{self.finding} against the baseline ({self.compared})."]
        lists = {"Regressions": self.regressions, "Other changes": self.changes, "Versions": self.versions}
        for title, items in lists.items():
            if items:
                shown = first([printable(str(item)) for item in items], MOST_LINES)
                lines.append("\n  ".join([f"{title}:", *shown]))
        return "\n".join(lines)


def differences(changes: Iterable[Change]) -> tuple[Difference, ...]:
    """Return the changes as rows of a table."""
    return tuple(
        replace(one, subject=change.subject, instance=change.instance)
        for change in changes
        for one in change.differences
    )


def compare(old: Results, new: Results, *, slowdown: float | None = None) -> Comparison:
    """Find what became worse. Time counts only if `slowdown` gives the factor by which it may grow."""
    before, after = read(old), read(new)
    if not before.verdicts and not before.solves:
        raise InputError(
            f"{old.folder or 'the baseline'}: no rows, so nothing could fail; name a finished run"
        )
    return compare_runs(before, after, slowdown)


def compare_runs(before: Run, after: Run, slowdown: float | None = None) -> Comparison:
    if slowdown is not None:
        _require_comparable_times(before, after, slowdown)
    verdicts = _keyed(before.verdicts, VERDICT_KEY, before), _keyed(after.verdicts, VERDICT_KEY, after)
    solves = _keyed(before.solve_rows, SOLVE_KEY, before), _keyed(after.solve_rows, SOLVE_KEY, after)
    found = [*_verdict_changes(*verdicts), *_solve_changes(*solves, slowdown), *_drift_changes(*solves)]
    paired = [len(one.keys() & other.keys()) for one, other in (verdicts, solves)]
    return Comparison(
        regressions=tuple(change for change in found if change.worse),
        changes=tuple(change for change in found if not change.worse),
        compared=f"{counted(paired[0], 'verdict')} and {counted(paired[1], 'solve')} paired",
        versions=_versions(before, after),
    )


def _keyed(rows: Sequence[Row], key: Key, run: Run) -> dict[Key, Row]:
    groups = grouped(rows, *key)
    for values, own in groups.items():
        if len(own) > 1:
            named = printable(", ".join(filter(None, values)))
            raise InputError(f"{run.folder or 'results'}: {len(own)} rows for {named}; keep one of them")
    return {values: own[0] for values, own in groups.items()}


def _verdict_changes(before: Mapping[Key, Row], after: Mapping[Key, Row]) -> Iterator[Change]:
    for key, old in before.items():
        change, new = partial(Change, verdict_name(old), instance=old["instance"]), after.get(key)
        if new is None:
            yield change([Difference("verdict", old["verdict"], MISSING)], worse=True)
            continue
        if faults := list(verdict_regressions(old, new)):
            yield change(faults, worse=True)
        elif old["verdict"] != new["verdict"]:
            yield change([judgement_change("verdict", old, new)])
        if has_moved(old, new):
            was, now = ("[{}, {}]".format(*numbers.bracket(row["lower"], row["upper"])) for row in (old, new))
            reason = "the optimum moved, so the data or the problem differs"
            yield change([Difference("bracket", was, now, reason)])
    for key, new in after.items():
        if key not in before:
            added = Difference("verdict", MISSING, new["verdict"])
            yield Change(verdict_name(new), [added], new["verdict"] == "contradiction", new["instance"])


def _solve_changes(
    before: Mapping[Key, Row], after: Mapping[Key, Row], slowdown: float | None
) -> Iterator[Change]:
    for key, old in before.items():
        change, new = partial(Change, solve_name(old), instance=old["instance"]), after.get(key)
        if new is None:
            yield change(
                [Difference("status", old["status"], MISSING)], worse=old["status"] != Status.SKIPPED
            )
        elif faults := [*solve_regressions(old, new), *(slowdowns(old, new, slowdown) if slowdown else ())]:
            yield change(faults, worse=True)
        elif old["status"] != new["status"]:
            yield change([judgement_change("status", old, new)])
    added = [new for key, new in after.items() if key not in before]
    for (program, solver), rows in grouped(added, "program", "solver").items():
        yield Change(f"{program}, {solver}", [Difference("solves", MISSING, tally(rows, "status"))])


def _drift_changes(before: Mapping[Key, Row], after: Mapping[Key, Row]) -> Iterator[Change]:
    by_solver: dict[str, list[Pair]] = {}
    for key, old in before.items():
        if key in after:
            name = f"{old['problem']} ({old['program']}, {old['solver']})"
            by_solver.setdefault(name, []).append((old, after[key]))
    for name, pairs in by_solver.items():
        yield from (Change(name, [drift], worse=True) for drift in drifts(pairs))


def _versions(before: Run, after: Run) -> tuple[str, ...]:
    facts = [run.info.environment for run in (before, after)]
    if not all(facts):
        return (f"unknown: the {'new run' if facts[0] else 'baseline'} has no run.json",)
    old, new = (
        {name: own.get(name) for name in ("python", "cpu", "blas")} | own.get("packages", {}) for own in facts
    )
    return tuple(
        f"{name} {old.get(name) or 'absent'} -> {new.get(name) or 'absent'}"
        for name in old | new
        if old.get(name) != new.get(name)
    )


def _require_comparable_times(before: Run, after: Run, slowdown: float) -> None:
    if not 1 <= slowdown < float("inf"):
        raise InputError(f"the slowdown allowed is {slowdown}; give a factor of at least 1, such as 1.5")
    refusal = "times cannot be compared"
    for which, info in (("the baseline", before.info), ("the new run", after.info)):
        if not info.environment:
            raise InputError(f"{refusal}: {which} has no run.json to name its hardware; keep it")
        if info.timing_repeats < FEWEST_TIMING_REPEATS:
            cure = f"set `timing_repeats: {FEWEST_TIMING_REPEATS}` or more in the suite, and run it again"
            raise InputError(f"{refusal}: {which} has timing_repeats {info.timing_repeats}; {cure}")
    for name in HARDWARE:
        old, new = before.info.environment.get(name), after.info.environment.get(name)
        if old != new:
            raise InputError(f"{refusal}: {name} was {old} and is {new}; run both on one machine")
