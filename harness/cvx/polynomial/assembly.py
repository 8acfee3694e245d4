"""From a draft of polynomials to the arrays that `harness.polynomial.problem` reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.cvx.affine import Affine
from harness.cvx.assembly import (
    ConeEntries,
    Outputs,
    compressed_rows,
    linear_entries,
    readout,
    stored_vectors,
)
from harness.cvx.draft import ConeBlock, ConeKind
from harness.cvx.numbers import Numbers
from harness.cvx.polynomial.draft import PolynomialDraft
from harness.cvx.presolve import LinearRows, merged
from harness.data.dataset import Dataset, Layout
from harness.errors import InputError
from harness.polynomial.groups import Groups
from harness.polynomial.polynomials import PAD, distinct, joined, trimmed

STORED_CONES = ConeKind.ZERO, ConeKind.NONNEGATIVE, ConeKind.SECOND_ORDER, ConeKind.SEMIDEFINITE


@dataclass(frozen=True, eq=False)
class GroupEntries:
    """The groups, and the numbers in the draft of the entries of their equalities and of their cones."""

    groups: Sequence[Groups]
    equalities: Array
    cones: Array


class Numbering:
    """The variables that are kept, and one column for each monomial: 1, the variables, and then the rest."""

    def __init__(self, draft: PolynomialDraft, is_used: Array) -> None:
        columns = np.flatnonzero(is_used)
        factors = draft.monomials(columns)
        self.kept = np.flatnonzero(np.bincount(factors.ravel() - PAD, minlength=1)[1:])
        self.variable = np.full(draft.columns + 1, PAD)  # so that PAD, as an index, stays PAD
        self.variable[self.kept] = np.arange(len(self.kept))
        first = np.arange(PAD, len(self.kept))[:, None]
        self.monomials, places = distinct(joined([first, self.variable[factors]]))
        self.column = np.zeros(draft.columns, np.intp)
        self.column[columns] = places[len(first) :]

    def __call__(self, value: Affine) -> Affine:
        return Affine.gathered(value.shape, value.row, self.column[value.col], value.values)


class LimitRows:
    """The limits that `merged` found, as equalities and inequalities. Those of a variable are its bounds."""

    def __init__(self, rows: LinearRows, columns: int, variables: int) -> None:
        self.rows, self.variables = rows, variables
        is_row = np.arange(len(rows.fixed)) > variables
        self.equal = np.flatnonzero(is_row & rows.fixed)
        self.above, self.below = (
            np.flatnonzero(is_row & ~rows.fixed & (end >= 0)) for end in (rows.lower, rows.upper)
        )
        self.limiting = np.concatenate(
            [rows.lower[self.equal], rows.lower[self.above], rows.upper[self.below]]
        )
        self.sides = np.repeat([1.0, -1.0], [len(self.equal) + len(self.above), len(self.below)])
        slots = np.concatenate([self.equal, self.above, self.below])
        entries = Affine.chain([Affine.variables(0, (columns,)), rows.matrix])[slots]
        limits = Affine.constant(rows.limits[self.limiting], slots.shape)
        self.polynomials = (entries - limits) * Affine.of(self.sides)

    def bounds(self) -> tuple[Array, Array]:
        """Return the constraints that give each variable its lower and its upper bound, or -1."""
        return self.rows.lower[1 : self.variables + 1], self.rows.upper[1 : self.variables + 1]


def assembled(
    draft: PolynomialDraft,
    objective: Affine,
    lift: Affine,
    of_groups: GroupEntries,
    variables: Outputs,
    multipliers: Outputs,
    *,
    maximized: bool,
) -> Dataset:
    blocks, numbering = selected(draft, [objective, lift, variables.entries])
    count = len(numbering.kept)
    if not count:
        raise InputError("the model has no variables, so it has no polynomial relaxation")
    linear, rows = merged_rows(blocks, numbering)
    limited = LimitRows(rows, len(numbering.monomials), count)
    cones = [ConeEntries.of(blocks, cone) for cone in (ConeKind.SECOND_ORDER, ConeKind.SEMIDEFINITE)]
    conic = numbering(Affine.chain([each.entries for each in cones]))
    matrix = Affine.chain([numbering(objective), limited.polynomials, conic, numbering(lift)])

    is_used = np.bincount(matrix.col, minlength=len(numbering.monomials)) > 0
    monomials = trimmed(numbering.monomials.compress(is_used, axis=0))
    (lower, upper), fixed = limited.bounds(), rows.fixed[1 : count + 1]
    limits = Numbers.concatenate([rows.limits, Numbers.of(0.0)])
    extras = stored_vectors(
        {"matrix": matrix.values, "lower": limits[lower], "upper": limits[np.where(fixed, -1, upper)]}
    )
    integer = np.zeros(count, bool)
    integer[numbering.variable[np.concatenate([lower[:0], *draft.integers])]] = True
    extras |= {
        "maximized": np.array(maximized),
        "monomials": np.ascontiguousarray(monomials),
        "counts": np.array([len(limited.equal), len(limited.above) + len(limited.below)]),
        "has_lower": lower >= 0,
        "has_upper": upper >= 0,
        "fixed": fixed,
        "integer": integer,
        "second_order": cones[0].lengths,
        "semidefinite": cones[1].orders,
        "rotations": np.array([each.is_rotation for each in of_groups.groups], bool),
        **{
            f"groups.{number}": numbering.variable[each.places]
            for number, each in enumerate(of_groups.groups)
        },
        **readout("variables", variables, numbering.column[None], np.ones((1, draft.columns))),
        **readout("multipliers", multipliers, *_to_multipliers(draft, limited, linear, cones, of_groups)),
    }
    index = np.cumsum(is_used) - 1
    midpoints = compressed_rows(extras.pop("matrix"), matrix.counts(), index[matrix.col], len(monomials))
    return Dataset(midpoints, Layout.PROGRAM, extras=extras, notes=tuple(draft.notes))


def selected(draft: PolynomialDraft, wanted: Sequence[Affine]) -> tuple[list[ConeBlock], Numbering]:
    """Return the blocks without the epigraphs that nothing uses, and with those of norms squared."""
    is_used = np.zeros(draft.columns + 1, bool)

    def use(columns: Array) -> None:
        is_used[columns] = True
        is_used[draft.monomials(columns[draft.is_curved(columns)])] = True

    for value in wanted:
        use(value.col)
    steps, draft.steps, blocks = draft.steps, [], []
    for block in reversed(steps):
        assert isinstance(block, ConeBlock) and block.cone in STORED_CONES, "a constraint would be lost"
        if block.owners is not None:
            block = replace(block, entries=block.entries[is_used[block.owners]])
        use(block.entries.col)
        if block.owners is not None and block.cone is ConeKind.SECOND_ORDER:
            draft.square_cones(block.entries)
        else:
            blocks.append(block)
    blocks = blocks[::-1] + [step for step in draft.steps if isinstance(step, ConeBlock)]
    is_used = np.append(is_used[:-1], np.ones(draft.columns + 1 - len(is_used), bool))
    return blocks, Numbering(draft, is_used)


def merged_rows(blocks: list[ConeBlock], numbering: Numbering) -> tuple[ConeEntries, LinearRows]:
    """Taken as functions of the monomials, the constraints are linear."""
    linear, is_equation = linear_entries(blocks)
    return linear, merged(numbering(linear.entries), is_equation, len(numbering.monomials))


def _to_multipliers(
    draft: PolynomialDraft,
    limited: LimitRows,
    linear: ConeEntries,
    cones: list[ConeEntries],
    of_groups: GroupEntries,
) -> tuple[Array, Array]:
    """Map the vector that `multipliers_of` forms to the duals of the draft's entries.

    An equation that fixes a variable has the multipliers of both its bounds.
    """
    (lower, upper), equal = limited.bounds(), len(limited.equal)
    limiting = np.concatenate([lower, upper, limited.limiting[equal:], limited.limiting[:equal]])
    sides = np.concatenate([np.ones(len(lower)), -np.ones(len(upper)), np.roll(limited.sides, -equal)])
    own = np.flatnonzero(limiting >= 0)
    sources, weights = np.zeros((2, draft.entries + 1), np.intp), np.zeros((2, draft.entries + 1))
    places = (sides[own] < 0).astype(np.intp), linear.numbers[limiting[own]] + 1
    sources[places], weights[places] = own, sides[own] * limited.rows.scales[limiting[own]]
    rest = np.concatenate([of_groups.equalities, *(each.numbers for each in cones), of_groups.cones]) + 1
    sources[0, rest], weights[0, rest] = np.arange(len(rest)) + len(limiting), 1.0
    return sources, weights
