"""The CVXPY model of the quadratic form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from harness.arrays import Array
from harness.forms.quadratic import Quadratic
from harness.forms.solution import Claim, Solution
from harness.solvers.model import Compiled, Model, iterations_of
from harness.solvers.quirks import Quirks


@dataclass(frozen=True)
class TriedTwice(Compiled):
    """Solved with the options `first_try` and, if the solver gives up, without them."""

    first_try: Mapping[str, Any]

    def solve(self, options: dict[str, Any]) -> Any:
        try:
            return super().solve({**self.first_try, **options})
        except cp.SolverError:
            return super().solve(options)


def quadratic_model(form: Quadratic, quirks: Quirks) -> Model:
    region = form.region
    point = cp.Variable(region.cols)
    stacked = sparse.vstack([region.matrix, sparse.eye_array(region.cols, format="csr")], format="csr")
    fixed = region.lower == region.upper
    equal, above, below = (
        np.flatnonzero(chosen)
        for chosen in (fixed, ~fixed & np.isfinite(region.upper), ~fixed & np.isfinite(region.lower))
    )
    blocks: list[tuple[Any, Array, Array]] = []  # a constraint, its rows of C, and their signs
    if len(equal):
        blocks.append((stacked[equal] @ point == region.upper[equal], equal, np.ones(len(equal))))
    if len(above) or len(below):
        rows, signs = np.concatenate([above, below]), np.repeat([1.0, -1.0], [len(above), len(below)])
        limits = np.concatenate([region.upper[above], -region.lower[below]])
        blocks.append(((sparse.diags_array(signs) @ stacked[rows]) @ point <= limits, rows, signs))
    constraints = [block[0] for block in blocks] or [0 * point[0] <= 1]  # SCS needs a constraint
    problem = cp.Problem(cp.Minimize(_objective(form, point)), constraints)

    def read(result: Any) -> Solution:
        duals: list[Any] = [(result.dual_vars or {}).get(block[0].id) for block in blocks]
        multipliers: tuple[Array, ...] = ()
        if all(dual is not None for dual in duals):
            signed = np.zeros(len(fixed))
            for (_, rows, signs), dual in zip(blocks, duals, strict=True):
                np.add.at(signed, rows, signs * np.ravel(dual))
            multipliers = (signed,)
        found = (result.primal_vars or {}).get(point.id)
        if found is None:
            return Solution(Claim(result.status), None, multipliers, iterations=iterations_of(result))
        value = float(result.opt_val) + form.constant
        return Solution(Claim(result.status), np.ravel(found), multipliers, value, iterations_of(result))

    compiled = Compiled.of(problem, quirks)
    if quirks.first_try and form.hessian is not None:
        compiled = TriedTwice(compiled.data, compiled.chain, compiled.inverse, quirks.first_try)
    return Model(compiled, read)


def _objective(form: Quadratic, point: cp.Variable) -> Any:
    objective = form.cost @ point
    if form.hessian is not None:
        curved = np.flatnonzero(form.hessian.diagonal())  # a cone solver has to factorise this block
        block = form.hessian[curved][:, curved] / 2
        objective += cp.quad_form(point[curved], block, assume_PSD=True)
    if form.weights is not None:
        weighted = np.flatnonzero(form.weights)
        objective -= form.weights[weighted] @ cp.log(point[weighted])
    return objective
