"""Solvers: functions from a form to a raw solution."""

from harness.registry import Registry
from harness.solvers.protocol import Solver

SOLVERS: Registry[Solver] = Registry(
    "solver",
    {
        "native": "harness.solvers.native:NATIVE",
        "highs": "harness.solvers.highs:HIGHS",
        **{
            name: f"harness.solvers.external:{name.upper()}"
            for name in ("scs", "clarabel", "mosek", "cvxopt", "sdpa", "osqp")
        },
    },
)
