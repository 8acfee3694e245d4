"""Measuring a solver's raw solution of the standard form, for the row that judges it."""

from contextlib import suppress

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum, spectrum_of
from harness.problems.semidefinite import dimacs
from harness.problems.session import Session
from harness.proof.status import JUNK, NEGLIGIBLE, allowed_error

RANK_THRESHOLD = 1e-5  # eigenvalues of a relaxed point below this share of the largest count as zero


def read_solution(session: Session, form: Semidefinite, solution: Solution) -> Spectrum | None:
    """Measure a raw solution. Return its spectrum, or None if it has no finite point."""
    session.read(claimed=solution.claim, refutation=_refutation(form, solution.claim))
    session.measure(order=form.order)
    raw = solution.point
    if raw is None or raw.shape != form.cost.shape or not np.isfinite(raw).all():
        session.read(objective=None)
        return None
    difference = raw - raw.T
    asymmetry = float(np.linalg.norm(difference)) / 2
    symmetric = np.add(raw, raw.T, out=difference)
    symmetric *= 0.5
    relaxed = spectrum_of(symmetric, form.k)
    with session.aside():
        infeasibility = max(form.violation(relaxed), asymmetry)
        session.read(
            objective=session.problem.sense * form.estimate(symmetric),
            reported=None if solution.value is None else session.problem.sense * solution.value,
            infeasibility=infeasibility,
            scale=form.cost_norm,
        )
        if allowed_error(session.options.accuracy) > NEGLIGIBLE:
            session.read(baseline=_baseline(form, session.problem.sense), junk=_junk(form, symmetric))
        session.measure(relaxed_rank=int((relaxed.values > RANK_THRESHOLD * relaxed.values[0]).sum()))
        has_multipliers = len(solution.multipliers) == len(form.terms)
        if session.options.scored and has_multipliers and form.order <= dimacs.LARGEST_ORDER:
            with suppress(UnprovedError, np.linalg.LinAlgError), np.errstate(all="ignore"):
                errors = dimacs.dimacs_errors(form, relaxed, solution.multipliers)
                session.measure(**{f"dimacs_{number}": error for number, error in enumerate(errors, 1)})
    return relaxed


def _baseline(form: Semidefinite, sense: int) -> float | None:
    """Return the objective at a feasible point that takes no solver: the centre, or else the `interior`."""
    centre = np.eye(form.order) * (form.k / form.order)
    point = centre if form.violation_of_terms(centre) <= NEGLIGIBLE else form.interior
    return None if point is None else sense * form.estimate(point)


def _junk(form: Semidefinite, point: Array) -> str:
    """Say so if the violation is large beside the point's own entries, which are small at a large order."""
    violation, size = form.violation_of_terms(point), float(np.abs(point).max())
    if violation <= JUNK * size:
        return ""
    return f"its constraints are violated by {violation:.1e}, where its entries are at most {size:.1e}"


def _refutation(form: Semidefinite, claim: Claim) -> str:
    if claim is Claim.UNBOUNDED:
        return "the Fantope is bounded"
    if claim is Claim.INFEASIBLE and (not form.terms or form.interior is not None):
        return "the relaxation has a feasible point"
    return ""
