"""Judging one instance at a time, in a worker and under the instance's limits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.data.dataset import Dataset
from harness.engine.judge import Judged, judge
from harness.engine.task import Task, located, plan
from harness.errors import InputError
from harness.execution.codec import decode_data
from harness.execution.jobs import Prepare, Solve, outcome_of
from harness.execution.messages import Setup
from harness.execution.pool import Crew
from harness.proof.evidence import Outcome, Verdict
from harness.suite.instance import Instance


@dataclass(frozen=True)
class Trial:
    """An instance with its prepared data, its solves and their rows."""

    instance: Instance
    data: Dataset
    solves: list[tuple[Task, Outcome]]
    judged: Judged

    def row(self, verdict: Verdict, relaxation: str | None = None) -> dict[str, Any] | None:
        """Return the row with this verdict, of the strongest relaxation that has it unless one is named."""
        rows = [row for row in self.judged.verdicts if relaxation in (None, row["relaxation"])]
        return next((row for row in reversed(rows) if row["verdict"] == verdict), None)


Judge = Callable[[Instance], Trial]


def attempt(crew: Crew, setup: Setup, instance: Instance) -> Trial:
    """Run the solver-free routes, then one solver after another until no verdict is undecided."""
    reply = crew.perform(setup, Prepare.of(instance), None)
    if reply.failure is not None:
        raise located(InputError(f"the data of {instance.name} was not loaded: {reply.message}"), instance)
    if isinstance(reply.value, InputError):
        raise located(reply.value, instance)
    payload, routes = reply.value
    data, tasks = decode_data(payload.content), plan(instance, routes)
    solves: list[tuple[Task, Outcome]] = []
    for solver in instance.solvers:
        turn = [task for task in tasks if task.solver is solver or (task.solver is None and not solves)]
        solves += [
            (task, outcome_of(crew.perform(setup, Solve.of(instance, task), payload))) for task in turn
        ]
        trial = Trial(instance, data, solves, judge(instance, data, solves))
        if trial.row(Verdict.UNDECIDED) is None:
            break
    return trial
