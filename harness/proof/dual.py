"""The dual bound."""

from harness.arithmetic.ball import Ball
from harness.arrays import Arrays
from harness.forms.semidefinite import Semidefinite, fantope_bound


def dual_bound(form: Semidefinite, witness: Arrays) -> Ball:
    """Return an upper bound on the optimum from `multiplier0`, `multiplier1`, ..., `level`, `factor`."""
    multipliers = [witness[f"multiplier{index}"] for index in range(len(form.terms))]
    constant, matrix = form.lagrangian(multipliers)
    return constant + fantope_bound(matrix, form.k, float(witness["level"]), witness["factor"])
