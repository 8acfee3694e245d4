import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator

from harness.cli import tightness
from harness.data.catalog import DATASETS, FORMATS, GENERATORS
from harness.problems import PROBLEMS
from harness.solvers import SOLVERS
from harness.suite.document import read_document
from harness.suite.shipped import shipped_suites

SCHEMA = Path(__file__).parents[2] / "docs/suite.schema.json"
CASE = {"problem": "pca", "data": {"generator": "gaussian", "rows": 4, "cols": [2, 3]}, "k": [1, 2]}


def listed(*arguments):
    return CliRunner().invoke(tightness, ["list", *arguments], catch_exceptions=False).output


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA.read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_the_committed_schema_is_current():
    cure = "run `tightness list --schema > docs/suite.schema.json`"
    assert json.loads(listed("--schema")) == json.loads(SCHEMA.read_text()), cure


@pytest.mark.parametrize("name", shipped_suites())
def test_the_schema_accepts_the_shipped_suites(validator, name):
    validator.validate(read_document(shipped_suites()[name])[0])


@pytest.mark.parametrize(
    "change",
    [
        {"k": "two"},
        {"repeat": 2},
        {"relaxation": "cuts"},
        {"data": {"generator": "gaussian", "row": 4}},
        {"data": {}},
    ],
)
def test_the_schema_refuses_a_bad_case(validator, change):
    assert validator.is_valid({"cases": [CASE]})
    assert not validator.is_valid({"cases": [CASE | change]})


def test_the_list_names_everything_and_says_why_a_solver_is_missing(monkeypatch):
    monkeypatch.setattr(SOLVERS["scs"], "unavailable", lambda: "it is on holiday")
    lines = listed("--plugin", str(shipped_suites()["maxcut"].parent / "plugins/maxcut.py")).splitlines()
    names = {line.split()[0] for line in lines if line[:2] == "  " and line[2] != " "}
    known = [registry.names() for registry in (PROBLEMS, GENERATORS, DATASETS, FORMATS, SOLVERS)]
    assert names == set(shipped_suites()).union(*known) >= {"maxcut", "gset"}
    assert any(line.split()[0] == "scs" and "unavailable: it is on holiday" in line for line in lines)
