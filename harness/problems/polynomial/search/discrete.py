"""Local search that moves discrete variables, and jumps across a box."""

import time
from collections.abc import Iterator

import numpy as np

from harness.arrays import Array
from harness.problems.polynomial.search.landscape import Landscape, LocalSolution
from harness.problems.polynomial.search.local import minimise
from harness.solvers.highs import highs_model, run_model

ACCEPTABLE = 1e-9  # the violation up to which a point counts as feasible in a comparison
SHAKES = 3  # rounds in which the best points are changed in a few places and descend again
MOST_EVALUATIONS = 2_000_000  # of terms, for one neighbourhood
MOST_SOLVES = 12  # of the continuous variables, for one neighbourhood
MOST_NODES = 200  # of HiGHS's tree


def rank(solution: LocalSolution) -> tuple[float, float]:
    """Order solutions from best to worst."""
    if not np.isfinite(solution.value + solution.violation):
        return np.inf, np.inf
    return (solution.violation if solution.violation > ACCEPTABLE else 0.0), solution.value


def is_better(solution: LocalSolution, other: LocalSolution) -> bool:
    """Differences within rounding errors do not count."""
    (violation, value), (other_violation, other_value) = rank(solution), rank(other)
    if violation or other_violation:
        return violation < 0.999 * other_violation
    return value < other_value - 1e-11 * abs(other_value)


