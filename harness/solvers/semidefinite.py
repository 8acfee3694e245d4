"""The standard form as the CVXPY model that an expert would write."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np

from harness.arrays import Array
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Claim, Solution
from harness.forms.terms import (
    EqualDiagonal,
    Equalities,
    FixedVector,
    Inequalities,
    L1Ball,
    L1Penalty,
    Nonnegative,
    Term,
)
from harness.solvers.model import Compiled, Model, iterations_of
from harness.solvers.protocol import NotApplicableError
from harness.solvers.quirks import Quirks

REUSED_UP_TO = 64  # the order above which compiling is a negligible part of a solve


@dataclass(frozen=True)
class Modelled:
    """A term in CVXPY. Its multiplier is the sum of the duals of `carriers`, each times its weight."""

    carriers: tuple[tuple[cp.Constraint, Any], ...]
    constraints: tuple[cp.Constraint, ...] = ()
    penalty: Any = 0.0


def semidefinite_model(form: Semidefinite, quirks: Quirks) -> Model:
    if quirks.cost_norm is None:
        raise NotApplicableError(f"{quirks.name} does not take semidefinite programs")
    weights = [term.weight for term in form.terms if isinstance(term, L1Penalty)]
    unit = (max([form.cost_norm, *weights]) or 1.0) / quirks.cost_norm
    cost = form.cost.mid / unit
    if not form.terms and quirks.reuses_data and form.order <= REUSED_UP_TO:
        return _reused(form, cost, unit, quirks)
    only_equalities = all(isinstance(term, Equalities | EqualDiagonal) for term in form.terms)
    if quirks.interior_point and form.terms and only_equalities and not form.needs_cap:
        return _dual(form, cost, unit, quirks)
    return _primal(form, cost, unit, quirks)


def _spread(form: Semidefinite) -> float:
    """Return the factor on X that makes a fixed diagonal 1, as it is in the textbook models."""
    return form.order / form.k if EqualDiagonal() in form.terms else 1.0


def _fantope(variable: cp.Variable, k: int, ceiling: float | None, trace: bool = True) -> list[Any]:
    cap = [] if ceiling is None else [ceiling * np.eye(variable.shape[0]) - variable >> 0]
    return [*([cp.trace(variable) == k] if trace else []), variable >> 0, *cap]


def _primal(form: Semidefinite, cost: Array, unit: float, quirks: Quirks) -> Model:
    """Maximise over Y = spread X. A fixed diagonal implies the trace, and CVXOPT refuses dependent rows."""
    variable, spread = cp.Variable(cost.shape, symmetric=True), _spread(form)
    terms = [_modelled(term, variable, spread, unit) for term in form.terms]
    ceiling = spread if form.needs_cap else None
    constraints = _fantope(variable, form.k, ceiling, trace=EqualDiagonal() not in form.terms)
    for term in terms:
        constraints += [*(carrier for carrier, _ in term.carriers), *term.constraints]
    objective = cp.sum(cp.multiply(cost, variable)) - sum(term.penalty for term in terms)
    compiled = Compiled.of(cp.Problem(cp.Maximize(objective), constraints), quirks)
    return Model(compiled, lambda result: _read_primal(result, form, variable, terms, unit))


def _read_primal(
    result: Any, form: Semidefinite, variable: cp.Variable, terms: list[Modelled], unit: float
) -> Solution:
    if result.status not in cp.settings.SOLUTION_PRESENT or variable.id not in result.primal_vars:
        return Solution(Claim(result.status), iterations=iterations_of(result))
    multipliers: tuple[Any, ...] = tuple(
        unit * sum(weight * _dual_of(result, carrier) for carrier, weight in term.carriers) for term in terms
    )
    point = np.asarray(result.primal_vars[variable.id]).reshape(variable.shape) / _spread(form)
    value = float(result.opt_val) * unit / _spread(form) + form.constant
    shaped = tuple(map(_shaped, form.terms, multipliers, [form.order] * len(terms)))
    return Solution(Claim(result.status), point, shaped, value, iterations_of(result))


def _dual_of(result: Any, constraint: cp.Constraint) -> Array:
    return np.asarray(result.dual_vars[constraint.id], dtype=float).reshape(constraint.shape, order="F")


def _shaped(term: Term, multiplier: Array, order: int) -> Array:
    """Spread multipliers of the upper triangle, each of which stands for two entries, over a matrix."""
    if len(term.multiplier_shape(order)) == 1:
        return multiplier
    upper = np.zeros((order, order))
    upper[np.triu_indices(order)] = multiplier
    return (upper + upper.T) / 2


def _modelled(term: Term, variable: cp.Variable, spread: float, unit: float) -> Modelled:
    order = variable.shape[0]
    flat = cp.vec(variable, order="C")
    left, right = np.triu_indices(order)
    match term:
        case Equalities() | Inequalities():
            rows, rhs = term.operator(order) @ flat, term.rhs.mid * spread
            return Modelled(((rows == rhs if isinstance(term, Equalities) else rows <= rhs, 1.0),))
        case FixedVector(vector):
            size = np.abs(vector.mid).max()
            return Modelled(((variable @ (vector.mid / size) == spread * vector.mid / size, 1 / size),))
        case EqualDiagonal():
            return Modelled(((flat[np.arange(order) * (order + 1)] == 1, 1.0),))
        case Nonnegative():
            return Modelled(((flat[left * order + right] >= 0, 1.0),))
        case L1Penalty() | L1Ball():
            upper, sizes = flat[left * order + right], cp.Variable(len(left))
            total = np.where(left == right, 1.0, 2.0) @ sizes
            carriers = (upper <= sizes, 1.0), (-upper <= sizes, -1.0)
            if isinstance(term, L1Ball):
                return Modelled(carriers, (total <= term.radius * spread,))
            return Modelled(carriers, penalty=term.weight / unit * total)
    raise NotApplicableError(f"the term {type(term).__name__} has no CVXPY model")


def _dual(form: Semidefinite, cost: Array, unit: float, quirks: Quirks) -> Model:
    """Minimise k t + b'y over tI + A*(y) - C >= 0: a variable per equality, not per entry of X."""
    from scipy.sparse import csc_array, hstack

    order, spread = form.order, _spread(form)
    diagonal = csc_array((np.ones(order), (np.arange(order) * (order + 1), np.arange(order))))
    blocks = [
        (term.operator(order).T, term.rhs.mid * spread)
        if isinstance(term, Equalities)
        else (diagonal, np.ones(order))
        for term in form.terms
    ]
    if EqualDiagonal() not in form.terms:
        blocks.append((diagonal @ csc_array(np.ones((order, 1))), np.array([form.k])))
    adjoints, sides = zip(*blocks, strict=True)
    rhs = np.concatenate(sides)
    variable = cp.Variable(len(rhs))
    inequality = cp.reshape(hstack(adjoints).tocsc() @ variable, cost.shape, order="C") - cost >> 0

    def read(result: Any) -> Solution:
        claim = Claim(result.status).opposite
        if result.status not in cp.settings.SOLUTION_PRESENT or variable.id not in result.primal_vars:
            return Solution(claim, iterations=iterations_of(result))
        found = unit * np.ravel(result.primal_vars[variable.id])
        multipliers = tuple(np.split(found, np.cumsum([len(side) for side in sides]))[: len(form.terms)])
        value = float(result.opt_val) * unit / spread + form.constant
        return Solution(
            claim, _dual_of(result, inequality) / spread, multipliers, value, iterations_of(result)
        )

    return Model(Compiled.of(cp.Problem(cp.Minimize(rhs @ variable), [inequality]), quirks), read)


