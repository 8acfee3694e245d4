"""One component: solve for each sign of the kurtosis that can win, round, and certify."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.forms.solution import Solution
from harness.forms.spectrum import Spectrum
from harness.problems.ica.rounding import TIED, canonical, first_of_equals, height, rounded_direction
from harness.problems.ica.statement import Component
from harness.problems.semidefinite.problem import prove_relaxed, proved_witness
from harness.problems.semidefinite.reading import read_solution
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.tree import Kind, Method, Step
from harness.proof.undecided import OTHER_SOLVER

MIXED = 1e-3  # a relaxed point with a second eigenvalue above this stands for no single direction


@dataclass(frozen=True, eq=False)
class SolvedSign:
    solution: Solution
    relaxed: Spectrum
    direction: Array
    height: float


def solve_component(session: Session, component: Component) -> Array | None:
    """Return the rounded direction in the component's basis, or None if the solver gave no point.

    The solve's row is read from the sign whose objective is larger, or from one that returned no point.
    """
    solved, is_complete = _solve_signs(session, component)
    if solved:
        session.submit(Kind.POINT, {"coordinates": _answer(component, solved.values())})
    point = session.best(Kind.POINT)
    if not is_complete or point is None:
        return None
    forms = component.forms
    winner = max(solved, key=lambda tail: forms[tail].estimate(solved[tail].relaxed.matrix))
    if len(solved) > 1:
        read_solution(session, forms[winner], solved[winner].solution)
    _prove_bound(session, component, {tail: found.solution for tail, found in solved.items()})
    width = relative_width(point, session.best(Kind.BOUND), component.sense)
    if width > min(session.options.tolerance, session.options.accuracy):
        witnesses = relaxed_witnesses(forms[winner], solved[winner].relaxed.matrix)
        steps = (Step(Kind.RELAXED, session.route.relaxation, witness) for witness in witnesses)
        prove_relaxed(session, forms[winner], steps)
    return point.witness["coordinates"]


def _answer(component: Component, solved: Collection[SolvedSign]) -> Array:
    """Return the highest direction; of two signs that tie, that of the one solved first."""
    top = max(found.height for found in solved)
    best = next(found for found in solved if found.height >= top * (1 - TIED))
    direction, quartic, pairs = best.direction, component.cumulants.mid, component.pairs
    quartic = quartic * np.copysign(1.0, height(direction, quartic, pairs))
    if (best.relaxed.values[1:] > MIXED).any():
        direction = first_of_equals(direction, quartic, pairs)
    return canonical(direction, quartic, pairs)


def _solve_signs(session: Session, component: Component) -> tuple[dict[str, SolvedSign], bool]:
    """Solve and round for each sign that can win, and say whether every solve gave a point.

    With no multipliers, a sign's bound is the largest eigenvalue of its cost. The sign for which that is
    larger goes first, and the other is solved only if its eigenvalue is above what the first has reached.
    """
    with session.timed():
        forms = component.forms
        ceilings = {tail: np.linalg.eigvalsh(form.cost.mid)[-1] for tail, form in forms.items()}
    solved: dict[str, SolvedSign] = {}
    quartic, pairs = component.cumulants.mid, component.pairs
    for tail in sorted(forms, key=lambda tail: -ceilings[tail]):
        if any(ceilings[tail] < found.height for found in solved.values()):
            break
        solution = session.solve(forms[tail])
        relaxed = read_solution(session, forms[tail], solution)
        if relaxed is None:
            return solved, False
        direction = rounded_direction(relaxed, quartic, pairs, session.rng)
        solved[tail] = SolvedSign(solution, relaxed, direction, abs(height(direction, quartic, pairs)))
    return solved, True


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
