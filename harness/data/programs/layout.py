"""How a Dataset holds  min x'Qx / 2 + c'x + constant  subject to limits on Ax and on x.

`matrix` is A. In `extras`, `lower` and `upper` limit the rows and then the variables, and Q is stored as the
triplets `hessian`, `hessian_rows` and `hessian_cols`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError

Limits = tuple[Any, Any]
FREE: Limits = (-np.inf, np.inf)


def program(
    cost: Any,
    matrix: Any = None,
    row_limits: Limits = FREE,
    bounds: Limits = FREE,
    *,
    hessian: Any = None,
    constant: float = 0.0,
    variables: Sequence[str] = (),
    constraints: Sequence[str] = (),
) -> Dataset:
    """Return a program from arrays, dense or sparse. Limits are (lower, upper): numbers or vectors."""
    cost = np.asarray(cost, dtype=float).ravel()
    cols = len(cost)
    if not cols:
        raise InputError("the program has no variables", "data")
    matrix = _matrix("the constraint matrix", (0, cols) if matrix is None else matrix, cols)
    square = _matrix("Q", (cols, cols) if hessian is None else hessian, cols)
    if square.shape[0] != cols:
        raise InputError(f"Q has {square.shape[0]} rows, but there are {cols} variables", "data")
    if not (np.isfinite(cost).all() and np.isfinite(constant)):
        raise InputError("the objective has a coefficient that is not finite", "data")
    rows = matrix.shape[0]
    variables = tuple(variables) or tuple(f"x{number + 1}" for number in range(cols))
    constraints = tuple(constraints) or tuple(f"row {number + 1}" for number in range(rows))
    if (len(constraints), len(variables)) != matrix.shape:
        raise InputError(f"the names do not match the {rows} constraints and {cols} variables", "data")
    lower, upper = (
        np.concatenate([_limits(row_limits[side], rows, infinity), _limits(bounds[side], cols, infinity)])
        for side, infinity in enumerate(FREE)
    )
    triplets = (square / 2 + square.T / 2).tocoo()  # x'Qx sees the symmetric part alone
    extras = {"cost": cost, "constant": np.array([float(constant)]), "lower": lower, "upper": upper}
    extras |= {"hessian": triplets.data, "hessian_rows": triplets.row, "hessian_cols": triplets.col}
    return _uncrossed(
        Dataset(matrix, Layout.PROGRAM, extras=extras, column_names=variables, row_names=constraints)
    )


def _matrix(name: str, given: Any, cols: int) -> Sparse:
    matrix = sparse.csr_array(given, dtype=float, copy=True)
    if matrix.ndim != 2 or matrix.shape[1] != cols:
        raise InputError(f"{name} has the shape {matrix.shape}, but there are {cols} variables", "data")
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{name} has an entry that is not finite", "data")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _limits(given: Any, count: int, absent: float) -> Array:
    limits = np.asarray(absent if given is None else given, dtype=float)
    if limits.shape not in ((), (count,)):
        raise InputError(f"there are {limits.size} limits where {count} belong", "data")
    if (np.isnan(limits) | (limits == -absent)).any():
        raise InputError(f"a limit is NaN or {-absent}; write {absent} where there is none", "data")
    return np.broadcast_to(limits, count)


def _uncrossed(data: Dataset) -> Dataset:
    """Give an upper limit that is below its lower one a row of its own, so that each has a multiplier."""
    lower, upper = data.extras["lower"], data.extras["upper"]
    crossed = np.flatnonzero(lower > upper)
    if not len(crossed):
        return data
    stacked = sparse.vstack([data.matrix, sparse.eye_array(data.cols)], format="csr")
    names = (*data.row_names, *data.column_names)
    limits = {
        "lower": np.insert(lower, data.rows, np.full(len(crossed), -np.inf)),
        "upper": np.insert(np.where(lower > upper, np.inf, upper), data.rows, upper[crossed]),
    }
    return replace(
        data,
        matrix=sparse.vstack([data.matrix, stacked[crossed]], format="csr"),
        extras={**data.extras, **limits},
        row_names=(*data.row_names, *(f"{names[index]} (upper limit)" for index in crossed)),
    )


def hessian_of(data: Dataset) -> Sparse | None:
    """Return Q, or None if it is zero."""
    entries = data.extras["hessian"]
    if not entries.any():
        return None
    places = data.extras["hessian_rows"], data.extras["hessian_cols"]
    return sparse.csr_array((entries, places), shape=(data.cols, data.cols))


def scaled_program(data: Dataset, factor: float) -> Dataset:
    """Multiply the objective and both sides of every row by `factor`, which leaves the solutions alone."""
    factors = np.repeat([factor, 1.0], [data.rows, data.cols])
    changed = {name: data.extras[name] * factor for name in ("cost", "constant", "hessian")}
    changed |= {name: data.extras[name] * factors for name in ("lower", "upper")}
    if "optimum" in data.extras:
        changed["optimum"] = data.extras["optimum"] * factor
    return replace(data, matrix=data.matrix * factor, extras={**data.extras, **changed})
