"""All that a plug-in imports. docs/plugins.md builds one step by step."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.catalog import FORMATS, GENERATORS
from harness.data.dataset import Dataset, Layout
from harness.data.description import Generated, Stored, with_keywords
from harness.data.graphs import as_graph
from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum
from harness.forms.terms import (
    EqualDiagonal,
    Equalities,
    FixedVector,
    Inequalities,
    L1Ball,
    L1Penalty,
    Nonnegative,
)
from harness.plugins.declarations import check_problem, check_solver
from harness.plugins.loading import blaming, marked
from harness.plugins.returns import check_returns
from harness.problems import PROBLEMS
from harness.problems.modelled import ModelledProblem
from harness.problems.protocol import Parameters, Problem
from harness.problems.semidefinite.problem import SemidefiniteProblem
from harness.problems.session import Session
from harness.problems.statement import shaped
from harness.proof.evidence import Role, Route
from harness.proof.tree import Kind, Sense, Verdict
from harness.solvers import SOLVERS
from harness.solvers.protocol import NotApplicableError, Settings, Solver

__all__ = [
    "Array", "Arrays", "Ball", "Claim", "Dataset", "EqualDiagonal", "Equalities", "FixedVector",
    "Inequalities", "InputError", "Kind", "L1Ball", "L1Penalty", "Layout", "ModelledProblem", "Nonnegative",
    "NotApplicableError", "Parameters", "Problem", "Role", "Route", "Semidefinite", "SemidefiniteProblem",
    "Sense", "Session", "Settings", "Solution", "Solver", "Spectrum", "UnprovedError", "Verdict", "as_graph",
    "register_format", "register_generator", "register_problem", "register_solver", "require", "shaped",
]  # fmt: skip

ProblemClass = TypeVar("ProblemClass", bound=type[Problem[Any]])
SolverClass = TypeVar("SolverClass", bound=type[Solver])
Function = TypeVar("Function", bound=Callable[..., Any])


def register_problem(kind: ProblemClass) -> ProblemClass:
    """Add a problem under its `name`."""
    check_problem(kind)
    check_returns(kind)
    return marked(kind, PROBLEMS, kind.name, kind)


def register_solver(kind: SolverClass) -> SolverClass:
    """Add a solver under its `name`. The class is called with no arguments."""
    check_solver(kind)
    check_returns(kind)
    return marked(kind, SOLVERS, kind.name, kind())


def register_generator(function: Function) -> Function:
    """Add `function(rng, *, keys...)` under its own name. Its keywords become keys of `data`."""
    with_keywords(Generated, function)
    return marked(function, GENERATORS, function.__name__, blaming(function))


def register_format(name: str) -> Callable[[Function], Function]:
    """Add `function(path, *, keys...)` as the reader for `format: NAME` and for files that end in .NAME."""
    if not isinstance(name, str):
        raise TypeError('give the format a name, as in @register_format("gset")')

    def register(function: Function) -> Function:
        with_keywords(Stored, function)
        return marked(function, FORMATS, name, blaming(function))

    return register


def require(holds: object, reason: str) -> None:
    """Refuse a point in `objective` unless `holds`. The message points to the caller's line."""
    if not holds:
        caller = sys._getframe(1)  # a search for counterexamples is refused hundreds of times
        raise UnprovedError(f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}: {reason}")
