from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import kurtosis

import harness
from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.data.dataset import Dataset, Layout
from harness.data.mixtures import mixed_sources
from harness.errors import InputError
from harness.problems.ica import statement
from harness.problems.ica.moments import IndexPairs
from harness.problems.ica.problem import Ica, IcaParameters
from harness.problems.ica.scores import amari_error
from harness.problems.ica.whitening import WHITENING, whitened
from harness.problems.statement import value_of
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind, Part, Step
from harness.suite.instance import SolverChoice
from tests.support import as_dataset, row_of, solve_case, verified


def mixture(rows=300, cols=3, source="mixed", seed=0):
    return mixed_sources(np.random.default_rng(seed), rows=rows, cols=cols, source=source)


def column(rows, name):
    return [row[name] for row in rows]


def described(judged, data):
    problem = Ica(whitened(as_dataset(data)), IcaParameters(), FloatBall)
    return [problem.describe({**point.part.given, **point.witness}) for point in judged.points]


def most_extreme(table):
    """Search the half circle of a two-column table."""
    angles = np.linspace(0, np.pi, 4001)
    return np.abs(kurtosis(table @ [np.cos(angles), np.sin(angles)])).max()


@pytest.mark.parametrize("source", ["laplace", "uniform", "mixed"])
def test_six_sources_are_all_tight_and_separated_as_well_as_by_fastica(source):
    judged = solve_case("ica", mixture(5000, 6, source))
    assert column(judged.verdicts, "component") == [1, 2, 3, 4, 5, 6]
    assert {(row["verdict"], row["proof"]) for row in judged.verdicts} == {("tight", "rigorous")}
    fast, *ours = judged.solves
    assert set(column(ours, "status")) == {"solved"}
    assert ours[0]["amari_error"] <= fast["amari_error"] + 0.02 < 0.05
    assert (fast["solver"], fast["component"], fast["status"]) == ("fastica", 1, "suboptimal")
    assert sum(row["kurtosis"] > 0 for row in ours) == {"laplace": 6, "uniform": 0, "mixed": 3}[source]


@pytest.mark.parametrize("solver", ["native", "scs", "clarabel", "cvxopt", "sdpa"])
def test_every_solver_gives_certificates_that_hold(solver, tmp_path):
    judged = solve_case("ica", mixture(), solvers=[solver])
    if judged.solves[-1]["status"] == "skipped":
        pytest.skip(f"{solver} is not installed")
    assert column(judged.verdicts, "verdict") == ["tight"] * 3
    assert set(column(judged.solves[1:], "status")) == {"solved"}
    verified(judged, mixture(), tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_the_bracket_holds_the_extreme_over_both_signs(seed):
    table = np.random.default_rng(seed).standard_normal((60, 2)) + 5
    row = solve_case("ica", table, components=1).verdicts[0]
    assert row["verdict"] == "tight"
    assert row["lower"] * (1 - 1e-4) <= most_extreme(table) <= row["upper"]


def test_the_sign_with_the_larger_eigenvalue_can_lose():
    solved_twice = 0
    for seed in range(12):
        judged = solve_case("ica", np.random.default_rng(seed).standard_normal((400, 3)), components=1)
        row = row_of(judged, "native")
        assert (judged.verdicts[0]["verdict"], row["status"]) == ("tight", "solved")
        assert row["objective"] == pytest.approx(abs(row["kurtosis"]), rel=1e-6)
        witness = judged.certificates[0].witnesses["bound"]
        solved_twice += all(sign.arrays["multiplier0"].any() for sign in witness.children.values())
    assert 0 < solved_twice < 12


def test_the_described_sources_are_white_and_rebuild_the_data():
    data = mixture()
    judged = solve_case("ica", data)
    parts = described(judged, data)
    sources, unmixing, mixing = (np.array(column(parts, name)) for name in ("source", "unmixing", "mixing"))
    table = data.matrix - data.matrix.mean(axis=0)
    assert np.cov(sources, bias=True) == pytest.approx(np.eye(3), abs=1e-12)
    assert unmixing @ table.T == pytest.approx(sources) and sources.T @ mixing == pytest.approx(table)
    assert np.abs(kurtosis(sources, axis=1)) == pytest.approx(column(judged.verdicts, "lower"))
    assert parts[-1]["amari_error"] == pytest.approx(amari_error(unmixing @ data.extras["columns.mixing"]))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table * 1e-150,
        lambda table: table * [1e-12, 1, 1e12],
        lambda table: table + 1e9,
        lambda table: table @ [[1, 1, 0], [0, 1e-4, 0], [0, 0, 1]],
        lambda table: np.column_stack([table, table[:, 0] - table[:, 2], np.full(len(table), 0.1)]),
        lambda table: Dataset(csr_array(table)),
        lambda table: Dataset(table, means=table.mean(axis=0), scales=table.std(axis=0, ddof=1)),
    ],
)
def test_affine_changes_of_the_data_change_nothing(change, tmp_path):
    plain, data = solve_case("ica", mixture()), change(mixture().matrix)
    judged = solve_case("ica", data)
    assert column(judged.verdicts, "verdict") == ["tight"] * 3
    assert column(judged.verdicts, "lower") == pytest.approx(column(plain.verdicts, "lower"), rel=1e-5)
    verified(judged, data, tmp_path)


