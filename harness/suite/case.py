"""One case of a suite: checked and counted first, then expanded into its instances."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from harness.data.source import Preprocess, Source
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.proof.tree import Verdict
from harness.suite.files import DataFolder, stem
from harness.suite.instance import Instance, Limits
from harness.suite.models import MODEL, is_model, problem_with
from harness.suite.naming import suffix, token
from harness.suite.optima import Optima, names_of_file
from harness.suite.place import Place
from harness.suite.schema import ANY, RESULT_COLUMNS, CaseKeys, SharedKeys, SolverKeys
from harness.suite.solvers import as_written, solver_choices
from harness.suite.sweeps import SELECTORS, Sweep, SweepPoint, checked_points, data_points, data_sweep
from harness.suite.validation import keys_of, spelled, validated

MOST_SOLVES = 1_000_000


class SuiteCase:
    """A case that follows `earlier` solves. `kind` is its problem, where that is not a registered one."""

    def __init__(
        self,
        values: Mapping[str, Any],
        place: Place,
        suite: SharedKeys,
        folder: DataFolder,
        earlier: int = 0,
        kind: type[Problem[Any]] | None = None,
    ) -> None:
        own = {key: values[key] for key in values if key in CaseKeys.model_fields}
        rest = {key: values[key] for key in values if key not in own}
        misspelt = [] if "problem" in own else get_close_matches("problem", rest, n=1)
        self.keys = keys = validated(CaseKeys, own | dict.fromkeys(misspelt), place)
        self.place, self.suite, self.folder, self.earlier = place, suite, folder, earlier
        self._matched: dict[str, str] = {}  # the files that patterns found, by their stems
        self.problem = (
            keys.problem if kind else spelled("problem", keys.problem, PROBLEMS.names(), place / "problem")
        )
        if self.problem == MODEL and keys.relaxation:
            self.problem = problem_with(keys.relaxation, place / "relaxation")
        self.kind = kind or PROBLEMS[self.problem]
        self.has_reserves = is_model(self.problem) and not (keys.solvers or suite.solvers)
        self.parameters = Sweep(rest, keys_of(self.kind.parameter_model), place)
        listed = enumerate(keys.relaxation or self.kind.default_relaxations)
        chosen = {self._rung(name, place / "relaxation" / index) for index, name in listed}
        self.relaxations = tuple(name for name in self.kind.relaxations if name in chosen)  # weakest first
        self.settings = self._settings(keys)
        self.sources, self.solves = self._sources(isinstance(values.get("data"), list))
        self.expect = self._expectations(place / "expect")

    def _rung(self, name: str, place: Place) -> str:
        return spelled("relaxation", name, self.kind.relaxations, place)

    def _settings(self, keys: SharedKeys) -> dict[str, Any]:
        """Lay `keys` over the suite's, as arguments of an Instance; `limits` merge key by key."""
        settings = {
            key: getattr(keys if key in keys.model_fields_set else self.suite, key)
            for key in SharedKeys.model_fields
        }
        limits = Limits(**self.suite.limits.model_dump() | keys.limits.model_dump(exclude_unset=True))
        solvers = (
            keys.solvers
            or self.suite.solvers
            or [SolverKeys(name=name) for name in self.kind.default_solvers]
        )
        return settings | {"limits": limits, "solvers": solver_choices(solvers, self.place / "solvers")}

    def own_settings(self) -> dict[str, Any]:
        """Return the settings that differ from the suite's, as plain values."""
        inherited = self._settings(self.suite)
        written = self.settings | {"solvers": list(map(as_written, self.settings["solvers"]))}
        return {
            key: to_jsonable_python(written[key]) for key in written if self.settings[key] != inherited[key]
        }

    def _expectations(self, place: Place) -> dict[str, Verdict]:
        written = self.keys.expect
        wanted: dict[str, Any] = dict.fromkeys(self.relaxations, self.kind.expect or ANY)
        if isinstance(written, dict):
            for key, verdict in written.items():
                if (name := self._rung(key, place / key)) not in wanted:
                    raise (place / key).error(f"`{name}` is not run; add it to `relaxation`", "expect")
                wanted[name] = verdict
        elif written is not None:
            wanted = dict.fromkeys(wanted, written)
        return {name: Verdict(verdict) for name, verdict in wanted.items() if verdict != ANY}

    def _sources(self, is_list: bool) -> tuple[list[Sweep], int]:
        """Return the sweeps over data, and the case's number of solves."""
        instances = (len(self.keys.preprocess or ()) or 1) * self.parameters.size * self.keys.repeats
        solves = len(self.relaxations) * len(self.settings["solvers"]) * self.settings["timing_repeats"]
        each, sweeps, count = instances * solves, [], 0
        self._require_room(each)
        for index, description in enumerate(self.keys.data or ()):
            place = self.place / "data" / index if is_list else self.place / "data"
            if "file" in description:
                description = description | {"file": self._files(description["file"], place / "file")}
            sources = Sweep(description, SELECTORS, place)
            self._require_room(each * (count + sources.size))
            for source in sources:
                sweeps.append(data_sweep(source, place, sweeps_untyped=is_model(self.problem)))
                count += sweeps[-1].size
                self._require_room(each * count)
        return sweeps, each * (count or 1)

    def _require_room(self, solves: int) -> None:
        if (total := min(self.earlier + solves, 10**18)) > MOST_SOLVES:
            raise self.place.error(
                f"this case brings the suite to at least {total:,} solves, and the limit is a million; "
                "shorten its sweeps or `repeats`, or split the suite"
            )

    def _files(self, written: Any, place: Place) -> list[Any]:
        """Return the case's `file` with each pattern replaced by its matches."""
        files = []
        for entry in written if isinstance(written, list) else [written]:
            if not self.folder.is_pattern(entry):
                files.append(entry)
                continue
            with place.blamed():
                matches = self.folder.matches(entry)
            for match in matches:
                if (first := self._matched.setdefault(stem(match), match)) != match:
                    cure = "remove or rename one, or narrow the pattern"
                    raise place.error(
                        f"{first} and {match} would both be the instance `{stem(match)}`; {cure}"
                    )
            files += matches
        return files

    def instances(
        self, seed: int, optima: Optima | None = None, *, real_data: bool = False
    ) -> Iterator[Instance]:
        """Yield those of one data set together. `real_data` says so of data given elsewhere."""
        name = self.keys.name
        checked = checked_points(self.kind.parameter_model, self.parameters, CaseKeys.model_fields)
        parameters = _Labels(list(checked), bool(name))
        data = _Labels(list(self._data(real_data)), bool(name), RESULT_COLUMNS.union(parameters.shown))
        swept = (*data.swept, *parameters.swept)
        head, tail = (name, "") if name else (self.problem, self._settings_suffix())
        by = "-by-" + "-".join(swept) if swept else ""
        make = partial(
            Instance,
            case=name or head + data.fixed + parameters.fixed + tail + by,
            problem=self.problem,
            relaxations=self.relaxations,
            expect=self.expect,
            swept=swept,
            skip_refused=self.keys.skip_refused,
            has_reserves=self.has_reserves,
            **self.settings,
        )
        first = True
        for prepared, of_data, shown in data.labelled:
            description = {key: value for key, value in prepared.values.items() if key != "preprocess"}
            places, shown = self._places(prepared), without_absolute_paths(shown, self.folder.path)
            file = prepared.cells.get("file", "")
            is_matched = self._matched.get(stem(file)) == file
            for repeat in range(self.keys.repeats):
                source = Source(description, Preprocess(prepared.values["preprocess"]), seed, repeat)
                for point, own, cells in parameters.labelled:
                    beside_file = data.beside_file(prepared) + parameters.beside_file(point) if file else ""
                    if is_matched:
                        title = (f"{name}-" if name else "") + stem(file) + beside_file
                    else:
                        title = head + of_data + own + tail
                    title += f"-r{repeat}" if repeat else ""
                    aliases = [alias + beside_file for alias in names_of_file(file)] if file else []
                    yield make(
                        name=title,
                        source=source,
                        parameters=point.values,
                        columns=shown | cells,
                        places=places,
                        illustrated=first,
                        published=optima.find([title, *aliases]) if optima else "",
                    )
                    first = False

    def _data(self, real_data: bool) -> Iterator[SweepPoint]:
        """Yield each description with each `preprocess`, which joins its keys."""
        points = [point for sweep in self.sources for point in data_points(sweep, self.folder)]
        for point in points or [SweepPoint({}, {}, (), self.place)]:
            is_real = real_data or "file" in point.values or "dataset" in point.values
            centered = self.kind.centers and is_real and not point.values.get("gram")
            usual = Preprocess.CENTER if centered else Preprocess.NONE
            for preprocess in self.keys.preprocess or [usual]:
                key = {"preprocess": preprocess.value}
                unusual = point.unusual if preprocess is usual else {*point.unusual, *key}
                yield SweepPoint({**point.values, **key}, {**point.cells, **key}, unusual, point.place)

    def _settings_suffix(self) -> str:
        """Return what tells an unnamed case from one that asks the same question in another way."""
        changed = self.own_settings()
        cells = {
            "relaxation": None
            if self.relaxations == self.kind.default_relaxations
            else list(self.relaxations),
            "tolerance": changed.pop("tolerance", None),
            "absolute_tolerance": changed.pop("absolute_tolerance", None),
            "settings": changed or None,
        }
        return suffix(cells, cells)

    def _places(self, data: SweepPoint) -> dict[str, str]:
        if not self.place.origin:
            return {}
        places = {"": self.place} | {key: data.place / key for key in data.values if key != "preprocess"}
        places |= {key: self.place / key for key in (*self.keys.model_fields_set, *self.parameters.axes)}
        return {key: str(place) for key, place in places.items()}


