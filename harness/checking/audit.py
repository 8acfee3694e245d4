"""From a fitted scikit-learn model and its data to the problem that the fit tried to solve.

The claim is about the model as it is stored: its components, its centres and labels, or its coefficients.
What a fit stored about its data is held against the data given, so that other data is refused.
"""

import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from os import PathLike
from typing import Any, NoReturn

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.loading import adopt
from harness.data.moments import deviations, plain_means
from harness.data.source import Preprocess
from harness.data.tables import as_table
from harness.data.wording import column_title, counted, listed, quoted
from harness.errors import InputError
from harness.problems.duality.svm.problem import FITTED, Svm
from harness.problems.protocol import Problem
from harness.problems.semidefinite.statement import skew_of
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind

AGREEMENT = 1e-7  # relative, of a number that the fit stored and the same from the data, beside rounding
BLOCK_ENTRIES = 2**18
ROW_ROUNDING = 2.0**-44  # relative, of an entry that a pipeline computes again
KERNEL_ROUNDING = 2.0**-22  # LIBSVM keeps its kernel in float32
HARMLESS_METHODS = {"__init__", "__repr__", "__str__", "__sklearn_tags__", "get_params", "set_params"}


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


def fit_of(model: Any, given: Any, targets: Any, memory_mb: float) -> Fit:
    """`given` is the X of `model.fit`, and `targets` its y."""
    *steps, (_, last) = model.steps if _is_a(model, "pipeline", "Pipeline") else [("", model)]
    name = _kind_of(last)
    attribute, read = KINDS[name][1:]
    if not hasattr(last, attribute):
        raise InputError(f"this {name} is not fitted; call its `fit` first", "problem")
    if given is None or isinstance(given, str | PathLike):
        raise InputError(f"give the array or frame that this {name} was fitted to: `check(model, X)`", "data")
    if targets is not None and name != "SVC":
        raise InputError(f"{name} is fitted without `y`; leave it out", "y")
    given, notes = _by_name(model, given)
    table = _transformed(model, given) if steps else as_table(given).data
    if steps:
        notes += (f"as transformed by {listed([quoted(title) for title, _ in steps])}",)
    if table.layout is Layout.TABLE and table.cols != last.n_features_in_:
        fitted = counted(last.n_features_in_, "column")
        raise InputError(f"this {name} was fitted to {fitted}, and the data has {table.cols:,}", "data")
    preprocess = Preprocess.CENTER if name == "PCA" else Preprocess.NONE
    table = _finite(replace(table, notes=(*table.notes, *notes)), preprocess, memory_mb)
    fit = read(last, table, targets) if name == "SVC" else read(last, table)
    has_points = not str(getattr(last, "affinity", "")).startswith("precomputed")
    keys = {**fit.keys, "preprocess": preprocess.value}
    return replace(fit, name=type(last).__name__, table=table if has_points else None, keys=keys)


def _is_a(model: Any, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(f"sklearn.{module}"), name, ()))


def _kind_of(model: Any) -> str:
    """A subclass may add to its base, but one that changes a method may be solving another problem."""
    own = type(model).__name__
    for name, (module, *_) in KINDS.items():
        if _is_a(model, module, name):
            base = getattr(import_module(f"sklearn.{module}"), name)
            methods = (method for method in dir(base) if callable(getattr(base, method, None)))
            added = [kind for kind in type(model).__mro__ if kind not in base.__mro__]
            for method in sorted(set(methods) - HARMLESS_METHODS):
                if not method.endswith("_request") and any(method in vars(kind) for kind in added):
                    cause = f"{own} overrides `{method}` of {name}, so it may solve another problem"
                    raise InputError(f"{cause}; audit a plain {name}", "problem")
            return name
    cure = "; give its `best_estimator_`" * hasattr(model, "best_estimator_")
    raise InputError(
        f"{own} cannot be audited, only {', '.join(KINDS)} or a Pipeline of one{cure}", "problem"
    )


def _by_name(model: Any, given: Any) -> tuple[Any, tuple[str, ...]]:
    """Take a frame's columns in the model's order."""
    names = list(getattr(model, "feature_names_in_", ()))
    if not (names and hasattr(given, "iloc") and hasattr(given, "columns")) or list(given.columns) == names:
        return given, ()
    if missing := [quoted(name) for name in names if name not in given.columns]:
        raise InputError(f"the model was fitted to columns that the data lacks: {listed(missing)}", "data")
    return given[names], ("the model's columns taken by name",)


