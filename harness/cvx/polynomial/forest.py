"""The values of a model's expression trees, found level by level, with like nodes in one batch.

A model that was built in a loop has thousands of small nodes, and one call of NumPy costs more than a small
node's arithmetic. So the entries of all values are numbered in one sequence. A node that only moves entries
just gets their numbers, and like nodes of one level are stacked along a new first axis and evaluated as one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from harness.arrays import Array
from harness.cvx import constants, leaves, linear
from harness.cvx.affine import ONE, Affine, Complex
from harness.cvx.compiler import NORMS, SCOPES, Walk, excerpt
from harness.cvx.draft import ConeBlock, ConeKind, Draft
from harness.cvx.polynomial.atoms import RULES
from harness.cvx.polynomial.draft import NotPolynomialError, PolynomialDraft
from harness.cvx.polynomial.values import LARGE, NodeValues
from harness.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

POWERS, LOGIC = {"Power", "PowerApprox"}, {"And", "Not", "Or", "Xor"}
ARITHMETIC = {"DivExpression", "NegExpression", "conj", "imag", "multiply", "real"}
ENTRYWISE = {*POWERS, *LOGIC, *ARITHMETIC, "abs", "maximum", "minimum"}
REDUCTIONS = {"Sum", "Prod", "quad_over_lin", "max", "min", *NORMS}
STACKED = {"MulExpression", "QuadForm", "Trace"}  # their rules take stacks of matrices


_shape = attrgetter("shape")


def _rearranged(node: Any, places: list[Array]) -> Array:
    return np.asarray(node.numeric(places), np.intp).reshape(node.shape)


def _broadcast(node: Any, places: list[Array]) -> Array:
    return places[0] + np.zeros(node.shape, np.intp)


MOVES: dict[str, Callable[[Any, list[Array]], Any]] = {
    **dict.fromkeys(linear.REARRANGEMENTS.split(), _rearranged),
    **dict.fromkeys(("Promote", "broadcast_to"), _broadcast),
    **{f"{name}_wrap": lambda node, places: places[0] for name in linear.WRAPS.split()},
    "index": lambda node, places: places[0][node.get_data()[1]],
    "transpose": lambda node, places: places[0].transpose(node.axes),
}


class NodeError(Exception):
    """A fault of one node, whose place in the model is yet to be added."""

    def __init__(self, node: Any, fault: InputError) -> None:
        super().__init__(node, fault)
        self.node, self.fault = node, fault


def levels(roots: Sequence[Any]) -> list[list[Any]]:
    """Return the nodes by their greatest depth, so that each one's operands are in later levels."""
    found, level = [], {id(root): root for root in roots}
    while level:
        found.append(level)
        parents = [node for node in level.values() if type(node).__name__ not in SCOPES]
        level = {id(each): each for node in parents for each in node.args}
    seen: set[int] = set()
    deepest = []
    for level in reversed(found):
        deepest.append([node for identity, node in level.items() if identity not in seen])
        seen.update(level)
    return deepest[::-1]


def at_once(
    action: Callable[[Sequence[Item]], Value],
    items: Sequence[Item],
    blame: Callable[[Item, InputError], Exception],
) -> Value:
    """Act on all items together. If that fails, blame the first that fails by itself, or else the first."""
    try:
        return action(items)
    except InputError as error:
        fault = error
    while len(items) > 1:
        half = len(items) // 2
        for part in (items[:half], items[half:]):
            try:
                action(part)
            except InputError as error:
                items, fault = part, error
                break
        else:
            break
    raise blame(items[0], fault)


