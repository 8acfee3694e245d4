"""Block-diagonal symmetric matrices, each stored as one flat array.

The blocks are the connected parts of the data. Those of one order are handled as a stack, and a small matrix
as one block, since a call to LAPACK then costs more than its arithmetic.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import lapack

from harness.arrays import Array
from harness.proof.correction import components
from harness.solvers.interior.standard import Pair, SymmetricEntries

WHOLE_UP_TO = 40  # the order up to which a matrix is one block,
WHOLE_PRODUCTS = 1.2e6  # if the multiplications of one product for each A_i are no more than this
STACKED_UP_TO = 40  # a larger block is quicker by itself


class Group(ABC):
    """Blocks of one order. `lines` has a row for each, with its lines in the whole matrix."""

    def __init__(self, lines: Array, start: int) -> None:
        self.lines = lines
        self.count, self.order = lines.shape
        self.span = slice(start, start + self.count * self.order**2)
        self.shape: tuple[int, ...] = (self.count, self.order, self.order)

    def of(self, flat: Array) -> Array:
        return flat[self.span].reshape(self.shape)

    def multiply(self, left: Array, right: Array, out: Array) -> None:
        np.matmul(self.of(left), self.of(right), out=self.of(out))

    def add_transpose(self, flat: Array, out: Array) -> None:
        own = self.of(flat)
        np.add(own, own.mT, out=self.of(out))

    @abstractmethod
    def is_definite(self, values: Array) -> bool:
        """Test the group's own part of a flat array, which may be overwritten."""

    @abstractmethod
    def invert(self, flat: Array, out: Array) -> None:
        """Raise LinAlgError if a block is not positive definite."""


class Scalars(Group):
    """Blocks of order 1: linear inequalities."""

    def multiply(self, left: Array, right: Array, out: Array) -> None:
        np.multiply(left[self.span], right[self.span], out=out[self.span])

    def is_definite(self, values: Array) -> bool:
        return bool(values.min() > 0)

    def invert(self, flat: Array, out: Array) -> None:
        np.reciprocal(flat[self.span], out=out[self.span])


class Stacked(Group):
    def is_definite(self, values: Array) -> bool:
        try:
            np.linalg.cholesky(values.reshape(self.shape))
        except np.linalg.LinAlgError:
            return False
        return True

    def invert(self, flat: Array, out: Array) -> None:
        root = np.linalg.inv(np.linalg.cholesky(self.of(flat)))
        np.matmul(root.mT, root, out=self.of(out))


class Single(Group):
    def __init__(self, lines: Array, start: int) -> None:
        super().__init__(lines, start)
        self.shape = (self.order, self.order)

    def is_definite(self, values: Array) -> bool:
        return not lapack.dpotrf(values.reshape(self.shape).T, 1, 0, 1)[1]

    def invert(self, flat: Array, out: Array) -> None:
        factor, failed = lapack.dpotrf(self.of(flat).T, 1, 1, 0)
        if failed:
            raise np.linalg.LinAlgError
        root = lapack.dtrtri(factor, 1, 0, 1)[0]
        np.matmul(root.T, root, out=self.of(out))


