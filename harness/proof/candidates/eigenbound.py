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


def levels_and_factors(matrix: Ball, k: int, basis: Array | None = None) -> Iterator[tuple[float, Array]]:
    """Yield t and G for `fantope_bound`, from `basis` or else from the matrix's own leading eigenvectors."""
    enclosure = FloatBall.exact(matrix)
    parts = (enclosure.mid,) if enclosure.rad is None else (enclosure.mid, enclosure.rad)
    root = definite.root_of_scale(max(map(definite.magnitude_of, parts)))
    inverse = 1.0 / root / root
    scaled = enclosure.mid * inverse
    order, trace, norm = len(scaled), float(scaled.trace()), definite.frobenius(scaled)
    radius = 0.0 if enclosure.rad is None else definite.frobenius(enclosure.rad * inverse)

    basis = leading_vectors(scaled, k) if basis is None else basis
    image = scaled @ basis
    values, rotation = np.linalg.eigh(basis.T @ image)
    basis = basis @ rotation
    residuals = image @ rotation - basis * values
    losses = ((residuals**2).sum(axis=0) / (values - values[0] + DROPS[:, None])).sum(axis=1)

    def candidate(drop: float, lift: float = 0.0) -> tuple[float, Array, float]:
        heights = np.sqrt(values - values[0] + drop)
        level, factor = float(values[0]) - drop + lift, basis * heights + residuals / heights
        remaining = abs(order * level + float(np.vdot(factor, factor)) - trace)
        return level, factor, definite.margin(order, remaining, level, factor, norm, radius)

    def shortfall(drop: float) -> float:
        level, factor, _ = candidate(drop)
        return max(0.0, float(np.linalg.eigvalsh(scaled - factor @ factor.T)[-1]) - level)

    room = definite.margin(order, abs(order * float(values[0]) - trace), 0.0, basis[:, :0], norm, radius)
    guess = min(DEEPEST_GUESS, float(DROPS[losses <= 0.05 * k * room].min(initial=1.0)))
    level, factor, room = candidate(guess)
    yield (level + HEADROOM[0] * room) / inverse, factor * root

    gap = max(0.0, guess - shortfall(guess))
    drop = float(DROPS[np.argmin(losses + k * np.maximum(DROPS - gap, 0.0))])
    level, factor, room = candidate(drop, shortfall(drop))
    for headroom in HEADROOM:
        yield (level + headroom * room) / inverse, factor * root
