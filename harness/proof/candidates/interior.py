"""Programs whose solutions are interior points, for a solver's answer to be mixed with or replaced by."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.approximate import Stack
from harness.forms.cones import Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.proof.floating import FloatBall

DEEPEST_NESTING = 16  # of the epigraphs that are taken off one after another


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


def idle_rows(stack: Stack) -> Array:
    """Mark the terms' rows that moving one variable satisfies at no cost to the rest, such as an epigraph's.

    A Farkas ray can do without them, and with them it lies on the boundary of their cones.
    """
    owners, size = stack.per_cone(np.arange(len(stack.shift))), stack.domain.size
    count, inward = len(owners) - size, stack.inward * stack.is_monotone
    leads, others = (
        sparse.csr_array((weights, (owners, np.arange(len(owners)))), shape=(len(owners),) * 2)
        for weights in (inward, 1.0 * (inward == 0))
    )
    cone, col = ((abs(leads) + others) @ abs(stack.matrix)).nonzero()
    lead, rest = (leads @ stack.matrix)[cone, col], (others @ abs(stack.matrix))[cone, col]
    signs = np.sign(lead) * (rest <= np.abs(lead))
    is_limited = np.isfinite(stack.ends).any(axis=0) | ~stack.is_linear
    idle = np.zeros(len(owners), bool)
    for _ in range(DEEPEST_NESTING):
        live = is_limited[cone] & ~idle[cone]
        lifts = np.abs(np.bincount(col, signs * live, size)) == np.bincount(col, live, size)
        idle[cone[live & lifts[col] & (cone < count)]] = True
    return np.asarray(idle[owners][:count])


def without_rows(stack: Stack, idle: Array) -> VectorProgram:
    """Return the question of feasibility in which the `idle` rows are constants inside their cones."""
    lower, upper = (np.where(np.isfinite(end), end, 0.0) for end in stack.ends)
    terms = []
    for term, span in zip(stack.constraints, stack.spans, strict=False):
        inside = (lower + upper + stack.inward)[span]
        shift = FloatBall(np.where(idle[span], inside, term.shift.mid))
        terms.append(Constraint(term.matrix.where(~idle[span][term.matrix.row]), shift, term.cone))
    return ConicProgram(FloatBall(np.zeros(stack.domain.size)), stack.domain, tuple(terms))
