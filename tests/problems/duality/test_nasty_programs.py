"""Ill-conditioned, degenerate, barely feasible and barely infeasible programs, against exact truth."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from harness.arithmetic.ball import UnprovedError
from harness.forms.solution import Claim, Solution
from harness.problems.duality.programs.statement import QuadraticStatement
from harness.proof.candidates.polyhedral import Effort, search_exactly
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind
from tests.problems.duality.truth import as_data, boxed, nasty, optimum
from tests.support import solve_case

VERDICTS = {math.inf: "infeasible", -math.inf: "unbounded"}
RAYS = {math.inf: Kind.INFEASIBLE, -math.inf: Kind.UNBOUNDED}


def nonsense(rng, rows, cols):
    def vector(size):
        return rng.integers(-2, 3, size) * rng.choice([1e-9, 1.0, 1.0, 1e17])

    basis = rng.random(rows + cols) < 0.5 if rng.random() < 0.5 else None
    ray = vector(cols) if rng.random() < 0.2 else None
    claim = Claim(rng.choice(["optimal", "optimal", "infeasible", "unbounded"]))
    return Solution(claim, vector(cols), (vector(rows), vector(cols)), state=basis, ray=ray)


def proved_from(data, start):
    """Return the last value that is proved of each kind."""
    prover, values = QuadraticStatement(data, None, FloatBall).prover("dual"), {}

    def submit(kind, witness):
        try:
            values[kind] = -Fraction(str(prover.evaluate(kind, "rational", witness).entries.item()))
        except UnprovedError:
            return None
        return values[kind]

    search_exactly(prover, start, submit, 60.0, Effort.QUICK)
    return values


@pytest.mark.parametrize("curved", [False, True])
def test_the_exact_search_finds_the_truth_from_any_start(curved):
    rng, seen = np.random.default_rng(0), Counter()
    for number in range(300):
        if number % 4:
            drawn = nasty(rng, curved=curved)
            data = as_data(*drawn)
        else:
            data, drawn = boxed(rng, curved=curved)
        truth = optimum(*drawn)
        values = proved_from(data, nonsense(rng, data.rows, data.cols))
        if truth in RAYS:
            assert set(values) - {Kind.BOUND if truth > 0 else None} == {RAYS[truth]}
        else:
            assert values == {Kind.POINT: truth, Kind.BOUND: truth}
        seen[VERDICTS.get(truth, "tight")] += 1
    assert len(seen) == 3 and min(seen.values()) > 30


@pytest.mark.parametrize(
    ("problem", "solver"), [("lp", "highs"), ("lp", "clarabel"), ("qp", "clarabel"), ("qp", "highs")]
)
def test_every_row_has_the_true_verdict(problem, solver):
    rng = np.random.default_rng(1)
    for _ in range(30):
        drawn = nasty(rng, curved=problem == "qp")
        judged, truth = solve_case(problem, as_data(*drawn), solvers=(solver,)), optimum(*drawn)
        (verdict,) = judged.verdicts
        assert (verdict["verdict"], verdict["proof"]) == (VERDICTS.get(truth, "tight"), "rigorous")
        assert verdict["lower"] <= truth <= verdict["upper"] <= math.nextafter(verdict["lower"], math.inf)
