import numpy as np
import pytest
from scipy import sparse

from harness.arithmetic.sparse import SparseBall
from harness.execution.effort import may_solve_inline
from harness.forms.cones import Constraint, Limits
from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.proof.floating import FloatBall

DEFAULTS = 60, 4096


def program(matrix):
    rows, cols = (Limits.between(np.zeros(size), np.ones(size), FloatBall) for size in matrix.shape)
    shift = FloatBall.exact(np.zeros(rows.size))
    term = Constraint(SparseBall.exact(sparse.csr_array(matrix), FloatBall), shift, rows)
    return ConicProgram(FloatBall.exact(np.ones(cols.size)), cols, (term,))


def scattered(order):
    row, col = np.repeat(np.arange(order), 4), np.random.default_rng(0).integers(order, size=4 * order)
    return sparse.coo_array((np.ones(4 * order), (row, col)), (order, order))


def test_the_limits_decide_where_a_program_is_solved():
    form = program(scattered(2400))
    assert may_solve_inline(form, "clarabel", *DEFAULTS)
    assert not may_solve_inline(form, "clarabel", 1, 4096)
    assert not may_solve_inline(form, "clarabel", 60, 20)


def test_a_solver_that_holds_the_interpreter_gets_only_short_calls():
    assert not may_solve_inline(program(scattered(2400)), "osqp", *DEFAULTS)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_fill_counts_and_not_size(solver):
    order = 20_000
    band = sparse.diags_array([1.0] * 4, offsets=range(4), shape=(order, order)).tocsr()
    shuffled = band[np.random.default_rng(0).permutation(order)]
    assert may_solve_inline(program(sparse.vstack([shuffled, np.ones((1, order))])), solver, *DEFAULTS)
    assert not may_solve_inline(program(scattered(order)), solver, *DEFAULTS)


def test_a_semidefinite_cone_is_dense_only_for_an_interior_point_method():
    form = Semidefinite(FloatBall.exact(np.eye(200)), 1)
    assert may_solve_inline(form, "scs", *DEFAULTS) and not may_solve_inline(form, "clarabel", *DEFAULTS)
