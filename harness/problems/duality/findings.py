"""The evidence about an LP or QP, with the names of its constraints and variables.

Multipliers are shown as textbooks have them: an inequality's is nonnegative whichever way it points, and is
the rate at which the optimum falls as the limit is loosened, or as an equality's right side is raised.
"""

from typing import Any

import numpy as np

from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset
from harness.forms.quadratic import Polyhedron
from harness.problems.duality.membership import ROUNDING
from harness.problems.session import Session
from harness.proof.evidence import Exhibit, Kind, Style

MOST_NAMED = 12


def record(session: Session, data: Dataset, region: Polyhedron) -> None:
    """Add the conflict, the ray or the active constraints to the solve's row."""
    names = _names(data)
    if (found := session.best(Kind.INFEASIBLE)) is not None:
        weights = np.abs(found.witness["farkas"])
        session.measure(conflict=_listed(names, weights, weights > 0))
    elif (found := session.best(Kind.UNBOUNDED)) is not None:
        ray = found.witness["ray"]
        session.measure(ray=_listed(names[data.rows :], ray, ray != 0))
    elif (found := session.best(Kind.POINT)) is not None and "multipliers" in found.witness:
        sides = _sides(region, found.witness["point"])
        multipliers = _as_shown(found.witness["multipliers"], sides)
        active = (sides == "lower") | (sides == "upper")
        session.measure(active=int(active.sum()), active_constraints=_listed(names, multipliers, active))
        if data.rows <= MOST_NAMED and multipliers[: data.rows].any():
            series = {"multiplier": multipliers[: data.rows]}
            session.show(Exhibit("Multipliers", Style.BARS, series, "", "multiplier", data.row_names))


def describe(data: Dataset, region: Polyhedron, witness: Arrays) -> dict[str, Any]:
    import pandas as pd

    constraints = pd.Index(_names(data), name="constraint")
    if "farkas" in witness:
        farkas = witness["farkas"]
        columns = {"side": np.where(farkas > 0, "upper", "lower"), "limit": region.pressed(farkas) + 0.0}
        return {"conflict": pd.DataFrame({**columns, "weight": np.abs(farkas)}, constraints)[farkas != 0]}
    point, variables = witness["point"], pd.Index(data.column_names, name="variable")
    found = {"x": pd.Series(point + 0.0, variables, name="x")}
    if "ray" in witness:
        return found | {"ray": pd.Series(witness["ray"] + 0.0, variables, name="ray")}
    sides = _sides(region, point)
    columns = {"value": region.activity(point), "lower": region.lower, "upper": region.upper}
    table = (pd.DataFrame(columns, constraints) + 0.0).assign(active=sides)
    if "multipliers" in witness:
        table["multiplier"] = _as_shown(witness["multipliers"], sides)
    table = table[np.isfinite(region.lower) | np.isfinite(region.upper)]
    return found | {"constraints": table.sort_values("active", key=lambda side: side == "", kind="stable")}


def _names(data: Dataset) -> Array:
    """A variable's own limits go by its name."""
    return np.array([*data.row_names, *data.column_names], dtype=object)


def _sides(region: Polyhedron, point: Array) -> Array:
    """Return the limit that each constraint is at: lower, upper, equality or none."""
    activity, near = region.activity(point), 4 * ROUNDING * region.magnitude(point)
    at = [region.lower == region.upper, activity - region.lower <= near, region.upper - activity <= near]
    return np.select(at, ["equality", "lower", "upper"], "")


def _as_shown(multipliers: Array, sides: Array) -> Array:
    return np.where(sides == "equality", multipliers, np.abs(multipliers)) + 0.0


def _listed(names: Array, values: Array, chosen: Array) -> str:
    """Name the chosen entries with their values, the largest first."""
    order = np.flatnonzero(chosen)[np.argsort(-np.abs(values[chosen]), kind="stable")]
    shown = [f"{names[index]}: {values[index]:.6g}" for index in order[:MOST_NAMED]]
    return "; ".join(shown + [f"and {len(order) - MOST_NAMED} more"] * (len(order) > MOST_NAMED))
