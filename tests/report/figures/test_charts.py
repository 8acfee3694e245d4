import math

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg

from harness.proof.evidence import Style
from harness.report.contents import Contents
from harness.report.figures.brackets import brackets
from harness.report.figures.charts import Axis, Chart, Mark, Plot, Series
from harness.report.figures.drawing import STYLE, draw
from harness.report.figures.exhibits import chosen_panels, exhibits, plot_of
from harness.report.figures.gaps import certified_gaps, ladders
from harness.report.rows import read
from tests.report.made import panel, results, solve, transition, verdict


def eigenvalues(case, before, after):
    return panel(case, series={"before": before, "after": after})


def pictures(*panels, solves=(), verdicts=()):
    return exhibits(read(results(verdicts, solves, panels)))


def drawn(plot):
    figure = draw(Chart("", "", "", [plot]))
    FigureCanvasAgg(figure).draw()
    return figure.axes[0]


def ladder(instance):
    gaps = {"spectral": 0.5, "sdp": 0.01, "cuts": 0.0}
    return [verdict(instance, relaxation=name, gap=gap) for name, gap in gaps.items()]


def test_a_tie_leads_the_exhibits_and_a_plain_case_follows():
    plain = [eigenvalues(f"plain {index}", [1, 1e-9], [1, 0]) for index in range(9)]
    flat = [eigenvalues(f"flat {index}", [0.1] * 10, [1] + [0] * 9) for index in range(9)]
    chosen = chosen_panels([*plain, *flat, eigenvalues("tie", [1, 0.5, 0.5, 0], [1, 1, 0, 0])])
    assert (chosen[0].case, chosen[-1].case) == ("tie", "plain 0")


def test_an_empty_misshapen_or_overflowing_series_is_left_out():
    series = {"none": [], "flat": [1, 2, 3], "huge": [[1e308, -1e308]], "points": [[0, 1]]}
    (chart,) = pictures(
        panel("a", Style.SCATTER, series=series), panel("b", Style.HEATMAP, series={"Z": [1]})
    )
    assert [[own.label for own in plot.series] for plot in chart.plots] == [["points"]]


def test_a_solve_that_fell_short_is_pictured_only_for_want_of_another_and_says_so():
    poor, good = eigenvalues("poor", [0.6, 0.4], [1, 0]), eigenvalues("good", [1, 0], [1, 0])
    solves = [solve("poor", status="inaccurate"), solve("good")]
    assert [plot.title for plot in pictures(poor, good, solves=solves)[0].plots] == ["good, scs"]
    (chart,) = pictures(poor, solves=solves, verdicts=[verdict("poor", verdict="undecided")])
    assert chart.plots[0].title == "poor, scs (inaccurate)"
    assert "inaccurate, verdict undecided" in chart.caption


def test_no_plot_is_spent_on_zeros():
    assert pictures(eigenvalues("zeros", [0, 0], [0, 0])) == []
    (chart,) = certified_gaps(read(results([verdict("a"), verdict("b", problem="lp", gap=0.0)])))
    assert [plot.title for plot in chart.plots] == ["pca, sdp"] and "zero: lp, sdp" in chart.caption


def test_verdicts_without_a_bound_are_counted_under_the_plot():
    (chart,) = certified_gaps(read(results([verdict("a"), verdict("b", verdict="undecided", gap=math.inf)])))
    assert "1 with no bound" in chart.plots[0].x.label


