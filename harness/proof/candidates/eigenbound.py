"""Candidates for the level t and the factor G in the Fantope bound. Nothing here is trusted.

From an orthonormal V with V'SV = diag(w) and R = SV - V diag(w), take t = min(w) - drop and

    G = V diag(w - t)^(1/2) + R diag(w - t)^(-1/2).

Then tI + GG' - S vanishes on V, and is semidefinite once t is above the rest of the spectrum. The bound
exceeds sum(w) by sum |r_i|^2 / (w_i - t), so the best drop is as deep as the eigenvalue gap allows.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import leading_vectors
from harness.proof import definite
from harness.proof.floating import FloatBall

DROPS = 2.0 ** np.arange(-60.0, 1.0)  # relative to the largest entry of S
DEEPEST_GUESS = 2.0**-10  # of the first try, which does not know the gap
NEGLIGIBLE = 0.05  # of what the margin adds to the bound
HEADROOM = (1.2, 4.0, 100.0)  # multiples of the margin, for the rounding errors of the candidate itself


def bound_witnesses(
    form: Semidefinite, multipliers: Sequence[Array], basis: Array | None = None
) -> Iterator[Arrays]:
    """Yield witnesses for `form.bound`, the strongest first; the caller stops at the first that holds."""
    _, matrix = form.shares(multipliers)
    if not np.isfinite(matrix.mid).all():
        return
    named = {f"multiplier{index}": multiplier for index, multiplier in enumerate(multipliers)}
    for level, factor in levels_and_factors(matrix, form.k, basis):
        yield {**named, "level": np.array(level), "factor": factor}


class Ritz:
    """The Ritz pairs of S in a basis, largest first. Values and residuals are those of S / `unit`.

    Without a basis they are S's own k leading eigenpairs.
    """

    def __init__(self, matrix: Ball, k: int, basis: Array | None = None) -> None:
        enclosure = FloatBall.exact(matrix)
        parts = (enclosure.mid,) if enclosure.rad is None else (enclosure.mid, enclosure.rad)
        self._root = definite.root_of_scale(max(map(definite.magnitude_of, parts)))
        self.unit = self._root * self._root
        self._matrix, self._inverse = enclosure.mid, 1.0 / self.unit
        self._trace = float((self._matrix.diagonal() * self._inverse).sum())
        self._norm, *radius = (definite.frobenius(part, self._inverse) for part in parts)
        self._radius = sum(radius)
        basis = leading_vectors(self._matrix * self._inverse, k) if basis is None else basis
        self.values, self.vectors, self.residuals = self._pairs(basis)

    def _pairs(self, basis: Array) -> tuple[Array, Array, Array]:
        image = self._matrix @ basis
        image *= self._inverse
        values, rotation = np.linalg.eigh(basis.T @ image)
        values, rotation = values[::-1], np.ascontiguousarray(rotation[:, ::-1])
        vectors = basis @ rotation
        return values, vectors, image @ rotation - vectors * values

    def extend(self, directions: Array) -> None:
        """Append the Ritz pairs of further directions, made orthogonal to those at hand."""
        for _ in range(2):
            directions = np.linalg.qr(directions - self.vectors @ (self.vectors.T @ directions)).Q
        pairs = zip((self.values, self.vectors, self.residuals), self._pairs(directions), strict=True)
        self.values, self.vectors, self.residuals = map(np.hstack, pairs)

    def room(self, count: int) -> float:
        """Return about the margin that the test needs, with the level at value number `count`."""
        order = len(self._matrix)
        remaining = abs(order * float(self.values[count - 1]) - self._trace)
        return definite.margin(order, remaining, 0.0, self.vectors[:, :0], self._norm, self._radius)

    def losses(self, count: int, drops: Array) -> Array:
        """Return by how much the bound exceeds the sum of the first `count` values, for each drop."""
        heights = self.values[:count] - self.values[count - 1] + drops[:, None]
        return np.asarray((np.square(self.residuals[:, :count]).sum(axis=0) / heights).sum(axis=1))

    def witness(
        self, count: int, drop: float, lift: float = 0.0, headroom: float = HEADROOM[0]
    ) -> tuple[float, Array]:
        """Return t and G for the first `count` pairs, in the units of S."""
        order, (level, factor) = len(self._matrix), self._candidate(count, drop)
        level += lift
        remaining = abs(order * level + float(np.vdot(factor, factor)) - self._trace)
        room = definite.margin(order, remaining, level, factor, self._norm, self._radius)
        return (level + headroom * room) * self.unit, factor * self._root

    def shortfall(self, count: int, drop: float) -> float:
        """Return by how much the level is too low."""
        level, factor = self._candidate(count, drop)
        rest = self._matrix * self._inverse - factor @ factor.T
        return max(0.0, float(np.linalg.eigvalsh(rest)[-1]) - level)

    def _candidate(self, count: int, drop: float) -> tuple[float, Array]:
        least = float(self.values[count - 1])
        heights = np.sqrt(self.values[:count] - least + drop)
        return least - drop, self.vectors[:, :count] * heights + self.residuals[:, :count] / heights


def levels_and_factors(matrix: Ball, k: int, basis: Array | None = None) -> Iterator[tuple[float, Array]]:
    """Yield t and G for `fantope_bound`, from `basis` or else from the matrix's own leading eigenvectors.

    The first guesses that the eigenvalue gap is wide enough. The others measure it, which is slower.
    """
    ritz = Ritz(matrix, k, basis)
    count = len(ritz.values)
    losses = ritz.losses(count, DROPS)
    guess = min(DEEPEST_GUESS, float(DROPS[losses <= NEGLIGIBLE * count * ritz.room(count)].min(initial=1.0)))
    yield ritz.witness(count, guess)

    gap = max(0.0, guess - ritz.shortfall(count, guess))
    drop = float(DROPS[np.argmin(losses + count * np.maximum(DROPS - gap, 0.0))])
    lift = ritz.shortfall(count, drop)
    for headroom in HEADROOM:
        yield ritz.witness(count, drop, lift, headroom)
