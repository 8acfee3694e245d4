from itertools import product

import cvxpy as cp
import numpy as np
import pytest

import harness
from harness.polynomial.groups import Groups
from harness.problems.polynomial.search.quick import certify_locally
from harness.proof.tree import Kind
from tests.problems.polynomial.algebra import Model, identity, rational, synchronisation, variables


def certified(model):
    """Return the bound if the quick way closes the bracket, once Arb has agreed with both ends."""
    session = model.session()
    if not certify_locally(model.searcher(session)):
        return None
    model.rechecked(session.best(Kind.POINT))
    return model.rechecked(session.best(Kind.BOUND))


def relaxed_synchronisation(cost, order):
    gram = cp.Variable(cost.shape, PSD=True)
    blocks = [gram[i : i + order, i : i + order] == np.eye(order) for i in range(0, len(cost), order)]
    return cp.Problem(cp.Maximize(cp.trace(cost @ gram)), blocks).solve("CLARABEL")


@pytest.mark.parametrize("way", ["orthogonal", "rotation", "typed", "anchored"])
def test_synchronisation_at_low_noise_needs_no_solver(way):
    r, objective, cost = synchronisation(np.random.default_rng(0), 6, 3, 0.1)
    places = np.arange(r.size).reshape(r.shape)
    stated = {
        "orthogonal": {"groups": (Groups(places, False),)},
        "rotation": {"groups": (Groups(places, True),)},
        "typed": {"zero": np.array([each @ each.T - identity(3) for each in r])},
        "anchored": {"groups": (Groups(places, True),), "zero": r[0] - identity(3)},
    }
    bound = certified(Model(objective, maximized=True, **stated[way]))
    assert bound.high == pytest.approx(relaxed_synchronisation(cost, 3), rel=1e-7)


def test_synchronisation_is_certified_just_where_its_relaxation_is_tight():
    outcomes = set()
    for seed in range(8):
        r, objective, cost = synchronisation(np.random.default_rng(seed), 4, 2, 0.5 + seed / 2)
        model = Model(objective, maximized=True, groups=(Groups(np.arange(16).reshape(r.shape), False),))
        is_tight = model.search().high >= relaxed_synchronisation(cost, 2) * (1 - 1e-6)
        assert bool(certified(model)) == is_tight
        outcomes.add(is_tight)
    assert outcomes == {True, False}


def test_a_long_chain_of_orthogonal_matrices_is_certified():
    rng, matrices = np.random.default_rng(0), [cp.Variable((2, 2)) for _ in range(250)]
    truth = np.linalg.qr(rng.normal(size=(250, 2, 2)))[0]
    edges = [(i, i + step) for step in (1, 2) for i in range(250 - step)]
    measured = {(i, j): truth[i].T @ truth[j] + 0.02 * rng.normal(size=(2, 2)) for i, j in edges}
    misfit = cp.sum([cp.sum_squares(matrices[j] - matrices[i] @ each) for (i, j), each in measured.items()])
    frames = [each for matrix in matrices for each in harness.orthogonal(matrix)]
    checked = harness.check(cp.Problem(cp.Minimize(misfit), frames))
    assert checked.verdict == "tight" and list(checked.solves.solver) == ["multipliers"]
    assert checked.upper < sum(np.sum((truth[j] - truth[i] @ each) ** 2) for (i, j), each in measured.items())


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_an_eigenvalue_on_a_subspace_is_certified_in_any_units(unit):
    matrix, x = np.random.default_rng(0).normal(size=(5, 5)), variables(5)
    basis = np.linalg.svd(np.ones((1, 5)))[2][1:]
    bound = certified(Model(x @ rational(matrix * unit) @ x, [x.sum()], [4 - x @ x]))
    assert bound.low == pytest.approx(2 * unit * np.linalg.eigvalsh(basis @ (matrix + matrix.T) @ basis.T)[0])


@pytest.mark.parametrize("integer", [False, True])
def test_no_bound_on_a_box_passes_a_vertex(integer):
    closed = 0
    for seed in range(10):
        rng, x = np.random.default_rng(seed), variables(4)
        objective = x @ rational(rng.normal(size=(4, 4))) @ x + rational(3 * rng.normal(size=4)) @ x + 1
        if bound := certified(Model(objective, lower=0, upper=1, integer=integer)):
            assert rational(bound.low) <= min(objective(*point) for point in product((0, 1), repeat=4))
            closed += 1
    assert closed >= 3


@pytest.mark.parametrize("typed", [False, True])
def test_pca_is_certified_but_typed_it_bounds_only_the_problem_itself(typed):
    data, v = np.random.default_rng(0).normal(size=(9, 6)), variables(6, 3)
    stated = (
        {"zero": v.T @ v - identity(3)}
        if typed
        else {"groups": (Groups(np.arange(18).reshape(1, 6, 3), False),)}
    )
    model = Model((v * (rational(data.T @ data) @ v)).sum(), maximized=True, **stated)
    session = model.session()
    assert certify_locally(model.searcher(session)) != typed
    assert bool(session.best(Kind.BOUND)) != typed
    bound = model.rechecked(session.best(Kind.EXHAUSTIVE if typed else Kind.BOUND))
    assert 0 <= bound.high - np.linalg.eigvalsh(data.T @ data)[-3:].sum() < 1e-7


def test_synchronisation_typed_from_the_other_side_is_proved_optimal():
    r, objective, cost = synchronisation(np.random.default_rng(0), 5, 3, 0.1)
    model = Model(objective, np.array([each.T @ each - identity(3) for each in r]), maximized=True)
    session = model.session()
    assert not certify_locally(model.searcher(session))
    bound = model.rechecked(session.best(Kind.EXHAUSTIVE))
    assert bound.high == pytest.approx(relaxed_synchronisation(cost, 3), rel=1e-7)
