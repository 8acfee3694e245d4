"""Values far from the rest, such as a code for `missing`."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from pytest import approx

import harness
from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.problems.kmeans.points import Points
from harness.problems.statement import value_of
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind, Step
from tests.problems.clustering.truth import built, exact, optimum, sum_of_squares, verdicts
from tests.support import row_of, solve_case, verified

OVERLAPPING = np.random.default_rng(0).standard_normal((20, 2))


@pytest.mark.parametrize("far", [1e12, -9999999, 3.4e38, 1e140])
@pytest.mark.parametrize("place", [0, 20])
def test_one_far_value_gets_a_cluster_and_leaves_the_others_right(far, place):
    line = np.insert(np.r_[0.0:10, 100:110], place, far)
    checked = harness.check("kmeans", line[:, None], k=3)
    assert (checked.verdict, checked.lower, checked.upper) == ("tight", approx(165), approx(165))
    assert list(checked.verdicts.verdict) == ["gap", "tight"]
    assert sorted(checked.solution.centres[0]) == sorted([4.5, 104.5, far])


@pytest.mark.parametrize("solver", ["native", "scs"])
def test_a_far_point_beside_overlapping_clusters_changes_no_bound(solver, tmp_path):
    points = np.vstack([[1e20, 0], OVERLAPPING])
    plain = solve_case("kmeans", OVERLAPPING, k=2, relaxations=["sdp", "cuts"])
    judged = solve_case("kmeans", points, k=3, relaxations=["sdp", "cuts"], solvers=[solver])
    assert verdicts(judged) == verdicts(plain) == ["gap", "tight"]
    assert [row["lower"] for row in judged.verdicts] == approx([row["lower"] for row in plain.verdicts])
    assert row_of(judged, "lloyd")["upper"] == approx(row_of(plain, "lloyd")["upper"], rel=0.05)
    assert {row["status"] for row in judged.solves if row["solver"] == solver} == {"solved"}
    verified(judged, points, tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_far_groups_at_several_scales_are_bracketed_tightly(seed):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((7, 2)) + np.array([[0, 0], [1e7, 0], [1e7, -1e14]])[[0, 1, 2, 0, 0, 1, 0]]
    (row,) = solve_case("kmeans", points, k=4, relaxations=["cuts"]).verdicts
    assert Fraction(row["lower"]) <= optimum(partial(sum_of_squares, points), 7, 4) <= Fraction(row["upper"])
    assert row["verdict"] == "tight"


@pytest.mark.parametrize("ball", [FloatBall, ArbBall])
@pytest.mark.parametrize("length", [1e-3, 0.3, 50, 1e9])
def test_contraction_lengthens_no_step_and_keeps_the_short_ones(ball, length):
    rng, scales = np.random.default_rng(0), np.array([0.5, 3, 100])
    stored = rng.standard_normal((12, 3)).round(1) + 1e4 * rng.integers(3, size=(12, 3))
    moved = Points(stored, scales, ball).contracted(length).mid
    for column, scale in enumerate(scales):
        order = np.argsort(stored[:, column])
        steps = (np.diff(exact(stored[order, column])) / Fraction(scale)).astype(float)
        assert np.diff(moved[order, column]) == approx(np.where(steps > 2 * length, length, steps), abs=1e-11)


@pytest.mark.parametrize(("relaxation", "stretch"), [("spectral", 1.0), ("sdp", -1e9), ("sdp", 0.0)])
def test_contraction_proves_nothing_for_the_spectral_rung_or_a_negative_length(relaxation, stretch):
    step = Step(Kind.BOUND, relaxation, {"stretch": np.array(stretch)}, "contracted")
    with pytest.raises(UnprovedError):
        value_of(step, built("kmeans", OVERLAPPING, k=2))


def test_groups_must_have_k_clusters_between_them():
    problem = built("kmeans", [[0], [1], [50], [52]], k=3)

    def value(diagonal):
        witness = {"groups": np.array([0, 0, 1, 1]), "relaxed": np.diag(diagonal)}
        return value_of(Step(Kind.RELAXED, "sdp", witness, "groups"), problem).mid

    assert value([0.5, 0.5, 1, 1]) == approx(0.5)
    for diagonal in ([1.0, 1, 1, 1], [0, 0, 1.5, 1.5]):
        with pytest.raises(UnprovedError):
            value(diagonal)
