"""The search for a problem's best point: round, descend, and prove."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from harness.arithmetic.exact import as_text
from harness.arrays import Array
from harness.polynomial.problem import Multipliers, PolynomialProblem
from harness.problems.polynomial.enumeration import Enumerated
from harness.problems.polynomial.feasible import Construction
from harness.problems.polynomial.search import discrete
from harness.problems.polynomial.search.landscape import Landscape, LocalSolution
from harness.problems.polynomial.search.local import (
    NOISE,
    fit_multipliers,
    grown_start,
    minimise,
    spectral_start,
)
from harness.problems.polynomial.search.rounding import CliqueMoments, roundings
from harness.problems.polynomial.search.witnesses import constructions, simple_fractions
from harness.problems.session import Session
from harness.proof.tree import Kind

DRAWS = 32  # starting points that are compared, or that descend together
STARTS = 6  # of them, those that get a local solve of their own
NEARLY_FEASIBLE = 1e-6  # the violation up to which a proof is tried
MARGINS = (1e-10, 1e-8)  # by which a point retreats from inequalities that it cannot be put on
SHARE_OF_TIME = 0.25  # of what is left, for one run
NO_POINT = "the local search found no feasible point; a stronger relaxation gives it a better start"


class PointSearch:
    """Submits ever better points to one session. It calls `landscape` only once it has to search."""

    def __init__(
        self, session: Session, landscape: Callable[[], Landscape], most_seconds: float = np.inf
    ) -> None:
        self.session, self._landscape, self._most_seconds = session, landscape, most_seconds

    @cached_property
    def landscape(self) -> Landscape:
        return self._landscape()

    @property
    def problem(self) -> PolynomialProblem:
        return self.landscape.problem

    def deadline(self) -> float:
        return time.perf_counter() + min(SHARE_OF_TIME * self.session.remaining(), self._most_seconds)

    def run(self, moments: CliqueMoments | None = None) -> None:
        """Search from a relaxation's moments, or at random. Stop once the session's bracket is closed."""
        with np.errstate(all="ignore"):
            deadline = self.deadline()
            for solution in () if self.session.closed() else self.solutions(moments, deadline):
                self.submit(solution)
                if self.session.closed() or time.perf_counter() > deadline:
                    break
        if self.session.best(Kind.POINT) is None:
            self.session.rejected.setdefault(Kind.POINT, NO_POINT)

    def polish(self, point: Array) -> None:
        """Make one local solve from a point of the problem, and submit its result."""
        with np.errstate(all="ignore"):
            landscape = self.landscape
            start = landscape.domain.projected(landscape.from_problem(point[None])[0])
            self.submit(minimise(landscape, start, self.deadline()))

    def solutions(self, moments: CliqueMoments | None, deadline: float) -> Iterator[LocalSolution]:
        """Yield local solutions, the likeliest first."""
        landscape, domain, rng = self.landscape, self.landscape.domain, self.session.rng
        if moments is None:
            guides = landscape.completed(domain.random(rng, 2 * STARTS if domain.frames else DRAWS))
        else:
            guides = landscape.from_problem(roundings(moments, DRAWS, rng))
        if landscape.is_simple and landscape.is_quadratic and not domain.frames:
            best = discrete.shaken_descent(landscape, domain.rounded(guides), rng)[0]
            yield minimise(landscape, best, deadline)
            return
        if discrete.is_integer_program(landscape):
            has_point = self.session.best(Kind.POINT) is not None  # from the same program, most likely
            found = next(discrete.integer_programs(landscape, guides[0], deadline, around=has_point), None)
            if found is not None:
                yield minimise(landscape, found, deadline)
            if found is not None or has_point:
                return
        starts = guides[: 2 * STARTS] if moments is None else islice(self._starts(guides, deadline), STARTS)
        for number, guide in enumerate(starts):
            if moments is None and domain.frames and landscape.is_quadratic:
                guide = self._informed(guide, number)
            if not domain.discrete.any():
                yield minimise(landscape, domain.projected(guide), deadline)
            else:
                yield from self._mixed_solutions(guide, deadline, is_first=not number)

    def _informed(self, guide: Array, number: int) -> Array:
        """Turn the first random starts, and every other one after them, into ones that suit the objective."""
        is_network = sum(len(each.places) for each in self.landscape.domain.frames) > 1
        if is_network and not number:
            return grown_start(self.landscape, guide)
        return spectral_start(self.landscape, guide) if number % 2 == is_network else guide

    def _starts(self, guides: Array, deadline: float) -> Iterator[Array]:
        """Yield rounded points, of which the first given is the mean, and then random ones.

        A rung leaves at zero a variable that it has no moments of, so such ones are fitted to the others.
        """
        landscape, domain, likeliest = self.landscape, self.landscape.domain, self._likeliest(guides)
        random = landscape.completed(domain.random(self.session.rng, STARTS))
        yield likeliest[0]
        unknown = domain.continuous & (guides[0] == 0)
        if unknown.any() and guides[0].any():
            start = domain.projected(np.where(unknown, random[0], guides[0]))
            yield minimise(landscape, start, deadline, moving=unknown).point
        yield from likeliest[1:]
        yield from random[:2]

    def _likeliest(self, guides: Array) -> Array:
        """Order rounded points by their objective and violation, but keep the mean second at the latest."""
        landscape = self.landscape
        points = landscape.domain.projected(guides)
        values, violations = landscape.values(points), landscape.violations(points).sum(axis=1)
        order = np.argsort(values + 10 * (1 + np.abs(np.median(values))) * violations, kind="stable")
        order = np.insert(order, 1, 0)
        _, firsts = np.unique(np.round(points[order], 4), axis=0, return_index=True)
        return np.asarray(guides[order[np.sort(firsts)]])

    def _mixed_solutions(self, guide: Array, deadline: float, *, is_first: bool) -> Iterator[LocalSolution]:
        landscape, domain = self.landscape, self.landscape.domain
        starts, guide = [domain.projected(guide)], guide.clip(domain.lower, domain.upper)
        if is_first:
            guide = minimise(landscape, guide, deadline, moving=domain.lower < domain.upper).point
            starts.append(domain.projected(guide))
        if discrete.is_linearly_constrained(landscape) and (is_first or landscape.objective.degree > 1):
            starts += discrete.integer_programs(landscape, guide, deadline)
        solution = min((minimise(landscape, start, deadline) for start in starts), key=discrete.rank)
        is_promising = is_first or not domain.continuous.any() or self._is_record(solution)
        yield solution
        if is_promising:
            yield discrete.exchange(landscape, solution, self.session.rng, deadline)

    def _is_record(self, solution: LocalSolution) -> bool:
        if (held := self.session.best(Kind.POINT)) is None:
            return True
        value = (held.low / 2 + held.high / 2) * self.landscape.objective_weight
        noise = NOISE * float(self.landscape.objective.sizes_of_terms(solution.point)[0])
        return solution.value - noise < value - 1e-11 * abs(value)

    def submit(self, solution: LocalSolution, multipliers: Multipliers | None = None) -> None:
        """Prove a feasible point near this one, if it would be the best so far."""
        is_usable = np.isfinite(solution.value) and solution.violation <= NEARLY_FEASIBLE
        if not (is_usable and self._is_record(solution)):
            return
        shown = np.nan_to_num(np.concatenate([*vars(multipliers or self._multipliers(solution)).values()]))

        def prove_one(candidates: Iterator[Construction]) -> bool:
            deadline = self.deadline()
            for steps in candidates:
                if self.session.submit(Kind.POINT, steps.witness() | {"multipliers": shown}):
                    return True
                if time.perf_counter() > deadline:  # a failure in exact arithmetic can take seconds
                    break
            return False

        # Fractions give an exact value, but rounding errors can hide that it is worse; the session keeps the
        # better of the two. At a singular point, a near miss can be much better than any feasible point.
        has_fractions = prove_one(simple_fractions(self.landscape, solution.point, loss=1e-11))
        if not (prove_one(self._constructions(solution, retreat=not has_fractions)) or has_fractions):
            prove_one(simple_fractions(self.landscape, solution.point, loss=np.inf))

    def _constructions(self, solution: LocalSolution, *, retreat: bool) -> Iterator[Construction]:
        landscape = self.landscape
        yield from constructions(landscape, solution.point)
        for margin in MARGINS if retreat and not landscape.is_equality.all() else ():
            inside = minimise(landscape, solution.point, self.deadline(), margin=margin)
            if inside.violation <= NEARLY_FEASIBLE:
                yield from constructions(landscape, inside.point, inside=True)

    def _multipliers(self, solution: LocalSolution) -> Multipliers:
        """Take those of the inequalities and cones from the local solve, and fit the others."""
        problem, landscape = self.problem, self.landscape
        x, gradient = landscape.to_problem(solution.point), self.gradient(solution)
        inequalities, cones = landscape.conic_multipliers(solution, merged=True)
        weights = np.split(cones, np.cumsum([each.cone.size for each in problem.stated_cones]))
        for polynomials, own in zip(
            [problem.inequalities, *(each.entries for each in problem.stated_cones)],
            [inequalities, *weights],
            strict=False,
        ):
            if own.any():
                gradient = gradient - own @ polynomials.approximate_jacobian(x)
        lower, upper = problem.bounds.ends
        equalities, count = np.zeros(problem.equalities.size), problem.defining_equalities.size
        if count:
            jacobian = problem.defining_equalities.approximate_jacobian(x)
            free = (lower < x) & (x < upper) & ~problem.integer
            units = landscape.scale[free]
            equalities[:count] = fit_multipliers(jacobian[:, free] * units, gradient[free] * units)
            gradient = gradient - equalities[:count] @ jacobian
        cones = np.append(cones, np.zeros(sum(each.cone.size for each in problem.cones) - len(cones)))
        at_lower, at_upper = gradient.clip(min=0) * (x == lower), (-gradient).clip(min=0) * (x == upper)
        return Multipliers(at_lower, at_upper, equalities, inequalities, cones)

    def gradient(self, solution: LocalSolution) -> Array:
        """Return that of the minimised objective, in the problem's units."""
        landscape = self.landscape
        gradient = landscape.value_and_gradient(solution.point)[1][: self.problem.variables]
        return np.asarray(gradient / landscape.scale / abs(landscape.objective_weight))


def submit_enumerated(search: PointSearch, found: Enumerated) -> None:
    """Submit the best point and the bound that enumeration has found, or that there is no point."""
    session = search.session
    if found.bound is None:
        session.submit(Kind.INFEASIBLE, {}, "enumerated")
        return
    if found.point is not None:
        places = np.flatnonzero(~(found.point - found.point.mid).is_zero())
        steps = Construction(found.point.mid, rational=places, rationals=as_text(found.point.entries[places]))
        session.submit(Kind.POINT, steps.witness())
    if found.start is not None:
        search.polish(found.start)
    session.submit(Kind.EXHAUSTIVE, {})
