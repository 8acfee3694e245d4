"""Quadratic forms: as written where they are a cost, and through a factor inside a constraint."""

from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.elimination import Rows, pivots
from harness.arithmetic.exact import ExactBall, objects
from harness.arrays import Array
from harness.cvx.affine import ONE, Affine, Complex
from harness.cvx.draft import Curvature, Draft, NotConvexError, Quadratic
from harness.cvx.numbers import Numbers, slices
from harness.errors import InputError
from harness.forms.cones import is_semidefinite
from harness.proof.floating import FloatBall

PLAINLY_INDEFINITE = 1e-6  # a negative eigenvalue this large, at a unit diagonal, is no rounding error
LARGEST_DENSE = 3000
NARROW = 1e-13  # a triangular factor that is known less well than this gives way to a dense one
TOO_LARGE = f"it has more than {LARGEST_DENSE:,} rows"
INDEFINITE = "it is not positive semidefinite as stored, if only by rounding"


def quad_form(draft: Draft, atom: Any, vector: Complex, matrix: Complex) -> Affine:
    """x*Px, which depends only on the Hermitian part of P."""
    if not matrix.is_constant:
        raise NotConvexError.because("its matrix is not a constant that can be evaluated exactly")
    hermitian, x = matrix.hermitian(), Affine.chain(vector.parts)
    form = hermitian.real
    if vector.imag is not None:
        form = Affine.blocks([form, -hermitian.imag_or_zero], [hermitian.imag_or_zero, form])
    if x.is_constant or form.is_zero:
        return x.reshape(1, x.size) @ (form @ x.reshape(x.size, 1))
    row, col = np.divmod(form.row, form.shape[1])
    floats = form.values.nearest()
    sign = -1.0 if (floats[row == col] < 0).any() else 1.0
    if _is_plainly_indefinite(row, col, sign * floats, form.shape[1]):
        raise NotConvexError.because("its matrix is neither positive nor negative semidefinite")
    form = form if sign > 0 else -form
    if not draft.is_affine(x):
        nonnegative, nonpositive = draft.signs(x)
        if not ((form.values.signs() == 1).all() and (nonnegative.all() or nonpositive.all())):
            draft.require(Curvature.AFFINE, x)
        draft.require_magnitude(x)
    return draft.quadratic(x, form) if sign > 0 else -draft.quadratic(x, form)


def add_perspective(draft: Draft, step: Quadratic, scale: Affine) -> None:
    """z'Pz <= t becomes |Fz|^2 <= t s."""
    vectors = step.vectors.homogenized(scale)
    try:
        vectors = vectors if step.matrix is None else mapped(factor(step.matrix), vectors)
    except UnprovedError as error:
        raise no_factor(error) from None
    bound = Affine.variables(step.owners[0], step.owners.shape)
    draft.rotated(bound, scale, vectors, bound)


def _is_plainly_indefinite(row: Array, col: Array, floats: Array, order: int) -> bool:
    """This only chooses the message: convexity is proved with the bound, or by the factor below."""
    import qdldl
    from scipy import linalg, sparse

    on_diagonal = row == col
    diagonal = np.bincount(row[on_diagonal], floats[on_diagonal], order)
    if (diagonal[row] <= 0).any() or on_diagonal.all():
        return bool((diagonal[row] <= 0).any())
    roots = np.sqrt(diagonal)
    scaled = floats / roots[row] / roots[col]
    if 20 * len(row) > order**2:
        shifted = PLAINLY_INDEFINITE * np.eye(order)
        shifted[row, col] += scaled
        return bool(linalg.lapack.dpotrf(shifted)[1])
    shifted = sparse.csc_matrix((scaled, (row, col)), (order, order)) + PLAINLY_INDEFINITE * sparse.eye(order)
    try:
        return not (qdldl.Solver(sparse.csc_matrix(shifted)).factors()[1] > 0).all()
    except (RuntimeError, ValueError):
        return True


def factor(matrix: Affine) -> Affine:
    """Enclose an F with F'F exactly equal to a symmetric matrix."""
    row, col = np.divmod(matrix.row, matrix.shape[1])
    if (row == col).all() and (matrix.values.signs() == 1).all():
        return replace(matrix, values=Numbers.of_objects(ExactBall(matrix.values.objects()).sqrt().entries))
    used = np.unique(row)
    places = used.searchsorted(row) * len(used) + used.searchsorted(col)
    root = _dense_factor(replace(matrix, shape=(len(used), len(used)), row=places))
    row, col = np.divmod(root.row, len(used))
    return replace(root, shape=matrix.shape, row=used[row] * matrix.shape[1] + used[col])


def mapped(matrix: Affine, vectors: Affine) -> Affine:
    """Return Fz for each row z. Transposing the few vectors is quicker than transposing F."""
    return (matrix @ vectors.T).T


def near_factor(matrix: Affine) -> tuple[Affine, Ball]:
    """Return Cholesky's factor F with pivoting, as far as the pivots are plainly positive, and P - F'F."""
    from scipy.linalg import lapack

    order = matrix.shape[0]
    if order > LARGEST_DENSE:
        raise UnprovedError(TOO_LARGE)
    scaled, scales = _balanced(matrix)
    triangle, columns, rank, _ = lapack.dpstrf(scaled.nearest().reshape(order, order))
    root = np.triu(triangle[:rank])[:, np.argsort(columns)]
    return Affine.of(root) * Affine.of(1 / scales), _defect(scaled, root) / scales / scales[:, None]


