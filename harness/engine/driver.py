"""The one way through an instance: a policy chooses its tasks, and an executor carries them out."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.data.dataset import Dataset
from harness.engine.judge import Judged, Row, judge
from harness.engine.task import Task, plan
from harness.problems import PROBLEMS
from harness.proof.bracket import Tolerance, best
from harness.proof.evidence import Evidence, Outcome, Role, Route, Status
from harness.proof.tree import HARD_BOUNDS, POINTS, RAYS, Kind, Part, Verdict
from harness.proof.undecided import NEARLY_ZERO
from harness.suite.instance import Instance, SolverChoice

OPEN = (Verdict.GAP, Verdict.UNDECIDED)
DUAL = "dual"  # the relaxation of a convex program, whose bracket only a poor solve leaves open
MAY_STALL = {"scs", "osqp"}  # first-order methods, on programs that a reserve may solve at once
SCOUT = "scs"
STEP_SHARE, NAMED_SHARE = 0.4, 0.7  # of the time left, for a rung before branching; for one asked for by name
SOLVERS_SHARE = 0.1  # of a bracket's width: if a solver's error is less, a better solver cannot close it


class Trial:
    """An instance on its way to a verdict: its prepared data, its tasks, and the solves made so far.

    `deadline`, on the monotonic clock, is for all the solves together.
    """

    def __init__(
        self, instance: Instance, data: Dataset, routes: Sequence[Route], deadline: float = math.inf
    ) -> None:
        self.instance, self.data, self.deadline = instance, data, deadline
        self.tasks = plan(instance, routes)
        self.solves: list[tuple[Task, Outcome]] = []
        self._judged: Judged | None = None

    def record(self, task: Task, outcome: Outcome) -> None:
        self.solves.append((task, outcome))
        self._judged = None

    def amend(self, instance: Instance) -> None:
        """Change which rungs are judged, or what is expected of them."""
        if instance != self.instance:
            self.instance, self._judged = instance, None

    def judged(self) -> Judged:
        if self._judged is None:
            self._judged = judge(self.instance, self.data, self.solves)
        return self._judged

    def row(self, *verdicts: Verdict, relaxation: str | None = None) -> Row | None:
        """Return a row with one of these verdicts: the named rung's, else the strongest's that has one."""
        rows = [row for row in self.judged().verdicts if relaxation in (None, row["relaxation"])]
        return next((row for row in reversed(rows) if row["verdict"] in verdicts), None)

    def is_late(self) -> bool:
        """A solver stops itself a little before the deadline; a heuristic's stop does not count."""
        whole = (outcome for task, outcome in self.solves if task.solver and task.share == 1)
        stopped = any(outcome.failure is Status.TIMEOUT for outcome in whole)
        return time.monotonic() >= self.deadline or (stopped and math.isfinite(self.deadline))


Policy = Callable[[Trial], Iterator[Task]]
Executor = Callable[[Trial, Task], None]  # has the task's outcome recorded in the trial


def drive(trial: Trial, policy: Policy, executor: Executor) -> None:
    """An executor may record outcomes after it has returned only if the policy never reads them."""
    for task in policy(trial):
        executor(trial, task)


def every_route(trial: Trial) -> Iterator[Task]:
    yield from trial.tasks


