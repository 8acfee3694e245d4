"""From a solver's answer to a conic program to proofs: both ends of the bracket, or a ray.

The cheap attempts come first. Later ones ask the same solver for interior points and for more digits; its
word counts for as little there as anywhere.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import as_text, from_text
from harness.arrays import Array, Arrays, Sparse
from harness.forms.approximate import Stack, estimate, usable
from harness.forms.cones import Limits, VectorProgram
from harness.forms.region import Region, curved, without_objective
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Claim, Solution
from harness.forms.units import Units
from harness.problems.conic.kkt import score
from harness.problems.session import Session
from harness.proof.bracket import Tolerance
from harness.proof.candidates.balancing import balanced, balancing, cancellation
from harness.proof.candidates.interior import deepest, idle_rows, with_margins, without_rows
from harness.proof.candidates.members import Face, Landscape, rational_witnesses
from harness.proof.candidates.planning import exact_combinations
from harness.proof.conic import RAY, Prover, Rule
from harness.proof.convexity import implied_limits, is_definite
from harness.proof.correction import NOT_IMPLIED, Plan
from harness.proof.member import held_equations
from harness.proof.tree import Kind

Candidate = tuple[Rule, Arrays]

ACCURACIES = (1e-10, 1e-12)  # of the further solves, if the first leaves the bracket too wide
MARGINS = (1e-3, 1e-5, 1e-7)  # of an interior point, in natural units
TOTAL_MARGIN = 200  # with more rows than this, the margins shrink in proportion, to leave a feasible set
CLEARANCE = 10.0  # of a margin over the error that its solve is expected to make
PATIENCE, LEAST_PATIENCE = 8.0, 2.0  # the further solves may take this many times the first, or these seconds
BALANCINGS = 2
SNAPS = 3  # rounds of making violated linear rows equations
THRESHOLDS = (1e-7, 1e-5)  # a row this near its limit, in natural units, is tried as an equation
MOST_ROUNDED = 2000  # entries of a vector that is rounded to simple fractions
CONVEXITY_SHIFTS = (2.0**-44, 2.0**-36, 2.0**-26)

ADVICE = {
    Kind.BOUND: "try another solver, or give every variable bounds",
    Kind.INFEASIBLE: "try another solver; a program can be infeasible and have no Farkas ray",
    Kind.POINT: "try another solver, drop redundant equations, and write forced equalities as equations",
}


@dataclass(eq=False)
class Side:
    """A vector that should be near a member of a region, and a way to hand in the candidates."""

    landscape: Landscape
    raw: Array
    offer: Callable[[Candidate], bool]
    is_proved: bool = field(default=False, init=False)

    @cached_property
    def face(self) -> Face:
        return Face(self.landscape, self.raw, self.landscape.equalities())

    def attempt(self, candidates: Iterator[Candidate]) -> None:
        self.is_proved |= any(map(self.offer, candidates))

    def nearby(self) -> Iterator[Candidate]:
        yield from _enclosed(self.face.witnesses())
        centre = self.face.centre()
        for interior in (centre, centre / 64, 2 * self.raw):
            yield from _enclosed(self.face.witnesses(interior))
        face: Face | None = self.face
        for _ in range(SNAPS):
            if face is None or (face := face.snapped()) is None:
                return
            yield from _enclosed(face.witnesses())

    def on_faces(self, interior: Array | None = None) -> Iterator[Candidate]:
        """Hold the rows that are at a limit; with `interior`, those that are at one there too."""
        for threshold in THRESHOLDS:
            for is_curved in (False, True) if self.landscape.stack.curved else (False,):
                held = self.landscape.near_boundary(
                    self.raw if interior is None else interior, threshold, curved=is_curved
                )
                face = Face(self.landscape, self.raw, held)
                yield from _enclosed(face.witnesses())
                yield from _enclosed(face.witnesses(face.centre() if interior is None else interior))

    def rounded(self) -> Iterator[Candidate]:
        if len(self.raw) <= MOST_ROUNDED:
            yield from ((Rule.RATIONAL, each) for each in rational_witnesses(self.landscape, self.raw))


def _enclosed(witnesses: Iterator[Arrays]) -> Iterator[Candidate]:
    return ((Rule.ENCLOSED, witness) for witness in witnesses)


class Certification:
    """Proves what it can about one program, and submits it to a session.

    A feasible point is evidence of the kind `feasible`, and a ray from it of the kind `unbounded`.
    """

    def __init__(
        self, session: Session, prover: Prover, feasible: Kind = Kind.POINT, unbounded: Kind = Kind.UNBOUNDED
    ) -> None:
        self._session, self._feasible, self._unbounded = session, feasible, unbounded
        self._prover, self.program = prover, prover.rounded()
        self._stack = Stack(self.program.terms, self.program.domain)
        self._patience, self._amplification = math.inf, 1.0
        self._weights: dict[tuple[Kind, bytes], Arrays | None] = {}

    @cached_property
    def units(self) -> Units:
        return Units.of(self.program)

    @property
    def is_settled(self) -> bool:
        session, options = self._session, self._session.options
        ends = session.best(self._feasible), session.best(Kind.BOUND)
        has_ray = session.best(Kind.INFEASIBLE) or session.best(self._unbounded)
        tolerance = Tolerance(options.tolerance, options.absolute_tolerance)
        return bool(has_ray) or tolerance.closes(*ends, session.problem.sense)

    @property
    def _is_open(self) -> bool:
        return self._session.remaining() > 0 and not self.is_settled

    def solve(self) -> Solution:
        """Make the solve that the row is about, and score it. Only a badly scaled program is rescaled."""
        session = self._session
        with session.timed():
            units = self.units.if_needed()
            scaled = units.scaled(self.program)
        before = session.remaining()
        solution = session.solve(scaled)
        self._patience = max(LEAST_PATIENCE, PATIENCE * (before - session.remaining()))
        with session.aside(), np.errstate(all="ignore"):
            score(session, scaled, solution, session.problem.sense * units.objective)
        return units.unscaled(solution)

    def certify(self, solution: Solution) -> None:
        """Take a solver's answer to `program`, in that program's own units."""
        first = solution
        with np.errstate(all="ignore"):
            self._examine(solution, self._session.options.accuracy, self.units.if_needed())
            for accuracy in ACCURACIES:
                if not self._is_open or solution.claim is Claim.LIMIT:
                    break
                units = self._units_near(solution)
                solution = self._consult(self.program, accuracy, units)
                self._examine(solution, accuracy, units)
            self._rebalance(first if solution.point is None else solution)
            for kind in (Kind.INFEASIBLE, self._unbounded):
                if (
                    self._is_open
                    and self._session.best(self._feasible if kind is Kind.INFEASIBLE else Kind.BOUND) is None
                ):
                    self._find_ray(kind, None)
            self._reread_unbounded(first)
        self._explain(solution)

    def _rebalance(self, solution: Solution) -> None:
        """Solve again with each cone's entries at one size. Each answer shows those sizes better."""
        tried = None
        for _ in range(BALANCINGS):
            point = usable(solution.point, self.program.domain.size)
            if point is None or not self._is_open or solution.claim is Claim.LIMIT or self._patience <= 0:
                return
            change = balancing(self._stack, point)
            if change is None or (tried is not None and not (change != tried).nnz):
                return
            solution, tried = _Balanced(self, change).improve(), change

    def _reread_unbounded(self, solution: Solution) -> None:
        """A solver says `unbounded` for an infeasible dual, which is true of some infeasible programs too."""
        if solution.claim not in UNBOUNDED or self._session.best(Kind.INFEASIBLE) is None:
            return
        region, ray = Region.rays(self.program), usable(solution.ray, self.program.domain.size)
        if ray is None and (ray := self._steepest_ray(region)) is None:
            return
        landscape = Landscape(region, _fitted(self.units.variables, ray))
        depths = landscape.stack.depths(landscape.stack.values(ray)) / landscape.row_units
        if self.program.cost.mid @ ray > 0 and depths.min() > -THRESHOLDS[-1]:
            self._session.read(claimed=Claim.INFEASIBLE_OR_UNBOUNDED)

    def _examine(self, solution: Solution, accuracy: float, units: Units) -> None:
        point, multipliers = usable(solution.point, self.program.domain.size), self._multipliers(solution)
        if solution.claim in INFEASIBLE:
            self._find_ray(Kind.INFEASIBLE, multipliers)
            if self._is_open and self._lean_ray is not None:
                self._find_ray(Kind.INFEASIBLE, self._lean_ray)
        elif solution.claim in UNBOUNDED:
            self._find_ray(self._unbounded, usable(solution.ray, self.program.domain.size))
        elif point is not None:
            multipliers = np.zeros(len(self.units.rows)) if multipliers is None else multipliers
            self._bracket(
                self._primal(point, multipliers), self._dual(multipliers, point), solution, accuracy, units
            )

    def _bracket(self, primal: Side, dual: Side, solution: Solution, accuracy: float, units: Units) -> None:
        if self.program.hessian is None and not self.program.cost.mid.any():
            dual.attempt(iter([(Rule.RATIONAL, {"point": _zeros(len(dual.raw))})]))
        sides = [side for side in (primal, dual) if not side.is_proved]
        for side in sides:
            self._attempt(side, side.nearby())
        for margin in MARGINS:
            if self._is_open and solution.claim is not Claim.LIMIT:
                with self._recorded(self._feasible):
                    if self._mix_with_margins(primal, dual, solution, margin, accuracy, units):
                        break
        for side in sides:
            if self._is_open:
                self._attempt(side, side.rounded())
            if self._is_open and not side.is_proved:
                self._attempt(side, chain(side.on_faces(), self._from_deepest(side)))

    def _mix_with_margins(
        self, primal: Side, dual: Side, solution: Solution, margin: float, accuracy: float, units: Units
    ) -> bool:
        """One more solve, of the program with margins, gives an interior point of both sides."""
        count = len(self.units.rows)
        dual_units = np.concatenate(
            [dual.landscape.units[:count], dual.landscape.row_units[: len(primal.raw)]]
        )
        margin *= min(1.0, TOTAL_MARGIN / max(1, int(np.count_nonzero(self._stack.inward))))
        violation = max(accuracy, primal.face.violation, dual.face.violation)
        if margin < 2 * violation:
            return True
        margins = margin * primal.landscape.row_units, margin * self._stack.per_cone(dual_units)
        program, added = with_margins(self.program, *margins)
        found = self._consult(program, accuracy * max(1.0, margin / violation / CLEARANCE), units, solution)
        point = usable(found.point, len(primal.raw))
        if point is None or (multipliers := self._multipliers(found)) is None:
            return False
        inner = np.concatenate([multipliers + added[:count], point[curved(self.program)]])
        for side, interior in ((primal, point), (dual, inner)):
            self._attempt(side, _enclosed(side.face.witnesses(interior)))
        return primal.is_proved and dual.is_proved

    def _from_deepest(self, side: Side) -> Iterator[Candidate]:
        if (interior := self._deepest(side.landscape)) is not None:
            yield from _enclosed(side.face.witnesses(interior))
            yield from side.on_faces(interior)

    def _deepest(self, landscape: Landscape) -> Array | None:
        program = deepest(landscape.stack, landscape.row_units)
        found = self._consult(program, ACCURACIES[0], Units.of(program))
        point = usable(found.point, program.domain.size)
        return None if point is None else point[:-1]

    def _find_ray(self, kind: Kind, raw: Array | None) -> None:
        """Prove the program infeasible or unbounded, from the solver's ray or one that it is asked for."""
        if kind is Kind.INFEASIBLE:
            region, natural = Region.farkas(self.program), 1 / self.units.rows
            if raw is None:
                found = self._consult(without_objective(self.program), ACCURACIES[0], self.units)
                raw = self._multipliers(found) if found.claim in INFEASIBLE else None
            starts: list[Candidate] = []
        else:
            region, natural = Region.rays(self.program), self.units.variables
            raw = self._steepest_ray(region) if raw is None else raw
            starts = [] if raw is None else self._feasible_points()
        if raw is None or not raw.any():
            return

        def offer(candidate: Candidate) -> bool:
            rule, witness = candidate
            if kind is Kind.INFEASIBLE:
                return self._submit(kind, candidate)
            ray = {RAY + name: values for name, values in witness.items()}
            return any(
                self._submit(kind, (rule, {**start, **ray, "multipliers": np.zeros(0)}))
                for own, start in starts
                if own is rule
            )

        raw = raw / np.abs(raw).max()
        side = Side(Landscape(region, _fitted(natural, raw)), raw, offer)
        for candidates in (side.nearby(), side.rounded(), side.on_faces(), self._from_deepest(side)):
            if self._is_open:
                self._attempt(side, candidates, kind)

    @cached_property
    def _lean_ray(self) -> Array | None:
        """A Farkas ray that is zero on the idle rows, if there are any."""
        if not (idle := idle_rows(self._stack)).any():
            return None
        program = without_rows(self._stack, idle)
        found = self._consult(program, ACCURACIES[0], Units.of(program))
        multipliers = self._multipliers(found) if found.claim in INFEASIBLE else None
        return None if multipliers is None else multipliers * ~idle

    def _steepest_ray(self, region: Region) -> Array | None:
        """Maximise the cost over the rays within a box."""
        lower, upper = region.domain.ends
        box = np.maximum(lower, -self.units.variables), np.minimum(upper, self.units.variables)
        domain = Limits.between(*box, type(self.program.cost))
        program: VectorProgram = type(self.program)(self.program.cost, domain, region.constraints)
        found = self._consult(program, ACCURACIES[0], Units.of(program))
        ray = usable(found.point, domain.size)
        return ray if ray is not None and self.program.cost.mid @ ray > 1e-7 * self.units.objective else None

    def _feasible_points(self) -> list[Candidate]:
        """Return a proved feasible point under each rule, as far as one is found."""
        raw, starts = self._deepest(Landscape(Region.primal(self.program), self.units.variables)), []
        if raw is not None:
            side = self._primal(raw, np.zeros(0))
            for candidates in (chain(side.nearby(), side.on_faces(raw)), side.rounded()):
                with self._recorded(self._feasible):
                    starts += [found for found in [next(filter(side.offer, candidates), None)] if found]
        return starts

    def _primal(self, point: Array, multipliers: Array) -> Side:
        """The solver's multipliers go with the point, for the user to see."""

        def offer(candidate: Candidate) -> bool:
            return self._submit(self._feasible, (candidate[0], {**candidate[1], "multipliers": multipliers}))

        units = _fitted(self.units.variables, point)
        return Side(Landscape(Region.primal(self.program), units, self._amplification), point, offer)

    def _dual(self, multipliers: Array, point: Array) -> Side:
        def offer(candidate: Candidate) -> bool:
            rule, witness = candidate
            shifted = ({**witness, "convexity_shift": np.array(shift)} for shift in self._convexity_shifts)
            return any(self._submit(Kind.BOUND, (rule, each)) for each in shifted)

        places = curved(self.program)
        natural = _fitted(self.units.objective / self.units.rows, multipliers)
        units = np.concatenate([natural, _fitted(self.units.variables, point)[places]])
        landscape = Landscape(self._dual_region, units, self._amplification)
        return Side(landscape, np.concatenate([multipliers, point[places]]), offer)

    @cached_property
    def _dual_region(self) -> Region:
        return Region.dual(self.program)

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

    def _multipliers(self, solution: Solution) -> Array | None:
        """Return the terms' multipliers in one vector."""
        sizes = [term.cone.size for term in self.program.terms]
        found = [usable(each, size) for each, size in zip(solution.multipliers, sizes, strict=False)]
        parts = [each for each in found if each is not None]
        return np.concatenate([np.zeros(0), *parts]) if len(parts) == len(sizes) else None

    def _units_near(self, solution: Solution) -> Units:
        """Return units in which the optimum is about 1, and no variable is far above that."""
        units = self.units
        if (point := usable(solution.point, self.program.domain.size)) is None or not point.any():
            return units
        value = abs(estimate(self.program, point) - self.program.constant)
        return units.around(self.program, point, value)

    def _consult(
        self, program: VectorProgram, accuracy: float, units: Units, start: Solution | None = None
    ) -> Solution:
        """A failure here is not the failure of the solve that the row is about."""
        solution, before = Solution(Claim.GAVE_UP), self._session.remaining()
        with suppress(Exception):
            if self._patience > 0:
                scaled = units.scaled(program)
                solution = units.unscaled(self._session.consult(scaled, accuracy, start, self._patience))
        self._patience -= before - self._session.remaining()
        return solution

    def _submit(self, kind: Kind, candidate: Candidate) -> bool:
        rule, witness = candidate
        if self._session.submit(kind, witness, rule) is not None:
            return True
        if (
            rule is Rule.RATIONAL
            or kind is self._unbounded
            or self._session.rejected.get(kind) != NOT_IMPLIED
        ):
            return False
        key = kind, b"".join(witness[name].tobytes() for name in ("held", "equation_stage", "unknown_stage"))
        if key not in self._weights:
            region_of = {Kind.BOUND: Region.dual, Kind.INFEASIBLE: Region.farkas}.get(kind, Region.primal)
            equations = held_equations(region_of(self._prover.exact()), witness["held"])
            self._weights[key] = exact_combinations(equations.matrix, Plan.of(witness))
        weights = self._weights[key]
        return weights is not None and self._session.submit(kind, {**witness, **weights}, rule) is not None

    def _attempt(self, side: Side, candidates: Iterator[Candidate], kind: Kind | None = None) -> None:
        with self._recorded(
            kind or (Kind.BOUND if side.landscape.region is self._dual_region else self._feasible)
        ):
            side.attempt(candidates)

    @contextmanager
    def _recorded(self, kind: Kind) -> Iterator[None]:
        try:
            yield
        except (UnprovedError, np.linalg.LinAlgError) as reason:
            self._session.rejected[kind] = str(reason)

    def _explain(self, solution: Solution) -> None:
        session = self._session
        if self.is_settled:
            return
        if solution.claim in INFEASIBLE and session.best(self._feasible) is None:
            missing = [Kind.INFEASIBLE]
        elif solution.claim in UNBOUNDED and session.best(Kind.BOUND) is None:
            missing = [self._unbounded]
        else:
            missing = [kind for kind in (self._feasible, Kind.BOUND) if session.best(kind) is None]
        for kind in missing:
            reason = session.rejected.get(
                kind, "nothing near the solver's answer is strictly inside the cones"
            )
            session.rejected[kind] = f"{reason}; {ADVICE.get(kind, ADVICE[Kind.POINT])}"


