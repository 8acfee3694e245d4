"""From a case to its instances. Repeats share every object but their source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness.data.source import Preprocess, Source
from harness.suite.case import Case
from harness.suite.document import Place
from harness.suite.instance import Instance
from harness.suite.naming import suffix
from harness.suite.schema import RESULT_COLUMNS, CaseKeys
from harness.suite.variants import Variant, data_variants, parameter_variants, varying


@dataclass(frozen=True)
class Axis:
    """The variants of a case's data or parameters, with the keys that the tables and the names show."""

    variants: Sequence[Variant]
    swept: Sequence[str]
    shown: Sequence[str]
    named: Sequence[str]

    @classmethod
    def of(cls, variants: Sequence[Variant], *, case_is_named: bool) -> "Axis":
        keys = list(dict.fromkeys(key for one in variants for key in one.cells if key in one.values))
        swept = varying([one.cells for one in variants], keys)
        shown = [key for key in keys if key in swept or all(one.scalar(key) for one in variants)]
        telling = [key for key in keys if key in swept or key in variants[0].unusual]
        return cls(variants, swept, shown, swept if case_is_named else telling)

    def fixed_suffix(self) -> str:
        return suffix(self.variants[0].cells, [key for key in self.named if key not in self.swept])

    def columns(self, variant: Variant) -> dict[str, Any]:
        return {key: variant.cells[key] for key in self.shown if variant.cells.get(key) is not None}


def expand(case: Case, seed: int, folder: Path, *, real_data: bool = False) -> Iterator[Instance]:
    """Yield the instances, those of one data set together. `real_data` says so of data given elsewhere."""
    named = case.keys.name is not None
    parameters = Axis.of(
        list(parameter_variants(case.parameters, CaseKeys.model_fields)), case_is_named=named
    )
    data = Axis.of(list(_prepared_data(case, folder, real_data)), case_is_named=named)
    renamed = {key: f"data_{key}" for key in data.shown if key in RESULT_COLUMNS or key in parameters.shown}
    swept = (*(renamed.get(key, key) for key in data.swept), *parameters.swept)
    head, tail = (case.keys.name, "") if case.keys.name else (case.problem, _own_settings(case))
    by = "-by-" + "-".join(swept) if swept else ""
    case_name = case.keys.name or head + data.fixed_suffix() + parameters.fixed_suffix() + tail + by
    points = [
        (one, suffix(one.cells, parameters.named), parameters.columns(one)) for one in parameters.variants
    ]
    shared = vars(case.settings) | {"relaxations": case.relaxations, "expect": case.expect, "swept": swept}
    places = {id(sweep.place): _places(case, sweep.place, sweep.grid.axes) for sweep in case.sources}
    first = True
    for variant in data.variants:
        description = {key: value for key, value in variant.values.items() if key != "preprocess"}
        stem = head + suffix(variant.cells, data.named)
        own = {renamed.get(key, key): value for key, value in data.columns(variant).items()}
        columns = [own | cells for _, _, cells in points]
        where = places.get(id(variant.place)) or _places(case, case.place, {})
        for repeat in range(case.keys.repeats):
            source = Source(description, Preprocess(variant.values["preprocess"]), seed, repeat)
            ending = f"{tail}-r{repeat}" if repeat else tail
            for (point, words, _), cells in zip(points, columns, strict=True):
                identity = stem + words + ending, case_name, case.problem
                yield Instance(
                    *identity, source, point.values, columns=cells, places=where, illustrated=first, **shared
                )
                first = False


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
    own, inherited = asdict(case.settings), asdict(case.inherited)
    changed = {key: own[key] for key in own if own[key] != inherited[key]}
    cells = {
        "relaxation": None if case.relaxations == case.kind.default_relaxations else list(case.relaxations),
        "tolerance": changed.pop("tolerance", None),
        "settings": changed or None,
    }
    return suffix(cells, cells)


def _places(case: Case, data_place: Place, data_keys: Mapping[str, Any]) -> dict[str, str]:
    if not case.place.origin:
        return {}
    case_keys = (*case.keys.model_fields_set, *case.parameters.grid.axes)
    return (
        {"": str(case.place)}
        | {key: str(data_place / key) for key in data_keys}
        | {key: str(case.place / key) for key in case_keys}
    )
