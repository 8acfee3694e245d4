"""How a result reads, how it is drawn, and how its files join the input."""

import pickle
import re
import subprocess
import sys

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import harness
from harness.errors import InputError
from harness.suite.shipped import find_suite

RANDOM = np.random.default_rng(0).standard_normal((20, 3))
LINE = [[0], [2], [3], [5]]
MAXCUT = find_suite("maxcut").parent / "plugins" / "maxcut.py"
x, z, R = cp.Variable(3, name="x_y"), cp.Variable(2, complex=True, name="z"), cp.Variable((2, 2), name="R")

# The arguments, and a part of the headline, of the sentence, and of a plot's title.
CASES = {
    "pca": (
        ("pca", np.diag([3, 2, 1])),
        {"k": 2, "preprocess": "none"},
        "2 components explain 92.86% of the sum of squares",
        "no other 2 directions explain more",
        "Scores",
    ),
    "tie": (
        ("pca", np.diag([3, 2, 2])),
        {"k": 2, "preprocess": "none"},
        "76.47%",
        "PC2 and PC3 could not be told apart",
        "Loadings",
    ),
    "sparse": (
        ("sparse_pca", np.diag([3, 1, 0])),
        {"nonzeros": 1, "preprocess": "none"},
        "1 component on 1 column explains 90%",
        "on at most 1 column",
        "Loadings",
    ),
    "subspace": (
        ("sparse_subspace", RANDOM),
        {"k": 2, "penalty": 0},
        "2 components on 3",
        "penalised",
        "Explained",
    ),
    "kmeans": (
        ("kmeans", LINE),
        {"k": 2, "relaxation": "sdp"},
        "2 clusters of 2 points, with sum of squares 4",
        "by enumeration: no other split",
        "What is proved",
    ),
    "graph": (
        ("spectral_clustering", nx.lollipop_graph(4, 2)),
        {"k": 2},
        "2 clusters of 4 and 2 nodes, with ratio cut 0.75",
        "lower ratio cut",
        "Clusters",
    ),
    "ica": (
        ("ica", RANDOM**3),
        {"components": 2},
        "2 independent components",
        "absolute kurtosis",
        "Sources",
    ),
    "svm": (
        ("svm", [[0, 0], [2, 1], [3, 3]]),
        {"labels": [0, 1, 1]},
        "2 support vectors, which gets 0 of 3 rows wrong",
        "no classifier",
        "Support vectors",
    ),
    "histogram": (("histogram",), {"counts": [1, 3]}, "2 bins", "higher log-likelihood", "histogram"),
    "qp": (
        ("qp", {"minimize": "x^2", "subject_to": ["x >= 0.5"]}),
        {},
        "objective 0.25",
        "has a lower objective.",
        "The point",
    ),
    "infeasible": (
        ("lp", {"minimize": "x", "subject_to": ["x >= 1", "2*x <= 0"]}),
        {},
        "no point is feasible",
        "no point meets",
        "conflict",
    ),
    "unbounded": (
        ("lp", {"maximize": "x + y", "subject_to": ["x >= y"]}),
        {},
        "no maximum",
        "rises without",
        "ray",
    ),
    "model": (
        (cp.Problem(cp.Minimize(cp.sum_squares(x - 1)), [cp.sum(x) == 0]),),
        {},
        "a point with objective 3",
        "lower objective",
        "x_y",
    ),
    "complex": (
        (
            cp.Problem(
                cp.Maximize(cp.real(cp.sum(z)) + cp.trace(R)), [cp.abs(z) == 1, *harness.orthogonal(R)]
            ),
        ),
        {},
        "objective 4",
        "higher objective",
        "R",
    ),
    "plug-in": (
        ("maxcut", nx.cycle_graph(4)),
        {"plugins": MAXCUT},
        "objective 4",
        "higher objective",
        "side",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_answer_comes_first_then_one_sentence_then_the_relaxations_and_it_can_be_drawn(name):
    arguments, keys, headline, sentence, title = CASES[name]
    checked = harness.check(*arguments, **keys)
    first, *_, proved, last = str(checked).split("\n\n")
    assert headline in first.splitlines()[0]
    assert proved.startswith("Proved") and sentence in proved and "\n" not in proved and ". " not in proved
    assert last.startswith(f"relaxations: {checked.verdict} (rigorous proof)")
    page = checked._repr_html_()
    assert page.index(headline) < page.index("<p>Proved") < page.index("relaxations: ")
    assert any(title in axes.get_title("left") for axes in checked.plot().axes)


def test_an_open_question_is_not_called_optimal():
    checked = harness.check("kmeans", "iris", k=3, relaxation="spectral", branch=False)
    limit, within = re.search(
        r"cannot go below (\S+), so this answer is within (\S+)% of", str(checked)
    ).groups()
    assert float(limit) <= checked.lower and 100 * checked.gap <= float(within) <= 101 * checked.gap
    assert "no other split" not in str(checked)


@pytest.mark.parametrize("problem", ["pca", "kmeans", "spectral_clustering"])
def test_a_column_whose_units_dominate_is_named_with_the_cure(problem):
    frame = pd.DataFrame(RANDOM[:6] * [1, 100, 1], columns=["a", "grams", "c"])
    held = 100 * frame.grams.var() / frame.var().sum()
    assert re.search(
        f"`grams` holds {held:.4g}% .* `preprocess: standardize`", str(harness.check(problem, frame, k=2))
    )
    page = harness.check(problem, frame, k=2)._repr_html_()
    assert "<code>preprocess: standardize</code>" in page and "`" not in page
    assert "caution" not in str(harness.check(problem, frame, k=2, preprocess="standardize"))
    assert "caution" not in str(harness.check(problem, RANDOM[:6] + np.array([0, 1e6, 0]), k=2))


def test_users_text_stays_text_in_a_caution_a_table_of_several_k_and_a_figure(tmp_path):
    frame = pd.DataFrame(RANDOM * [100, 1, 1], columns=["<b>$\\frac$", "b", "c"])
    for result in harness.check("pca", frame, k=2), harness.check("pca", frame, k=[1, 2]):
        assert "&lt;b&gt;$" in result._repr_html_() and "<b>" not in result._repr_html_()
    harness.check("pca", frame, k=2).plot(tmp_path / "answer.png")
    assert (tmp_path / "answer.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id", [7, -3, 12, 5, 40]),
        ("id", ["007", "010", "020", "030", "040"]),
        ("town", list("pqrst")),
        ("", []),
    ],
)
def test_written_rows_join_the_file_after_one_was_dropped(header, names, tmp_path):
    source = pd.DataFrame({"u": [0.5, np.nan, 1.5, 9.5, 8.25], "v": [1.5, 2, 0.25, 7, 9.5]})
    (source.set_axis(pd.Index(names, name=header)) if header else source).to_csv(
        tmp_path / "in.csv", index=bool(header)
    )
    given = pd.read_csv(tmp_path / "in.csv", dtype={"id": str})

    def joined(problem, name, **keys):
        harness.check(problem, tmp_path / "in.csv", missing="drop", out=tmp_path / "out", **keys)
        written = tmp_path / "out" / "solution" / f"{name}.csv"
        if header:
            return given.merge(pd.read_csv(written, dtype={"id": str}), on=header)
        return given.join(pd.read_csv(written, index_col=0), how="inner")

    scores = joined("pca", "scores", k=1)
    assert list(scores.PC1) == pytest.approx(PCA(1).fit_transform(source.dropna())[:, 0])
    for problem, keys in ("kmeans", {}), ("spectral_clustering", {"gamma": 0.1}):
        assert list(joined(problem, "labels", k=2, **keys).eval("labels == (u > 5)")) == [True] * 4
    assert list(joined("svm", "support_vectors", labels=[0, 0, 0, 1, 1], columns=["u"]).u) == [1.5, 8.25]
    assert len(joined("ica", "component_1_source", components=1)) == 4


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(4),
        pd.date_range("2020", periods=4, name="day"),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["site", "plot"]),
    ],
)
def test_a_frame_joins_its_results_in_python_and_from_a_file(index, tmp_path):
    frame = pd.DataFrame({"u": [0, np.nan, 1, 9], "v": [0, 1, 1, 8], "w": 0.0}, index=index)
    checked = harness.check("kmeans", frame, k=2, missing="drop", out=tmp_path)
    levels = list(range(index.nlevels))
    written = pd.read_csv(
        tmp_path / "solution" / "labels.csv", index_col=levels, parse_dates=index.name == "day"
    )
    for labels in checked.by_row, written:
        assert frame.join(labels).labels.fillna(-1).tolist() == [0, -1, 0, 1]


