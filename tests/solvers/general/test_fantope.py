import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import FixedVector
from harness.solvers.general.fantope import FantopeProjection, capped_simplex
from harness.solvers.general.scaled import Scaled
from tests.solvers.general.forms import exact


@given(st.lists(st.floats(-5, 5) | st.sampled_from([0.0, 0.1, 1.1, 3.0]), min_size=1, max_size=12), st.data())
def test_the_capped_simplex_agrees_with_root_finding(values, data):
    values, total = np.sort(values), data.draw(st.integers(1, len(values)))
    shift = brentq(lambda t: (values - t).clip(0, 1).sum() - total, -7, 6, xtol=1e-14)
    assert capped_simplex(values, total) == pytest.approx((values - shift).clip(0, 1), abs=1e-12)


def test_tracked_projections_follow_exact_ones_with_few_decompositions(monkeypatch):
    rng = np.random.default_rng(0)
    start, drift = (matrix + matrix.T for matrix in rng.standard_normal((2, 80, 80)) / 10)
    scaled = Scaled(Semidefinite(exact(start), 3, (FixedVector(exact(np.ones(80))),)))
    matrices = [start + 0.002 * step * drift for step in range(30)]
    expected = [FantopeProjection(scaled).project(matrix, 0.0) for matrix in matrices]
    calls, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    fantope = FantopeProjection(scaled)
    for matrix, projection in zip(matrices, expected, strict=True):
        assert np.linalg.norm(fantope.project(matrix, 1e-5) - projection) < 3e-5
    assert len(calls) <= 3
