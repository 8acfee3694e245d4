"""Nasty small programs, and their exact answers by enumeration in Python's own fractions."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np

from harness.data.programs import inline_program, program


def nasty(rng, *, curved):
    """Return rows (a, b) of a'x <= b, a cost c and a matrix F, for min c'x + |Fx|^2 / 2.

    Rows are nearly parallel or nearly opposite, and pass through one point or miss it by a hair.
    """

    def integers(*shape):
        return rng.integers(-2, 3, shape).astype(object) * Fraction(1)

    def hair():
        return Fraction(int(rng.integers(-1, 2)), 10 ** int(rng.choice([7, 10, 14, 18, 30])))

    def near(vector):
        return vector * int(rng.choice([-1, 1])) + integers(size) * hair()

    size = int(rng.integers(1, 4))
    centre = integers(size) * Fraction(10) ** int(rng.choice([0, 0, -9, 9]))
    rows = []
    for _ in range(rng.integers(1, 6)):
        normal = near(rows[-1][0]) if rows and rng.random() < 0.4 else integers(size)
        if rng.random() < 0.3:
            normal = np.eye(size, dtype=int).astype(object)[rng.integers(size)] * Fraction(
                int(rng.choice([-1, 1]))
            )
        rows.append((normal, normal @ centre + (hair() if rng.random() < 0.7 else int(rng.integers(3)))))
    cost = near(rows[0][0]) if rng.random() < 0.5 else integers(size)
    factor = integers(int(rng.integers(1, size + 1)) if curved else 0, size)
    if len(factor) > 1 and rng.random() < 0.5:
        factor[1] = near(factor[0])
    return rows, cost, factor


def boxed(rng, *, curved):
    """Return data with ranges, equations and bounds, some barely crossed, and its rows, cost and factor."""
    count, size = rng.integers(1, 4, 2)
    matrix, cost = rng.integers(-2, 3, (count, size)), rng.integers(-2, 3, size)
    factor = rng.integers(-1, 2, (2 * curved, size))
    lower = rng.integers(-2, 2, count + size) * 1.0
    upper = lower + rng.choice(
        [0, 1, 2, 2.0**-51, -(2.0**-51), np.inf], len(lower), p=[0.15, 0.1, 0.1, 0.1, 0.05, 0.5]
    )
    lower[rng.random(len(lower)) < 0.4] = -np.inf
    limits, bounds = (lower[:count], upper[:count]), (lower[count:], upper[count:])
    normals = np.vstack([matrix, np.eye(size, dtype=int)]).astype(object)
    rows = [
        (a, Fraction(b))
        for a, b in [*zip(normals, upper, strict=True), *zip(-normals, -lower, strict=True)]
        if b < np.inf
    ]
    data = program(cost, matrix, limits, bounds, hessian=factor.T @ factor)
    return data, (rows, cost.astype(object), factor.astype(object))


def as_data(rows, cost, factor):
    def linear(coefficients):
        return " + ".join(f"({value})*x{index}" for index, value in enumerate(coefficients))

    objective = " + ".join([linear(cost), *(f"({linear(row)})^2/2" for row in factor)])
    constraints = {f"row {index}": f"{linear(a)} <= {b}" for index, (a, b) in enumerate(rows)}
    return inline_program({"minimize": objective, "subject_to": constraints})


def optimum(rows, cost, factor):
    """Return the minimum: inf if nothing is feasible, and -inf if the objective has no lower bound."""
    size = len(cost)
    if _minimum(rows, 0 * cost, np.eye(size, dtype=int).astype(object)) is None:
        return math.inf
    found = _minimum(rows, cost, factor.T @ factor)
    return -math.inf if found is None else found


def _minimum(rows, cost, hessian):
    """Try every active set. If there is an optimum, some set's equations have only optima as solutions."""
    size = len(cost)
    for count in range(min(size, len(rows)) + 1):
        for active in combinations(rows, count):
            equations = [[*hessian[j], *(a[j] for a, _ in active), -cost[j]] for j in range(size)]
            if (found := _solve(equations + [[*a, *[0] * count, b] for a, b in active])) is not None:
                point = np.array(found[:size], dtype=object)
                if all(y >= 0 for y in found[size:]) and all(a @ point <= b for a, b in rows):
                    return cost @ point + point @ hessian @ point / 2
    return None


def _solve(equations):
    """Return some solution by Gauss-Jordan elimination, or None. The last column is the right side."""
    pivots, rest = {}, [list(map(Fraction, row)) for row in equations]
    for column in range(len(equations)):
        if (place := next((index for index, row in enumerate(rest) if row[column]), None)) is not None:
            row = rest.pop(place)
            row = [entry / row[column] for entry in row]
            for other in (*rest, *pivots.values()):
                if factor := other[column]:
                    other[:] = [entry - factor * own for entry, own in zip(other, row, strict=True)]
            pivots[column] = row
    if any(row[-1] for row in rest):
        return None
    return [pivots[column][-1] if column in pivots else Fraction(0) for column in range(len(equations))]
