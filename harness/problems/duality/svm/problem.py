"""min |w|^2 / 2 + C * sum of hinge losses, with a bias; the dual is max sum(a) - a'(yy' * K)a / 2.

Every (w, b) is feasible, and so is every a in [0, C] once y'a = 0. Both ends are therefore rigorous wherever
the kernel is a formula in ball arithmetic: for `linear` and `poly`.
"""

import warnings
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Layout
from harness.errors import InputError
from harness.forms.solution import Claim
from harness.problems.duality.kkt import score
from harness.problems.duality.routes import DUAL, LagrangianProblem, multipliers_of, point_of, refutation
from harness.problems.duality.svm import summary
from harness.problems.duality.svm.kernels import Features, Kernel, Space, gaussian, polynomial
from harness.problems.duality.svm.programs import Machine
from harness.problems.magnitude import require_representable
from harness.problems.protocol import Parameters
from harness.problems.session import Session
from harness.problems.statement import shaped
from harness.proof.evidence import Evidence, Kind, Role, Route, Sense, Verdict

SVC = Route("svc", Role.HEURISTIC, method="libsvm", library="sklearn.svm")
MOST_ENTRIES = 25_000_000  # of the kernel matrix or the dense features
LARGEST_KERNEL = 1e150
SVC_STEPS_PER_ROW = 1000  # LIBSVM has no time limit, and can take hours on unscaled features
SVC_WORK = 10**10  # a step costs about rows * (10 + columns) operations


class SvmParameters(Parameters):
    C: float = Field(1.0, ge=1e-100, le=1e100, description="The weight of the hinge losses.")
    kernel: Literal["linear", "poly", "rbf"] = Field("linear", description="The kernel.")
    gamma: PositiveFloat | Literal["scale", "auto"] = Field(
        "scale",
        description="For poly and rbf: a number, scale (1 / (columns * variance)) or auto (1 / columns).",
    )
    degree: int = Field(3, ge=1, le=20, description="For poly: the degree.")
    coef0: NonNegativeFloat = Field(0.0, description="For poly: the constant in (gamma x'z + coef0)^degree.")