class Forest:
    """Evaluates trees into `values`. `variables` has each of CVXPY's variables and its value, by its `id`."""

    def __init__(self, draft: PolynomialDraft, roots: Sequence[Any]) -> None:
        from cvxpy import Constant, Parameter, Variable

        self.draft, self.values = draft, NodeValues()
        self.variables: dict[int, tuple[Any, Complex]] = {}
        kinds = [_grouped(level, type) for level in reversed(levels(roots))]
        self.nodes: dict[type, list[Any]] = defaultdict(list)
        for kind, nodes in (item for level in kinds for item in level.items()):
            self.nodes[kind] += nodes
        for kind, nodes in self.nodes.items():
            if not issubclass(kind, Variable | Constant | Parameter):
                _require_atom(kind, nodes[0])
        self._add_variables(self._of_kind(Variable))
        for nodes in _grouped(self._of_kind(Constant | Parameter), _constant_key).values():
            at_once(self._add_constants, nodes, NodeError)
        for level in kinds:
            for kind, nodes in level.items():
                if not issubclass(kind, Variable | Constant | Parameter):
                    self._add_atoms(kind.__name__, nodes)

    def _of_kind(self, wanted: Any) -> list[Any]:
        return [node for kind, nodes in self.nodes.items() if issubclass(kind, wanted) for node in nodes]

    def _add_variables(self, nodes: list[Any]) -> None:
        """The columns come in the order in which the user made the variables."""
        walk = Walk(self.draft, self.variables)
        for leaf in sorted(nodes, key=lambda leaf: leaf.id):
            try:
                _require_constant_bounds(leaf)
                walk.value(leaf)
            except InputError as error:
                raise NodeError(leaf, error) from None
        limits = [step for step in self.draft.steps if isinstance(step, ConeBlock) and step.owners is None]
        if rows := [each.entries for each in limits if each.cone is ConeKind.NONNEGATIVE]:
            self.draft.learn_signs(Affine.chain(rows))
        for like in _grouped(nodes, _shape).values():
            values = tuple(self.variables[leaf.id][1] for leaf in like)
            self.values.add(like, Complex.jointly(Affine.chain, values))

    def _add_constants(self, nodes: Sequence[Any]) -> None:
        if len(nodes) == 1:
            self.values.add(nodes, Walk(self.draft, {}).value(nodes[0]))
        else:
            data = np.array([node.value for node in nodes])
            self.values.add(nodes, leaves.constant(data, data.shape))

    def _add_atoms(self, name: str, nodes: list[Any]) -> None:
        if name in MOVES:
            nodes = self._moved(MOVES[name], nodes)
        for like in _grouped(nodes, _KEYS.get(name, id)).values():
            at_once(
                lambda batch: self._add_batch(name, batch),
                like,
                lambda node, error: NodeError(node, type(error)(f"in {excerpt(node)}, {error}")),
            )

    def _moved(self, move: Callable[[Any, list[Array]], Any], nodes: list[Any]) -> list[Any]:
        """Number the entries of nodes that only move them. Return those that are too large for that."""
        places, large = self.values.places, []
        for node in nodes:
            if math.prod(node.shape) > LARGE:
                large.append(node)
            else:
                places[id(node)] = move(node, [places[id(each)] for each in node.args])
        return large

    def _add_batch(self, name: str, nodes: Sequence[Any]) -> None:
        self.draft.atoms, first = nodes, nodes[0]
        if 0 in first.shape:
            self.values.add(nodes, Complex(Affine.zeros((0,))))
        elif name == "AddExpression" and math.prod(first.shape) <= LARGE:
            self.values.add(nodes, self._sums(nodes))
        elif len(nodes) == 1:
            self.values.add(nodes, self._single(name, first))
        elif (values := self._operands(name, nodes)) is not None:
            self.values.add(nodes, RULES[name](self.draft, *_with_first_axis(name, first, values)))
        else:
            for node in nodes:
                self._add_batch(name, [node])

    def _operands(self, name: str, nodes: Sequence[Any]) -> list[Complex] | None:
        """Return the stacked operands, unless the nodes must be evaluated one by one."""
        if not all(0 < each.size <= LARGE for each in nodes[0].args):
            return None
        values = [self.values.stacked([node.args[k] for node in nodes]) for k in range(len(nodes[0].args))]
        return values if _is_regular(name, values) else None

    def _sums(self, nodes: Sequence[Any]) -> Complex:
        shape, places = nodes[0].shape, [self.values.places[id(each)] for node in nodes for each in node.args]
        terms = np.array([each if each.shape == shape else np.broadcast_to(each, shape) for each in places])
        size = math.prod(shape)
        owners = np.arange(len(nodes)).repeat([len(node.args) for node in nodes])
        targets = (owners[:, None] * size + np.arange(size)).ravel()
        return self.values.taken(terms).map(
            lambda part: Affine.gathered((len(nodes) * size,), targets[part.row], part.col, part.values)
        )

    def _single(self, name: str, node: Any) -> Complex:
        values = [self.values.value(each) for each in node.args]
        is_constant = all(value.is_constant for value in values)
        if is_constant and name in constants.RULES and values[0].real.size:
            return Complex(constants.evaluated(node, values))
        if name not in RULES:
            cure = "; pass its `.value`" if is_constant else ""
            raise NotPolynomialError(f"the atom `{name}` is not polynomial{cure}")
        if not values[0].real.size and name not in {*linear.RULES, "Prod", "quad_over_lin"}:
            if name not in NORMS:
                raise InputError("its argument is empty")
            return Complex(Affine.zeros(node.shape))
        return RULES[name](self.draft, node, *values)


