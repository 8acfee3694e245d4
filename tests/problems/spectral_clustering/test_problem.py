import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array

import harness
from harness.data.bundled import iris
from harness.data.clusters import block_model
from harness.data.dataset import Dataset
from harness.data.graphs import karate
from harness.errors import InputError
from harness.problems.spectral_clustering import graph
from tests.problems.clustering.truth import LADDER, built, cut_value, path, verdicts
from tests.support import row_of, solve_case, verified

TRIANGLES = np.kron(np.eye(3), 1 - np.eye(3))


def weights_of(data, **keys):
    return built("spectral_clustering", data, k=2, **keys).data.stored()


@pytest.mark.parametrize("solver", ["native", "scs"])
@pytest.mark.parametrize(
    ("weights", "k", "cut", "best"),
    [
        (TRIANGLES, 2, "ratio", 0),
        (TRIANGLES, 3, "normalized", 0),
        (TRIANGLES, 4, "ratio", 3),
        (np.pad(path(4), (0, 1)), 2, "ratio", 0),
        (np.zeros((3, 3)), 2, "ratio", 0),
        (path(4), 1, "normalized", 0),
        (path(4), 4, "ratio", 6),
        (path(2) + np.diag([3.0, 1.0]), 2, "normalized", 1 / 4 + 1 / 2),
        (path(2) + np.diag([3.0, 1.0]), 2, "ratio", 2),
    ],
)
def test_components_isolated_nodes_and_loops_give_the_right_cut(weights, k, cut, best, solver, tmp_path):
    judged = solve_case("spectral_clustering", weights, k=k, cut=cut, relaxations=LADDER, solvers=[solver])
    assert verdicts(judged) == ["tight"] * 3
    assert judged.verdicts[0]["upper"] == approx(best, rel=1e-12, abs=0)
    verified(judged, weights, tmp_path)


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
def test_the_weights_units_change_no_verdict(scale, cut):
    judged = solve_case("spectral_clustering", path(6) * scale, k=2, cut=cut, relaxations=LADDER)
    assert verdicts(judged) == ["gap", "gap", "tight"]
    assert {row["status"] for row in judged.solves} == {"solved"}


@pytest.mark.parametrize("cut", ["ratio", "normalized"])
def test_single_moves_change_the_cut_as_predicted(cut):
    weights, labels = karate().stored() + np.eye(34), np.arange(34) % 3
    problem = built("spectral_clustering", weights, k=3, cut=cut)
    value, changes = problem.graph.single_moves(labels)
    for node in (0, 11, 33):
        moved = np.where(np.arange(34) == node, (labels + 1) % 3, labels)
        ratio = cut_value(weights, moved, cut) / cut_value(weights, labels, cut)
        assert 1 + changes[node, moved[node]] / value == approx(float(ratio))


def test_the_sparse_eigensolver_recovers_blocks(monkeypatch):
    monkeypatch.setattr(graph, "DENSE_UP_TO", 10)
    data = block_model(np.random.default_rng(0), rows=90, clusters=3, inside=0.6, between=0.03)
    judged = solve_case("spectral_clustering", data, k=3, cut="normalized", relaxations=["spectral"])
    assert row_of(judged, "embedding")["recovery"] == 1


def test_neighbours_agree_with_scikit_learn():
    from sklearn.neighbors import kneighbors_graph

    points = np.random.default_rng(0).standard_normal((40, 3))
    directed = kneighbors_graph(points, 5).toarray()
    assert (weights_of(points, neighbors=5) == np.maximum(directed, directed.T)).all()


def test_tied_neighbours_depend_on_neither_order_nor_units():
    points, order = iris().matrix, np.random.default_rng(0).permutation(150)
    assert (weights_of(points[order] * 1e-12) == weights_of(points)[np.ix_(order, order)]).all()


def test_rbf_weights_follow_their_formula():
    points = np.array([[0.0], [1.0], [3.0]])
    squares = (points - points.T) ** 2
    assert weights_of(points + 1e9, gamma=0.5) == approx(np.exp(-0.5 * squares) - np.eye(3))
    assert weights_of(points * 1e100, affinity="rbf") == approx(np.exp(-squares / 4) - np.eye(3))


def test_a_symmetric_matrix_is_a_graph_unless_an_affinity_is_named():
    assert (weights_of(path(5)) == path(5)).all()
    assert (weights_of(Dataset(csr_array(path(5)))) == path(5)).all()
    assert weights_of(path(5), affinity="rbf")[0, 4] > 0


def test_a_networkx_graph_is_checked_with_its_own_labels():
    result = harness.check("spectral_clustering", nx.barbell_graph(4, 0), labels=[0] * 4 + [1] * 4)
    assert (result.given.verdict, result.upper) == ("optimal", approx(0.5))


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (np.pad(path(4), (0, 1)), {"cut": "normalized"}, r"no edges \(5\)"),
        (-path(4), {}, "negative weight between the nodes 1 and 2"),
        (np.eye(4, k=1), {}, "not a symmetric"),
        (np.ones((4, 2)), {"affinity": "precomputed"}, "not a symmetric"),
        (np.ones((4, 2)), {"neighbors": 4}, "only 3 others"),
        (np.ones((4, 2)), {"neighbors": 2, "gamma": 1}, "belongs to"),
        (np.ones((6000, 1)), {"affinity": "rbf"}, "use `affinity: neighbors`"),
        (Dataset(np.ones((4, 2)), column_names=("Source", "Target")), {}, "format: edgelist"),
        (karate(), {"neighbors": 3}, "a graph already"),
    ],
)
def test_bad_input_is_named(data, keys, message):
    with pytest.raises(InputError, match=message):
        weights_of(data, **keys)


def test_a_far_first_row_leaves_the_neighbours_of_the_others():
    points = np.random.default_rng(0).standard_normal((12, 2))
    plain, far = (
        built("spectral_clustering", rows, k=2, neighbors=3).data.stored()
        for rows in (points, np.vstack([[1e30, 0], points]))
    )
    assert (far[1:, 1:] == plain).all()
