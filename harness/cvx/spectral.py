"""CVXPY's atoms of matrices. A complex matrix is embedded in a real one, which has each eigenvalue twice."""

from typing import Any

import numpy as np

from harness.arithmetic.ball import Ball
from harness.arrays import Array
from harness.cvx import epigraphs
from harness.cvx.affine import Affine, Complex, Shape
from harness.cvx.atoms import Rule
from harness.cvx.draft import ConeKind, Curvature, Draft
from harness.cvx.numbers import Numbers, rational
from harness.errors import InputError
from harness.proof.floating import FloatBall

ROUNDING = 2.0**-40  # of a variable's largest coefficient: a smaller asymmetry is put down to rounding


def triangle_places(shape: Shape, *, strict: bool = False) -> Array:
    """Number the lower triangles of a stack of matrices by rows from 1, and mirror them. The rest is 0."""
    lower = np.broadcast_to(np.tri(shape[-1], k=-strict, dtype=bool), shape)
    places = np.zeros(shape, np.intp)
    places[lower] = np.arange(1, lower.sum() + 1)
    return np.asarray(np.maximum(places, places.swapaxes(-1, -2)))


def symmetric_above(draft: Draft, shape: Shape) -> Affine:
    """Add symmetric matrices whose traces are part of a convex atom's value, and nonnegative."""
    places = triangle_places(shape)
    return draft.above((int(places.max()),)).taken(places)


def scaled_identity(scale: Affine, order: int) -> Affine:
    return scale.taken(scale.places[..., None, None] * np.eye(order, dtype=np.intp))


def affine_matrix(draft: Draft, value: Complex) -> Complex:
    return value.map(lambda part: draft.require(Curvature.AFFINE, part))


def hermitian_argument(draft: Draft, expression: Any, value: Complex) -> Complex:
    """Return the Hermitian part. As in CVXPY the rest must vanish, unless it is only the data's rounding."""
    hermitian = affine_matrix(draft, value).hermitian()
    skew = Affine.chain([value.real - hermitian.real, value.imag_or_zero - hermitian.imag_or_zero])
    if not skew.is_zero:
        whole, largest = Affine.chain(value.parts), np.zeros(draft.columns)
        np.maximum.at(largest, whole.col, np.abs(whole.values.nearest()))
        is_large = np.abs(skew.values.nearest()) > ROUNDING * largest[skew.col]
        meant = np.unique(skew.row[is_large & (not (expression.ndim == 2 and expression.is_hermitian()))])
        if len(meant):
            draft.constrain(ConeKind.ZERO, skew[meant])
        if len(meant) < len(np.unique(skew.row)):
            draft.note(f"{draft.place}: a matrix that is nearly symmetric stands for its symmetric part")
    return hermitian


def _spectrum(matrix: Complex) -> Ball:
    """Enclose the eigenvalues of a constant Hermitian matrix, the largest first.

    For A = QDQ' + R, those of QDQ' are those of D, each times a factor within |Q'Q - I| of 1 (Ostrowski), and
    R moves them by at most |R| (Weyl).
    """
    embedded = matrix.embedded()
    entries = embedded.constants().enclosed().reshape(*embedded.shape)
    values, vectors = np.linalg.eigh(entries.mid)
    basis = FloatBall.exact(vectors)
    drift, rest = basis.T @ basis - np.eye(len(values)), entries - (basis * values) @ basis.T
    return FloatBall.exact(values).widened(drift.norm() * np.abs(values) + rest.norm())[:: -len(matrix.parts)]


def _singular_values(matrix: Complex) -> Ball:
    """They are the upper eigenvalues of [0 A; A* 0]."""
    height, width = matrix.real.shape
    places = np.pad(matrix.real.places, ((0, width), (height, 0)))
    return _spectrum(matrix.map(lambda part: part.taken(places) * 2.0).hermitian())[: min(height, width)]


def _is_known(matrix: Complex) -> bool:
    """An atom of one constant matrix is a constant, which may be a factor or have either sign."""
    return matrix.is_constant and len(matrix.real.shape) == 2


def _total(values: Ball) -> Affine:
    return Affine.constant(Numbers.within(values.sum().reshape(1)), ())


def largest_eigenvalues(draft: Draft, matrix: Complex, count: Any) -> Affine:
    """Their sum is the least of  count t + tr Z  with Z and Z + tI - A semidefinite."""
    if count >= matrix.real.shape[-1]:
        return matrix.real.diagonal().sum()
    if _is_known(matrix):
        whole, values = int(count.floor()), _spectrum(matrix)
        return Affine.total([_total(values[:whole]), _total(values[whole : whole + 1]) * (count - whole)])
    real = matrix.embedded()
    level = draft.above(real.shape[:-2], 0)
    slack = scaled_identity(level, real.shape[-1]) - real
    excess = Affine.zeros(real.shape)
    if count > 1:
        excess = symmetric_above(draft, real.shape)
        draft.semidefinite(excess, level)
    draft.semidefinite(excess + slack, level)
    return Affine.total([level * count, excess.diagonal().sum() * (1 / len(matrix.parts))])


