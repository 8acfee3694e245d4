"""Proofs for a program with limits alone: in rationals or in balls, and in the other if one fails."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Arrays
from harness.forms.approximate import usable
from harness.forms.cones import Limits
from harness.forms.region import without_objective
from harness.forms.solution import UNBOUNDED, Claim, Solution
from harness.problems.conic.certification import Candidate, Certification
from harness.proof.candidates.factorisation import BudgetError
from harness.proof.candidates.polyhedral import Effort, FarStartError, entries_of, search_exactly
from harness.proof.conic import Rule
from harness.proof.tree import Kind
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings

FEW_ENTRIES = 300
ADVISERS = ("highs", "clarabel")  # the first for an LP only
ADVICE_ACCURACY = 1e-10
PATIENT_SHARE = 0.5  # of the time that is left, so that another solver can still be tried
CONVEXITY_ADVICE = "give the variables bounds, or write the cost as a sum of squares"


class ExactCertification(Certification):
    """Takes any conic program. A Farkas ray is marked `is_farkas`, for those who describe it."""

    def certify(self, solution: Solution, *, exact_up_to: float = FEW_ENTRIES) -> None:
        """A program with more than `exact_up_to` entries goes to the quicker proof in balls first."""
        if not all(isinstance(term.cone, Limits) for term in self.program.terms):
            return super().certify(solution)
        if balls_first := entries_of(self.program) > exact_up_to:
            super().certify(solution)
            if self.is_settled:
                return None
        start = solution
        obstacle = self.search(start, Effort.HASTY)
        for name in ADVISERS[self.program.hessian is not None :]:
            if (
                isinstance(obstacle, FarStartError)
                and (advice := self._advice(name)).claim is not Claim.GAVE_UP
            ):
                obstacle = self.search(start := advice, Effort.QUICK)
        if obstacle is not None and not balls_first:
            super().certify(solution)
        if isinstance(obstacle, BudgetError) and not self.is_settled and solution.claim is not Claim.LIMIT:
            self.search(start, Effort.PATIENT)
        self._reread_unbounded(solution)
        return None

    def search(self, solution: Solution, effort: Effort) -> UnprovedError | None:
        """Submit what exact arithmetic finds from this start. Return what stopped it, if anything did."""
        session, own = self._session, {Kind.POINT: self._feasible, Kind.UNBOUNDED: self._unbounded}
        if solution.claim in UNBOUNDED and usable(solution.point, self.program.domain.size) is None:
            feasible = self._consult(
                without_objective(self.program), session.options.accuracy, self.units.if_needed()
            )
            solution = replace(solution, point=feasible.point)
        refused, earlier = {}, dict(session.rejected)

        def submit(kind: Kind, witness: Arrays) -> float | None:
            """A guess that fails is no reason for anything, so only the last word on a bound is kept."""
            holds = self._submit(kind := own.get(kind, kind), (Rule.RATIONAL, witness))
            refused[kind] = session.rejected.pop(kind, "")
            return found.low if holds and (found := session.best(kind)) else None

        seconds = session.remaining() * (PATIENT_SHARE if effort is Effort.PATIENT else 1.0)
        try:
            search_exactly(self._prover, solution, submit, seconds, effort)
        except UnprovedError as reason:
            session.rejected = {Kind.BOUND: str(reason), **earlier}
            return reason
        if session.best(self._feasible) and session.best(Kind.BOUND) is None and refused.get(Kind.BOUND):
            session.rejected[Kind.BOUND] = f"{refused[Kind.BOUND]}; {CONVEXITY_ADVICE}"
        return None

    def _advice(self, solver: str) -> Solution:
        """Return another solver's answer, as a better start than one that needed too many exact pivots."""
        settings = Settings(ADVICE_ACCURACY, self._session.remaining() * PATIENT_SHARE)
        if settings.seconds > 0:
            units = self.units.if_needed()
            with suppress(Exception):
                return units.unscaled(SOLVERS[solver].solve(units.scaled(self.program), settings))
        return Solution(Claim.GAVE_UP)

    def _submit(self, kind: Kind, candidate: Candidate) -> bool:
        rule, witness = candidate
        if kind is Kind.INFEASIBLE:
            witness = {"is_farkas": np.array(True), **witness}
        return super()._submit(kind, (rule, witness))
