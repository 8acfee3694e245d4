"""Conic descriptions of convex and concave functions. The caller checks the arguments' curvature.

A reduction works along the last axis. Where a function's value turns out to be unused, its cones give way to
its closed domain.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.arithmetic.exact import objects
from harness.cvx.affine import Affine
from harness.cvx.draft import ConeKind, Draft
from harness.cvx.numbers import Numbers

UNIT = Affine.of(1.0)
MOST_EXTRA_LEVELS = 6  # of second-order cones for a mean's weights, beyond those that equal weights need


def column(value: Affine) -> Affine:
    return value.reshape(*value.shape, 1)


def largest(draft: Draft, x: Affine) -> Affine:
    bound = draft.above(x.shape[:-1], draft.signs(x)[0].any(axis=-1))
    draft.nonnegative(column(bound) - x, column(bound))
    return bound


def largest_magnitude(draft: Draft, x: Affine) -> Affine:
    bound = draft.above(x.shape[:-1])
    draft.nonnegative(column(bound) + Affine.beside(-x, x), column(bound))
    return bound


def absolute(draft: Draft, x: Affine) -> Affine:
    return largest_magnitude(draft, column(x))


def sum_of_largest(draft: Draft, x: Affine, count: Any) -> Affine:
    """The least of  count q + sum (x - q)+  over q."""
    if count >= x.shape[-1]:
        return x.sum()
    level, excess = draft.above(x.shape[:-1], draft.signs(x)[0].all(axis=-1)), draft.above(x.shape)
    draft.nonnegative(excess, column(level))
    draft.nonnegative(excess + column(level) - x, column(level))
    return Affine.total([level * count, excess.sum()])


def length(draft: Draft, x: Affine) -> Affine:
    bound = draft.above(x.shape[:-1])
    draft.constrain(ConeKind.SECOND_ORDER, Affine.beside(column(bound), x), bound)
    return bound


def squares_over(draft: Draft, x: Affine, divisor: Affine) -> Affine:
    """|x|^2 / divisor for one divisor, with the closure's 0 / 0 = 0."""
    divisor = divisor.reshape()
    if divisor.is_constant and divisor.constants().signs()[0] == 1:
        return draft.quadratic(x) * Affine.constant(divisor.values.reciprocal(), ())
    bound = draft.above(x.shape[:-1])
    draft.rotated(bound, divisor, x, bound)
    draft.nonnegative(divisor.broadcast(bound.shape), bound, if_unused=True)
    return bound


def exponential(draft: Draft, x: Affine) -> Affine:
    bound = draft.above(x.shape)
    draft.constrain(ConeKind.EXPONENTIAL, Affine.tuples(x, UNIT, bound), bound)
    return bound


def logarithm(draft: Draft, x: Affine, sign: Any = 0) -> Affine:
    bound = draft.below(x.shape, sign)
    draft.constrain(ConeKind.EXPONENTIAL, Affine.tuples(bound, UNIT, x), bound)
    draft.nonnegative(x, bound, if_unused=True)
    return bound


def relative_entropy(draft: Draft, x: Affine, y: Affine, *, divergence: bool = False) -> Affine:
    """x log(x / y), plus y - x for a `divergence`. A constant 0 would leave a cone no interior."""
    shape = np.broadcast_shapes(x.shape, y.shape)
    x, y, bound = x.broadcast(shape), y.broadcast(shape), draft.above(shape, int(divergence))
    draft.constrain(ConeKind.EXPONENTIAL, Affine.tuples(y - x - bound if divergence else -bound, x, y), bound)
    draft.nonnegative(Affine.tuples(x, y), column(bound), if_unused=True)
    is_regular = (x.counts() > 0) & (y.counts() > 0)
    if is_regular.all():
        return bound
    draft.constrain(ConeKind.ZERO, x.where(~is_regular[x.row]))
    return bound.where(is_regular) + y.where(~is_regular[y.row] & divergence)


def log_sum_exp(draft: Draft, x: Affine) -> Affine:
    bound, shares = draft.above(x.shape[:-1], draft.signs(x)[0].any(axis=-1)), draft.variables(x.shape)
    draft.constrain(ConeKind.EXPONENTIAL, Affine.tuples(x - column(bound), UNIT, shares), column(bound))
    draft.nonnegative(UNIT - shares.sum(), bound)
    return bound


