"""Units in which a program's entries are about 1, so that no result depends on the units it came in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.approximate import Stack
from harness.forms.cones import Cone, Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.solution import Solution

SWEEPS = 6
WIDEST_EXPONENT = 300
LEAST_OPTIMUM = 2.0**-20  # a smaller share of the objective's terms may be an optimum of zero
MILD = 2.0**9  # solvers equilibrate this much well enough themselves


@dataclass(frozen=True, eq=False)
class Units:
    """A scaled value times its unit is the program's own. All are powers of two.

    `rows` has the terms' rows, with one unit for all the rows of a curved cone.
    """

    variables: Array
    rows: Array
    objective: float

    @classmethod
    def of(cls, program: VectorProgram) -> Self:
        """Equilibrate the matrix by Ruiz's method, and then make the limits and the cost about 1."""
        stack = Stack(program.terms, program.domain)
        size, count = program.domain.size, len(stack.shift) - program.domain.size
        entries = abs(stack.matrix[:count]).tocoo()
        variables, rows = np.ones(size), np.ones(len(stack.shift))
        for _ in range(SWEEPS):
            scaled = entries.data * variables[entries.col] / rows[entries.row]
            of_rows = stack.per_cone(_largest(entries.row, scaled, len(rows)))
            of_columns = _largest(entries.col, scaled, size)
            rows *= np.sqrt(np.where(of_rows > 0, of_rows, 1.0))
            variables /= np.sqrt(np.where(of_columns > 0, of_columns, 1.0))
        rows[count:] = variables
        lower, upper = (np.abs(end - stack.shift) for end in stack.ends)
        limits = np.where(stack.is_linear, np.minimum(lower, upper), np.abs(stack.shift)) / rows
        length = (
            _typical(limits[:count]) or _typical(limits) or _typical(np.maximum(lower, upper) / rows) or 1.0
        )
        unscaled = cls(_power_of_two(variables * length), _power_of_two(rows[:count] * length), 1.0)
        return unscaled.with_objective(program)

    def with_objective(self, program: VectorProgram) -> Self:
        sizes = np.abs(program.cost.mid) * self.variables
        if program.hessian is not None:
            sizes = np.maximum(sizes, np.abs(program.hessian.mid.diagonal()) * self.variables**2)
        return replace(self, objective=float(_power_of_two(np.array(sizes.max() or 1.0))))

    def around(self, program: VectorProgram, point: Array, value: float) -> Self:
        """Return units in which a point is of size 1, and the objective's `value` there is at least 1."""
        length = float(_power_of_two(np.abs(point / self.variables).max()))
        moved = type(self)(self.variables * length, self.rows * length, 1.0).with_objective(program)
        objective = np.clip(value, moved.objective * LEAST_OPTIMUM, moved.objective)
        return replace(moved, objective=float(_power_of_two(objective)))

    def if_needed(self) -> Self:
        """Return units of 1 where the program's own will do."""
        every = np.concatenate([self.variables, self.rows, [self.objective]])
        if every.max() > MILD or every.min() < 1 / MILD:
            return self
        return type(self)(np.ones(len(self.variables)), np.ones(len(self.rows)), 1.0)

    @property
    def is_one(self) -> bool:
        return bool(self.objective == 1 and (self.variables == 1).all() and (self.rows == 1).all())

    def scaled(self, program: VectorProgram) -> VectorProgram:
        if self.is_one:
            return program
        ball, terms, start = type(program.cost), [], 0
        for term in program.terms:
            units = self.rows[start : (start := start + term.cone.size)]
            matrix = _scaled_matrix(term.matrix, 1 / units, self.variables)
            terms.append(Constraint(matrix, _over(term.shift, units), _scaled_cone(term.cone, units)))
        hessian = program.hessian and _scaled_matrix(
            program.hessian, self.variables / self.objective, self.variables
        )
        cost = ball.exact(program.cost.mid * self.variables / self.objective)
        domain = _scaled_limits(program.domain, self.variables)
        return ConicProgram(cost, domain, tuple(terms), program.constant / self.objective, hessian)

    def unscaled(self, solution: Solution) -> Solution:
        """Return a solution of the scaled program in the original units."""
        units, multipliers = np.concatenate([self.rows, self.variables]), []
        for each in solution.multipliers:
            multipliers.append(each * self.objective / units[: len(each)])
            units = units[len(each) :]
        point, ray = (
            None if each is None else each * self.variables for each in (solution.point, solution.ray)
        )
        value = solution.value and solution.value * self.objective
        return replace(solution, point=point, multipliers=tuple(multipliers), value=value, ray=ray)


def _largest(index: Array, values: Array, size: int) -> Array:
    largest = np.zeros(size)
    np.maximum.at(largest, index, values)
    return largest


def _typical(sizes: Array) -> float:
    """Return the median of those that are neither zero nor infinite; 0 if there are none."""
    telling = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(telling)) if len(telling) else 0.0


def _power_of_two(values: Array) -> Array:
    return np.asarray(np.exp2(np.round(np.log2(values)).clip(-WIDEST_EXPONENT, WIDEST_EXPONENT)))


def _over(values: Ball, units: Array) -> Ball:
    return values.exact(values.mid / units)


def _scaled_matrix(matrix: SparseBall, left: Array, right: Array) -> SparseBall:
    return replace(
        matrix, values=matrix.values.exact(matrix.values.mid * left[matrix.row] * right[matrix.col])
    )


def _scaled_limits(limits: Limits, units: Array) -> Limits:
    return replace(limits, lower=_over(limits.lower, units), upper=_over(limits.upper, units))


def _scaled_cone(cone: Limits | Cone, units: Array) -> Limits | Cone:
    return _scaled_limits(cone, units) if isinstance(cone, Limits) else cone
