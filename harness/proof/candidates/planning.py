"""The plan of a correction: which unknowns solve which equations, in which order.

Stages are found from the last to the first. Unknowns that occur in only one or two of the remaining equations
solve those cheaply; what is left at the end is solved by all the other unknowns together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq_mat
from scipy import sparse

from harness.arithmetic.exact import ExactBall, as_text
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays, Sparse
from harness.proof.correction import MOST_DENSE, Plan, components, prefers_dense, products

PEELINGS = 4  # each can multiply the radii, so a long chain is better solved at once
LEAST_PIVOT = 1e-4  # relative to the largest entry of its equation
DAMPING = 2.0**-46  # added to a Gram matrix with a unit diagonal, so that dependent rows can be factorised
LONG_ROW = 128  # the entries whose rounding errors that covers
DEPENDENT = 1e-11  # a smaller pivot of that matrix marks a row that follows from the earlier ones
SUSPECT = 1e-6
WELL_POSED = 1e-8  # the least pivot in a stage that is solved ahead of the rest
INVERSE_ITERATIONS, STARTS = 4, 3  # among many small parts, a single start too often misses the least in one
SPARE = 2.5  # the scaled singular values must exceed 1.25, and inverse iteration overestimates the least
AT_A_TIME = 2**22  # entries of the dependent equations that are held dense
FILLED_UP_TO, FILLING = 1000, 0.1  # with this share of products, a small Gram matrix has a dense factor
LARGEST_DENOMINATOR = 10**6
MOST_SOURCES, MOST_EXACT_PRODUCTS = 400, 300_000  # for weights that are solved for in rational numbers


@dataclass(frozen=True, eq=False)
class Stage:
    """`block` is the equations `rows` on the unknowns `columns`, scaled by `left` and `right`."""

    rows: Array
    columns: Array
    left: Array
    right: Array
    block: Sparse
    pivots: Array
    solve: Callable[[Array], Array]
    in_order: bool  # whether the rows are eliminated as they stand

    @classmethod
    def of(
        cls, matrix: Sparse, rows: Array, columns: Array, scales: Array, *, in_order: bool = False
    ) -> "Stage":
        block = matrix[rows][:, columns]
        block.data *= scales[columns][block.indices]
        left = 1 / np.sqrt(block.power(2).sum(axis=1))
        block.data *= np.repeat(left, np.diff(block.indptr))
        return cls(
            rows, columns, left, scales[columns], block, *_factorised(block, DAMPING, in_order), in_order
        )

    def dependent(self) -> Array:
        """Mark the rows that follow from others. With large weights, such a pivot is a large damping."""
        marks = ~(self.pivots > DEPENDENT)
        if (self.pivots[~marks] < SUSPECT).any():
            marks |= _factorised(self.block, 16 * DAMPING, self.in_order)[0] > 4 * self.pivots
        return np.asarray(marks)

    @cached_property
    def parts(self) -> tuple[int, Array, Array]:
        entries = self.block.tocoo()
        return components(entries.row, entries.col, self.block.shape)

    @cached_property
    def expanding_scales(self) -> Array:
        """Scales for the equations under which each connected part has no singular value near 1."""
        count, owners, _ = self.parts
        largest = np.zeros(count)
        for vector in np.random.default_rng(0).standard_normal((STARTS, len(self.rows))):
            for _ in range(INVERSE_ITERATIONS):
                vector = self.solve(vector / np.sqrt(np.bincount(owners, vector**2, count))[owners])
            largest = np.maximum(largest, np.bincount(owners, vector**2, count))
        return np.asarray(self.left * SPARE * largest[owners] ** 0.25)


def _factorised(block: Sparse, damping: float, in_order: bool) -> tuple[Array, Callable[[Array], Array]]:
    """Return each row's pivot in BB', and a function that solves with that matrix for each column."""
    order = block.shape[0]
    if np.bincount(block.indices).max(initial=0) <= 1:
        return np.ones(order), lambda vector: vector
    dampings = damping * np.maximum(1.0, np.diff(block.indptr) / LONG_ROW)
    count = products(block.indices)
    if in_order or prefers_dense(order, count) or (order <= FILLED_UP_TO and count > FILLING * order**2):
        from scipy.linalg import lapack

        full = block.toarray() if 20 * block.nnz > order * block.shape[1] else block
        gram = full @ full.T
        gram = gram if isinstance(gram, np.ndarray) else gram.toarray()
        gram.flat[:: order + 1] += np.maximum(dampings, damping * np.sqrt(order))
        root, failed = lapack.dpotrf(gram.T, 1, 0, 1)
        if failed:
            raise np.linalg.LinAlgError("the equations' Gram matrix is not positive definite")
        return root.diagonal() ** 2, lambda vector: lapack.dpotrs(root, vector, 1)[0]
    import qdldl

    solver = qdldl.Solver(sparse.csc_matrix(block @ block.T + sparse.diags_array(dampings)))
    _, pivots, permutation = solver.factors()

    def solve(right: Array) -> Array:
        return np.asarray(
            solver.solve(right) if right.ndim == 1 else np.transpose([*map(solver.solve, right.T)])
        )

    return pivots[np.argsort(permutation)], solve


class Projection:
    """A linear map onto the solutions of Mz + r = 0, and the plan that proves one to be near its image.

    Unknown j moves in proportion to `scales[j]`, and not at all if that is 0. The `free` ones go first.
    """

    def __init__(self, matrix: Sparse, shift: Array, scales: Array, free: Array) -> None:
        self._matrix, self._shift, self._scales = matrix, shift, scales
        self._stages: list[Stage] = []
        self._combinations: list[tuple[int, int, str]] = []
        entries = matrix.tocoo()
        sizes = np.abs(entries.data) * scales[entries.col]
        self._row, self._col, sizes = (each[sizes > 0] for each in (entries.row, entries.col, sizes))
        largest = np.zeros(len(shift))
        np.maximum.at(largest, self._row, sizes)
        self._is_large = sizes >= LEAST_PIVOT * largest[self._row]
        for _ in range(PEELINGS):
            if not any(self._peel(most, eligible) for most, eligible in ((1, free), (1, True), (2, True))):
                break
        if len(self._row):
            self._solve_the_rest()

    def __call__(self, start: Array) -> Array:
        point = start.copy()
        for _ in range(2):
            for stage in self._stages:
                residual = (self._matrix @ point + self._shift)[stage.rows] * stage.left
                point[stage.columns] -= stage.right * (stage.block.T @ stage.solve(residual))
        return point

    def radii(self, noise: Array) -> Array:
        """Predict the unknowns' radii in the proof, from those of the equations' residuals."""
        absolute, radii = abs(self._matrix), np.zeros(self._matrix.shape[1])
        for stage in self._stages:
            count, of_row, of_column = stage.parts
            residual = (noise + absolute @ radii)[stage.rows] * stage.expanding_scales
            radii[stage.columns] = stage.right * np.sqrt(np.bincount(of_row, residual**2, count))[of_column]
        return radii

    def plan(self) -> Plan:
        rows, columns = self._matrix.shape
        equation_stage, unknown_stage = np.full(rows, -1, np.int8), np.full(columns, -1, np.int8)
        equation_scale = np.ones(rows)
        for number, stage in enumerate(self._stages):
            equation_stage[stage.rows], unknown_stage[stage.columns] = number, number
            equation_scale[stage.rows] = stage.expanding_scales
        places = np.array([entry[:2] for entry in self._combinations], np.int64).reshape(-1, 2)
        weights = as_text(weight for _, _, weight in self._combinations)
        unknown_scale = np.where(self._scales > 0, self._scales, 1.0)
        return Plan(
            equation_stage, equation_scale, unknown_stage, unknown_scale, places[:, 0], places[:, 1], weights
        )

    def _peel(self, most: int, eligible: Array | bool) -> bool:
        """Make a stage of the unknowns that occur in at most so many of the remaining equations."""
        counts = np.bincount(self._col, minlength=len(self._scales))
        chosen = ((counts <= most) & eligible)[self._col]
        rows = np.unique(self._row[chosen & self._is_large])
        if not len(rows):
            return False
        outside = np.isin(self._col, self._col[chosen & ~np.isin(self._row, rows)]) if most > 1 else False
        columns = np.unique(self._col[chosen & np.isin(self._row, rows) & ~np.asarray(outside)])
        rows = np.unique(self._row[np.isin(self._col, columns)])
        if not len(rows):
            return False
        stage = Stage.of(self._matrix, rows, columns, self._scales)
        if (weak := ~(stage.pivots > WELL_POSED) | stage.dependent()).any():
            _, of_row, of_column = stage.parts
            rows, columns = rows[~np.isin(of_row, of_row[weak])], columns[~np.isin(of_column, of_row[weak])]
            if not len(rows):
                return False
            stage = Stage.of(self._matrix, rows, columns, self._scales)
        self._stages.insert(0, stage)
        remaining = ~np.isin(self._row, rows)
        self._row, self._col, self._is_large = (
            each[remaining] for each in (self._row, self._col, self._is_large)
        )
        return True

    def _solve_the_rest(self) -> None:
        rows, columns = np.unique(self._row), np.unique(self._col)
        lengths = np.bincount(self._row)[rows]
        # If a very long equation is one of a dependent set, it should be the one that is left out.
        if in_order := len(rows) <= MOST_DENSE and lengths.max() > max(LONG_ROW, 16 * np.median(lengths)):
            rows = rows[np.argsort(lengths, kind="stable")]
        stage = Stage.of(self._matrix, rows, columns, self._scales, in_order=in_order)
        if (dependent := stage.dependent()).any():
            stage = Stage.of(self._matrix, rows[~dependent], columns, self._scales)
            for some in np.array_split(
                rows[dependent], min(dependent.sum(), 1 + dependent.sum() * len(columns) // AT_A_TIME)
            ):
                self._combine(some, stage)
        self._stages.insert(0, stage)

    def _combine(self, rows: Array, stage: Stage) -> None:
        """Find dependent equations' weights on the others, as simple fractions."""
        targets = self._matrix[rows].toarray()[:, stage.columns] * stage.right
        shares = stage.solve(stage.block @ targets.T).T
        shares += stage.solve(stage.block @ (targets - shares @ stage.block).T).T
        number, place = np.nonzero(
            np.abs(shares) > 1e-9 * np.abs(shares).max(axis=1, keepdims=True, initial=0.0)
        )
        mantissas, exponents = np.frexp(shares[number, place] * stage.left[place])
        weights = np.ldexp(np.round(mantissas * 2.0**44), exponents - 44).tolist()
        simple = {each: str(Fraction(each).limit_denominator(LARGEST_DENOMINATOR)) for each in set(weights)}
        self._combinations += zip(
            rows[number].tolist(), stage.rows[place].tolist(), map(simple.__getitem__, weights), strict=True
        )


