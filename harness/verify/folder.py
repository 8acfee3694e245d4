"""Checking files: one certificate, or a run's verdicts.csv against all of its certificates."""

import csv
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from harness.arithmetic.ball import UnprovedError
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.problems import PROBLEMS
from harness.problems.statement import Statement as Problem
from harness.proof.certificate import Certificate, read_certificate
from harness.results import CERTIFICATES, VERDICTS
from harness.suite.naming import cell
from harness.tables import GUARD
from harness.verify.claims import Proved, Statement, prove, rebuild

DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


class Result(Enum):
    HOLDS = "holds"
    FAILS = "fails"
    NOT_RIGOROUS = "not rigorous"


@dataclass(frozen=True)
class Check:
    what: str
    result: Result
    detail: str = ""


class Checker:
    """Rechecks certificates. Neighbours on the same instance share its costly matrices."""

    def __init__(self) -> None:
        self._last: tuple[object, Problem[Any]] | None = None

    def check(self, path: Path, row: Mapping[str, str] | None = None) -> Check:
        try:
            certificate, data = read_certificate(path)
            if certificate.problem not in PROBLEMS:
                raise UnprovedError(f"`{certificate.problem}` is not built in; name its file with --plugin")
            problem = self._problem(certificate, data)
            proved = prove(certificate, problem)
            proved.require(Statement.of(certificate))
            if row is not None:
                _require_row(row, certificate, problem, proved)
        except UnprovedError as reason:
            return Check(path.name, Result.FAILS, str(reason))
        except DAMAGE as error:
            return Check(path.name, Result.FAILS, f"missing or damaged ({type(error).__name__}: {error})")
        detail = f"{certificate.verdict}; the optimum is in [{proved.lower!r}, {proved.upper!r}]"
        return Check(path.name, Result.HOLDS, detail)

    def _problem(self, certificate: Certificate, data: Dataset) -> Problem[Any]:
        key = certificate.problem, certificate.parameters, data.digest
        if self._last is None or self._last[0] != key:
            self._last = key, rebuild(certificate, data)
        return self._last[1]


def verify(path: Path) -> Iterator[Check]:
    """Check a certificate, a run's folder, or a folder of certificates."""
    checker = Checker()
    if path.suffix == ".json" and not path.is_dir():
        yield checker.check(path)
    elif (path / VERDICTS).exists() or (path / CERTIFICATES).exists():
        yield from _run(path, checker)
    elif files := sorted(path.glob("*.json")):
        yield from map(checker.check, files)
    elif path.is_file():
        raise InputError(f"{path}: a certificate's name ends in .json; name one, or a run's folder")
    else:
        yield Check(str(path), Result.FAILS, f"missing: no certificate and no {VERDICTS} is there")


def _run(folder: Path, checker: Checker) -> Iterator[Check]:
    try:
        with (folder / VERDICTS).open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file, strict=True)
            rows = [_unguarded(row) for row in reader]
            titles = [title.strip().removeprefix(GUARD) for title in reader.fieldnames or ()]
        if len(set(titles)) < len(titles):
            raise ValueError("two columns have the same name")
        named = [(row["instance"], row["proof"], Path(row["certificate"]).name) for row in rows]
    except (*DAMAGE, csv.Error) as error:
        yield Check(VERDICTS, Result.FAILS, f"missing or damaged ({type(error).__name__}: {error})")
        return
    unclaimed = {path.name for path in (folder / CERTIFICATES).glob("*.json")}
    for row, (instance, proof, name) in zip(rows, named, strict=True):
        unclaimed.discard(name)
        if name:
            yield checker.check(folder / CERTIFICATES / name, row)
        elif proof == "numerical" or (not proof and row.get("verdict") == "undecided"):
            yield Check(instance, Result.NOT_RIGOROUS)
        else:
            yield Check(instance, Result.FAILS, "its row claims a proof and names no certificate")
    for name in sorted(unclaimed):
        yield Check(name, Result.FAILS, f"{VERDICTS} has no row for it")


def _unguarded(row: Mapping[str, str]) -> dict[str, str]:
    if None in row or None in row.values():
        raise ValueError("a row is longer or shorter than the header")
    return {name.removeprefix(GUARD): text.removeprefix(GUARD) for name, text in row.items()}


def _require_row(
    row: Mapping[str, str], certificate: Certificate, problem: Problem[Any], proved: Proved
) -> None:
    """The row must be about the certificate's instance, and say no more than was proved."""
    facts = {name: getattr(certificate, name) for name in ("instance", "problem", "relaxation")}
    facts |= {"component": certificate.component or "", "rows": problem.data.rows, "cols": problem.data.cols}
    facts |= {"sense": "max" if problem.sense > 0 else "min"}
    parameters = {
        name: cell(value)
        for name, value in certificate.parameters.items()
        if row.get(name) or not isinstance(value, list | Mapping)  # a list has a column only if it is swept
    }
    for name, value in (parameters | facts).items():
        if name in row and not _same(row[name], value):
            raise UnprovedError(f"{VERDICTS} has {name} `{row[name]}`, and the certificate `{value}`")
    lower, upper, gap, at_least = (_number(row[name]) for name in ("lower", "upper", "gap", "gap_at_least"))
    try:
        proved.require(Statement(row["verdict"], float(row["tolerance"]), lower, upper, gap, at_least))
    except UnprovedError as reason:
        raise UnprovedError(f"its row in {VERDICTS}: {reason}") from reason


def _same(text: str, value: object) -> bool:
    if isinstance(value, str | bool):
        return text == str(value)
    return _number(text) == value


def _number(text: str) -> float | None:
    return float(text) if text else None
