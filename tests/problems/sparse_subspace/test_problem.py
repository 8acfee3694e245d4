from dataclasses import replace

import numpy as np
import pytest

import harness
from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.data.dataset import Dataset, Layout
from harness.data.mixtures import sparse_spiked
from harness.errors import InputError
from harness.problems.sparse_subspace.problem import UNIT, SparseSubspace, SparseSubspaceParameters
from harness.proof.floating import FloatBall
from tests.problems.pca.test_components import SCALES, TIMESTAMPS, assert_right, true_eigenpairs
from tests.support import row_of, solve_case, verified

SPIKED = sparse_spiked(np.random.default_rng(0), rows=200, cols=10, support=3, spikes=2)


def problem(data, ball=FloatBall, **parameters):
    return SparseSubspace(data, SparseSubspaceParameters(**parameters), ball)


def objective(gram, basis, penalty):
    projection = basis @ np.linalg.pinv(basis)
    return np.vdot(gram, projection) - penalty * np.abs(projection).sum()


@pytest.mark.parametrize("solver", ["native", "scs", "clarabel", "cvxopt", "sdpa"])
def test_every_solver_recovers_the_planted_columns(solver, tmp_path):
    judged = solve_case("sparse_subspace", SPIKED, solvers=[solver], k=2, penalty=100)
    solve = row_of(judged, solver)
    if solve["status"] == "skipped":
        pytest.skip(f"{solver} is not installed")
    assert (judged.verdicts[0]["verdict"], solve["relaxed_rank"]) == ("tight", 2)
    assert (solve["support_recovery"], solve["support_size"]) == (1, 6)
    verified(judged, SPIKED, tmp_path)


def test_no_penalty_is_pca():
    (row,) = solve_case("sparse_subspace", SPIKED, k=3, penalty=0).verdicts
    energy = (np.linalg.svd(SPIKED.matrix, compute_uv=False)[:3] ** 2).sum()
    assert row["verdict"] == "tight" and row["lower"] <= energy <= row["upper"]


@pytest.mark.parametrize("penalty", [0.05, 0.3, 2.0])
def test_the_bracket_holds_the_best_of_all_lines_in_the_plane(penalty):
    gram, angles = np.array([[2.0, 0.7], [0.7, 1.0]]), np.linspace(0, np.pi, 100_001)
    lines = np.array([np.cos(angles), np.sin(angles)])
    best = ((lines * (gram @ lines)).sum(axis=0) - penalty * np.abs(lines).sum(axis=0) ** 2).max()
    (row,) = solve_case("sparse_subspace", Dataset(gram, Layout.GRAM), k=1, penalty=penalty).verdicts
    assert best - 1e-7 <= row["lower"] <= best + 1e-8 and best <= row["upper"] <= best + 1e-7


@pytest.mark.parametrize(
    ("gram", "k", "optimum"),
    [
        (np.eye(5), 2, 1.5),
        (np.zeros((3, 3)), 2, -0.5),
        (np.kron(np.eye(3), np.ones((2, 2))), 2, 3),
        (np.diag([1.0, 2.0, 3.0]), 3, 5.25),
    ],
)
def test_ties_are_rounded_to_a_sparse_optimum(gram, k, optimum, tmp_path):
    data = Dataset(gram, Layout.GRAM)
    judged = solve_case("sparse_subspace", data, k=k, penalty=0.25)
    assert (judged.verdicts[0]["verdict"], judged.solves[0]["status"]) == ("tight", "solved")
    assert judged.verdicts[0]["lower"] == pytest.approx(optimum)
    verified(judged, data, tmp_path)


