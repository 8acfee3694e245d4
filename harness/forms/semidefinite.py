"""The standard form of every SDP here, and its one dual bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arrays import Array
from harness.forms.spectrum import Spectrum, spectral_norm
from harness.forms.terms import Term


@dataclass(frozen=True, eq=False)
class Semidefinite:
    """Maximise offset + <cost, X> - penalties over 0 <= X <= I, tr X = k, subject to `terms`.

    `cost` is symmetric. `cap_implied` tells solvers that the terms already force X <= I. `interior`
    satisfies the equalities and is strictly inside everything else; without it, no relaxed point is proved
    feasible.
    """

    cost: Ball
    k: int
    terms: tuple[Term, ...] = ()
    offset: Operand = 0.0
    cap_implied: bool = False
    interior: Array | None = None

    @property
    def order(self) -> int:
        return self.cost.shape[0]

    @property
    def needs_cap(self) -> bool:
        """Whether a model must state X <= I."""
        return self.k > 1 and not self.cap_implied

    @cached_property
    def cost_norm(self) -> float:
        return spectral_norm(self.cost.mid)

    @property
    def constant(self) -> float:
        """The offset in float64."""
        return float(self.cost.exact(self.offset).mid)

    def estimate(self, point: Array) -> float:
        """Return the objective at a raw point in plain floating point."""
        penalties = (self.cost.exact(term.penalty(self.cost.exact(point))).mid for term in self.terms)
        return float(np.vdot(self.cost.mid, point)) + self.constant - float(sum(penalties))

    def violation(self, point: Spectrum) -> float:
        """Return the worst violation of any constraint at a raw point."""
        fantope = abs(float(point.matrix.trace()) - self.k), -point.values[-1], point.values[0] - 1
        return float(max(*fantope, *(term.violation(point.matrix, self.k) for term in self.terms)))

    def value(self, point: Ball) -> Ball:
        total = (self.cost * point).sum() + self.offset
        for term in self.terms:
            total = total - term.penalty(point)
        return total

    def lagrangian(self, multipliers: Sequence[Array]) -> tuple[Ball, Ball]:
        """Return c and S such that the objective is at most c + <S, X> at every feasible X."""
        constant, matrix = self.cost.exact(self.offset), self.cost
        for term, multiplier in zip(self.terms, multipliers, strict=True):
            if multiplier.shape != term.multiplier_shape(self.order) or not np.isfinite(multiplier).all():
                raise UnprovedError(f"the multiplier of {type(term).__name__} is misshapen or not finite")
            share = term.share(multiplier, self.cost, self.k)
            constant, matrix = constant + share.constant, matrix - share.adjoint
        return constant, matrix


def fantope_bound(matrix: Ball, k: int, level: float, factor: Array) -> Ball:
    """Bound the sum of the k largest eigenvalues of S = `matrix`.

    If tI + GG' - S is positive semidefinite, then <S, X> <= t tr X + <GG', X> <= k t + |G|_F^2 on the
    Fantope, for t = `level` and G = `factor`.
    """
    if not matrix.is_below(level, factor):
        raise UnprovedError("level I + factor factor' - S is not shown to be positive semidefinite")
    return matrix.exact(level) * k + (matrix.exact(factor) * factor).sum()
