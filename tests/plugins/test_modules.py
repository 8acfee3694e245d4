import sys
from pathlib import Path

import pytest

import harness
from harness.plugins.modules import local_imports

PLUGIN = """\
import numpy as np
from harness import plugin

@plugin.register_generator
def scaled(rng):
    from own_helper import SCALE
    return np.eye(2) * SCALE
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("own_helper.py").write_text("import json, scipy\nfrom own_package.deep import SCALE\n")
    Path("own_package").mkdir()
    Path("own_package/deep.py").write_text("SCALE = 2\n")
    Path("own_package/broken.py").write_text("def (")
    Path("own_unused.py").touch()
    yield tmp_path
    sys.modules.pop("own_unused", None)


@pytest.mark.parametrize(
    "text", [PLUGIN, "import own_helper as helper, absent", "importlib.import_module('own_helper')"]
)
def test_local_modules_are_found_at_any_depth_and_installed_ones_are_not(folder, text):
    assert local_imports(text, {}) == {"own_helper", "own_package"}


def test_a_module_with_a_computed_name_is_found_among_the_globals(folder):
    assert local_imports("", {"it": __import__("own_" + "unused"), "sys": sys}) == {"own_unused"}


def test_an_edit_to_a_module_that_a_plugin_imports_is_never_served_stale(folder):
    Path("mine.py").write_text(PLUGIN)
    case = {"problem": "pca", "k": 1, "data": {"generator": "scaled"}}
    suite = {"plugins": "mine.py", "solvers": "native", "cases": case}
    for scale in (2, 3):
        Path("own_package/deep.py").write_text(f"SCALE = {scale}\n")
        assert harness.run(suite, "out", jobs=1, report=False).verdicts.lower.item() == pytest.approx(
            scale**2
        )
