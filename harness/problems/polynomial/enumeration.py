"""The optimum of a problem whose variables each take few values, by trying every point.

Each polynomial is evaluated on the whole grid in 64-bit integers, with its coefficients rounded down and a
bound on what that loses. The points that may be feasible and may be best are then tried in rational numbers.
There may be other variables too, if they are `Epigraphs`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, objects
from harness.arrays import Array
from harness.forms.cones import SecondOrder
from harness.polynomial.polynomials import PAD, Polynomials, distinct
from harness.polynomial.problem import PolynomialProblem
from harness.problems.polynomial.epigraphs import NOT_DETERMINED, Epigraphs, above, times
from harness.problems.polynomial.values import common_unit, possible_values, rationals_of

MOST_POINTS = 2**22
MOST_VARIABLES = 200  # the constraints would have to fix nearly all of so many
MOST_EVALUATIONS = 2**28  # of one polynomial at one point: a second or two
MOST_EPIGRAPHS = 1000
EPIGRAPH_COST = 4  # evaluations for each pass of theirs over a point; their arrays then take 180 MB at most
MOST_TRIED = 2000  # points in rational numbers; beyond them the bound is still true, but may be weaker
MOST_TIES = 64  # of those, after the first feasible one
LARGEST_MONOMIAL = 2**24  # on the grid, so that the coefficients keep enough of an integer's bits
LARGEST_SUM = 2**61


@dataclass(frozen=True, eq=False)
class Enumerated:
    """No feasible point is better than `bound`, which is None if there is none. `point` is the best found.

    With epigraph variables there is only a `start` for a local solve, which is nearly feasible.
    """

    bound: ExactBall | None
    point: ExactBall | None
    start: Array | None = None

    def proved_bound(self) -> Ball:
        if self.bound is None:
            raise UnprovedError("no point is feasible")
        return self.bound

    def require_empty(self) -> None:
        if self.bound is not None:
            raise UnprovedError("enumeration does not rule out every point")


def is_enumerable(problem: PolynomialProblem, exactly: Callable[[], PolynomialProblem]) -> bool:
    candidates = problem.integer | problem.bounds.fixed
    candidates[list(problem.stated_equalities.univariate.values())] = True
    discrete, others = np.count_nonzero(candidates & ~problem.bounds.fixed), np.count_nonzero(~candidates)
    if discrete > MOST_VARIABLES or others > (MOST_EPIGRAPHS if discrete else 0):
        return False
    try:
        _Grid(exactly())
    except UnprovedError:
        return False
    return True


def enumerate_all(exact: PolynomialProblem) -> Enumerated:
    grid, sign = _Grid(exact), 1 if exact.maximized else -1
    if not grid.size:
        return Enumerated(None, None)
    possible = np.ones(grid.size, bool)
    for polynomials, is_equality in ((exact.equalities, True), (exact.inequalities, False)):
        for row in np.flatnonzero(~(polynomials.incidence @ grid.is_epigraph)).tolist():
            values, error, _ = grid.evaluate(polynomials[row : row + 1])
            possible &= np.abs(values) <= error if is_equality else values >= -error
    if grid.epigraphs is not None:
        return _with_epigraphs(grid, grid.epigraphs, np.flatnonzero(possible), sign)
    values, error, unit = grid.evaluate(exact.gain)
    places = np.flatnonzero(possible)
    if len(places) > MOST_TRIED + 1:
        places = np.sort(places[np.argpartition(-values[places], MOST_TRIED)[: MOST_TRIED + 1]])
    best, best_point, last = None, None, MOST_TRIED
    for tried, place in enumerate(places[np.argsort(-values[places], kind="stable")].tolist()):
        ceiling = (int(values[place]) + error) * unit
        if best is not None and ceiling <= best:
            break
        if tried == last:
            return Enumerated(ExactBall(sign * ceiling), best_point)
        point = grid.point(place)
        if _is_feasible(exact, point):
            value, last = rationals_of(exact.gain.at(point))[0], min(last, tried + MOST_TIES)
            if best is None or value > best:
                best, best_point = value, point
    return Enumerated(None if best is None else ExactBall(sign * best), best_point)


def _with_epigraphs(grid: "_Grid", epigraphs: Epigraphs, places: Array, sign: int) -> Enumerated:
    """Cones are left out, which keeps the bound true. The inequalities have their squares."""

    def at_zero(polynomial: Polynomials) -> Array:
        values, error, unit = grid.evaluate(polynomial)
        return times(above((values[places] + error).astype(float)), unit)

    with np.errstate(all="ignore"):
        gains, ends = epigraphs.bounds(at_zero)
    if (gains == -np.inf).all():
        return Enumerated(None, None)
    best = int(gains.argmax())  # the first NaN, if there is any; no ExactBall holds that
    start = grid.point(int(places[best])).mid
    start[list(ends)] = [each[best] for each in ends.values()]
    return Enumerated(ExactBall.exact(sign * float(gains[best])), None, start)


def _is_feasible(exact: PolynomialProblem, point: Ball) -> bool:
    """Every number is rational, so each test is a decision."""
    return bool(
        exact.equalities.at(point).is_zero().all()
        and exact.inequalities.at(point).is_nonnegative().all()
        and all(each.cone.contains(each.entries.at(point)) for each in exact.stated_cones)
    )


class _Grid:
    """All points whose variables have their possible values, the last changing fastest. Epigraphs are 0."""

    def __init__(self, exact: PolynomialProblem) -> None:
        found = possible_values(exact)
        self.is_epigraph = ~np.isin(np.arange(exact.variables), list(found))
        self.epigraphs = None
        if self.is_epigraph.any():
            has_matrices = not all(isinstance(each.cone, SecondOrder) for each in exact.cones)
            if has_matrices or not found or self.is_epigraph.sum() > MOST_EPIGRAPHS:
                raise UnprovedError(NOT_DETERMINED)
            self.epigraphs = Epigraphs(exact, self.is_epigraph)
        self.values = [found.get(variable, [fmpq(0)]) for variable in range(exact.variables)]
        counts = [len(each) for each in self.values]
        self.size = math.prod(counts)
        rows = 1 + exact.equalities.size + exact.inequalities.size
        rows += 0 if self.epigraphs is None else EPIGRAPH_COST * self.epigraphs.work
        if self.size > MOST_POINTS or self.size * rows > MOST_EVALUATIONS:
            raise UnprovedError("there are too many points to enumerate")
        if not self.size:
            return
        # A variable is a unit times a small whole number.
        self._units = objects([*map(common_unit, self.values), fmpq(1)])
        wholes = [
            [int(value / unit) for value in each]
            for each, unit in zip(self.values, self._units, strict=False)
        ]
        self._reach = objects([*(max(1, *map(abs, each)) for each in wholes), 1])
        cones = (each.entries for each in exact.stated_cones)
        for each in (exact.objective, exact.equalities, exact.inequalities, *cones):
            rationals_of(each.coefficients.values)
            if self._reach[each.monomials].prod(axis=1).max(initial=self._reach.max()) > LARGEST_MONOMIAL:
                raise UnprovedError("the variables' values are too large to enumerate")
        self._split = int(np.searchsorted(np.cumprod(counts), math.isqrt(self.size), side="right"))
        self._halves = _all_points(wholes[: self._split]), _all_points(wholes[self._split :])

    def point(self, place: int) -> ExactBall:
        entries = []
        for values in reversed(self.values):
            place, digit = divmod(place, len(values))
            entries.append(values[digit])
        return ExactBall(objects(reversed(entries)))

    def evaluate(self, polynomial: Polynomials) -> tuple[Array, int, fmpq]:
        """Return whole v and e, and a u > 0, such that the polynomial is within (v - e) u and (v + e) u."""
        terms = polynomial.coefficients.summed()
        monomials = polynomial.monomials[terms.col]
        weights = rationals_of(terms.values) * self._units[monomials].prod(axis=1)
        reach = self._reach[monomials].prod(axis=1)
        unit = max(common_unit(weights), (abs(weights) * reach).sum(initial=fmpq(0)) / LARGEST_SUM)
        rounded = objects(int((weight / unit).floor()) for weight in weights)
        error = int(reach[rounded * unit != weights].sum())
        is_first = monomials < self._split
        left, row = _monomial_values(np.where(is_first, monomials, PAD), self._halves[0])
        right, col = _monomial_values(np.where(is_first, PAD, monomials - self._split), self._halves[1])
        matrix = np.zeros((len(left), len(right)), np.int64)
        matrix[row, col] = rounded
        factors = matrix @ right
        varies = (factors != factors[:, :1]).any(axis=1)  # the other monomials need no outer product
        values = np.einsum("ki,kj->ij", left[varies], factors[varies])
        values += (factors[~varies, 0] @ left[~varies])[:, None]
        return values.ravel(), error, unit


def _all_points(values: list[list[int]]) -> Array:
    """Return the points as columns, with a last row of ones."""
    points = np.zeros((0, 1), np.int64)
    for each in [*values, [1]]:
        points = np.vstack([points.repeat(len(each), axis=1), np.tile(each, points.shape[1])])
    return points


def _monomial_values(monomials: Array, points: Array) -> tuple[Array, Array]:
    monomials, places = distinct(np.sort(monomials, axis=1))
    return points[monomials].prod(axis=1), places
