"""PCA's three routes. The SDP's solutions alone make the bracket; the other two can only contradict it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Solution
from harness.forms.spectrum import Spectrum
from harness.problems.pca import scores
from harness.problems.pca.components import components_of
from harness.problems.pca.description import describe
from harness.problems.pca.krylov import dominant_subspace, few
from harness.problems.pca.separation import AngleSearch, Level, separations
from harness.problems.pca.statement import PcaStatement
from harness.problems.pca.svd import truncated_svd
from harness.problems.protocol import Parameters
from harness.problems.semidefinite.problem import SemidefiniteProblem
from harness.problems.session import Session
from harness.proof.candidates.eigenbound import NEGLIGIBLE, Ritz
from harness.proof.evidence import Exhibit, Outcome, Role, Route, Style
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind, Verdict

SVD = Route("svd", Role.EXACT, method="svd", cross_check=True)
PROJECTION = Route("projection", Role.HEURISTIC, method="ritz", cross_check=True)
SHOWN_BEYOND_K = 8


class PcaParameters(Parameters):
    k: PositiveInt = Field(description="The number of components.")


def round_to_projection(relaxed: Spectrum, gram: Array, k: int) -> Array:
    """Return an orthonormal basis whose projection is no worse than `relaxed`.

    With relaxed = U D U', the LP  max c'x, sum(x) = k, 0 <= x <= 1,  c = diag(U' F U),
    has an integral optimum: the k largest entries of c.
    """
    if relaxed.vectors.shape[1] == k:
        return relaxed.vectors
    energies = np.einsum("ij,ij->j", relaxed.vectors, gram @ relaxed.vectors)
    return relaxed.vectors[:, np.argsort(-energies, kind="stable")[:k]]


class Pca(PcaStatement, SemidefiniteProblem[PcaParameters]):
    parameter_model = PcaParameters
    expect = Verdict.TIGHT
    centers = True
    trusted = True

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        library = "scipy.sparse.linalg" if few(self.rank, min(self.data.rows, self.data.cols)) else ""
        checks = [replace(route, library=library) for route in (SVD, PROJECTION)]
        return [*checks, *super().routes(relaxations)]

    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        return {"basis": round_to_projection(relaxed, self.cost.mid, self.rank)}

    def lift(self, witness: Arrays) -> Array:
        return np.asarray(witness["basis"] @ witness["basis"].T)

    def dual_basis(self, point: Arrays) -> Array:
        return point["basis"]

    def prove_bound(
        self, session: Session, form: Semidefinite, solution: Solution, basis: Array | None, extra: Arrays
    ) -> None:
        """Prove the components' angles too. One level serves both proofs, if there is a gap after value k."""
        if basis is None:
            return super().prove_bound(session, form, solution, basis, extra)
        if self._settled_angles is not None:
            super().prove_bound(session, form, solution, basis, extra)
            return session.annotate(Kind.POINT, self._settled_angles)
        ritz = Ritz(form.cost, self.rank, basis)
        if solution.runners_up is not None:
            ritz.extend(solution.runners_up)
        level = self._level(session, ritz)
        if session.best(Kind.BOUND) is None:
            super().prove_bound(session, form, solution, basis, extra)
        session.annotate(Kind.POINT, self._angle_search(session.remaining).witness(ritz, level))

    def _angle_search(self, remaining: Callable[[], float]) -> AngleSearch:
        table = self.exact_table(FloatBall.exact(self.cost).column_sums)
        return AngleSearch(table, self.parameters.k, self.given, remaining)

    @cached_property
    def _settled_angles(self) -> Arrays | None:
        return self._angle_search(lambda: math.inf).settled()

    def _level(self, session: Session, ritz: Ritz) -> Level | None:
        for count, drop in separations(ritz, self.rank):
            level, factor = ritz.witness(count, drop)
            is_negligible = ritz.losses(count, np.array([drop]))[0] <= NEGLIGIBLE * count * ritz.room(count)
            if count == self.rank and is_negligible:
                if session.submit(Kind.BOUND, {"level": np.array(level), "factor": factor}):
                    return Level(level, factor)
            elif self.cost.is_below(level, factor):
                return Level(level, factor)
        return None

    def run(self, session: Session) -> None:
        if session.route.name == SVD.name:
            with session.timed():
                found = truncated_svd(self.data, self.rank)
            basis = found.basis
            session.keep("energies", found.energies)
            if found.optimum is not None:
                session.estimate(Kind.EXHAUSTIVE, *found.optimum, {})
        elif session.route.name == PROJECTION.name:
            gram = self.build(session, "sdp").cost.mid
            with session.timed():
                basis, steps = dominant_subspace(gram, self.rank, session.rng)
            session.count(steps)
        else:
            return super().run(session)
        if session.submit(Kind.POINT, {"basis": basis}) is not None:
            with session.aside():
                self._measure(session, basis)

    def score(self, session: Session, relaxed: Spectrum, point: Arrays) -> None:
        if not session.options.scored:
            return
        self._measure(session, point["basis"])
        if session.options.illustrate:
            shown = min(len(relaxed.matrix), self.rank + SHOWN_BEYOND_K)
            before = np.concatenate([relaxed.values, np.zeros(shown)])[:shown]
            series = {"before rounding": before, "after rounding": (np.arange(shown) < self.rank) * 1.0}
            session.show(Exhibit("Eigenvalues of P", Style.MARKERS, series, "index", "eigenvalue"))

    def _measure(self, session: Session, basis: Array) -> None:
        components = components_of(self.data, basis, self.parameters.k)
        session.keep("components", components)
        session.measure(reconstruction_error=scores.reconstruction_error(self.data, components))

    @classmethod
    def compare(cls, outcome: Outcome, others: Mapping[str, Outcome]) -> dict[str, float | None]:
        return scores.against_svd(outcome, others.get(SVD.name))

    def describe(self, witness: Arrays) -> dict[str, Any]:
        return describe(self.data, self.cost.mid, witness, self.parameters.k)
