"""A bound on k-means for more points than one SDP can take.

The optimum is at least the sum of the pieces' optima, and each has the bound of its own `sdp`. This bounds
the hard problem only, not a rung. It is close if every piece resembles the whole.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.problems.clustering.problem import Clustering
from harness.problems.semidefinite.problem import proved_witness
from harness.problems.session import Session
from harness.proof.tree import Kind, Method, Step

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


def solve_pieces(
    session: Session, pieces: Array, restricted: Callable[[Array], Clustering[Any]]
) -> Step | None:
    """Return the sum over the pieces that there is time for, if any."""
    bounds, reserve = {}, (1 - TIME_SHARE) * session.remaining()
    for number in range(pieces.max() + 1):
        if session.remaining() <= reserve:
            break
        piece = restricted(pieces == number)
        form = piece.form_to_solve("sdp", {})
        multipliers = session.solve(form, accuracy=ACCURACY).multipliers
        if (witness := proved_witness(form, multipliers)) is not None:
            bounds[number] = piece.bound_step("sdp", witness)
    solved = {"pieces": np.where(np.isin(pieces, list(bounds)), pieces, -1)}
    children = {str(number): step for number, step in bounds.items()}
    return Step(Kind.EXHAUSTIVE, "", solved, "pieces", Method.SUM, children) if bounds else None
