"""ADMM, written as the Douglas-Rachford iteration  t <- t + second(2 first(t) - t) - first(t)."""

import numpy as np

from harness.arrays import Array
from harness.forms.terms import EqualDiagonal, Linear
from harness.solvers.general.anderson import Anderson
from harness.solvers.general.entrywise import Entries
from harness.solvers.general.fantope import Fantope
from harness.solvers.general.packing import Packing
from harness.solvers.general.progress import Dual, Progress
from harness.solvers.general.rows import Rows
from harness.solvers.general.scaled import Scaled


class Splitting:
    def __init__(self, scaled: Scaled) -> None:
        self.scaled, self.packing, self.fantope = scaled, Packing(scaled.order), Fantope(scaled)
        self.cost = self.packing.pack(scaled.cost)
        self.entries = Entries(scaled, self.packing.counts)
        linear = any(isinstance(term, Linear | EqualDiagonal) for term in scaled.form.terms)
        self.rows = Rows(scaled, self.packing, self.entries) if linear else None
        end = self.packing.size + (self.rows.count if self.rows else 0)
        self.size = end + (len(self.rows.copied) if self.rows else 0)
        self.matrix = slice(self.packing.size)
        self.slacks, self.copies = slice(self.packing.size, end), slice(end, None)

    def step(self, state: Array, penalty: float) -> Array:
        rows, matrix, slacks, copies = self.rows, self.matrix, self.slacks, self.copies
        first = np.empty_like(state)
        first[matrix] = state[matrix] - self.entries.removed(state[matrix], penalty)
        if rows:
            touched, first[slacks] = rows.project(state[matrix], state[slacks], state[copies])
            first[rows.touched], first[copies] = touched, touched[: len(rows.copied)]
        reflected = 2 * first - state
        second = np.empty_like(state)
        factor = self.fantope.project(self.packing.unpack(reflected[matrix] + self.cost / penalty))
        self.point = factor @ factor.T
        self.packing.pack(self.point, out=second[matrix])
        if rows:
            second[slacks] = rows.allowed(reflected[slacks])
            if len(rows.copied):
                second[copies] = reflected[copies] - self.entries.removed(reflected[copies], penalty)
        self.first, self.second, self.state = first, second, state
        return second - first

    def dual(self, penalty: float) -> Dual:
        rows = self.rows
        total = penalty * (self.state - self.first)[self.matrix]
        outer = penalty * (2 * self.first - self.state - self.second)
        if rows:
            total[rows.copied] = outer[self.copies]
        constant, adjoint, multipliers = self.entries.multipliers(self.packing.unpack(total))
        if rows:
            stacked = outer[self.slacks]
            constant += stacked @ rows.rhs
            adjoint += self.packing.unpack(stacked @ rows.operator / self.packing.counts)
            multipliers |= rows.multipliers(stacked)
        return Dual(constant, self.scaled.cost - adjoint, multipliers)


def run_admm(scaled: Scaled, progress: Progress, start: object) -> object:
    splitting = Splitting(scaled)
    anderson = Anderson(splitting.size)
    state, penalty = np.zeros(splitting.size), scaled.norm or 1.0
    while True:
        residual = splitting.step(state, penalty)
        progress.iterations += 1
        exhausted = progress.exhausted
        if exhausted or progress.iterations % 20 == 0:
            progress.offer(splitting.point, splitting.dual(penalty))
            if exhausted or progress.shortfall <= 1:
                return None
        state = anderson.advance(state, residual, float(np.linalg.norm(residual)))
