"""Running a suite: prepare every instance, solve what the store lacks, and publish the rows."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.execution.environment import default_jobs, describe, software
from harness.execution.messages import Setup
from harness.execution.pool import LocalPool, Pool
from harness.execution.progress import Progress
from harness.plugins.loading import activate
from harness.report import write_report
from harness.results import Results
from harness.running.folder import DATABASE, abandon, claimed
from harness.running.keys import Keys
from harness.running.preparation import prepare_all
from harness.running.publication import Publication
from harness.running.solving import Solving
from harness.running.store import Store
from harness.suite.instance import Suite
from harness.suite.loading import load_suite


def run(
    suite: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    fresh: bool = False,
    report: bool = True,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Run a suite (a path, a shipped suite's name or a mapping) into `out`, by default results/NAME.

    Solves that are stored there already are not repeated, unless `fresh`. `jobs` local workers do the rest,
    or the Dask scheduler at the address `cluster`. A failed check raises nothing: see `.info.failures`.
    """
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise InputError(f"jobs is {jobs!r}, but must be a whole number, at least 1")
    loaded = load_suite(suite)
    activate(loaded.plugins)
    progress = progress or Progress()
    folder = Path("results", loaded.name) if out is None else Path(out).expanduser()
    with claimed(folder):
        results = _run(loaded, folder, jobs or _default_jobs(loaded), fresh, cluster, progress)
        if report:
            progress.begin("writing the report", 0)
            write_report(results, folder)
    return results


def _default_jobs(suite: Suite) -> int:
    threads = max(instance.threads for instance in suite.instances)
    return default_jobs(threads, max(instance.limits.memory_mb for instance in suite.instances))


def _run(
    suite: Suite, folder: Path, jobs: int, fresh: bool, cluster: str | None, progress: Progress
) -> Results:
    solvers = frozenset(solver.name for instance in suite.instances for solver in instance.solvers)
    installed = software(solvers)
    keys, environment = Keys(installed, suite.plugins), describe(installed)
    is_new = not (folder / DATABASE).exists()
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(folder / DATABASE, installed.code, fresh=fresh)))
        pool: Pool = stack.enter_context(closing(LocalPool(Setup(suite.plugins), jobs)))
        progress.begin("loading", len(suite.instances))
        try:
            prepared = prepare_all(suite.instances, pool, store, keys, progress.advance)
        except InputError:
            if is_new:
                abandon(folder)
            raise
        if cluster is not None:
            from harness.execution.cluster import ClusterPool

            pool.close()
            pool = remote = stack.enter_context(closing(ClusterPool(cluster, suite.plugins)))
            progress.begin("waiting for a worker of the cluster", 0)
            installed, environment = remote.survey(solvers, installed.code)
            keys = Keys(installed, suite.plugins)
        publication = Publication(suite, folder)
        Solving(suite, pool, store, keys, publication, progress).solve_all(prepared)
    return publication.finish(environment)
