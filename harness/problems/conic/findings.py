"""A conic program's active constraints, conflict or ray, by name, for a solve's row. They prove nothing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from harness.arrays import Array
from harness.forms.approximate import usable
from harness.problems.conic.inquiry import Inquiry, approximate
from harness.proof.conic import RAY
from harness.proof.tree import Kind

MOST_NAMED = 12
NEGLIGIBLE = 1e-7  # an entry of a ray below this share of the largest is an interior point's zero
NEAR_LIMIT = 1e-6  # of a row's terms: with less room than this, it is active

Named = Mapping[str, float]


def record(
    inquiry: Inquiry,
    constraints: Callable[[Array | None, Array, Array], Named],
    ray: Callable[[Array], Named],
) -> None:
    """Measure `conflict`, `ray` or `active_constraints`, in the names that the two functions give.

    `constraints` takes the point, or None for a Farkas ray; the rows' multipliers; and a mark for each row,
    and then for each variable's limits, that counts. `ray` takes a direction. Active constraints take a
    decomposition of each block, so they are left out where no table is kept.
    """
    session, stack = inquiry.session, inquiry.stack
    rows = len(stack.shift) - stack.domain.size
    with session.aside(), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        if (found := session.best(Kind.INFEASIBLE)) is not None:
            weights = constraints(None, approximate(found.witness["point"]), np.ones(len(stack.shift), bool))
            session.measure(conflict=_direction(weights))
        elif (found := session.best(Kind.UNBOUNDED)) is not None:
            session.measure(ray=_direction(ray(approximate(found.witness[RAY + "point"]))))
        elif (found := session.best(Kind.POINT)) is not None and session.options.scored and session.closed():
            point = approximate(found.witness["point"])
            if (multipliers := usable(found.witness.get("multipliers"), rows)) is not None:
                active = constraints(point, multipliers, _is_active(inquiry, point))
                values = np.array(list(active.values()))
                session.measure(
                    active_constraints=largest_entries(list(active), values, values != 0) or "none"
                )


def _is_active(inquiry: Inquiry, point: Array) -> Array:
    """Mark the rows at a limit, and all those of a cone on whose boundary the point lies."""
    stack, scale = inquiry.stack, np.maximum(np.abs(point), inquiry.units.variables)
    values = stack.activity(point)[0] + stack.shift
    terms = stack.activity(scale)[1] + np.abs(stack.shift)
    return np.asarray(stack.depths(values) <= NEAR_LIMIT * stack.per_cone(terms))


def _direction(entries: Named) -> str:
    values = np.array(list(entries.values()))
    values = values / np.abs(values).max(initial=0.0)
    return largest_entries(list(entries), values, np.abs(values) > NEGLIGIBLE)


def largest_entries(names: Sequence[str] | Array, values: Array, chosen: Array) -> str:
    """Name the chosen entries with their values, the largest first."""
    order = np.flatnonzero(chosen)[np.argsort(-np.abs(values[chosen]), kind="stable")]
    shown = [f"{names[index]}: {values[index]:.6g}" for index in order[:MOST_NAMED]]
    return "; ".join(shown + [f"and {len(order) - MOST_NAMED} more"] * (len(order) > MOST_NAMED))
