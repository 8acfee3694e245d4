"""Proofs in balls that a program is infeasible or unbounded. A solver with no ray is asked for one."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from harness.arrays import Array
from harness.forms.approximate import usable
from harness.forms.cones import Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.region import Region, without_objective
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Claim, Solution
from harness.forms.units import Units
from harness.problems.conic.inquiry import ACCURACIES, THRESHOLDS, Candidate, Inquiry, Side, fitted
from harness.proof.candidates.interior import idle_rows, without_rows
from harness.proof.candidates.members import ScaledRegion
from harness.proof.conic import RAY
from harness.proof.tree import Kind

LEAST_RISE = 1e-7  # of the objective along a ray in the unit box, in natural units


def prove_infeasible(inquiry: Inquiry, ray: Array | None = None) -> None:
    """If the ray proves nothing, try one that is zero on the rows that only serve the objective."""

    def prove(raw: Array | None) -> None:
        region, units = Region.farkas(inquiry.program), 1 / inquiry.units.rows
        _prove(
            inquiry, Kind.INFEASIBLE, region, units, raw, lambda found: inquiry.submit(Kind.INFEASIBLE, found)
        )

    prove(_farkas_ray(inquiry, without_objective(inquiry.program), inquiry.units) if ray is None else ray)
    if ray is not None and inquiry.is_open and (idle := idle_rows(inquiry.stack)).any():
        program = without_rows(inquiry.stack, idle)
        if (lean := _farkas_ray(inquiry, program, Units.of(program))) is not None:
            prove(lean * ~idle)


def _farkas_ray(inquiry: Inquiry, program: VectorProgram, units: Units) -> Array | None:
    found = inquiry.consult(program, ACCURACIES[0], units)
    return inquiry.multipliers_of(found) if found.claim in INFEASIBLE else None


def prove_unbounded(inquiry: Inquiry, ray: Array | None = None) -> None:
    region = Region.rays(inquiry.program)
    if ray is None and (ray := _steepest_ray(inquiry, region)) is None:
        return
    starts = _feasible_points(inquiry)

    def offer(candidate: Candidate) -> bool:
        rule, witness = candidate
        arrays = {"multipliers": np.zeros(0)} | {RAY + name: values for name, values in witness.items()}
        joined = ({**start, **arrays} for own, start in starts if own is rule)
        return any(inquiry.submit(inquiry.unbounded, (rule, each)) for each in joined)

    _prove(inquiry, inquiry.unbounded, region, inquiry.units.variables, ray, offer)


def _prove(
    inquiry: Inquiry,
    kind: Kind,
    region: Region,
    units: Array,
    ray: Array | None,
    offer: Callable[[Candidate], bool],
) -> None:
    if ray is None or not ray.any():
        return
    ray = ray / np.abs(ray).max()
    side = Side(kind, ScaledRegion(region, fitted(units, ray)), ray, offer)
    for candidates in (side.nearby(), side.rounded(), side.on_faces(), inquiry.from_deepest(side)):
        if inquiry.is_open:
            inquiry.attempt(side, candidates)


def _steepest_ray(inquiry: Inquiry, region: Region) -> Array | None:
    """Maximise the cost over the rays within a box."""
    (lower, upper), units, cost = region.domain.ends, inquiry.units, inquiry.program.cost
    box = Limits.between(np.maximum(lower, -units.variables), np.minimum(upper, units.variables), type(cost))
    program = ConicProgram(cost, box, region.constraints)
    ray = inquiry.point_of(inquiry.consult(program, ACCURACIES[0], Units.of(program)))
    return ray if ray is not None and cost.mid @ ray > LEAST_RISE * units.objective else None


def _feasible_points(inquiry: Inquiry) -> list[Candidate]:
    """Return a proved feasible point under each rule, as far as one is found."""
    raw = inquiry.deepest(ScaledRegion(Region.primal(inquiry.program), inquiry.units.variables))
    if raw is None:
        return []
    side, starts = inquiry.primal(raw, np.zeros(0)), []
    for candidates in (chain(side.nearby(), side.on_faces(raw)), side.rounded()):
        with inquiry.recording(side.kind):
            if (found := next(filter(side.offer, candidates), None)) is not None:
                starts.append(found)
    return starts


def reread_unbounded(inquiry: Inquiry, solution: Solution) -> None:
    """A solver says `unbounded` for an infeasible dual, which is true of some infeasible programs too."""
    if solution.claim not in UNBOUNDED or inquiry.session.best(Kind.INFEASIBLE) is None:
        return
    region, ray = Region.rays(inquiry.program), usable(solution.ray, inquiry.program.domain.size)
    if ray is None and (ray := _steepest_ray(inquiry, region)) is None:
        return
    scaled = ScaledRegion(region, fitted(inquiry.units.variables, ray))
    depths = scaled.stack.depths(scaled.stack.values(ray)) / scaled.row_units
    if inquiry.program.cost.mid @ ray > 0 and depths.min() > -THRESHOLDS[-1]:
        inquiry.session.read(claimed=Claim.INFEASIBLE_OR_UNBOUNDED)
