import numpy as np
import pytest
from scipy.stats import kurtosis

from harness.data.mixtures import LOADINGS, MIXING, mixed_sources, sparse_spiked
from harness.errors import InputError


def test_sparse_spikes_have_the_stated_covariance_on_disjoint_supports():
    data = sparse_spiked(np.random.default_rng(0), rows=50_000, cols=8, support=3, spikes=2, strength=4)
    loadings = data.extras[LOADINGS]
    assert np.count_nonzero(loadings, axis=0).tolist() == [3, 3]
    assert np.count_nonzero(loadings, axis=1).max() == 1
    assert np.cov(data.matrix.T) == pytest.approx(np.eye(8) + 4 * loadings @ loadings.T, abs=0.06)


def test_the_default_support_fits_few_columns():
    assert np.count_nonzero(sparse_spiked(np.random.default_rng(0), rows=2, cols=3).extras[LOADINGS]) == 3


def test_supports_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="is 6, but there are only 5 columns"):
        sparse_spiked(np.random.default_rng(0), rows=2, cols=5, support=3, spikes=2)


@pytest.mark.parametrize(
    ("source", "expected"), [("laplace", [3, 3, 3]), ("uniform", [-1.2] * 3), ("mixed", [3, -1.2, 3])]
)
def test_unmixing_gives_white_sources_of_the_stated_kurtosis(source, expected):
    data = mixed_sources(np.random.default_rng(0), rows=200_000, cols=3, source=source)
    mixing = data.extras[MIXING]
    sources = np.linalg.solve(mixing, data.matrix.T)
    assert np.cov(sources) == pytest.approx(np.eye(3), abs=0.02)
    assert kurtosis(sources, axis=1) == pytest.approx(expected, rel=0.1)
    assert mixing.T @ mixing == pytest.approx(0.5 + 0.5 * np.eye(3))
