"""How to lay a rung out, and what it costs: its scaling, cliques and size. None of it is trusted."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array
from harness.data.memory import MEGABYTE
from harness.polynomial.lifting import relation_degree
from harness.polynomial.polynomials import PAD, Polynomials, degrees_of
from harness.polynomial.problem import PolynomialProblem
from harness.polynomial.rungs import CONVEX, Rung
from harness.polynomial.sparsity import Cliques, Symmetry, is_completable, scopes
from harness.polynomial.system import Scaling, System, substituted

MERGED_SHARE = 0.8  # at order 1, a clique that has this much of its parent joins it
WORTH_A_TRY = 0.125  # of the dense rung's time, for cliques that may be too weak
QUICK_SECONDS = 0.05  # a dense rung that is solved sooner is never split
COUNTED_FLIPS = 2  # beyond the first, which may negate all variables and keep most moments
MOST_VALUES = 100  # of an integer variable; with more, its equality has a degree that no rung reaches
LONG_CHAIN, SMALL_CLIQUE = 100, 12  # variables
MILD_EXPONENT = 2  # a variable without bounds is rescaled only if its size is further than this from 1

ITERATIONS = 20  # of an interior-point method
CUBE_SECONDS, SQUARE_SECONDS = 1.2e-11, 2e-8  # an iteration takes these times n^3 and n^2, for n unknowns
BLOCK_SECONDS = 6e-10  # and this times the cube of each matrix's order
FIRST_ORDER = "scs"
FIRST_ORDER_ITERATIONS, STEP_SECONDS = 100, 3e-7  # it needs at least so many, each this long for every row
ROW_SECONDS, ROW_BYTES = 1.2e-5, 1000  # to build and prove an entry, a product or a multiple of an equality
SQUARE_BYTES = 32
CUTTING_ROUNDS = 2


@dataclass(frozen=True)
class Size:
    """An estimate: the order of the largest moment matrix, the moments in all, and what solving takes."""

    order: float
    moments: float
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"a moment matrix of order {self.order:,.0f} and about {self.moments:,.0f} moments"


@dataclass(frozen=True)
class RungPlan:
    cliques: Cliques
    size: Size


def natural_scaling(problem: PolynomialProblem) -> Scaling:
    """Map each variable with two bounds onto [-1, 1]."""
    lower, upper = problem.bounds.ends
    lower, upper = np.where(problem.integer, [np.ceil(lower), np.floor(upper)], [lower, upper])
    is_boxed = np.isfinite(lower) & np.isfinite(upper) & (lower < upper)
    lower, upper = np.where(is_boxed, lower, -1.0) / 2, np.where(is_boxed, upper, 1.0) / 2
    return Scaling(lower + upper, upper - lower)


def fitted_scaling(problem: PolynomialProblem, natural: System, point: Array | None) -> Scaling:
    """Scale the other variables too: to the radius that the constraints imply, or else to a good point."""
    scaling, exponents = natural_scaling(problem), natural.square_exponents
    is_open = ~np.isfinite(exponents)
    sizes = np.zeros(problem.variables) if point is None else np.abs(point) * is_open
    exponents = np.where(is_open, _exponents_of(sizes), exponents)
    is_far = (np.abs(exponents) > MILD_EXPONENT) & ~np.isin(np.arange(len(exponents)), natural.boxed)
    return Scaling(scaling.centre, scaling.scale * np.exp2(np.where(is_far, exponents.clip(-300, 300), 0)))


def scaling_around(point: Array) -> Scaling:
    """For bounds so loose that a solver cannot resolve the optimum between them."""
    return Scaling(np.zeros(len(point)), np.exp2(_exponents_of(np.abs(point))))


def scaling_at(point: Array, objective: Polynomials) -> Scaling:
    """For an optimum far from the origin: centre it, and balance the exact objective's terms there."""
    centred = substituted(objective, Scaling(point, np.ones(len(point))).images())
    sizes, terms = np.zeros(centred.degree + 1), centred.coefficients
    np.maximum.at(sizes, degrees_of(centred.monomials)[terms.col], np.abs(terms.values.mid))
    radii = [(size / sizes[-1]) ** (1 / (len(sizes) - 1 - power)) for power, size in enumerate(sizes[:-1])]
    return Scaling(point, np.full(len(point), power_of_two(max(radii[2:], default=0.0) or 1.0)))


def are_far_apart(first: Scaling, second: Scaling) -> bool:
    return bool((np.abs(np.log2(first.scale / second.scale)) > MILD_EXPONENT).any())


