from itertools import combinations

import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.problems.sparse_pca import supports
from harness.problems.sparse_pca.search import optimal_support, swapped
from harness.problems.sparse_pca.supports import is_enumerable, suspects
from harness.proof.floating import FloatBall


def awkward_matrices(order):
    rng = np.random.default_rng(order)
    noise, thin = rng.standard_normal((order, order)), rng.standard_normal((2, order))
    signs, graded = np.triu(rng.integers(-1, 2, (order, order)), 1) * 1.0, noise * 10.0 ** -np.arange(order)
    yield from (noise.T @ noise, thin.T @ thin, noise + noise.T, -noise.T @ noise, graded.T @ graded)
    yield from (signs + signs.T, np.eye(order), np.ones((order, order)), np.eye(order) - 1 / order)


def every_value(gram, size):
    supports = combinations(range(len(gram)), size)
    return {support: np.linalg.eigvalsh(gram[np.ix_(support, support)])[-1] for support in supports}


@pytest.mark.parametrize(("ball", "order"), [(FloatBall, 5), (FloatBall, 9), (ArbBall, 6)])
def test_every_support_above_the_level_is_a_suspect(ball, order):
    for gram in awkward_matrices(order):
        for size in range(1, order + 1):
            values = every_value(gram, size)
            for quantile in (0.0, 0.5, 0.9, 1.0):
                level = np.quantile(list(values.values()), quantile, method="lower") - 1e-13
                batches = suspects(ball.exact(gram), size, level)
                found = [tuple(sorted(support)) for batch in batches for support in batch.tolist()]
                assert len(found) == len(set(found))
                assert {own for own in values if values[own] > level + 5e-14} <= set(found) <= set(values)


def test_halving_the_stack_loses_no_support(monkeypatch):
    monkeypatch.setattr(supports, "STACK_ENTRIES", 10)
    batches = suspects(FloatBall.exact(np.eye(9)), 4, 0.5)
    assert sorted(tuple(sorted(row)) for batch in batches for row in batch) == list(combinations(range(9), 4))


def test_a_support_is_a_suspect_if_any_matrix_in_the_intervals_makes_it_one():
    uncertain = FloatBall(np.eye(4), np.full((4, 4), 0.1))
    assert sum(map(len, suspects(uncertain, 3, 1.29))) == 4
    assert sum(map(len, suspects(uncertain, 3, 1.31))) == 0


@pytest.mark.parametrize("order", [4, 10])
def test_the_search_finds_what_plain_enumeration_finds(order):
    for gram in awkward_matrices(order):
        for size in range(1, order + 1):
            values, slack = every_value(gram, size), 1e-12 * np.abs(gram).max() * size
            support, level = optimal_support(FloatBall.exact(gram), size)
            best = max(values.values())
            assert best - slack <= values[tuple(sorted(support))] <= best < level <= best + slack


def test_swapping_leaves_a_poor_support():
    gram = np.eye(6)
    gram[3:, 3:] += 0.5
    assert sorted(swapped(gram, np.array([0, 1, 2]))) == [3, 4, 5]


@pytest.mark.parametrize(("order", "size"), [(25, 12), (34, 8), (101, 5), (222, 4), (844, 3)])
def test_enumeration_reaches_the_documented_sizes_and_no_further(order, size):
    assert is_enumerable(order, size)
    assert not is_enumerable(order + 1, size)
