"""Linear equations in rational numbers: sparse elimination, and FLINT for the dense part that remains."""

import math
import time
from collections import defaultdict
from heapq import heapify, heappop, heappush
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mat, nmod_mat

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.elimination import Rows, independent_columns
from harness.arithmetic.exact import ONE, ZERO

Vector: TypeAlias = dict[int, fmpq]

PRIME = 2**61 - 1
DENSE_FROM = 30  # the updates in one step from which FLINT may be quicker
DENSE_SHARE = 0.15
SOLVES = 4  # a proof costs about as much as this many solutions
LONG = 100  # bits of a denominator


class BudgetError(UnprovedError):
    """The work or the time has run out."""


class Budget:
    """Allows an amount of work, in estimated microseconds, and no more time than `seconds`."""

    def __init__(self, seconds: float, work: float = math.inf) -> None:
        self._deadline, self._work, self.spent = time.perf_counter() + seconds, work, 0.0

    def cut_to(self, work: float) -> None:
        self._work = min(self._work, work)

    def spend(self, work: float) -> None:
        """Call this before the work, which cannot be interrupted."""
        self.require(work)
        self._work, self.spent = self._work - work, self.spent + work

    def require(self, work: float) -> None:
        if work > self._work:
            raise BudgetError("exact arithmetic grows too large")
        if time.perf_counter() + work * 1e-6 > self._deadline:
            raise BudgetError("exact arithmetic needs more time; raise `seconds`")


def operation_cost(bits: int) -> float:
    """Estimate the microseconds of a product and a sum of rationals; reducing them takes a gcd."""
    return float(0.4 + bits / 200 + (bits / 3000) ** 1.6)


class Factorisation:
    """A nonsingular square part of a matrix, as large as there is: that of `rows` and `columns`."""

    def __init__(self, matrix: Rows, budget: Budget) -> None:
        """The matrix is used up."""
        self._budget = budget
        self._steps: list[tuple[int, int, fmpq, Vector, Vector]] = []
        self._eliminate(matrix)
        self._dense_part = _DensePart(matrix, budget)
        self.rows = [step[0] for step in self._steps] + self._dense_part.rows
        self.columns = [step[1] for step in self._steps] + self._dense_part.columns

    def _eliminate(self, rows: Rows) -> None:
        """Pivot in the emptiest row of the emptiest column, until the rest is dense."""
        columns: dict[int, Any] = defaultdict(set)
        for index, entries in rows.items():
            for column in entries:
                columns[column].add(index)
        self._take_singletons(rows, columns)
        queue = [(len(line), column) for column, line in columns.items()]
        heapify(queue)
        while queue:
            length, column = heappop(queue)
            if not (line := columns.get(column)) or len(line) != length:
                continue
            shortest, row = min([(len(rows[key]), key) for key in line])
            if (length - 1) * (shortest - 1) >= DENSE_FROM and length >= DENSE_SHARE * len(rows):
                return
            for key in self._pivot(rows, columns, row, column):
                heappush(queue, (len(columns[key]), key))

    def _take_singletons(self, rows: Rows, columns: dict[int, set[int]]) -> None:
        """Columns and rows with one entry cost no arithmetic, and are most of a typical basis."""
        waiting = [column for column, line in columns.items() if len(line) == 1]
        for column in waiting:
            if len(columns[column]) == 1:
                (row,) = columns.pop(column)
                across = rows.pop(row)
                self._steps.append((row, column, across.pop(column), across, {}))
                for key in across:
                    (line := columns[key]).remove(row)
                    if len(line) == 1:
                        waiting.append(key)
        waiting = [row for row, entries in rows.items() if len(entries) == 1]
        for row in waiting:
            if len(rows[row]) == 1:
                column, pivot = rows.pop(row).popitem()
                down = {}
                for key in columns.pop(column):
                    if key != row:
                        down[key] = (entries := rows[key]).pop(column)
                        if len(entries) == 1:
                            waiting.append(key)
                self._steps.append((row, column, pivot, {}, down))

    def _pivot(self, rows: Rows, columns: dict[int, set[int]], row: int, column: int) -> Vector:
        """Return the rest of the pivot's row, whose columns have changed."""
        across = rows.pop(row)
        pivot = across.pop(column)
        down = {key: rows[key].pop(column) for key in columns.pop(column) if key != row}
        for key in across:
            columns[key].remove(row)
        self._steps.append((row, column, pivot, across, down))
        if (updates := len(across) * len(down)) > 4:
            self._budget.spend(updates * operation_cost(pivot.height_bits()))
        for index, entry in down.items():
            target, factor = rows[index], -entry / pivot
            for key, value in across.items():
                if key not in target:
                    target[key] = factor * value
                    columns[key].add(index)
                elif updated := target[key] + factor * value:
                    target[key] = updated
                else:
                    del target[key]
                    columns[key].remove(index)
        return across

    def solve(self, right: Vector, *, transposed: bool = False) -> tuple[Vector, fmpq]:
        """Return the nonzero numerators of the solution, and their denominator. `right` is used up.

        Sums of rationals with long denominators are slow, so those are multiplied out as they appear.
        """
        if not right:
            return {}, ONE
        steps = self._steps
        if transposed:
            steps = [(column, row, pivot, down, across) for row, column, pivot, across, down in steps]
        for row, _, pivot, _, down in steps:
            if down and (known := right.get(row)):
                factor = known / pivot
                for key, entry in down.items():
                    right[key] = right.get(key, ZERO) - entry * factor
        found, common = self._dense_part.solve(right, transposed)
        for row, column, pivot, across, _ in reversed(steps):
            total = right[row] * common if row in right else ZERO
            for key, entry in across.items():
                if key in found:
                    total -= entry * found[key]
            if total:
                found[column] = value = total / pivot
                if (
                    value.height_bits() > LONG
                    and (factor := value.q).bit_length() > LONG + common.height_bits() / 8
                ):
                    found, common = {key: each * factor for key, each in found.items()}, common * factor
        return found, common


