"""Equations and inequalities of polynomials, in which a norm or a maximum is compared with a polynomial.

Such an atom needs no variable of its own: |x| <= 1 becomes two bounds, and |z| = 1 is squared. Each function
takes a vector of constraints, and returns their multipliers in terms of the duals of the draft's entries.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.cvx.affine import ONE, Affine
from harness.cvx.draft import ConeBlock, ConeKind, Curvature
from harness.cvx.epigraphs import column
from harness.cvx.polynomial.draft import PolynomialDraft


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Entry rows[i] is (atom - level[i]) / inverse[i], where the atom has the column columns[i]."""

    rows: Array
    columns: Array
    level: Affine
    inverse: Affine

    @classmethod
    def among(cls, draft: PolynomialDraft, vector: Affine) -> "Comparisons":
        """Find the entries that have one curved term."""
        is_curved = draft.is_curved(vector.col)
        terms = vector.where(is_curved)
        terms = terms.where((terms.counts() == 1)[terms.row] & (np.abs(terms.values.signs()) == 1))
        inverse = Affine.constant(terms.values.reciprocal(), terms.row.shape)
        return cls(terms.row, terms.col, -vector.where(~is_curved)[terms.row] * inverse, inverse)

    def __getitem__(self, kept: Array) -> "Comparisons":
        return Comparisons(self.rows[kept], self.columns[kept], self.level[kept], self.inverse[kept])

    def multipliers(self, of_differences: Affine, size: int) -> Affine:
        """Turn the multipliers of atom - level into those of the vector's entries."""
        return (of_differences * self.inverse).spread(self.rows, (size,))


def nonnegative(draft: PolynomialDraft, slacks: Affine) -> Affine:
    if draft.is_affine(slacks):
        return draft.nonnegative(slacks).multiplier(slacks.shape)
    found, size = Comparisons.among(draft, slacks), slacks.size
    blocks, is_above = draft.definitions(found.columns), found.inverse.values.signs() > 0
    is_defined = np.isin(found.columns, np.concatenate([found.rows[:0], *(each.owners for each in blocks)]))
    below, above = found[~is_above & is_defined], found[is_above & draft.is_root(found.columns)]
    rest = np.setdiff1d(np.arange(size), np.concatenate([below.rows, above.rows]))
    plain = draft.nonnegative(draft.require(Curvature.CONCAVE, slacks[rest]))
    return Affine.total(
        [
            plain.multiplier(rest.shape).spread(rest, slacks.shape),
            above.multipliers(_roots_above(draft, above), size),
            *(below.multipliers(-_atoms_below(draft, below, block), size) for block in blocks),
        ]
    )


def zero(draft: PolynomialDraft, slacks: Affine) -> Affine:
    """A root equals a level if their squares do, and the level is nonnegative."""
    if draft.is_affine(slacks):
        return draft.constrain(ConeKind.ZERO, slacks).multiplier(slacks.shape)
    found = Comparisons.among(draft, slacks)
    found = found[draft.is_root(found.columns)]
    rest = np.setdiff1d(np.arange(slacks.size), found.rows)
    squares = draft.radicands(found.columns) - draft.squares(column(found.level))
    plain, squared = (
        draft.constrain(ConeKind.ZERO, draft.require(Curvature.AFFINE, each)).multiplier(each.shape)
        for each in (slacks[rest], squares)
    )
    draft.nonnegative(found.level)
    of_roots = found.multipliers(_unsquared(squared, found.level), slacks.size)
    return plain.spread(rest, slacks.shape) + of_roots


def _atoms_below(draft: PolynomialDraft, found: Comparisons, block: ConeBlock) -> Affine:
    """An atom is at most a level if the constraints of its epigraph hold with the level for its variable."""
    assert block.owners is not None
    order = block.owners.argsort(kind="stable")
    starts, stops = (block.owners[order].searchsorted(found.columns, side) for side in ("left", "right"))
    counts = stops - starts
    owner = np.arange(len(counts)).repeat(counts)
    entries = block.entries[order[np.arange(len(owner)) + (stops - counts.cumsum())[owner]]]
    is_own = entries.col == found.columns[owner[entries.row // entries.shape[1]]]
    weights = replace(own := entries.where(is_own), col=np.full(len(own.col), ONE))
    entries = entries.where(~is_own) + weights * column(found.level[owner])
    if block.cone is ConeKind.SECOND_ORDER:
        duals = draft.square_cones(entries)
    else:  # its curvature was checked with the atom
        duals = draft.nonnegative(entries).multiplier(owner.shape)
    return Affine.gathered(found.rows.shape, owner[duals.row], duals.col, duals.values)


def _roots_above(draft: PolynomialDraft, found: Comparisons) -> Affine:
    """A root is at least r if its square is at least s^2 for some s >= r. Where r >= 0, that s is r."""
    is_nonnegative, is_void = draft.signs(found.level)
    unknown = np.flatnonzero(~is_nonnegative & ~is_void)
    raised = draft.variables(unknown.shape, sign=1)
    draft.nonnegative(raised)
    of_raised = draft.nonnegative(raised - found.level[unknown]).multiplier(unknown.shape)
    shape, kept = found.rows.shape, np.flatnonzero(~is_void)
    level = found.level.where(is_nonnegative[found.level.row]) + raised.spread(unknown, shape)
    squares = draft.radicands(found.columns[kept]) - draft.squares(column(level[kept]))
    squared = draft.nonnegative(draft.require(Curvature.CONCAVE, squares)).multiplier(kept.shape)
    return _unsquared(squared.spread(kept, shape), level) + of_raised.spread(unknown, shape)


def _unsquared(multipliers: Affine, level: Affine) -> Affine:
    """Where t = r, t^2 - r^2 changes 2r times as fast as t - r."""
    return multipliers * level.where((level.counts() == 1)[level.row] & (level.col == ONE)) * 2.0
