"""How near a raw answer is to the Karush-Kuhn-Tucker conditions, or a raw ray to those of Farkas.

This is what a solver is judged by where no proof decides. None of it is evidence for a verdict.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from harness.arrays import Array
from harness.forms.approximate import Stack, depth, estimate, gradient, product, usable
from harness.forms.cones import Cone, PositiveSemidefinite, VectorProgram
from harness.forms.region import Region, curved
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Solution
from harness.problems.session import Session
from harness.proof.floating import FloatBall

LENIENCE = 16.0  # solvers' tolerances are absolute, so data this many times smaller than 1 counts as 1
CANCELLATION = 2.0**-20  # an objective below this share of its terms counts as that share
STACKED_UP_TO = 40  # a matrix of a larger order is factored quicker by itself
DAMPING, CG_STEPS = 1e-6, 200  # for the step in x that takes up a QP's dual residual


@dataclass(frozen=True)
class Residuals:
    """Each is relative to the size of its own terms, plus their mean size or a floor, whichever is larger."""

    primal_feasibility: float
    dual_feasibility: float
    stationarity: float
    complementarity: float

    def mirrored(self) -> "Residuals":
        """Return the residuals of a dual program under the primal's names."""
        return replace(
            self, primal_feasibility=self.dual_feasibility, dual_feasibility=self.primal_feasibility
        )

    def report(self, session: Session, gap: float = math.inf) -> None:
        """The worst of the four decides the status, so that false multipliers show in it.

        Solvers stop on the relative duality `gap`, so where that is smaller it stands for complementarity.
        """
        session.measure(**vars(self))
        deciding = replace(self, complementarity=min(self.complementarity, gap))
        session.read(
            infeasibility=float(np.max(list(vars(deciding).values()))),
            dual_residual=max(self.dual_feasibility, self.stationarity),
        )


@np.errstate(all="ignore")
def score(
    session: Session, program: VectorProgram, solution: Solution, unit: float, *, is_dual: bool = False
) -> None:
    """Measure what a solver returned. The problem's objective is the program's times the signed `unit`."""
    claim = solution.claim.opposite if is_dual else solution.claim
    session.read(claimed=claim, objective=None, ray_error=ray_error(program, solution))
    if (point := usable(solution.point, program.domain.size)) is None:
        return
    answer = RawPair(program, point, multipliers_of(solution, program))
    session.read(
        objective=unit * answer.objective + 0.0,
        reported=None if solution.value is None else unit * solution.value,
        scale=abs(unit) * answer.objective_scale,
    )
    if not solution.multipliers:  # some solvers have none to give
        session.read(infeasibility=answer.primal_feasibility, gap=math.inf, baseline=unit * program.constant)
        session.measure(
            **{"dual_feasibility" if is_dual else "primal_feasibility": answer.primal_feasibility}
        )
        return
    found, gap = answer.residuals_and_gap(session.options.accuracy)
    (found.mirrored() if is_dual else found).report(session, abs(gap) / answer.objective_size)
    session.read(gap=abs(unit * gap))
    if session.options.scored and _is_sdp(program):
        errors = answer.dimacs_errors(solution.slacks)
        session.measure(**{f"dimacs_{number}": error for number, error in enumerate(errors, 1)})


def multipliers_of(solution: Solution, program: VectorProgram) -> Array | None:
    """Return the multipliers of the terms and the domain in one vector, if they are usable."""
    size = sum(term.cone.size for term in program.terms) + program.domain.size
    return usable(solution.joined_multipliers(), size)


def residuals(program: VectorProgram, point: Array, multipliers: Array | None) -> Residuals:
    return RawPair(program, point, multipliers).residuals_and_gap(math.inf)[0]


def _is_sdp(program: VectorProgram) -> bool:
    cones = [term.cone for term in program.terms if isinstance(term.cone, Cone)]
    return program.hessian is None and {type(cone) for cone in cones} == {PositiveSemidefinite}


