"""From the arguments of `check` to one instance and its data."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from harness.data.catalog import DATASETS, FORMATS
from harness.data.dataset import Dataset, Layout
from harness.data.description import SOURCE_KEYS, Common, model_for
from harness.data.labels import ranks
from harness.data.loading import adopt, load
from harness.data.wording import listed
from harness.errors import InputError, unknown
from harness.plugins.loading import activate, active
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.solvers import SOLVERS
from harness.suite.document import Place, plain
from harness.suite.instance import Instance
from harness.suite.loading import single_instance
from harness.suite.schema import CaseKeys, LimitKeys, SuiteKeys
from harness.suite.validation import keys_of, spelled

SUITE_ONLY = ("problem", "data", "repeats", "timing_repeats")


def problem_named(name: object) -> type[Problem[Any]]:
    if not isinstance(name, str):
        raise InputError(
            'name the problem first and the data second, as in `check("pca", A, k=2)`', "problem"
        )
    activate(active())
    return PROBLEMS[spelled("problem", name, PROBLEMS.names(), Place())]


def case_fields() -> dict[str, FieldInfo]:
    """Return the keys of `check` that belong neither to the problem nor to the data."""
    fields = {name: field for name, field in CaseKeys.model_fields.items() if name not in SUITE_ONLY}
    return fields | LimitKeys.model_fields | {"seed": SuiteKeys.model_fields["seed"]}


def request(problem: str, data: Any, keys: Mapping[str, Any]) -> tuple[Instance, Dataset]:
    """Return the instance, with every rung of the ladder unless `relaxation` is given, and its data."""
    kind = problem_named(problem)
    own = [*case_fields(), *keys_of(kind.parameter_model)]
    keys = {key: value for key, value in keys.items() if value is not None}
    description = _description(kind, data, {key: keys[key] for key in keys if key not in own})
    is_described = any(key in description for key in SOURCE_KEYS)
    _require_data(kind, is_described or data is not None)
    known = [*own, *(model_for(description) if is_described else Common).model_fields]
    for key in keys:
        if key not in known:
            raise InputError(_why_not(key, known), key)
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
    return instance, load(source, layout=kind.layout, memory_mb=instance.limits.memory_mb)


def _why_not(key: str, known: list[str]) -> str:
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
    if "solvers" not in keys:
        keys["solvers"] = _default_solver(kind)
    return {"name": kind.name, "relaxation": kind.relaxations, **keys}


def _default_solver(kind: type[Problem[Any]]) -> str:
    """Return `native` if the problem has it, else the first of its solvers that can run here."""
    if "native" in kind.default_solvers:
        return "native"
    available = (name for name in kind.default_solvers if SOLVERS[name].unavailable() is None)
    return next(available, kind.default_solvers[0])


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