def test_tied_directions_are_told_apart(tmp_path):
    corners = np.array(list(product([-1.0, 1.0], repeat=4)))
    judged = solve_case("ica", corners)
    assert column(judged.verdicts, "verdict") == ["tight"] * 4
    assert column(judged.verdicts, "lower") == pytest.approx([2] * 4)
    verified(judged, corners, tmp_path)


def test_the_corners_of_a_simplex_leave_a_bracket_that_is_solved_and_not_tight(tmp_path):
    judged = solve_case("ica", np.eye(5))
    row = next(row for row in judged.verdicts if row["component"] == 1)
    assert (row["verdict"], row["lower"], row["upper"]) == (
        "undecided",
        pytest.approx(11 / 6),
        pytest.approx(2),
    )
    assert set(column(judged.solves[1:], "status")) == {"solved"}
    verified(judged, np.eye(5), tmp_path)


def test_a_kurtosis_of_exactly_zero_is_bracketed(tmp_path):
    table = [[-1], [0], [0], [0], [0], [1]]
    judged = solve_case("ica", table)
    assert judged.verdicts[0]["lower"] <= 0 <= judged.verdicts[0]["upper"] < 1e-12
    verified(judged, table, tmp_path)


def test_a_solver_that_stops_early_leaves_a_true_bracket():
    hurried = SolverChoice("native", "native", options={"max_iterations": 2})
    (truth,) = solve_case("ica", mixture(cols=5), components=1).verdicts
    (row,) = solve_case("ica", mixture(cols=5), solvers=[hurried], components=1).verdicts
    assert row["verdict"] == "undecided" and row["lower"] <= truth["upper"] and truth["lower"] <= row["upper"]


def test_deflation_stops_at_the_time_limit_and_every_component_keeps_its_row():
    judged = solve_case("ica", mixture(cols=5), seconds=1e-9)
    assert column(judged.solves[1:], "status") == ["timeout"] * 5
    assert [np.isfinite(row["upper"]) for row in judged.verdicts] == [True, False, False, False, False]


def test_moments_from_the_samples_agree_with_substituted_ones(monkeypatch, tmp_path):
    substituted = solve_case("ica", mixture())
    monkeypatch.setattr(statement, "SUBSTITUTED_UP_TO", 0)
    judged = solve_case("ica", mixture())
    assert column(judged.verdicts, "upper") == pytest.approx(column(substituted.verdicts, "upper"))
    verified(judged, mixture(), tmp_path)


@pytest.mark.parametrize("dimension", [2, 3, 5])
def test_the_equalities_leave_one_entry_per_monomial_and_hold_on_the_sphere(dimension):
    pairs = IndexPairs(dimension, FloatBall)
    features = pairs.features(np.random.default_rng(0).standard_normal(dimension))
    for point in (np.outer(features, features), pairs.gaussian):
        assert pairs.consistency.violation(point, 1) < 1e-13
    free = len(pairs) * (len(pairs) + 1) // 2 - pairs.consistency.rhs.shape[0]
    assert free == len({tuple(sorted(indices)) for indices in product(range(dimension), repeat=4)})


def test_the_amari_error_runs_from_a_scaled_permutation_to_a_flat_matrix():
    assert amari_error(np.array([[0, -3.0], [0.5, 0]])) == 0
    assert amari_error(np.ones((3, 3))) == 1
    assert amari_error(np.array([[1, 0.2], [0, 1]])) == pytest.approx(0.1)


