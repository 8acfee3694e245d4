"""A partition's matrix Z, and the ladder of relaxations around it.

With a positive vector u, a partition has Z_ij = u_i u_j / sum(u_h^2 : h in S) for i and j in one cluster S,
and zeros elsewhere. The objective is linear in Z, and nonnegative on the whole Fantope.

    spectral    0 <= Z <= I, tr Z = k, Z u = u
    sdp         and Z >= 0 entrywise
    cuts        and the inequalities of `cuts.py`
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from harness.arithmetic.ball import Ball, Operand, UnprovedError
from harness.arrays import Array, Arrays
from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite, dual_bound
from harness.forms.terms import FixedVector, Nonnegative
from harness.problems.clustering import cuts, enumeration
from harness.problems.clustering.pairs import Pairs
from harness.problems.semidefinite.statement import SemidefiniteStatement
from harness.problems.statement import Rule, is_count, shaped
from harness.proof.feasible import feasible_point
from harness.proof.tree import Kind, Sense


class ClusteringStatement(SemidefiniteStatement[Any]):
    sense = Sense.MINIMIZE
    relaxations = ("spectral", "sdp", "cuts")
    requirements = {"k": lambda value: value is None or is_count(value)}  # noqa: RUF012
    items: ClassVar[str]  # what is clustered, in the plural

    @property
    @abstractmethod
    def vector(self) -> Ball:
        """u, with a mean square of 1."""

    @abstractmethod
    def linear_objective(self) -> tuple[Ball, Operand]:
        """Return C and c such that the objective is -(c + <C, Z>)."""

    @abstractmethod
    def cost_of(self, labels: Array) -> Ball: ...

    @abstractmethod
    def subset_costs(self) -> Ball:
        """Return what each nonempty subset costs as a cluster, in the order of `enumeration`."""

    @cached_property
    def k(self) -> int:
        if self.parameters.k is not None:
            return int(self.parameters.k)
        if "labels" not in self.data.extras:
            raise InputError(f"{self.name} needs `k`, the number of clusters, or `labels` to check", key="k")
        return len(np.unique(self.data.extras["labels"]))

    @cached_property
    def given(self) -> Array | None:
        labels = self.data.extras.get("labels")
        return None if labels is None else np.unique(labels, return_inverse=True)[1]

    def validate(self) -> None:
        if self.k > self.data.rows:
            raise InputError(f"k is {self.k}, but {self.data.name} has {self.data.rows} {self.items}", "k")
        if self.given is not None and (count := self.given.max() + 1) != self.k:
            raise InputError(f"k is {self.k}, but the labels make {count} clusters; leave k out", key="k")

    def relax(self, relaxation: str) -> Semidefinite:
        cost, offset = self.linear_objective()
        entrywise = () if relaxation == "spectral" else (Nonnegative(),)
        terms = (FixedVector(self.vector), *entrywise)
        return Semidefinite(cost, self.k, terms, offset, bool(entrywise), self._interior())

    def _interior(self) -> Array | None:
        """Return (1 - s) vv' + s I for the unit vector v along u."""
        order = self.data.rows
        if self.k in (1, order):
            return None
        share, vector = (self.k - 1) / (order - 1), self.vector.mid
        return np.asarray((1 - share) / order * np.outer(vector, vector) + share * np.eye(order))

    def form_of(self, relaxation: str, witness: Arrays) -> Semidefinite:
        form = super().form_of(relaxation, witness)
        return cuts.with_cuts(form, witness["cuts"], self.vector) if relaxation == "cuts" else form

    @cached_property
    def pairs(self) -> Pairs:
        """What is decided in this case. Only the rule `packed` uses it; the others bound the whole."""
        return Pairs.none(self.data.rows)

    def branch_on(self, choice: Arrays) -> list[Self]:
        cases = []
        for pairs in self.pairs.split(shaped(choice, "pair", 2), self.k):
            cases.append(case := self.where())
            case.pairs = pairs
        return cases

    def reduced(self, witness: Arrays) -> tuple[Semidefinite, Ball]:
        """Return this case's rung `sdp`, and its u."""
        return self.pairs.reduced(self.form_of("sdp", {}), self.vector)

    def _packed_bound(self, relaxation: str, witness: Arrays) -> Ball:
        """Return the dual bound of this case, whose multiplier of Z >= 0 is stored as a triangle."""
        if relaxation not in (("cuts",) if witness["cuts"].size else ("sdp", "cuts")):
            raise UnprovedError(f"these multipliers are not those of `{relaxation}`")
        form, vector = self.reduced(witness)
        entrywise = cuts.unpacked(shaped(witness, "multiplier1", math.comb(form.order + 1, 2)), form.order)
        return -dual_bound(
            cuts.with_cuts(form, witness["cuts"], vector), {**witness, "multiplier1": entrywise}
        )

    def objective(self, witness: Arrays) -> Ball:
        return self.cost_of(checked_labels(witness, self.data.rows, self.k))

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        """`enclosed` is left out: it would hold a relaxed point to the listed cuts alone."""
        return {(Kind.BOUND, "trivial"): self._trivial_bound, (Kind.BOUND, "packed"): self._packed_bound}

    def _trivial_bound(self, relaxation: str, witness: Arrays) -> Ball:
        """Return zero, or the cost of the only clustering: its Z is the one feasible point of every rung."""
        return self.ball.exact(0.0) if self.only_labels is None else self.cost_of(self.only_labels)

    @property
    def only_labels(self) -> Array | None:
        return np.arange(self.data.rows) % self.k if self.k in (1, self.data.rows) else None

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        """A relaxed point of `cuts` must satisfy every cut, not only those that a solver was given."""
        if kind is not Kind.RELAXED or relaxation != "cuts":
            return super().evaluate(kind, relaxation, witness)
        form = self.form_of("sdp", {})
        point = feasible_point(form, witness["relaxed"])
        cuts.require_all_cuts(point, self.vector)
        return -form.value(point)

    def can_enumerate(self) -> bool:
        return self.data.rows <= enumeration.MOST_POINTS

    def enumerate(self) -> tuple[Ball, Arrays]:
        bound, labels = enumeration.best_partition(self.subset_costs(), self.k)
        return self.ball.exact(bound), {"labels": labels}


def checked_labels(witness: Arrays, rows: int, k: int) -> Array:
    """Return the witness's labels, if they make exactly k clusters."""
    labels = shaped(witness, "labels", rows)
    if labels.dtype.kind not in "iu" or not np.array_equal(np.unique(labels), np.arange(k)):
        raise UnprovedError(f"the labels are not the whole numbers 0 to {k - 1}, each used at least once")
    return labels.astype(np.int64)
