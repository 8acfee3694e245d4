"""A program written out, as in `minimize: x^2 + 3y`, `subject_to: [x + y >= 1]`. It is parsed, never run."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from flint import fmpq

from harness.arithmetic.exact import ONE, ZERO, objects
from harness.data.dataset import Dataset
from harness.data.programs.decimals import decimal, is_in_range
from harness.data.programs.layout import Ends, Entries, WrittenProgram
from harness.errors import InputError, unknown

Polynomial = dict[tuple[str, ...], fmpq]  # from a monomial's sorted variables to its coefficient
T = TypeVar("T")

SENSES = ("minimize", "maximize")
KEYS = (*SENSES, "subject_to")
MOST_BITS = 20_000  # of one coefficient
SYMBOLS = {"^": "**", "\N{SUPERSCRIPT TWO}": "**2", "≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-"}
NUMBER = r"(?<![\w.])(?>(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?P<exponent>[eE][-+]?\d[\d_]*)?)"
COEFFICIENT = re.compile(rf"({NUMBER})\s*(?=[^\W\d]|\()")
MISLEADING = {
    re.compile(rf"/\s*{NUMBER}[^\W\d]"): "`1/2x` could mean two things; write `x/2` or `1/2*x`",
    re.compile("#"): "a formula has no comments; delete the `#` and its remark",
    re.compile("\N{SUPERSCRIPT TWO}[\\d.\N{SUPERSCRIPT TWO}]|\N{SUPERSCRIPT LATIN SMALL LETTER N}"): (
        "its superscript is unclear; write the power with `^`"
    ),
}
NOT_NUMBERS = ("inf", "infinity", "nan")
LONE_EQUALS = re.compile(r"(?<![<>=!])=(?![<>=])")


def inline_program(written: Mapping[str, Any]) -> Dataset:
    """Return the program, in exact rationals. Its variables are free unless a constraint limits them."""
    for key in written:
        if key not in KEYS:
            raise InputError(f"in `program`: {unknown('key', key, KEYS)}", "program")
    senses = [key for key in SENSES if key in written]
    if len(senses) != 1:
        raise InputError(
            "`program` needs `minimize` or else `maximize`, such as `minimize: x^2 + 3y`", "program"
        )
    objective = _read(written[senses[0]], _objective)
    named = list(_named(written.get("subject_to") or []))
    rows = [_read(text, _constraint) for _, text in named]
    terms = [objective, *(row[0] for row in rows)]
    variables = list(dict.fromkeys(name for each in terms for monomial in each for name in monomial))
    _require_plain_names(variables)
    _require_plain_exponents([written[senses[0]], *(text for _, text in named)], set(variables))
    column = {name: position for position, name in enumerate(variables)}
    matrix = {
        (position, column[name]): coefficient
        for position, row in enumerate(terms[1:])
        for (name,), coefficient in row.items()
    }
    hessian = {
        (max(map(column.__getitem__, monomial)), min(map(column.__getitem__, monomial))): coefficient
        for monomial, coefficient in objective.items()
        if len(monomial) == 2
    }
    lower, upper = ([row[side] for row in rows] + [None] * len(variables) for side in (1, 2))
    return WrittenProgram(
        _entries(matrix),
        objects(objective.get((name,), ZERO) for name in variables),
        objects([objective.get((), ZERO)]),
        _entries(hessian),
        Ends.of(lower),
        Ends.of(upper),
        tuple(variables),
        tuple(name for name, _ in named),
        senses[0] == "maximize",
    ).dataset()


def as_written(written: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the objective and the constraints in the user's own words, under those that introduce them."""
    named = _named(written.get("subject_to") or [])
    constraints = [name if name == text else f"{name}: {text}" for name, text in named]
    return {sense: [str(written[sense])] for sense in SENSES if sense in written} | {
        "subject to": constraints
    }


def _entries(matrix: Mapping[tuple[int, int], fmpq]) -> Entries:
    nonzero = {place: value for place, value in matrix.items() if value}
    places = np.array(list(nonzero), np.intp).reshape(-1, 2)
    return Entries(places[:, 0], places[:, 1], objects(nonzero.values()))


def _require_plain_names(variables: list[str]) -> None:
    known = set(variables)
    for name in variables:
        for left, right in ((name[:cut], name[cut:]) for cut in range(1, len(name))):
            if left in known and right in known:
                raise InputError(
                    f"in `program`, `{name}` may be a product; write `{left}*{right}`, or rename it",
                    "program",
                )


def _require_plain_exponents(formulas: list[Any], variables: set[str]) -> None:
    """Beside a variable `e1`, the number `2e1` may mean 2 * e1; and beside `e`, so may `2e+1` mean a sum."""
    for formula in formulas:
        for number in re.finditer(NUMBER, formula if isinstance(formula, str) else ""):
            if (name := re.split("[-+]", number["exponent"] or "")[0]) in variables:
                raise InputError(
                    f"in `program`, `{number[0]}` may be a number or a multiple of `{name}`; write "
                    f"`*{name}` for the variable, or rename it",
                    "program",
                )


def _named(constraints: Any) -> Iterator[tuple[str, Any]]:
    """A constraint without a name is known by its text."""
    for entry in constraints if isinstance(constraints, list | tuple) else [constraints]:
        for name, text in entry.items() if isinstance(entry, Mapping) else [(entry, entry)]:
            yield str(name), text


