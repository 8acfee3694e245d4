"""What a report says of each instance, and where its links lead."""

import csv
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import cvxpy as cp
import numpy as np
import pytest

import harness
from benchmarks.publish import published_report
from harness.problems import STATEMENTS
from harness.proof.certificate import read_certificate
from harness.report.contents import Contents
from harness.report.document import Views
from harness.report.links import linked
from harness.report.rows import read
from harness.report.terms import MEASURES, PROBLEMS
from harness.results import InstanceInfo
from tests.report.made import results, solve, verdict

FORMATS = Path(__file__).parents[1] / "formats"


def views(made):
    (block,) = (block for block in Contents(read(made)).document().blocks if isinstance(block, Views))
    return {
        view.name: {label: list(own) for facts in view.facts for label, own in facts.lines.items()}
        for view in block.views
    }


def texts(folder):
    return [(folder / f"report.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "md", "tex")]


def test_a_failed_gate_leads_every_format_and_outlives_the_command(gated_report):
    assert harness.load(gated_report).info.regressions
    for text in texts(gated_report):
        words = re.sub(r"<style>.*</style>|</?strong>", "", text, flags=re.DOTALL)
        assert words.index("Failed: 1 regression against the baseline") < words.index("verdicts: ")
    with (gated_report / "tables/regressions.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert list(row.values())[:4] == ["tie (sdp, scs)", "status", "solved", "inaccurate"]


def test_a_program_is_shown_as_written_with_its_multipliers_conflict_or_ray(gated_report):
    shown = views(harness.load(gated_report))
    assert shown["vertex"]["Minimize"] == ["x + 3y"]
    assert shown["vertex"]["Subject to"] == ["demand: x + y >= 1", "floor: x >= 0", "reserve: y >= 0"]
    assert shown["vertex"]["Active constraints"] == [
        "reserve, with multiplier 2",
        "demand, with multiplier 1",
    ]
    assert shown["empty"]["Conflict"] == ["x >= 1, with weight 1", "x <= 0, with weight 1"]
    assert shown["open"]["Ray"] == ["x, with direction -1"]
    assert all(
        "reserve, with multiplier 2" in text.replace(r"\allowbreak{}", "") for text in texts(gated_report)
    )


def test_the_angles_are_the_certificates_rounded_up_and_a_tie_is_told(gated_report):
    run = harness.load(gated_report)
    alone, tied = views(run)["tie"]["Angles"]
    name = run.verdicts.set_index("instance").certificate["tie"]
    point = read_certificate(gated_report / "certificates" / name)[0].witnesses["point"].arrays
    assert 1 <= float(alone.split("PC1 ")[1][:-1]) / point["angle_at_most"][0] <= 1.1
    assert tied.startswith("PC2 to PC3 could not be told apart")


def test_an_angle_that_is_not_proved_is_not_printed_as_a_bound():
    made = results([verdict("a")])
    made.instances["a"] = InstanceInfo(angles=[(1, 1, 1.0), (2, 4, 1.0)])
    assert not any("at most" in line for line in views(made)["a"]["Angles"])


@pytest.mark.parametrize(
    ("measure", "words"),
    [({"nodes": 31}, "branch and bound, in 31 nodes"), ({"pieces": 4}, "a sum over 4 pieces")],
)
def test_each_optimum_is_given_with_what_bounds_the_problem(measure, words):
    ends = {"optimum_lower": 9.0, "optimum_upper": 10.0, "relaxed_lower": 5.0, "relaxed_upper": 6.0}
    row = verdict("a", verdict="gap", sense="min", lower=5.0, upper=10.0, gap=0.5, gap_at_least=1 / 3, **ends)
    exact = solve("a", "tree", program="exact", role="exact", relaxation="", lower=9.0, **measure)
    shown = views(results([row], [solve("a", lower=5.0), exact]))["a"]
    assert shown["Proved"][0].endswith("the gap is at least 0.33 and at most 0.5.")
    assert (shown["The problem's minimum"], shown["The relaxation's minimum"]) == (["[9, 10]"], ["[5, 6]"])
    assert shown["Problem bounded by"] == [words]


@pytest.mark.parametrize(
    "changes",
    [
        {"proof": "numerical"},
        {"verdict": "contradiction"},
        {"verdict": "undecided", "proof": "", "gap": None},
    ],
)
def test_nothing_but_a_rigorous_row_is_called_proved(changes):
    assert "Proved" not in views(results([verdict("a", **changes)]))["a"]


def links_in(folder):
    html, markdown, latex = texts(folder)
    return (
        {unquote(url) for url in re.findall(r'<a href="([^"#]+)"', html)} - {"report.md"},
        {unquote(url) for url in re.findall(r"[^\\]\]\(([^)#]+)\)", markdown)},
        set(re.findall(r"\\reportlink\{([^}]*)\}", latex)),
    )


def test_every_certificate_table_and_figure_is_linked_and_no_link_dangles(gated_report):
    wanted = ("certificates/*.json", "tables/*.tex", "tables/*.csv", "figures/*.pdf")
    files = {path.relative_to(gated_report).as_posix() for kind in wanted for path in gated_report.glob(kind)}
    for links in links_in(gated_report):
        assert files <= links and all((gated_report / link).is_file() for link in links)
    assert (gated_report / "tables/brackets.tex").read_text().count(r"\reportlink{certificates/") == 4
    markdown = texts(gated_report)[1]
    assert set(re.findall(r"\]\(#([^)]+)\)", markdown)) == set(re.findall(r'<a name="([^"]+)"', markdown))


def test_a_published_report_links_only_to_what_is_kept(gated_report):
    text = published_report(harness.load(gated_report), ["verdicts.csv"])
    assert {url for url in re.findall(r"\]\(([^)#]+)\)", text) if not url.endswith(".png")} == {
        "verdicts.csv"
    }


def test_a_report_elsewhere_links_by_a_relative_path_unless_that_would_name_the_home_folder(
    tmp_path, monkeypatch
):
    folder = shutil.copytree(FORMATS / "version-1", tmp_path / "ann" / "run #1")
    run = read(harness.load(folder))
    (folder / "certificates" / run.verdicts[0]["certificate"]).unlink()
    gone, there = (row["certificate"] for row in linked(run, tmp_path / "ann" / "paper").verdicts[:2])
    assert not hasattr(gone, "url") and there.url == f"../run%20%231/certificates/{there}"
    monkeypatch.setenv("HOME", str(tmp_path / "ann"))
    assert linked(run, tmp_path / "ann" / "paper").files
    assert not linked(run, tmp_path / "bob").files and not linked(run, Path("/elsewhere")).files


def test_every_built_in_problem_and_measure_is_defined(gated_report):
    assert PROBLEMS.keys() == set(STATEMENTS.names())
    for folder in (gated_report, *FORMATS.glob("version-*")):
        assert set(read(harness.load(folder)).measures) <= MEASURES.keys()
    for text in texts(gated_report):
        assert text.count("An end that is not proved is infinite") == 1


def test_a_tables_csv_has_numbers_as_numbers_and_no_formula(hostile_report, gated_report):
    with (hostile_report / "tables/brackets.csv").open(newline="", encoding="utf-8") as file:
        assert next(csv.DictReader(file))["Instance"] == "'=1+1"
    assert ",-inf,-inf," in (gated_report / "tables/brackets.csv").read_text()


def test_a_count_of_monomials_is_not_given_as_the_size_of_a_relaxation():
    solves = [solve("a", role="closed_form", order=22), solve("b", order=6)]
    rows = [verdict(name, problem="polynomial") for name in "ab"]
    assert [view.get("Size") for view in views(results(rows, solves)).values()] == [None, ["6"]]


def findings_of(tmp_path, *arguments):
    harness.check(*arguments, out=tmp_path / "out")
    (shown,) = views(harness.load(tmp_path / "out")).values()
    lines = [line for title in ("Active constraints", "Conflict", "Ray") for line in shown.get(title, ())]
    return shown, {line.split(", with ")[0]: line.rpartition(" ")[2] for line in lines}


def rounded(found):
    return {name: round(float(value), 3) for name, value in found.items()}


@pytest.mark.parametrize("unit", [1, 1e9])
def test_a_convex_model_is_shown_with_its_active_constraints_in_any_units(tmp_path, unit):
    x = cp.Variable(2, name="x")
    limits = [cp.norm(x) <= 5, x >= -10, unit * x[0] >= unit * -3, cp.sum_squares(x) <= 99]
    shown, found = findings_of(tmp_path, cp.Problem(cp.Minimize(cp.sum(x)), limits))
    assert shown["Minimize"] == ["sum(x)"] and shown["Subject to"][0] == "constraints[0]: norm(x) <= 5"
    # At (-3, -4), the gradient (1, 1) is 5/4 (3/5, 4/5) + 1/4 (1, 0).
    expected = {"constraints[0]": 1.25, "constraints[2]": 0.25 / unit}
    assert {name: float(value) for name, value in found.items()} == pytest.approx(expected, rel=1e-3)


def test_a_convex_model_has_a_conflict_a_ray_or_no_active_constraint(tmp_path):
    x = cp.Variable(2, name="x")
    empty = cp.Problem(cp.Minimize(0), [cp.norm(x) <= 1, x[0] >= 2])
    assert findings_of(tmp_path, empty)[1].keys() == {"constraints[0]", "constraints[1]"}
    endless = cp.Problem(cp.Minimize(x[1]), [x[0] == 1])
    assert rounded(findings_of(tmp_path, endless)[1]) == {"x[1]": -1}
    at_origin = cp.Problem(cp.Minimize(cp.sum(x) + 1), [cp.norm(x) <= 5, x >= 0])
    assert rounded(findings_of(tmp_path, at_origin)[1]) == {"constraints[1] (the largest entry)": 1}
    inside = cp.Problem(cp.Minimize(cp.sum_squares(x - 1) + 1), [cp.norm(x) <= 5, x >= -3])
    assert findings_of(tmp_path, inside)[0]["Active constraints"] == ["none"]


@pytest.mark.parametrize(
    ("cost", "upper", "expected"),
    [
        (3, 9, {"block 1 (the trace)": 3}),
        (-2, 9, {"block 2, row 1": 2}),
        (1, 0, {"block 1 (the trace)", "block 2, row 1"}),
        (-1, None, {"x_1": 1}),
    ],
)
def test_an_sdp_file_is_shown_with_its_active_blocks_conflict_or_ray(tmp_path, cost, upper, expected):
    """The least cost x such that [[x, 1], [1, x]] is semidefinite, and x <= upper."""
    limit = "0 2 1 1 -1\n" if upper is None else f"0 2 1 1 {-upper}\n1 2 1 1 -1\n"
    (tmp_path / "a.dat-s").write_text(f"1\n2\n2 -1\n{cost}\n0 1 1 2 -1\n1 1 1 1 1\n1 1 2 2 1\n{limit}")
    found = findings_of(tmp_path, "sdp", tmp_path / "a.dat-s")[1]
    assert (found.keys() if isinstance(expected, set) else rounded(found)) == expected


def test_a_study_shows_each_model(tmp_path):
    def signs(rng, n):
        x = cp.Variable(n)
        return cp.Problem(cp.Maximize(x @ np.ones((n, n)) @ x), [x**2 == 1])

    shown = views(harness.study(signs, n=[2, 9], out=tmp_path, jobs=1, report=False))
    assert not any("Data" in view for view in shown.values())
    assert [view["Maximize"] + view["Where"] for view in shown.values()] == [
        ["quad_form(var1, [[1, 1], [1, 1]])", "var1: vector of 2"],
        ["quad_form(var1, <9 x 9 matrix>)", "var1: vector of 9"],
    ]
