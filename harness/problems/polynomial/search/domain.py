"""The constraints that a point can be projected onto: bounds, lattices, and orthonormal columns.

Lattices and orthonormal columns are recognised among the equalities too, however the user typed them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.polynomial.groups import Groups
from harness.polynomial.polynomials import PAD, Polynomials, padded
from harness.polynomial.problem import PolynomialProblem, Values

ROUNDING = 1e-12  # relative to its terms, a polynomial this small at a random point is taken to be zero
SERIES_UP_TO = 1e-6  # entries of E = I - R'R for which R (I + E / 2 + 3 E^2 / 8) is R's polar factor
REPEATED_UP_TO = 0.1  # norms of E for which repeating that step is quicker than an SVD


@dataclass(frozen=True, eq=False)
class SearchDomain:
    """lower <= x <= upper, x in origin + step Z where step > 0, and disjoint `frames`.

    `roots` has the exact values of the variables that an equality confines to one or two.
    """

    lower: Array
    upper: Array
    origin: Array
    step: Array
    frames: tuple[Groups, ...]
    roots: Mapping[int, Values]

    @classmethod
    def of(cls, problem: PolynomialProblem, exactly: Callable[[], PolynomialProblem]) -> Self:
        lower, upper = (end.copy() for end in problem.bounds.ends)
        whole = problem.integer
        if whole.any():  # a whole number that only may be within a bound could not be proved feasible
            lower = np.where(whole & np.isfinite(lower), np.ceil(problem.bounds.lower.upper), lower)
            upper = np.where(whole & np.isfinite(upper), np.floor(problem.bounds.upper.lower), upper)
        origin, step, roots = np.zeros(len(whole)), whole.astype(float), {}
        for variable, values in _roots(problem, exactly).items():
            inside = [each for each in values if lower[variable] <= float(each) <= upper[variable]]
            inside = [each for each in inside if each.q == 1 or not whole[variable]]
            if len(inside) in (1, 2):
                roots[variable] = inside
                lower[variable], upper[variable] = float(inside[0]), float(inside[-1])
                origin[variable], step[variable] = lower[variable], upper[variable] - lower[variable]
        frames = _disjoint([*problem.groups, *_typed_frames(problem)], (step > 0) | (lower >= upper))
        domain = cls(lower, upper, origin, np.where(lower < upper, step, 0.0), frames, roots)
        return domain._oriented(problem.stated_equalities)

    @cached_property
    def discrete(self) -> Array:
        return np.asarray(self.step > 0)

    @cached_property
    def continuous(self) -> Array:
        return np.asarray((self.lower < self.upper) & ~self.discrete)

    @cached_property
    def framed(self) -> Array:
        marks = np.zeros(len(self.step), bool)
        for each in self.frames:
            marks[each.places] = True
        return marks

    def scaled(self, scale: Array) -> Self:
        """Return the domain of x / scale. Further entries of `scale` are new, free variables."""

        def extended(values: Array, filler: float) -> Array:
            return np.asarray(np.append(values, np.full(len(scale) - len(values), filler)) / scale)

        lower, upper = extended(self.lower, -np.inf), extended(self.upper, np.inf)
        return replace(
            self, lower=lower, upper=upper, origin=extended(self.origin, 0), step=extended(self.step, 0)
        )

    def rounded(self, points: Array) -> Array:
        """Project a point, or each row of a matrix, onto the lattice within the bounds."""
        if self.discrete.any():
            steps = np.round((points - self.origin) / np.where(self.discrete, self.step, 1.0))
            points = np.where(self.discrete, self.origin + steps * self.step, points)
        return np.asarray(np.minimum(np.maximum(points, self.lower), self.upper))

    def projected(self, points: Array) -> Array:
        """The bounds of variables in frames are left out."""
        nearest = self.rounded(points)
        for each in self.frames:
            nearest[..., each.places] = nearest_frames(points[..., each.places], each.is_rotation)
        return nearest

    def tangent(self, point: Array, direction: Array) -> Array:
        """Keep the part of a direction along which the point can move."""
        is_blocked = (point <= self.lower) & (direction < 0) | (point >= self.upper) & (direction > 0)
        along = np.where(is_blocked | ~self.continuous, 0.0, direction)
        for each in self.frames:
            matrices, moves = point[each.places], direction[each.places]
            normal = matrices.swapaxes(1, 2) @ moves
            along[each.places] = moves - matrices @ (normal + normal.swapaxes(1, 2)) / 2
        return along

    def random(self, rng: np.random.Generator, count: int) -> Array:
        """Return points as rows, not yet projected: uniform between near bounds, and otherwise normal."""
        shape, centre = (count, len(self.step)), np.clip(0.0, self.lower, self.upper)
        low = np.maximum(self.lower, centre - 4 - self.step) - self.step / 2
        high = np.minimum(self.upper, centre + 4 + self.step) + self.step / 2
        normal = rng.normal(size=shape)
        inward = np.where(
            centre == self.lower, abs(normal), np.where(centre == self.upper, -abs(normal), normal)
        )
        is_boxed = np.isfinite(self.lower) & np.isfinite(self.upper)
        return np.asarray(np.where(is_boxed, low + (high - low) * rng.random(shape), centre + inward))

    def implies(self, equalities: Polynomials) -> Array:
        """Mark the equalities that seem to hold all over the domain."""
        return _vanish(equalities, self._probes(1.0)) & _vanish(equalities, self._probes(-1.0))

    def _probes(self, sign: float) -> Array:
        """Return points in which the square frames, other than rotations, have this determinant."""
        rng = np.random.default_rng(0)
        points = self.projected(self.random(rng, 2))
        for each in self.frames:
            if each.is_square and not each.is_rotation:
                flips = sign * np.sign(np.linalg.det(points[:, each.places]))
                points[:, each.places[:, :, 0]] *= flips[:, :, None]
        return points

    def _oriented(self, equalities: Polynomials) -> Self:
        """Make rotations of the frames that occur in an equality which only rotations satisfy."""
        if not equalities.size or not any(each.is_square and not each.is_rotation for each in self.frames):
            return self
        orienting = _vanish(equalities, self._probes(1.0)) & ~_vanish(equalities, self._probes(-1.0))
        if not orienting.any():
            return self
        marks, frames = equalities[orienting].incidence.sum(axis=0) > 0, []
        for each in self.frames:
            turns = marks[each.places].any(axis=(1, 2)) & each.is_square | each.is_rotation
            frames += [Groups(each.places[turns], True), Groups(each.places[~turns], False)]
        return replace(self, frames=tuple(each for each in frames if len(each.places)))


def nearest_frames(matrices: Array, is_rotation: bool) -> Array:
    """Return the polar factors UV' of matrices USV'. A rotation may turn the last column of U round."""
    defects = np.eye(matrices.shape[-1]) - matrices.swapaxes(-1, -2) @ matrices
    is_near = (largest := np.abs(defects).max()) * matrices.shape[-1] < REPEATED_UP_TO
    if is_near and not (is_rotation and (np.linalg.det(matrices) < 0).any()):
        nearer = np.asarray(matrices + matrices @ (defects / 2 + 3 / 8 * defects @ defects))
        return nearer if largest < SERIES_UP_TO else nearest_frames(nearer, False)
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    if is_rotation:
        left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.asarray(left @ right)


def _vanish(polynomials: Polynomials, points: Array) -> Array:
    values = np.abs(polynomials.approximate(points.T))
    return np.asarray((values <= ROUNDING * polynomials.sizes_of_terms(points.T)).all(axis=1))


def _roots(problem: PolynomialProblem, exactly: Callable[[], PolynomialProblem]) -> Mapping[int, Values]:
    if not problem.stated_equalities.univariate:
        return {}
    try:
        return exactly().roots
    except UnprovedError:
        return {}


def _disjoint(candidates: list[Groups], excluded: Array) -> tuple[Groups, ...]:
    """Keep the matrices that share no variable with an earlier one, in one stack for each kind."""
    taken, stacks = set(np.flatnonzero(excluded).tolist()), defaultdict(list)
    for each in sorted(candidates, key=lambda each: (-each.places[0].size, not each.is_rotation)):
        for matrix, variables in zip(
            each.places, each.places.reshape(len(each.places), -1).tolist(), strict=True
        ):
            if taken.isdisjoint(variables):
                taken.update(variables)
                stacks[matrix.shape, each.is_rotation].append(matrix)
    return tuple(Groups(np.array(stack), is_rotation) for (_, is_rotation), stack in stacks.items())


def _typed_frames(problem: PolynomialProblem) -> Iterator[Groups]:
    """Yield each matrix whose columns the stated equalities make unit vectors, orthogonal in pairs."""
    units, matchings = _unit_vectors_and_products(problem.stated_equalities)
    neighbours = defaultdict(list)
    used: set[frozenset[int]] = set()
    for matching in matchings:
        for variable in matching[0]:
            neighbours[variable].append(dict(matching) | {second: first for first, second in matching})
    for first in units:
        if first in used:
            continue
        columns = [sorted(first)]
        for partner in (partner for variable in columns[0] for partner in neighbours[variable]):
            other = [partner.get(variable, PAD) for variable in columns[0]]
            is_new = all(set(other).isdisjoint(column) for column in columns)
            if frozenset(other) in units and is_new and len(columns) < len(first):
                columns.append(other)
        pairs = (sorted(zip(map(min, *two), map(max, *two), strict=True)) for two in combinations(columns, 2))
        if all(tuple(pair) in matchings for pair in pairs):
            used.update(map(frozenset, columns))
            yield Groups(np.array(columns).T[None], False)


def _unit_vectors_and_products(
    equalities: Polynomials,
) -> tuple[dict[frozenset[int], None], dict[tuple[tuple[int, int], ...], None]]:
    """Find the equalities c (u'u - 1) = 0, as the variables of u, and c u'v = 0, as pairs of variables."""
    units: dict[frozenset[int], None] = {}
    products: dict[tuple[tuple[int, int], ...], None] = {}
    for terms in _quadratics(equalities):
        constant, weights = terms.pop((PAD, PAD), 0.0), set(terms.values())
        if len(weights) != 1 or len(terms) < 2:
            continue
        variables = frozenset(variable for pair in terms for variable in pair)
        if weights == {-constant} and all(first == second for first, second in terms):
            units[variables] = None
        elif not constant and PAD not in variables and len(variables) == 2 * len(terms):
            products[tuple(sorted(terms))] = None
    return units, products


def typed_projections(equalities: Polynomials) -> Iterator[Array]:
    """Yield the places of each matrix P for which the equalities have the diagonal of P^2 = P.

    Entry i is  sum over j of P_ij P_ji - P_ii,  so entries i and j share the product that holds P_ij.
    """
    rows: dict[int, set[tuple[int, int]]] = {}
    for terms in _quadratics(equalities):
        linear = [variable for first, variable in terms if first == PAD]
        if len(linear) == 1 and len(terms) > 2 and (linear[0], linear[0]) in terms:
            weight = terms.pop((PAD, linear[0]))
            if set(terms.values()) == {-weight}:
                rows[linear[0]] = set(terms)
    while rows:
        first = next(iter(rows.values()))
        own = [rows.pop(diagonal) for diagonal in list(rows) if rows[diagonal] & first]
        shared = [[row & other for other in own] for row in own]
        for i, row in enumerate(own):
            shared[i][i] = row.difference(*own[:i], *own[i + 1 :])
        if all(len(each) == 1 for row in shared for each in row):
            yield np.array(
                [[each.pop()[i < j] for j, each in enumerate(row)] for i, row in enumerate(shared)]
            )


def _quadratics(polynomials: Polynomials) -> Iterator[dict[tuple[int, int], float]]:
    """Yield the coefficients of each polynomial of degree 2, by their monomials."""
    if not (polynomials.degrees == 2).any():
        return
    quadratic = polynomials[polynomials.degrees == 2]
    matrix, monomials = quadratic.coefficients.mid, list(map(tuple, padded(quadratic.monomials, 2).tolist()))
    columns, values = matrix.indices.tolist(), matrix.data.tolist()
    for start, stop in pairwise(matrix.indptr.tolist()):
        yield {monomials[columns[place]]: values[place] for place in range(start, stop)}
