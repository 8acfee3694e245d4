"""The terms that act entry by entry: nonnegativity, l1 penalties and l1 balls, in one proximal map."""

import numpy as np

from harness.arrays import Array
from harness.forms.terms import L1Ball, L1Penalty, Nonnegative
from harness.solvers.general.scaled import Scaled


class EntrywiseTerms:
    """The map is a soft threshold, whose level the ball may raise. It acts on packed entries."""

    def __init__(self, scaled: Scaled, counts: Array) -> None:
        self.scaled, self.counts = scaled, counts
        self.has_ball = bool(np.isfinite(scaled.radius))
        self.present = scaled.nonnegative or scaled.weight > 0 or self.has_ball
        self.level = 0.0

    def removed(self, entries: Array, penalty: float) -> Array:
        """Return `entries` minus their image under the map: the multiplier, over `penalty`."""
        level = self.scaled.weight / penalty
        if self.has_ball:
            level = max(level, self.ball_level(entries if self.scaled.nonnegative else np.abs(entries)))
        return np.asarray(entries.clip(-np.inf if self.scaled.nonnegative else -level, level))

    def ball_level(self, sizes: Array) -> float:
        """Return the root t of sum counts max(sizes - t, 0) = radius, by Newton's method from the last one.

        The function is convex and piecewise linear, so after one step the iterates rise to the root.
        """
        level = self.level if self.level < sizes.max() else 0.0
        found = -1
        for _ in range(len(sizes)):
            above = np.flatnonzero(sizes > level)
            if len(above) in (found, 0):
                break
            found, counts = len(above), self.counts[above]
            level = max(float(counts @ sizes[above] - self.scaled.radius) / counts.sum(), 0.0)
        self.level = level
        return level

    def multipliers(self, total: Array) -> tuple[float, Array, dict[int, Array]]:
        """Share out the matrix `total`; return the bound's constant, the adjoint, and each term's part."""
        scaled, terms = self.scaled, self.scaled.form.terms
        level = scaled.weight
        if self.has_ball:
            level = max(level, float(total.max() if scaled.nonnegative else np.abs(total).max()))
        rest = total.clip(-level, level)
        below = np.maximum(rest - total, 0.0) * scaled.nonnegative
        constant = scaled.radius * (level - scaled.weight) if self.has_ball else 0.0
        adjoint, parts = rest - below, {}
        for place, term in enumerate(terms):
            if isinstance(term, Nonnegative):
                parts[place], below = below, np.zeros_like(total)
            elif isinstance(term, L1Penalty):
                parts[place] = rest.clip(-term.weight / scaled.unit, term.weight / scaled.unit)
                rest = rest - parts[place]
        for place, term in enumerate(terms):
            if isinstance(term, L1Ball):
                parts[place] = rest * (term.radius == scaled.radius)
                rest = rest - parts[place]
        return constant, adjoint, parts
