"""From a system of polynomials to a rung's conic program, in exact arithmetic.

Each constraint of a rung says that some polynomials are zero, nonnegative or a semidefinite matrix at every
feasible point. Putting an unknown, its moment, in the place of each monomial makes that a conic constraint,
so the program is a relaxation by construction. Three steps then shrink it and leave its optimum as it is.

symmetry    moments that a change of sign negates are zero, and the matrices fall into blocks
relations   the multiples of the equalities eliminate moments, and the dependent rows of the matrices
pruning     a moment that can grow freely satisfies its rows of the matrices, which are dropped
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array
from harness.forms.cones import PositiveSemidefinite, SecondOrder
from harness.polynomial.polynomials import PAD, Polynomials, degrees_of, distinct, joined, located, multiplied
from harness.polynomial.radii import by_products
from harness.polynomial.relations import (
    Monomial,
    Relations,
    Terms,
    are_rational,
    monomials_in,
    replaced,
    terms_of,
    times,
    tuples,
)
from harness.polynomial.rungs import Rung
from harness.polynomial.sparsity import Cliques, Symmetry
from harness.polynomial.system import System, constants, matrices_of, variables

MOST_ROWS = 20_000_000  # of a program, and of the equalities' multiples
LIFT_EXTRA_DEGREE, MOST_LIFT_MONOMIALS = 2, 20_000  # how far beyond vv' a lift's relations are sought


@dataclass(frozen=True, eq=False)
class Matrices:
    """Symmetric matrices that must be semidefinite, as their lower triangles; of order 1 for inequalities."""

    entries: Polynomials
    orders: Array

    @cached_property
    def lines(self) -> tuple[Array, Array]:
        """For each entry its row and column, with the rows of all the matrices numbered through."""
        firsts = np.repeat(np.cumsum(self.orders) - self.orders, self.orders)
        lengths = np.arange(len(firsts)) - firsts + 1
        row = np.repeat(np.arange(len(firsts)), lengths)
        return row, firsts[row] + np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row]

    @property
    def is_scalar(self) -> Array:
        """Mark the entries that are inequalities."""
        return np.repeat(self.orders == 1, self.orders * (self.orders + 1) // 2)

    def constants(self) -> tuple[Array, Array]:
        """Return the least and the most that each diagonal entry can be; infinite unless it is a constant."""
        row, col = self.lines
        diagonal = self.entries[(row == col) & (self.entries.degrees == 0)].coefficients
        values = diagonal.values.accumulate(diagonal.row, diagonal.shape[0])
        is_constant = self.entries.degrees[row == col] == 0
        least, most = np.full(len(is_constant), -np.inf), np.full(len(is_constant), np.inf)
        least[is_constant], most[is_constant] = values.lower, values.upper
        return least, most

    def restricted(self, kept: Array) -> "Matrices":
        """Keep the rows and columns that a mask marks. A matrix may be left with order 0."""
        owners = np.repeat(np.arange(len(self.orders)), self.orders)
        orders = np.bincount(owners[kept], minlength=len(self.orders))
        return Matrices(self.entries[kept[self.lines[0]] & kept[self.lines[1]]], orders)


class Lifting:
    """A rung on some cliques: maximise `objective` subject to `zeros`, `vectors` and `matrices`.

    All are polynomials in the monomials `unknowns` and 1; the vectors lie in `vector_cone`. The matrices that
    `is_strict` marks have lost rows to pruning: a point extends to those if what is left is definite.
    """

    def __init__(self, system: System, rung: Rung, cliques: Cliques, degree: int) -> None:
        self.system, self.rung, self.cliques = system, rung, cliques
        self._width = relation_degree(system.variables, degree) if rung.is_lifted else degree
        self.symmetry = Symmetry(np.zeros(system.variables, int)) if rung.is_lifted else Symmetry.of(system)
        self._require_few(sum(math.comb(len(each) + rung.order, rung.order) ** 2 for each in cliques.members))
        self._homes = [cliques.holding(support) for support in system.equalities.supports]
        self._bases: dict[tuple[int, int], Array] = {}

        multiples = self._multiples()
        is_eliminated = are_rational(multiples) & (not rung.is_convex)
        relations = Relations(terms_of(multiples[is_eliminated], self._width))
        self._forms: tuple[dict[Monomial, Terms], ...] = (relations.normal_forms(),)
        cones = [each for each in system.cones if isinstance(each.cone, SecondOrder)]
        self.vector_cone = SecondOrder(
            np.concatenate([np.zeros(0, int), *(each.cone.sizes for each in cones)])
        )
        self.objective, self.zeros = self.reduced(system.objective), self.reduced(multiples[~is_eliminated])
        self.vectors = self.reduced(Polynomials.stacked([system.lift[:0], *(each.entries for each in cones)]))
        self.matrices = self._matrices()
        self._absent = self._dependent_monomials() if rung.is_lifted else np.zeros((0, 1), np.intp)
        self.is_contradictory = relations.is_contradictory or bool((self.matrices.constants()[1] < 0).any())
        pruned = self.matrices.restricted(self._needed_rows())
        self.is_strict = pruned.orders < self.matrices.orders
        self._take(pruned)

    def _take(self, matrices: Matrices) -> None:
        """Keep these matrices, but for the inequalities that are true constants, and list the unknowns."""
        least, is_strict = matrices.constants()[0], np.repeat(self.is_strict, matrices.orders)
        is_true = np.where(is_strict, least > 0, least >= 0)
        self.matrices = matrices.restricted(~(np.repeat(matrices.orders == 1, matrices.orders) & is_true))
        monomials = self._everything().monomials
        self.unknowns = monomials[(degrees_of(monomials) > 0) & (located(monomials, self._absent) < 0)]

    def _require_few(self, rows: int) -> None:
        if rows > MOST_ROWS:
            raise UnprovedError(f"`{self.rung.name}` is too large to build")

    def on_face(self, weights: ExactBall) -> Self:
        """Inequalities that add up to zero with positive `weights` are equations. Eliminate by those too."""
        rows = self.matrices.entries[self.matrices.is_scalar]
        if weights.shape != (rows.size,) or not weights.is_nonnegative().all() or self.rung.is_lifted:
            raise UnprovedError("the weights do not fit the inequalities")
        rows, weights = rows[~weights.is_zero()], weights[~weights.is_zero()]
        total = rows.scaled(weights).accumulate(np.zeros(rows.size, np.intp), 1).pruned()
        if len(total.monomials) or not are_rational(rows).all():
            raise UnprovedError("the weighted inequalities do not add up to zero")
        face, relations = copy.copy(self), Relations(terms_of(rows, self._width))
        face._forms = (*self._forms, relations.normal_forms())
        face.objective, face.zeros, face.vectors = map(
            face.reduced, (self.objective, self.zeros, self.vectors)
        )
        face.is_contradictory |= relations.is_contradictory
        matrices = Matrices(face.reduced(self.matrices.entries), self.matrices.orders)
        face._take(matrices.restricted(self._independent_rows(matrices)))
        return face

    def _independent_rows(self, matrices: Matrices) -> Array:
        """A row that is always the same combination of others adds nothing, unless the matrix is strict."""
        is_kept, (line, column) = np.ones(matrices.orders.sum(), bool), matrices.lines
        is_tested = np.repeat((matrices.orders > 1) & ~self.is_strict, matrices.orders)[line]
        if not are_rational(entries := matrices.entries[is_tested]).all():
            return is_kept
        rows: dict[int, Terms] = {}
        places = zip(line[is_tested].tolist(), column[is_tested].tolist(), strict=True)
        for (i, j), terms in zip(places, terms_of(entries, self._width), strict=True):
            for own, other in ((i, j), (j, i)):
                rows.setdefault(own, {}).update({(*monomial, other): terms[monomial] for monomial in terms})
        span = Relations()
        is_kept[list(rows)] = [span.add(row) for row in rows.values()]
        return is_kept

    def reduced(self, polynomials: Polynomials) -> Polynomials:
        """Return polynomials with the same moments, free of those that symmetry and relations determine."""
        polynomials = self.symmetry.even_part(polynomials)
        for forms in self._forms:
            polynomials = replaced(polynomials, forms, self._width)
        return polynomials

    def linearised(self, reduced: Polynomials) -> tuple[SparseBall, ExactBall, Array]:
        """Return A and b such that the moments are Ay + b, and mark those that involve a pruned moment."""
        terms, columns = reduced.coefficients, located(reduced.monomials, self.unknowns)
        is_constant = degrees_of(reduced.monomials) == 0
        is_pruned = (columns < 0) & ~is_constant & (located(reduced.monomials, self._absent) < 0)
        constant, linear = terms.where(is_constant[terms.col]), terms.where(columns[terms.col] >= 0)
        matrix = SparseBall(linear.row, columns[linear.col], linear.values, (reduced.size, self.size))
        shift = ExactBall.exact(constant.values.accumulate(constant.row, reduced.size))
        return matrix, shift, np.bincount(terms.row, is_pruned[terms.col], reduced.size) > 0

    @property
    def size(self) -> int:
        """The number of unknowns. A program needs one, even if all moments are determined."""
        return max(len(self.unknowns), 1)

    def radii(self) -> Array | None:
        """Return bounds on the unknowns' magnitudes that the dense rung implies, if it bounds them all."""
        if self.rung.is_lifted or not len(self.unknowns):
            return None
        exponents = self.system.square_exponents
        if self.rung.has_products and not np.isfinite(exponents).all():
            exponents = np.minimum(exponents, by_products(self.system.linear, self.system.equalities))
        exponents = np.append(exponents, 0.0)[self.unknowns].sum(axis=1)
        return np.ldexp(1.0, exponents.clip(min=-1000).astype(int)) if exponents.max() < 1000 else None

    def _everything(self) -> Polynomials:
        return Polynomials.stacked([self.objective, self.zeros, self.vectors, self.matrices.entries])

    def _multiples(self) -> Polynomials:
        """Return each equality times every monomial of its cliques that keeps it within the degree."""
        equalities, factors = self.system.equalities, []
        parities = np.zeros(equalities.size, np.int64)
        terms = equalities.coefficients
        parities[terms.row] = self.symmetry.parity(equalities.monomials)[terms.col]
        count, usable = 0, dict[Any, Array]()
        for row, (homes, degree) in enumerate(zip(self._homes, equalities.degrees.tolist(), strict=True)):
            room = 0 if self.rung.is_convex else self._width - degree
            members = [self.cliques.members[home] for home in homes] if homes and room else [()]
            self._require_few(count := count + sum(math.comb(len(each) + room, room) for each in members))
            if (key := (*homes, room, parities[row])) not in usable:
                monomials = distinct(joined([monomials_in(each, room) for each in members]))[0]
                usable[key] = monomials[self.symmetry.parity(monomials) == parities[row]]
            factors.append(usable[key])
        if not factors:
            return equalities
        rows = np.arange(equalities.size).repeat([len(each) for each in factors])
        return equalities.pruned()[rows].times_monomials(joined(factors))

    def _basis(self, clique: int, order: int) -> Array:
        """Return the clique's monomials up to an order, but for those that its equalities determine."""
        if (clique, order) not in self._bases:
            members, multiples = self.cliques.members[clique], []
            for degree, equality in self._equalities_of.get(clique, []):
                factors = monomials_in(members, order - degree).tolist() if degree <= order else []
                multiples += [times(equality, each) for each in factors]
            monomials, leaders = monomials_in(members, order), Relations(multiples).replacements
            keys = tuples(monomials, self.rung.order)  # as wide as the equalities' own
            self._bases[clique, order] = monomials[[each not in leaders for each in keys]]
        return self._bases[clique, order]

    @cached_property
    def _equalities_of(self) -> dict[int, list[tuple[int, Terms]]]:
        """Each clique's equalities that can make entries of its vector dependent, with their degrees."""
        equalities, order = self.system.equalities, self.rung.order
        chosen = np.flatnonzero(
            are_rational(equalities) & (equalities.degrees <= order) & (not self.rung.is_convex)
        )
        found: dict[int, list[tuple[int, Terms]]] = {}
        for row, terms in zip(chosen.tolist(), terms_of(equalities[chosen], order), strict=True):
            for home in self._homes[row]:
                found.setdefault(home, []).append((int(equalities.degrees[row]), terms))
        return found

    def _matrices(self) -> Matrices:
        """Return the moment and localising matrices, and then the inequalities that stand as they are."""
        entries, cone = matrices_of(self.system)
        is_plain = np.ones(len(cone.orders), bool)
        if self.rung.is_lifted:
            vector = self._lifted_vector()
            row, col = np.tril_indices(vector.size)
            moments, orders = vector[row] * vector[col], [vector.size]
        else:
            weights = Polynomials.stacked([entries, constants(np.ones(1), self.system.variables)])
            one = np.array([[entries.size]])  # its place among the weights
            bases = [
                (one, self._basis(clique, self.rung.order)) for clique in range(len(self.cliques.members))
            ]
            for number, places, basis in self._localised(entries, cone):
                bases.append((places, basis))
                is_plain[number] = False
            blocks = [(places, part) for places, basis in bases for part in self._split(basis)]
            moments, orders = (
                _kronecker(weights, blocks),
                [len(places) * len(part) for places, part in blocks],
            )
        products = self._products()
        sizes = np.concatenate([np.array(orders, int), cone.orders[is_plain], np.ones(products.size, int)])
        stacked = Polynomials.stacked([moments, entries[is_plain[cone.owners]], products])
        return Matrices(self.reduced(stacked), sizes)

    def _localised(
        self, entries: Polynomials, cone: PositiveSemidefinite
    ) -> Iterator[tuple[int, Array, Array]]:
        """Yield for each localising matrix its constraint's number and places, and its basis."""
        if self.rung.order == 1:
            return
        matrices = entries.accumulate(cone.owners, len(cone.orders))
        for number, (places, support) in enumerate(zip(cone.squares(), matrices.supports, strict=True)):
            order = self.rung.order - (int(matrices.degrees[number]) + 1) // 2
            for home in self.cliques.holding(support) if order > 0 else ():
                yield number, places, self._basis(home, order)

    def _split(self, basis: Array) -> list[Array]:
        parities = self.symmetry.parity(basis)
        return [basis[parities == parity] for parity in np.unique(parities)]

    def _lifted_vector(self) -> Polynomials:
        """Return 1, the variables and the user's polynomials, without those that depend on earlier ones."""
        count = self.system.variables
        vector = Polynomials.stacked([constants(np.ones(1), count), variables(count), self.system.lift])
        reduced, span = self.reduced(vector), Relations()
        is_kept = ~are_rational(reduced)
        is_kept[~is_kept] = [span.add(terms) for terms in terms_of(reduced[~is_kept], self._width)]
        is_kept[0] = True
        return vector[is_kept]

    def _products(self) -> Polynomials:
        """Return the products of two linear inequalities that share a clique."""
        linear = self.system.linear
        if not self.rung.has_products:
            return linear[:0]
        residents: dict[int, list[int]] = {}
        for row, support in enumerate(linear.supports):
            for home in self.cliques.holding(support):
                residents.setdefault(home, []).append(row)
        self._require_few(sum(len(rows) ** 2 for rows in residents.values()))
        pairs = [np.array(rows)[np.array(np.triu_indices(len(rows), 1))] for rows in residents.values()]
        first, second = np.unique(np.hstack([np.zeros((2, 0), np.intp), *pairs]), axis=1)
        return linear[first] * linear[second]

    def _dependent_monomials(self) -> Array:
        """Monomials that occur only in one combination need one unknown; the others are taken as zero."""
        rows = self._everything()
        if not are_rational(rows).all():
            return rows.monomials[:0]
        leaders = Relations(terms_of(rows, self._width)).replacements
        is_dependent = [
            each not in leaders and each[-1] != PAD for each in tuples(rows.monomials, self._width)
        ]
        return np.asarray(rows.monomials[np.array(is_dependent, bool)])

    def _needed_rows(self) -> Array:
        """Leave out the rows whose diagonal entry can grow at no cost, and then those that this frees.

        An entry can grow if it has a moment that occurs on diagonals only, always with the same sign.
        """
        rows, (line, column) = self._everything(), self.matrices.lines
        terms, first = rows.coefficients, rows.size - self.matrices.entries.size
        is_free = (degrees_of(rows.monomials) > 1) & (located(rows.monomials, self._absent) < 0)
        is_free[terms.col[terms.row < first]] = False
        terms = terms.where(is_free[terms.col])
        line, column = line[terms.row - first], column[terms.row - first]
        values, signs = ExactBall.exact(terms.values), np.zeros(len(line))
        signs[line == column] = np.sign(values[line == column].mid) * values[line == column].is_rational()
        is_kept = np.ones(self.matrices.orders.sum(), bool)
        while True:
            is_live = is_kept[line] & is_kept[column]
            counts = np.bincount(terms.col, is_live, len(is_free))
            grows = np.abs(np.bincount(terms.col, is_live * signs, len(is_free))) == counts
            if not (leaving := line[is_live & grows[terms.col]]).size:
                return is_kept
            is_kept[leaving] = False


def _kronecker(weights: Polynomials, blocks: list[tuple[Array, Array]]) -> Polynomials:
    """Return the lower triangles of G (x) vv'. A block has the places of G in `weights`, and the basis v."""
    chosen, monomials = [np.zeros(0, np.intp)], [np.zeros((0, 1), np.intp)]
    for places, basis in blocks:
        row, col = np.tril_indices(len(places) * len(basis))
        (outer_row, inner_row), (outer_col, inner_col) = (
            np.divmod(row, len(basis)),
            np.divmod(col, len(basis)),
        )
        chosen.append(places[outer_row, outer_col])
        monomials.append(multiplied(basis[inner_row], basis[inner_col]))
    return weights[np.concatenate(chosen)].times_monomials(joined(monomials))


def relation_degree(count: int, degree: int) -> int:
    """Return the degree up to which a lift's equalities are multiplied, given that of vv'."""
    higher = range(degree + LIFT_EXTRA_DEGREE, degree, -1)
    return next((each for each in higher if math.comb(count + each, each) <= MOST_LIFT_MONOMIALS), degree)
