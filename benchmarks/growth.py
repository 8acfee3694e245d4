"""Every door at a usual size and at ten times that size, where the job itself grows in step with the size.

Start-up would hide faster growth, so the cost of the least input is taken off both. Times are those of the
processor, over all of a command's processes.
"""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.measure import Figure
from benchmarks.processes import TIGHTNESS, usage_of
from benchmarks.report import multiplied
from harness.results import load, save

GROWTH = 10
GOAL = 0.8  # in step is 1, but a difference of two short times is uncertain by a fifth
LEAST = 4
ROUNDS = 4  # the sizes take turns, and the least of each counts

Command = tuple[object, ...]

IN_PYTHON = """
import sys, numpy, harness
checked = harness.check("pca", numpy.random.default_rng(0).standard_normal((int(sys.argv[1]), 60)), k=3)
assert checked.verdict == "tight" and str(checked) and len(checked.by_row)
"""
STUDY = """
import sys, cvxpy as cp, harness

def nearest(rng, weight):
    x = cp.Variable(3)
    return cp.Problem(cp.Minimize(cp.sum_squares(x - weight * rng.standard_normal(3))), [cp.square(x) == 1])

repeats, out = int(sys.argv[1]) // 2, sys.argv[2]
harness.study(nearest, weight=[1, 2], repeats=repeats, out=out, report=False, jobs=2, fresh=True)
"""


@dataclass(frozen=True)
class Door:
    """`command` takes a size and its folder, where earlier doors of that size have left their files."""

    name: str
    usual: int
    unit: str
    command: Callable[[int, Path], Command]


def _check(rows: int, folder: Path) -> Command:
    cells = np.random.default_rng(0).standard_normal((min(rows, 1000), 8)).round(4)
    lines = [",".join(map(str, row)) for row in cells.tolist()]
    with (folder / "table.csv").open("w") as file:
        file.write("name,a,b,c,d,e,f,g,h\n")
        file.writelines(f"item {row},{lines[row % len(lines)]}\n" for row in range(rows))
    return *TIGHTNESS, "check", "pca", folder / "table.csv", "-k", 2, "--out", folder / "checked"


def _suite(instances: int, folder: Path) -> Command:
    data = {"generator": "gaussian", "rows": 20, "cols": [6, 9]}
    case = {"problem": "pca", "data": data, "k": [1, 3], "repeats": max(instances // 4, 1)}
    (folder / "suite.yaml").write_text(json.dumps({"solvers": ["native"], "cases": [case]}))
    return *TIGHTNESS, folder / "suite.yaml", "--out", folder / "run", "--no-report", "--jobs", 2


def _copies(instances: int, folder: Path) -> Path:
    """Reading a run is quick, so it is timed on more instances than there is time to solve."""
    if not (copies := folder / "copies").exists():
        least = load(folder.with_name(str(LEAST)) / "run")
        save(multiplied(least, instances // LEAST), copies)
    return copies


DOORS = (
    Door("harness.check, PCA of an array", 100_000, "rows", lambda size, _: ("-c", IN_PYTHON, size)),
    Door("tightness check --out, PCA of a CSV file", 60_000, "rows", _check),
    Door("a suite", 200, "instances", lambda *job: (*_suite(*job), "--fresh")),
    Door("a suite, all stored", 200, "instances", _suite),
    Door("tightness verify", 200, "instances", lambda _, at: (*TIGHTNESS, "verify", at / "run")),
    Door("tightness report", 1000, "instances", lambda *job: (*TIGHTNESS, "report", _copies(*job))),
    Door("tightness compare", 1000, "instances", lambda *job: (*TIGHTNESS, "compare", *[_copies(*job)] * 2)),
    Door("harness.study", 50, "instances", lambda size, at: ("-c", STUDY, size, at / "study")),
)


def figures(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        for door in DOORS:
            usual = door.usual // 10 if quick else door.usual
            commands = []
            for size in (LEAST, usual, GROWTH * usual):
                (folder := Path(scratch, str(size))).mkdir(exist_ok=True)
                commands.append(door.command(size, folder))
            rounds = [[usage_of(*command) for command in commands] for _ in range(1 if quick else ROUNDS)]
            usages = np.min(rounds, axis=0)
            (seconds, mb), (more_seconds, more_mb) = np.subtract(usages[1:], usages[0]).tolist()
            note = f"start-up aside ({usages[0][0]:.2f} s, {usages[0][1]:.0f} MB)"
            note += f"; memory: {more_mb:.0f} MB against {GROWTH} x {mb:.0f}"
            what, peer = f"{door.name}, {GROWTH * usual:,} {door.unit}", f"{GROWTH} x the time of {usual:,}"
            yield Figure(what, more_seconds, peer, GROWTH * seconds, GOAL, usages[2][1], note)