@dataclass(frozen=True)
class UntilDecided:
    """Follows the cheap routes first, and stops once the question is decided or the time is up.

    Unless `every_rung`, the ladder ends at the first rung that is tight. Unless `every_solver`, those after
    the first are reserves. Exact routes, and other projects' methods, run if the last rung is left open; if
    `distrust`, they always run, and so do cross-checks, since any of them can contradict a bound. A problem
    may also offer rungs that were not asked for. They run while their bounds could decide one that was.
    A search comes last, if the optimum is still open: for its own sake, or with `every_rung` for that
    of a verdict.
    """

    every_rung: bool = False
    every_solver: bool = False
    distrust: bool = False

    def __call__(self, trial: Trial) -> Iterator[Task]:
        ladder, solvers = trial.instance.relaxations, trial.instance.solvers
        first = solvers if self.every_solver else solvers[:1]
        offered = dict.fromkeys(task.route.relaxation for task in trial.tasks if task.route.relaxation)
        further = [rung for rung in offered if rung not in ladder]
        if not self.every_rung:
            ladder = tuple(rung for rung in ladder if rung in offered) or ladder
            trial.amend(replace(trial.instance, relaxations=ladder[:1]))
        yield from (task for task in trial.tasks if not (task.route.relaxation or _is_last_resort(task)))
        if self.every_rung:
            for rung in ladder:
                yield from self._rung(trial, rung, first)
                if trial.is_late():
                    break
        else:
            yield from self._climb(trial, ladder, first)
        for task in (task for task in trial.tasks if _is_last_resort(task) and not task.route.searches):
            is_open = trial.row(*OPEN, relaxation=trial.instance.relaxations[-1])
            if (self.distrust or (is_open and not task.route.cross_check)) and not trial.is_late():
                yield task
        for rung in further:
            if not _needs_hard_bound(trial):
                break
            yield from self._rung(trial, rung, solvers[:1])
            if _is_out_of_reach(trial, rung):
                break
        for solver in solvers[len(first) :]:
            for rung in trial.instance.relaxations:
                if not trial.is_late() and self._needs_another_solver(trial, rung, solver):
                    yield from self._rung(trial, rung, [solver])
        for task in (task for task in trial.tasks if task.route.searches and not _has_broken_down(trial)):
            if _needs_hard_bound(trial, (Verdict.UNDECIDED,) if self.every_rung else OPEN):
                yield replace(task, known=_best_points(trial))

    def _climb(
        self, trial: Trial, ladder: tuple[str, ...], solvers: Sequence[SolverChoice]
    ) -> Iterator[Task]:
        """A rung is judged once it is reached. One that is out of reach is not, unless it is the first."""
        for height, rung in enumerate(ladder, 1):
            trial.amend(replace(trial.instance, relaxations=ladder[:height]))
            yield from self._rung(trial, rung, solvers)
            if _is_out_of_reach(trial, rung):
                trial.amend(replace(trial.instance, relaxations=ladder[: max(height - 1, 1)]))
                return
            if trial.is_late() or not trial.row(*OPEN, relaxation=rung) or _is_too_near_zero(trial):
                return

    def _rung(self, trial: Trial, rung: str, solvers: Sequence[SolverChoice]) -> Iterator[Task]:
        """Try the closed form, then the rung's first program, then the others while it stays open."""
        tasks = [task for task in trial.tasks if task.route.relaxation == rung and not _is_last_resort(task)]
        is_a_step = trial.tasks[-1].route.searches and not (self.every_solver or self._names(trial, rung))
        tasks = [replace(task, is_a_step=is_a_step) for task in tasks]
        if is_first := trial.instance.solvers[0] in solvers:
            yield from (task for task in tasks if task.solver is None)
        if not self.every_solver and _has_closed_form(trial, rung):
            return
        for task in tasks if is_first and not self.every_solver else ():
            if task.route.scouting_seconds and task.solver not in solvers and task.label == SCOUT:
                left = min(trial.instance.limits.seconds, trial.deadline - time.monotonic())
                wanted = task.route.scouting_seconds / max(left, task.route.scouting_seconds)
                yield replace(task, share=min(wanted, PROBLEMS[trial.instance.problem].rung_share))
                if trial.is_late() or _is_settled_by(trial, trial.solves[-1][1]):
                    return
        programs = dict.fromkeys(task.route for task in tasks if task.solver is not None)
        for number, route in enumerate(programs):
            if number == 0 or (not trial.is_late() and trial.row(*OPEN, relaxation=rung)):
                own = (task for task in tasks if task.route == route and task.solver in solvers)
                for task in own:
                    known = _best_points(trial) if is_a_step else ()
                    yield replace(task, share=self._share(trial, task), known=known)

    def _names(self, trial: Trial, rung: str) -> bool:
        return self.every_rung and rung in trial.instance.relaxations

    def _share(self, trial: Trial, task: Task) -> float:
        has_reserve = not self.every_solver and task.solver != trial.instance.solvers[-1]
        share = 0.5 if has_reserve and task.solver and task.solver.name in MAY_STALL else 1.0
        is_last = task.route == trial.tasks[-1].route
        if math.isinf(trial.deadline):  # each solve has a limit of its own
            return share
        if trial.tasks[-1].route.searches:
            share = min(share, NAMED_SHARE if self._names(trial, task.route.relaxation) else STEP_SHARE)
        return share if is_last else min(share, PROBLEMS[trial.instance.problem].rung_share)

    def _needs_another_solver(self, trial: Trial, rung: str, solver: SolverChoice) -> bool:
        is_decided = not trial.row(Verdict.UNDECIDED, relaxation=trial.instance.relaxations[-1])
        if not self.every_rung and (is_decided or _is_tight_somewhere(trial)):
            return False
        if (undecided := trial.row(Verdict.UNDECIDED, relaxation=rung)) is None:
            return False
        for task, outcome in (solve for solve in trial.solves if solve[0].route.relaxation == rung):
            if task.solver == solver or _is_declined(task, outcome) or outcome.of(Kind.RELAXED_RAY):
                return False
            if outcome.of(Kind.BOUND) and any(reading.stopped_by_choice for reading in outcome.readings):
                return False
        if rung != DUAL and _is_too_near_zero(trial):
            return False
        solves = (row for row in trial.judged().solves if row["relaxation"] == rung)
        return rung == DUAL or not any(_is_solved(row, undecided["sense"]) for row in solves)


