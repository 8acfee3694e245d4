import math

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from harness.report.figures.charts import Mark
from harness.report.figures.sweeps import sweep_charts
from harness.report.phase_transition import crossing, crossings_table, swept_cases, wilson
from harness.report.rows import read
from tests.report.made import results, transition, verdict

X = np.arange(8.0)
TEN = np.full(8, 10.0)


def swept(name, rows):
    verdicts = [{name: value} | verdict(str(index)) | changes for index, (value, changes) in enumerate(rows)]
    return swept_cases(read(results(verdicts, swept={"case": (name,)})))


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (3, 10), (20, 20)])
def test_share_intervals_are_wilsons(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson(np.float64(successes), np.float64(trials)) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("slope", [1.0, -3.0])
def test_the_interval_covers_the_true_crossing_about_95_times_in_100(slope):
    rng = np.random.default_rng(0)
    found = [crossing(X, rng.binomial(10, expit(slope * (X - 3.3))).astype(float), TEN) for _ in range(150)]
    assert 0.88 <= np.mean([own is not None and own.low <= 3.3 <= own.high for own in found]) < 1
    assert {own.rising for own in found if own} == {slope > 0}


def test_a_clean_jump_is_placed_within_its_step_and_no_closer():
    found = crossing(X, TEN * (X > 2), TEN)
    assert found.estimate == pytest.approx(2.5, abs=0.02)
    assert 1.9 < found.low < 2.1 and 2.9 < found.high < 3.1


@pytest.mark.parametrize("tight", [TEN, 0 * TEN, X / 2, TEN * ((X < 2) | (X > 5))])
def test_no_crossing_is_invented_where_the_share_does_not_cross_once(tight):
    assert crossing(X, tight, TEN) is None


def test_too_few_instances_give_no_crossing():
    assert crossing(X[:2], np.array([1.0, 0.0]), np.array([2.0, 2.0])) is None


def test_the_relaxations_of_a_case_share_a_figure():
    gap = {"relaxation": "spectral", "verdict": "gap", "gap": 0.5}
    (chart,) = sweep_charts(swept("k", 2 * [(1, gap), (2, gap), (1, {}), (2, {})]))
    shares = {series.label: list(series.y) for series in chart.plots[0].series if series.label}
    assert shares == {"spectral": [0, 0], "sdp": [1, 1]}


def test_an_interval_that_reaches_the_end_of_the_sweep_is_open():
    assert crossing(X, np.array([0, 0, 0, 0, 1, 2, 4, 5.0]), TEN).high == math.inf


def test_the_crossing_is_found_and_moves_with_the_tolerance():
    (sweep,) = swept_cases(read(transition(repeats=60)))
    (line,) = sweep.curves
    for tolerance, truth in ((1e-6, 2.3), (1e-2, 2.3 - math.sqrt(0.2))):
        assert line.crossings[tolerance].estimate == pytest.approx(truth, abs=0.08)
    (table,) = crossings_table([sweep])
    assert table.rows[0][3] == "separation" and table.rows[0][4].startswith("above 2.3")


def test_two_parameters_give_heat_maps_of_the_counted_shares():
    made = transition(sizes=(20, 80))
    (chart,) = sweep_charts(swept_cases(read(made)))
    for plot, judged in zip(chart.plots, ("tight", "undecided"), strict=False):
        rows = made.verdicts.assign(hit=made.verdicts.verdict == judged)
        assert plot.cells == pytest.approx(rows.pivot_table("hit", "size", "separation").to_numpy(float))


def test_a_sweep_without_repeats_gives_both_gap_curves():
    gap = {"verdict": "gap", "gap": 0.1, "gap_at_least": 0.05}
    (chart,) = sweep_charts(swept("nonzeros", [(3, {}), (1, {}), (2, gap)]))
    curves = {series.mark: list(series.y) for series in chart.plots[0].series}
    assert (curves[Mark.CURVE], curves[Mark.RINGS]) == ([2e-13, 0.1, 2e-13], [0, 0.05, 0])


def test_a_geometric_sweep_is_fitted_in_the_logarithm():
    rows = [(10.0**power, {"gap": 0.5, "verdict": "gap"} if power > -2 else {}) for power in range(-4, 2)]
    (sweep,) = swept("penalty", 5 * rows)
    assert sweep.curves[0].crossings[1e-6].estimate == pytest.approx(10**-1.5, rel=0.05)


def test_an_instance_is_tight_only_if_all_its_components_are():
    first = {"instance": "a", "component": 1}
    second = {"instance": "a", "component": 2, "verdict": "undecided", "gap": 0.1}
    (sweep,) = swept("rows", [(10, first), (10, second), (20, {"component": 1})])
    assert sweep.curves[0].tight_within(1e-6).tolist() == [0, 1]


def test_the_absolute_tolerance_makes_tight_and_infeasibility_does_not():
    (case,) = swept("k", [(1, {"gap": 1.0}), (2, {"verdict": "infeasible", "gap": 0.0})])
    assert case.curves[0].tight_within(1e-6).tolist() == [1, 0]


def test_what_a_theorem_makes_tight_has_no_breaking_point_unless_it_breaks():
    assert swept("k", [(1, {"expect": "tight"}), (2, {"expect": "tight"})]) == []
    assert swept("k", [(1, {"expect": "tight"}), (2, {"expect": "tight", "verdict": "undecided"})])
