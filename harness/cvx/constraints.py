"""CVXPY's constraints. A rule returns the constraint's multiplier, in terms of those of its entries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from harness.arithmetic.exact import ExactBall
from harness.cvx import epigraphs
from harness.cvx.affine import Affine, Complex, Shape
from harness.cvx.atoms import affine
from harness.cvx.draft import ConeKind, Curvature, Draft
from harness.cvx.numbers import Numbers
from harness.cvx.spectral import affine_matrix, triangle_places
from harness.errors import InputError

SUM_TOLERANCE = 2.0**-40  # weights that add up to 1 this nearly are taken to be shares of their sum


def _nonnegative(draft: Draft, slack: Complex) -> Complex:
    entries = draft.require(Curvature.CONCAVE, slack.as_real(), "the greater side less the smaller")
    return Complex(draft.nonnegative(entries).multiplier(entries.shape))


def _zero(draft: Draft, slack: Complex) -> Complex:
    parts = [draft.require(Curvature.AFFINE, part, "each side of an equation") for part in slack.parts]
    return Complex(*(draft.constrain(ConeKind.ZERO, part).multiplier(part.shape) for part in parts))


def dual_matrices(first: int, shape: Shape) -> Affine:
    """Share the duals of lower triangles, whose entries are numbered from `first`, with the upper ones."""
    col, shares = first + triangle_places(shape).ravel(), np.full(shape, 0.5) + 0.5 * np.eye(shape[-1])
    return Affine(shape, np.arange(len(col)), col, Numbers.of(shares))


def semidefinite(draft: Draft, constraint: Any, value: Complex) -> Complex:
    """As in CVXPY, it is the Hermitian part that must be semidefinite."""
    hermitian = affine_matrix(draft, value).hermitian()
    matrix, order = hermitian.embedded(), value.real.shape[-1]
    dual = dual_matrices(draft.semidefinite(matrix).first, matrix.shape)
    if hermitian.imag is None:
        return Complex(dual)
    top, bottom = dual[..., :order, :], dual[..., order:, :]
    return Complex(top[..., :order] + bottom[..., order:], bottom[..., :order] - top[..., order:])


def _vectors(draft: Draft, value: Complex, axis: int, count: int) -> Affine:
    """Return the real coordinates of `count` vectors, one in each row."""
    parts = (draft.require(Curvature.AFFINE, part) for part in value.parts)
    return Affine.beside(*(part.along(None if count == 1 else axis) for part in parts))


def second_order_entries(draft: Draft, constraint: Any, height: Complex, vectors: Complex) -> Affine:
    t = affine(draft, height).reshape(height.real.size, 1)
    return Affine.beside(t, _vectors(draft, vectors, constraint.axis, t.size))


def second_order(draft: Draft, constraint: Any, height: Complex, vectors: Complex) -> Complex:
    entries = second_order_entries(draft, constraint, height, vectors)
    if entries.shape[1] == 1:
        return Complex(draft.nonnegative(entries).multiplier())
    return Complex(draft.constrain(ConeKind.SECOND_ORDER, entries).multiplier())


def rotated(draft: Draft, constraint: Any, first: Complex, second: Complex, vectors: Complex) -> None:
    t, u = (affine(draft, value).reshape(value.real.size) for value in (first, second))
    draft.rotated(t * 2.0, u, _vectors(draft, vectors, constraint.axis, t.size))


def exponential(draft: Draft, constraint: Any, *values: Complex) -> Complex:
    triples = Affine.tuples(*(affine(draft, value) for value in values))
    return Complex(draft.constrain(ConeKind.EXPONENTIAL, triples).multiplier(triples.shape))


def _exponents(value: Complex) -> Affine:
    alpha = value.as_real()
    entries = ExactBall(alpha.constants().objects())
    if not (alpha.is_constant and entries.is_rational().all() and (entries.entries > 0).all()):
        raise InputError("its exponents must be positive rational constants")
    return alpha


def power(draft: Draft, constraint: Any, x: Complex, y: Complex, z: Complex, alpha: Complex) -> Complex:
    triples = Affine.tuples(*(affine(draft, value) for value in (x, y, z)))
    _exponents(Complex(epigraphs.UNIT - alpha.real))
    block = draft.constrain(ConeKind.POWER, triples, exponents=_exponents(alpha).values)
    return Complex(block.multiplier(triples.shape))


def power_of_many(draft: Draft, constraint: Any, bases: Complex, bounded: Complex, alpha: Complex) -> None:
    z = affine(draft, bounded).reshape(bounded.real.size)
    x, weights = (each.along(constraint.axis) for each in (affine(draft, bases), _exponents(alpha)))
    if (np.abs((weights.sum() - 1.0).values.nearest()) > SUM_TOLERANCE).any():
        raise InputError("its exponents must add up to 1; divide them by their sum")
    if not (weights.sum() - 1.0).is_zero:
        draft.note(
            f"{draft.place}: the exponents, which add up to 1 but for rounding, are divided by their sum"
        )
    if x.shape[1] == 1:
        draft.nonnegative(Affine.tuples(z, -z) + x)
        return
    for index in range(z.size):
        epigraphs.below_mean(
            draft, z[index], x[index], list(weights[index].values.objects()), None, signed=True
        )


RULES: dict[str, Callable[..., Complex | None]] = {
    "Equality": lambda draft, constraint, left, right: _zero(draft, right - left),
    "ExpCone": exponential,
    "Inequality": lambda draft, constraint, left, right: _nonnegative(draft, right - left),
    "NonNeg": lambda draft, constraint, value: _nonnegative(draft, value),
    "NonPos": lambda draft, constraint, value: _nonnegative(draft, value.map(Affine.__neg__)),
    "PSD": semidefinite,
    "PowCone3D": power,
    "PowCone3DApprox": power,
    "PowConeND": power_of_many,
    "RSOC": rotated,
    "SOC": second_order,
    "Zero": lambda draft, constraint, value: _zero(draft, value.map(Affine.__neg__)),
}
