"""The linear terms, as one sparse system on the packed entries that they touch."""

import numpy as np

from harness.arrays import Array, Sparse
from harness.forms.terms import EqualDiagonal, Inequalities, Linear
from harness.solvers.general.entrywise import Entries
from harness.solvers.general.packing import Packing
from harness.solvers.general.scaled import Scaled

EQUALITY_LENGTH = 100.0  # so long a row is met almost exactly by every projection, yet may be redundant
INEQUALITY_LENGTH = 1.0


class Rows:
    """Slacks s = Bx - b, which must be zero or, for inequalities, at most zero.

    Each row of B is scaled to a set length. Where there are entrywise terms too, every touched entry has a
    copy, stored after the slacks, on which those terms act.
    """

    def __init__(self, scaled: Scaled, packing: Packing, entries: Entries) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        blocks = linear_blocks(scaled, packing)
        self.heights = {place: len(rhs) for place, (_, rhs) in blocks.items()}
        one_sided = [isinstance(scaled.form.terms[place], Inequalities) for place in blocks]
        self.one_sided = np.repeat(one_sided, list(self.heights.values()))
        operator = sparse.vstack([block for block, _ in blocks.values()], format="csr")
        lengths = np.sqrt(operator.power(2) @ (1 / packing.counts))
        wanted = np.where(self.one_sided, INEQUALITY_LENGTH, EQUALITY_LENGTH)
        self.factors = wanted / np.where(lengths > 0, lengths, 1.0)
        self.operator = sparse.diags_array(self.factors) @ operator
        self.rhs = self.factors * np.concatenate([rhs for _, rhs in blocks.values()])
        self.count = len(self.rhs)
        self.touched = np.arange(packing.size) if entries.has_ball else np.unique(operator.indices)
        self.copied = self.touched if entries.present else self.touched[:0]
        self.counts = packing.counts[self.touched]
        weights = sparse.diags_array(self.counts * (2 if entries.present else 1))
        narrow = self.operator[:, self.touched]
        system = sparse.block_array([[weights, narrow.T], [narrow, -sparse.eye_array(self.count)]])
        self.factorisation = splu(
            system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
        )

    def project(self, packed: Array, slacks: Array, copies: Array) -> tuple[Array, Array]:
        """Return the touched entries and the slacks of the nearest point at which all three agree."""
        pull = packed[self.touched] + copies if len(copies) else packed[self.touched]
        solution = self.factorisation.solve(np.concatenate([self.counts * pull, slacks + self.rhs]))
        return solution[: len(pull)], slacks + solution[len(pull) :]

    def allowed(self, slacks: Array) -> Array:
        return np.asarray(np.minimum(slacks, 0.0) * self.one_sided)

    def multipliers(self, stacked: Array) -> dict[int, Array]:
        """Return each term's multiplier from those of the scaled rows."""
        parts = np.split(stacked * self.factors, np.cumsum(list(self.heights.values()))[:-1])
        return dict(zip(self.heights, parts, strict=True))


def linear_blocks(scaled: Scaled, packing: Packing) -> dict[int, tuple[Sparse, Array]]:
    """Return the rows on the packed entries and their right-hand sides, by the term's position."""
    from scipy.sparse import csr_array

    blocks, order = {}, scaled.order
    for place, term in enumerate(scaled.form.terms):
        if isinstance(term, Linear):
            entries = term.coefficient.mid, (term.row, packing.position[term.left, term.right])
            rhs = term.rhs.mid
        elif isinstance(term, EqualDiagonal):
            entries = np.ones(order), (np.arange(order), packing.position.diagonal())
            rhs = np.full(order, scaled.k / order)
        else:
            continue
        blocks[place] = csr_array(entries, shape=(len(rhs), packing.size)), rhs
    return blocks
