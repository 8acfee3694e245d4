"""A conic program as plain arrays. Whatever they hold, what is read is a well-formed program.

The matrix has the linear rows first, and then those of the second-order, semidefinite, exponential and power
cones. The limits are those of the variables, and then those of the linear rows. The Hessian is one triangle.
"""

import json
import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import restored
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.cones import (
    Cone,
    Constraint,
    Exponential,
    Limits,
    PositiveSemidefinite,
    Power,
    SecondOrder,
    VectorProgram,
)
from harness.forms.conic import ConicProgram


class SparseDataset(Protocol):
    """A Dataset whose matrix is in CSR."""

    @property
    def matrix(self) -> Any: ...

    @property
    def extras(self) -> Arrays: ...


def is_maximized(data: SparseDataset) -> bool:
    """Return the user's sense. The program's objective is the user's, negated unless this holds."""
    return bool(data.extras["maximized"])


def program_of(data: SparseDataset, ball: type[Ball]) -> VectorProgram:
    try:
        return _program(data, ball)
    except (KeyError, AttributeError) as error:
        raise UnprovedError(f"the stored program is incomplete: {error}") from None


def _program(data: SparseDataset, ball: type[Ball]) -> VectorProgram:
    arrays, matrix = data.extras, stored_matrix(data, ball)
    height, width = matrix.shape
    cones: list[Cone] = [
        SecondOrder(stored_integers("second_order", arrays["second_order"], 1, height + 1)),
        PositiveSemidefinite(
            stored_integers("semidefinite", arrays["semidefinite"], 1, math.isqrt(2 * height) + 1)
        ),
        Exponential(
            int(stored_integers("exponential", arrays["exponential"].reshape(-1), 0, height + 1).sum())
        ),
        Power(stored_vector("exponents", arrays, ball, arrays["exponents"].size)),
    ]
    linear = height - sum(cone.size for cone in cones)
    require_intact(linear >= 0, "matrix")
    domain, limits = stored_limits(arrays, ball, width, linear)
    shift = ball.concatenate([np.zeros(linear), stored_vector("shift", arrays, ball, height - linear)])
    terms, start = [], 0
    sets: list[Limits | Cone] = [limits, *cones]
    for cone in sets:
        if cone.size:
            own = (start <= np.arange(height)) & (np.arange(height) < start + cone.size)
            terms.append(Constraint(matrix.rows(own), shift[own], cone))
            start += cone.size
    cost, offset = stored_vector("cost", arrays, ball, width), stored_vector("offset", arrays, ball, 1)[0]
    return ConicProgram(cost, domain, tuple(terms), offset, _hessian(arrays, ball, width))


def stored_matrix(data: SparseDataset, ball: type[Ball]) -> SparseBall:
    arrays, (height, width) = {**data.extras, "matrix": data.matrix.data}, data.matrix.shape
    row = np.repeat(
        np.arange(height), stored_integers("matrix", np.diff(data.matrix.indptr), 0, data.matrix.nnz + 1)
    )
    col = stored_integers("matrix", data.matrix.indices, 0, width)
    require_intact(len(row) == len(col), "matrix")
    return SparseBall(row, col, stored_vector("matrix", arrays, ball, len(row)), (height, width))


def stored_limits(arrays: Arrays, ball: type[Ball], variables: int, rows: int) -> tuple[Limits, Limits]:
    size, marks = variables + rows, [arrays[name] for name in ("has_lower", "has_upper", "fixed")]
    require_intact(all(each.dtype == bool and each.shape == (size,) for each in marks), "fixed")
    fixed = marks[2]
    has_lower, has_upper = marks[0] | fixed, marks[1] | fixed
    ends = ball.concatenate(
        [stored_vector("lower", arrays, ball, size), stored_vector("upper", arrays, ball, size), np.zeros(1)]
    )
    lower = ends[np.where(has_lower, np.arange(size), -1)]
    upper = ends[np.where(has_upper, np.arange(size) + size * ~fixed, -1)]
    domain, limits = (
        Limits(lower[own], upper[own], has_lower[own], has_upper[own], fixed[own])
        for own in (slice(variables), slice(variables, None))
    )
    return domain, limits


def _hessian(arrays: Arrays, ball: type[Ball], order: int) -> SparseBall | None:
    row, col = (stored_integers(name, arrays[name], 0, order) for name in ("hessian.row", "hessian.col"))
    require_intact(row.shape == col.shape and (row >= col).all(), "hessian")
    values = stored_vector("hessian", arrays, ball, len(row))
    return SparseBall(row, col, values, (order, order)).mirrored() if len(row) else None