def lambda_sum_largest(draft: Draft, atom: Any, value: Complex) -> Affine:
    count = rational(getattr(atom, "k", 1))
    return largest_eigenvalues(draft, hermitian_argument(draft, atom.args[0], value), count)


def sigma_max(draft: Draft, atom: Any, value: Complex) -> Affine:
    if _is_known(value):
        return _total(_singular_values(value)[:1])
    matrix, bound = affine_matrix(draft, value).embedded(), draft.above(())
    left, right = (scaled_identity(bound, order) for order in matrix.shape)
    draft.semidefinite(Affine.blocks([left, matrix], [matrix.T, right]), bound)
    return bound


def nuclear_norm(draft: Draft, atom: Any, value: Complex) -> Affine:
    if _is_known(value):
        return _total(_singular_values(value))
    matrix = affine_matrix(draft, value).embedded()
    left, right = (symmetric_above(draft, (order, order)) for order in matrix.shape)
    whole = Affine.blocks([left, matrix], [matrix.T, right])
    draft.semidefinite(whole, left[0, 0])
    return whole.diagonal().sum() * (0.5 / len(value.parts))


def log_det(draft: Draft, atom: Any, value: Complex) -> Affine:
    """det A is the largest product of the diagonal D of a triangular L with  L D^-1 L' <= A."""
    hermitian = affine_matrix(draft, value).hermitian()
    if _is_known(hermitian) and ((values := _spectrum(hermitian)).lower > 0).all():
        return _total(values.log())
    matrix = hermitian.embedded()
    places = np.tril(triangle_places(matrix.shape))
    entries = draft.variables((int(places.max()),))
    factor, diagonal = entries.taken(places), entries.taken(np.diag(places.diagonal()))
    draft.semidefinite(Affine.blocks([diagonal, factor.T], [factor, matrix]))
    return epigraphs.logarithm(draft, factor.diagonal()).sum() * (1 / len(hermitian.parts))


def _fraction(draft: Draft, vectors: Complex, hermitian: Complex) -> Affine:
    """tr X* P^-1 X, closed where P is singular."""
    matrix, order = hermitian.embedded(), hermitian.real.shape[0]
    columns = vectors.map(lambda part: part.reshape(order, part.size // order))
    if hermitian.imag is None:
        x = Affine.beside(*columns.parts)
    else:
        x = Affine.beside(columns.real.T, columns.imag_or_zero.T).T
    bound = symmetric_above(draft, (x.shape[1], x.shape[1]))
    draft.semidefinite(Affine.blocks([matrix, x], [x.T, bound]), bound[0, 0])
    draft.semidefinite(matrix, bound[0, 0], if_unused=True)
    return bound.diagonal().sum()


def matrix_fraction(draft: Draft, atom: Any, vectors: Complex, matrix: Complex) -> Affine:
    return _fraction(draft, affine_matrix(draft, vectors), hermitian_argument(draft, atom.args[1], matrix))


def trace_of_inverse(draft: Draft, atom: Any, value: Complex) -> Affine:
    hermitian = affine_matrix(draft, value).hermitian()
    if _is_known(hermitian) and ((values := _spectrum(hermitian)).lower > 0).all():
        return _total(1.0 / values)
    return _fraction(draft, Complex(Affine.of(np.eye(value.real.shape[0]))), hermitian)


def von_neumann_entropy(draft: Draft, atom: Any, value: Complex) -> Affine:
    """The largest entropy of a vector that majorises the eigenvalues (Ben-Tal and Nemirovski)."""
    if atom.quad_approx:
        raise InputError("`quad_approx` asks for an approximation; leave it out")
    matrix = hermitian_argument(draft, atom.args[0], value)
    order = matrix.real.shape[0]
    spectrum = draft.variables((order,))
    for count in range(1, order):
        draft.nonnegative(spectrum[:count].sum() - largest_eigenvalues(draft, matrix, count))
    draft.constrain(ConeKind.ZERO, spectrum.sum() - matrix.real.diagonal().sum())
    draft.nonnegative(spectrum[:-1] - spectrum[1:])
    return -epigraphs.relative_entropy(draft, spectrum, epigraphs.UNIT).sum()


RULES: dict[str, Rule] = {
    "MatrixFrac": matrix_fraction,
    "lambda_max": lambda_sum_largest,
    "lambda_sum_largest": lambda_sum_largest,
    "log_det": log_det,
    "normNuc": nuclear_norm,
    "sigma_max": sigma_max,
    "tr_inv": trace_of_inverse,
    "von_neumann_entr": von_neumann_entropy,
}
