"""What a row of verdicts.csv may say: exactly what its certificate says, or nothing."""

import csv
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.moments import NEARLY_CONSTANT, deviations, plain_means
from harness.problems import PROBLEMS, STATEMENTS
from harness.proof.certificate import Certificate
from harness.proof.tree import OPTIMA, Method, Verdict
from harness.suite.naming import cell
from harness.verify.claims import statement_class

Row: TypeAlias = Mapping[str, str]
Key: TypeAlias = tuple[str, str, str]

VERDICTS, SOLVES = "verdicts.csv", "solves.csv"
GUARD = "'"  # stands before text that a spreadsheet would take for a formula or a number
CLAIM = ("instance", "problem", "relaxation", "verdict", "tolerance", "lower", "upper", "gap", "gap_at_least")
NO_CLAIM = {"verdict": "undecided", "proof": "", "lower": -math.inf, "upper": math.inf, "gap": math.inf}
NUMERICAL_IN_VERSION_1 = ("lp", "qp", "svm")  # the last only with the kernel `rbf`
UNRECORDED_IN_VERSION_1 = {"expect", "point_source", "bound_source"}  # beside the data's keys
ALWAYS_CENTRED = ("ica",)  # whatever `preprocess` says
SUM_ROUNDING = 2.0**-50  # per row, of a column's largest entry: how far two computed means can differ
AGREEMENT = 1e-6  # relative, of scales or weights that are computed again
CONSTANT = 2.0**-6  # the most that is left of a column that varies by rounding alone, even in float16


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        header, *lines = (
            [text.removeprefix(GUARD) for text in line] for line in csv.reader(file, strict=True)
        )
    if len({title.strip() for title in header}) < len(header):
        raise ValueError("two columns have the same name")
    for name in (*CLAIM, "proof", "certificate") if path.name == VERDICTS else ("instance", "relaxation"):
        if name not in header:
            raise ValueError(f"it has no column `{name}`")
    if any(len(line) != len(header) for line in lines if line):
        raise ValueError("a row is longer or shorter than the header")
    return [dict(zip(header, line, strict=True)) for line in lines if line]


def key_of(row: Row) -> Key:
    return row["instance"], row["relaxation"], row.get("component", "").removesuffix(".0")


def require_row(row: Row, certificate: Certificate, data: Dataset) -> None:
    """Every cell but the message must be the certificate's. Version 1 does not record the data's keys."""
    stated = _stated(certificate, data)
    expected = {**certificate.columns, **stated}
    free = {"certificate", "message"}
    if certificate.version == 1:
        free |= _leading(row, "verdict") | UNRECORDED_IN_VERSION_1
        if "absolute_tolerance" not in row and not certificate.absolute_tolerance:
            del expected["absolute_tolerance"]
    expected |= dict.fromkeys(sorted(row.keys() - expected.keys() - free))
    _require_parameters(row, certificate)
    for name, value in (*expected.items(), *certificate.columns.items()):
        _require_cell(row, name, value)
    if certificate.problem in STATEMENTS and data.layout is Layout.TABLE and data.rows:
        is_centred = certificate.problem in ALWAYS_CENTRED and row["preprocess"] == "none"
        require_preprocessing("center" if is_centred else row["preprocess"], data)
    if certificate.problem == "spectral_clustering":
        _require_graph(certificate.parameters, data)
        if "points" in data.extras:
            _require_preprocessed(row["preprocess"], data.extras["points"])


def _require_parameters(row: Row, certificate: Certificate) -> None:
    """A list has a column only if it is swept. A plug-in takes its default for a key that is left out."""
    for name, value in certificate.parameters.items():
        if row.get(name) or not isinstance(value, list | Mapping):
            _require_cell(row, name, cell(value))
    if certificate.problem in PROBLEMS and certificate.problem not in STATEMENTS:
        taken = PROBLEMS[certificate.problem].parameter_model.model_validate(certificate.parameters)
        for name, value in taken.model_dump(mode="json").items():
            if row.get(name) and name not in certificate.parameters:
                _require_cell(row, name, cell(value))


def _stated(certificate: Certificate, data: Dataset) -> dict[str, Any]:
    """Return the cells that follow from the certificate's claim, proofs and data."""
    is_estimate = any(step.method is Method.ESTIMATE for step in certificate.witnesses.values())
    stated = {name: getattr(certificate, name) for name in CLAIM}
    stated |= {"component": certificate.component or None, "rows": data.rows, "cols": data.cols}
    stated |= {"proof": "numerical" if is_estimate else "rigorous"}
    stated |= {"absolute_tolerance": certificate.absolute_tolerance}
    if certificate.version == 1 and certificate.gap is None:
        stated |= {"gap": math.inf}
    if certificate.problem in PROBLEMS:
        stated |= {"sense": "max" if statement_class(certificate.problem).sense_of(data) > 0 else "min"}
    return stated


def _require_cell(row: Row, name: str, value: object) -> None:
    if name not in row and value is not None:
        raise UnprovedError(f"{VERDICTS} has no column `{name}`")
    if not _reads_as(row.get(name, ""), value):
        other = "nothing" if value is None else f"`{value}`"
        raise UnprovedError(f"{VERDICTS} has {name} `{row[name]}`, and the certificate {other}")