def _exponents_of(sizes: Array) -> Array:
    """Round the sizes to powers of two. One that is nearly zero, or near the median, takes the median."""
    is_telling = sizes > 1e-6 * sizes.max(initial=0.0)
    exponents = np.round(np.log2(np.where(is_telling, sizes, 1.0)))
    typical = np.round(np.median(exponents[is_telling])) if is_telling.any() else 0.0
    return np.where(is_telling & (np.abs(exponents - typical) > 3 * MILD_EXPONENT), exponents, typical)


def plans(problem: PolynomialProblem, system: System, rung: Rung, solver: str) -> list[RungPlan]:
    """Return the layouts to try in turn. The last is whole, and any before it is much cheaper."""
    sets = scopes(system, rung)
    flips = 0 if rung.is_lifted else int(np.bitwise_or.reduce(Symmetry.of(system).parities)).bit_count()
    integers, values = _counted_integers(problem)
    defining = problem.defining_equalities
    places = [*defining.supports, *((each,) for each in integers.tolist())]
    equalities = list(zip(places, [*defining.degrees.tolist(), *values.tolist()], strict=True))
    linear = system.linear.supports if rung.has_products else []

    def plan(members: Iterable[tuple[int, ...]]) -> RungPlan:
        cliques = Cliques(tuple(members))
        degrees: list[Counter[int]] = [Counter() for _ in cliques.members]
        for support, degree in equalities if rung is not CONVEX else ():
            for home in cliques.holding(support):
                degrees[home][degree] += 1
        counts = np.bincount(
            [home for each in linear for home in cliques.holding(each)], minlength=len(degrees)
        )
        shapes = zip(map(len, cliques.members), degrees, counts.tolist(), strict=True)
        return RungPlan(cliques, _size(problem, rung, shapes, system.inequalities.size, flips, solver))

    if not is_completable(rung):
        sets |= {(variable,) for variable in range(problem.variables)}
    chordal = chordal_cliques(sets, MERGED_SHARE if rung.order == 1 else 1.0)
    whole = plan(_components(chordal))
    if len(chordal) == len(whole.cliques.members) or whole.size.seconds < QUICK_SECONDS:
        return [whole]
    sparse = plan(chordal)
    if is_completable(rung):
        return [min(sparse, whole, key=lambda each: each.size.seconds)]
    return [sparse, whole] if sparse.size.seconds < WORTH_A_TRY * whole.size.seconds else [whole]


def is_chain_like(problem: PolynomialProblem) -> bool:
    """Return whether many variables interact only within small cliques."""
    if problem.variables < LONG_CHAIN or len(problem.objective.monomials) > SMALL_CLIQUE * problem.variables:
        return False
    constraints = problem.equalities, problem.inequalities
    sets = [tuple(set(row) - {PAD}) for row in problem.objective.monomials.tolist()]
    sets += [support for part in constraints for support in part.supports]
    if max(map(len, sets), default=0) > SMALL_CLIQUE:
        return False
    return max(map(len, chordal_cliques(sets, 1.0)), default=0) <= SMALL_CLIQUE


def dense_size(problem: PolynomialProblem, rung: Rung, solver: str) -> Size:
    """Return a quick estimate that uses neither sparsity nor symmetry."""
    bounds = int(problem.bounds.has_lower.sum() + problem.bounds.has_upper.sum())
    linear = (int((problem.inequalities.degrees == 1).sum()) + bounds) * rung.has_products
    degrees = np.append(problem.defining_equalities.degrees, _counted_integers(problem)[1])
    shape = problem.variables, Counter(degrees.tolist()), linear
    return _size(problem, rung, [shape], problem.inequalities.size + bounds, 0, solver)


def _counted_integers(problem: PolynomialProblem) -> tuple[Array, Array]:
    """Return the integer variables that have few values, and how many: the degree of their equalities."""
    lower, upper = problem.bounds.ends
    whole = np.flatnonzero(problem.integer & (lower <= upper) & (upper < lower + MOST_VALUES))
    return whole, (upper[whole] - lower[whole]).astype(int) + 1


