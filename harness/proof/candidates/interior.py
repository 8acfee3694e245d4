"""Programs whose solutions are interior points, for a solver's answer to be mixed with."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.approximate import Stack
from harness.forms.cones import Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.proof.floating import FloatBall


def with_margins(program: VectorProgram, primal: Array, dual: Array) -> tuple[VectorProgram, Array]:
    """Return the program with margins on both sides, and what is to be added to its multipliers.

    The margins have an entry for each row of the stack. The cones are moved inward by `primal`. Multipliers y
    of the new program give the multipliers y + m of the old one, where m is `dual` deep inside the polar.
    """
    stack = Stack(program.terms, program.domain)
    room = np.minimum(primal, (stack.ends[1] - stack.ends[0]) / 4)
    *margins, own = stack.split(room)
    terms = [
        replace(term, cone=_narrowed(term.cone, margin))
        if isinstance(term.cone, Limits)
        else replace(term, shift=FloatBall.exact(term.shift.mid - margin * inward))
        for term, margin, inward in zip(program.terms, margins, stack.split(stack.inward), strict=False)
    ]
    added = -dual * stack.inward
    cost = FloatBall.exact(program.cost.mid - stack.matrix.T @ added)
    return ConicProgram(cost, _narrowed(program.domain, own), tuple(terms), 0.0, program.hessian), added


def _narrowed(limits: Limits, margin: Array) -> Limits:
    return Limits.between(limits.ends[0] + margin, limits.ends[1] - margin, FloatBall)


def deepest(stack: Stack, row_units: Array) -> VectorProgram:
    """Maximise the last variable, the depth of every row in its unit, up to 1. It may be negative.

    If it is 0, an interior-point method ends with room in every row that can have any.
    """
    size, column = stack.domain.size, sparse.csr_array(row_units[:, None])
    lower, upper = (end - stack.shift for end in stack.ends)
    above, below = (np.isfinite(end) & ~stack.fixed for end in (lower, upper))
    linear = sparse.vstack(
        [
            sparse.hstack([stack.matrix[rows], column[rows] * sign])
            for rows, sign in ((stack.fixed, 0.0), (above, -1.0), (below, 1.0))
        ]
    )
    least = np.concatenate([lower[stack.fixed], lower[above], np.full(below.sum(), -np.inf)])
    most = np.concatenate([upper[stack.fixed], np.full(above.sum(), np.inf), upper[below]])
    terms = [Constraint.linear(SparseBall.exact(linear, FloatBall), Limits.between(least, most, FloatBall))]
    for cone, span in stack.curved:
        matrix = sparse.hstack([stack.matrix[span], column[span] * -stack.inward[span, None]])
        terms.append(
            Constraint(SparseBall.exact(matrix, FloatBall), FloatBall.exact(stack.shift[span]), cone)
        )
    domain = Limits.between(np.full(size + 1, -np.inf), np.append(np.full(size, np.inf), 1.0), FloatBall)
    return ConicProgram(FloatBall.exact(np.append(np.zeros(size), 1.0)), domain, tuple(terms))
