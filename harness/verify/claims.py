"""What a certificate proves, and whether a claim stays within it. Comparisons are in exact fractions."""

import math
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import Ball, UnprovedError
from harness.data.dataset import Dataset, Layout
from harness.problems import PROBLEMS, STATEMENTS
from harness.problems.statement import Statement as Problem
from harness.problems.statement import value_of
from harness.proof.certificate import Certificate
from harness.proof.tree import Kind, Part, Verdict

ZERO_LEVEL = 2.0**-974  # about 6e-294: below every optimum that a run accepts, other than zero

KINDS = {
    "point": (Kind.POINT,),
    "bound": (Kind.BOUND,),
    "relaxed": (Kind.RELAXED,),
    "hard": (Kind.BOUND, Kind.EXHAUSTIVE),
}


@dataclass(frozen=True)
class Statement:
    """What a certificate or a row of verdicts.csv says. A number that it does not state is None."""

    verdict: str
    tolerance: float
    lower: float | None
    upper: float | None
    gap: float | None
    gap_at_least: float | None

    @classmethod
    def of(cls, certificate: Certificate) -> "Statement":
        return cls(*(getattr(certificate, field.name) for field in fields(cls)))


@dataclass(frozen=True)
class Proved:
    """The optimum is in [lower, upper], and the relative gap in [gap_at_least, gap]."""

    lower: float
    upper: float
    gap: Fraction | float
    gap_at_least: Fraction | float

    def require(self, claim: Statement) -> None:
        """Raise UnprovedError if the claim says more than this."""
        if claim.lower is not None and not claim.lower <= self.lower:
            raise UnprovedError(f"it claims the lower end {claim.lower!r}, but only {self.lower!r} is proved")
        if claim.upper is not None and not claim.upper >= self.upper:
            raise UnprovedError(f"it claims the upper end {claim.upper!r}, but only {self.upper!r} is proved")
        # Across zero, the wider bracket that is claimed can have the smaller relative width.
        stated = (
            math.inf if claim.lower is None or claim.upper is None else _relative(claim.upper, claim.lower)
        )
        if claim.gap is not None and not claim.gap >= min(self.gap, stated):
            raise UnprovedError(
                f"it claims a gap of at most {claim.gap!r}, but only {float(self.gap)!r} is proved"
            )
        if claim.gap_at_least is not None and not claim.gap_at_least <= self.gap_at_least:
            least = float(self.gap_at_least)
            raise UnprovedError(
                f"it claims a gap of at least {claim.gap_at_least!r}, but only {least!r} is proved"
            )
        holds = {
            Verdict.TIGHT.value: self.gap <= claim.tolerance < 1,
            Verdict.GAP.value: self.gap_at_least > claim.tolerance >= 0,
            Verdict.UNDECIDED.value: True,
        }
        if not holds.get(claim.verdict, False):
            raise UnprovedError(
                f"the verdict `{claim.verdict}` at tolerance {claim.tolerance!r} is not proved"
            )


def rebuild(certificate: Certificate, data: Dataset) -> Problem[Any]:
    """Return the problem in Arb, once its data is seen to be what the formulas assume."""
    kind = (STATEMENTS if certificate.problem in STATEMENTS else PROBLEMS)[certificate.problem]
    _require_plain(data)
    problem = kind.restore(data, certificate.parameters, ArbBall)
    problem.validate()
    return problem


def _require_plain(data: Dataset) -> None:
    """Refuse data that no run stores, and that the formulas would read as something else."""
    matrix = data.matrix
    if matrix.ndim != 2:
        raise UnprovedError("the data is not a matrix")
    if not isinstance(matrix, np.ndarray) and not matrix.sorted_indices().has_canonical_format:
        raise UnprovedError("the sparse data lists an entry twice")
    for name, values in (("means", data.means), ("scales", data.scales)):
        if values is not None and (values.shape != (data.cols,) or data.layout is not Layout.TABLE):
            raise UnprovedError(f"the data's {name} do not match the columns of a table")
    if data.layout in (Layout.GRAM, Layout.GRAPH) and (data.rows != data.cols or (matrix != matrix.T).sum()):
        raise UnprovedError("the data is not symmetric")


def prove(certificate: Certificate, problem: Problem[Any]) -> Proved:
    """Evaluate every witness afresh. No number that the certificate states is used."""
    if certificate.relaxation not in problem.relaxations:
        raise UnprovedError(f"{problem.name} has no relaxation `{certificate.relaxation}`")
    part = Part(certificate.component, given=certificate.given)
    values: dict[str, Ball] = {}
    for name, witness in certificate.witnesses.items():
        same_relaxation = name in ("point", "hard") or witness.relaxation == certificate.relaxation
        if witness.kind not in KINDS[name] or not same_relaxation:
            raise UnprovedError(f"its `{name}` is a witness of another kind or relaxation")
        if not all(np.isfinite(array).all() for array in witness.arrays.values()):
            raise UnprovedError(f"its `{name}` is not finite")
        try:
            values[name] = value_of(witness, problem, part) * int(problem.sense)
        except UnprovedError as reason:
            raise UnprovedError(f"its `{name}` fails: {reason}") from reason

    # With the sign taken out, the problem is a maximisation.
    point, relaxed = (
        values[name].lower.item() if name in values else -math.inf for name in ("point", "relaxed")
    )
    bound, hard = (values[name].upper.item() if name in values else math.inf for name in ("bound", "hard"))
    if point > min(bound, hard) or relaxed > bound:
        raise UnprovedError("its feasible point beats its bound")
    gap = 0 if max(abs(point), abs(bound)) <= ZERO_LEVEL else _relative(bound, point)
    lower, upper = (point, bound) if problem.sense > 0 else (-bound, -point)
    return Proved(lower, upper, gap, min(1, _relative(relaxed, hard)) if relaxed > hard else 0)


def _relative(larger: float, smaller: float) -> Fraction | float:
    if math.isinf(larger) or math.isinf(smaller):
        return math.inf
    return (Fraction(larger) - Fraction(smaller)) / Fraction(max(abs(larger), abs(smaller)) or 1)
