"""The files of an export: the program in a standard format, and what repeats the solver's call."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
from scipy import sparse

from harness.arrays import Sparse
from harness.errors import InputError
from harness.forms.approximate import Stack
from harness.forms.cones import PositiveSemidefinite, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.solvers import csdp
from harness.solvers.direct import DIRECT, Standard, limited_rows
from harness.solvers.external import External
from harness.solvers.formats.cbf import cbf_text
from harness.solvers.formats.mps import mps_text
from harness.solvers.formats.numbers import FormatError
from harness.solvers.formats.sdpa import sdpa_text
from harness.solvers.protocol import NotApplicableError, Settings, Solver
from harness.solvers.semidefinite import Vectorised

OPTIONS, DATA, SCRIPT = "options.json", "data.json", "reproduce.py"
FORMATS: dict[str, tuple[str, Callable[[VectorProgram], str]]] = {
    "sdpa": (csdp.PROBLEM, sdpa_text),
    "mps": ("problem.mps", mps_text),
    "cbf": ("problem.cbf", cbf_text),
}
NAMES = (*(name for name, _ in FORMATS.values()), OPTIONS, DATA, SCRIPT, csdp.PARAMETERS)
PYTHON = ("python", SCRIPT)
WITHOUT_A_SCRIPT = ("pdlp",)  # its options are no plain data


@dataclass(frozen=True)
class ExportFiles:
    """Texts by their files' names. `command` repeats the solve among them, if an outside solver made it."""

    texts: Mapping[str, str] = field(default_factory=dict)
    command: tuple[str, ...] = ()


def contents_of(
    form: Any, exact: VectorProgram | None, solver: Solver, settings: Settings, format: str | None
) -> ExportFiles:
    """`exact` is the form in the decimals of the user's file, if it comes from one."""
    if not isinstance(form, ConicProgram):
        raise InputError(f"{solver.name} was given a {type(form).__name__}, which no standard format holds")
    try:
        options = solver.options_for(settings)
    except ValueError:  # the user's option may be the very fault
        options = dict(settings.options)
    program, own = _vector_program(form, None), ExportFiles()
    with suppress(NotApplicableError, FormatError):
        program = _vector_program(form, solver)
        own = _reproduction(program, exact or program, solver, options)
    texts = {OPTIONS: json.dumps(options, indent=2, default=repr) + "\n", **own.texts}
    if format is not None or not any(name in texts for name, _ in FORMATS.values()):
        standard = _vector_program(form, None) if format == "sdpa" else program
        texts = _standard_file(exact or standard, format) | texts
    return ExportFiles(texts, own.command)


def _vector_program(form: ConicProgram[Any, Any], solver: Solver | None) -> VectorProgram:
    if isinstance(solver, External):
        return solver.program_for(form)
    return Vectorised(form, as_dual=True).program if isinstance(form, Semidefinite) else form


def _standard_file(program: VectorProgram, format: str | None) -> dict[str, str]:
    """Unless a format is named, it is the narrowest that holds the program as it is."""
    stack = Stack(program.terms, program.domain)
    kinds = {type(cone) for cone, _ in stack.curved}
    narrowest = "sdpa" if kinds == {PositiveSemidefinite} and not stack.fixed.any() else "mps"
    name, write = FORMATS[format or narrowest]
    try:
        return {name: write(program)}
    except FormatError as error:
        if format is None:
            return _standard_file(program, "cbf")
        raise InputError(f"{format.upper()} holds {error}; use --format cbf") from None


def _reproduction(
    program: VectorProgram, exact: VectorProgram, solver: Solver, options: dict[str, Any]
) -> ExportFiles:
    if isinstance(solver, csdp.Csdp):
        texts = {
            csdp.PROBLEM: csdp.CsdpProblem(exact).blocks.text(),
            csdp.PARAMETERS: csdp.parameter_text(options),
        }
        return ExportFiles(texts, (csdp.PROGRAM, csdp.PROBLEM))
    if not isinstance(solver, External) or solver.name in WITHOUT_A_SCRIPT:
        return ExportFiles()
    is_direct = program.hessian is None or options.get("use_quad_obj", True)
    if is_direct:
        options.pop("use_quad_obj", None)
    if is_direct and solver.name == "highs":
        return ExportFiles({FORMATS["mps"][0]: mps_text(exact), SCRIPT: _script("highs")}, PYTHON)
    script = solver.name if is_direct and solver.name in DIRECT else "cvxpy"
    if script == "cvxpy":
        data = _for_cvxpy(program, solver)
    elif script == "osqp":
        data = _with_limits(program)
    else:
        data = _with_cones(Standard.of(program, by_columns=script == "scs"))
    return ExportFiles({DATA: json.dumps(data) + "\n", SCRIPT: _script(script)}, PYTHON)


def _script(name: str) -> str:
    return (files("harness.export") / "scripts" / f"with_{name}.py").read_text("utf-8")


def _objective(program: VectorProgram) -> dict[str, Any]:
    size = program.domain.size
    square = sparse.csc_array((size, size)) if program.hessian is None else sparse.triu(program.hessian.mid)
    return {"P": _compressed(square), "q": (0.0 - program.cost.mid).tolist()}


def _compressed(matrix: Sparse) -> dict[str, Any]:
    columns = sparse.csc_array(matrix)
    return {
        name: np.asarray(getattr(columns, name)).tolist() for name in ("shape", "data", "indices", "indptr")
    }


def _with_cones(form: Standard) -> dict[str, Any]:
    rows = {"A": _compressed(form.matrix), "b": form.rhs.tolist(), "cones": form.cone_sizes()}
    return _objective(form.program) | rows


def _with_limits(program: VectorProgram) -> dict[str, Any]:
    stack = Stack(program.terms, program.domain)
    limited, lower, upper = limited_rows(stack)
    rows = {"A": _compressed(stack.matrix[limited]), "l": lower.tolist(), "u": upper.tolist()}
    return _objective(program) | rows


def _for_cvxpy(program: VectorProgram, solver: External) -> dict[str, Any]:
    from harness.solvers.vector import form_and_bounds

    form, bounds = form_and_bounds(program, solver.quirks)
    call = {"solver": solver.name.upper(), **({"nlp": True} if solver.quirks.nonlinear else {})}
    return _with_cones(form) | {"bounds": bounds and np.array(bounds).tolist(), "call": call}
