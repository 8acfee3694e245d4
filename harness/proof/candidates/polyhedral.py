"""Exact witnesses for a program with limits alone. A solver's answer only says where to start."""

import sys
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TypeAlias

import numpy as np
from flint import arb, fmpq

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ONE, ZERO, ExactBall, as_text
from harness.arrays import Array, Arrays
from harness.forms.approximate import usable
from harness.forms.cones import VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.region import Region, curved
from harness.forms.solution import INFEASIBLE, Claim, Solution
from harness.proof.candidates.factorisation import Budget, BudgetError
from harness.proof.candidates.pivoting import Basis, Pivoting, Polyhedral
from harness.proof.conic import RAY, Prover
from harness.proof.tree import Kind

Submit: TypeAlias = Callable[[Kind, Arrays], object]

QUICK_WORK = 2e6  # estimated microseconds
HASTY_WORK = 1e5
ENTRY_WORK = 4.0  # to make one entry rational, and to check the witnesses against it
NEAR = 1e-7  # without multipliers, a constraint this close to a limit, relatively, is guessed to be at it
NOISE = 1e-10  # entries of a solver's ray below this share of the largest are taken as zeros
CONVEXITY_SHIFTS = (0.0, 2.0**-48, 2.0**-42, 2.0**-36)


class Effort(Enum):
    HASTY = auto()  # a few pivots, since a better start can be had
    QUICK = auto()  # a second or two
    PATIENT = auto()  # as long as there is time


class FarStartError(BudgetError):
    """The equations can be solved, but not as often as this start needs."""


def search_exactly(
    prover: Prover, solution: Solution, submit: Submit, seconds: float, effort: Effort
) -> None:
    """Submit witnesses for the rule `rational` until a point and a bound meet, or a ray holds.

    The solution may be wrong or empty. `submit` returns the value that a witness proves, or None.
    Raise BudgetError after `seconds`, or as soon as the work is seen to exceed the effort.
    """
    budget, rounded = Budget(seconds, np.inf if effort is Effort.PATIENT else QUICK_WORK), prover.rounded()
    budget.spend(ENTRY_WORK * entries_of(rounded))
    if any(submit(*found) is not None for found in _claimed_ray(prover, solution, budget)):
        return
    program = Polyhedral.of(prover.exact())
    basis, values, multipliers = _start(program, solution, budget)
    if program.is_linear and basis.is_vertex(values, multipliers):
        # A solver's basis is mostly optimal, and submitting it is the one check that it needs.
        point, dual = basis.vertex(values)
        bound = submit(Kind.BOUND, _bound(prover, *dual))
        if bound is not None and submit(Kind.POINT, _point(point, dual)) == bound:
            return
    search = Pivoting(basis, values, multipliers)
    if effort is Effort.HASTY:
        budget.cut_to(HASTY_WORK + budget.spent)
    is_feasible = False
    try:
        if (farkas := search.make_feasible()) is not None:
            submit(Kind.INFEASIBLE, {"point": as_text(farkas)})
            return
        is_feasible = True
        ray = search.make_optimal()
    except UnprovedError as reason:
        if is_feasible:
            submit(Kind.POINT, {"point": as_text(search.point)})
        raise FarStartError(str(reason)) if isinstance(reason, BudgetError) else reason from None
    if ray is not None:
        submit(Kind.UNBOUNDED, {"point": as_text(search.point), RAY + "point": as_text(ray)})
        return
    of_rows = search.multipliers[: program.rows]
    submit(Kind.POINT, _point((search.point, ONE), (of_rows, ONE)))
    submit(Kind.BOUND, _bound(prover, np.concatenate([of_rows, search.point[curved(rounded)]]), ONE))


def entries_of(program: VectorProgram) -> int:
    matrices = [*(term.matrix for term in program.terms), program.hessian]
    return sum(len(matrix.row) for matrix in matrices if matrix is not None)


def _point(point: tuple[Array, fmpq], multipliers: tuple[Array, fmpq]) -> Arrays:
    """The floats are for readers."""
    return {"point": as_text(*point), "nearest": _nearest(*point), "multipliers": _nearest(*multipliers)}


def _bound(prover: Prover, dual: Array, denominator: fmpq) -> Arrays:
    shift = next(filter(prover.is_convex, CONVEXITY_SHIFTS), 0.0)
    return {"point": as_text(dual, denominator), "convexity_shift": np.array(shift)}


