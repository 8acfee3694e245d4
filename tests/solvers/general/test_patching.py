import numpy as np
import pytest

from harness.solvers.general.patching import patched


def test_a_patched_point_is_less_negative_and_keeps_the_other_constraints():
    rng = np.random.default_rng(0)
    vector = rng.uniform(0.5, 2, 30)
    vector /= np.linalg.norm(vector)
    span = np.eye(3)[np.arange(30) % 3] * vector[:, None]
    span[0] += 1e-6 * np.array([0, 1, -1])
    basis = np.linalg.qr(span).Q
    point = basis @ basis.T
    candidates = list(patched(point, vector, 3))
    assert candidates
    for candidate in candidates:
        assert candidate.min() > 0.11 * point.min()
        assert candidate.trace() == pytest.approx(3, abs=1e-13)
        assert candidate @ vector == pytest.approx(vector, abs=1e-13)
        assert np.linalg.eigvalsh(candidate)[0] > -1e-14
        assert np.linalg.norm(candidate - point) < 1e-4