def test_rows_whose_names_repeat_are_written_by_position(tmp_path):
    frame = pd.DataFrame({"u": [0, np.nan, 1, 9]}, index=list("aabb"))
    harness.check("kmeans", frame, k=2, missing="drop", out=tmp_path)
    written = pd.read_csv(tmp_path / "solution" / "labels.csv")
    assert written.to_dict("list") == {"position": [0, 2, 3], "labels": [0, 0, 1]}


def test_what_is_made_later_is_refused_once_the_callers_array_has_changed():
    matrix = RANDOM.copy()
    checked = harness.check("pca", matrix, k=2)
    kept = pickle.loads(pickle.dumps(checked))
    matrix *= 2
    assert "2 components explain" in str(checked)
    for later in (lambda: checked.solution.scores, checked.plot):
        with pytest.raises(InputError, match="has changed since"):
            later()
    assert dict(kept.solution)["scores"].to_numpy() == pytest.approx(PCA(2).fit_transform(RANDOM))


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["pca", "wine", "-k", "2"], {"scipy", "pyarrow"}),
        (["pca", "named.csv", "-k", "1"], {"scipy", "psutil"}),
        (["lp", "least.mps"], {"pyarrow", "scipy.linalg"}),
    ],
)
def test_a_small_check_is_printed_without_the_libraries_that_are_slow_to_load(tmp_path, arguments, unneeded):
    (tmp_path / "named.csv").write_text("name,a,b\nx,1.5,2\ny,3,5%\nz,4,1\n")
    (tmp_path / "least.mps").write_text("NAME\nROWS\n N c\n G r\nCOLUMNS\n x c 1 r 1\nRHS\n b r 2\nENDATA\n")
    script = (
        "import atexit, sys, harness.cli; atexit.register(lambda: print(*sys.modules)); harness.cli.main()"
    )
    command = [sys.executable, "-c", script, "check", *arguments]
    loaded = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "tight (rigorous proof)" in loaded.stdout
    assert not {"pandas", "chardet", "matplotlib", "sklearn", "cvxpy", "yaml", *unneeded} & set(
        loaded.stdout.split()
    )
