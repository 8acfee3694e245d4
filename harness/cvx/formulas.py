"""A model as short text for a reader, in CVXPY's notation. No claim depends on it.

CVXPY's own `str` will not do: it drops parentheses, prints arrays whole, and numbers unnamed variables by
what ran before.
"""

import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from harness.cvx.compiler import Captured
from harness.cvx.leaves import data_of
from harness.cvx.orthogonal import TAG
from harness.data.dataset import Dataset

MOST_CONSTRAINTS = 20
MOST_NODES = 60  # of one formula
LONGEST_ARRAY = 48  # letters; a longer one is shown by its shape
MOST_ENTRIES = LONGEST_ARRAY // 3
RELATIONS = {"Equality": "==", "Inequality": "<="}
PRODUCTS = {"MulExpression": "@", "multiply": "*", "DivExpression": "/"}
BROADCASTS = ("Promote", "broadcast_to")
OF_A_LIST = ("hstack", "vstack", "concatenate", "indicator")
RENAMED = {"diag_vec": "diag", "diag_mat": "diag", "HuberPerspectiveAtom": "huber"}
COFACTORS = 2  # the place of R = cof R among the constraints of `rotation`, whose own formula says little
UNSHOWN_OPTIONS = ("constr_id", "max_denom")


class Binding(IntEnum):
    """How tightly a formula holds together, as in Python."""

    SUM = 1
    PRODUCT = 2
    SIGN = 3
    POWER = 4
    WHOLE = 5


def with_formulas(captured: Captured, problem: Any) -> Dataset:
    """Return a model's data, with its text."""
    return replace(captured.data, formulas=formulas(problem, captured.keys))


def formulas(problem: Any, keys: Mapping[int, str]) -> dict[str, list[str]]:
    """Return lines under the words that introduce them. `keys` are the variables' names, by their `id`."""
    writer = _Writer(keys)
    objective = writer.line(problem.objective.expr)
    every = problem.constraints
    constraints = [
        f"constraints[{at}]: {writer.line(one)}" for at, one in enumerate(every[:MOST_CONSTRAINTS])
    ]
    if len(every) > MOST_CONSTRAINTS:
        constraints.append(f"... and {len(every) - MOST_CONSTRAINTS:,} more")
    leaves: list[str] = []
    while len(leaves) < min(len(writer.leaves), MOST_CONSTRAINTS):  # bounds may bring in further ones
        leaves.append(writer.declaration(writer.leaves[len(leaves)]))
    if len(writer.leaves) > len(leaves):
        leaves.append("...")
    return {problem.objective.NAME: [objective], "subject to": constraints, "where": leaves}


