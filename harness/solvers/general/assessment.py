"""What the harness will make of a point and of multipliers, estimated in floating point."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.forms.terms import FixedVector, Inequalities, L1Ball, Nonnegative
from harness.solvers.general.patching import patched
from harness.solvers.general.scaled import Scaled


@dataclass(frozen=True, eq=False)
class Dual:
    """At every feasible X the objective is at most constant + <matrix, X>.

    `multipliers` is keyed by the term's position, and leaves out the fixed vectors.
    """

    constant: float
    matrix: Array
    multipliers: Mapping[int, Array]


@dataclass(frozen=True, eq=False)
class Primal:
    """A point of the Fantope. `repair` is the value lost by mixing in enough of the interior point."""

    point: Array
    value: float
    violation: float
    repair: float


def completed(scaled: Scaled, dual: Dual) -> tuple[float, Mapping[int, Array]]:
    """Return the bound, with the best multipliers for the fixed vectors.

    They decouple those vectors from the rest of the matrix, and lift them to its largest eigenvalue.
    """
    matrix, fixed = dual.matrix, scaled.fixed
    if not scaled.vectors.size:
        return dual.constant + np.linalg.eigvalsh(matrix)[-scaled.k :].sum(), dual.multipliers
    values = np.linalg.eigvalsh(scaled.deflated(matrix, -float(np.linalg.norm(matrix)))[0])[::-1]
    free = max(scaled.k - fixed.shape[1], 0)
    bound = dual.constant + np.vdot(fixed, matrix @ fixed) + values[:free].sum()
    columns = 2 * scaled.deflated(matrix, values[0])[1] @ np.linalg.pinv(scaled.vectors.T @ fixed)
    places = [place for place, term in enumerate(scaled.form.terms) if isinstance(term, FixedVector)]
    return bound, {**dual.multipliers, **dict(zip(places, columns.T, strict=True))}


def measured(scaled: Scaled, point: Array) -> Primal:
    value = scaled.value(point)
    return Primal(point, value, scaled.form.violation_of_terms(point), repair_cost(scaled, point, value))


def improved(scaled: Scaled, primal: Primal) -> Primal:
    """Return a patched point if that is better once repaired. It may exceed the cap a little."""
    if not scaled.patchable:
        return primal
    candidates = (
        measured(scaled, point) for point in patched(primal.point, abs(scaled.fixed[:, 0]), scaled.k)
    )
    best = max([primal, *candidates], key=lambda candidate: candidate.value - candidate.repair)
    if best is primal:
        return primal
    return replace(best, violation=max(best.violation, np.linalg.eigvalsh(best.point)[-1] - 1))


def repair_cost(scaled: Scaled, point: Array, value: float) -> float:
    interior = scaled.form.interior
    if interior is None:
        return 0.0
    odds = 0.0
    for term in scaled.form.terms:
        if isinstance(term, Nonnegative):
            excess, room = -point, interior
        elif isinstance(term, Inequalities):
            excess, room = term.excess(point), -term.excess(interior)
        elif isinstance(term, L1Ball):
            excess, room = np.abs(point).sum() - term.radius, term.radius - np.abs(interior).sum()
        else:
            continue
        odds = max(odds, float(np.max(excess / np.where(room > 0, room, np.inf), initial=0.0)))
    return odds / (1 + odds) * abs(value - scaled.value(interior))