class RawPair:
    """A raw point x and raw multipliers y for the rows Cx + b. Unusable multipliers count as zeros."""

    def __init__(self, program: VectorProgram, point: Array, multipliers: Array | None) -> None:
        self.program, self.point = program, point
        self.stack = stack = Stack(program.terms, program.domain)
        self.multipliers = np.zeros(len(stack.shift)) if multipliers is None else multipliers
        self.objective, self.slope = estimate(program, point), gradient(program, point)
        activity, magnitude = stack.activity(point)
        self.values = activity + stack.shift
        self._nearest = self.values.clip(*stack.ends)
        self._terms = np.abs(self.slope - program.cost.mid) + np.abs(program.cost.mid)
        row_floor, self._slope_floor, self._objective_floor = _floors(program, stack)
        sizes = np.abs(self._nearest - stack.shift) + np.abs(stack.shift) + magnitude
        self._row_sizes = _with_floor(stack.per_cone(sizes), row_floor)
        self._objective_terms = float(np.abs(point) @ self._terms)
        self.objective_size = self._objective_floor + self._objective_terms

    @property
    def objective_scale(self) -> float:
        """What errors in the objective are relative to, unless the optimum is larger."""
        return max(self._objective_floor, CANCELLATION * self._objective_terms)

    @property
    def primal_feasibility(self) -> float:
        return float(np.max(self._violations / self._row_sizes, initial=0.0)) + 0.0

    def residuals_and_gap(self, enough: float) -> tuple[Residuals, float]:
        """Return the residuals, and the dual objective less the primal.

        Primal feasibility is that Cx + b is in the cones; dual feasibility, that y is in their polars;
        stationarity, that the gradient is C'y; complementarity, that the sum of |y_i| slack_i is 0, where no
        slack counts for more than its row's size: else a limit of 1e15 would magnify a multiplier's rounding.

        A cone solver gets a QP's objective to its accuracy, and x to half as many digits. So if stationarity
        is not within `enough`, it is measured at x + d as well, which raises the dual objective by d'Hd / 2.
        """
        stack, sizes = self.stack, np.abs(self.multipliers)
        slackness = sizes @ np.minimum(np.abs(self._limits - self._nearest), self._row_sizes)
        slackness += sum(abs(self.multipliers[span] @ self.values[span]) for _, span in stack.curved)
        balance, weights = stack.adjoint(self.multipliers)
        residual, slope_sizes = self.slope - balance, _with_floor(self._terms + weights, self._slope_floor)
        stationarity, rise = float((np.abs(residual) / slope_sizes).max()), 0.0
        if stationarity > enough and self.program.hessian is not None:
            left, cost = _after_newton_step(self.program, residual)
            moved = max(float((np.abs(left) / slope_sizes).max()), cost / self.objective_size)
            if moved < stationarity:
                stationarity, residual, rise = moved, left, cost
        found = Residuals(
            self.primal_feasibility,
            float(self._outside_polars / (self._slope_floor + np.abs(self.slope).max())),
            stationarity,
            float(slackness / self.objective_size),
        )
        slacks = np.where(stack.is_linear, self._limits - self.values, -self.values)
        slacks = slacks.clip(-self._row_sizes, self._row_sizes)
        return found, float(self.multipliers @ slacks - self.point @ residual + rise)

    def dimacs_errors(self, slacks: tuple[Array, ...]) -> tuple[float, ...]:
        """Return the six errors of the seventh DIMACS challenge, in CSDP's order and signs.

        For min c'x with Z = sum F_i x_i - F_0 semidefinite, and its dual in X, they are
        |<F_i, X> - c|_2 and max(0, -least eigenvalue of X), over 1 + max |c_i|;
        |sum F_i x_i - F_0 - Z| and max(0, -least eigenvalue of Z), over 1 + the largest entry of |F_0|;
        c'x - <F_0, X> and <X, Z>, over 1 + |c'x| + |<F_0, X>|.
        The norm is the sum of the blocks' Frobenius norms, and the linear rows are one block.
        Z is the solver's own, if it has one; else the third is 0, and the fourth holds the whole violation.
        """
        stack, cost, multipliers = self.stack, self.program.cost.mid, self.multipliers
        own = usable(np.concatenate([*slacks, self.point]), len(self.values))
        violations = self._violations if own is None else _violations(stack, own)
        own = self.values if own is None else own
        squares = (self.values - own) ** 2
        apart = np.sqrt(squares[stack.is_linear].sum())
        for cone, span in stack.curved:
            if isinstance(cone, PositiveSemidefinite):
                apart += np.sqrt(np.add.reduceat(squares[span] * (2 - cone.on_diagonal), cone.starts)).sum()
        limits = np.where(stack.is_linear, self._limits, 0.0)
        dual = float(multipliers @ (limits - stack.shift)) + self.program.constant
        of_cost, of_gap = 1 + np.abs(cost).max(), 1 + abs(self.objective) + abs(dual)
        of_rows = 1 + _limit_sizes(stack).max()
        errors = (
            np.linalg.norm(cost - stack.adjoint(multipliers)[0]) / of_cost,
            self._outside_polars / of_cost,
            apart / of_rows,
            violations.max() / of_rows,
            (dual - self.objective) / of_gap,
            multipliers @ (limits - own) / of_gap,
        )
        return tuple(float(error) + 0.0 for error in errors)

    @cached_property
    def _violations(self) -> Array:
        return _violations(self.stack, self.values)

    @cached_property
    def _pressed(self) -> Array:
        """The limit that each multiplier presses on; infinite if there is none."""
        return np.where(self.multipliers > 0, self.stack.ends[1], self.stack.ends[0])

    @cached_property
    def _limits(self) -> Array:
        return np.where(np.isinf(self._pressed), self._nearest, self._pressed)

    @cached_property
    def _outside_polars(self) -> float:
        worst = np.abs(self.multipliers)[np.isinf(self._pressed) & self.stack.is_linear].max(initial=0.0)
        for cone, span in self.stack.curved:
            changed = product(cone.from_polar(FloatBall), self.multipliers[span])[0]
            worst = max(worst, _outside(cone, changed).max())
        return float(worst)


