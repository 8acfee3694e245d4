"""From nearly optimal multipliers of an SVM to the optimal ones, by an active-set method on the dual."""

import time

import numpy as np

from harness.arrays import Array
from harness.problems.duality.svm.machine import MOST_FREE, Machine, best_bias

MOST_PIVOTS = 500
RIDGE = 1e-11  # of the kernel's mean diagonal; where that is singular, a step then runs on to a bound
LEAST_VIOLATION = 1e-10  # of a margin


def pivoted(machine: Machine, start: Array, deadline: float) -> Array:
    """Return multipliers that are no worse than `start`, and optimal unless the pivots or the time run out.

    A Newton step moves the free multipliers until one meets 0 or C, and is held there. After a whole step,
    the held one whose margin is furthest on the wrong side of 1 is set free.
    """
    signs, penalty, multipliers = machine.signs, machine.penalty, start.copy()
    is_free, was_blocked = (start > 0) & (start < penalty), True
    for _ in range(MOST_PIVOTS):
        if time.perf_counter() > deadline or is_free.sum() > MOST_FREE:
            break
        values = machine.values(machine.direction(multipliers))
        bias = (signs - values)[is_free].mean() if is_free.any() else best_bias(signs, values)
        misses = signs - values - bias
        if not was_blocked:
            violations = np.where(multipliers > 0, -signs, signs) * misses * ~is_free
            if violations.max() <= LEAST_VIOLATION:
                break
            is_free[violations.argmax()] = True
        free = np.flatnonzero(is_free)
        step = signs[free] * _newton_step(machine.space.block(free), misses[free])
        ends = np.where(step > 0, penalty, 0.0)
        lengths = np.divide(ends - multipliers[free], step, out=np.full(len(free), np.inf), where=step != 0)
        length = lengths.min(initial=1.0)
        multipliers[free] = np.clip(multipliers[free] + length * step, 0.0, penalty)
        if was_blocked := bool(length < 1):
            blocking = lengths.argmin()
            multipliers[free[blocking]], is_free[free[blocking]] = ends[blocking], False
    return multipliers


def _newton_step(block: Array, misses: Array) -> Array:
    """Return the c with sum(c) = 0 for which `block` c is `misses`, but for a constant."""
    order = len(block)
    if order < 2:
        return np.zeros(order)
    unit = block.trace() / order or 1.0
    system = np.pad(block / unit + RIDGE * np.eye(order), (0, 1), constant_values=1.0)
    system[-1, -1] = 0.0
    return np.asarray(np.linalg.solve(system, np.append(misses, 0.0))[:-1] / unit)
