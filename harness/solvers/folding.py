"""Purification of a large matrix in few squarings, for a k that no small face suits.

Lanczos quadrature estimates a window [a, b] that holds eigenvalue k and few others. Each squaring folds the
spectrum over itself beyond one end of the window, which parts a from b twice as fast as X^2 does. Once all
eigenvalues outside the window are 0 or 1, X - X^2 has low rank, and purification goes on within its range.
A spectrum that falls by orders of magnitude before eigenvalue k is first evened out by one inversion.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.solvers.purification import MOST_STEPS, ProductBudget, last_step

SMALLEST_ORDER = 256
PROBES, LANCZOS_STEPS = 8, 40
DEVIATIONS = 4  # of an estimated count, kept between eigenvalue k and each end of the window
BEYOND = 0.02  # of the spectrum's width, added at both ends: Lanczos finds them from inside
BLUR = 1e-5  # of that width: what float32 may move a node by
WIDEST_WINDOW = 0.3  # of the eigenvalues; a wider one is opened a little, and estimated again
OPENINGS = 2  # folding lays distant eigenvalues beside the window, so a narrower one would cost digits
GRADED = 0.01  # of the largest eigenvalue; a wide window below it would take many squarings to open
RESOLVENT = 2  # the squarings that cost as much as one
COMMUTES = 1e-10  # of the spectrum's width
OPEN, PURE = 0.5, 1e-12  # the window's width before a new estimate; what is left of the others at the end


@dataclass(frozen=True)
class Window:
    """The spectrum is in [low, high]. About `count` eigenvalues, number k among them, are in [a, b]."""

    low: float
    high: float
    a: float
    b: float
    count: float


def solve_by_folding(cost: Array, k: int, budget: ProductBudget) -> Array | None:
    """Return the optimum, or None if eigenvalue k is in a large cluster, or was not in the window."""
    order = len(cost)
    if not (_margin(order, k) < min(k, order - k) and budget.spend(LANCZOS_STEPS)):
        return None
    window = _window(cost, k)
    if not window.low < window.high:
        return None
    spread, start = window.high - window.low, cost
    is_graded = window.count > WIDEST_WINDOW * order and abs(window.b) < GRADED * window.high
    if is_graded and budget.spend(RESOLVENT + LANCZOS_STEPS) and (eased := _resolvent(cost, k)) is not None:
        start, window = eased, _window(eased, k)
    width = window.high - window.low
    folded = Folded(start / width, (window.a - window.low) / width, (window.b - window.low) / width)
    folded.point.flat[:: order + 1] -= window.low / width
    count = window.count
    for _ in range(OPENINGS):
        if count <= WIDEST_WINDOW * order:
            break
        if not (folded.fold(budget, 1 - OPEN) and budget.spend(LANCZOS_STEPS)):
            return None
        window = _window(folded.point, k)
        folded.a, folded.b, count = max(folded.a, window.a), min(folded.b, window.b), window.count
    if not (count <= WIDEST_WINDOW * order and folded.a < folded.b and folded.fold(budget, PURE)):
        return None
    point = _finished(folded.point, k, math.ceil(count), budget)
    return point if point is not None and _commutator(cost, point) <= COMMUTES * spread else None


def _resolvent(cost: Array, k: int) -> Array | None:
    """Return -s (F + sI)^-1, which has F's optimum, with eigenvalue k away from the spectrum's ends.

    The shift s is pivot k of Cholesky's method. Return None if F has fewer pivots, or F + sI is not definite.
    """
    from scipy.linalg.lapack import dpotrf, dpotri, dpstrf

    factor, _, rank, _ = dpstrf(cost.T)
    if rank <= k:
        return None
    shifted = cost / factor[k - 1, k - 1] ** 2
    shifted.flat[:: len(cost) + 1] += 1
    factor, failed = dpotrf(shifted.T, overwrite_a=True)
    if failed:
        return None
    upper = dpotri(factor, overwrite_c=True)[0]
    return np.asarray(-(upper + np.triu(upper, 1).T).T)


def _margin(order: int, k: int) -> float:
    return DEVIATIONS * math.sqrt(2 * k * (1 - k / order) / PROBES)


def _commutator(cost: Array, point: Array) -> float:
    """Estimate |FX - XF|_F. It is large if eigenvalue k was so near the window's end as to be blurred."""
    probes = np.random.default_rng(0).standard_normal((len(cost), PROBES)) / math.sqrt(PROBES)
    return float(np.linalg.norm(cost @ (point @ probes) - point @ (cost @ probes)))


