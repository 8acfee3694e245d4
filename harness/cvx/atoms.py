"""CVXPY's convex and concave atoms of vectors: the rule that each argument must obey, and the function."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from harness.arithmetic.exact import ZERO, ExactBall, objects
from harness.cvx import epigraphs
from harness.cvx.affine import Affine, Complex
from harness.cvx.draft import ConeKind, Curvature, Draft, NotConvexError
from harness.cvx.epigraphs import UNIT, column
from harness.cvx.linear import along_axis
from harness.cvx.numbers import Numbers, rational
from harness.errors import InputError

Rule: TypeAlias = Callable[..., Affine]  # of the draft, the atom, and the values of its arguments

HIDDEN_DOMAIN = "has CVXPY's domain, x >= 0"


def convex(draft: Draft, value: Complex) -> Affine:
    return draft.require(Curvature.CONVEX, value.as_real())


def concave(draft: Draft, value: Complex) -> Affine:
    return draft.require(Curvature.CONCAVE, value.as_real())


def affine(draft: Draft, value: Complex) -> Affine:
    return draft.require(Curvature.AFFINE, value.as_real())


def coordinates(draft: Draft, value: Complex, axis: Any) -> Affine:
    """Return the real coordinates of the vectors whose Euclidean lengths are taken."""
    parts = [draft.require_magnitude(part).along(axis) for part in value.parts]
    return parts[0] if len(parts) == 1 else Affine.beside(*parts)


def moduli(draft: Draft, value: Complex) -> Affine:
    """Return real entries of the same magnitudes."""
    parts = [draft.require_magnitude(part) for part in value.parts]
    return parts[0] if len(parts) == 1 else epigraphs.length(draft, Affine.tuples(*parts))


def absolute(draft: Draft, atom: Any, value: Complex) -> Affine:
    entries = moduli(draft, value)
    return epigraphs.absolute(draft, entries) if value.imag is None else entries


def p_norm(draft: Draft, atom: Any, value: Complex) -> Affine:
    exponent = rational(atom.original_p)
    if exponent == 2:
        return epigraphs.length(draft, coordinates(draft, value, atom.axis))
    entries = moduli(draft, value) if exponent > 1 else concave(draft, value)
    return epigraphs.p_norm(draft, entries.along(atom.axis), exponent)


def exponent_of(atom: Any) -> Any:
    """Return a power's exponent as it was written, not the fraction by which CVXPY approximates it."""
    written = atom.get_data()[0]
    exponent: Any = written if isinstance(written, Fraction) else atom.p.value
    if exponent is None or np.size(exponent) != 1 or not np.isfinite(float(exponent)):
        raise InputError("its exponent must be set to one finite number")
    return rational(exponent)


def is_even(atom: Any) -> bool:
    """Say whether CVXPY's domain is the whole line: for x^2, x^4, x^8, or any even power without `approx`."""
    exponent = exponent_of(atom)
    if exponent.q != 1 or exponent < 2 or int(exponent) % 2:
        return False
    return type(atom).__name__ == "Power" or int(exponent).bit_count() == 1


def power(draft: Draft, atom: Any, value: Complex) -> Affine:
    exponent, x = exponent_of(atom), value.as_real()
    if exponent in (0, 1):
        return x if exponent else UNIT.broadcast(x.shape)
    if is_even(atom):
        draft.require_magnitude(x)
    elif exponent < 1:
        draft.require(Curvature.CONCAVE, x)
    elif not draft.signs(draft.require(Curvature.CONVEX, x))[0].all():
        if not (draft.signs(x)[0] | draft.curvatures(x)[1]).all():
            raise NotConvexError(
                "its convex argument may be negative, outside the power's domain; apply cp.pos"
            )
        draft.note(f"x^{str(float(exponent)).removesuffix('.0')} {HIDDEN_DOMAIN}")
    return epigraphs.power(draft, x, exponent, is_even=is_even(atom))


def has_hidden_domain(notes: Iterable[str]) -> bool:
    return any(note.endswith(HIDDEN_DOMAIN) for note in notes)


def mean_operands(atom: Any, x: Affine) -> tuple[Affine, list[Any]]:
    """CVXPY counts the operands in Fortran order, and an operand of weight zero has no domain."""
    written = atom.get_data()[0]
    axes = range(len(x.shape)) if atom.axis is None else np.atleast_1d(atom.axis)
    x = x.along(list(axes)[::-1])
    weights = objects(map(rational, np.ones(x.shape[1]) if written is None else written))
    return x[:, weights > 0], list(weights[weights > 0])


def geometric_mean(draft: Draft, atom: Any, value: Complex) -> Affine:
    return epigraphs.geometric_mean(draft, *mean_operands(atom, concave(draft, value)))


def huber(draft: Draft, atom: Any, value: Complex, *others: Complex) -> Affine:
    """The least of  n^2 / t + 2 M |x - n|  over n. The arguments are x, perhaps t, and M."""
    x, threshold = draft.require_magnitude(value.as_real()), others[-1].as_real().reshape()
    if not (threshold.is_constant and draft.signs(threshold)[0]):
        raise InputError("its M must be a nonnegative constant")
    scale, inner = concave(draft, others[0]) if len(others) == 2 else UNIT, draft.variables(x.shape)
    squares = epigraphs.squares_over(draft, column(inner), scale)
    if threshold.is_zero:
        return squares * 0.0
    return squares + epigraphs.absolute(draft, x - inner) * threshold * 2.0


