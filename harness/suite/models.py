"""Instances that come from a function which returns a `cvxpy.Problem`.

Users write `problem: model` for all of them. The relaxations say how a model is read: as a convex program
for `dual`, and as a polynomial problem for any other. A function may also return the pair of a problem and
its `lift`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from harness.data.dataset import Dataset
from harness.data.loading import generate_model, is_cvxpy_problem, load
from harness.data.memory import memory_limit
from harness.errors import InputError
from harness.problems import PROBLEMS
from harness.suite.instance import Instance
from harness.suite.place import Place
from harness.suite.validation import spelled

MODEL, POLYNOMIAL = "model", "polynomial"


class Model(NamedTuple):
    problem: Any
    lift: Any = None


def is_model(problem: str) -> bool:
    return problem in (MODEL, POLYNOMIAL)


def problem_with(relaxations: Sequence[str], place: Place) -> str:
    """Return the problem that `model` stands for in a case with these relaxations."""
    owners = _owners()
    rungs = [
        spelled("relaxation", rung, list(owners), place / index) for index, rung in enumerate(relaxations)
    ]
    if len({owners[rung] for rung in rungs}) > 1:
        raise place.error(
            "`dual` is for convex models, and goes with no other relaxation; list it alone", "relaxation"
        )
    return owners[rungs[0]]


def first_relaxation(model: Model, instance: Instance) -> str:
    """Return `dual` for a convex model; else `lift`, or the hierarchy's lowest rung that has its degree."""
    from harness.cvx import capture_any
    from harness.polynomial.problem import problem_of
    from harness.polynomial.rungs import LIFT, lowest_rung, misfit
    from harness.proof.floating import FloatBall

    with memory_limit(instance.limits.memory_mb):
        name, captured = capture_any(*model)
    if name == MODEL:
        return PROBLEMS[MODEL].relaxations[0]
    problem = problem_of(captured.data, FloatBall)
    return (lowest_rung(problem) if misfit(LIFT, problem) else LIFT).name


def strongest(relaxations: Iterable[str]) -> str:
    """A convex model can be read as a polynomial one, so `dual` gives way to any other."""
    ladder = list(_owners())
    return max(relaxations, key=ladder.index, default=ladder[0])


def _owners() -> dict[str, str]:
    return {rung: name for name in (MODEL, POLYNOMIAL) for rung in PROBLEMS[name].relaxations}


def require_model(returned: Any, function: str) -> Model:
    model = Model(*returned) if isinstance(returned, tuple) and len(returned) == 2 else Model(returned)
    if not is_cvxpy_problem(model.problem):
        kind = "nothing" if returned is None else f"a value of type {type(returned).__name__}"
        raise InputError(f"`{function}` returned {kind}; it must return a cvxpy.Problem", "data")
    return model


def as_data(model: Model, instance: Instance) -> Dataset:
    """Return the model as plain data, in the form that the instance's problem takes."""
    from harness.cvx import NotConvexError, capture, capture_polynomial
    from harness.cvx.formulas import with_formulas

    is_named = "lift" in instance.relaxations and instance.relaxations != PROBLEMS[POLYNOMIAL].relaxations
    if is_named and model.lift is None:
        raise InputError(
            "`lift` needs expressions; end the function with `return problem, [...]`", "relaxation"
        )
    try:
        with memory_limit(instance.limits.memory_mb):
            captured = capture(model.problem) if instance.problem == MODEL else capture_polynomial(*model)
    except NotConvexError as error:
        cure = "If the model is polynomial, name a `relaxation` such as `shor`"
        raise InputError(f"{error}. {cure}", "data") from None
    return with_formulas(captured, model.problem)


def model_of(instance: Instance) -> Model:
    """Call the instance's generator."""
    return require_model(generate_model(instance.source), instance.source.description["generator"])


def has_generated_model(instance: Instance) -> bool:
    return is_model(instance.problem) and "generator" in instance.source.description


def data_of(instance: Instance) -> Dataset:
    """Generate or read the data of any instance."""
    if not has_generated_model(instance):
        layout = PROBLEMS[instance.problem].layout
        return load(instance.source, layout=layout, memory_mb=instance.limits.memory_mb)
    try:
        return as_data(model_of(instance), instance)
    except InputError as error:
        raise InputError(f"{instance.name}: {error}", error.key or "data") from error
