"""ICA by deflation: the direction of the largest |excess kurtosis|, then the next one uncorrelated with it.

Each component is a part with a verdict of its own. Its relaxation is the degree-4 moment SDP, once for each
sign of the kurtosis.
"""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays, digest
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.problems.ica import scores
from harness.problems.ica.deflation import Deflated, Moments, remaining_basis
from harness.problems.ica.signs import solve_component
from harness.problems.ica.whitening import WHITENING, centred, require_complete, whitened
from harness.problems.protocol import Parameters, Problem
from harness.problems.session import Session
from harness.problems.statement import shaped
from harness.proof.evidence import GIVEN, Kind, Role, Route, Sense

FAST_ICA = Route("fastica", Role.HEURISTIC, method="fastica", parts=1, library="sklearn.decomposition")


class IcaParameters(Parameters):
    components: PositiveInt | None = Field(None, description="How many to find; by default all.")


class Ica(Problem[IcaParameters]):
    name = "ica"
    sense = Sense.MAXIMIZE
    parameter_model = IcaParameters

    _latest: Deflated | None = None

    @classmethod
    def prepare(cls, data: Dataset, parameters: IcaParameters) -> Dataset:
        return whitened(data)

    @property
    def rank(self) -> int:
        return int(self.data.extras[WHITENING].shape[1])

    @property
    def count(self) -> int:
        return self.parameters.components or self.rank

    def validate(self) -> None:
        if self.count > self.rank:
            limit = f"{self.rank} columns" if self.rank == self.data.cols else f"rank {self.rank}"
            reason = "" if self.rank == self.data.cols else f" ({self.data.notes[-1]})"
            message = f"components is {self.count}, but {self.data.name} has {limit}{reason}"
            raise InputError(message, key="components")

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        relaxed = [Route(name, Role.RELAXATION, relaxation=name, parts=self.count) for name in relaxations]
        return [FAST_ICA, *relaxed]

    @cached_property
    def moments(self) -> Moments:
        table = self.table()
        samples = centred(table @ self.data.extras[WHITENING])
        if self.rank < self.data.cols:
            require_complete(table, samples)
        return Moments(samples)

    def question(self, witness: Arrays) -> Deflated:
        """Return the part that a witness speaks of. The latest is kept, with its forms."""
        found = int(shaped(witness, GIVEN + "number")) - 1
        if not 0 <= found < self.count:
            raise UnprovedError(f"there is no component {found + 1}")
        earlier = shaped(witness, GIVEN + "earlier", self.rank, found)
        basis = shaped(witness, GIVEN + "basis", self.rank, self.rank - found)
        asked = Deflated(self.data, self.moments, earlier, basis)
        if self._latest is None or digest(self._latest.given) != digest(asked.given):
            self._latest = asked
        return self._latest

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.POINT:
            return self.question(witness).objective(witness)
        if kind is Kind.BOUND:
            return self.question(witness).bound(witness)
        if kind is Kind.RELAXED:
            return self.question(witness).relaxed(witness)
        return super().evaluate(kind, relaxation, witness)

    def run(self, session: Session) -> None:
        with session.timed():
            vars(self).pop("moments", None)  # every solver's time includes the moments
            samples = self.moments.samples.mid
        if session.route == FAST_ICA:
            self._follow_fast_ica(session, samples)
        else:
            self._deflate(session, samples)

    def _begin(self, session: Session, earlier: Array) -> Deflated:
        self._latest = Deflated(self.data, self.moments, earlier, remaining_basis(earlier))
        session.begin(self._latest.number, self._latest.given)
        return self._latest

    def _follow_fast_ica(self, session: Session, samples: Array) -> None:
        """Its most extreme direction answers the first component's question."""
        with session.timed():
            directions, iterations = scores.fast_ica(samples, session.options.seed)
        session.count(iterations)
        kurtoses = scores.kurtoses(samples, directions)
        extreme = np.abs(kurtoses).argmax()
        question = self._begin(session, directions[:, :0])
        session.submit(Kind.POINT, {"coordinates": directions[:, extreme] @ question.basis})
        session.measure(kurtosis=float(kurtoses[extreme]), **scores.recovery(self.data, directions))

    def _deflate(self, session: Session, samples: Array) -> None:
        directions, givens = np.zeros((self.rank, 0)), []
        for _ in range(self.count):
            question = self._begin(session, directions)
            coordinates = solve_component(session, question)
            if coordinates is None or (session.remaining() <= 0 and not session.closed()):
                return
            directions = np.column_stack([directions, question.basis @ coordinates])
            givens.append(question.given)
        with session.aside():
            recovery = scores.recovery(self.data, directions)
            for number, kurtosis in enumerate(scores.kurtoses(samples, directions), start=1):
                session.begin(number, givens[number - 1])
                session.measure(kurtosis=float(kurtosis), **recovery)
            if session.options.illustrate and self.data.cols > 1:
                session.show(scores.axes_chart(self.data, samples, directions))

    def describe(self, witness: Arrays) -> dict[str, Any]:
        question = self.question(witness)
        directions = np.column_stack([question.earlier, question.basis @ witness["coordinates"]])
        return scores.describe(self.data, self.moments.samples.mid, directions)
