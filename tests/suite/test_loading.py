import itertools
from dataclasses import replace

import numpy as np
import pytest

from harness.errors import InputError
from harness.problems import PROBLEMS
from harness.suite.case import SuiteCase
from harness.suite.instance import Limits, SolverChoice
from harness.suite.loading import load_suite, single_instance
from harness.suite.shipped import shipped_suites

GAUSSIAN = {"generator": "gaussian", "rows": 8, "cols": 4}
DEMO = """\
seed: 3
tolerance: 1e-9
limits: {seconds: 5, memory_mb: 512}
solvers:
  - native
  - {name: SCS, label: loose, accuracy: 1e-5, options: {eps_infeas: 1e-9}, required: yes}
cases:
  - problem: pca
    data: {generator: gaussian, rows: 40, cols: [10, 20]}
    k: [1, 3]
    repeats: 2
  - name: wine
    problem: PCA
    data: {dataset: wine}
    preprocess: [center, Standardize]
    k: 2
    limits: {seconds: 9}
    solvers: clarabel
    expect: any
"""


def pca(**keys):
    return {"problem": "pca", "data": GAUSSIAN, "k": 1, **keys}


def instances(*cases, **keys):
    return load_suite({"cases": cases, **keys}).instances


def test_sweeps_expand_with_each_data_set_together(load):
    swept = load(DEMO).instances[:8]
    points = [(one.columns["cols"], one.source.repeat, one.parameters["k"]) for one in swept]
    assert points == list(itertools.product([10, 20], [0, 1], [1, 3]))
    assert {one.swept for one in swept} == {("cols", "k")}
    assert swept[7].name == "pca-gaussian-rows=40-cols=20-k=3-r1"
    assert swept[0].source is swept[1].source
    assert swept[0].parameters is swept[2].parameters


def test_a_case_lays_its_settings_over_those_of_the_suite(load):
    suite = load(DEMO)
    first, last = suite.instances[0], suite.instances[-1]
    assert (suite.name, first.source.seed, first.tolerance, last.tolerance) == ("s", 3, 1e-9, 1e-9)
    assert first.solvers[1] == SolverChoice("scs", "loose", 1e-5, {"eps_infeas": 1e-9}, True)
    assert (first.limits, last.limits) == (Limits(5, 512), Limits(9, 512))
    assert (first.expect, last.expect) == ({"sdp": "tight"}, {})
    assert (last.name, last.solvers) == ("wine-standardize", (SolverChoice("clarabel", "clarabel"),))
    assert [one.illustrated for one in suite.instances] == [True, *[False] * 7, True, False]
    assert [last.places[key] for key in ("", "dataset", "k")] == ["s.yaml:12", "s.yaml:14", "s.yaml:16"]


def test_the_resolved_suite_loads_to_the_same_instances(load):
    suite = load(DEMO)
    again = load(suite.resolved)
    assert [replace(one, places={}) for one in again.instances] == [
        replace(one, places={}) for one in suite.instances
    ]
    assert again.resolved == suite.resolved


def test_only_real_data_is_centred_and_never_a_gram_matrix(tmp_path):
    (tmp_path / "a.csv").write_text("1,0\n0,1\n")
    file = {"file": tmp_path / "a.csv"}
    sources = [GAUSSIAN, {"matrix": np.eye(2)}, {"dataset": "iris"}, file, {**file, "gram": True}]
    found = [one.source.preprocess for one in instances(pca(data=sources))]
    assert found == ["none", "none", "center", "center", "none"]


def test_a_list_sweeps_only_where_one_value_belongs():
    assert len(instances(pca(data={"dataset": "iris", "columns": [1, 2], "labels": [0, 1]}))) == 1
    assert len(instances(pca(data={"matrix": [[1, 2], [3, 4]]}))) == 1
    assert len(instances(pca(data={"matrix": [[[1, 2]], [[3, 4]]]}))) == 2
    swept = instances(pca(name="c", data={"dataset": ["iris", "wine"], "columns": [[1, 2], [3]]}))
    assert [one.name for one in swept] == [
        "c-iris-columns=1+2", "c-iris-columns=3", "c-wine-columns=1+2", "c-wine-columns=3",
    ]  # fmt: skip
    assert swept[0].source.description == {"dataset": "iris", "columns": [1, 2]}


