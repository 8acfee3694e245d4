"""PCA: the largest tr(FP) over projections P of rank k, where F = A'A.

The SDP relaxes P to the Fantope. A wide A has the same optimum on the smaller AA', with min(k, m) for k.
"""

from functools import cached_property
from typing import Any

from harness.arithmetic.ball import Ball
from harness.arrays import Arrays
from harness.forms.semidefinite import Semidefinite
from harness.problems.semidefinite.statement import SemidefiniteStatement, captured
from harness.problems.statement import is_count, shaped
from harness.proof.tree import Sense


class PcaStatement(SemidefiniteStatement[Any]):
    name = "pca"
    sense = Sense.MAXIMIZE
    requirements = {"k": is_count}  # noqa: RUF012

    @property
    def wide(self) -> bool:
        return self.data.rows < self.data.cols

    @property
    def rank(self) -> int:
        """The trace of the SDP's variable."""
        return min(int(self.parameters.k), self.data.rows)

    @cached_property
    def cost(self) -> Ball:
        return self.form_of("sdp", {}).cost

    def validate(self) -> None:
        self.require_columns("k", self.parameters.k)
        super().validate()

    def relax(self, relaxation: str) -> Semidefinite:
        return Semidefinite(self.gram(wide=self.wide), self.rank)

    def objective(self, witness: Arrays) -> Ball:
        return captured(self.cost, self.ball.exact(shaped(witness, "basis", self.cost.shape[0], self.rank)))
