"""What a problem or a solver must declare, checked as soon as a plug-in registers it."""

import inspect
import re
from typing import Any, TypeGuard

from harness.errors import InputError
from harness.plugins.returns import check_returns
from harness.problems import PROBLEMS
from harness.problems.protocol import Parameters, Problem
from harness.proof.tree import Sense
from harness.solvers.protocol import Solver
from harness.suite.schema import RESULT_COLUMNS, CaseKeys

PROBLEM_BASES = "SemidefiniteProblem, ModelledProblem or Problem"
RESERVED = frozenset({*CaseKeys.model_fields, *RESULT_COLUMNS, "seed", "rows", "cols"})


def check_problem(kind: Any) -> None:
    _check_class(kind, Problem, PROBLEM_BASES)
    if not isinstance(getattr(kind, "sense", None), Sense):
        raise TypeError(f"{kind.__name__} must set `sense` to Sense.MAXIMIZE or Sense.MINIMIZE")
    for name in ("relaxations", "default_relaxations", "default_solvers"):
        if isinstance(getattr(kind, name), str) or not getattr(kind, name):
            raise TypeError(f'`{name}` of {kind.__name__} must be a tuple of names, such as ("one",)')
    if not set(kind.default_relaxations) <= set(kind.relaxations):
        raise TypeError(f"{kind.__name__} must set `default_relaxations` to some of its `relaxations`")
    if not (inspect.isclass(kind.parameter_model) and issubclass(kind.parameter_model, Parameters)):
        raise TypeError(f"`parameter_model` of {kind.__name__} must be a subclass of Parameters")
    if taken := sorted(kind.parameter_model.model_fields.keys() & RESERVED):
        raise TypeError(
            f"{kind.__name__} has a parameter `{taken[0]}`, a name that suites or tables use; rename it"
        )


def is_problem(kind: Any) -> TypeGuard[type]:
    return inspect.isclass(kind) and issubclass(kind, Problem) and not inspect.isabstract(kind)


def adopted(kind: type) -> type[Problem[Any]]:
    """Return a checked subclass of a problem that was never registered. Its default name is its class's."""
    if not issubclass(kind, Problem):
        raise InputError(f"{kind.__name__} must be a subclass of {PROBLEM_BASES}", "problem")
    name = vars(kind).get("name", kind.__name__)
    subclass = type(kind.__name__, (kind,), {"name": name, "__module__": kind.__module__})
    if name in PROBLEMS.built_in:
        raise InputError(f"the problem name `{name}` is built in; give {kind.__name__} another", "problem")
    try:
        check_problem(subclass)
    except TypeError as error:
        raise InputError(str(error), "problem") from None
    check_returns(subclass)
    return subclass


def check_solver(kind: Any) -> None:
    _check_class(kind, Solver, "Solver")


def _check_class(kind: Any, base: type, bases: str) -> None:
    if not (inspect.isclass(kind) and issubclass(kind, base)):
        raise TypeError(f"{getattr(kind, '__name__', kind)} must be a subclass of {bases}")
    if inspect.isabstract(kind):
        missing = ", ".join(f"`{name}`" for name in sorted(vars(kind)["__abstractmethods__"]))
        raise TypeError(f"{kind.__name__} must define {missing}")
    name = getattr(kind, "name", None)
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name)):
        raise TypeError(f"{kind.__name__} must set `name` to one word")
