"""SDPA's sparse format: minimise c'x with  x_1 F_1 + ... + x_m F_m - F_0  semidefinite."""

from collections.abc import Iterator

import numpy as np

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.cones import Exponential, PositiveSemidefinite, Power, SecondOrder, VectorProgram
from harness.solvers.direct import Standard
from harness.solvers.formats.affine import ConicRows, PrimalDual
from harness.solvers.formats.numbers import FormatError, decimals, lines


def sdpa_text(program: VectorProgram) -> str:
    """The format has no constant in the objective, so a comment gives it."""
    require_semidefinite(program)
    (constant,) = decimals(-program.cost.exact(program.offset).reshape(1))
    comment = f'"Add {constant} to the objective.\n' if program.constant else ""
    return comment + SdpaBlocks(ConicRows.of(Standard.of(program))).text()


def require_semidefinite(program: VectorProgram) -> None:
    if program.hessian is not None:
        raise FormatError("no quadratic cost")
    for term in program.terms:
        if isinstance(term.cone, Exponential | Power):
            raise FormatError(f"no {term.cone.name} cone")


class SdpaBlocks:
    """A program's rows as the entries of blocks: each is `signs` times the row `sources`.

    The linear rows are one diagonal block, in which an equation is two inequalities. (t, z) is in the
    second-order cone if [t z'; z tI] is semidefinite. Blocks, rows and columns count from 1, and row <= col.
    """

    def __init__(self, program: ConicRows) -> None:
        self.program = program
        sizes, left, right, sources = zip(*self._each_block(), strict=True)
        self.sizes = np.array(sizes)
        self.block = np.repeat(np.arange(len(sizes)) + 1, list(map(len, sources)))
        self.row, self.col = np.concatenate(left) + 1, np.concatenate(right) + 1
        self.sources = np.concatenate(sources)
        self.signs = np.where(np.arange(len(self.sources)) < program.zero, -1.0, 1.0)

    def _each_block(self) -> Iterator[tuple[int, Array, Array, Array]]:
        program = self.program
        if start := program.zero + program.nonnegative:
            places = np.arange(program.zero + start)
            yield -len(places), places, places, np.concatenate([np.arange(program.zero), np.arange(start)])
        for cone in program.cones:
            assert isinstance(cone, PositiveSemidefinite | SecondOrder)
            orders = cone.orders if isinstance(cone, PositiveSemidefinite) else cone.lengths
            for order, first in zip(orders.tolist(), (start + cone.starts).tolist(), strict=True):
                if isinstance(cone, PositiveSemidefinite):
                    col, row = np.nonzero(np.tri(order, dtype=bool))
                    yield order, row, col, first + np.arange(len(row))
                else:
                    every, rest = np.arange(order), np.arange(1, order)
                    sources = first + np.append(every, 0 * rest)
                    yield order, np.append(0 * every, rest), np.append(every, rest), sources
            start += cone.size

    def text(self) -> str:
        """A matrix of zeros gets one entry all the same, so that the file does not look cut short."""
        program, count = self.program, len(self.sources)
        (variables,), ball = program.cost.shape, type(program.cost)
        choice = SparseBall(
            np.arange(count), self.sources, ball.exact(self.signs), (count, len(program.counts))
        )
        entries = choice.times(program.matrix)
        constant = np.flatnonzero(program.shift.mid[self.sources])
        unused = np.setdiff1d(np.arange(variables), entries.col)
        at = np.concatenate([constant, entries.row, 0 * unused])
        matrix = np.concatenate([0 * constant, entries.col + 1, unused + 1])
        negated = program.shift[self.sources[constant]] * -self.signs[constant]
        values = ball.concatenate([negated, entries.values, np.zeros(len(unused))])
        order = np.argsort(matrix, kind="stable")
        at = at[order]
        header = variables, len(self.sizes), " ".join(map(str, self.sizes)), " ".join(decimals(-program.cost))
        body = lines(matrix[order], self.block[at], self.row[at], self.col[at], values=values[order])
        return "\n".join([*map(str, header), *body, ""])

    def read(self, text: str) -> PrimalDual:
        """Read CSDP's solution: x, then the entries of the slack (matrix 1) and of its multiplier (2)."""
        numbers, (variables,) = np.array(text.split(), dtype=float), self.program.cost.shape
        *indices, values = numbers[variables:].reshape(-1, 5).T
        matrix, block, row, col = np.array(indices, dtype=np.int64)
        orders = np.abs(self.sizes)
        before, side = np.cumsum(orders) - orders, int(orders.sum()) + 1
        ours = (before[self.block - 1] + self.col) * side + self.row
        theirs = (before[block - 1] + col) * side + row
        order = np.argsort(ours)
        at = order[np.searchsorted(ours[order], theirs).clip(max=len(ours) - 1)]
        is_ours = ours[at] == theirs  # the multiplier of a second-order cone fills its block
        both = np.zeros((2, len(ours)))
        both[matrix[is_ours] - 1, at[is_ours]] = values[is_ours]
        slacks = np.zeros(len(self.program.counts))
        slacks[self.sources] = both[0] * self.signs
        slacks[: self.program.zero] = 0.0
        weighted = both[1] * self.signs * np.where(self.row == self.col, 1.0, 2.0)
        return PrimalDual(numbers[:variables], slacks, np.bincount(self.sources, weighted, len(slacks)))
