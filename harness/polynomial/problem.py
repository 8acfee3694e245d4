"""A polynomial problem, and how it is read from plain arrays. Whatever they hold, it is well-formed.

The matrix has a column for each of `monomials`, and a row for each polynomial: the objective, the equalities,
the inequalities, the entries of the second-order and the semidefinite cones, and the lifted vector.

The constraints of orthogonal matrices are not stored. They are written out here from the matrices' places, so
no stored claim that one of them is redundant has to be believed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq_poly

from harness.arithmetic.ball import Ball, UnprovedError
from harness.arithmetic.exact import ExactBall
from harness.arrays import Array, Arrays
from harness.forms.cones import Limits, PositiveSemidefinite, SecondOrder
from harness.forms.storage import (
    SparseDataset,
    is_maximized,
    read_out,
    require_intact,
    stored_integers,
    stored_limits,
    stored_matrix,
)
from harness.polynomial.groups import LARGEST_ROTATION, Groups
from harness.polynomial.polynomials import PAD, Polynomials, sort_keys

Values: TypeAlias = Sequence[Any]  # rational numbers, in rising order


@dataclass(frozen=True, eq=False)
class ConeConstraint:
    entries: Polynomials
    cone: SecondOrder | PositiveSemidefinite


@dataclass(frozen=True, eq=False)
class PolynomialProblem:
    """Minimise or maximise the one polynomial of `objective` over real x within `bounds`, subject to

        stated_equalities = 0,   inequalities >= 0,   stated_cones,   groups,   x[integer] whole.

    `equalities` and `cones` are the stated ones and then those of the groups. `lift` is the user's vector of
    polynomials, which may be empty.
    """

    maximized: bool
    objective: Polynomials
    bounds: Limits
    integer: Array
    stated_equalities: Polynomials
    inequalities: Polynomials
    stated_cones: tuple[ConeConstraint, ...]
    groups: tuple[Groups, ...]
    lift: Polynomials

    @property
    def variables(self) -> int:
        return len(self.integer)

    @property
    def ball(self) -> type[Ball]:
        return self.objective.ball

    @cached_property
    def gain(self) -> Polynomials:
        """The objective as it is maximised."""
        return self.objective if self.maximized else -self.objective

    def bound_slacks(self) -> tuple[Polynomials, Polynomials]:
        """Return x - l and u - x for every variable. A bound that is absent counts as 0."""
        x, size = Polynomials.identity(self.variables, self.ball), self.variables
        lower, upper = (Polynomials.constants(end, size) for end in (self.bounds.lower, self.bounds.upper))
        return x - lower, upper - x

    @cached_property
    def roots(self) -> Mapping[int, Values]:
        """For an exact problem, the values of each variable that its own equalities confine to rationals."""
        return _rational_roots(self.stated_equalities)

    @cached_property
    def defining_equalities(self) -> Polynomials:
        """The stated equalities, and then the triangles of I - R'R.

        With det R > 0 for each rotation, they imply the rest of `equalities` and the groups' `cones`.
        """
        definitions = [each.definition(self.variables, self.ball) for each in self.groups]
        return Polynomials.stacked([self.stated_equalities, *definitions])

    @cached_property
    def equalities(self) -> Polynomials:
        """The defining equalities, then I - RR' for the square matrices, then R - cof R for the rotations."""
        squares = [each.complement(self.variables, self.ball) for each in self.groups if each.is_square]
        rotations = [each.orientation(self.variables, self.ball) for each in self.groups if each.is_rotation]
        return Polynomials.stacked([self.defining_equalities, *squares, *rotations])

    @cached_property
    def cones(self) -> tuple[ConeConstraint, ...]:
        """The stated cones, and then I - RR' >> 0 for the tall matrices."""
        implied = [
            ConeConstraint(
                each.complement(self.variables, self.ball),
                PositiveSemidefinite(np.full(len(each.places), each.places.shape[1])),
            )
            for each in self.groups
            if not each.is_square
        ]
        return (*self.stated_cones, *implied)


def _rational_roots(equalities: Polynomials) -> dict[int, Values]:
    found: dict[int, Values] = {}
    for row, variable in equalities.univariate.items():
        terms = (polynomial := equalities[row : row + 1]).coefficients
        powers = (polynomial.monomials != PAD).sum(axis=1)[terms.col]
        coefficients = ExactBall.exact(terms.values).accumulate(powers, powers.max() + 1)
        if not coefficients.is_rational().all():
            continue
        whole = fmpq_poly(coefficients.entries.tolist())
        roots = whole.roots()
        if whole.degree() > 0 and sum(multiplicity for _, multiplicity in roots) == whole.degree():
            values = {root for root, _ in roots}
            found[variable] = sorted(values.intersection(found.get(variable, values)))
    return found


