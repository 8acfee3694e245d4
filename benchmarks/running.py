"""Whole runs, timed as processes: against a CVXPY loop, from the store, at scale, on two cores, on Dask."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.loopback import LoopbackCluster
from benchmarks.measure import Figure
from benchmarks.processes import ONE_THREAD, TIGHTNESS, python, seconds_of
from harness.results import load
from harness.running.run import run
from harness.solvers.quirks import CLARABEL, SCS

ORDERS, RANKS = (8, 12, 16), (1, 3)
NUMERICAL = {"numpy", "scipy", "pandas", "cvxpy", "sklearn", "matplotlib", "flint"}
ROWS_PER_INSTANCE = 3  # with `native` alone: svd, projection and sdp

# The tuned model is the one that the harness gives these solvers: a scaled cost, and no X <= I where k = 1.
# With `settings` the loop also has the options that the harness gives them on this program.
LOOP = f"""
import sys
import cvxpy as cp
import numpy as np

rng, tuned = np.random.default_rng(0), sys.argv[2] != "textbook"
settings = dict(SCS={dict(SCS.without_terms)}, CLARABEL={dict(CLARABEL.without_terms)})
for n in {ORDERS}:
    for k in {RANKS}:
        for _ in range(int(sys.argv[1])):
            A = rng.standard_normal((2 * n, n))
            F = A.T @ A
            F /= np.linalg.norm(F, 2) if tuned else 1
            for solver, options in [
                ("SCS", dict(eps_abs=1e-5, eps_rel=1e-5)),
                ("CLARABEL", dict(tol_gap_abs=1e-8, tol_gap_rel=1e-8, tol_feas=1e-8, max_threads=1)),
            ]:
                X = cp.Variable((n, n), symmetric=True)
                constraints = [cp.trace(X) == k, X >> 0] + [np.eye(n) - X >> 0] * (k > 1 or not tuned)
                problem = cp.Problem(cp.Maximize(cp.trace(F @ X)), constraints)
                options |= settings[solver] if sys.argv[2] == "settings" else dict()
                problem.solve(solver=solver, **options)
                assert problem.status.startswith("optimal")
"""
LOOPS = {"textbook": "textbook model", "tuned": "tuned model", "settings": "tuned model and settings"}
PARENT_MEMORY = """
import sys
from harness.execution.memory import best_gauge
from harness.running.run import run
import pandas

