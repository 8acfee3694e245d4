"""Units in which a program's entries are about 1, so that no result depends on the units it came in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from harness.arithmetic.ball import Ball
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.approximate import Stack
from harness.forms.cones import Cone, Constraint, Limits, PositiveSemidefinite, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.solution import Kernels, Solution

SWEEPS = 6
BOUND_WEIGHT = 1e-4  # a variable's own limits are often loose: they decide only what the rows leave open
USUAL_SPREAD = 4.0  # binary digits; an entry further from the fit counts for less
REFITS, FIT_STEPS = 2, 200
WIDEST_EXPONENT = 1000
LEAST_OPTIMUM = 2.0**-20  # a smaller share of the objective's terms may be an optimum of zero
MILD = 2.0**9  # solvers equilibrate this much well enough themselves
EVEN = 2.0**16  # the diagonal entries of semidefinite matrices may differ this much in size


@dataclass(frozen=True, eq=False)
class Units:
    """A scaled value times its unit is the program's own. Those of values are powers of two.

    `rows` has the terms' rows, with one unit for all the rows of a curved cone. Only in a semidefinite matrix
    can they differ: there an entry's unit is the product of those of its two `lines`.
    """

    variables: Array
    rows: Array
    objective: float
    lines: Array

    @classmethod
    @np.errstate(over="ignore")  # an infinite unit is clipped
    def of(cls, program: VectorProgram) -> Self:
        """Where the program's own units are far off, start from a fit that does not depend on them."""
        stack = Stack(program.terms, program.domain)
        own = cls._equilibrated(program, stack, *np.ones((2, len(stack.shift))))
        if own._is_mild and not has_uneven_lines(program):
            return own
        return cls._equilibrated(program, stack, *_by_cones(stack, _fitted(program, stack)))

    @classmethod
    def ones(cls, program: VectorProgram) -> Self:
        cones = [term.cone for term in program.terms]
        lines = sum(len(cone.first_lines) for cone in cones if isinstance(cone, PositiveSemidefinite))
        return cls(np.ones(program.domain.size), np.ones(sum(c.size for c in cones)), 1.0, np.ones(lines))

    @classmethod
    def _equilibrated(cls, program: VectorProgram, stack: Stack, rows: Array, within: Array) -> Self:
        """Equilibrate the matrix by Ruiz's method, and then make the limits and the cost about 1.

        A row's unit is that of its cone in `rows`, times its own factor in `within`, which stays as it is.
        """
        size, count = program.domain.size, len(stack.shift) - program.domain.size
        entries, variables = abs(stack.matrix[:count]).tocoo(), rows[count:].copy()
        for _ in range(SWEEPS):
            scaled = entries.data * variables[entries.col] / (rows * within)[entries.row]
            of_rows = stack.per_cone(_largest(entries.row, scaled, len(rows)))
            of_columns = _largest(entries.col, scaled, size)
            rows *= np.sqrt(np.where(of_rows > 0, of_rows, 1.0))
            variables /= np.sqrt(np.where(of_columns > 0, of_columns, 1.0))
        rows[count:] = variables
        nearer, farther = (sizes / rows / within for sizes in _limit_sizes(stack))
        length = _typical(nearer[:count]) or _typical(nearer) or _typical(farther) or 1.0
        rows = _power_of_two(rows * length) * within
        diagonals = [rows[span][cone.on_diagonal] for cone, span in _semidefinite(stack)]
        lines = np.sqrt(np.concatenate([np.zeros(0), *diagonals]))
        return cls(rows[count:], rows[:count], 1.0, lines).with_objective(program)

    def with_objective(self, program: VectorProgram) -> Self:
        sizes = np.abs(program.cost.mid) * self.variables
        if program.hessian is not None:
            sizes = np.maximum(sizes, np.abs(program.hessian.mid.diagonal()) * self.variables**2)
        return replace(self, objective=float(_power_of_two(np.array(sizes.max() or 1.0))))

    def around(self, program: VectorProgram, point: Array, value: float) -> Self:
        """Return units in which a point is of size 1, and the objective's `value` there is at least 1."""
        length = float(_power_of_two(np.abs(point / self.variables).max()))
        moved = type(self)(self.variables * length, self.rows * length, 1.0, self.lines * length**0.5)
        moved = moved.with_objective(program)
        objective = np.clip(value, moved.objective * LEAST_OPTIMUM, moved.objective)
        return replace(moved, objective=float(_power_of_two(objective)))

    def if_needed(self) -> Self:
        """Return units of 1 if the program's own are near enough to these."""
        variables, rows, lines = map(np.ones_like, (self.variables, self.rows, self.lines))
        return type(self)(variables, rows, 1.0, lines) if self._is_mild else self

    @property
    def _is_mild(self) -> bool:
        every = np.concatenate([self.variables, self.rows, [self.objective]])
        return bool(every.min() >= 1 / MILD and every.max() <= MILD)

    @property
    def is_one(self) -> bool:
        return bool(self.objective == 1 and (self.variables == 1).all() and (self.rows == 1).all())

    @np.errstate(over="ignore")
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

    @np.errstate(over="ignore")
    def unscaled(self, solution: Solution) -> Solution:
        """Return a solution of the scaled program in the original units."""
        if self.is_one:
            return solution
        units, multipliers = np.concatenate([self.rows, self.variables]), []
        for each in solution.multipliers:
            multipliers.append(each * self.objective / units[: len(each)])
            units = units[len(each) :]
        point, ray = (
            None if each is None else each * self.variables for each in (solution.point, solution.ray)
        )
        value = solution.value and solution.value * self.objective
        primal, dual = solution.kernels.primal, solution.kernels.dual
        kernels = Kernels(
            None if primal is None else primal / self.lines, None if dual is None else dual * self.lines
        )
        solution = replace(
            solution, point=point, multipliers=tuple(multipliers), value=value, ray=ray, kernels=kernels
        )
        if (scaled := solution.iterates) is None:
            return solution
        return replace(solution, iterates=lambda: map(self.unscaled, scaled()))


