"""Units in which a program's entries are about 1, so that no result depends on the units it came in.

The logarithms of the units are fitted to those of the entries by robust least squares. Changing the unit of
a row, a variable or the objective shifts the fit by exactly that much. Powers of two keep the scaling exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from harness.arrays import Array, Sparse
from harness.errors import InputError
from harness.forms.quadratic import Polyhedron, Quadratic

BOUND_WEIGHT = 1e-4  # a variable's own limits are often loose: they decide only what the rows leave open
STAND_IN = 1e6  # a bound this large often stands for infinity, and one this small for `positive`
USUAL_SPREAD = 4.0  # binary digits; an entry further from the fit counts for less
REFITS = 2
WIDEST_EXPONENT = 900


@dataclass(frozen=True, eq=False)
class Units:
    """A scaled value times its unit is the program's own. `constraints` has the rows, then the variables."""

    constraints: Array
    variables: Array
    objective: float

    def scaled(self, form: Quadratic) -> Quadratic:
        region = form.region
        matrix = _rescaled(region.matrix, 1 / self.constraints[: region.rows], self.variables)
        hessian = form.hessian
        if hessian is not None:
            hessian = _rescaled(hessian, self.variables / self.objective, self.variables)
        return Quadratic(
            Polyhedron(matrix, region.lower / self.constraints, region.upper / self.constraints),
            form.cost * self.variables / self.objective,
            hessian,
            form.constant / self.objective,
        )

    def multipliers(self, scaled: Array) -> Array:
        return scaled * self.objective / self.constraints


def natural_units(form: Quadratic) -> Units:
    rows = form.region.rows
    exponents = np.round(_fitted(*_equations(form)))
    if np.abs(exponents).max() > WIDEST_EXPONENT:
        raise InputError("the program's entries are too near the ends of float64's range; rescale it", "data")
    units = np.exp2(exponents)
    row_units, variables = units[:rows], units[rows:-1]
    entries = form.region.matrix.tocoo()
    largest = np.zeros(rows)
    np.maximum.at(largest, entries.row, np.abs(entries.data) * variables[entries.col])
    row_units[largest > 0] = np.exp2(np.floor(np.log2(largest[largest > 0])))
    return Units(np.concatenate([row_units, variables]), variables, float(units[-1]))


def _equations(form: Quadratic) -> tuple[Sparse, Array, Array]:
    """Return a design matrix, targets and weights: an equation for each entry, which asks that it be 1.

    The unknowns are the units of the rows, the variables and the objective. An entry's own unit is one of
    them, over up to two variables' units.
    """
    region = form.region
    objective = len(region.lower)
    entries, costly = region.matrix.tocoo(), np.flatnonzero(form.cost)
    groups: list[tuple[Array, Array, list[Array]]] = [
        (entries.data, entries.row, [entries.col]),
        (form.cost[costly], np.full(len(costly), objective), [costly]),
    ]
    if form.hessian is not None:
        square = form.hessian.diagonal()
        curved = np.flatnonzero(square)
        groups.append((square[curved], np.full(len(curved), objective), [curved, curved]))
    lower, upper = (np.where(np.isinf(side), 0.0, np.abs(side)) for side in (region.lower, region.upper))
    nearer = np.where((lower > 0) & ((lower < upper) | (upper == 0)), lower, upper)
    limited = _telling(nearer, region.rows)
    groups.append((nearer[limited], limited, []))
    places, unknowns, signs, start = [], [], [], 0
    for values, over, under in groups:
        for unknown, sign in [(over, 1.0), *((region.rows + variable, -1.0) for variable in under)]:
            places.append(start + np.arange(len(values)))
            unknowns.append(unknown)
            signs.append(np.full(len(values), sign))
        start += len(values)
    triplets = np.concatenate(signs), (np.concatenate(places), np.concatenate(unknowns))
    weights = np.append(np.ones(start - len(limited)), np.where(limited < region.rows, 1.0, BOUND_WEIGHT))
    targets = np.log2(np.abs(np.concatenate([group[0] for group in groups])))
    return sparse.csr_array(triplets, shape=(start, objective + 1)), targets, weights


def _telling(limits: Array, rows: int) -> Array:
    """Return the limits that say how large x is. Extreme bounds are heard only if nothing else speaks."""
    usual = (np.arange(len(limits)) < rows) | ((limits < STAND_IN) & (limits > 1 / STAND_IN))
    return np.flatnonzero(limits * usual if (limits * usual).any() else limits)


def _fitted(design: Sparse, targets: Array, weights: Array) -> Array:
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


def _rescaled(matrix: Sparse, left: Array, right: Array) -> Sparse:
    entries = matrix.data * np.repeat(left, np.diff(matrix.indptr)) * right[matrix.indices]
    return sparse.csr_array((entries, matrix.indices, matrix.indptr), shape=matrix.shape)