def _size(
    problem: PolynomialProblem,
    rung: Rung,
    shapes: Iterable[tuple[int, Counter[int], int]],
    inequalities: int,
    flips: int,
    solver: str,
) -> Size:
    """A clique's shape is its number of variables, its equalities' degrees, and its number of linear rows."""
    share, degree = 2.0 ** -min(max(flips - 1, 0), COUNTED_FLIPS), rung.degree(problem)
    largest = moments = cubes = 0.0
    rows, systems = float(inequalities + problem.equalities.size), []
    for count, degrees, linear in shapes:
        order, own = _dimension(count, degrees, rung.order), _dimension(count, degrees, degree) * share
        width = relation_degree(count, degree) if rung.is_lifted else degree
        order += problem.lift.size * rung.is_lifted
        entries = order * (order + 1) / 2 * share
        own, products = min(own, entries), linear * linear / 2
        local = min(inequalities, count) * _dimension(count, degrees, rung.order - 1) ** 2 / 2 * share
        multiples = share * sum(
            many * math.comb(count + width - each, count) for each, many in degrees.items() if each <= width
        )
        largest, moments, cubes = max(largest, order), moments + own, cubes + order**3 * share
        rows += entries + local + products + multiples + rung.has_cuts * count**3 / 10
        systems.append((own, entries, entries + local + products))
    if solver == FIRST_ORDER:
        squares, seconds = 0.0, FIRST_ORDER_ITERATIONS * (STEP_SECONDS * rows + BLOCK_SECONDS * cubes)
    else:
        orders = _factorised(np.reshape(systems, (-1, 3)), inequalities, solver)
        squares = float(np.sum(orders**2))
        seconds = ITERATIONS * (
            CUBE_SECONDS * np.sum(orders**3) + SQUARE_SECONDS * squares + BLOCK_SECONDS * cubes
        )
    seconds = seconds * (CUTTING_ROUNDS if rung.has_cuts else 1) + ROW_SECONDS * rows
    return Size(largest, moments, seconds, (SQUARE_BYTES * squares + ROW_BYTES * rows) / MEGABYTE)


def _factorised(systems: Array, inequalities: int, solver: str) -> Array:
    """Return the orders of an interior-point method's dense matrices, from the cliques' sizes.

    A row has a clique's moments, entries and rows. Clarabel has a matrix for each clique's entries. Others
    have one in all, for the moments or for the constraints.
    """
    moments, _, rows = systems.sum(axis=0)
    return systems[:, 1] if solver == "clarabel" else np.array([min(moments, rows - moments + inequalities)])


def _dimension(count: int, degrees: Counter[int], degree: int) -> float:
    """Count the monomials up to a degree that independent equalities leave, by the Hilbert series.

    That is 1 / (1 - z)^(count + 1), times 1 - z^d for each equality of degree d.
    """
    series, left = [math.comb(count + power, count) for power in range(degree + 1)], count
    for each in sorted(filter(None, degrees)):
        many = min(degrees[each], left)
        left -= many
        series = [
            sum((-1) ** k * math.comb(many, k) * series[power - k * each] for k in range(power // each + 1))
            for power in range(degree + 1)
        ]
    return float(max(series))


def chordal_cliques(sets: Iterable[tuple[int, ...]], merged_share: float) -> list[tuple[int, ...]]:
    """Return cliques that hold all the sets, each meeting the earlier ones within one of them.

    Variables are eliminated by least degree. In reverse order, each forms a clique with the neighbours that
    it had then, or joins the clique that holds them.
    """
    graph: dict[int, set[int]] = {}
    for variables in sets:
        for variable in variables:
            graph.setdefault(variable, set()).update(variables)
    waiting = sorted((len(near), variable) for variable, near in graph.items())
    eliminated: dict[int, set[int]] = {}
    while waiting:
        degree, variable = heapq.heappop(waiting)
        if variable in eliminated or degree != len(graph[variable]):
            continue
        if degree == len(graph):  # what is left is one clique
            break
        near = eliminated[variable] = graph.pop(variable) - {variable}
        for other in near:
            graph[other] |= near
            graph[other].discard(variable)
            heapq.heappush(waiting, (len(graph[other]), other))
    cliques, homes = [set(graph)], dict.fromkeys(graph, 0)
    ranks = {variable: rank for rank, variable in enumerate([*eliminated, *graph])}
    for variable, near in reversed(eliminated.items()):
        home = homes[min(near, key=ranks.__getitem__)] if near else None
        if home is None or len(near) < merged_share * len(cliques[home]):
            home = len(cliques)
            cliques.append(set(near))
        cliques[home].add(variable)
        homes[variable] = home
    return [tuple(sorted(clique)) for clique in cliques if clique]


def _components(cliques: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Join the cliques that overlap, given that each meets the earlier ones within one of them."""
    parts: list[set[int]] = []
    owners: dict[int, int] = {}
    for clique in cliques:
        owner = next((owners[variable] for variable in clique if variable in owners), len(parts))
        if owner == len(parts):
            parts.append(set())
        parts[owner].update(clique)
        owners |= dict.fromkeys(clique, owner)
    return [tuple(sorted(part)) for part in parts]
