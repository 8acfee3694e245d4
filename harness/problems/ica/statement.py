"""ICA by deflation: the direction of the largest |excess kurtosis|, then the next one uncorrelated with it.

Each component is a part with a verdict of its own. Its relaxation is the degree-4 moment SDP, once for each
sign of the kurtosis.

The whitened samples z are only nearly white, and the basis B of the directions still open is only nearly
orthonormal. The claim is exact all the same: it is about the true excess kurtosis of u'B'z over all u, and
the defect of the covariance of B'z is bounded and allowed for.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays, digest
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite, dual_bound
from harness.problems.ica.moments import IndexPairs, mean_products
from harness.problems.semidefinite.statement import SemidefiniteStatement
from harness.problems.statement import Case, Division, Rule, Statement, is_count, shaped
from harness.proof.feasible import feasible_point
from harness.proof.tree import Kind, Method, Sense

WHITENING = "whitening"  # in `extras`: a row per column of the data, and a column per dimension
MOST_LEFT_OUT = 1e-5  # of a column's length: what the checker lets the dropped directions amount to
LAST_DIGITS = 2.0**-48  # of a column's largest entry: so much more of it may be left out, as its rounding
SMALLEST = 1e-280  # of a column's deviation: the whitening matrix holds its reciprocal
SAME_DIRECTION = 1e-12  # what forming B u in floating point may change
TAILS = {"heavy": 1, "light": -1}  # the sign of the kurtosis that each side looks for
MOST_DEFECT = 1e-4  # in a covariance that should be the identity
SUBSTITUTED_UP_TO = 20  # dimensions; substituting saves a pass over the samples, but widens the intervals


@dataclass(frozen=True, eq=False)
class Moments:
    """The moments of the whitened samples, which have mean exactly zero."""

    samples: Ball

    @cached_property
    def pairs(self) -> IndexPairs:
        return IndexPairs(self.samples.shape[1], type(self.samples))

    @cached_property
    def covariance(self) -> Ball:
        return mean_products(self.samples)

    @cached_property
    def fourth(self) -> Ball:
        return self.pairs.fourth_moments(self.samples)


class SignedQuartic(Statement[Mapping[str, Semidefinite]]):
    """One sign of the kurtosis. Its parameters are the forms, by the name of the tail."""

    name = "ica"
    sense = Sense.MAXIMIZE
    relaxations = tuple(TAILS)

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.BOUND:
            return dual_bound(self.parameters[relaxation], witness)
        return super().evaluate(kind, relaxation, witness)


@dataclass(frozen=True, eq=False)
class Sector:
    """The directions u of a component whose kurtosis has the sign of `tail`, with g'f(u) >= 0 for each g.

    The g are the rows of `quadratics`. Those of `frame` only strengthen the relaxation.
    """

    component: "Component"
    tail: str
    quadratics: Array
    frame: Array


class SectorStatement(SemidefiniteStatement[Sector]):
    """A case of branch and bound."""

    name = "ica"
    sense = Sense.MAXIMIZE

    def relax(self, relaxation: str) -> Semidefinite:
        sector = self.parameters
        form = sector.component.forms[sector.tail]
        if not len(sector.quadratics):
            return form
        products = sector.component.pairs.products(sector.quadratics, sector.frame)
        return replace(form, terms=(*form.terms, products), interior=None)

    def objective(self, witness: Arrays) -> Ball:
        return self.parameters.component.objective(witness)

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        value = super().evaluate(kind, relaxation, witness)
        return value + self.parameters.component.allowance(value) if kind is Kind.BOUND else value

    def branch_on(self, choice: Arrays) -> list[Self]:
        """The `quadratic` form has one sign or the other."""
        sector, pairs = self.parameters, self.parameters.component.pairs
        quadratic = shaped(choice, "quadratic", len(pairs)).astype(np.float64)
        frame = shaped(choice, "frame", pairs.dimension, pairs.dimension)
        sides = (np.vstack([sector.quadratics, side]) for side in (quadratic, -quadratic))
        return [
            type(self)(self.data, replace(sector, quadratics=side, frame=frame), self.ball) for side in sides
        ]


class Component(Statement[None]):
    """The largest |excess kurtosis| in the span of `basis`, which completes the `earlier` directions."""

    name = "ica"
    sense = Sense.MAXIMIZE
    sector_type = SectorStatement

    def __init__(self, data: Dataset, moments: Moments, earlier: Array, basis: Array) -> None:
        super().__init__(data, None, type(moments.samples))
        self.moments, self.earlier, self.basis = moments, earlier, basis
        self.pairs = IndexPairs(basis.shape[1], self.ball)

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

    @cached_property
    def forms(self) -> dict[str, Semidefinite]:
        """The relaxations of the largest q on the unit sphere, and for light tails of the largest -q."""
        return {tail: self.pairs.relaxation(self.cumulants * sign) for tail, sign in TAILS.items()}

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.POINT:
            return self.objective(witness)
        if kind is Kind.RELAXED:
            return self._relaxed(witness)
        return super().evaluate(kind, relaxation, witness)

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        return {(Kind.BOUND, "signs"): self._signs}

    def branch_on(self, choice: Arrays) -> list[Any]:
        """Whatever the choice, the kurtosis has one sign or the other."""
        sectors = (Sector(self, tail, np.zeros((0, len(self.pairs))), np.zeros(0)) for tail in TAILS)
        return [self.sector_type(self.data, sector, self.ball) for sector in sectors]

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
        squares = (source * source).reshape(-1)
        variance = _mean(squares)
        return abs(_mean(squares * squares) / (variance * variance) - 3).reshape()

    def _signs(self, relaxation: str, witness: Arrays) -> Division:
        """|q| is the larger of q and -q."""
        signed = SignedQuartic(self.data, self.forms, self.ball)
        cases = {tail: Case(signed, tail) for tail in TAILS}
        return Division(Method.SPLIT, cases, lambda larger: larger + self.allowance(larger))

    def _relaxed(self, witness: Arrays) -> Ball:
        """The signs share their feasible set, so a point of it counts for whichever it suits."""
        form = self.forms["heavy"]
        value = abs(form.value(feasible_point(form, witness["relaxed"])))
        return value - self.allowance(value)


class IcaStatement(Statement[Any]):
    name = "ica"
    sense = Sense.MAXIMIZE
    requirements = {"components": lambda value: value is None or is_count(value)}  # noqa: RUF012

    component_type = Component

    _latest: tuple[str, Component] | None = None

    @property
    def rank(self) -> int:
        return int(self.data.extras[WHITENING].shape[1])

    @property
    def count(self) -> int:
        return int(self.parameters.components or self.rank)

    def validate(self) -> None:
        whitening = self.data.extras.get(WHITENING, np.zeros(0))
        if self.data.layout is not Layout.TABLE or whitening.ndim != 2 or len(whitening) != self.data.cols:
            raise InputError(f"{self.data.name} is not a table with its whitening", key="data")
        if self.count > self.rank:
            limit = f"{self.rank} columns" if self.rank == self.data.cols else f"rank {self.rank}"
            reason = "" if self.rank == self.data.cols else f" ({self.data.notes[-1]})"
            message = f"components is {self.count}, but {self.data.name} has {limit}{reason}"
            raise InputError(message, key="components")

    @cached_property
    def moments(self) -> Moments:
        table = self.table()
        samples = _centred(table @ self.data.extras[WHITENING])
        if self.rank < self.data.cols:
            self._require_complete(table, samples)
        return Moments(samples)

    def _require_complete(self, table: Ball, samples: Ball) -> None:
        """Refuse a whitening that leaves out more of the data than rounding explains."""
        sizes = abs(table).upper.max(axis=0)
        if not np.isfinite(sizes).all():
            raise UnprovedError("the preprocessed data overflows float64")
        sizes = np.where(sizes > SMALLEST, sizes, 1.0)
        table = _centred(table / sizes)
        rest = table - samples @ (samples.T @ table / table.shape[0])
        left_out, lengths = ((part * part).sum(axis=0).sqrt() for part in (rest, table))
        scales = 1.0 if self.data.scales is None else self.data.scales
        rounding = LAST_DIGITS * np.abs(self.data.stored()).max(axis=0) / scales / sizes * self.data.rows**0.5
        if (left_out.lower > MOST_LEFT_OUT * lengths.upper + rounding).any():
            raise UnprovedError("the stored whitening leaves out part of the data")

    def part(self, number: int, given: Arrays) -> Component:
        """The latest component is kept, with its forms."""
        if not 1 <= number <= self.count:
            raise UnprovedError(f"there is no component {number}")
        earlier = shaped(given, "earlier", self.rank, number - 1)
        basis = shaped(given, "basis", self.rank, self.rank - number + 1)
        if self._latest is None or self._latest[0] != digest(given):
            self._latest = digest(given), self.component_type(self.data, self.moments, earlier, basis)
        return self._latest[1]

    def follows(self, given: Arrays, earlier: Arrays, point: Arrays) -> bool:
        directions = directions_of({**earlier, "coordinates": point["coordinates"]})
        same_shape = given["earlier"].shape == directions.shape
        return same_shape and bool(np.abs(given["earlier"] - directions).max() <= SAME_DIRECTION)


def directions_of(answer: Arrays) -> Array:
    """Return the `earlier` directions and the one with these `coordinates` in `basis`, as columns."""
    return np.column_stack([answer["earlier"], answer["basis"] @ answer["coordinates"]])


def _mean(values: Ball) -> Ball:
    """Unlike that of `sum`, the error of `accumulate` does not grow with the number of terms."""
    return values.accumulate(np.zeros(values.shape, dtype=np.int64), 1) / values.shape[0]


def _centred(values: Ball) -> Ball:
    return values - values.sum(axis=0) / values.shape[0]
