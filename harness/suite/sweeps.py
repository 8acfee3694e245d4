"""Lists that stand where one value belongs, and the grids they span."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from harness.suite.document import Place


@dataclass(frozen=True)
class Grid:
    """The values that each key takes. Its size is known before any point is made."""

    axes: Mapping[str, Sequence[Any]]

    @classmethod
    def spanned(cls, values: Mapping[str, Any], types: Mapping[str, Any], place: Place) -> Self:
        """Sweep each key whose lists nest deeper than its type allows. Keys without a type stay whole."""
        axes = {}
        for key, value in values.items():
            swept = key in types and _nesting(value) > list_depth(types[key])
            if swept and not value:
                raise (place / key).error(f"{key} is an empty list, so the case would have no instance", key)
            axes[key] = value if swept else [value]
        return cls(axes)

    @property
    def size(self) -> int:
        return math.prod(len(values) for values in self.axes.values())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.axes, point, strict=True)) for point in product(*self.axes.values()))


def list_depth(annotation: Any) -> float:
    """Return how deeply lists may nest in one value of this type."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return list_depth(arguments[0])
    if origin in (Union, UnionType):
        return max(map(list_depth, arguments))
    if origin in (list, tuple, set, frozenset, Sequence):
        return 1 + max(map(list_depth, arguments), default=math.inf)
    return math.inf if origin in (Any, object) else 0


def _nesting(value: Any) -> int:
    return 1 + max(map(_nesting, value), default=0) if isinstance(value, list) else 0