def stored_vector(name: str, arrays: Arrays, ball: type[Ball], size: int) -> Ball:
    """Read what `stored` wrote, and add the columns of NAME.tails to the entries at NAME.longer.

    An entry at NAME.divided has a column of NAME.quotients instead: a divisor, and floats to be added up.
    """
    floats, radii, tails = (arrays[name + part] for part in ("", ".radius", ".tails"))
    rational, enclosed, longer = (
        stored_integers(name, arrays[f"{name}.{part}"], 0, size)
        for part in ("rational", "enclosed", "longer")
    )
    text = arrays[f"{name}.text"]
    are_floats = all(each.dtype == np.float64 and np.isfinite(each).all() for each in (floats, radii, tails))
    fit = floats.shape == (size,) and radii.shape == enclosed.shape and tails.shape[1:] == longer.shape
    text_fits = text.dtype == np.uint8 and len(text.tobytes().split()) == len(rational)
    require_intact(are_floats and fit and text_fits and f"{name}.denominator" not in arrays, name)
    vector = restored(name, arrays, ball)
    if f"{name}.divided" in arrays:
        divided, quotients = (
            stored_integers(name, arrays[f"{name}.divided"], 0, size),
            arrays[f"{name}.quotients"],
        )
        are_floats = quotients.dtype == np.float64 and bool(np.isfinite(quotients).all())
        fit = quotients.shape[1:] == divided.shape and len(quotients) > 1
        require_intact(are_floats and fit and (quotients[0] >= 1).all(), name)
        vector = vector.replaced(divided, ball.exact(quotients[1:]).sum(axis=0) / quotients[0])
    return vector.replaced(longer, vector[longer] + ball.exact(tails).sum(axis=0)) if len(longer) else vector


def stored_integers(name: str, values: Array, least: int, beyond: int) -> Array:
    require_intact(
        values.ndim == 1 and values.dtype.kind == "i" and ((least <= values) & (values < beyond)).all(), name
    )
    return values.astype(np.intp, copy=False)


def require_intact(condition: Any, name: str) -> None:
    if not condition:
        raise UnprovedError(f"the stored program's `{name}` is damaged")


def variables_of(data: SparseDataset, x: Array) -> dict[str, Array]:
    """Return the user's variables by their keys, in their shapes."""
    return read_out("variables", data.extras, np.concatenate([[1.0], x]))


def multipliers_of(
    data: SparseDataset,
    program: VectorProgram,
    x: Array,
    multipliers: Sequence[Array],
    kept: Array | None = None,
) -> dict[int, Array]:
    """Return the multipliers of the user's constraints by their numbers, from those of the program's terms.

    Signs are those of CVXPY's `dual_value`. A cone's entries lie along the last axis. `kept` marks the rows,
    and then the variables' limits, whose multipliers count.
    """
    y = np.concatenate([np.zeros(0), *multipliers])
    reduced = (
        program.cost.mid - data.matrix.T @ y - (0.0 if program.hessian is None else program.hessian.mid @ x)
    )
    if kept is not None:
        y, reduced = y * kept[: len(y)], reduced * kept[len(y) :]
    linear, conic = np.split(np.concatenate([reduced, y]), [len(data.extras["fixed"])])
    sources = np.concatenate([linear.clip(max=0.0), linear.clip(min=0.0), conic])
    return {int(key): values for key, values in read_out("multipliers", data.extras, sources).items()}


def read_out(name: str, arrays: Arrays, sources: Array) -> dict[str, Array]:
    """The layout has each array's shape, after a 1 if it is real or a 2 if it is complex."""
    layout = json.loads(arrays[f"{name}.layout"].tobytes())
    ends = np.cumsum([0, *map(math.prod, layout.values())])
    row = stored_integers(name, arrays[f"{name}.row"], 0, ends[-1])
    col, weights = stored_integers(name, arrays[f"{name}.col"], 0, len(sources)), arrays[f"{name}.weights"]
    require_intact(row.shape == col.shape == weights.shape, name)
    entries = np.bincount(row, weights * sources[col], ends[-1]).astype(float)
    parts = (
        each.reshape(shape) for each, shape in zip(np.split(entries, ends[1:]), layout.values(), strict=False)
    )
    return {
        key: np.asarray(each[0] if len(each) == 1 else each[0] + 1j * each[1])
        for key, each in zip(layout, parts, strict=True)
    }
