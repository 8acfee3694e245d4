"""The walk through a model's expression trees. It reads them, and changes nothing."""

import textwrap
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from harness.cvx import atoms, constants, constraints, leaves, linear, quadratic, spectral
from harness.cvx.affine import Affine, Complex
from harness.cvx.assembly import assembled
from harness.cvx.draft import ConeBlock, Curvature, Draft, NotConvexError
from harness.data.dataset import Dataset
from harness.errors import InputError

NONLINEAR = {**atoms.RULES, **spectral.RULES, "QuadForm": quadratic.quad_form}
NORMS = ("Pnorm", "PnormApprox", "norm1", "norm_inf")  # they are 0 where there are no entries
EXTRA_ARGUMENTS = {  # expressions that a node holds besides its `args`
    **dict.fromkeys(("HuberAtom", "HuberPerspectiveAtom"), "M"),
    **dict.fromkeys(("PowCone3D", "PowCone3DApprox", "PowConeND"), "alpha"),
}
NOT_DCP = """
    And FiniteSet Not Or Prod Xor asinh atan atan2 atanh ceil condition_number cos cumprod dist_ratio
    eye_minus_inv floor gen_lambda_max gmatmul length normcdf one_minus_pos pf_eigenvalue sign sin sinh tan
    tanh
""".split()  # noqa: SIM905
UNTREATED = {
    "OpRelEntrConeQuad": "it is a quadrature with rounded nodes",
    "RelEntrConeQuad": "it is a quadrature with rounded nodes; use ExpCone or rel_entr",
    "SuppFuncAtom": "its dual form needs a proof that the set has a point; write that form yourself",
    "SvecPSD": "it is scaled by a rounded root of 2; use >>",
    "SymbolicQuadForm": "use quad_form",
    "quantum_rel_entr": "CVXPY only approximates it, by quadrature",
}


@dataclass(frozen=True, eq=False)
class Captured:
    """`keys` maps the `id` of each of the user's variables to its key in `variables_of`."""

    data: Dataset
    keys: dict[int, str]


def capture(problem: Any) -> Captured:
    """Write a convex `cvxpy.Problem` as a conic program, taking each of its numbers as exact."""
    from cvxpy import Maximize

    walk, maximized = Walk(Draft(), {}), isinstance(problem.objective, Maximize)
    objective = walk.within("the objective", lambda: walk.objective(problem.objective.expr, maximized))
    multipliers = {}
    for number, constraint in enumerate(problem.constraints):
        multiplier = walk.within(f"constraints[{number}]", partial(walk.constraint, constraint))
        if multiplier is not None:
            multipliers[str(number)] = multiplier
    keys = keys_of([leaf for leaf, _ in walk.variables.values()])
    variables = {keys[identity]: value for identity, (_, value) in walk.variables.items()}
    return Captured(assembled(walk.draft, objective, variables, multipliers, maximized=maximized), keys)


