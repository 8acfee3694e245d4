"""One component: solve for each sign of the kurtosis that can win, round, and certify."""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.forms.solution import Solution
from harness.problems.ica.rounding import rounded_direction
from harness.problems.ica.statement import Component
from harness.problems.semidefinite.problem import OTHER_SOLVER, prove_relaxed, proved_witness, read_solution
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.tree import Kind, Method, Step


@dataclass(frozen=True, eq=False)
class Solved:
    solution: Solution
    relaxed: Array


def solve_component(session: Session, component: Component) -> Array | None:
    """Return the rounded direction in the component's basis, or None if the solver gave no point.

    The solve's row is read from the sign whose objective is larger, or from one that returned no point.
    """
    solved = _solve_signs(session, component)
    point = session.best(Kind.POINT)
    if not solved or point is None:
        return None
    forms = component.forms
    winner = max(solved, key=lambda tail: forms[tail].estimate(solved[tail].relaxed))
    if len(solved) > 1:
        read_solution(session, forms[winner], solved[winner].solution)
    _prove_bound(session, component, {tail: found.solution for tail, found in solved.items()})
    width = relative_width(point, session.best(Kind.BOUND), component.sense)
    if width > min(session.options.tolerance, session.options.accuracy):
        witnesses = relaxed_witnesses(forms[winner], solved[winner].relaxed)
        steps = (Step(Kind.RELAXED, session.route.relaxation, witness) for witness in witnesses)
        prove_relaxed(session, forms[winner], steps)
    return point.witness["coordinates"]


def _solve_signs(session: Session, component: Component) -> dict[str, Solved]:
    """Solve and round for each sign that can win; return nothing if a solve gives no point.

    With no multipliers, a sign's bound is the largest eigenvalue of its cost. The sign for which that is
    larger goes first, and the other is solved only if its eigenvalue is above what the first has reached.
    """
    with session.timed():
        forms = component.forms
        ceilings = {tail: np.linalg.eigvalsh(form.cost.mid)[-1] for tail, form in forms.items()}
    solved = {}
    for tail in sorted(forms, key=lambda tail: -ceilings[tail]):
        point = session.best(Kind.POINT)
        if point is not None and ceilings[tail] < point.low:
            break
        solution = session.solve(forms[tail])
        relaxed = read_solution(session, forms[tail], solution)
        if relaxed is None:
            return {}
        direction = rounded_direction(relaxed, component.cumulants.mid, component.pairs, session.rng)
        session.submit(Kind.POINT, {"coordinates": direction})
        solved[tail] = Solved(solution, relaxed.matrix)
    return solved


def _prove_bound(session: Session, component: Component, solutions: dict[str, Solution]) -> None:
    """A sign that was not solved gets multipliers of zero."""
    signs = {}
    for tail, form in component.forms.items():
        zeros = tuple(np.zeros(term.multiplier_shape(form.order)) for term in form.terms)
        witness = proved_witness(form, solutions[tail].multipliers if tail in solutions else zeros)
        if witness is None:
            session.rejected[Kind.BOUND] = f"the solver's multipliers prove no bound; {OTHER_SOLVER}"
            return
        signs[tail] = Step(Kind.BOUND, tail, witness)
    session.prove(Step(Kind.BOUND, session.route.relaxation, {}, "signs", Method.SPLIT, signs))
