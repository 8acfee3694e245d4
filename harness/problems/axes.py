"""Principal axes, as PCA and its sparse variants report them."""

from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout


def principal_axes(gram: Array, basis: Array) -> tuple[Array, Array]:
    """Return the energies and the principal axes within an orthonormal basis, largest first."""
    energies, rotation = np.linalg.eigh(basis.T @ gram @ basis)
    return energies[::-1], basis @ rotation[:, ::-1]


def oriented(axes: Array) -> Array:
    """Make each column's largest entry positive, as scikit-learn does."""
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.asarray(axes * signs + 0.0)  # adding zero turns -0.0 into 0.0


def explained(data: Dataset, gram: Array, energies: Array, axes: Array) -> dict[str, Any]:
    """Return the axes by column name, with the variance that each explains."""
    import pandas as pd

    names = [f"PC{number}" for number in range(1, len(energies) + 1)]
    degrees = 1 if data.layout is Layout.GRAM else max(data.rows - 1, 1)
    return {
        "components": pd.DataFrame(oriented(axes).T, index=names, columns=list(data.column_names) or None),
        "explained_variance": pd.Series(energies / degrees, index=names),
        "explained_variance_ratio": pd.Series(energies / (gram.trace() or 1.0), index=names),
    }
