"""From the arguments of `check` to one instance and its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args, get_origin

import numpy as np
from pydantic.fields import FieldInfo

from harness.data.catalog import DATASETS, FORMATS
from harness.data.dataset import Dataset, Layout
from harness.data.description import SOURCE_KEYS, Common, model_for
from harness.data.labels import ranks
from harness.data.loading import adopt, is_cvxpy_problem
from harness.data.memory import memory_limit
from harness.data.tables import is_from
from harness.data.wording import listed
from harness.errors import InputError, unknown
from harness.execution.environment import usable_cores
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.suite.instance import Instance
from harness.suite.loading import single_instance
from harness.suite.models import MODEL, POLYNOMIAL, data_of
from harness.suite.place import Place, plain
from harness.suite.schema import CaseKeys, LimitKeys, SuiteKeys
from harness.suite.validation import keys_of, spelled

if TYPE_CHECKING:
    from harness.checking.audit import Fit

SUITE_ONLY = ("problem", "data", "repeats", "timing_repeats")
MODELS_OWN = ("preprocess", "k", "cut", "affinity", "neighbors", "gamma", "C", "kernel", "degree", "coef0")


@dataclass(frozen=True)
class Request:
    """What `check` was asked. `variables` maps the id of a CVXPY variable to its key in the solution.

    With a list of k, `instance` is the first of `each_k`. `fit` is the model that is audited.
    """

    instance: Instance
    data: Dataset
    names_relaxations: bool
    names_solvers: bool
    threads: int | None
    variables: Mapping[int, str]
    each_k: tuple[Instance, ...] = ()
    fit: "Fit | None" = None


def problem_named(name: object) -> type[Problem[Any]]:
    if not isinstance(name, str):
        raise InputError(
            'name the problem first and the data second, as in `check("pca", A, k=2)`', "problem"
        )
    return PROBLEMS[spelled("problem", name, PROBLEMS.names(), Place())]


def case_fields() -> dict[str, FieldInfo]:
    """Return the keys of `check` that belong neither to the problem nor to the data."""
    fields = {name: field for name, field in CaseKeys.model_fields.items() if name not in SUITE_ONLY}
    return fields | LimitKeys.model_fields | {"seed": SuiteKeys.model_fields["seed"]}


def request(problem: Any, data: Any, keys: Mapping[str, Any], *, illustrated: bool = False) -> Request:
    """The instance has every rung of the ladder unless `relaxation` is given."""
    keys = {key: value for key, value in keys.items() if value is not None}
    variables: Mapping[int, str] = {}
    fit, others = None, []
    if is_cvxpy_problem(problem):
        instance, loaded, variables = _modelled(problem, data, keys)
    elif is_from(problem, "sklearn.base", "BaseEstimator"):
        instance, fit = _audited(problem, data, keys)
        loaded = fit.data
    else:
        kind = problem_named(problem)
        others = _for_each_k(kind, keys)
        instance, loaded = _loaded(kind, data, keys | ({"k": others[0].parameters["k"]} if others else {}))
    threads = instance.threads if "threads" in keys else None
    instance = replace(instance, illustrated=illustrated, branch=instance.branch or "branch" not in keys)
    instance = replace(instance, spare_cores=usable_cores() if threads is None else 0)
    each_k = tuple(
        replace(
            instance,
            name=f"{instance.name}-k{other.parameters['k']}",
            parameters=other.parameters,
            columns={**instance.columns, "k": other.parameters["k"]},
            swept=("k",),
            shares_work=True,
        )
        for other in others
    )
    named = "relaxation" in keys, "solvers" in keys
    return Request(each_k[0] if each_k else instance, loaded, *named, threads, variables, each_k, fit)


def takes_several_k(kind: type[Problem[Any]]) -> bool:
    """A plug-in's own `k` may be a list already."""
    field = kind.parameter_model.model_fields.get("k")
    annotations = () if field is None else (field.annotation, *get_args(field.annotation))
    return bool(annotations) and not any(
        (get_origin(each) or each) in (list, tuple, Sequence) for each in annotations
    )


def _for_each_k(kind: type[Problem[Any]], keys: Mapping[str, Any]) -> list[Instance]:
    """Return an instance without data for each k in a list, in rising order; none if there is no list."""
    given: Any = keys.get("k")
    if not (isinstance(given, list | tuple | range) or np.ndim(given)) or not takes_several_k(kind):
        return []
    own = {key: keys[key] for key in keys_of(kind.parameter_model) if key in keys}
    found = [single_instance(kind.name, {**own, "k": k, "data": {}}, real_data=False) for k in keys["k"]]
    values = [instance.parameters["k"] for instance in found]
    if not values or None in values:
        raise InputError("`k` must list at least one value, and no empty one", "k")
    for k in (k for k in values if values.count(k) > 1):
        raise InputError(f"`k` lists {k} twice", "k")
    return sorted(found, key=lambda instance: instance.parameters["k"])


def _audited(model: Any, data: Any, keys: dict[str, Any]) -> tuple[Instance, "Fit"]:
    """The model says what the problem is. The caller's keys say only how it is solved."""
    from harness.checking.audit import fit_of

    targets = keys.pop("y", None)
    targets = keys.pop("labels", None) if targets is None else targets
    allowed = [key for key in (*case_fields(), "restarts") if key != "preprocess"]
    for key in keys.keys() & {*MODELS_OWN, *Common.model_fields}:
        raise InputError(f"`{key}` cannot be set: a fitted model is audited as it was fitted", key)
    _require_known(keys, allowed)
    limits = _model_instance(MODEL, {key: keys[key] for key in ("limits", "memory_mb") if key in keys}).limits
    with memory_limit(limits.memory_mb):
        fit = fit_of(model, data, targets, limits.memory_mb)
    kind = PROBLEMS[fit.problem]
    return single_instance(kind.name, {**_case(kind, {**keys, **fit.keys}), "data": {}}, real_data=True), fit


