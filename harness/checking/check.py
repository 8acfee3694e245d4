"""One problem on one data set, in the caller's process."""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from harness.checking.request import request
from harness.checking.result import Checked, conclude, leading_relaxation
from harness.data.memory import memory_limit
from harness.engine.judge import Judged, judge
from harness.engine.task import Task, execute, plan, prepare, warm_up
from harness.plugins.loading import activate, active, blamed, read_plugin
from harness.problems.protocol import Problem
from harness.proof.evidence import Outcome, Role, Route, Status, Verdict
from harness.suite.instance import Instance

OPEN_VERDICTS = (Verdict.GAP, Verdict.UNDECIDED)
LEAST_SECONDS = 1e-3  # what a route that always runs is given once the time is up


def check(
    problem: str,
    data: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    plugins: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
    **keys: Any,
) -> Checked:
    """Solve one instance, and prove how far from optimal the solution can be.

    `data` is an array, a frame, a sparse matrix, a networkx graph, a file's path, a bundled dataset's name,
    an inline program, or a suite's `data` mapping. `keys` are those of a suite's case, of its `data` and of
    the problem, side by side; `seconds` limits the whole check. Files are written only to the folder `out`.
    """
    with ExitStack() as stack:
        paths = [plugins] if isinstance(plugins, str | PathLike) else list(plugins)
        if paths:
            stack.callback(activate, active())
            activate([read_plugin(Path(path)) for path in paths])
        stack.enter_context(blamed())
        instance, loaded = request(problem, data, keys)
        if keys.get("threads") is not None:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(instance.threads))
        stack.enter_context(memory_limit(instance.limits.memory_mb))
        instance = replace(instance, illustrated=out is not None)
        prepared, routes = prepare(instance, loaded)
        folder = None if out is None else Path(out).expanduser()
        if folder is not None:
            from harness.checking.folder import require_writable, write

            require_writable(folder)
        climb = _Climb(prepared, instance, routes)
        climb.run(to_the_top=keys.get("relaxation") is not None)
        checked = conclude(prepared, climb.instance, climb.solves, climb.judged(), is_late=climb.is_late())
        if folder is not None:
            write(checked, climb.instance, prepared.data, climb.solves, folder)
        return replace(checked, folder=folder)


class _Climb:
    """Follows routes, the cheap ones first, until the question is settled or the time is up."""

    def __init__(self, problem: Problem[Any], instance: Instance, routes: Sequence[Route]) -> None:
        self.instance = instance
        self.solves: list[tuple[Task, Outcome]] = []
        self._problem = problem
        self._tasks = plan(instance, [route for route in routes if not route.cross_check])
        self._deadline = math.inf

    def run(self, *, to_the_top: bool) -> None:
        """Afterwards `instance` has only the rungs that were tried, and `expect` is about the leading one."""
        own = [task for task in self._tasks if not task.route.library]
        for task in own:
            warm_up(self.instance, task)
        self._deadline = time.perf_counter() + self.instance.limits.seconds
        ladder = self.instance.relaxations
        self._follow(task for task in own if task.route.role in (Role.GIVEN, Role.HEURISTIC))
        for height, relaxation in enumerate(ladder, 1):
            self.instance = replace(self.instance, relaxations=ladder[:height])
            rung = [task for task in own if task.route.relaxation == relaxation]
            self._follow(task for task in rung if task.route == rung[0].route)
            if not (rung and rung[0].route.role is Role.CLOSED_FORM and self.solves[-1][1].failure is None):
                self._follow_if_open(task for task in rung if task.route != rung[0].route)
            if self.is_late() or not (to_the_top or self._is_open()):
                break
        self._follow_if_open(
            task for task in self._tasks if task.route.library or task.route.role is Role.EXACT
        )
        if to_the_top:
            self.instance = replace(self.instance, relaxations=ladder)
        elif len(set(self.instance.expect.values())) == 1 and len(self.instance.expect) == len(ladder):
            leading = leading_relaxation(self.judged().verdicts)
            self.instance = replace(self.instance, expect={leading: self.instance.expect[leading]})

    def judged(self) -> Judged:
        return judge(self.instance, self._problem.data, self.solves)

    def is_late(self) -> bool:
        """A relaxation stops itself a little before the limit; a heuristic's stop does not end the climb."""
        stopped = (outcome.failure is Status.TIMEOUT for task, outcome in self.solves if task.solver)
        return self._remaining() <= 0 or any(stopped)

    def _remaining(self) -> float:
        return self._deadline - time.perf_counter()

    def _is_open(self) -> bool:
        rows = self.judged().verdicts
        return any(
            row["verdict"] in OPEN_VERDICTS
            for row in rows
            if row["relaxation"] == self.instance.relaxations[-1]
        )

    def _follow(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            limits = replace(self.instance.limits, seconds=max(self._remaining(), LEAST_SECONDS))
            hurried = replace(self.instance, limits=limits)
            self.solves.append((task, execute(self._problem, hurried, task, scored=hurried.illustrated)))

    def _follow_if_open(self, tasks: Iterable[Task]) -> None:
        if (waiting := list(tasks)) and not self.is_late() and self._is_open():
            self._follow(waiting)
