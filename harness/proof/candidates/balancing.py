"""Maps of the cones onto themselves that give the entries of each cone one size.

Units cannot do that: log x at x = 1e6 is the triple (14, 1, 1e6) in any of them, and both a solver's errors
and the search's margins go by the largest entry.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Sparse
from harness.forms.approximate import Stack
from harness.forms.cones import Exponential, Limits, Power, SecondOrder, VectorProgram
from harness.forms.conic import ConicProgram
from harness.proof.floating import FloatBall

LEAST_EXPONENT, WIDEST_EXPONENT = 4, 40  # of the ratios that are evened out


def balancing(stack: Stack, point: Array) -> Sparse | None:
    """Return such a map of the terms' rows for their values at a point, or None if they need none."""
    values, count = stack.values(point), len(stack.shift) - stack.domain.size
    change = sparse.lil_array(sparse.eye_array(count))
    for cone, span in stack.curved:
        first = span.start + cone.starts
        if isinstance(cone, Exponential):  # (x - y log k, y, z / k)
            ratio = _ratio(values[first + 2], values[first + 1])
            change[first, first + 1], change[first + 2, first + 2] = -np.log(ratio), 1 / ratio
        elif isinstance(cone, Power):  # (x / k^(1 - a), y k^a, z)
            ratio, share = _ratio(values[first], values[first + 1]), cone.exponents.mid
            change[first, first], change[first + 1, first + 1] = ratio ** (share - 1), ratio**share
        elif isinstance(cone, SecondOrder):  # a rotated cone begins with (a + b, a - b): make a / k and b k
            first = first[cone.sizes > 2]
            first = first[abs(stack.matrix[first] * stack.matrix[first + 1]).sum(axis=1) > 0]
            root = np.sqrt(_ratio(values[first] + values[first + 1], values[first] - values[first + 1]))
            change[first, first] = change[first + 1, first + 1] = (1 / root + root) / 2
            change[first, first + 1] = change[first + 1, first] = (1 / root - root) / 2
    return None if (change.diagonal() == 1).all() else change.tocsr()


def _ratio(above: Array, below: Array) -> Array:
    """Return a power of four near each ratio, or 1 where that is near 1 or unknown."""
    exponents = np.nan_to_num(2 * np.round(np.log2(np.abs(above / below)) / 2), posinf=0.0, neginf=0.0)
    exponents[np.abs(exponents) < LEAST_EXPONENT] = 0.0
    return np.asarray(np.exp2(exponents.clip(-WIDEST_EXPONENT, WIDEST_EXPONENT)))


def cancellation(change: Sparse) -> float:
    """Return about the largest ratio of a rotated cone's factors: their sum and difference lose that much."""
    return 1.0 + float((change.diagonal(1) * change.diagonal(-1)).max())


def balanced(program: VectorProgram, change: Sparse) -> VectorProgram:
    """Return the program with its rows mapped. It has the same points; `change.T` restores multipliers."""
    terms = []
    for term, span in zip(program.terms, Stack(program.terms, program.domain).spans, strict=False):
        own = change[span, span]
        matrix, shift = SparseBall.exact(own @ term.matrix.mid, FloatBall), FloatBall(own @ term.shift.mid)
        terms.append(term if isinstance(term.cone, Limits) else replace(term, matrix=matrix, shift=shift))
    return ConicProgram(program.cost, program.domain, tuple(terms), program.offset, program.hessian)
