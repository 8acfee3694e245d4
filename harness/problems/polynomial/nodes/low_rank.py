"""The SDP of a cube with its cuts, by an augmented Lagrangian on Y = VV' (Burer and Monteiro).

The rows of V are normalised, which keeps Y's diagonal. One that may be shorter than 1 has a last entry that
takes no part in Y. A step needs no eigenvalues, and a case starts from its parent's V with a row removed.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.problems.polynomial.box_bounds import FACTOR_UNIT, Cube
from harness.problems.polynomial.nodes import separation
from harness.problems.polynomial.search.rounding import CliqueMoments

R = TypeVar("R")

PENALTY = 6.0  # for a cost whose entries are about 1, and rows of length 1
EASING, STIFFENING = 0.9, 1.2  # of the penalty, in a round
MOST_PENALTY = 30 * PENALTY
LAG = 1.5  # the penalty grows while bound - estimate is less than this times the estimate's excess
RANK_PER_ROOT = 5.0  # columns of V, times the root of its rows
ROUGH_STEPS, FINE_STEPS, MEMORY = 15, 50, 5  # of L-BFGS, between two updates of the multipliers
NEW_TRIANGLES, NEW_LARGER, SEEDS, NEW_PRODUCTS = 3, 1, 3, 10  # in one round, for each row of V
TRIANGLES_FIRST = 0.35  # larger cuts are sought once no triangle is violated by more
LEAST_SLACK = 0.03  # a last entry of zero could never grow
ROOM = 2.0**-46  # for the test of definiteness, times the order and the matrix's norm


@dataclass(frozen=True, eq=False)
class Iterate:
    """V for the variables `free`, and the `products` (constraint, vertex) and `cuts` in use.

    `weights` are the multipliers of both in turn, in the problem's units.
    """

    free: Array
    factor: Array
    products: Array
    cuts: Array
    weights: Array

    @classmethod
    def first(cls, cube: Cube, rng: np.random.Generator) -> Self:
        rank = min(math.ceil(RANK_PER_ROOT * math.sqrt(cube.order)), cube.order + 1)
        factor, none = rng.normal(size=(cube.order, rank + 1)), np.zeros((0, separation.WIDTH), np.intp)
        return cls(cube.free, factor, none[:, :2], none, np.zeros(0))

    def within(self, cube: Cube, centre: Array) -> Self:
        """Carry it to a smaller cube. A variable that is now fixed becomes plus or minus the constant."""
        is_kept = np.append(True, np.isin(self.free, cube.free))
        sides = np.append(1, np.where(cube.box.lower[self.free] > centre[self.free], 1, -1))
        vertices = np.append(0, np.where(is_kept, np.cumsum(is_kept), sides))
        signed = np.append(vertices, -vertices[:0:-1])
        products = np.column_stack([self.products[:, 0], signed[self.products[:, 1]]])
        cuts = separation.canonical(signed[self.cuts])
        return type(self)(cube.free, self.factor[is_kept], products, cuts, self.weights)


class LowRank:
    """`estimate` is the Lagrangian at the last iterate. It is near the optimum long before `bound` is."""

    def __init__(self, cube: Cube, iterate: Iterate, rng: np.random.Generator) -> None:
        self.cube, self.iterate, self._rng = cube, iterate, rng
        cost = cube.gain.mid.toarray().reshape(cube.order, cube.order)
        self._constant, cost[0, 0] = float(cost[0, 0]), 0.0
        self._unit = float(np.abs(cost).max()) or 1.0
        cost = (cost + cost.T) / 2 / self._unit
        size = float(np.linalg.norm(cost - np.diag(cost.diagonal() * cube.is_unit))) / cube.order or 1.0
        self.cost, self._unit, self.penalty = cost / size, self._unit * size, PENALTY
        self._is_short, self.matrix, self.steps = ~cube.is_unit, np.eye(cube.order), 0
        self._dual = self.cost
        self._constraints, self.estimate, self.violation = cube.constraints.mid, math.inf, math.inf
        self.is_near = False  # whether only the bound has still to follow the estimate
        self._use(iterate.products[:0], iterate.cuts[:0])

    def _use(self, products: Array, cuts: Array) -> None:
        """Take in new rows, and drop the inequalities that have no multiplier."""
        old, is_equality = self.iterate, self.cube.quadratics.is_equality
        weights = np.split(old.weights, [len(old.products)])
        is_kept = (weights[0] != 0) | is_equality[old.products[:, 0]], weights[1] != 0
        parts, kept_weights = [], []
        for rows, own, kept, new in zip(
            (old.products, old.cuts), weights, is_kept, (products, cuts), strict=True
        ):
            rows, own = np.vstack([rows[kept], new]), np.append(own[kept], np.zeros(len(new)))
            places = separation.firsts(rows)
            parts.append(rows[places])
            kept_weights.append(own[places])
        self.iterate = replace(old, products=parts[0], cuts=parts[1], weights=np.concatenate(kept_weights))
        self._rows = SparseBall.stacked([self.cube.products(*parts[0].T), self.cube.cliques(parts[1])]).mid
        owners = np.repeat(np.arange(self._rows.shape[0]), np.diff(self._rows.indptr))
        squares = np.bincount(owners, self._rows.data**2 * (self._rows.indices > 0), self._rows.shape[0])
        squares = np.where(squares > 0, squares, np.bincount(owners, self._rows.data**2, len(squares)))
        self._lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
        self._rows.data /= self._lengths[owners]
        self._columns = self._rows.T
        self._least = np.append(np.where(is_equality[parts[0][:, 0]], -np.inf, 0.0), np.zeros(len(parts[1])))

    @property
    def _multipliers(self) -> Array:
        return np.asarray(self.iterate.weights * self._lengths / self._unit)

    def advance(self) -> None:
        """Maximise the augmented Lagrangian roughly, and update the multipliers."""
        before, penalty = self._multipliers, self.penalty

        def lagrangian(matrix: Array) -> tuple[float, Array, Array]:
            weights = np.maximum(before - penalty * (self._rows @ matrix.ravel()), self._least)
            value = float(np.vdot(self.cost, matrix) - weights @ weights / (2 * penalty))
            return value, self._adjoint(weights) + self.cost, weights

        steps = FINE_STEPS if self.is_near else ROUGH_STEPS
        factor, self.matrix, (_, self._dual, weights) = self._ascend(lagrangian, steps)
        self.iterate = replace(self.iterate, factor=factor, weights=weights * self._unit / self._lengths)
        self.estimate = self._in_units(np.vdot(self._dual, self.matrix))

    def steer(self, excess: float) -> None:
        """Set the penalty, given by how much the estimate is still too large.

        A large penalty brings the estimate down, and a small one lets the bound follow it.
        """
        self.is_near = excess < 0
        if not self.is_near and self.bound() - self.estimate < LAG * excess:
            self.penalty = min(self.penalty * STIFFENING, MOST_PENALTY)
        else:
            self.penalty = max(self.penalty * EASING, PENALTY)

    def settle(self) -> None:
        """Let the bound catch up with the estimate, at the end of a solve that has not converged."""
        self.is_near, self.penalty = True, PENALTY / 3
        self.advance()

    def _in_units(self, value: Any) -> float:
        return float(self._constant + self._unit * value)

    def _adjoint(self, weights: Array) -> Array:
        half = (self._columns @ (weights / 2)).reshape(self.cost.shape)
        return np.asarray(half + half.T)

    def _ascend(self, function: Callable[[Array], Any], steps: int) -> tuple[Array, Array, Any]:
        """The function of Y gives its value and its gradient first. Return V, Y and its result there."""

        def negated(point: Array) -> tuple[float, Array, tuple[Array, Array, Any]]:
            rows = point.reshape(factor.shape)
            inverse = 1 / np.sqrt(np.vecdot(rows, rows))[:, None]
            rows = rows * inverse
            matrix = rows[:, :-1] @ rows[:, :-1].T
            found = function(matrix)
            gradient = found[1] @ rows
            gradient[:, -1] = 0.0
            gradient -= np.vecdot(gradient, rows)[:, None] * rows
            gradient *= -2 * inverse
            return -found[0], gradient.ravel(), (rows, matrix, found)

        factor = self.iterate.factor.copy()
        factor[:, -1] = self._is_short * np.maximum(abs(factor[:, -1]), LEAST_SLACK)
        self.steps += steps
        return _minimised(negated, factor.ravel(), steps, 1 / (len(factor) + 5 * self.penalty))

    def separate(self, most_vertices: int, *, through_constant: bool = False) -> None:
        """Bring in the rows that the last iterate violates most."""
        order, old = self.cube.order, self.iterate
        found, self.violation = separation.triangles(
            self.matrix, NEW_TRIANGLES * order, through_constant=through_constant
        )
        cuts, in_use = [found], old.cuts[old.weights[len(old.products) :] > 0]
        for size in range(5, min(most_vertices, order) + 1, 2) if self.violation < TRIANGLES_FIRST else ():
            seeds = self._rng.permutation(in_use[np.count_nonzero(in_use, axis=1) == size - 2])
            cuts.append(separation.grown(self.matrix, seeds[: SEEDS * order], size, NEW_LARGER * order))
        self._use(self._violated_products(), np.vstack(cuts))

    def _violated_products(self) -> Array:
        """Each constraint offers itself and its worst product; an equality, all its products."""
        quadratics, order = self.cube.quadratics, self.cube.order
        if not len(quadratics.is_equality):
            return self.iterate.products
        sizes = abs(self._constraints).max(axis=1).toarray().ravel() + np.finfo(float).tiny
        plain = self._constraints @ self.matrix.ravel() / sizes
        moved = self._constraints[:, :order] @ self.matrix * (quadratics.is_linear / sizes)[:, None]
        slacks = np.where(quadratics.is_equality[:, None], 0.0, plain[:, None]) - abs(moved)
        slacks[~quadratics.is_linear] = 0.0
        slacks[:, 0] = np.where(quadratics.is_equality, -abs(plain), plain) * order
        is_worst = slacks <= slacks[:, 1:].min(axis=1, initial=0.0)[:, None]
        row, col = np.nonzero(
            (slacks < 0) & (is_worst | quadratics.is_equality[:, None] | (np.arange(order) == 0))
        )
        chosen = np.argsort(slacks[row, col])[: NEW_PRODUCTS * order]
        row, col = row[chosen], col[chosen]
        signs = np.where((moved[row, col] > 0) & ~quadratics.is_equality[row], -1, 1)
        return np.column_stack([row, signs * (col + 1) * (col > 0)])

    def bound(self) -> float:
        """Return about what the multipliers prove as they are."""
        return self._in_units(self._diagonal(self._dual, self.matrix).sum())

    def _diagonal(self, dual: Array, matrix: Array) -> Array:
        diagonal = np.vecdot(dual, matrix)
        diagonal[self._is_short] = diagonal[self._is_short].clip(min=0.0)
        return np.asarray(diagonal + max(np.linalg.eigvalsh(dual - np.diag(diagonal))[-1], 0.0))

    def witness(self, *, polished: bool = False, has_objective: bool = True) -> Arrays:
        """If `polished`, the diagonal is made about the best for the other multipliers."""
        short = self.iterate.weights.astype(np.float32)
        weights = (
            short if np.allclose(short, self.iterate.weights, rtol=1e-7, atol=0) else self.iterate.weights
        )
        dual = self._adjoint(weights * self._lengths / self._unit) + self.cost * has_objective
        diagonal = self._diagonal(dual, self.matrix)
        if polished:
            matrix = self._ascend(lambda at: (np.vdot(dual, at), dual), FINE_STEPS)[1]
            diagonal = min(diagonal, self._diagonal(dual, matrix), key=np.sum)
        size = np.linalg.norm(dual) + np.abs(diagonal).sum() + np.abs(self._multipliers).sum()
        constant = self._constant * has_objective
        diagonal = self._unit * (diagonal + ROOM * len(dual) * size) + ROOM * abs(constant) * 16
        diagonal[0] += constant
        own, cut_weights = np.split(weights, [len(self.iterate.products)])
        products, cuts = self.iterate.products[own != 0], self.iterate.cuts[cut_weights != 0]
        return {
            "rows": products[:, 0].astype(np.int32),
            "sides": products[:, 1].astype(np.int16),
            "weights": own[own != 0],
            "cuts": cuts[:, cuts.any(axis=0)].astype(np.int8 if len(dual) < 127 else np.int16),
            "cut_weights": cut_weights[cut_weights != 0],
            "diagonal": diagonal,
        }

    def inside(self) -> tuple[Arrays, float]:
        """Shrink Y until it satisfies the cuts just sought. Return its witness, and about its gain."""
        factor = self.iterate.factor[:, :-1] * math.sqrt(1 / (1 + self.violation + 1e-6))
        whole = np.trunc(factor * FACTOR_UNIT).astype(np.int32)
        matrix = factor @ factor.T
        matrix[self.cube.is_unit, self.cube.is_unit] = 1.0
        return {"factor": whole}, self._in_units(np.vdot(self.cost, matrix))

    def moments(self) -> CliqueMoments:
        embedding = self.cube.embedding.mid
        whole = embedding @ (embedding @ self.matrix).T
        return CliqueMoments(whole[0, 1:], [(np.arange(len(whole) - 1), whole[1:, 1:])])


def _minimised(
    function: Callable[[Array], tuple[float, Array, R]], point: Array, steps: int, length: float
) -> R:
    """L-BFGS. The function gives a value, a gradient and a result, of which the last is returned.

    SciPy's takes longer for a step than the function does.
    """
    from scipy.linalg.blas import daxpy, ddot

    value, gradient, result = function(point)
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for _ in range(steps):
        direction, shares = gradient.copy(), []
        for move, change, curvature in reversed(pairs):
            shares.append(ddot(move, direction) / curvature)
            daxpy(change, direction, a=-shares[-1])
        direction *= length
        for (move, change, curvature), share in zip(pairs, reversed(shares), strict=True):
            daxpy(move, direction, a=share - ddot(change, direction) / curvature)
        for _ in range(10):
            trial = function(point - direction)
            if trial[0] <= value - 1e-4 * ddot(direction, gradient):
                break
            direction *= 0.3
        else:
            break
        change = trial[1] - gradient
        if (curvature := -ddot(direction, change)) > 1e-200:
            pairs.append((-direction, change, curvature))
            length = curvature / ddot(change, change)
        point, (value, gradient, result) = point - direction, trial
    return result
