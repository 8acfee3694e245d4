"""Calling a solver through CVXPY's interface to it, with no state from earlier solves.

Each step is made apart, so that only the solver's own call is timed, and so that a point at a limit or a
ray, which CVXPY would drop, is kept.
"""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

from harness.forms.solution import INFEASIBLE, UNBOUNDED, Claim
from harness.solvers.direct import SCS_INTERRUPTED
from harness.solvers.protocol import NotApplicableError, Settings, Stopwatch
from harness.solvers.quirks import Quirks

CVXOPT_ITERATIONS = 100  # its default limit


@dataclass(frozen=True)
class CvxpyAnswer:
    """Values go by the ids of variables and constraints. With a claim of no optimum, they are a ray."""

    claim: Claim
    value: float | None
    primal: dict[int, Any]
    dual: dict[int, Any]
    iterations: int | None
    seconds: float


def default_quirks(name: str) -> Quirks | None:
    """Return what CVXPY itself says of a solver; None if it has none of this name."""
    solver = {**SOLVER_MAP_QP, **SOLVER_MAP_CONIC}.get(name.upper()) if name.islower() else None
    if solver is None:
        return None
    return Quirks(name, (solver.REQUIRED_MODULES or (name,))[-1].partition(".")[0])


def answer(problem: cp.Problem, quirks: Quirks, settings: Settings) -> CvxpyAnswer:
    if quirks.nonlinear:
        return _nonlinear_answer(problem, quirks, settings)
    options, compiling = quirks.options(settings), Stopwatch()
    try:
        with compiling:
            data, chain, inverse = problem.get_problem_data(quirks.name.upper(), solver_opts=options)
    except cp.SolverError as error:
        raise NotApplicableError(f"{quirks.name} does not take this kind of program") from error
    options = quirks.options(replace(settings, seconds=settings.seconds - compiling.seconds))
    options.pop("use_quad_obj", None)
    interface = SPECIAL.get(quirks.name, Interface)(chain, inverse)
    raw = interface.call(data, options.pop("verbose", False), options)
    result = chain.invert(raw, inverse)
    if result.status == cp.SOLVER_ERROR:
        raise cp.SolverError(f"{quirks.name} gave up, and returned no point")
    said = interface.claim_of(result)
    claim = quirks.claims.get(said, said)
    values = (claim in (*INFEASIBLE, *UNBOUNDED) and interface.read_as_optimal(raw)) or result
    return CvxpyAnswer(
        claim,
        result.opt_val,
        values.primal_vars or {},
        (quirks.has_multipliers and values.dual_vars) or {},
        _count(result.attr.get(cp.settings.NUM_ITERS)),
        _seconds(quirks, result.attr, interface.seconds),
    )


def _nonlinear_answer(problem: cp.Problem, quirks: Quirks, settings: Settings) -> CvxpyAnswer:
    options, watch = {"verbose": False, **quirks.options(settings)}, Stopwatch()
    with watch:
        problem.solve(solver=quirks.name.upper(), nlp=True, **options)
    return CvxpyAnswer(
        Claim(problem.status),
        problem.value,
        {variable.id: variable.value for variable in problem.variables()},
        {constraint.id: constraint.dual_value for constraint in problem.constraints},
        _count(problem.solver_stats.num_iters),
        _seconds(quirks, problem.solution.attr, watch.seconds),
    )


def _count(iterations: Any) -> int | None:
    return None if iterations is None else int(iterations)


def _seconds(quirks: Quirks, statistics: dict[str, Any], measured: float) -> float:
    """Some interfaces build the solver's model in Python within the call, so its own time is the fairer."""
    reported = sum(statistics.get(name) or 0.0 for name in (cp.settings.SOLVE_TIME, cp.settings.SETUP_TIME))
    return float(reported) if quirks.reports_time and 0 < reported < measured else measured


