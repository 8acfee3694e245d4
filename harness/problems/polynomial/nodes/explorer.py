"""Which bound a node gets: an LP's, the low-rank SDP's, or that of a rung built for its box."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.polynomial.polynomials import PAD, Polynomials, degrees_of
from harness.polynomial.rungs import CONVEX, RLT, Rung, degree_of, lowest_rung, misfit
from harness.problems.polynomial import planning
from harness.problems.polynomial.ladder import Ladder, SolverLimits
from harness.problems.polynomial.nodes import quadratic, shared
from harness.problems.polynomial.nodes.linear import LinearNodes
from harness.problems.polynomial.search.rounding import CliqueMoments
from harness.problems.polynomial.solving import RungSolver
from harness.problems.polynomial.statement import LINEAR, ROUNDED, PolynomialStatement, Shape
from harness.problems.protocol import Split
from harness.problems.session import Session
from harness.problems.statement import BRANCH
from harness.proof.tree import Kind, Method, Step

MOST_IN_LOW_RANK = 600  # variables that the low-rank method takes
MOST_BESIDE_AN_LP = 200  # and if the nodes could be LPs instead
WEAK_LP = 0.08  # the relative gap from which that is tried
FEW_VARIABLES = 10  # up to which an interior-point method is as quick, and more accurate
NARROWEST = 1e-9  # of a variable's first interval
BY_RUNG = "by rung"  # the start of a node whose parent had a rung
RUNG_SECONDS = 2.0  # the most that one may be expected to take, in place of the low-rank method
# The kind and the rule of the step that makes a leaf of the tree from each kind of evidence about a rung.
AS_LEAF = {Kind.BOUND: (Kind.EXHAUSTIVE, ROUNDED), Kind.INFEASIBLE: (Kind.INFEASIBLE, BRANCH)}
UNBOUNDED = "a variable that must be split has no bounds; give it some"


class Explorer:
    """Explores the nodes of one problem, in one process."""

    def __init__(self, root: PolynomialStatement[Any], heuristics: shared.Heuristics) -> None:
        self._root, self._heuristics = root, heuristics

    @property
    def is_quick(self) -> bool:
        """Whether the tree is finite, or its nodes need no lifting and no constrained interval is split."""
        problem, box = self._root.problem, self._root.box
        is_finite = bool((self._root.space.is_discrete & box.is_finite).all())
        is_plain = not (problem.equalities.size or problem.inequalities.size)
        return is_finite or self._is_linear or (self._is_quadratic and is_plain)

    @cached_property
    def _is_linear(self) -> bool:
        """Whether the nodes are LPs or convex QPs. On binary variables alone, the SDP is far stronger."""
        problem, box = self._root.problem, self._root.box
        has_an_end = np.isfinite(box.lower) | np.isfinite(box.upper)
        if problem.cones or max(problem.equalities.degree, problem.inequalities.degree) > 1:
            return False
        is_convex = self._rung.is_convex and not self._root.space.is_binary(box).all()
        return bool(has_an_end.all()) and (problem.objective.degree <= 1 or is_convex)

    @cached_property
    def _linear(self) -> LinearNodes:
        return LinearNodes(self._root)

    @cached_property
    def _is_quadratic(self) -> bool:
        problem, box = self._root.problem, self._root.box
        if degree_of(problem) > 2 or problem.cones or not box.is_finite.all():
            return False
        if self._root.space.is_binary(box).all():
            return problem.variables <= MOST_IN_LOW_RANK
        return FEW_VARIABLES < problem.variables <= MOST_IN_LOW_RANK and not self._rung.is_convex

    @cached_property
    def _rung(self) -> Rung:
        exact = self._root.exact
        return next((rung for rung in (CONVEX, RLT) if not misfit(rung, exact)), lowest_rung(exact))

    @cached_property
    def _is_splittable(self) -> Array:
        """Mark the discrete variables, and those in products unless the problem is convex."""
        problem, marks = self._root.problem, self._root.space.is_discrete.copy()
        constraints = problem.equalities, problem.inequalities, *(each.entries for each in problem.cones)
        monomials = Polynomials.stacked([problem.objective, *constraints]).monomials
        factors = monomials[(degrees_of(monomials) > 1) & (not self._rung.is_convex)]
        marks[factors[factors != PAD]] = True
        return marks

    def explore(self, case: PolynomialStatement[Any], session: Session, start: object) -> Split | None:
        try:
            if case.box.is_empty:
                session.submit(Kind.INFEASIBLE, {}, LINEAR)
                return None
            if case is self._root and (half := self._half()) is not None:
                return half
            if self._is_linear and not isinstance(start, quadratic.Start):
                split = self._linear.explore(case, session, self._heuristics)
                if split is not None or session.is_pruned:
                    return (self._in_low_rank(session) or split) if case is self._root else split
            elif self._is_quadratic and not self._needs_accuracy(case, session, start):
                return quadratic.explore(case, session, start, self._heuristics)
            return self._by_rung(case, session)
        except UnprovedError as reason:
            session.decline(str(reason))
            return None

    def _in_low_rank(self, session: Session) -> Split | None:
        """Where the root's LP is weak, try the SDP, and go on with it if that closes much of the gap."""
        root, point, bound = self._root, session.best(Kind.POINT), session.best(Kind.EXHAUSTIVE)
        if not (point and bound and self._is_quadratic) or root.problem.variables > MOST_BESIDE_AN_LP:
            return None
        value, gap = session.end(point), abs(session.end(bound) - session.end(point))
        if session.is_pruned or gap < WEAK_LP * abs(value):
            return None
        split = quadratic.explore(root, session, None, self._heuristics)
        reached = session.end(session.best(Kind.EXHAUSTIVE) or bound)
        return split if session.prunes(reached - root.sense * gap / 2) else None

    def _needs_accuracy(self, case: PolynomialStatement[Any], session: Session, start: object) -> bool:
        """Once the low-rank method stalls on continuous variables, the nodes below go to a solver."""
        if start != BY_RUNG and not (isinstance(start, quadratic.Start) and start.has_stalled):
            return False
        size = planning.dense_size(self._root.problem, self._rung, session.options.solver)
        return size.seconds < RUNG_SECONDS and not case.cube.is_unit.all()

    def _half(self) -> Split | None:
        """Return the split that keeps one of two symmetric halves, by the variable with most terms."""
        root = self._root
        scaling, objective = planning.natural_scaling(root.bounded), root.problem.objective
        terms, factors = objective.coefficients, objective.monomials[objective.coefficients.col]
        weights = np.repeat(abs(terms.values.mid), factors.shape[1])
        sizes = np.bincount(factors.ravel() - PAD, weights, objective.variables + 1)[1:]
        if self._is_linear or not (marks := root.reflected(scaling) & self._is_splittable).any():
            return None
        variable = np.array(np.where(marks, sizes, -1.0).argmax(), np.int32)
        return Split({"variable": variable, "centre": scaling.centre, "scale": scaling.scale})

    def _by_rung(self, case: PolynomialStatement[Any], session: Session) -> Split | None:
        ladder, rung, options = Ladder(case), self._rung, session.options
        plan, allowance = ladder.plans(rung, options.solver)[0], SolverLimits.of(session)
        if not allowance.covers(plan.size):
            raise UnprovedError("; ".join(allowance.shortfall(rung, plan.size)))
        point = None if (best := session.best(Kind.POINT)) is None else best.witness["point"]
        scaling = planning.fitted_scaling(ladder.problem, ladder.natural_system(rung), point)
        moments = self._solved(case, session, Shape(scaling, plan.cliques))
        return None if session.is_pruned else self._split(case, moments)

    def _solved(self, case: PolynomialStatement[Any], session: Session, shape: Shape) -> CliqueMoments | None:
        own = session.nested(case, route=replace(session.route, relaxation=self._rung.name))
        solved: list[CliqueMoments] = []
        RungSolver(case, own, self._rung, shape, solved.append).run(points=False)
        for kind, (outer, rule) in AS_LEAF.items():
            if (found := own.best(kind)) is not None:
                session.prove(Step(outer, "", {}, rule, Method.SPLIT, {"0": found.step(self._rung.name)}))
        if solved and not session.is_pruned:
            self._heuristics.polish(session, solved[-1])
            if self._heuristics.are_due:
                self._heuristics.run(session, solved[-1])
        return solved[-1] if solved else None

    def _split(self, case: PolynomialStatement[Any], moments: CliqueMoments | None) -> Split | None:
        """Take the variable that is most spread, for its first interval; without moments, the widest."""
        box, first, is_integer = case.box, self._root.box, case.space.exact.integer
        widths = np.where(box.is_finite, box.upper - box.lower, 0.0)
        units = np.where(first.is_finite & (first.lower < first.upper), first.upper - first.lower, 1.0)
        mean, spread = np.where(box.is_finite, box.lower + widths / 2, 0.0), np.zeros(len(widths))
        if moments is not None:
            mean = moments.first
            for clique, second in () if self._rung.is_convex else moments.cliques:
                spread[clique] = (
                    np.sqrt(np.maximum(second.diagonal() - mean[clique] ** 2, 0.0)) / units[clique]
                )
            spread = np.maximum(spread, abs(mean - np.round(mean)) * is_integer)
        is_open = self._is_splittable & (box.lower < box.upper)
        is_open &= np.where(
            box.is_finite, is_integer | (widths > NARROWEST * units), is_integer & (spread > 1e-6)
        )
        if not is_open.any():
            if (self._is_splittable & ~box.is_finite).any():
                raise UnprovedError(UNBOUNDED)
            return None
        variable = int(np.where(is_open, spread + 1e-3 * widths / units, -1.0).argmax())
        return Split(shared.split_near(case, variable, float(mean[variable])), BY_RUNG)
