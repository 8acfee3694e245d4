"""One step of ADMM, as the Douglas-Rachford iteration  t <- t + second(2 first(t) - t) - first(t).

The state t stacks the packed matrix and, where there are linear terms, their slacks and copies.

    part                first                             second
    untouched entries   the entrywise terms               the cost and the Fantope
    touched entries     agreement with slacks and copies  the cost and the Fantope
    slacks              agreement                         their signs
    copies              agreement                         the entrywise terms

At a fixed point, first(t) is optimal and penalty * (t - first(t)) holds the multipliers.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.forms.solution import Solution
from harness.forms.terms import Nonnegative
from harness.solvers.general.assessment import Dual
from harness.solvers.general.entrywise import EntrywiseTerms
from harness.solvers.general.fantope import FantopeProjection
from harness.solvers.general.packing import Packing
from harness.solvers.general.rows import LinearTerms, linear_blocks
from harness.solvers.general.scaled import Scaled


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The last iterate, packed and in the form's units. `rows` maps signatures to their multipliers."""

    penalty: float
    point: Array
    entrywise: Array
    rows: Mapping[float, float]


class Splitting:
    def __init__(self, scaled: Scaled, penalty: float) -> None:
        self.scaled, self.packing, self.fantope = scaled, Packing(scaled.order), FantopeProjection(scaled)
        self.entries = EntrywiseTerms(scaled, self.packing.counts)
        blocks = linear_blocks(scaled, self.packing)
        self.rows = LinearTerms(blocks, self.packing, self.entries) if blocks else None
        end = self.packing.size + (len(self.rows.rhs) if self.rows else 0)
        self.matrix = slice(self.packing.size)
        self.slacks, self.copies = slice(self.packing.size, end), slice(end, None)
        self.state = self.first = self.second = np.zeros(end + (len(self.rows.copied) if self.rows else 0))
        self.set_penalty(penalty)

    def set_penalty(self, penalty: float) -> None:
        self.penalty, self.pull = penalty, self.packing.pack(self.scaled.cost) / penalty

    def change_penalty(self, penalty: float) -> Array:
        """Return the state that stands for the last point and multipliers under the new penalty."""
        ratio = self.penalty / penalty
        self.set_penalty(penalty)
        self.fantope.stretch(ratio)
        return self.first + (self.state - self.first) * ratio

    def step(self, state: Array, tolerance: float) -> Array:
        """Return the move from `state`, and keep the Fantope's `point`."""
        rows, matrix, slacks, copies = self.rows, self.matrix, self.slacks, self.copies
        first = state - self.entries.removed(state, self.penalty) if not rows else self.agreed(state, rows)
        second = first - state
        second += first
        second[matrix] += self.pull
        self.point = self.fantope.project(self.packing.unpack(second), tolerance)
        self.packing.pack(self.point, out=second[matrix])
        if rows:
            np.minimum(second[slacks], 0.0, out=second[slacks])
            second[slacks] *= rows.one_sided
            if len(rows.copied):
                second[copies] -= self.entries.removed(second[copies], self.penalty)
        self.state, self.first, self.second = state, first, second
        return np.asarray(second - first)

    def agreed(self, state: Array, rows: LinearTerms) -> Array:
        first, packed = state.copy(), state[self.matrix]
        if self.entries.present and not self.entries.has_ball:
            first[self.matrix] -= self.entries.removed(packed, self.penalty)
        touched, first[self.slacks] = rows.project(packed, state[self.slacks], state[self.copies])
        first[rows.touched], first[self.copies] = touched, touched[: len(rows.copied)]
        return first

    def packed_multipliers(self) -> tuple[Array, Array]:
        """Return the entrywise terms' adjoint and the scaled rows' multipliers, each in its dual set."""
        entrywise = self.penalty * (self.state - self.first)
        outer = self.penalty * (self.first - self.second) - entrywise
        if self.rows:
            entrywise[self.rows.copied] = outer[self.copies]
        return entrywise[self.matrix] * self.entries.present, outer[self.slacks]

    def dual(self) -> Dual:
        entrywise, linear = self.packed_multipliers()
        constant, adjoint, multipliers = self.entries.multipliers(self.packing.unpack(entrywise))
        if self.rows:
            constant += linear @ self.rows.rhs
            adjoint += self.packing.unpack(self.rows.adjoint(linear))
            multipliers |= self.rows.multipliers(linear)
        return Dual(constant, self.scaled.cost - adjoint, multipliers)

    def warm_start(self) -> WarmStart:
        unit, (entrywise, linear) = self.scaled.unit, self.packed_multipliers()
        rows = dict(zip(self.rows.signatures(), (linear * unit).tolist(), strict=True)) if self.rows else {}
        return WarmStart(self.penalty * unit, self.second[self.matrix], entrywise * unit, rows)

    def fitted(self, earlier: Solution | None) -> WarmStart | None:
        """Return the state of an earlier solve, or one made of its point and multipliers if only they fit."""
        if earlier is None or not isinstance(start := earlier.state, WarmStart):
            return None
        if len(start.point) == self.packing.size:
            return start
        order, terms, rows = self.scaled.order, self.scaled.form.terms, self.rows
        shapes = [(order, order), *(term.multiplier_shape(order) for term in terms)]
        if earlier.point is None or [each.shape for each in (earlier.point, *earlier.multipliers)] != shapes:
            return None
        entrywise = np.zeros((order, order))
        for term, multiplier in zip(terms, earlier.multipliers, strict=True):
            entrywise -= multiplier if isinstance(term, Nonnegative) else 0.0
        linear: dict[float, float] = {}
        if rows:
            scaled = np.concatenate([earlier.multipliers[place] for place in rows.heights]) / rows.factors
            linear = dict(zip(rows.signatures(), scaled.tolist(), strict=True))
        return WarmStart(
            start.penalty, self.packing.pack(earlier.point), self.packing.pack(entrywise), linear
        )

    def initial_state(self, earlier: Solution | None) -> Array:
        """Continue from `earlier` if it fits. New rows begin with a multiplier of zero.

        Otherwise an l1 penalty begins by cancelling all the cost that it can, as it will off the support.
        """
        state, rows = np.zeros_like(self.state), self.rows
        if (start := self.fitted(earlier)) is None:
            level = self.scaled.weight / self.penalty
            state[self.matrix] = self.pull.clip(-level, level)
            return state
        self.set_penalty(start.penalty / self.scaled.unit)
        entrywise = start.entrywise / start.penalty
        state[self.matrix] = start.point + entrywise
        if rows:
            linear = np.array([start.rows.get(key, 0.0) for key in rows.signatures()]) / start.penalty
            state[self.matrix] += rows.adjoint(linear)
            state[self.slacks] = rows.operator @ start.point - rows.rhs - linear
            state[self.copies] = (start.point - entrywise)[rows.copied]
        return state
