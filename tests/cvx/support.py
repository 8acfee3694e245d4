"""Solve a model's conic program, and read its coefficients as Fractions."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from harness.arithmetic.exact import ExactBall
from harness.cvx import capture
from harness.forms.solution import Claim
from harness.forms.storage import is_maximized, multipliers_of, program_of, variables_of
from harness.proof.floating import FloatBall
from harness.solvers.direct import solve_clarabel


@dataclass
class Solved:
    claim: Claim
    value: float | None = None
    variables: dict | None = None  # by the variables' `id`
    multipliers: dict | None = None


def solved(problem):
    captured = capture(problem)
    data, program = captured.data, program_of(captured.data, FloatBall)
    found = solve_clarabel(program, {}, None)
    if found.point is None:
        return Solved(found.claim)
    values = variables_of(data, found.point)
    return Solved(
        found.claim,
        found.value if is_maximized(data) else -found.value,
        {identity: values[key] for identity, key in captured.keys.items()},
        multipliers_of(data, program, found.point, found.multipliers[:-1]),
    )


def exact_program(problem):
    return program_of(capture(problem).data, ExactBall)


def fractions(ball):
    return np.frompyfunc(lambda entry: Fraction(int(entry.p), int(entry.q)), 1, 1)(ball.entries)


def exactly(floats):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(floats, float))
