"""What a witness proves about a conic program in a vector. Each proof is a member of some region.

point        a feasible point of the program                  its value is at most the optimum
bound        a feasible point of the dual                     its value is at least the optimum
infeasible   multipliers that bound the objective zero below zero (Farkas)
unbounded    a feasible point, and a ray along which the objective rises
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, split_text
from harness.arrays import Arrays
from harness.forms.cones import Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.region import Region, curved, without_objective
from harness.proof.convexity import is_convex, tangent_gap
from harness.proof.member import Member, enclosed_member, rational_member
from harness.proof.tree import Kind

RAY = "ray."  # the prefix of the ray's arrays in a witness of unboundedness


class Rule(StrEnum):
    RATIONAL = "rational"  # the witness is exactly feasible, and is checked in exact arithmetic
    ENCLOSED = "enclosed"  # the witness is near an exactly feasible point


@dataclass(frozen=True, eq=False)
class Prover:
    """`rounded` returns the program in the caller's arithmetic, and `exact` in `ExactBall`.

    `is_square` is the statement's own proof that H is semidefinite, if it has one.
    """

    rounded: Callable[[], VectorProgram]
    exact: Callable[[], VectorProgram]
    is_square: Callable[[], bool] = field(default=lambda: False, kw_only=True)

    def is_convex(self, shift: float) -> bool:
        hessian = self.rounded().hessian
        return shift >= 0 and (
            hessian is None or self.is_square() or is_convex(hessian, shift, lambda: self.exact().hessian)
        )

    def evaluate(self, kind: Kind, rule: str, witness: Arrays) -> Ball:
        """Return the value that the witness proves, in the program's terms; zero where it proves a ray."""
        if rule not in set(Rule):
            raise UnprovedError(f"a conic program has no rule `{rule}`")
        if rule == Rule.ENCLOSED:
            return self._evaluate(kind, rule, witness, self.rounded())
        numerators, denominator = split_text(witness["point"])
        if denominator == 1:
            return self._evaluate(kind, rule, witness, self.exact())
        # Whole numbers are much quicker to add than long fractions.
        factor = ExactBall(denominator)
        value = self._evaluate(kind, rule, {**witness, "point": numerators}, _magnified(self.exact(), factor))
        return value / (factor * factor)

    def _evaluate(self, kind: Kind, rule: str, witness: Arrays, program: VectorProgram) -> Ball:
        def member(region_of: Callable[[VectorProgram], Region], arrays: Arrays = witness) -> Member:
            if rule == Rule.RATIONAL:
                return rational_member(region_of(program), arrays)
            return enclosed_member(region_of(program), arrays, lambda: region_of(self.exact()))

        match kind:
            case Kind.POINT | Kind.RELAXED:
                return program.value(member(Region.primal).point)
            case Kind.BOUND:
                linear, tangent = _dual_value(program, member(Region.dual))
                shift = float(witness["convexity_shift"])
                if not self.is_convex(shift):
                    raise UnprovedError("the quadratic cost is not shown to be convex")
                return linear + tangent_gap(program, tangent, shift)
            case Kind.INFEASIBLE:
                rise = -_dual_value(without_objective(program), member(Region.farkas))[0]
            case Kind.UNBOUNDED | Kind.RELAXED_RAY:
                member(Region.primal)
                ray = {
                    name.removeprefix(RAY): values for name, values in witness.items() if name.startswith(RAY)
                }
                rise = (program.cost * member(Region.rays, ray).point).sum()
            case _:
                raise UnprovedError(f"a conic program has no evidence of kind `{kind}`")
        if not rise.lower > 0:
            raise UnprovedError("the ray is not shown to lead anywhere")
        return rise.exact(0.0)


def _magnified(program: VectorProgram, factor: Ball) -> VectorProgram:
    """Return the program whose points and multipliers are d times as large, and its values d^2 times."""

    def widened(limits: Limits) -> Limits:
        return replace(limits, lower=limits.lower * factor, upper=limits.upper * factor)

    terms = tuple(
        Constraint(
            each.matrix,
            each.shift * factor,
            widened(each.cone) if isinstance(each.cone, Limits) else each.cone,
        )
        for each in program.terms
    )
    offset = factor * factor * program.offset
    return ConicProgram(program.cost * factor, widened(program.domain), terms, offset, program.hessian)


def _dual_value(program: VectorProgram, dual: Member) -> tuple[Ball, Ball]:
    """Return the bound on the objective with its quadratic cost replaced by -w'Hx, and w."""
    ends = np.cumsum([0, *(term.cone.size for term in program.terms)])
    multipliers = (dual.point[start:stop] for start, stop in pairwise(ends))
    constants = map(Constraint.constant, program.terms, multipliers)
    tangent = dual.point.exact(np.zeros(program.domain.size)).replaced(
        curved(program), dual.point[ends[-1] :]
    )
    return program.bound(constants, dual.values[0], {}), tangent
