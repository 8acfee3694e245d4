"""Sparse Gaussian elimination in rational numbers. A matrix maps each row to its nonzero entries."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq_mat

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError

Rows: TypeAlias = dict[int, dict[int, Any]]

MOST_WORK = 3 * 10**9  # operations, each weighted by the bits of its pivot: a few seconds
DENSE_FROM = 24  # entries in the emptiest row
MOST_DENSE_WORK = 10**12  # the fourth power of the order, times the bits of an entry: a few seconds


def is_semidefinite(rows: Rows) -> bool:
    """The matrix is used up. A zero pivot needs a zero row."""
    is_sparse = True
    for index, pivot, row in pivots(rows):
        if pivot < 0 or (row and not pivot):
            return False
        if is_sparse and len(row) >= DENSE_FROM:
            if _has_semidefinite_core({**rows, index: {**row, index: pivot}}):
                return True
            is_sparse = False
    return True


def pivots(rows: Rows) -> Iterator[tuple[int, Any, dict[int, Any]]]:
    """Eliminate a symmetric matrix in place, the emptiest row first. Yield each index, pivot and row."""
    work = 0
    while rows:
        index = min(rows, key=lambda candidate: len(rows[candidate]))
        row = rows.pop(index)
        pivot = row.pop(index, 0)
        yield index, pivot, row
        work += len(row) ** 2 * (1000 + pivot.height_bits()) if row else 0
        if work > MOST_WORK:
            raise UnprovedError("the matrix is too large to be shown semidefinite in exact arithmetic")
        for other, entry in row.items():
            target, factor = rows[other], entry / pivot
            del target[index]
            for column, value in row.items():
                if updated := target.get(column, 0) - factor * value:
                    target[column] = updated
                else:
                    target.pop(column, None)


def _has_semidefinite_core(rows: Rows) -> bool:
    """A symmetric matrix of rank r is semidefinite if its part on r independent rows and columns is."""
    bits = max(entry.height_bits() for row in rows.values() for entry in row.values())
    if len(rows) ** 4 * bits > MOST_DENSE_WORK:
        return False
    matrix = fmpq_mat([[row.get(column, 0) for column in rows] for row in rows.values()])
    core = independent_columns(*matrix.numer_denom()[0].rref()[::2])
    if not all(matrix[index, index] > 0 for index in core):
        return False
    roots = np.array([arb(matrix[index, index]).sqrt().mid() for index in core])
    scaled = ArbBall([[arb(matrix[row, column]) for column in core] for row in core]) / ArbBall(
        np.outer(roots, roots)
    )
    return (-scaled).is_below(0.0)


def independent_columns(echelon: Any, rank: int) -> list[int]:
    """Return where the rows of one of FLINT's matrices in echelon form begin."""
    found: list[int] = []
    for column in range(echelon.ncols()):
        if len(found) < rank and int(echelon[len(found), column]):
            found.append(column)
    return found
