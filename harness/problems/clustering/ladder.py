"""What k-means and graph cuts share: a partition's matrix Z, and the ladder of relaxations around it.

With a positive vector u, a partition has Z_ij = u_i u_j / sum(u_h^2 : h in S) for i and j in one cluster S,
and zeros elsewhere. The objective is linear in Z, and nonnegative on the whole Fantope.

    spectral    0 <= Z <= I, tr Z = k, Z u = u
    sdp         and Z >= 0 entrywise
    cuts        and the inequalities of `cuts.py`
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from harness.arithmetic.ball import Ball, Operand
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim
from harness.forms.spectrum import Spectrum
from harness.forms.terms import FixedVector, Nonnegative
from harness.problems.clustering import cuts, enumeration, pictures
from harness.problems.clustering.cutting import cut_until_done
from harness.problems.clustering.labels import canonical, checked_labels, recovery
from harness.problems.protocol import Parameters
from harness.problems.semidefinite import SemidefiniteProblem
from harness.problems.session import Session
from harness.proof.evidence import Kind, Role, Route, Sense
from harness.proof.feasible import feasible_point

GIVEN_LABELS = Route("labels", Role.GIVEN, method="given")
MOST_ORDER = 2500  # of a matrix that `native` builds: it holds dozens of them
SECONDS_PER_CUBE = {"spectral": 2e-9, "sdp": 1.5e-8, "cuts": 1.5e-8}  # times n^3, until a useful bound
POOR_RECOVERY = 0.75  # such clusterings get a figure of their own
ALWAYS_TRIED = 400  # an order at which a solve can stop in good time


class ClusteringParameters(Parameters):
    k: PositiveInt | None = Field(
        default=None, description="The number of clusters; by default that of `labels`."
    )
    restarts: PositiveInt = Field(default=10, description="The heuristic's starts of Lloyd's algorithm.")


C = TypeVar("C", bound=ClusteringParameters)


class Clustering(SemidefiniteProblem[C]):
    sense = Sense.MINIMIZE
    relaxations = ("spectral", "sdp", "cuts")
    heuristic: ClassVar[Route]
    items: ClassVar[str]  # what is clustered, in the plural
    topic: ClassVar[str]  # of the pictures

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

    @abstractmethod
    def free_labels(self) -> Array | None:
        """Return a clustering that costs nothing, if there is one."""

    @abstractmethod
    def guess(self, session: Session) -> Array:
        """Run the customary heuristic."""

    @abstractmethod
    def rounded(self, relaxed: Spectrum, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def positions(self) -> Array | None:
        """Return where to draw the points, in any number of dimensions."""

    def shortcut(self, session: Session) -> bool:
        """Submit what is known in closed form, and return whether that solves the route's relaxation."""
        return False

    def make_do(self, session: Session) -> None:
        """Submit what can be proved when the relaxation is too large to solve."""

    @classmethod
    def prepare(cls, data: Dataset, parameters: C) -> Dataset:
        """A LIBSVM file has labels whether or not they are wanted, so a sparse table's may give way to k."""
        if (
            "labels" not in data.extras
            or data.layout is not Layout.TABLE
            or isinstance(data.matrix, np.ndarray)
        ):
            return data
        count = len(np.unique(data.extras["labels"]))
        if parameters.k in (None, count):
            return data
        extras = {name: values for name, values in data.extras.items() if name != "labels"}
        note = f"the labels are not checked: they make {count} clusters, and k is {parameters.k}"
        return replace(data, extras=extras, notes=(*data.notes, note))

    @cached_property
    def k(self) -> int:
        if self.parameters.k is not None:
            return self.parameters.k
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

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [*([] if self.given is None else [GIVEN_LABELS]), self.heuristic, *super().routes(relaxations)]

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
        if relaxation != "cuts" or not witness["cuts"].size:
            return form
        return replace(form, terms=(*form.terms, cuts.inequalities(witness["cuts"], self.vector)))

    def objective(self, witness: Arrays) -> Ball:
        return self.cost_of(checked_labels(witness, self.data.rows, self.k))

    def evaluate(self, kind: Kind, relaxation: str, witness: Arrays) -> Ball:
        if kind is Kind.BOUND and not witness:
            only = self._only_labels()  # then its Z is the one feasible point of every rung
            return self.ball.exact(0.0) if only is None else self.cost_of(only)
        if kind is Kind.RELAXED and relaxation == "cuts":
            form = self.form_of("sdp", {})
            point = feasible_point(form, witness["relaxed"])
            cuts.require_all_cuts(point, self.vector)
            return -form.value(point)
        return super().evaluate(kind, relaxation, witness)

    def _only_labels(self) -> Array | None:
        return np.arange(self.data.rows) % self.k if self.k in (1, self.data.rows) else None

    @cached_property
    def obvious_labels(self) -> Array | None:
        """The only clustering, or one that costs nothing."""
        only = self._only_labels()
        return self.free_labels() if only is None else only

    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        return {"labels": self.rounded(relaxed, rng) if self.obvious_labels is None else self.obvious_labels}

    def can_enumerate(self) -> bool:
        return self.data.rows <= enumeration.MOST_POINTS

    def enumerate(self) -> tuple[Ball, Arrays]:
        bound, labels = enumeration.best_partition(self.subset_costs(), self.k)
        return self.ball.exact(bound), {"labels": labels}

    def run(self, session: Session) -> None:
        relaxed = None
        if session.route == GIVEN_LABELS and self.given is not None:
            session.submit(Kind.POINT, {"labels": self.given})
        elif session.route == self.heuristic:
            with session.timed():
                labels = self.guess(session)
            session.submit(Kind.POINT, {"labels": labels})
        elif session.route.role is Role.RELAXATION:
            relaxed = self._solve_rung(session)
        else:
            super().run(session)
        if session.options.scored and (point := session.best(Kind.POINT)) is not None:
            with session.aside():
                self._report(session, canonical(point.witness["labels"]), relaxed)

    def _solve_rung(self, session: Session) -> Spectrum | None:
        session.submit(Kind.BOUND, {})
        if session.options.native:
            if self._is_obvious(session) or self.shortcut(session):
                return None
            if obstacle := self.obstacle(session):
                self.make_do(session)
                session.decline(obstacle)
                return None
        form = self.build(session, session.route.relaxation)
        if session.route.relaxation == "cuts":
            return cut_until_done(self, session)
        return self.examine(session, form, session.solve(form))

    def obstacle(self, session: Session) -> str:
        """Return why `native` should not start on the n x n matrix, or nothing."""
        order = self.data.rows
        size = f"{order:,} {self.items}"
        if order > MOST_ORDER:
            return f"no closed form applies, and {size} are more than the {MOST_ORDER:,} that are solved for"
        needed = SECONDS_PER_CUBE[session.route.relaxation] * order**3
        if order > ALWAYS_TRIED and needed > session.remaining():
            return f"solving for {size} needs about {np.ceil(needed):.0f} s or more; raise `seconds`"
        return ""

    def _is_obvious(self, session: Session) -> bool:
        with session.timed():
            labels = self.obvious_labels
        return labels is not None and self.solved_by(session, Kind.POINT, {"labels": labels})

    def solved_by(self, session: Session, kind: Kind, witness: Arrays) -> bool:
        """Submit a feasible point that a closed form shows optimal, as this route's solution."""
        found = session.submit(kind, witness)
        if found is not None:
            objective = found.low / 2 + found.high / 2
            session.read(claimed=Claim.OPTIMAL, objective=objective, infeasibility=0.0)
            session.measure(order=self.data.rows, relaxed_rank=self.k)
        return found is not None

    def _report(self, session: Session, labels: Array, relaxed: Spectrum | None) -> None:
        measures = self._recovery(labels)
        session.measure(**measures)
        if not session.options.illustrate or session.route.relaxation not in ("sdp", "cuts"):
            return
        if (positions := self.positions()) is not None:
            missed = " that miss the planted ones" if measures.get("recovery", 1) < POOR_RECOVERY else ""
            session.show(pictures.clusters(f"Clusters of {self.topic}{missed}", positions, labels))
        if relaxed is not None:
            session.show(pictures.relaxed_matrix(f"Relaxed matrix of {self.topic}", relaxed.matrix, labels))

    def _recovery(self, labels: Array) -> dict[str, float]:
        planted = self.data.extras.get("planted")
        if planted is None or planted.shape != labels.shape or planted.dtype.kind not in "iu":
            return {}
        return {"recovery": recovery(labels, planted)}

    def named(self, witness: Arrays) -> Array:
        """Return the labels, numbered as the user's if they are the same clustering."""
        labels = canonical(witness["labels"])
        same = self.given is not None and np.array_equal(labels, canonical(self.given))
        return self.given if same and self.given is not None else labels

    def describe(self, witness: Arrays) -> dict[str, Any]:
        labels = self.named(witness)
        return {"labels": labels, "sizes": np.bincount(labels), **self._recovery(labels)}
