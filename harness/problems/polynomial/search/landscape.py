"""A polynomial problem as the local solvers see it: in float64, scaled, minimised, and without cones.

A second-order cone becomes t >= 0 and t^2 >= z'z. A semidefinite matrix becomes LL', with new variables L.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.forms.cones import PositiveSemidefinite
from harness.polynomial.polynomials import PAD, Polynomials, padded
from harness.polynomial.problem import ConeConstraint, PolynomialProblem
from harness.problems.polynomial.search.domain import SearchDomain
from harness.proof.floating import FloatBall

DENSE_UP_TO = 500  # variables or constraints; beyond that, matrices are sparse
CONE_MARGIN = 1e-10  # a point on a cone's boundary can be proved only if it is rational
SMALLEST_ROOT = 1e-2  # of a starting L, whose zero columns could never grow


@dataclass(frozen=True, eq=False)
class LocalSolution:
    """A point of a landscape, its objective and largest violation there, and its constraints' multipliers."""

    point: Array
    value: float
    violation: float
    multipliers: Array


class Landscape:
    """Minimise `value` over `domain`, where the `constraints` are zero if `is_equality` and else nonnegative.

    A point is the problem's divided by `scale`, and then the entries of each L. The constraints are the
    defining equalities, the inequalities, and those from cones, each times its entry of `row_weights`.
    """

    def __init__(self, problem: PolynomialProblem, exactly: Callable[[], PolynomialProblem]) -> None:
        self.problem, self.exactly, self.unscaled = problem, exactly, SearchDomain.of(problem, exactly)
        self.scale = _scale(problem, self.unscaled)
        self._cones = [replace(each, entries=self._rescaled(each.entries)) for each in problem.stated_cones]
        orders = [each.cone.orders for each in self._cones if isinstance(each.cone, PositiveSemidefinite)]
        self.size: int = problem.variables + sum(int(each @ each) for each in orders)
        self.domain = self.unscaled.scaled(np.append(self.scale, np.ones(self.size - problem.variables)))
        objective = self._rescaled(problem.objective)
        self.objective_weight = float(_row_weights(objective)[0]) * (-1.0 if problem.maximized else 1.0)
        self.objective = replace(_weighted(objective, np.array([self.objective_weight])), variables=self.size)
        parts = [self._rescaled(problem.defining_equalities), self._rescaled(problem.inequalities)]
        parts += [_cone_rows(each, problem.variables, self.size) for each in self._cones]
        kinds = [True, False, *map(_is_matrix, self._cones)]
        self.is_equality = np.repeat(kinds, [part.size for part in parts])
        rows = replace(Polynomials.stacked(parts), variables=self.size)
        self.row_weights = _row_weights(rows)
        self.constraints = _weighted(rows, self.row_weights)
        self.is_dense = max(self.size, rows.size) <= DENSE_UP_TO
        self.is_quadratic = self.objective.monomials.shape[1] <= 2

    def _rescaled(self, polynomials: Polynomials) -> Polynomials:
        terms, factors = polynomials.coefficients, np.append(self.scale, 1.0)
        values = terms.values.mid
        if (factors != 1).any():
            values = values * factors[polynomials.monomials.T].prod(axis=0)[terms.col]
        return replace(polynomials, coefficients=replace(terms, values=FloatBall(values)))

    @cached_property
    def is_general(self) -> Array:
        """Mark the constraints that neither the domain nor a cone implies."""
        problem, domain, marks = self.problem, self.unscaled, np.ones(self.constraints.size, bool)
        count = problem.defining_equalities.size
        are_all_framed = domain.framed.sum() == sum(each.places.size for each in problem.groups)
        if are_all_framed and not problem.stated_equalities.size:
            marks[:count] = False
        elif count:
            # At a few points of a lattice, an equality in several variables can vanish by chance.
            incidence = problem.defining_equalities.incidence
            by_chance = (incidence @ domain.discrete.astype(int) > 0) & (np.diff(incidence.indptr) > 1)
            by_chance |= incidence @ (
                domain.discrete & ~np.isin(np.arange(problem.variables), list(domain.roots))
            )
            marks[:count] = by_chance | ~domain.implies(problem.defining_equalities)
        marks[[count + row for row in self._squared_cones]] = False
        return marks

    @cached_property
    def _squared_cones(self) -> dict[int, tuple[int, float]]:
        """The inequalities that at random points are a multiple of t^2 - z'z, with that cone and multiple."""
        for each in self.problem.stated_cones:
            if not _is_matrix(each):
                points = np.random.default_rng(0).normal(size=(len(self.scale), 4)) * self.scale[:, None]
                squares = each.entries.approximate(points) ** 2
                excess = 2 * squares[each.cone.starts] - np.add.reduceat(squares, each.cone.starts)
                (known, sizes), (own, lengths) = map(
                    _directions, (excess, self.problem.inequalities.approximate(points))
                )
                cones = {direction: number for number, direction in enumerate(known)}
                pairs = ((row, cones[direction]) for row, direction in enumerate(own) if direction in cones)
                return {row: (cone, lengths[row] / sizes[cone]) for row, cone in pairs}
        return {}

    @cached_property
    def is_simple(self) -> bool:
        """Whether the domain is the whole feasible set."""
        domain = self.domain
        is_cut = domain.framed & ((domain.lower > -1) | (domain.upper < 1))
        return not (self.is_general.any() or is_cut.any())

    def from_problem(self, points: Array) -> Array:
        """Return the problem's points, given as rows, as the landscape's."""
        return self.completed(points / self.scale)

    def completed(self, points: Array) -> Array:
        """Give each row an L that suits its other entries."""
        parts = [points := points[:, : self.problem.variables]]
        for each in self._cones:
            if isinstance(each.cone, PositiveSemidefinite):
                entries = each.entries.approximate(points.T).T
                for places in each.cone.squares():
                    values, vectors = np.linalg.eigh(entries[:, places])
                    roots = np.sqrt(np.maximum(values, SMALLEST_ROOT**2))
                    parts.append((vectors * roots[:, None, :]).reshape(len(points), -1))
        return np.hstack(parts)

    def to_problem(self, point: Array) -> Array:
        """Return a point as the problem's."""
        return np.asarray(point[: self.problem.variables] * self.scale)

    def matrix(self, row: Array, col: Array, values: Array, shape: tuple[int, int]) -> Any:
        """Add up entries, in an array if the problem is small and else in CSR."""
        from scipy.sparse import csr_array

        if self.is_dense:
            sums = np.bincount(row * shape[1] + col, values, shape[0] * shape[1])
            return sums.astype(float, copy=False).reshape(shape)
        return csr_array((values, (row, col)), shape=shape)

    @cached_property
    def quadratic(self) -> tuple[Any, Array, float]:
        """H, c and d of an objective x'Hx / 2 + c'x + d."""
        terms = self.objective.coefficients
        first, second = padded(self.objective.monomials, 2).T.take(terms.col, axis=1)
        values, is_product = terms.values.mid, first != PAD
        half = self.matrix(first[is_product], second[is_product], values[is_product], (self.size,) * 2)
        rest = np.bincount(second[~is_product] - PAD, values[~is_product], self.size + 1).astype(float)
        return half + half.T, rest[1:], float(rest[0])

    def values(self, points: Array) -> Array:
        """Return the objective at a point, or at each row of a matrix."""
        if not self.is_quadratic:
            return np.asarray(self.objective.approximate(points.T)[0])
        hessian, linear, constant = self.quadratic
        return np.asarray(((points @ hessian / 2 + linear) * points).sum(axis=-1) + constant)

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        if self.is_quadratic:
            hessian, linear, constant = self.quadratic
            gradient = hessian @ point + linear
            return float((gradient + linear) @ point / 2 + constant), gradient
        first = self.objective.derivatives
        gradient = np.bincount(first.variable, first.entries.approximate(point), self.size).astype(float)
        return float(self.values(point)), gradient

    def hessian(self, point: Array, multipliers: Array) -> Any:
        """Return that of the Lagrangian."""
        own = self.quadratic[0] if self.is_quadratic else self._hessian(self.objective, point, np.ones(1))
        if self.constraints.monomials.shape[1] < 2:
            return own
        return own - self._hessian(self.constraints, point, multipliers)

    def _hessian(self, polynomials: Polynomials, point: Array, weights: Array) -> Any:
        return self.matrix(*polynomials.hessian_entries(point, weights), (self.size,) * 2)

    def jacobian(self, point: Array) -> Any:
        first, shape = self.constraints.derivatives, (self.constraints.size, self.size)
        return self.matrix(first.row, first.variable, first.entries.approximate(point), shape)

    def violations(self, points: Array) -> Array:
        """Return how far each constraint is from holding, at a point or in a row for each row of a matrix."""
        values = self.constraints.approximate(points.T).T
        return np.where(self.is_equality, np.abs(values), np.maximum(-values, 0.0))

    def solution(self, point: Array, multipliers: Array | None = None) -> LocalSolution:
        violation = float(self.violations(point).max(initial=0.0))
        multipliers = np.zeros(self.constraints.size) if multipliers is None else multipliers
        return LocalSolution(point, float(self.values(point)), violation, multipliers)

    def conic_multipliers(self, solution: LocalSolution, *, merged: bool = False) -> tuple[Array, Array]:
        """Return the multipliers of the problem's inequalities, and of the entries of its stated cones.

        If `merged`, a cone takes over the multiplier of an inequality that is its square.
        """
        weights = solution.multipliers * self.row_weights / abs(self.objective_weight)
        start = self.problem.defining_equalities.size
        inequalities, rest = np.split(weights[start:], [self.problem.inequalities.size])
        parts = [np.zeros(0)]
        for each in self._cones:
            if _is_matrix(each):
                own, rest = np.split(rest, [each.cone.size])
            else:
                heads, squares, rest = np.split(rest, np.array([1, 2]) * len(each.cone.starts))
                for row, (cone, multiple) in self._squared_cones.items() if merged else ():
                    squares[cone], inequalities[row] = squares[cone] + multiple * inequalities[row], 0.0
                entries = each.entries.approximate(solution.point[: self.problem.variables])
                own = -2 * entries * squares[each.cone.owners]
                own[each.cone.starts] = heads - own[each.cone.starts]
            parts.append(own)
        return inequalities, np.concatenate(parts)


