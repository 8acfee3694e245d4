"""Training a support vector machine: its primal and its dual on a solver, and LIBSVM."""

import time
import warnings
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from harness.arrays import Array, Arrays
from harness.data.memory import require_bytes
from harness.forms.approximate import usable
from harness.forms.solution import Claim
from harness.problems.conic.kkt import multipliers_of, score
from harness.problems.duality.routes import DUAL, LagrangianProblem, refutation
from harness.problems.duality.svm import summary
from harness.problems.duality.svm.active_set import pivoted
from harness.problems.duality.svm.kernels import Kernel
from harness.problems.duality.svm.machine import Machine, best_bias
from harness.problems.duality.svm.statement import MOST_ENTRIES, SvmStatement
from harness.problems.protocol import Parameters
from harness.problems.session import Session
from harness.proof.bracket import relative_width
from harness.proof.evidence import Role, Route
from harness.proof.tree import Kind, Verdict

SVC = Route("svc", Role.HEURISTIC, method="libsvm", library="sklearn.svm")
ACTIVE_SET = Route("dual", Role.CLOSED_FORM, relaxation="dual", method="active_set")
FITTED = "fitted_multipliers"  # in `extras`: those of an audited model, from which ACTIVE_SET starts
PIVOTING_SHARE = 0.3  # of the time
SVC_STEPS_PER_ROW = 1000  # LIBSVM has no time limit, and can take hours on unscaled features
SVC_WORK = 10**10  # a step costs about rows * (10 + columns) operations
MATRICES_IN_AN_RBF_KERNEL = 12  # held at once while its entries are enclosed


class SvmParameters(Parameters):
    C: float = Field(1.0, ge=1e-100, le=1e100, description="The weight of the hinge losses.")
    kernel: Literal["linear", "poly", "rbf"] = Field("linear", description="The kernel.")
    gamma: PositiveFloat | Literal["scale", "auto"] = Field(
        "scale",
        description="For poly and rbf: a number, scale (1 / (columns * variance)) or auto (1 / columns).",
    )
    degree: int = Field(3, ge=1, le=20, description="For poly: the degree.")
    coef0: NonNegativeFloat = Field(0.0, description="For poly: the constant in (gamma x'z + coef0)^degree.")


