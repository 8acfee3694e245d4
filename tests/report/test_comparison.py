import math
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from harness.cli import tightness
from harness.errors import InputError
from harness.report.comparison import compare
from harness.results import save
from harness.suite.instance import SolverChoice
from tests.report.made import ENVIRONMENT, results, solve, verdict, without_info
from tests.support import solve_case


def worse(old, new, **options):
    return [str(change) for change in compare(old, new, **options).regressions]


def verdict_change(old, new):
    return worse(results([verdict("a", **old)]), results([verdict("a", **new)]))


def solve_change(old, new):
    return worse(results(solves=[solve("a", **old)]), results(solves=[solve("a", **new)]))


GAP = {"verdict": "gap", "gap": 0.1}
UNDECIDED = {"verdict": "undecided", "gap": 0.1}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, UNDECIDED), ({}, GAP), (GAP, UNDECIDED), (UNDECIDED, {"verdict": "contradiction"}),
        ({"verdict": "infeasible"}, {}), ({}, {"proof": "numerical"}), ({}, {"gap": 1e-7}),
        ({"gap": 1e-7}, {"gap": 1e-5, "tolerance": 1e-4}), (GAP, GAP | {"gap": 0.5}),
        (UNDECIDED, UNDECIDED | {"gap": math.inf}),
    ],
)  # fmt: skip
def test_a_worse_verdict_is_a_regression(old, new):
    assert len(verdict_change(old, new)) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (UNDECIDED, {}), (UNDECIDED, GAP), (GAP, {}), ({"gap": 0.0}, {"gap": 1e-11}),
        (GAP, GAP | {"gap": 0.11}),
        ({"proof": "numerical"}, {}), ({"verdict": "infeasible", "gap": None},) * 2,
    ],
)  # fmt: skip
def test_a_better_or_noisy_verdict_is_none(old, new):
    assert verdict_change(old, new) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(({}, {"status": status}) for status in ("inaccurate", "suboptimal", "wrong", "timeout", "skipped")),
        ({"status": "inaccurate"}, {"status": "crashed"}), ({"status": "timeout"}, {"status": "skipped"}),
        ({"status": "skipped"}, {"status": "wrong"}), ({}, {"accuracy": 1e-5}), ({}, {"error": 5e-7}),
        ({}, {"infeasibility": 5e-7}), ({}, {"dual_residual": 5e-7}), ({}, {"iterations": 300}),
        ({"iterations": 1000}, {"iterations": 10_000}),
        ({"error": 5e-7}, {"error": 1e-4, "status": "inaccurate"}),
    ],
)  # fmt: skip
def test_a_lost_or_worse_solve_is_a_regression(old, new):
    assert len(solve_change(old, new)) == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"seconds": 50.0}), ({"error": 0.0}, {"error": 5e-8}), ({"iterations": 25}, {"iterations": 50}),
        ({"error": 9e-7}, {"error": 1.2e-6, "status": "inaccurate"}), ({"status": "skipped"}, {}),
        ({"iterations": 3900}, {"iterations": 9825}),
        ({"status": "timeout"}, {"status": "timeout", "iterations": 900, "error": 1.0}),
    ],
)  # fmt: skip
def test_what_another_machine_changes_is_none(old, new):
    assert solve_change(old, new) == []


@pytest.mark.parametrize("change", [{"iterations": 150}, {"error": 1e-9}])
def test_a_small_loss_counts_when_it_runs_through_a_solvers_solves(change):
    def run(changed):
        return results(
            solves=[solve(str(index), **(change if index < changed else {})) for index in range(8)]
        )

    assert worse(run(0), run(2)) == []
    assert "in the median of 8 solves" in worse(run(0), run(8))[0]


def test_rows_are_paired_by_name_and_only_a_dropped_one_counts():
    old = results(
        [verdict("a"), verdict("b", **GAP)], [solve("a"), solve("b"), solve("b", "mosek", status="skipped")]
    )
    new = results([verdict("c"), verdict("b", **GAP)], [solve("c"), solve("b")])
    assert worse(old, new) == ["a (sdp): verdict tight -> missing", "a (sdp, scs): status solved -> missing"]