class _Balanced(Certification):
    """Searches in a program whose cones were mapped onto themselves, for witnesses of the original."""

    def __init__(self, original: Certification, change: Sparse) -> None:
        program = balanced(original.program, change)
        prover = replace(original._prover, rounded=lambda: program)
        super().__init__(original._session, prover, original._feasible, original._unbounded)
        self._original, self._restoring, self._patience = original, change.T.tocsr(), original._patience
        self._amplification = cancellation(change)

    def improve(self) -> Solution:
        solution, units = Solution(Claim.GAVE_UP), self.units
        for accuracy in ACCURACIES:
            if self._is_open:
                found = self._consult(self.program, accuracy, units)
                if found.claim in INFEASIBLE or found.claim in UNBOUNDED or found.point is None:
                    break
                self._examine(solution := found, accuracy, units)
                units = self._units_near(solution)
        self._original._patience = self._patience
        return solution

    def _submit(self, kind: Kind, candidate: Candidate) -> bool:
        (rule, witness), original, restoring = candidate, self._original, self._restoring
        if kind is not Kind.BOUND:
            multipliers = restoring @ witness["multipliers"]
            return original._submit(kind, (rule, {**witness, "multipliers": multipliers}))
        if rule is Rule.RATIONAL:
            return False
        point, units, count = witness["point"].copy(), witness["unknown_scale"].copy(), restoring.shape[0]
        point[:count], units[:count] = restoring @ point[:count], abs(restoring) @ units[:count]
        landscape = Landscape(original._dual_region, units)
        held = np.roll(witness["held"], -len(point))  # a witness lists the variables first
        face = Face(landscape, point, np.where(held, held, landscape.near_boundary(point, 0.0, curved=False)))
        return original._submit(kind, (rule, {**witness, **face.witness(face.point)}))


def approximate(point: Array) -> Array:
    """Return a witness's vector in float64, whether it is that already or a text of rational numbers."""
    return from_text(point).mid if point.dtype == np.uint8 else point


def _fitted(units: Array, vector: Array) -> Array:
    """Return the multiple of the units in which the vector's largest entry is 1."""
    return np.asarray(units * (np.abs(vector / units).max(initial=0.0) or 1.0))


def _zeros(size: int) -> Array:
    return as_text([0] * size)
