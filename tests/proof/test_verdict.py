import math

import pytest

from harness.proof.bracket import Tolerance
from harness.proof.evidence import Evidence, Role, Route
from harness.proof.tree import Kind, Sense, Verdict
from harness.proof.verdict import Finding, Pool, rule

WEAK, STRONG = (Route(name, Role.RELAXATION, relaxation=name) for name in ("weak", "strong"))
EXACT = Route("enumeration", Role.EXACT)
CHECK = Route("svd", Role.EXACT, cross_check=True)


@pytest.fixture(params=list(Sense))
def ruling(request):
    """Rule on findings that are written for a maximisation, in both senses."""
    sense = request.param

    def make(*entries, relaxation="weak", rigorous=True, absolute=0.0):
        findings = [
            Finding(
                Evidence(kind, sense * value, sense * value, rigorous, {}),
                route,
                route.name,
                route.cross_check,
            )
            for kind, value, route in entries
        ]
        return rule(Pool(findings, sense), relaxation, Tolerance(1e-6, absolute))

    return make


def test_a_narrow_bracket_is_tight(ruling):
    found = ruling((Kind.POINT, 1.0, WEAK), (Kind.BOUND, 1 + 1e-7, WEAK), (Kind.BOUND, 2.0, WEAK))
    assert found.verdict is Verdict.TIGHT and found.proof == "rigorous"
    assert found.gap == pytest.approx(1e-7) and found.lower < found.upper


def test_small_numbers_get_no_floor(ruling):
    assert ruling((Kind.POINT, 1e-280, WEAK), (Kind.BOUND, 2e-280, WEAK)).verdict is Verdict.UNDECIDED
    assert ruling((Kind.POINT, 0.0, WEAK), (Kind.BOUND, 1e-200, WEAK)).verdict is Verdict.UNDECIDED
    assert ruling((Kind.POINT, 0.0, WEAK), (Kind.BOUND, 0.0, WEAK)).verdict is Verdict.TIGHT


def test_a_blurred_bound_does_not_close_a_bracket_at_zero():
    point, bound = Evidence(Kind.POINT, 0.0, 0.0, True, {}), Evidence(Kind.BOUND, -1e9, 1e9, True, {})
    pool = Pool([Finding(found, WEAK, "") for found in (point, bound)], Sense.MAXIMIZE)
    assert rule(pool, "weak", Tolerance(1e-6)).gap == 1


def test_a_wide_bracket_is_no_gap(ruling):
    found = ruling((Kind.POINT, 1.0, WEAK), (Kind.RELAXED, 2.0, WEAK), (Kind.BOUND, 2.0, WEAK))
    assert found.verdict is Verdict.UNDECIDED and found.gap_at_least is None


def test_enumeration_without_a_relaxed_point_is_no_gap(ruling):
    found = ruling((Kind.POINT, 1.0, EXACT), (Kind.EXHAUSTIVE, 1.0, EXACT), (Kind.BOUND, 2.0, WEAK))
    assert found.verdict is Verdict.UNDECIDED


@pytest.mark.parametrize("hard", [(Kind.EXHAUSTIVE, 1.0, EXACT), (Kind.BOUND, 1.0, STRONG)])
def test_a_relaxed_point_past_a_stronger_bound_is_a_gap(ruling, hard):
    found = ruling((Kind.POINT, 1.0, WEAK), (Kind.RELAXED, 1.6, WEAK), (Kind.BOUND, 2.0, WEAK), hard)
    assert found.verdict is Verdict.GAP
    assert found.gap_at_least == pytest.approx(0.375) and found.gap == pytest.approx(0.5)


def test_a_bound_of_another_relaxation_does_not_make_this_one_tight(ruling):
    assert ruling((Kind.POINT, 1.0, WEAK), (Kind.BOUND, 1.0, STRONG)).gap == math.inf


def test_a_cross_check_never_supplies_an_end(ruling):
    found = ruling((Kind.POINT, 0.5, WEAK), (Kind.POINT, 1.0, CHECK), (Kind.BOUND, 1.0, WEAK))
    assert found.verdict is Verdict.UNDECIDED


@pytest.mark.parametrize(
    "clash",
    [
        (Kind.POINT, 1.001, CHECK),
        (Kind.EXHAUSTIVE, 0.999, CHECK),
        (Kind.RELAXED, 1.001, WEAK),
        (Kind.INFEASIBLE, 0.0, WEAK),
        (Kind.UNBOUNDED, 0.0, WEAK),
    ],
)
def test_evidence_that_misses_the_bracket_is_a_contradiction(ruling, clash):
    found = ruling((Kind.POINT, 1.0, WEAK), (Kind.BOUND, 1.0, WEAK), clash)
    assert found.verdict is Verdict.CONTRADICTION and found.message


def test_numerical_evidence_makes_no_rigorous_verdict(ruling):
    assert ruling((Kind.POINT, 1.0, WEAK), (Kind.BOUND, 1.0, WEAK), rigorous=False).proof == "numerical"