def no_factor(reason: object) -> InputError:
    return InputError(
        f"the matrix of a `quad_form` that is not a plain term of the objective needs a factor, "
        f"but {reason}; write sum_squares(F @ x) with the factor F that it came from"
    )


def _balanced(matrix: Affine) -> tuple[Numbers, Array]:
    """Return the entries of SPS, whose diagonal is about 1, and the powers of two on the diagonal of S."""
    order, entries = matrix.shape[0], matrix.constants()
    scales = np.ldexp(1.0, -np.frexp(entries[np.arange(order) * (order + 1)].nearest())[1] // 2)
    return entries * Numbers.of(scales.repeat(order)) * Numbers.of(np.tile(scales, order)), scales


def _dense_factor(matrix: Affine) -> Affine:
    if matrix.shape[0] > LARGEST_DENSE:
        raise UnprovedError(TOO_LARGE)
    if (root := _near_cholesky(matrix)) is not None:
        return root
    if _has_negative_direction(matrix):
        raise UnprovedError(INDEFINITE)
    return _rational_factor(matrix)


def _near_cholesky(matrix: Affine) -> Affine | None:
    """Enclose a factor of P, if P is shown to be definite. It is first scaled to a diagonal of about 1.

    Let R be nearly Cholesky's factor, D = P - R'R, and l below the eigenvalues of R'R. Then P = R'(I + E)R,
    where Frobenius' norm of E is at most e = |D| / l.

    If e <= 1/4, the triangular factor I + G of I + E has |G| <= e, since G is the upper half of E - G'G, and
    so |G| <= (e + |G|^2) / sqrt 2 all the way from E = 0. Column j of (I + G)R is within e |R_j| of R_j.
    If e <= 1, column j of the dense factor (I + E)^(1/2) R is within |E R_j| <= |D_j| / sqrt l of R_j.
    """
    order, (scaled, scales) = matrix.shape[0], _balanced(matrix)
    try:
        root, defect = _refined_cholesky(scaled, order)
    except np.linalg.LinAlgError:
        return None
    gram = root.T @ root
    level = np.linalg.eigvalsh(gram.mid)[0] / 2
    if not (level > 0 and is_semidefinite(gram - level * np.eye(order))):
        return None
    error = float((defect.norm() / level).upper)
    if error <= NARROW:
        envelope = np.logical_or.accumulate(scaled.is_nonzero().reshape(order, order))  # no more is filled
        squares, kept = gram.diagonal() * error * error, np.triu(envelope)
    elif error <= 1:
        squares, kept = (defect * defect).sum(axis=0) / level, np.ones(matrix.shape, bool)
    else:
        return None
    enclosure = (root.widened(np.broadcast_to(squares.sqrt().upper, matrix.shape)) / scales)[kept]
    values = Numbers.within(enclosure)
    return Affine.constant(values.placed(np.flatnonzero(kept), matrix.size), matrix.shape)


def _refined_cholesky(matrix: Numbers, order: int) -> tuple[Ball, Ball]:
    """Enclose a triangular R that is better than float64 can hold, and P - R'R.

    R is the float64 factor plus one step of Newton's method.
    """
    from scipy.linalg import solve_triangular

    first = np.linalg.cholesky(matrix.nearest().reshape(order, order), upper=True)
    defect = _defect(matrix, first)
    relative = solve_triangular(first, solve_triangular(first, defect.mid, "T").T, "T")
    step = FloatBall.exact(np.triu((np.triu(relative) - np.diag(relative.diagonal() / 2)) @ first))
    return step + first, defect - _growth(FloatBall.exact(first), step)


def _defect(matrix: Numbers, root: Array) -> Ball:
    """Enclose P - R'R, where no column of R is far from length 1 unless it is zero.

    R is H + L, where H has so few bits that H'H is exact. The other products are small, and so are their
    rounding errors.
    """
    high, order = next(slices(root.T)).T, root.shape[1]
    defect = (matrix - Numbers.of(high.T @ high)).enclosed().reshape(order, order)
    return defect - _growth(FloatBall.exact(high), FloatBall.exact(root - high))


def _growth(root: Ball, step: Ball) -> Ball:
    """Return (R + C)'(R + C) - R'R."""
    half = (root + step * 0.5).T @ step
    return half + half.T


def _has_negative_direction(matrix: Affine) -> bool:
    """Try the lowest float64 eigenvectors exactly, since elimination would take far longer to find one."""
    lowest = Affine.of(np.linalg.eigh(matrix.constants().nearest().reshape(matrix.shape))[1][:, :4].T)
    return bool((((lowest @ matrix) * lowest).sum().values.signs() < 0).any())


def _rational_factor(matrix: Affine) -> Affine:
    """Each pivot d, with the rest r of its row, gives the row (d, r) / sqrt(d)."""
    entries, order = ExactBall(matrix.values.objects()), matrix.shape[1]
    rows: Rows = {}
    for place, entry in zip(matrix.row.tolist(), entries.entries, strict=True):
        rows.setdefault(place // order, {})[place % order] = entry
    if not entries.is_rational().all():
        raise UnprovedError("it has irrational entries, and is not shown to be definite")
    places, values = [], []
    for index, pivot, rest in pivots(rows):
        if not (pivot > 0 or (pivot == 0 and not rest)):
            raise UnprovedError(INDEFINITE)
        if pivot != 0:
            root = arb(pivot).sqrt()
            places += [index * order + column for column in (index, *rest)]
            values += [root, *(entry / root for entry in rest.values())]
    return Affine.gathered(
        matrix.shape, np.array(places), np.full(len(places), ONE), Numbers.of_objects(objects(values))
    )
