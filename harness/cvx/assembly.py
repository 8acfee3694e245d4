"""From a draft to the arrays that `harness.forms.storage` reads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array, Sparse
from harness.cvx.affine import ONE, Affine, Complex
from harness.cvx.draft import Block, Cone, Draft, Quadratic
from harness.cvx.numbers import Numbers
from harness.cvx.quadratic import factor
from harness.cvx.rows import LinearRows, merged
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError

LINEAR = Cone.ZERO, Cone.NONNEGATIVE
NONLINEAR = Cone.SECOND_ORDER, Cone.SEMIDEFINITE, Cone.EXPONENTIAL, Cone.POWER  # in the order of their rows


@dataclass(frozen=True, eq=False)
class Rows:
    """Cones of `lengths` consecutive entries. `numbers` are those that the draft gave to the entries."""

    entries: Affine
    lengths: Array
    numbers: Array

    @classmethod
    def of(cls, blocks: list[Block]) -> "Rows":
        entries = Affine.chain([block.entries for block in blocks])
        counts, lengths = np.array([block.entries.shape for block in blocks], np.intp).reshape(-1, 2).T
        sizes, firsts = counts * lengths, np.array([block.first for block in blocks], np.intp)
        numbers = np.arange(entries.size) + np.repeat(firsts - np.cumsum(sizes) + sizes, sizes)
        return cls(entries, np.repeat(lengths, counts), numbers)

    def without_zeros(self) -> "Rows":
        """Drop the entries of second-order cones that are identically zero, but for each cone's first two."""
        kept, starts = self.entries.counts() > 0, np.cumsum(self.lengths) - self.lengths
        kept[starts] = kept[starts + 1] = True
        if kept.all():
            return self
        return Rows(self.entries[kept], np.add.reduceat(kept.astype(np.intp), starts), self.numbers[kept])


