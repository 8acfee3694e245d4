"""The harness's own solver. It chooses its method by the program's structure."""

import time
from importlib import import_module
from typing import Any

import numpy as np

from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.proof.definite import magnitude_of, root_of_scale
from harness.proof.floating import FloatBall
from harness.solvers import chebyshev, folding, general
from harness.solvers.protocol import NotApplicableError, Settings, Solver
from harness.solvers.purification import ProductBudget, purify


class Native(Solver):
    name = "native"

    def version(self) -> str:
        return f"numpy {np.__version__}"

    def warm_up(self) -> None:
        for module in general.IMPORTS:
            import_module(module)
        self.solve(Semidefinite(FloatBall.exact(np.diag([2.0, 1.0])), 1), Settings())

    def warm_up_for(self, *, semidefinite: bool) -> None:
        if semidefinite:
            self.warm_up()
        else:
            from harness.solvers.direct import least_program

            self.solve(least_program(), Settings())

    def solve(self, form: Any, settings: Settings, start: Solution | None = None) -> Solution:
        if not isinstance(form, ConicProgram):
            raise NotApplicableError("native takes conic programs only")
        if not isinstance(form, Semidefinite):
            from harness.solvers import interior

            return interior.solve(form, settings)
        if not form.terms:
            return _without_terms(form, settings)
        return general.solve(form, settings, start)


def _without_terms(form: Semidefinite, settings: Settings) -> Solution:
    budget = ProductBudget(general.iteration_limit(settings), time.perf_counter() + settings.seconds)
    cost = form.cost.mid * root_of_scale(magnitude_of(form.cost.mid)) ** -2
    point, runners_up, optimal = None, None, True
    if face := chebyshev.solve_on_face(cost, form.k, settings.accuracy, budget):
        point = np.matmul(face.basis @ face.solution, face.basis.T, out=cost)
        runners_up = face.basis[:, form.k :]
    elif folding.SMALLEST_ORDER <= form.order > form.k:
        point = folding.solve_by_folding(cost, form.k, budget)
    if point is None:
        point, optimal = purify(cost, form.k, budget)
    claim = Claim.OPTIMAL if optimal else Claim.LIMIT
    return Solution(claim, point, (), form.estimate(point), budget.used, runners_up=runners_up)


NATIVE = Native()
