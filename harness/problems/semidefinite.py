"""The default driver for problems in the standard form: relax, solve, round, certify."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from types import MappingProxyType

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum, spectrum_of
from harness.problems.magnitude import require_representable
from harness.problems.protocol import P, Problem
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.dual import dual_bound
from harness.proof.evidence import Kind, Role, Route
from harness.proof.feasible import feasible_point

ENUMERATION = Route("enumeration", Role.EXACT, method="enumeration")
NOTHING: Arrays = MappingProxyType({})
RANK_THRESHOLD = 1e-5  # eigenvalues of a relaxed point below this share of the largest count as zero


class SemidefiniteProblem(Problem[P]):
    """Write `relax`, `round` and `objective`. The form maximises the objective times `sense`."""

    @abstractmethod
    def relax(self, relaxation: str) -> Semidefinite:
        """Build the relaxation in the arithmetic of `self.ball`."""

    @abstractmethod
    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        """Return a witness for `objective`: a feasible point of the hard problem, as named arrays."""

    @abstractmethod
    def objective(self, witness: Arrays) -> Ball:
        """Return the hard problem's objective; raise UnprovedError if the point is not feasible."""

    def can_enumerate(self) -> bool:
        return False

    def enumerate(self) -> tuple[Ball, Arrays]:
        """Return a bound on the objective that holds for every feasible point, and the best point."""
        raise UnprovedError(f"{self.name} has no enumeration")

    def form_of(self, relaxation: str, witness: Arrays) -> Semidefinite:
        """Return the form that a witness speaks of. Override it if the witness lists cuts or the like."""
        if relaxation not in self.forms:
            self.forms[relaxation] = self.relax(relaxation)
        return self.forms[relaxation]

    def dual_basis(self, point: Arrays) -> Array | None:
        """Return the basis to build the bound from; None for the Lagrangian's own eigenvectors."""
        return None

    def score(self, session: Session, relaxed: Spectrum, point: Arrays) -> None:
        """Add the problem's own measures and exhibits for a rounded point, off the clock."""

    @cached_property
    def forms(self) -> dict[str, Semidefinite]:
        return {}

    @cached_property
    def enumerated(self) -> tuple[Ball, Arrays]:
        if not self.can_enumerate():
            raise UnprovedError("the instance is too large to enumerate")
        return self.enumerate()

    def validate(self) -> None:
        require_representable(self.data)

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), *([ENUMERATION] if self.can_enumerate() else [])]

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.POINT:
            return self.objective(witness)
        if kind is Kind.EXHAUSTIVE:
            return self.enumerated[0]
        form = self.form_of(relaxation, witness)
        if kind is Kind.BOUND:
            return self.signed(dual_bound(form, witness))
        if kind is Kind.RELAXED:
            return self.signed(form.value(feasible_point(form, witness["relaxed"])))
        return super().evaluate(kind, relaxation, witness)

    def signed(self, value: Ball) -> Ball:
        """Turn a value of the form into one of the problem."""
        return value if self.sense > 0 else -value

    def run(self, session: Session) -> None:
        if session.route == ENUMERATION:
            with session.timed():
                vars(self).pop("enumerated", None)  # every timing repeat does the whole work
                _, point = self.enumerated
            session.submit(Kind.POINT, point)
            session.submit(Kind.EXHAUSTIVE, {})
            return
        form = self.build(session, session.route.relaxation)
        self.examine(session, form, session.solve(form))

    def build(self, session: Session, relaxation: str) -> Semidefinite:
        """Build the form afresh, so that every solver's time includes it."""
        with session.timed():
            self.forms[relaxation] = self.relax(relaxation)
        return self.forms[relaxation]

    def examine(
        self, session: Session, form: Semidefinite, solution: Solution, extra: Arrays = NOTHING
    ) -> Spectrum | None:
        """Score, round and certify one solution. `extra` joins the witnesses that speak of the form."""
        relaxed = self.read(session, form, solution)
        if relaxed is None:
            return None
        point = self.round(relaxed, session.rng)
        feasible = session.submit(Kind.POINT, point) is not None
        basis = self.dual_basis(point) if feasible else None
        self.prove_bound(session, form, solution, basis, extra)
        width = relative_width(session.best(Kind.POINT), session.best(Kind.BOUND), self.sense)
        if width > min(session.options.tolerance, session.options.accuracy):
            submit_first(session, Kind.RELAXED, relaxed_witnesses(form, relaxed.matrix), extra)
        if feasible:
            with session.aside():
                self.score(session, relaxed, point)
        return relaxed

    def read(self, session: Session, form: Semidefinite, solution: Solution) -> Spectrum | None:
        """Measure a raw solution. Return its spectrum, or None if it has no finite point."""
        session.read(claimed=solution.claim, refutation=_refutation(form, solution.claim))
        session.measure(order=form.order)
        raw = solution.point
        if raw is None or raw.shape != form.cost.shape or not np.isfinite(raw).all():
            session.read(objective=None)
            return None
        symmetric = raw + raw.T
        symmetric *= 0.5
        relaxed = spectrum_of(symmetric, form.k)
        with session.aside():
            asymmetry = float(np.linalg.norm(raw - symmetric))
            session.read(
                objective=self.sense * form.estimate(symmetric),
                reported=None if solution.value is None else self.sense * solution.value,
                infeasibility=max(form.violation(relaxed), asymmetry),
                scale=form.cost_norm,
            )
            session.measure(relaxed_rank=int((relaxed.values > RANK_THRESHOLD * relaxed.values[0]).sum()))
        return relaxed

    def prove_bound(
        self, session: Session, form: Semidefinite, solution: Solution, basis: Array | None, extra: Arrays
    ) -> None:
        """Submit the bound that the solution's multipliers prove, if it has usable ones."""
        if len(solution.multipliers) != len(form.terms):
            return
        try:
            submit_first(session, Kind.BOUND, bound_witnesses(form, solution.multipliers, basis), extra)
        except UnprovedError as reason:
            session.rejected[Kind.BOUND] = str(reason)


def submit_first(
    session: Session, kind: Kind, candidates: Iterable[Arrays], extra: Mapping[str, Array] = NOTHING
) -> bool:
    """Submit candidates until one is proved."""
    return any(session.submit(kind, {**witness, **extra}) is not None for witness in candidates)


def _refutation(form: Semidefinite, claim: Claim) -> str:
    if claim is Claim.UNBOUNDED:
        return "the Fantope is bounded"
    if claim is Claim.INFEASIBLE and (not form.terms or form.interior is not None):
        return "the relaxation has a feasible point"
    return ""
