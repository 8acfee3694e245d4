"""Random data with planted components: sparse spikes, and mixtures of independent sources."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from harness.data.dataset import Dataset
from harness.data.generators import orthonormal
from harness.errors import InputError

LOADINGS = "columns.loadings"  # in `extras`: a row per column of the data, and a column per spike
MIXING = "columns.mixing"  # likewise, with a column per source


def sparse_spiked(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    support: PositiveInt | None = None,
    spikes: PositiveInt = 1,
    strength: NonNegativeFloat = 5.0,
) -> Dataset:
    """Normal rows with covariance I + strength V V', for `spikes` sparse directions V on disjoint columns.

    Each has `support` entries of equal size and random sign: by default 5, or as many as fit.
    """
    support = support or max(1, min(5, cols // spikes))
    if support * spikes > cols:
        message = f"`spikes` times `support` is {support * spikes}, but there are only {cols} columns"
        raise InputError(message, "support" if spikes <= cols else "spikes")
    places = rng.permutation(cols)[: support * spikes].reshape(support, spikes)
    loadings = np.zeros((cols, spikes))
    loadings[places, np.arange(spikes)] = rng.choice([-1.0, 1.0], places.shape) / np.sqrt(support)
    matrix = rng.standard_normal((rows, cols))
    matrix += rng.normal(scale=np.sqrt(strength), size=(rows, spikes)) @ loadings.T
    return Dataset(matrix, extras={LOADINGS: loadings})


def mixed_sources(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    source: Literal["laplace", "uniform", "mixed"] = "laplace",
    coherence: Annotated[float, Field(ge=0, lt=1)] = 0.5,
) -> Dataset:
    """Independent sources of variance 1, times a mixing matrix of unit columns at the cosine `coherence`.

    `laplace` is heavy-tailed (excess kurtosis 3), `uniform` light-tailed (-1.2), and `mixed` alternates.
    """
    heavy = np.arange(cols) % 2 == 0 if source == "mixed" else np.full(cols, source == "laplace")
    sources = np.empty((rows, cols))
    sources[:, heavy] = rng.laplace(scale=np.sqrt(0.5), size=(rows, heavy.sum()))
    sources[:, ~heavy] = rng.uniform(-np.sqrt(3), np.sqrt(3), size=(rows, cols - heavy.sum()))
    cosines = np.where(np.eye(cols), 1.0, coherence)
    mixing = orthonormal(rng, cols, cols) @ np.linalg.cholesky(cosines).T
    return Dataset(sources @ mixing.T, extras={MIXING: mixing})