def _reused(form: Semidefinite, cost: Array, unit: float, quirks: Quirks) -> Model:
    """Put this cost into constraint data that was compiled before. No solver state is kept."""
    compiled, variable, places, weights = _bare_fantope(form.order, form.k, form.needs_cap, quirks.name)
    data = {**compiled.data, cp.settings.C: weights * cost.ravel()[places]}
    return Model(replace(compiled, data=data), lambda result: _read_primal(result, form, variable, [], unit))


@lru_cache(maxsize=32)
def _bare_fantope(
    order: int, k: int, capped: bool, solver: str
) -> tuple[Compiled, cp.Variable, Array, Array]:
    """Compile with a cost that numbers its entries, and so learn where CVXPY puts each."""
    variable = cp.Variable((order, order), symmetric=True)
    numbered = np.triu(np.arange(1.0, order * order + 1).reshape(order, order))
    objective = cp.Maximize(cp.sum(cp.multiply((numbered + numbered.T) / 2, variable)))
    problem = cp.Problem(objective, _fantope(variable, k, 1.0 if capped else None))
    compiled = Compiled(*problem.get_problem_data(solver.upper(), solver_opts={}))
    places = np.rint(-compiled.data[cp.settings.C]).astype(int) - 1
    return compiled, variable, places, np.where(places % (order + 1) == 0, -1.0, -2.0)
