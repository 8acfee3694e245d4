"""A quadratic problem in a box, solved in low rank with cuts: as a node, or as the rung `rlt` or `cuts`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays
from harness.forms.solution import Claim
from harness.polynomial.rungs import Rung
from harness.problems.polynomial.moments import moment_matrix
from harness.problems.polynomial.nodes import separation, shared
from harness.problems.polynomial.nodes.low_rank import Iterate, LowRank
from harness.problems.polynomial.statement import QUADRATIC, PolynomialStatement
from harness.problems.protocol import Split
from harness.problems.session import Session
from harness.proof.tree import Kind
from harness.solvers.protocol import is_stopped

UPDATES = 2  # of the multipliers, in a round of cuts
TREND = 3  # rounds over which progress is measured
LOOKAHEAD, FIRST_ROUNDS = 20, 10  # a node is split if so many more at that rate would not prune it
MOST_ROUNDS = 100
SETTLING = 3  # once the estimate is low enough, only one in so many rounds brings new cuts
GAP_ACCURACY = 0.1  # of a rung's gap, once it is plain that there is one
NOT_SETTLED = "the low-rank method did not settle it"


@dataclass(frozen=True, eq=False)
class Start:
    """A parent's iterate, with the centre of its box. If it `has_stalled`, only accuracy was lacking."""

    iterate: Iterate
    centre: Array
    has_stalled: bool


def explore(
    case: PolynomialStatement[Any], session: Session, start: object, heuristics: shared.Heuristics
) -> Split | None:
    cube, rng = case.cube, session.rng
    is_warm = isinstance(start, Start)
    iterate = (
        start.iterate.within(cube, start.centre) if isinstance(start, Start) else Iterate.first(cube, rng)
    )
    solver, estimates = LowRank(cube, iterate, rng), []
    for number in range(MOST_ROUNDS):
        for _ in range(UPDATES):
            solver.advance()
            if solver.estimate < (target := shared.pruning_level(case, session)) and solver.bound() < target:
                session.submit(Kind.EXHAUSTIVE, solver.witness(), QUADRATIC)
        if session.is_pruned or _is_late(session):
            break
        if heuristics.are_due and number >= TREND:
            heuristics.run(session, solver.moments())
        estimates.append(solver.estimate)
        if number >= (TREND if is_warm else FIRST_ROUNDS) and solver.estimate >= target:
            rate = (estimates[-1 - TREND] - solver.estimate) / TREND
            if solver.estimate - LOOKAHEAD * rate > target:
                break
        solver.steer(solver.estimate - target)
        if not solver.is_near or number % SETTLING == 0:
            solver.separate(separation.WIDTH)
    has_stalled = solver.estimate < target
    if not session.is_pruned:
        solver.settle()
        heuristics.polish(session, solver.moments())
        session.submit(Kind.EXHAUSTIVE, solver.witness(polished=True), QUADRATIC)
    if not session.is_pruned and len(solver.iterate.products):
        session.submit(Kind.INFEASIBLE, solver.witness(polished=True, has_objective=False), QUADRATIC)
    session.count(solver.steps)
    if session.is_pruned or not len(cube.free):
        return None
    variable = int(cube.free[_errors(solver).argmax()])
    start = Start(solver.iterate, case.box.lower / 2 + case.box.upper / 2, has_stalled)
    return Split(shared.split_near(case, variable, float(solver.moments().first[variable])), start)


def _errors(solver: LowRank) -> Array:
    """Return for each variable how much its covariances matter, to the gain and to the constraints."""
    cube, mean = solver.cube, solver.matrix[0]
    weights, count = solver.iterate.weights, len(solver.iterate.products)
    rows = cube.products(*solver.iterate.products.T)
    sizes = abs(rows.mid).T @ abs(weights[:count]) + abs(cube.gain.mid.toarray()[0])
    sizes = sizes.reshape(solver.matrix.shape)
    sizes = (sizes + sizes.T)[1:, 1:] + np.diag(sizes[0, 1:] * cube.is_unit[1:])
    covariance = (solver.matrix - np.outer(mean, mean))[1:, 1:]
    widths = (cube.box.upper - cube.box.lower)[cube.free]
    return np.asarray((abs(covariance) * sizes).sum(axis=1) + 1e-12 * sizes.sum(axis=1) + 1e-300 * widths)


def _is_late(session: Session) -> bool:
    return session.is_late() or is_stopped()


def solve_rung(
    statement: PolynomialStatement[Any],
    session: Session,
    rung: Rung,
    heuristics: shared.Heuristics,
    *,
    is_named: bool,
) -> None:
    """Decline unless the rung is shown tight, or its optimum is known; if it is not named, a gap will do."""
    cube, sense = statement.cube, statement.sense
    solver = LowRank(cube, Iterate.first(cube, session.rng), session.rng)
    relaxed = _converge(solver, session, rung, heuristics)
    session.submit(Kind.BOUND, solver.witness(polished=True), QUADRATIC)
    moments = solver.moments()
    if not session.closed():
        heuristics.polish(session, moments)
    if not session.closed():
        session.submit(Kind.RELAXED, relaxed, QUADRATIC)
    session.keep("moment_matrix", moment_matrix(moments.first, moments.cliques[0][1]))
    session.count(solver.steps)
    session.measure(order=cube.order, cuts=len(solver.iterate.cuts))
    inner, bound = session.best(Kind.POINT if session.closed() else Kind.RELAXED), session.best(Kind.BOUND)
    if inner is None or bound is None:
        return session.decline(NOT_SETTLED)
    value, tolerance = session.end(inner), session.options.tolerances
    if not tolerance.closes(inner, bound, sense) and (is_named or sense * value <= sense * session.cutoff):
        return session.decline(NOT_SETTLED)
    scale = max(abs(value), abs(session.end(bound))) or 1.0
    accuracy = max(abs(session.end(bound) - value) / scale, session.options.accuracy)
    session.read(accuracy=accuracy, stopped_by_choice=True)
    return session.read(claimed=Claim.OPTIMAL, objective=value, infeasibility=0.0)


def _converge(solver: LowRank, session: Session, rung: Rung, heuristics: shared.Heuristics) -> Arrays:
    """Go on until the bound meets the best point, or is near a point of the rung. Return the best such."""
    options, best = session.options, -math.inf
    for number in range(MOST_ROUNDS):
        with session.timed():
            for _ in range(UPDATES):
                solver.advance()
            if not solver.is_near or number % SETTLING == 0:
                solver.separate(3, through_constant=not rung.has_cuts)
                if (inside := solver.inside())[1] > best or not number:
                    relaxed, best = inside
        if heuristics.are_due or session.best(Kind.POINT) is None:
            heuristics.run(session, solver.moments())
        cutoff = session.problem.sense * session.cutoff
        allowed = max(options.tolerances.width_at(best), GAP_ACCURACY * (best - cutoff))
        if solver.bound() < max(cutoff, best + 0.9 * allowed) or _is_late(session):
            break
        solver.steer(solver.estimate - max(cutoff, best + allowed / 2))
    else:
        with session.timed():
            solver.settle()
    return relaxed
