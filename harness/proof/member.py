"""Proof that a vector lies in a region, not nearly so.

A float64 point cannot satisfy equations exactly. It stands for an exact solution nearby, which is enclosed
and then shown to be inside everything else. A rational point stands for itself.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall, converted, from_text
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.cones import Cone, Constraint, Limits
from harness.forms.faces import deflated, on_face
from harness.forms.region import Region
from harness.proof.correction import Equations, Plan, require_implied, staged

KERNEL, FACTOR = "kernel", "factor"


@dataclass(frozen=True, eq=False)
class Member:
    """A point of a region, with the value of each linear constraint there in that constraint's place."""

    point: Ball
    values: tuple[Ball, ...]


def rational_member(region: Region, witness: Arrays) -> Member:
    """Check the rational numbers in the text `point` against a region in exact arithmetic."""
    point = from_text(witness["point"])
    return _checked(region, point, np.zeros(sum(_sizes(region)), np.int8), {})


def enclosed_member(region: Region, witness: Arrays, exactly: Callable[[], Region]) -> Member:
    """Enclose a member near `point`. `exactly` returns the region in exact arithmetic.

    `held` has an entry for each variable and then each row of a constraint. It is -1 or 1 for one that is
    made to equal its lower or upper limit, or zero, by the correction that the witness plans. With a
    `kernel`, all this is about the region's part on that face. If nothing is held, a `factor` is taken out
    of the semidefinite matrices in exact arithmetic, so that its size does not swamp the test.
    """
    start, held, region = witness["point"], witness["held"], narrowed(region, witness)
    if start.shape != (region.domain.size,) or held.shape != (sum(_sizes(region)),) or held.dtype.kind != "i":
        raise UnprovedError("the point does not fit the program")
    if not np.isfinite(start).all():
        raise UnprovedError("the point is not finite")
    if not held.any():
        ball, precise = type(region.domain.lower), {}
        if FACTOR in witness:
            for number, values in deflated(narrowed(exactly(), witness), start, witness[FACTOR]):
                assert isinstance(values, ExactBall)
                precise[number] = _enclosure(values, ball)
        return _checked(region, ball.exact(start), held, precise)
    plan = Plan.of(witness)
    member = _checked(region, staged(held_equations(region, held), start, plan), held, {})
    require_implied(lambda: held_equations(narrowed(exactly(), witness), held), start, plan)  # the slowest
    return member


def narrowed(region: Region, witness: Arrays) -> Region:
    return on_face(region, witness[KERNEL]) if KERNEL in witness else region


def held_equations(region: Region, held: Array) -> Equations:
    domain = region.domain
    identity = Constraint.linear(SparseBall.diagonal(domain.lower.exact(np.ones(domain.size))), domain)
    matrices: list[SparseBall] = []
    shifts = []
    for constraint, own in zip((identity, *region.constraints), _split(region, held), strict=True):
        if matrices and not own.any():
            continue
        matrices.append(constraint.matrix.rows(own != 0))
        shifts.append(constraint.shift[own != 0] - _anchors(constraint.cone, own, constraint.shift))
    return Equations(SparseBall.stacked(matrices), domain.lower.concatenate(shifts))


def _enclosure(values: ExactBall, ball: type[Ball]) -> Ball:
    if not values.is_rational().all():
        raise UnprovedError("a factor needs a program in rational numbers")
    return converted(values, ball)


def _checked(region: Region, point: Ball, held: Array, given: Mapping[int, Ball]) -> Member:
    """The constraints whose numbers are `given` are tested on those values, and not on the point's."""
    if point.shape != (region.domain.size,):
        raise UnprovedError("the point does not fit the program")
    variables, *rows = _split(region, held)
    point = _inside(region.domain, point, variables, "the limits of the variables")
    values = (
        _inside(
            each.cone,
            given[number] if number in given else each.at(point),
            own,
            f"the {each.cone.name} constraints",
        )
        for number, (each, own) in enumerate(zip(region.constraints, rows, strict=True))
    )
    return Member(point, tuple(values))


def _inside(cone: Limits | Cone, values: Ball, held: Array, what: str) -> Ball:
    if held.any():
        values = values.replaced(held != 0, _anchors(cone, held, values))
    if not (cone.holds(values, held) if isinstance(cone, Limits) else cone.contains(values)):
        raise UnprovedError(f"it is not shown to satisfy {what}")
    return values


def _anchors(cone: Limits | Cone, held: Array, like: Ball) -> Ball:
    if isinstance(cone, Limits):
        return cone.anchors(held)[held != 0]
    return like.exact(np.zeros(np.count_nonzero(held)))


def _sizes(region: Region) -> list[int]:
    return [region.domain.size, *(constraint.cone.size for constraint in region.constraints)]


def _split(region: Region, held: Array) -> list[Array]:
    return [held[start:stop] for start, stop in pairwise(accumulate(_sizes(region), initial=0))]
