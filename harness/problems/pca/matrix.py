"""Products with the preprocessed matrix A, without forming it."""

from collections.abc import Iterator

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset

BLOCK_ENTRIES = 2**18


def row_blocks(data: Dataset, entries: int = BLOCK_ENTRIES) -> Iterator[tuple[slice, Array]]:
    """Yield dense, preprocessed rows a few at a time."""
    step = max(1, entries // data.cols)
    for start in range(0, data.rows, step):
        rows = slice(start, start + step)
        yield rows, Dataset(data.matrix[rows], means=data.means, scales=data.scales).dense()


def upright_blocks(data: Dataset, entries: int) -> Iterator[Array]:
    """Yield the rows of A, or of A' if A is wide, dense and about so many entries at a time."""
    if data.rows >= data.cols:
        yield from (rows for _, rows in row_blocks(data, entries))
        return
    step = max(1, entries // data.rows)
    matrix = data.matrix if isinstance(data.matrix, np.ndarray) else data.matrix.tocsc()
    for start in range(0, data.cols, step):
        columns = slice(start, start + step)
        means, scales = (None if values is None else values[columns] for values in (data.means, data.scales))
        yield Dataset(matrix[:, columns], means=means, scales=scales).dense().T


def _cancels(data: Dataset) -> bool:
    """Dense data may lie far from the origin, so it is centred before any product."""
    return data.means is not None and isinstance(data.matrix, np.ndarray)


def times(data: Dataset, block: Array) -> Array:
    """Return A B."""
    if _cancels(data):
        return np.concatenate([rows @ block for _, rows in row_blocks(data)])
    scaled = block if data.scales is None else (block.T / data.scales).T
    product: Array = data.matrix @ scaled
    return product if data.means is None else product - data.means @ scaled


def transposed_times(data: Dataset, block: Array) -> Array:
    """Return A'B."""
    if _cancels(data):
        return np.asarray(sum(rows.T @ block[where] for where, rows in row_blocks(data)))
    product: Array = data.matrix.T @ block
    if data.means is not None:
        product = product - np.multiply.outer(data.means, block.sum(axis=0))
    return product if data.scales is None else (product.T / data.scales).T
