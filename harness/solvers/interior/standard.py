"""A program in a vector as a standard pair of semidefinite programs, and the way back.

    minimise <C, X> + f'w   with <A_i, X> + (Bw)_i = b_i  and  X >= 0
    maximise b'y            with Z = C - sum y_i A_i >= 0  and  B'y = f

The program is either the second, with y for its variables, or the first, with X for the values of its cones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from harness.arrays import Array
from harness.forms.approximate import Stack
from harness.forms.cones import PositiveSemidefinite, VectorProgram
from harness.solvers.protocol import NotApplicableError


@dataclass(frozen=True, eq=False)
class SymmetricEntries:
    """The symmetric matrix number `owner[e]` has `value[e]` at (row[e], col[e]), on or below its diagonal."""

    owner: Array
    row: Array
    col: Array
    value: Array

    def where(self, kept: Array | slice) -> "SymmetricEntries":
        return SymmetricEntries(self.owner[kept], self.row[kept], self.col[kept], self.value[kept])

    def mirrored(self) -> "SymmetricEntries":
        """Add the entries above the diagonal."""
        off = self.row != self.col
        pairs = (self.owner, self.owner), (self.row, self.col), (self.col, self.row), (self.value, self.value)
        return SymmetricEntries(*(np.concatenate([below, above[off]]) for below, above in pairs))

    def dense(self, order: int) -> Array:
        """Return the one matrix that has these entries."""
        matrix = np.zeros((order, order))
        matrix[self.row, self.col] = matrix[self.col, self.row] = self.value
        return matrix


@dataclass(frozen=True, eq=False)
class Pair:
    """`matrices` are the A_i and `cost` is C, of this `order`; `rhs` is b, `free` B and `free_cost` f."""

    order: int
    matrices: SymmetricEntries
    cost: SymmetricEntries
    rhs: Array
    free: Array
    free_cost: Array


@dataclass(frozen=True, eq=False)
class Point:
    """The variables of a pair, with X and Z as flat arrays."""

    x: Array
    w: Array
    y: Array
    z: Array


class ConeRows:
    """A program's constraints as  s = Mx + shift, where the first entries of s are those of a matrix S >= 0.

    The other entries are zero. Row r is `sign[r]` times row `source[r]` of the stack, less its limit. An
    inequality is a diagonal entry of S.
    """

    def __init__(self, program: VectorProgram) -> None:
        self.stack = stack = Stack(program.terms, program.domain)
        if program.hessian is not None or any(type(c) is not PositiveSemidefinite for c, _ in stack.curved):
            raise NotApplicableError("native takes a linear cost, with linear and semidefinite constraints")
        lower, upper = stack.ends
        fixed = np.flatnonzero(stack.fixed)
        above, below = (np.flatnonzero(np.isfinite(end) & ~stack.fixed) for end in (lower, upper))
        curved = np.flatnonzero(~stack.is_linear)
        self.source = np.concatenate([curved, above, below, fixed])
        self.conic = len(self.source) - len(fixed)
        self.sign = np.ones(len(self.source))
        self.sign[self.conic - len(below) : self.conic] = -1.0
        limits = np.concatenate([np.zeros(len(curved)), lower[above], upper[below], lower[fixed]])
        self.shift = self.sign * (stack.shift[self.source] - limits)
        orders = [cone.orders for cone, _ in stack.curved if isinstance(cone, PositiveSemidefinite)]
        whole = PositiveSemidefinite(np.concatenate([*orders, np.ones(len(above) + len(below), int)]))
        self.order, (self.left, self.right) = int(whole.orders.sum()), whole.lines
        self.orders, self.semidefinite_entries = whole.orders, len(curved)
        self.semidefinite_lines = self.order - len(above) - len(below)
        self.weight = np.ones(len(self.source))  # of an entry in the trace of a product
        self.weight[: self.conic] += self.left != self.right
        self.size, self.cost = program.domain.size, program.cost.mid
        self.row, self.col, self.value = self._entries()

    def _entries(self) -> tuple[Array, Array, Array]:
        """Return the rows, columns and values of M, with each place once and no zeros."""
        stack, (row, col, value) = self.stack, self.stack.entries
        parts = []
        for sign in (1.0, -1.0):
            place = np.full(len(stack.shift), -1)
            own = np.flatnonzero(self.sign == sign)
            place[self.source[own]] = own
            kept = place[row] >= 0
            parts.append((place[row[kept]], col[kept], sign * value[kept]))
        row, col, value = map(np.concatenate, zip(*parts, strict=True))
        places, index = np.unique(row * self.size + col, return_inverse=True)
        value = np.bincount(index, value, len(places))
        return *np.divmod(places[value != 0], self.size), value[value != 0]

    def entries(self, owner: Array, row: Array, value: Array) -> SymmetricEntries:
        return SymmetricEntries(owner, self.left[row], self.right[row], value)

    def multipliers(self, duals: Array) -> tuple[Array, ...]:
        """Return the multipliers of the terms and the domain, from those of the rows in the dual cone."""
        signed = np.bincount(self.source, -self.sign * duals, len(self.stack.shift))
        return self.stack.split(signed.astype(float, copy=False))


class Form(Protocol):
    """`x` and `z` are the values of X and Z at the rows' places. Where `is_ray`, constants count as zero."""

    is_image: bool

    @property
    def unknowns(self) -> int: ...

    def pair(self) -> Pair: ...

    def answer(self, x: Array, w: Array, y: Array, z: Array, *, is_ray: bool) -> tuple[Array, Array]:
        """Return the program's point, and the rows' multipliers in the dual cone."""


