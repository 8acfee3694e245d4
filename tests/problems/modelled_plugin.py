"""Problems written as plain CVXPY models, with optima that are known in closed form."""

import itertools

import cvxpy as cp
import numpy as np

from harness.plugin import ModelledProblem, Parameters, Sense, register_problem, require


@register_problem
class Signs(ModelledProblem):
    """Maximise s'As over vectors of signs."""

    name = "signs"
    sense = Sense.MAXIMIZE

    def model(self, relaxation):
        products = cp.Variable(self.data.matrix.shape, PSD=True, name="X")
        return cp.Problem(cp.Maximize(cp.trace(self.data.dense() @ products)), [cp.diag(products) == 1])

    def round(self, relaxed, rng):
        return {"signs": np.where(np.linalg.eigh(relaxed["X"])[1][:, -1] < 0, -1.0, 1.0)}

    def objective(self, witness):
        require((np.abs(witness["signs"]) == 1).all(), "an entry is not a sign")
        return witness["signs"] @ self.data.dense() @ witness["signs"]

    def can_enumerate(self):
        return self.data.rows <= 8

    def candidates(self):
        return ({"signs": np.array(signs)} for signs in itertools.product((1, -1), repeat=self.data.rows))


SHAPES = {
    "orthant": lambda x, a: cp.norm1(x - a) + 2 * cp.norm1(x),
    "second_order": lambda x, a: cp.sum_squares(x - a) + cp.sum(cp.square(x)) + cp.norm(x - a / 2),
    "exponential": lambda x, a: cp.sum(cp.exp(x)) - a @ x,
    "power": lambda x, a: cp.sum(cp.power(cp.abs(x), 3, approx=False)) - 3 * a @ x,
}


class Shape(Parameters):
    cone: str


@register_problem
class Convex(ModelledProblem):
    """Minimise a convex function plus 100, which is its own relaxation."""

    name = "convex"
    sense = Sense.MINIMIZE
    parameter_model = Shape

    def function(self, x):
        return SHAPES[self.parameters.cone](x, self.data.dense()[0]) + 100

    def model(self, relaxation):
        return cp.Problem(cp.Minimize(self.function(cp.Variable(self.data.cols, name="x"))))

    def round(self, relaxed, rng):
        return {"x": relaxed["x"]}

    def objective(self, witness):
        return self.function(cp.Constant(witness["x"])).value
