from dataclasses import replace

import numpy as np

from harness.data.dataset import Dataset
from harness.data.programs import inline_program
from harness.solvers import SOLVERS

NO_DATA = Dataset(np.zeros((0, 0)))


def written(objective, *constraints):
    return inline_program({"minimize": objective, "subject_to": list(constraints)})


def statuses(judged, solver=None):
    return {row["status"] for row in judged.solves if solver in (None, row["solver"])}


def corrupt(monkeypatch, lie):
    """Make scs return what clarabel does, with the fields that `lie(solution)` gives replaced."""

    def solve(form, settings, start=None):
        honest = SOLVERS["clarabel"].solve(form, settings)
        return replace(honest, **lie(honest))

    monkeypatch.setattr(SOLVERS["scs"], "warm_up", lambda: None)
    monkeypatch.setattr(SOLVERS["scs"], "solve", solve)


def times(factor):
    """A lie about the multipliers alone."""
    return lambda solution: {"multipliers": tuple(factor * values for values in solution.multipliers)}