def _transformed(pipeline: Any, given: Any) -> Dataset:
    """Return what the last step of a pipeline sees. A step may work in place, so it gets a copy."""
    try:
        table = as_table(pipeline[:-1].transform(deepcopy(given))).data
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"the pipeline cannot transform the data: {error}", "data") from None
    if not table.column_names and all(
        hasattr(step, "get_feature_names_out") for _, step in pipeline.steps[:-1]
    ):
        table = replace(table, column_names=tuple(map(str, pipeline[:-1].get_feature_names_out())))
    if hasattr(given, "iloc") and len(given) == table.rows:
        rows = as_table(given.to_frame().iloc[:, :0] if given.ndim == 1 else given.iloc[:, :0]).data
        table = replace(table, row_names=rows.row_names, row_keys=rows.row_keys)
    return table


def _finite(table: Dataset, preprocess: Preprocess, memory_mb: float) -> Dataset:
    """As a Dataset, every column is data, as it was to the model: none is taken for row names."""
    try:
        return adopt(table, {}, preprocess, memory_mb=memory_mb)
    except InputError as error:
        raise InputError(str(error).partition("; `missing: drop`")[0], error.key) from None


def _other_data(evidence: str, or_else: str = "") -> NoReturn:
    raise InputError(f"this is not the data that the model was fitted to{or_else}: {evidence}", "data")


def _require_rows(table: Dataset, rows: int) -> None:
    if table.rows != rows:
        _other_data(f"that had {counted(rows, 'row')}, and this has {table.rows:,}")


def _rounding(stored: Array, terms: int) -> float:
    """Return how far a sum of so many terms can be off, relatively, in the type that the fit worked in."""
    return AGREEMENT + float(np.finfo(stored.dtype).eps) * min(terms + 64, 64 * np.sqrt(terms))


def _moments(table: Dataset) -> tuple[Array, Array]:
    """Return the columns' means, and their sums of squares about those."""
    means = plain_means(table.matrix) if table.means is None else table.means
    return means, deviations(table.matrix, means, 0.0) ** 2 * (table.rows - 1)


def _pca(model: Any, table: Dataset) -> Fit:
    """`whiten` only scales the scores, and a fraction or "mle" only chooses the number of components."""
    _require_rows(table, model.n_samples_)
    (means, squares), rounding = _moments(table), _rounding(model.components_, table.rows)
    sizes = np.sqrt(means**2 + squares / table.rows)
    for at in np.flatnonzero(np.abs(model.mean_ - means) > rounding * sizes)[:1]:
        column = f"column {column_title(table.column_names, at)}"
        overwritten = "" if model.copy else " (with copy=False, `fit` overwrites it)"
        _other_data(f"the mean of {column} was {model.mean_[at]:.9g}, and is {means[at]:.9g}", overwritten)
    # A randomised fit's singular values are those of a sketch, which fall short of the data's own.
    is_sketched = getattr(model, "_fit_svd_solver", "randomized") == "randomized" or model.tol > 0
    slack = rounding * table.rows * float(sizes @ sizes)  # "covariance_eigh" subtracts the means last
    if len(model.components_) and model.explained_variance_ratio_[0] > 0:
        total = model.explained_variance_[0] / model.explained_variance_ratio_[0] * (table.rows - 1)
        if abs(total - squares.sum()) > slack:
            was, now = (value / (table.rows - 1) for value in (total, squares.sum()))
            _other_data(f"its total variance was {was:.9g}, and is {now:.9g}")
    fit, scores = _subspace(model, table)
    stored, found = model.singular_values_.astype(float) ** 2, (scores**2).sum(axis=0)
    _require_variances(stored, np.minimum(found, stored) if is_sketched else found, slack, table.rows - 1)
    return fit


def _truncated_svd(model: Any, table: Dataset) -> Fit:
    (means, squares), rounding = _moments(table), _rounding(model.components_, table.rows)
    fit, scores = _subspace(model, table)
    slack = rounding * float(squares.sum() + table.rows * means @ means)
    stored, found = model.explained_variance_.astype(float) * table.rows, scores.var(axis=0) * table.rows
    _require_variances(stored, found, slack, table.rows)
    if model.explained_variance_ratio_[0] > 0:
        total = stored[0] / model.explained_variance_ratio_[0]
        if abs(total - squares.sum()) > slack:
            _other_data(
                f"its total variance was {total / table.rows:.9g}, and is {squares.sum() / table.rows:.9g}"
            )
    if (model.singular_values_.astype(float) ** 2 > (scores**2).sum(axis=0) + slack).any():
        _other_data("the model's singular values are too large for it")
    return fit


