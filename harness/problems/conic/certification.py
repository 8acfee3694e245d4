"""From a solver's answer to proofs: which searches are made, and in which order.

A program with limits alone is proved in rationals or in balls, and in the other if one fails. Later attempts
solve again, more accurately or on a changed program. No answer is trusted.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Arrays
from harness.forms.approximate import usable
from harness.forms.cones import Limits
from harness.forms.region import without_objective
from harness.forms.solution import INFEASIBLE, SOLVED, UNBOUNDED, Claim, Solution
from harness.forms.units import Units
from harness.problems.conic.brackets import prove_bracket, rebalance
from harness.problems.conic.inquiry import ACCURACIES, Inquiry
from harness.problems.conic.path import walk_back, walk_natively
from harness.problems.conic.rays import prove_infeasible, prove_unbounded, reread_unbounded
from harness.proof.candidates.factorisation import BudgetError
from harness.proof.candidates.polyhedral import Effort, FarStartError, entries_of, search_exactly
from harness.proof.conic import Rule
from harness.proof.tree import Kind
from harness.solvers import SOLVERS
from harness.solvers.protocol import NotApplicableError, Settings

FEW_ENTRIES = 300  # up to here, rationals are tried before balls
STARTING_SOLVERS = ("highs", "clarabel")  # for a better start of the exact pivots; the first takes LPs only
PATIENT_SHARE = 0.5  # of the time that is left, so that another solver can still be tried
AHEAD_SHARE = 0.02  # of the time that is left, for a proof before the solve

CONVEXITY_ADVICE = "give the variables bounds, or write the cost as a sum of squares"
NO_ROOM = "nothing near the solver's answer is strictly inside the cones"
ADVICE = {
    Kind.BOUND: "try another solver, or give every variable bounds",
    Kind.INFEASIBLE: "try another solver; a program can be infeasible and have no Farkas ray",
    Kind.POINT: "try another solver, drop redundant equations, and write forced equalities as equations",
}


def solve_and_certify(
    inquiry: Inquiry, solve: Callable[[], Solution], exact_up_to: float = FEW_ENTRIES
) -> None:
    """If the solver raises, its row has failed, but the verdict may still be proved."""
    _prove_ahead(inquiry)
    try:
        solution = solve()
    except NotApplicableError:
        raise
    except Exception:
        certify(inquiry, Solution(Claim.GAVE_UP), exact_up_to=exact_up_to)
        raise
    certify(inquiry, solution, exact_up_to=exact_up_to)


def _prove_ahead(inquiry: Inquiry) -> None:
    """A file in extreme units can cost an outside solver all the time, so a quick proof goes first."""
    options = inquiry.session.options
    is_at_risk = options.as_written and options.solver != "native" and inquiry.stack.curved
    if is_at_risk and not inquiry.units.if_needed().is_one:
        with np.errstate(all="ignore"):
            walk_natively(inquiry, AHEAD_SHARE * inquiry.session.remaining())


def certify(inquiry: Inquiry, solution: Solution, *, exact_up_to: float = FEW_ENTRIES) -> None:
    """Take an answer in the program's own units. Above `exact_up_to` entries, the quicker balls go first."""
    is_polyhedral = all(isinstance(term.cone, Limits) for term in inquiry.program.terms)
    if balls_first := not is_polyhedral or entries_of(inquiry.program) > exact_up_to:
        in_balls(inquiry, solution)
    if is_polyhedral and not (balls_first and inquiry.is_settled):
        start, obstacle = solution, _in_rationals(inquiry, solution, Effort.HASTY)
        for name in STARTING_SOLVERS[inquiry.program.hessian is not None :]:
            if isinstance(obstacle, FarStartError) and (better := _better_start(inquiry, name)) is not None:
                start, obstacle = better, _in_rationals(inquiry, better, Effort.QUICK)
        if obstacle is not None and not balls_first:
            in_balls(inquiry, solution)
        if isinstance(obstacle, BudgetError) and not inquiry.is_settled and solution.claim is not Claim.LIMIT:
            _in_rationals(inquiry, start, Effort.PATIENT)
    with np.errstate(all="ignore"):
        reread_unbounded(inquiry, solution)