def test_components_pair_whether_or_not_other_rows_leave_holes_in_their_column():
    parts = [verdict("ica", component=number) for number in (1, 2)]
    assert worse(results(parts), results([verdict("pca"), verdict("ica", component=2.0), parts[0]])) == []


def test_a_moved_optimum_and_changed_versions_are_told():
    newer = ENVIRONMENT | {"packages": {"numpy": "2.4", "scs": "3.5"}}
    text = compare(
        results([verdict("a")]), results([verdict("a", lower=2.0, upper=2.0)], environment=newer)
    ).render()
    assert "the optimum moved" in text
    assert "scs 3.4 -> 3.5" in text and "numpy" not in text


def test_an_exact_optimum_that_moved_is_told():
    old, new = (results([verdict("a", lower=value, upper=value, gap=0.0)]) for value in (1.0, 2.0))
    assert "the optimum moved" in compare(old, new).render()


def test_a_bracket_at_zero_is_judged_by_its_width():
    def at_zero(lower, upper, allowed=1e-9):
        gap = (upper - lower) / upper
        return results([verdict("a", lower=lower, upper=upper, gap=gap, absolute_tolerance=allowed)])

    assert worse(at_zero(0.0, 1e-12), at_zero(-1e-12, 1e-12)) == []
    assert worse(at_zero(0.0, 0.125, allowed=0.2), at_zero(0.0, 0.375, allowed=1.0)) == [
        "a (sdp): gap at most 0.13 absolute -> 0.38 absolute"
    ]


def timed(seconds, spread=0.01, **info):
    return results(
        solves=[solve("a", seconds=seconds, seconds_spread=spread)], **{"timing_repeats": 3, **info}
    )


def test_time_gates_on_request_and_beyond_the_spread():
    assert worse(timed(1.0), timed(2.0), slowdown=1.5) == ["a (sdp, scs): seconds 1 -> 2"]
    assert worse(timed(1.0), timed(1.4), slowdown=1.5) == []
    assert worse(timed(1.0), timed(2.0, spread=1.0), slowdown=1.5) == []


@pytest.mark.parametrize(
    ("old", "slowdown", "cause"),
    [
        (timed(1.0, timing_repeats=1), 1.5, "timing_repeats"),
        (timed(1.0, environment=ENVIRONMENT | {"cpu": "another"}), 1.5, "cpu was another"),
        (without_info(timed(1.0)), 1.5, r"no run\.json"),
        (timed(1.0), math.nan, "at least 1"),
        (results(), None, "no rows"),
        (results([verdict("a"), verdict("a")]), None, "2 rows for a"),
    ],
)
def test_a_comparison_that_would_mean_nothing_is_refused(old, slowdown, cause):
    with pytest.raises(InputError, match=cause):
        compare(old, timed(1.0), slowdown=slowdown)


@pytest.mark.parametrize(("status", "code"), [("solved", 0), ("timeout", 1)])
def test_the_command_gates_on_two_csv_files(tmp_path, status, code):
    save(without_info(results([verdict("=1+1")], [solve("=1+1")])), tmp_path / "old")
    save(results([verdict("=1+1")], [solve("=1+1", status=status)]), tmp_path / "new")
    paths = [str(tmp_path / "old"), str(tmp_path / "new"), "--junit", str(tmp_path / "out" / "junit.xml")]
    ended = CliRunner().invoke(tightness, ["compare", *paths])
    assert ended.exit_code == code
    assert ("=1+1 (sdp, scs): status solved -> timeout" in ended.output) == bool(code)
    assert ElementTree.parse(paths[-1]).getroot().get("failures") == str(code)


def solved_by_scs(**choice):
    matrix = np.random.default_rng(5).standard_normal((30, 12))
    judged = solve_case("pca", matrix, solvers=("native", SolverChoice("scs", "scs", **choice)), k=3)
    return results(judged.verdicts, judged.solves)


@pytest.mark.parametrize(
    "planted", [{"options": {"max_iters": 20}}, {"accuracy": 1e-5}, {"options": {"eps": 1e-3}}]
)
def test_a_real_solver_passes_unchanged_and_fails_when_hobbled(planted):
    assert worse(solved_by_scs(), solved_by_scs()) == []
    assert any(
        line.startswith("case (sdp, scs)") for line in worse(solved_by_scs(), solved_by_scs(**planted))
    )