class Blocks:
    """The layout of the flat arrays for a pair."""

    def __init__(self, pair: Pair) -> None:
        self.order = order = pair.order
        self.size = 0
        self.groups: list[Group] = []
        for lines in _grouped(pair):
            kind = Scalars if lines.shape[1] == 1 else Single if len(lines) == 1 else Stacked
            self.groups.append(kind(lines, self.size))
            self.size = self.groups[-1].span.stop
        # For each line: the start of its row in the flat array, its place in its block, and that block.
        self._start, self.within, self.block = (np.empty(order, np.intp) for _ in range(3))
        for group in self.groups:
            rows = np.arange(group.span.start, group.span.stop, group.order).reshape(group.lines.shape)
            self._start[group.lines], self.within[group.lines] = rows, np.arange(group.order)
            self.block[group.lines] = group.lines[:, :1]
        self.diagonal = self._start + self.within
        self._square = (order, order) if self.size == order**2 else None
        self.largest = max(group.order for group in self.groups)

    def places(self, row: Array, col: Array) -> Array:
        """Return where entries are in a flat array. Each must be within a block."""
        return np.asarray(self._start[row] + self.within[col])

    def flat(self, entries: SymmetricEntries) -> Array:
        values = np.zeros(self.size)
        values[self.places(entries.row, entries.col)] = entries.value
        values[self.places(entries.col, entries.row)] = entries.value
        return values

    def product(self, left: Array, right: Array) -> Array:
        if self._square:
            out: Array = left.reshape(self._square).dot(right.reshape(self._square))
            return out.ravel()
        out = np.empty(self.size)
        for group in self.groups:
            group.multiply(left, right, out)
        return out

    def symmetrized(self, flat: Array) -> Array:
        if self._square:
            square = flat.reshape(self._square)
            total: Array = square + square.T
            total *= 0.5
            return total.ravel()
        out = np.empty(self.size)
        for group in self.groups:
            group.add_transpose(flat, out)
        out *= 0.5
        return out

    def is_definite(self, flat: Array, margin: float = 0.0) -> bool:
        """Test the matrix with its diagonal smaller by this share."""
        smaller = flat.copy()
        smaller[self.diagonal] *= 1 - margin
        return all(group.is_definite(smaller[group.span]) for group in self.groups)

    def pull(self, x: Array, z: Array, metric: Array, target: float) -> Array:
        """Return the change in X that brings the eigenvalues of XZ within a factor of ten of the target.

        They are those of the symmetric part of L'XZ L^-T, where LL' is the `metric`.
        """
        out = np.empty(self.size)
        for group in self.groups:
            if isinstance(group, Scalars):
                out[group.span] = _shortfall(x[group.span] * z[group.span], target) / metric[group.span]
                continue
            root = np.linalg.cholesky(group.of(metric))
            inverse = np.linalg.inv(root).mT
            scaled = root.mT @ group.of(x) @ group.of(z) @ inverse
            values, vectors = np.linalg.eigh((scaled + scaled.mT) / 2)
            vectors = inverse @ vectors
            np.matmul(vectors * _shortfall(values, target)[..., None, :], vectors.mT, out=group.of(out))
        return out

    def lines(self) -> tuple[Array, Array]:
        """Return the row and the column of each place in a flat array."""
        rows = [np.repeat(group.lines, group.order) for group in self.groups]
        cols = [np.repeat(group.lines, group.order, axis=0).ravel() for group in self.groups]
        return np.concatenate(rows), np.concatenate(cols)

    def on_zero_lines(self, *flats: Array) -> Array:
        """Return the diagonal matrix with ones where all of these have zeros on theirs."""
        marks = np.zeros(self.size)
        marks[self.diagonal] = ~np.any([flat[self.diagonal] for flat in flats], axis=0)
        return marks

    def inverse(self, flat: Array) -> Array:
        out = np.empty(self.size)
        for group in self.groups:
            group.invert(flat, out)
        return out


def _shortfall(values: Array, target: float) -> Array:
    return np.asarray(np.maximum(values.clip(target / 10, 10 * target) - values, -10 * target))


def _grouped(pair: Pair) -> list[Array]:
    order, lines, patterns = pair.order, np.arange(pair.order), (pair.matrices, pair.cost)
    if order <= WHOLE_UP_TO and len(pair.rhs) * order**3 <= WHOLE_PRODUCTS:
        return [lines[None]]
    row = np.concatenate([lines, *(each.row for each in patterns)])
    col = np.concatenate([lines, *(each.col for each in patterns)])
    part = components(row, col, (order, order))[1]
    orders = np.bincount(part)[part]
    lines = np.lexsort((part, orders))
    groups = []
    for size in np.unique(orders).tolist():
        stack = lines[orders[lines] == size].reshape(-1, size)
        groups += [stack] if size <= STACKED_UP_TO else list(stack[:, None])
    return groups
