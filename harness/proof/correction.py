"""Proof that an exact solution of linear equations Mz + r = 0 lies near a float64 vector.

The equations are solved in stages. Each stage moves unknowns of its own, which no earlier stage involves.
With scales D for its equations and C for its unknowns, let B = DMC. If BB' - I is positive semidefinite, the
shortest correction moves unknown j by at most C_j |D(Mz + r)|, and the norm need only take in the equations
that are connected with j. An equation in no stage must be an exact combination of the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, from_text
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays, Sparse

MOST_DENSE = 4000  # equations in a stage whose Gram matrix is dense
MOST_PRODUCTS = 20_000_000  # in a sparse Gram matrix, its factor, or the combinations of equations
FEW_ENTRIES = 4000  # in a stage whose Gram matrix is simply formed in balls
SPARSE_COST = 400  # of one such product, in operations of a dense factorisation
NOT_IMPLIED = "an equation nearly follows from the others, but not exactly"


@dataclass(frozen=True, eq=False)
class Equations:
    matrix: SparseBall
    shift: Ball


@dataclass(frozen=True, eq=False)
class Plan:
    """Stages count from 0; an unknown of stage -1 does not move, and an equation of stage -1 is left out.

    Left-out equation `dependent[e]` has the rational weight e of `weights` on equation `source[e]`.
    """

    equation_stage: Array
    equation_scale: Array
    unknown_stage: Array
    unknown_scale: Array
    dependent: Array
    source: Array
    weights: Array

    @classmethod
    def of(cls, witness: Arrays) -> Self:
        return cls(*(witness[field.name] for field in fields(cls)))

    def require_fit(self, matrix: SparseBall) -> None:
        pairs = (self.equation_stage, self.equation_scale), (self.unknown_stage, self.unknown_scale)
        for (stage, scale), size in zip(pairs, matrix.shape, strict=True):
            if not (stage.shape == scale.shape == (size,) and stage.dtype.kind == "i" and (scale > 0).all()):
                raise UnprovedError("the plan of the correction does not fit the equations")
        own, moved = self.equation_stage[matrix.row], self.unknown_stage[matrix.col]
        if ((own >= 0) & (own < moved)).any():
            raise UnprovedError("a stage of the correction disturbs an earlier one")


def corrected(equations: Equations, start: Array, plan: Plan, exactly: Callable[[], Equations]) -> Ball:
    """Enclose an exact solution near `start`. `exactly` returns the equations in rational numbers."""
    point = staged(equations, start, plan)
    require_implied(exactly, start, plan)
    return point


def staged(equations: Equations, start: Array, plan: Plan) -> Ball:
    """Enclose an exact solution, near `start`, of the equations that are in a stage."""
    matrix, point = equations.matrix, equations.shift.exact(start)
    plan.require_fit(matrix)
    for stage in np.unique(plan.equation_stage[plan.equation_stage >= 0]):
        rows, moved = plan.equation_stage == stage, plan.unknown_stage == stage
        own, left, right = matrix.rows(rows), plan.equation_scale[rows], plan.unknown_scale[moved]
        block = own.columns(moved).scaled(left, right)
        if not _is_expanding(block):
            raise UnprovedError("the equations are not shown to be independent")
        residual = (own @ point + equations.shift[rows]) * left
        count, of_row, of_column = components(block.row, block.col, block.shape)
        lengths = (residual * residual).accumulate(of_row, count).sqrt()
        point = point.replaced(moved, point[moved].widened(lengths[of_column] * right))
    return point


def components(row: Array, col: Array, shape: tuple[int, int]) -> tuple[int, Array, Array]:
    """Count the connected parts of a matrix with these entries, and number each row's and column's.

    Rows and columns are nodes, and each points at the least node known to be in its part. The loop ends only
    when every entry joins two nodes that point at the same one. Calling SciPy costs more than a small proof's
    other steps, and importing its graph routines more than the whole proof.
    """
    nodes = np.arange(sum(shape))
    least, first, second = nodes.copy(), row, col + shape[0]
    while len(first):
        np.minimum.at(least, np.maximum(first, second), np.minimum(first, second))
        while ((onward := least[least]) != least).any():
            least = onward
        first, second = least[first], least[second]
        apart = first != second
        first, second = first[apart], second[apart]
    is_least = least == nodes
    labels = (is_least.cumsum() - 1)[least]
    return int(is_least.sum()), labels[: shape[0]], labels[shape[0] :]


def products(columns: Array) -> int:
    """Count the products in BB', given the column of each entry of B."""
    return int(np.square(np.bincount(columns).astype(np.int64)).sum())


