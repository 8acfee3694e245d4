"""From a case to its instances. Repeats share every object but their source."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from harness.data.description import PATH_KEYS
from harness.data.source import Preprocess, Source
from harness.suite.case import Case
from harness.suite.instance import Instance
from harness.suite.naming import suffix, token
from harness.suite.schema import RESULT_COLUMNS, CaseKeys
from harness.suite.variants import Sweep, Variant, data_variants, parameter_variants, varying


@dataclass(frozen=True)
class Axis:
    """The variants of a case's data or parameters. `shown` maps keys to columns; `named` keys join names."""

    variants: Sequence[Variant]
    swept: Sequence[str]
    shown: Mapping[str, str]
    named: Sequence[str]

    @classmethod
    def of(cls, points: Iterable[Variant], case: Case, taken: Collection[str] = ()) -> Self:
        variants = list(points)
        keys = list(dict.fromkeys(key for one in variants for key in one.cells if key in one.values))
        swept = varying([one.cells for one in variants], keys)
        shown = [key for key in keys if key in swept or all(one.scalar(key) for one in variants)]
        named = [key for key in keys if key in swept or (not case.keys.name and key in variants[0].unusual)]
        return cls(variants, swept, {key: f"data_{key}" if key in taken else key for key in shown}, named)

    def swept_columns(self) -> list[str]:
        return [self.shown[key] for key in self.swept]

    def fixed_suffix(self) -> str:
        return suffix(self.variants[0].cells, [key for key in self.named if key not in self.swept])

    def columns(self, variant: Variant) -> dict[str, Any]:
        cells = variant.cells
        return {column: cells[key] for key, column in self.shown.items() if cells.get(key) is not None}


def expand(case: Case, seed: int, folder: Path, *, real_data: bool = False) -> Iterator[Instance]:
    """Yield the instances, those of one data set together. `real_data` says so of data given elsewhere."""
    parameters = Axis.of(parameter_variants(case.parameters, CaseKeys.model_fields), case)
    data = Axis.of(_prepared_data(case, folder, real_data), case, {*RESULT_COLUMNS, *parameters.shown})
    swept = (*data.swept_columns(), *parameters.swept_columns())
    head, tail = (case.keys.name, "") if case.keys.name else (case.problem, _own_settings(case))
    by = "-by-" + "-".join(swept) if swept else ""
    make = partial(
        Instance,
        case=case.keys.name or head + data.fixed_suffix() + parameters.fixed_suffix() + tail + by,
        problem=case.problem,
        relaxations=case.relaxations,
        expect=case.expect,
        swept=swept,
        **vars(case.settings),
    )
    places = {id(sweep.place): _places(case, sweep) for sweep in case.sources or [case.parameters]}
    first = True
    for variant in data.variants:
        description = {key: value for key, value in variant.values.items() if key != "preprocess"}
        stem, where = head + suffix(variant.cells, data.named), places[id(variant.place)]
        shown = without_absolute_paths(data.columns(variant), folder)
        points = [
            (stem + suffix(one.cells, parameters.named), one, shown | parameters.columns(one))
            for one in parameters.variants
        ]
        for repeat in range(case.keys.repeats):
            source = Source(description, Preprocess(variant.values["preprocess"]), seed, repeat)
            for name, point, columns in points:
                yield make(
                    name=f"{name}{tail}-r{repeat}" if repeat else name + tail,
                    source=source,
                    parameters=point.values,
                    columns=columns,
                    places=where,
                    illustrated=first,
                )
                first = False


def without_absolute_paths(value: Any, folder: Path, is_path: bool = False) -> Any:
    """Return keys fit to publish: an absolute path starts from `folder`, or else becomes its `token`."""
    if isinstance(value, Mapping):
        paths = (*PATH_KEYS, "plugins")
        return {key: without_absolute_paths(item, folder, key in paths) for key, item in value.items()}
    if isinstance(value, list):
        return [without_absolute_paths(item, folder, is_path) for item in value]
    if not (is_path and isinstance(value, str) and Path(value).is_absolute()):
        return value
    path, start = Path(os.path.normpath(value)), folder.resolve()
    return path.relative_to(start).as_posix() if path.is_relative_to(start) else token(value)


def _prepared_data(case: Case, folder: Path, real_data: bool) -> Iterator[Variant]:
    """Yield each description with each `preprocess`, which joins its keys."""
    variants = [variant for sweep in case.sources for variant in data_variants(sweep, folder)]
    for variant in variants or [Variant({}, {}, (), case.place)]:
        is_real = real_data or "file" in variant.values or "dataset" in variant.values
        centered = case.kind.centers and is_real and not variant.values.get("gram")
        usual = Preprocess.CENTER if centered else Preprocess.NONE
        for preprocess in case.keys.preprocess or [usual]:
            key = {"preprocess": preprocess.value}
            unusual = variant.unusual if preprocess is usual else {*variant.unusual, *key}
            yield replace(
                variant, values={**variant.values, **key}, cells={**variant.cells, **key}, unusual=unusual
            )


def _own_settings(case: Case) -> str:
    """Return what tells an unnamed case from one that asks the same question in another way."""
    changed = case.own_settings()
    cells = {
        "relaxation": None if case.relaxations == case.kind.default_relaxations else list(case.relaxations),
        "tolerance": changed.pop("tolerance", None),
        "absolute_tolerance": changed.pop("absolute_tolerance", None),
        "settings": changed or None,
    }
    return suffix(cells, cells)


def _places(case: Case, data: Sweep) -> dict[str, str]:
    if not case.place.origin:
        return {}
    case_keys = (*case.keys.model_fields_set, *case.parameters.grid.axes)
    return (
        {"": str(case.place)}
        | {key: str(data.place / key) for key in data.grid.axes}
        | {key: str(case.place / key) for key in case_keys}
    )
