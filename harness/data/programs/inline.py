"""A program written out, as in `minimize: x^2 + 3y`, `subject_to: [x + y >= 1]`. It is parsed, never run."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from harness.data.dataset import Dataset
from harness.data.programs.layout import program
from harness.errors import InputError, unknown

Polynomial = dict[tuple[str, ...], float]  # from a monomial's sorted variables to its coefficient

KEYS = ("minimize", "subject_to")
SYMBOLS = {"^": "**", "\N{SUPERSCRIPT TWO}": "**2", "≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-", "\n": " "}
COEFFICIENT = re.compile(r"(?<![\w.])((?>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))\s*(?=[^\W\d]|\()")
AMBIGUOUS_DIVISOR = re.compile(r"/\s*(?>[\d.]+(?:[eE][-+]?\d+)?)[^\W\d]")
LONE_EQUALS = re.compile(r"(?<![<>=!])=(?![<>=])")


def inline_program(written: Mapping[str, Any]) -> Dataset:
    """Return the program. Its variables are free unless a constraint limits them."""
    for key in written:
        if key == "maximize":
            raise InputError("`lp` and `qp` minimise; write `minimize` and negate the objective", "program")
        if key not in KEYS:
            raise InputError(f"in `program`: {unknown('key', key, KEYS)}", "program")
    if "minimize" not in written:
        raise InputError("`program` needs `minimize`, such as `minimize: x^2 + 3y`", "program")
    objective = _read(written["minimize"], _polynomial)
    named = list(_named(written.get("subject_to") or []))
    rows = [_read(text, _constraint) for _, text in named]
    terms = [objective, *(row[0] for row in rows)]
    variables = list(dict.fromkeys(name for each in terms for monomial in each for name in monomial))
    _require_plain_names(variables)
    column = {name: position for position, name in enumerate(variables)}
    matrix = sparse.dok_array((len(rows), len(variables)))
    for position, row in enumerate(terms[1:]):
        for (name,), coefficient in row.items():
            matrix[position, column[name]] = coefficient
    hessian = sparse.dok_array((len(variables), len(variables)))
    for monomial, coefficient in objective.items():
        if len(monomial) == 2:
            hessian[column[monomial[0]], column[monomial[1]]] = 2 * coefficient
    limits = np.array([row[1:] for row in rows]).reshape(-1, 2)
    return program(
        [objective.get((name,), 0.0) for name in variables],
        matrix,
        (limits[:, 0], limits[:, 1]),
        hessian=hessian,
        constant=objective.get((), 0.0),
        variables=variables,
        constraints=[name for name, _ in named],
    )


def _require_plain_names(variables: list[str]) -> None:
    known = set(variables)
    for name in variables:
        for left, right in ((name[:cut], name[cut:]) for cut in range(1, len(name))):
            if left in known and right in known:
                raise InputError(
                    f"in `program`, `{name}` may be a product; write `{left}*{right}`, or rename it",
                    "program",
                )


def _named(constraints: Any) -> Iterator[tuple[str, Any]]:
    """A constraint without a name is known by its text."""
    for entry in constraints if isinstance(constraints, list | tuple) else [constraints]:
        for name, text in entry.items() if isinstance(entry, Mapping) else [(entry, entry)]:
            yield str(name), text


def _read(text: Any, meaning: Any) -> Any:
    if isinstance(text, bool) or not isinstance(text, str | int | float):
        raise InputError(f"in `program`: {text!r:.60} is not a formula", "program")
    plain = COEFFICIENT.sub(r"\1*", str(text).translate(str.maketrans(SYMBOLS)).strip())
    try:
        if AMBIGUOUS_DIVISOR.search(str(text)):
            raise ValueError("`1/2x` could mean two things; write `x/2` or `1/2*x`")
        return meaning(ast.parse(LONE_EQUALS.sub("==", plain), mode="eval").body)
    except SyntaxError:
        reason = "it cannot be parsed; write it like `2x + y/3 >= 1`, with `*` between two variables"
    except (RecursionError, MemoryError):
        reason = "it is too long; put a large program in an MPS file"
    except (ValueError, OverflowError) as error:
        reason = str(error)
    raise InputError(f"in `program`, `{text!s:.60}`: {reason}", "program")


def _constraint(node: ast.expr) -> tuple[Polynomial, float, float]:
    """Return the linear part with its lower and upper limit."""
    if not isinstance(node, ast.Compare):
        raise ValueError("a constraint needs <=, >= or =; write one constraint for each variable")
    if not all(isinstance(operator, ast.LtE | ast.GtE | ast.Eq) for operator in node.ops):
        raise ValueError("only <=, >= and = are allowed, since a strict inequality may leave no optimum")
    sides = [_polynomial(side) for side in (node.left, *node.comparators)]
    if len(sides) == 2 and any(sides[0]):
        sides = [_sum(sides[0], sides[1], -1.0), {}]
    body = 0 if len(sides) == 2 and not sides[1] else 1
    if len(sides) > 3 or any(any(side) for position, side in enumerate(sides) if position != body):
        raise ValueError("a chain must have numbers at both ends, like `0 <= x + y <= 1`")
    linear = {monomial: value for monomial, value in sides[body].items() if monomial}
    if any(len(monomial) > 1 for monomial in linear):
        raise ValueError("a constraint must be linear")
    lower, upper = -math.inf, math.inf
    for operator, (left, right) in zip(node.ops, pairwise(range(len(sides))), strict=True):
        limit = sides[right if left == body else left].get((), 0.0) - sides[body].get((), 0.0)
        if isinstance(operator, ast.Eq | (ast.LtE if left == body else ast.GtE)):
            upper = min(upper, limit)
        if isinstance(operator, ast.Eq | (ast.GtE if left == body else ast.LtE)):
            lower = max(lower, limit)
    return linear, lower, upper


def _polynomial(node: ast.expr) -> Polynomial:
    match node:
        case ast.Name(name):
            return {(name,): 1.0}
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return _times({(): float(value)}, {(): 1.0})
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return _times(_polynomial(operand), {(): -1.0 if isinstance(sign, ast.USub) else 1.0})
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _sum(_polynomial(left), _polynomial(right), -1.0 if isinstance(sign, ast.Sub) else 1.0)
        case ast.BinOp(left, ast.Mult(), right):
            return _times(_polynomial(left), _polynomial(right))
        case ast.BinOp(left, ast.Div(), right):
            divisor = _polynomial(right)
            if any(divisor) or not divisor[()]:
                raise ValueError("only a number other than 0 can divide")
            return {monomial: value / divisor[()] for monomial, value in _polynomial(left).items()}
        case ast.BinOp(left, ast.Pow(), right):
            return _power(_polynomial(left), _polynomial(right))
    raise ValueError(f"`{ast.unparse(node):.40}` is not allowed; use numbers, names, + - * / and ^2")


def _power(base: Polynomial, exponent: Polynomial) -> Polynomial:
    if not any(base) and not any(exponent):
        return {(): math.pow(base[()], exponent[()])}
    if exponent not in ({(): 1.0}, {(): 2.0}):
        raise ValueError("a variable's power must be 1 or 2")
    return _times(base, base) if exponent[()] == 2 else base


def _sum(first: Polynomial, second: Polynomial, sign: float) -> Polynomial:
    return first | {monomial: first.get(monomial, 0.0) + sign * second[monomial] for monomial in second}


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for left, factor in first.items():
        for right, value in second.items():
            monomial = tuple(sorted(left + right))
            if len(monomial) > 2:
                raise ValueError("its degree is above 2")
            product[monomial] = product.get(monomial, 0.0) + factor * value
    if not all(map(math.isfinite, product.values())):
        raise ValueError("a coefficient overflows float64")
    return product