def prefers_dense(order: int, sparse_products: int) -> bool:
    if order > MOST_DENSE and sparse_products > MOST_PRODUCTS:
        raise UnprovedError(f"{order:,} coupled equations are more than the {MOST_DENSE:,} that are solved")
    return order <= MOST_DENSE and min(order**3 / SPARSE_COST + order**2 / 8, MOST_PRODUCTS) < sparse_products


def _is_expanding(block: SparseBall) -> bool:
    """Return True only if BB' - I is positive semidefinite. Floating point only suggests F and L."""
    order, ball = block.shape[0], type(block.values)
    if order > block.shape[1] or not np.isfinite(block.values.mid).all():
        return False
    if products(block.col) == len(block.col):  # no two rows meet
        return bool(((block.values * block.values).accumulate(block.row, order).lower >= 1).all())
    if order * block.shape[1] <= FEW_ENTRIES:
        whole = block.dense()
        return (-(whole @ whole.T)).is_below(-1.0)
    if not prefers_dense(order, products(block.col)):
        if (root := _cholesky(block.mid @ block.mid.T, 1.5)) is None:
            return False
        if not prefers_dense(order, products(root.indices)):
            # BB' - 1.5 I - LL' is symmetric, and no row of it adds up to more than 0.5.
            factor, level = SparseBall.exact(root, ball), SparseBall.diagonal(ball.exact(np.full(order, 1.5)))
            defect = (block.times(block.T) + -(factor.times(factor.T) + level)).summed()
            return bool((abs(defect.values).accumulate(defect.row, order).upper <= 0.5).all())
    # The singular values of F are at least 1.25, and B is within 0.25 of it.
    nearby = block.mid.toarray() if 20 * len(block.row) > order * block.shape[1] else block.mid
    distance = (block + -SparseBall.exact(block.mid, ball)).summed().values.norm()
    return bool(distance.upper <= 0.25) and (-ball.gram(nearby, None, None, wide=True)).is_below(-(1.25**2))


def _cholesky(gram: Sparse, level: float) -> Sparse | None:
    """Return an L with LL' near gram - level I, or None if that is not positive definite."""
    import qdldl
    from scipy import sparse

    identity = sparse.eye_array(gram.shape[0], format="csc")
    try:
        lower, pivots, order = qdldl.Solver(sparse.csc_matrix(gram - level * identity)).factors()
    except (RuntimeError, ValueError):
        return None
    if not (pivots > 0).all():
        return None
    return sparse.csr_array((lower + identity) @ sparse.diags_array(np.sqrt(pivots)))[np.argsort(order)]


def require_implied(exactly: Callable[[], Equations], start: Array, plan: Plan) -> None:
    """Each left-out equation, less its combination of the others, must vanish wherever the unknowns move."""
    if not (plan.equation_stage < 0).any():
        return
    left_out, weights = np.flatnonzero(plan.equation_stage < 0), from_text(plan.weights)
    order = len(plan.equation_stage)
    for places in (plan.dependent, plan.source):  # NumPy would read booleans as a mask, and -1 as the last
        is_index = places.dtype.kind == "i" and ((places >= 0) & (places < order)).all()
        if not (is_index and places.shape == weights.shape):
            raise UnprovedError("the combinations do not fit the equations")
    if (plan.equation_stage[plan.source] < 0).any():
        raise UnprovedError("a combination rests on an equation that is left out")
    equations = exactly()
    if np.bincount(equations.matrix.row, minlength=order)[plan.source].sum() > MOST_PRODUCTS:
        raise UnprovedError(f"the combinations take more than {MOST_PRODUCTS:,} products")
    difference = SparseBall(left_out, left_out, ExactBall.exact(-np.ones(len(left_out))), (order, order))
    difference += SparseBall(plan.dependent, plan.source, weights, (order, order))
    remainder = difference.times(equations.matrix).summed()
    remainder = remainder.where(~remainder.values.is_zero())
    terms = remainder.values * start[remainder.col]
    residual = terms.accumulate(remainder.row, order) + difference @ equations.shift
    if (plan.unknown_stage[remainder.col] >= 0).any() or not residual.is_zero().all():
        raise UnprovedError(NOT_IMPLIED)