@pytest.mark.parametrize(("stretch", "is_equal"), [(1, True), (3, True), (1000, False)])
def test_a_circle_is_round_unless_the_columns_have_unlike_units(stretch, is_equal):
    points = [[stretch, 0], [0, 1], [-stretch, 0], [0, -1]]
    axes = drawn(plot_of("", panel("a", Style.SCATTER, series={"ring": points}).exhibit))
    across, up = np.diff(axes.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert math.isclose(across, up, rel_tol=0.01) is is_equal


@pytest.mark.parametrize("open_end", [math.inf, -math.inf])
def test_an_open_interval_ends_in_an_arrow_at_the_edge_and_a_closed_one_in_none(open_end):
    upright = brackets("", Axis(), Axis(), [1, 2], np.array([[1, 2], [1.5, open_end]]), ("found", "bound"))
    level = Plot("", Axis(), Axis(), [Series(Mark.SPANS, [1, 1.5], [1, 2], top=[2, open_end])])
    for plot, along in ((upright, 1), (level, 0)):
        (arrow,) = drawn(plot).texts
        assert (arrow.xycoords[along], arrow.xy[along]) == ("axes fraction", open_end > 0)
        assert (arrow.xyann[along], arrow.xyann[1 - along]) == (1.5, 2)


def test_a_point_of_a_solve_that_fell_short_is_ringed():
    run = read(results(solves=[solve("a"), solve("b", status="inaccurate", error=1e-3)]))
    (chart,) = (chart for chart in Contents(run).charts if chart.name == "accuracy-against-time")
    assert [list(own.y) for own in chart.plots[0].series if own.mark is Mark.RINGS] == [[1e-3]]


def test_only_an_instance_with_several_relaxations_has_a_ladder():
    (chart,) = ladders(read(results([*ladder("iris"), verdict("alone")])))
    (plot,) = chart.plots
    assert plot.y.names == ["iris"]
    assert [(series.label, series.x[0]) for series in plot.series[:2]] == [("spectral", 0.5), ("sdp", 0.01)]


@pytest.mark.parametrize(
    "values",
    [
        [1e-250, 1e250],
        [3e-7],
        [0.1, 0.1 + 5e-17],
        [31.0, 32.0],
        [10, 14],
        [1e-17, 1e308],
        [1e-17, 0.5],
        [0.0, 2.0, math.inf],
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")  # of ticks beyond the axis
def test_logarithmic_ticks_stand_where_their_labels_say(values):
    plot = Plot("", Axis(), Axis(log=True), [Series(Mark.POINTS, range(len(values)), values)])
    (axes,) = draw(Chart("", "", "", [plot])).axes
    low, high = axes.get_ylim()
    ticks = {tick.get_position()[1]: float(tick.get_text()) for tick in axes.get_yticklabels()}
    shown = [place for place in ticks if low <= place <= high]
    assert len(shown) >= 2 and all(
        0.999 * low <= value <= 1.001 * high for value in values if 0 < value < math.inf
    )
    assert [ticks[place] for place in shown] == pytest.approx(shown, rel=1e-9, abs=0)


def test_a_legend_names_each_series_that_shows_even_with_a_leading_underscore():
    series = [Series(Mark.POINTS, [1], [y], name) for name, y in (("_a", 1), ("none", math.nan), ("zero", 0))]
    (axes,) = draw(Chart("", "", "", [Plot("", Axis(), Axis(log=True), series)])).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_a"]


def awkward():
    """Long names, missing and infinite numbers, and every style of exhibit."""
    long = "a name that goes on " * 6
    verdicts = [*ladder(long), verdict("open", verdict="undecided", gap=math.inf, problem="other")]
    solves = [solve(long, f"{long}{index}", error=error) for index, error in enumerate((0.0, None, 1e200))]
    panels = [
        panel(
            "bars", Style.BARS, series={"a": [1, -2], "b": [0, math.nan]}, ticks=(long, "short"), x_label=long
        ),
        panel("cloud", Style.SCATTER, series={"points": [[0, 1], [2, -1]]}, arrows={"axis": np.eye(2) * 9}),
        panel("map", Style.HEATMAP, series={"Z": np.eye(40) - 0.2}, y_label=long),
        panel("zeros", series={"before": [0, 0], "after": [0, 0]}),
    ]
    return results(verdicts, solves, panels)


@pytest.mark.parametrize(
    "made", [awkward(), transition(repeats=3, sizes=(20, 80))], ids=["awkward", "two parameters"]
)
def test_nothing_is_drawn_outside_its_figure(made):
    with rc_context(STYLE):
        for chart in Contents(read(made)).charts:
            figure = draw(chart)
            inked = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
            assert min(inked.min) >= 0 and np.all(inked.max <= figure.get_size_inches()), chart.name


def test_many_long_settings_of_a_solver_stay_apart_in_a_legend():
    labels = [
        f"scs-accuracy=1e-06-max_iters=1000-alpha={number}-normalize=true-scale=0.1 (new)"
        for number in range(20)
    ]
    series = [Series(Mark.STEPS, [1, 2], [0, 1], label, look) for look, label in enumerate(labels)]
    plot = Plot("profile", Axis(), Axis(), series)
    with rc_context(STYLE):
        axes = draw(Chart("profile", "", "", [plot, plot])).axes[0]
    shown = ["".join(text.get_text().split()) for text in axes.get_legend().get_texts()]
    assert shown == [label.replace(" ", "") for label in labels]
    assert len({(line.get_color(), str(line._unscaled_dash_pattern)) for line in axes.lines}) == len(labels)
    assert axes.get_legend().get_window_extent().y0 >= 0


def test_accuracy_against_time_shows_solvers_on_the_same_instances():
    run = read(results(solves=[solve("a"), solve("a", "native"), solve("large", "native", seconds=9.0)]))
    (chart,) = (chart for chart in Contents(run).charts if chart.name == "accuracy-against-time")
    assert [list(own.x) for own in chart.plots[0].series if own.label] == [[0.1], [0.1]]