class _Writer:
    """`leaves` are the variables and parameters that were shown."""

    def __init__(self, keys: Mapping[int, str]) -> None:
        self._keys, self._nodes_left = keys, 0
        self._names: dict[int, str] = {}
        self.leaves: list[Any] = []

    def line(self, node: Any) -> str:
        self._nodes_left = MOST_NODES
        group, place = getattr(node, TAG, (None, None))
        if group is not None and place == COFACTORS:
            matrix = self._text(group.matrix)
            return f"{matrix} == cofactors({matrix})"
        return self._text(node)

    def declaration(self, leaf: Any) -> str:
        name = self._names[leaf.id]
        if _kind(leaf) != "Variable":
            return f"{name} = {self._value(data_of(leaf))}"
        self._nodes_left = MOST_NODES
        attributes = [
            key if value is True else f"{key}={self._value(value)}"
            for key, value in leaf.attributes.items()
            if value is not None and value is not False
        ]
        return ", ".join([f"{name}: {_shape(leaf.shape)}", *attributes])

    def _text(self, node: Any, least: int = Binding.SUM) -> str:
        self._nodes_left -= 1
        if self._nodes_left < 0 or _kind(node) == "Problem":
            return "..."
        text, binding = self._formula(node)
        return text if binding >= least else f"({text})"

    def _formula(self, node: Any) -> tuple[str, Binding]:
        kind, args = _kind(node), node.args
        if kind == "Constant":
            text = self._value(data_of(node))
            return text, Binding.SIGN if text.startswith("-") else Binding.WHOLE
        if not args and hasattr(node, "attributes"):
            return self._name(node), Binding.WHOLE
        if kind in RELATIONS:
            left, right = map(_unbroadcast, args)
            # CVXPY stores x >= 0 as 0 <= x.
            if kind == "Inequality" and _kind(left) in ("Constant", "Parameter"):
                return f"{self._text(right)} >= {self._text(left)}", Binding.SUM
            return f"{self._text(left)} {RELATIONS[kind]} {self._text(right)}", Binding.SUM
        if kind == "PSD":
            sides = args[0].args if _kind(args[0]) == "AddExpression" else []
            if len(sides) == 2 and _kind(negated := _unbroadcast(sides[1])) == "NegExpression":
                return f"{self._text(sides[0])} >> {self._text(negated.args[0])}", Binding.SUM
            return f"{self._text(args[0])} >> 0", Binding.SUM
        if kind == "AddExpression":
            return self._sum(args), Binding.SUM
        if kind == "NegExpression":
            return f"-{self._text(args[0], Binding.SIGN)}", Binding.SIGN
        if kind in PRODUCTS:
            left, right = args if kind == "MulExpression" else map(_unbroadcast, args)
            if kind != "multiply" or left.is_scalar() or right.is_scalar():  # else * would mean @
                sides = self._text(left, Binding.PRODUCT), self._text(right, Binding.SIGN)
                return f" {PRODUCTS[kind]} ".join(sides), Binding.PRODUCT
        if kind in ("Power", "PowerApprox"):
            return f"{self._text(args[0], Binding.WHOLE)}**{self._text(node.p, Binding.SIGN)}", Binding.POWER
        if kind in ("index", "special_index"):
            key = node.get_data()[-1]
            keys = self._joined(key if isinstance(key, tuple) else [key])
            return f"{self._text(args[0], Binding.WHOLE)}[{keys}]", Binding.WHOLE
        if kind == "transpose" and node.axes is None:
            return f"{self._text(args[0], Binding.WHOLE)}.T", Binding.WHOLE
        if kind == "reshape" and max(node.ndim, args[0].ndim) < 2:  # CVXPY adds these by itself
            return self._text(args[0], Binding.WHOLE), Binding.WHOLE
        return self._call(node), Binding.WHOLE

    def _sum(self, terms: list[Any]) -> str:
        text = self._text(_unbroadcast(terms[0]))
        for count, term in enumerate(map(_unbroadcast, terms[1:]), 1):
            if self._nodes_left <= 0:
                return f"{text} + ... ({len(terms) - count:,} more)"
            if _kind(term) == "NegExpression":
                text += f" - {self._text(_unbroadcast(term.args[0]), Binding.PRODUCT)}"
            else:
                text += f" + {self._text(term)}"
        return text

    def _call(self, node: Any) -> str:
        kind, args = _kind(node), node.args
        atom: type = type(node)
        name = _function_name(atom)
        options = [
            f"{option.name}={text}"
            for option, value in zip(_options(atom, len(args)), node.get_data() or (), strict=False)
            if option.name not in UNSHOWN_OPTIONS and (text := self._value(value)) != repr(option.default)
        ]
        if kind == "quad_over_lin" and _kind(args[1]) == "Constant" and np.all(args[1].value == 1):
            name, args = "sum_squares", args[:1]
        elif name == "pnorm" and args[0].ndim == 1:
            name = "norm"
        elif name == "perspective":
            args, options = [node.f, args[0]], []
        elif name == "concatenate":
            options = [f"axis={node.axis}"]
        operands = f"[{self._joined(args)}]" if name in OF_A_LIST else self._joined(args)
        return f"{name}({', '.join([operands, *options])})"

    def _name(self, leaf: Any) -> str:
        if leaf.id not in self._names:
            name = re.sub(rf"(?<=^param){leaf.id}$|(?<=^var){leaf.id}$", f"_{len(self._names)}", leaf.name())
            self._names[leaf.id] = self._keys.get(leaf.id, name)
            self.leaves.append(leaf)
        return self._names[leaf.id]

    def _joined(self, values: Iterable[Any]) -> str:
        texts: list[str] = []
        for value in values:
            if texts and self._nodes_left <= 0:
                return ", ".join([*texts, "..."])
            texts.append(self._value(value))
        return ", ".join(texts)

    def _value(self, value: Any) -> str:
        """Write an operand, an option or an index. A number that is shown has all its digits."""
        if hasattr(value, "args"):
            return self._text(value)
        if value is Ellipsis:
            return "..."
        if isinstance(value, slice):
            ends = (value.start, value.stop) if value.step is None else (value.start, value.stop, value.step)
            return ":".join("" if end is None else str(end) for end in ends)
        if isinstance(value, list | tuple):
            if len(value) > MOST_ENTRIES:
                return f"<{len(value):,} entries>"
            inner = ", ".join(map(self._value, value))
            return f"[{inner}]" if isinstance(value, list) else f"({inner}{',' * (len(value) == 1)})"
        if shape := getattr(value, "shape", ()):
            is_small = isinstance(value, np.ndarray) and value.size <= MOST_ENTRIES
            if is_small and len(text := self._value(value.tolist())) <= LONGEST_ARRAY:
                return text
            return f"<{_shape(shape)}>"
        plain = value.item() if isinstance(value, np.ndarray | np.generic) else value
        return repr(plain) if isinstance(plain, str) else str(plain).removesuffix(".0")


def _kind(node: Any) -> str:
    return type(node).__name__


def _unbroadcast(operand: Any) -> Any:
    """Return an operand of an entrywise operation as it was written."""
    return operand.args[0] if _kind(operand) in BROADCASTS else operand


def _shape(shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        return f"vector of {shape[0]}" if shape else "scalar"
    return f"{' x '.join(map(str, shape))} {'matrix' if len(shape) == 2 else 'array'}"


@cache
def _function_name(kind: type) -> str:
    """Return "quad_form" for the class QuadForm. A constraint is called by the name of its class."""
    name = kind.__name__
    if name in RENAMED or name[0].islower() or ".constraints." in kind.__module__:
        return RENAMED.get(name, name)
    return re.sub("(?<=.)(?=[A-Z])", "_", name.removesuffix("Approx").removesuffix("Atom")).lower()


@cache
def _options(kind: type, operands: int) -> list[inspect.Parameter]:
    """Return the parameters that follow the operands, whose values are a node's `get_data`."""
    return list(inspect.signature(kind).parameters.values())[operands:]
