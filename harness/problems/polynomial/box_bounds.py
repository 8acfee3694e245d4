"""Bounds on a linear or a quadratic problem within a box, from multipliers alone and with no lifting.

Each is a bound on the gain, the objective as it is maximised. With no objective, a negative one shows that
nothing is feasible.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.cones import Limits
from harness.polynomial.polynomials import PAD, Polynomials, padded
from harness.polynomial.problem import PolynomialProblem
from harness.polynomial.rungs import are_concave
from harness.problems.polynomial.boxes import Box
from harness.problems.statement import shaped

FACTOR_UNIT = 2**24  # the entries of a relaxed point's factor are whole multiples of its inverse
MOST_RANK = 2**12  # of that factor, so that the products of its rows fit in 64 bits


class Quadratics:
    """The gain, and the constraints of degree at most 2, as rows on the entries of (1, x)(1, x)'."""

    def __init__(self, problem: PolynomialProblem, exactly: Callable[[], PolynomialProblem]) -> None:
        if problem.objective.degree > 2:
            raise UnprovedError("the objective is not quadratic")
        parts = [part[part.degrees <= 2] for part in (problem.equalities, problem.inequalities)]
        constraints, self.order = Polynomials.stacked(parts), problem.variables + 1
        self._exactly = exactly
        self.gain = self._rows(problem.gain)
        self.constraints, self.is_linear = self._rows(constraints), constraints.degrees <= 1
        self.is_equality = np.arange(constraints.size) < parts[0].size

    def _rows(self, polynomials: Polynomials) -> SparseBall:
        """A linear polynomial is on the first row of the matrix alone."""
        terms = polynomials.coefficients
        left, right = (padded(polynomials.monomials, 2)[terms.col] - PAD).T
        return replace(terms, col=left * self.order + right, shape=(polynomials.size, self.order**2))

    @cached_property
    def is_concave(self) -> bool:
        return are_concave(self._exactly().gain.pruned())

    def tangent(self, point: Array) -> SparseBall:
        """Return the row of the gain's tangent, which is nowhere below it: x y becomes a y + x b - a b."""
        if not self.is_concave:
            raise UnprovedError("the objective is not shown to be convex")
        gain, at = self.gain, np.append(1.0, point)
        left, right = np.divmod(gain.col, self.order)
        values = gain.values * at[left], gain.values * at[right], gain.values * -at[left] * at[right]
        col = np.concatenate([right, left, np.zeros_like(left)])
        return SparseBall(np.zeros_like(col), col, gain.values.concatenate(values), gain.shape)

    def multipliers(self, witness: Arrays) -> tuple[Array, Array]:
        """Return the numbers of some constraints, and their weights."""
        rows = _whole(witness, "rows", 0, len(self.is_equality))
        weights = shaped(witness, "weights", rows.size).astype(float)
        if rows.ndim != 1 or (weights[~self.is_equality[rows]] < 0).any():
            raise UnprovedError("the multiplier of an inequality is negative")
        return rows, weights


def linear_bound(quadratics: Quadratics, box: Box, witness: Arrays, *, has_objective: bool = True) -> Ball:
    """The gain or its tangent at `point`, plus the weighted constraints, is greatest at a corner."""
    rows, weights = quadratics.multipliers(witness)
    weight_of = np.zeros(len(quadratics.is_equality))
    weight_of[rows] = weights
    terms = quadratics.constraints.where(weight_of[quadratics.constraints.row] != 0)
    terms = replace(terms, values=terms.values * weight_of[terms.row])
    if has_objective and "point" in witness:
        terms = SparseBall.stacked([terms, quadratics.tangent(shaped(witness, "point", len(box.lower)))])
    elif has_objective:
        terms = SparseBall.stacked([terms, quadratics.gain])
    if (terms.col >= quadratics.order).any():
        raise UnprovedError("the Lagrangian is not linear")
    total = terms.values.accumulate(terms.col, quadratics.order)
    limits = Limits.between(box.lower, box.upper, type(terms.values))
    if not (box.is_finite.all() or limits.polar().holds(total[1:], np.zeros(limits.size, int))):
        raise UnprovedError("a reduced cost presses on a bound that the variable lacks")
    return total[0] + limits.support(total[1:], {})


