import networkx as nx
import numpy as np
import pytest

from harness.data.graphs import from_networkx, karate
from harness.errors import InputError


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