class Svm(SvmStatement, LagrangianProblem[SvmParameters]):
    parameter_model = SvmParameters
    default_solvers = ("clarabel", "scs")
    expect = Verdict.TIGHT
    imports = ("scipy.linalg", "scipy.sparse")

    def validate(self) -> None:
        super().validate()
        if self.parameters.kernel == "rbf":
            rows = self.data.rows
            require_bytes(MATRICES_IN_AN_RBF_KERNEL * 8 * rows**2, f"the rbf kernel of {rows:,} rows")

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*([ACTIVE_SET] if FITTED in self.data.extras else []), *super().routes(relaxations), SVC]

    def run(self, session: Session) -> None:
        if session.route == SVC:
            self._run_svc(session)
        elif session.route == ACTIVE_SET:
            self._refine_fit(session)
        else:
            self._run_solver(session)

    def _refine_fit(self, session: Session) -> None:
        """A fit is nearly optimal, so a few steps from its multipliers usually save the solve."""
        machine = Machine.attempts(self.space, self.signs, self.parameters.C)[-1]
        deadline = time.perf_counter() + PIVOTING_SHARE * session.remaining()
        fitted = self.data.extras[FITTED].clip(max=machine.penalty)
        for refined in (machine.polished, partial(pivoted, machine, deadline=deadline)):
            with session.timed():
                multipliers = refined(fitted)
            session.submit(Kind.BOUND, {"multipliers": multipliers})
            self._submit_point(session, machine.direction(multipliers), None, multipliers)
            point, bound = session.best(Kind.POINT), session.best(Kind.BOUND)
            width = relative_width(point, bound, self.sense)
            if point is not None and width <= min(session.options.tolerance, session.options.accuracy):
                session.read(claimed=Claim.OPTIMAL, objective=session.end(point), infeasibility=0.0)
                return self._measure(session, point.witness["multipliers"])
        return session.decline("the fit's multipliers did not lead to the optimum")

    def _run_solver(self, session: Session) -> None:
        with session.timed():
            vars(self).pop("space", None)  # every solver's time includes the kernel
            attempts = Machine.attempts(self.space, self.signs, self.parameters.C)
        for machine in attempts:
            multipliers = self._solve(session, machine)
            if multipliers is not None and multipliers.max() < machine.penalty / 2:
                break
        if multipliers is not None:
            self._measure(session, multipliers)

    def _solve(self, session: Session, machine: Machine) -> Array | None:
        """Solve this route's program, score it and certify it. Return the best multipliers."""
        is_dual = session.route == DUAL
        with session.timed():
            form = machine.dual() if is_dual else machine.primal()
        solution = session.solve(form)
        session.read(refutation=refutation(solution.claim))
        point, raw = usable(solution.point, form.domain.size), multipliers_of(solution, form)
        score(session, form, solution, machine.unit if is_dual else -machine.unit, is_dual=is_dual)
        if point is None:
            return None
        raw = np.zeros(self.data.rows) if raw is None else raw
        best = None
        for multipliers, direction in machine.roundings(point, raw, is_dual=is_dual):
            bound = session.submit(Kind.BOUND, {"multipliers": multipliers})
            if best is None or bound is session.best(Kind.BOUND):
                best = multipliers
            self._submit_point(session, direction, None, best)
            if session.closed():
                break
        return best

    def _submit_point(
        self, session: Session, direction: Array, bias: float | None, multipliers: Array
    ) -> None:
        """A large C punishes margins that miss 1 by rounding, so a slightly longer w is offered too."""
        values = self.space.apply(direction)[0]
        margins = (
            values + (offset := best_bias(self.signs, values.mid) if bias is None else bias)
        ) * self.signs
        least = float(margins.lower.min())
        for length in (1.0, (1 + 2 * (1 - least)) / least) if bias is None and 0.5 < least < 1 else (1.0,):
            point = {self.space.name: direction * length, "bias": np.array([offset * length])}
            session.submit(Kind.POINT, {**point, "multipliers": multipliers, "margins": margins.mid * length})

    def _run_svc(self, session: Session) -> None:
        from sklearn.svm import SVC as Classifier

        keys, rows = self.parameters.model_dump(), self.data.rows
        with session.timed(), warnings.catch_warnings(action="ignore"):
            table = self.data.dense() if rows * self.data.cols <= MOST_ENTRIES else None
            if table is None:
                assert isinstance(self.space, Kernel)
                table, keys["kernel"] = self.space.matrix.mid, "precomputed"
            steps = min(SVC_STEPS_PER_ROW * rows, SVC_WORK // (rows * (10 + table.shape[1])))
            fitted = Classifier(**keys, tol=session.options.accuracy, max_iter=steps).fit(table, self.signs)
        session.count(int(fitted.n_iter_[0]))
        if fitted.fit_status_:
            session.read(claimed=Claim.LIMIT)
        coefficients = np.zeros(rows)
        coefficients[fitted.support_] = fitted.dual_coef_[0]
        self._submit_point(
            session, self.space.direction(coefficients), fitted.intercept_[0], np.abs(coefficients)
        )
        self._measure(session, np.abs(coefficients))

    def _measure(self, session: Session, multipliers: Array) -> None:
        if (point := session.best(Kind.POINT)) is None:
            return
        with session.aside():
            session.measure(order=self.data.rows, **summary.counts(multipliers, point.witness["margins"]))
            if session.options.illustrate and self.data.cols == 2:
                session.show(summary.picture(self.data, self.signs, multipliers))

    def describe(self, witness: Arrays) -> dict[str, Any]:
        return summary.describe(self.data, self.signs, witness)
