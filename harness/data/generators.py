"""Random matrices with a row per observation."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from harness.arrays import Array, Sparse
from harness.errors import InputError

Fraction = Annotated[float, Field(ge=0, le=1)]


def gaussian(rng: np.random.Generator, *, rows: PositiveInt, cols: PositiveInt) -> Array:
    """Independent standard normal entries."""
    return rng.standard_normal((rows, cols))


def low_rank(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    rank: NonNegativeInt,
    noise: NonNegativeFloat = 0.0,
) -> Array:
    """L R + noise E, with standard normal L (rows x rank), R (rank x cols) and E."""
    _require_at_most("rank", rank, min(rows, cols), rows, cols)
    matrix = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, cols))
    matrix += rng.normal(scale=noise, size=(rows, cols))
    return matrix


def spiked(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    spikes: PositiveInt = 1,
    strength: NonNegativeFloat = 5.0,
) -> Array:
    """Normal rows with covariance I + strength V V', for `spikes` random orthonormal directions V."""
    _require_at_most("spikes", spikes, cols, rows, cols)
    directions = orthonormal(rng, cols, spikes)
    matrix = rng.standard_normal((rows, cols))
    matrix += rng.normal(scale=np.sqrt(strength), size=(rows, spikes)) @ directions.T
    return matrix


def spectrum(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    singular_values: list[NonNegativeFloat] | None = None,
    decay: Fraction | None = None,
    rank: NonNegativeInt | None = None,
    tie_at: PositiveInt | None = None,
    tie_count: Annotated[int, Field(ge=2)] = 2,
    tie_gap: Fraction = 0.0,
    rotate: bool = True,
) -> Array:
    """Prescribed singular values: the given ones and then zeros, or 1, decay, decay^2, ...

    From number `tie_at` (counted from 1) on, `tie_count` values are equal, or each is 1 - `tie_gap` times
    the one before. Those after number `rank` are zero. Unless `rotate`, the matrix is diagonal, so that ties
    are exact.
    """
    size = min(rows, cols)
    if singular_values is not None and decay is None:
        _require_at_most("singular_values", len(singular_values), size, rows, cols)
        values = np.pad(np.sort(singular_values)[::-1], (0, size - len(singular_values)))
    elif decay is not None and singular_values is None:
        values = np.float64(decay) ** np.arange(size)
    else:
        raise InputError("`spectrum` needs either `singular_values` or `decay`", key="generator")
    if tie_at is not None:
        _require_at_most("tie_at", tie_at + tie_count - 1, size, rows, cols)
        first = tie_at - 1
        values[first : first + tie_count] = values[first] * (1 - tie_gap) ** np.arange(tie_count)
    if rank is not None:
        _require_at_most("rank", rank, size, rows, cols)
        values[rank:] = 0
    if rotate:
        return _rotated(rng, rows, cols, values)
    matrix = np.zeros((rows, cols))
    matrix[np.diag_indices(size)] = values
    return matrix


def ill_conditioned(
    rng: np.random.Generator,
    *,
    rows: PositiveInt,
    cols: PositiveInt,
    condition: Annotated[float, Field(ge=1)] = 1e8,
) -> Array:
    """Singular values that fall geometrically from 1 to 1 / condition."""
    return _rotated(rng, rows, cols, np.geomspace(1, 1 / condition, min(rows, cols)))


def sparse(
    rng: np.random.Generator, *, rows: PositiveInt, cols: PositiveInt, density: Fraction = 0.01
) -> Sparse:
    """Standard normal entries in a share `density` of the places, stored as a sparse matrix."""
    from scipy.sparse import random_array

    return random_array(
        (rows, cols), density=density, format="csr", rng=rng, data_sampler=rng.standard_normal
    )


def orthonormal(rng: np.random.Generator, rows: int, cols: int) -> Array:
    """Return orthonormal columns, uniformly distributed: Q of a Gaussian's QR, with diag(R) positive."""
    basis, triangle = np.linalg.qr(rng.standard_normal((rows, cols)))
    basis *= np.copysign(1.0, np.diag(triangle))
    return basis


def _rotated(rng: np.random.Generator, rows: int, cols: int, values: Array) -> Array:
    matrix: Array = (orthonormal(rng, rows, len(values)) * values) @ orthonormal(rng, cols, len(values)).T
    return matrix


def _require_at_most(key: str, needed: int, most: int, rows: int, cols: int) -> None:
    if needed > most:
        raise InputError(f"`{key}` needs {needed} directions, but a {rows} x {cols} matrix has {most}", key)
