"""One case of a suite: checked and counted, but not yet expanded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any

from harness.errors import InputError
from harness.problems import PROBLEMS
from harness.problems.protocol import Problem
from harness.proof.evidence import Verdict
from harness.solvers import SOLVERS
from harness.suite.document import Place
from harness.suite.instance import Limits, SolverChoice
from harness.suite.schema import ANY, CaseKeys, SharedKeys, SolverKeys
from harness.suite.sweeps import Grid
from harness.suite.validation import keys_of, spelled, validated
from harness.suite.variants import SELECTORS, Sweep, data_sweeps

MOST_SOLVES = 1_000_000


@dataclass(frozen=True)
class Settings:
    """How a case is solved, once the suite's keys and the defaults are filled in."""

    solvers: tuple[SolverChoice, ...]
    tolerance: float
    absolute_tolerance: float
    limits: Limits
    threads: int
    timing_repeats: int


@dataclass(frozen=True)
class Case:
    """`inherited` is what `settings` would be if the case set none. `sources` is empty without `data`."""

    keys: CaseKeys
    problem: str
    relaxations: tuple[str, ...]
    expect: Mapping[str, Verdict]
    settings: Settings
    inherited: Settings
    parameters: Sweep
    sources: Sequence[Sweep]
    solves: int
    place: Place

    @property
    def kind(self) -> type[Problem[Any]]:
        return PROBLEMS[self.problem]

    def own_settings(self) -> dict[str, Any]:
        """Return the settings that differ from the suite's, as plain values."""
        changed = [key for key, value in vars(self.settings).items() if value != vars(self.inherited)[key]]
        own = asdict(self.settings) if changed else {}
        return {key: own[key] for key in changed}


def read_case(values: Mapping[str, Any], place: Place, suite: SharedKeys, room: int = MOST_SOLVES) -> Case:
    """Check a case's keys, and refuse it if it has more than `room` solves."""
    own = {key: values[key] for key in values if key in CaseKeys.model_fields}
    rest = {key: values[key] for key in values if key not in own}
    misspelt = [] if "problem" in own else get_close_matches("problem", rest, n=1)
    keys = validated(CaseKeys, own | dict.fromkeys(misspelt), place)
    problem = spelled("problem", keys.problem, PROBLEMS.names(), place / "problem")
    kind = PROBLEMS[problem]
    model = kind.parameter_model
    parameters = Sweep(model, Grid.spanned(rest, keys_of(model), place), place)
    relaxations = _relaxations(keys, kind, place / "relaxation")
    inherited = _settings(kind, [suite], Place())
    settings = _settings(kind, [suite, keys], place)
    instances = (len(keys.preprocess or ()) or 1) * parameters.grid.size * keys.repeats
    each = instances * len(relaxations) * len(settings.solvers) * settings.timing_repeats
    sources, solves = _sources(keys, isinstance(values.get("data"), list), place, each, room)
    expect = _expect(keys, kind, relaxations, place / "expect")
    return Case(keys, problem, relaxations, expect, settings, inherited, parameters, sources, solves, place)


def solver_choices(listed: Sequence[SolverKeys], place: Place) -> tuple[SolverChoice, ...]:
    choices: dict[str, SolverChoice] = {}
    for index, keys in enumerate(listed):
        name = spelled("solver", keys.name, SOLVERS.names(), place / index / "name")
        label = keys.label or name
        if label in choices:
            raise (place / index).error(f"`{label}` is listed twice; give each its own `label`", "solvers")
        choices[label] = SolverChoice(name, label, keys.accuracy, keys.options, keys.required)
    return tuple(choices.values())


def _settings(kind: type[Problem[Any]], layers: Sequence[SharedKeys], place: Place) -> Settings:
    """Lay each layer's keys over the last; `limits` merge key by key."""
    given: dict[str, Any] = {}
    limits: dict[str, float] = {}
    for layer in layers:
        given |= {key: value for key, value in layer if key in layer.model_fields_set and value is not None}
        limits |= layer.limits.model_dump(exclude_unset=True)
    keys = layers[0].model_copy(update=given)
    solvers = keys.solvers or [SolverKeys(name=name) for name in kind.default_solvers]
    choices = solver_choices(solvers, place / "solvers")
    return Settings(
        choices, keys.tolerance, keys.absolute_tolerance, Limits(**limits), keys.threads, keys.timing_repeats
    )


def _relaxations(keys: CaseKeys, kind: type[Problem[Any]], place: Place) -> tuple[str, ...]:
    """Return the rungs, weakest first."""
    listed = enumerate(keys.relaxation or kind.default_relaxations)
    chosen = {spelled("relaxation", name, kind.relaxations, place / index) for index, name in listed}
    return tuple(name for name in kind.relaxations if name in chosen)


def _expect(
    keys: CaseKeys, kind: type[Problem[Any]], relaxations: tuple[str, ...], place: Place
) -> dict[str, Verdict]:
    wanted: dict[str, Any] = dict.fromkeys(relaxations, kind.expect or ANY)
    if isinstance(keys.expect, dict):
        for written, verdict in keys.expect.items():
            name = spelled("relaxation", written, kind.relaxations, place / written)
            if name not in relaxations:
                raise (place / written).error(f"`{name}` is not run; add it to `relaxation`", "expect")
            wanted[name] = verdict
    elif keys.expect is not None:
        wanted = dict.fromkeys(relaxations, keys.expect)
    return {name: Verdict(verdict) for name, verdict in wanted.items() if verdict != ANY}


def _sources(keys: CaseKeys, listed: bool, place: Place, each: int, room: int) -> tuple[list[Sweep], int]:
    """Return the sweeps over data and the case's number of solves, at `each` for one data set."""
    if each > room:
        raise _too_many(each, room, place)
    sweeps: list[Sweep] = []
    solves = 0
    for description, where in _descriptions(keys, listed, place / "data"):
        sources = Grid.spanned(description, SELECTORS, where)
        if solves + each * sources.size > room:
            raise _too_many(solves + each * sources.size, room, place)
        for sweep in data_sweeps(sources, where):
            sweeps.append(sweep)
            solves += each * sweep.grid.size
            if solves > room:
                raise _too_many(solves, room, place)
    return sweeps, solves or each


def _descriptions(keys: CaseKeys, listed: bool, place: Place) -> Iterator[tuple[dict[str, Any], Place]]:
    for index, description in enumerate(keys.data or ()):
        yield description, place / index if listed else place


def _too_many(solves: int, room: int, place: Place) -> InputError:
    total = min(MOST_SOLVES - room + solves, 10**18)
    return place.error(
        f"this case brings the suite to at least {total:,} solves, and the limit is a million; "
        "shorten its sweeps or `repeats`, or split the suite"
    )
