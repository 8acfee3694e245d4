"""Fitting a histogram: its primal and its dual in exponential cones, and the formula."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.approximate import usable
from harness.forms.cones import Constraint, Exponential, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.solution import Claim
from harness.problems.conic.kkt import Residuals, multipliers_of
from harness.problems.duality.histogram.statement import HistogramStatement
from harness.problems.duality.routes import DUAL, LagrangianProblem, refutation
from harness.problems.labelled import Labelled, Labels
from harness.problems.protocol import Parameters
from harness.problems.session import Session
from harness.proof.evidence import Exhibit, Role, Route, Style
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind, Verdict

FORMULA = Route("formula", Role.CLOSED_FORM, relaxation="dual", method="formula")
FLOOR = 1e-300  # stands in for a raw value that is not positive, where a logarithm needs one
MOST_BARS = 40


class HistogramParameters(Parameters):
    counts: Annotated[list[NonNegativeFloat], Field(min_length=1, description="The count in each bin.")]


def _with_logarithms(
    cost: Array, weights: Array, offset: float = 0.0, *, adds_up: bool = False
) -> VectorProgram:
    """Maximise offset + cost'p + weights'log p over p >= 0, with sum p = 1 if it `adds_up`.

    Each logarithm that has a weight is a further variable t, with (t, 1, p) in the exponential cone.
    """
    size, filled = len(cost), np.flatnonzero(weights)
    count, first = len(filled), 3 * np.arange(len(filled))
    places = np.append(first, first + 2), np.append(size + np.arange(count), filled)
    triples = SparseBall(*places, FloatBall.exact(np.ones(2 * count)), (3 * count, size + count))
    terms = [Constraint(triples, FloatBall.exact(np.tile([0.0, 1.0, 0.0], count)), Exponential(count))]
    is_share = np.arange(size + count) < size
    if adds_up:
        total = SparseBall.exact(is_share[None] * 1.0, FloatBall)
        terms.insert(0, Constraint.linear(total, Limits.between(np.ones(1), np.ones(1), FloatBall)))
    domain = Limits.signs(is_share, np.zeros(len(is_share), bool), FloatBall)
    return ConicProgram(FloatBall.exact(np.append(cost, weights[filled])), domain, tuple(terms), offset)


class Histogram(HistogramStatement, LagrangianProblem[HistogramParameters]):
    parameter_model = HistogramParameters
    default_solvers = ("clarabel", "scs")
    expect = Verdict.TIGHT

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), FORMULA]

    def run(self, session: Session) -> None:
        if session.route == FORMULA:
            self._run_formula(session)
        elif session.route == DUAL:
            self._run_dual(session)
        else:
            self._run_primal(session)

    def _run_formula(self, session: Session) -> None:
        with session.timed():
            likelihood = float(self.counts[self.filled] @ np.log(self.counts[self.filled] / self.total))
        session.read(claimed=Claim.OPTIMAL, objective=likelihood, infeasibility=0.0, scale=self.total)
        session.measure(order=len(self.counts))
        self._submit(session, self.counts, self.total)

    def _run_primal(self, session: Session) -> None:
        bins = len(self.counts)
        program = _with_logarithms(np.zeros(bins), self.counts / self.total, adds_up=True)
        point, multipliers = self._solve(session, program)
        if point is not None:
            session.read(objective=float(self.counts @ np.log(np.maximum(point[:bins], FLOOR))))
            session.read(baseline=-self.total * float(np.log(bins)))  # of the uniform p
            self._examine(session, point[:bins], 0.0 if multipliers is None else float(multipliers[0]))

    def _run_dual(self, session: Session) -> None:
        """In units of N, the dual is to minimise m - log m, plus a constant."""
        shares = self.counts[self.filled] / self.total
        constant = float(shares @ np.log(shares)) - 1
        point, _ = self._solve(session, _with_logarithms(-np.ones(1), np.ones(1), -constant))
        if point is not None:
            multiplier = max(float(point[0]), FLOOR)
            session.read(objective=self.total * (multiplier - np.log(multiplier) + constant))
            recovered = self.counts / self.total / multiplier
            self._examine(session, recovered / recovered.sum(), float(point[0]))

    def _solve(self, session: Session, program: VectorProgram) -> tuple[Array | None, Array | None]:
        solution = session.solve(program)
        claim, sign = (solution.claim.opposite, -1) if session.route == DUAL else (solution.claim, 1)
        reported = None if solution.value is None else sign * self.total * solution.value
        session.read(claimed=claim, reported=reported, scale=self.total, refutation=refutation(claim))
        session.measure(order=len(self.counts))
        return usable(solution.point, program.domain.size), multipliers_of(solution, program)

    def _examine(self, session: Session, point: Array, multiplier: float) -> None:
        """Check the optimality conditions n_j / N = m p_j, with m in units of N, and submit both ends.

        Stationarity is measured by what the Lagrangian could still gain, the sum of q log(q / mp) - q + mp
        over q = n_j / N: a cone solver's accuracy is in the objective, and p has only half its digits.
        """
        shares, weights = self.counts / self.total, np.maximum(point, FLOOR)
        implied = np.maximum(multiplier * weights, FLOOR)
        gain = shares[self.filled] @ np.log((shares / implied)[self.filled])
        Residuals(
            primal_feasibility=float(max(abs(point.sum() - 1), -point.min())),
            dual_feasibility=max(0.0, -multiplier),
            stationarity=abs(float(gain + implied[self.filled].sum() - 1)),
            complementarity=abs(multiplier * float(point[shares == 0].sum())),
        ).report(session)
        if len(self.filled) == 1:
            multiplier = 1.0  # the optimum is 0, which only the exact multiplier proves
        self._submit(session, np.where(shares > 0, weights, 0.0), multiplier * self.total)
        if len(shares) <= MOST_BARS:
            series = {"count / total": shares, "solver's p": point}
            ticks = tuple(str(number + 1) for number in range(len(shares)))
            session.show(Exhibit("The fitted histogram", Style.BARS, series, "bin", "probability", ticks))

    def _submit(self, session: Session, weights: Array, multiplier: float) -> None:
        session.submit(Kind.POINT, {"weights": weights})
        session.submit(Kind.BOUND, {"multiplier": np.array([multiplier])})
        session.measure(multiplier=multiplier)

    def describe(self, witness: Arrays) -> dict[str, Any]:
        """An empty bin's constraint p >= 0 is active, with the same multiplier N as the sum."""
        columns = {"count": self.counts, "p": witness["weights"] / witness["weights"].sum()}
        bins = Labels.of(range(1, len(self.counts) + 1), "bin")
        table = Labelled.table({**columns, "multiplier of p >= 0": (self.counts == 0) * self.total}, bins)
        return {"bins": table, "multiplier": self.total}
