from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

import harness
from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.problems.clustering import cuts, cutting
from harness.problems.clustering.problem import Clustering
from harness.problems.statement import value_of
from harness.proof.tree import Kind
from tests.problems.clustering.truth import built, cut_value, partitions, sum_of_squares
from tests.support import row_of, solve_case, verified
from tests.verify.command import verify

CIRCLE = np.column_stack([np.cos(np.arange(7) * 0.9), np.sin(np.arange(7) * 0.9)])


@pytest.fixture
def forced(monkeypatch):
    """With no cuts and no enumeration, small instances need trees."""
    monkeypatch.setattr(cutting, "ADDED_PER_POINT", 0)
    monkeypatch.setattr(Clustering, "can_enumerate", lambda _: False)


def tree_of(judged):
    (solve,) = (record for record in judged.solve_records if record.task.branches)
    return solve.outcome.of(Kind.EXHAUSTIVE).step("")


def leaf_bounds(step, statement, decisions=()):
    """Yield each leaf's bound with its decisions, as (i, j, whether they are together)."""
    if step.rule != "branch" or not step.arrays:
        yield decisions, value_of(step, statement).lower.item()
        return
    cases = statement.branch_on(step.arrays)
    for number, (case, together) in enumerate(zip(cases, (True, False)[-len(cases) :], strict=True)):
        yield from leaf_bounds(
            step.children[str(number)], case, (*decisions, (*step.arrays["pair"], together))
        )


def assert_leaves_hold(judged, statement, objective, count, k):
    leaves = list(leaf_bounds(tree_of(judged), statement))
    values = []
    for labels in partitions(count, k):
        (bound,) = (
            bound
            for decisions, bound in leaves
            if all((labels[i] == labels[j]) == together for i, j, together in decisions)
        )
        values.append(objective(labels))
        assert Fraction(bound) <= values[-1]
    row = row_of(judged, "branch")
    assert row["status"] == "solved" and Fraction(row["lower"]) <= min(values) <= Fraction(row["upper"])
    assert row["gap"] <= 1e-4
    return len(leaves)


def test_each_clustering_lies_in_one_leaf_whose_bound_holds(forced, tmp_path):
    leaves = 0
    for seed in range(8):
        rng, k = np.random.default_rng(seed), 2 + seed % 3
        points = (
            np.eye(7) + 0.1 * rng.standard_normal((7, 7)) if seed % 2 else rng.integers(4, size=(7, 3)) * 1.0
        )
        points[0, 0] += 1e9 * (seed == 5)
        points *= 10.0 ** (12 * (seed % 3 - 1))
        judged = solve_case("kmeans", points, k=k, tolerance=1e-4, branch=True)
        leaves += assert_leaves_hold(
            judged, built("kmeans", points, k=k), partial(sum_of_squares, points), 7, k
        )
        assert judged.verdicts[0]["verdict"] in ("tight", "gap")
        verified(judged, points, tmp_path)
    assert leaves > 12


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
def test_each_partition_of_a_graph_lies_in_one_leaf_whose_bound_holds(cut, forced, tmp_path):
    leaves = 0
    for seed in range(4):
        rng, k = np.random.default_rng(seed), 2 + seed % 2
        upper = np.triu(rng.random((7, 7)) ** 2, 1)
        weights = upper + upper.T + np.diag(rng.random(7))
        judged = solve_case("spectral_clustering", weights, k=k, cut=cut, tolerance=1e-4, branch=True)
        statement = built("spectral_clustering", weights, k=k, cut=cut)
        leaves += assert_leaves_hold(judged, statement, partial(cut_value, weights, cut=cut), 7, k)
        verified(judged, weights, tmp_path)
    assert leaves > 8


def test_every_cut_and_the_cost_of_a_merged_case_fit_its_partitions():
    weights = np.random.default_rng(0).random((6, 6))
    weights += weights.T
    whole = built("spectral_clustering", weights, k=2, cut="normalized")
    case = whole.branch_on({"pair": np.array([4, 1])})[0].branch_on({"pair": np.array([0, 4])})[1]
    form, vector = case.reduced({})
    triples = np.indices((5, 5, 5)).reshape(3, -1).T
    form = cuts.with_cuts(form, triples, vector)
    for labels in (labels for labels in partitions(6, 2) if labels[4] == labels[1] != labels[0]):
        same = np.equal.outer(*[np.delete(labels, 4)] * 2)
        lifted = same * np.outer(vector.mid, vector.mid) / (same @ vector.mid**2)
        assert max(term.violation(lifted, 2) for term in form.terms) < 1e-14
        assert -form.estimate(lifted) == approx(float(cut_value(weights, labels, "normalized")))


def test_a_pair_is_decided_once_and_k_groups_stay_apart():
    case = built("kmeans", CIRCLE[:3], k=2).branch_on({"pair": np.array([0, 1])})[0]
    (apart,) = case.branch_on({"pair": np.array([2, 1])})
    for pair in (*combinations(range(3), 2), (0, 3), (-1, 0), (0.0, 1.5)):
        with pytest.raises(UnprovedError):
            apart.branch_on({"pair": np.array(pair)})


def first_leaf(step):
    return first_leaf(step.children["0"]) if step.children else step


def with_first_leaf(step, leaf):
    if not step.children:
        return leaf
    return replace(step, children={**step.children, "0": with_first_leaf(step.children["0"], leaf)})


def test_a_tree_that_was_tampered_with_proves_nothing_or_less(forced):
    tree = tree_of(solve_case("kmeans", CIRCLE, k=2, tolerance=1e-4, branch=True))
    statement, leaf = built("kmeans", CIRCLE, ArbBall, k=2), first_leaf(tree)
    together, apart = tree.children.values()
    assert value_of(tree, statement).lower > 0
    with_cut = {**leaf.arrays, "multiplier2": np.ones(1), "cuts": np.array([[0, 1, 6]])}
    forgeries = [
        replace(tree, children={"0": together}),
        replace(tree, children={"0": together, "1": together}),
        replace(tree, children={"0": apart, "1": together}),
        replace(tree, arrays={"pair": np.array([3, 3])}),
        replace(tree, arrays={}, children={"0": together}),
        replace(tree, kind=Kind.INFEASIBLE),
        replace(tree, kind=Kind.BOUND, relaxation="cuts"),
        with_first_leaf(tree, replace(leaf, kind=Kind.INFEASIBLE)),
        with_first_leaf(tree, replace(leaf, relaxation="spectral")),
        with_first_leaf(tree, replace(leaf, arrays=with_cut)),  # a point that this case has merged away
    ]
    for forged in forgeries:
        with pytest.raises((UnprovedError, KeyError)):
            value_of(forged, statement)


def test_check_branches_unless_it_is_told_not_to(tmp_path):
    points = np.random.default_rng(2).random((24, 2))
    stopped = harness.check("kmeans", points, k=5, relaxation="sdp", branch=False)
    checked = harness.check("kmeans", points, k=5, relaxation="sdp", out=tmp_path)
    assert (stopped.verdict, stopped.standing.verdict) == ("undecided", "undecided")
    assert (checked.verdict, checked.standing.verdict) == ("gap", "optimal")
    assert verify(tmp_path)[0] == 0


def test_ruspini_has_its_published_optimum(public_data, tmp_path):
    checked = harness.check("kmeans", public_data / "kmeans/ruspini.csv", k=10, tolerance=1e-4, out=tmp_path)
    assert checked.standing.verdict == "optimal" and 0 <= checked.standing.objective - 4446.28 < 0.01
    assert checked.solves.nodes.max() > 1 and verify(tmp_path)[0] == 0
