"""From a draft to the arrays that `harness.forms.storage` reads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Sparse
from harness.cvx.affine import ONE, Affine, Complex
from harness.cvx.draft import ConeBlock, ConeKind, Draft, Quadratic
from harness.cvx.numbers import BEYOND_RANGE, Numbers
from harness.cvx.presolve import LinearRows, merged
from harness.cvx.quadratic import factor, mapped, near_factor, no_factor
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.forms.cones import Constraint, Limits
from harness.forms.conic import ConicProgram
from harness.proof.convexity import implied_limits
from harness.proof.floating import FloatBall

# In the order of their rows.
NONLINEAR = (
    ConeKind.SECOND_ORDER,
    ConeKind.SEMIDEFINITE,
    ConeKind.EXPONENTIAL,
    ConeKind.POWER,
)
BOUNDING_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class ConeEntries:
    """Cones of `lengths` consecutive entries. `numbers` are those that the draft gave to the entries."""

    entries: Affine
    lengths: Array
    numbers: Array

    @classmethod
    def of(cls, blocks: list[ConeBlock], *cones: ConeKind) -> "ConeEntries":
        """Gather the blocks of these cones, one kind after another."""
        blocks = [block for cone in cones for block in blocks if block.cone is cone]
        entries = Affine.chain([block.entries for block in blocks])
        if not blocks:
            return cls(entries, entries.row, entries.row)
        counts, lengths = np.array([block.entries.shape for block in blocks], np.intp).reshape(-1, 2).T
        sizes, firsts = counts * lengths, np.array([block.first for block in blocks], np.intp)
        numbers = np.arange(entries.size) + np.repeat(firsts - np.cumsum(sizes) + sizes, sizes)
        return cls(entries, np.repeat(lengths, counts), numbers)

    @property
    def orders(self) -> Array:
        """Those of the matrices, if the cones are their triangles."""
        return np.asarray(np.sqrt(2 * self.lengths), np.intp)

    def without_zeros(self) -> "ConeEntries":
        """Drop the entries of second-order cones that are identically zero, but for each cone's first two."""
        kept, starts = self.entries.counts() > 0, np.cumsum(self.lengths) - self.lengths
        kept[starts] = kept[starts + 1] = True
        if kept.all():
            return self
        return ConeEntries(
            self.entries[kept], np.add.reduceat(kept.astype(np.intp), starts), self.numbers[kept]
        )


def linear_entries(blocks: list[ConeBlock]) -> tuple[ConeEntries, Array]:
    """Return the equations and then the inequalities, and mark the equations."""
    linear = ConeEntries.of(blocks, ConeKind.ZERO, ConeKind.NONNEGATIVE)
    equations = sum(block.entries.size for block in blocks if block.cone is ConeKind.ZERO)
    return linear, np.arange(linear.entries.size) < equations


@dataclass(frozen=True, eq=False)
class Outputs:
    """The user's arrays in one vector. `layout` has each one's shape, after a 1 if real or a 2 if complex."""

    layout: Mapping[str, list[int]]
    entries: Affine

    @classmethod
    def of(cls, arrays: Mapping[str, Complex]) -> "Outputs":
        layout = {key: [len(value.parts), *map(int, value.real.shape)] for key, value in arrays.items()}
        return cls(layout, Affine.chain([part for value in arrays.values() for part in value.parts]))


@dataclass(frozen=True, eq=False)
class RoundedForm:
    """A quadratic form whose matrix has no exact factor, because of `fault`."""

    step: Quadratic
    matrix: Affine
    fault: str