def _is_last_resort(task: Task) -> bool:
    return bool(task.route.library) or task.route.cross_check or task.route.role is Role.EXACT


def _has_closed_form(trial: Trial, rung: str) -> bool:
    """A closed form that does not apply to the data is `skipped`."""
    return any(
        task.route.relaxation == rung and task.route.role is Role.CLOSED_FORM and outcome.failure is None
        for task, outcome in trial.solves
    )


def _is_declined(task: Task, outcome: Outcome) -> bool:
    """Return whether the problem ran and chose to call no solver. A solver that refuses leaves no time."""
    return task.solver is not None and outcome.failure is Status.SKIPPED and outcome.seconds is not None


def _is_out_of_reach(trial: Trial, rung: str) -> bool:
    """Return whether the problem declined the rung, and has no bound on it. Higher ones are larger still."""
    own = [solve for solve in trial.solves if solve[0].route.relaxation == rung]
    return any(_is_declined(*solve) for solve in own) and not any(
        outcome.of(Kind.BOUND) for _, outcome in own
    )


def _needs_hard_bound(trial: Trial, verdicts: Sequence[Verdict] = (Verdict.UNDECIDED,)) -> bool:
    """Return whether a rung has such a verdict, and the optimum of the hard problem is still to be found."""
    if trial.is_late() or not trial.row(*verdicts) or _is_too_near_zero(trial):
        return False
    return not all(_meet(trial, evidence, POINTS) for evidence in _by_part(trial))


def _has_broken_down(trial: Trial) -> bool:
    """Return whether every solve of a relaxation failed, as those of its cases would."""
    failures = {outcome.failure for task, outcome in trial.solves if task.solver is not None}
    return bool(failures) and failures <= {Status.FAILED, Status.CRASHED, Status.MEMORY}


def _by_part(trial: Trial) -> list[list[Evidence]]:
    parts: dict[Part, list[Evidence]] = {}
    for found in (found for _, outcome in trial.solves for found in outcome.evidence):
        parts.setdefault(found.part, []).append(found)
    return list(parts.values()) or [[]]


def _best_points(trial: Trial) -> tuple[Evidence, ...]:
    sense = PROBLEMS[trial.instance.problem].sense_of(trial.data)
    points = (
        (one for one in evidence if one.kind is Kind.POINT and one.rigorous) for evidence in _by_part(trial)
    )
    return tuple(filter(None, (best(each, sense) for each in points)))


def _is_settled_by(trial: Trial, outcome: Outcome) -> bool:
    """Return whether one solve has found its relaxation's optimum, or a ray."""
    has_ray = any(found.kind in RAYS for found in outcome.evidence)
    return has_ray or _meet(trial, outcome.evidence, (Kind.POINT, Kind.RELAXED))


def _meet(trial: Trial, evidence: Sequence[Evidence], points: Sequence[Kind]) -> bool:
    """Return whether the best point of these kinds is within the tolerance of the best bound."""
    instance = trial.instance
    sense = PROBLEMS[instance.problem].sense_of(trial.data)
    ends = (
        best((found for found in evidence if found.kind in kinds), sense) for kinds in (points, HARD_BOUNDS)
    )
    return Tolerance(instance.tolerance, instance.absolute_tolerance).closes(next(ends), next(ends), sense)


def _is_too_near_zero(trial: Trial) -> bool:
    """Return whether a solver has put the optimum so near zero that none could tell the two apart."""
    for task, outcome in trial.solves:
        ends = outcome.of(Kind.POINT), outcome.of(Kind.BOUND)
        if task.solver is not None and ends[0] and ends[1] and outcome.readings:
            size = max(abs(end) for found in filter(None, ends) for end in (found.low, found.high))
            if size <= NEARLY_ZERO * outcome.readings[0].scale:
                return True
    return False


def _is_tight_somewhere(trial: Trial) -> bool:
    return any(not trial.row(*OPEN, relaxation=rung) for rung in trial.instance.relaxations)


def _is_solved(row: Row, sense: str) -> bool:
    """Return whether a solve's bound is so near its relaxed value that the width is the relaxation's own."""
    if None in (row["objective"], row["lower"], row["upper"]):
        return False
    error = abs(row["upper" if sense == "max" else "lower"] - row["objective"])
    return bool(error <= SOLVERS_SHARE * (row["upper"] - row["lower"]))