class ImageForm:
    """The program is the second of the pair: y is its point, Z is S, and X and w are the multipliers."""

    is_image = True

    def __init__(self, rows: ConeRows) -> None:
        self.rows = rows

    @property
    def unknowns(self) -> int:
        return self.rows.size

    def pair(self) -> Pair:
        rows, conic = self.rows, self.rows.conic
        own, shift = rows.row < conic, rows.shift[:conic].copy()
        # An empty line asks for nothing, so it may as well have room.
        used, is_empty = np.append(rows.row[own], np.flatnonzero(shift)), np.ones(rows.order, bool)
        is_empty[rows.left[used]] = is_empty[rows.right[used]] = False
        if is_empty.any():
            shift[np.flatnonzero(rows.left == rows.right)[is_empty]] = np.abs(shift).max() or 1.0
        given = np.flatnonzero(shift)
        free = np.zeros((rows.size, len(rows.shift) - conic))
        free[rows.col[~own], rows.row[~own] - conic] = -rows.value[~own]
        matrices = rows.entries(rows.col[own], rows.row[own], -rows.value[own])
        cost = rows.entries(np.zeros(len(given), int), given, shift[given])
        return Pair(rows.order, matrices, cost, rows.cost, free, rows.shift[conic:])

    def answer(self, x: Array, w: Array, y: Array, z: Array, *, is_ray: bool) -> tuple[Array, Array]:
        return y, np.concatenate([x, w]) * self.rows.weight


class KernelForm:
    """The program is the first of the pair, and X is S.

    A variable that is alone in an entry of S is read from that entry. The other variables are w, and the
    other rows are the equations.
    """

    is_image = False

    def __init__(self, rows: ConeRows) -> None:
        self.rows = rows
        alone = np.flatnonzero((np.bincount(rows.row, minlength=1)[rows.row] == 1) & (rows.row < rows.conic))
        self._read, first = np.unique(rows.col[alone], return_index=True)
        self._from, self._factor = rows.row[alone[first]], 1 / rows.value[alone[first]]

    @property
    def unknowns(self) -> int:
        return len(self.rows.shift) - len(self._read)

    @cached_property
    def _equations(self) -> Array:
        return np.delete(np.arange(len(self.rows.shift)), self._from)

    @cached_property
    def _free(self) -> Array:
        return np.delete(np.arange(self.rows.size), self._read)

    def pair(self) -> Pair:
        rows, equations = self.rows, self._equations
        matrix = sparse.csr_array((rows.value, (rows.row, rows.col)), (len(rows.shift), rows.size))[equations]
        read = matrix[:, self._read].tocoo()
        values, slacks = read.data * self._factor[read.col], np.flatnonzero(equations < rows.conic)
        places = np.concatenate([self._from[read.col], equations[slacks]])
        matrices = rows.entries(
            np.concatenate([read.row, slacks]).astype(np.intp),
            places,
            np.concatenate([values, -np.ones(len(slacks))]) / rows.weight[places],
        )
        rhs = np.bincount(read.row, values * rows.shift[self._from[read.col]], len(equations))
        prices = -rows.cost[self._read] * self._factor / rows.weight[self._from]
        cost = rows.entries(np.zeros(len(prices), int), self._from, prices).where(prices != 0)
        free = matrix[:, self._free].toarray()
        return Pair(rows.order, matrices, cost, rhs - rows.shift[equations], free, -rows.cost[self._free])

    def answer(self, x: Array, w: Array, y: Array, z: Array, *, is_ray: bool) -> tuple[Array, Array]:
        rows, point, duals = self.rows, np.empty(self.rows.size), np.empty(len(self.rows.shift))
        point[self._read] = (x[self._from] - (0.0 if is_ray else rows.shift[self._from])) * self._factor
        point[self._free], duals[self._equations] = w, y
        duals[: rows.conic] = z * rows.weight[: rows.conic]
        return point, duals


def smaller_form(rows: ConeRows) -> Form:
    """Return the form whose Schur complement is the smaller."""
    if len(rows.shift) < 2 * rows.size and (kernel := KernelForm(rows)).unknowns < rows.size:
        return kernel
    return ImageForm(rows)
