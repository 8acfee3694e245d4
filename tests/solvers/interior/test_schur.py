import numpy as np
import pytest

from harness.solvers.interior import schur
from harness.solvers.interior.blocks import Blocks
from harness.solvers.interior.products import as_products
from harness.solvers.interior.standard import Pair, SymmetricEntries
from tests.problems.sdp.planted import KINDS, random_matrix


def entries_of(matrices):
    owner, row, col = np.nonzero(np.tril(matrices))
    return SymmetricEntries(owner, row, col, matrices[owner, row, col])


def random_matrices(rng, orders, count, kinds):
    matrices = np.zeros((count, sum(orders), sum(orders)))
    for matrix in matrices:
        for start, order in zip(np.cumsum(orders) - orders, orders, strict=True):
            if rng.random() < 0.6:
                own = slice(start, start + order)
                matrix[own, own] = random_matrix(rng, order, rng.choice(kinds)) * rng.normal()
    return matrices


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize("call_cost", [0.0, schur.CALL_COST])
@pytest.mark.parametrize("kinds", [KINDS, KINDS[:1], KINDS[:2], KINDS[2:3]])
@pytest.mark.parametrize("orders", [[50], [4] * 9 + [1] * 8, [24, 24, 3]])
def test_every_formula_gives_the_traces(monkeypatch, orders, kinds, call_cost, precision):
    monkeypatch.setattr(schur, "CALL_COST", call_cost)
    monkeypatch.setattr(schur, "CACHED_BYTES", 2**13)
    rng = np.random.default_rng(len(orders))
    matrices = random_matrices(rng, orders, 40, kinds)
    entries = entries_of(matrices)
    blocks = Blocks(
        Pair(sum(orders), entries, entries.where(slice(0)), np.ones(40), np.zeros((40, 0)), np.zeros(0))
    )
    x, inverse = (blocks.symmetrized(rng.random(blocks.size)) for _ in range(2))
    dense = np.zeros((2, sum(orders), sum(orders)))
    dense[:, *blocks.lines()] = x, inverse
    expected = np.tensordot(matrices @ dense[0], (matrices @ dense[1]).mT, [(1, 2), (1, 2)])
    found = schur.Schur(blocks, entries, 40).at(x, inverse, precision)
    assert np.abs(np.tril(found - expected)).max() <= 100 * np.finfo(precision).eps * np.abs(expected).max()


@pytest.mark.parametrize(("kind", "most"), [("sparse", 4), ("lines", 2), ("low rank", 1), ("dense", 30)])
def test_structure_gives_few_outer_products(kind, most):
    matrix = random_matrix(np.random.default_rng(0), 30, kind) * 1.0
    products = as_products(entries_of(matrix[None]), 30)
    vectors = np.eye(30) if products.vectors is None else np.vstack([np.eye(30), products.vectors.toarray()])
    assert len(products.owner) <= most
    assert np.allclose(vectors[products.left].T * products.weight @ vectors[products.right], matrix)