def test_a_fractional_solution_leaves_a_bracket_and_no_verdict(tmp_path):
    gram = np.eye(8)
    gram[0, 1] = gram[1, 0] = 0.86
    gram[1, 2] = gram[2, 1] = 0.79
    gram[0, 2] = gram[2, 0] = 0.65
    data = Dataset(gram, Layout.GRAM)
    judged = solve_case("sparse_subspace", data, k=2, penalty=0.7)
    assert (judged.verdicts[0]["verdict"], judged.solves[0]["status"]) == ("undecided", "solved")
    assert judged.verdicts[0]["gap"] < 0.1
    verified(judged, data, tmp_path)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_a_relative_penalty_follows_the_units(scale, tmp_path):
    data = Dataset(SPIKED.matrix * scale)
    largest = (SPIKED.matrix**2).sum(axis=0).max()
    (plain,) = solve_case("sparse_subspace", SPIKED, k=2, penalty=0.2 * largest).verdicts
    judged = solve_case("sparse_subspace", data, k=2, penalty=0.2, relative=True)
    assert (judged.verdicts[0]["verdict"], judged.solves[0]["status"]) == (plain["verdict"], "solved")
    assert judged.verdicts[0]["lower"] / scale**2 == pytest.approx(plain["lower"])
    verified(judged, data, tmp_path)


def test_a_false_unit_of_the_penalty_is_refused():
    data = replace(SPIKED, extras={UNIT: np.array(1.0)})
    with pytest.raises(InputError, match="not the largest entry"):
        problem(data, ArbBall, k=2, penalty=0.2, relative=True).validate()


@pytest.mark.parametrize("ball", [FloatBall, ArbBall])
def test_a_skewed_basis_stands_for_the_projection_onto_its_span(ball):
    basis = np.linalg.qr(np.random.default_rng(1).standard_normal((10, 2))).Q * (1 + 1e-10)
    value = problem(SPIKED, ball, k=2, penalty=1e6).objective({"basis": basis})
    assert value.lower <= objective(SPIKED.matrix.T @ SPIKED.matrix, basis, 1e6) <= value.upper


@pytest.mark.parametrize("basis", [np.zeros((10, 2)), np.ones((10, 2)) / np.sqrt(10), np.eye(10)[:, :3]])
def test_a_basis_of_another_rank_is_refused(basis):
    with pytest.raises(UnprovedError):
        problem(SPIKED, k=2, penalty=1).objective({"basis": basis})


@pytest.mark.parametrize(("k", "penalty", "message"), [(11, 1, "k is 11"), (2, 1e305, "overflow")])
def test_impossible_parameters_are_refused(k, penalty, message):
    with pytest.raises(InputError, match=message):
        solve_case("sparse_subspace", SPIKED, k=k, penalty=penalty)


@pytest.mark.parametrize("scales", SCALES)
def test_graded_data_without_a_penalty_has_the_components_of_pca(scales):
    table = np.random.default_rng(0).standard_normal((12, 7)) * SCALES[scales]
    checked = harness.check("sparse_subspace", table, k=5, penalty=0, preprocess="none")
    assert_right(checked, *true_eigenpairs(table), 11, digits=1e-6)


@pytest.mark.parametrize("penalty", [1, 15])
def test_beside_timestamps_the_second_component_is_the_first_of_what_they_leave(penalty):
    centred = TIMESTAMPS - TIMESTAMPS.mean(axis=0)
    time, rest = centred[:, 0] / np.linalg.norm(centred[:, 0]), centred[:, 1:]
    alone = harness.check(
        "sparse_subspace", rest - np.outer(time, time @ rest), k=1, penalty=penalty
    ).solution
    checked = harness.check("sparse_subspace", TIMESTAMPS, k=2, penalty=penalty)
    assert checked.verdict == "tight"
    assert checked.solution.components.to_numpy()[1, 1:] == pytest.approx(
        alone.components.to_numpy()[0], abs=1e-3
    )
    assert checked.solution.explained_variance["PC2"] == pytest.approx(
        alone.explained_variance["PC1"], rel=1e-3
    )
    assert list(checked.solution.support) == [0, *(alone.support + 1)]


def test_a_reduced_cost_that_cancels_to_zero_still_gets_a_bound():
    checked = harness.check(
        "sparse_subspace", [[1.0]], k=1, penalty=1, preprocess="none", absolute_tolerance=1e-9
    )
    assert checked.verdict == "tight" and checked.lower <= 0 <= checked.upper
