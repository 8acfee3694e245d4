"""Sparse principal subspaces: the largest tr(FP) - penalty * sum |P_ij| over projections P of rank k.

The SDP of Vu, Cho, Lei and Rohe takes the same objective over the Fantope.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import Spectrum
from harness.forms.terms import L1Penalty
from harness.problems.magnitude import LARGEST, require_representable
from harness.problems.projection import captured, skew_of
from harness.problems.protocol import Parameters
from harness.problems.sparse.components import SparseComponents
from harness.problems.statement import shaped
from harness.proof.definite import magnitude_of
from harness.proof.floating import FloatBall

UNIT = "penalty_unit"  # in `extras`: what a relative penalty is a multiple of
UNIT_TOLERANCE = 1e-9
NOISE_LEVELS = (1e-3, 1e-5, 1e-7, 1e-10)  # rows of a basis shorter than one of these may be a solver's zeros
LEAST_GAIN = 1e-13  # a denser candidate must be better by this share


class SparseSubspaceParameters(Parameters):
    k: PositiveInt = Field(description="The number of components.")
    penalty: NonNegativeFloat = Field(description="The weight of sum |P_ij|, in the units of F = A'A.")
    relative: bool = Field(False, description="Take `penalty` as a multiple of the largest entry of F.")


def pivoted_columns(relaxed: Array, k: int) -> Array:
    """Return k columns of a pivoted Cholesky factor. Of a mix of disjoint optima, they pick out one."""
    factor = np.zeros((len(relaxed), k))
    remaining = relaxed.diagonal().copy()
    for step in range(k):
        pivot = remaining.argmax()
        if not remaining[pivot] > 0:
            break
        factor[:, step] = (relaxed[:, pivot] - factor @ factor[pivot]) / np.sqrt(remaining[pivot])
        remaining -= factor[:, step] ** 2
    return np.linalg.qr(factor).Q


def with_single_columns(relaxed: Spectrum, gram: Array, k: int) -> Array:
    """Keep the eigenvectors whose eigenvalue is 1, and add the unused columns with the most energy."""
    whole = relaxed.vectors[:, : min(k, (relaxed.values > 1 - NOISE_LEVELS[0]).sum())]
    use = np.linalg.norm(whole, axis=1)
    chosen = np.lexsort((-gram.diagonal(), use * (use > NOISE_LEVELS[0])))[: k - whole.shape[1]]
    return np.linalg.qr(np.hstack([whole, np.arange(len(gram))[:, None] == chosen])).Q


def pruned(basis: Array) -> Iterator[Array]:
    """Yield the basis with its shortest rows set to zero, the sparsest first, and at last whole."""
    lengths = np.linalg.norm(basis, axis=1)
    for count in sorted({int((lengths >= level).sum()) for level in (*NOISE_LEVELS, 0.0)}):
        kept = np.argsort(-lengths)[: max(count, basis.shape[1])]
        shorter = np.zeros_like(basis)
        shorter[kept] = np.linalg.qr(basis[kept]).Q
        yield shorter


class SparseSubspace(SparseComponents[SparseSubspaceParameters]):
    name = "sparse_subspace"
    parameter_model = SparseSubspaceParameters

    @classmethod
    def prepare(cls, data: Dataset, parameters: SparseSubspaceParameters) -> Dataset:
        """Store the unit of a relative penalty, so that the claim is about one exact weight."""
        if not parameters.relative or data.layout is Layout.PROGRAM:
            return data
        require_representable(data)
        unit = magnitude_of(cls(data, parameters, FloatBall).gram().mid)
        return replace(data, extras={**data.extras, UNIT: np.array(unit)})

    @property
    def weight(self) -> float:
        return self.parameters.penalty * (float(self.data.extras[UNIT]) if self.parameters.relative else 1.0)

    def validate(self) -> None:
        self.require_columns("k", self.parameters.k)
        super().validate()
        if not self.weight * self.data.cols**2 <= LARGEST:
            message = f"penalty is {self.parameters.penalty:g}: the optimum would overflow float64; lower it"
            raise InputError(message, key="penalty")
        if self.parameters.relative:
            largest = magnitude_of(self.cost.mid)
            if not abs(float(self.data.extras[UNIT]) - largest) <= UNIT_TOLERANCE * largest:
                raise InputError("the penalty's stored unit is not the largest entry of F", key="relative")

    def relax(self, relaxation: str) -> Semidefinite:
        order, k = self.data.cols, self.parameters.k
        interior = np.eye(order) * (k / order) if k < order else None
        return Semidefinite(self.gram(), k, (L1Penalty(self.weight),), interior=interior)

    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        """Take the nearest projection, unless a sparser one is better, as it can be for a fractional X."""
        k = self.parameters.k
        sparser = pivoted_columns(relaxed.matrix, k), with_single_columns(relaxed, self.cost.mid, k)
        candidates = [basis for start in (relaxed.vectors[:, :k], *sparser) for basis in pruned(start)]
        values = np.array([self.estimate(basis) for basis in candidates])
        good = np.flatnonzero(values >= values.max() - LEAST_GAIN * abs(values.max()))
        return {"basis": min((candidates[index] for index in good), key=np.count_nonzero)}

    def estimate(self, basis: Array) -> float:
        used = basis[basis.any(axis=1)]
        return float(np.vdot(basis, self.cost.mid @ basis) - self.weight * np.abs(used @ used.T).sum())

    def basis_of(self, witness: Arrays) -> Array:
        return shaped(witness, "basis", self.data.cols, self.parameters.k)

    def objective(self, witness: Arrays) -> Ball:
        """For P = V (V'V)^-1 V' and rows v_i of V:  |P_ij - v_i'v_j| <= |(V'V)^-1 - I| |v_i| |v_j|."""
        support = np.flatnonzero(self.basis_of(witness).any(axis=1))
        basis = self.ball.exact(self.basis_of(witness)[support])
        if len(support) < self.parameters.k:
            raise UnprovedError("the basis is not nearly orthonormal")
        lengths = (basis * basis).sum(axis=1).sqrt().sum()
        total = abs(basis @ basis.T).sum().widened(skew_of(basis) * lengths * lengths)
        return captured(self.cost[support[:, None], support], basis) - total * self.weight
