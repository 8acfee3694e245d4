"""Loading a suite. No data is read, and no code is run but that of the plug-ins that the suite names."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from harness.data.description import Common
from harness.data.wording import listed
from harness.errors import InputError
from harness.plugins.loading import activate, read_plugin
from harness.problems.protocol import Problem
from harness.suite.case import SuiteCase, without_absolute_paths
from harness.suite.files import DataFolder
from harness.suite.instance import Instance, Plugin, Suite
from harness.suite.models import MODEL, first_relaxation, has_generated_model, is_model, model_of, strongest
from harness.suite.optima import Optima
from harness.suite.place import Place, plain
from harness.suite.schema import ANY, SuiteKeys
from harness.suite.shipped import find_optima, find_suite, is_shipped
from harness.suite.solvers import solver_choices
from harness.suite.validation import validated


def load_suite(suite: str | Path | Mapping[str, Any], data: str | Path | None = None) -> Suite:
    """Load a file, a shipped suite by name, or a mapping whose paths start from the working folder.

    `data` is the folder of its data files, in place of the one that the suite names.
    """
    from harness.suite import syntax  # not above, since a single instance needs no YAML
    from harness.suite.document import read_document

    if isinstance(suite, Mapping):
        path, place = None, Place("suite")
        values = plain(suite, place)
    else:
        path = find_suite(suite)
        values, place = read_document(path)
    if not isinstance(values, dict):
        raise place.error("a suite is a mapping with the key `cases`; to check one data file, use `check`")
    keys = validated(SuiteKeys, values, place)
    folder = path.parent if path else Path()
    plugins = tuple(_plugins(keys, folder, place / "plugins"))
    activate(plugins)
    solver_choices(keys.solvers or (), place / "solvers")
    files = _data_folder(keys, path, data)
    cases = list(_cases(keys, files, isinstance(values["cases"], list), place / "cases"))
    name = keys.name or (path.stem if path and path.stem.strip(". ") else "suite")
    instances, notes = _instances(cases, keys.seed, folder)
    resolved = syntax.dump(without_absolute_paths(_resolved(name, keys, cases), folder))
    return Suite(name, instances, frozenset(keys.fail_on), plugins, keys.shift, resolved, notes)


def single_instance(
    problem: str | type[Problem[Any]], keys: Mapping[str, Any], *, real_data: bool
) -> Instance:
    """Return the one instance of a case whose data may be given elsewhere. It keeps the active plug-ins.

    `problem` is a name, or a class that need not be registered. `keys` may hold `seed`, and a `data` with
    no source. `real_data` says that PCA should centre it.
    """
    place = Place()
    name, kind = (problem, None) if isinstance(problem, str) else (problem.name, problem)
    values = plain({**keys, "problem": name}, place)
    suite = (
        validated(SuiteKeys, {"seed": values.pop("seed"), "cases": {}}, place)
        if "seed" in keys
        else _defaults()
    )
    common = {}
    if isinstance(values.get("data"), dict) and values["data"].keys() <= Common.model_fields.keys():
        common = validated(Common, values.pop("data"), place).model_dump(exclude_unset=True)
    case = SuiteCase(values, place, suite, DataFolder(), kind=kind)
    instance, *more = islice(case.instances(suite.seed, real_data=real_data and not common.get("gram")), 2)
    if more:
        key = (*instance.swept, "repeats")[0]
        raise InputError(f"`{key}` asks for several instances; give one value, or write a suite", key)
    return replace(instance, source=replace(instance.source, description=common)) if common else instance


@cache
def _defaults() -> SuiteKeys:
    return SuiteKeys(cases=[{}])


def _plugins(keys: SuiteKeys, folder: Path, place: Place) -> Iterator[Plugin]:
    for index, written in enumerate(keys.plugins):
        try:
            yield read_plugin(folder / written)
        except InputError as error:
            raise (place / index).error(str(error), "plugins") from None


def _data_folder(keys: SuiteKeys, suite: Path | None, given: str | Path | None) -> DataFolder:
    """A shipped suite's `data_folder` holds files of the user's, so it starts from the working folder."""
    advice = f"get the files from {keys.data_source}, and name their folder with --data" * bool(
        keys.data_source
    )
    if given is not None:
        return DataFolder(Path(os.path.expanduser(given)), advice)
    start = Path() if suite is None or (keys.data_folder and is_shipped(suite)) else suite.parent
    return DataFolder(start / os.path.expanduser(keys.data_folder or ""), advice)


def _cases(keys: SuiteKeys, files: DataFolder, is_list: bool, place: Place) -> Iterator[SuiteCase]:
    solves = 0
    names: dict[str, Place] = {}
    for index, values in enumerate(keys.cases):
        own = place / index if is_list else place
        case = SuiteCase({**values, **_model_defaults(values, own, keys, files)}, own, keys, files, solves)
        solves += case.solves
        if not case.sources and case.kind.layout is not None:
            _ = next(case.instances(0))  # a misspelt `data` is better reported as an unknown key
            example = "generator: YOUR_FUNCTION" if is_model(case.problem) else "dataset: iris"
            raise case.place.error(f"{case.problem} needs `data`, such as `data: {{{example}}}`", "data")
        if case.keys.name and (first := names.setdefault(case.keys.name, case.place)) is not case.place:
            raise (case.place / "name").error(f"the case at {first} is called `{case.keys.name}` too", "name")
        yield case


def _model_defaults(
    values: Mapping[str, Any], place: Place, keys: SuiteKeys, files: DataFolder
) -> dict[str, Any]:
    """Return the `relaxation` of a case of models that names none, by a look at its first and last."""
    if str(values.get("problem")).lower() != MODEL or values.get("relaxation") is not None:
        return {}
    bare = SuiteCase(
        {key: values[key] for key in ("problem", "data", "limits") if key in values}, place, keys, files
    )
    instances = list(bare.instances(keys.seed))
    examples = filter(has_generated_model, (instances[0], instances[-1]))
    with (place / "data").blamed():
        return {"relaxation": strongest(first_relaxation(model_of(each), each) for each in examples)}


def _instances(
    cases: Sequence[SuiteCase], seed: int, folder: Path
) -> tuple[tuple[Instance, ...], tuple[str, ...]]:
    """Return them with notes on those that their `optima` leave out, since a misspelt row checks nothing."""
    instances: dict[str, Instance] = {}
    notes = []
    for case in cases:
        own: dict[str, Instance] = {}
        with (case.place / "optima").blamed():
            optima = None if case.keys.optima is None else Optima(find_optima(case.keys.optima, folder))
        for instance in case.instances(seed, optima):
            if own.setdefault(instance.name, instance) is not instance:
                raise case.place.error(f"a sweep lists a value twice, which repeats `{instance.name}`")
            if (first := instances.setdefault(instance.name, instance)) is not instance:
                raise case.place.error(
                    f"the case at {first.places['']} already has the instance `{instance.name}`; "
                    "remove one, or give one case its own `name`"
                )
        if optima and (lacking := [name for name, instance in own.items() if not instance.published]):
            notes.append(f"{optima.name}: no optimum for {listed(lacking)}")
    return tuple(instances.values()), tuple(notes)


def _resolved(name: str, keys: SuiteKeys, cases: Sequence[SuiteCase]) -> dict[str, Any]:
    """Return a suite that loads to the same instances, with its defaults written out."""
    top = keys.model_dump(mode="json", exclude={"name", "cases"}, exclude_none=True)
    return {"name": name, **top, "cases": [_resolved_case(case, top) for case in cases]}


def _resolved_case(case: SuiteCase, suite: Mapping[str, Any]) -> dict[str, Any]:
    given = case.keys.model_dump(mode="json", include={"name", "data", "preprocess"}, exclude_none=True)
    first = case.kind.parameter_model.model_validate(next(iter(case.parameters)))
    return {
        "problem": MODEL if is_model(case.problem) else case.problem,
        **{key: own[0] if isinstance(own, list) and len(own) == 1 else own for key, own in given.items()},
        **first.model_dump(mode="json", by_alias=True),
        **{key: list(values) for key, values in case.parameters.axes.items() if len(values) > 1},
        "relaxation": list(case.relaxations),
        "expect": {name: str(case.expect.get(name, ANY)) for name in case.relaxations},
        "repeats": case.keys.repeats,
        **case.keys.model_dump(include={"optima", "skip_refused"}, exclude_defaults=True),
        **({} if "solvers" in suite or case.has_reserves else {"solvers": list(case.kind.default_solvers)}),
        **case.own_settings(),
    }
