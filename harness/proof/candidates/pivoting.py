"""The active-set method in rational numbers, from any start. For an LP it is the simplex method.

The constraints are the rows and then the variables. Each has a value v and a multiplier y, with

    v = (Ax, x)   and   cost - Hx - A'y_rows - y_variables = 0.

At an optimum every pair (v, y) lies on a staircase: y <= 0 at the lower limit, y = 0 between the limits, and
y >= 0 at the upper. A constraint is `held` if its v is given, and loose if its y is; the equations give the
rest. A held value need not be at a limit, nor a given multiplier zero, so an interior-point method's
solution is as good a start as a vertex.

A pair that is off its staircase is moved onto it, and any constraint that blocks the way changes sides. The
first phase keeps the multipliers' signs, and makes the point feasible: the dual method. The second keeps
the point feasible, and mends the signs: the primal method.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
from flint import fmpq

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.elimination import Rows
from harness.arithmetic.exact import ZERO, ExactBall
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.cones import Limits, VectorProgram
from harness.proof.candidates.factorisation import Budget, Factorisation, Vector, operation_cost

ABSENT = np.array(None)
MOST_STALLS = 20  # steps of length zero before Bland's rule, which is slow but cannot cycle


@dataclass(frozen=True, eq=False)
class Polyhedral:
    """A program with limits alone. `kkt` is the symmetric matrix that sends (y_rows, x) to (Ax, Hx + A'y)."""

    kkt: SparseBall
    cost: Array
    limits: Limits
    lower: Array
    upper: Array
    rows: int
    is_linear: bool

    @classmethod
    def of(cls, program: VectorProgram) -> Self:
        cones = [term.cone for term in program.terms if isinstance(term.cone, Limits)]
        if len(cones) < len(program.terms):
            raise UnprovedError("the program is not polyhedral")
        rows, hessian = sum(cone.size for cone in cones), program.hessian
        size = rows + program.domain.size
        empty = np.zeros(0, np.intp)
        blocks, start = [(empty, empty, program.cost[:0])], 0
        for term in program.terms:
            matrix = _tidied(term.matrix)
            row, col = matrix.row + start, matrix.col + rows
            blocks += [(row, col, matrix.values), (col, row, matrix.values)]
            start += term.cone.size
        if hessian is not None:
            hessian = _tidied(hessian)
            blocks.append((hessian.row + rows, hessian.col + rows, hessian.values))
        down, across, values = zip(*blocks, strict=True)
        kkt = SparseBall(
            np.concatenate(down), np.concatenate(across), ExactBall.concatenate(values), (size, size)
        )
        cones.append(program.domain)
        lower = ExactBall.concatenate([cone.lower for cone in cones])
        upper = ExactBall.concatenate([cone.upper for cone in cones])
        shift = ExactBall.concatenate(
            [*(term.shift for term in program.terms), np.zeros(program.domain.size)]
        )
        if not shift.is_zero().all():
            lower, upper = lower - shift, upper - shift
        cost = ExactBall.exact(program.cost)
        if not ExactBall.concatenate([kkt.values, cost, lower, upper]).is_rational().all():
            raise UnprovedError("the program has numbers that are not rational")
        marks = (
            np.concatenate([getattr(cone, name) for cone in cones])
            for name in ("has_lower", "has_upper", "fixed")
        )
        return cls(
            kkt,
            cost.entries,
            Limits(lower, upper, *marks),
            lower.entries,
            upper.entries,
            rows,
            hessian is None,
        )


def _tidied(matrix: SparseBall) -> SparseBall:
    """Return the matrix with each place at most once, and no zeros."""
    places = np.sort(matrix.row.astype(np.int64) * matrix.shape[1] + matrix.col, kind="stable")
    if (places[1:] == places[:-1]).any():
        matrix = matrix.summed()
    return matrix.where(~matrix.values.is_zero())


class Basis:
    """Which constraints are `held`, with the equations in the held rows' y and the loose variables solved.

    For an LP those fall into a basis matrix and its transpose.
    """

    def __init__(self, program: Polyhedral, held: Array, budget: Budget) -> None:
        """Constraints that make the equations singular change sides."""
        self.program, self.held, self._budget = program, held.copy(), budget
        self._is_row = np.arange(len(held)) < program.rows
        while len(dependent := self._factorise()):
            self.held[dependent] ^= True
            if program.is_linear:
                break

    def swap(self, *constraints: int) -> bool:
        """Hold what is loose and loosen what is held, unless the equations would then be singular."""
        self.held[list(constraints)] ^= True
        if is_singular := len(self._factorise()) > 0:
            self.held[list(constraints)] ^= True
        return not is_singular

    def _factorise(self) -> Array:
        """Return the unknowns that depend on others. In a symmetric matrix the rest are then nonsingular."""
        kkt, is_linear = self.program.kkt, self.program.is_linear
        unknown = self.held == self._is_row
        self._budget.spend(8 * np.count_nonzero(unknown) + len(kkt.row) / 10 + 200)
        part = kkt.where((unknown & self._is_row if is_linear else unknown)[kkt.row] & unknown[kkt.col])
        self._factors = Factorisation(_as_rows(part), self._budget)
        unknown[self._factors.rows + self._factors.columns * is_linear] = False
        return np.flatnonzero(unknown)

    def is_vertex(self, values: Array, multipliers: Array) -> bool:
        """Return whether each held value is at a limit, if it has one, and each loose multiplier is 0."""
        limits = self.program.limits
        chosen = self.held & (limits.has_lower | limits.has_upper) & ~limits.fixed
        for has, ends in ((limits.has_lower, self.program.lower), (limits.has_upper, self.program.upper)):
            chosen[chosen] = ~has[chosen] | (values[chosen] != ends[chosen])
        return not (chosen.any() or any(multipliers[~self.held]))

    def vertex(self, values: Array) -> tuple[tuple[Array, fmpq], tuple[Array, fmpq]]:
        """Return an LP's x and the rows' y, each as numerators and their common denominator."""
        rows, zeros = self.program.rows, np.full(len(values), ZERO, dtype=object)
        given, image = (
            np.where(self.held & ~self._is_row, values, ZERO),
            np.append(values[:rows], self.program.cost),
        )
        (primal, first), (dual, second) = self._solved(given, image)
        given = given if first == 1 else given * first
        given[list(primal)], zeros[list(dual)] = list(primal.values()), list(dual.values())
        return (given[rows:], first), (zeros[:rows], second)

    def completed(self, values: Array, multipliers: Array, cost: Array | fmpq) -> tuple[Array, Array]:
        """Return all values and multipliers, from the held values and the loose multipliers."""
        kkt, rows = self.program.kkt, self.program.rows
        unknown = self.held == self._is_row
        solution = np.where(unknown, ZERO, np.concatenate([multipliers[:rows], values[rows:]]))
        image = np.concatenate([values[:rows], cost - multipliers[rows:]])
        for found, denominator in self._solved(solution, image):
            solution[list(found)] = [numerator / denominator for numerator in found.values()]
        image[~unknown] = ExactBall.exact(kkt.rows(~unknown) @ ExactBall(solution)).entries
        return (
            np.concatenate([image[:rows], solution[rows:]]),
            np.concatenate([solution[:rows], cost - image[rows:]]),
        )

    def _solved(self, given: Array, image: Array) -> list[tuple[Vector, fmpq]]:
        """Solve for the unknown entries of a vector, from the others and the same entries of its image."""
        kkt, unknown = self.program.kkt, self.held == self._is_row
        known = kkt.where(unknown[kkt.row] & given.astype(bool)[kkt.col])
        remainder = image.copy()
        np.subtract.at(remainder, known.row, ExactBall.exact(known.values).entries * given[known.col])
        live = unknown & remainder.astype(bool)
        parts = [live & self._is_row, live & ~self._is_row] if self.program.is_linear else [live]
        rights = (
            dict(zip(np.flatnonzero(part).tolist(), remainder[part].tolist(), strict=True)) for part in parts
        )
        solved = [self._factors.solve(right, transposed=bool(side)) for side, right in enumerate(rights)]
        for found, _ in solved:
            bits = max(map(fmpq.height_bits, found.values()), default=0)
            products = len(kkt.row) / len(given) * (0.4 + bits / 3000)
            self._budget.spend(len(found) * (4 * operation_cost(bits) + products) + len(given))
        return solved


class Pivoting:
    """`values` and `multipliers` have an entry for each constraint."""

    def __init__(self, basis: Basis, values: Array, multipliers: Array) -> None:
        """The held values must be within their limits, and the loose multipliers' signs possible."""
        self.program, self.held, self._basis = basis.program, basis.held, basis
        self._lower = np.where(self.program.limits.has_lower, self.program.lower, ABSENT)
        self._upper = np.where(self.program.limits.has_upper, self.program.upper, ABSENT)
        self._stalls = 0
        self.values, self.multipliers = basis.completed(values, multipliers, self.program.cost)

    @property
    def point(self) -> Array:
        return self.values[self.program.rows :]

    def make_feasible(self) -> Array | None:
        """Reach a feasible point, or return the rows' multipliers in a Farkas ray.

        The costs are shifted meanwhile, by just enough to give every multiplier a possible sign.
        """
        if not self._misplaced(~self.held):
            return None
        shifted = list(self._misplaced(self.held))
        shifts, self.multipliers[shifted] = self.multipliers[shifted], ZERO
        while misplaced := self._misplaced(~self.held):
            if (ray := self._move(misplaced, is_primal=False)) is not None:
                return ray[1][: self.program.rows]
        self.multipliers[shifted] += shifts
        return None

    def make_optimal(self) -> Array | None:
        """From a feasible point reach an optimum, or return a ray along which the objective rises."""
        while misplaced := self._misplaced(self.multipliers.astype(bool)):
            if (ray := self._move(misplaced, is_primal=True)) is not None:
                return ray[0][self.program.rows :]
        return None

    def _misplaced(self, among: Array) -> dict[int, fmpq]:
        """Return the pairs that are off their staircase, with how far: positive if v must rise or y fall."""
        found = {}
        columns = (self.values, self.multipliers, self._lower, self._upper)
        for index, value, multiplier, lower, upper in zip(
            np.flatnonzero(among).tolist(), *(column[among].tolist() for column in columns), strict=True
        ):
            if multiplier:
                pressed = upper if multiplier.p > 0 else lower
                if pressed is not None and value == pressed:
                    continue
            if lower is not None and value != lower and value < lower:
                found[index] = lower - value
            elif upper is not None and value != upper and value > upper:
                found[index] = upper - value
            elif multiplier:
                found[index] = multiplier
        return found

    def _move(self, misplaced: dict[int, fmpq], *, is_primal: bool) -> tuple[Array, Array] | None:
        """Bring one pair onto its staircase. Return the changes of v and y if they never get it there."""
        is_stalled = self._stalls > MOST_STALLS
        index = min(misplaced) if is_stalled else max(misplaced, key=lambda key: abs(misplaced[key]))
        sign = 1 if misplaced[index] > 0 else -1
        while True:
            changes = self._direction(index, sign)
            arrival, by_value = self._arrival(index, sign, *changes)
            step, blocker = self._first_block(index, *changes, is_primal=is_primal)
            arrives = arrival is not None and (step is None or arrival <= step)
            if (step := arrival if arrives else step) is None:
                return changes
            self._stalls = 0 if step else self._stalls + 1
            for vector, change in zip((self.values, self.multipliers), changes, strict=True):
                moving = change.astype(bool)
                vector[moving] += change[moving] * step
            if arrives:
                if self.held[index] != by_value and not self._basis.swap(index):
                    raise UnprovedError("the quadratic cost is not convex")
                return None
            can_swap_alone = not self.program.is_linear and self._basis.swap(blocker)
            if not (can_swap_alone or self._basis.swap(blocker, index)):
                raise UnprovedError("the quadratic cost is not convex")

    def _direction(self, index: int, sign: int) -> tuple[Array, Array]:
        """Raise v if it is given, else lower y. By convexity the other of the two does the same, or stays."""
        values, multipliers = np.full((2, len(self.held)), ZERO, dtype=object)
        values[index], multipliers[index] = fmpq(sign), fmpq(-sign)
        return self._basis.completed(values, multipliers, ZERO)

    def _arrival(self, index: int, sign: int, rises: Array, changes: Array) -> tuple[fmpq | None, bool]:
        """Return the step after which the pair is on its staircase, and whether its value ends the way."""
        near, far = (self._lower[index], self._upper[index])[::sign]
        value, multiplier = self.values[index], self.multipliers[index]

        def step_to(distance: fmpq, rate: fmpq) -> fmpq | None:
            return ZERO if sign * distance <= 0 else distance / rate if sign * rate > 0 else None

        to_near = ZERO if near is None else step_to(near - value, rises[index])
        to_far = None if far is None else step_to(far - value, rises[index])
        to_zero = step_to(multiplier, -changes[index])
        by_value = to_zero is None or (to_far is not None and to_far < to_zero)
        if to_near is None or (step := to_far if by_value else to_zero) is None:
            return None, False
        return (to_near, True) if to_near > step else (step, by_value)

    def _first_block(
        self, moved: int, rises: Array, changes: Array, *, is_primal: bool
    ) -> tuple[fmpq | None, int]:
        """The ratio test: return the longest step that the other constraints allow, and which one ends it."""
        rates = rises if is_primal else changes
        steps = {}
        for index in np.flatnonzero(rates.astype(bool)).tolist():
            rate, value, multiplier = rates[index], self.values[index], self.multipliers[index]
            limit = self._upper[index] if rate > 0 else self._lower[index]
            if index == moved:
                continue
            if not is_primal:
                if limit is None or value != limit:
                    steps[index] = -multiplier / rate
            elif multiplier or limit is not None:
                steps[index] = ZERO if multiplier else (limit - value) / rate
        if not steps:
            return None, moved
        least = min(steps.values())
        tied = [index for index, step in steps.items() if step == least]
        return least, tied[0] if self._stalls > MOST_STALLS else max(tied, key=lambda key: abs(rates[key]))


def _as_rows(matrix: SparseBall) -> Rows:
    rows: Rows = defaultdict(dict)
    values = ExactBall.exact(matrix.values).entries.tolist()
    for row, col, value in zip(matrix.row.tolist(), matrix.col.tolist(), values, strict=True):
        rows[row][col] = value
    return dict(rows)
