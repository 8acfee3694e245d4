import networkx as nx
import numpy as np
import pytest

from harness.data.graphs import from_networkx, karate, read_edgelist, read_gml
from harness.errors import InputError

WEIGHTS = [[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]]


def read(tmp_path, text, reader=read_edgelist, encoding="utf-8", **keys):
    (tmp_path / "graph").write_bytes(text.encode(encoding))
    return reader(tmp_path / "graph", **keys)


@pytest.mark.parametrize(
    "text",
    [
        "1 2 0.5\n2 3 2\n",
        "10 9 2\n9 2 .5",
        "# comment\r\n\r\n  1   2  0.5 # first\r\n% more\r\n2\t3\t2\r\n",
        "Source,Target,Weight\na,b,0.5\nb,c,2\n,,\n",
        "\ufeffvon;nach;Gewicht;\na;b;0,5;\nb;c;2;\n",
        "1 2 0,5\n2 3 2,0\n",
        '"New York","Washington, D.C.",0.5\n"Washington, D.C.",Rome,2\n',
        "New York\tLa Paz\t0.5\nLa Paz\tRome\t2\n",
        "0 1 {'weight': 0.5}\n1 2 {'colour': 'red', 'weight': 2}\n",
        "Id,Weight,Source,Target,Type\n0,0.5,a,b,Undirected\n1,2,b,c,Undirected\n",
        "a caf\u00e9 0.5\ncafe\u0301 c 2\n",
        "3 2\n1 2 0.5\n2 3 2\n",
        "1 2 0.5\n2 1 0.5\n2 3 2\n3 2 2\n",
    ],
)
def test_edge_lists_read_alike_however_they_are_written(text, tmp_path):
    assert read(tmp_path, text).stored().tolist() == WEIGHTS


def test_names_are_kept_and_a_first_edge_is_no_header(tmp_path):
    assert read(tmp_path, "Zoë Ann\nAnn Bo\n", encoding="utf-16").row_names == ("Zoë", "Ann", "Bo")
    assert read(tmp_path, "from to\nAnn Bo\n").row_names == ("Ann", "Bo")
    assert read(tmp_path, "start end\nend Bo\n").row_names == ("start", "end", "Bo")
    assert read(tmp_path, "boss worker\nAnn Bo\n", header=True).row_names == ("Ann", "Bo")


def test_names_that_look_alike_are_pointed_out(tmp_path):
    assert read(tmp_path, "ann bo\nAnn cy\n").notes[-1] == "`ann` and `Ann` taken as different nodes"


def test_a_counted_list_keeps_isolated_nodes_and_a_loop_counts_once(tmp_path):
    assert read(tmp_path, "3 2\n1 1 4\n1 3 -1\n").stored().tolist() == [[4, 0, -1], [0, 0, 0], [-1, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "no edges"),
        ("1 2\n3\n", "line 2"),
        ("1 2 3\n2 3\n", "lines 1 and 2"),
        ("1 2 1\n2 3 nan\n", "line 2: the weight"),
        ("1;2;1,234\n", "ambiguous"),
        ("1 2 1\n2 3 1\n2 1 5\n", "lines 1 and 3 .* different weights"),
        ("3 5\n1 2 1\n", "says 5 edges, and 1 follow"),
        ("2 1\n1 7 1\n", "announces 2 nodes"),
    ],
)
def test_a_faulty_edge_list_is_refused_by_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("key", ["weight", "value"])
def test_gml_gives_weights_and_labels(key, tmp_path):
    nodes = 'node [ id 7 label "a" ] node [ id 3 label "b" ] node [ id 5 ]'
    edges = f"edge [ source 7 target 3 {key} 0.5 ] edge [ source 5 target 3 {key} 2 ]"
    data = read(tmp_path, f"graph [\n{nodes}\n{edges}\n]", read_gml)
    assert (data.stored().tolist(), data.row_names) == (WEIGHTS, ("a", "b", "5"))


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


def test_public_graphs_are_read(public_data):
    assert (read_edgelist(public_data / "graphs/karate.edgelist").stored() == karate().stored()).all()
    torus = read_edgelist(public_data / "graphs/G11.txt")
    assert (torus.rows, torus.matrix.nnz, torus.matrix.min()) == (800, 3200, -1)
