"""Rounding a solver's vector to simple fractions."""

from fractions import Fraction

import numpy as np

from harness.arithmetic.exact import from_text
from harness.forms.cones import Limits
from harness.forms.region import Region
from harness.proof.candidates.members import ScaledRegion, rational_witnesses
from harness.proof.floating import FloatBall


def test_noisy_fractions_are_recovered():
    rng = np.random.default_rng(0)
    truth = [Fraction(top, bottom) for bottom in range(1, 101) for top in (0, 1, -1, 7 * bottom - 1, -313)]
    raw = np.array(truth, float) + 1e-8 * rng.standard_normal(len(truth))
    free = np.zeros(len(raw), bool)
    scaled = ScaledRegion(Region(Limits.signs(free, free, FloatBall), ()), np.ones(len(raw)))
    found = [list(map(str, from_text(each["point"]).entries)) for each in rational_witnesses(scaled, raw)]
    assert list(map(str, truth)) in found
