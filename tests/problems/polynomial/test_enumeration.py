from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import fmpq

from harness.arithmetic.ball import UnprovedError
from harness.problems.polynomial import enumeration
from harness.problems.polynomial.enumeration import enumerate_all, is_enumerable
from harness.problems.polynomial.search.points import submit_enumerated
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind
from tests.problems.polynomial.algebra import Model, fraction, rational, variables


def random_polynomial(rng, x, is_whole):
    weights = rng.integers(-3, 4, 6) if is_whole else rng.normal(size=6) * 10.0 ** rng.integers(-20, 3, 6)
    return sum(weight * np.prod(rng.choice(x, rng.integers(1, 4))) for weight in rational(weights)) + 1


@pytest.mark.parametrize("seed", range(24))
def test_enumeration_agrees_with_a_plain_loop(seed):
    rng, x = np.random.default_rng(seed), variables(5)
    objective, h, g = (random_polynomial(rng, x, seed % 2) for _ in range(3))
    zero = [x[3] ** 2 - 1, (3 * x[4] - 1) * (x[4] - 2) * x[4], *([h] if seed % 4 == 1 else [])]
    ends = [[-1.5, 0, 0, -np.inf, 0.1], [2.5, 1, np.inf, np.inf, np.inf]]
    model = Model(objective, zero, [g, 7 - 2 * x[2] - x[1]], *ends, np.arange(5) < 3, seed % 3 == 0)
    values = [
        fraction(objective(*point))
        for point in product(range(-1, 3), (0, 1), range(5), (-1, 1), (fmpq(1, 3), 2))
        if all(each(*point) == 0 for each in zero) and all(each(*point) >= 0 for each in model.nonnegative)
    ]
    assert is_enumerable(model.problem(FloatBall), model.exactly)
    submit_enumerated(model.searcher(session := model.session()), enumerate_all(model.exactly()))
    if not values:
        assert session.best(Kind.INFEASIBLE)
        return
    best = max(values) if model.maximized else min(values)
    for found in map(model.rechecked, map(session.best, (Kind.POINT, Kind.EXHAUSTIVE))):
        assert Fraction(found.low) <= best <= Fraction(found.high)
    with pytest.raises(UnprovedError):
        enumerate_all(model.exactly()).require_empty()


def test_points_that_miss_a_constraint_by_very_little_are_not_feasible(monkeypatch):
    x = variables(6)
    model = Model(
        x.sum(),
        nonnegative=[4 - x.sum() - x[0] / 10**30 - fmpq(1, 10**40)],
        lower=0,
        upper=1,
        integer=True,
        maximized=True,
    )
    assert enumerate_all(model.exactly()).proved_bound().upper == 3
    monkeypatch.setattr(enumeration, "MOST_TRIED", 5)
    assert enumerate_all(model.exactly()).proved_bound().upper == 4


@pytest.mark.parametrize(
    "domain",
    [
        {"lower": 0, "upper": 1},
        {"lower": 0, "integer": True},
        {"lower": 0, "upper": 1000, "integer": True},
        {"zero": variables(3) ** 3 - 2 * variables(3)},
    ],
)
def test_infinite_large_and_irrational_domains_are_not_enumerated(domain):
    model = Model(variables(3).sum(), **domain)
    assert not is_enumerable(model.problem(FloatBall), model.exactly)
    with pytest.raises(UnprovedError):
        enumerate_all(model.exactly()).proved_bound()
