import importlib
import sys
from pathlib import Path

import pytest

import harness
from harness.data.catalog import GENERATORS
from harness.data.loading import load as load_data
from harness.errors import InputError
from harness.plugins import loading as plugins
from harness.plugins.loading import activate, installed_fingerprint
from harness.problems import PROBLEMS
from harness.suite.instance import Plugin
from harness.suite.shipped import shipped_suites

MAXCUT = (shipped_suites()["maxcut"].parent / "plugins/maxcut.py").read_text()
EXTRAS = """\
import numpy as np
from harness import plugin

@plugin.register_generator
def ramp(rng, *, rows: int, gap: float = 1.0):
    return np.diag(gap * np.arange(1, rows + 1) + 0 // rows)

@plugin.register_solver
class Eigen(plugin.Solver):
    name = "eigen"

    def solve(self, form, settings, start=None):
        top = np.linalg.eigh(form.cost.mid)[1][:, -form.k :]
        return plugin.Solution(plugin.Claim.OPTIMAL, top @ top.T)
"""
SUITE = """
plugins: mine.py
solvers: eigen
cases: {problem: pca, k: 1, data: {generator: ramp, rows: 3, gap: [1, 2]}}
"""


def line_of(text, part):
    return next(number for number, line in enumerate(text.splitlines(), 1) if part in line)


def test_activation_leaves_exactly_the_named_plugins():
    maxcut, extras = Plugin("/nowhere/maxcut.py", MAXCUT), Plugin("/nowhere/mine.py", EXTRAS)
    activate([maxcut, extras])
    kind = PROBLEMS["maxcut"]
    activate([maxcut])
    assert PROBLEMS["maxcut"] is kind
    assert "ramp" not in GENERATORS
    activate([])
    assert "maxcut" not in PROBLEMS


def test_a_generator_and_a_solver_work_in_workers_and_an_edit_is_never_served_stale(load):
    for power, optima in ((1, [9, 36]), (2, [9, 144])):
        Path("mine.py").write_text(EXTRAS.replace("gap * ", f"gap**{power} * "))
        load(SUITE)
        verdicts = harness.run("s.yaml", out="out", jobs=1, report=False).verdicts
        assert list(verdicts.verdict) == ["tight", "tight"]
        assert list(verdicts.lower) == pytest.approx(optima)
    assert list(verdicts.data_gap) == [1, 2]


def test_a_generator_that_raises_is_traced_to_its_line(load):
    Path("mine.py").write_text(EXTRAS)
    instance = load(SUITE.replace("rows: 3", "rows: 0")).instances[0]
    with pytest.raises(InputError, match=r"mine.py:6: ZeroDivisionError"):
        load_data(instance.source, layout=None, memory_mb=100)


def test_a_generator_that_forgets_to_return_is_traced_to_its_line(load):
    Path("mine.py").write_text(EXTRAS.replace("return np.diag(gap", "np.diag(gap"))
    with pytest.raises(InputError, match=r"mine.py:4: `ramp` returned nothing"):
        load_data(load(SUITE).instances[0].source, layout=None, memory_mb=100)


@pytest.mark.parametrize(
    ("old", "new", "at", "cause"),
    [
        ("import numpy as np", "import numpy as", "import numpy", "SyntaxError"),
        ("import numpy as np", "import numpyy as np", "import numpy", "No module named 'numpyy'"),
        ("import numpy as np", "raise SystemExit(0)", "SystemExit", "SystemExit"),
        ("Sense.MAXIMIZE", "Sense.MAXIMISE", "MAXIMISE", "AttributeError"),
        ("def round(", "def rounded(", "@plugin.register_problem", "MaxCut must define `round`"),
        ('name = "maxcut"', "", "@plugin.register_problem", "must set `name`"),
        ('name = "maxcut"', 'name = "pca"', "@plugin.register_problem", "`pca` is built in"),
        ("plugin.Sense.MAXIMIZE", '"max"', "@plugin.register_problem", "must set `sense`"),
        ("layout = Layout.GRAPH", 'relaxations = ("gw",)', "@plugin.register_problem", "default_relaxations"),
        ('register_format("gset")', "register_format", "register_format", "give the format a name"),
        ("(path: Path)", "(path: Path, *, scale: int)", "register_format", "a key of all data"),
    ],
)
def test_a_mistake_at_import_names_its_line(old, new, at, cause):
    text = MAXCUT.replace(old, new)
    with pytest.raises(InputError) as caught:
        activate([Plugin("/nowhere/maxcut.py", text)])
    assert str(caught.value).startswith(f"maxcut.py:{line_of(text, at)}: ")
    assert cause in str(caught.value)


def test_a_plugin_must_register_something_of_its_own():
    with pytest.raises(InputError, match="registers nothing"):
        activate([Plugin("empty.py", "x = 1")])
    with pytest.raises(InputError, match=r"b.py:4: the generator `ramp` is already defined at a.py:4"):
        activate([Plugin("a.py", EXTRAS), Plugin("b.py", EXTRAS)])


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The module of a distribution whose entry point is a plug-in."""
    record = tmp_path / "mine-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[tightness.plugins]\nmine = installed_plugin\n")
    (tmp_path / "installed_plugin.py").write_text(EXTRAS)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        forget_entry_points()
        yield tmp_path / "installed_plugin.py"
    forget_entry_points()


def forget_entry_points():
    sys.modules.pop("installed_plugin", None)
    importlib.invalidate_caches()
    plugins._entry_points.cache_clear()
    plugins._installed.cache_clear()


def test_an_entry_point_is_always_active_and_its_code_is_hashed(installed):
    activate([])
    assert "ramp" in GENERATORS
    before = installed_fingerprint()
    installed.write_text(EXTRAS + "# edited\n")
    assert installed_fingerprint() not in ("", before)


def test_a_broken_entry_point_is_named_with_its_line(installed):
    installed.write_text("\n\n1 / 0\n")
    with pytest.raises(InputError, match=r"`mine` fails to load: .*installed_plugin.py:3: ZeroDivisionError"):
        activate([])


PARAMETERS = """
class Size(Parameters):
    size: int = 0

    def model_post_init(self, context):
        assert 1 / (self.size + 1)

MaxCut.parameter_model = Size
"""


@pytest.mark.parametrize(
    ("text", "at"),
    [(MAXCUT + PARAMETERS, "assert 1 /"), (MAXCUT.replace("<= 14", "<= 1 / 0"), "1 / 0")],
    ids=["parameters", "routes"],
)
def test_a_mistake_before_solving_stops_the_run_at_its_line(load, text, at):
    Path("maxcut.py").write_text(text)
    case = {"problem": "maxcut", "data": {"matrix": [[0]]}} | ({"size": -1} if "Size" in text else {})
    with pytest.raises(InputError, match=f"maxcut.py:{line_of(text, at)}: ZeroDivisionError"):
        harness.run({"plugins": "maxcut.py", "cases": case}, jobs=1, report=False)
