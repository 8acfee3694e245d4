"""Sparse PCA: the largest x'Fx over unit vectors with at most s nonzeros, where F = A'A.

Such an x has |x|_1^2 <= s, so X = xx' lies in the SDP of d'Aspremont, El Ghaoui, Jordan and Lanckriet:
tr X = 1, X semidefinite, sum |X_ij| <= s.
"""

from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import L1Ball
from harness.problems.semidefinite.statement import SemidefiniteStatement, captured
from harness.problems.sparse_pca.supports import is_enumerable, suspects
from harness.problems.statement import is_count, shaped
from harness.proof.tree import Kind, Sense


class SparsePcaStatement(SemidefiniteStatement[Any]):
    name = "sparse_pca"
    sense = Sense.MAXIMIZE
    requirements = {"nonzeros": is_count}  # noqa: RUF012

    @property
    def cost(self) -> Ball:
        return self.form_of("sdp", {}).cost

    def validate(self) -> None:
        self.require_columns("nonzeros", self.parameters.nonzeros)
        super().validate()

    def relax(self, relaxation: str) -> Semidefinite:
        """With one nonzero every feasible X is diagonal and on the ball's surface: there is no interior."""
        order, size = self.data.cols, self.parameters.nonzeros
        interior = np.eye(order) / order if size > 1 else None
        return Semidefinite(self.gram(), 1, (L1Ball(float(size)),), interior=interior)

    def basis_of(self, witness: Arrays) -> Array:
        return shaped(witness, "loadings", self.data.cols)[:, None]

    def objective(self, witness: Arrays) -> Ball:
        basis = self.basis_of(witness)
        support = np.flatnonzero(basis)
        if not 1 <= len(support) <= self.parameters.nonzeros:
            raise UnprovedError(f"it has {len(support)} nonzeros, not 1 to {self.parameters.nonzeros}")
        return captured(self.cost[support[:, None], support], self.ball.exact(basis[support]))

    def can_enumerate(self) -> bool:
        return is_enumerable(self.data.cols, self.parameters.nonzeros)

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        """The witness of an enumeration is the `level` that no support exceeds."""
        if kind is not Kind.EXHAUSTIVE:
            return super().evaluate(kind, relaxation, witness)
        if not self.can_enumerate():
            raise UnprovedError("the instance is too large to enumerate")
        level = float(shaped(witness, "level"))
        for supports in suspects(self.cost, self.parameters.nonzeros, level):
            for support in supports:
                if not self.cost[support[:, None], support].is_below(level):
                    columns = ", ".join(map(str, np.sort(support) + 1))
                    raise UnprovedError(f"F is not shown to be below {level!r} on the columns {columns}")
        return self.ball.exact(level)