class Selection:
    """What the objective and the constraints need of a draft, found by going through its steps backwards.

    The objective is to be minimised. `cost` is its linear part, and `squares` has the terms of its Hessian.
    """

    def __init__(self, draft: Draft, objective: Affine) -> None:
        self.draft, self.blocks = draft, list[ConeBlock]()
        self.squares = [(np.zeros(0, np.intp), np.zeros(0, np.intp), Numbers.of([]))]
        self.constrained, self.in_cost = np.zeros(draft.columns, bool), np.zeros(draft.columns, bool)
        self.in_cost[objective.col] = True
        self.objective, self.steps, draft.steps = objective, draft.steps, []
        self.rounded = list[RoundedForm]()
        for step in reversed(self.steps):
            if isinstance(step, ConeBlock):
                self._select(step)
            else:
                self._expand(step)
        if self.rounded:
            self._add_rounded_forms()
        self.cost = objective.where(self.in_cost[objective.col])
        self.blocks.reverse()
        self.blocks += [step for step in draft.steps if isinstance(step, ConeBlock)]

    def hessian(self) -> Affine:
        """Return the lower triangle, with a row's entries as the coefficients of an affine function."""
        row, col, values = zip(*self.squares, strict=True)
        shape = (self.draft.columns,)
        return Affine.gathered(shape, np.concatenate(row), np.concatenate(col), Numbers.concatenate(values))

    @cached_property
    def magnitudes(self) -> Array:
        """Guess each variable's size from the constant of an inequality that it is in; 0 if there is none."""
        blocks = (
            step for step in self.steps if isinstance(step, ConeBlock) and step.cone is ConeKind.NONNEGATIVE
        )
        entries, sizes = Affine.chain([block.entries for block in blocks]), np.zeros(self.draft.columns)
        with np.errstate(all="ignore"):
            quotients = np.abs(entries.constants().nearest()[entries.row] / entries.values.nearest())
        np.maximum.at(sizes, entries.col, np.where(np.isfinite(quotients), quotients, 0.0))
        return sizes

    def _select(self, block: ConeBlock) -> None:
        if block.owners is not None:
            kept = (self.constrained[block.owners] | self.in_cost[block.owners]) != block.if_unused
            if not kept.any():
                return
            if not kept.all():
                exponents = None if block.exponents is None else block.exponents[kept]
                block = replace(block, entries=block.entries[kept], exponents=exponents)
        self.blocks.append(block)
        self.constrained[block.entries.col] = True

    def _expand(self, step: Quadratic) -> None:
        if (in_cost := self.in_cost[step.owners]).any():
            self.in_cost[step.owners] = False
            weights = self.objective.values[np.searchsorted(self.objective.col, step.owners[in_cost])]
            vectors = step.vectors if in_cost.all() else step.vectors[in_cost]
            self._add_cost(vectors, step.matrix, weights * Numbers.of(2.0))
        if (constrained := self.constrained[step.owners]).any():
            self._add_cones(step, constrained)

    def _add_cost(self, vectors: Affine, matrix: Affine | None, weights: Numbers) -> None:
        """An entry that is not a multiple of one variable gets a variable of its own."""
        length, entries = vectors.shape[1], vectors.reshape(vectors.size)
        if matrix is not None:
            entries = entries.where(np.bincount(matrix.row % length, minlength=length)[entries.row] > 0)
        self.constrained[entries.col] = True
        is_plain = (entries.counts() == 1)[entries.row] & (entries.col != ONE)
        if not is_plain.all():
            rows = np.bincount(entries.row[~is_plain]).nonzero()[0]
            new = self.draft.variables(rows.shape)
            self.draft.constrain(
                ConeKind.ZERO, (entries if len(rows) == entries.size else entries[rows]) - new
            )
            entries = entries.where(is_plain) + new.spread(rows, entries.shape)
        if matrix is None:
            squares = entries.values * entries.values * weights[entries.row // max(length, 1)]
            self.squares.append((entries.col, entries.col, squares))
            return
        terms = np.full(length, -1)
        terms[entries.row] = np.arange(len(entries.row))
        left, right = (terms[index] for index in np.divmod(matrix.row, length))
        kept = (left >= 0) & (right >= 0)
        kept[kept] = entries.col[left[kept]] >= entries.col[right[kept]]
        left, right = left[kept], right[kept]
        values = matrix.values[kept] * entries.values[left] * entries.values[right]
        self.squares.append((entries.col[left], entries.col[right], values * weights))

    def _add_cones(self, step: Quadratic, chosen: Array) -> None:
        owners, vectors = step.owners[chosen], step.vectors[chosen]
        if step.matrix is not None:
            try:
                vectors = mapped(factor(step.matrix), vectors)
            except UnprovedError as error:
                self.rounded.append(RoundedForm(step, step.matrix, str(error)))
                self.constrained[vectors.col] = True
                return
        self.constrained[vectors.col] = True
        self._bound_squares(owners, vectors)

    def _bound_squares(self, owners: Array, vectors: Affine, error: Affine | None = None) -> None:
        """|z|^2 <= ((t + error) / s) s, with a power of two s near the root of the constant that holds t."""
        scales = np.ldexp(1.0, np.frexp(self.magnitudes[owners])[1].clip(-1000, 1000) // 2)
        bound = Affine(owners.shape, np.arange(len(owners)), owners, Numbers.of(1 / scales))
        if error is not None:
            bound += error * Affine.of(1 / scales)
        self.draft.rotated(bound, Affine.of(scales), vectors)

    def _add_rounded_forms(self) -> None:
        """z'Pz is within d = b'|P - F'F|b of |Fz|^2, if the linear constraints imply that |z| <= b.

        So it becomes |Fz|^2 plus a constant that is only known to lie between -d and d. At one end the
        program relaxes the model, at the other it restricts it, and every proof holds for both.
        """
        reach = _reach(self.blocks, self.draft.columns)
        for form in self.rounded:
            step, z = form.step, form.step.vectors
            try:
                root, defect = near_factor(form.matrix)
            except UnprovedError as error:
                raise InputError(f"{step.place}: {no_factor(error)}") from None
            if np.isinf(reach[z.col]).any():
                reason = f"{form.fault}, and no linear constraints are seen to bound its variables"
                raise InputError(f"{step.place}: {no_factor(reason)}, or give them bounds")
            sizes = (abs(z.values.enclosed()) * reach[z.col]).accumulate(z.row, z.size)
            radius = (abs(defect) * sizes * sizes[:, None]).sum()
            unknown = Affine.constant(Numbers.within(FloatBall.exact(np.zeros(1)).widened(radius)), (1,))
            self._bound_squares(step.owners, mapped(root, z), unknown)


def _reach(blocks: list[ConeBlock], columns: int) -> Array:
    """Bound each variable's magnitude by the linear constraints alone.

    The sum of the inequalities that one variable owns is among them, since it says that |x| is nonnegative.
    """
    equations = Affine.chain([block.entries for block in blocks if block.cone is ConeKind.ZERO])
    inequalities = [block for block in blocks if block.cone is ConeKind.NONNEGATIVE]
    sums = [
        Affine.gathered((len(owners),), places[block.entries.row], block.entries.col, block.entries.values)
        for block in inequalities
        if block.owners is not None
        for owners, places in [np.unique(block.owners, return_inverse=True)]
    ]
    rows = Affine.chain([equations, *(block.entries for block in inequalities), *sums])
    signs = Limits.signs(np.ones(rows.size, bool), np.arange(rows.size) < equations.size, FloatBall)
    matrix = SparseBall(rows.row, rows.col, rows.values.enclosed(), (rows.size, columns))
    terms = (Constraint(matrix, FloatBall.exact(np.zeros(rows.size)), signs),)
    low, high = np.full(columns, -np.inf), np.full(columns, np.inf)
    low[ONE] = high[ONE] = 1.0
    program = ConicProgram(FloatBall.exact(np.zeros(columns)), Limits.between(low, high, FloatBall), terms)
    low, high = implied_limits(program, BOUNDING_ROUNDS)
    return np.asarray(np.maximum(np.abs(low), np.abs(high)))


def assembled(
    draft: Draft,
    objective: Affine,
    variables: Mapping[str, Complex],
    multipliers: Mapping[str, Complex],
    *,
    maximized: bool,
) -> Dataset:
    """`objective` is minimised. In `multipliers`, variable j + 1 is the dual of the draft's entry j."""
    selection = Selection(draft, objective)
    linear, is_equation = linear_entries(selection.blocks)
    rows = merged(linear.entries, is_equation, draft.columns)
    cones = [ConeEntries.of(selection.blocks, cone) for cone in NONLINEAR]
    cones[0] = cones[0].without_zeros()
    conic = Affine.chain([each.entries for each in cones])
    matrix, cost = Affine.chain([rows.matrix, conic.where(conic.col != ONE)]), -selection.cost
    hessian = selection.hessian()
    exponents = [block.exponents for block in selection.blocks if block.exponents is not None]

    used = np.zeros(draft.columns, bool)
    used[np.concatenate([matrix.col, cost.col, hessian.row, hessian.col])] = True
    used[ONE] = not used[1:].any()  # a program needs a variable; this one is fixed at 0
    rows.fixed[ONE], index = True, np.cumsum(used) - 1
    slots = np.concatenate([np.flatnonzero(used), draft.columns + np.arange(rows.matrix.size)])
    limits, width = Numbers.concatenate([rows.limits, Numbers.of(0.0)]), int(used.sum())
    slope = cost.where(cost.col != ONE)
    vectors = {
        "matrix": matrix.values,
        "shift": conic.constants(),
        "cost": slope.values.placed(index[slope.col], width),
        "offset": cost.constants(),
        "hessian": hessian.values,
        "lower": limits[rows.lower[slots]],
        "upper": limits[np.where(rows.fixed, -1, rows.upper)[slots]],
        "exponents": Numbers.concatenate([Numbers.of([]), *exponents]),
    }
    extras = stored_vectors(vectors)
    midpoints = compressed_rows(extras.pop("matrix"), matrix.counts(), index[matrix.col], width)
    extras |= {
        "maximized": np.array(maximized),
        "has_lower": ((rows.lower >= 0) | rows.fixed)[slots],
        "has_upper": ((rows.upper >= 0) | rows.fixed)[slots],
        "fixed": rows.fixed[slots],
        "second_order": cones[0].lengths,
        "semidefinite": cones[1].orders,
        "exponential": np.array(len(cones[2].lengths)),
        "hessian.row": index[hessian.row],
        "hessian.col": index[hessian.col],
        **readout("variables", Outputs.of(variables), *_to_variables(rows, used)),
        **readout(
            "multipliers", Outputs.of(multipliers), *_to_multipliers(draft, rows, slots, linear, cones)
        ),
    }
    return Dataset(midpoints, Layout.PROGRAM, extras=extras, notes=tuple(draft.notes))


def stored_vectors(vectors: Mapping[str, Numbers]) -> dict[str, Array]:
    arrays = {key: array for name, values in vectors.items() for key, array in values.stored(name).items()}
    if not all(np.isfinite(arrays[name]).all() for name in vectors):
        raise InputError(BEYOND_RANGE)
    return arrays


def compressed_rows(values: Array, counts: Array, col: Array, width: int) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array((values, col, np.concatenate([[0], np.cumsum(counts)])), shape=(len(counts), width))


def _to_variables(rows: LinearRows, used: Array) -> tuple[Array, Array]:
    """Map (1, x) to the draft's variables. One that was dropped is as near 0 as its limits allow."""
    limits, size = rows.limits.nearest(), len(used)
    lower, upper = np.append(limits, -np.inf)[rows.lower[:size]], np.append(limits, np.inf)[rows.upper[:size]]
    return np.where(used, used.cumsum(), 0)[None], np.where(used, 1.0, np.clip(0.0, lower, upper))[None]


def _to_multipliers(
    draft: Draft, rows: LinearRows, slots: Array, linear: ConeEntries, cones: list[ConeEntries]
) -> tuple[Array, Array]:
    """Map the multipliers of the lower limits, the upper limits and the cones to the entries' duals."""
    sources, weights = np.zeros((2, draft.entries + 1), np.intp), np.zeros((2, draft.entries + 1))
    for side, limiting in enumerate((rows.lower[slots], rows.upper[slots])):
        own = (limiting >= 0).nonzero()[0]
        entries = linear.numbers[limiting[own]] + 1
        sources[side, entries], weights[side, entries] = own + side * len(slots), -rows.scales[limiting[own]]
    entries = np.concatenate([each.numbers for each in cones]) + 1
    sources[0, entries], weights[0, entries] = np.arange(len(entries)) + 2 * len(slots), -1.0
    return sources, weights


def readout(name: str, outputs: Outputs, sources: Array, weights: Array) -> dict[str, Array]:
    """Store the linear map that gives the user's arrays, in float64, since no proof rests on it.

    Variable j of `outputs` is the sum over i of weights[i, j] times the solver's entry sources[i, j].
    """
    entries = outputs.entries
    products = weights[:, entries.col] * entries.values.nearest()
    sides, terms = products.nonzero()
    return {
        f"{name}.layout": np.frombuffer(json.dumps(outputs.layout).encode("ascii"), np.uint8),
        f"{name}.row": entries.row[terms],
        f"{name}.col": sources[sides, entries.col[terms]],
        f"{name}.weights": products[sides, terms],
    }
