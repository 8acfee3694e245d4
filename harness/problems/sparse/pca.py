"""Sparse PCA: the largest x'Fx over unit vectors with at most s nonzeros, where F = A'A.

Such an x has |x|_1^2 <= s, so X = xx' lies in the SDP of d'Aspremont, El Ghaoui, Jordan and Lanckriet:
tr X = 1, X semidefinite, sum |X_ij| <= s.
"""

import numpy as np
from pydantic import Field, PositiveInt

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import Spectrum
from harness.forms.terms import L1Ball
from harness.problems.projection import captured
from harness.problems.protocol import Parameters
from harness.problems.semidefinite import ENUMERATION
from harness.problems.session import Session
from harness.problems.sparse.components import SparseComponents
from harness.problems.sparse.search import leading_on, optimal_support, rounded_support
from harness.problems.sparse.supports import is_enumerable, suspects
from harness.problems.statement import shaped
from harness.proof.evidence import Kind


class SparsePcaParameters(Parameters):
    nonzeros: PositiveInt = Field(description="The most columns that the component may use.")


class SparsePca(SparseComponents[SparsePcaParameters]):
    name = "sparse_pca"
    parameter_model = SparsePcaParameters

    def validate(self) -> None:
        self.require_columns("nonzeros", self.parameters.nonzeros)
        super().validate()

    def relax(self, relaxation: str) -> Semidefinite:
        """With one nonzero every feasible X is diagonal and on the ball's surface: there is no interior."""
        order, size = self.data.cols, self.parameters.nonzeros
        interior = np.eye(order) / order if size > 1 else None
        return Semidefinite(self.gram(), 1, (L1Ball(float(size)),), interior=interior)

    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        support = rounded_support(self.cost.mid, relaxed, self.parameters.nonzeros)
        return {"loadings": leading_on(self.cost.mid, support)}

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

    def run(self, session: Session) -> None:
        if session.route != ENUMERATION:
            return super().run(session)
        cost = self.build(session, "sdp").cost
        with session.timed():
            support, level = optimal_support(cost, self.parameters.nonzeros)
        point = {"loadings": leading_on(cost.mid, support)}
        session.submit(Kind.POINT, point)
        session.submit(Kind.EXHAUSTIVE, {"level": np.array(level)})
        with session.aside():
            self.measure(session, point)