class TestWitnesses:
    @pytest.fixture
    def case(self):
        data = mixture(cols=2, source="laplace")
        return whitened(data), solve_case("ica", data).certificates[0]

    def test_the_defect_of_a_poor_whitening_is_allowed_for(self, case):
        data, _ = case
        shrunk = replace(data, extras={WHITENING: data.extras[WHITENING] * (1 - 1e-5)})
        question = Ica(shrunk, IcaParameters(), ArbBall).part(1, case[1].given)
        found = solve_case("ica", data, components=1)
        lower = found.verdicts[0]["lower"]
        uncorrected = ArbBall.exact((lower + 3) * (1 - 1e-5) ** 4 - 3)
        assert uncorrected.upper < lower <= (uncorrected + question.allowance(uncorrected)).lower
        assert question.objective(found.points[0].witness).mid == pytest.approx(lower, rel=1e-9)

    @pytest.mark.parametrize("tail", ["heavy", "light"])
    def test_each_sign_needs_a_bound_that_holds(self, case, tail):
        data, certificate = case
        problem, bound = Ica(data, IcaParameters(), ArbBall), certificate.witnesses["bound"]
        part, sign = Part(1, "", certificate.given), bound.children[tail]
        assert value_of(bound, problem, part).upper > 1
        lowered = replace(sign, arrays={**sign.arrays, "level": np.array(-5.0)})
        for forged in (
            replace(bound, children={**bound.children, tail: lowered}),
            replace(bound, children={tail: sign}),
            sign,
        ):
            with pytest.raises(UnprovedError):
                value_of(forged, problem, part)

    @pytest.mark.parametrize(
        ("number", "basis"),
        [(1, np.eye(2) * 0.9), (1, np.eye(2)[:, :1]), (1, [[1.0, 1.0], [0.0, 0.0]]), (3, np.eye(2))],
    )
    def test_a_forged_question_is_refused(self, case, number, basis):
        data, certificate = case
        part = Part(number, "", {**certificate.given, "basis": np.array(basis)})
        with pytest.raises(UnprovedError):
            value_of(certificate.witnesses["bound"], Ica(data, IcaParameters(), ArbBall), part)

    def test_a_whitening_that_hides_a_direction_is_refused(self, case):
        data, _ = case
        partial = replace(data, extras={WHITENING: data.extras[WHITENING][:, :1]})
        part = Part(1, "", {"earlier": np.zeros((1, 0)), "basis": np.eye(1)})
        with pytest.raises(UnprovedError, match="leaves out"):
            value_of(
                Step(Kind.POINT, "", {"coordinates": np.ones(1)}),
                Ica(partial, IcaParameters(), ArbBall),
                part,
            )


@pytest.mark.parametrize("solvers", [["native"], ["native", "scs"], ["clarabel", "scs"]])
@pytest.mark.parametrize("steps", [[(2, 1), (1, 3)], [(1, 0), (0, 1)], [(2, 1, 0), (1, 3, 1), (0, 1, 5)]])
def test_tied_components_from_several_routes_are_uncorrelated(steps, solvers):
    lattice = np.array(list(product(range(4), repeat=len(steps)))) @ np.array(steps, dtype=float)
    judged = solve_case("ica", lattice, solvers=solvers)
    assert column(judged.verdicts, "verdict") == ["tight"] * len(steps)
    sources = column(described(judged, lattice), "source")
    assert np.cov(sources, bias=True) == pytest.approx(np.eye(len(steps)), abs=1e-9)


def test_a_component_follows_its_own_predecessor_alone():
    first, second = solve_case("ica", mixture(cols=2)).points
    problem = Ica(whitened(mixture(cols=2)), IcaParameters(), ArbBall)
    other = {"coordinates": second.part.given["basis"][:, 0]}
    assert problem.follows(second.part.given, first.part.given, first.witness)
    assert not problem.follows(second.part.given, first.part.given, other)


@pytest.mark.parametrize("preprocess", ["none", "standardize"])
@pytest.mark.parametrize("last", ["constant", "far total"])
def test_the_last_digits_of_a_column_are_no_source(last, preprocess, tmp_path):
    table = mixture(cols=2).matrix
    noisy = (table[:, 0] + 0.7) - table[:, 0] if last == "constant" else table.sum(axis=1) + 1e12
    assert np.ptp(noisy) > 0
    wider = np.column_stack([table, noisy])
    checked = harness.check("ica", wider, preprocess=preprocess)
    assert list(checked.verdicts.lower) == pytest.approx(column(solve_case("ica", table).verdicts, "lower"))
    assert "reduced to 2 dimensions" in checked.notes[-1]
    verified(solve_case("ica", wider), wider, tmp_path)


def test_redundant_columns_are_named():
    table = mixture().matrix
    wide = np.column_stack([table[:, :2], table[:, 0] + table[:, 1], np.ones(300), table[:, 2]])
    data = Dataset(wide.astype(np.float32).astype(float), column_names=("a", "b", "sum", "one", "c"))
    with pytest.raises(InputError, match=r"components is 4, but the data has rank 3 .*columns `sum`, `one`"):
        solve_case("ica", data, components=4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.full((5, 2), 0.1), "every column of the data is constant"),
        (np.ones((1, 3)), "every column of the data is constant"),
        (Dataset(np.eye(3), Layout.GRAM), "needs a row per observation"),
        (np.random.default_rng(0).standard_normal((400, 41)), "rank at most 40"),
        (np.array([[1e-300], [0.0]]), "too large or too small"),
        (np.array([[1.7e308], [-1.7e308]]), "too large or too small"),
    ],
)
def test_unsuitable_data_is_refused_by_name(data, message):
    with pytest.raises(InputError, match=message):
        solve_case("ica", data)
