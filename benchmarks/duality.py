"""A proved LP against HiGHS's unproved solve, and the checking of a QP or an SVM against its slowest solve.

The public files are read from the folder that TIGHTNESS_TEST_DATA names; generated instances need none.
"""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import highspy

import harness
from benchmarks.measure import Figure, best_time
from harness.checking.request import request
from harness.engine.task import execute, plan, prepare

SOLVERS = ["clarabel", "osqp", "scs", "highs"]
FILES: list[tuple[str, str, dict[str, Any]]] = [
    ("qp", "qp/HS21.QPS", {}),
    ("qp", "qp/HS35.QPS", {}),
    ("qp", "qp/QAFIRO.QPS", {}),
    ("svm", "svm/heart_scale", {"kernel": "linear"}),
    ("svm", "svm/heart_scale", {"kernel": "rbf", "gamma": "auto"}),
]


def figures(quick: bool) -> Iterator[Figure]:
    repeats, size = (1, 30) if quick else (5, 150)
    folder = os.environ.get("TIGHTNESS_TEST_DATA")
    if folder:
        yield _netlib(sorted(Path(folder, "lp").iterdir())[: 4 if quick else None], 2 if quick else 9)
    for problem, file, keys in FILES if folder else []:
        name = ", ".join([Path(file).name, *([keys["kernel"]] if keys else [])])
        yield _figure(name, problem, Path(str(folder), file), keys, repeats)
    planted = {"generator": "random_qp", "rows": size, "cols": size + size // 3}
    yield _figure(f"a planted QP with {planted['cols']} variables", "qp", planted, {}, repeats)
    moons = {"generator": "moons", "rows": 2 * size, "noise": 0.2}
    yield _figure(f"{2 * size} points in two moons, rbf", "svm", moons, {"kernel": "rbf"}, repeats)


def _netlib(paths: list[Path], repeats: int) -> Figure:
    """Compare reading, solving and proving with HiGHS's own reading and solving, on one thread."""

    def unproved(path: Path) -> None:
        highs: Any = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 1)
        highs.readModel(str(path))
        highs.run()

    ours, theirs, decided = [], [], 0
    for path in paths:
        checked = harness.check("lp", path)
        decided += checked.proof == "rigorous" and checked.verdict != "undecided"
        ours.append(best_time(partial(harness.check, "lp", path), repeats))
        theirs.append(best_time(partial(unproved, path), repeats))
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
    note = f"geometric means; {decided} are decided exactly, in {spread} times its time"
    what = f"Reading, solving and proving {len(paths)} Netlib LPs"
    return Figure(what, geometric_mean(ours), "HiGHS, unproved", geometric_mean(theirs), goal=0.25, note=note)


def _figure(name: str, problem: str, data: Any, keys: Mapping[str, Any], repeats: int) -> Figure:
    """Compare the costliest check of any one solve with the slowest solve, each the best of `repeats`."""
    asked = request(problem, data, {**keys, "solvers": SOLVERS, "seconds": 5})
    instance, loaded = asked.instance, asked.data
    built, routes = prepare(instance, loaded)
    checks, solves = [], {}
    for task in plan(instance, [route for route in routes if route.relaxation]):
        outcomes = [execute(built, instance, task)]
        if outcomes[0].failure is None:
            outcomes += [execute(built, instance, task) for _ in range(repeats)]
            checks.append(min(outcome.certify_seconds or 0.0 for outcome in outcomes))
            solves[f"{task.label}, {task.route.name}"] = min(outcome.seconds or 0.0 for outcome in outcomes)
    slowest = max(solves, key=solves.__getitem__)
    shared = best_time(lambda: prepare(instance, loaded))
    note = f"preparing the instance, once for all {len(solves)} solves, takes {shared * 1e3:.1f} ms more"
    return Figure(f"Checking one solve of {name}", max(checks), slowest, solves[slowest], goal=1.0, note=note)
