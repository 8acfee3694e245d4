"""A bound on k-means for more points than one SDP can take.

A clustering of all the points clusters each of some disjoint pieces, and a piece's own centroids fit it at
least as well. So the optimum is at least the sum of the pieces' optima, and each has the bound of its own
`sdp`. This bounds the hard problem only, not a rung. It is close if every piece resembles the whole.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.problems.semidefinite import SemidefiniteProblem
from harness.problems.session import Session
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.dual import dual_bound
from harness.proof.evidence import Kind

Restriction: TypeAlias = Callable[[Array], SemidefiniteProblem[Any]]

LEAST_SIZE, MOST_SIZE, POINTS_PER_CLUSTER = 120, 400, 12
MOST_ENTRIES = 2**23  # of all the pieces' multipliers together
ACCURACY = 3e-5
TIME_SHARE = 0.8


def deal(points: Array, labels: Array) -> Array | None:
    """Return each point's piece. Neighbours in a cluster are dealt to different pieces, as cards are."""
    from scipy.spatial import KDTree

    size = max(LEAST_SIZE, POINTS_PER_CLUSTER * (int(labels.max()) + 1))
    if size > MOST_SIZE or not 2 * size <= len(points) <= MOST_ENTRIES // size:
        return None
    nearby = KDTree(points).indices
    pieces = np.empty(len(points), dtype=np.int64)
    pieces[nearby[np.argsort(labels[nearby], kind="stable")]] = np.arange(len(points)) % (len(points) // size)
    return pieces


def solve_pieces(session: Session, pieces: Array, restricted: Restriction) -> Arrays:
    """Return `pieces` and, as `P.NAME`, the bound's witness for each piece P that there is time for."""
    witness, reserve = {"pieces": pieces}, (1 - TIME_SHARE) * session.remaining()
    for piece in range(pieces.max() + 1):
        if session.remaining() <= reserve:
            break
        form = restricted(pieces == piece).form_of("sdp", {})
        multipliers = session.solve(form, accuracy=ACCURACY).multipliers
        for candidate in bound_witnesses(form, multipliers):
            with suppress(UnprovedError):
                dual_bound(form, candidate)
                witness |= {f"{piece}.{name}": values for name, values in candidate.items()}
                break
    return witness


def bound(witness: Arrays, restricted: Restriction, ball: type[Ball]) -> Ball:
    """Add up the pieces' bounds. A piece without one counts zero."""
    own: dict[int, dict[str, Array]] = {}
    for key, values in witness.items():
        piece, _, name = key.partition(".")
        if piece.isdecimal():
            own.setdefault(int(piece), {})[name] = values
    total = ball.exact(0.0)
    for number, arrays in own.items():
        total = total + restricted(witness["pieces"] == number).evaluate(Kind.BOUND, "sdp", arrays)
    return total
