"""Known optima, and the values of the relaxations at them."""

import numpy as np
import pytest
from pytest import approx

from harness.data.bundled import iris
from harness.data.graphs import karate
from tests.problems.clustering.truth import LADDER, by_rung, path, verdicts
from tests.support import row_of, solve_case, verified


def table(public_data, name):
    return np.loadtxt(public_data / "kmeans" / name, delimiter=",")


@pytest.mark.parametrize("solver", ["native", "scs", "clarabel"])
def test_four_points_on_a_line_have_a_gap_of_one_twelfth(solver, tmp_path):
    points = [[0], [2], [3], [5]]
    judged = solve_case("kmeans", points, k=2, solvers=[solver])
    (row,) = judged.verdicts
    assert (row["verdict"], row["proof"]) == ("gap", "rigorous")
    assert (row["lower"], row["upper"], row["gap_at_least"]) == approx((11 / 3, 4, 1 / 12), rel=1e-5)
    assert row_of(judged, solver)["status"] == "solved"
    verified(judged, points, tmp_path)


def test_ruspini_with_four_clusters_is_tight_on_both_rungs(public_data):
    judged = solve_case("kmeans", table(public_data, "ruspini.csv"), k=4, relaxations=["sdp", "cuts"])
    assert verdicts(judged) == ["tight", "tight"]
    assert judged.verdicts[0]["upper"] == approx(12881.05, abs=0.005)


def test_ruspini_with_two_clusters_has_a_small_gap_that_cuts_close(public_data, tmp_path):
    points = table(public_data, "ruspini.csv")
    judged = solve_case("kmeans", points, k=2, relaxations=["sdp", "cuts"])
    assert verdicts(judged) == ["gap", "tight"]
    row = judged.verdicts[0]
    assert (row["lower"], row["upper"]) == approx((89332.95, 89337.83), abs=0.005)
    assert row["gap_at_least"] == approx(5.5e-5, abs=1e-6)
    verified(judged, points, tmp_path)


def test_iris_has_a_gap_that_cuts_close():
    judged = solve_case("kmeans", iris(), k=3, relaxations=["sdp", "cuts"])
    assert verdicts(judged) == ["gap", "tight"]
    assert (judged.verdicts[0]["lower"], judged.verdicts[0]["upper"]) == approx((75.537, 78.8514), abs=5e-4)
    assert row_of(judged, "native", "cuts")["recovery"] == approx(134 / 150)


def test_lloyd_missing_the_optimum_of_glass_is_no_gap(public_data):
    judged = solve_case("kmeans", table(public_data, "glass.csv"), k=6)
    (row,) = judged.verdicts
    assert row["verdict"] == "undecided"
    assert row["lower"] < 72.9647 <= row["upper"] < 73.53
    assert row_of(judged, "lloyd")["status"] == "suboptimal"


@pytest.mark.parametrize("solver", ["native", "scs"])
def test_the_karate_club_climbs_the_ladder(solver, tmp_path):
    judged = solve_case("spectral_clustering", karate(), k=2, relaxations=LADDER, solvers=[solver])
    assert verdicts(judged) == ["gap", "gap", "tight"]
    assert [row["lower"] for row in judged.verdicts] == approx([0.468525, 0.625446, 0.937931], abs=1e-6)
    assert row_of(judged, "embedding")["status"] == "suboptimal"
    verified(judged, karate(), tmp_path)


def test_the_normalised_cuts_of_a_path_are_weighted_by_degree():
    judged = solve_case("spectral_clustering", path(6), k=2, cut="normalized", relaxations=LADDER)
    assert by_rung(judged)["spectral"]["lower"] == approx(1 - np.cos(np.pi / 5))
    assert by_rung(judged)["cuts"]["lower"] == approx(0.4)
    assert by_rung(judged)["cuts"]["lower"] <= 0.4
