"""The units in which a solver gets an LP or QP: the program's own, unless its numbers are far from 1.

Otherwise the logarithms of the units are fitted to those of the entries by robust least squares. Changing the
unit of a row, a variable or the objective shifts the fit by exactly that much, so it changes no status.
"""

import numpy as np
from scipy import sparse

from harness.arrays import Array, Sparse
from harness.forms.cones import Limits, VectorProgram
from harness.forms.units import Units

TYPICAL = (-10, 19)  # binary digits: where the mean of the entries, the costs and the limits is as usual
EXTREME = 24  # and no entry or cost is further from 1
BOUND_WEIGHT = 1e-4  # a variable's own limits are often loose: they decide only what the rows leave open
STAND_IN = 1e6  # a bound this large often stands for infinity, and one this small for `positive`
USUAL_SPREAD = 4.0  # binary digits; an entry further from the fit counts for less
REFITS = 2
WIDEST_EXPONENT = 900


def solver_units(program: VectorProgram, *, as_written: bool) -> Units:
    """Return units of 1 for a program that may stay `as_written`, and whose numbers are usual."""
    (term,) = program.terms
    assert isinstance(term.cone, Limits)
    rows, entries = term.cone.size, np.abs(term.matrix.values.mid)
    lower, upper = (
        np.abs(np.append(getattr(term.cone, end).mid, getattr(program.domain, end).mid))
        for end in ("lower", "upper")
    )
    nearer = np.where((lower > 0) & ((lower < upper) | (upper == 0)), lower, upper)
    limited = _telling(nearer, rows)
    squares = np.zeros(0) if program.hessian is None else program.hessian.values.mid
    if (
        as_written
        and all(map(_is_usual, (entries, program.cost.mid, squares)))
        and _is_usual(nearer[limited], np.inf)
    ):
        return Units(np.ones(program.domain.size), np.ones(rows), 1.0)
    exponents = np.round(_fitted(*_equations(program, nearer, limited)))
    units = np.exp2(exponents.clip(-WIDEST_EXPONENT, WIDEST_EXPONENT))
    row_units, variables = units[:rows], units[rows:-1]
    largest = np.zeros(rows)
    np.maximum.at(largest, term.matrix.row, entries * variables[term.matrix.col])
    row_units[largest > 0] = np.exp2(np.floor(np.log2(largest[largest > 0])))
    return Units(variables, row_units, float(units[-1]))


def _is_usual(numbers: Array, extreme: float = EXTREME) -> bool:
    digits = np.frexp(numbers[numbers != 0])[1]
    return not len(digits) or (
        TYPICAL[0] <= digits.sum() / len(digits) <= TYPICAL[1] and abs(digits).max() <= extreme
    )


def _equations(program: VectorProgram, limits: Array, limited: Array) -> tuple[Sparse, Array, Array]:
    """Return a design matrix, targets and weights: an equation for each entry, which asks that it be 1.

    The unknowns are the units of the rows, the variables and the objective. An entry's own unit is one of
    them, over up to two variables' units.
    """
    matrix, cost, objective = program.terms[0].matrix, program.cost.mid, len(limits)
    entries, costly, rows = matrix.where(matrix.values.mid != 0), np.flatnonzero(cost), matrix.shape[0]
    groups: list[tuple[Array, Array, list[Array]]] = [
        (entries.values.mid, entries.row, [entries.col]),
        (cost[costly], np.full(len(costly), objective), [costly]),
    ]
    if program.hessian is not None:
        square = program.hessian.mid.diagonal()
        curved = np.flatnonzero(square)
        groups.append((square[curved], np.full(len(curved), objective), [curved, curved]))
    groups.append((limits[limited], limited, []))
    places, unknowns, signs, start = [], [], [], 0
    for values, over, under in groups:
        for unknown, sign in [(over, 1.0), *((rows + variable, -1.0) for variable in under)]:
            places.append(start + np.arange(len(values)))
            unknowns.append(unknown)
            signs.append(np.full(len(values), sign))
        start += len(values)
    triplets = np.concatenate(signs), (np.concatenate(places), np.concatenate(unknowns))
    weights = np.append(np.ones(start - len(limited)), np.where(limited < rows, 1.0, BOUND_WEIGHT))
    targets = np.log2(np.abs(np.concatenate([group[0] for group in groups])))
    return sparse.csr_array(triplets, shape=(start, objective + 1)), targets, weights


def _telling(limits: Array, rows: int) -> Array:
    """Return the limits that say how large x is. Ignore extreme bounds, unless there are no others."""
    usual = (np.arange(len(limits)) < rows) | ((limits < STAND_IN) & (limits > 1 / STAND_IN))
    return np.flatnonzero(limits * usual if (limits * usual).any() else limits)


def _fitted(design: Sparse, targets: Array, weights: Array) -> Array:
    from scipy.sparse.linalg import cg

    fit, trust = np.zeros(design.shape[1]), weights
    for _ in range(1 + REFITS):
        weighted = (design.T * trust).tocsr()
        normal = weighted @ design
        jacobi = sparse.diags_array(1 / np.where(normal.diagonal() > 0, normal.diagonal(), 1.0))
        fit = cg(normal, weighted @ targets, fit, rtol=0.0, atol=1e-3 * trust.min(initial=1.0), M=jacobi)[0]
        misfit = np.abs(design @ fit - targets)
        if misfit.max(initial=0.0) <= USUAL_SPREAD:
            break
        trust = weights / np.maximum(1.0, misfit / USUAL_SPREAD) ** 2
    return fit
