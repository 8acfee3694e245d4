"""Small integer programs of every shape: free and fixed variables, empty rows, ties and optima of zero."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from harness.arithmetic.arb import ArbBall
from harness.data.programs import program, random_qp, scaled_program
from harness.forms.solution import Claim
from harness.problems.duality.programs.dual_program import DualProgram
from harness.problems.duality.programs.statement import QuadraticStatement
from harness.proof.floating import FloatBall
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings
from tests.problems.duality.helpers import statuses
from tests.support import solve_case


def limits(rng, count):
    lower = rng.integers(-2, 2, count) * (rng.random(count) < 0.6)
    upper = lower + rng.integers(0, 3, count)
    return np.where(rng.random(count) < 0.4, -np.inf, lower), np.where(rng.random(count) < 0.5, np.inf, upper)


def directions(lower, upper, longest):
    return np.where(np.isfinite(lower), 0, -longest), np.where(np.isfinite(upper), 0, longest)


def verdict_by_scipy(cost, matrix, rows, bounds, factor):
    if not milp(0 * cost, constraints=LinearConstraint(matrix, *rows), bounds=bounds).success:
        return "infeasible"
    cone = [LinearConstraint(matrix, *directions(*rows, np.inf)), LinearConstraint(factor, 0, 0)]
    return "unbounded" if milp(cost, constraints=cone, bounds=directions(*bounds, 1)).fun < -1e-6 else "tight"


@pytest.mark.parametrize("curved", [False, True])
def test_the_verdict_is_that_of_scipy(curved):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(40):
        count, cols = rng.integers(1, 5, 2)
        matrix = rng.integers(-2, 3, (count, cols)) * (rng.random((count, cols)) < 0.7)
        cost, factor = rng.integers(-2, 3, cols), rng.integers(-1, 2, (2, cols)) * curved
        rows, bounds = limits(rng, count), limits(rng, cols)
        data = program(cost, matrix, rows, bounds, hessian=factor.T @ factor)
        judged = solve_case("qp", data, solvers=("clarabel" if curved else "highs",))
        seen.add(judged.verdicts[0]["verdict"])
        assert judged.verdicts[0]["verdict"] == verdict_by_scipy(cost, matrix, rows, bounds, factor)
        assert statuses(judged) <= {"solved", "inaccurate"}
    assert seen == {"tight", "infeasible", "unbounded"}


def test_clarabel_solves_the_dual_of_a_dense_singular_qp():
    data = random_qp(np.random.default_rng(0), rows=100, cols=200)
    assert {row["status"] for row in solve_case("qp", data, solvers=("clarabel",)).solves} == {"solved"}


@pytest.mark.parametrize(
    ("keys", "seeds"),
    [
        ({"rows": 60, "cols": 80}, range(10)),
        ({"rows": 20, "cols": 30, "rank": 0, "kind": "infeasible"}, range(8)),
    ],
)
def test_clarabel_is_steadied_where_its_factors_break_down(keys, seeds):
    for seed in seeds:
        primal = QuadraticStatement(random_qp(np.random.default_rng(seed), **keys), None, FloatBall)
        claim = (
            SOLVERS["clarabel"]
            .solve(DualProgram.of(primal.program("dual", FloatBall)).program, Settings())
            .claim
        )
        assert claim is (Claim.UNBOUNDED if "kind" in keys else Claim.OPTIMAL)


def test_a_generators_factor_proves_only_its_own_square_convex():
    def is_square(data, **extras):
        changed = replace(data, extras={**data.extras, **extras})
        return QuadraticStatement(changed, None, ArbBall).prover("dual").is_square()

    data = random_qp(np.random.default_rng(0), rows=3, cols=8, density=0.6)
    assert is_square(data) and is_square(scaled_program(data, 0.1))
    hessian = data.extras["hessian"]
    assert not is_square(data, hessian=-hessian) and not is_square(data, maximize=np.ones(1))
    assert not is_square(data, hessian=np.append(hessian[:-1], np.nextafter(hessian[-1], 0)))
    assert not is_square(data, factor=data.extras["factor"] * [[0], [1], [1]])
    doubled = {name: np.tile(data.extras[name], 2) for name in ("hessian_rows", "hessian_cols")}
    assert not is_square(data, hessian=np.append(hessian, -2 * hessian), **doubled)
