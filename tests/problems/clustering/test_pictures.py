import numpy as np
import pytest
from sklearn.decomposition import PCA

from harness.problems.clustering.pictures import clusters


def test_points_far_from_the_origin_are_drawn_at_their_principal_scores():
    points = 1e6 + np.random.default_rng(0).standard_normal((20, 4))
    (drawn,) = clusters("", points, np.zeros(20, dtype=int)).series.values()
    assert np.abs(drawn) == pytest.approx(np.abs(PCA(2, svd_solver="full").fit_transform(points)), abs=1e-6)
