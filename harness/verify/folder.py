"""Checking a run: its certificates, and that its table and solution say what they say."""

import csv
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.problems import STATEMENTS
from harness.problems.statement import Statement, value_of
from harness.proof.certificate import Certificate
from harness.proof.tree import Part, Step
from harness.verify.claims import Check, Checker, rebuild
from harness.verify.claims import Result as Result
from harness.verify.rows import (
    SOLVES,
    VERDICTS,
    Key,
    Row,
    key_of,
    read_rows,
    require_no_claim,
    require_row,
    require_same_identity,
)

CERTIFICATES, SOLUTION = "certificates", "solution"


def verify(path: Path) -> Iterator[Check]:
    """Check a certificate, a run's folder, or a folder of certificates."""
    if path.is_file() or (path.suffix == ".json" and not path.is_dir()):
        if path.suffix != ".json":
            raise InputError(f"{path}: a certificate's name ends in .json; name one, or a run's folder")
        yield Checker().check(path)
    elif (path / VERDICTS).exists() or (path / CERTIFICATES).exists():
        yield from _check_run(path)
    elif files := sorted(path.glob("*.json")):
        yield from map(Checker().check, files)
    else:
        yield Check(str(path), Result.DAMAGED, f"no certificate and no {VERDICTS} is there")


def _check_run(folder: Path) -> Iterator[Check]:
    tables = {}
    for name in (VERDICTS, SOLVES) if (folder / SOLVES).exists() else (VERDICTS,):
        try:
            tables[name] = read_rows(folder / name)
        except (OSError, ValueError, csv.Error) as error:
            yield Check(name, Result.DAMAGED, f"{type(error).__name__}: {error}")
            return
    yield from _Run(folder, tables[VERDICTS], tables.get(SOLVES)).checks()


