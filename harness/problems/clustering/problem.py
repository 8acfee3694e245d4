"""The routes of a clustering problem: given labels, a heuristic, closed forms, and the ladder."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset, Layout
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim
from harness.forms.spectrum import Spectrum, spectrum_of
from harness.problems.clustering import pictures
from harness.problems.clustering.cuts import NO_CUTS
from harness.problems.clustering.cutting import cut_until_done, inside_all_cuts
from harness.problems.clustering.labels import canonical, recovery
from harness.problems.clustering.node import Node, Start
from harness.problems.clustering.statement import ClusteringStatement
from harness.problems.protocol import Parameters, Split
from harness.problems.semidefinite.problem import SemidefiniteProblem
from harness.problems.semidefinite.reading import read_solution
from harness.problems.session import Session
from harness.proof.evidence import Role, Route
from harness.proof.tree import Kind, Step

GIVEN_LABELS = Route("labels", Role.GIVEN, method="given")
MOST_ORDER = 2500  # of a matrix to solve for: a solver holds dozens of them
SECONDS_PER_CUBE = {"spectral": 2e-9, "sdp": 1.5e-8, "cuts": 1.5e-8}  # times n^3, until a useful bound
ROUNDING_RESTARTS = 10  # of Lloyd's algorithm, on a relaxed point
POOR_RECOVERY = 0.75  # such clusterings get a figure of their own
FINISHING_SHARE = 0.06  # of its time, within which a step may still solve `cuts` to the end
TO_THE_END = "name `relaxation: cuts` to solve it to the end"
MOST_BRANCHED = 1000  # points or nodes
ALWAYS_TRIED = 400  # an order at which a solve can stop in good time


class ClusteringParameters(Parameters):
    k: PositiveInt | None = Field(
        default=None, description="The number of clusters; by default that of `labels`."
    )
    restarts: PositiveInt = Field(default=10, description="The heuristic's starts of Lloyd's algorithm.")


C = TypeVar("C", bound=ClusteringParameters)


class Clustering(ClusteringStatement, SemidefiniteProblem[C]):
    trusted = True
    heuristic: ClassVar[Route]
    topic: ClassVar[str]  # of the pictures
    _root: Start | None = None  # where the last step of a ladder ended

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

    @abstractmethod
    def has_closed_form(self, relaxation: str) -> bool:
        """Return whether `solve_in_closed_form` is worth a route."""

    @abstractmethod
    def solve_in_closed_form(self, session: Session) -> None:
        """Solve the route's relaxation without a solver, or decline and submit what is known of it."""

    @property
    def contraction(self) -> Arrays:
        """What a witness needs to name the form that solvers get."""
        return {}

    def can_branch(self) -> bool:
        return self.data.rows <= MOST_BRANCHED and self.obvious_labels is None

    def explore_node(self, session: Session, start: object) -> Split | None:
        if session.best(Kind.POINT) is None:
            session.submit(Kind.POINT, {"labels": self.guess(session)})
        inherited = start if isinstance(start, Start) else self._root
        node = Node(self, session, inherited)
        if start is None and inherited is not None and inherited.is_spent:
            node.prove()
        else:
            node.tighten()
        pair = None if session.is_pruned else node.pair()
        return None if pair is None else Split({"pair": pair}, node.start())

    def form_to_solve(self, relaxation: str, witness: Arrays) -> Semidefinite:
        """Return the form that solvers get. `bound_step` says what its multipliers prove."""
        return self.form_of(relaxation, witness)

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

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        closed_forms = [
            Route(name, Role.CLOSED_FORM, relaxation=name, method="closed_form")
            for name in relaxations
            if self.has_closed_form(name) or self.obvious_labels is not None
        ]
        given = [] if self.given is None else [GIVEN_LABELS]
        return [*given, self.heuristic, *closed_forms, *super().routes(relaxations)]

    @cached_property
    def obvious_labels(self) -> Array | None:
        """The only clustering, or one that costs nothing."""
        return self.free_labels() if self.only_labels is None else self.only_labels

    def round(self, relaxed: Spectrum, rng: np.random.Generator) -> Arrays:
        return {"labels": self.rounded(relaxed, rng) if self.obvious_labels is None else self.obvious_labels}

    def lift(self, witness: Arrays) -> Array:
        same, vector = witness["labels"][:, None] == witness["labels"], self.vector.mid
        return np.asarray(same * np.outer(vector, vector) / (same @ vector**2))

    def relaxed_steps(self, relaxation: str, raw: Array) -> Iterator[Step]:
        if relaxation != "cuts":
            return super().relaxed_steps(relaxation, raw)
        return super().relaxed_steps("sdp", inside_all_cuts(self.form_of("sdp", {}), self.vector.mid, raw))

    def run(self, session: Session) -> None:
        relaxed = None
        if session.route == GIVEN_LABELS and self.given is not None:
            session.submit(Kind.POINT, {"labels": self.given})
        elif session.route == self.heuristic:
            with session.timed():
                labels = self.guess(session)
            session.submit(Kind.POINT, {"labels": labels})
        elif session.route.role is Role.CLOSED_FORM:
            session.submit(Kind.BOUND, {}, "trivial")
            if not self._is_obvious(session):
                self.solve_in_closed_form(session)
        elif session.route.role is Role.RELAXATION:
            relaxed = self._solve_rung(session)
        else:
            super().run(session)
        if session.options.scored and (point := session.best(Kind.POINT)) is not None:
            with session.aside():
                self._report(session, canonical(point.witness["labels"]), relaxed)

    def _solve_rung(self, session: Session) -> Spectrum | None:
        relaxation = session.route.relaxation
        session.submit(Kind.BOUND, {}, "trivial")
        if obstacle := self.obstacle(session):
            session.decline(obstacle)
            return None
        form = self.build(session, relaxation)
        if relaxation == "cuts" and session.options.is_a_step and session.options.solver == "native":
            relaxed = self._cut_before_branching(session)
        elif relaxation == "cuts":
            relaxed, triples = cut_until_done(self, self.form_to_solve, self.vector.mid, session)
            form = self.form_of(relaxation, {"cuts": triples})
        else:
            with session.timed():
                solved = self.form_to_solve(relaxation, {})
            solution, relaxed = self.solve_rung(session, solved)
            if relaxation == "sdp" and session.options.is_a_step:
                self._root = Start(self.pairs.groups, self.vector.mid, NO_CUTS, solution)
        session.read(scale=form.cost_norm)
        self.seek_counterexample(session, form)
        return relaxed

    def _cut_before_branching(self, session: Session) -> Spectrum | None:
        """Cut as at a node. If the bracket stays open, go on briefly, for the rung's own verdict."""
        session.take_known()
        node = Node(self, session, self._root)
        node.tighten()
        self._root = start = replace(node.start(), is_spent=not session.is_late())
        if session.closed() and (point := session.best(Kind.POINT)):
            self.solved_by(session, Kind.POINT, point.witness)
            session.read(
                accuracy=max(session.options.tolerance, session.options.accuracy), stopped_by_choice=True
            )
            session.measure(cuts=len(start.triples))
            return spectrum_of(self.lift(point.witness), self.k)
        reserve = (1 - FINISHING_SHARE) * session.options.seconds
        form = self.form_of("cuts", {"cuts": start.triples})
        relaxed = read_solution(session, form, replace(start.solution, claim=Claim.LIMIT, value=None))
        if session.remaining() > reserve:
            arguments = self.vector.mid, session, start.triples, start.solution, reserve
            relaxed, _ = cut_until_done(self, self.form_to_solve, *arguments)
        if not (session.closed() or session.best(Kind.RELAXED)):
            session.read(stopped_by_choice=True)
            session.rejected[Kind.RELAXED] = f"it gave way to branch and bound; {TO_THE_END}"
        return relaxed

    def obstacle(self, session: Session) -> str:
        """Return why no solver should start on the n x n matrix, or nothing."""
        order = self.data.rows
        size = f"{order:,} {self.items}"
        if order > MOST_ORDER:
            cure = "where no closed form applies, check a sample"
            return f"{size} are more than the {MOST_ORDER:,} that are solved for; {cure}"
        needed = SECONDS_PER_CUBE[session.route.relaxation] * order**3
        if order > ALWAYS_TRIED and needed > session.remaining():
            return f"solving for {size} needs about {np.ceil(needed):.0f} s or more; raise `seconds`"
        return ""

    def _is_obvious(self, session: Session) -> bool:
        with session.timed():
            labels = self.obvious_labels
        return labels is not None and self.solved_by(session, Kind.POINT, {"labels": labels})

    def solved_by(self, session: Session, kind: Kind, witness: Arrays, rule: str = "") -> bool:
        """Submit a feasible point that a closed form shows optimal, as this route's solution."""
        found = session.submit(kind, witness, rule)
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
            topic = f"Clusters of {self.topic}"
            if measures.get("recovery", 1) < POOR_RECOVERY:
                topic, planted = f"{topic} that miss the planted ones", self.data.extras["planted"]
                session.show(pictures.misses(topic, positions, labels, planted))
            else:
                session.show(pictures.clusters(topic, positions, labels))
        if relaxed is not None:
            session.show(pictures.relaxed_matrix(f"Relaxed matrix of {self.topic}", relaxed.matrix, labels))

    def _recovery(self, labels: Array) -> dict[str, float]:
        planted = self.data.extras.get("planted")
        if planted is None or planted.shape != labels.shape or planted.dtype.kind not in "iu":
            return {}
        return {"recovery": recovery(labels, planted)}

    def named(self, witness: Arrays) -> Array:
        """Return the labels, numbered as the user's if they are the same clustering."""
        labels, given = canonical(witness["labels"]), self.given
        return given if given is not None and np.array_equal(labels, canonical(given)) else labels

    def describe(self, witness: Arrays) -> dict[str, Any]:
        labels = self.named(witness)
        return {"labels": labels, "sizes": np.bincount(labels), **self._recovery(labels)}
