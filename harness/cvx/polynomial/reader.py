"""The reading of a polynomial model's objective, constraints and lifted vector. It changes none of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.cvx import constraints
from harness.cvx.affine import Affine, Complex
from harness.cvx.assembly import Outputs
from harness.cvx.atoms import affine, exponent_of, is_even
from harness.cvx.compiler import Captured, excerpt, keys_of
from harness.cvx.draft import ConeKind, Curvature
from harness.cvx.orthogonal import Orthogonality, orthogonalities
from harness.cvx.polynomial import comparisons
from harness.cvx.polynomial.assembly import GroupEntries, assembled, merged_rows, selected
from harness.cvx.polynomial.atoms import product_of_rows
from harness.cvx.polynomial.draft import NotPolynomialError, PolynomialDraft
from harness.cvx.polynomial.forest import POWERS, Forest, NodeError, at_once, levels
from harness.errors import InputError
from harness.polynomial.groups import Groups

EQUATIONS = {"Equality": (0, 1), "Zero": (0, None)}  # the places in `args` of the lesser and the greater side
INEQUALITIES = {"Inequality": (0, 1), "NonNeg": (None, 0), "NonPos": (0, None)}
OTHERS = {"PSD", "SOC", "FiniteSet"}


def capture_polynomial(problem: Any, lift: Any = None) -> Captured:
    """Write a `cvxpy.Problem` as a polynomial problem, taking each of its numbers as exact."""
    return Reader(problem, lift).captured()


class Reader:
    """`roots` has the expressions of each part of the model, by the name of its place."""

    def __init__(self, problem: Any, lift: Any = None) -> None:
        from cvxpy import Maximize

        self.draft, self.problem, self.constraints = PolynomialDraft(), problem, problem.constraints
        self.maximized, self.lifted = isinstance(problem.objective, Maximize), _expressions(lift)
        self.orthogonalities = orthogonalities(self.constraints)
        in_groups = {number for numbers in self.orthogonalities.values() for number in numbers}
        self.ordinary = [number for number in range(len(self.constraints)) if number not in in_groups]
        self.roots = {
            "the objective": [problem.objective.expr],
            **{_place(number): self.constraints[number].args for number in self.ordinary},
            **{_place(numbers[0]): [member.matrix] for member, numbers in self.orthogonalities.items()},
            **{f"lift[{number}]": [each] for number, each in enumerate(self.lifted)},
        }
        self.kinds = {number: self._kind(number) for number in self.ordinary}
        try:
            self.forest = Forest(self.draft, [root for roots in self.roots.values() for root in roots])
        except NodeError as error:
            raise _placed(self._place_of(error.node), error.fault) from None
        self.values = self.forest.values
        if self.lifted:
            self._require_known_variables()
        self.layout: dict[str, list[int]] = {}
        self.multipliers: list[Affine] = []
        self._compare(INEQUALITIES, self._inequalities)
        self._compare(EQUATIONS, self._equations)
        for number in self.ordinary:
            if self.kinds[number] in OTHERS:
                _with_place(self._other, [number], _place)

    def captured(self) -> Captured:
        objective = _with_place(self._objective, ["the objective"], str)
        lift = _with_place(self._lift, range(len(self.lifted)), "lift[{}]".format)
        self._note_another_meaning()
        of_groups, found = self._groups(), self.forest.variables
        keys = keys_of([leaf for leaf, _ in found.values()])
        variables = Outputs.of({keys[identity]: value for identity, (_, value) in found.items()})
        multipliers = Outputs(self.layout, Affine.chain(self.multipliers))
        data = assembled(
            self.draft, objective, lift, of_groups, variables, multipliers, maximized=self.maximized
        )
        return Captured(data, keys)

    def power_of_unknown_sign(self) -> tuple[str, Any] | None:
        """Find a power whose base CVXPY keeps nonnegative, and no constraint or sign of the model does.

        The bases are added to the draft as constraints, to see which of them are needed.
        """
        bases = {self.draft.nonnegative(base).first: node for node, base in self._unsigned_bases()}
        linear, rows = merged_rows(*selected(self.draft, []))
        needed = np.concatenate([rows.lower, rows.upper])
        last = linear.numbers[needed[needed >= 0]].max(initial=-1)
        if not (firsts := [first for first in bases if first <= last]):
            return None
        return self._place_of(bases[firsts[-1]]), bases[firsts[-1]]

    def _unsigned_bases(self) -> Iterator[tuple[Any, Affine]]:
        """Yield each power that has a domain in CVXPY, with the entries of its base that may be negative."""
        for kind, nodes in self.forest.nodes.items():
            for node in nodes if kind.__name__ in POWERS else ():
                if exponent_of(node) > 1 and not is_even(node):
                    base = self.values.value(node.args[0]).real
                    if not (base.is_constant or (is_signed := self.draft.signs(base)[0]).all()):
                        yield node, base[~is_signed]

    def _note_another_meaning(self) -> None:
        """CVXPY's own solve takes a DCP model with integers, and may then find another optimum."""
        if self.draft.integers and (found := next(self._unsigned_bases(), None)) and _is_dcp(self.problem):
            self.draft.note(
                f"{excerpt(found[0])} is the polynomial on the whole line, where CVXPY's solve keeps its "
                "base nonnegative"
            )

    def _kind(self, number: int) -> str:
        kind = type(self.constraints[number])
        if not (
            kind.__module__.startswith("cvxpy.") and kind.__name__ in {*EQUATIONS, *INEQUALITIES, *OTHERS}
        ):
            raise NotPolynomialError(f"{_place(number)}: the constraint `{kind.__name__}` is not polynomial")
        return kind.__name__

    def _require_known_variables(self) -> None:
        from cvxpy import Variable

        own = [root for place, roots in self.roots.items() if not place.startswith("lift") for root in roots]
        known = {node.id for level in levels(own) for node in level if isinstance(node, Variable)}
        for identity, (leaf, _) in self.forest.variables.items():
            if identity not in known:
                raise InputError(
                    f"{self._place_of(leaf)}: the variable `{leaf.name()}` is not in the problem"
                )

    def _place_of(self, node: Any) -> str:
        return next(
            place
            for place, roots in self.roots.items()
            if any(each is node for level in levels(roots) for each in level)
        )

    def _objective(self, places: Sequence[str]) -> Affine:
        value = self.values.value(self.roots[places[0]][0]).as_real().reshape(1)
        return self.draft.require(Curvature.CONCAVE if self.maximized else Curvature.CONVEX, value)

    def _lift(self, numbers: Sequence[int]) -> Affine:
        """A complex expression gives its real and then its imaginary parts."""
        parts = [part for number in numbers for part in self.values.value(self.lifted[number]).parts]
        return self.draft.require(Curvature.AFFINE, Affine.chain(parts))

    def _compare(self, sides: dict[str, Any], add: Callable[[Sequence[int], Complex], None]) -> None:
        """Add all constraints of one kind as one vector, of the greater sides less the lesser."""

        def add_all(numbers: Sequence[int]) -> None:
            places = (
                [self._side(each, sides[self.kinds[each]][side]) for each in numbers] for side in (0, 1)
            )
            lesser, greater = (self.values.taken(np.concatenate(each)) for each in places)
            add(numbers, greater - lesser)

        if numbers := [number for number in self.ordinary if self.kinds[number] in sides]:
            _with_place(add_all, numbers, _place)

    def _side(self, number: int, index: int | None) -> Array:
        constraint = self.constraints[number]
        places = np.zeros((), np.intp) if index is None else self.values.places[id(constraint.args[index])]
        shape = constraint.shape
        return (places if places.shape == shape else places + np.zeros(shape, np.intp)).ravel()

    def _inequalities(self, numbers: Sequence[int], slacks: Complex) -> None:
        self.draft.learn_signs(slacks.as_real())
        self.multipliers.append(comparisons.nonnegative(self.draft, slacks.real))
        self.layout |= {str(number): [1, *map(int, self.constraints[number].shape)] for number in numbers}

    def _equations(self, numbers: Sequence[int], slacks: Complex) -> None:
        duals = Affine.chain([comparisons.zero(self.draft, part) for part in slacks.parts])
        size, start, places = slacks.real.size, 0, []
        is_complex = slacks.imag_or_zero.counts() > 0
        for number in numbers:
            own = np.arange(start, start := start + self.constraints[number].size)
            parts = [own, own + size] if is_complex[own].any() else [own]
            self.layout[str(number)] = [len(parts), *map(int, self.constraints[number].shape)]
            places += parts
        self.multipliers.append(duals[np.concatenate(places)])

    def _other(self, numbers: Sequence[int]) -> None:
        constraint, kind = self.constraints[numbers[0]], self.kinds[numbers[0]]
        values = [self.values.value(each) for each in constraint.args]
        if kind == "PSD":
            outputs = Outputs.of({str(numbers[0]): constraints.semidefinite(self.draft, constraint, *values)})
            self.layout |= outputs.layout
            self.multipliers.append(outputs.entries)
        elif kind == "SOC":
            self.draft.square_cones(constraints.second_order_entries(self.draft, constraint, *values))
        else:
            x, members = (affine(self.draft, value) for value in values)
            factors = Complex(x.reshape(x.size, 1) - members.reshape(1, members.size))
            self.draft.constrain(ConeKind.ZERO, product_of_rows(self.draft, factors).real)

    def _groups(self) -> GroupEntries:
        """Stack like matrices, and number their constraints in the order of `PolynomialProblem`."""
        alike = defaultdict(list)
        for member in self.orthogonalities:
            alike[member.matrix.shape, member.is_rotation].append(member)
        groups = [
            Groups(
                _with_place(
                    self._variables_of, stack, lambda member: _place(self.orthogonalities[member][0])
                ),
                is_rotation,
            )
            for (_, is_rotation), stack in alike.items()
        ]
        equalities, cones = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        for role in range(3):
            for each, stack in zip(groups, alike.values(), strict=True):
                if role < 2 or each.is_rotation:
                    is_cone = role == 1 and not each.is_square
                    numbers = [self.orthogonalities[member][role] for member in stack]
                    (cones if is_cone else equalities).append(self._group_entries(numbers, role == 2))
        return GroupEntries(groups, np.concatenate(equalities), np.concatenate(cones))

    def _group_entries(self, numbers: list[int], is_orientation: bool) -> Array:
        """Return new entries for like constraints of a group, which are triangles but for the orientation."""
        order = int(self.constraints[numbers[0]].args[0].shape[0])
        shape = (len(numbers), order, order)
        size = len(numbers) * (order**2 if is_orientation else order * (order + 1) // 2)
        first, self.draft.entries = self.draft.entries, self.draft.entries + size
        self.multipliers.append(
            -Affine.variables(first + 1, shape) if is_orientation else constraints.dual_matrices(first, shape)
        )
        self.layout |= {str(number): [1, order, order] for number in numbers}
        return first + np.arange(size)

    def _variables_of(self, stack: Sequence[Orthogonality]) -> Array:
        """Return the columns of the matrices' entries. One that is not of distinct variables gets its own."""
        matrices = affine(self.draft, self.values.stacked([member.matrix for member in stack]))
        if matrices.is_plain and matrices.values.is_same(Affine.variables(1, matrices.shape).values):
            columns = matrices.col.reshape(len(stack), -1)
            are_variables = np.array_equal(self.draft.monomials(matrices.col), matrices.col[:, None])
            if are_variables and np.diff(np.sort(columns)).all():
                return columns.reshape(matrices.shape)
        if len(stack) > 1:
            return np.concatenate([self._variables_of([member]) for member in stack])
        own = self.draft.variables(matrices.shape)
        self.draft.constrain(ConeKind.ZERO, own - matrices)
        return own.col.reshape(matrices.shape)


def _is_dcp(problem: Any) -> bool:
    try:
        return bool(problem.is_dcp())
    except RecursionError:  # CVXPY could not solve so deep a model either
        return False


def _place(number: int) -> str:
    return f"constraints[{number}]"


def _placed(place: str, error: InputError) -> InputError:
    return type(error)(f"{place}: {error}")


def _with_place(
    action: Callable[[Sequence[Any]], Any], items: Sequence[Any], place: Callable[[Any], str]
) -> Any:
    """Act on all items together. An error names the place in the model of the one at fault."""
    return at_once(action, items, lambda item, error: _placed(place(item), error))


def _expressions(lift: Any) -> list[Any]:
    from cvxpy import Constant, Expression

    found = [] if lift is None else [lift] if isinstance(lift, Expression) else lift
    if not isinstance(found, list | tuple):
        raise InputError("`lift` must be a list of CVXPY expressions, such as [x, x[0] * x]", "lift")
    for number, each in enumerate(found):
        if not isinstance(each, Expression | int | float):
            raise InputError(f"lift[{number}] must be a CVXPY expression, not {type(each).__name__}", "lift")
    return [each if isinstance(each, Expression) else Constant(each) for each in found]
