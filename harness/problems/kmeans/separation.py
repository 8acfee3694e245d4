"""Multipliers in closed form, which prove a well-separated clustering optimal without any n x n matrix.

For a point i of cluster a, let y_i be its offset from the centroid c_a. For a level t > 0 and b != a, let

    e_ib = y_i'(c_b - c_a),    g_ab = |c_a - c_b|^2 - t (1 / n_a + 1 / n_b),    m_ib = g_ab - 2 e_ib.

Take N_ij = m_ib m_ja / (2 g_ab) for i in a and j in b, zero within clusters, and w_i = |y_i|^2 + t / n_a
(Iguchi, Mixon, Peterson and Villar). With D the squared distances and H the clustering's own Z,

    D / 2 + t I - (w 1' + 1 w') / 2 - N  =  t (I - H) - S,       S_ij = y_i'y_j + 2 e_ib e_ja / g_ab.

S vanishes on the range of H. So if g > 0, m >= 0 and S <= t I, every Z of the rung `sdp` has
<D, Z> / 2 >= 1'w - k t, and that is the clustering's own sum of squares.

S is bilinear in the offsets. A cluster's offsets Y may thus be replaced by any R' with Y'Y <= RR', for then
Y = U R' with |U|_2 <= 1. That leaves a matrix of order k d at most.
"""

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.problems.kmeans.points import Centred
from harness.problems.statement import shaped


class Separation:
    """Entry (a, b) of `squares` is |c_a - c_b|^2, and of `reaches` the largest e_ib over the points of a."""

    def __init__(self, centred: Centred) -> None:
        self.ball, self.sizes = centred.points.ball, centred.sizes
        self.cols, self.total = centred.residuals.shape[1], centred.sum_of_squares
        rows = np.split(np.argsort(centred.labels, kind="stable"), np.cumsum(self.sizes)[:-1])
        self.offsets = [centred.residuals[members] for members in rows]
        self.steps = [centred.steps_from(cluster) for cluster in range(len(rows))]
        self.squares = self.ball.concatenate([(steps * steps).sum(axis=1)[None, :] for steps in self.steps])
        self.reaches = self.ball.concatenate([own.max(axis=0)[None, :] for own in self._along(self.offsets)])
        self.apart = ~np.eye(len(rows), dtype=bool)
        self.inverses = 1.0 / self.ball.exact(self.sizes)
        self.large = np.flatnonzero(self.sizes > self.cols)

    def bound(self, witness: Arrays) -> Ball:
        """Return the clustering's sum of squares, once it is shown to bound the rung `sdp`."""
        level = float(shaped(witness, "level"))
        gaps = self.squares - (self.inverses[:, None] + self.inverses[None, :]) * level
        margins = (gaps - self.reaches * 2.0)[self.apart]
        if not (level > 0 and (gaps[self.apart].lower > 0).all() and (margins.lower >= 0).all()):
            raise UnprovedError("the clusters are not shown to be far enough apart for this level")
        blocks = self._compressed(shaped(witness, "roots", len(self.large), self.cols, self.cols))
        owners = np.repeat(np.arange(len(blocks)), [block.shape[0] for block in blocks])
        rows, reaches = self.ball.concatenate(blocks), self.ball.concatenate(self._along(blocks))
        gaps = gaps * self.apart + np.eye(len(blocks))  # e is zero within a cluster, so any divisor will do
        ratios = reaches / gaps[owners] * self.apart[owners] * 2.0
        if not (rows @ rows.T + ratios[:, owners] * reaches[:, owners].T).is_below(level):
            raise UnprovedError("the clusters are not shown to be narrow enough for this level")
        return self.total

    def _compressed(self, roots: Array) -> list[Ball]:
        blocks = list(self.offsets)
        for cluster, root in zip(self.large, roots, strict=True):
            if not (blocks[cluster].T @ blocks[cluster]).is_below(0.0, root):
                raise UnprovedError("a root is not shown to cover its cluster's scatter")
            blocks[cluster] = self.ball.exact(root.T)
        return blocks

    def _along(self, blocks: list[Ball]) -> list[Ball]:
        """Return e for the rows of each cluster's block."""
        return [block @ steps.T for block, steps in zip(blocks, self.steps, strict=True)]