def _directions(rows: Array) -> tuple[list[tuple[float, ...]], Array]:
    lengths = np.linalg.norm(rows, axis=1)
    return list(map(tuple, np.round(rows / lengths[:, None], 9).tolist())), lengths


def _is_matrix(constraint: ConeConstraint) -> bool:
    return isinstance(constraint.cone, PositiveSemidefinite)


def _cone_rows(constraint: ConeConstraint, variables: int, size: int) -> Polynomials:
    entries, cone = constraint.entries, constraint.cone
    units = np.zeros(len(cone.starts))
    np.maximum.at(units, cone.owners, 1 / _row_weights(entries))
    is_shifted = np.isin(np.arange(cone.size), cone.starts)
    if isinstance(cone, PositiveSemidefinite):
        is_shifted = cone.on_diagonal
    inside = entries - Polynomials.constants(FloatBall(CONE_MARGIN * units[cone.owners] * is_shifted), size)
    if not isinstance(cone, PositiveSemidefinite):
        squares = (inside * inside).scaled(np.where(is_shifted, 1.0, -1.0))
        return Polynomials.stacked([inside[cone.starts], squares.accumulate(cone.owners, len(units))])
    rows, monomials = [], []
    for places in cone.squares():
        factor = variables + np.arange(places.size).reshape(places.shape)
        i, j = np.tril_indices(len(places))
        rows.append(places[i, j].repeat(len(places)))
        monomials.append(np.column_stack([factor[j].ravel(), factor[i].ravel()]))
        variables += places.size
    row = np.concatenate(rows)
    return inside - Polynomials.of_terms(
        row, np.vstack(monomials), FloatBall(np.ones(len(row))), cone.size, size
    )


