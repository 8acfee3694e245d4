"""A form in floating point, with its objective divided by a power of two and its terms gathered by kind."""

from functools import cached_property

import numpy as np

from harness.arithmetic.ball import power_of_two
from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import EqualDiagonal, FixedVector, L1Ball, L1Penalty, Linear, Nonnegative
from harness.solvers.protocol import NotApplicableError

KNOWN_TERMS = (EqualDiagonal, FixedVector, L1Ball, L1Penalty, Linear, Nonnegative)


class Scaled:
    """Maximise <cost, X> - weight sum |X_ij| over the Fantope with X fixed = fixed, and the other terms.

    Values and multipliers times `unit` are in the form's units.
    """

    def __init__(self, form: Semidefinite) -> None:
        for term in form.terms:
            if not isinstance(term, KNOWN_TERMS):
                raise NotApplicableError(f"`native` does not know the term {type(term).__name__}")
        self.form, self.order, self.k = form, form.order, form.k
        weights = [term.weight for term in form.terms if isinstance(term, L1Penalty)]
        cost = form.cost.mid
        self.unit = power_of_two(max([float(np.abs(cost).max()), *weights]))
        self.cost: Array = (cost / self.unit + cost.T / self.unit) / 2
        self.offset, self.norm = form.constant, form.cost_norm / self.unit
        self.weight = sum(weight / self.unit for weight in weights)
        self.radius = min((term.radius for term in form.terms if isinstance(term, L1Ball)), default=np.inf)
        self.nonnegative = any(isinstance(term, Nonnegative) for term in form.terms)
        vectors = [term.vector.mid for term in form.terms if isinstance(term, FixedVector)]
        self.vectors = np.reshape(vectors, (len(vectors), self.order)).T

    @cached_property
    def fixed(self) -> Array:
        """An orthonormal basis of the vectors that X must fix."""
        sizes = np.abs(self.vectors).max(axis=0)
        left, values, _ = np.linalg.svd(self.vectors[:, sizes > 0] / sizes[sizes > 0], full_matrices=False)
        return np.asarray(left[:, values > 1e-12])

    @cached_property
    def patchable(self) -> bool:
        """Whether the terms are nonnegativity and one positive fixed vector."""
        positive = self.vectors.shape[1] == 1 and bool((self.vectors > 0).all())
        linear = any(len(term.row) for term in self.form.terms if isinstance(term, Linear))
        return self.nonnegative and positive and not linear

    def value(self, point: Array) -> float:
        penalty = self.weight * np.abs(point).sum() if self.weight else 0.0
        return float(np.vdot(self.cost, point) - penalty)

    def deflated(self, matrix: Array, level: float) -> tuple[Array, Array]:
        """Return PMP + level UU', for U = `fixed` and P = I - UU', and the Y that makes it M - YU' - UY'."""
        fixed = self.fixed
        image = matrix @ fixed
        half = image - fixed @ (fixed.T @ image + level * np.eye(fixed.shape[1])) / 2
        return matrix - np.hstack([half, fixed]) @ np.hstack([fixed, half]).T, half