def test_relaxations_are_rungs_of_one_instance_weakest_first():
    case = {"problem": "kmeans", "data": GAUSSIAN, "k": 2, "relaxation": ["sdp", "spectral"]}
    (one,) = instances(case | {"expect": {"sdp": "tight", "spectral": "any"}})
    assert (one.relaxations, one.expect) == (("spectral", "sdp"), {"sdp": "tight"})
    with pytest.raises(InputError, match=r"suite.cases\[0\].expect.cuts: `cuts` is not run"):
        instances(case | {"expect": {"cuts": "tight"}})


def test_no_other_case_changes_a_name():
    cases = [
        pca(), pca(k=[2, 3]), pca(tolerance=1e-3), pca(solvers="scs"), pca(preprocess="center"),
        pca(data={"matrix": [[1, 2]]}), pca(data={"matrix": [[1, 3]]}), pca(name="mine", repeats=2),
    ]  # fmt: skip
    alone = {(one.case, one.name) for case in cases for one in instances(case)}
    assert len(alone) == 10
    assert len({case for case, _ in alone}) == len(cases)
    for order in (cases, cases[::-1]):
        assert {(one.case, one.name) for one in instances(*order)} == alone


def test_a_longer_sweep_and_more_repeats_keep_the_names():
    short, long = instances(pca(k=[1, 2])), instances(pca(k=[3, 2, 1], repeats=2))
    assert {one.name for one in short} < {one.name for one in long}


def test_paths_start_from_the_suite_and_stay_out_of_the_tables(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("in/a.csv", "y.csv"):
        (tmp_path / name).write_text("1\n2\n")
    (tmp_path / "s.yaml").write_text("cases: {problem: pca, k: 1, data: {file: in/a.csv, labels: y.csv}}")
    suite = load_suite(tmp_path / "s.yaml")
    (one,) = suite.instances
    assert one.source.description == {"file": str(tmp_path / "in/a.csv"), "labels": str(tmp_path / "y.csv")}
    assert str(tmp_path) not in repr((one.name, one.case, one.columns, suite.resolved))


def test_absolute_paths_are_not_published_but_still_tell_the_files_apart(tmp_path, monkeypatch):
    files = [tmp_path / folder / "a.csv" for folder in ("here/in", "one", "two")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("1\n2\n")
    monkeypatch.chdir(tmp_path / "here")
    plugin = shipped_suites()["maxcut"].parent / "plugins/maxcut.py"
    logging = {"name": "scs", "options": {"log_csv_filename": tmp_path / "scs.csv"}}
    case = pca(data={"file": files, "labels": files[1]})
    suite = load_suite({"plugins": plugin, "solvers": logging, "cases": case})
    assert [one.source.description["file"] for one in suite.instances] == list(map(str, files))
    shown = [one.columns["file"] for one in suite.instances]
    assert shown[0] == "in/a.csv" and shown[1].startswith("a.csv~") and len(set(shown)) == 3
    assert all(name in suite.resolved for name in (*shown, "maxcut.py"))
    published = repr([(one.name, one.case, one.columns) for one in suite.instances]) + suite.resolved
    assert tmp_path.name not in published and str(plugin.parent) not in published


def test_the_absolute_tolerance_is_zero_unless_the_suite_or_the_case_sets_it():
    assert instances(pca())[0].absolute_tolerance == 0
    found = instances(pca(), pca(absolute_tolerance=0), absolute_tolerance=1e-9)
    assert [one.absolute_tolerance for one in found] == [1e-9, 0]
    assert found[1].name == found[0].name + "-absolute_tolerance=0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed: 3", "absolute_tolerance: -1", "1: absolute_tolerance is `-1`, but must be greater than or"),
        ("tolerance:", "tolerence:", "2: unknown key `tolerence`; did you mean `tolerance`?"),
        ("memory_mb", "memory", "3: unknown key `memory`; did you mean `memory_mb`?"),
        ("accuracy", "acuracy", "6: unknown key `acuracy`; did you mean `accuracy`?"),
        ("repeats", "repeat", "11: unknown key `repeat`; did you mean `repeats`?"),
        ("k: 2", "K: 2", "16: unknown key `K`; did you mean `k`?"),
        ("rows", "row", "9: unknown key `row`; did you mean `rows`?"),
        ("problem: PCA", "problme: pca", "13: unknown key `problme`; did you mean `problem`?"),
        ("data: {dataset", "date: {dataset", "14: unknown key `date`; did you mean `data`?"),
        ("PCA", "pac", "13: unknown problem `pac`"),
        ("- native", "- natve", "5: unknown solver `natve`; did you mean `native`?"),
        ("gaussian", "gauss", "9: unknown generator `gauss`; did you mean `gaussian`?"),
        ("    problem: PCA\n", "", "12: the key `problem` is missing"),
        ("    data: {dataset: wine}\n", "", "12: pca needs `data`"),
        ("rows: 40, ", "", "9: the key `rows` is missing"),
        ("k: 2", "k: two", "16: k is `two`, but must be a whole number"),
        ("k: 2", "k: 2.5", "16: k is `2.5`, but must be a whole number"),
        ("k: 2", "k: true", "16: k is `true`, but must be a number"),
        ("k: 2", "k:", "16: k has no value"),
        ("k: 2", "k: []", "16: k is an empty list"),
        ("[1, 3]", "[1, 0]", "10: k is `0`, but must be greater than"),
        ("[1, 3]", "[1, 1]", "8: a sweep lists a value twice"),
        ("seconds: 9", "seconds: 1:30", "17: seconds is `1:30`, but must be a valid number"),
        ("seconds: 9", "seconds: true", "17: seconds is `true`, but must be a number"),
        ("1e-9\n", "NaN\n", "2: tolerance is `NaN`, but must be a finite number"),
        ("1e-9\n", "[1e-3, 1e-9]\n", "2: tolerance is `[0.001, 1e-09]`, but must be a valid number"),
        ("expect: any", "expect: loose", "19: expect is `loose`, but must be 'tight'"),
        ("label: loose", "label: native", "6: `native` is listed twice"),
        ("{dataset: wine}", "{file: lost.csv}", "14: there is no file lost.csv"),
        ("{dataset: wine}", "{dataset: wine, file: a}", "14: `data` names both"),
        ("{dataset: wine}", "wine", "14: data is `wine`, but must be a mapping"),
        ("  - problem: pca\n", "  - name: wine\n    problem: pca\n", "13: the case at s.yaml:8 is called"),
        ("seed: 3", "name: ../up", "1: name: `../up` cannot name the folder"),
        ("seed: 3", "plugins: lost.py", "1: cannot read the plug-in lost.py"),
    ],
)
def test_a_bad_suite_gets_its_line_and_cause(refusal, old, new, message):
    assert refusal(DEMO.replace(old, new)).startswith(f"s.yaml:{message}")


