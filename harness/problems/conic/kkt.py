"""The Karush-Kuhn-Tucker conditions, recomputed from a raw point and raw multipliers."""

from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.forms.approximate import Stack, depth, estimate, gradient, usable
from harness.forms.cones import VectorProgram
from harness.forms.solution import Solution
from harness.problems.session import Session
from harness.proof.floating import FloatBall


@dataclass(frozen=True)
class Residuals:
    """Each is relative to the size of its own terms, plus their mean size or 1, whichever is larger."""

    primal_feasibility: float
    dual_feasibility: float
    stationarity: float
    complementarity: float

    def mirrored(self) -> "Residuals":
        """Return the residuals of a dual program under the primal's names."""
        return replace(
            self, primal_feasibility=self.dual_feasibility, dual_feasibility=self.primal_feasibility
        )

    def report(self, session: Session) -> None:
        """The worst of the four decides the status, so that false multipliers show in it."""
        values = vars(self)
        session.measure(**values)
        session.read(
            infeasibility=float(np.max(list(values.values()))),
            dual_residual=max(self.dual_feasibility, self.stationarity),
        )


def score(
    session: Session, program: VectorProgram, solution: Solution, unit: float, *, is_dual: bool = False
) -> None:
    """Measure what a solver returned. The problem's objective is the program's times the signed `unit`."""
    claim = solution.claim.opposite if is_dual else solution.claim
    session.read(claimed=claim, scale=abs(unit), objective=None)
    if (point := usable(solution.point, program.domain.size)) is None:
        return
    reported = None if solution.value is None else unit * solution.value
    session.read(objective=unit * estimate(program, point) + 0.0, reported=reported)
    found = residuals(program, point, multipliers_of(solution, program))
    (found.mirrored() if is_dual else found).report(session)


def multipliers_of(solution: Solution, program: VectorProgram) -> Array | None:
    """Return the multipliers of the terms and the domain in one vector, if they are usable."""
    size = sum(term.cone.size for term in program.terms) + program.domain.size
    return usable(np.concatenate([np.zeros(0), *map(np.ravel, solution.multipliers)]), size)


def residuals(program: VectorProgram, point: Array, multipliers: Array | None) -> Residuals:
    """Missing multipliers count as zeros.

    Primal feasibility is that Cx + b is in the cones; dual feasibility, that y is in their polars;
    stationarity, that the gradient is C'y; complementarity, that the sum of |y_i| slack_i is 0, where no
    slack counts for more than its row's size: else a limit of 1e15 would magnify a multiplier's rounding.
    """
    stack = Stack(program.terms, program.domain)
    multipliers = np.zeros(len(stack.shift)) if multipliers is None else multipliers
    (activity, magnitude), sizes = stack.activity(point), np.abs(multipliers)
    values = activity + stack.shift
    nearest = values.clip(*stack.ends)
    row_sizes = _with_floor(stack.per_cone(np.abs(nearest - stack.shift) + np.abs(stack.shift) + magnitude))
    limits = np.where(multipliers > 0, stack.ends[1], stack.ends[0])
    absent = np.isinf(limits)
    slackness = sizes @ np.minimum(np.abs(np.where(absent, nearest, limits) - nearest), row_sizes)
    outside = sizes[absent & stack.is_linear].max(initial=0.0)
    for cone, span in stack.curved:
        changed = cone.from_polar(FloatBall).mid @ multipliers[span]
        outside = max(outside, -depth(cone, changed, np.zeros(cone.size, bool)).min())
        slackness += abs(multipliers[span] @ values[span])
    slope = gradient(program, point)
    terms = np.abs(slope - program.cost.mid) + np.abs(program.cost.mid)
    balance, weights = stack.adjoint(multipliers)
    return Residuals(
        float(np.max(-stack.depths(values) / row_sizes, initial=0.0)) + 0.0,
        float(outside / (1 + np.abs(slope).max())),
        float((np.abs(slope - balance) / _with_floor(terms + weights)).max()),
        float(slackness / (1 + np.abs(point) @ terms)),
    )


def _with_floor(sizes: Array) -> Array:
    """A solver's tolerance is relative to the whole vector, and not to an entry that happens to be small."""
    return np.asarray(sizes + max(1.0, sizes.sum() / len(sizes)))
