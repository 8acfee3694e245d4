"""A program from a caller's arrays. Numbers that float64 does not hold, such as fractions, stay exact."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq
from scipy import sparse

from harness.arithmetic.exact import ZERO, ExactBall, objects
from harness.arrays import Array
from harness.data.dataset import Dataset
from harness.data.programs.decimals import is_in_range
from harness.data.programs.layout import FREE, Ends, Entries, WrittenProgram
from harness.errors import InputError

Limits = tuple[Any, Any]
WHOLE_UP_TO = 2**53  # float64 holds every smaller whole number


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
    maximize: bool = False,
) -> Dataset:
    """Return a program from arrays, dense or sparse. Limits are (lower, upper): numbers or vectors."""
    cost, offset = (_finite("the objective", each).ravel() for each in (cost, constant))
    if not (cols := len(cost)):
        raise InputError("the program has no variables", "data")
    if len(offset) != 1:
        raise InputError("`constant` must be one number", "data")
    entries, rows = _matrix("the constraint matrix", np.zeros((0, cols)) if matrix is None else matrix, cols)
    square, order = _matrix("Q", np.zeros((0, cols)) if hessian is None else hessian, cols)
    if hessian is not None and order != cols:
        raise InputError(f"Q has {order} rows, but there are {cols} variables", "data")
    variables = tuple(variables) or tuple(f"x{number + 1}" for number in range(cols))
    constraints = tuple(constraints) or tuple(f"row {number + 1}" for number in range(rows))
    if (len(constraints), len(variables)) != (rows, cols):
        raise InputError(f"the names do not match the {rows} constraints and {cols} variables", "data")
    lower, upper = (
        Ends(_joined([of_rows.values, own.values]), np.concatenate([of_rows.present, own.present]))
        for of_rows, own in zip(
            _limits("row_limits", row_limits, rows), _limits("bounds", bounds, cols), strict=True
        )
    )
    triangle = _symmetric_part(square, cols)
    draft = WrittenProgram(
        entries, cost, offset, triangle, lower, upper, variables, constraints, bool(maximize)
    )
    parts = entries.values, cost, offset, triangle.values, lower.values, upper.values
    return (_in_rationals(draft) if any(part.dtype == object for part in parts) else draft).dataset()


def _numbers(name: str, given: Any) -> Array:
    """Return floats where they hold the numbers. Otherwise the finite ones become rationals."""
    if np.ma.is_masked(given):
        raise InputError(f"{name} has masked entries; fill them", "data")
    try:
        # Beside a float in a list, NumPy would round a large whole number.
        values = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        if values.dtype.kind == "c":
            raise TypeError
        floats = values.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be an array of real numbers within float64's range", "data") from None
    finite = np.isfinite(floats)
    may_differ = values.dtype.kind in "iuO" and (np.abs(floats[finite]) >= WHOLE_UP_TO).any()
    if not may_differ and (values.dtype.kind not in "Of" or not (finite & (values != floats)).any()):
        return floats
    rationals = objects(map(_rational, values.flat, floats.flat))
    if not all(is_in_range(each) for each in rationals if type(each) is fmpq):
        raise InputError(f"{name} has an entry outside the range of float64; rescale it", "data")
    return rationals.reshape(values.shape)


def _rational(number: Any, nearest: float) -> fmpq | float:
    if not np.isfinite(nearest):
        return nearest
    if isinstance(number, Rational):
        return fmpq(int(number.numerator), int(number.denominator))
    return fmpq(*(number if isinstance(number, Decimal | np.floating) else nearest).as_integer_ratio())


def _finite(name: str, given: Any) -> Array:
    numbers = _numbers(name, given)
    if not np.isfinite(numbers.astype(float, copy=False)).all():
        raise InputError(f"{name} has an entry that is not finite", "data")
    return numbers


def _matrix(name: str, given: Any, cols: int) -> tuple[Entries, int]:
    """Return the entries that are not zero, row by row, and the number of rows."""
    matrix = given if sparse.issparse(given) else _finite(name, given)
    if matrix.ndim != 2 or matrix.shape[1] != cols:
        raise InputError(f"{name} has the shape {matrix.shape}, but there are {cols} variables", "data")
    if isinstance(matrix, np.ndarray):
        row, col = np.nonzero(matrix)
        return Entries(row, col, matrix[row, col]), len(matrix)
    triplets = matrix.tocoo()
    values = _finite(name, triplets.data)
    places = triplets.row.astype(np.int64) * cols + triplets.col
    if (places[1:] <= places[:-1]).any():
        places, index = np.unique(places, return_inverse=True)
        if values.dtype == object:
            values = ExactBall(values).accumulate(index, len(places)).entries
        else:
            values = _finite(name, np.bincount(index, values))  # as SciPy adds entries in one place
    kept = values.astype(bool)
    row, col = np.divmod(places[kept], cols)
    return Entries(row, col, values[kept]), matrix.shape[0]


def _limits(name: str, given: Any, count: int) -> tuple[Ends, Ends]:
    is_one_for_each = isinstance(given, list) and any(isinstance(each, tuple) for each in given)
    if is_one_for_each or not hasattr(given, "__len__") or len(given) != 2:
        raise InputError(
            f"`{name}` is one pair (lower, upper) of numbers or vectors; for a list of pairs, "
            "write `tuple(zip(*pairs))`",
            "data",
        )
    return _ends(name, given[0], count, -np.inf), _ends(name, given[1], count, np.inf)


def _ends(name: str, given: Any, count: int, absent: float) -> Ends:
    if isinstance(given, list | tuple):
        given = [absent if each is None else each for each in given]
    limits = _numbers(f"`{name}`", absent if given is None else given)
    if limits.shape not in ((), (count,)):
        raise InputError(f"there are {limits.size} limits where {count} belong", "data")
    floats = np.broadcast_to(limits.astype(float), count)
    if (np.isnan(floats) | (floats == -absent)).any():
        raise InputError(f"a limit is NaN or {-absent}; write {absent} where there is none", "data")
    present = np.isfinite(floats)
    return Ends(np.where(present, limits, ZERO if limits.dtype == object else 0.0), present)


def _symmetric_part(square: Entries, order: int) -> Entries:
    """Return the lower triangle of (Q + Q') / 2, which is all that x'Qx sees. Float64 may not hold it."""
    row, col, values = square.row, square.col, square.values
    if values.dtype != object:
        by_columns = np.argsort(col, kind="stable")  # they come row by row, so this lists the transpose
        pairs = (row, col), (col, row), (values, values)
        if all(np.array_equal(own, other[by_columns]) for own, other in pairs):
            return Entries(row[row >= col], col[row >= col], values[row >= col])
    places, index = np.unique(np.maximum(row, col) * order + np.minimum(row, col), return_inverse=True)
    halves = (ExactBall(_exact(values)) * np.where(row == col, 1.0, 0.5)).accumulate(index, len(places))
    return Entries(*np.divmod(places, order), halves.entries)


def _exact(numbers: Array) -> Array:
    return numbers if numbers.dtype == object else ExactBall.exact(numbers).entries


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(list(map(_exact, parts)) if any(part.dtype == object for part in parts) else parts)


def _in_rationals(draft: WrittenProgram) -> WrittenProgram:
    return replace(
        draft,
        matrix=replace(draft.matrix, values=_exact(draft.matrix.values)),
        hessian=replace(draft.hessian, values=_exact(draft.hessian.values)),
        cost=_exact(draft.cost),
        constant=_exact(draft.constant),
        lower=replace(draft.lower, values=_exact(draft.lower.values)),
        upper=replace(draft.upper, values=_exact(draft.upper.values)),
    )
