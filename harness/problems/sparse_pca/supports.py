"""Every support at once: which principal submatrices of F may have an eigenvalue above a level t.

F_SS is below t exactly when elimination in M = tI - F meets only positive pivots on S. Supports that begin
alike share their first steps, so the columns are taken in turn: each is dropped or eliminated. A branch
ends as soon as Gershgorin's theorem shows that no choice among the remaining columns can fail.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array

MOST_SUPPORTS = 10**8
MOST_WORK = 10**10  # supports times nonzeros cubed: the cost of decomposing every submatrix
STACK_ENTRIES = 2**17  # a larger stack of branches is halved
SCALING_ROUNDINGS = 6  # in |M_ij| / sqrt(M_ii M_jj): two roots, two reciprocals and two products
ROUNDING = 2.0**-52  # twice the relative error of one operation, which leaves room for underflow


def is_enumerable(order: int, size: int) -> bool:
    return size**3 <= MOST_WORK and math.comb(order, size) <= min(MOST_SUPPORTS, MOST_WORK // size**3)


@dataclass(frozen=True, eq=False)
class Branches:
    """A stack of partial supports, with their Schur complements `rest` on the columns still to come.

    The first `count` entries of a row of `chosen` are decided. `sound` says that their pivots were positive.
    """

    rest: Ball
    chosen: Array
    count: Array
    sound: Array

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, which: Any) -> "Branches":
        return Branches(self.rest[which], self.chosen[which], self.count[which], self.sound[which])

    def children(self, column: int, positive: Array) -> "Branches":
        """Drop the next column, then eliminate it. `positive` says where its pivot is."""
        below, rest = self.rest[:, 1:, :1], self.rest[:, 1:, 1:]
        eliminated = rest - below * (below / self.rest[:, :1, :1]).T
        chosen = self.chosen.copy()
        chosen[np.arange(len(self)), self.count] = column
        return Branches(
            rest.concatenate([rest, eliminated]),
            np.concatenate([self.chosen, chosen]),
            np.concatenate([self.count, self.count + 1]),
            np.concatenate([self.sound, self.sound & positive]),
        )


def suspects(cost: Ball, size: int, level: float) -> Iterator[Array]:
    """Yield supports, as rows. On every other one of this size, `cost` is proved to be below `level`."""
    if size == 1:
        yield np.flatnonzero(~(cost.diagonal().upper < level))[:, None]
        return
    order = cost.shape[0]
    columns = _heaviest_first(cost, size)
    root = (level * np.eye(order) - cost)[None, columns[:, None], columns]
    pending = [Branches(root, np.zeros((1, size), int), np.zeros(1, int), np.ones(1, bool))]
    while pending:
        with np.errstate(all="ignore"):  # a pivot that may be zero leaves an unsound branch, never trusted
            found, children = _advance(pending.pop(), order, size)
        if len(found):
            yield columns[found]
        if children is not None and len(children) > 1 and math.prod(children.rest.shape) > STACK_ENTRIES:
            pending += [children[: len(children) // 2], children[len(children) // 2 :]]
        elif children is not None:
            pending.append(children)


def _heaviest_first(cost: Ball, size: int) -> Array:
    """Order the columns by their Gershgorin bounds. Any order is valid; this one ends branches early."""
    sizes = np.abs(cost.upper)
    return np.argsort(-np.sort(sizes, axis=1)[:, -size:].sum(axis=1), kind="stable")


def _advance(branches: Branches, order: int, size: int) -> tuple[Array, Branches | None]:
    """Return the suspects among branches with no choice or only a pair left, and the others' children."""
    left, missing = branches.rest.shape[1], size - branches.count
    pivots = branches.rest.diagonal().lower
    couplings = _couplings(branches, pivots)
    largest = np.sort(couplings, axis=2)[:, :, :-size:-1]
    sums = np.cumsum(largest, axis=2)[np.arange(len(branches)), :, missing - 2]
    unsettled = ~(sums < 1 - (size + SCALING_ROUNDINGS) * ROUNDING).all(axis=1)

    paired = np.flatnonzero(unsettled & (missing == 2))
    which, first, second = np.nonzero(np.triu(~(couplings[paired] < 1 - SCALING_ROUNDINGS * ROUNDING), 1))
    pairs = branches.chosen[paired[which]]
    pairs[:, -2], pairs[:, -1] = order - left + first, order - left + second
    whole = unsettled & (missing > 2) & (missing == left)
    decided = np.arange(size) < size - left
    forced = np.where(decided, branches.chosen[whole], np.arange(order - size, order))

    going_on = unsettled & (missing > 2) & (missing < left)
    children = branches[going_on].children(order - left, pivots[going_on, 0] > 0) if going_on.any() else None
    return np.concatenate([pairs, forced]), children


def _couplings(branches: Branches, pivots: Array) -> Array:
    """Return |M_ij| / sqrt(M_ii M_jj) off the diagonal; not a number wherever a pivot is in doubt.

    A submatrix is definite if these sum to less than 1 in each of its rows, and a 2 x 2 one only then.
    """
    weights = 1 / np.sqrt(np.where((pivots > 0) & branches.sound[:, None], pivots, np.nan))
    couplings: Array = abs(branches.rest).upper * weights[:, :, None] * weights[:, None, :]
    diagonal = np.arange(pivots.shape[1])
    couplings[:, diagonal, diagonal] = 0.0
    return couplings
