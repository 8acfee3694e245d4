"""Purification on a small face of the Fantope, for k far below the order.

The matrices Q S Q', with Q orthonormal and S in a small Fantope, form a face. Purification solves the program
on that face, and (I - QQ') F Q S = 0 says that no direction outside it helps. Until then a Chebyshev
polynomial in F, which is what repeated squaring builds, moves the face. F is only ever multiplied.
"""

import math

import numpy as np

from harness.arrays import Array
from harness.solvers.purification import Budget, purify

SMALLEST_ORDER = 96  # below it, purifying the whole matrix is as quick
SQUARINGS = 40  # give up after as much work as this many squarings of the whole matrix
FIRST_DEGREE, MOST_DEGREE = 8, 40
ROUNDING = 2.0**-46  # a hundred roundings, relative to the face's cost: no residual gets much below it
BEYOND_ACCURACY = 1e-3  # the subspace errs by the residual over the eigenvalue gap, so aim lower than asked
LEAST_GAP = 0.01  # kept between eigenvalue k and the damped interval, even if a tie fills the face
EDGE = 2.2  # a semicircle law ends two deviations below its mean, and a sample covariance's before that

# The growth of the face's largest direction over its smallest in one move, which QR must then part.
GROWTH = {np.float64: math.log(1e12), np.float32: math.log(1e7)}
SINGLE_UNTIL = 3e-6  # float32 moves the face while the residual is above this share of the face's cost


def width_for(k: int) -> int:
    """Return the order of the face: a multiple of 8, which suits BLAS, with room beyond k."""
    return 8 * math.ceil((k + max(8, k // 3)) / 8)


def suits(order: int, k: int) -> bool:
    return order >= SMALLEST_ORDER and 3 * width_for(k) <= order


def solve_on_face(cost: Array, k: int, accuracy: float, budget: Budget) -> Array | None:
    """Return the optimum, or None if the spectrum is too flat, or too far below zero, for this to pay."""
    order = len(cost)
    mean, square = float(cost.trace()) / order, float(np.vdot(cost, cost)) / order
    guess = mean - EDGE * math.sqrt(max(0.0, square - mean**2))
    for low in (guess, 0.0) if guess > 0 else (0.0, guess):
        if square and (point := _search(cost, k, accuracy, low, budget)) is not None:
            return point
    return None


def _search(cost: Array, k: int, accuracy: float, low: float, budget: Budget) -> Array | None:
    """Move the face on the assumption that no eigenvalue is below `low`."""
    order, width, single = len(cost), width_for(k), cost.astype(np.float32)
    face = np.linalg.qr(np.random.default_rng(0).standard_normal((order, width))).Q
    most, degree, previous = SQUARINGS * order // (2 * width), 0, math.inf
    while budget.used < most and budget.spend():
        image = cost @ face
        small = face.T @ image
        small = (small + small.T) / 2
        quotients = np.sort(small.diagonal())
        # A random face knows nothing yet, so the largest eigenvalue may be anywhere.
        top = float(np.abs(small).sum(axis=1).max() if degree else np.linalg.norm(cost))
        if quotients[0] < low - ROUNDING * top:
            return None
        residual, rate = top, 0.0
        target = max(ROUNDING * top, BEYOND_ACCURACY * accuracy * abs(quotients[-k]))
        if degree:
            inner, _ = purify(small, k)
            residual = float(np.linalg.norm((image - face @ small) @ inner)) / math.sqrt(k)
            if residual <= target:
                return np.asarray(face @ inner @ face.T)
            rate = math.log(previous / residual) / degree

        cut = max(min(quotients[0], quotients[-k] - LEAST_GAP * (quotients[-k] - low)), low + ROUNDING * top)
        steepness = math.acosh(max(1.001, 2 * (top - low) / (cut - low) - 1))
        roughly = residual > 30 * SINGLE_UNTIL * top and 4 * steepness < GROWTH[np.float32]
        matrix, aim = (single, SINGLE_UNTIL * top) if roughly else (cost, target / 4)
        wanted = math.ceil(math.log(residual / aim) / rate) if rate > 0 else FIRST_DEGREE
        degree = max(1, min(wanted, MOST_DEGREE, int(GROWTH[matrix.dtype.type] / steepness)))
        if not budget.spend(degree - 1):
            return None
        face, previous = np.linalg.qr(_filtered(matrix, face, image, low, float(cut), degree)).Q, residual
    return None


def _filtered(cost: Array, block: Array, image: Array, low: float, cut: float, degree: int) -> Array:
    """Return T(F) block, for the Chebyshev polynomial T that stays within [-1, 1] on [low, cut]."""
    centre, radius = (cut + low) / 2, (cut - low) / 2
    before, current = block.astype(cost.dtype), ((image - centre * block) / radius).astype(cost.dtype)
    for _ in range(degree - 1):
        following = cost @ current
        following -= centre * current
        following *= 2 / radius
        following -= before
        before, current = current, following
    return current.astype(np.float64)
