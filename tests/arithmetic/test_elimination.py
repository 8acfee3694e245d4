import numpy as np
import pytest
from flint import fmpq

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.elimination import is_semidefinite
from harness.arithmetic.exact import as_text, from_text
from harness.proof.candidates.factorisation import Budget, BudgetError, Factorisation


def rows_of(matrix):
    return {i: {j: fmpq(1) * x for j, x in enumerate(row) if x} for i, row in enumerate(matrix.tolist())}


@pytest.mark.parametrize("order", [6, 40])
def test_a_singular_matrix_is_semidefinite_until_a_hair_is_taken_off(order):
    factor = np.random.default_rng(0).integers(1, 9, (order // 2, order))
    assert is_semidefinite(rows_of(factor.T @ factor))
    lowered = rows_of(factor.T @ factor)
    lowered[order - 1][order - 1] -= fmpq(1, 10**60)
    assert not is_semidefinite(lowered)
    signs = np.append(np.ones(order // 2 - 1, int), -1)
    assert not is_semidefinite(rows_of(factor.T * signs @ factor))


@pytest.mark.parametrize(
    ("shape", "rank", "density"), [((12, 9), 9, 0.2), ((30, 30), 30, 1), ((25, 35), 14, 1)]
)
def test_a_factorisation_solves_a_largest_nonsingular_part(shape, rank, density):
    rng = np.random.default_rng(0)
    left, right = (
        rng.integers(-99, 99, size) * (rng.random(size) < density)
        for size in ((shape[0], rank), (rank, shape[1]))
    )
    matrix = left @ right
    factors = Factorisation(rows_of(matrix), Budget(60))
    assert len(factors.rows) == len(factors.columns) == np.linalg.matrix_rank(matrix)
    for transposed, square, rows in ((False, matrix, factors.rows), (True, matrix.T, factors.columns)):
        found, common = factors.solve({row: fmpq(row, 3) for row in rows}, transposed=transposed)
        for row in rows:
            assert (
                sum(int(square[row, column]) * value for column, value in found.items()) == common * row / 3
            )


def test_a_large_dense_matrix_is_refused_before_it_is_solved():
    matrix = np.random.default_rng(0).integers(1, 2**60, (100, 100))
    with pytest.raises(BudgetError, match="too large"):
        Factorisation(rows_of(matrix), Budget(60, work=1e4))


def test_a_text_keeps_its_rationals_and_refuses_anything_else():
    values = [fmpq(0), fmpq(-7, 21), fmpq(3**5000, 2), fmpq(11)]
    assert from_text(as_text(values)).entries.tolist() == values
    assert from_text(as_text(values, fmpq(6))).entries.tolist() == [value / 6 for value in values]
    for text in (b"1/0", b"0.5", b"1/2/3", b"x", b"\xff", b"1 over 0", b"1 over -1", b"1 over 2 over 3"):
        with pytest.raises(UnprovedError):
            from_text(np.frombuffer(text, np.uint8))
