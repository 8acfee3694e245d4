"""The SVM's primal and dual as quadratic programs, and the rounding of their solutions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.cones import Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.problems.duality.svm.kernels import FeatureSpace, Kernel
from harness.proof.floating import FloatBall

WIDEST_BOX = 2.0**16  # of C over the unit; solvers take a much larger limit for a sign of infeasibility
POLISHING_ROUNDS = 4
MOST_FREE = 2000  # more multipliers strictly between 0 and C than this are not worth a dense solve


def _minimising(
    cost: Array, matrix: SparseBall, lower: Array, upper: Array, hessian: SparseBall
) -> VectorProgram:
    """Return min x'Qx / 2 + c'x, with limits on the rows and then on the variables."""
    rows, variables = (
        Limits.between(lower[part], upper[part], FloatBall)
        for part in (slice(matrix.shape[0]), slice(matrix.shape[0], None))
    )
    terms, square = (
        (Constraint.linear(matrix, rows),),
        hessian if (hessian.row == hessian.col).any() else None,
    )
    return ConicProgram(FloatBall.exact(-cost), variables, terms, 0.0, square)


def _beside(left: Array, row: Array, values: Array) -> SparseBall:
    """Return a dense matrix followed by columns that have one entry each, in these rows."""
    (height, width), (rows, cols) = left.shape, np.nonzero(left)
    places = np.append(rows, row), np.append(cols, width + np.arange(len(row)))
    return SparseBall(
        *places, FloatBall.exact(np.append(left[rows, cols], values)), (height, width + len(row))
    )


def _diagonal(values: Array) -> SparseBall:
    return SparseBall.diagonal(FloatBall.exact(values)).where(values != 0)


def best_bias(signs: Array, values: Array) -> float:
    """Return the b with the least hinge loss, whose slope rises from -n+ by 1 at each y_i - f_i."""
    positives = int((signs > 0).sum())
    return float(np.sort(signs - values)[positives - 1 : positives + 1].mean())


@dataclass(frozen=True, eq=False)
class Machine:
    """`signs` are the labels y. The programs have a and the objective in multiples of `unit`."""

    space: FeatureSpace
    signs: Array
    penalty: float
    unit: float

    @classmethod
    def attempts(cls, space: FeatureSpace, signs: Array, penalty: float) -> list["Machine"]:
        """Return the programs to solve in turn, until one has no multiplier at a lowered C.

        The multipliers are about min(C, 1 / spread) if the classes can be separated, and about C if not.
        Where those are far apart, no one unit suits both. A lower C that no multiplier reaches has the same
        solution.
        """
        unit = power_of_two(penalty / max(1.0, penalty * space.spread()))
        if penalty <= WIDEST_BOX * unit:
            return [cls(space, signs, penalty, unit)]
        return [cls(space, signs, WIDEST_BOX * unit, unit), cls(space, signs, penalty, power_of_two(penalty))]

    @cached_property
    def _scaled(self) -> tuple[Array, Array]:
        """Return y_i F_ij / l_j and the lengths l, by which w is multiplied: no column is far above 1."""
        features = self.space.features()
        lengths = np.maximum(np.sqrt(np.mean(features**2, axis=0)), self.unit**-0.5)
        return features * self.signs[:, None] / lengths, lengths

    def primal(self) -> VectorProgram:
        """min |w|^2 / 2 + C sum(s) subject to y_i (w'F_i + b) + s_i >= 1 and s >= 0, in (w, b, s)."""
        features, lengths = self._scaled
        rows, width = features.shape
        matrix = _beside(np.column_stack([features, self.signs]), np.arange(rows), np.ones(rows))
        lower = np.repeat([1.0, -np.inf, 0.0], [rows, width + 1, rows])
        cost = np.repeat([0.0, self.penalty / self.unit], [width + 1, rows])
        hessian = _diagonal(np.append(1 / (lengths**2 * self.unit), np.zeros(1 + rows)))
        return _minimising(cost, matrix, lower, np.full(len(lower), np.inf), hessian)

    def dual(self) -> VectorProgram:
        """min a'(yy' * K)a / 2 - sum(a) subject to y'a = 0 and 0 <= a <= C, in a.

        With explicit features, w = F'(y * a) joins the variables, and K is never formed.
        """
        rows = len(self.signs)
        if isinstance(self.space, Kernel):
            width, matrix = 0, SparseBall.exact(self.signs[None, :], FloatBall)
            square = self.space.centred() * np.outer(self.signs * self.unit, self.signs)
            hessian = SparseBall.exact(square, FloatBall)
        else:
            features, lengths = self._scaled
            width, curvature = len(lengths), 1 / (lengths**2 * self.unit)
            matrix = _beside(np.vstack([self.signs, features.T]), 1 + np.arange(width), -curvature)
            hessian = _diagonal(np.append(np.zeros(rows), curvature))
        counts = [width + 1, rows, width]
        lower = np.repeat([0.0, 0.0, -np.inf], counts)
        upper = np.repeat([0.0, self.penalty / self.unit, np.inf], counts)
        cost = np.repeat([-1.0, 0.0], [rows, width])
        return _minimising(cost, matrix, lower, upper, hessian)

    def roundings(self, point: Array, multipliers: Array, *, is_dual: bool) -> Iterator[tuple[Array, Array]]:
        """Yield pairs (a, w) from a solution of either program, the likeliest to close the bracket first.

        Where C is huge, w = F'(y * a) cancels to nothing, and w has to be polished as a variable of its own.
        """
        raw = self._read(point, multipliers, is_dual)
        polished = self.polished(raw[0])
        yield polished, self.direction(polished)
        yield raw
        if not isinstance(self.space, Kernel):
            yield raw[0], self._onto_margins(*raw)

    def _onto_margins(self, multipliers: Array, direction: Array) -> Array:
        """Return the nearest w whose margins are 1 wherever the multipliers are between 0 and C."""
        features, margins = self._scaled[0], self.margins(direction)
        room = np.minimum(multipliers, self.penalty - multipliers)
        free = room > self.unit * np.abs(1 - margins)
        system = np.column_stack([features, self.signs])[free]
        return np.asarray(direction + np.linalg.lstsq(system, 1 - margins[free])[0][:-1] / self._scaled[1])

    def _read(self, point: Array, multipliers: Array, is_dual: bool) -> tuple[Array, Array]:
        rows = len(self.signs)
        found = np.clip((point if is_dual else -multipliers)[:rows] * self.unit, 0.0, self.penalty)
        if isinstance(self.space, Kernel):
            return found, self.direction(found)
        return found, (point[rows:] if is_dual else point[: self.space.length]) / self._scaled[1]

    def direction(self, multipliers: Array) -> Array:
        return self.space.direction(self.signs * multipliers)

    def values(self, direction: Array) -> Array:
        """Return w'phi(x_i) for every row."""
        return np.asarray(self.space.matrix.mid @ direction)

    def margins(self, direction: Array) -> Array:
        values = self.values(direction)
        return np.asarray(self.signs * (values + best_bias(self.signs, values)))

    def polished(self, multipliers: Array) -> Array:
        """Return a with every entry at 0, at C, or solving y_i f(x_i) = 1, as the raw a suggests."""
        from scipy.linalg import lstsq

        signs, previous = self.signs, np.zeros(0)
        for _ in range(POLISHING_ROUNDS):
            pull = multipliers + self.unit * (1 - self.margins(self.direction(multipliers)))
            states = (pull > 0) * 1 + (pull >= self.penalty)
            free = np.flatnonzero(states == 1)
            if np.array_equal(states, previous) or len(free) > MOST_FREE:
                break
            previous, multipliers = states, np.choose(states, [0.0, multipliers, self.penalty])
            values = self.values(self.direction(multipliers))
            system = np.pad(self.space.block(free) * self.unit, (0, 1), constant_values=1.0)
            system[-1, -1] = 0.0
            misses = (signs - values - best_bias(self.signs, values))[free]
            right = np.append(misses, -(signs @ multipliers) / self.unit)
            step = lstsq(system, right, cond=1e-13, lapack_driver="gelsy", check_finite=False)[0]
            multipliers[free] += self.unit * signs[free] * step[:-1]
        return np.asarray(np.clip(multipliers, 0.0, self.penalty))
