"""Removing the worst negative entries of a point that fixes a positive vector u.

Mixing in the interior point lifts all entries by the worst violation, and so costs about n times its size.
Violations gather in a few rows, and lifting just those entries costs far less.
"""

from collections.abc import Iterator

import numpy as np

from harness.arrays import Array

SHARES_LEFT = (0.02, 0.1)  # of the worst violation; the many small ones are cheaper to mix away
SCALING_STEPS = 60  # each at least halves the error, because the matrix is semidefinite
SCALING_ERROR = 1e-14


def patched(point: Array, vector: Array, k: int) -> Iterator[Array]:
    """Yield less negative semidefinite points of trace k near `point`, which fix the unit `vector`.

    Adding N >= 0 with d_i = sum_j N_ij r_i / r_j on the diagonal keeps the matrix semidefinite, for any
    r > 0. A diagonal scaling then restores Xu = u, and mixing in uu' restores the trace.
    """
    worst = -float(point.min())
    for share in SHARES_LEFT if worst > 0 else ():
        lift = np.maximum(-share * worst - point, 0.0)
        sizes = np.sqrt(np.sqrt(np.vecdot(lift, lift)) + share * worst)
        lifted = rescaled(point + lift + np.diag(sizes * (lift @ (1 / sizes))), vector)
        surplus = float(lifted.trace()) - k
        if surplus > 0:
            mix = surplus / (surplus + k - 1)
            yield (1 - mix) * lifted + mix * np.outer(vector, vector)


def rescaled(matrix: Array, vector: Array) -> Array:
    """Return DMD with DMDu = u for a diagonal D, by Sinkhorn's symmetric iteration."""
    scales = np.ones(len(vector))
    for _ in range(SCALING_STEPS):
        ratios = scales * (matrix @ (scales * vector)) / vector
        if not SCALING_ERROR < np.abs(ratios - 1).max() < 1:
            break
        scales /= np.sqrt(ratios)
    return np.asarray(matrix * np.outer(scales, scales))
