"""Whether a relaxation holds the hard problem's feasible points, once they are lifted. In floating point."""

import sys

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array, Arrays
from harness.forms.semidefinite import Semidefinite
from harness.forms.spectrum import spectrum_of
from harness.forms.terms import Equalities, Linear, Term

TOLERANCE = 1e-7  # far above the rounding errors of a lifted point, whose entries are at most 1
SHOWN_ENTRIES = 12


def fault_of(form: Semidefinite, lifted: Array, value: Ball) -> str:
    """Return how a lifted point fails to be feasible with this value in the form, or nothing."""
    if lifted.shape != form.cost.shape:
        return f"has the shape {lifted.shape}, not {form.cost.shape}"
    if not np.abs(lifted - lifted.T).max() <= TOLERANCE:
        return "is not symmetric and finite"
    if abs(lifted.trace() - form.k) > TOLERANCE * form.k:
        return f"has the trace {lifted.trace():.8g}, not {form.k}"
    eigenvalues = spectrum_of(lifted, form.k).values
    if eigenvalues[-1] < -TOLERANCE or eigenvalues[0] > 1 + TOLERANCE:
        return f"has eigenvalues from {eigenvalues[-1]:.3g} to {eigenvalues[0]:.8g}, not within 0 and 1"
    for index, term in enumerate(form.terms):
        if (violation := term.violation(lifted, form.k)) > TOLERANCE:
            place = f"{_worst_row(term, lifted)}terms[{index}]"
            return f"violates {place}, {type(term).__name__}, by {violation:.2g}"
    relaxed = form.estimate(lifted)
    size = float(np.vdot(abs(form.cost).upper, np.abs(lifted))) + abs(relaxed) + abs(form.constant)
    room = TOLERANCE * size + sys.float_info.min**0.9  # and the allowances for underflow
    if not value.lower.item() - room <= relaxed <= value.upper.item() + room:
        return f"has the value {relaxed:.8g} in the form, not {value.mid.item():.8g}"
    return ""


def _worst_row(term: Term, lifted: Array) -> str:
    if not isinstance(term, Linear):
        return ""
    excess = term.excess(lifted)
    return f"row {(np.abs(excess) if isinstance(term, Equalities) else excess).argmax()} of "


def in_brief(point: Arrays) -> str:
    shown = (
        f"{name} = {np.array2string(values.ravel(), sys.maxsize, 3, separator=', ', threshold=SHOWN_ENTRIES)}"
        for name, values in point.items()
    )
    return ", ".join(shown)
