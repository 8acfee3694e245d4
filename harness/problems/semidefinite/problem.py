"""The default driver for problems in the standard form: relax, solve, round, certify."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import ClassVar, Self

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite, dual_bound
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum, leading_vectors, spectrum_of
from harness.problems import STATEMENTS
from harness.problems.counterexamples import CutOffError, point_past_the_bound
from harness.problems.magnitude import require_representable
from harness.problems.protocol import P, Problem, Split
from harness.problems.semidefinite import lifting
from harness.problems.semidefinite.reading import read_solution
from harness.problems.semidefinite.statement import SemidefiniteStatement
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.candidates.repair import corrected_witnesses, relaxed_witnesses
from harness.proof.evidence import Role, Route
from harness.proof.tree import Kind, Step
from harness.proof.undecided import OTHER_SOLVER

ENUMERATION = Route("enumeration", Role.EXACT, method="enumeration")
NOTHING: Arrays = MappingProxyType({})
RANDOM_STARTS = 6
FIRST_STAGE = 1e-4  # the accuracy that shows whether a rung can close the bracket
STAGE_PER_TOLERANCE = 0.02  # the accuracy at which the rung's own bracket is within the tolerance
REFINING_SHARE = 0.15  # of a step's time, for narrowing that bracket once the rung cannot close the other
NODE_ACCURACY = 0.1  # times the tolerance
LOOSEST_NODE = 1e-3
CHOICE_TYPE = np.float16  # to which a relaxed point is rounded before it goes into a certificate


class SemidefiniteProblem(SemidefiniteStatement[P], Problem[P]):
    """Write `relax`, `round` and `objective`. The form maximises the objective times `sense`."""

    trusted: ClassVar[bool] = False  # whether only the contract test looks for counterexamples, and no run

    @abstractmethod
    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        """Return a witness for `objective`: a feasible point of the hard problem, as named arrays."""

    def lift(self, witness: Arrays) -> Array | None:
        """Return the X that stands for a feasible point in every relaxation. Optional: it tests `relax`."""
        return None

    def dual_basis(self, point: Arrays) -> Array | None:
        """Return the basis to build the bound from; None for the Lagrangian's own eigenvectors."""
        return None

    def score(self, session: Session, relaxed: Spectrum, point: Arrays) -> None:
        """Add the problem's own measures and exhibits for a rounded point, off the clock."""

    def validate(self) -> None:
        require_representable(self.data)

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), *([ENUMERATION] if self.can_enumerate() else [])]

    def run(self, session: Session) -> None:
        if session.route == ENUMERATION:
            with session.timed():
                vars(self).pop("enumerated", None)  # every timing repeat does the whole work
                _, point = self.enumerated
            session.submit(Kind.POINT, point)
            session.submit(Kind.EXHAUSTIVE, {})
            return
        form = self.build(session, session.route.relaxation)
        self.solve_rung(session, form)
        self.seek_counterexample(session, form)

    def solve_rung(self, session: Session, form: Semidefinite) -> tuple[Solution, Spectrum | None]:
        """Solve and examine. A step of a ladder is solved in stages, and only as far as its verdict needs."""
        options, solution = session.options, None
        if not options.is_a_step:
            return (solution := session.solve(form)), self.examine(session, form, solution)
        stages = FIRST_STAGE, min(FIRST_STAGE, STAGE_PER_TOLERANCE * options.tolerance), 0.0
        seconds = math.inf
        for accuracy in sorted({max(stage, options.accuracy) for stage in stages}, reverse=True):
            solution = session.solve(form, solution, accuracy=accuracy, seconds=seconds)
            relaxed = self.examine(session, form, solution)
            if solution.claim is Claim.OPTIMAL or math.isfinite(seconds):
                is_early = accuracy > options.accuracy
                session.read(accuracy=accuracy if is_early else None, stopped_by_choice=is_early)
            inside, bound = session.best(Kind.RELAXED), session.best(Kind.BOUND)
            has_gap = inside is not None and not session.prunes(session.end(inside))
            is_bracketed = relative_width(inside, bound, self.sense) <= options.tolerance
            if solution.claim is not Claim.OPTIMAL or session.closed() or (has_gap and is_bracketed):
                break
            seconds = REFINING_SHARE * options.seconds if has_gap else math.inf
        assert solution is not None
        return solution, relaxed

    def build(self, session: Session, relaxation: str) -> Semidefinite:
        """Build the form afresh, so that every solver's time includes it."""
        with session.timed():
            self.forms[relaxation] = self.relax(relaxation)
        return self.forms[relaxation]

    def examine(
        self, session: Session, form: Semidefinite, solution: Solution, point: Arrays | None = None
    ) -> Spectrum | None:
        """Score, round and certify one solution. A `point` takes the place of its rounding."""
        relaxed = read_solution(session, form, solution)
        if relaxed is None:
            return None
        point = self.round(relaxed, session.rng) if point is None else point
        feasible = session.submit(Kind.POINT, point) is not None
        basis = self.dual_basis(point) if feasible else None
        self.prove_bound(session, form, solution, basis, NOTHING)
        width = relative_width(session.best(Kind.POINT), session.best(Kind.BOUND), self.sense)
        if width > min(session.options.tolerance, session.options.accuracy):
            prove_relaxed(session, form, self.relaxed_steps(session.route.relaxation, relaxed.matrix))
        if feasible:
            with session.aside():
                self.score(session, relaxed, point)
        return relaxed

    def explore_node(self, session: Session, start: object) -> Split | None:
        """The root tests a plug-in's relaxation, since no other route need have solved this rung."""
        form = replace(self.form_of(session.route.relaxation, NOTHING))
        split = self._bound_node(session, form, start)
        if start is None and not self.trusted:
            self.seek_counterexample(session, form)
        return split

    def _bound_node(self, session: Session, form: Semidefinite, start: object) -> Split | None:
        """Solve loosely, and again more closely while that may prune."""
        solution, accuracy = start if isinstance(start, Solution) else None, LOOSEST_NODE
        while True:
            form.cutoff = self.sense * session.cutoff
            solution = session.solve(form, solution, accuracy=accuracy)
            self.prove_bound(session, form, solution, None, NOTHING)
            if session.is_pruned or solution.point is None:
                return None
            point = self.round(spectrum_of((solution.point + solution.point.T) / 2, form.k), session.rng)
            session.submit(Kind.POINT, point)
            excess = form.estimate(solution.point) - self.sense * session.cutoff
            is_finest = accuracy <= NODE_ACCURACY * session.options.tolerance or session.is_late()
            if session.is_pruned or is_finest or excess > accuracy * form.cost_norm:
                break
            accuracy /= 10
        try:
            choice = self.choice_at(solution.point)
            cases = self.branch_on(choice)
        except UnprovedError as reason:
            session.rejected[Kind.BOUND] = str(reason)
            return None
        if not self.trusted:
            best = session.best(Kind.POINT)
            self._test_cover(session, cases, [point] if best is None else [point, best.witness])
        return Split(choice, solution) if cases else None

    def choice_at(self, relaxed: Array) -> Arrays:
        """Return the choice for `branch_on` that cuts off a node's relaxed point, or raise UnprovedError."""
        return {"relaxed": relaxed.astype(CHOICE_TYPE).astype(np.float64)}

    def _test_cover(self, session: Session, cases: Sequence[Self], points: Sequence[Arrays]) -> None:
        """A feasible point that lies in this case must lie in one of its cases."""
        for point in points:
            with suppress(UnprovedError):
                value, lifted = self.signed(self.objective(point)), self.lift(point)
                if lifted is None:
                    return
                forms = [case.form_of(session.route.relaxation, NOTHING) for case in (self, *cases)]
                inside, *covered = (
                    not lifting.fault_of(form, np.asarray(lifted, float), value) for form in forms
                )
                if inside and cases and not any(covered):
                    brief = lifting.in_brief(point)
                    session.contradict(
                        f"no case of a split holds the feasible point {brief}; correct `branch_on`"
                    )

    def prove_bound(
        self, session: Session, form: Semidefinite, solution: Solution, basis: Array | None, extra: Arrays
    ) -> None:
        """Submit the bound that the solution's multipliers prove, if it has usable ones."""
        try:
            if len(solution.multipliers) != len(form.terms):
                raise UnprovedError("the solver returned no multipliers")
            witnesses = bound_witnesses(form, solution.multipliers, basis)
            steps = (self.bound_step(session.route.relaxation, {**witness, **extra}) for witness in witnesses)
            if not any(session.prove(step) for step in steps):
                raise UnprovedError("the solver's multipliers prove no bound")
        except UnprovedError as reason:
            session.rejected[Kind.BOUND] = f"{reason}; {OTHER_SOLVER}"

    def bound_step(self, relaxation: str, witness: Arrays) -> Step:
        """Return the proof that multipliers of the solved form amount to."""
        return Step(Kind.BOUND, relaxation, witness)

    def relaxed_steps(self, relaxation: str, raw: Array) -> Iterator[Step]:
        """Yield candidates for an exactly feasible point of the relaxation near a solver's."""
        form = self.form_of(relaxation, NOTHING)
        yield from (Step(Kind.RELAXED, relaxation, witness) for witness in relaxed_witnesses(form, raw))
        if (Kind.RELAXED, "enclosed") in self.rules():
            for witness in corrected_witnesses(form, raw):
                yield Step(Kind.RELAXED, relaxation, witness, "enclosed")

    def seek_counterexample(self, session: Session, form: Semidefinite) -> None:
        """Look, off the clock, for a feasible point that beats the bound or that the form cuts off."""
        if self.trusted and not session.options.thorough:
            return

        def least_claim(point: Arrays) -> float:
            value = self.objective(point)
            return float((value.lower if self.sense > 0 else value.upper).item())

        def require_inside(point: Arrays) -> None:
            if (lifted := self.lift(point)) is None:
                return
            if fault := lifting.fault_of(form, np.asarray(lifted, float), self.signed(self.objective(point))):
                raise CutOffError(f"lifted, the feasible point {lifting.in_brief(point)} {fault}")

        try:
            with session.aside():
                starts, small = self._starts(form, session.rng), self.can_enumerate()
                found = point_past_the_bound(session, starts, least_claim, require_inside, enumerated=small)
        except CutOffError as fault:
            rung = f" for `{session.route.relaxation}`" if session.route.searches else ""
            session.contradict(f"{fault}; correct `relax`{rung} or `lift`")
        else:
            if found is not None:
                session.submit(Kind.POINT, found)

    def _starts(self, form: Semidefinite, rng: np.random.Generator) -> Iterator[Arrays]:
        for relaxed in _points_of_the_fantope(form, rng):
            with suppress(Exception), np.errstate(all="ignore"):  # `round` may count on the terms
                yield self.round(spectrum_of(relaxed, form.k), rng)