def _require_variances(stored: Array, found: Array, slack: float, divisor: int) -> None:
    for at in np.flatnonzero(np.abs(stored - found) > slack)[:1]:
        was, now = stored[at] / divisor, found[at] / divisor
        _other_data(f"its variance along component {at + 1} was {was:.9g}, and is {now:.9g}")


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
    total = _sum_of_squares(scores)
    value = total.widened(total * skew)
    data = replace(table, extras={"components": components})
    return Fit("pca", {"k": len(components)}, data, lambda _: value), scores.mid @ triangle


def _times(table: Dataset, basis: FloatBall) -> FloatBall:
    """Enclose A W for the centred matrix A, without forming it."""
    matrix, means = table.matrix, np.zeros(table.cols) if table.means is None else table.means
    if isinstance(matrix, np.ndarray):
        blocks = (FloatBall.exact(matrix[rows]) - means for rows in _blocks(table))
        return FloatBall.concatenate([block @ basis for block in blocks])
    entries, rows = FloatBall.exact(matrix.data), matrix.tocoo().row
    columns = [
        (entries * basis[:, at][matrix.indices]).accumulate(rows, table.rows)[:, None]
        for at in range(basis.shape[1])
    ]
    return FloatBall.concatenate(columns, axis=1) - FloatBall.exact(means[None, :]) @ basis


def _blocks(table: Dataset) -> list[slice]:
    step = max(1, BLOCK_ENTRIES // table.cols)
    return [slice(start, start + step) for start in range(0, table.rows, step)]


def _sum_of_squares(values: FloatBall) -> FloatBall:
    return (values * values).sum()


def _dense(matrix: Array | Sparse) -> Array:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), dtype=np.float64)


def _with_labels(data: Dataset, labels: Array) -> Dataset:
    return replace(data, extras={**data.extras, "labels": np.array(labels, dtype=np.int64)})


def _kmeans(model: Any, table: Dataset) -> Fit:
    """The value is the inertia about the model's own centres, which need not be its clusters' means."""
    centres, labels = _dense(model.cluster_centers_), model.labels_
    _require_rows(table, len(labels))
    offsets = (FloatBall.exact(_dense(table.matrix[rows])) - centres[labels[rows]] for rows in _blocks(table))
    inertia = FloatBall.concatenate([_sum_of_squares(block).reshape(1) for block in offsets]).sum()
    found, length = float(inertia.mid), float((centres**2).sum(axis=1)[labels].sum())
    shift = 4 * float(np.finfo(model.cluster_centers_.dtype).eps) * np.sqrt(length)  # of the stored centres
    rounding = _rounding(model.cluster_centers_, table.rows + table.cols)
    cancelled = 0.0 if isinstance(table.matrix, np.ndarray) else rounding * length
    if abs(model.inertia_ - found) > rounding * found + shift * (2 * np.sqrt(found) + shift) + cancelled:
        or_else = ", in this order, or else the fit had a `sample_weight`, which cannot be audited"
        _other_data(f"the model's inertia was {model.inertia_:.9g}, and on this data is {found:.9g}", or_else)
    data = _with_labels(table, labels) if len(np.unique(labels)) == len(centres) else table
    return Fit("kmeans", {"k": len(centres)}, data, lambda _: inertia)


def _spectral(model: Any, table: Dataset) -> Fit:
    """scikit-learn relaxes the normalised cut of `affinity_matrix_`, whose self-loops it ignores."""
    from scipy.sparse import csr_array, triu

    _require_rows(table, len(model.labels_))
    stored = csr_array(model.affinity_matrix_, dtype=np.float64)
    if not abs(stored - csr_array(_affinities(model, table))).max() <= AGREEMENT * abs(stored).max():
        _other_data("it does not give the model's `affinity_matrix_`", ", or the settings have changed since")
    upper = csr_array(triu(stored if (stored != stored.T).nnz == 0 else stored / 2 + stored.T / 2, 1))
    upper.eliminate_zeros()
    weights, affinity = csr_array(upper + upper.T), getattr(model.affinity, "__name__", model.affinity)
    if (upper.data < 0).any():
        raise InputError(f"`affinity` is `{affinity}`, whose weights are negative here; a cut needs none")
    if lonely := int((weights.sum(axis=1) == 0).sum()):
        cause = f"with `affinity` `{affinity}`, {counted(lonely, 'row')} of the data got no neighbour at all"
        raise InputError(f"{cause}, so the normalised cut is 0 / 0; scale the data, or lower `gamma`")
    if (count := len(np.unique(model.labels_))) != model.n_clusters:
        raise InputError(f"`n_clusters` is {model.n_clusters}, but the model's labels make {count} clusters")
    notes = (*table.notes, f"the model's own graph ({affinity}), without self-loops")
    graph = Dataset(weights, Layout.GRAPH, row_names=table.row_names, notes=notes, row_keys=table.row_keys)
    return Fit("spectral_clustering", {"k": count, "cut": "normalized"}, _with_labels(graph, model.labels_))


