"""The rung `cuts`: solve, add the violated cuts, drop the idle ones, and solve again."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.spectrum import Spectrum
from harness.problems.clustering.cuts import NO_CUTS, SUMMING, most_violated
from harness.problems.semidefinite import submit_first
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.candidates.repair import relaxed_witnesses
from harness.proof.evidence import Kind
from harness.proof.feasible import restored
from harness.proof.status import SLACK

if TYPE_CHECKING:
    from harness.problems.clustering.ladder import Clustering

MOST_ROUNDS = 60
CUTS_PER_POINT = 24  # candidates for each i in one round
ADDED_PER_POINT = 12
LEAST_EXCESS = 0.01  # of a cut worth adding, relative to the worst
IDLE_MULTIPLIER = 1e-6  # relative to the largest
LAST_SHARE = 0.1  # with less than this share of the last round's time left, none follows
FIRST_ACCURACY = 1e-4
ACCURACY_PER_EXCESS = 1e-2  # while cuts are violated by e, a solve to this times e is good enough


def cut_until_done(problem: "Clustering[Any]", session: Session) -> Spectrum | None:
    """Stop when the bracket closes, no cut is violated, or time runs out. Every round proves a bound."""
    triples = dropped = NO_CUTS
    solution, accuracy = None, max(FIRST_ACCURACY, session.options.accuracy)
    for _ in range(MOST_ROUNDS):
        started = time.perf_counter()
        with session.timed():
            form = problem.form_of("cuts", {"cuts": triples})
        solution = session.solve(form, solution, accuracy=accuracy)
        relaxed = problem.read(session, form, solution)
        if relaxed is None:
            return None
        session.measure(cuts=len(triples))
        session.submit(Kind.POINT, problem.round(relaxed, session.rng))
        problem.prove_bound(session, form, solution, None, {"cuts": triples})
        exact = accuracy <= session.options.accuracy
        if exact and _width(session) <= min(session.options.tolerance, SLACK * accuracy):
            return relaxed
        if session.remaining() < LAST_SHARE * (time.perf_counter() - started):
            break
        with session.timed():
            violated, amounts = most_violated(relaxed.matrix, problem.vector.mid, CUTS_PER_POINT)
            worst = float(amounts.max(initial=0.0))
            fresh = violated[(amounts > max(accuracy, LEAST_EXCESS * worst)) & ~_among(violated, triples)]
        if exact and not len(fresh):
            _prove_relaxed(problem, session, relaxed.matrix)
            return relaxed
        leaving = _idle(triples, form, solution) & ~_among(triples, dropped)  # once only, or rounds can cycle
        dropped = np.concatenate([dropped, triples[leaving]])
        triples = np.concatenate([triples[~leaving], fresh[: ADDED_PER_POINT * form.order]])
        wanted = ACCURACY_PER_EXCESS * (worst if len(fresh) else accuracy)
        accuracy = max(session.options.accuracy, 0.0 if session.closed() else min(accuracy, wanted))
    session.read(claimed=Claim.LIMIT)  # the solver spoke of the cuts so far, not of them all
    return relaxed


def _width(session: Session) -> float:
    return relative_width(session.best(Kind.POINT), session.best(Kind.BOUND), session.problem.sense)


def _among(candidates: Array, triples: Array) -> Array:
    weights = (1 << 40, 1 << 20, 1)
    return np.isin(candidates @ weights, triples @ weights)


def _idle(triples: Array, form: Semidefinite, solution: Solution) -> Array:
    """Return which cuts have no multiplier."""
    if not len(triples) or len(solution.multipliers) != len(form.terms):
        return np.zeros(len(triples), dtype=bool)
    multipliers = solution.multipliers[-1]
    return np.asarray(multipliers <= IDLE_MULTIPLIER * multipliers.max())


def _prove_relaxed(problem: "Clustering[Any]", session: Session, raw: Array) -> None:
    """Mix in enough of the interior point, where each cut has the slack (k - 1) / (n - 1), to satisfy all."""
    form, vector = problem.form_of("sdp", {}), problem.vector.mid
    if form.interior is None:
        return
    point = restored(form, raw).mid
    rounding = 8 * form.order * SUMMING * float(vector.max() / vector.min()) ** 2
    excess = float(most_violated(point, vector, 1)[1].max(initial=0.0)) + rounding
    share = excess / (excess + (form.k - 1) / (form.order - 1))
    submit_first(session, Kind.RELAXED, relaxed_witnesses(form, point + share * (form.interior - point)))