class _Labels:
    """How the points of a case's data, or of its parameters, appear in names and columns.

    `labelled` has each point with its part of a name and its columns; `fixed` is the part that all share.
    """

    def __init__(self, points: Sequence[SweepPoint], is_named: bool, taken: Collection[str] = ()) -> None:
        first = points[0]
        keys = list(dict.fromkeys(key for point in points for key in point.cells if key in point.values))
        swept = [key for key in keys if any(point.cells.get(key) != first.cells.get(key) for point in points)]
        named = [key for key in keys if key in swept or (not is_named and key in first.unusual)]
        self.shown = {
            key: f"data_{key}" if key in taken else key
            for key in keys
            if key in swept or not isinstance(first.values.get(key), list | dict)
        }
        self.swept = [self.shown[key] for key in swept]
        self._swept_beside_file = [key for key in swept if key != "file"]
        self.fixed = suffix(first.cells, [key for key in named if key not in swept])
        self.labelled = [(point, suffix(point.cells, named), self._columns(point.cells)) for point in points]

    def beside_file(self, point: SweepPoint) -> str:
        """Return what tells this point from others on the same file."""
        return suffix(point.cells, [key for key in self._swept_beside_file if key in point.values])

    def _columns(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        return {column: cells[key] for key, column in self.shown.items() if cells.get(key) is not None}


def without_absolute_paths(value: Any, folder: Path) -> Any:
    """Return keys fit to publish: an absolute path starts from `folder`, or else becomes its `token`."""
    if isinstance(value, dict):
        return {key: without_absolute_paths(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [without_absolute_paths(item, folder) for item in value]
    if not (isinstance(value, str) and os.path.isabs(value) and len(Path(value).parts) > 1):
        return value
    path, start = os.path.normpath(value), os.path.join(os.path.abspath(folder), "")
    return path.removeprefix(start) if path.startswith(start) and start != os.sep else token(value)