class Interface:
    """One solve by the chain of reductions that ends in a solver."""

    def __init__(self, chain: Any, inverse: Any) -> None:
        self.chain, self.inverse = chain, inverse
        self.solver = copy(chain.solver)  # CVXPY shares its own between all problems
        self.seconds = 0.0

    def call(self, data: dict[str, Any], verbose: bool, options: dict[str, Any]) -> Any:
        watch = Stopwatch()
        with watch:
            raw = self.solver.solve_via_data(data, False, verbose, options, {})
        self.seconds += watch.seconds
        if isinstance(raw, dict) and raw.get("info", {}).get("status_val") == SCS_INTERRUPTED:
            raise KeyboardInterrupt
        return raw

    def claim_of(self, result: Any) -> Claim:
        return Claim(result.status)

    def read_as_optimal(self, raw: Any) -> Any:
        """Read the vectors as if they were optimal: most solvers leave a ray in them. None if that fails."""
        chain = copy(self.chain)
        chain.reductions = [*chain.reductions[:-1], self.solver]
        self.solver.STATUS_MAP = dict.fromkeys(getattr(self.solver, "STATUS_MAP", ()), cp.OPTIMAL)
        with suppress(Exception):
            return chain.invert(self.as_optimal(raw), self.inverse)
        return None

    def as_optimal(self, raw: Any) -> Any:
        return raw


class CvxoptInterface(Interface):
    def call(self, data: dict[str, Any], verbose: bool, options: dict[str, Any]) -> Any:
        """`unknown` comes with the last iterate. The search for dependent rows is CVXPY's, so not timed."""
        remove, removing = self.solver.remove_redundant_rows, Stopwatch()

        def remove_off_the_clock(data: dict[str, Any]) -> Any:
            with removing:
                return remove(data)

        self.solver.remove_redundant_rows = remove_off_the_clock
        self.solver.STATUS_MAP = {**self.solver.STATUS_MAP, "unknown": cp.USER_LIMIT}
        raw = super().call(data, verbose, options)
        self.seconds -= removing.seconds
        self._data, self._limit = data, options.get("maxiters", CVXOPT_ITERATIONS)
        return raw

    def claim_of(self, result: Any) -> Claim:
        """It says `unknown` for a singular system too."""
        has_stalled = result.status == cp.USER_LIMIT and result.attr[cp.settings.NUM_ITERS] < self._limit
        return Claim.GAVE_UP if has_stalled else Claim(result.status)

    def as_optimal(self, raw: Any) -> Any:
        data, names = self._data, cp.settings
        x, y, z = (raw[names.EXTRA_STATS][name] for name in "xyz")
        if z is None:
            rows = (0 if data[name] is None else len(data[name]) for name in (names.B, names.H))
            y, z = map(np.zeros, rows)
        elif "Q" in data:  # dependent rows were removed
            kept = data["P_leq"].size[1]
            y, z = data["Q"] * y, [*(data["P_leq"] * z[:kept]), *z[kept:]]
        vectors = np.zeros(len(data[names.C])) if x is None else x, y, z
        found = zip((names.PRIMAL, names.EQ_DUAL, names.INEQ_DUAL), map(np.ravel, vectors), strict=True)
        return {names.STATUS: cp.OPTIMAL, names.VALUE: 0.0, **dict(found)}


class MosekInterface(Interface):
    def call(self, data: dict[str, Any], verbose: bool, options: dict[str, Any]) -> Any:
        """Without `accept_unknown`, CVXPY drops the point at which MOSEK was stopped."""
        raw = super().call(data, verbose, {"accept_unknown": True, **options})
        return {**raw, "task": _KeptTask(raw["task"])} if "task" in raw else raw

    def as_optimal(self, raw: Any) -> Any:
        import mosek

        raw["task"].getprosta = lambda _: mosek.prosta.prim_and_dual_feas
        raw["task"].getsolsta = lambda _: mosek.solsta.optimal
        return raw


class _KeptTask:
    """MOSEK's task, which CVXPY would free as soon as it had read it once."""

    def __init__(self, task: Any) -> None:
        self._task = task

    def __getattr__(self, name: str) -> Any:
        return getattr(self._task, name)

    def __exit__(self, *_: object) -> None:
        pass


class PdlpInterface(Interface):
    def call(self, data: dict[str, Any], verbose: bool, options: dict[str, Any]) -> Any:
        """Its options are a protocol buffer, whose fields are given here by their dotted paths."""
        from ortools.pdlp.solvers_pb2 import PrimalDualHybridGradientParams

        parameters = PrimalDualHybridGradientParams()
        for path, value in options["parameters_proto"].items():
            *parents, name = path.split(".")
            setattr(reduce(getattr, parents, parameters), name, value)
        return super().call(data, verbose, {"parameters_proto": parameters})


SPECIAL: dict[str, type[Interface]] = {
    "cvxopt": CvxoptInterface,
    "mosek": MosekInterface,
    "pdlp": PdlpInterface,
}