def _reads_as(text: str, value: object) -> bool:
    if text == ("" if value is None else str(value)):
        return True
    with suppress(ValueError):
        return not isinstance(value, bool) and float(text) == value
    return False


def require_preprocessing(preprocess: str, data: Dataset) -> None:
    """The stored means and scales must be those that `preprocess` names, but for rounding."""
    stored = {(False, False): "none", (True, False): "center", (True, True): "standardize"}
    if preprocess != stored.get((data.means is not None, data.scales is not None)):
        raise UnprovedError(f"{VERDICTS} has preprocess `{preprocess}`, unlike the stored means and scales")
    if data.means is None:
        return
    highest, lowest = data.matrix.max(axis=0), data.matrix.min(axis=0)
    if not isinstance(highest, np.ndarray):
        highest, lowest = highest.toarray(), lowest.toarray()
    noise = (data.rows + 16) * SUM_ROUNDING * np.maximum(highest, -lowest) + np.finfo(float).smallest_normal
    if not (np.abs(data.means - plain_means(data.matrix)) <= noise).all():
        raise UnprovedError("the stored means are not those of the columns")
    if data.scales is not None:
        spread = deviations(data.matrix, data.means)
        is_constant = (spread <= noise) & (data.scales >= spread)
        if not (is_constant | (np.abs(data.scales - spread) <= AGREEMENT * spread)).all():
            raise UnprovedError("the stored scales are not the columns' standard deviations")


def _require_graph(parameters: Mapping[str, Any], data: Dataset) -> None:
    """A graph that was made from points must be the one that its keys make of them."""
    from harness.problems.spectral_clustering.affinity import Affinity, graph_of

    affinity, neighbors, gamma = (parameters[key] for key in ("affinity", "neighbors", "gamma"))
    if "points" not in data.extras and affinity in (None, "precomputed") and neighbors is gamma is None:
        return
    default: Affinity = "neighbors" if gamma is None else "rbf"
    made = graph_of(Dataset(data.extras["points"]), affinity or default, neighbors, gamma).matrix
    if not abs(made - data.matrix).max() <= AGREEMENT * made.max():
        raise UnprovedError(
            "the stored graph is not what `affinity`, `neighbors` and `gamma` make of its points"
        )


def _require_preprocessed(preprocess: str, points: Array) -> None:
    """A graph's points are stored as `preprocess` left them.

    A mean that was rounded misses by an ulp or so of its column, and no two entries were closer than that.
    """
    if preprocess == "none":
        return
    steps, sizes = np.diff(np.sort(points, axis=0), axis=0), np.abs(points).max(axis=0)
    least_steps = steps.min(axis=0, where=steps > 0, initial=np.inf)
    noise = (len(points) + 16) * SUM_ROUNDING * sizes / NEARLY_CONSTANT
    if not (np.abs(plain_means(points)) <= 2 * least_steps + noise).all():
        raise UnprovedError(
            f"{VERDICTS} has preprocess `{preprocess}`, but the stored points are not centred"
        )
    if preprocess != "center":
        is_unit = np.abs(deviations(points, np.zeros(len(sizes))) - 1) <= AGREEMENT
        if preprocess != "standardize" or not (is_unit | (sizes <= CONSTANT)).all():
            raise UnprovedError(f"{VERDICTS} has preprocess `{preprocess}`, unlike the stored points' scales")


def require_no_claim(row: Row, solves: Sequence[Row], is_version_1: bool) -> None:
    """A row without a certificate must be empty, unless version 1 could only be numerical there."""
    problem = row["problem"]
    if row["proof"] == "numerical" and is_version_1 and not any(map(row.get, OPTIMA)):
        is_exempt = problem in NUMERICAL_IN_VERSION_1 and (problem != "svm" or row.get("kernel") == "rbf")
        if problem in STATEMENTS and not is_exempt:
            raise UnprovedError(f"its row is `numerical`, which no verdict on {problem} is")
        return
    empty = NO_CLAIM | {"gap_at_least": None}
    empty |= {name: end for name, end in zip(OPTIMA, (-math.inf, math.inf) * 2, strict=True) if name in row}
    if row["verdict"] == Verdict.CONTRADICTION:
        raise UnprovedError("its row reports a contradiction")
    if not all(_reads_as(row[name], value) for name, value in empty.items()):
        raise UnprovedError("its row makes a claim and names no certificate")
    if not key_of(row)[2] and any(solve.get("rounded") for solve in solves):
        raise UnprovedError(f"its row has no bracket and no certificate, but {SOLVES} has a point")


def require_same_identity(row: Row, solves: Sequence[Row]) -> None:
    """The columns before the verdict say what the row is about, and are the same in both tables."""
    for solve in solves[:1]:
        own, others = (_leading(cells, end) for cells, end in ((row, "verdict"), (solve, "program")))
        for name in sorted(own | others):
            if not _same_text(row.get(name, ""), solve.get(name, "")):
                found = f"`{row.get(name, '')}` in {VERDICTS}, and `{solve.get(name, '')}` in {SOLVES}"
                raise UnprovedError(f"{name} is {found}")


def _leading(row: Row, end: str) -> set[str]:
    return set(takewhile(lambda name: name != end, row))


def _same_text(first: str, second: str) -> bool:
    with suppress(ValueError):
        return first == second or float(first) == float(second)
    return False
