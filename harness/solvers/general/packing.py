"""Symmetric matrices as vectors of their upper triangles."""

import numpy as np

from harness.arrays import Array


class Packing:
    """Entries are stored unscaled; `counts` says how often each occurs in the matrix."""

    def __init__(self, order: int) -> None:
        rows, columns = np.triu_indices(order)
        self.size = len(rows)
        self.flat = rows * order + columns
        self.counts = np.where(rows == columns, 1.0, 2.0)
        self.position = np.empty((order, order), dtype=np.intp)
        self.position[rows, columns] = self.position[columns, rows] = np.arange(self.size)

    def pack(self, matrix: Array, out: Array | None = None) -> Array:
        return matrix.take(self.flat, out=out, mode="clip")  # `clip` skips a buffer and the bounds checks

    def unpack(self, packed: Array) -> Array:
        return packed.take(self.position, mode="clip")
