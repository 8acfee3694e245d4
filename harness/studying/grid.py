"""A study's function with the values of its parameters: the grid that they span, and the calls on it."""

import inspect
import math
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Number
from os import PathLike, fspath
from typing import Any

import numpy as np

from harness.data.source import Source
from harness.errors import InputError, unknown
from harness.plugins.loading import place
from harness.suite.models import Model, require_model
from harness.suite.naming import token

Label = str | int | float
MOST_SPELLED_ITEMS = 8  # a longer list is labelled by its position in the sweep


@dataclass(frozen=True)
class ParameterGrid:
    """`axes` has each parameter's values by their labels, which stand for them in names and tables."""

    function: Callable[..., Any]
    axes: Mapping[str, Mapping[Label, Any]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def points(self) -> Iterator[dict[str, Label]]:
        return (dict(zip(self.axes, labels, strict=True)) for labels in product(*self.axes.values()))

    def corners(self) -> list[dict[str, Label]]:
        """Return the first point and the last."""
        return [{name: list(values)[end] for name, values in self.axes.items()} for end in (0, -1)]

    def model(self, source: Source) -> Model:
        """Call the function at the point that is the source's description."""
        arguments = {name: self.axes[name][label] for name, label in source.description.items()}
        try:
            returned = self.function(source.shared_rng(), **arguments)
        except Exception as error:
            raise InputError(f"{_last_line_of_users(error)}{type(error).__name__}: {error}") from error
        return require_model(returned, name_of(self.function))

    def call(self, source: Source) -> str:
        """Return the call as the user can repeat it."""
        arguments = "".join(f", {name}={label!r}" for name, label in source.description.items())
        return f"{name_of(self.function)}(np.random.default_rng([{source.seed}, {source.repeat}]){arguments})"


def name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return name if name.isidentifier() else "model"


def grid_of(function: Callable[..., Any], keys: Mapping[str, Any], ours: Sequence[str]) -> ParameterGrid:
    """Take the function's parameters from the `keys` of a study. The names `ours` are the study's own."""
    name, parameters = name_of(function), _parameters(function)
    named = {
        each.name: each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    for key, parameter in named.items():
        is_required = parameter.default is parameter.empty
        if key in ours and (is_required or key in keys):
            raise InputError(
                f"`{name}` has a parameter `{key}`, which is a key of `study` itself; rename it", key
            )
    first = next(iter(inspect.signature(function).parameters))
    for key in keys:
        if key == first:
            raise InputError(
                f"the first parameter of `{name}`, here `{key}`, gets the random generator; "
                f"write `def {name}(rng, ...)`, and choose the draws with `seed`",
                key,
            )
        if not (key in named or key in ours or takes_any):
            raise InputError(unknown("key", key, [*named, *ours]), key)
    for key, parameter in named.items():
        if parameter.default is parameter.empty and key not in keys:
            raise InputError(f"`{name}` needs `{key}`; give it a value, or a list to sweep", key)
    return ParameterGrid(function, {key: _axis(key, value) for key, value in keys.items() if key not in ours})


def _parameters(function: Any) -> list[inspect.Parameter]:
    """Return those after the random generator."""
    if not callable(function):
        raise InputError(
            f"a study takes a function that returns a cvxpy.Problem, not a value of type "
            f"{type(function).__name__}; for one problem, use `harness.check`"
        )
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
        name = name_of(function)
        raise InputError(f"`{name}` must take the random generator first, as in `def {name}(rng, n)`")
    return parameters[1:]


def _axis(name: str, given: Any) -> dict[Label, Any]:
    if isinstance(given, set | frozenset):
        raise InputError(f"`{name}` is a set, which has no order; give a list", name)
    if getattr(given, "ndim", None) == 1 and hasattr(given, "tolist"):  # NumPy's arrays and pandas' series
        given = given.tolist()
    values = list(given) if isinstance(given, list | tuple | range | Iterator) else [given]
    if not values:
        raise InputError(f"`{name}` is an empty list, so the study would have no instance", name)
    axis: dict[Label, Any] = {}
    for position, value in enumerate(values, start=1):
        label = _label(value)
        if label in axis and isinstance(value, Number | str):
            raise InputError(f"`{name}` lists {label!r} twice; for more draws, use `repeats`", name)
        axis[f"no{position}" if label is None or label in axis else label] = value
    return axis


def _label(value: Any) -> Label | None:
    """Return what a table can show of a value, if anything."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value  # type: ignore[no-any-return]
    if value is None or isinstance(value, Number | str):
        return str(value)
    if isinstance(value, PathLike):
        return token(fspath(value))
    if isinstance(value, list | tuple) and 0 < len(value) <= MOST_SPELLED_ITEMS:
        return token(list(value)) if all(isinstance(item, Number | str) for item in value) else None
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) and name.isidentifier() else None


def _last_line_of_users(error: Exception) -> str:
    """Return "file:line: " for the last line that the error passed in the file, or cell, of the function."""
    _, *frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"{place(own[-1].filename, own[-1].lineno)}: " if own else ""
