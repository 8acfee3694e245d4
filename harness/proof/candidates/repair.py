"""Candidates for a strictly feasible point near a solver's. Nothing here is trusted."""

from collections.abc import Iterator

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.proof.feasible import restored, without_fixed_vector
from harness.proof.rounding import UNIT

HEADROOM = (8.0, 1e3, 1e6)  # slack to aim for, in roundings per row


def relaxed_witnesses(form: Semidefinite, raw: Array) -> Iterator[Arrays]:
    """Yield witnesses for `feasible_point`, if a closed formula restores the equalities."""
    if form.interior is None:
        return
    try:
        point = restored(form, raw)
    except UnprovedError:
        return
    yield from ({"relaxed": mixed} for mixed in _mixtures(form, point, form.interior))


def corrected_witnesses(form: Semidefinite, raw: Array) -> Iterator[Arrays]:
    """Yield witnesses for `corrected_point`, under any equalities."""
    from harness.proof.candidates.planning import Projection
    from harness.proof.fantope_equations import equations_of, triangle_places

    if form.interior is None:
        return
    equations, places, lower = equations_of(form), triangle_places(form.order), np.tril_indices(form.order)
    ones = np.ones(len(lower[0]))
    try:
        projection = Projection(equations.matrix.mid, equations.shift.mid, ones, ones > 0)
    except UnprovedError:
        return
    point, interior = (projection(matrix[lower])[places] for matrix in (raw, form.interior))
    plan = vars(projection.plan())
    yield from (
        {"point": mixed[lower], **plan} for mixed in _mixtures(form, form.cost.exact(point), interior)
    )


def _mixtures(form: Semidefinite, point: Ball, interior: Array) -> Iterator[Array]:
    """Yield (1 - s) X + s X0 for the least shares s of the interior point that should be feasible."""
    own, inner = _slacks(form, point), _slacks(form, point.exact(interior))
    if not (np.isfinite(own).all() and (inner > 0).all()):
        return
    for headroom in HEADROOM:
        wanted = headroom * UNIT * (form.order + 16) * np.maximum(form.k, inner)
        short = (own < wanted) & (own < inner)
        share = min(1.0, float(((wanted - own)[short] / (inner - own)[short]).max(initial=0.0)))
        yield (1 - share) * point.mid + share * interior


def _slacks(form: Semidefinite, point: Ball) -> Array:
    """Return the room in every inequality. Each is concave, so mixing gains at least its share."""
    slacks = [slack.mid.ravel() for term in form.terms if (slack := term.slack(point)) is not None]
    slacks.append(np.linalg.eigvalsh(point.mid)[:1])
    if form.k > 1:
        slacks.append(1 - np.linalg.eigvalsh(without_fixed_vector(form, point).mid)[-1:])
    return np.concatenate(slacks)
