"""A fitted model as an instance of a problem, and the tests that the data is what it was fitted to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset
from harness.data.moments import deviations, plain_means
from harness.data.wording import counted
from harness.errors import InputError
from harness.problems.protocol import Problem
from harness.proof.floating import FloatBall

AGREEMENT = 1e-7  # relative, of a number that the fit stored and the same from the data, beside rounding
BLOCK_ENTRIES = 2**18


@dataclass(frozen=True)
class Fit:
    """The `problem` and `keys` that a model stands for, on `data` that was made from a `table` of points.

    `value` encloses the model's objective. Without one, the labels in the data are the model.
    """

    problem: str
    keys: Mapping[str, Any]
    data: Dataset
    value: Callable[[Problem[Any]], Ball] | None = None
    table: Dataset | None = None
    name: str = ""


def refuse_other_data(evidence: str, or_else: str = "") -> NoReturn:
    raise InputError(f"this is not the data that the model was fitted to{or_else}: {evidence}", "data")


def require_rows(table: Dataset, rows: int) -> None:
    if table.rows != rows:
        refuse_other_data(f"that had {counted(rows, 'row')}, and this has {table.rows:,}")


def rounding_of(stored: Array, terms: int) -> float:
    """Return how far a sum of so many terms can be off, relatively, in the type that the fit worked in."""
    return AGREEMENT + float(np.finfo(stored.dtype).eps) * min(terms + 64, 64 * np.sqrt(terms))


def column_moments(table: Dataset) -> tuple[Array, Array]:
    """Return the columns' means, and their sums of squares about those."""
    means = plain_means(table.matrix) if table.means is None else table.means
    return means, deviations(table.matrix, means, 0.0) ** 2 * (table.rows - 1)


def row_blocks(table: Dataset) -> list[slice]:
    step = max(1, BLOCK_ENTRIES // table.cols)
    return [slice(start, start + step) for start in range(0, table.rows, step)]


def sum_of_squares(values: FloatBall) -> FloatBall:
    return (values * values).sum()


def dense(matrix: Array | Sparse) -> Array:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), dtype=np.float64)


def with_labels(data: Dataset, labels: Array) -> Dataset:
    return replace(data, extras={**data.extras, "labels": np.array(labels, dtype=np.int64)})
