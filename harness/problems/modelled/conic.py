"""A CVXPY model as  min c'x  subject to  b - Ax in K,  so that any answer to it can be checked.

For y in the dual cone and r = c + A'y, every feasible x has  c'x >= -b'y + r'x.  If b - Ax is within v of K,
then c'x >= optimum - y*'v for an optimal y*. The solver's x and y stand in for the optimal ones in the last
terms, which is why these bounds are `numerical`.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array
from harness.problems.modelled.cones import cones_of

MOST_RESIDUAL = 1e-4  # past this, x and y are too poor to stand in for the optimal ones
SAFETY = 2.0  # the optimal x and y may be this much longer than the solver's
ROUNDING = 2.0**-48  # of the sums of magnitudes behind a value: 32 ulp


@dataclass(frozen=True)
class Audit:
    """The model's objective at x, and the relative residuals. `optimum` is None unless both are small."""

    objective: float
    infeasibility: float
    dual_residual: float | None = None
    optimum: tuple[float, float] | None = None


class ConicProgram:
    """`form` is what a solver gets, with c and b scaled to about 1; it solves it in place."""

    def __init__(self, model: cp.Problem) -> None:
        data, self._chain, self._inverse = model.get_problem_data(
            cp.SCS, ignore_dpp=True, solver_opts={"use_quad_obj": False}
        )
        cost_unit, self._length = (power_of_two(float(np.abs(data[key]).max()) or 1.0) for key in "cb")
        self._matrix, self._cost, self._rhs = (
            data["A"].tocsr(),
            data["c"] / cost_unit,
            data["b"] / self._length,
        )
        self._model = model
        self._unit = cost_unit * self._length * (-1 if isinstance(model.objective, cp.Maximize) else 1)
        self._cones = cones_of(data["dims"])
        ends = np.cumsum([cone.size for cone in self._cones])
        self._rows = [slice(end - cone.size, end) for cone, end in zip(self._cones, ends, strict=True)]
        self._point = cp.Variable(len(self._cost))
        constraints = [
            cone.constraint(self._rhs[rows] - self._matrix[rows] @ self._point)
            for cone, rows in zip(self._cones, self._rows, strict=True)
        ]
        self.form = cp.Problem(cp.Minimize(self._cost @ self._point), constraints)
        self._offset = self._restore(np.zeros(len(self._cost)))

    @property
    def scale(self) -> float:
        """The size of the objective's coefficients, in the model's units."""
        return abs(self._unit)

    def in_model_units(self, value: float) -> float:
        return float(self._offset + self._unit * value)

    def audit(self) -> Audit | None:
        """Check the solved form, and give the model's variables their values. None if x is not finite."""
        x = np.asarray(self._point.value, dtype=float)  # None becomes NaN
        if not np.isfinite(x).all():
            return None
        self._restore(x)
        slack = self._rhs - self._matrix @ x
        inside = np.concatenate(
            [cone.into(slack[rows]) for cone, rows in zip(self._cones, self._rows, strict=True)]
        )
        violation = _length(slack - inside)
        infeasibility = violation and violation / max(_length(self._rhs), _length(slack - self._rhs))
        primal = float(self._cost @ x)
        if (y := self._multipliers()) is None:
            return Audit(self.in_model_units(primal), infeasibility)
        residual = _length(self._cost + self._matrix.T @ y)
        optimum = None
        if max(infeasibility, residual) <= MOST_RESIDUAL:
            optimum = self._enclosure(x, y, SAFETY * (residual * _length(x) + violation * _length(y)))
        return Audit(self.in_model_units(primal), infeasibility, residual, optimum)

    def _enclosure(self, x: Array, y: Array, allowance: float) -> tuple[float, float]:
        """Return an interval around the primal and the dual value, in the model's units."""
        magnitudes = np.abs(self._cost) @ np.abs(x) + np.abs(self._rhs) @ np.abs(y)
        margin = self.scale * (allowance + ROUNDING * magnitudes) + ROUNDING * abs(self._offset)
        values = self.in_model_units(self._cost @ x), self.in_model_units(-self._rhs @ y)
        return min(values) - margin, max(values) + margin

    def _multipliers(self) -> Array | None:
        """Return the solver's y, moved into the dual cone."""
        parts = []
        for cone, constraint in zip(self._cones, self.form.constraints, strict=True):
            if any(dual.value is None for dual in constraint.dual_variables):
                return None
            raw = cone.multiplier(constraint.dual_value)
            if not np.isfinite(raw).all():
                return None
            parts.append(cone.into_dual(raw))
        return np.concatenate(parts)

    def _restore(self, x: Array) -> float:
        """Pass x back through CVXPY's reductions as SCS's answer; return the objective's constant."""
        info = {"status_val": 1, "pobj": 0.0, "solve_time": 0.0, "setup_time": 0.0, "iter": 0}
        answer = {"x": x * self._length, "y": np.zeros(len(self._rhs)), "info": info}
        solution = self._chain.invert(answer, self._inverse)
        for variable in self._model.variables():
            variable.save_value(solution.primal_vars[variable.id])
        return float(solution.opt_val)


def _length(vector: Array) -> float:
    return float(np.linalg.norm(vector))
