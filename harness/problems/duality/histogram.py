"""The maximum-likelihood histogram: max sum of n_j log p_j subject to sum(p) = 1 and p >= 0.

With a multiplier m > 0 for the sum, the Lagrangian is largest at p_j = n_j / m, which gives the bound
sum of n_j log(n_j / m) + m - N, where N = sum(n). It is least at m = N. Empty bins add nothing.
"""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy import sparse

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.errors import InputError
from harness.forms.quadratic import Polyhedron, Quadratic
from harness.problems.duality.kkt import Residuals
from harness.problems.duality.routes import (
    DUAL,
    LagrangianProblem,
    claim_of,
    multipliers_of,
    point_of,
    refutation,
)
from harness.problems.protocol import Parameters
from harness.problems.session import Session
from harness.problems.statement import shaped
from harness.proof.evidence import Exhibit, Kind, Role, Route, Sense, Style, Verdict

FORMULA = Route("formula", Role.EXACT, relaxation="dual", method="formula")
SMALLEST, LARGEST = 1e-100, 1e100  # of a count other than zero
FLOOR = 1e-300  # stands in for a raw value that is not positive, where a logarithm needs one
MOST_BARS = 40


class HistogramParameters(Parameters):
    counts: Annotated[list[NonNegativeFloat], Field(min_length=1, description="The count in each bin.")]


class Histogram(LagrangianProblem[HistogramParameters]):
    name = "histogram"
    sense = Sense.MAXIMIZE
    parameter_model = HistogramParameters
    default_solvers = ("clarabel", "scs")
    expect = Verdict.TIGHT
    layout = None

    @cached_property
    def counts(self) -> Array:
        return np.array(self.parameters.counts, dtype=float)

    @cached_property
    def filled(self) -> Array:
        return np.flatnonzero(self.counts)

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    def validate(self) -> None:
        if self.data.rows:
            raise InputError("histogram takes no `data`; give the bins as `counts`", "data")
        if not len(self.filled):
            raise InputError("every count is 0; a histogram needs an observation", "counts")
        if self.counts[self.filled].min() < SMALLEST or self.counts.max() > LARGEST:
            raise InputError(f"a count must be 0 or from {SMALLEST:g} to {LARGEST:g}; rescale them", "counts")

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), FORMULA]

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        """A point is p = weights / sum(weights), which sums to 1 exactly."""
        counts = self.ball.exact(self.counts[self.filled])
        if kind is Kind.POINT:
            weights = shaped(witness, "weights", len(self.counts))
            if not ((weights >= 0).all() and (weights[self.filled] > 0).all()):
                raise UnprovedError("a weight is negative, or is zero in a bin that is not empty")
            if np.count_nonzero(weights) == 1:
                return self.ball.exact(0.0)
            exact = self.ball.exact(weights)
            return (counts * (exact[self.filled] / exact.sum()).log()).sum()
        if kind is Kind.BOUND:
            multiplier = shaped(witness, "multiplier", 1)
            if not multiplier[0] > 0:
                raise UnprovedError("the multiplier is not positive")
            if len(self.filled) == 1 and multiplier[0] == self.total:
                return self.ball.exact(0.0)
            return ((counts * (counts / multiplier).log()).sum() + multiplier - counts.sum()).reshape()
        return super().evaluate(kind, relaxation, witness)

    def run(self, session: Session) -> None:
        if session.route == FORMULA:
            self._submit(session, self.counts, self.total)
        elif session.route == DUAL:
            self._run_dual(session)
        else:
            self._run_primal(session)

    def _run_primal(self, session: Session) -> None:
        bins, shares = len(self.counts), self.counts / self.total
        lower, upper = np.append(1.0, np.zeros(bins)), np.append(1.0, np.full(bins, np.inf))
        simplex = Polyhedron(sparse.csr_array(np.ones((1, bins))), lower, upper)
        point, multipliers = self._solve(session, Quadratic(simplex, np.zeros(bins), weights=shares), -1.0)
        if point is not None:
            weights = np.maximum(point, FLOOR)
            session.read(objective=float(self.counts @ np.log(weights)))
            self._examine(session, point, 0.0 if multipliers is None else float(multipliers[0]))

    def _run_dual(self, session: Session) -> None:
        """In units of N, the dual is to minimise m - log m, plus a constant."""
        shares = self.counts[self.filled] / self.total
        constant = float(shares @ np.log(shares)) - 1
        positive = Polyhedron(sparse.csr_array((0, 1)), np.zeros(1), np.full(1, np.inf))
        point, _ = self._solve(session, Quadratic(positive, np.ones(1), None, constant, np.ones(1)), 1.0)
        if point is not None:
            multiplier = max(float(point[0]), FLOOR)
            session.read(objective=self.total * (multiplier - np.log(multiplier) + constant))
            recovered = self.counts / self.total / multiplier
            self._examine(session, recovered / recovered.sum(), float(point[0]))

    def _solve(self, session: Session, form: Quadratic, sign: float) -> tuple[Array | None, Array | None]:
        solution = session.solve(form)
        reported = None if solution.value is None else sign * self.total * solution.value
        session.read(claimed=claim_of(solution, session.route), reported=reported, scale=self.total)
        session.read(refutation=refutation(solution.claim))
        session.measure(order=len(self.counts))
        return point_of(solution, form), multipliers_of(solution, form)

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
        import pandas as pd

        columns = {"count": self.counts, "p": witness["weights"] / witness["weights"].sum()}
        bins = pd.RangeIndex(1, len(self.counts) + 1, name="bin")
        table = pd.DataFrame({**columns, "multiplier of p >= 0": (self.counts == 0) * self.total}, bins)
        return {"bins": table, "multiplier": self.total}