def kl_divergence(draft: Draft, atom: Any, first: Complex, second: Complex) -> Affine:
    return epigraphs.relative_entropy(draft, affine(draft, first), affine(draft, second), divergence=True)


def log1p(draft: Draft, atom: Any, value: Complex) -> Affine:
    nonnegative, nonpositive = draft.signs(x := concave(draft, value))
    return epigraphs.logarithm(draft, x + 1.0, np.where(nonpositive, -1, nonnegative))


def x_exp(draft: Draft, atom: Any, value: Complex) -> Affine:
    """x exp(u / x) with u >= x^2."""
    x = convex(draft, value)
    if not draft.signs(x)[0].all():
        raise NotConvexError.because("its argument must be nonnegative, and is not shown to be")
    square, bound = draft.quadratic(column(x)), draft.above(x.shape)
    draft.constrain(ConeKind.EXPONENTIAL, Affine.tuples(square, x, bound), bound)
    return bound


def cumulative_maximum(draft: Draft, atom: Any, value: Complex) -> Affine:
    def accumulate(rows: Affine) -> Affine:
        bound = draft.above(rows.shape, np.logical_or.accumulate(draft.signs(rows)[0], axis=1))
        draft.nonnegative(bound - rows)
        draft.nonnegative(bound[:, 1:] - bound[:, :-1])
        return bound

    return along_axis(accumulate, convex(draft, value), atom.axis)


def sorted_product(draft: Draft, atom: Any, value: Complex, weights: Complex) -> Affine:
    """With w falling, sort(x)'w is the sum of (w[k] - w[k + 1]) times the sum of the k + 1 largest."""
    x, w = value.as_real().reshape(value.real.size), weights.as_real()
    if not (w.is_constant and ExactBall(w.values.objects()).is_rational().all()):
        raise InputError("its weights must be rational constants")
    if draft.signs(w)[1].all():
        x, w = -x, -w
    draft.require(Curvature.CONVEX if draft.signs(w)[0].all() else Curvature.AFFINE, x)
    falling = objects(sorted([*w.values.objects(), *[ZERO] * (x.size - len(w.row))], reverse=True))
    steps = Numbers.of_objects(falling - np.append(falling[1:], objects([ZERO])))
    counts = np.flatnonzero(steps.is_nonzero())
    sums = Affine.chain([epigraphs.sum_of_largest(draft, x, int(count) + 1) for count in counts])
    return (sums * Affine.constant(steps[counts], sums.shape)).sum()


def _maximum(draft: Draft, atom: Any, *values: Complex) -> Affine:
    return epigraphs.largest(draft, Affine.tuples(*(convex(draft, value) for value in values)))


def _minimum(draft: Draft, atom: Any, *values: Complex) -> Affine:
    return -epigraphs.largest(draft, -Affine.tuples(*(concave(draft, value) for value in values)))


def _sum_largest(draft: Draft, atom: Any, value: Complex) -> Affine:
    return epigraphs.sum_of_largest(draft, convex(draft, value).along(atom.axis), rational(atom.k))


def _squares_over(draft: Draft, atom: Any, value: Complex, divisor: Complex) -> Affine:
    return epigraphs.squares_over(draft, coordinates(draft, value, atom.axis), concave(draft, divisor))


def _logistic(draft: Draft, atom: Any, value: Complex) -> Affine:
    return epigraphs.log_sum_exp(draft, Affine.tuples(Affine.zeros(()), convex(draft, value)))


def _relative_entropy(draft: Draft, atom: Any, x: Complex, y: Complex) -> Affine:
    return epigraphs.relative_entropy(draft, affine(draft, x), concave(draft, y))


RULES: dict[str, Rule] = {
    "GeoMean": geometric_mean,
    "GeoMeanApprox": geometric_mean,
    "HuberAtom": huber,
    "HuberPerspectiveAtom": huber,
    "Pnorm": p_norm,
    "PnormApprox": p_norm,
    "Power": power,
    "PowerApprox": power,
    "abs": absolute,
    "cummax": cumulative_maximum,
    "dotsort": sorted_product,
    "entr": lambda draft, atom, x: -epigraphs.relative_entropy(draft, affine(draft, x), UNIT),
    "exp": lambda draft, atom, x: epigraphs.exponential(draft, convex(draft, x)),
    "kl_div": kl_divergence,
    "log": lambda draft, atom, x: epigraphs.logarithm(draft, concave(draft, x)),
    "log1p": log1p,
    "log_sum_exp": lambda draft, atom, x: epigraphs.log_sum_exp(draft, convex(draft, x).along(atom.axis)),
    "logistic": _logistic,
    "max": lambda draft, atom, x: epigraphs.largest(draft, convex(draft, x).along(atom.axis)),
    "maximum": _maximum,
    "min": lambda draft, atom, x: -epigraphs.largest(draft, -concave(draft, x).along(atom.axis)),
    "minimum": _minimum,
    "norm1": lambda draft, atom, x: absolute(draft, atom, x).along(atom.axis).sum(),
    "norm_inf": lambda draft, atom, x: epigraphs.largest_magnitude(draft, moduli(draft, x).along(atom.axis)),
    "quad_over_lin": _squares_over,
    "rel_entr": _relative_entropy,
    "sum_largest": _sum_largest,
    "xexp": x_exp,
}
