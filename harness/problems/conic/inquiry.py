"""What every search for a conic program's proofs works with: the session, the solver and the two sides."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import from_text
from harness.arrays import Array, Arrays
from harness.forms.approximate import Stack, estimate, usable
from harness.forms.cones import VectorProgram
from harness.forms.region import Region, curved
from harness.forms.solution import Claim, Solution
from harness.forms.units import Units
from harness.problems.conic.kkt import score
from harness.problems.session import Session
from harness.proof.candidates.interior import deepest
from harness.proof.candidates.members import Face, ScaledRegion, rational_witnesses
from harness.proof.candidates.planning import exact_combinations
from harness.proof.conic import Prover, Rule
from harness.proof.convexity import implied_limits, is_definite
from harness.proof.correction import NOT_IMPLIED, Plan
from harness.proof.member import KERNEL, held_equations, narrowed
from harness.proof.tree import Kind

Candidate = tuple[Rule, Arrays]

ACCURACIES = (1e-10, 1e-12)  # of the further solves
PATIENCE, LEAST_PATIENCE = 8.0, 2.0  # they may take this many times the first, or these seconds
SNAPS = 3  # rounds of making violated linear rows equations
THRESHOLDS = (1e-7, 1e-5)  # a row this near its limit, in natural units, is tried as an equation
MOST_ROUNDED = 2000  # entries of a vector that is rounded to simple fractions
CONVEXITY_SHIFTS = (2.0**-44, 2.0**-36, 2.0**-26)


@dataclass(eq=False)
class Side:
    """A vector that should be near a member of a region, which would be evidence of this `kind`."""

    kind: Kind
    scaled: ScaledRegion
    raw: Array
    offer: Callable[[Candidate], bool]
    is_proved: bool = field(default=False, init=False)

    @cached_property
    def face(self) -> Face:
        return Face(self.scaled, self.raw, self.scaled.equalities())

    def mixed_with(self, interior: Array | None) -> Iterator[Candidate]:
        yield from _enclosed(self.face, interior)

    def nearby(self) -> Iterator[Candidate]:
        """Yield the candidates that need no further solve."""
        yield from self.mixed_with(None)
        centre = self.face.centre()
        for guess in (centre, centre / 64, 2 * self.raw):
            yield from self.mixed_with(guess)
        face: Face | None = self.face
        for _ in range(SNAPS):
            if face is None or (face := face.snapped()) is None:
                return
            yield from _enclosed(face, None)

    def on_faces(self, interior: Array | None = None) -> Iterator[Candidate]:
        """Hold the rows that are at a limit; with `interior`, those that are at one there too."""
        reference = self.raw if interior is None else interior
        tried = {self.scaled.equalities().tobytes()}  # by `nearby` and `mixed_with`
        for threshold, is_curved in product(THRESHOLDS, (False, True)):
            held = self.scaled.near_boundary(reference, threshold, curved=is_curved)
            if held.tobytes() not in tried:
                tried.add(held.tobytes())
                face = Face(self.scaled, self.raw, held)
                yield from _enclosed(face, None)
                yield from _enclosed(face, face.centre() if interior is None else interior)

    def rounded(self) -> Iterator[Candidate]:
        if len(self.raw) <= MOST_ROUNDED:
            yield from ((Rule.RATIONAL, each) for each in rational_witnesses(self.scaled, self.raw))


def _enclosed(face: Face, interior: Array | None) -> Iterator[Candidate]:
    return ((Rule.ENCLOSED, witness) for witness in face.witnesses(interior))


class Inquiry:
    """One program, on one solver. What is proved about it goes to a session.

    A feasible point is evidence of the kind `feasible`, and a ray from it of the kind `unbounded`.
    `patience` is the time that further solves may still take, and `has_iterates` says whether those of an
    interior-point method have been tried.
    """

    amplification = 1.0  # of the rounding errors, where the witnesses will be checked in other coordinates

    def __init__(
        self, session: Session, prover: Prover, feasible: Kind = Kind.POINT, unbounded: Kind = Kind.UNBOUNDED
    ) -> None:
        self.session, self.feasible, self.unbounded = session, feasible, unbounded
        self.prover, self.program = prover, prover.rounded()
        self.stack = Stack(self.program.terms, self.program.domain)
        self.patience, self.solve_seconds, self.has_iterates = math.inf, 0.0, False
        self._weights: dict[tuple[Kind, bytes], Arrays | None] = {}

    @cached_property
    def units(self) -> Units:
        return Units.of(self.program)

    @cached_property
    def dual_region(self) -> Region:
        return Region.dual(self.program)

    @property
    def is_settled(self) -> bool:
        session = self.session
        ends = session.best(self.feasible), session.best(Kind.BOUND)
        has_ray = session.best(Kind.INFEASIBLE) or session.best(self.unbounded)
        return bool(has_ray) or session.options.tolerances.closes(*ends, session.problem.sense)

    @property
    def is_open(self) -> bool:
        return self.session.remaining() > 0 and not self.is_settled

    def solve(self) -> Solution:
        """Make the solve that the row is about, and score it. A badly scaled model of ours is rescaled."""
        session = self.session
        with session.timed():
            units = Units.ones(self.program) if session.options.as_written else self.units.if_needed()
            scaled = units.scaled(self.program)
        before = session.remaining()
        solution = session.solve(scaled)
        self.solve_seconds = before - session.remaining()
        self.patience = max(LEAST_PATIENCE, PATIENCE * self.solve_seconds)
        with session.aside(), np.errstate(all="ignore"):
            score(session, scaled, solution, session.problem.sense * units.objective)
        return units.unscaled(solution)

    def consult(
        self, program: VectorProgram, accuracy: float, units: Units, start: Solution | None = None
    ) -> Solution:
        """Make a further solve. A failure here is not the failure of the solve that the row is about."""
        solution, before = Solution(Claim.GAVE_UP), self.session.remaining()
        with suppress(Exception):
            if self.patience > 0:
                scaled = units.scaled(program)
                solution = units.unscaled(self.session.consult(scaled, accuracy, start, self.patience))
        self.patience -= before - self.session.remaining()
        return solution

    def point_of(self, solution: Solution) -> Array | None:
        return usable(solution.point, self.program.domain.size)

    def multipliers_of(self, solution: Solution) -> Array | None:
        """Return the terms' multipliers in one vector."""
        sizes = [term.cone.size for term in self.program.terms]
        found = [usable(each, size) for each, size in zip(solution.multipliers, sizes, strict=False)]
        parts = [each for each in found if each is not None]
        return np.concatenate([np.zeros(0), *parts]) if len(parts) == len(sizes) else None

    def units_near(self, solution: Solution) -> Units:
        """Return units in which the optimum is about 1, and no variable is far above that."""
        if (point := self.point_of(solution)) is None or not point.any():
            return self.units
        value = abs(estimate(self.program, point) - self.program.constant)
        return self.units.around(self.program, point, value)

    def deepest(self, scaled: ScaledRegion) -> Array | None:
        """Ask the solver for the point of a region that has the most room."""
        program = deepest(scaled.stack, scaled.row_units)
        point = usable(self.consult(program, ACCURACIES[0], Units.of(program)).point, program.domain.size)
        return None if point is None else point[:-1]

    def from_deepest(self, side: Side) -> Iterator[Candidate]:
        if (interior := self.deepest(side.scaled)) is not None:
            yield from side.mixed_with(interior)
            yield from side.on_faces(interior)

    def primal(self, point: Array, multipliers: Array) -> Side:
        """The solver's multipliers go with the point, for the user to see."""

        def offer(candidate: Candidate) -> bool:
            rule, witness = candidate
            return self.submit(self.feasible, (rule, {**witness, "multipliers": multipliers}))

        units = fitted(self.units.variables, point)
        return Side(
            self.feasible, ScaledRegion(Region.primal(self.program), units, self.amplification), point, offer
        )

    def dual(self, multipliers: Array, point: Array) -> Side:
        def offer(candidate: Candidate) -> bool:
            rule, witness = candidate
            shifted = ({**witness, "convexity_shift": np.array(shift)} for shift in self._convexity_shifts)
            return any(self.submit(Kind.BOUND, (rule, each)) for each in shifted)

        places = curved(self.program)
        natural = fitted(self.units.objective / self.units.rows, multipliers)
        units = np.concatenate([natural, fitted(self.units.variables, point)[places]])
        scaled = ScaledRegion(self.dual_region, units, self.amplification)
        return Side(Kind.BOUND, scaled, np.concatenate([multipliers, point[places]]), offer)

    @cached_property
    def _convexity_shifts(self) -> tuple[float, ...]:
        """Exact arithmetic is slow, so a singular H on bounded variables is first tried with a shift."""
        hessian = self.program.hessian
        if hessian is None or is_definite(hessian, 0.0):
            return (0.0,)
        if not np.isfinite(np.array(implied_limits(self.program))[:, curved(self.program)]).all():
            return (0.0,)
        shifts = (hessian.shape[0] * shift for shift in CONVEXITY_SHIFTS)
        return next(((shift, 0.0) for shift in shifts if is_definite(hessian, shift)), (0.0,))

    def attempt(self, side: Side, candidates: Iterator[Candidate]) -> None:
        """Offer candidates until one is proved."""
        with self.recording(side.kind):
            side.is_proved |= any(map(side.offer, candidates))

    @contextmanager
    def recording(self, kind: Kind) -> Iterator[None]:
        """If the search for evidence of this kind gives up, keep its reason and go on."""
        try:
            yield
        except (UnprovedError, np.linalg.LinAlgError) as reason:
            self.session.rejected[kind] = str(reason)

    def submit(self, kind: Kind, candidate: Candidate) -> bool:
        """A Farkas ray is marked for those who describe it. Rounded weights that fail are made exact."""
        rule, witness = candidate
        if kind is Kind.INFEASIBLE:
            witness = {"is_farkas": np.array(True), **witness}
        if self.session.submit(kind, witness, rule) is not None:
            return True
        if rule is Rule.RATIONAL or kind is self.unbounded or self.session.rejected.get(kind) != NOT_IMPLIED:
            return False
        weights = self._exact_weights(kind, witness)
        return weights is not None and self.session.submit(kind, {**witness, **weights}, rule) is not None

    def _exact_weights(self, kind: Kind, witness: Arrays) -> Arrays | None:
        names = "held", "equation_stage", "unknown_stage", KERNEL
        key = kind, b"".join(witness[name].tobytes() for name in names if name in witness)
        if key not in self._weights:
            region_of = {Kind.BOUND: Region.dual, Kind.INFEASIBLE: Region.farkas}.get(kind, Region.primal)
            equations = held_equations(narrowed(region_of(self.prover.exact()), witness), witness["held"])
            self._weights[key] = exact_combinations(equations.matrix, Plan.of(witness))
        return self._weights[key]


def approximate(point: Array) -> Array:
    """Return a witness's vector in float64, whether it is that already or a text of rational numbers."""
    return from_text(point).mid if point.dtype == np.uint8 else point


def fitted(units: Array, vector: Array) -> Array:
    """Return the multiple of the units in which the vector's largest entry is 1."""
    return np.asarray(units * (np.abs(vector / units).max(initial=0.0) or 1.0))
