"""The work of an export that needs a worker's limits: following a route again, and running a script."""

import io
import math
import subprocess
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.engine.task import Abandoned, Task, build, execute, warm_up
from harness.execution.worker import Job, WorkerContext
from harness.forms.solution import Claim, Solution
from harness.problems.conic.statement import ConicStatement
from harness.problems.session import Session
from harness.suite.instance import Instance


@dataclass(frozen=True)
class Call:
    """Call `number` of a route to its solver. If `as_stated`, the form is the program in the user's file.

    `printed` is what the solver printed from Python, and then its answer. `added_options` are those that
    the harness added for the attempt that gave the answer.
    """

    form: Any
    accuracy: float
    number: int
    as_stated: bool
    printed: str = ""
    added_options: tuple[tuple[str, object], ...] = ()


@dataclass(frozen=True)
class FindCall(Job):
    """The value is the first Call that does not claim `optimal`, or else the last; or why there is none."""

    instance: Instance
    task: Task

    def perform(self, context: WorkerContext) -> Call | str:
        calls: list[Call] = []

        def record(call: Call) -> None:
            calls[:] = [call]
            context.checkpoint(call)

        warm_up(self.instance, self.task)
        reason = ""
        with context.limited(), suppress(Abandoned):
            problem = build(self.instance, context.data)
            session = partial(_RecordingSession, record)
            reason = execute(problem, self.instance, self.task, scored=False, make_session=session).message
        return calls[0] if calls else reason


class _RecordingSession(Session):
    """Solves that are made for a proof's sake are not the row's, and are not recorded."""

    def __init__(self, record: Callable[[Call], None], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._record_call, self._calls = record, 0

    def solve(
        self, form: Any, start: Solution | None = None, *, accuracy: float = 0.0, seconds: float = math.inf
    ) -> Solution:
        self._calls += 1
        problem, printed = self.problem, io.StringIO()
        as_stated = (
            self.options.as_written
            and isinstance(problem, ConicStatement)
            and self.route.relaxation == "dual"
            and form is problem.prover("dual").rounded()
        )
        call = Call(form, max(accuracy, self.options.accuracy), self._calls, as_stated)
        self._record_call(call)
        try:
            with redirect_stdout(printed):
                found = super().solve(form, start, accuracy=accuracy, seconds=seconds)
            call = replace(call, added_options=found.added_options)
            printed.write(f"status {found.claim}, {found.iterations} iterations\n")
        except Exception as error:
            printed.write(f"{type(error).__name__}: {error}\n")
            raise
        finally:
            self._record_call(replace(call, printed=printed.getvalue()))
        if found.claim is not Claim.OPTIMAL:
            raise Abandoned
        return found


@dataclass(frozen=True)
class RunCommand(Job):
    """Run a command in a folder, with its output in the file `log`. The value is its exit code."""

    command: tuple[str, ...]
    folder: Path
    log: Path

    def perform(self, context: WorkerContext) -> int:
        with context.limited(), self.log.open("wb") as log:
            return subprocess.call(
                self.command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
