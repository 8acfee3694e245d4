from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from pytest import approx

import harness
from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.data.bundled import iris
from harness.data.clusters import balls, rings
from harness.data.dataset import Dataset
from harness.data.graphs import karate
from harness.errors import InputError
from harness.problems.clustering import cutting
from harness.problems.clustering.labels import recovery
from harness.proof.tree import Kind
from tests.problems.clustering.truth import (
    LADDER,
    built,
    cut_value,
    optimum,
    partitions,
    path,
    sum_of_squares,
    verdicts,
)
from tests.support import row_of, solve_case, verified

CLOUD = np.random.default_rng(0).standard_normal((7, 2))


def assert_brackets_hold(judged, best):
    for row in judged.verdicts:
        assert Fraction(row["lower"]) <= best <= Fraction(row["upper"])
        assert row["upper"] == approx(float(best), rel=1e-12, abs=0)
        assert row["verdict"] in ("tight", "gap")
    assert Fraction(row_of(judged, "enumeration")["lower"]) <= best
    assert row_of(judged, "enumeration")["lower"] == approx(float(best), rel=1e-12, abs=0)
    for row in judged.solves:
        assert row["status"] in ("solved", "skipped" if row["role"] == "closed_form" else "suboptimal")


@pytest.mark.parametrize("seed", range(24))
def test_every_k_means_bracket_holds_the_optimum(seed, tmp_path):
    rng = np.random.default_rng(seed)
    count, k = int(rng.integers(4, 8)), int(rng.integers(2, 5))
    points = rng.standard_normal((count, rng.integers(1, 5))) * 2
    points = points.round() if seed % 2 else points  # ties and duplicates
    judged = solve_case("kmeans", points, k=k, relaxations=LADDER, solvers=["scs" if seed % 3 else "native"])
    assert_brackets_hold(judged, optimum(partial(sum_of_squares, points), count, k))
    verified(judged, points, tmp_path)


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
@pytest.mark.parametrize("seed", range(12))
def test_every_graph_bracket_holds_the_optimum(seed, cut, tmp_path):
    rng = np.random.default_rng(seed)
    count, k = int(rng.integers(4, 8)), int(rng.integers(2, 4))
    upper = np.triu(rng.random((count, count)) * (rng.random((count, count)) < 0.6), 1)
    weights = upper + upper.T + np.diag(rng.random(count))
    solvers = ["scs" if seed % 2 else "native"]
    judged = solve_case("spectral_clustering", weights, k=k, cut=cut, relaxations=LADDER, solvers=solvers)
    assert_brackets_hold(judged, optimum(partial(cut_value, weights, cut=cut), count, k))
    verified(judged, weights, tmp_path)


@pytest.mark.parametrize("solver", ["native", "scs"])
@pytest.mark.parametrize(
    ("points", "k"),
    [
        (CLOUD, 1),
        (CLOUD, 7),
        ([[3.0]], 1),
        (np.ones((5, 2)), 2),
        *((np.tile(CLOUD[:3], (2, 1)), k) for k in (3, 5)),
    ],
)
def test_forced_and_free_clusterings_are_tight_on_every_rung(points, k, solver, tmp_path):
    judged = solve_case("kmeans", points, k=k, relaxations=LADDER, solvers=[solver])
    assert verdicts(judged) == ["tight"] * 3
    assert_brackets_hold(judged, optimum(partial(sum_of_squares, points), len(points), k))
    verified(judged, points, tmp_path)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1e-130, 0), (1e130, 0), (1, 1e12)])
def test_units_and_origin_change_no_verdict(scale, shift, tmp_path):
    points = CLOUD * scale + shift
    judged = solve_case("kmeans", points, k=3, relaxations=LADDER)
    assert verdicts(judged) == ["gap", "gap", "tight"]
    assert_brackets_hold(judged, optimum(partial(sum_of_squares, points), 7, 3))
    verified(judged, points, tmp_path)


def test_standardised_data_is_clustered_in_its_scales(tmp_path):
    data = Dataset(CLOUD, means=np.array([5.0, 1.0]), scales=np.array([0.25, 2.0]))
    judged = solve_case("kmeans", data, k=2, relaxations=LADDER)
    assert_brackets_hold(judged, optimum(partial(sum_of_squares, CLOUD / data.scales), 7, 2))
    verified(judged, data, tmp_path)


@pytest.mark.parametrize("ball", [None, ArbBall])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_enumeration_agrees_with_dynamic_programming_along_a_line(k, ball):
    line = np.sort(np.random.default_rng(k).standard_normal(13))
    best = {0: 0.0}
    for _ in range(k):
        costs = {
            end: [best[at] + line[at:end].var() * (end - at) for at in best if at < end] for end in range(14)
        }
        best = {end: min(options) for end, options in costs.items() if options}
    problem = built("kmeans", np.random.default_rng(1).permutation(line)[:, None], *filter(None, [ball]), k=k)
    bound, point = problem.enumerate()
    assert bound.lower == approx(best[13]) == problem.objective(point).upper
    assert bound.lower <= problem.objective(point).upper


def test_enumeration_stops_at_sixteen_points():
    assert built("kmeans", np.eye(16), k=2).can_enumerate()
    with pytest.raises(UnprovedError, match="too large"):
        built("kmeans", np.eye(17), k=2).evaluate(Kind.EXHAUSTIVE, "", {})


