"""Nonlinear atoms of constants: rational values exactly, and the others enclosed.

An atom that is not here is treated like any other, as a convex or concave function.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, fmpq

from harness.arithmetic.exact import ZERO, ExactBall, objects
from harness.cvx.affine import Affine, Complex
from harness.cvx.atoms import exponent_of, mean_operands
from harness.cvx.epigraphs import column
from harness.cvx.numbers import Numbers, rational
from harness.errors import InputError

LARGEST_EXACT_POWER = 64
HALF = fmpq(1, 2)


def evaluated(atom: Any, values: list[Complex]) -> Affine:
    try:
        entries = objects(map(_simplest, RULES[type(atom).__name__](atom, *values).entries.flat))
    except ZeroDivisionError:
        raise InputError("it divides by zero") from None
    numbers = Numbers.of_objects(entries)
    if not np.isfinite(numbers.nearest()).all():
        raise InputError("its argument is a constant at which it has no finite value")
    return Affine.constant(numbers, atom.shape)


def _simplest(entry: Any) -> Any:
    """An interval of no width, such as the root of 4, is a rational."""
    is_float = (
        type(entry) is arb and entry.is_finite() and np.isfinite(float(entry)) and entry == float(entry)
    )
    return rational(float(entry)) if is_float else entry


def _ball(value: Affine) -> ExactBall:
    return ExactBall(value.constants().objects().reshape(value.shape))


def _real(value: Complex) -> ExactBall:
    return _ball(value.as_real())


def _rows(atom: Any, value: Complex) -> Complex:
    return value.map(lambda part: part.along(atom.axis))


def _each(function: Callable[..., Any], *balls: ExactBall) -> ExactBall:
    return ExactBall(np.frompyfunc(function, len(balls), 1)(*(ball.entries for ball in balls)))


def _raised(base: ExactBall, exponent: Any) -> ExactBall:
    if exponent.q == 1 and abs(exponent) <= LARGEST_EXACT_POWER:
        return _each(lambda x: x ** int(exponent), base)
    return _each(lambda x: arb(x).sqrt() if exponent == HALF else arb(x) ** exponent, base)


def _squares(rows: Complex) -> ExactBall:
    """Add the squared moduli along the last axis."""
    coordinates = ExactBall.concatenate([_ball(part) for part in rows.parts], axis=-1)
    return (coordinates * coordinates).sum(axis=-1)


def _moduli(value: Complex) -> ExactBall:
    return abs(_real(value)) if value.imag is None else _squares(value.map(column)).sqrt()


def _p_norm(atom: Any, value: Complex) -> ExactBall:
    exponent, rows = rational(atom.original_p), _rows(atom, value)
    if exponent < 1 and not _real(value).is_nonnegative().all():
        raise InputError("its argument has a negative entry")
    total = _squares(rows) if exponent == 2 else _raised(_moduli(rows), exponent).sum(axis=1)
    return _raised(total, 1 / exponent)


def _squares_over(atom: Any, value: Complex, divisor: Complex) -> ExactBall:
    if not (_real(divisor).entries > ZERO).all():
        raise InputError("its divisor is not positive")
    return _squares(_rows(atom, value)) / _real(divisor).reshape(1)


def _relative_entropy(x: ExactBall, y: ExactBall) -> ExactBall:
    return _each(lambda p, q: ZERO if p == 0 and q >= 0 else p * (arb(p).log() - arb(q).log()), x, y)


def _geometric_mean(atom: Any, value: Complex) -> ExactBall:
    rows, weights = mean_operands(atom, value.as_real())
    if not _ball(rows).is_nonnegative().all():
        raise InputError("its argument has a negative entry")
    powers = [_raised(_ball(rows[:, index]), weight / sum(weights)) for index, weight in enumerate(weights)]
    return reduce(ExactBall.__mul__, powers)


def _stacked(values: tuple[Complex, ...]) -> ExactBall:
    return _ball(Affine.tuples(*(value.as_real() for value in values)))


RULES: dict[str, Callable[..., ExactBall]] = {
    "GeoMean": _geometric_mean,
    "GeoMeanApprox": _geometric_mean,
    "Pnorm": _p_norm,
    "PnormApprox": _p_norm,
    "Power": lambda atom, x: _raised(_real(x), exponent_of(atom)),
    "PowerApprox": lambda atom, x: _raised(_real(x), exponent_of(atom)),
    "abs": lambda atom, x: _moduli(x),
    "entr": lambda atom, x: -_relative_entropy(_real(x), ExactBall.exact(1.0)),
    "exp": lambda atom, x: _real(x).exp(),
    "kl_div": lambda atom, x, y: _relative_entropy(_real(x), _real(y)) - _real(x) + _real(y),
    "log": lambda atom, x: _real(x).log(),
    "log1p": lambda atom, x: (_real(x) + 1.0).log(),
    "log_sum_exp": lambda atom, x: _real(_rows(atom, x)).exp().sum(axis=1).log(),
    "logistic": lambda atom, x: (_real(x).exp() + 1.0).log(),
    "max": lambda atom, x: _real(_rows(atom, x)).max(axis=1),
    "maximum": lambda atom, *values: _stacked(values).max(axis=-1),
    "min": lambda atom, x: _real(_rows(atom, x)).min(axis=1),
    "minimum": lambda atom, *values: _stacked(values).min(axis=-1),
    "norm1": lambda atom, x: _moduli(_rows(atom, x)).sum(axis=1),
    "norm_inf": lambda atom, x: _moduli(_rows(atom, x)).max(axis=1),
    "quad_over_lin": _squares_over,
    "rel_entr": lambda atom, x, y: _relative_entropy(_real(x), _real(y)),
}