def _modelled(model: Any, data: Any, keys: dict[str, Any]) -> tuple[Instance, Dataset, Mapping[int, str]]:
    """The model is read as its relaxations say, if any is named: `dual` is that of a convex program."""
    from harness.cvx import capture, capture_any, looks_nonconvex
    from harness.cvx.formulas import with_formulas

    if data is not None:
        raise InputError("a cvxpy.Problem holds its own data; pass it alone", "data")
    lift = keys.pop("lift", None)
    is_named = "relaxation" in keys or lift is not None
    likely = lift is not None or (not is_named and looks_nonconvex(model))
    instance = _model_instance(POLYNOMIAL if likely else MODEL, keys)
    with memory_limit(instance.limits.memory_mb):
        if is_named and instance.problem == MODEL:
            name, captured = MODEL, capture(model)
        else:
            name, captured = capture_any(model, lift, polynomial=is_named)
    instance = instance if name == instance.problem else _model_instance(name, keys)
    return instance, with_formulas(captured, model), captured.keys


def _model_instance(name: str, keys: Mapping[str, Any]) -> Instance:
    kind = problem_named(name)
    _require_known(keys, [*case_fields(), *keys_of(kind.parameter_model), "lift"])
    return single_instance(kind.name, {**_case(kind, dict(keys)), "data": {}}, real_data=False)


def _loaded(kind: type[Problem[Any]], data: Any, keys: dict[str, Any]) -> tuple[Instance, Dataset]:
    own = [*case_fields(), *keys_of(kind.parameter_model)]
    description = _description(kind, data, {key: keys[key] for key in keys if key not in own})
    is_described = any(key in description for key in SOURCE_KEYS)
    _require_data(kind, is_described or data is not None)
    _require_known(keys, [*own, *(model_for(description) if is_described else Common).model_fields])
    case = _case(kind, {key: keys[key] for key in keys if key in own})
    labels = _plain_labels(description.pop("labels", None))
    if data is not None and not is_described:
        instance = single_instance(kind.name, {**case, "data": description}, real_data=True)
        common = {**instance.source.description, "labels": labels}
        return instance, adopt(data, common, instance.source.preprocess, memory_mb=instance.limits.memory_mb)
    instance = single_instance(kind.name, {**case, "data": description or None}, real_data=False)
    source = instance.source
    if labels is not None:
        given = labels if isinstance(labels, int | str) else _complete(labels)
        source = replace(source, description={**source.description, "labels": given})
    return instance, data_of(replace(instance, source=source))


def _require_known(keys: Mapping[str, Any], known: list[str]) -> None:
    for key in keys:
        if key not in known:
            raise InputError(_why_not(key, known), key)


def _why_not(key: str, known: list[str]) -> str:
    if key == "y":
        return "only a fitted SVC takes a third argument, `y`; give keys by name, as in `k=2` or `labels=y`"
    if key in SUITE_ONLY:
        return f"`{key}` is a key of suites, not of `check`"
    formats = [
        name for name in FORMATS.names() if key in model_for({"file": "", "format": name}).model_fields
    ]
    if formats:
        return f"`{key}` does not apply to this data; it is for files in {listed(formats)} format"
    return unknown("key", key, known)


def _description(kind: type[Problem[Any]], data: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `data` mapping. It names no source if `data` is the array, frame or graph itself."""
    if isinstance(data, str) and data in DATASETS and not Path(data).exists():
        return {"dataset": data, **keys}
    if isinstance(data, str | PathLike):
        return {"file": fspath(data), **keys}
    if not isinstance(data, Mapping) or hasattr(data, "shape"):  # a DOK sparse matrix is a dict too
        if data is not None and (sources := [key for key in keys if key in SOURCE_KEYS]):
            raise InputError(f"the data is given twice, once by `{sources[0]}`", sources[0])
        return dict(keys)
    if kind.layout is Layout.PROGRAM and not any(key in data for key in SOURCE_KEYS):
        return {"program": plain(data, Place()), **keys}
    model_for(data)
    return {**data, **keys}


def _require_data(kind: type[Problem[Any]], is_given: bool) -> None:
    if kind.layout is not None and not is_given:
        raise InputError(f"{kind.name} needs data: a file, an array or the name of a dataset", "data")
    if kind.layout is None and is_given:
        keys = ", ".join(f"`{key}`" for key in keys_of(kind.parameter_model))
        raise InputError(f"{kind.name} takes no data, only {keys}", "data")


def _case(kind: type[Problem[Any]], keys: dict[str, Any]) -> dict[str, Any]:
    limits = {key: keys.pop(key) for key in LimitKeys.model_fields if key in keys}
    if limits and isinstance(keys.setdefault("limits", {}), Mapping):
        keys["limits"] = {**keys["limits"], **limits}
    return {"name": kind.name, "relaxation": kind.relaxations, **keys}


def _complete(labels: Any) -> list[int]:
    """Return the labels as a list that a file's description can hold."""
    codes = ranks(labels)
    if np.isnan(codes).any():
        raise InputError(f"label {np.argmax(np.isnan(codes)) + 1} is missing", "labels")
    return [int(code) for code in codes]


def _plain_labels(labels: Any) -> Any:
    if isinstance(labels, PathLike):
        return fspath(labels)
    return labels.item() if isinstance(labels, np.generic) else labels
