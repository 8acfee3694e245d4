import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import pdist

from harness.data.clusters import balls, block_model, gaussian_mixture, moons, rings
from harness.errors import InputError


def rng():
    return np.random.default_rng(0)


def centres_of(generator, **keys):
    shifts = generator(rng(), separation=5, **keys).matrix - generator(rng(), separation=0, **keys).matrix
    return np.unique(shifts.round(12), axis=0)


@pytest.mark.parametrize("generator", [balls, gaussian_mixture])
@pytest.mark.parametrize(("cols", "clusters"), [(1, 2), (2, 3), (3, 4), (10, 4)])
def test_centres_are_pairwise_the_separation_apart(generator, cols, clusters):
    distances = pdist(centres_of(generator, rows=20, cols=cols, clusters=clusters))
    assert distances == approx([5] * (clusters * (clusters - 1) // 2))


def test_more_centres_than_a_simplex_has_are_at_least_the_separation_apart():
    centres = centres_of(balls, rows=20, cols=2, clusters=7)
    assert (len(centres), pdist(centres).min()) == (7, approx(5))


def test_balls_are_uniformly_filled():
    volumes = np.linalg.norm(balls(rng(), rows=4000, cols=3, separation=0).matrix, axis=1) ** 3
    assert np.sort(volumes) == approx(np.linspace(0, 1, 4000), abs=0.03)
    assert volumes.max() <= 1


def test_moons_and_rings_lie_on_their_circles():
    data = rings(rng(), rows=31, clusters=3, noise=0)
    assert np.linalg.norm(data.matrix, axis=1) == approx(2 * data.extras["planted"] + 1)
    assert list(np.bincount(data.extras["planted"])) == [11, 10, 10]
    data = moons(rng(), rows=20, noise=0)
    assert np.linalg.norm(data.matrix - np.outer(data.extras["planted"], (1, 0.5)), axis=1) == approx(1)


def test_a_block_model_has_its_two_densities():
    weights = block_model(rng(), rows=400, inside=0.3, between=0.05).stored()
    assert (weights == weights.T).all() and not weights.diagonal().any() and weights.max() == 1
    assert (weights[:200, :200].mean(), weights[:200, 200:].mean()) == approx((0.3, 0.05), rel=0.05)


def test_more_clusters_than_rows_are_refused():
    with pytest.raises(InputError, match="only 2 rows"):
        balls(rng(), rows=2, clusters=3)
