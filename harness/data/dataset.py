"""The data of one instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.arrays import Array, Arrays, Sparse, digest


class Layout(StrEnum):
    TABLE = "table"  # a row per observation
    GRAM = "gram"  # the symmetric matrix F itself
    GRAPH = "graph"  # a symmetric matrix of edge weights
    PROGRAM = "program"  # the constraint matrix of an LP or QP; the rest of it is in `extras`


@dataclass(frozen=True, eq=False)
class RowKeys:
    """How the source told its rows apart, so that results can be joined to it. No claim depends on this."""

    title: str = ""  # of the column that gave the row names
    values: Any = None  # where the names say less: a frame's index, or a file's levels of names as columns
    positions: Array | None = None  # in the source, from 0, if rows were dropped


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every claim is about (matrix - means) / scales, as stored, in exact arithmetic.

    `matrix` is finite float64, dense or CSR. `extras` holds numeric arrays only: `labels` (the user's),
    `planted` (a generator's or dataset's truth), and whatever else a generator and a problem agree on.
    `notes` say how a file was read, and `formulas` how a model was written; no claim depends on either.
    """

    matrix: Array | Sparse
    layout: Layout = Layout.TABLE
    means: Array | None = None
    scales: Array | None = None
    extras: Arrays = field(default_factory=dict)
    column_names: tuple[str, ...] = ()
    row_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    name: str = "the data"
    row_keys: RowKeys = RowKeys()
    formulas: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def cols(self) -> int:
        return int(self.matrix.shape[1])

    def stored(self) -> Array:
        """Return the matrix as a dense array, not preprocessed."""
        return self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()

    def dense(self) -> Array:
        """Return the preprocessed matrix, rounded to float64: for heuristics, never for proofs."""
        values = self.stored()
        if self.means is not None:
            values = values - self.means
        return values if self.scales is None else values / self.scales

    @cached_property
    def digest(self) -> str:
        return digest({"layout": np.array(self.layout.value), **self.arrays()})

    def header(self) -> dict[str, Any]:
        """Return everything but the numbers, ready for JSON."""
        names = ("layout", "column_names", "row_names", "notes", "name", *["formulas"] * bool(self.formulas))
        return {name: getattr(self, name) for name in names}

    def arrays(self) -> dict[str, Array]:
        """Return all the numbers as named plain arrays."""
        if isinstance(self.matrix, np.ndarray):
            arrays = {"matrix": self.matrix}
        else:
            parts = ("data", "indices", "indptr", "shape")
            arrays = {f"matrix.{part}": np.asarray(getattr(self.matrix, part)) for part in parts}
        for name, values in (("means", self.means), ("scales", self.scales)):
            if values is not None:
                arrays[name] = values
        return arrays | {f"extras.{name}": values for name, values in self.extras.items()}

    @classmethod
    def restore(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        """Undo `header` and `arrays`."""
        matrix: Array | Sparse = arrays.get("matrix")
        if matrix is None:
            from scipy.sparse import csr_array

            parts = tuple(arrays[f"matrix.{part}"] for part in ("data", "indices", "indptr"))
            if (parts[2][1:] < parts[2][:-1]).any():  # SciPy's check skips this if the last start is 0
                raise ValueError("the rows of the matrix are out of order")
            matrix = csr_array(parts, shape=tuple(arrays["matrix.shape"]))
            matrix.check_format(full_check=True)
        return cls(
            matrix,
            Layout(header["layout"]),
            arrays.get("means"),
            arrays.get("scales"),
            {name.removeprefix("extras."): arrays[name] for name in arrays if name.startswith("extras.")},
            tuple(header["column_names"]),
            tuple(header["row_names"]),
            tuple(header["notes"]),
            header["name"],
            formulas=header.get("formulas", {}),
        )