def exact_combinations(matrix: SparseBall, plan: Plan) -> Arrays | None:
    """Solve for the plan's weights where they are no simple fractions, as when they are entries of the data.

    They are the least-squares weights on the same sources, in the exact `matrix`.
    """
    is_source, is_dependent = (
        np.isin(np.arange(matrix.shape[0]), each) for each in (plan.source, plan.dependent)
    )
    if not is_source.any():
        return None
    moving, involved = matrix.columns(plan.unknown_stage >= 0), is_source | is_dependent
    rows, sources = moving.rows(involved).summed(), moving.rows(is_source).summed()
    if involved.sum() > MOST_SOURCES or products(rows.col) > MOST_EXACT_PRODUCTS:
        return None
    gram = sources.times(rows.T).dense()
    if not (isinstance(gram, ExactBall) and gram.is_rational().all()):
        return None
    square, targets = (
        fmpq_mat(gram.entries[:, each[involved]].tolist()) for each in (is_source, is_dependent)
    )
    try:
        weights = np.array(square.solve(targets).tolist(), dtype=object)
    except ZeroDivisionError:
        return None
    source, dependent = np.nonzero(weights)
    return {
        "dependent": np.flatnonzero(is_dependent)[dependent],
        "source": np.flatnonzero(is_source)[source],
        "weights": as_text(weights[source, dependent]),
    }
