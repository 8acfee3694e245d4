"""The projection onto the span of a basis that is only nearly orthonormal."""

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError

MOST_SKEW = 1e-8  # any more would widen a value by more than can be called rounding error


def skew_of(basis: Ball) -> Ball:
    """Bound |(V'V)^-1 - I|_F by |E|_F / (1 - |E|_F), where E = V'V - I."""
    defect = (basis.T @ basis - np.eye(basis.shape[1])).norm()
    if not defect.upper < MOST_SKEW:
        raise UnprovedError("the basis is not nearly orthonormal")
    return defect / (1.0 - defect)


def captured(cost: Ball, basis: Ball) -> Ball:
    """Enclose tr(FP) for P = V (V'V)^-1 V'. With H = V'FV it is tr(H) + <(V'V)^-1 - I, H>."""
    compressed = basis.T @ (cost @ basis)
    return compressed.trace().widened(skew_of(basis) * compressed.norm())
