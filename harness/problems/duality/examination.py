"""One solve of an LP or QP: score what the solver returned, then find what it proves."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.forms.quadratic import Polyhedron, Quadratic
from harness.forms.solution import Claim
from harness.problems.duality.dual_program import DualProgram
from harness.problems.duality.infeasibility import PhaseOne, farkas_ray
from harness.problems.duality.kkt import score
from harness.problems.duality.lagrangian import Estimate, Lagrangian
from harness.problems.duality.membership import restored
from harness.problems.duality.routes import DUAL, INFEASIBLE, UNBOUNDED, claim_of, multipliers_of, point_of
from harness.problems.duality.units import Units
from harness.problems.session import Session
from harness.proof.evidence import Kind

MAGNIFICATIONS = 2


@dataclass
class Side:
    """What is known of the primal's or the dual's polyhedron: an accepted point, or a ray against any."""

    region: Polyhedron
    start: Array
    point: Array | None = None
    ray: Array | None = None

    @property
    def settled(self) -> bool:
        return self.point is not None or self.ray is not None


class Examination:
    """Works in the natural units, and hands in evidence in the program's own."""

    def __init__(self, session: Session, scaled: Quadratic, units: Units) -> None:
        self.session, self.units = session, units
        self.lagrangian = Lagrangian(scaled)
        self.primal, self.dual = (
            Side(region, np.zeros(region.cols)) for region in (scaled.region, self.lagrangian.dual_region())
        )

    def run(self) -> None:
        claim = self._solve()
        if claim is not Claim.LIMIT:
            self._settle(self.primal)
            if self.primal.ray is None or claim in UNBOUNDED:
                self._settle(self.dual)
        if claim in UNBOUNDED and self.primal.ray is not None and self.dual.ray is not None:
            self.session.read(claimed=Claim.INFEASIBLE_OR_UNBOUNDED)  # it meant, truly, an infeasible dual
        self._submit()

    def _solve(self) -> Claim:
        """Solve this route's program, and return its claim in the primal's terms."""
        session, form, dual = self.session, self.lagrangian.form, None
        if session.route == DUAL:
            with session.timed():
                dual = DualProgram.of(form)
            form = dual.form
        solution = session.solve(form)
        score(session, form, solution, self.units.objective)
        point, multipliers = point_of(solution, form), multipliers_of(solution, form)
        if solution.claim in INFEASIBLE and multipliers is not None:
            side = self.primal if dual is None else self.dual
            side.ray = farkas_ray(side.region, multipliers[: form.region.rows])
        elif point is not None:
            multipliers = np.zeros(len(form.region.lower)) if multipliers is None else multipliers
            if dual is not None:
                point, multipliers = -multipliers[: form.region.rows], dual.multipliers(point)
            self.primal.start = point
            self.dual.start = np.append(multipliers[: self.primal.region.rows], point[self.lagrangian.curved])
            self.primal.point, self.dual.point = self.lagrangian.polished(point, multipliers)
        return claim_of(solution, session.route)

    def _settle(self, side: Side) -> None:
        """Look for a point or a ray with the same solver, whose word counts for as little as before."""
        if side is self.dual and self.primal.ray is None and self.primal.point is None:
            return
        for _ in range(MAGNIFICATIONS):
            if side.settled or self.session.remaining() <= 0:
                return
            search = PhaseOne.around(side.region, side.start)
            try:
                solution = self.session.solve(search.form)
            except Exception:  # the row is about the solve that was planned
                break
            if (multipliers := multipliers_of(solution, search.form)) is not None:
                side.ray = farkas_ray(side.region, multipliers[: side.region.rows])
            if side.ray is not None or (point := point_of(solution, search.form)) is None:
                break
            side.start = search.point(point)
            side.point = restored(side.region, side.start)
        if not side.settled:
            side.point = restored(side.region, side.start)

    def _submit(self) -> None:
        session, units, primal, dual = self.session, self.units, self.primal, self.dual
        if primal.ray is not None:
            ray = primal.ray / units.constraints
            session.estimate(Kind.INFEASIBLE, 0.0, 0.0, {"farkas": ray / np.abs(ray).max()})
            return
        multipliers = np.ones(len(primal.region.lower))  # their natural size, while they are unknown
        witness = {}
        if dual.point is not None:
            multipliers = self.lagrangian.multipliers(dual.point)
            witness["multipliers"] = units.multipliers(multipliers)
            point = np.maximum(np.abs(primal.start), 1.0) if primal.point is None else primal.point
            self._estimate(Kind.BOUND, self.lagrangian.dual_value(dual.point, point), witness)
        if primal.point is None:
            return
        witness["point"] = primal.point * units.variables
        if dual.ray is not None:
            ray = -dual.ray[: dual.region.rows] * units.variables
            session.estimate(Kind.UNBOUNDED, 0.0, 0.0, {**witness, "ray": ray / np.abs(ray).max()})
        self._estimate(Kind.POINT, self.lagrangian.primal_value(primal.point, multipliers), witness)

    def _estimate(self, kind: Kind, found: Estimate, witness: dict[str, Array]) -> None:
        low, high = found.value - found.error, found.value + found.error
        if found.error > self.lagrangian.zero_level and low <= 0 <= high:
            low = high = high if kind is Kind.POINT else low  # too vague to pass for zero
        self.session.estimate(kind, low * self.units.objective, high * self.units.objective, dict(witness))
