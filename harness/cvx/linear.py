"""CVXPY's affine atoms, evaluated exactly."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from harness.cvx.affine import Affine, Complex
from harness.cvx.draft import ConeKind, Draft, NotConvexError
from harness.errors import InputError

Rule: TypeAlias = Callable[..., Complex]  # of the draft, the atom, and the values of its arguments

LONGEST_EXPANDED_SUM = 64  # a longer cumulative sum gets variables of its own


def rearrange(draft: Draft, atom: Any, *values: Complex) -> Complex:
    return Complex.jointly(lambda parts: Affine.arranged(atom.numeric, parts), values)


def add(draft: Draft, atom: Any, *values: Complex) -> Complex:
    return Complex.jointly(Affine.total, values)


def broadcast(draft: Draft, atom: Any, value: Complex) -> Complex:
    return value.map(lambda part: part.broadcast(atom.shape))


def transpose(draft: Draft, atom: Any, value: Complex) -> Complex:
    axes = range(atom.ndim)[::-1] if atom.axes is None else [axis % atom.ndim for axis in atom.axes]
    return value.map(lambda part: part.permuted(axes))


def diagonal_matrix(draft: Draft, atom: Any, value: Complex) -> Complex:
    order = atom.shape[0]
    first = atom.k if atom.k >= 0 else -atom.k * order
    return value.map(lambda part: replace(part, shape=atom.shape, row=first + part.row * (order + 1)))


def trace(draft: Draft, atom: Any, value: Complex) -> Complex:
    total = value.map(lambda part: part.diagonal().sum())
    if total.imag is None or not atom.is_real():
        return total
    draft.note(
        f"{draft.place}: the trace of a matrix that CVXPY takes for Hermitian stands for its real part"
    )
    return Complex(total.real)


def cumulative_sum(draft: Draft, atom: Any, value: Complex) -> Complex:
    def accumulate(rows: Affine) -> Affine:
        length = rows.shape[1]
        if length <= LONGEST_EXPANDED_SUM or rows.is_constant or not draft.is_affine(rows):
            step = 1
            while step < length:
                rows, step = rows + _delayed(rows, step), 2 * step
            return rows
        nonnegative, nonpositive = (np.logical_and.accumulate(each, axis=1) for each in draft.signs(rows))
        sums = draft.variables(rows.shape, sign=np.where(nonpositive, -1, nonnegative))
        draft.constrain(ConeKind.ZERO, sums - _delayed(sums, 1) - rows)
        return sums

    return value.map(lambda part: along_axis(accumulate, part, atom.axis))


def along_axis(function: Callable[[Affine], Affine], value: Affine, axis: int | None) -> Affine:
    """Apply a function of a matrix's rows to the lines along an axis."""
    rows = function(value.along(axis))
    if axis is None or not value.shape:
        return rows
    shape = np.moveaxis(value.places, axis, -1).shape
    return rows.taken(np.moveaxis(rows.places.reshape(shape), -1, axis))


def _delayed(rows: Affine, steps: int) -> Affine:
    return rows.taken(np.pad(rows.places[:, :-steps], ((0, 0), (steps, 0))))


def _bilinear(product: Callable[[Draft, Affine, Affine], Affine]) -> Rule:
    return lambda draft, atom, left, right: left.times(right, partial(product, draft))


def _matrix_product(draft: Draft, left: Affine, right: Affine) -> Affine:
    if not (left.shape and right.shape):
        return draft.product(left, right)
    left = left.reshape(1, left.size) if len(left.shape) == 1 else left
    right = right.reshape(right.size, 1) if len(right.shape) == 1 else right
    if left.shape[:-2] != right.shape[:-2]:
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (each.broadcast(stack + each.shape[-2:]) for each in (left, right))
    return draft.matrix_product(left, right)


def _kronecker(draft: Draft, left: Affine, right: Affine) -> Affine:
    return draft.product(
        left.reshape(left.shape[0], 1, left.shape[1], 1), right.reshape(1, right.shape[0], 1, right.shape[1])
    )


def _convolution(draft: Draft, left: Affine, right: Affine) -> Affine:
    products = draft.product(left.reshape(left.size, 1), right.reshape(1, right.size))
    row = np.add(*np.divmod(products.row, right.size))
    return Affine.gathered((left.size + right.size - 1,), row, products.col, products.values)


def divide(draft: Draft, atom: Any, dividend: Complex, divisor: Complex) -> Complex:
    if not divisor.is_constant:
        raise NotConvexError.because("the divisor is not a constant that can be evaluated exactly")
    real = divisor.real
    if divisor.imag is not None:
        dividend = dividend.times(divisor.conjugate(), Affine.__mul__)
        real = real * real + divisor.imag * divisor.imag
    numbers = real.constants()
    if not (np.abs(numbers.signs()) == 1).all():
        raise InputError("it divides by zero")
    inverse = Affine.constant(numbers.reciprocal(), real.shape)
    return dividend.map(lambda part: part * inverse)


REARRANGEMENTS = "Concatenate Hstack Vstack diag_mat index reshape special_index upper_tri"
WRAPS = "hermitian nonneg nonpos nsd psd skew_symmetric symmetric"  # what they assert is not believed

RULES: dict[str, Rule] = {
    **dict.fromkeys(REARRANGEMENTS.split(), rearrange),
    **{f"{name}_wrap": lambda draft, atom, value: value for name in WRAPS.split()},
    "AddExpression": add,
    "DivExpression": divide,
    "MulExpression": _bilinear(_matrix_product),
    "NegExpression": lambda draft, atom, value: value.map(Affine.__neg__),
    "Promote": broadcast,
    "Sum": lambda draft, atom, value: value.map(lambda part: part.along(atom.axis).sum()),
    "Trace": trace,
    "broadcast_to": broadcast,
    "conj": lambda draft, atom, value: value.conjugate(),
    "conv": _bilinear(_convolution),
    "convolve": _bilinear(_convolution),
    "cumsum": cumulative_sum,
    "diag_vec": diagonal_matrix,
    "imag": lambda draft, atom, value: Complex(value.imag_or_zero),
    "kron": _bilinear(_kronecker),
    "multiply": _bilinear(lambda draft, left, right: draft.product(left, right)),
    "real": lambda draft, atom, value: Complex(value.real),
    "transpose": transpose,
}
