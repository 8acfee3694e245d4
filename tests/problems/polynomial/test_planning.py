import itertools

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest

from harness.cvx import capture_polynomial
from harness.polynomial.rungs import RUNGS
from harness.polynomial.sparsity import Cliques
from harness.problems.polynomial.planning import chordal_cliques, dense_size, natural_scaling
from harness.problems.polynomial.statement import PolynomialStatement, Shape
from harness.proof.floating import FloatBall


@pytest.mark.parametrize("share", [1.0, 0.8])
@pytest.mark.parametrize("seed", range(10))
def test_the_cliques_cover_the_graph_and_each_meets_the_earlier_ones_within_one(seed, share):
    edges = list(nx.gnm_random_graph(25, 10 + 8 * seed, seed).edges)
    cliques = [set(clique) for clique in chordal_cliques(edges, share)]
    assert all(any(set(edge) <= clique for clique in cliques) for edge in edges)
    assert nx.is_chordal(nx.Graph(pair for clique in cliques for pair in itertools.combinations(clique, 2)))
    for number, clique in enumerate(cliques[1:], 1):
        assert any(clique & set().union(*cliques[:number]) <= earlier for earlier in cliques[:number])


def test_the_cliques_of_a_tree_are_its_edges():
    edges = [(int(np.random.default_rng(node).integers(node)), node) for node in range(1, 50)]
    assert sorted(chordal_cliques(edges, 1.0)) == sorted(edges)


@pytest.mark.parametrize("rung", ["shor", "moment-2", "moment-3"])
def test_the_estimated_size_is_that_of_the_lifting(rung):
    x, y = cp.Variable(3, boolean=True), cp.Variable(3)
    model = cp.Problem(cp.Maximize(x @ y + cp.sum(x + y)), [cp.sum_squares(y) + y[0] == 1])
    statement = PolynomialStatement(capture_polynomial(model).data, None, FloatBall)
    shape = Shape(natural_scaling(statement.problem), Cliques((tuple(range(6)),)))
    lifting = statement.programs(RUNGS[rung], shape)[0].lifting
    size = dense_size(statement.problem, RUNGS[rung], "native")
    assert (size.order, size.moments) == (lifting.matrices.orders.max(), len(lifting.unknowns) + 1)