class Svm(LagrangianProblem[SvmParameters]):
    name = "svm"
    sense = Sense.MINIMIZE
    parameter_model = SvmParameters
    default_solvers = ("clarabel", "scs")
    expect = Verdict.TIGHT
    imports = ("scipy.linalg",)

    @cached_property
    def signs(self) -> Array:
        """y: +1 for the later of the two labels in sorted order."""
        labels = self.data.extras.get("labels", self.data.extras.get("planted"))
        if labels is None or labels.shape != (self.data.rows,):
            raise InputError("svm needs a label for each row; name their column or file as `labels`", "data")
        classes = np.unique(labels)
        if len(classes) != 2:
            raise InputError(
                f"svm needs two classes, and the labels of {self.data.name} have {len(classes)}; "
                "give `labels` with two values",
                "data",
            )
        return np.where(labels == classes[1], 1.0, -1.0)

    @property
    def explicit(self) -> bool:
        return self.parameters.kernel == "linear" and self.data.cols <= self.data.rows

    @cached_property
    def gamma(self) -> Ball:
        """As scikit-learn defines `scale` and `auto`."""
        chosen, data = self.parameters.gamma, self.data
        if not isinstance(chosen, str):
            return self.ball.exact(chosen)
        if chosen == "auto":
            return self.ball.exact(1.0) / float(data.cols)
        if np.ptp(rounded := data.dense()) == 0:
            return self.ball.exact(1.0)
        shifted = self.table() - float(rounded.mean())  # any shift keeps the variance; this keeps its digits
        deviations = shifted - shifted.sum() / float(data.rows * data.cols)
        return float(data.rows) / (deviations * deviations).sum()

    @cached_property
    def space(self) -> Space:
        parameters, data = self.parameters, self.data
        if self.explicit:
            return Features(self.table())
        if parameters.kernel == "rbf":  # a shift keeps the distances, and centring keeps their digits
            means = data.matrix.mean(axis=0) if isinstance(data.matrix, np.ndarray) else None
            return Kernel(gaussian(self.ball.gram(data.matrix, means, data.scales, wide=True), self.gamma))
        products = self.gram(wide=True)
        if parameters.kernel == "poly":
            return Kernel(polynomial(products, self.gamma, parameters.coef0, parameters.degree))
        return Kernel(products)

    def validate(self) -> None:
        data = self.data
        if data.layout is not Layout.TABLE:
            raise InputError(f"svm needs a table of features, and {data.name} is a {data.layout}", "data")
        width = data.cols if self.explicit else len(self.signs)
        if len(self.signs) * width > MOST_ENTRIES:
            raise InputError(
                f"this SVM needs a dense {data.rows:,} x {width:,} matrix, and the limit is "
                f"{MOST_ENTRIES:,} entries; use fewer rows",
                "data",
            )
        scaled = self.parameters.kernel != "linear" and self.parameters.gamma == "scale"
        if scaled and data.rows * data.cols > MOST_ENTRIES:
            raise InputError(f"{data.name} has too many columns for `gamma: scale`; give a number", "gamma")
        require_representable(data)
        if self.parameters.kernel == "poly":
            self._require_finite_powers()

    def _require_finite_powers(self) -> None:
        with np.errstate(all="ignore"):
            peak = float(abs(self.space.block(np.arange(self.data.rows))).max())
        if not peak < LARGEST_KERNEL:
            raise InputError("the poly kernel would overflow float64; lower `gamma` or `degree`", "gamma")

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*super().routes(relaxations), SVC]

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if self.parameters.kernel == "rbf" or kind not in (Kind.POINT, Kind.BOUND):
            return super().evaluate(kind, relaxation, witness)
        return self._value(kind, witness)

    def _value(self, kind: Kind, witness: Arrays) -> Ball:
        if kind is Kind.BOUND:
            return self._dual_value(shaped(witness, "multipliers", self.data.rows).astype(float))
        values, squared_norm = self.space.apply(shaped(witness, self.space.name, self.space.length))
        shortfalls = (1.0 - (values + shaped(witness, "bias", 1)) * self.signs)[None, :]
        losses = self.ball.concatenate([shortfalls, np.zeros(shortfalls.shape)]).max(axis=0)
        return squared_norm * 0.5 + losses.sum() * self.parameters.C

    def _dual_value(self, multipliers: Array) -> Ball:
        """Shrink the class with the larger sum of multipliers until y'a = 0 holds exactly."""
        if not ((multipliers >= 0) & (multipliers <= self.parameters.C)).all():
            raise UnprovedError("a multiplier is not between 0 and C")
        if not multipliers.any():
            return self.ball.exact(0.0)
        classes = (self.signs > 0).astype(int)
        sums = self.ball.exact(multipliers).accumulate(classes, 2)
        balanced = (sums / sums.max())[1 - classes] * multipliers
        return balanced.sum() - self.space.squared_norm(balanced * self.signs) * 0.5

    def run(self, session: Session) -> None:
        if session.route == SVC:
            self._run_svc(session)
            return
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
        point, raw = point_of(solution, form), multipliers_of(solution, form)
        score(session, form, solution, machine.unit)
        if point is None:
            return None
        raw = np.zeros(len(form.region.lower)) if raw is None else raw
        best = None
        for multipliers, direction in machine.roundings(form, point, raw, is_dual=is_dual):
            bound = self._submit(session, Kind.BOUND, {"multipliers": multipliers})
            if best is None or bound is session.best(Kind.BOUND):
                best = multipliers
            self._submit_point(session, machine, direction, best)
            if session.closed():
                break
        return best

    def _submit_point(self, session: Session, machine: Machine, direction: Array, multipliers: Array) -> None:
        """A large C punishes margins that miss 1 by rounding, so a slightly longer w is offered too."""
        values = self.space.apply(direction)[0]
        bias = machine.best_bias(values.mid)
        witness = {self.space.name: direction, "bias": np.array([bias]), "multipliers": multipliers}
        self._submit(session, Kind.POINT, witness)
        least = float(((values + bias) * self.signs).lower.min())
        if 0.5 < least < 1:
            longer = (1 + 2 * (1 - least)) / least
            stretched = {self.space.name: direction * longer, "bias": np.array([bias * longer])}
            self._submit(session, Kind.POINT, witness | stretched)

    def _submit(self, session: Session, kind: Kind, witness: Arrays) -> Evidence | None:
        if self.parameters.kernel != "rbf":
            return session.submit(kind, witness)
        value = self._value(kind, witness)
        low, high = value.lower.item(), value.upper.item()
        if low <= 0 <= high:
            low = high = high if kind is Kind.POINT else low  # the optimum is positive: this is no zero
        return session.estimate(kind, low, high, witness)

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
        witness = {self.space.name: self.space.direction(coefficients), "bias": fitted.intercept_}
        self._submit(session, Kind.POINT, {**witness, "multipliers": np.abs(coefficients)})
        self._measure(session, np.abs(coefficients))

    def _measure(self, session: Session, multipliers: Array) -> None:
        if (point := session.best(Kind.POINT)) is None:
            return
        with session.aside():
            margins = self._margins(point.witness)
            session.measure(order=self.data.rows, **summary.counts(multipliers, margins))
            if session.options.illustrate and self.data.cols == 2:
                session.show(summary.picture(self.data, self.signs, multipliers))

    def _margins(self, witness: Arrays) -> Array:
        return np.asarray(self.signs * (self.space.apply(witness[self.space.name])[0].mid + witness["bias"]))

    def describe(self, witness: Arrays) -> dict[str, Any]:
        return summary.describe(self.data, self.signs, witness, self._margins(witness))
