import subprocess
import sys

import pytest

PLUGIN = """
import gc
import numpy as np
import scipy.sparse
from harness import plugin
from harness.solvers import SOLVERS

@plugin.register_solver
class Probe(plugin.Solver):
    name = "probe"

    def solve(self, form, settings, start=None):
        np.testing.assert_equal(gc.isenabled(), True)
        return SOLVERS["native"].solve(form, settings)
"""
GENERATOR = """
import gc, pickle, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from numpy import polynomial
from harness import plugin

assert gc.isenabled()

@plugin.register_generator
def curves(rng):
    assert gc.isenabled()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        made = list(threads.map(lambda row: np.polynomial.Polynomial(row), rng.normal(size=(8, 3))))
    assert type(pickle.loads(pickle.dumps(made[0]))) is polynomial.Polynomial
    assert dir(polynomial) == dir(np.polynomial)
    return np.array([curve(np.arange(4.0)) for curve in made])
"""


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=True)


def test_a_small_sdp_imports_only_what_it_needs(tmp_path):
    (tmp_path / "small.dat-s").write_text("1\n1\n2\n1\n0 1 1 2 0.3\n1 1 1 1 1\n1 1 2 2 1\n")
    command = [
        "-X",
        "importtime",
        "-c",
        "from harness.cli import main; main()",
        "check",
        "sdp",
        "small.dat-s",
    ]
    ended = python(*command, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "tight (rigorous proof)" in ended.stdout and "scipy.linalg" in imported
    assert not imported & {
        "pandas",
        "pyarrow",
        "cvxpy",
        "unittest",
        "numpy.f2py.rules",
        "scipy.sparse.linalg",
    }


@pytest.mark.parametrize("solver", ["native", "probe"])
def test_the_collector_runs_during_a_solve_and_all_of_numpy_is_there(tmp_path, solver):
    """A plug-in's solver runs in a worker, and `native` in the command's own process."""
    (tmp_path / "probe.py").write_text(PLUGIN)
    script = (
        "import gc, harness.execution.serial as serial; from harness.cli import main\n"
        "real = serial.execute\n"
        "serial.execute = lambda *given, **keys: real(*given, **keys) if gc.isenabled() else None\n"
        "main()"
    )
    ended = python(
        "-c", script, *f"check pca wine -k 2 --plugin probe.py --solver {solver}".split(), cwd=tmp_path
    )
    assert "tight (rigorous proof)" in ended.stdout


def test_a_plugin_loads_data_with_the_collector_running_and_numpy_from_several_threads(tmp_path):
    (tmp_path / "curves.py").write_text(GENERATOR)
    arguments = ["check", "pca", "--plugin", "curves.py", "--generator", "curves", "-k", "1"]
    ended = python("-W", "error", "-c", "from harness.cli import main; main()", *arguments, cwd=tmp_path)
    assert "tight (rigorous proof)" in ended.stdout
