"""What a witness proves about a problem in the standard form."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Arrays
from harness.forms.semidefinite import Semidefinite, dual_bound
from harness.problems.statement import P, Rule, Statement
from harness.proof.tree import Kind

if TYPE_CHECKING:
    from harness.forms.terms import Term

MOST_SKEW = 1e-8  # any more would widen a value by more than can be called rounding error


class SemidefiniteStatement(Statement[P], ABC):
    """A hard problem with its relaxations. Each form maximises the objective times `sense`."""

    case_terms: tuple["Term", ...] = ()  # what the splits above this case have added
    _whole: Self | None = None  # the statement that they were added to

    @abstractmethod
    def relax(self, relaxation: str) -> Semidefinite:
        """Build the relaxation in the arithmetic of `self.ball`."""

    @abstractmethod
    def objective(self, witness: Arrays) -> Ball:
        """Return the hard problem's objective; raise UnprovedError if the point is not feasible."""

    def can_enumerate(self) -> bool:
        """Return whether this instance is small enough for `enumerate`."""
        return False

    def enumerate(self) -> tuple[Ball, Arrays]:
        """Return a bound on the objective that holds for every feasible point, and the best point."""
        raise UnprovedError(f"{self.name} has no enumeration")

    def form_of(self, relaxation: str, witness: Arrays) -> Semidefinite:
        """Return the form that a witness speaks of. Override it if the witness lists cuts or the like."""
        whole = self._whole or self
        if relaxation not in whole.forms:
            whole.forms[relaxation] = whole.relax(relaxation)
        form = whole.forms[relaxation]
        return (
            replace(form, terms=(*form.terms, *self.case_terms), interior=None) if self.case_terms else form
        )

    def where(self, *terms: "Term") -> Self:
        """Return the case of the points whose X also satisfies these terms, for `branch_on`."""
        case = copy(self)
        case._whole, case.case_terms = self._whole or self, (*self.case_terms, *terms)
        return case

    def __copy__(self) -> Self:
        """A copy may be changed, so its forms must not stand for the original's or another copy's."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), forms={})
        return other

    @cached_property
    def forms(self) -> dict[str, Semidefinite]:
        return {}

    @cached_property
    def enumerated(self) -> tuple[Ball, Arrays]:
        if not self.can_enumerate():
            raise UnprovedError("the instance is too large to enumerate")
        return self.enumerate()

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.POINT:
            return self.objective(witness)
        if kind is Kind.EXHAUSTIVE:
            return self.enumerated[0]
        form = self.form_of(relaxation, witness)
        if kind is Kind.BOUND:
            return self.signed(dual_bound(form, witness))
        if kind is Kind.RELAXED:
            from harness.proof.feasible import feasible_point  # only a gap needs it

            return self.signed(form.value(feasible_point(form, witness["relaxed"])))
        return super().evaluate(kind, relaxation, witness)

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        return {(Kind.RELAXED, "enclosed"): self._enclosed}

    def _enclosed(self, relaxation: str, witness: Arrays) -> Ball:
        """Return the value of a relaxed point under equalities that no formula restores."""
        from harness.arithmetic.exact import ExactBall
        from harness.proof.fantope_equations import corrected_point

        form, exact = self.form_of(relaxation, witness), type(self)(self.data, self.parameters, ExactBall)
        point = corrected_point(form, witness, lambda: exact.form_of(relaxation, witness))
        return self.signed(form.value(point))

    def signed(self, value: Ball) -> Ball:
        """Turn a value of the form into one of the problem."""
        return value if self.sense > 0 else -value


def skew_of(basis: Ball) -> Ball:
    """Bound |(V'V)^-1 - I|_F by |E|_F / (1 - |E|_F), where E = V'V - I."""
    defect = (basis.T.coarse_product(basis) - np.eye(basis.shape[1])).norm()
    if not defect.upper < MOST_SKEW:
        raise UnprovedError("the basis is not nearly orthonormal")
    return defect / (1.0 - defect)


def captured(cost: Ball, basis: Ball) -> Ball:
    """Enclose tr(FP) for P = V (V'V)^-1 V'. With H = V'FV it is tr(H) + <(V'V)^-1 - I, H>."""
    compressed = cost.coarse_product(basis).T.coarse_product(basis)
    return compressed.trace().widened(skew_of(basis) * compressed.norm())