class Selection:
    """What the objective and the constraints need of a draft, found by going through its steps backwards.

    The objective is to be minimised. `hessian` has the terms (i, j, value) of its Hessian with i >= j.
    """

    def __init__(self, draft: Draft, objective: Affine) -> None:
        self.draft, self.blocks = draft, list[Block]()
        self.hessian: list[tuple[Array, Array, Numbers]] = []
        self.constrained, self.in_cost = np.zeros(draft.columns, bool), np.zeros(draft.columns, bool)
        self.magnitudes = np.zeros(draft.columns)
        self.in_cost[objective.col] = True
        self.objective, steps, draft.steps = objective, draft.steps, []
        for step in reversed(steps):
            if isinstance(step, Block):
                self._select(step)
            else:
                self._expand(step)
        self.cost = objective.where(self.in_cost[objective.col])
        self.blocks.reverse()
        self.blocks += [step for step in draft.steps if isinstance(step, Block)]

    def _select(self, block: Block) -> None:
        if block.owners is not None:
            kept = (self.constrained[block.owners] | self.in_cost[block.owners]) != block.if_unused
            if not kept.any():
                return
            if not kept.all():
                exponents = None if block.exponents is None else block.exponents[kept]
                block = replace(block, entries=block.entries[kept], exponents=exponents)
        self.blocks.append(block)
        entries = block.entries
        self.constrained[entries.col] = True
        if block.cone is Cone.NONNEGATIVE and self.draft.has_quadratics:
            with np.errstate(all="ignore"):
                sizes = np.abs(entries.constants().nearest()[entries.row] / entries.values.nearest())
            self.magnitudes[entries.col] = np.where(np.isfinite(sizes), sizes, 0.0)

    def _expand(self, step: Quadratic) -> None:
        if (in_cost := self.in_cost[step.owners]).any():
            self.in_cost[step.owners] = False
            weights = self.objective.values[np.searchsorted(self.objective.col, step.owners[in_cost])]
            self._add_cost(
                step.vectors[in_cost], step.matrix, weights * Numbers.of(np.full(len(weights), 2.0))
            )
        if (constrained := self.constrained[step.owners]).any():
            self._add_cones(step, constrained)

    def _add_cost(self, vectors: Affine, matrix: Affine | None, weights: Numbers) -> None:
        """An entry that is not a multiple of one variable gets a variable of its own."""
        length, entries = vectors.shape[1], vectors.reshape(vectors.size)
        if matrix is not None:
            entries = entries.where(np.isin(entries.row, matrix.row % length))
        self.constrained[entries.col] = True
        is_plain = (entries.counts() == 1)[entries.row] & (entries.col != ONE)
        if not is_plain.all():
            rows = np.unique(entries.row[~is_plain])
            new = self.draft.variables(rows.shape)
            self.draft.constrain(Cone.ZERO, entries.taken(rows + 1) - new)
            entries = entries.where(is_plain) + replace(new, shape=entries.shape, row=rows)
        if matrix is None:
            squares = entries.values * entries.values * weights[entries.row // max(length, 1)]
            self.hessian.append((entries.col, entries.col, squares))
            return
        terms = np.full(length, -1)
        terms[entries.row] = np.arange(len(entries.row))
        left, right = (terms[index] for index in np.divmod(matrix.row, length))
        kept = (left >= 0) & (right >= 0)
        kept[kept] = entries.col[left[kept]] >= entries.col[right[kept]]
        left, right = left[kept], right[kept]
        values = matrix.values[kept] * entries.values[left] * entries.values[right]
        self.hessian.append((entries.col[left], entries.col[right], values * weights[np.zeros_like(left)]))

    def _add_cones(self, step: Quadratic, chosen: Array) -> None:
        """|z|^2 <= (t / s) s, where the power of two s is near the root of the constant that t is held to."""
        owners, vectors = step.owners[chosen], step.vectors[chosen]
        if step.matrix is not None:
            try:
                vectors = vectors @ factor(step.matrix).T
            except InputError as error:
                raise InputError(f"{step.place}: {error}") from None
        self.constrained[vectors.col] = True
        scales = np.ldexp(1.0, np.frexp(self.magnitudes[owners])[1].clip(-1000, 1000) // 2)
        bound = Affine(owners.shape, np.arange(len(owners)), owners, Numbers.of(1 / scales))
        self.draft.rotated(bound, Affine.of(scales), vectors)


def assembled(
    draft: Draft,
    objective: Affine,
    variables: Mapping[str, Complex],
    multipliers: Mapping[str, Complex],
    *,
    maximized: bool,
) -> Dataset:
    """`objective` is minimised. In `multipliers`, variable j + 1 is the dual of the draft's entry j."""
    from scipy.sparse import csr_array

    selection = Selection(draft, objective)
    by_cone = {cone: [block for block in selection.blocks if block.cone is cone] for cone in Cone}
    equations, linear = Rows.of(by_cone[Cone.ZERO]), Rows.of(by_cone[Cone.ZERO] + by_cone[Cone.NONNEGATIVE])
    rows = merged(linear.entries, np.arange(linear.entries.size) < equations.entries.size, draft.columns)
    cones = [Rows.of(by_cone[cone]) for cone in NONLINEAR]
    cones[0] = cones[0].without_zeros()
    conic = Affine.chain([each.entries for each in cones])
    matrix, cost = Affine.chain([rows.matrix, conic.where(conic.col != ONE)]), -selection.cost
    hessian = Affine.total(
        [
            Affine.zeros((draft.columns,)),
            *(Affine.gathered((draft.columns,), *terms) for terms in selection.hessian),
        ]
    )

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
        "cost": slope.values.accumulate(index[slope.col], width),
        "offset": cost.constants(),
        "hessian": hessian.values,
        "lower": limits[rows.lower[slots]],
        "upper": limits[np.where(rows.fixed, -1, rows.upper)[slots]],
        "exponents": Numbers.concatenate(
            [
                Numbers.of([]),
                *(block.exponents for block in by_cone[Cone.POWER] if block.exponents is not None),
            ]
        ),
    }
    extras = {key: array for name, values in vectors.items() for key, array in values.stored(name).items()}
    for name in vectors:
        if not np.isfinite(extras[name]).all():
            raise InputError("the model's numbers multiply out to one beyond float64's range; rescale them")
    pointers = np.concatenate([[0], np.cumsum(matrix.counts())])
    midpoints = csr_array((extras.pop("matrix"), index[matrix.col], pointers), shape=(matrix.size, width))
    extras |= {
        "maximized": np.array(maximized),
        "has_lower": ((rows.lower >= 0) | rows.fixed)[slots],
        "has_upper": ((rows.upper >= 0) | rows.fixed)[slots],
        "fixed": rows.fixed[slots],
        "second_order": cones[0].lengths,
        "semidefinite": np.sqrt(2 * cones[1].lengths).astype(np.intp),
        "exponential": np.array(len(cones[2].lengths)),
        "hessian.row": index[hessian.row],
        "hessian.col": index[hessian.col],
        **_readout("variables", variables, _to_variables(rows, used)),
        **_readout("multipliers", multipliers, _to_multipliers(draft, rows, slots, linear, cones)),
    }
    return Dataset(midpoints, Layout.PROGRAM, extras=extras, notes=tuple(draft.notes), name="the model")


def _to_variables(rows: LinearRows, used: Array) -> Sparse:
    """Map (1, x) to the draft's variables. One that was dropped is as near 0 as its limits allow."""
    from scipy.sparse import csr_array

    limits, size = rows.limits.nearest(), len(used)
    lower, upper = np.append(limits, -np.inf)[rows.lower[:size]], np.append(limits, np.inf)[rows.upper[:size]]
    values, col = np.where(used, 1.0, np.clip(0.0, lower, upper)), np.where(used, np.cumsum(used), 0)
    return csr_array((values, (np.arange(size), col)), shape=(size, used.sum() + 1))


def _to_multipliers(draft: Draft, rows: LinearRows, slots: Array, linear: Rows, cones: list[Rows]) -> Sparse:
    """Map the multipliers of the lower limits, the upper limits and the cones to the entries' duals."""
    from scipy.sparse import csr_array

    limiting = np.concatenate([rows.lower[slots], rows.upper[slots]])
    sides, conic = np.flatnonzero(limiting >= 0), np.concatenate([each.numbers for each in cones])
    row = np.concatenate([linear.numbers[limiting[sides]], conic]) + 1
    col = np.concatenate([sides, len(limiting) + np.arange(len(conic))])
    values = -np.concatenate([rows.scales[limiting[sides]], np.ones(len(conic))])
    return csr_array((values, (row, col)), shape=(draft.entries + 1, len(limiting) + len(conic)))


def _readout(name: str, arrays: Mapping[str, Complex], sources: Sparse) -> dict[str, Array]:
    """Store the linear map that gives the user's arrays. It is in float64, since no proof rests on it."""
    from scipy.sparse import csr_array

    entries = Affine.chain([part for value in arrays.values() for part in value.parts])
    terms = entries.values.nearest(), (entries.row, entries.col)
    product = (csr_array(terms, shape=(entries.size, sources.shape[0])) @ sources).tocoo()
    layout = {key: [len(value.parts), *map(int, value.real.shape)] for key, value in arrays.items()}
    return {
        f"{name}.layout": np.frombuffer(json.dumps(layout).encode("ascii"), np.uint8),
        f"{name}.row": product.row,
        f"{name}.col": product.col,
        f"{name}.weights": product.data,
    }