def in_balls(inquiry: Inquiry, first: Solution) -> None:
    session, solution = inquiry.session, first
    with np.errstate(all="ignore"):
        walk_back(inquiry, solution)
        if inquiry.is_settled:
            return
        units = inquiry.units.if_needed()
        _examine(inquiry, solution, session.options.accuracy, units)
        walk_natively(inquiry, math.inf)
        for accuracy in _further_accuracies(inquiry, solution):
            if not inquiry.is_open or solution.claim is Claim.LIMIT:
                break
            units = inquiry.units_near(solution)
            walk_back(inquiry, solution := inquiry.consult(inquiry.program, accuracy, units))
            if inquiry.is_open:
                _examine(inquiry, solution, accuracy, units)
        rebalance(inquiry, first if solution.point is None else solution)
        may_have_ray = solution.iterates is None or solution.claim not in SOLVED
        if may_have_ray and inquiry.is_open and session.best(inquiry.feasible) is None:
            prove_infeasible(inquiry)
        if may_have_ray and inquiry.is_open and session.best(Kind.BOUND) is None:
            prove_unbounded(inquiry)
    if not inquiry.is_settled:
        for kind in _missing(inquiry, solution.claim):
            reason, advice = session.rejected.get(kind, NO_ROOM), ADVICE.get(kind, ADVICE[Kind.POINT])
            session.rejected[kind] = f"{reason}; {advice}"


def _further_accuracies(inquiry: Inquiry, solution: Solution) -> tuple[float, ...]:
    """A file's program is first solved again in our units. A solver with iterates has no more digits."""
    options = inquiry.session.options
    rescaled = (options.accuracy,) if options.as_written and not inquiry.units.if_needed().is_one else ()
    return (*rescaled, *ACCURACIES) if solution.iterates is None else rescaled


def _examine(inquiry: Inquiry, solution: Solution, accuracy: float, units: Units) -> None:
    if solution.claim in INFEASIBLE:
        prove_infeasible(inquiry, inquiry.multipliers_of(solution))
    elif solution.claim in UNBOUNDED:
        prove_unbounded(inquiry, usable(solution.ray, inquiry.program.domain.size))
    else:
        prove_bracket(inquiry, solution, accuracy, units)


def _missing(inquiry: Inquiry, claim: Claim) -> list[Kind]:
    """Return the kinds of evidence that would bear out a solver's claim, and were not found."""
    missing = [kind for kind in (inquiry.feasible, Kind.BOUND) if inquiry.session.best(kind) is None]
    if claim in INFEASIBLE and inquiry.feasible in missing:
        return [Kind.INFEASIBLE]
    return [inquiry.unbounded] if claim in UNBOUNDED and Kind.BOUND in missing else missing


def _in_rationals(inquiry: Inquiry, start: Solution, effort: Effort) -> UnprovedError | None:
    """Submit what exact arithmetic finds from this start. Return what stopped it, if anything did."""
    session, own = inquiry.session, {Kind.POINT: inquiry.feasible, Kind.UNBOUNDED: inquiry.unbounded}
    if start.claim in UNBOUNDED and inquiry.point_of(start) is None:
        program, units = without_objective(inquiry.program), inquiry.units.if_needed()
        start = replace(start, point=inquiry.consult(program, session.options.accuracy, units).point)
    refused, earlier = {}, dict(session.rejected)

    def submit(kind: Kind, witness: Arrays) -> float | None:
        """A failed guess does not explain a missing proof, so its reason is kept out of `rejected`."""
        holds = inquiry.submit(kind := own.get(kind, kind), (Rule.RATIONAL, witness))
        refused[kind] = session.rejected.pop(kind, "")
        return found.low if holds and (found := session.best(kind)) else None

    seconds = session.remaining() * (PATIENT_SHARE if effort is Effort.PATIENT else 1.0)
    try:
        search_exactly(inquiry.prover, start, submit, seconds, effort)
    except UnprovedError as reason:
        session.rejected = {Kind.BOUND: str(reason), **earlier}
        return reason
    if session.best(inquiry.feasible) and session.best(Kind.BOUND) is None and refused.get(Kind.BOUND):
        session.rejected[Kind.BOUND] = f"{refused[Kind.BOUND]}; {CONVEXITY_ADVICE}"
    return None


def _better_start(inquiry: Inquiry, solver: str) -> Solution | None:
    """Return another solver's answer, as a better start than one that needed too many exact pivots."""
    settings = Settings(ACCURACIES[0], inquiry.session.remaining() * PATIENT_SHARE)
    with suppress(Exception):
        if settings.seconds > 0:
            units = inquiry.units.if_needed()
            found = units.unscaled(SOLVERS[solver].solve(units.scaled(inquiry.program), settings))
            return None if found.claim is Claim.GAVE_UP else found
    return None