gauge = best_gauge()
start = gauge.reset()
run(sys.argv[1], sys.argv[2], jobs=2, report=False)
_, peak = gauge.read()
print(peak - start, peak)
"""


def figures(quick: bool) -> Iterator[Figure]:
    yield _help()
    with tempfile.TemporaryDirectory() as scratch:
        yield from _throughput(Path(scratch), 2 if quick else 100, with_cluster=not quick)
        yield from _second_core(Path(scratch), *(("smoke", 100) if quick else ("default", 2000)))
        yield _growth(Path(scratch), 30 if quick else 2000)


def _help() -> Figure:
    log = python("-X", "importtime", *TIGHTNESS, "--help").stderr
    found = NUMERICAL & {line.rpartition("|")[2].strip() for line in log.splitlines()}
    note = f"numerical libraries imported: {', '.join(sorted(found)) or 'none'}"
    return Figure("tightness --help", seconds_of(*TIGHTNESS, "--help", repeats=3), note=note)


def _throughput(scratch: Path, repeats: int, *, with_cluster: bool) -> Iterator[Figure]:
    solvers = [{"name": "scs", "accuracy": 1e-5}, {"name": "clarabel", "accuracy": 1e-8}]
    suite = _write_suite(scratch / "grid.yaml", solvers, [_case(n, list(RANKS), repeats) for n in ORDERS])
    solves = len(ORDERS) * len(RANKS) * repeats * len(solvers)
    what = f"{solves:,} small SDPs"

    def timed(out: str, *options: str) -> float:
        seconds = seconds_of(*TIGHTNESS, suite, "--out", str(scratch / out), "--no-report", *options)
        rows = load(scratch / out).solves
        if rows[rows.program == "sdp"].status.isin(["solved", "inaccurate"]).sum() != solves:
            raise RuntimeError(f"the run `{out}` did not finish all {solves} solves")
        return seconds

    tries = 3 if with_cluster else 1
    two, stored = min(timed(f"two{n}", "--jobs", "2") for n in range(tries)), timed("two0", "--jobs", "2")
    inside = load(scratch / "two0").solves.solver_seconds.sum()
    note = f"whole processes; {inside:.1f} s are in the solvers' own calls, on both cores together"
    for model, words in LOOPS.items():
        peer, loop = f"a CVXPY loop, {words}", seconds_of("-c", LOOP, str(repeats), model, repeats=tries)
        yield Figure(f"{what} with proofs, --jobs 2", two, peer, loop, 2, note=note)
        yield Figure(f"{what}, all stored", stored, peer, loop, 1 / 0.15, note="whole processes")
    with _on_one_core() as peer:
        one = timed("one", "--jobs", "1")
    yield Figure(f"{what}, --jobs 2", two, peer, one, 1.6)
    note = "with --jobs 1 the supervisor has the second core to itself"
    yield Figure(f"{what}, --jobs 2", two, "--jobs 1 on two cores", timed("free", "--jobs", "1"), note=note)
    if with_cluster:
        with closing(LoopbackCluster(scratch)) as cluster:
            _staff(cluster, 2)
            seconds = timed("dask", "--cluster", cluster.address)
        note = "the scheduler and the client share the workers' cores"
        yield Figure(f"{what}, two Dask workers", seconds, "--jobs 2", two, note=note)


@contextmanager
def _on_one_core() -> Iterator[str]:
    """Confine the processes started in the block to one core, where the system allows, and name that."""
    if not hasattr(os, "sched_setaffinity"):
        yield "--jobs 1"
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield "--jobs 1 on one core"
    finally:
        os.sched_setaffinity(0, cores)


def _second_core(scratch: Path, suite: str, cols: int) -> Iterator[Figure]:
    def whole(jobs: str) -> float:
        return seconds_of(*TIGHTNESS, suite, "--out", str(scratch / f"jobs{jobs}"), "--jobs", jobs)

    yield Figure(f"the {suite} suite with its report, --jobs 2", whole("2"), "--jobs 1", whole("1"), 1.6)

    def solving(threads: int) -> float:
        keys = {
            "solvers": ["native"],
            "threads": threads,
            "timing_repeats": 3,
            "cases": [_case(cols, [5], 1)],
        }
        row = run(keys, scratch / f"threads{threads}", jobs=1, report=False).solves.iloc[-1]
        return float(row.seconds + row.certify_seconds)

    what = f"pca, native with rounding and proof: Gaussian {2 * cols} x {cols}, k = 5, threads: 2"
    yield Figure(what, solving(2), "threads: 1", solving(1), 1.6)


def _staff(cluster: LoopbackCluster, workers: int) -> None:
    from distributed import Client

    for _ in range(workers):
        cluster.add_worker(ONE_THREAD)
    with Client(cluster.address) as client:
        client.wait_for_workers(workers, timeout=120)


def _growth(scratch: Path, solves: int) -> Figure:
    def per_row(size: int) -> tuple[float, float, float]:
        repeats = -(-size // ROWS_PER_INSTANCE)
        suite = _write_suite(scratch / f"{size}.yaml", ["native"], [_case(8, [2], repeats)])
        started = time.perf_counter()
        grown, peak = map(int, python("-c", PARENT_MEMORY, suite, str(scratch / str(size))).stdout.split())
        seconds, rows = time.perf_counter() - started, len(load(scratch / str(size)).solves)
        return seconds / rows, grown / rows / 2**10, peak / 2**20

    (few_seconds, few_kb, _), (seconds, kb, peak_mb) = per_row(solves), per_row(10 * solves)
    note = f"the parent's memory per row: {kb:.1f} kB, against {few_kb:.1f} kB"
    return Figure(
        f"one of {10 * solves:,} solves", seconds, f"one of {solves:,}", few_seconds, 1, peak_mb, note
    )


def _case(order: int, ranks: list[int], repeats: int) -> dict[str, Any]:
    data = {"generator": "gaussian", "rows": 2 * order, "cols": order}
    return {"problem": "pca", "data": data, "k": ranks, "repeats": repeats}


def _write_suite(path: Path, solvers: Sequence[object], cases: Sequence[object]) -> str:
    path.write_text(json.dumps({"solvers": solvers, "cases": cases}))
    return str(path)