def _weighted(polynomials: Polynomials, weights: Array) -> Polynomials:
    terms = polynomials.coefficients
    values = FloatBall(terms.values.mid * weights[terms.row])
    return replace(polynomials, coefficients=replace(terms, values=values))


def _row_weights(polynomials: Polynomials) -> Array:
    """Return powers of two that bring each polynomial's largest coefficient, but for its constant, near 1."""
    terms, largest = polynomials.coefficients, np.zeros(polynomials.size)
    is_constant = terms.col == (0 if (polynomials.monomials[:1] == PAD).all() else -1)
    np.maximum.at(largest, terms.row, np.abs(terms.values.mid) * ~is_constant)
    return np.asarray(np.ldexp(2.0, -np.frexp(largest)[1].clip(-1000, 1000)))


def _scale(problem: PolynomialProblem, domain: SearchDomain) -> Array:
    """Return powers of two for the variables that make the terms of each polynomial alike in size.

    With s their logarithms and r those of the rows, fit  log |coefficient| + powers's = r  by least squares.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsqr

    reach = np.maximum(np.abs(domain.lower), np.abs(domain.upper))
    is_bounded = np.isfinite(reach) & (reach > 0) & ~domain.framed
    exponents = np.log2(np.where(is_bounded, reach, 1.0))
    unknown = domain.continuous & ~domain.framed
    rows = [problem.objective, problem.stated_equalities, problem.inequalities]
    rows += [
        each.entries.accumulate(each.cone.owners, len(each.cone.starts)) for each in problem.stated_cones
    ]
    if (unknown & ~(is_bounded & (np.abs(exponents) <= 4))).any():
        polynomials = Polynomials.stacked(rows)
        terms = polynomials.coefficients.where(polynomials.coefficients.values.mid != 0)
        count, factors = len(terms.row), polynomials.monomials[terms.col]
        term, place = np.nonzero(np.append(unknown, False)[factors])
        known = np.append(np.where(unknown, 0.0, exponents), 0.0)[factors].sum(axis=1)
        bounded = np.flatnonzero(unknown & is_bounded)
        row = np.concatenate([term, np.arange(count + len(bounded))])
        col = np.concatenate([factors[term, place], problem.variables + terms.row, bounded])
        shape = count + len(bounded), problem.variables + polynomials.size
        target = np.concatenate([-np.log2(np.abs(terms.values.mid)) - known, exponents[bounded]])
        matrix = csr_array((np.ones(len(row)), (row, col)), shape=shape)
        fitted = lsqr(matrix, target, atol=1e-4, btol=1e-4, iter_lim=100)[0][: problem.variables]
        exponents = np.where(unknown, np.minimum(fitted, np.where(is_bounded, exponents, np.inf)), exponents)
    return np.asarray(np.exp2(np.round(exponents).clip(-300, 300)))
