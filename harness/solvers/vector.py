"""The CVXPY model of a program in a vector, for the solvers that are not called directly."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from harness.arrays import Array
from harness.forms.cones import Exponential, PositiveSemidefinite, Power, SecondOrder, VectorProgram
from harness.forms.region import curved
from harness.forms.solution import Claim, Solution
from harness.solvers.direct import Standard
from harness.solvers.model import Compiled, Model, iterations_of
from harness.solvers.quirks import Quirks

Block = tuple[int, Callable[[Any], Any], Callable[[Any], Array]]  # rows, their constraint, its multipliers


def vector_model(program: VectorProgram, quirks: Quirks) -> Model:
    form, point = Standard.of(program), cp.Variable(program.domain.size)
    matrix, blocks = sparse.csr_array(form.matrix), [block for block in _blocks(form) if block[0]]
    ends = np.cumsum([size for size, _, _ in blocks])
    constraints = [
        constrain(form.rhs[end - size : end] - matrix[end - size : end] @ point)
        for (size, constrain, _), end in zip(blocks, ends, strict=True)
    ]
    objective = -program.cost.mid @ point
    if program.hessian is not None:
        places = np.flatnonzero(curved(program))  # a cone solver has to factorise this block
        objective += cp.quad_form(point[places], program.hessian.mid[places][:, places] / 2, assume_PSD=True)

    def read(result: Any) -> Solution:
        claim, steps = Claim(result.status), iterations_of(result)
        duals = [(result.dual_vars or {}).get(constraint.id) for constraint in constraints]
        found = (result.primal_vars or {}).get(point.id)
        if any(dual is None for dual in duals):
            return Solution(claim, None if found is None else np.ravel(found), iterations=steps)
        dual = np.concatenate([flatten(each) for (_, _, flatten), each in zip(blocks, duals, strict=True)])
        return form.solution(
            claim, np.ravel(np.nan if found is None else found), dual, result.opt_val, steps or 0
        )

    return Model(Compiled.of(cp.Problem(cp.Minimize(objective), constraints), quirks), read)


def _blocks(form: Standard) -> Iterator[Block]:
    """CVXPY returns the multipliers of a run of cones one cone after another, as the rows are."""
    yield form.zero, lambda slack: -slack == 0, np.ravel
    yield form.nonnegative, lambda slack: slack >= 0, np.ravel
    for cone in form.cones:
        match cone:
            case SecondOrder(lengths):
                yield from (_second_order(width, len(list(run))) for width, run in groupby(lengths.tolist()))
            case PositiveSemidefinite(orders):
                yield from map(_semidefinite, orders.tolist())
            case Exponential():
                yield cone.size, lambda slack: cp.ExpCone(slack[0::3], slack[1::3], slack[2::3]), np.ravel
            case Power(exponents):
                yield _power(exponents.mid)


def _second_order(width: int, count: int) -> Block:
    def constrain(slack: Any) -> Any:
        rows = slack.reshape((count, width), order="C")
        return cp.SOC(rows[:, 0], rows[:, 1:], axis=1) if width > 1 else slack >= 0

    return width * count, constrain, np.ravel


def _semidefinite(order: int) -> Block:
    cone = PositiveSemidefinite(np.array([order]))
    places = next(cone.squares()).ravel()
    weights = np.where(cone.on_diagonal[places], 1.0, np.sqrt(0.5))
    unpacking = sparse.csr_array((weights, (np.arange(order * order), places)))
    return (
        cone.size,
        lambda slack: (unpacking @ slack).reshape((order, order), order="C") >> 0,
        lambda dual: np.asarray(unpacking.T @ np.ravel(dual)),
    )


def _power(exponents: Array) -> Block:
    return (
        3 * len(exponents),
        lambda slack: cp.PowCone3D(slack[0::3], slack[1::3], slack[2::3], exponents),
        np.ravel,
    )
