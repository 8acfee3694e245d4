"""Random programs whose answer is known, because the optimality conditions or a ray are built in.

All entries are small multiples of 1/8, so the planted relations hold exactly in float64.
"""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset
from harness.data.memory import require_room
from harness.data.programs.given import program
from harness.errors import InputError

Planted = Literal["optimal", "degenerate", "infeasible", "unbounded"]
Density = Annotated[float, Field(gt=0, le=1)]
FREE_SHARE = EQUALITY_SHARE = 0.2


def random_lp(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    kind: Planted = "optimal",
    density: Density = 1.0,
) -> Dataset:
    """An LP with equalities, inequalities, and free and nonnegative variables."""
    return random_qp(rng, rows=rows, cols=cols, kind=kind, density=density, rank=0)


def random_qp(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    kind: Planted = "optimal",
    density: Density = 1.0,
    rank: NonNegativeInt | None = None,
) -> Dataset:
    """The same with Q = B'B, where B has `rank` rows (default: half of `cols`).

    `extras` has `optimum`, `solution` where that is finite, and the triplets of 64 B as `factor`. In a
    `degenerate` program, half of the slack constraints become active with the multiplier 0.
    """
    rank = (cols + 1) // 2 if rank is None else rank
    require_room(rank + cols, cols, nonzeros=rank * cols * density + min(1, rank * density**2) * cols**2)
    matrix, factor = _matrix(rng, rows, cols, density), _matrix(rng, rank, cols, density)
    free, equal = rng.random(cols) < FREE_SHARE, rng.random(rows) < EQUALITY_SHARE
    at_zero, active = ~free & (rng.random(cols) < 0.5), equal | (rng.random(rows) < 0.5)
    point = np.where(at_zero, 0.0, _positive(rng, cols) * np.where(free, rng.choice([-1, 1], cols), 1))
    multipliers = active * _positive(rng, rows) * np.where(equal, rng.choice([-1, 1], rows), 1)
    reduced_costs, slack = at_zero * _positive(rng, cols), ~active * _positive(rng, rows)
    if kind == "degenerate":
        slack *= rng.random(rows) < 0.5
        reduced_costs *= rng.random(cols) < 0.5
    if kind == "infeasible":
        if rows < 2:
            raise InputError("an infeasible program needs at least 2 rows", "rows")
        matrix, slack = _with_opposite_row(rng, matrix, slack)
    if kind == "unbounded":
        ray = np.append(_positive(rng, cols - 1), 1.0)
        matrix, factor = _blind_to(ray, matrix), _blind_to(ray, factor)
    hessian = _square(factor, is_dense=rank * density**2 >= 1)
    curvature = np.zeros(cols) if hessian is None else hessian @ point
    cost = reduced_costs - curvature - matrix.T @ multipliers
    if kind == "unbounded":
        cost[-1] -= cost @ ray + np.abs(cost).max() + 1.0
    upper = matrix @ point + slack
    limits = np.where(equal, upper, -np.inf), upper
    data = program(cost, matrix, limits, (np.where(free, -np.inf, 0.0), np.inf), hessian=hessian)
    if kind in ("infeasible", "unbounded"):
        truth = {"optimum": np.array([np.inf if kind == "infeasible" else -np.inf])}
    else:
        truth = {"optimum": np.array([point @ (curvature / 2 + cost)]), "solution": point}
    if factor.nnz:
        entries = factor.tocoo()
        truth["factor"] = np.array([entries.data * 64, entries.row, entries.col])
    return replace(data, extras={**data.extras, **truth})


def _square(factor: Sparse, *, is_dense: bool) -> Array | Sparse | None:
    """Return B'B, or None if it is zero. Its sums are exact, in whichever order they are formed."""
    if not factor.nnz:
        return None
    stored = factor.toarray() if is_dense else factor
    return stored.T @ stored


def _positive(rng: np.random.Generator, size: int) -> Array:
    return rng.integers(1, 17, size) / 8


def _matrix(rng: np.random.Generator, rows: int, cols: int, density: float) -> Sparse:
    if not rows:
        return sparse.csr_array((0, cols))

    def entries(size: int) -> Array:
        return np.asarray(_positive(rng, size) * rng.choice([-1, 1], size))

    return sparse.random_array((rows, cols), density=density, format="csr", rng=rng, data_sampler=entries)


def _with_opposite_row(rng: np.random.Generator, matrix: Sparse, slack: Array) -> tuple[Sparse, Array]:
    """Make the last row minus a positive sum of the others, with a limit that the sum cannot meet."""
    weights = _positive(rng, len(slack) - 1)
    opposite = sparse.csr_array(-(matrix[:-1].T @ weights)[None, :])
    shortfall = weights @ slack[:-1] + weights.sum() / 4
    return sparse.vstack([matrix[:-1], opposite], format="csr"), np.append(slack[:-1], -shortfall)


def _blind_to(ray: Array, matrix: Sparse) -> Sparse:
    """Set the last column so that the matrix sends the ray, whose last entry is 1, to zero."""
    last = sparse.csr_array(-(matrix[:, :-1] @ ray[:-1])[:, None])
    return sparse.hstack([matrix[:, :-1], last], format="csr")
