import networkx as nx
import numpy as np
import pytest

from harness.data.graphs import as_graph, from_networkx, karate
from harness.errors import InputError
from tests.data.reading import adopted


def test_networkx_graphs_agree_with_their_own_matrices():
    for graph in (
        nx.karate_club_graph(),
        nx.MultiGraph([(0, 1), (1, 0), (2, 2)]),
        nx.DiGraph([(0, 1), (1, 0)]),
    ):
        assert (from_networkx(graph).stored() == nx.to_numpy_array(graph)).all()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.DiGraph([(0, 1)]), "directed"),
        (nx.Graph([(0, 1, {"weight": "x"})]), "finite"),
        (nx.Graph(), "no nodes"),
    ],
)
def test_unusable_networkx_graphs_are_refused(graph, message):
    with pytest.raises(InputError, match=message):
        from_networkx(graph)


def test_the_karate_club_is_unweighted():
    assert (karate().rows, karate().matrix.nnz, karate().matrix.sum()) == (34, 156, 156)
    assert list(np.bincount(karate().extras["planted"])) == [17, 17]


@pytest.mark.parametrize("scale", [1, 0.1])
def test_a_kernel_may_be_asymmetric_by_the_rounding_of_its_own_type(scale):
    kernel = np.array([[1, 0.3], [np.nextafter(np.float32(0.3), np.float32(1)), 1]], np.float32)
    graph = as_graph(adopted(kernel, scale=scale))
    assert graph.stored() == pytest.approx(scale * (kernel.astype(float) + kernel.T) / 2, rel=1e-15)
    assert "averaged" in graph.notes[-1]
    for other in (kernel.astype(float), kernel + np.float32([[0, 1e-4], [0, 0]])):
        with pytest.raises(InputError, match="not a symmetric"):
            as_graph(adopted(other))
