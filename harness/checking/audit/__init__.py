"""From a fitted scikit-learn model and its data to the problem that the fit tried to solve.

The claim is about the model as it is stored: its components, its centres and labels, or its coefficients.
What a fit stored about its data is held against the data given, so that other data is refused.
"""

import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any

from harness.checking.audit.clustering import read_kmeans, read_spectral_clustering
from harness.checking.audit.decomposition import read_pca, read_truncated_svd
from harness.checking.audit.fit import Fit
from harness.checking.audit.svc import read_svc
from harness.data.dataset import Dataset, Layout
from harness.data.loading import adopt
from harness.data.source import Preprocess
from harness.data.tables import as_table, is_from
from harness.data.wording import counted, listed, quoted
from harness.errors import InputError

__all__ = ["Fit", "fit_of"]

HARMLESS_METHODS = {"__init__", "__repr__", "__str__", "__sklearn_tags__", "get_params", "set_params"}

# Each class's module, an attribute that `fit` sets, and its reader.
KINDS: Mapping[str, tuple[str, str, Callable[..., Fit]]] = {
    "PCA": ("decomposition", "components_", read_pca),
    "TruncatedSVD": ("decomposition", "components_", read_truncated_svd),
    "KMeans": ("cluster", "cluster_centers_", read_kmeans),
    "SpectralClustering": ("cluster", "labels_", read_spectral_clustering),
    "SVC": ("svm", "support_", read_svc),
}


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
    return is_from(model, f"sklearn.{module}", name)


def _kind_of(model: Any) -> str:
    """A subclass may add to its base, but one that changes a method may be solving another problem."""
    own = type(model).__name__
    for name, (module, *_) in KINDS.items():
        if _is_a(model, module, name):
            base = getattr(sys.modules[f"sklearn.{module}"], name)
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