def _nearest(numerators: Array, denominator: fmpq) -> Array:
    nonzero, nearest = numerators.astype(bool), np.zeros(len(numerators))
    nearest[nonzero] = ExactBall(numerators[nonzero] / (ONE if denominator == 1 else arb(denominator))).mid
    return nearest.clip(-sys.float_info.max, sys.float_info.max)


def _claimed_ray(prover: Prover, solution: Solution, budget: Budget) -> Iterator[tuple[Kind, Arrays]]:
    """Make the solver's own ray exact: as it stands, and then with what is nearly zero made zero."""
    program = prover.exact()
    rows, cols = sum(term.cone.size for term in program.terms), program.domain.size
    multipliers = _or_zeros(solution.joined_multipliers(), rows + cols)[:rows]
    if solution.claim in INFEASIBLE and (ray := _cleaned(multipliers)).any():
        if (ray == np.rint(ray)).all():
            yield Kind.INFEASIBLE, {"point": as_text(ExactBall.exact(ray).entries)}
        yield Kind.INFEASIBLE, {"point": _member(Region.farkas(program), ray, budget)}
    elif solution.ray is not None and (ray := _cleaned(_or_zeros(solution.ray, cols))).any():
        point = _member(Region.primal(program), _or_zeros(solution.point, cols), budget)
        # Where the variables' units differ widely, a ray's small entries are no noise.
        for near in [ray] + [solution.ray] * (not np.array_equal(ray, solution.ray)):
            yield Kind.UNBOUNDED, {"point": point, RAY + "point": _member(Region.rays(program), near, budget)}


def _cleaned(ray: Array) -> Array:
    return np.where(np.abs(ray) > NOISE * np.abs(ray).max(initial=0.0), ray, 0.0)


def _member(region: Region, near: Array, budget: Budget) -> Array:
    """Return, as text, a member of the region that is near a point; if it has none, any vector."""
    zero = ConicProgram(ExactBall.exact(np.zeros(len(near))), region.domain, region.constraints)
    search = Pivoting(*_start(Polyhedral.of(zero), Solution(Claim.OPTIMAL, near), budget))
    search.make_feasible()
    return as_text(search.point)


def _start(program: Polyhedral, solution: Solution, budget: Budget) -> tuple[Basis, Array, Array]:
    """Hold the solver's basis, or else the constraints that its point and multipliers show to be active.

    Return also values that are within the limits, and multipliers that press on a limit at that value.
    """
    limits, rows = program.limits, program.rows
    point, multipliers = _or_zeros(solution.point, limits.size - rows), np.zeros(limits.size)
    lower, upper = limits.ends
    matrix = program.kkt.where(
        (program.kkt.row < rows) & np.append(np.zeros(rows), point).astype(bool)[program.kkt.col]
    )
    with np.errstate(all="ignore"):
        terms = matrix.values.mid * point[matrix.col - rows]
        values = np.append(np.bincount(matrix.row, terms, rows), point)
        values[~np.isfinite(values)] = 0.0
        is_upper = limits.has_upper & ~(values - lower <= upper - values)
        slack = np.where(is_upper, upper - values, values - lower)
        held = solution.state
        if not (isinstance(held, np.ndarray) and held.shape == slack.shape and held.dtype == bool):
            if solution.claim not in INFEASIBLE:
                multipliers = _or_zeros(solution.joined_multipliers(), limits.size)
            sizes = np.append(np.bincount(matrix.row, np.abs(terms), rows), np.abs(point))
            held = _active_set(slack, np.where(is_upper, multipliers, -multipliers), sizes) | limits.fixed
    basis = Basis(program, held, budget)
    at_limit = (held | (slack <= 0)) & np.isfinite(slack)
    exact, inside = np.where(is_upper, program.upper, program.lower), basis.held & ~at_limit
    exact[inside] = ExactBall.exact(values[inside]).entries
    presses = ~basis.held & held & at_limit & (limits.fixed | (is_upper == (multipliers > 0)))
    pressure = np.full(limits.size, ZERO, dtype=object)
    pressure[presses] = ExactBall.exact(multipliers[presses]).entries
    return basis, exact, pressure


def _active_set(slack: Array, pressure: Array, sizes: Array) -> Array:
    """Slack times multiplier is near zero at a solver's point; the smaller of the two should be zero."""
    if not pressure.any():
        return np.asarray(slack <= NEAR * sizes)
    typical = [np.sqrt(np.mean(np.square(vector))) or 1.0 for vector in (sizes, pressure)]
    return np.asarray((slack <= 0) | (slack / typical[0] < pressure / typical[1]))


def _or_zeros(vector: Array | None, size: int) -> Array:
    found = usable(vector, size)
    return np.zeros(size) if found is None else found
