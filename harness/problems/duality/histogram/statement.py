"""The maximum-likelihood histogram: max sum of n_j log p_j subject to sum(p) = 1 and p >= 0.

With a multiplier m > 0 for the sum, the Lagrangian is largest at p_j = n_j / m, which gives the bound
sum of n_j log(n_j / m) + m - N, where N = sum(n). It is least at m = N. Empty bins add nothing.
"""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.errors import InputError
from harness.problems.statement import Statement, shaped
from harness.proof.tree import Kind, Sense

SMALLEST, LARGEST = 1e-100, 1e100  # of a count other than zero


def _are_counts(counts: Any) -> bool:
    return isinstance(counts, list) and all(type(count) in (int, float) and count >= 0 for count in counts)


class HistogramStatement(Statement[Any]):
    name = "histogram"
    sense = Sense.MAXIMIZE
    relaxations = ("dual",)
    layout = None
    requirements: ClassVar = {"counts": _are_counts}

    @cached_property
    def counts(self) -> Array:
        return np.array(self.parameters.counts, dtype=float)

    @cached_property
    def filled(self) -> Array:
        return np.flatnonzero(self.counts)

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    def validate(self) -> None:
        if self.data.rows:
            raise InputError("histogram takes no `data`; give the bins as `counts`", "data")
        if not len(self.filled):
            raise InputError("every count is 0; a histogram needs an observation", "counts")
        if self.counts[self.filled].min() < SMALLEST or self.counts.max() > LARGEST:
            raise InputError(f"a count must be 0 or from {SMALLEST:g} to {LARGEST:g}; rescale them", "counts")

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        """A point is p = weights / sum(weights), which sums to 1 exactly."""
        counts = self.ball.exact(self.counts[self.filled])
        if kind is Kind.POINT:
            weights = shaped(witness, "weights", len(self.counts))
            if not ((weights >= 0).all() and (weights[self.filled] > 0).all()):
                raise UnprovedError("a weight is negative, or is zero in a bin that is not empty")
            if np.count_nonzero(weights) == 1:
                return self.ball.exact(0.0)
            exact = self.ball.exact(weights)
            return (counts * (exact[self.filled] / exact.sum()).log()).sum()
        if kind is Kind.BOUND:
            multiplier = shaped(witness, "multiplier", 1)
            if not multiplier[0] > 0:
                raise UnprovedError("the multiplier is not positive")
            if len(self.filled) == 1 and multiplier[0] == self.total:
                return self.ball.exact(0.0)
            return ((counts * (counts / multiplier).log()).sum() + multiplier - counts.sum()).reshape()
        return super().evaluate(kind, relaxation, witness)