def _grouped(items: Any, key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _require_atom(kind: type, node: Any) -> None:
    """A subclass of the user's may mean anything, and a scope holds no expressions."""
    if not kind.__module__.startswith("cvxpy."):
        raise NodeError(
            node, InputError(f"`{kind.__name__}` is not an atom of CVXPY; its meaning is unknown")
        )
    if kind.__name__ in SCOPES:
        raise NodeError(
            node, NotPolynomialError(f"`{kind.__name__}` is not polynomial; write its constraints")
        )


def _require_constant_bounds(leaf: Any) -> None:
    """A bound is read by the convex rules, and the cones that those may write are no polynomials."""
    from cvxpy import Expression

    for end in (end for end in leaf.bounds or () if isinstance(end, Expression)):
        Walk(scratch := Draft(), {}).value(end)
        if scratch.steps:
            raise NotPolynomialError(
                f"the bound {excerpt(end)} of `{leaf.name()}` cannot be evaluated exactly; pass its `.value`"
            )


def _constant_key(node: Any) -> Hashable:
    is_array = type(node).__name__ == "Constant" and not hasattr(node.value, "tocoo")
    return shape if is_array and math.prod(shape := node.shape) <= LARGE else id(node)


def _shapes(node: Any) -> Hashable:
    return tuple(map(_shape, node.args))


def _power_key(node: Any) -> Hashable:
    written = node.get_data()[0]
    return (node.shape, written) if isinstance(written, int | float | np.number) else id(node)


_KEYS: dict[str, Callable[[Any], Hashable]] = {  # nodes with equal keys are evaluated together
    **dict.fromkeys(ENTRYWISE | STACKED, _shapes),
    **dict.fromkeys(POWERS, _power_key),
    **dict.fromkeys(
        REDUCTIONS, lambda node: (_shapes(node), node.shape, str(node.axis), getattr(node, "original_p", 0))
    ),
    "AddExpression": lambda node: node.shape if math.prod(node.shape) <= LARGE else id(node),
}


def _is_regular(name: str, values: list[Complex]) -> bool:
    """Say whether the rule for a batch gives each node the value that it would have by itself."""
    first = values[0]
    if name == "Trace" and first.imag is not None:
        return False
    if name == "MulExpression":
        return all(len(value.real.shape) in (2, 3) for value in values)
    if name in linear.RULES or name in ("Prod", "QuadForm", "quad_over_lin"):
        return True
    count = first.real.shape[0]
    varies, is_complex = np.zeros((2, count), bool)
    for part in (part for value in values for part in value.parts):
        varies[part.row[part.col != ONE] // (part.size // count)] = True
    if first.imag is not None:  # a real magnitude is written as pieces, and a complex one as a square
        is_complex[first.imag.row // (first.imag.size // count)] = True
    return bool(varies.all() and is_complex.all() == is_complex.any())


def _with_first_axis(name: str, node: Any, values: list[Complex]) -> list[Any]:
    """Return the atom and the arguments with which a rule evaluates a stack of like nodes."""
    count, shapes = values[0].real.shape[0], [each.shape for each in node.args]
    if name in ENTRYWISE:
        shapes = [(1,) * (len(node.shape) - len(shape)) + shape for shape in shapes]
    elif name == "MulExpression":
        shapes = [(1, *shapes[0])[-2:], (*shapes[1], 1)[:2]]
    elif name in REDUCTIONS:
        order = len(shapes[0])
        axes = range(order) if node.axis is None or not order else np.atleast_1d(node.axis) % order
        node = SimpleNamespace(axis=[axis + 1 for axis in axes], original_p=getattr(node, "original_p", None))
    return [node, *(value.reshape(count, *shape) for value, shape in zip(values, shapes, strict=True))]
