"""From the arguments of `study` to a suite, which is run as any other."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import InputError
from harness.execution.progress import displayed
from harness.plugins.loading import activate, is_loading, read_plugin
from harness.report.results import ReportedResults
from harness.running.run import run
from harness.studying.grid import ParameterGrid, grid_of, name_of
from harness.suite.case import MOST_SOLVES, without_absolute_paths
from harness.suite.instance import Instance, Suite
from harness.suite.loading import single_instance
from harness.suite.models import MODEL, as_data, first_relaxation, strongest
from harness.suite.naming import token
from harness.suite.place import Place, plain
from harness.suite.schema import RESULT_COLUMNS, CaseKeys, LimitKeys, SharedKeys, SuiteKeys
from harness.suite.validation import validated

T = TypeVar("T")
QUIET_SECONDS = 2.0  # a shorter study shows no progress
RUN_KEYS = ("out", "jobs", "fresh", "report", "cluster")
SUITE_KEYS = ("name", "seed", "fail_on", "plugins")
CASE_KEYS = ("relaxation", "expect", *SharedKeys.model_fields)
OWN_KEYS = (*RUN_KEYS, *SUITE_KEYS, *CASE_KEYS, *LimitKeys.model_fields, "repeats")
TAKEN_COLUMNS = RESULT_COLUMNS | {"rows", "cols", "preprocess"}


def study(function: Callable[..., Any], /, **keys: Any) -> ReportedResults:
    """Judge the relaxations of `function(rng, **parameters)`, a `cvxpy.Problem`, over a grid of parameters.

    The same call resumes a study that was interrupted, and solves again only the models that have changed.

    Args:
        function: Draws one instance. It may also return the problem and a list of expressions, for `lift`.
        **keys: The function's parameters, where a list, a range or a vector is a sweep; and those below.

    Keyword Args:
        repeats: The draws at each point, each with `rng = np.random.default_rng([seed, repeat])`.
        relaxation: One rung or several; by default `shor`, a `moment-N` for a higher degree, or `dual` if
            the model is convex.
        out, jobs, cluster, fresh, report: As for `run`. The folder is results/NAME unless `out` is given.
        name, seed, solvers, tolerance, absolute_tolerance, seconds, memory_mb, expect: As in a suite.

    Returns:
        A `ReportedResults`, with the tables, `figure("tightness")` and `transitions`.
    """
    if is_loading():
        raise InputError('this file is run as a plug-in; put its `study` under `if __name__ == "__main__":`')
    grid = grid_of(function, keys, OWN_KEYS)
    given = {key: value for key, value in keys.items() if key in OWN_KEYS and value is not None}
    with displayed(QUIET_SECONDS) as progress:
        progress.begin("loading")
        return run(_suite(grid, given), progress=progress, **_chosen(given, RUN_KEYS))


def _suite(grid: ParameterGrid, keys: Mapping[str, Any]) -> Suite:
    top = {"name": name_of(grid.function), **_chosen(keys, SUITE_KEYS), "cases": {}}
    suite = validated(SuiteKeys, plain(top, Place()), Place())
    repeats = validated(
        CaseKeys, plain({"problem": MODEL, **_chosen(keys, ("repeats",))}, Place()), Place()
    ).repeats
    plugins = tuple(map(read_plugin, suite.plugins))
    activate(plugins)
    template = _template(grid, keys, suite)
    solves = grid.size * repeats * len(template.relaxations) * len(template.solvers) * template.timing_repeats
    if solves > MOST_SOLVES:
        raise InputError(
            f"this study has {solves:,} solves, and the limit is a million; shorten its sweeps or `repeats`"
        )
    instances = tuple(_instances(grid, template, repeats))
    return Suite(
        template.case, instances, frozenset(suite.fail_on), plugins, make_data=partial(_read, grid, as_data)
    )


def _template(grid: ParameterGrid, keys: Mapping[str, Any], suite: SuiteKeys) -> Instance:
    """Return an instance with all that the study's instances share."""
    case = {"name": suite.name, "seed": suite.seed, **_chosen(keys, CASE_KEYS)}
    if (limits := _chosen(keys, LimitKeys.model_fields)) and isinstance(
        case.setdefault("limits", {}), Mapping
    ):
        case["limits"] = {**case["limits"], **limits}
    if "relaxation" not in case:
        bare = single_instance(MODEL, _chosen(case, ("seed", "limits")), real_data=False)
        corners = (replace(bare, source=replace(bare.source, description=point)) for point in grid.corners())
        case["relaxation"] = strongest(_read(grid, first_relaxation, corner) for corner in corners)
    return single_instance(MODEL, case, real_data=False)


def _instances(grid: ParameterGrid, template: Instance, repeats: int) -> Iterator[Instance]:
    """They are named as in a suite, by the case and the swept parameters."""
    columns = {name: f"data_{name}" if name in TAKEN_COLUMNS else name for name in grid.axes}
    swept = [name for name, values in grid.axes.items() if len(values) > 1]
    template = replace(template, swept=tuple(columns[name] for name in swept))
    for point in grid.points():
        title = template.case + "".join(f"-{name}={token(point[name])}" for name in swept)
        cells = without_absolute_paths({columns[name]: label for name, label in point.items()}, Path())
        cells["seed"] = template.source.seed
        for repeat in range(repeats):
            name = f"{title}-r{repeat}" if repeat else title
            source = replace(template.source, description=point, repeat=repeat)
            yield replace(template, name=name, source=source, columns=cells, places={"": grid.call(source)})
            template = replace(template, illustrated=False)


def _read(grid: ParameterGrid, read: Callable[[Any, Instance], T], instance: Instance) -> T:
    """Build an instance's model and read it. An error names the call, and keeps the function's traceback."""
    try:
        return read(grid.model(instance.source), instance)
    except InputError as error:
        raise InputError(f"{grid.call(instance.source)}: {error}") from error.__cause__


def _chosen(keys: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: keys[name] for name in names if name in keys}