@dataclass
class Folded:
    """X has its spectrum in [0, 1]. It keeps the cost's order within [a, b], and the rest on their sides."""

    point: Array
    a: float
    b: float

    def fold(self, budget: ProductBudget, outside: float) -> bool:
        """Square until [a, b] leaves at most `outside` of [0, 1]. Return False at a limit."""
        point, square = self.point, np.empty_like(self.point)
        diagonal = slice(None, None, len(point) + 1)
        below, above, is_reversed = self.a, 1 - self.b, False
        while below + above > outside:
            if not budget.spend():
                return False
            if reverses := below < above:  # (X - (1 - p))^2 is ((I - X) - p)^2
                below, above, is_reversed = above, below, not is_reversed
            crease = below / 2
            point.flat[diagonal] -= 1 - crease if reverses else crease
            point /= 1 - crease
            point, square = np.matmul(point, point.T, out=square), point
            share = above / (1 - crease)
            below, above = (crease / (1 - crease)) ** 2, share * (2 - share)
        if is_reversed:
            below, above = above, below
            np.negative(point, out=point).flat[diagonal] += 1
        self.point, self.a, self.b = point, below, 1 - above
        return True


def _window(matrix: Array, k: int) -> Window:
    """Each probe's Gauss nodes and weights bracket its share of the spectrum (Chebyshev and Markov)."""
    order = len(matrix)
    nodes, weights = _quadratures(matrix.astype(np.float32))
    by_size = np.argsort(-nodes, axis=None)
    places, width = nodes.ravel()[by_size], float(np.ptp(nodes))
    # Passing a node downwards, the most that can lie above gains the next weight, and the least the last one.
    padded = np.pad(weights * (order / PROBES), ((0, 0), (1, 1)))
    most = padded[:, -2].sum() + np.cumsum(padded[:, :-2].ravel()[by_size])
    least = np.cumsum(padded[:, 2:].ravel()[by_size])
    margin = _margin(order, k)
    upper, lower = np.searchsorted(most, k - margin), np.searchsorted(least, k + margin)
    low, high = places[-1] - BEYOND * width, places[0] + BEYOND * width
    a = places[lower] - BLUR * width if lower < len(places) else low
    b = places[upper] + BLUR * width
    inside = most[np.searchsorted(-places, -a) - 1] - np.append(0.0, least)[np.searchsorted(-places, -b)]
    return Window(float(low), float(high), float(a), float(b), float(inside + margin))


def _quadratures(matrix: Array) -> tuple[Array, Array]:
    """Return a row of rising nodes, and one of their weights, for each random probe."""
    from scipy.linalg import eigh_tridiagonal

    probes: Array = np.random.default_rng(0).standard_normal((PROBES, len(matrix)), dtype=matrix.dtype)
    probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    earlier, diagonals, lengths = np.zeros_like(probes), [], [np.zeros((PROBES, 1), matrix.dtype)]
    for _ in range(LANCZOS_STEPS):
        images = probes @ matrix - lengths[-1] * earlier
        diagonals.append((images * probes).sum(axis=1, keepdims=True))
        images -= diagonals[-1] * probes
        lengths.append(np.linalg.norm(images, axis=1, keepdims=True))
        earlier, probes = probes, images / np.where(lengths[-1] > 0, lengths[-1], 1)
    rows = zip(np.hstack(diagonals, dtype=float), np.hstack(lengths[1:-1], dtype=float), strict=True)
    rules = [eigh_tridiagonal(*row, lapack_driver="stev") for row in rows]
    return np.array([nodes for nodes, _ in rules]), np.array([vectors[0] ** 2 for _, vectors in rules])


def _finished(point: Array, k: int, count: int, budget: ProductBudget) -> Array | None:
    """Purify within Q, the range of D = X - X^2, where each step adds D to X or takes it away.

    Q'DQ is carried beside Q'XQ, not computed from it: a column of Q that is only noise mixes zeros and ones.
    """
    if not budget.spend(3):
        return None
    sketch = point @ np.random.default_rng(0).uniform(-1, 1, (len(point), count))
    basis, triangle = np.linalg.qr(sketch - point @ sketch)
    count = min(count, int((np.abs(triangle.diagonal()) > PURE).sum()) + PROBES)
    basis = basis[:, :count]
    image = point @ basis
    inside = basis.T @ image
    inside = (inside + inside.T) / 2
    defects, change, identity = inside - image.T @ image, np.zeros_like(inside), np.eye(count)
    wanted = k - float(point.trace())
    if abs(point.trace() - np.vdot(point, point) - defects.trace()) > len(point) * PURE:
        return None
    for step in range(MOST_STEPS):
        missing = wanted - float(change.trace())
        within = missing if abs(missing) > len(point) * PURE else 0.0  # the rest of it is outside Q
        if (share := last_step(step, float(defects.trace()), within, k)) is not None:
            point += basis @ (change + share * defects) @ basis.T
            return point
        square = inside @ inside.T
        if missing < 0:
            change, growth, inside = change - defects, inside + square, square
        else:
            change, growth, inside = change + defects, 2 * identity - 3 * inside + square, 2 * inside - square
        defects = defects @ growth
        defects = (defects + defects.T) / 2
        if abs(missing) > count or not budget.spend(0):
            break
    return None
