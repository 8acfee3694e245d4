"""How a Dataset holds the objective  x'Qx / 2 + c'x + constant  with limits on Ax and on x.

`matrix` is A. In `extras`, `lower` and `upper` limit the rows and then the variables, and `fixed` marks where
the two are one number. Q's lower triangle is `hessian`, at `hessian_rows` and `hessian_cols`. `maximize` is 0
or 1. The numbers are float64; the extras `numbers.*` say which of them stand for a rational, and for which.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from operator import is_not
from typing import Any

import numpy as np
from scipy import sparse

from harness.arithmetic.exact import ExactBall, objects
from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.program_numbers import NUMBERS, PARTS, numbers_of
from harness.data.programs.decimals import decimal, is_in_range, stored_numbers
from harness.errors import InputError

FREE = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Entries:
    """A sparse matrix with each place at most once."""

    row: Array
    col: Array
    values: Array

    @classmethod
    def of(cls, matrix: Sparse) -> "Entries":
        """Take a matrix in CSR."""
        row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return cls(row, matrix.indices.astype(np.intp), matrix.data)


@dataclass(frozen=True, eq=False)
class Ends:
    """The lower or the upper limits of the rows and then the variables. One that is not `present` is 0."""

    values: Array
    present: Array

    @classmethod
    def of(cls, limits: Sequence[Any]) -> "Ends":
        """Take texts and rationals, and None where there is no limit."""
        values = objects(limits)
        present = np.fromiter(map(is_not, limits, repeat(None)), bool, len(limits))
        values[~present] = "0"
        return cls(values, present)


@dataclass(frozen=True, eq=False)
class WrittenProgram:
    """A program whose numbers are all floats, or all objects: decimal texts and rationals.

    `hessian` is one triangle of Q.
    """

    matrix: Entries
    cost: Array
    constant: Array
    hessian: Entries
    lower: Ends
    upper: Ends
    variables: tuple[str, ...]
    constraints: tuple[str, ...]
    maximize: bool = False

    def dataset(self) -> Dataset:
        if not self.variables:
            raise InputError("the program has no variables", "data")
        shape = len(self.constraints), len(self.variables)
        order = np.argsort(self.matrix.row.astype(np.int64) * shape[1] + self.matrix.col, kind="stable")
        parts = (
            self.matrix.values[order],
            self.cost,
            self.constant,
            self.hessian.values,
            self.lower.values,
            self.upper.values,
        )
        extras = stored_numbers(NUMBERS, np.concatenate(parts))
        entries, *floats = np.split(extras.pop(NUMBERS), np.cumsum([len(part) for part in parts[:-1]]))
        extras |= dict(zip(PARTS, floats, strict=True))
        extras["lower"][~self.lower.present], extras["upper"][~self.upper.present] = FREE
        room = self._room(extras["lower"], extras["upper"])
        if (room < 0).any():
            return self._uncrossed(np.flatnonzero(room < 0)).dataset()
        extras["fixed"] = room == 0
        extras |= {"hessian_rows": self.hessian.row, "hessian_cols": self.hessian.col}
        extras["maximize"] = np.array([float(self.maximize)])
        starts = np.searchsorted(self.matrix.row[order], np.arange(shape[0] + 1))
        matrix = sparse.csr_array((entries, self.matrix.col[order], starts), shape=shape)
        return Dataset(
            matrix, Layout.PROGRAM, extras=extras, column_names=self.variables, row_names=self.constraints
        )

    def _room(self, lower: Array, upper: Array) -> Array:
        """Return the sign of each upper limit less its lower one, however little that is."""
        room = (upper > lower).astype(int) - (upper < lower)
        tied = np.flatnonzero(room == 0)
        for index in tied[self.lower.values[tied] != self.upper.values[tied]]:
            low, high = (
                decimal(end) if type(end) is str else end
                for end in (self.lower.values[index], self.upper.values[index])
            )
            room[index] = (high > low) - (high < low)
        return np.asarray(room)

    def _uncrossed(self, crossed: Array) -> "WrittenProgram":
        """Give an upper limit that is below its lower one a row of its own, so that each has a multiplier."""
        rows, names = len(self.constraints), (*self.constraints, *self.variables)
        matrix, limited = self.matrix, crossed[crossed >= rows]
        copied = np.isin(matrix.row, crossed)
        ones = np.ones(len(limited)) if self.cost.dtype != object else np.full(len(limited), "1", object)
        owners = np.concatenate([matrix.row[copied], limited])
        zero = "0" if self.cost.dtype == object else 0.0
        upper, has_upper = self.upper.values.copy(), self.upper.present.copy()
        upper[crossed], has_upper[crossed] = zero, False
        return replace(
            self,
            matrix=Entries(
                np.concatenate([matrix.row, rows + np.searchsorted(crossed, owners)]),
                np.concatenate([matrix.col, matrix.col[copied], limited - rows]),
                np.concatenate([matrix.values, matrix.values[copied], ones]),
            ),
            lower=Ends(
                np.insert(self.lower.values, np.full(len(crossed), rows), zero),
                np.insert(self.lower.present, rows, np.zeros(len(crossed), bool)),
            ),
            upper=Ends(
                np.insert(upper, rows, self.upper.values[crossed]),
                np.insert(has_upper, rows, np.ones(len(crossed), bool)),
            ),
            constraints=(*self.constraints, *(f"{names[index]} (upper limit)" for index in crossed)),
        )


def scaled_program(data: Dataset, factor: float) -> Dataset:
    """Multiply the objective and both sides of every row by `factor`, which leaves the solutions alone.

    The factor is the decimal that it prints as, and the products are exact.
    """
    numbers, extras = numbers_of(data, ExactBall), data.extras
    for name, part in numbers.items():
        values = part.entries[: data.rows] if name in ("lower", "upper") else part.entries
        values *= decimal(repr(factor))
        if not all(map(is_in_range, values)):
            raise InputError(f"`scale` is {factor:g}, which takes the data out of float64's range", "scale")
    scaled = WrittenProgram(
        replace(Entries.of(data.matrix), values=numbers["matrix"].entries),
        numbers["cost"].entries,
        numbers["constant"].entries,
        Entries(extras["hessian_rows"], extras["hessian_cols"], numbers["hessian"].entries),
        Ends(numbers["lower"].entries, np.isfinite(extras["lower"])),
        Ends(numbers["upper"].entries, np.isfinite(extras["upper"])),
        data.column_names,
        data.row_names,
        bool(extras["maximize"][0]),
    ).dataset()
    known = {"optimum": extras["optimum"] * factor} if "optimum" in extras else {}
    return replace(data, matrix=scaled.matrix, extras={**extras, **scaled.extras, **known})
