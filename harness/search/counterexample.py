"""From a trial with a gap to a small suite that proves it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.description import PATH_KEYS
from harness.data.replay import KEY
from harness.engine.driver import Trial
from harness.errors import InputError
from harness.problems import PROBLEMS
from harness.proof.tree import Verdict
from harness.search.candidate import MOST_INLINE_ENTRIES, Candidate
from harness.search.model_candidate import ModelCandidate
from harness.search.shrinking import Shrinker
from harness.suite import syntax
from harness.suite.instance import Instance, Plugin, SolverChoice
from harness.suite.loading import single_instance
from harness.suite.models import MODEL, data_of, has_generated_model

FILENAME = "counterexample.yaml"
HEADER = "# Written by `tightness search`. Run it to prove the gap again.\n"

Solve = Callable[[Instance], Trial]


def shrunk(found: Trial, gap: Mapping[str, Any], solve: Solve, seconds: float) -> Instance:
    """Return the smallest instance reached whose gap is proved as well as in the row `gap`.

    An instance that no inline matrix reproduces, such as an LP with its costs, comes back as it is.
    """
    instance = found.instance
    known: dict[bytes, float] = {}

    def gap_of(candidate: Candidate | ModelCandidate) -> float:
        written = candidate.written_into(instance)
        key = sha256(repr((written.source, written.parameters)).encode()).digest()  # a text can be 600 kB
        if key not in known:
            known[key] = _proved_gap(written, gap, solve)
        return known[key]

    rng = np.random.default_rng(instance.source.seed)
    if has_generated_model(instance):
        return Shrinker(ModelCandidate(instance.source), gap_of, rng, seconds).shrink().written_into(instance)
    data = data_of(instance)
    if not 0 < data.rows * data.cols <= MOST_INLINE_ENTRIES:
        return instance
    start = Candidate.of(data, chosen_parameters(instance))
    if not gap_of(start):
        return instance
    return Shrinker(start, gap_of, rng, seconds).shrink().written_into(instance)


def as_case(instance: Instance, relaxation: str, solve: Solve) -> tuple[dict[str, Any], Trial]:
    """Return the case that states the gap, and its trial. Other rungs stay only if the proof needs them."""
    for rungs in dict.fromkeys([(relaxation,), instance.relaxations]):
        case = _case(instance, rungs, relaxation)
        keys = {key: case[key] for key in case if key != "problem"} | {"seed": instance.source.seed}
        trial = solve(single_instance(instance.problem, keys, real_data=False))
        if trial.row(Verdict.GAP, relaxation=relaxation):
            break
    return case, trial


def suite_text(case: Mapping[str, Any], seed: int, plugins: tuple[Plugin, ...], folder: Path) -> str:
    def from_folder(path: str) -> str:
        return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()

    paths = [from_folder(plugin.path) for plugin in plugins]
    if "data" in case:
        data = case["data"]
        files = [key for key in PATH_KEYS if isinstance(data.get(key), str) and os.path.isabs(data[key])]
        case = {**case, "data": data | {key: from_folder(data[key]) for key in files}}
    keys = {"seed": seed if "generator" in case.get("data", ()) else 0, "plugins": paths, "cases": [case]}
    return HEADER + syntax.dump({key: value for key, value in keys.items() if value})


def chosen_parameters(instance: Instance) -> dict[str, Any]:
    """Return the parameters that are not at their defaults."""
    parameters = PROBLEMS[instance.problem].parameter_model.model_validate(instance.parameters)
    return parameters.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def _proved_gap(instance: Instance, gap: Mapping[str, Any], solve: Solve) -> float:
    try:
        row = solve(instance).row(Verdict.GAP, relaxation=gap["relaxation"])
    except InputError:  # too few rows for k, a graph with no edge: no instance at all
        return 0.0
    return float(row["gap_at_least"]) if row and row["proof"] in ("rigorous", gap["proof"]) else 0.0


def _case(instance: Instance, rungs: tuple[str, ...], relaxation: str) -> dict[str, Any]:
    source = instance.source
    data = {"data": _data(instance)} if source.description else {}
    solvers = {} if instance.has_reserves else {"solvers": [_solver(choice) for choice in instance.solvers]}
    return {
        "name": "counterexample",
        "problem": MODEL if has_generated_model(instance) else instance.problem,
        **data,
        "preprocess": source.preprocess.value,
        **chosen_parameters(instance),
        "relaxation": list(rungs),
        "expect": "gap" if len(rungs) == 1 else {relaxation: "gap"},
        **solvers,
        "tolerance": instance.tolerance,
        **({"absolute_tolerance": instance.absolute_tolerance} if instance.absolute_tolerance else {}),
        "limits": asdict(instance.limits),
    }


def _data(instance: Instance) -> dict[str, Any]:
    """For a model, a list would be a sweep, so it is written as a sweep of that one value."""
    keys = dict(instance.source.description)
    lists = [
        key for key in keys if key != KEY and isinstance(keys[key], list) and has_generated_model(instance)
    ]
    return keys | {key: [keys[key]] for key in lists}


def _solver(choice: SolverChoice) -> Any:
    usual = asdict(SolverChoice(choice.name, choice.name))
    own = {key: value for key, value in asdict(choice).items() if value != usual[key]}
    return {"name": choice.name, **own} if own else choice.name