def is_polynomial(data: SparseDataset) -> bool:
    return "monomials" in data.extras


def problem_of(data: SparseDataset, ball: type[Ball]) -> PolynomialProblem:
    try:
        return _problem(data, ball)
    except (KeyError, AttributeError) as error:
        raise UnprovedError(f"the stored problem is incomplete: {error}") from None


def _problem(data: SparseDataset, ball: type[Ball]) -> PolynomialProblem:
    arrays, integer, matrix = data.extras, data.extras["integer"], stored_matrix(data, ball)
    require_intact(integer.dtype == bool and integer.ndim == 1, "integer")
    require_intact(arrays["maximized"].shape == (), "maximized")
    (height, width), variables = matrix.shape, len(integer)
    require_intact((np.diff(matrix.row * width + matrix.col) > 0).all(), "matrix")
    polynomials = Polynomials(_monomials(arrays["monomials"], width, variables), matrix, variables)
    counts = stored_integers("counts", arrays["counts"], 0, height + 1)
    second_order = SecondOrder(stored_integers("second_order", arrays["second_order"], 1, height + 1))
    orders = stored_integers("semidefinite", arrays["semidefinite"], 1, math.isqrt(2 * height) + 1)
    semidefinite = PositiveSemidefinite(orders)
    require_intact(len(counts) == 2, "counts")
    ends = np.cumsum([0, 1, *counts, second_order.size, semidefinite.size])
    require_intact(ends[-1] <= height, "counts")
    objective, equalities, inequalities, vectors, matrices, lift = polynomials.split([*ends.tolist(), height])
    cones = ConeConstraint(vectors, second_order), ConeConstraint(matrices, semidefinite)
    return PolynomialProblem(
        maximized=is_maximized(data),
        objective=objective,
        bounds=stored_limits(arrays, ball, variables, 0)[0],
        integer=integer,
        stated_equalities=equalities,
        inequalities=inequalities,
        stated_cones=tuple(each for each in cones if each.cone.size),
        groups=_groups(arrays, variables),
        lift=lift,
    )


def _monomials(monomials: Array, count: int, variables: int) -> Array:
    require_intact(monomials.ndim == 2 and len(monomials) == count, "monomials")
    monomials = stored_integers("monomials", monomials.ravel(), PAD, variables).reshape(monomials.shape)
    are_sorted = (monomials[:, 1:] >= monomials[:, :-1]).all() and (np.diff(sort_keys(monomials)) > 0).all()
    require_intact(are_sorted, "monomials")
    return monomials


def _groups(arrays: Arrays, variables: int) -> tuple[Groups, ...]:
    """`groups.N` has the places of a stack of matrices, and entry N of `rotations` says what they are."""
    rotations, groups = arrays["rotations"], []
    require_intact(rotations.dtype == bool and rotations.ndim == 1, "rotations")
    for number, is_rotation in enumerate(rotations.tolist()):
        places = arrays[name := f"groups.{number}"]
        require_intact(places.ndim == 3 and places.size and places.shape[1] >= places.shape[2], name)
        require_intact(not is_rotation or places.shape[1] == places.shape[2] <= LARGEST_ROTATION, name)
        places = stored_integers(name, places.ravel(), 0, variables).reshape(places.shape)
        require_intact(np.diff(np.sort(places.reshape(len(places), -1))).all(), name)
        groups.append(Groups(places, is_rotation))
    return tuple(groups)


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Those of the Lagrangian  f - lower'(x - l) - upper'(u - x) - y'g,  for the f that is minimised.

    y and g run over the problem's `equalities`, its `inequalities` and the entries of its `cones`. An entry
    off a matrix's diagonal occurs once, so its multiplier is twice the dual matrix's entry.
    """

    lower: Array
    upper: Array
    equalities: Array
    inequalities: Array
    cones: Array


def multipliers_of(data: SparseDataset, found: Multipliers) -> dict[int, Array]:
    """Return the multipliers of the user's constraints by their numbers, with the signs of `dual_value`."""
    sources = np.concatenate([found.lower, found.upper, found.inequalities, found.equalities, found.cones])
    return {int(key): values for key, values in read_out("multipliers", data.extras, sources).items()}
