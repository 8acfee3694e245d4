"""Purification on a small face of the Fantope, for k far below the order.

The matrices Q S Q', with Q orthonormal and S in a small Fantope, form a face. Purification solves the program
on that face, and (I - QQ') F Q S = 0 says that no direction outside it helps. Until then a Chebyshev
polynomial in F, which is what repeated squaring builds, moves the face. F is only ever multiplied.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.solvers import folding
from harness.solvers.purification import ProductBudget, purify

SMALLEST_ORDER = 96  # below it, purifying the whole matrix is as quick
WIDEST, WIDEST_BESIDE_FOLDING = 1 / 3, 1 / 7  # a face that pays, as a share of the order
FLAT = 0.0025  # a face whose quotients from number k on differ by less lies in a cluster, and is doubled
SQUARINGS = 40  # give up after as much work as this many squarings of the whole matrix
MOST_DEGREE = 40
UNCHECKED_DEGREE = 16  # short moves add up to this before the face is solved again
ROUNDING = 2.0**-46  # a hundred roundings, relative to the face's cost: no residual gets much below it
BEYOND_ACCURACY = 1e-2  # the subspace errs by the residual over the eigenvalue gap, so aim lower than asked
LEAST_GAP = 0.01  # kept between eigenvalue k and the damped interval, even if a tie fills the face
EDGE = 2.2  # a semicircle law ends two deviations below its mean, and a sample covariance's before that

# The growth of the face's largest direction over its smallest in one move, which QR must then part.
GROWTH = {np.float64: math.log(1e12), np.float32: math.log(1e7)}
LEAST_SINGLE_DEGREE = 5  # where float32 allows less, as beside an outlying eigenvalue, use float64


def width_for(k: int) -> int:
    """Return the order of the face: a multiple of 8, which suits BLAS, with room beyond k."""
    return 8 * math.ceil((k + max(8, k // 3)) / 8)


def suits(order: int, width: int) -> bool:
    share = WIDEST if order < folding.SMALLEST_ORDER else WIDEST_BESIDE_FOLDING
    return order >= SMALLEST_ORDER and width <= share * order


def solve_on_face(cost: Array, k: int, accuracy: float, budget: ProductBudget) -> "RitzFace | None":
    """Return a face that holds the optimum, or None if the spectrum is too flat or too far below zero."""
    order = len(cost)
    if not suits(order, width_for(k)):
        return None
    mean, square = float(cost.trace()) / order, float(np.vdot(cost, cost)) / order
    guess = mean - EDGE * math.sqrt(max(0.0, square - mean**2))
    for low in (guess, 0.0) if guess > 0 else (0.0, guess):
        if square and (point := _search(cost, k, accuracy, low, budget)) is not None:
            return point
    return None


def _search(cost: Array, k: int, accuracy: float, low: float, budget: ProductBudget) -> "RitzFace | None":
    """Move the face on the assumption that no eigenvalue is below `low`."""
    order, single, rng = len(cost), cost.astype(np.float32), np.random.default_rng(0)
    face = RitzFace.spanned_by(rng.uniform(-1, 1, (order, width_for(k))), cost)
    columns_left, degree, rate = SQUARINGS * order // 2, 0, 0.0
    top = residual = float(np.linalg.norm(cost))  # a random face knows nothing of the largest eigenvalue
    while True:
        quotients = np.sort(face.inside.diagonal())
        target = max(ROUNDING * top, BEYOND_ACCURACY * accuracy * abs(quotients[-k]) / math.sqrt(k))
        if quotients[0] < low - ROUNDING * top:
            return None
        if degree and residual <= target:
            return face
        is_flat = quotients[-k] - quotients[0] < FLAT * (quotients[-k] - low)
        if degree and is_flat and suits(order, 2 * len(quotients)):
            face = RitzFace.spanned_by(np.hstack([face.basis, rng.uniform(-1, 1, face.basis.shape)]), cost)
            degree, rate = 0, 0.0
            continue
        cut = max(min(quotients[0], quotients[-k] - LEAST_GAP * (quotients[-k] - low)), low + ROUNDING * top)
        steepness = math.acosh(max(1.001, 2 * (top - low) / (cut - low) - 1))
        is_gentle = LEAST_SINGLE_DEGREE * steepness < GROWTH[np.float32]
        matrix = single if is_gentle or not degree else cost  # random directions have no digits to lose
        wanted = math.ceil(math.log(4 * residual / target) / rate) if rate > 0 else MOST_DEGREE
        degree = max(1, min(wanted, MOST_DEGREE, int(GROWTH[matrix.dtype.type] / steepness)))
        moves = max(1, min(wanted, UNCHECKED_DEGREE) // degree) if rate > 0 else 1
        if columns_left <= 0 or not budget.spend(moves * degree):
            return None
        columns_left -= moves * degree * len(quotients)
        for _ in range(moves):
            face = RitzFace.spanned_by(face.filtered(matrix, low, float(cut), degree), cost)
        face = face.solved(k)
        previous, residual = residual, float(np.linalg.norm(face.outside @ face.solution)) / math.sqrt(k)
        top = float(np.abs(face.inside).sum(axis=1).max())
        rate = math.log(previous / residual) / (moves * degree) if residual else 0.0


@dataclass(frozen=True, eq=False)
class RitzFace:
    """F Q = Q H + R for Q = `basis`, H = `inside` and R = `outside`. `solution` is the best S known."""

    basis: Array
    inside: Array
    outside: Array
    solution: Array

    @classmethod
    def spanned_by(cls, block: Array, cost: Array) -> "RitzFace":
        basis = np.linalg.qr(block).Q
        image = (basis.T @ cost).T
        inside = basis.T @ image
        inside = (inside + inside.T) / 2
        return cls(basis, inside, image - basis @ inside, np.zeros_like(inside))

    def solved(self, k: int) -> "RitzFace":
        """Purify on the face, and turn its basis so that the first k columns lie in the solution's range."""
        solution, _ = purify(self.inside, k)
        turn = np.linalg.qr(solution[:, :k], mode="complete").Q
        return RitzFace(
            self.basis @ turn, turn.T @ self.inside @ turn, self.outside @ turn, turn.T @ solution @ turn
        )

    def filtered(self, cost: Array, low: float, cut: float, degree: int) -> Array:
        """Return T(F) Q, for the Chebyshev polynomial T that stays within [-1, 1] on [low, cut].

        It is Q T(H) + E, and only E meets F. Each column of E is as small as that of R, so the columns that
        have nearly converged keep their digits even if `cost` is in float32.
        """
        centre, radius, identity = (cut + low) / 2, (cut - low) / 2, np.eye(len(self.inside))
        inside = (self.inside - centre * identity) / radius
        outside = np.ascontiguousarray(self.outside.T / radius, dtype=cost.dtype)  # BLAS is quicker with rows
        within, beyond = (identity, inside), (np.zeros_like(outside), outside)
        for _ in range(degree - 1):
            following = beyond[1] @ cost
            following -= centre * beyond[1]
            following *= 2 / radius
            following += (2 * within[1].T).astype(cost.dtype) @ outside
            following -= beyond[0]
            within, beyond = (within[1], 2 * inside @ within[1] - within[0]), (beyond[1], following)
        return np.asarray(self.basis @ within[1] + beyond[1].T)