def _affinities(model: Any, table: Dataset) -> Array | Sparse:
    """Make the graph again, as `SpectralClustering.fit` does."""
    from sklearn.metrics import pairwise_kernels
    from sklearn.neighbors import NearestNeighbors, kneighbors_graph

    matrix = table.matrix
    if model.affinity == "precomputed":
        return matrix
    if model.affinity == "nearest_neighbors":
        joined = kneighbors_graph(matrix, model.n_neighbors, include_self=True)
    elif model.affinity == "precomputed_nearest_neighbors":
        joined = NearestNeighbors(n_neighbors=model.n_neighbors, metric="precomputed").fit(matrix)
        joined = joined.kneighbors_graph(matrix)
    else:
        own = (
            {}
            if callable(model.affinity)
            else {key: getattr(model, key) for key in ("gamma", "degree", "coef0")}
        )
        return pairwise_kernels(
            matrix, metric=model.affinity, filter_params=True, **(model.kernel_params or {}) | own
        )
    return 0.5 * (joined + joined.T)


def _svc(model: Any, table: Dataset, targets: Any) -> Fit:
    if len(model.classes_) != 2:
        raise InputError(
            f"this SVC has {len(model.classes_)} classes, and only two can be audited", "problem"
        )
    keys = _svc_keys(model)
    _require_rows(table, model.shape_fit_[0])
    labels = _classes(model, targets, table.rows)
    coefficients = np.zeros(table.rows)
    coefficients[model.support_] = _dense(model.dual_coef_)[0]
    table = _with_support_vectors(model, table)
    if (coefficients * (2 * labels - 1) < 0).any():
        _other_data("`y` gives a support vector the other class")
    if keys["kernel"] != "linear" and model.gamma == "scale":
        means, squares = _moments(table)
        variance = squares.mean() / table.rows + means.var()
        slack = AGREEMENT * variance + 1e-14 * float((means**2).mean())  # for a sparse fit's cancellation
        if variance and abs(1 / (keys["gamma"] * table.cols) - variance) > slack:
            _other_data("its variance does not give the model's `gamma`")
    table = replace(table, extras={**table.extras, FITTED: np.abs(coefficients)})
    return Fit("svm", keys, _with_labels(table, labels), partial(_svc_value, model, coefficients))


def _with_support_vectors(model: Any, table: Dataset) -> Dataset:
    """The model is made of the rows that it stored. A pipeline's `transform` may round them otherwise."""
    from scipy.sparse import csr_array, issparse, vstack

    vectors, rows = _dense(model.support_vectors_), _dense(table.matrix[model.support_])
    if np.array_equal(vectors, rows):
        return table
    spread = np.median(np.abs(vectors - np.median(vectors, axis=0)).max(axis=1))
    if (np.abs(vectors - rows) > AGREEMENT * spread + ROW_ROUNDING * np.abs(vectors)).any():
        or_else = ", in this order, or else the fit had a `sample_weight` of zero"
        _other_data("the model's support vectors are not its rows", or_else)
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
        lengths = np.sqrt(np.abs(space.matrix.mid.diagonal()))  # type: ignore[attr-defined]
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
        _other_data(f"with C = {penalty:g}, {found}", or_else)
    return problem.evaluate(Kind.POINT, "", {space.name: direction, "bias": bias})


# Each class's module, an attribute that `fit` sets, and its reader.
KINDS: Mapping[str, tuple[str, str, Callable[..., Fit]]] = {
    "PCA": ("decomposition", "components_", _pca),
    "TruncatedSVD": ("decomposition", "components_", _truncated_svd),
    "KMeans": ("cluster", "cluster_centers_", _kmeans),
    "SpectralClustering": ("cluster", "labels_", _spectral),
    "SVC": ("svm", "support_", _svc),
}
