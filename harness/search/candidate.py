"""An instance written out in full, and the smaller or plainer ones next to it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.source import Source
from harness.suite.instance import Instance

MOST_INLINE_ENTRIES = 30_000  # at 25 characters each, what a suite of 1 MB can hold
LARGEST_ENTRIES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 20, 30, 50, 100, 300, 1000, 10_000, 10**6)


def plain_number(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclass(frozen=True, eq=False)
class Candidate:
    """A matrix and a problem's parameters. In a `symmetric` one, a row and its column go together."""

    matrix: Array
    parameters: Mapping[str, Any]
    symmetric: bool = False
    gram: bool = False
    labels: Array | None = None

    @classmethod
    def of(cls, data: Dataset, parameters: Mapping[str, Any]) -> Self:
        matrix = data.dense()
        symmetric = np.array_equal(matrix, matrix.T)
        return cls(matrix, parameters, symmetric, data.layout is Layout.GRAM, data.extras.get("labels"))

    def description(self) -> dict[str, Any]:
        """Return the `data` of a case."""
        rows = [list(map(plain_number, row)) for row in self.matrix.tolist()]
        labels = {} if self.labels is None else {"labels": self.labels.tolist()}
        return {"matrix": rows, **({"gram": True} if self.gram else {}), **labels}

    def written_into(self, instance: Instance) -> Instance:
        return replace(instance, source=Source(self.description()), parameters=self.parameters)

    def smaller(self, rng: np.random.Generator) -> Iterator[Self]:
        """Yield it with a count lowered, with rows or columns removed (many first), or with both."""
        axes = (0,) if self.symmetric else (1, 0)
        for axis in axes:
            length = self.matrix.shape[axis]
            order, removed = rng.permutation(length), length // 2
            while removed:
                for start in range(0, length, removed):
                    yield self._keeping(np.sort(np.delete(order, slice(start, start + removed))), axis)
                removed //= 2
        for lowered in self._lowered():
            yield lowered
            for axis in axes:
                length = self.matrix.shape[axis]
                for index in range(length if length > 1 else 0):
                    yield lowered._keeping(np.delete(np.arange(length), index), axis)

    def perturbed(self, rng: np.random.Generator) -> Self:
        """Return it with a random change that keeps each entry's sign, or a Gram matrix semidefinite."""
        strength = 10 ** rng.uniform(-1.5, -0.2)
        noise = strength * rng.standard_normal(self.matrix.shape)
        if self.gram:
            change = np.eye(len(noise)) + noise / np.sqrt(len(noise))
            return self._with(change @ self.matrix @ change.T)
        if self.symmetric or self.matrix.min() >= 0:
            return self._with(self.matrix * np.exp(noise))
        return self._with(self.matrix + noise * np.abs(self.matrix).mean())

    def rounded(self) -> Iterator[Self]:
        """Yield it in integers, the coarsest first; a table also with each column starting from 0."""
        shifted = [] if self.symmetric else [self.matrix - self.matrix.min(axis=0)]
        for largest in LARGEST_ENTRIES:
            for matrix in (*shifted, self.matrix):
                if matrix.any():
                    yield self._with(np.rint(matrix / np.abs(matrix).max() * largest))

    def plainer(self) -> Iterator[Self]:
        """Yield an integer matrix with all entries, or one, nearer to zero or rid of a minus sign."""
        size = np.abs(self.matrix).max()
        yield from (coarser for coarser in self.rounded() if np.abs(coarser.matrix).max() < size)
        if self.matrix.min() < 0:
            yield self._with(np.abs(self.matrix))
        for index in zip(*np.nonzero(np.triu(self.matrix) if self.symmetric else self.matrix), strict=True):
            entry = self.matrix[index]
            for value in dict.fromkeys((0.0, np.trunc(entry / 2), entry - np.sign(entry))):
                matrix = self.matrix.copy()
                matrix[index] = value
                yield self._with(matrix)

    def tidied(self) -> Iterator[Self]:
        """Yield a table with its rows sorted; first, if that removes minus signs, with columns from 0."""
        if not self.symmetric:
            ordered = self._keeping(np.lexsort(self.matrix.T[::-1]), 0)
            if self.matrix.min() < 0:
                yield ordered._with(ordered.matrix - ordered.matrix.min(axis=0))
            yield ordered

    def _lowered(self) -> Iterator[Self]:
        for name, value in self.parameters.items():
            if type(value) is int and value > 1:
                yield replace(self, parameters={**self.parameters, name: value - 1})

    def _keeping(self, kept: Array, axis: int) -> Self:
        matrix = self.matrix[np.ix_(kept, kept)] if self.symmetric else self.matrix.take(kept, axis)
        return replace(
            self, matrix=matrix, labels=self.labels if self.labels is None or axis else self.labels[kept]
        )

    def _with(self, matrix: Array) -> Self:
        return replace(self, matrix=np.triu(matrix) + np.triu(matrix, 1).T if self.symmetric else matrix)