class Walk:
    """`variables` has each of CVXPY's variables met so far, and its value, by its `id`."""

    def __init__(self, draft: Draft, variables: dict[int, tuple[Any, Complex]]) -> None:
        self.draft, self.variables = draft, variables
        self._values: dict[int, Complex] = {}

    def within(self, place: str, action: Callable[[], Any]) -> Any:
        self.draft.place = place
        try:
            return action()
        except InputError as error:
            raise type(error)(f"{place}: {error}") from None

    def objective(self, expression: Any, maximized: bool) -> Affine:
        """Return what is to be minimised."""
        value = self.value(expression).as_real().reshape()
        if maximized:
            return -self.draft.require(Curvature.CONCAVE, value, "what is maximised")
        return self.draft.require(Curvature.CONVEX, value, "what is minimised")

    def constraint(self, constraint: Any) -> Complex | None:
        rule = constraints.RULES[_name(constraint, constraints.RULES)]
        return rule(self.draft, constraint, *map(self.value, _arguments(constraint)))

    def value(self, expression: Any) -> Complex:
        for node in bottom_up([expression], self._values, _operands):
            self._values[id(node)] = self._evaluated(node)
        return self._values[id(expression)]

    def _evaluated(self, node: Any) -> Complex:
        from cvxpy import Constant, Parameter, Variable

        if isinstance(node, Variable):
            return self._variable(node)
        if isinstance(node, Constant | Parameter):
            what = "a constant" if isinstance(node, Constant) else f"the parameter `{node.name()}`"
            return leaves.constant(leaves.data_of(node), node.shape, what)
        name = _name(node, ATOMS)
        if name == "indicator":
            return Complex(self._indicator(node.args))
        if name == "PartialProblem":
            return self._partial_optimum(node)
        values = [self._values[id(each)] for each in _operands(node)]
        try:
            value = self._applied(name, node, values)
        except InputError as error:
            raise type(error)(f"in {excerpt(node)}, {error}") from None
        return value if value.real.shape == node.shape else value.reshape(*node.shape)

    def _applied(self, name: str, node: Any, values: list[Complex]) -> Complex:
        if 0 in node.shape:
            return Complex(Affine.zeros(node.shape))
        if name == "PerspectiveAtom":
            return self._perspective(node, *values)
        if name in linear.RULES:
            return linear.RULES[name](self.draft, node, *values)
        if name != "quad_over_lin" and not values[0].real.size:
            if name not in NORMS or getattr(node, "p", 1) < 0:
                raise InputError("its argument is empty")
            return Complex(Affine.zeros(node.shape))
        if name in constants.RULES and all(value.is_constant for value in values) and node.is_constant():
            return Complex(constants.evaluated(node, values))
        return Complex(NONLINEAR[name](self.draft, node, *values))

    def _variable(self, leaf: Any) -> Complex:
        from cvxpy import Constant, Expression, Parameter

        if leaf.id not in self.variables:
            value = leaves.variable(self.draft, leaf)
            self.variables[leaf.id] = leaf, value
            for end, side in zip(leaf.bounds or (), (1.0, -1.0), strict=False):
                if isinstance(end, Constant | Parameter):
                    leaves.limit(self.draft, value.real, leaves.data_of(end), side)
                elif isinstance(end, Expression):
                    slack = (value.real - self.value(end).as_real()) * side
                    self.draft.nonnegative(
                        self.draft.require(Curvature.CONCAVE, slack, "the room to a bound")
                    )
                else:
                    leaves.limit(self.draft, value.real, end, side)
        return self.variables[leaf.id][1]

    def _indicator(self, members: list[Any]) -> Affine:
        for constraint in members:
            self.constraint(constraint)
        zero = self.draft.above(())
        self.draft.nonnegative(zero, zero)
        return zero

    def _partial_optimum(self, node: Any) -> Complex:
        """The inner problem's objective plus the indicator of its constraints, in variables of its own.

        Where the inner optimum is not attained, the program comes arbitrarily near it, which is all that a
        bound or a ray from multipliers needs.
        """
        from cvxpy import Maximize

        problem = node.args[0]
        inner = Walk(self.draft, {leaf.id: (leaf, self.value(leaf)) for leaf in node.dont_opt_vars})
        maximized = isinstance(problem.objective, Maximize)
        least = inner.objective(problem.objective.expr, maximized) + inner._indicator(problem.constraints)
        return Complex(-least if maximized else least)

    def _perspective(self, node: Any, scale: Complex, *values: Complex) -> Complex:
        """s f(x / s) has the cones of f(x), with s in the place of the constant 1."""
        from cvxpy import Variable

        s, start = scale.as_real().reshape(), len(self.draft.steps)
        if not (all(isinstance(each, Variable) for each in node.args) and self.draft.signs(s)[0]):
            raise InputError("its arguments must be variables, and s declared nonnegative")
        if any(leaf.bounds for leaf in node.args[1:]):
            raise InputError("`bounds=` could speak of x or of x / s; write them as constraints")
        own = {leaf.id: (leaf, value) for leaf, value in zip(node.f.variables(), values, strict=True)}
        value = Walk(self.draft, own).value(node.f)
        steps, self.draft.steps = self.draft.steps[start:], self.draft.steps[:start]
        for step in steps:
            if isinstance(step, ConeBlock):
                self.draft.steps.append(replace(step, entries=step.entries.homogenized(s)))
            else:
                quadratic.add_perspective(self.draft, step, s)
        return value.map(lambda part: part.homogenized(s))


SCOPES = {"indicator", "PartialProblem"}  # what they hold are no expressions
ATOMS = {*linear.RULES, *NONLINEAR, *SCOPES, "PerspectiveAtom"}


def bottom_up(roots: Sequence[Any], done: Container[int], operands: Callable[[Any], Any]) -> Iterator[Any]:
    """Yield each node after its operands. The caller adds its `id` to `done`.

    There is no recursion, since a model built in a loop can be deep.
    """
    waiting = list(reversed(roots))
    while waiting:
        node = waiting[-1]
        if id(node) in done:
            waiting.pop()
        elif missing := [each for each in operands(node) if id(each) not in done]:
            waiting += reversed(missing)
        else:
            yield node


def _name(node: Any, known: Any) -> str:
    """Return the name of a node's class if it has a rule. A subclass of the user's may mean anything."""
    name, is_cvxpy = type(node).__name__, type(node).__module__.startswith("cvxpy.")
    if is_cvxpy and name in known:
        return name
    if is_cvxpy and name in NOT_DCP:
        raise NotConvexError.because(f"`{name}` is neither convex nor concave")
    raise InputError(
        f"`{name}` cannot be treated exactly: {UNTREATED.get(name, 'it is not an atom of CVXPY 1.10')}"
    )


def _arguments(node: Any) -> list[Any]:
    extra = EXTRA_ARGUMENTS.get(type(node).__name__)
    return [*node.args, getattr(node, extra)] if extra else list(node.args)


def _operands(node: Any) -> list[Any]:
    """Return the expressions whose values a node needs."""
    return _arguments(node) if type(node).__name__ in ATOMS and type(node).__name__ not in SCOPES else []


def excerpt(node: Any) -> str:
    try:
        return f"`{textwrap.shorten(str(node), 80, placeholder=' ...')}`"
    except RecursionError:
        return f"`{type(node).__name__}`"


def keys_of(variables: list[Any]) -> dict[int, str]:
    """Unnamed variables are numbered in their order, since CVXPY's numbers depend on what ran before."""
    names = {leaf.id: leaf.name() for leaf in variables if leaf.name() != f"var{leaf.id}"}
    first = {name: identity for identity, name in reversed(names.items())}
    keys, taken, numbers = {}, set(first), count(1)
    for leaf in variables:
        name = names.get(leaf.id)
        if name is not None and first[name] == leaf.id:
            keys[leaf.id] = name
            continue
        candidates = (f"var{n}" for n in numbers) if name is None else (f"{name}_{n}" for n in count(2))
        keys[leaf.id] = next(key for key in candidates if key not in taken)
        taken.add(keys[leaf.id])
    return keys
