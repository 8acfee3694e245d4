"""Reading a fitted `SVC`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array
from harness.checking.audit.fit import (
    AGREEMENT,
    Fit,
    column_moments,
    dense,
    refuse_other_data,
    require_rows,
    with_labels,
)
from harness.data.dataset import Dataset
from harness.data.wording import counted, quoted
from harness.errors import InputError
from harness.problems.duality.svm.problem import FITTED, Svm
from harness.problems.protocol import Problem
from harness.proof.tree import Kind

ROW_ROUNDING = 2.0**-44  # relative, of an entry that a pipeline computes again
KERNEL_ROUNDING = 2.0**-22  # LIBSVM keeps its kernel in float32


def read_svc(model: Any, table: Dataset, targets: Any) -> Fit:
    if len(model.classes_) != 2:
        raise InputError(
            f"this SVC has {len(model.classes_)} classes, and only two can be audited", "problem"
        )
    keys = _svc_keys(model)
    require_rows(table, model.shape_fit_[0])
    labels = _classes(model, targets, table.rows)
    coefficients = np.zeros(table.rows)
    coefficients[model.support_] = dense(model.dual_coef_)[0]
    table = _with_support_vectors(model, table)
    if (coefficients * (2 * labels - 1) < 0).any():
        refuse_other_data("`y` gives a support vector the other class")
    if keys["kernel"] != "linear" and model.gamma == "scale":
        means, squares = column_moments(table)
        variance = squares.mean() / table.rows + means.var()
        slack = AGREEMENT * variance + 1e-14 * float((means**2).mean())  # for a sparse fit's cancellation
        if variance and abs(1 / (keys["gamma"] * table.cols) - variance) > slack:
            refuse_other_data("its variance does not give the model's `gamma`")
    table = replace(table, extras={**table.extras, FITTED: np.abs(coefficients)})
    return Fit("svm", keys, with_labels(table, labels), partial(_svc_value, model, coefficients))


def _with_support_vectors(model: Any, table: Dataset) -> Dataset:
    """The model is made of the rows that it stored. A pipeline's `transform` may round them otherwise."""
    from scipy.sparse import csr_array, issparse, vstack

    vectors, rows = dense(model.support_vectors_), dense(table.matrix[model.support_])
    if np.array_equal(vectors, rows):
        return table
    spread = np.median(np.abs(vectors - np.median(vectors, axis=0)).max(axis=1))
    if (np.abs(vectors - rows) > AGREEMENT * spread + ROW_ROUNDING * np.abs(vectors)).any():
        or_else = ", in this order, or else the fit had a `sample_weight` of zero"
        refuse_other_data("the model's support vectors are not its rows", or_else)
    sources = np.arange(table.rows)
    sources[model.support_] = table.rows + np.arange(len(vectors))
    if issparse(table.matrix):
        both = csr_array(vstack([table.matrix, csr_array(vectors)]))
    else:
        both = np.vstack([table.matrix, vectors])
    note = "the support vectors differ from their rows by rounding, and were taken from the model"
    return replace(table, matrix=both[sources], notes=(*table.notes, note))


def _svc_keys(model: Any) -> dict[str, Any]:
    """`gamma` is the number that the fit worked out, and equal class weights are only another C."""
    kernel, (weight, other) = getattr(model.kernel, "__name__", model.kernel), model.class_weight_
    if callable(model.kernel) or kernel not in ("linear", "poly", "rbf"):
        raise InputError(f"`kernel` is `{kernel}`, and only linear, poly and rbf can be audited", "problem")
    if weight != other:
        weights = f"weighs the classes {weight:.6g} and {other:.6g}"
        raise InputError(f"`class_weight` {weights}, and only equal weights can be audited", "problem")
    if kernel == "poly" and model.coef0 < 0:
        raise InputError(
            "`coef0` is negative, so the kernel may be indefinite; that cannot be audited", "problem"
        )
    keys = {"C": float(model.C * weight), "kernel": kernel}
    keys |= {"gamma": float(model._gamma)} if kernel != "linear" else {}
    return keys | ({"degree": int(model.degree), "coef0": float(model.coef0)} if kernel == "poly" else {})


def _classes(model: Any, targets: Any, rows: int) -> Array:
    """Return 0 and 1 for the model's two classes."""
    if targets is None:
        raise InputError("an SVC needs its classes too: `check(model, X, y)`", "y")
    given = np.asarray(targets, dtype=object).reshape(-1)
    if len(given) != rows:
        raise InputError(f"`y` has {counted(len(given), 'label')} for {counted(rows, 'row')}", "y")
    codes = {label: code for code, label in enumerate(model.classes_.tolist())}
    for label in (label for label in given if label not in codes):
        raise InputError(f"`y` holds {quoted(label)}, which is not one of the model's `classes_`", "y")
    return np.array([codes[label] for label in given])


def _svc_value(model: Any, coefficients: Array, problem: Problem[Any]) -> Ball:
    """A fit that has converged gives the multiplier C to each row inside its margin, and more to none."""
    assert isinstance(problem, Svm)
    space, penalty, bias = problem.space, problem.parameters.C, np.array(model.intercept_, dtype=float)
    direction: Any = coefficients
    if problem.explicit:
        direction = problem.table().T @ coefficients  # a ball: w is not rounded
        lengths = np.linalg.norm(problem.data.dense(), axis=1)
    else:
        lengths = np.sqrt(np.abs(space.matrix.mid.diagonal()))
    scores, multipliers = space.apply(direction)[0], np.abs(coefficients)
    margins = (scores.mid + bias) * problem.signs
    drift = KERNEL_ROUNDING * float(multipliers @ lengths) * (lengths + lengths.max()) + scores.radii
    is_inside = (margins < 1 - 2 * model.tol - drift) & (model.fit_status_ == 0)
    is_outside = (margins > 1 + 2 * model.tol + drift) & (model.fit_status_ == 0)
    too_small = is_inside & (multipliers < penalty * (1 - AGREEMENT))
    too_large = multipliers > np.where(is_outside, 0.0, penalty * (1 + AGREEMENT))
    for row in np.flatnonzero(too_small | too_large)[:1]:
        found = f"row {row + 1} has the margin {margins[row]:.4g} and the multiplier {multipliers[row]:.4g}"
        or_else = (
            ", or a setting has changed since, or the fit had a `sample_weight`, which cannot be audited"
        )
        refuse_other_data(f"with C = {penalty:g}, {found}", or_else)
    return problem.evaluate(Kind.POINT, "", {space.name: direction, "bias": bias})
