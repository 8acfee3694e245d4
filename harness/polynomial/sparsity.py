"""The two kinds of structure that split a moment matrix into blocks: sign symmetry, and cliques."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice
from operator import xor
from typing import Self

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arrays import Array
from harness.forms.cones import SecondOrder
from harness.polynomial.polynomials import PAD, Polynomials, degrees_of
from harness.polynomial.rungs import Rung
from harness.polynomial.system import System, matrices_of

MOST_FLIPS = 62  # the bits of a parity


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Changes of sign that map a system to itself. Bit k of `parities[i]` is set if flip k negates u_i.

    A rung is convex and has the same symmetry, so the mean of a feasible point's images is feasible and as
    good. There, every moment that some flip negates is zero.
    """

    parities: Array

    @classmethod
    def of(cls, system: System) -> Self:
        """A flip keeps each term of the objective and the inequalities, and at most negates an equality."""
        vectors = [each for each in system.cones if isinstance(each.cone, SecondOrder)]
        heads = (each.entries[each.cone.starts] for each in vectors)
        kept = [system.objective, matrices_of(system)[0], *heads]
        masks = {mask for part in kept for mask in _masks(part.monomials)}
        for part in (system.equalities, *(each.entries for each in vectors)):
            own = _masks(part.monomials)
            firsts: dict[int, int] = {}
            for row, col in zip(part.coefficients.row.tolist(), part.coefficients.col.tolist(), strict=True):
                masks.add(own[col] ^ firsts.setdefault(row, own[col]))
        return cls(_null_space(masks, system.variables))

    def parity(self, monomials: Array) -> Array:
        return np.asarray(np.bitwise_xor.reduce(np.append(self.parities, 0)[monomials], axis=1))

    def even_part(self, polynomials: Polynomials) -> Polynomials:
        terms = polynomials.coefficients
        return replace(
            polynomials, coefficients=terms.where(self.parity(polynomials.monomials)[terms.col] == 0)
        )


def _masks(monomials: Array) -> list[int]:
    """Return for each monomial the set of variables with an odd power, as bits."""
    return [reduce(xor, (1 << each for each in row if each != PAD), 0) for row in monomials.tolist()]


def _null_space(masks: Iterable[int], count: int) -> Array:
    """Solve modulo 2: each variable that leads no equation has a flip of its own, and the others follow."""
    equations: dict[int, int] = {}
    for mask in sorted(masks):
        while mask and (leader := mask.bit_length() - 1) in equations:
            mask ^= equations[leader]
        if mask:
            equations[leader] = mask
    free = islice((variable for variable in range(count) if variable not in equations), MOST_FLIPS)
    parities = np.zeros(count, np.int64)
    for bit, variable in enumerate(free):
        flip = 1 << variable
        for leader in sorted(equations):
            flip |= ((equations[leader] & flip).bit_count() % 2) << leader
        parities[[each for each in range(count) if flip >> each & 1]] |= 1 << bit
    return parities


@dataclass(frozen=True)
class Cliques:
    """Sets of variables, each sorted and with a moment matrix of its own.

    Any sets give a part of a rung's constraints, and so a bound on it. Only `whole` ones give its points.
    """

    members: tuple[tuple[int, ...], ...]

    @classmethod
    def read(cls, variables: Array, sizes: Array, count: int) -> Self:
        are_lists = variables.ndim == sizes.ndim == 1 and variables.dtype.kind == sizes.dtype.kind == "i"
        if not (are_lists and (sizes > 0).all() and sizes.sum() == len(variables)):
            raise UnprovedError("the cliques are not lists of variables")
        if not ((variables >= 0) & (variables < count)).all():
            raise UnprovedError("a clique has a variable that the problem lacks")
        parts = np.split(variables, np.cumsum(sizes))[:-1]
        return cls(tuple(tuple(sorted(set(part.tolist()))) for part in parts))

    @cached_property
    def _holders(self) -> dict[int, set[int]]:
        holders: dict[int, set[int]] = {}
        for number, clique in enumerate(self.members):
            for variable in clique:
                holders.setdefault(variable, set()).add(number)
        return holders

    def holding(self, variables: Iterable[int]) -> list[int]:
        """Return the numbers of the cliques that have all these variables; none if there are no variables."""
        holders = [self._holders.get(variable, set()) for variable in variables]
        return sorted(set.intersection(*holders)) if holders else []

    def are_whole(self, system: System, rung: Rung) -> bool:
        """Return whether every point that satisfies the cliques' constraints extends to the dense rung.

        Disjoint cliques extend as independent variables. If there is only the moment matrix of order 1, it is
        enough that each clique meets the earlier ones within one of them: such a matrix can be completed
        (Grone, Johnson, Sa and Wolkowicz, 1984).
        """
        if self.members == (tuple(range(system.variables)),):
            return True
        if not all(self.holding(scope) for scope in scopes(system, rung)):
            return False
        if not is_completable(rung):
            return sorted(each for clique in self.members for each in clique) == list(range(system.variables))
        for number, clique in enumerate(self.members):
            shared = [variable for variable in clique if min(self._holders[variable]) < number]
            if shared and self.holding(shared)[0] == number:
                return False
        return True


def is_completable(rung: Rung) -> bool:
    return rung.order == 1 and not (rung.has_products or rung.is_lifted)


def scopes(system: System, rung: Rung) -> set[tuple[int, ...]]:
    """Return the sets of variables that must each lie in a clique: those of a term, or of a constraint.

    A constraint counts as a whole where the rung multiplies it by something.
    """
    constraints = [system.equalities, system.inequalities, *(each.entries for each in system.cones)]
    monomials = Polynomials.stacked([system.objective, *constraints]).monomials
    found = {tuple(sorted(set(row) - {PAD})) for row in monomials[degrees_of(monomials) > 1].tolist()}
    if rung.is_lifted:
        found.add(tuple(range(system.variables)))
    if not rung.is_convex:
        found.update(system.equalities[system.equalities.degrees < 2 * rung.order].supports)
    if rung.has_products:
        found.update(system.linear.supports)
    if rung.order > 1:
        entries, cone = matrices_of(system)
        matrices = entries.accumulate(cone.owners, len(cone.orders))
        found.update(matrices[matrices.degrees <= 2 * rung.order - 2].supports)
    return found - {()}
