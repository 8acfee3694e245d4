"""What a witness proves about a polynomial problem. Each rung is rebuilt from the stored problem.

A witness about a rung names a scaling, cliques and the cuts in use. Whatever they are, the program has only
constraints that the rung implies, so its bounds are the rung's. A point of the rung must have whole cliques,
and satisfy every cut.

A case of branch and bound is the same statement with its variables in a smaller box.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, from_text, objects
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.forms.cones import Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.storage import is_maximized
from harness.polynomial.lifting import Lifting
from harness.polynomial.problem import PolynomialProblem, problem_of
from harness.polynomial.programs import NO_CUTS, Programs
from harness.polynomial.rungs import CUTS, RLT, RUNGS, Rung, degree_of, lowest_rung, misfit
from harness.polynomial.sparsity import Cliques, Symmetry
from harness.polynomial.system import Scaling, System
from harness.problems.polynomial.box_bounds import Cube, Quadratics, linear_bound
from harness.problems.polynomial.boxes import Box, Space
from harness.problems.polynomial.enumeration import Enumerated, enumerate_all
from harness.problems.polynomial.feasible import point_value
from harness.problems.polynomial.lagrangian import framed_bound, lagrangian_bound
from harness.problems.polynomial.unbounded import require_ray
from harness.problems.statement import Case, Division, P, Rule, Statement, shaped
from harness.proof import conic
from harness.proof.tree import RELAXED_POINTS, Kind, Method, Sense

CHARGED, CONTRADICTORY = "charged", "contradictory"
LINEAR, QUADRATIC, ROUNDED = "linear", "quadratic", "rounded"
KEPT_LIFTINGS = 3


@dataclass(frozen=True, eq=False)
class Shape:
    """How a witness lays its rung out. A `face` has weights that show some inequalities to be equations."""

    scaling: Scaling
    cliques: Cliques
    face: bytes = b""

    @classmethod
    def read(cls, witness: Arrays, count: int) -> Self:
        scaling = Scaling(shaped(witness, "centre", count), shaped(witness, "scale", count))
        cliques = Cliques.read(witness["cliques"], witness["clique_sizes"], count)
        return cls(scaling, cliques, witness.get("face", np.zeros(0)).astype(np.uint8).tobytes())

    def arrays(self) -> dict[str, Array]:
        members = self.cliques.members
        return {
            "centre": self.scaling.centre,
            "scale": self.scaling.scale,
            "cliques": np.array([variable for clique in members for variable in clique], np.int32),
            "clique_sizes": np.array([len(clique) for clique in members], np.int32),
            "face": np.frombuffer(self.face, np.uint8),
        }


class PolynomialStatement(Statement[P]):
    name = "polynomial"
    sense = Sense.MINIMIZE
    relaxations = tuple(RUNGS)
    layout = Layout.PROGRAM

    @classmethod
    def sense_of(cls, data: Dataset) -> Sense:
        return Sense.MAXIMIZE if is_maximized(data) else Sense.MINIMIZE

    _root: Self | None = None

    @property
    def root(self) -> Self:
        """The statement of the whole problem."""
        return self._root or self

    @cached_property
    def problem(self) -> PolynomialProblem:
        return problem_of(self.data, self.ball) if self.root is self else self._narrowed(self.root.problem)

    @cached_property
    def exact(self) -> PolynomialProblem:
        return problem_of(self.data, ExactBall) if self.root is self else self._narrowed(self.root.exact)

    def _narrowed(self, whole: PolynomialProblem) -> PolynomialProblem:
        return replace(whole, bounds=self.box.narrowed(whole.bounds, self.root.exact.bounds))

    @cached_property
    def space(self) -> Space:
        return Space(self.exact) if self.root is self else self.root.space

    @cached_property
    def quadratics(self) -> Quadratics:
        return Quadratics(self.problem, lambda: self.exact) if self.root is self else self.root.quadratics

    @cached_property
    def box(self) -> Box:
        """At the root, what the bounds, the linear constraints and any balls imply."""
        box, count = self.space.box(), self.exact.variables
        if box.is_finite.all() or box.is_empty or degree_of(self.exact) < 2:
            return box
        system = self.system(lowest_rung(self.exact), Scaling(np.zeros(count), np.ones(count)))
        return self.space.box(np.exp2(system.square_exponents.clip(min=-1000)))

    @cached_property
    def cube(self) -> Cube:
        return Cube(self.quadratics, self.box, self.space.is_binary(self.box))

    @cached_property
    def is_cube(self) -> bool:
        """Whether each constraint is an end of the box, or says that a variable is at one of its ends."""
        exact, box, equalities = self.exact, self.box, self.exact.equalities
        if exact.inequalities.size or exact.cones or degree_of(exact) > 2 or not box.is_finite.all():
            return False
        held, bounds = list(equalities.univariate.values()), self.bounded.bounds
        pairs = [exact.roots.get(variable) for variable in held]
        ends = ExactBall.exact(np.column_stack([box.lower, box.upper]))
        return bool(
            not box.is_empty
            and len(set(held)) == equalities.size
            and pairs == ends.entries[held].tolist()
            and (bounds.has_lower & bounds.has_upper).all()
            and ((bounds.lower - ends[:, 0]).is_zero() & (bounds.upper - ends[:, 1]).is_zero()).all()
        )

    def branch_on(self, choice: Arrays) -> Sequence[Self]:
        """Split a `variable` `at` a value; or keep one half, if a reflection maps the other onto it."""
        variable = shaped(choice, "variable")
        if variable.dtype.kind != "i" or not 0 <= (number := int(variable)) < len(self.box.lower):
            raise UnprovedError("the split is of no variable")
        if "at" in choice:
            boxes = self.space.split(self.box, number, float(shaped(choice, "at")))
        else:
            scaling = Scaling(*(shaped(choice, name, len(self.box.lower)) for name in ("centre", "scale")))
            if not self.reflected(scaling)[number]:
                raise UnprovedError("no reflection of the variable maps the problem to itself")
            boxes = list(self.space.part(self.box, number, float(scaling.centre[number]), np.inf))
        cases = [type(self)(self.data, self.parameters, self.ball) for _ in boxes]
        for case, box in zip(cases, boxes, strict=True):
            case._root, case.box = self.root, box
        return cases

    def reflected(self, scaling: Scaling) -> Array:
        """Mark the variables that a symmetry of the whole problem reflects about the scaling's centre."""
        exact = self.root.exact
        if self.root is not self or exact.groups or (scaling.centre[exact.integer] % 0.5).any():
            return np.zeros(exact.variables, bool)
        if scaling.key not in self._reflected:
            self._reflected[scaling.key] = Symmetry.of(self.system(lowest_rung(exact), scaling)).parities != 0
        return self._reflected[scaling.key]

    @cached_property
    def _reflected(self) -> dict[bytes, Array]:
        return {}

    @cached_property
    def bounded(self) -> PolynomialProblem:
        """The exact problem, in which a variable with two values, as by x^2 = 1, has them as its bounds."""
        bounds, roots = self.exact.bounds, self.exact.roots
        pairs = {variable: values for variable, values in roots.items() if len(values) == 2}
        places = np.array(list(pairs), np.intp)
        least, most = (ExactBall(objects(values[end] for values in pairs.values())) for end in (0, 1))
        raised = ~bounds.has_lower[places] | (least - bounds.lower[places]).is_nonnegative()
        lowered = ~bounds.has_upper[places] | (bounds.upper[places] - most).is_nonnegative()
        is_tightened = raised & lowered & ~bounds.fixed[places]
        is_added = np.isin(np.arange(bounds.size), places := places[is_tightened])
        lower = bounds.lower.replaced(places, least[is_tightened])
        upper = bounds.upper.replaced(places, most[is_tightened])
        limits = Limits(lower, upper, bounds.has_lower | is_added, bounds.has_upper | is_added, bounds.fixed)
        return replace(self.exact, bounds=limits)

    @cached_property
    def enumeration(self) -> Enumerated:
        return enumerate_all(self.exact)

    @cached_property
    def _systems(self) -> dict[Any, System]:
        return {}

    @cached_property
    def _programs(self) -> dict[Any, tuple[Programs, Programs]]:
        return {}

    def system(self, rung: Rung, scaling: Scaling) -> System:
        key = rung.order, rung.is_convex, rung.is_lifted, scaling.key
        if key not in self._systems:
            if reason := misfit(rung, self.exact):
                raise UnprovedError(f"`{rung.name}` does not apply: {reason}")
            self._systems[key] = System.of(self.bounded, rung, scaling)
        return self._systems[key]

    def programs(self, rung: Rung, shape: Shape) -> tuple[Programs, Programs]:
        """Return the rung's programs in this statement's arithmetic, and exactly."""
        rung = RLT if rung.has_cuts else rung
        key = rung, shape.scaling.key, shape.cliques, shape.face
        if key not in self._programs:
            if shape.face:
                whole = self.programs(rung, replace(shape, face=b""))[0].lifting
                lifting = whole.on_face(from_text(shape.arrays()["face"]))
            else:
                lifting = Lifting(
                    self.system(rung, shape.scaling), rung, shape.cliques, rung.degree(self.exact)
                )
            if len(self._programs) >= KEPT_LIFTINGS:
                del self._programs[next(iter(self._programs))]
            self._programs[key] = Programs(lifting, self.ball), Programs(lifting, ExactBall)
        return self._programs[key]

    def prover(self, rung: Rung, shape: Shape, cuts: Array, *, strict: bool = False) -> conic.Prover:
        if cuts.size and not rung.has_cuts:
            raise UnprovedError(f"`{rung.name}` has no cuts")
        both = self.programs(rung, shape)
        return conic.Prover(*(cache(partial(each.program, cuts, strict=strict)) for each in both))

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.POINT:
            return point_value(self.root.problem, lambda: self.root.exact, witness)
        if kind is Kind.EXHAUSTIVE:
            return self.enumeration.proved_bound()
        if kind is Kind.UNBOUNDED:
            require_ray(self.root.exact, witness)
            return self.ball.exact(0.0)
        return super().evaluate(kind, relaxation, witness)

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        kinds = Kind.BOUND, Kind.INFEASIBLE, *RELAXED_POINTS
        return {
            **{(kind, rule): partial(self._conic, kind, rule) for kind in kinds for rule in conic.Rule},
            (Kind.BOUND, CHARGED): self._charged,
            (Kind.BOUND, "lagrangian"): self._lagrangian,
            (Kind.EXHAUSTIVE, "lagrangian"): lambda _, found: framed_bound(self.problem, self.exact, found),
            (Kind.INFEASIBLE, CONTRADICTORY): self._contradictory,
            (Kind.INFEASIBLE, "enumerated"): self._enumerated,
            **{(Kind.EXHAUSTIVE, rule): partial(self._in_box, rule) for rule in (LINEAR, QUADRATIC)},
            **{(Kind.INFEASIBLE, rule): partial(self._empty_box, rule) for rule in (LINEAR, QUADRATIC)},
            (Kind.EXHAUSTIVE, ROUNDED): self._rounded,
            (Kind.BOUND, QUADRATIC): self._bound_on_cube,
            (Kind.RELAXED, QUADRATIC): self._point_on_cube,
        }

    def _gain_in_box(self, rule: str, witness: Arrays, *, has_objective: bool) -> Ball:
        if rule == LINEAR:
            return linear_bound(self.quadratics, self.box, witness, has_objective=has_objective)
        return self.cube.bound(witness, has_objective=has_objective)

    def _in_box(self, rule: str, _: str, witness: Arrays) -> Ball:
        return self._signed(self.space.rounded(self._gain_in_box(rule, witness, has_objective=True)))

    def _empty_box(self, rule: str, relaxation: str, witness: Arrays) -> Ball:
        if relaxation:
            raise UnprovedError(f"a box says nothing of `{relaxation}`")
        if not (self.box.is_empty or self._gain_in_box(rule, witness, has_objective=False).upper < 0):
            raise UnprovedError("the multipliers do not show the box to be empty")
        return self.ball.exact(0.0)

    def _rounded(self, _: str, witness: Arrays) -> Division:
        def finish(bound: Ball) -> Ball:
            return self._signed(self.space.rounded(self._signed(bound)))

        return Division(Method.SPLIT, {"0": Case(self)}, finish)

    def _cube_for(self, relaxation: str) -> Cube:
        if relaxation not in (RLT.name, CUTS.name) or not self.is_cube:
            raise UnprovedError(f"`{relaxation}` of this problem is not that of a cube")
        return self.cube

    def _bound_on_cube(self, relaxation: str, witness: Arrays) -> Ball:
        """A triangle through the constant is the product of two bounds."""
        bound, cuts = self._cube_for(relaxation).bound(witness), witness["cuts"]
        are_products = (abs(cuts) == 1).any(axis=1).all()
        if (np.count_nonzero(cuts, axis=1) > 3).any() or not (are_products or relaxation == CUTS.name):
            raise UnprovedError(f"a cut is not one of `{relaxation}`")
        return self._signed(bound)

    def _point_on_cube(self, relaxation: str, witness: Arrays) -> Ball:
        return self._signed(self._cube_for(relaxation).relaxed(witness, has_cuts=relaxation == CUTS.name))

    def _read(self, relaxation: str, witness: Arrays) -> tuple[Rung, Shape, Programs]:
        if relaxation not in RUNGS:
            raise UnprovedError(f"there is no relaxation `{relaxation}`")
        rung, shape = RUNGS[relaxation], Shape.read(witness, self.exact.variables)
        return rung, shape, self.programs(rung, shape)[0]

    def _conic(self, kind: Kind, rule: str, relaxation: str, witness: Arrays) -> Ball:
        rung, shape, programs = self._read(relaxation, witness)
        if kind in RELAXED_POINTS:
            lifting = programs.lifting
            if lifting.is_contradictory or not shape.cliques.are_whole(lifting.system, rung):
                raise UnprovedError(
                    f"a point on these cliques need not extend to the whole of `{relaxation}`"
                )
            prover = self.prover(rung, shape, programs.all_cuts if rung.has_cuts else NO_CUTS, strict=True)
        else:
            prover = self.prover(rung, shape, witness["cuts"])
        return self._signed(prover.evaluate(kind, rule, witness))

    def _charged(self, relaxation: str, witness: Arrays) -> Ball:
        rung, shape, programs = self._read(relaxation, witness)
        if (radii := programs.radii) is None:
            raise UnprovedError("the constraints are not shown to bound the moments")
        program = self.prover(rung, shape, witness["cuts"]).rounded()
        return self._signed(charged_bound(program, radii, witness))

    def _contradictory(self, relaxation: str, witness: Arrays) -> Ball:
        if not self._read(relaxation, witness)[2].lifting.is_contradictory:
            raise UnprovedError("the constraints do not reduce to a contradiction")
        return self.ball.exact(0.0)

    def _lagrangian(self, relaxation: str, witness: Arrays) -> Ball:
        """The Lagrangian dual is that of `shor`, which every rung but `convex` implies."""
        if relaxation not in RUNGS or RUNGS[relaxation].is_convex or misfit(RUNGS[relaxation], self.problem):
            raise UnprovedError(f"the Lagrangian is no bound on `{relaxation}`")
        return lagrangian_bound(self.problem, witness)

    def _enumerated(self, relaxation: str, witness: Arrays) -> Ball:
        if relaxation:
            raise UnprovedError(f"enumeration says nothing of `{relaxation}`")
        self.enumeration.require_empty()
        return self.ball.exact(0.0)

    def _signed(self, value: Ball) -> Ball:
        return value if self.sense > 0 else -value


def charged_bound(program: VectorProgram, radii: Array, witness: Arrays) -> Ball:
    """Weak duality for `multipliers` in the polar cones, whose residual is charged to |y| <= radii."""
    ball, ends = type(program.cost), np.cumsum([0, *(term.cone.size for term in program.terms)])
    everything = ball.exact(shaped(witness, "multipliers", int(ends[-1])))
    multipliers, residual = [everything[start:stop] for start, stop in pairwise(ends)], program.cost
    for term, own in zip(program.terms, multipliers, strict=True):
        if isinstance(term.cone, Limits):
            is_polar = term.cone.polar().holds(own, np.zeros(term.cone.size, int))
        else:
            is_polar = term.cone.contains(term.cone.from_polar(ball) @ own)
        if not is_polar:
            raise UnprovedError(f"the multipliers of the {term.cone.name} constraints have a wrong sign")
        residual = residual - term.matrix.T @ own
    boxed = ConicProgram(program.cost, Limits.between(-radii, radii, ball), program.terms, program.offset)
    return boxed.bound(map(Constraint.constant, program.terms, multipliers), residual, {})