def _points_of_the_fantope(form: Semidefinite, rng: np.random.Generator) -> Iterator[Array]:
    """Yield points that need not obey the terms: the optimum without them, random ones, and the centre."""
    basis = leading_vectors(form.cost.mid, form.k)
    yield basis @ basis.T
    for _ in range(RANDOM_STARTS):
        basis = np.linalg.qr(rng.standard_normal((form.order, form.k))).Q
        yield basis @ basis.T
    yield np.eye(form.order) * (form.k / form.order)


def proved_witness(form: Semidefinite, multipliers: Sequence[Array]) -> Arrays | None:
    """Return the strongest witness of a bound that holds, for a step inside a larger proof."""
    if len(multipliers) == len(form.terms):
        with suppress(UnprovedError), np.errstate(all="ignore"):
            for witness in bound_witnesses(form, multipliers):
                with suppress(UnprovedError):
                    dual_bound(form, witness)
                    return witness
    return None


def prove_relaxed(session: Session, form: Semidefinite, candidates: Iterable[Step]) -> None:
    """Submit candidates for a feasible point of the relaxation until one is proved."""
    if any(map(session.prove, candidates)):
        return
    if form.interior is None and session.problem.name in STATEMENTS:
        session.rejected.pop(Kind.RELAXED, None)  # its user can give it none
    elif form.interior is None:
        session.rejected[Kind.RELAXED] = (
            "the form has no `interior`; give it a strictly feasible point, if it has one"
        )
    else:
        reason = session.rejected.get(Kind.RELAXED, "`interior` is not shown to be strictly feasible")
        session.rejected[Kind.RELAXED] = f"{reason}; {OTHER_SOLVER}"