def _read(text: Any, meaning: Callable[[ast.expr], T]) -> T:
    if isinstance(text, bool) or not isinstance(text, str | int | float):
        raise InputError(f"in `program`: {text!r:.60} is not a formula", "program")
    plain = COEFFICIENT.sub(r"\1*", " ".join(str(text).translate(str.maketrans(SYMBOLS)).split()))
    try:
        for pattern, fault in MISLEADING.items():
            if pattern.search(str(text)):
                raise ValueError(fault)
        return meaning(_parsed(LONE_EQUALS.sub("==", plain)))
    except SyntaxError:
        reason = "it cannot be parsed; write it like `2x + y/3 >= 1`, with `*` between two variables"
    except (RecursionError, MemoryError):
        reason = "it is too long; put a large program in an MPS file"
    except ValueError as error:
        reason = str(error)
    raise InputError(f"in `program`, `{text!s:.60}`: {reason}", "program")


def _parsed(formula: str) -> ast.expr:
    """Return the syntax tree, with each number as the rational that its digits spell."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(formula, mode="eval").body
    source = formula.encode()
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            node.value = decimal(source[node.col_offset : node.end_col_offset].decode().replace("_", ""))
    return tree


def _objective(node: ast.expr) -> Polynomial:
    """Return the coefficients of the objective, those of its squares doubled as in Q."""
    polynomial = _polynomial(node)
    squares = {
        monomial: value for monomial, value in polynomial.items() if len(set(monomial)) < len(monomial)
    }
    return _sum(polynomial, squares, 1)


def _constraint(node: ast.expr) -> tuple[Polynomial, fmpq | None, fmpq | None]:
    """Return the linear part with its lower and upper limit."""
    if not isinstance(node, ast.Compare):
        raise ValueError("a constraint needs <=, >= or =; write one constraint for each variable")
    if not all(isinstance(operator, ast.LtE | ast.GtE | ast.Eq) for operator in node.ops):
        raise ValueError("only <=, >= and = are allowed, since a strict inequality may leave no optimum")
    sides = [_polynomial(side) for side in (node.left, *node.comparators)]
    if len(sides) == 2 and any(sides[0]):
        sides = [_sum(sides[0], sides[1], -1), {}]
    body = 0 if len(sides) == 2 and not sides[1] else 1
    if len(sides) > 3 or any(any(side) for position, side in enumerate(sides) if position != body):
        raise ValueError("a chain must have numbers at both ends, like `0 <= x + y <= 1`")
    linear = {monomial: value for monomial, value in sides[body].items() if monomial}
    if any(len(monomial) > 1 for monomial in linear):
        raise ValueError("a constraint must be linear")
    lower, upper = [], []
    for operator, (left, right) in zip(node.ops, pairwise(range(len(sides))), strict=True):
        limit = _checked(sides[right if left == body else left].get((), ZERO) - sides[body].get((), ZERO))
        if isinstance(operator, ast.Eq | (ast.LtE if left == body else ast.GtE)):
            upper.append(limit)
        if isinstance(operator, ast.Eq | (ast.GtE if left == body else ast.LtE)):
            lower.append(limit)
    return linear, max(lower, default=None), min(upper, default=None)


def _polynomial(node: ast.expr) -> Polynomial:
    match node:
        case ast.Name(name) if name.lower() in NOT_NUMBERS:
            raise ValueError(f"`{name}` is neither a number nor a variable; leave out an infinite limit")
        case ast.Name(name):
            return {(name,): ONE}
        case ast.Constant(value) if isinstance(value, fmpq):
            return {(): value}
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return _sum({}, _polynomial(operand), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _sum(_polynomial(left), _polynomial(right), -1 if isinstance(sign, ast.Sub) else 1)
        case ast.BinOp(left, ast.Mult(), right):
            return _times(_polynomial(left), _polynomial(right))
        case ast.BinOp(left, ast.Div(), right):
            divisor = _polynomial(right)
            if any(divisor) or not divisor[()]:
                raise ValueError("only a number other than 0 can divide")
            return _times(_polynomial(left), {(): 1 / divisor[()]})
        case ast.BinOp(left, ast.Pow(), right):
            return _power(_polynomial(left), _polynomial(right))
    raise ValueError(f"`{ast.unparse(node):.40}` is not allowed; use numbers, names, + - * / and ^2")


def _power(base: Polynomial, exponent: Polynomial) -> Polynomial:
    if not any(base) and not any(exponent):
        return {(): _raised(base[()], exponent[()])}
    if exponent not in ({(): 1}, {(): 2}):
        raise ValueError("a variable's power must be 1 or 2")
    return _times(base, base) if exponent[()] == 2 else base


def _raised(base: fmpq, exponent: fmpq) -> fmpq:
    if base.height_bits() * max(abs(exponent.p), exponent.q) > MOST_BITS:
        raise ValueError("a power is outside the range of float64, or has too many digits")
    if not base and exponent < 0:
        raise ValueError("only a number other than 0 can divide")
    degree = int(exponent.q)
    root = base if degree == 1 else fmpq(abs(base.p).root(degree), base.q.root(degree))
    if root**degree != base:
        raise ValueError(
            "a power is not a rational number; write it as a decimal, to as many digits as you mean"
        )
    return _checked(root ** int(exponent.p))


def _sum(first: Polynomial, second: Polynomial, sign: int) -> Polynomial:
    return first | {
        monomial: _checked(first.get(monomial, ZERO) + sign * second[monomial]) for monomial in second
    }


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for left, factor in first.items():
        for right, value in second.items():
            monomial = tuple(sorted(left + right))
            if len(monomial) > 2:
                raise ValueError("its degree is above 2")
            product[monomial] = _checked(product.get(monomial, ZERO) + factor * value)
    return product


def _checked(coefficient: fmpq) -> fmpq:
    if coefficient.height_bits() > MOST_BITS or not is_in_range(coefficient):
        raise ValueError("a coefficient is outside the range of float64, or has too many digits")
    return coefficient