@pytest.mark.parametrize(
    "labels", [[0, 1, 2, 0], [0, 0, 0, 0], [0, 1, 0], [0, -1, 0, 0], [0.0, 1.0, 0.0, 1.0]]
)
def test_labels_that_are_not_k_clusters_prove_nothing(labels):
    with pytest.raises(UnprovedError):
        built("kmeans", CLOUD[:4], k=2).evaluate(Kind.POINT, "", {"labels": np.array(labels)})


def test_every_cut_holds_at_every_partition_of_a_weighted_graph():
    problem = built("spectral_clustering", path(5) + np.diag([9, 0, 1, 0, 0]), k=2, cut="normalized")
    cuts = problem.form_of("cuts", {"cuts": np.array(list(np.ndindex(5, 5, 5)))}).terms[-1]
    vector = problem.vector.mid
    for labels in partitions(5, 2):
        same = labels[:, None] == labels
        assert cuts.violation(same * np.outer(vector, vector) / (same @ vector**2), 2) < 1e-14


@pytest.mark.parametrize("cuts", [[[0, 1, 4]], [[0, -1, 2]], [[0.0, 1.0, 2.0]], [[0, 1]]])
def test_cuts_that_name_no_three_points_are_refused(cuts):
    with pytest.raises(UnprovedError):
        built("kmeans", CLOUD[:4], k=2).form_of("cuts", {"cuts": np.array(cuts)})


def test_a_relaxed_point_of_sdp_that_violates_a_cut_is_none_of_cuts():
    points = [[0], [2], [3], [5]]
    witness = solve_case("kmeans", points, k=2).certificates[0].witnesses["relaxed"].arrays
    problem = built("kmeans", points, k=2)
    assert problem.evaluate(Kind.RELAXED, "sdp", witness).upper == approx(11 / 3)
    with pytest.raises(UnprovedError, match="every cut"):
        problem.evaluate(Kind.RELAXED, "cuts", {**witness, "cuts": np.zeros((0, 3), dtype=int)})


@pytest.mark.parametrize("solver", ["native", "scs"])
@pytest.mark.parametrize(("edges", "k"), [("02 04 05 06 15 16 23 35 45 56", 4), ("03 12 23 34", 3)])
def test_even_cuts_have_a_gap_on_some_graphs(edges, k, solver, tmp_path):
    upper = np.zeros((int(max(edges)) + 1,) * 2)
    for left, right in edges.split():
        upper[int(left), int(right)] = 1
    judged = solve_case("spectral_clustering", upper + upper.T, k=k, relaxations=["cuts"], solvers=[solver])
    assert (verdicts(judged), row_of(judged, solver)["status"]) == (["gap"], "solved")
    verified(judged, upper + upper.T, tmp_path)


def test_an_unfinished_cut_loop_is_no_false_claim(monkeypatch):
    monkeypatch.setattr(cutting, "MOST_ROUNDS", 2)
    judged = solve_case("spectral_clustering", karate(), k=2, relaxations=["cuts"])
    assert (row_of(judged, "native")["claimed"], row_of(judged, "native")["status"]) == (
        "user_limit",
        "inaccurate",
    )
    assert 0.63 < judged.verdicts[0]["lower"] < 0.93


def test_k_means_misses_rings_that_a_cut_finds():
    data = rings(np.random.default_rng(0), rows=40)
    flat = solve_case("kmeans", data, k=2)
    joined = solve_case("spectral_clustering", data, k=2, affinity="rbf", gamma=1, relaxations=["cuts"])
    assert row_of(flat, "native")["recovery"] < 0.7
    assert (verdicts(joined), row_of(joined, "native")["recovery"]) == (["tight"], 1)


def test_recovery_matches_clusters_one_to_one():
    assert recovery(np.array([1, 1, 0, 0]), np.array([5, 5, 7, 7])) == 1
    assert recovery(np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 0, 0, 0, 1])) == approx(4 / 6)


def test_own_labels_are_proved_optimal_and_keep_their_numbers():
    data = balls(np.random.default_rng(0), rows=60, clusters=3)
    labels = (data.extras["planted"] + 1) % 3
    result = harness.check("kmeans", data.matrix, labels=labels)
    assert result.given.verdict == "optimal"
    assert (result.solution.labels == labels).all()
    assert result.solution.centres.loc[0].to_numpy() == approx(data.matrix[labels == 0].mean(axis=0))


def test_poor_labels_are_measured_and_bettered():
    result = harness.check("kmeans", [[0], [2], [3], [5]], labels=["a", "b", "b", "b"])
    assert result.given.verdict == "not optimal"
    assert (result.given.off_at_least, result.given.off_at_most) == approx((1 / 7, 1 / 7))
    assert list(result.solution.labels) == [0, 0, 1, 1]


def test_a_time_limit_leaves_a_true_bracket():
    result = harness.check("kmeans", iris().matrix, k=3, seconds=1e-3)
    assert result.verdict == "undecided"
    assert 0 <= result.lower <= 78.8514 <= result.upper < np.inf


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (CLOUD, {}, "needs `k`"),
        (CLOUD, {"k": 8}, "has 7 points"),
        (Dataset(CLOUD, extras={"labels": np.arange(7) % 2}), {"k": 3}, "labels make 2 clusters"),
        (karate(), {"k": 2}, "is a graph"),
        (CLOUD * 1e200, {"k": 2}, "too large"),
        (CLOUD * 1e-150 + 1e-140, {"k": 2}, "too small"),
    ],
)
def test_bad_input_is_named(data, keys, message):
    with pytest.raises(InputError, match=message):
        built("kmeans", data, **keys)
