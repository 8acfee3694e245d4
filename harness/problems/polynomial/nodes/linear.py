"""Nodes that are LPs or convex QPs: one model in HiGHS whose bounds change, split by pseudocosts."""

import math
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays
from harness.forms.solution import Claim
from harness.problems.polynomial.boxes import Box
from harness.problems.polynomial.nodes import shared
from harness.problems.polynomial.search.rounding import CliqueMoments
from harness.problems.polynomial.statement import LINEAR, PolynomialStatement
from harness.problems.protocol import Split
from harness.problems.session import Session
from harness.proof.tree import Kind
from harness.solvers.highs import highs_model, run_model

FRACTIONAL = 1e-7
TILT = 2e-8  # of the costs, towards a variable's open side, so that its reduced cost has a sure sign
OPTIONS = {
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "qp_regularization_value": 1e-12,  # with none, a singular Hessian is an error
}
RELIABLE = 8  # samples of a pseudocost; a variable with fewer gets strong branching
MOST_PROBES = 8  # variables that get it in one node


class LinearNodes:
    def __init__(self, root: PolynomialStatement[Any]) -> None:
        from scipy import sparse

        quadratics, box = root.quadratics, root.box
        order, terms = quadratics.order, quadratics.gain
        rows = quadratics.constraints.mid[:, :order]
        form = sparse.csr_array((terms.values.mid, np.divmod(terms.col, order)), shape=(order, order))
        self._constant, gain, curvature = form[0, 0], form[:1, 1:].toarray()[0], form[1:, 1:]
        self._unit = float(np.abs(np.append(gain, curvature.data)).max(initial=0.0)) or 1.0
        self._is_curved = bool(curvature.nnz)
        sizes = abs(rows[:, 1:]).max(axis=1).toarray().ravel()
        self._sizes, self._is_equality = np.where(sizes > 0, sizes, 1.0), quadratics.is_equality
        rows = (rows / self._sizes[:, None]).tocsr()
        limits = -rows[:, :1].toarray().ravel()
        self._columns, self._is_integer = np.arange(len(gain), dtype=np.int32), root.exact.integer
        tilt = TILT * (np.isfinite(box.lower) * 1.0 - np.isfinite(box.upper))
        self._rows, self._hessian = rows[:, 1:], -(curvature + curvature.T) / self._unit
        self._cost, upper = -gain / self._unit - tilt, np.where(self._is_equality, limits, np.inf)
        self._highs = highs_model(self._cost, (box.lower, box.upper), self._rows, (limits, upper), **OPTIONS)
        if self._is_curved:
            half = sparse.tril(self._hessian, format="csc")
            self._highs.passHessian(len(gain), half.nnz, 1, half.indptr, half.indices, half.data)
        self._losses, self._samples = np.zeros((2, len(gain))), np.zeros(len(gain))

    def explore(
        self, case: PolynomialStatement[Any], session: Session, heuristics: shared.Heuristics
    ) -> Split | None:
        """Return None, though the node is open, if HiGHS has no answer or no integer is left to split."""
        highs, box = self._highs, case.box
        highs.changeColsBounds(len(self._columns), self._columns, box.lower, box.upper)
        highs.setOptionValue("time_limit", highs.getRunTime() + max(session.remaining(), 0.0))
        if (value := self._solved()) == -math.inf:
            session.submit(Kind.INFEASIBLE, self._witness(np.array(highs.getDualRay()[2])), LINEAR)
        if not math.isfinite(value):
            return None
        solution = highs.getSolution()
        point = np.array(solution.col_value)
        witness = self._witness(np.array(solution.row_dual) * self._unit)
        session.submit(Kind.EXHAUSTIVE, {**witness, "point": point} if self._is_curved else witness, LINEAR)
        if self._is_curved and not session.is_pruned and value < shared.pruning_level(case, session):
            session.submit(Kind.EXHAUSTIVE, self._refined(box, point, np.array(solution.row_dual)), LINEAR)
        if session.is_pruned:
            return None
        distances = abs(point - np.round(point)) * self._is_integer
        if distances.max() <= FRACTIONAL:
            heuristics.polish(session, CliqueMoments(point))
            is_open = self._is_integer & (box.lower < box.upper) & (box.is_finite | (distances > 0))
            variable = int(np.argmax(distances + is_open))
            return Split(shared.split_near(case, variable, point[variable])) if is_open.any() else None
        variable = self._best_variable(case, point, value, np.flatnonzero(distances > FRACTIONAL), session)
        if heuristics.are_due:
            heuristics.run(session, CliqueMoments(point))
        return Split(shared.split_near(case, variable, point[variable]))

    def _solved(self) -> float:
        """Return the gain: -inf if the LP is infeasible, and inf if there is no answer."""
        if (claim := run_model(self._highs)) is Claim.OPTIMAL:
            return float(self._constant - self._unit * self._highs.getObjectiveValue())
        return -math.inf if claim is Claim.INFEASIBLE else math.inf

    def _refined(self, box: Box, point: Array, duals: Array) -> Arrays:
        """Take a Newton step on the active set, since a slope that is left counts times the whole box."""
        free, active = (box.lower < point) & (point < box.upper), (duals != 0) | self._is_equality
        rows, hessian = self._rows[active].toarray()[:, free], self._hessian[free].toarray()
        slopes = self._cost[free] + hessian @ point - duals[active] @ rows
        system = np.block([[hessian[:, free], -rows.T], [rows, np.zeros((len(rows), len(rows)))]])
        step = np.linalg.lstsq(system, np.append(-slopes, np.zeros(len(rows))))[0]
        point = point.copy()
        point[free] += step[: free.sum()]
        duals[active] += step[free.sum() :]
        return {**self._witness(duals * self._unit), "point": point}

    def _witness(self, multipliers: Array) -> Arrays:
        weights = np.where(self._is_equality, multipliers, multipliers.clip(min=0.0)) / self._sizes
        rows = np.flatnonzero(weights).astype(np.int32)
        return {"rows": rows, "weights": weights[rows]}

    def _best_variable(
        self, case: PolynomialStatement[Any], point: Array, value: float, candidates: Array, session: Session
    ) -> int:
        """Take the greatest product of what the two cases lose, as measured now or earlier."""
        room = value - shared.pruning_level(case, session)
        room = room if math.isfinite(room) else abs(value) + self._unit
        moves = np.array([point - np.floor(point), np.ceil(point) - point])
        typical = self._losses.sum(axis=1, keepdims=True) / max(self._samples.sum(), 1.0) + 1e-6 * room
        losses = moves * np.where(self._samples > 0, self._losses / np.maximum(self._samples, 1), typical)
        ranked = candidates[np.argsort(-losses[:, candidates].prod(axis=0), kind="stable")]
        for variable in ranked[self._samples[ranked] < RELIABLE][:MOST_PROBES].tolist():
            lower, upper = case.box.lower[variable], case.box.upper[variable]
            for side, ends in enumerate(
                [(lower, np.floor(point[variable])), (np.ceil(point[variable]), upper)]
            ):
                self._highs.changeColBounds(variable, *ends)
                losses[side, variable] = min(max(value - self._solved(), 0.0), 2 * room)
            self._highs.changeColBounds(variable, lower, upper)
            self._losses[:, variable] += losses[:, variable] / moves[:, variable]
            self._samples[variable] += 1
        return int(candidates[np.maximum(losses[:, candidates], 1e-6 * room).prod(axis=0).argmax()])
