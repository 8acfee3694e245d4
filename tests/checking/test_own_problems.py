"""Problems that the caller defines: a class with no file, and a CVXPY model."""

import pickle
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from click.testing import CliRunner

import harness
from harness import plugin
from harness.cli import tightness
from harness.execution import serial
from harness.plugins.loading import activate
from harness.problems import PROBLEMS

MATRIX = np.diag([3.0, 2.0, 1.0])
SCRIPT = """\
from functools import cached_property
import numpy as np
import harness
from harness import plugin

class Scaled(plugin.Parameters):
    factor: int = 1

class Longest(plugin.SemidefiniteProblem[Scaled]):
    sense = plugin.Sense.MAXIMIZE
    parameter_model = Scaled

    @cached_property
    def cost(self):
        return self.gram() * float(self.parameters.factor * 1)

    def relax(self, relaxation):
        return plugin.Semidefinite(self.cost, 1)

    def round(self, relaxed, rng):
        return {"x": relaxed.vectors[:, :1]}

    def objective(self, witness):
        x = self.ball.exact(witness["x"])
        return (x * (self.cost @ x)).sum() / (x * x).sum()
"""


def defined(text=SCRIPT):
    """Run the text as a notebook runs a cell: its classes can be found in no file."""
    cell = {"__name__": "__main__"}
    exec(compile(text, "/tmp/ipykernel_1/cell.py", "exec"), cell)
    return cell["Longest"]


@pytest.mark.parametrize("order", [serial.MOST_DENSE_ORDER, 0], ids=["inline", "worker"])
def test_a_class_needs_no_file_and_may_be_redefined(order, monkeypatch):
    monkeypatch.setattr(serial, "MOST_DENSE_ORDER", order)
    for text, optimum in ((SCRIPT, 18), (SCRIPT.replace("factor * 1", "factor * 5"), 90)):
        checked = harness.check(defined(text), MATRIX, factor=2)
        assert (checked.problem, checked.verdict, checked.proof) == ("Longest", "tight", "rigorous")
        assert checked.lower <= optimum <= checked.upper
    assert "Longest" not in PROBLEMS


def test_a_mistake_in_a_class_names_its_line_and_no_folder():
    checked = harness.check(defined(SCRIPT.replace("[:, :1]", "[:, :1 // 0]")), MATRIX, solvers="native")
    assert checked.solves.message.item().startswith("cell.py:21: ZeroDivisionError")


def test_a_class_that_cannot_be_sent_to_a_worker_says_why(monkeypatch):
    monkeypatch.setattr(serial, "MOST_DENSE_ORDER", 0)
    kind = defined()
    kind.lock = threading.Lock()
    assert "cannot be sent to a worker" in str(harness.check(kind, MATRIX))


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (dict, "must be a subclass of"),
        (type("Half", (plugin.ModelledProblem,), {}), "must define `model`"),
        (type("Same", (PROBLEMS["pca"],), {"name": "pca"}), "`pca` is built in"),
    ],
)
def test_a_class_that_is_no_problem_is_refused(kind, cause):
    with pytest.raises(harness.InputError, match=cause):
        harness.check(kind, MATRIX)


def test_verify_rechecks_a_classs_certificate_from_the_script_that_defines_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = "harness.check(Longest, np.diag([3, 2, 1]), out='run')\n"
    (tmp_path / "unguarded.py").write_text(SCRIPT + call)
    (tmp_path / "script.py").write_text(f"{SCRIPT}if __name__ == '__main__':\n    {call}")
    runpy.run_path("script.py", run_name="__main__")

    def verify(*options):
        return CliRunner().invoke(tightness, ["verify", "run", *options])

    try:
        assert "not checked" in verify().output
        assert "1 hold" in verify("--plugin", "script.py").output
        assert "if __name__" in str(verify("--plugin", "unguarded.py").exception)
    finally:
        activate([])


def test_a_cvxpy_problem_gives_its_solution_by_the_callers_own_variables():
    x, y, other = cp.Variable(2, name="x"), cp.Variable(name="x"), cp.Variable()
    model = cp.Problem(cp.Minimize(cp.sum_squares(x - [1, 2]) + y), [y >= 3])
    checked = harness.check(model)
    assert (checked.verdict, checked.proof) == ("tight", "rigorous") and checked.lower <= 3 <= checked.upper
    assert checked.solution[x] == pytest.approx([1, 2], abs=1e-4) and x.value is None
    assert checked.solution.get(y) == pytest.approx(3)
    assert y in checked.solution and other not in checked.solution
    assert pickle.loads(pickle.dumps(checked)).solution[y] == pytest.approx(3)
    with pytest.raises(KeyError):
        checked.solution[other]
    with pytest.raises(harness.InputError, match="holds its own data"):
        harness.check(model, MATRIX)


def test_an_absolute_tolerance_makes_a_point_optimal_at_zero():
    x = cp.Variable(2)
    model = cp.Problem(cp.Minimize(cp.norm(x - 1 / 3) + cp.exp(x[0]) - np.exp(1 / 3)), [x[0] >= 1 / 3])
    checked = harness.check(model, absolute_tolerance=1e-6)
    assert (checked.verdict, checked.standing.verdict) == ("tight", "optimal")
    assert checked.standing.off_at_most > 1e-6


def test_other_checks_do_not_import_cvxpy():
    code = (
        "import harness, sys; harness.check('pca', [[1, 2], [3, 5]], k=1); sys.exit('cvxpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_threads_that_check_classes_of_one_name_get_their_own():
    kinds = [defined(SCRIPT.replace("factor * 1", f"factor * {factor}")) for factor in range(1, 9)]
    with ThreadPoolExecutor(4) as threads:
        own = [threads.submit(harness.check, kind, MATRIX, preprocess="none") for kind in kinds]
        assert harness.check("pca", MATRIX, k=1).verdict == "tight"
    assert [each.result().lower for each in own] == pytest.approx(9 * np.arange(1, 9))
    assert "Longest" not in PROBLEMS