def shaken_descent(landscape: Landscape, points: Array, rng: np.random.Generator) -> Array:
    """Return local minima of a quadratic over a box and a lattice, the best first, from these rows."""
    count, domain = len(points), landscape.domain
    points = _coordinate_descent(landscape, points)
    for _ in range(SHAKES):
        points = points[np.argsort(landscape.values(points))[:count]]
        parents = points[rng.integers(max(1, count // 4), size=count)]
        is_changed = rng.random(parents.shape) < rng.uniform(0.1, 0.5, (count, 1))
        children = domain.rounded(np.where(is_changed, domain.random(rng, count), parents))
        points = np.vstack([points, _coordinate_descent(landscape, children)])
    return np.asarray(points[np.argsort(landscape.values(points))[:count]])


def _coordinate_descent(landscape: Landscape, points: Array) -> Array:
    """In each row, move the one variable that gains most to its best value, until none gains much."""
    domain, (hessian, linear, _) = landscape.domain, landscape.quadratic
    points, curvature = points.copy(), hessian.diagonal()
    is_convex, gradients = curvature > 0, points @ hessian + linear
    inverse = np.where(is_convex, 1 / np.where(is_convex, curvature, 1.0), 0.0)
    # Where the objective is not convex in a variable, one of its ends is best; an open side gets a near one.
    low = np.where(np.isfinite(domain.lower), domain.lower, np.minimum(domain.upper, 0) - 4 - domain.step)
    high = np.where(np.isfinite(domain.upper), domain.upper, np.maximum(domain.lower, 0) + 4 + domain.step)
    rows = np.arange(len(points))
    for _ in range(3 * landscape.size + 10):
        x, slopes = points[rows], gradients[rows]
        ends = np.where(slopes + curvature * ((low + high) / 2 - x) > 0, low, high)
        moves = domain.rounded(np.where(is_convex, x - slopes * inverse, ends)) - x
        changes = moves * (slopes + curvature / 2 * moves)
        chosen, within = changes.argmin(axis=1), np.arange(len(rows))
        gains = changes[within, chosen] < -1e-6
        rows, chosen, move = rows[gains], chosen[gains], moves[within, chosen][gains]
        if not len(rows):
            break
        points[rows, chosen] += move
        columns = hessian[chosen]
        gradients[rows] += move[:, None] * (columns if landscape.is_dense else columns.toarray())
    return domain.rounded(points)


def is_linearly_constrained(landscape: Landscape) -> bool:
    return bool((landscape.is_general & (landscape.constraints.degrees == 1)).any())


def is_integer_program(landscape: Landscape) -> bool:
    """Whether the problem is linear but for its lattice, so that HiGHS solves it as it is."""
    degrees = landscape.constraints.degrees[landscape.is_general]
    is_linear = (
        landscape.objective.degree <= 1 and degrees.max(initial=0) == 1 and not landscape.domain.frames
    )
    return bool(is_linear and landscape.domain.discrete.any())


def integer_programs(
    landscape: Landscape, guide: Array, deadline: float, *, around: bool = False
) -> Iterator[Array]:
    """Yield points of the lattice that satisfy the linear constraints, as HiGHS finds them.

    One minimises the objective's tangent at `guide`, and one rounds `guide` as closely as it can. If
    `around`, the first may only round the guide's fractional entries, and is left out unless they are few.
    """
    domain, constraints = landscape.domain, landscape.constraints
    linear = landscape.is_general & (constraints.degrees == 1)
    step = np.where(domain.discrete, domain.step, 1.0)  # in the program, x = origin + step z
    shift = constraints.approximate(domain.origin)[linear]
    matrix = constraints.approximate_jacobian(guide)[linear] * step
    limits = -shift, np.where(landscape.is_equality[linear], -shift, np.inf)
    whole = np.flatnonzero(domain.discrete)
    lower, upper, target = ((each - domain.origin) / step for each in (domain.lower, domain.upper, guide))
    lower, upper = (np.where(domain.discrete, np.round(end), end) for end in (lower, upper))
    floor = np.floor(target).clip(lower, upper - 1)
    near = (np.where(domain.discrete, floor, lower), np.where(domain.discrete, floor + 1, upper))
    if around:
        is_whole = domain.discrete & (abs(target - np.round(target)) < 1e-6)
        if 2 * is_whole.sum() < domain.discrete.sum():
            return
        lower, upper = (np.where(is_whole, np.round(target), end) for end in near)
    programs = [
        (landscape.value_and_gradient(guide)[1] * step, (lower, upper)),
        (np.where(domain.discrete, 1 - 2 * (target - floor), 0.0), near),
    ]
    for cost, bounds in programs[: 1 + (landscape.objective.degree > 1)]:
        seconds = max((deadline - time.perf_counter()) / 4, 0.0)
        highs = highs_model(
            cost, bounds, matrix, limits, mip_max_nodes=MOST_NODES, mip_rel_gap=1e-9, time_limit=seconds
        )
        highs.changeColsIntegrality(len(whole), whole, np.ones(len(whole), np.uint8))
        run_model(highs)
        if (found := highs.getSolution()).value_valid:
            yield domain.projected(domain.origin + step * np.array(found.col_value))


def exchange(
    landscape: Landscape, solution: LocalSolution, rng: np.random.Generator, deadline: float
) -> LocalSolution:
    """Move one or two discrete variables at a time, and solve again for the others, while that gains."""
    for _ in range(4 * landscape.size + 50):
        trials = (minimise(landscape, point, deadline) for point in _promising(landscape, solution, rng))
        better = next((trial for trial in trials if is_better(trial, solution)), None)
        solution = better or solution
        if better is None or time.perf_counter() > deadline:
            break
    return solution


def _promising(landscape: Landscape, solution: LocalSolution, rng: np.random.Generator) -> Array:
    """Return the neighbours that seem best: first by the constraints in discrete variables alone."""
    domain, constraints = landscape.domain, landscape.constraints
    terms = len(landscape.objective.coefficients.row) + len(constraints.coefficients.row) + landscape.size
    points = _neighbours(landscape, solution.point, max(MOST_EVALUATIONS // terms, 50), rng)
    settled = ~(constraints.incidence @ domain.continuous)
    violations = landscape.violations(points)[:, settled]
    worst, total = violations.max(axis=1, initial=0.0), violations.sum(axis=1)
    lagrangian = landscape.values(points) - solution.multipliers @ constraints.approximate(points.T)
    order = np.lexsort((lagrangian, np.where(worst > ACCEPTABLE, total, 0.0)))
    return np.asarray(points[order[: MOST_SOLVES if domain.continuous.any() else 1]])


def _neighbours(landscape: Landscape, point: Array, most: int, rng: np.random.Generator) -> Array:
    domain = landscape.domain
    ups, downs = (
        np.flatnonzero(domain.discrete & room) for room in (point < domain.upper, point > domain.lower)
    )
    variables, moves = np.concatenate([ups, downs]), np.concatenate([domain.step[ups], -domain.step[downs]])
    count = len(variables)
    first, second = np.triu_indices(count) if count**2 <= 2 * most else rng.integers(count, size=(2, most))
    singles = rng.permutation(count)[:most]
    points = np.tile(point, (len(singles) + len(first), 1))
    points[np.arange(len(singles)), variables[singles]] += moves[singles]
    for chosen in (first, second):
        points[len(singles) + np.arange(len(chosen)), variables[chosen]] += moves[chosen]
    points = domain.rounded(points)
    return np.asarray(points[(points != point).any(axis=1)])
