import itertools

import numpy as np
import pytest

from harness.data.loading import load
from harness.data.source import Source
from harness.errors import InputError
from harness.plugins.loading import activate, read_plugin
from harness.suite.shipped import shipped_suites
from tests.support import row_of, solve_case, verified

TRIANGLE = np.ones((3, 3)) - np.eye(3)


@pytest.fixture(autouse=True)
def maxcut(no_plugin_outlives_its_test):
    activate([read_plugin(shipped_suites()["maxcut"].parent / "plugins/maxcut.py")])


def gset(path):
    return load(Source({"file": str(path), "format": "gset"}), layout=None, memory_mb=1024)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("solver", ["native", "scs", "clarabel"])
def test_the_triangle_has_a_gap_of_two_against_nine_quarters(solver, scale, tmp_path):
    judged = solve_case("maxcut", TRIANGLE * scale, solvers=[solver])
    (row,) = judged.verdicts
    assert (row["verdict"], row["proof"], row_of(judged, solver)["status"]) == ("gap", "rigorous", "solved")
    assert (row["lower"] / scale, row["upper"] / scale) == pytest.approx((2, 2.25))
    assert 1 / 9 - 1e-5 <= row["gap_at_least"] <= 1 / 9
    verified(judged, TRIANGLE * scale, tmp_path)


@pytest.mark.parametrize(("nodes", "density"), [(1, 1), (2, 1), (5, 0), (9, 0.5), (30, 0.1), (60, 0.5)])
def test_bipartite_graphs_with_nonnegative_weights_are_tight(nodes, density):
    rng = np.random.default_rng(nodes)
    side = np.arange(nodes) % 2 == 0
    half = np.outer(side, ~side) * rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < density)
    (row,) = solve_case("maxcut", half + half.T).verdicts
    assert (row["verdict"], row["proof"]) == ("tight", "rigorous")
    assert row["lower"] <= half.sum() <= row["upper"]


@pytest.mark.parametrize("seed", range(4))
def test_brackets_hold_the_best_cut_under_signed_weights_and_loops(seed):
    half = np.random.default_rng(seed).integers(-3, 6, (7, 7))
    weights = half + half.T
    optimum = max(
        weights[np.ix_(side, ~side)].sum()
        for side in np.array(list(itertools.product([True, False], repeat=7)))
    )
    (row,) = solve_case("maxcut", weights).verdicts
    assert row["verdict"] in ("tight", "gap")
    assert optimum - 1e-9 <= row["lower"] <= optimum <= row["upper"]


@pytest.mark.parametrize(
    ("name", "value", "digits", "best_known"), [("G11", 629.1648, 4, 564), ("G14", 3191.57, 2, 3064)]
)
def test_gset_bounds_agree_with_the_published_ones(public_data, name, value, digits, best_known):
    (row,) = solve_case("maxcut", gset(public_data / "graphs" / f"{name}.txt")).verdicts
    assert (round(row["upper"], digits), row["proof"]) == (value, "rigorous")
    assert 0.878 * best_known <= row["lower"] <= best_known


def test_gset_reads_files_as_windows_saves_them(tmp_path):
    (tmp_path / "g").write_bytes("3 2 \r\n1 2 1\r\n\r\n3\t2\t-2.5\r\n\r\n".encode("utf-8-sig"))
    assert gset(tmp_path / "g").stored().tolist() == [[0, 1, 0], [1, 0, -2.5], [0, -2.5, 0]]


@pytest.mark.parametrize(
    "text", ["", "3 2\n1 2 1", "3 1\n0 1 1", "3 1\n1 4 1", "3 1\n1 2", "3 1\n1.5 2 1", "3 1\n1 2 nan"]
)
def test_gset_refuses_a_damaged_file(tmp_path, text):
    (tmp_path / "g").write_text(text)
    with pytest.raises(InputError):
        gset(tmp_path / "g")
