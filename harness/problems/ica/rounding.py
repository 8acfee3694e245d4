"""From a moment matrix to a direction, in plain floating point. Nothing here is trusted."""

import numpy as np

from harness.arrays import Array
from harness.forms.spectrum import Spectrum
from harness.problems.ica.moments import IndexPairs

DRAWS = 3  # random vectors in the range of X, for where several directions tie
MOST_STEPS = 100
MOST_HALVINGS = 30
STATIONARY = 1e-13  # a gradient this small, relative to the cumulants, is rounding
FIXED_STARTS = 16
TIED = 1e-10  # relative: heights this close count as equal
GRID = 2.0**-10  # far coarser than the error of Newton's method, even at a flat maximum


def rounded_direction(
    relaxed: Spectrum, quartic: Array, pairs: IndexPairs, rng: np.random.Generator
) -> Array:
    """Fold the top eigenvector of X into a matrix, and climb |q| from the top eigenvector of that."""
    draws = rng.standard_normal((DRAWS, len(pairs))) @ relaxed.matrix
    starts = []
    for features in (relaxed.vectors[:, 0], *draws):
        values, vectors = np.linalg.eigh(pairs.folded(features))
        starts.append(vectors[:, np.abs(values).argmax()])
    best = max(starts, key=lambda start: abs(height(start, quartic, pairs)))
    return ascended(best, quartic * np.copysign(1.0, height(best, quartic, pairs)), pairs)


def first_of_equals(rounded: Array, quartic: Array, pairs: IndexPairs) -> Array:
    """Return the first of the highest maxima that fixed starts reach, unless `rounded` is higher still.

    Where directions tie, the choice then does not depend on the solver.
    """
    starts = np.random.default_rng(0).standard_normal((FIXED_STARTS, len(rounded)))
    maxima = [*(ascended(start / np.linalg.norm(start), quartic, pairs) for start in starts), rounded]
    heights = np.array([height(direction, quartic, pairs) for direction in maxima])
    return maxima[int(np.argmax(heights >= heights.max() * (1 - TIED)))]


def canonical(maximum: Array, quartic: Array, pairs: IndexPairs) -> Array:
    """Climb again from the nearest point of a grid, so that solvers that agree do so to the last bit."""
    steps = np.rint(maximum / GRID)
    steps = steps * np.sign(steps[np.abs(steps).argmax()]) + 0.0  # the sum turns -0 into 0
    again = ascended(steps / np.linalg.norm(steps), quartic, pairs)
    return again if height(again, quartic, pairs) >= height(maximum, quartic, pairs) * (1 - TIED) else maximum


def height(direction: Array, quartic: Array, pairs: IndexPairs) -> float:
    features = pairs.features(direction)
    return float(features @ quartic @ features)


def ascended(direction: Array, quartic: Array, pairs: IndexPairs) -> Array:
    """Climb q(u) = u'H(u)u on the sphere by Newton's method, where H(u) is Q f(u) folded.

    On the tangent space the gradient is 4 Hu and the Hessian 4 (3H - qI). Taking its eigenvalues in
    magnitude makes every step an ascent.
    """
    identity, rounding = np.eye(len(direction)), STATIONARY * np.abs(quartic).max()
    for _ in range(MOST_STEPS):
        matrix = pairs.folded(quartic @ pairs.features(direction))
        tangent = identity - np.outer(direction, direction)
        value, gradient = direction @ matrix @ direction, tangent @ matrix @ direction
        slope = np.linalg.norm(gradient)
        if not slope > rounding:
            break
        curvatures, axes = np.linalg.eigh(tangent @ (value * identity - 3 * matrix) @ tangent)
        step = tangent @ axes @ (gradient @ axes / np.maximum(np.abs(curvatures), slope))
        trials = (direction + step / 2**halvings for halvings in range(MOST_HALVINGS))
        units = (trial / np.linalg.norm(trial) for trial in trials)
        higher = next((unit for unit in units if height(unit, quartic, pairs) > value - rounding), None)
        if higher is None:
            break
        direction = higher
    return direction
