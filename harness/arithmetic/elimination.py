"""Sparse Gaussian elimination in rational numbers. A matrix maps each row to its nonzero entries."""

from typing import Any, TypeAlias

from harness.arithmetic.ball import UnprovedError

Rows: TypeAlias = dict[int, dict[int, Any]]

MOST_WORK = 3 * 10**9  # operations, each weighted by the bits of its pivot: a few seconds


def is_semidefinite(rows: Rows) -> bool:
    """Eliminate a symmetric matrix in place, the emptiest row first. A zero pivot needs a zero row."""
    work = 0
    while rows:
        index = min(rows, key=lambda candidate: len(rows[candidate]))
        row = rows.pop(index)
        pivot = row.pop(index, 0)
        if pivot < 0 or (row and not pivot):
            return False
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
    return True
