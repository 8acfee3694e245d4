"""min |w|^2 / 2 + C * sum of hinge losses, with a bias; the dual is max sum(a) - a'(yy' * K)a / 2.

Every (w, b) is feasible, and so is every a in [0, C] once y'a = 0. Each kernel is semidefinite by a theorem,
and its entries are enclosed.
"""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.data.dataset import Layout
from harness.errors import InputError
from harness.problems.duality.svm.kernels import Features, FeatureSpace, Kernel, gaussian, polynomial
from harness.problems.magnitude import require_representable
from harness.problems.statement import Statement, is_count, shaped
from harness.proof.tree import Kind, Sense

MOST_ENTRIES = 25_000_000  # of the kernel matrix or the dense features
LARGEST_KERNEL = 1e150


def _is_nonnegative(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < np.inf


class SvmStatement(Statement[Any]):
    name = "svm"
    sense = Sense.MINIMIZE
    relaxations = ("dual",)
    requirements: ClassVar = {
        "C": _is_nonnegative,
        "kernel": lambda kernel: kernel in ("linear", "poly", "rbf"),
        "gamma": lambda gamma: gamma in ("scale", "auto") or _is_nonnegative(gamma),
        "degree": is_count,
        "coef0": _is_nonnegative,
    }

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
    def space(self) -> FeatureSpace:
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

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind not in (Kind.POINT, Kind.BOUND):
            return super().evaluate(kind, relaxation, witness)
        if kind is Kind.BOUND:
            return self._dual_value(shaped(witness, "multipliers", self.data.rows).astype(float))
        values, squared_norm = self.space.apply(shaped(witness, self.space.name, self.space.length))
        shortfalls = (1.0 - (values + shaped(witness, "bias", 1)) * self.signs)[None, :]
        losses = self.ball.concatenate([shortfalls, np.zeros(shortfalls.shape)]).max(axis=0)
        return squared_norm * 0.5 + losses.sum() * float(self.parameters.C)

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
