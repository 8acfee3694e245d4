"""One component: solve for each sign of the kurtosis that can win, round, and certify."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Solution
from harness.problems.ica.deflation import Deflated
from harness.problems.semidefinite import submit_first
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.candidates.eigenbound import bound_witnesses
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.dual import dual_bound
from harness.proof.evidence import Kind


@dataclass(frozen=True, eq=False)
class Solved:
    solution: Solution
    relaxed: Array


def solve_component(session: Session, question: Deflated) -> Array | None:
    """Return the rounded direction in the question's basis, or None if the solver gave no point.

    The solve's row is read from the sign whose objective is larger, or from one that returned no point.
    """
    solved = _solve_signs(session, question)
    point = session.best(Kind.POINT)
    if not solved or point is None:
        return None
    forms = question.both_forms()
    winner = max(solved, key=lambda tail: forms[tail].estimate(solved[tail].relaxed))
    if len(solved) > 1:
        question.read(session, forms[winner], solved[winner].solution)
    _prove_bound(session, question, {tail: found.solution for tail, found in solved.items()})
    width = relative_width(point, session.best(Kind.BOUND), question.sense)
    if width > min(session.options.tolerance, session.options.accuracy):
        submit_first(session, Kind.RELAXED, relaxed_witnesses(forms[winner], solved[winner].relaxed))
    return point.witness["coordinates"]


def _solve_signs(session: Session, question: Deflated) -> dict[str, Solved]:
    """Solve and round for each sign that can win; return nothing if a solve gives no point.

    With no multipliers, a sign's bound is the largest eigenvalue of its cost. The sign for which that is
    larger goes first, and the other is solved only if its eigenvalue is above what the first has reached.
    """
    with session.timed():
        forms = question.both_forms()
        ceilings = {tail: np.linalg.eigvalsh(form.cost.mid)[-1] for tail, form in forms.items()}
    solved = {}
    for tail in sorted(forms, key=lambda tail: -ceilings[tail]):
        point = session.best(Kind.POINT)
        if point is not None and ceilings[tail] < point.low:
            break
        solution = session.solve(forms[tail])
        relaxed = question.read(session, forms[tail], solution)
        if relaxed is None:
            return {}
        session.submit(Kind.POINT, question.round(relaxed, session.rng))
        solved[tail] = Solved(solution, relaxed.matrix)
    return solved


def _prove_bound(session: Session, question: Deflated, solutions: dict[str, Solution]) -> None:
    witness: dict[str, Array] = {}
    try:
        for tail, form in question.both_forms().items():
            proved = _bound_witness(form, solutions.get(tail))
            witness |= {f"{tail}.{name}": values for name, values in proved.items()}
    except UnprovedError as reason:
        session.rejected[Kind.BOUND] = str(reason)
    else:
        session.submit(Kind.BOUND, witness)


def _bound_witness(form: Semidefinite, solution: Solution | None) -> Arrays:
    """Return the strongest witness that holds, with multipliers of zero for a sign that was not solved."""
    zeros = tuple(np.zeros(term.multiplier_shape(form.order)) for term in form.terms)
    multipliers = zeros if solution is None else solution.multipliers
    if len(multipliers) == len(form.terms):
        for witness in bound_witnesses(form, multipliers):
            with suppress(UnprovedError), np.errstate(all="ignore"):
                dual_bound(form, witness)
                return witness
    raise UnprovedError("the solver's multipliers prove no bound")
