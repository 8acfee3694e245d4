"""Reading a fitted `PCA` or `TruncatedSVD`."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.checking.audit.fit import (
    Fit,
    column_moments,
    refuse_other_data,
    require_rows,
    rounding_of,
    row_blocks,
    sum_of_squares,
)
from harness.data.dataset import Dataset
from harness.data.wording import column_title
from harness.errors import InputError
from harness.problems.semidefinite.statement import skew_of
from harness.proof.floating import FloatBall


def read_pca(model: Any, table: Dataset) -> Fit:
    """`whiten` only scales the scores, and a fraction or "mle" only chooses the number of components."""
    require_rows(table, model.n_samples_)
    (means, squares), rounding = column_moments(table), rounding_of(model.components_, table.rows)
    sizes = np.sqrt(means**2 + squares / table.rows)
    for at in np.flatnonzero(np.abs(model.mean_ - means) > rounding * sizes)[:1]:
        column = f"column {column_title(table.column_names, at)}"
        overwritten = "" if model.copy else " (with copy=False, `fit` overwrites it)"
        refuse_other_data(
            f"the mean of {column} was {model.mean_[at]:.9g}, and is {means[at]:.9g}", overwritten
        )
    # A randomised fit's singular values are those of a sketch, which fall short of the data's own.
    is_sketched = getattr(model, "_fit_svd_solver", "randomized") == "randomized" or model.tol > 0
    slack = rounding * table.rows * float(sizes @ sizes)  # "covariance_eigh" subtracts the means last
    if len(model.components_) and model.explained_variance_ratio_[0] > 0:
        total = model.explained_variance_[0] / model.explained_variance_ratio_[0] * (table.rows - 1)
        if abs(total - squares.sum()) > slack:
            was, now = (value / (table.rows - 1) for value in (total, squares.sum()))
            refuse_other_data(f"its total variance was {was:.9g}, and is {now:.9g}")
    fit, scores = _subspace(model, table)
    stored, found = model.singular_values_.astype(float) ** 2, (scores**2).sum(axis=0)
    _require_variances(stored, np.minimum(found, stored) if is_sketched else found, slack, table.rows - 1)
    return fit


def read_truncated_svd(model: Any, table: Dataset) -> Fit:
    (means, squares), rounding = column_moments(table), rounding_of(model.components_, table.rows)
    fit, scores = _subspace(model, table)
    slack = rounding * float(squares.sum() + table.rows * means @ means)
    stored, found = model.explained_variance_.astype(float) * table.rows, scores.var(axis=0) * table.rows
    _require_variances(stored, found, slack, table.rows)
    if model.explained_variance_ratio_[0] > 0:
        total = stored[0] / model.explained_variance_ratio_[0]
        if abs(total - squares.sum()) > slack:
            refuse_other_data(
                f"its total variance was {total / table.rows:.9g}, and is {squares.sum() / table.rows:.9g}"
            )
    if (model.singular_values_.astype(float) ** 2 > (scores**2).sum(axis=0) + slack).any():
        refuse_other_data("the model's singular values are too large for it")
    return fit


def _require_variances(stored: Array, found: Array, slack: float, divisor: int) -> None:
    for at in np.flatnonzero(np.abs(stored - found) > slack)[:1]:
        was, now = stored[at] / divisor, found[at] / divisor
        refuse_other_data(f"its variance along component {at + 1} was {was:.9g}, and is {now:.9g}")


def _subspace(model: Any, table: Dataset) -> tuple[Fit, Array]:
    """Return the fit with its scores. Its value is that of the projection on the span of its components.

    For any T, the columns of W = V T span no more than those of V, and all of it if they are nearly
    orthonormal. With H = (AW)'(AW), tr(FP) = tr(H (W'W)^-1) is within tr(H) |(W'W)^-1 - I| of tr(H).
    """
    components = np.array(model.components_, dtype=np.float64)
    if not len(components):
        raise InputError("the model has no components: `n_components` came to 0", "problem")
    try:
        triangle = np.linalg.cholesky(components @ components.T).T
        basis = FloatBall.exact(components.T) @ np.linalg.inv(triangle)
        skew = skew_of(basis)
    except (np.linalg.LinAlgError, UnprovedError):
        raise InputError("the model's `components_` are not independent directions", "problem") from None
    scores = _times(table, basis)
    total = sum_of_squares(scores)
    value = total.widened(total * skew)
    data = replace(table, extras={"components": components})
    return Fit("pca", {"k": len(components)}, data, lambda _: value), scores.mid @ triangle


def _times(table: Dataset, basis: FloatBall) -> FloatBall:
    """Enclose A W for the centred matrix A, without forming it."""
    matrix, means = table.matrix, np.zeros(table.cols) if table.means is None else table.means
    if isinstance(matrix, np.ndarray):
        blocks = (FloatBall.exact(matrix[rows]) - means for rows in row_blocks(table))
        return FloatBall.concatenate([block @ basis for block in blocks])
    entries, rows = FloatBall.exact(matrix.data), matrix.tocoo().row
    columns = [
        (entries * basis[:, at][matrix.indices]).accumulate(rows, table.rows)[:, None]
        for at in range(basis.shape[1])
    ]
    return FloatBall.concatenate(columns, axis=1) - FloatBall.exact(means[None, :]) @ basis
