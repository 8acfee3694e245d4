"""The evidence about an LP or QP, with the names of its constraints and variables.

Multipliers are shown as textbooks have them: an inequality's is nonnegative whichever way it points, and is
the rate at which the optimum improves as the limit is loosened, or as an equality's right side is raised.
"""

from typing import Any

import numpy as np

from harness.arithmetic.exact import ExactBall, from_text
from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset
from harness.forms.approximate import Stack, gradient, product
from harness.problems.conic.findings import MOST_NAMED, largest_entries
from harness.problems.conic.inquiry import approximate
from harness.problems.labelled import Labelled, Labels
from harness.problems.session import Session
from harness.proof.conic import RAY, Prover
from harness.proof.evidence import Exhibit, Style
from harness.proof.tree import Kind

ROUNDING = 2.0**-50  # of a constraint's terms: what counts as zero beside an exact witness
NEAR = 1e-7  # and beside one that is only near an exact point
SIDES = np.array(["", "upper", "equality", "lower"])  # by 0, 1, 2 and -1


def record(session: Session, data: Dataset, prover: Prover) -> None:
    """Add the conflict, the ray or the active constraints to the solve's row."""
    names = _names(data)
    if (found := session.best(Kind.INFEASIBLE)) is not None:
        weights = np.abs(_farkas(data, prover, found.witness))
        session.measure(conflict=largest_entries(names, weights, weights > 0))
    elif (found := session.best(Kind.UNBOUNDED)) is not None:
        ray = _direction(found.witness[RAY + "point"])
        session.measure(ray=largest_entries(names[data.rows :], ray, ray != 0))
    elif (found := session.best(Kind.POINT)) is not None and _has_multipliers(data, found.witness):
        _, sides, multipliers = _constraints(data, prover, found.witness)
        active = np.abs(sides) == 1
        session.measure(
            active=int(active.sum()), active_constraints=largest_entries(names, multipliers, active)
        )
        if data.rows <= MOST_NAMED and multipliers[: data.rows].any():
            series = {"multiplier": multipliers[: data.rows]}
            session.show(Exhibit("Multipliers", Style.BARS, series, "", "multiplier", data.row_names))


def describe(data: Dataset, prover: Prover, witness: Arrays) -> dict[str, Any]:
    constraints = Labels.of(_names(data), "constraint")
    lower, upper = data.extras["lower"], data.extras["upper"]
    if "is_farkas" in witness:
        farkas = _farkas(data, prover, witness)
        columns = {
            "side": np.where(farkas > 0, "upper", "lower"),
            "limit": np.where(farkas > 0, upper, lower),
        }
        conflict = Labelled.table({**columns, "weight": np.abs(farkas)}, constraints)
        return {"conflict": conflict.take(np.flatnonzero(farkas))}
    point, variables = _point(witness), Labels.of(data.column_names, "variable")
    found = {"x": Labelled.vector(point, variables, "x")}
    if RAY + "point" in witness:
        return found | {"ray": Labelled.vector(_direction(witness[RAY + "point"]), variables, "ray")}
    values, sides, multipliers = _constraints(data, prover, witness)
    columns = {"value": values + 0.0, "lower": lower + 0.0, "upper": upper + 0.0, "active": SIDES[sides]}
    if _has_multipliers(data, witness):
        columns["multiplier"] = multipliers
    limited = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    active_first = limited[np.argsort(sides[limited] == 0, kind="stable")]
    return found | {"constraints": Labelled.table(columns, constraints).take(active_first)}


def _names(data: Dataset) -> Array:
    """A variable's own limits go by its name."""
    return np.array([*data.row_names, *data.column_names], dtype=object)


def _is_text(vector: Array) -> bool:
    return bool(vector.dtype == np.uint8)


def _point(witness: Arrays) -> Array:
    return np.asarray((witness["nearest"] if "nearest" in witness else approximate(witness["point"])) + 0.0)


def _direction(vector: Array) -> Array:
    return _normalised(from_text(vector) if _is_text(vector) else ExactBall.exact(vector))


def _normalised(ray: ExactBall) -> Array:
    return (ray / abs(ray).max()).mid


def _farkas(data: Dataset, prover: Prover, witness: Arrays) -> Array:
    """Return the weights of the rows, and those of the variables' limits that they imply."""
    if _is_text(witness["point"]):
        weights = from_text(witness["point"])
        return _normalised(ExactBall.concatenate([weights, -(prover.exact().terms[0].matrix.T @ weights)]))
    rows = witness["point"]
    implied = -(data.matrix.T @ rows)
    return _direction(
        np.append(rows, implied * (np.abs(implied) > NEAR * (abs(data.matrix.T) @ np.abs(rows))))
    )


def _has_multipliers(data: Dataset, witness: Arrays) -> bool:
    return "multipliers" in witness and len(witness["multipliers"]) == data.rows


def _constraints(data: Dataset, prover: Prover, witness: Arrays) -> tuple[Array, Array, Array]:
    """Return each constraint's value, side and multiplier. What differs by rounding alone is shown as equal.

    The side is -1 or 1 at the lower or upper limit, 2 if they are one, and else 0.
    """
    program, point = prover.rounded(), _point(witness)
    matrix, lower, upper = program.terms[0].matrix, data.extras["lower"], data.extras["upper"]
    of_rows = witness["multipliers"] if _has_multipliers(data, witness) else np.zeros(data.rows)
    near = ROUNDING if _is_text(witness["point"]) else NEAR
    with np.errstate(all="ignore"):
        values, sizes = Stack(program.terms, program.domain).activity(point)
        at_lower, at_upper = values - lower <= near * sizes, upper - values <= near * sizes
        sides = np.where(data.extras["fixed"], 2, np.where(at_lower, -1, at_upper))
        pulled, weights = product(matrix.T, of_rows)
        slope = gradient(program, point)
        reduced = slope - pulled
        reduced[
            (abs(reduced) <= near * (weights + abs(slope) + abs(program.cost.mid)))
            | (sides[data.rows :] == 0)
        ] = 0.0
    multipliers = np.append(of_rows, reduced)
    values = np.where(sides > 0, upper, np.where(sides < 0, lower, values))
    return values, sides, np.where(sides == 2, multipliers, np.abs(multipliers)) + 0.0