class _DensePart:
    """What sparse elimination leaves. Rows that are independent modulo a prime are independent."""

    def __init__(self, matrix: Rows, budget: Budget) -> None:
        self._budget = budget
        self.rows = [index for index, row in matrix.items() if row]
        self.columns = sorted({column for row in matrix.values() for column in row})
        if not self.rows:
            return
        bits = [max(entry.height_bits() for entry in matrix[row].values()) for row in self.rows]
        order = min(len(self.rows), len(self.columns))
        # Dixon's lifting gains a word of the solution with each product by the matrix.
        self._cost = order**2 * (sum(bits) + order * math.log2(order)) * (1 + max(bits) / 64) / 4000
        budget.require(SOLVES * self._cost)
        budget.spend(len(self.rows) * len(self.columns) / 2)
        self._matrix = self._dense(matrix)
        modular = nmod_mat(self._matrix.numer_denom()[0], PRIME)
        if not modular.rank() == len(self.rows) == len(self.columns):
            self.rows = [self.rows[index] for index in independent_columns(*modular.transpose().rref())]
            self.columns = [self.columns[index] for index in independent_columns(*modular.rref())]
            self._matrix = self._dense(matrix)

    def _dense(self, matrix: Rows) -> fmpq_mat:
        entries = [matrix[row].get(column, ZERO) for row in self.rows for column in self.columns]
        return fmpq_mat(len(self.rows), len(self.columns), entries)

    def solve(self, right: Vector, transposed: bool) -> tuple[Vector, fmpq]:
        rows, columns = (self.columns, self.rows) if transposed else (self.rows, self.columns)
        if not any(known := [right.get(row, ZERO) for row in rows]):
            return {}, ONE
        self._budget.spend(self._cost)
        matrix = self._matrix.transpose() if transposed else self._matrix
        found, common = matrix.solve(fmpq_mat(len(rows), 1, known)).numer_denom()
        entries = zip(columns, found.entries(), strict=True)
        return {column: fmpq(value) for column, value in entries if value}, fmpq(common)
