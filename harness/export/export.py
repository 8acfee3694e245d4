"""Writing an export: find the solver's call, repeat it from the files alone, and keep its log."""

import sys
import tempfile
import textwrap
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness.engine.task import Task, build
from harness.errors import InputError
from harness.execution.jobs import IMPORT_MB, IMPORT_SECONDS, payload_of
from harness.execution.messages import Setup
from harness.execution.pool import WorkerPool
from harness.export.choice import Chosen
from harness.export.contents import FORMATS, NAMES, OPTIONS, PYTHON, ExportFiles, contents_of
from harness.export.replay import Call, FindCall, RunCommand
from harness.plugins.loading import active
from harness.problems.conic.statement import ConicStatement
from harness.results.folder import claimed, write_file
from harness.running.publication import without_folders
from harness.solvers import SOLVERS
from harness.solvers.protocol import Settings
from harness.suite.instance import Limits

README, LOG = "README.md", "log.txt"
LAST_LINES = 12  # of the log, in the README


@dataclass(frozen=True)
class Exported:
    """The files that were written, the command that repeats the solve, if any, and the log."""

    names: tuple[str, ...]
    command: str
    log: str


def export(chosen: Chosen, out: Path, format: str | None = None) -> Exported:
    instance, choice = chosen.instance, chosen.solver
    problem = build(instance, chosen.data)
    routes = {route.name: route for route in problem.routes(instance.relaxations)}
    if (route := routes.get(chosen.row["program"])) is None:
        raise InputError(f"{instance.problem} no longer has the program `{chosen.row['program']}`; run again")
    setup = Setup(active())
    with claimed(out, (README, LOG, OPTIONS)) as folder, closing(WorkerPool()) as workers:
        job = FindCall(instance, Task(route, choice), limits=instance.limits, threads=instance.threads)
        reply = workers.perform(setup, job, payload_of(chosen.data))
        if not isinstance(call := reply.value, Call):
            reason = reply.value or reply.message or "the answer needed no solve"
            raise InputError(f"no program reached {choice.label}, so there is none to export: {reason}")
        exact = (
            problem.prover("dual").exact() if call.as_stated and isinstance(problem, ConicStatement) else None
        )
        options = {**dict(call.added_options), **choice.options}
        settings = Settings(call.accuracy, instance.limits.seconds, instance.threads, options, verbose=True)
        contents = contents_of(call.form, exact, SOLVERS[choice.name], settings, format)
        if contents.command:
            log = _repeated(contents, chosen, workers, setup)
        else:
            log = call.printed + (f"[{reply.message}]\n" if reply.failure else "")
        log = "".join(map(without_folders, log.splitlines(keepends=True)))
        texts = {**contents.texts, LOG: log, README: _readme(chosen, call, contents, log)}
        folder.write(texts)
        folder.commit((*NAMES, README, LOG))
    return Exported(tuple(sorted(texts, key=str.lower)), " ".join(contents.command), log)


def _repeated(contents: ExportFiles, chosen: Chosen, workers: WorkerPool, setup: Setup) -> str:
    """Return all that the command prints. It runs on a copy, since a solver may write files of its own."""
    given = chosen.instance.limits
    limits = Limits(given.seconds + IMPORT_SECONDS, given.memory_mb + IMPORT_MB)
    command = (sys.executable, "-u", *PYTHON[1:]) if contents.command == PYTHON else contents.command
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in {**contents.texts, LOG: ""}.items():
            write_file(folder / file, text)
        job = RunCommand(command, folder, folder / LOG, limits=limits, threads=chosen.instance.threads)
        reply = workers.perform(setup, job, None)
        log = (folder / LOG).read_text("utf-8", "replace").replace(f"{folder.resolve()}/", "")
    if reply.failure is not None:
        return f"{log}[{reply.message}]\n"
    if reply.value == 0:
        return log
    return f"{log}[{'exit code' if reply.value > 0 else 'killed by signal'} {abs(reply.value)}]\n"


def _readme(chosen: Chosen, call: Call, contents: ExportFiles, log: str) -> str:
    """Names and messages are the user's text, so they stand in code blocks."""
    row, name = chosen.row, chosen.solver.name
    facts = {
        "instance": f"{row['instance']} ({row['problem']}, {row['program']})",
        "solver": f"{name} {chosen.version}",
        "it claimed": row["claimed"],
        "status": row["status"],
        "reason": row["message"],
    }
    if (version := SOLVERS[name].version()) != chosen.version:
        facts["log from"] = f"{name} {without_folders(version)}"
    found = "\n".join(f"{key:<12}{value}" for key, value in facts.items() if isinstance(value, str) and value)
    programs = " and ".join(f"`{file}`" for file, _ in FORMATS.values() if file in contents.texts)
    origin = (
        "has the numbers of the original file" if call.as_stated else "is a model of it, perhaps rescaled"
    )
    parts = [
        "# One solve",
        "tightness-harness recomputed the solver's answer, and found:",
        _block(found),
        f"The program in {programs} {origin}, and is a minimisation. `{OPTIONS}` has the solver's options.",
    ]
    if call.number > 1:
        parts.append(f"It was call {call.number} to the solver on this instance. Here it has no warm start.")
    if contents.command:
        parts += ["To repeat the solve, run in this folder:", _block(" ".join(contents.command))]
    parts += [f"`{LOG}` ends with:", _block("\n".join(log.splitlines()[-LAST_LINES:]))]
    return "\n\n".join(parts) + "\n"


def _block(text: str) -> str:
    return textwrap.indent(text, "    ")
