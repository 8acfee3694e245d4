"""The rational values that a problem's variables can take, by its bounds and its simplest constraints."""

import math
from typing import Any

import numpy as np
from flint import fmpq

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.arrays import Array
from harness.polynomial.polynomials import PAD, Polynomials
from harness.polynomial.problem import PolynomialProblem, Values

MOST_VALUES = 2**12  # of one variable
ROUNDS = 3  # of passing bounds through the linear constraints


def possible_values(exact: PolynomialProblem) -> dict[int, Values]:
    """Return, for the variables that have few, values within their bounds that include all feasible ones."""
    found, (lower, upper) = dict(exact.roots), implied_bounds(exact)
    for variable, (low, high) in enumerate(zip(lower, upper, strict=True)):
        is_integer = exact.integer[variable]
        if variable in found:
            found[variable] = [
                value
                for value in found[variable]
                if (low is None or low <= value) and (high is None or value <= high)
                if value.q == 1 or not is_integer
            ]
        elif low is not None and high is not None:
            if is_integer and high - low < MOST_VALUES:
                found[variable] = [fmpq(value) for value in range(int(low.ceil()), int(high.floor()) + 1)]
            elif low >= high:
                found[variable] = [low] if low == high else []
    return found


def implied_bounds(exact: PolynomialProblem) -> tuple[list[Any], list[Any]]:
    """Tighten the bounds by the linear constraints: in a'x + b >= 0, each term is at least minus the rest."""
    bounds, both = exact.bounds, (exact.stated_equalities, -exact.stated_equalities, exact.inequalities)
    lower = np.where(bounds.has_lower, rationals_of(bounds.lower), np.array(None)).tolist()
    upper = np.where(bounds.has_upper, rationals_of(bounds.upper), np.array(None)).tolist()

    def tighten(variable: int, end: fmpq, *, is_lower: bool) -> None:
        ends, stricter = (lower, max) if is_lower else (upper, min)
        if exact.integer[variable]:
            end = fmpq(end.ceil() if is_lower else end.floor())
        ends[variable] = end if ends[variable] is None else stricter(ends[variable], end)

    for variable, values in exact.roots.items():
        for end, is_lower in zip([*values[:1], *values[-1:]], (True, False), strict=False):
            tighten(variable, end, is_lower=is_lower)
    rows = _linear_rows(Polynomials.stacked(both))
    for row, constant in rows * ROUNDS:
        ends = {variable: (upper if weight > 0 else lower)[variable] for variable, weight in row.items()}
        open_ended = [variable for variable, end in ends.items() if end is None]
        most = constant + sum(row[variable] * end for variable, end in ends.items() if end is not None)
        for variable in (open_ended or row) if len(open_ended) < 2 else ():
            tighten(variable, (ends[variable] or 0) - most / row[variable], is_lower=row[variable] > 0)
    return lower, upper


def _linear_rows(polynomials: Polynomials) -> list[tuple[dict[int, fmpq], fmpq]]:
    linear = polynomials[polynomials.degrees == 1].pruned()
    terms, variables = linear.coefficients, linear.monomials.max(axis=1, initial=PAD)
    rows: list[dict[int, fmpq]] = [{} for _ in range(linear.size)]
    for row, variable, weight in zip(
        terms.row, variables[terms.col].tolist(), rationals_of(terms.values), strict=True
    ):
        rows[row][variable] = weight
    return [(row, row.pop(PAD, fmpq(0))) for row in rows]


def common_unit(rationals: Values | Array) -> fmpq:
    """Return the largest number of which all of these are whole multiples."""
    numerator = math.gcd(*(int(each.p) for each in rationals))
    return fmpq(numerator or 1, math.lcm(*(int(each.q) for each in rationals)))


def rationals_of(values: Ball) -> Array:
    if not (isinstance(values, ExactBall) and values.is_rational().all()):
        raise UnprovedError("enumeration needs coefficients and bounds that are rational")
    return values.entries
