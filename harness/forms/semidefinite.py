"""The conic program whose domain is the Fantope: the form of every built-in SDP."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.conic import ConicProgram, Domain

if TYPE_CHECKING:
    from harness.forms.spectrum import Spectrum
    from harness.forms.terms import Term


@dataclass(frozen=True)
class Fantope(Domain):
    """0 <= X <= I with tr X = k."""

    k: int

    def support(self, direction: Ball, witness: Arrays) -> Ball:
        return fantope_bound(direction, self.k, float(witness["level"]), witness["factor"])


def fantope_bound(matrix: Ball, k: int, level: float, factor: Array) -> Ball:
    """Bound the sum of the k largest eigenvalues of S = `matrix`.

    If tI + GG' - S is positive semidefinite, then <S, X> <= t tr X + <GG', X> <= k t + |G|_F^2 on the
    Fantope, for t = `level` and G = `factor`.
    """
    if not matrix.is_below(level, factor):
        raise UnprovedError("level I + factor factor' - S is not shown to be positive semidefinite")
    return matrix.exact(level) * k + (matrix.exact(factor) * factor).sum()


@dataclass(eq=False)
class Semidefinite(ConicProgram[Fantope, "Term"]):
    """Maximise offset + <cost, X> - penalties over 0 <= X <= I, tr X = k, subject to `terms`.

    `cost` is symmetric. `cap_implied` tells solvers that the terms already force X <= I. `interior`
    satisfies the equalities and is strictly inside everything else; without it, no relaxed point is proved
    feasible.
    """

    cost: Ball
    k: int
    terms: tuple["Term", ...] = ()
    offset: Operand = 0.0
    cap_implied: bool = False
    interior: Array | None = None

    def __post_init__(self) -> None:
        self.domain = Fantope(self.k)

    @property
    def order(self) -> int:
        return self.cost.shape[0]

    @property
    def needs_cap(self) -> bool:
        """Whether a model must state X <= I."""
        return self.k > 1 and not self.cap_implied

    @cached_property
    def cost_norm(self) -> float:
        from harness.forms.spectrum import spectral_norm

        return spectral_norm(self.cost.mid)

    def estimate(self, point: Array) -> float:
        """Return the objective at a raw point in plain floating point."""
        penalties = (self.cost.exact(term.penalty(self.cost.exact(point))).mid for term in self.terms)
        return float(np.vdot(self.cost.mid, point)) + self.constant - float(sum(penalties))

    def violation(self, point: "Spectrum") -> float:
        """Return the worst violation of any constraint at a raw point."""
        fantope = abs(float(point.matrix.trace()) - self.k), -point.values[-1], point.values[0] - 1
        return float(max(*fantope, self.violation_of_terms(point.matrix)))

    def violation_of_terms(self, point: Array) -> float:
        return max((term.violation(point, self.k) for term in self.terms), default=0.0)

    def shares(self, multipliers: Sequence[Array]) -> tuple[list[Operand], Ball]:
        """Return each term's constant, and the cost less the terms' adjoints."""
        constants, reduced_cost = [], self.cost
        for term, multiplier in zip(self.terms, multipliers, strict=True):
            if multiplier.shape != term.multiplier_shape(self.order) or not np.isfinite(multiplier).all():
                raise UnprovedError(f"the multiplier of {type(term).__name__} is misshapen or not finite")
            share = term.share(multiplier, self.cost, self.k)
            constants.append(share.constant)
            reduced_cost = reduced_cost - share.adjoint
        return constants, reduced_cost


def dual_bound(form: Semidefinite, witness: Arrays) -> Ball:
    """Bound the optimum from `multiplier0`, ..., `level` and `factor`. Any multipliers give a bound."""
    multipliers = [witness[f"multiplier{index}"] for index in range(len(form.terms))]
    return form.bound(*form.shares(multipliers), witness)
