"""What a problem or a solver must declare, checked as soon as a plug-in registers it."""

import inspect
import re
from typing import Any

from harness.problems.protocol import Parameters, Problem
from harness.proof.evidence import Sense
from harness.solvers.protocol import Solver
from harness.suite.schema import RESULT_COLUMNS, CaseKeys

RESERVED = frozenset({*CaseKeys.model_fields, *RESULT_COLUMNS, "seed", "rows", "cols"})


def check_problem(kind: Any) -> None:
    _check_class(kind, Problem, "SemidefiniteProblem, ModelledProblem or Problem")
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
