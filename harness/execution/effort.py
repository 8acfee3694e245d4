"""Which programs an outside solver may be given in the caller's process, where a call into C cannot be ended.

A solver can stop only between two factorisations of its linear system. So one factorisation, at its worst,
has to fit well into the time and the memory that are left.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.data.memory import MEGABYTE
from harness.forms.cones import Limits, PositiveSemidefinite, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import Linear

FIRST_ORDER = {"scs", "osqp"}
STOPPABLE = {"clarabel", "highs", "scs"}  # called directly, they release the interpreter and hear Ctrl-C
LEAST_SECONDS = 0.6  # a call this short is allowed to any solver, whatever the limit
MOST_SECONDS = 10.0
TIME_SHARE = 0.1
MEMORY_SHARE = 0.5
OPERATION_SECONDS = 1e-9
NONZERO_SECONDS, NONZERO_BYTES = 1e-6, 200  # to copy, scale, order and presolve an entry of the program
FACTOR_BYTES = 32  # for an entry of the factor, with its index and workspace
MODELLED_NONZEROS = 20  # in the solver's model of an SDP, for each entry of the triangle


@dataclass(frozen=True)
class FactorCost:
    """The size of a linear system, the entries of its factor, and the operations that make the factor."""

    nonzeros: float
    entries: float = 0.0
    operations: float = 0.0

    def with_dense(self, orders: Any) -> "FactorCost":
        orders = np.asarray(orders, float)
        return FactorCost(
            self.nonzeros, self.entries + (orders**2).sum() / 2, self.operations + (orders**3).sum() / 3
        )

    def fits(self, seconds: float, memory_mb: float) -> bool:
        is_quick = NONZERO_SECONDS * self.nonzeros + OPERATION_SECONDS * self.operations <= seconds
        size = NONZERO_BYTES * self.nonzeros + FACTOR_BYTES * self.entries
        return bool(is_quick and size <= MEMORY_SHARE * memory_mb * MEGABYTE)


def may_solve_inline(
    form: ConicProgram[Any, Any], solver: str, seconds_left: float, memory_mb: float
) -> bool:
    seconds = float(np.clip((solver in STOPPABLE) * TIME_SHARE * seconds_left, LEAST_SECONDS, MOST_SECONDS))
    if isinstance(form, Semidefinite):
        return _semidefinite_effort(form, solver).fits(seconds, memory_mb)
    effort = _least_effort(form, solver)
    if not effort.fits(seconds, memory_mb):
        return False
    if solver == "highs":  # its simplex method factors only a basis, and its QP method can end the process
        return form.hessian is None
    is_small = effort.with_dense(_schur_order(form)).fits(seconds, memory_mb)
    return is_small or _with_envelope(effort, form).fits(seconds, memory_mb)


def _semidefinite_effort(form: Semidefinite, solver: str) -> FactorCost:
    triangle = form.order * (form.order + 1) // 2
    linear = [term for term in form.terms if isinstance(term, Linear)]
    effort = FactorCost(MODELLED_NONZEROS * triangle + sum(len(term.row) for term in linear))
    rows = sum(len(term.rhs.mid) for term in linear)
    return effort.with_dense([min(rows, triangle), form.order] if solver in FIRST_ORDER else triangle)


def _least_effort(program: VectorProgram, solver: str) -> FactorCost:
    """An interior-point method has a dense block for a semidefinite cone's triangle; others, its matrix."""
    matrices = filter(None, [*(term.matrix for term in program.terms), program.hessian])
    effort = FactorCost(program.domain.size + sum(len(matrix.row) for matrix in matrices))
    for cone in (term.cone for term in program.terms):
        if isinstance(cone, PositiveSemidefinite):
            effort = effort.with_dense(cone.orders if solver in FIRST_ORDER else cone.sizes)
    return effort


def _schur_order(program: VectorProgram) -> int:
    """Eliminating the rows leaves a system in the variables; without a Hessian, the reverse works too."""
    rows = sum(term.cone.size for term in program.terms)
    is_separable = program.hessian is None or np.array_equal(program.hessian.row, program.hessian.col)
    return min(program.domain.size, rows) if is_separable else program.domain.size


def _with_envelope(effort: FactorCost, program: VectorProgram) -> FactorCost:
    """Add the factor under one good ordering: reverse Cuthill-McKee, with the dense rows last.

    A factor has no entry outside the envelope, and a solver's own ordering seldom does worse.
    """
    from scipy.sparse import coo_array, csgraph

    one, other, order = _couplings(program)
    is_dense = np.bincount(np.append(one, other), minlength=order) > np.sqrt(order)
    is_kept = ~(is_dense[one] | is_dense[other])
    graph = coo_array((np.ones(is_kept.sum()), (one[is_kept], other[is_kept])), (order, order))
    place = np.empty(order, int)
    place[csgraph.reverse_cuthill_mckee(graph.tocsr())] = np.arange(order)
    ends, first = (place[one[is_kept]], place[other[is_kept]]), np.arange(order)
    np.minimum.at(first, np.maximum(*ends), np.minimum(*ends))
    heights = np.cumsum(np.bincount(first, minlength=order) - 1.0) + is_dense.sum()
    return FactorCost(effort.nonzeros, effort.entries + heights.sum(), effort.operations + heights @ heights)


def _couplings(program: VectorProgram) -> tuple[Any, Any, int]:
    """Return the ends of the system's edges and its order. Each variable, row and cone is a node."""
    edges, order = [np.zeros((2, 0), int)], program.domain.size
    if program.hessian is not None:
        edges.append(np.array([program.hessian.row, program.hessian.col]))
    for term in program.terms:
        edges.append(np.array([order + term.matrix.row, term.matrix.col]))
        rows, order = order + np.arange(term.cone.size), order + term.cone.size
        if not isinstance(term.cone, Limits):
            edges.append(np.array([rows, order + term.cone.owners]))
            order += len(term.cone.sizes)
    one, other = np.hstack(edges)
    return one, other, order
