"""The plug-in of this run. Its weaker relaxation is unbounded, and its objective is an estimate."""

import cvxpy as cp
import numpy as np

from harness import plugin


@plugin.register_problem
class Box(plugin.ModelledProblem):
    """min 2x - 3x^2 on [0, 1]. With the linear bounds alone, Shor's relaxation is unbounded."""

    name, sense, layout = "box", plugin.Sense.MINIMIZE, None
    relaxations = default_relaxations = ("shor", "diagonal")

    def model(self, relaxation):
        y = cp.Variable((2, 2), PSD=True, name="Y")
        products = [y[1, 1] <= y[0, 1]] if relaxation == "diagonal" else []
        limits = [y[0, 0] == 1, y[0, 1] >= 0, y[0, 1] <= 1]
        return cp.Problem(cp.Minimize(2 * y[0, 1] - 3 * y[1, 1]), limits + products)

    def round(self, relaxed, rng):
        return {"x": np.array(np.clip(relaxed["Y"][0, 1], 0, 1))}

    def objective(self, witness):
        x = float(witness["x"])
        plugin.require(0 <= x <= 1, "x is outside [0, 1]")
        return 2 * x - 3 * x * x
