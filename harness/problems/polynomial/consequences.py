"""Proof that some constraints hold at a point because other polynomials vanish there.

Most are rational combinations of the others once the fixed variables are put in: a repeated entry of R'R = I,
the last of a network's flow balances, the extra constraint at a degenerate vertex.

The rest follow only near the point, as the dependent entries of P^2 = P do. For those, find the identities
A(x) h(x) = B(x) k(x) with affine A and B, where k is known to vanish. Where A has independent columns, h = 0.
"""

from collections.abc import Iterator

import numpy as np

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ONE, ExactBall, converted, objects
from harness.arrays import Array
from harness.forms.cones import is_semidefinite
from harness.polynomial.polynomials import PAD, Polynomials
from harness.polynomial.relations import Relations, Terms, are_rational, terms_of, times
from harness.proof.correction import components

TAG = PAD - 1  # it starts the key of an entry of A, which so sorts below every monomial
SHORT = 2.0**20  # multiples of its inverse keep the rational numbers of an elimination short
MOST_PRODUCTS = 20_000  # of an equality and a variable
NOT_IMPLIED = "an equality is not shown to hold exactly, nor to follow from the others"


class _Span(Relations):
    """A search tries many points, so the proof of one gives up sooner than a lifting does."""

    most_work = 6 * 10**9
    refusal = "too many equalities depend on each other to be reduced exactly"


def require_consequences(
    known: Polynomials,
    equalities: Polynomials,
    inequalities: Polynomials,
    centre: Ball,
    fixed: Array,
    box: Ball,
) -> None:
    """Show equalities = 0 and inequalities >= 0 at each x in `box` with known = 0, x[fixed] = centre[fixed].

    The polynomials and `centre` are in exact arithmetic.
    """
    width = _width(known, equalities, inequalities)
    span, one = _span_of(with_fixed(known, centre, fixed), width), (PAD,) * width
    for terms in _terms(with_fixed(inequalities, centre, fixed), width):
        if terms is None or span.reduce(terms).keys() - {one} or terms.get(one, 0) < 0:
            raise UnprovedError("it is not shown to satisfy the inequalities")
    goals = _terms(with_fixed(equalities, centre, fixed), width)
    remainders = [terms and span.reduce(terms) for terms in goals]
    if any(terms is None or terms.keys() == {one} for terms in remainders):
        raise UnprovedError(NOT_IMPLIED)
    if (unshown := np.array([bool(terms) for terms in remainders], bool)).any():
        short = fixed & (np.round(centre.mid * SHORT) == centre.mid * SHORT)
        premises, rest = Polynomials.stacked([known, equalities[~unshown]]), equalities[unshown]
        _require_local_consequences(with_fixed(premises, centre, short), with_fixed(rest, centre, short), box)


def require_combinations(known: Polynomials, equalities: Polynomials) -> None:
    """Show that each equality is a rational combination of the known ones."""
    span = _span_of(known.pruned(), width := _width(known, equalities))
    if any(terms is None or span.reduce(terms) for terms in _terms(equalities.pruned(), width)):
        raise UnprovedError(NOT_IMPLIED)


def _width(*parts: Polynomials) -> int:
    """Leave room in the monomials for one more factor."""
    return max(part.degree for part in parts) + 1


def _span_of(polynomials: Polynomials, width: int) -> _Span:
    return _Span(filter(None, _terms(polynomials, width)))


def with_fixed(polynomials: Polynomials, values: Ball, fixed: Array) -> Polynomials:
    """Return the polynomials with these values in place of the fixed variables."""
    terms, monomials = polynomials.coefficients, polynomials.monomials
    is_fixed = np.append(fixed, False)[monomials]
    if not is_fixed.any():
        return polynomials.pruned()
    factors = values.concatenate([values, np.ones(1)])
    weights = values.exact(np.ones(len(monomials)))
    for column in np.where(is_fixed, monomials, PAD).T:
        weights = weights * factors[column]
    remaining = np.sort(np.where(is_fixed, PAD, monomials), axis=1)
    return Polynomials.of_terms(
        terms.row, remaining[terms.col], terms.values * weights[terms.col], polynomials.size, len(fixed)
    ).pruned()


def _terms(polynomials: Polynomials, width: int) -> list[Terms | None]:
    """Return each of some pruned polynomials, or None for one with a coefficient that is not rational."""
    pairs = zip(terms_of(polynomials, width), are_rational(polynomials), strict=True)
    return [terms if is_rational else None for terms, is_rational in pairs]


def _require_local_consequences(known: Polynomials, equalities: Polynomials, box: Ball) -> None:
    """Take each set of equalities that shared variables connect by itself."""
    both = Polynomials.stacked([known, equalities])
    incidence, rows = both.incidence, _terms(both, _width(both))
    polynomials, variables = incidence.nonzero()
    _, labels, _ = components(polynomials, variables, incidence.shape)
    for label in np.unique(labels[known.size :]):
        own = np.flatnonzero(labels == label)
        factors = [PAD, *np.unique(incidence[own].indices).tolist()]
        goals = [terms for row in own[own >= known.size] if (terms := rows[row])]
        premises = [terms for row in own[own < known.size] if (terms := rows[row])]
        if len(goals) < np.count_nonzero(own >= known.size) or len(own) * len(factors) > MOST_PRODUCTS:
            raise UnprovedError(NOT_IMPLIED)
        if not _has_independent_columns(list(_identities(premises, goals, factors)), len(goals), box):
            raise UnprovedError(NOT_IMPLIED)


def _identities(premises: list[Terms], goals: list[Terms], factors: list[int]) -> Iterator[Terms]:
    """Yield the rows of A. The key (TAG, j, i) holds the coefficient of x_i in column j."""
    span = _Span(times(terms, [factor]) for factor in factors for terms in premises)
    for factor in factors:
        for number, terms in enumerate(goals):
            if max(rest := span.reduce({**times(terms, [factor]), (TAG, number, factor): ONE}))[0] == TAG:
                yield rest
            else:
                span.add(rest)


def _has_independent_columns(identities: list[Terms], columns: int, box: Ball) -> bool:
    """Return True only if A has independent columns all over the box: A'A - D >= 0 for a diagonal D > 0."""
    if len(identities) < columns:
        return False
    row, column, factor = np.array(
        [(row, *key[1:]) for row, terms in enumerate(identities) for key in terms]
    ).T
    weights = ExactBall(objects(value for terms in identities for value in terms.values()))
    entries = converted(weights, type(box)) * box.concatenate([box, np.ones(1)])[factor]
    matrix = entries.accumulate(row * columns + column, len(identities) * columns).reshape(-1, columns)
    matrix = matrix * np.ldexp(1.0, -np.frexp(np.bincount(row, np.abs(weights.mid)))[1])[:, None]
    gram = matrix.T @ matrix
    floor = gram.diagonal().lower * 2.0**-40
    return bool((floor > 0).all()) and is_semidefinite(gram - np.diag(floor))
