import networkx as nx
import numpy as np
import pandas as pd
import pytest

from harness.data.graphs import karate
from harness.data.readers.edges import read_edgelist, read_gml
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


BRIDGED = nx.to_numpy_array(nx.barbell_graph(3, 0))
PAIRS = [(1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6)]


def lines(pattern, pairs=PAIRS):
    return "".join(pattern.format(*pair) + "\n" for pair in pairs)


def gml(edges, opening=""):
    nodes = "".join(f'node [ id {node} label "1e5 graph [{node}" ]\n' for node in range(1, 7))
    return f"graph [ {opening}\n{nodes}{edges}]\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.col", "c toy\np edge 6 7\n" + lines("e {} {}")),
        ("no suffix", "c toy\nc\np col 6 7\nn 1 5\n" + lines("e {} {}")),
        ("both ways.clq", "p edge 6 14\n" + lines("e {0} {1}\ne {1} {0}")),
        ("arcs.gr", "p sp 6 14\n" + lines("a {0} {1} 1\na {1} {0} 1")),
        ("pace.gr", "p tw 6 7\n" + lines("{} {}")),
        ("repeated.gml", gml(lines("edge [ source {} target {} ]", [*PAIRS, (4, 3)]))),
        ("sizes.edges", "6 6 7\n" + lines("{} {}")),
        ("out.toy", "% sym unweighted\n% 7 6 6\n" + lines("{} {}")),
        ("corner.csv", pd.DataFrame(BRIDGED, range(1, 7), range(1, 7), int).to_csv()),
        ("named corner.csv", pd.DataFrame(BRIDGED, *[[7, 3, 12, 5, 9, 8]] * 2, int).to_csv(index_label="v")),
    ],
)
def test_a_graph_reads_the_same_in_every_format(saved, name, text):
    assert np.array_equal(saved(text, name).stored(), BRIDGED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p edge 6 9\n" + lines("e {} {}"), "says 9 edges, and 7 follow"),
        ("p edge 5 7\n" + lines("e {} {}"), "announces 5 nodes"),
        ("p cnf 2 1\n1 -2 0\n", "begins with `p edge"),
        ("p edge 9000000000 1\ne 1 2\n", "`memory_mb`"),
    ],
)
def test_a_faulty_dimacs_graph_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        saved(text, "a.col")


@pytest.mark.parametrize("weight", ["1e-05", "-2E3", "1.5e-05", "3e+2"])
def test_a_gml_weight_keeps_its_exponent(saved, weight):
    data = saved(gml(f"edge [ source 1 target 2 weight {weight} ]"), "a.gml")
    assert (data.stored()[0, 1], data.row_names[0]) == (float(weight), "1e5 graph [1")


def test_a_gml_edge_with_two_weights_is_refused_unless_they_are_to_add_up(saved):
    edges = "edge [ source 1 target 2 weight 2 ] edge [ source 2 target 1 weight 3 ]"
    with pytest.raises(InputError, match="`multigraph 1`"):
        saved(gml(edges), "a.gml")
    assert saved(gml(edges, "multigraph 1"), "a.gml").stored()[0, 1] == 5


@pytest.mark.parametrize(("counts", "pattern"), [("8 7", "{} {}"), ("8 8 7", "{} {} 1")])
def test_a_first_line_that_may_count_nodes_and_edges_needs_the_header_key(saved, counts, pattern):
    text = f"{counts}\n{lines(pattern)}"
    with pytest.raises(InputError, match="`header: true`"):
        saved(text, "a.edges")
    assert np.array_equal(saved(text, "a.edges", header=True).stored(), np.pad(BRIDGED, (0, 2)))
    assert saved(text, "a.edges", header=False).stored()[6:].any()


def test_the_sides_of_a_bipartite_graph_stay_apart(saved):
    data = saved("% bip unweighted\n% 4 2 3\n1 1\n1 2\n2 2\n2 3\n", "a.konect")
    assert data.rows == 5 and data.stored()[:2].tolist() == [[0, 0, 1, 1, 0], [0, 0, 0, 1, 1]]


def test_a_huge_node_number_is_only_a_name_and_a_huge_count_is_refused(saved):
    assert saved("1 900000000000\n1 2\n", "a.edges", memory_mb=1).rows == 3
    with pytest.raises(InputError, match="`memory_mb`"):
        saved("900000000000 1\n1 2 1\n", "a.edges")


def test_public_graphs_are_read(public_data):
    assert (read_edgelist(public_data / "graphs/karate.edgelist").stored() == karate().stored()).all()
    torus = read_edgelist(public_data / "graphs/G11.txt")
    assert (torus.rows, torus.matrix.nnz, torus.matrix.min()) == (800, 3200, -1)
