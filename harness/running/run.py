"""Running a suite: prepare every instance, solve what the store lacks, and publish the rows."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.execution.environment import Software, default_jobs, describe, software
from harness.execution.messages import Setup
from harness.execution.pool import JobQueue, LocalQueue
from harness.execution.progress import Progress
from harness.plugins.loading import activate
from harness.report.comparison import compare, differences
from harness.report.figures.process import DrawingProcess
from harness.report.results import ReportedResults, load
from harness.results import Results, save_info
from harness.results.folder import Folder, claimed
from harness.results.layout import REPORT, RESOLVED, ROWS, RUN
from harness.running.keys import StoreKeys
from harness.running.preparation import prepare_all
from harness.running.publication import Publication
from harness.running.solving import Solving
from harness.running.store import Store, open_store
from harness.suite.instance import Suite
from harness.suite.loading import load_suite


def run(
    suite: str | Path | Mapping[str, Any] | Suite,
    out: str | Path | None = None,
    *,
    data: str | Path | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    report: bool = True,
    cluster: str | None = None,
    progress: Progress | None = None,
    baseline: Results | None = None,
) -> ReportedResults:
    """Run a suite, and return its `ReportedResults`. A failed check raises nothing: see `.info.failures`.

    Args:
        suite: A path, a shipped suite's name or a mapping.
        out: The run's folder, by default results/NAME.
        data: The folder of its data files, in place of the one that the suite names.
        jobs: The number of local workers; by default as many as the cores and the memory allow.
        fresh: Whether to repeat the solves that are stored in `out` already.
        report: Whether to write the report.
        cluster: The address of a Dask scheduler that is to do the solves.
        progress: What the command line shows its progress with.
        baseline: An earlier run; regressions against it are in `.info.regressions`. If `out` holds it, a run
            that is worse does not replace it, and its `.folder` is None.

    Raises:
        InputError: If the suite, its data or the folder cannot be used.
    """
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise InputError(f"jobs is {jobs!r}, but must be a whole number, at least 1")
    loaded = suite if isinstance(suite, Suite) else load_suite(suite, data)
    activate(loaded.plugins)
    progress = progress or Progress()
    path = Path("results", loaded.name) if out is None else Path(out).expanduser()
    installed = software(solver.name for instance in loaded.instances for solver in instance.solvers)
    with (
        claimed(path, (*ROWS, RESOLVED, *(REPORT if report else ()))) as folder,
        open_store(folder, installed.code, fresh=fresh) as store,
    ):
        _stage(loaded, folder, store, installed, jobs or _default_jobs(loaded), cluster, progress)
        results = replace(load(folder.staging), folder=path)
        if baseline is not None and results.info is not None:
            found = compare(baseline, results)
            info = replace(results.info, compared=found.compared, regressions=differences(found.regressions))
            results = replace(results, info=info)
            if info.regressions and baseline.folder is not None and path.samefile(baseline.folder):
                return replace(results, folder=None)
            save_info(info, folder.staging)
        if report:
            progress.begin("writing the report", 0)
            with DrawingProcess() as drawing:
                from harness.report.rendering import report_files

                folder.write(report_files(results, folder, drawing))
        folder.commit(RUN)
        store.drop_unused()
    return results


def _default_jobs(suite: Suite) -> int:
    threads = max(instance.threads for instance in suite.instances)
    return default_jobs(threads, max(instance.limits.memory_mb for instance in suite.instances))


def _stage(
    suite: Suite,
    folder: Folder,
    store: Store,
    installed: Software,
    jobs: int,
    cluster: str | None,
    progress: Progress,
) -> None:
    keys, environment = StoreKeys(installed, suite.plugins), describe(installed)
    with ExitStack() as stack:
        queue: JobQueue = stack.enter_context(closing(LocalQueue(Setup(suite.plugins), jobs)))
        queue.transaction = store.transaction
        progress.begin("loading", len(suite.instances))
        prepared = prepare_all(suite, queue, store, keys, progress.advance)
        if cluster is not None:
            from harness.execution.cluster import ClusterQueue

            queue.close()
            queue = remote = stack.enter_context(closing(ClusterQueue(cluster, suite.plugins)))
            queue.transaction = store.transaction
            progress.begin("waiting for a worker of the cluster", 0)
            installed, environment = remote.survey(installed)
            keys = StoreKeys(installed, suite.plugins)
        store.move(folder)  # only now is the run known to be valid
        publication = Publication(suite, folder)
        Solving(suite, queue, store, keys, publication, progress).solve_all(prepared)
    publication.finish(environment)
