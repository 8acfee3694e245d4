"""The question that one component answers, and what a witness proves about it.

The whitened samples z are only nearly white, and the basis B of the directions still open is only nearly
orthonormal. The claim is exact all the same: it is about the true excess kurtosis of u'B'z over all u, and
the defect of the covariance of B'z is bounded and allowed for.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import Spectrum
from harness.problems.ica.moments import Pairs, mean_products
from harness.problems.ica.rounding import rounded_direction
from harness.problems.semidefinite import SemidefiniteProblem
from harness.problems.statement import shaped
from harness.proof.dual import dual_bound
from harness.proof.evidence import Sense
from harness.proof.feasible import feasible_point

TAILS = {"heavy": 1, "light": -1}  # the sign of the kurtosis that each side looks for
MOST_DEFECT = 1e-4  # in a covariance that should be the identity
SUBSTITUTED_UP_TO = 20  # dimensions; substituting saves a pass over the samples, but widens the intervals


@dataclass(frozen=True, eq=False)
class Moments:
    """The moments of the whitened samples, which have mean exactly zero."""

    samples: Ball

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.samples.shape[1], type(self.samples))

    @cached_property
    def covariance(self) -> Ball:
        return mean_products(self.samples)

    @cached_property
    def fourth(self) -> Ball:
        return self.pairs.fourth_moments(self.samples)


def remaining_basis(earlier: Array) -> Array:
    """Return orthonormal columns that are orthogonal to the earlier directions."""
    return np.linalg.qr(earlier, mode="complete").Q[:, earlier.shape[1] :]


class Deflated(SemidefiniteProblem[Any]):
    """The largest |excess kurtosis| in the span of `basis`, which completes the `earlier` directions."""

    name = "ica"
    sense = Sense.MAXIMIZE
    relaxations = tuple(TAILS)

    def __init__(self, data: Dataset, moments: Moments, earlier: Array, basis: Array) -> None:
        super().__init__(data, None, type(moments.samples))
        self.moments, self.earlier, self.basis = moments, earlier, basis
        self.pairs = Pairs(basis.shape[1], self.ball)

    @property
    def number(self) -> int:
        return int(self.earlier.shape[1]) + 1

    @property
    def given(self) -> Arrays:
        return {"earlier": self.earlier, "basis": self.basis}

    @cached_property
    def defect(self) -> float:
        """Bound |C - I|_2 for the covariance C along all the directions, earlier and remaining."""
        frame = self.ball.exact(np.hstack([self.earlier, self.basis]))
        defect = float((frame.T @ self.moments.covariance @ frame - np.eye(len(self.basis))).norm().upper)
        if not defect <= MOST_DEFECT:
            raise UnprovedError("the directions are not uncorrelated and of variance 1")
        return defect

    @cached_property
    def cumulants(self) -> Ball:
        """The matrix of q(u) = mean((u'B'z)^4) - 3 |u|^4."""
        if len(self.basis) > SUBSTITUTED_UP_TO:
            return self.pairs.fourth_moments(self.moments.samples @ self.basis) - self.pairs.gaussian
        substitution = self.moments.pairs.substitution(self.basis, self.pairs)
        return (substitution.T @ self.moments.fourth @ substitution).symmetrized() - self.pairs.gaussian

    def relax(self, relaxation: str) -> Semidefinite:
        """Relax the largest q on the unit sphere, or for light tails the largest -q."""
        return self.pairs.relaxation(self.cumulants * TAILS[relaxation])

    def both_forms(self) -> dict[str, Semidefinite]:
        return {tail: self.form_of(tail, {}) for tail in TAILS}

    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        return {"coordinates": rounded_direction(relaxed, self.cumulants.mid, self.pairs, rng)}

    def allowance(self, value: Ball) -> Ball:
        """Bound how far the true kurtosis is from a q of this size.

        It is (q + 3) / v^2 - 3 for a variance v within d of 1, and |1 / v^2 - 1| <= d (2 - d) / (1 - d)^2.
        """
        defect = self.ball.exact(self.defect)
        return (abs(value) + 3) * defect * (2 - defect) / ((1 - defect) * (1 - defect))

    def objective(self, witness: Arrays) -> Ball:
        """Return |excess kurtosis| along B u, from the samples themselves."""
        coordinates = shaped(witness, "coordinates", self.basis.shape[1])
        if not abs(np.linalg.norm(coordinates) - 1) + self.defect < 0.5:
            raise UnprovedError("the direction is not nearly a unit vector")
        source = self.moments.samples @ (self.ball.exact(self.basis) @ coordinates[:, None])
        variance = mean_products(source)
        return abs(mean_products(source * source) / (variance * variance) - 3).reshape()

    def bound(self, witness: Arrays) -> Ball:
        """Return the larger of the two signs' bounds; their witnesses are named `heavy.*` and `light.*`."""
        bounds = [
            dual_bound(form, {name.removeprefix(f"{tail}."): values for name, values in witness.items()})
            for tail, form in self.both_forms().items()
        ]
        larger = self.ball.concatenate([bound.reshape(1) for bound in bounds]).max()
        return larger + self.allowance(larger)

    def relaxed(self, witness: Arrays) -> Ball:
        """The signs share their feasible set, so a point of it counts for whichever it suits."""
        form = self.form_of("heavy", {})
        value = abs(form.value(feasible_point(form, witness["relaxed"])))
        return value - self.allowance(value)
