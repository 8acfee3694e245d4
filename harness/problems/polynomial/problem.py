"""The routes of a polynomial problem: the quick way, the rungs of the ladder, and enumeration."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.forms import storage
from harness.forms.cones import SecondOrder
from harness.forms.solution import Claim
from harness.polynomial.lifting import Lifting
from harness.polynomial.problem import Multipliers, PolynomialProblem, is_polynomial, multipliers_of
from harness.polynomial.programs import Programs
from harness.polynomial.rungs import CUTS, RLT, RUNGS, SHOR, Rung, degree_of
from harness.polynomial.system import Scaling
from harness.problems.conic import LATE_IMPORTS
from harness.problems.multipliers import multiplier_table
from harness.problems.polynomial import planning
from harness.problems.polynomial.enumeration import enumerate_all, is_enumerable
from harness.problems.polynomial.faces import face_weights, may_have_face
from harness.problems.polynomial.ladder import Ladder, SolverLimits
from harness.problems.polynomial.moments import MOST_COMPLETED, moment_matrix
from harness.problems.polynomial.nodes.explorer import Explorer
from harness.problems.polynomial.nodes.quadratic import solve_rung
from harness.problems.polynomial.nodes.shared import Heuristics
from harness.problems.polynomial.search.landscape import Landscape
from harness.problems.polynomial.search.points import PointSearch, submit_enumerated
from harness.problems.polynomial.search.quick import certify_locally
from harness.problems.polynomial.search.rounding import CliqueMoments
from harness.problems.polynomial.solving import RungSolver
from harness.problems.polynomial.statement import PolynomialStatement, Shape
from harness.problems.protocol import Parameters, Problem, Split
from harness.problems.session import Session
from harness.proof.bracket import is_better
from harness.proof.evidence import Evidence, Role, Route
from harness.proof.tree import RAYS, Kind

ENUMERATION = Route("exact", Role.EXACT, method="enumeration")
LOW_RANK, LOW_RANK_FROM = "low_rank", 25  # variables; with fewer, an interior-point method is as quick
LOOSE = "-loose"  # ends the name of a program that is solved only until its gap is plain
MOST_IN_FRAMES = 30  # variables, beyond which splitting the entries of orthogonal matrices is hopeless
STEP_SECONDS = 1.0  # the most that a rung beyond the first may be expected to take, where branching follows
UNCONSTRAINED = "with no constraints, no higher rung is any closer; give the variables bounds"
FACE_SHARE = 0.2  # of a rung's time
RAY_STEPS, MOST_RAYS = (1, 2, 3, 4, 6, 64), 40  # a direction's largest whole entry; the rays that are tried


class PolynomialModel(PolynomialStatement[Parameters], Problem[Parameters]):
    """A polynomial cvxpy.Problem, given to harness.check."""

    default_relaxations = ("shor",)
    imports = LATE_IMPORTS
    default_solvers = ("native", "clarabel", "scs")
    rung_share = 0.7
    always_rounds = False

    # What earlier routes found, to spare later ones work. It is not used where routes are compared.
    _incumbent: Evidence | None = None
    _uncut: tuple[Programs, Array] | None = None
    _face: tuple[Lifting, bytes] | None = None

    @classmethod
    def prepare(cls, data: Dataset, parameters: Parameters) -> Dataset:
        if not is_polynomial(data):
            raise InputError("`polynomial` takes a cvxpy.Problem, as in `harness.check(problem)`", "data")
        return data

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder(self)

    @cached_property
    def _landscape(self) -> Landscape:
        return Landscape(self.problem, lambda: self.exact)

    def _search(self, session: Session) -> PointSearch:
        return PointSearch(session, lambda: self._landscape)

    def preferred_solvers(self) -> tuple[str, ...]:
        """`native` takes no second-order cone, and factorises a dense matrix even for a long chain."""
        if any(isinstance(each.cone, SecondOrder) for each in self.problem.stated_cones):
            return "clarabel", "scs"
        return ("clarabel", "native", "scs") if self.ladder.is_chain_like else self.default_solvers

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        """All relaxations stand for the ladder. Named ones come with those above, which can show a gap."""
        ladder, names, solver = self.ladder, list(RUNGS), self.preferred_solvers()[0]
        named, rungs = [SHOR], ladder.rungs
        if set(relaxations) != set(RUNGS):
            named, lowest = list(map(ladder.named, relaxations)), min(map(names.index, relaxations))
            above = (rung for rung in rungs if names.index(rung.name) > lowest)
            rungs = list(dict.fromkeys([*named, *above]))
        is_integer_program = degree_of(self.problem) <= 1 and self.problem.integer.any()
        is_quadratic = degree_of(self.problem) <= 2 and not is_integer_program
        quick = [rung for rung in named if is_quadratic and not rung.is_convex]
        return [
            *(Route(rung.name, Role.CLOSED_FORM, rung.name, method="multipliers") for rung in quick),
            *(
                Route(rung.name + LOOSE * (rung not in named), Role.CLOSED_FORM, rung.name, method=LOW_RANK)
                for rung in rungs
                if rung in (RLT, CUTS) and self._suits_low_rank
            ),
            *(
                Route(
                    rung.name,
                    Role.RELAXATION,
                    rung.name,
                    scouting_seconds=ladder.scouting_seconds(rung, solver),
                )
                for rung in rungs
            ),
            *([ENUMERATION] if is_enumerable(self.problem, lambda: self.exact) else []),
        ]

    @cached_property
    def _suits_low_rank(self) -> bool:
        """The tests in float64 come first."""
        problem = self.problem
        if not LOW_RANK_FROM <= problem.variables <= MOST_COMPLETED or degree_of(problem) > 2:
            return False
        is_plain = len(problem.equalities.univariate) == problem.equalities.size + problem.inequalities.size
        return is_plain and not self.ladder.is_chain_like and self.is_cube

    def can_branch(self) -> bool:
        problem = self.problem
        if problem.groups and problem.variables > MOST_IN_FRAMES:
            return False
        return bool(problem.integer.any()) or self.ladder.is_constrained

    @property
    def node_relaxation(self) -> str:
        return ""

    def explore_node(self, session: Session, start: object) -> Split | None:
        with np.errstate(all="ignore"):
            return self.root._explorer.explore(self, session, start)

    @cached_property
    def _explorer(self) -> Explorer:
        return Explorer(self, Heuristics(lambda: self._landscape))

    def require_fit(self, relaxations: tuple[str, ...], seconds: float, memory_mb: float) -> None:
        """Refuse a named rung that no solver has the memory for. One that only lacks time is skipped."""
        for rung in (RUNGS[name] for name in relaxations if set(relaxations) != set(RUNGS)):
            if not self.ladder.fits(rung, SolverLimits(planning.FIRST_ORDER, math.inf, memory_mb)):
                allowance = SolverLimits(planning.FIRST_ORDER, self.rung_share * seconds, memory_mb)
                raise InputError(self.ladder.refusal(rung, allowance), "relaxation")

    def run(self, session: Session) -> None:
        if session.route == ENUMERATION:
            with session.timed():
                self.enumeration = enumerate_all(self.exact)  # which the proof then need not repeat
            submit_enumerated(self._search(session), self.enumeration)
        elif session.route.method == LOW_RANK:
            self._recall_point(session)
            rung, heuristics = RUNGS[session.route.relaxation], Heuristics(lambda: self._landscape)
            solve_rung(self, session, rung, heuristics, is_named=not session.route.name.endswith(LOOSE))
        elif session.route.role is Role.CLOSED_FORM:
            if certify_locally(self._search(session)) and (found := _best_point(session)) is not None:
                session.keep("moment_matrix", np.append(1.0, found))  # of rank 1, so its factor will do
        else:
            self._run_rung(session, RUNGS[session.route.relaxation])
        point, held = session.best(Kind.POINT), self._incumbent
        if point is not None and (held is None or is_better(point, held, self.sense)):
            self._incumbent = point

    def _recall_point(self, session: Session) -> None:
        if self._incumbent is not None and not session.options.scored:
            session.submit(Kind.POINT, self._incumbent.witness, self._incumbent.rule)
        else:
            session.take_known()

    def _run_rung(self, session: Session, rung: Rung) -> None:
        search = self._search(session)
        self._recall_point(session)
        if self._is_left_to_branching(session, rung):
            session.decline(
                f"`{rung.name}` is left out, since branching is likely to be quicker; name it to solve it"
            )
        elif not self.ladder.fits(rung, allowance := SolverLimits.of(session)):
            session.decline(self.ladder.refusal(rung, allowance))
        else:
            try:
                self._solve(session, rung, search)
            except UnprovedError as reason:
                session.decline(str(reason))
        if session.best(Kind.POINT) is None and session.best(Kind.INFEASIBLE) is None:
            search.run()
        if session.best(Kind.BOUND) is None and (point := _best_point(session)) is not None:
            rays = islice(_rays(self.problem, point), MOST_RAYS)
            any(session.submit(Kind.UNBOUNDED, ray) for ray in rays)
            session.rejected.pop(Kind.UNBOUNDED, None)  # a guess that fails explains nothing
        if not (self.ladder.is_constrained or rung.is_convex or rung.is_lifted):
            session.rejected[Kind.EXHAUSTIVE] = UNCONSTRAINED

    def _is_left_to_branching(self, session: Session, rung: Rung) -> bool:
        """Return whether the rung is slow, and the nodes that follow it are quick."""
        if not session.options.is_a_step or rung is self.ladder.rungs[0] or rung is SHOR:
            return False
        allowance = SolverLimits(self.preferred_solvers()[0], STEP_SECONDS, session.options.memory_mb)
        return self._explorer.is_quick and not self.ladder.fits(rung, allowance)

    def _solve(self, session: Session, rung: Rung, search: PointSearch) -> None:
        def round_moments(moments: CliqueMoments) -> None:
            if self.problem.variables <= MOST_COMPLETED:
                session.keep("moment_matrix", moment_matrix(moments.first, moments.cliques[0][1]))
            search.run(moments)

        for shape in self._shapes(session, rung, search):
            solver = RungSolver(self, session, rung, self._on_face(session, rung, shape), round_moments)
            uncut = None if session.options.scored else self._uncut
            solver.run(uncut[1] if uncut and uncut[0] is solver.programs else None)
            if rung is RLT and solver.point is not None:
                self._uncut = solver.programs, solver.point
            if _is_settled(session):
                return

    def _on_face(self, session: Session, rung: Rung, shape: Shape) -> Shape:
        """A lifting's face is sought once. Weights that do not hold exactly are left out."""
        with session.timed():
            lifting = self.programs(rung, shape)[0].lifting
            if not may_have_face(lifting):
                return shape
            if self._face is None or self._face[0] is not lifting:
                self._face = lifting, face_weights(lifting, FACE_SHARE * max(session.remaining(), 0.0))
            with suppress(UnprovedError):
                self.programs(rung, on_face := replace(shape, face=self._face[1]))
                return on_face
        return shape

    def _shapes(self, session: Session, rung: Rung, search: PointSearch) -> Iterator[Shape]:
        """Yield the cheaper cliques first; then the last again, in scalings that suit the best point."""
        ladder = self.ladder
        scaling = planning.fitted_scaling(ladder.problem, ladder.natural_system(rung), _best_point(session))
        plan, *denser = ladder.plans(rung, session.options.solver)
        yield Shape(scaling, plan.cliques)
        for plan in denser:
            if not (allowance := SolverLimits.of(session)).covers(plan.size):
                needs, cure = allowance.shortfall(rung, plan.size)
                session.read(claimed=Claim.LIMIT)  # the solver's claim was about the cliques only
                session.rejected[Kind.RELAXED] = f"it was solved on cliques only, since {needs}; {cure}"
                return
            yield Shape(scaling, plan.cliques)
        if session.best(Kind.POINT) is None:
            search.run()
        for other in self._scalings(_best_point(session), scaling):
            if SolverLimits.of(session).covers(plan.size):
                yield Shape(other, plan.cliques)

    def _scalings(self, point: Array | None, tried: Scaling) -> Iterator[Scaling]:
        if point is None or not point.any():
            return
        if planning.are_far_apart(scaled := planning.scaling_around(point), tried):
            yield scaled
        if planning.are_far_apart(centred := planning.scaling_at(point, self.exact.objective), scaled):
            yield centred

    def describe(self, witness: Arrays) -> dict[str, Any]:
        """The user's own names are never overwritten."""
        if "centre" in witness or "point" not in witness:  # a proof that nothing is feasible
            return {}
        found: dict[str, Any] = dict(storage.variables_of(self.data, witness["point"]))
        if "direction" in witness:
            moved = storage.variables_of(self.data, witness["point"] + witness["direction"])
            return {f"ray_{key}": moved[key] - found[key] for key in moved} | found
        if "multipliers" in witness and "multipliers" not in found:
            problem = self.problem
            sizes = [problem.variables, problem.variables, problem.equalities.size, problem.inequalities.size]
            parts = Multipliers(*np.split(witness["multipliers"], np.cumsum(sizes)))
            found["multipliers"] = multiplier_table(multipliers_of(self.data, parts))
        return found


def _best_point(session: Session) -> Array | None:
    return None if (point := session.best(Kind.POINT)) is None else point.witness["point"]


def _is_settled(session: Session) -> bool:
    """Return whether the rung's own optimum is known, or its bound meets the best point."""
    tolerance = session.options.tolerances
    ends = session.best(Kind.RELAXED), session.best(Kind.BOUND)
    return session.closed() or any(map(session.best, RAYS)) or tolerance.closes(*ends, session.problem.sense)


def _rays(problem: PolynomialProblem, far: Array) -> Iterator[Arrays]:
    """Where a problem is unbounded the local search runs off, so its point suggests a direction."""
    if not far.any() or problem.cones:
        return
    heading, largest = far / np.abs(far).max(), np.argsort(-np.abs(far))
    rounded = (np.round(steps * heading) for steps in RAY_STEPS)
    axes = (np.sign(heading) * (np.arange(len(far)) == each) for each in largest[:MOST_RAYS])
    starts = np.clip(0.0, *problem.bounds.ends), far
    for direction, start in product([*rounded, *axes], starts):
        yield {"point": start, "direction": direction}
