"""How much of the project `verify` loads to recheck one certificate."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import harness
from benchmarks.measure import Figure
from benchmarks.processes import TIGHTNESS, python, seconds_of

LIST_FILES = """
import sys
from pathlib import Path
from harness.verify.claims import Checker

assert not Checker().check(Path(sys.argv[1])).fails
for name, module in list(sys.modules.items()):
    if name.split(".")[0] == "harness":
        print(module.__file__)
"""


def figures(quick: bool) -> Iterator[Figure]:
    table = np.random.default_rng(0).standard_normal((20, 4))
    for problem in ("pca",) if quick else ("pca", "kmeans"):
        with tempfile.TemporaryDirectory() as folder:
            harness.check(problem, table, k=2, out=folder)
            path = str(min(Path(folder).glob("certificates/*.json")))
            files = python("-c", LIST_FILES, path).stdout.splitlines()
            lines = sum(len(Path(file).read_text().splitlines()) for file in files)
            seconds = seconds_of(*TIGHTNESS, "verify", path, repeats=3)
        note = f"loads {lines:,} lines in {len(files)} files, the command line aside"
        yield Figure(f"tightness verify: one small {problem} certificate", seconds, note=note)
