"""The search for witnesses, on input from which there is none to find."""

import numpy as np
import pytest

from harness.arithmetic.exact import ExactBall, as_text
from harness.arithmetic.sparse import SparseBall
from harness.forms.region import Region
from harness.proof.candidates.members import ScaledRegion, rational_witnesses
from harness.proof.candidates.planning import exact_combinations
from harness.proof.correction import Plan
from harness.proof.floating import FloatBall
from tests.proof.test_conic import program


def test_a_plan_with_no_source_has_no_exact_weights():
    stages, scales, nobody = np.array([0, -1]), np.ones(2), np.zeros(0, int)
    plan = Plan(stages, scales, stages, scales, np.array([1]), nobody, as_text([]))
    assert exact_combinations(SparseBall.exact(np.eye(2), ExactBall), plan) is None


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_vector_that_overflows_in_its_units_is_rounded_without_them():
    scaled = ScaledRegion(Region.primal(program(FloatBall, [1])), np.array([2.0**-1000]))
    found = {bytes(each["point"]) for each in rational_witnesses(scaled, np.array([2.0**100]))}
    assert found == {str(2**100).encode()}