class _Run:
    """Checks the rows in order. Each is checked by itself, and then against those before it."""

    def __init__(self, folder: Path, rows: Sequence[Row], solves: Sequence[Row] | None) -> None:
        self._folder, self._rows, self._has_solves = folder, rows, solves is not None
        self._solves: dict[Key, list[Row]] = {}
        for solve in solves or ():
            self._solves.setdefault(key_of(solve), []).append(solve)
        self._checker = Checker()
        self._seen: set[Key] = set()
        self._instances: dict[str, object] = {}
        self._answers: dict[tuple[str, str], dict[int, Certificate]] = {}
        self._solution_files: set[str] = set()
        self._versions: set[int] = set()

    def checks(self) -> Iterator[Check]:
        """Rows without a certificate come last, as what they may claim depends on the others' version."""
        in_order = sorted(self._rows, key=lambda row: (not row["certificate"], row["instance"], _rank(row)))
        yield from map(self._check, in_order)
        named = {row["certificate"] for row in self._rows}
        for path in sorted((self._folder / CERTIFICATES).glob("*.json")):
            if path.name not in named:
                yield Check(path.name, Result.REFUTED, f"{VERDICTS} has no row for it")
        for instance, relaxation, _ in sorted(self._solves.keys() - self._seen):
            if relaxation:
                detail = f"{SOLVES} has a row of `{relaxation}` that {VERDICTS} lacks"
                yield Check(instance, Result.REFUTED, detail)
        for path in sorted((self._folder / SOLUTION).glob("*.csv")):
            if path.name not in self._solution_files:
                detail = f"a file in {SOLUTION}/ whose hash is in no certificate that was checked"
                yield Check(f"{SOLUTION}/{path.name}", Result.NOT_RIGOROUS, detail)
        if not self._has_solves:
            detail = f"{SOLVES} is missing, so a dropped row could go unnoticed"
            yield Check(SOLVES, Result.NOT_RIGOROUS, detail)

    def _check(self, row: Row) -> Check:
        name = row["certificate"]
        if name:
            check = self._checker.check(self._folder / CERTIFICATES / Path(name).name)
        else:
            claims = "its proof is numerical" if row["proof"] else "its row claims nothing"
            check = Check(row["instance"], Result.NOT_RIGOROUS, claims)
        is_repeated = key_of(row) in self._seen
        self._seen.add(key_of(row))
        if check.fails:
            return check
        try:
            if is_repeated:
                raise UnprovedError(f"{VERDICTS} has its row twice")
            return self._against_run(row, check)
        except (UnprovedError, InputError) as reason:
            return Check(check.what, Result.REFUTED, str(reason))
        except Exception as error:  # the files may hold anything
            return Check(check.what, Result.DAMAGED, f"{type(error).__name__}: {error}")

    def _against_run(self, row: Row, check: Check) -> Check:
        """Hold a certificate, or its absence, against its row, the solves and the solution's files."""
        solves, certificate, data = self._solves.get(key_of(row), []), check.certificate, check.data
        if certificate is None or data is None:
            is_version_1 = self._versions == {1} or not (self._versions or "absolute_tolerance" in row)
            require_no_claim(row, solves, is_version_1)
            require_same_identity(row, solves)
            return check
        self._versions.add(certificate.version)
        if len(self._versions) > 1:
            raise UnprovedError("the run's certificates are of different versions")
        require_row(row, certificate, data)
        require_same_identity(row, solves)
        subject = certificate.problem, certificate.parameters, data.digest
        if self._instances.setdefault(certificate.instance, subject) != subject:
            raise UnprovedError("another row of its instance is about other data or parameters")
        self._require_solution(certificate)
        if certificate.component and check.result is Result.HOLDS:
            return self._chained(check, certificate, data)
        return check

    def _require_solution(self, certificate: Certificate) -> None:
        _require_hashes(self._folder / SOLUTION, certificate)
        self._solution_files.update(certificate.solution)
        labels = self._folder / SOLUTION / "labels.csv"
        is_only = len({row["instance"] for row in self._rows if row["certificate"]}) == 1
        names = {Path(name).name for name in certificate.solution if name.endswith(labels.name)}
        for name in names | ({labels.name} if labels.exists() and is_only else set()):
            _require_labels(labels.with_name(name), certificate)

    def _chained(self, check: Check, certificate: Certificate, data: Dataset) -> Check:
        """A component's question must be the one that the answers in the rows before it have set."""
        answers = self._answers.setdefault((certificate.instance, certificate.relaxation), {})
        answers[certificate.component] = certificate
        if certificate.component == 1:
            return check
        earlier = answers.get(certificate.component - 1)
        if earlier is None or "point" not in earlier.witnesses:
            raise UnprovedError("no row proves the component before it")
        statement, point = rebuild(certificate, data), earlier.witnesses["point"]
        if certificate.version == 1:  # the row before could hold another route's point
            direction = certificate.given["earlier"][:, -1]
            point = replace(
                point, arrays={"coordinates": np.linalg.lstsq(earlier.given["basis"], direction)[0]}
            )
        if not statement.follows(certificate.given, earlier.given, point.arrays):
            raise UnprovedError("its earlier components are not those of the rows before it")
        if certificate.version == 1 and not _is_as_good(point, earlier, statement):
            detail = "it was asked given a worse direction than the row before proves; run the suite again"
            return replace(check, result=Result.UNCHECKED, detail=detail)
        return check


def _is_as_good(point: Step, row: Certificate, statement: Statement[Any]) -> bool:
    """Return whether a direction's |kurtosis| reaches the row's own, to within its tolerance."""
    part = Part(row.component, given=row.given)
    value, own = (value_of(step, statement, part) for step in (point, row.witnesses["point"]))
    return bool(value.upper >= own.lower * (1 - row.tolerance))


def _rank(row: Row) -> tuple[int, str]:
    """Order components by their number, whatever text the cell holds."""
    component = key_of(row)[2]
    return len(component), component


def _require_hashes(folder: Path, certificate: Certificate) -> None:
    for name, expected in certificate.solution.items():
        with (folder / Path(name).name).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise UnprovedError(f"{SOLUTION}/{name} is not the file that was written with it")


def _require_labels(path: Path, certificate: Certificate) -> None:
    """The labels must part the points as the proved ones do, under any names."""
    point = certificate.witnesses.get("point")
    if certificate.problem not in STATEMENTS or point is None or "labels" not in point.arrays:
        return
    with path.open(newline="", encoding="utf-8-sig") as file:
        written = [cells[-1] for cells in csv.reader(file)][1:]
    proved = point.arrays["labels"].tolist()
    pairs = set(zip(written, proved, strict=False))
    if len(written) != len(proved) or not len(pairs) == len(set(written)) == len(set(proved)):
        raise UnprovedError(f"{SOLUTION}/{path.name} is not the clustering that it proves")
