"""The dual bound over the Fantope, which is compact: any multipliers give one."""

from harness.arithmetic.ball import Ball
from harness.arrays import Arrays
from harness.forms.semidefinite import Semidefinite


def dual_bound(form: Semidefinite, witness: Arrays) -> Ball:
    """Return an upper bound on the optimum from `multiplier0`, `multiplier1`, ..., `level`, `factor`."""
    multipliers = [witness[f"multiplier{index}"] for index in range(len(form.terms))]
    return form.bound(*form.shares(multipliers), witness)