@dataclass(frozen=True, eq=False)
class Cube:
    """A box in the variables u of [-1, 1], one for each x that is `free`. Rows are on Y = (1, u)(1, u)'.

    A *vertex* j + 1 stands for entry j of (1, u), its negative for minus that entry, and 0 for none.
    """

    quadratics: Quadratics
    box: Box
    is_binary: Array

    def __post_init__(self) -> None:
        if not self.box.is_finite.all():
            raise UnprovedError("a variable has no bound")

    @cached_property
    def free(self) -> Array:
        return np.flatnonzero(self.box.lower < self.box.upper)

    @property
    def order(self) -> int:
        return len(self.free) + 1

    @property
    def ball(self) -> type[Ball]:
        return type(self.quadratics.gain.values)

    @property
    def is_unit(self) -> Array:
        """Mark the entries of Y's diagonal that are 1. The others are at most 1."""
        return np.append(True, self.is_binary[self.free])

    @cached_property
    def embedding(self) -> SparseBall:
        """The E with (1, x) = E (1, u)."""
        lower, upper = self.ball.exact(self.box.lower), self.ball.exact(self.box.upper)
        values = self.ball.concatenate(
            [np.ones(1), (lower + upper) * 0.5, ((upper - lower) * 0.5)[self.free]]
        )
        row = np.append(np.arange(self.quadratics.order), self.free + 1)
        col = np.append(np.zeros(self.quadratics.order, np.intp), np.arange(1, self.order))
        entries = SparseBall(row, col, values, (self.quadratics.order, self.order))
        return entries.where(np.concatenate([[True], self.box.lower != -self.box.upper, self.free >= 0]))

    def _on_cube(self, rows: SparseBall) -> SparseBall:
        """Turn rows on (1, x)(1, x)' into rows on Y, one factor at a time."""
        (count, _), whole, order = rows.shape, self.quadratics.order, self.order
        left, right = np.divmod(rows.col, whole)
        half = SparseBall(rows.row * whole + left, right, rows.values, (count * whole, whole))
        half = half.times(self.embedding).summed()
        row, left = np.divmod(half.row, whole)
        full = SparseBall(row * order + half.col, left, half.values, (count * order, whole))
        full = full.times(self.embedding)
        row, right = np.divmod(full.row, order)
        return SparseBall(row, full.col * order + right, full.values, (count, order**2))

    @cached_property
    def gain(self) -> SparseBall:
        return self._on_cube(self.quadratics.gain)

    @cached_property
    def constraints(self) -> SparseBall:
        return self._on_cube(self.quadratics.constraints)

    def products(self, rows: Array, vertices: Array) -> SparseBall:
        """Return inequalities times 1 + z and equalities times z, for the number z of a vertex, if any."""
        if not self.quadratics.is_linear[rows[vertices != 0]].all():
            raise UnprovedError("only a linear constraint has products")
        count, height = len(rows), self.constraints.shape[0]
        chosen = SparseBall(np.arange(count), rows, self.ball.exact(np.ones(count)), (count, height))
        plain = chosen.times(self.constraints)
        moved = plain.where(vertices[plain.row] != 0)
        own = vertices[moved.row]
        moved = replace(
            moved, col=moved.col + (abs(own) - 1) * self.order, values=moved.values * np.sign(own)
        )
        return plain.where(~((vertices != 0) & self.quadratics.is_equality[rows])[plain.row]) + moved

    def cliques(self, vertices: Array) -> SparseBall:
        """For k numbers in [-1, 1] and k odd, the products of their pairs add up to at least (1 - k) / 2.

        The sum is linear in each number, and at a corner it is (s^2 - k) / 2 for an odd s.
        """
        sizes, (first, second) = np.count_nonzero(vertices, axis=1), np.triu_indices(vertices.shape[1], 1)
        if not (sizes % 2).all():
            raise UnprovedError("a cut has an even number of vertices")
        row, pair = np.nonzero((vertices[:, first] != 0) & (vertices[:, second] != 0))
        left, right = vertices[row, first[pair]], vertices[row, second[pair]]
        return SparseBall(
            np.append(row, np.arange(len(sizes))),
            np.append((abs(left) - 1) * self.order + abs(right) - 1, np.zeros_like(sizes)),
            self.ball.exact(np.append(np.sign(left * right), sizes // 2).astype(float)),
            (len(sizes), self.order**2),
        )

    def bound(self, witness: Arrays, *, has_objective: bool = True) -> Ball:
        """The gain plus the weighted rows is <M, Y>, which is at most sum d if diag(d) - M >= 0."""
        rows, weights = self.quadratics.multipliers(witness)
        sides, cuts = (_whole(witness, name, -self.order, self.order + 1) for name in ("sides", "cuts"))
        if sides.shape != rows.shape or cuts.ndim != 2:
            raise UnprovedError("the cuts are misshapen")
        cut_weights = shaped(witness, "cut_weights", len(cuts)).astype(float)
        diagonal = shaped(witness, "diagonal", self.order).astype(float)
        if (cut_weights < 0).any() or (diagonal[~self.is_unit] < 0).any():
            raise UnprovedError("the multiplier of an inequality is negative")
        parts = [(self.products(rows, sides), weights), (self.cliques(cuts), cut_weights)]
        terms = [replace(part, values=part.values * own[part.row]) for part, own in parts]
        total = SparseBall.stacked([*terms, self.gain] if has_objective else terms)
        matrix = total.values.accumulate(total.col, self.order**2).reshape(self.order, self.order)
        if not (matrix - np.diag(diagonal)).is_below(0.0):
            raise UnprovedError("the Lagrangian's matrix is not shown to be semidefinite")
        return self.ball.exact(diagonal).sum()

    def relaxed(self, witness: Arrays, *, has_cuts: bool) -> Ball:
        """Return the gain at VV', with its first entry and those of binary variables raised to 1.

        It must satisfy the triangle inequalities through the constant, which are the products of two bounds,
        or all of them. Each has a pair with a positive sign. The arithmetic is in whole numbers.
        """
        factor, one = _whole(witness, "factor", -FACTOR_UNIT, FACTOR_UNIT + 1), FACTOR_UNIT**2
        if factor.ndim != 2 or len(factor) != self.order or factor.shape[1] > MOST_RANK:
            raise UnprovedError("the factor does not fit the problem")
        matrix = factor @ factor.T
        if (matrix.diagonal() > one).any():
            raise UnprovedError("a second moment is beyond the box")
        matrix[self.is_unit, self.is_unit] = one
        for row in matrix if has_cuts else matrix[:1]:
            sums, differences = abs(row[:, None] + row), abs(row[:, None] - row)
            if (one + matrix < sums).any() or (one - matrix < differences).any():
                raise UnprovedError("the point violates a cut")
        return (self.gain @ self.ball.exact(matrix.ravel() / one))[0]


def _whole(witness: Arrays, name: str, least: int, beyond: int) -> Array:
    values = witness[name]
    if (
        values.dtype.kind != "i"
        or ((values := values.astype(np.int64)) < least).any()
        or (values >= beyond).any()
    ):
        raise UnprovedError(f"`{name}` must be whole numbers from {least} to {beyond - 1}")
    return values