def test_a_repeated_case_is_refused():
    with pytest.raises(InputError, match=r"the case at suite.cases\[0\] already has the instance"):
        instances(pca(k=[1, 2]), pca(k=2))


@pytest.mark.parametrize(
    "cases",
    [
        [pca(repeats=10**30)],
        [pca(data=GAUSSIAN | {"rows": range(1, 1001), "cols": range(1, 1001)})],
        [pca(data={"file": [f"{n}.csv" for n in range(2000)], "format": ["csv"] * 2000})],
        [pca(name="a", repeats=250_000), pca(name="b", repeats=250_001)],
    ],
)
def test_over_a_million_solves_are_refused_before_any_instance_is_made(cases, monkeypatch):
    monkeypatch.setattr(SuiteCase, "instances", None)
    with pytest.raises(InputError, match="the limit is a million"):
        instances(*cases)


def test_shipped_suites_load_by_name_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "smoke").mkdir()
    assert {"default", "smoke", "maxcut", "phase"} <= shipped_suites().keys()
    for name in shipped_suites().keys() - {"sdplib", "netlib", "maros-meszaros"}:
        assert load_suite(name).name == name
    with pytest.raises(InputError, match="did you mean `default`"):
        load_suite("defualt")


def test_a_single_instance_takes_a_class_that_is_not_registered():
    mine = type("Mine", (PROBLEMS["pca"],), {"name": "mine"})
    one = single_instance(mine, {"k": 2}, real_data=False)
    assert (one.problem, one.parameters["k"], "mine" in PROBLEMS) == ("mine", 2, False)


def test_a_single_instance_needs_no_data_and_takes_no_sweep():
    one = single_instance("pca", {"k": np.int64(2), "seed": 5}, real_data=True)
    assert (one.parameters, one.source.preprocess, one.source.seed) == ({"k": 2}, "center", 5)
    assert (
        single_instance("pca", {"k": 2, "data": {"gram": True}}, real_data=True).source.preprocess == "none"
    )
    with pytest.raises(InputError, match=r"^`k` asks for several instances"):
        single_instance("pca", {"k": [1, 2]}, real_data=True)
    with pytest.raises(InputError, match=r"^k is `0`") as caught:
        single_instance("pca", {"k": 0}, real_data=True)
    assert caught.value.key == "k"
