"""The values of a model's nodes, with all their entries numbered in one sequence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.cvx.affine import Affine, Complex

LARGE = 20_000  # entries; a node with more is evaluated by itself, and may be sparse


class Places(dict[int, Array]):
    """The numbers of each node's entries, in its shape, by its `id`. A large node gets them on demand."""

    def __init__(self) -> None:
        self.large: dict[int, tuple[int, Complex]] = {}  # the first number and the value

    def __missing__(self, identity: int) -> Array:
        start, value = self.large[identity]
        return self.setdefault(identity, value.real.places + (start - 1))


class NodeValues:
    """The number 0 stands for a zero."""

    def __init__(self) -> None:
        self._vectors, self._starts = [Complex(Affine.zeros((1,)))], [0, 1]
        self.places = Places()

    def add(self, nodes: Sequence[Any], value: Complex) -> None:
        """Take the values of nodes of one shape, one after another."""
        start, size = self._starts[-1], value.real.size
        if len(nodes) == 1 and size > LARGE:
            self.places.large[id(nodes[0])] = start, value.reshape(*nodes[0].shape)
        else:
            numbers = np.arange(start, start + size).reshape(len(nodes), *nodes[0].shape)
            self.places.update(zip(map(id, nodes), numbers, strict=True))
        self._vectors.append(value.reshape(size))
        self._starts.append(start + size)

    def value(self, node: Any) -> Complex:
        if id(node) in self.places.large:
            return self.places.large[id(node)][1]
        return self.taken(np.asarray(self.places[id(node)]))

    def stacked(self, nodes: Sequence[Any]) -> Complex:
        """Return the values of nodes of one shape along a first axis."""
        return self.taken(np.array([self.places[id(node)] for node in nodes]))

    def taken(self, places: Array) -> Complex:
        numbers = places.ravel()
        if not len(numbers):
            return Complex(Affine.zeros(places.shape))
        first, last = np.searchsorted(self._starts, [numbers.min(), numbers.max()], side="right") - 1
        if first == last:
            return self._part(first, numbers).reshape(*places.shape)
        homes = np.searchsorted(self._starts, numbers, side="right") - 1
        order = homes.argsort(kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)
        parts = tuple(self._part(homes[run[0]], numbers[run]) for run in runs)
        sources = np.empty(len(order), np.intp)
        sources[order] = np.arange(1, len(order) + 1)
        return Complex.jointly(lambda each: Affine.chain(each).taken(sources.reshape(places.shape)), parts)

    def _part(self, home: int, numbers: Array) -> Complex:
        vector, own = self._vectors[home], numbers - (self._starts[home] - 1)
        if len(own) == vector.real.size and (np.diff(own) == 1).all():
            return vector
        return vector.map(lambda part: part.taken(own))