def power(draft: Draft, x: Affine, exponent: Any, *, is_even: bool) -> Affine:
    """|x|^p if `is_even`, and else x^p on x >= 0, for a rational p other than 0 and 1."""
    if exponent == 2:
        return draft.quadratic(column(x))
    bound = draft.below(x.shape, 1) if 0 < exponent < 1 else draft.above(x.shape)
    if exponent > 1:
        below_mean(draft, x, Affine.tuples(bound, UNIT), [1, exponent - 1], bound, signed=is_even)
    elif exponent > 0:
        below_mean(draft, bound, Affine.tuples(x, UNIT), [exponent, 1 - exponent], bound)
    else:
        below_mean(draft, UNIT, Affine.tuples(x, bound), [-exponent, 1], bound)
    if not is_even:
        draft.nonnegative(x, None if exponent > 1 else bound, if_unused=exponent < 1)
    return bound


def p_norm(draft: Draft, x: Affine, exponent: Any) -> Affine:
    """The norm is t if each |x|^p is r t^(p - 1), with shares r that add up to t. For p < 1, x >= 0."""
    if exponent == 2:
        return length(draft, x)
    bound = draft.above(x.shape[:-1]) if exponent > 1 else draft.below(x.shape[:-1], 1)
    shares, each = draft.variables(x.shape), column(bound)
    if exponent > 1:
        below_mean(draft, x, Affine.tuples(shares, each), [1, exponent - 1], each, signed=True)
    elif exponent > 0:
        below_mean(draft, shares, Affine.tuples(x, each), [exponent, 1 - exponent], each)
    else:
        below_mean(draft, each, Affine.tuples(x, shares), [-exponent, 1], each)
    draft.nonnegative(shares.sum() - bound if 0 < exponent < 1 else bound - shares.sum(), bound)
    if exponent < 1:
        draft.nonnegative(x, each, if_unused=True)
    return bound


def geometric_mean(draft: Draft, x: Affine, weights: Sequence[Any]) -> Affine:
    if len(weights) == 1:
        draft.nonnegative(x)
        return x.sum()
    bound = draft.below(x.shape[:-1], 1)
    below_mean(draft, bound, x, weights, bound)
    draft.nonnegative(x, column(bound), if_unused=True)
    return bound


def below_mean(
    draft: Draft, z: Affine, x: Affine, weights: Sequence[Any], owner: Affine | None, *, signed: bool = False
) -> None:
    """Keep |z| at most the geometric mean of x >= 0, with two or more positive rational weights.

    Unless `signed`, z may be kept nonnegative too.
    """
    z, owner = z.broadcast(x.shape[:-1]), None if owner is None else column(owner)
    total = sum(objects(weights))
    shares = [weight / total for weight in weights]
    denominator = math.lcm(*(int(share.q) for share in shares))
    if denominator > len(shares) << MOST_EXTRA_LEVELS:
        return _power_tree(draft, z, x, shares, owner)
    counts = [int(share * denominator) for share in shares]
    if padding := (1 << (denominator - 1).bit_length()) - denominator:
        z = absolute(draft, z) if signed else z
        x, counts = Affine.beside(x, column(z)), [*counts, padding]
    return _second_order_tree(draft, z, x, np.array(counts), owner)


def _second_order_tree(draft: Draft, z: Affine, x: Affine, counts: Any, owner: Affine | None) -> None:
    """The counts add up to a power of two. Each level halves them, and takes the odd ones' means in pairs."""
    while counts.sum() > 1:
        odd = np.flatnonzero(counts % 2)
        means = column(z) if counts.sum() == 2 else draft.variables((*z.shape, len(odd) // 2))
        draft.rotated(x[..., odd[::2]], x[..., odd[1::2]], column(means), owner)
        x = Affine.beside(x[..., counts > 1], means)
        counts = np.concatenate([counts[counts > 1] // 2, np.ones(len(odd) // 2, int)])


def _power_tree(draft: Draft, z: Affine, x: Affine, shares: Sequence[Any], owner: Affine | None) -> None:
    """Each level replaces pairs by their weighted means.

    The lighter comes first, since float64 tells an exponent from 0 far better than from 1.
    """
    weights = objects(shares)
    while len(weights) > 1:
        paired = len(weights) // 2 * 2
        first = np.arange(0, paired, 2) + (weights[0:paired:2] > weights[1:paired:2])
        second = first ^ 1
        sums = weights[first] + weights[second]
        means = column(z) if len(weights) == 2 else draft.variables((*z.shape, len(sums)))
        exponents = Numbers.of_objects(weights[first] / sums)[np.tile(np.arange(len(sums)), z.size)]
        draft.constrain(
            ConeKind.POWER, Affine.tuples(x[..., first], x[..., second], means), owner, exponents=exponents
        )
        x, weights = Affine.beside(means, x[..., paired:]), np.concatenate([sums, weights[paired:]])