def ray_error(program: VectorProgram, solution: Solution) -> float | None:
    """Measure the ray that comes with a claim of infeasible or unbounded; None if there is none.

    It is the worst violation of the ray's conditions, each over its largest coefficient, times the mean
    coefficient of what must rise along the ray, over that rise. No unit of the program changes it.
    """
    if solution.claim in UNBOUNDED and (ray := usable(solution.ray, program.domain.size)) is not None:
        return _ray_error(Region.rays(program), ray, program.cost.mid, ray)
    if solution.claim in INFEASIBLE and solution.multipliers:
        count = sum(term.cone.size for term in program.terms)
        if (ray := usable(solution.joined_multipliers(len(program.terms)), count)) is None:
            return None
        stack = Stack(program.terms, program.domain)
        weights = np.append(ray, -stack.adjoint(np.append(ray, np.zeros(program.domain.size)))[0])
        limits = np.where(weights > 0, stack.ends[1], stack.ends[0])
        return _ray_error(
            Region.farkas(program), ray, stack.shift - np.where(np.isinf(limits), 0, limits), weights
        )
    return None


def _ray_error(region: Region, ray: Array, slope: Array, entries: Array) -> float:
    """`ray` should be in the region, and slope'entries positive."""
    stack, rise = Stack(region.constraints, region.domain), float(slope @ entries)
    if not rise > CANCELLATION**2 * (np.abs(slope) @ np.abs(entries)):
        return math.inf
    (row, _, value), largest = stack.entries, np.zeros(len(stack.shift))
    np.maximum.at(largest, row, np.abs(value))
    largest, values = stack.per_cone(largest), stack.activity(ray)[0] + stack.shift
    violation = (_violations(stack, values) / np.where(largest > 0, largest, 1.0)).max()
    mean_slope = np.average(np.abs(slope), weights=np.abs(entries) * (slope != 0))
    return float(violation * mean_slope / rise)


