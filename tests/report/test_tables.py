import math

import pytest

from harness.report import tables
from harness.report.ranking import ranking_table, rankings
from harness.report.rows import read
from tests.report.made import results, solve, verdict


def first_row(found):
    return dict(zip(found[0].header, found[0].rows[0], strict=True))


@pytest.mark.parametrize(
    ("changes", "gap"),
    [
        ({"upper": 1.0, "gap": 0.0}, "0"),
        ({"upper": 1.0, "gap": 0.0, "proof": "numerical"}, "rounding error"),
        ({"lower": -1e-18, "upper": 1e-18, "gap": 0.0}, "rounding error"),
        ({"lower": 0.0, "upper": 3.01e-10, "gap": 1.0}, "3.1e-10 absolute"),
        ({"lower": 0.0, "upper": 3.01e-10, "gap": 1.0, "verdict": "undecided"}, "1"),
        ({"lower": math.inf, "upper": math.inf, "gap": 0.0, "verdict": "infeasible"}, None),
        ({"lower": -math.inf, "upper": -math.inf, "gap": math.inf, "verdict": "unbounded"}, None),
    ],
)
def test_the_gap_says_what_was_proved(changes, gap):
    run = read(results([verdict("a", **changes)]))
    assert first_row(tables.every_verdict(run)).get("Gap at most") == gap
    assert first_row(tables.verdict_counts(run, "", "", by="case")).get("Gap at most") == gap


def test_the_caption_states_an_absolute_tolerance():
    run = read(results([verdict("a", absolute_tolerance=1e-9), verdict("b")]))
    assert "1e-6, or 1e-9 absolute." in tables.verdict_counts(run, "", "", by="case")[0].caption


def test_a_measure_does_not_replace_a_column_of_the_same_name():
    row = first_row(tables.every_solve(read(results([verdict("a")], [solve("a", Error=7)]))))
    assert (row["Error"], row["Error (measure)"]) == ("3e-12", "7")


def test_a_measure_compares_solvers_over_the_same_instances():
    solves = [solve(name, solver, recovery=0.5) for name in "abcd" for solver in ("scs", "native")]
    solves += [solve("large", "native", recovery=0.1), solve("a", "formula", recovery=1.0)]
    (found,) = tables.measures(read(results([verdict("a")], solves)))
    columns = [found.header.index(title) for title in ("Set", "Solver", "Instances", "Least")]
    assert [[row[at] for at in columns] for row in found.rows] == [
        ["1", "scs", "4 of 5", "0.5"],
        ["1", "native", "4 of 5", "0.5"],
        ["2", "formula", "1 of 5", "1"],
    ]


def test_a_closed_form_is_counted_against_the_instances_that_it_was_tried_on():
    statuses = {"a": "solved", "b": "skipped", "c": "skipped"}
    run = read(results([], [solve(name, role="closed_form", status=statuses[name]) for name in statuses]))
    assert first_row(ranking_table(run, rankings(run)))["Finished"] == "1 of 3"


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_ranking_says_if_it_rests_on_single_timings(repeats):
    run = read(results([], [solve("a"), solve("a", "native")], timing_repeats=repeats))
    assert ("timed once" in ranking_table(run, rankings(run))[0].caption) == (repeats == 1)