def has_uneven_lines(program: VectorProgram) -> bool:
    """Return whether the lines of the semidefinite matrices and the linear rows differ much in size."""
    if not any(isinstance(term.cone, PositiveSemidefinite) for term in program.terms):
        return False
    parts = []
    for term in program.terms:
        sizes = np.abs(term.shift.mid)
        np.maximum.at(sizes, term.matrix.row, np.abs(term.matrix.values.mid))
        parts.append(sizes[term.cone.on_diagonal] if isinstance(term.cone, PositiveSemidefinite) else sizes)
    sizes = np.concatenate(parts)
    return bool(sizes.max(initial=0.0) / EVEN > sizes.min(where=sizes > 0, initial=np.inf))


def _semidefinite(stack: Stack) -> list[tuple[PositiveSemidefinite, slice]]:
    return [(cone, span) for cone, span in stack.curved if isinstance(cone, PositiveSemidefinite)]


def _limit_sizes(stack: Stack) -> tuple[Array, Array]:
    """Return for each row the magnitudes of its nearer and its farther limit, or of its shift."""
    ends = np.abs(np.array(stack.ends) - stack.shift)
    return np.where(stack.is_linear, ends.min(axis=0), np.abs(stack.shift)), ends.max(axis=0)


def _fitted(program: VectorProgram, stack: Stack) -> Array:
    """Fit the logarithms of the units of the stack's rows to those of all entries, by robust least squares.

    An entry's own unit is that of its row or of the objective, over those of up to two variables. So changing
    a unit shifts the fit by exactly that much. A row has the mean of two `owners`, which differ only off the
    diagonal of a semidefinite matrix.
    """
    objective = len(stack.shift)
    count, owners = objective - program.domain.size, np.tile(stack.per_cone(np.arange(objective)), (2, 1))
    for cone, span in _semidefinite(stack):
        owners[:, span] = span.start + np.flatnonzero(cone.on_diagonal)[np.array(cone.lines)]
    entries, limits = stack.matrix[:count].tocoo(), _limit_sizes(stack)[0]
    squares = np.zeros(0) if program.hessian is None else program.hessian.mid.diagonal()
    sizes = np.abs(np.concatenate([entries.data, program.cost.mid, squares, limits]))
    over = np.hstack(
        [owners[:, entries.row], np.full((2, program.domain.size + len(squares)), objective), owners]
    )
    under = count + np.concatenate([entries.col, np.arange(program.domain.size), np.arange(len(squares))])
    powers = np.repeat([1.0, 2.0], [len(under) - len(squares), len(squares)])
    places = np.append(np.indices(over.shape)[1], np.arange(len(under))), np.append(over, under)
    design = sparse.csr_array(
        (np.append(np.full(over.size, 0.5), -powers), places), (len(sizes), objective + 1)
    )
    usable = np.isfinite(sizes) & (sizes > 0)
    weights = np.repeat([1.0, BOUND_WEIGHT], [len(sizes) - program.domain.size, program.domain.size])[usable]
    design, targets, trust = design[usable], np.log2(sizes[usable]), weights
    fit = np.zeros(objective + 1)
    for _ in range(1 + REFITS):
        weighted = (design.T * trust).tocsr()
        normal = weighted @ design
        jacobi = sparse.diags_array(1 / np.where(normal.diagonal() > 0, normal.diagonal(), 1.0))
        fit = sparse.linalg.cg(
            normal,
            weighted @ targets,
            fit,
            rtol=0.0,
            atol=1e-3 * trust.min(initial=1.0),
            maxiter=FIT_STEPS,
            M=jacobi,
        )[0]
        trust = weights / np.maximum(1.0, np.abs(design @ fit - targets) / USUAL_SPREAD) ** 2
    return np.asarray(fit[owners].mean(axis=0).clip(-WIDEST_EXPONENT, WIDEST_EXPONENT))


def _by_cones(stack: Stack, exponents: Array) -> tuple[Array, Array]:
    """Split the rows' units into one for each cone, and a congruence by powers of two where it is uneven."""
    shared, within = exponents.copy(), np.zeros(len(exponents))
    for cone, span in _semidefinite(stack):
        own, owners = exponents[span][cone.on_diagonal], cone.owners[cone.on_diagonal]
        means = np.bincount(owners, own) / cone.orders
        is_uneven = _largest(owners, np.abs(own - means[owners]), len(means)) > np.log2(EVEN) / 2
        halves = np.round((own - means[owners]) / 2) * is_uneven[owners]
        shared[span], within[span] = means[cone.owners], halves[cone.lines[0]] + halves[cone.lines[1]]
    return np.exp2(shared), np.exp2(within)


def _largest(index: Array, values: Array, size: int) -> Array:
    largest = np.zeros(size)
    np.maximum.at(largest, index, values)
    return largest


def _typical(sizes: Array) -> float:
    """Return the median of those that are neither zero nor infinite; 0 if there are none."""
    usable = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(usable)) if len(usable) else 0.0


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
