"""The harness's own solver for the standard form."""

from typing import Any

import numpy as np

from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Solution
from harness.proof.floating import FloatBall
from harness.solvers import purification
from harness.solvers.protocol import NotApplicableError, Settings, Solver


class Native(Solver):
    name = "native"

    def version(self) -> str:
        return f"numpy {np.__version__}"

    def warm_up(self) -> None:
        cost = FloatBall.exact(np.diag([2.0, 1.0]))
        self.solve(Semidefinite(cost, 1), Settings())

    def solve(self, form: Any, settings: Settings, start: Solution | None = None) -> Solution:
        if not isinstance(form, Semidefinite):
            raise NotApplicableError("native takes semidefinite programs in the standard form only")
        if not form.terms:
            return purification.solve(form, settings)
        from harness.solvers import general

        return general.solve(form, settings, start)


NATIVE = Native()
