"""What a certificate proves, and whether its claim stays within that. Comparisons are in exact fractions."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array, digest
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.problems import PROBLEMS, STATEMENTS
from harness.problems.statement import Statement, value_of
from harness.proof import tree
from harness.proof.certificate import Certificate, read_certificate
from harness.proof.tree import Method, Part, Step, Verdict

ZERO_LEVEL = 2.0**-974  # about 6e-294: below every optimum that a run accepts, other than zero
KINDS = {"point": tree.POINTS, "relaxed": tree.RELAXED_POINTS, "bound": tree.BOUNDS, "hard": tree.HARD_BOUNDS}


class Result(Enum):
    HOLDS = auto()
    REFUTED = auto()
    DAMAGED = auto()
    NOT_RIGOROUS = auto()  # no theorem is claimed, or a part of it is an estimate
    UNCHECKED = auto()  # a theorem is claimed, and could be neither proved nor refuted


@dataclass(frozen=True)
class Check:
    what: str
    result: Result
    detail: str
    certificate: Certificate | None = None
    data: Dataset | None = None

    @property
    def fails(self) -> bool:
        return self.result in (Result.REFUTED, Result.DAMAGED)


@dataclass(frozen=True)
class Proved:
    """Both optima are in [lower, upper], the hard problem's in `optimum`, the gap in [gap_at_least, gap]."""

    lower: float
    upper: float
    gap: Fraction | float
    gap_at_least: Fraction | float
    optimum: list[float]


class Checker:
    """Rechecks certificates. Neighbours on the same instance share its costly matrices and its trees."""

    _last: tuple[object, Statement[Any], dict[object, float]] | None = None

    def check(self, path: Path) -> Check:
        try:
            claim, data = read_certificate(path)
            result, detail = self._recheck(claim, data)
        except (UnprovedError, InputError) as reason:
            return Check(path.name, Result.REFUTED, str(reason))
        except Exception as error:  # the file may hold anything
            return Check(path.name, Result.DAMAGED, f"{type(error).__name__}: {error}")
        return Check(path.name, result, detail, claim, data)

    def _recheck(self, claim: Certificate, data: Dataset) -> tuple[Result, str]:
        estimates = [name for name, step in claim.witnesses.items() if step.method is Method.ESTIMATE]
        for name in estimates:
            is_estimable = claim.witnesses[name].kind in set(tree.ESTIMABLE).intersection(KINDS[name])
            _require(is_estimable and claim.problem not in STATEMENTS, f"its `{name}` is only an estimate")
        if claim.problem not in PROBLEMS:
            result = Result.NOT_RIGOROUS if estimates else Result.UNCHECKED
            return result, f"`{claim.problem}` is not built in; name its file with --plugin"
        key = claim.problem, repr(claim.parameters), data.digest
        if self._last is None or self._last[0] != key:
            self._last = key, rebuild(claim, data), {}
        proved = prove(claim, *self._last[1:])
        if estimates:
            return Result.NOT_RIGOROUS, f"its `{estimates[0]}` is a floating-point estimate; its proofs hold"
        return Result.HOLDS, f"{claim.verdict}; the optimum is in {proved.optimum!r}"


def statement_class(problem: str) -> type[Statement[Any]]:
    """Return a built-in problem's statement, which loads no search, or else a plug-in's own class."""
    return (STATEMENTS if problem in STATEMENTS else PROBLEMS)[problem]


def rebuild(certificate: Certificate, data: Dataset) -> Statement[Any]:
    """Return the statement in Arb. Refuse data that no run stores, which the formulas could misread."""
    matrix = data.matrix
    _require(matrix.ndim == 2, "the data is not a matrix")
    is_plain = isinstance(matrix, np.ndarray) or matrix.sorted_indices().has_canonical_format
    _require(is_plain, "the sparse data lists an entry twice")
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    _require(_is_finite_float64(entries), "the data is not finite float64")
    for values in (values for values in (data.means, data.scales) if values is not None):
        _require(
            values.shape == (data.cols,) and data.layout is Layout.TABLE, "its means or scales do not fit"
        )
        _require(_is_finite_float64(values), "its means or scales are not finite float64")
    _require(data.scales is None or (data.scales > 0).all(), "its scales are not positive")
    if data.layout in (Layout.GRAM, Layout.GRAPH):
        _require(data.rows == data.cols and not (matrix != matrix.T).sum(), "the data is not symmetric")
    statement = statement_class(certificate.problem).restore(data, certificate.parameters, ArbBall)
    statement.validate()
    return statement


def _is_finite_float64(values: Array) -> bool:
    """Whole numbers beyond 2^53 would be rounded unseen."""
    return bool((np.abs(values, dtype=float) < (math.inf if values.dtype.kind == "f" else 2**53)).all())


