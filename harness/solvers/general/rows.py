"""The linear terms, as one sparse system on the packed entries that they touch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array, Sparse
from harness.forms.terms import EqualDiagonal, Inequalities, Linear
from harness.solvers.general.entrywise import EntrywiseTerms
from harness.solvers.general.packing import Packing
from harness.solvers.general.scaled import Scaled

EQUALITY_LENGTH = 100.0  # so long a row is met almost exactly by every projection, yet may be redundant
INEQUALITY_LENGTH = 1.5


@dataclass(frozen=True, eq=False)
class TermRows:
    """One term's rows on the packed entries."""

    operator: Sparse
    rhs: Array
    one_sided: bool


class LinearTerms:
    """Slacks s = Bx - b, which must be zero or, for inequalities, at most zero.

    Each row of B is scaled to a set length. Where there are entrywise terms too, every touched entry has a
    copy on which those terms act; an l1 ball couples all entries, so then all count as touched.
    """

    def __init__(self, blocks: Mapping[int, TermRows], packing: Packing, entries: EntrywiseTerms) -> None:
        import qdldl
        from scipy import sparse

        self.counts = packing.counts
        self.heights = {place: len(block.rhs) for place, block in blocks.items()}
        self.one_sided = np.repeat([block.one_sided for block in blocks.values()], [*self.heights.values()])
        operator = sparse.vstack([block.operator for block in blocks.values()], format="csr")
        lengths = np.sqrt(operator.power(2) @ (1 / self.counts))
        wanted = np.where(self.one_sided, INEQUALITY_LENGTH, EQUALITY_LENGTH)
        self.factors = wanted / np.where(lengths > 0, lengths, 1.0)
        operator.data *= np.repeat(self.factors, np.diff(operator.indptr))
        self.operator = operator
        self.rhs = self.factors * np.concatenate([block.rhs for block in blocks.values()])
        self.touched = np.arange(packing.size) if entries.has_ball else np.unique(operator.indices)
        self.copied = self.touched if entries.present else self.touched[:0]
        self.weights = self.counts[self.touched]
        diagonal = np.concatenate([self.weights * (2 if entries.present else 1), -np.ones(len(self.rhs))])
        pointers = np.concatenate([np.zeros_like(self.touched), operator.indptr])
        above = operator.data, np.searchsorted(self.touched, operator.indices), pointers
        system = sparse.csc_array(above, shape=(len(diagonal),) * 2) + sparse.diags_array(diagonal)
        self.factorisation = qdldl.Solver(system, upper=True)

    def project(self, packed: Array, slacks: Array, copies: Array) -> tuple[Array, Array]:
        """Return the touched entries and the slacks of the nearest point at which all three agree."""
        pull = packed[self.touched] + copies if len(copies) else packed[self.touched]
        solution = self.factorisation.solve(np.concatenate([self.weights * pull, slacks + self.rhs]))
        return solution[: len(pull)], slacks + solution[len(pull) :]

    def adjoint(self, stacked: Array) -> Array:
        return np.asarray(stacked @ self.operator / self.counts)

    def multipliers(self, stacked: Array) -> dict[int, Array]:
        """Return each term's multiplier from those of the scaled rows."""
        parts = np.split(stacked * self.factors, np.cumsum([*self.heights.values()])[:-1])
        return dict(zip(self.heights, parts, strict=True))

    def signatures(self) -> list[float]:
        """Return a number for each row that recognises it in another form."""
        probe = np.random.default_rng(0).random(len(self.counts))
        return list((self.operator @ probe - self.rhs).tolist())


def linear_blocks(scaled: Scaled, packing: Packing) -> dict[int, TermRows]:
    """Return the terms that have rows, by their position."""
    blocks, order = {}, scaled.order
    for place, term in enumerate(scaled.form.terms):
        if isinstance(term, Linear) and len(term.rhs.mid):
            entries = term.coefficient.mid, (term.row, packing.position[term.left, term.right])
            rhs = term.rhs.mid
        elif isinstance(term, EqualDiagonal):
            entries = np.ones(order), (np.arange(order), packing.position.diagonal())
            rhs = np.full(order, scaled.k / order)
        else:
            continue
        from scipy.sparse import csr_array

        operator = csr_array(entries, shape=(len(rhs), packing.size))
        blocks[place] = TermRows(operator, rhs, isinstance(term, Inequalities))
    return blocks
