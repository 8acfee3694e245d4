from decimal import Decimal

import numpy as np
import pytest

import harness
from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.errors import InputError
from harness.problems.duality.histogram.problem import Histogram, HistogramParameters
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind
from tests.problems.duality.helpers import NO_DATA, statuses
from tests.support import row_of, solve_case, verified


def log_likelihood(counts):
    exact = [Decimal(count) for count in counts if count]
    return sum(count * (count / sum(exact)).ln() for count in exact)


@pytest.mark.parametrize(
    "counts",
    [
        [3, 0, 5, 2],
        [7],
        [0, 0.1, 0],
        [0] * 300 + [9],
        [1e-12, 3e-12],
        [2e12, 1e12],
        [1e6, 1],
        list(range(60)),
    ],
)
def test_the_bracket_holds_the_likelihood_of_the_frequencies(counts, tmp_path):
    judged = solve_case("histogram", NO_DATA, solvers=("clarabel", "scs"), counts=counts)
    (verdict,) = judged.verdicts
    assert (verdict["verdict"], verdict["proof"]) == ("tight", "rigorous")
    assert verdict["lower"] <= log_likelihood(counts) <= verdict["upper"]
    assert statuses(judged) == {"solved"}
    assert row_of(judged, "clarabel", "dual")["multiplier"] == pytest.approx(sum(counts), rel=1e-3, abs=0)
    verified(judged, NO_DATA, tmp_path)


def test_a_check_gives_the_frequencies_themselves():
    checked = harness.check("histogram", counts=[1, 0, 871])
    assert checked.solves[["solver", "status"]].to_numpy().tolist() == [["formula", "solved"]]
    assert checked.solution["bins"]["p"].tolist() == [1 / 872, 0, 871 / 872]


def test_solvers_without_the_exponential_cone_are_skipped():
    judged = solve_case("histogram", NO_DATA, solvers=("highs", "osqp", "native"), counts=[1, 2])
    assert [row["status"] for row in judged.solves] == ["skipped"] * 6 + ["solved"]


@pytest.mark.parametrize("ball", [FloatBall, ArbBall])
def test_no_witness_crosses_the_optimum(ball):
    counts, rng = [3, 0, 5], np.random.default_rng(0)
    problem = Histogram(NO_DATA, HistogramParameters(counts=counts), ball)
    for _ in range(20):
        point = problem.evaluate(Kind.POINT, "dual", {"weights": 9 * rng.random(3)})
        bound = problem.evaluate(Kind.BOUND, "dual", {"multiplier": 20 * rng.random(1)})
        assert point.upper.item() < log_likelihood(counts) < bound.lower.item()
    for kind, witness in (
        (Kind.POINT, {"weights": np.array([3.0, -7.0, 5.0])}),
        (Kind.POINT, {"weights": np.array([0.0, 1.0, 5.0])}),
        (Kind.BOUND, {"multiplier": np.array([-8.0])}),
    ):
        with pytest.raises(UnprovedError):
            problem.evaluate(kind, "dual", witness)


@pytest.mark.parametrize(("counts", "message"), [([0, 0], "every count is 0"), ([1e300, 1], "rescale")])
def test_unusable_counts_are_refused(counts, message):
    with pytest.raises(InputError, match=message):
        solve_case("histogram", NO_DATA, counts=counts)


@pytest.mark.parametrize("counts", [[1e20, 3], [2e40, 2]])
def test_an_optimum_lost_in_rounding_is_not_zero(counts, tmp_path):
    judged = solve_case("histogram", NO_DATA, solvers=("clarabel",), counts=counts)
    assert judged.verdicts[0]["verdict"] == "undecided"
    verified(judged, NO_DATA, tmp_path)