def prove(claim: Certificate, statement: Statement[Any], known: dict[object, float] | None = None) -> Proved:
    """Evaluate each proof that is not `known`; raise UnprovedError if the claim is more than they show."""
    known = {} if known is None else known
    _require(claim.relaxation in statement.relaxations, f"there is no relaxation `{claim.relaxation}`")
    # With the sign taken out, the problem is a maximisation.
    values = {"point": -math.inf, "relaxed": -math.inf, "bound": math.inf, "hard": math.inf}
    for name, step in claim.witnesses.items():
        is_own = name in ("point", "hard") or step.relaxation == claim.relaxation
        _require(step.kind in KINDS[name] and is_own, f"its `{name}` is of another kind or relaxation")
        rungs = (*statement.relaxations, *([""] if step.kind is tree.Kind.INFEASIBLE and step.rule else []))
        _require(step.kind not in tree.BOUNDS or step.relaxation in rungs, "it bounds no rung")
        try:
            if (key := (claim.component, digest(claim.given), _content(step))) not in known:
                known[key] = _safe_end(step, claim, statement)
            values[name] = known[key]
        except UnprovedError as reason:
            raise UnprovedError(f"its `{name}` fails: {reason}") from reason
    point, relaxed, bound, hard = values.values()
    _require(point <= min(bound, hard) and relaxed <= bound, "its feasible point beats its bound")
    gap = _width(bound, point)[1]
    lead, least = _apart(relaxed, hard) if relaxed > hard else (0, 0)
    lower, upper = (point, bound) if statement.sense > 0 else (-bound, -point)

    _require(claim.lower <= lower, f"it claims the lower end {claim.lower!r}, but only {lower!r} is proved")
    _require(claim.upper >= upper, f"it claims the upper end {claim.upper!r}, but only {upper!r} is proved")
    pairs = (max(point, relaxed), bound), (point, min(bound, hard))
    optima = [end for low, high in pairs for end in ((low, high) if statement.sense > 0 else (-high, -low))]
    for name, end, side in zip(tree.OPTIMA, optima, (1, -1, 1, -1), strict=True):
        claimed = float(claim.columns.get(name, end))
        _require(side * claimed <= side * end, f"it claims {name} {claimed!r}, but only {end!r} is proved")
    # Across zero, the wider bracket that is claimed can have the smaller relative width.
    stated_width, stated_gap = _width(claim.upper, claim.lower)
    most, least = min(gap, stated_gap), min(least, 1)
    _require(claim.gap is None or claim.gap >= most, f"only a gap of at most {float(most)!r} is proved")
    _require((claim.gap_at_least or 0) <= least, f"only a gap of at least {float(least)!r} is proved")
    relative, absolute = claim.tolerance, claim.absolute_tolerance
    _require(0 <= relative < 1 and 0 <= absolute < math.inf, "no run takes such a tolerance")
    holds = {
        Verdict.TIGHT: stated_gap <= relative or stated_width <= absolute,
        Verdict.GAP: least > relative and lead > absolute,
        Verdict.INFEASIBLE: min(bound, hard) == -math.inf,
        Verdict.UNBOUNDED: point == math.inf,
        Verdict.UNDECIDED: True,
    }
    _require(
        holds.get(claim.verdict), f"the verdict `{claim.verdict}` at tolerance {relative!r} is not proved"
    )
    return Proved(lower, upper, gap, least, optima[2:])


def _content(step: Step) -> object:
    children = tuple((name, _content(child)) for name, child in step.children.items())
    return (
        step.kind,
        step.relaxation,
        step.rule,
        step.method,
        repr(step.estimate),
        digest(step.arrays),
        children,
    )


def _safe_end(step: Step, claim: Certificate, statement: Statement[Any]) -> float:
    if step.method is Method.ESTIMATE:
        value = statement.ball.exact(np.array(step.estimate, dtype=float))
    else:
        value = value_of(step, statement, Part(claim.component, given=claim.given))
    signed = value * int(statement.sense)
    _require(np.isfinite([signed.lower, signed.upper]).all(), "its value is not finite")
    return tree.RAYS.get(
        step.kind, float(signed.upper.max() if step.kind in KINDS["hard"] else signed.lower.min())
    )


def _width(upper: float, lower: float) -> tuple[Fraction | float, Fraction | float]:
    return (0, 0) if max(abs(upper), abs(lower)) <= ZERO_LEVEL else _apart(upper, lower)


def _apart(larger: float, smaller: float) -> tuple[Fraction | float, Fraction | float]:
    """Return the difference, and the same over the greater magnitude."""
    if math.isinf(larger) or math.isinf(smaller):
        return math.inf, math.inf
    difference = Fraction(larger) - Fraction(smaller)
    return difference, difference / Fraction(max(abs(larger), abs(smaller)) or 1)


def _require(holds: object, reason: str) -> None:
    if not holds:
        raise UnprovedError(reason)
