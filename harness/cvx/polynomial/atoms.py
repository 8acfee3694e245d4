"""The atoms of a polynomial model, beyond the affine ones and the products that `linear` has."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from harness.cvx import atoms, linear
from harness.cvx.affine import Affine, Complex
from harness.cvx.epigraphs import UNIT, column
from harness.cvx.numbers import rational
from harness.cvx.polynomial.draft import NotPolynomialError, PolynomialDraft, Roots, require_degree
from harness.errors import InputError

NAMED_POWERS = {0.5: "`sqrt`", -1.0: "`inv_pos`"}  # CVXPY's tree holds only their exponents


def _times(draft: PolynomialDraft, left: Complex, right: Complex) -> Complex:
    return left.times(right, draft.product)


def _square(draft: PolynomialDraft, x: Complex) -> Complex:
    return Complex(draft.squares(column(x.real))) if x.imag is None else _times(draft, x, x)


def power(draft: PolynomialDraft, atom: Any, x: Complex) -> Complex:
    """The polynomial on the whole line, whatever domain CVXPY gives it."""
    exponent = atoms.exponent_of(atom)
    if exponent.q != 1 or exponent < 0:
        name = NAMED_POWERS.get(float(exponent), "this power")
        raise NotPolynomialError(
            f"{name} is not polynomial, since its exponent is no natural number; "
            "give it a variable of its own, with a polynomial equation that defines it"
        )
    if not exponent:
        return Complex(UNIT.broadcast(x.real.shape))
    require_degree(int(exponent) * max(draft.monomials(part.col).shape[1] for part in x.parts))
    squares, whole = [x], int(exponent)
    while len(squares) < whole.bit_length():
        squares.append(_square(draft, squares[-1]))
    return reduce(partial(_times, draft), (each for bit, each in enumerate(squares) if whole >> bit & 1))


def squares_over(draft: PolynomialDraft, atom: Any, value: Complex, divisor: Complex) -> Complex:
    """The divisor is one number, or one for each entry of the first axis."""
    if divisor.is_constant and not (divisor.as_real().constants().signs() == 1).all():
        raise InputError("its divisor is not positive")
    total = Affine.total([draft.squares(part.along(atom.axis)) for part in value.parts])
    count = divisor.real.size
    rows = Complex(total.reshape(count, total.size // count))
    return divide(draft, atom, rows, divisor.reshape(count, 1))


def divide(draft: PolynomialDraft, atom: Any, dividend: Complex, divisor: Complex) -> Complex:
    if not divisor.is_constant:
        raise NotPolynomialError(
            "it is not polynomial, since its divisor varies; give the quotient a variable q with "
            "q * divisor == dividend, and keep the divisor from zero"
        )
    return linear.divide(draft, atom, dividend, divisor)


def quad_form(draft: PolynomialDraft, atom: Any, vector: Complex, matrix: Complex) -> Complex:
    """Re x*Px, for one matrix or a stack of them."""
    x = vector.reshape(*matrix.real.shape[:-1], 1)
    image = matrix.times(x, draft.matrix_product)
    pairs = zip(x.parts, image.parts, strict=False)
    return Complex(Affine.total([draft.matrix_product(left.T, right) for left, right in pairs]))


def product_of_rows(draft: PolynomialDraft, rows: Complex) -> Complex:
    """Multiply the entries of each row of a matrix, by halves."""
    if not rows.real.shape[1]:
        return Complex(UNIT.broadcast(rows.real.shape[:1]))
    while (length := rows.real.shape[1]) > 1:
        half = length // 2
        first, second, odd = (
            _columns(rows, *ends) for ends in ((0, half), (half, 2 * half), (2 * half, None))
        )
        rows = Complex.jointly(lambda parts: Affine.beside(*parts), (_times(draft, first, second), odd))
    return rows.reshape(rows.real.size)


def _columns(rows: Complex, start: int, stop: int | None) -> Complex:
    return rows.map(lambda part: part[:, start:stop])


def cumulative_product(draft: PolynomialDraft, atom: Any, value: Complex) -> Complex:
    def accumulate(rows: Affine) -> Affine:
        step = 1
        while step < rows.shape[1]:
            rows = Affine.beside(rows[:, :step], draft.product(rows[:, step:], rows[:, :-step]))
            step *= 2
        return rows

    return Complex(linear.along_axis(accumulate, value.as_real(), atom.axis))


def absolute(draft: PolynomialDraft, atom: Any, value: Complex) -> Complex:
    bound = atoms.absolute(draft, atom, value)
    draft.roots.append(Roots(bound.col, Affine.tuples(*value.parts).reshape(bound.size, len(value.parts))))
    return Complex(bound)


def length(draft: PolynomialDraft, atom: Any, value: Complex) -> Complex:
    if rational(atom.original_p) != 2:
        raise NotPolynomialError(
            "it is not polynomial; the norms that are read are 1, 2, Frobenius and infinity"
        )
    bound = atoms.p_norm(draft, atom, value)
    draft.roots.append(Roots(bound.col, atoms.coordinates(draft, value, atom.axis)))
    return Complex(bound)


def _epigraph(name: str) -> linear.Rule:
    return lambda draft, atom, *values: Complex(atoms.RULES[name](draft, atom, *values))


def _logic(weight: float, is_sum: bool) -> linear.Rule:
    """For booleans, `and` is ab, `or` is a + b - ab, and `xor` is a + b - 2ab."""

    def rule(draft: PolynomialDraft, atom: Any, *values: Complex) -> Complex:
        def combined(a: Affine, b: Affine) -> Affine:
            return Affine.total([draft.product(a, b) * weight, *((a, b) if is_sum else ())])

        return Complex(reduce(combined, (value.as_real() for value in values)))

    return rule


EPIGRAPHS = ("cummax", "dotsort", "max", "maximum", "min", "minimum", "norm1", "norm_inf", "sum_largest")

RULES: dict[str, Callable[..., Complex]] = {
    **linear.RULES,
    **{name: _epigraph(name) for name in EPIGRAPHS},
    "And": _logic(1.0, is_sum=False),
    "DivExpression": divide,
    "Not": lambda draft, atom, value: Complex(UNIT - value.as_real()),
    "Or": _logic(-1.0, is_sum=True),
    "Pnorm": length,
    "PnormApprox": length,
    "Power": power,
    "PowerApprox": power,
    "Prod": lambda draft, atom, value: product_of_rows(draft, value.map(lambda part: part.along(atom.axis))),
    "QuadForm": quad_form,
    "Xor": _logic(-2.0, is_sum=True),
    "abs": absolute,
    "cumprod": cumulative_product,
    "quad_over_lin": squares_over,
}
