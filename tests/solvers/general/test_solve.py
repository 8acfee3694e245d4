import itertools
from dataclasses import replace

import numpy as np
import pytest

from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.terms import (
    EqualDiagonal,
    FixedVector,
    Inequalities,
    L1Ball,
    L1Penalty,
    Nonnegative,
    Term,
)
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.feasible import feasible_point
from harness.solvers.general import solve
from harness.solvers.protocol import NotApplicableError, Settings
from tests.solvers.general.forms import (
    bound,
    clustering,
    error,
    exact,
    gram,
    linear,
    mixed,
    mixes,
    optimum,
    triangles,
)

MIXES = list(mixes(10))
ALLOWED = 1.01e-8


def solved(form, start=None):
    solution = solve(form, Settings(options={"max_iterations": 20000}), start)
    assert solution.claim is Claim.OPTIMAL
    assert error(form, solution) <= ALLOWED
    return solution


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", MIXES)
def test_every_mix_of_terms_reaches_the_interior_point_optimum(name):
    form = mixed(name)
    assert solved(form).value == pytest.approx(optimum(form), rel=2e-6)


@pytest.mark.parametrize("name", MIXES)
def test_the_gap_closes_at_orders_where_eigenvectors_are_tracked(name):
    form = mixed(name, order=40, seed=1)
    solution = solve(form, Settings(1e-6))
    assert solution.claim is Claim.OPTIMAL
    assert error(form, solution) <= 1.01e-6


@pytest.mark.parametrize("scale", [1e-280, 1e280])
@pytest.mark.parametrize("name", ["inequalities", "penalty", "ball", "diagonal"])
def test_units_do_not_matter(name, scale):
    assert solved(mixed(name, scale=scale)).value / scale == pytest.approx(solved(mixed(name)).value)


@pytest.mark.parametrize("name", MIXES)
def test_a_zero_objective_has_a_bound_of_exactly_its_offset(name):
    form = replace(mixed(name, scale=0.0), offset=2.5)
    solution = solved(form)
    assert solution.value == bound(form, solution) == 2.5


def test_a_penalty_that_dwarfs_the_cost_leaves_a_diagonal_point():
    form = Semidefinite(exact(gram(6) * 1e-200), 2, (L1Penalty(1e200),))
    assert solved(form).value == pytest.approx(-2e200)


@pytest.mark.parametrize("order", [1, 2, 5, 40])
@pytest.mark.parametrize("term", [Nonnegative(), EqualDiagonal(), L1Penalty(0.5), L1Ball(50.0)])
def test_k_equal_to_the_order_gives_the_identity(order, term):
    form = Semidefinite(exact(gram(order)), order, (term,))
    assert solved(form).point == pytest.approx(np.eye(order), abs=1e-12)


def test_known_relaxation_values_are_reached():
    line = np.array([0.0, 2.0, 3.0, 5.0])
    form = replace(clustering(np.outer(line, line), 2), offset=-float(line @ line))
    assert solved(form).value == pytest.approx(-11 / 3, rel=1e-6)
    row = np.array([1.0, 1.0, 2.0])
    assert solved(Semidefinite(exact(np.outer(row, row)), 1, (L1Ball(2.0),))).value == pytest.approx(50 / 9)


def test_the_point_survives_being_made_exactly_feasible():
    form = clustering(gram(60), 3)
    solution = solved(form)
    repaired = feasible_point(form, next(relaxed_witnesses(form, solution.point))["relaxed"])
    assert 0 <= bound(form, solution) - form.value(repaired).lower <= 1.2e-7 * solution.value


@pytest.mark.parametrize("name", ["inequalities", "diagonal"])
def test_a_solve_is_deterministic(name):
    first, second = (solve(mixed(name, order=40), Settings(1e-5)) for _ in range(2))
    assert np.array_equal(first.point, second.point)
    assert all(map(np.array_equal, first.multipliers, second.multipliers))


@pytest.mark.parametrize("name", ["inequalities", "ball", "diagonal"])
@pytest.mark.parametrize("settings", [Settings(options={"max_iterations": 1}), Settings(seconds=0.0)])
def test_a_stopped_solve_says_so_and_still_bounds_the_optimum(name, settings):
    form = mixed(name)
    solution = solve(form, settings)
    assert solution.claim is Claim.LIMIT
    assert solution.iterations <= 1
    assert solution.value == pytest.approx(form.estimate(solution.point))
    assert bound(form, solution) > solved(form).value


@pytest.mark.parametrize("name", ["clustering", "ball", "diagonal"])
def test_an_accuracy_beyond_float64_ends_without_a_limit(name):
    form = mixed(name)
    solution = solve(form, Settings(1e-30, options={"max_iterations": 5000}))
    assert solution.iterations < 5000
    assert error(form, solution) < 1e-11


def test_a_warm_start_recognises_rows_that_were_reordered_or_dropped():
    triples = np.array([(i, j, h) for i, j, h in itertools.permutations(range(10), 3) if j < h])
    before = solved(clustering(gram(10, 2), 3, triangles(triples)))
    kept = triples[before.multipliers[2] > 0][::-1]
    assert 0 < len(kept) < len(triples)
    form = clustering(gram(10, 2), 3, triangles(kept))
    assert solved(form, before).iterations < solved(form).iterations / 4


def test_a_start_from_another_form_or_solver_does_no_harm():
    form = mixed("inequalities")
    for start in solved(mixed("clustering")), solved(mixed("ball", order=5)), Solution(Claim.LIMIT):
        assert solved(form, start).value == pytest.approx(solved(form).value)


@pytest.mark.parametrize(
    "terms",
    [
        (L1Ball(0.5),),
        (linear(Inequalities, [[(0, 0, 1)]], [-0.1]),),
        (FixedVector(exact(np.ones(6))), FixedVector(exact(np.arange(6.0)))),
    ],
)
def test_an_infeasible_form_is_called_so(terms):
    form = Semidefinite(exact(gram(6)), 1, terms)
    assert solve(form, Settings(options={"max_iterations": 5000})).claim is Claim.INFEASIBLE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_iteration": 5}, "did you mean `max_iterations`"),
        ({"max_iterations": 0}, "at least 1"),
        ({"max_iterations": "many"}, "whole number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        solve(mixed("ball"), Settings(options=options))


def test_an_unknown_term_is_not_ignored():
    class Strange(Term):
        multiplier_shape = share = violation = None

    with pytest.raises(NotApplicableError, match="Strange"):
        solve(Semidefinite(exact(gram(3)), 1, (Strange(),)), Settings())
