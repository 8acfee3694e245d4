import math

import pytest

from harness.report import tables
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
