"""Finding one solve in a run's folder, with all that it was given."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.data.dataset import Dataset
from harness.data.source import Source
from harness.errors import InputError, unknown
from harness.problems import PROBLEMS
from harness.proof.certificate import Certificate, read_certificate
from harness.proof.evidence import Role, Status
from harness.report.rows import WORST_FIRST
from harness.results import CERTIFICATES, Results, load
from harness.results.layout import UNPROVED
from harness.solvers import SOLVERS
from harness.suite.instance import Instance, Limits, SolverChoice


@dataclass(frozen=True)
class Chosen:
    """A `row` of solves.csv. Its `instance` has that solver alone; `others` describes the other solves."""

    instance: Instance
    data: Dataset
    row: Mapping[str, Any]
    version: str
    others: tuple[str, ...]

    @property
    def solver(self) -> SolverChoice:
        return self.instance.solvers[0]


def choose(run: Path, instance: str, solver: str | None, program: str | None) -> Chosen:
    """Return the solve that went worst, among those that fit. An outside solver goes before `native`."""
    results = load(run)
    every = results.solves.to_dict("records")
    rows = [row for row in _matching(every, "instance", instance) if row["role"] == Role.RELAXATION]
    if not rows:
        raise InputError(f"no solver was run on `{instance}`, so there is no program to export")
    rows.sort(key=_priority)
    row = _matching(_matching(rows, "solver", solver), "program", program)[0]
    described = {(each["solver"], each["program"]): each["status"] for each in rows[::-1]}
    del described[row["solver"], row["program"]]
    others = (f"{label} on {route} ({status})" for (label, route), status in reversed(described.items()))

    certificate, data = _stored(results, run, instance)
    choice, threads = _settings(results, row)
    for kind, name, known in (("problem", row["problem"], PROBLEMS), ("solver", choice.name, SOLVERS)):
        if name not in known:
            raise InputError(f"the {kind} `{name}` is not built in; name its file with --plugin")
    relaxations = results.verdicts.loc[results.verdicts["instance"] == instance, "relaxation"]
    rebuilt = Instance(
        instance,
        row["case"],
        row["problem"],
        Source({"file": row["file"]} if isinstance(row.get("file"), str) and row["file"] else {}),
        certificate.parameters,
        tuple(dict.fromkeys(relaxations)),
        (choice,),
        certificate.tolerance,
        Limits(row["limit_seconds"], row["limit_memory_mb"]),
        threads,
        absolute_tolerance=certificate.absolute_tolerance,
    )
    packages = results.info.environment.get("packages", {}) if results.info else {}
    return Chosen(rebuilt, data, row, packages.get(choice.name, ""), tuple(others))


def _priority(row: Mapping[Any, Any]) -> tuple[bool, int, bool]:
    return row["status"] == Status.SKIPPED, WORST_FIRST.index(row["status"]), row["solver"] == "native"


def _matching(rows: list[Any], column: str, wanted: str | None) -> list[Any]:
    if found := [row for row in rows if wanted in (None, row[column])]:
        return found
    raise InputError(unknown(column, str(wanted), {row[column] for row in rows}))


def _stored(results: Results, run: Path, instance: str) -> tuple[Certificate, Dataset]:
    """The data is in any certificate of the instance. If nothing was proved, it is kept apart."""
    names = results.verdicts.loc[results.verdicts["instance"] == instance, "certificate"].dropna()
    paths = [run / CERTIFICATES / Path(name).name for name in names if name]
    try:
        for path in paths or sorted((run / UNPROVED).glob("*.json")):
            if json.loads(path.read_bytes())["instance"] == instance:
                return read_certificate(path)
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: it is missing or damaged ({error}); run the suite again") from None
    raise InputError(f"{run} does not hold the data of `{instance}`; run the suite again")


def _settings(results: Results, row: Mapping[str, Any]) -> tuple[SolverChoice, int]:
    case = results.info.cases.get(row["case"], {}) if results.info else {}
    for each in case.get("solvers", ()):
        if each["label"] == row["solver"]:
            choice = SolverChoice(each["name"], each["label"], each["accuracy"], each["options"])
            return choice, case["threads"]
    raise InputError(
        f"{results.folder} does not record the options of `{row['solver']}`, as no run of release 0.1.0 "
        "does; run the suite again"
    )