def _violations(stack: Stack, values: Array) -> Array:
    """Return how far each row is outside its limits or its cone."""
    violations = np.maximum(np.maximum(stack.ends[0] - values, values - stack.ends[1]), 0.0)
    for cone, span in stack.curved:
        violations[span] = np.repeat(_outside(cone, values[span]), cone.sizes)
    return np.asarray(violations)


def _outside(cone: Cone, values: Array) -> Array:
    """Matrices of one order go together, and need no eigenvalues if they have Cholesky factors."""
    if not np.isfinite(values).all():
        return np.full(len(cone.sizes), np.inf)
    if not isinstance(cone, PositiveSemidefinite):
        return np.asarray(np.maximum(-depth(cone, values, np.zeros(cone.size, bool)), 0.0))
    outside = np.zeros(len(cone.orders))
    for order in set(cone.orders.tolist()):
        chosen = cone.orders == order
        packed = values[np.repeat(chosen, cone.sizes)].reshape(np.count_nonzero(chosen), -1)
        if (len(packed) == 1 or order > STACKED_UP_TO) and all(_has_factor(each, order) for each in packed):
            continue
        matrices = np.zeros((len(packed), order, order))  # LAPACK reads the lower triangles alone
        matrices[:, np.tri(order, dtype=bool)] = packed
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(matrices)
            continue
        outside[chosen] = np.maximum(-np.linalg.eigvalsh(matrices)[:, 0], 0.0)
    return outside


def _has_factor(packed: Array, order: int) -> bool:
    """A lower triangle by rows is what LAPACK calls a packed upper one."""
    lapack = scipy.linalg.lapack
    return not lapack.dpotrf(lapack.dtpttr(order, packed)[0], 0, 0, 1)[1]


def _after_newton_step(program: VectorProgram, residual: Array) -> tuple[Array, float]:
    """Return r - Hd and d'Hd / 2, for a d that nearly solves Hd = r. Any d would be sound."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import cg

    assert program.hessian is not None
    hessian, is_curved = program.hessian.mid, curved(program)
    diagonal = np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0)
    damped, jacobi = hessian + diags_array(DAMPING * diagonal), diags_array(1 / diagonal)
    step = cg(damped, residual * is_curved, rtol=DAMPING, maxiter=CG_STEPS, M=jacobi)[0]
    return residual - hessian @ step, abs(float(step @ (hessian @ step))) / 2


def _floors(program: VectorProgram, stack: Stack) -> tuple[float, float, float]:
    """Return the least sizes of a row, of the gradient and of the objective: 1, unless the data is small.

    Without this, x = 0 would solve any program that is written in small enough units.
    """
    limits, count = _limit_sizes(stack), len(stack.shift) - program.domain.size
    entry = max((np.abs(term.matrix.values.mid).max(initial=0.0) for term in program.terms), default=0.0)
    square = 0.0 if program.hessian is None else np.abs(program.hessian.values.mid).max(initial=0.0)
    cost, side = np.abs(program.cost.mid).max(), limits[:count].max(initial=0.0)
    length = max(side / entry if entry else 0.0, limits[count:].max()) or (square and cost / square) or 1.0
    row, slope = side or entry * length or length, max(cost, square * length) or 1.0
    return min(1.0, LENIENCE * row), min(1.0, LENIENCE * slope), min(1.0, LENIENCE * slope * length)


def _limit_sizes(stack: Stack) -> Array:
    """Return the magnitude of each row's right side: the larger, if it has two."""
    lower, upper = (np.abs(np.where(np.isinf(end), 0.0, end) - stack.shift) for end in stack.ends)
    return np.asarray(np.maximum(lower, upper))


def _with_floor(sizes: Array, floor: float) -> Array:
    """A solver's tolerance is relative to the whole vector, and not to an entry that happens to be small."""
    return np.asarray(sizes + max(floor, sizes.sum() / len(sizes)))
