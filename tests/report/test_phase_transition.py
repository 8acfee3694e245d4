import math

import pytest

from harness.report.figures.charts import Mark
from harness.report.figures.sweeps import sweep_charts, tightness_plots
from harness.report.phase_transition import crossings_table, swept_cases
from harness.report.rows import read
from tests.report.made import results, transition, verdict

GAP = {"verdict": "gap", "gap": 0.1, "gap_at_least": 0.05}
UNDECIDED = {"verdict": "undecided", "gap": 0.1}


def swept(name, rows):
    verdicts = [{name: value} | verdict(str(index)) | changes for index, (value, changes) in enumerate(rows)]
    return swept_cases(read(results(verdicts, swept={"case": (name,)})))


def test_the_relaxations_of_a_case_share_a_figure():
    gap = {"relaxation": "spectral", "verdict": "gap", "gap": 0.5}
    (chart,) = sweep_charts(swept("k", 2 * [(1, gap), (2, gap), (1, {}), (2, {})]))
    shares = {series.label: list(series.y) for series in chart.plots[0].series if series.label}
    assert shares == {"spectral": [0, 0], "sdp": [1, 1]}


def test_a_sweep_names_its_problem_and_what_is_held_fixed():
    rows = [(k, judged | {"problem": "kmeans", "rows": 16}) for k, judged in 2 * [(1, GAP), (2, {})]]
    cases = swept("k", rows)
    (chart,), (table,) = sweep_charts(cases), crossings_table(cases)
    assert "kmeans" in chart.title and "kmeans" in chart.plots[0].title
    assert "kmeans, with rows = 16." in chart.caption
    assert {"kmeans", "0% to 100%"} <= set(table.rows[0])
    assert "kmeans" in sweep_charts(swept("k", rows[:2]))[0].plots[0].title


def test_no_plot_is_spent_on_a_share_or_a_gap_that_is_always_zero():
    (never,) = sweep_charts(swept("k", 2 * [(1, GAP), (2, GAP)]))
    assert [plot.y.label for plot in never.plots] == ["relative gap"] and "No instance is" in never.caption
    (exact,) = sweep_charts(swept("k", 2 * [(1, {"gap": 0.0}), (2, {"gap": 0.0})]))
    assert [plot.title for plot in exact.plots] == ["pca, sdp: share tight"]


def test_an_open_end_stays_open_in_every_plot():
    rows = [(k, judged | {"size": size}) for size in (1, 2) for k, judged in enumerate([{}, {}, UNDECIDED])]
    verdicts = [{"k": k} | verdict(str(index)) | changes for index, (k, changes) in enumerate(9 * rows)]
    (chart,) = sweep_charts(swept_cases(read(results(verdicts, swept={"case": ("size", "k")}))))
    marks = (Mark.SPANS, Mark.WHISKERS)
    tops = [[list(own.top) for own in plot.series if own.mark in marks] for plot in chart.plots]
    assert [{end for own in ends for end in own} for ends in tops if ends] == 3 * [{math.inf}]


def test_the_crossing_is_found_and_moves_with_the_tolerance():
    (sweep,) = swept_cases(read(transition(repeats=60)))
    (line,) = sweep.curves
    assert line.crossings[1e-6].estimate == pytest.approx(2.3, abs=0.08)
    assert line.crossings[1e-2].low < 2.3 - math.sqrt(0.2) < line.crossings[1e-2].high < 2.3
    (table,) = crossings_table([sweep])
    assert table.rows[0][4] == "separation" and table.rows[0][5].startswith("above 2.")


def test_two_parameters_give_a_phase_diagram_of_the_counted_shares():
    made = transition(sizes=(80, 20))
    (plot,) = tightness_plots(*swept_cases(read(made)))
    rows = made.verdicts.assign(
        tight=made.verdicts.verdict == "tight", open=made.verdicts.verdict == "undecided"
    )
    assert plot.cells == pytest.approx(
        rows[~rows.open].pivot_table("tight", "size", "separation").to_numpy(float)
    )
    assert plot.undecided == pytest.approx(rows.pivot_table("open", "size", "separation").to_numpy(float))
    assert plot.undecided.any() and plot.y.names == ["20", "80"]


def test_undecided_instances_are_hatched_above_the_tight_ones():
    (plot,) = tightness_plots(*swept("k", [(1, {}), (1, UNDECIDED), (2, GAP), (2, UNDECIDED)]))
    (hatching,) = (series for series in plot.series if series.mark is Mark.HATCHING)
    assert (hatching.label, list(hatching.y), list(hatching.top)) == ("undecided", [0.5, 0], [1, 0.5])


def test_the_table_claims_no_gap_where_instances_are_undecided():
    def first_row(*judged):
        return crossings_table(swept("k", 9 * list(enumerate(judged))))[0].rows[0][5:7]

    assert first_row(GAP, GAP, GAP)[0] == "nowhere"
    assert first_row(UNDECIDED, UNDECIDED, UNDECIDED)[0] == "no clear crossing"
    where, interval = first_row({}, {}, UNDECIDED, UNDECIDED)
    assert where.startswith("at least below ") and interval.endswith(" to open")


def test_a_gap_that_may_be_within_a_looser_tolerance_is_undecided_there():
    (case,) = swept("k", [(1, GAP), (2, GAP | {"gap_at_least": 1e-3})])
    assert case.curves[0].outcomes(1e-4).tolist() == [[0, 0]]
    assert case.curves[0].outcomes(1e-2).tolist() == [[0, 0.5]]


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
    assert sweep.curves[0].outcomes(1e-6).tolist() == [[0.5, 1]]


def test_the_absolute_tolerance_makes_tight_and_infeasibility_does_not():
    (case,) = swept("k", [(1, {"gap": 1.0}), (2, {"verdict": "infeasible", "gap": 0.0})])
    assert case.curves[0].outcomes(1e-6).tolist() == [[1, 0]]


def test_what_a_theorem_makes_tight_has_no_breaking_point_unless_it_breaks():
    assert swept("k", [(1, {"expect": "tight"}), (2, {"expect": "tight"})]) == []
    assert swept("k", [(1, {"expect": "tight"}), (2, {"expect": "tight", "verdict": "undecided"})])


def test_infeasible_instances_do_not_pass_for_gaps():
    rows = [{"size": size, "k": k} for size in (1, 2) for k in (1, 1, 2, 2, 3, 3)]
    verdicts = [
        row | verdict(str(index), verdict="infeasible" if row["k"] == 3 else "tight")
        for index, row in enumerate(rows)
    ]
    cases = swept_cases(read(results(verdicts, swept={"case": ("size", "k")})))
    (chart,), (table,) = sweep_charts(cases), crossings_table(cases)
    (shares,) = (plot for plot in chart.plots if plot.title == "share infeasible or unbounded")
    assert [list(own.y) for own in shares.series if own.mark is Mark.CURVE] == 2 * [[0, 0, 1]]
    assert chart.plots[0].title.endswith("some infeasible") and "4 infeasible" in chart.caption
    assert (table.header[-1], table.rows[0][-1]) == ("No optimum", "33%")


def test_a_caption_explains_only_the_marks_that_are_drawn():
    def caption(*judged):
        rows = [(k, own | {"preprocess": "none"}) for k, own in enumerate(judged)]
        return sweep_charts(swept("k", 9 * rows))[0].caption

    assert not any(word in caption({}, GAP) for word in ("hatched", "arrow", "preprocess"))
    assert all(word in caption({}, {}, UNDECIDED) for word in ("hatched", "arrow"))
