"""Finding the matrices that expose a face: in the data itself, or by solving for one."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, qr, solve_triangular

from harness.arrays import Array, Sparse
from harness.solvers.interior.blocks import Blocks
from harness.solvers.interior.faces import NEGLIGIBLE, DualFace, ExposedFace, PrimalFace, summed, unit_rows
from harness.solvers.interior.method import PredictorCorrector
from harness.solvers.interior.path import Allowance
from harness.solvers.interior.scaled import ScaledPair
from harness.solvers.interior.standard import Pair, SymmetricEntries

MOST_STEPS, SETTLED = 25, 1e-7  # of the search for a hidden face, and the residual at which it ends
SINGULAR = 1e-5  # relative to X's largest entry
SIMPLE, ROUGHLY = 60, 1e-4  # the kernel's entries are multiples of 1 / 60, as near as this


def primal_face(pair: Pair, blocks: Blocks) -> ExposedFace | None:
    """Find the equations <A_i, X> = 0 whose matrices are semidefinite."""
    entries, count = pair.matrices, len(pair.rhs)
    diagonal = entries.where(entries.row == entries.col)
    signs = np.bincount(diagonal.owner, np.sign(diagonal.value), count)
    lines, lengths = (np.bincount(each.owner, minlength=count) for each in (diagonal, entries))
    found = (pair.rhs == 0) & (np.abs(signs) == lines) & (lines > 0) & (2 * lengths <= lines * (lines + 1))
    if not found.any():
        return None
    found &= ~pair.free.any(axis=1)
    for owner in np.flatnonzero(found & (lengths > lines)).tolist():
        found[owner] = _is_semidefinite(entries.where(entries.owner == owner), np.sign(signs[owner]))
    if not found.any():
        return None
    sizes = np.zeros(count)
    np.maximum.at(sizes, diagonal.owner, np.abs(diagonal.value))
    direction = np.divide(np.sign(signs), sizes, np.zeros(count), where=found)
    own = entries.where(found[entries.owner])
    exposing = summed(replace(own, owner=0 * own.owner, value=own.value * direction[own.owner]), pair.order)
    rest = replace(pair, matrices=entries.where(~found[entries.owner]))
    return ExposedFace(rest, blocks, *_echelon(exposing, pair.order), direction, blocks.flat(exposing))


def _on_support(entries: SymmetricEntries) -> tuple[Array, Array]:
    lines = np.flatnonzero(np.bincount(np.append(entries.row, entries.col)))
    row, col = (np.searchsorted(lines, each) for each in (entries.row, entries.col))
    return lines, replace(entries, row=row, col=col).dense(len(lines))


def _is_semidefinite(entries: SymmetricEntries, sign: float) -> bool:
    matrix = sign * _on_support(entries)[1]
    matrix.flat[:: len(matrix) + 1] *= 1 + NEGLIGIBLE * len(matrix)
    return not lapack.dpotrf(matrix)[1]


def _echelon(entries: SymmetricEntries, order: int) -> tuple[Sparse, Array]:
    """Return rows that span a semidefinite matrix's range, and the pivots at which they are the identity."""
    off, is_coupled = entries.row != entries.col, np.zeros(order, bool)
    is_coupled[entries.row[off]] = is_coupled[entries.col[off]] = True
    pivots = entries.row[~is_coupled[entries.row]]
    rows = unit_rows(pivots, order)
    if not off.any():
        return rows, pivots
    lines, matrix = _on_support(entries.where(is_coupled[entries.row]))
    factor, ranking, rank, _ = lapack.dpstrf(matrix, NEGLIGIBLE * len(lines) * matrix.max())
    coupled, lines = np.zeros((rank, order)), lines[ranking - 1]
    coupled[:, lines] = solve_triangular(factor[:rank, :rank], np.triu(factor[:rank]))
    coupled[np.abs(coupled) < NEGLIGIBLE * len(lines)] = 0.0
    return sparse.vstack([rows, sparse.csr_array(coupled)], format="csr"), np.append(pivots, lines[:rank])


def hidden_face(pair: Pair, scaled: ScaledPair, allowance: Allowance) -> PrimalFace | None:
    """Find a face that a combination of the equations exposes, if its kernel has simple entries.

    With no cost, the iterates tend to a feasible X of the largest rank.
    """
    blocks, method = scaled.blocks, PredictorCorrector(scaled.without_cost())
    with suppress(np.linalg.LinAlgError):
        for _ in range(MOST_STEPS):
            if method.iterate.primal_error < SETTLED or not allowance.admits(0.0):
                break
            method.step()
            allowance.iterations += 1
    if method.has_reached_equations or not method.iterate.primal_error < SETTLED:
        return None
    x, rows, pivots = method.iterate.x, [], []
    for group in blocks.groups:
        values, vectors = np.linalg.eigh(x[group.span].reshape(group.count, group.order, group.order))
        ranks = np.count_nonzero(values < SINGULAR * x[blocks.diagonal].max(), axis=1)
        for number in np.flatnonzero(ranks).tolist():
            kernel, lines = vectors[number, :, : ranks[number]].T, group.lines[number]
            own = qr(kernel, mode="r", pivoting=True)[1][: len(kernel)]
            rough = np.linalg.solve(kernel[:, own], kernel)
            if np.abs((simple := np.round(rough * SIMPLE) / SIMPLE) - rough).max() > ROUGHLY:
                return None
            row, col = np.nonzero(simple)
            rows.append(sparse.csr_array((simple[row, col], (row, lines[col])), (len(kernel), pair.order)))
            pivots.append(lines[own])
    if not rows:
        return None
    return PrimalFace(pair, blocks, sparse.vstack(rows, format="csr"), np.concatenate(pivots))


def dual_face(pair: Pair, blocks: Blocks) -> DualFace | None:
    """Find the lines with no diagonal, and opposite inequalities by a random sum of their coefficients."""
    order, weights = pair.order, 1 + np.sin(np.arange(len(pair.rhs) + 1) ** 2) / 2
    sizes, keys, couplings = np.zeros(order), np.zeros(order), np.zeros(order)
    for entries, factors in ((pair.matrices, weights), (pair.cost, weights[-1:])):
        is_diagonal = entries.row == entries.col
        own = entries.where(is_diagonal)
        sizes += np.bincount(own.row, np.abs(own.value), order)
        keys += np.bincount(own.row, own.value * factors[own.owner], order)
        couplings[entries.row[~is_diagonal]] = couplings[entries.col[~is_diagonal]] = 1.0
    exposing = 1.0 * (sizes == 0)
    scalars = np.flatnonzero((couplings == 0) & (sizes > 0))
    if len(scalars) > 1:
        keys = np.round(keys[scalars] / sizes[scalars], 14)
        distinct, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_paired = np.isin(-distinct, distinct) & (distinct != 0)
        exposing[scalars] = is_paired[index] / (sizes[scalars] * counts[index])
    return DualFace(pair, blocks, exposing) if exposing.any() else None
