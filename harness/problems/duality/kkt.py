"""The Karush-Kuhn-Tucker conditions, recomputed from a raw point and raw multipliers."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.forms.quadratic import Quadratic
from harness.forms.solution import Solution
from harness.problems.duality.routes import DUAL, claim_of, multipliers_of, point_of
from harness.problems.session import Session


@dataclass(frozen=True)
class Residuals:
    """Each is relative to the size of its own terms, plus 1: the size of a typical entry of the form."""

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
        values = asdict(self)
        session.measure(**values)
        session.read(
            infeasibility=float(np.max(list(values.values()))),
            dual_residual=max(self.dual_feasibility, self.stationarity),
        )


def score(session: Session, form: Quadratic, solution: Solution, unit: float) -> None:
    """Measure what a solver returned. The form's objective is in multiples of `unit`, and negated if dual."""
    session.read(claimed=claim_of(solution, session.route), scale=unit, objective=None)
    if (point := point_of(solution, form)) is None:
        return
    is_dual = session.route == DUAL
    factor = -unit if is_dual else unit
    reported = None if solution.value is None else factor * solution.value
    session.read(objective=factor * form.value(point) + 0.0, reported=reported)
    found = residuals(form, point, multipliers_of(solution, form))
    (found.mirrored() if is_dual else found).report(session)


def residuals(form: Quadratic, point: Array, multipliers: Array | None) -> Residuals:
    """Missing multipliers count as zeros.

    Primal feasibility is lower <= Cx <= upper; dual feasibility, that no multiplier presses on an absent
    limit; stationarity, Qx + c + C'y = 0; complementarity, that the sum of |y_i| slack_i is 0, where no
    slack counts for more than its row's size: else a limit of 1e15 would magnify a multiplier's rounding.
    """
    region = form.region
    multipliers = np.zeros(len(region.lower)) if multipliers is None else multipliers
    activity, sizes = region.activity(point), np.abs(multipliers)
    nearest = region.nearest(activity)
    row_sizes = 1 + np.abs(nearest) + region.magnitude(point)
    violation = np.abs(activity - nearest) / row_sizes
    limits = region.pressed(multipliers)
    absent = np.isinf(limits)
    curvature = form.curvature(point)
    terms = np.abs(curvature) + np.abs(form.cost) + region.absolute.T @ sizes[: region.rows]
    terms += sizes[region.rows :]
    unbalanced = np.abs(curvature + form.cost + region.adjoint(multipliers))
    slackness = sizes @ np.minimum(np.abs(np.where(absent, nearest, limits) - nearest), row_sizes)
    objective_terms = np.abs(point) @ (np.abs(curvature) + np.abs(form.cost))
    return Residuals(
        float(violation.max()),
        float(sizes[absent].max(initial=0.0) / (1 + np.abs(curvature + form.cost).max())),
        float((unbalanced / (1 + terms)).max()),
        float(slackness / (1 + objective_terms)),
    )
