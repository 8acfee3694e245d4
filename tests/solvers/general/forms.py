"""Small forms with every kind of term, and their optima by an interior-point method."""

import cvxpy as cp
import numpy as np

from harness.forms.semidefinite import Semidefinite
from harness.forms.terms import (
    EqualDiagonal,
    Equalities,
    FixedVector,
    Inequalities,
    L1Ball,
    L1Penalty,
    Nonnegative,
)
from harness.proof.floating import FloatBall

exact = FloatBall.exact


def gram(order, seed=0, rank=3):
    points = np.random.default_rng(seed).standard_normal((order, rank))
    return points @ points.T


def linear(kind, rows, rhs):
    """Each row is a list of (left, right, coefficient)."""
    table = np.array([(index, *entry) for index, row in enumerate(rows) for entry in row]).reshape(-1, 4)
    return kind(*table[:, :3].T.astype(int), exact(table[:, 3] * 1.0), exact(np.array(rhs, dtype=float)))


def triangles(triples):
    rows = [[(i, j, 1), (i, h, 1), (i, i, -1), (j, h, -1)] for i, j, h in triples]
    return linear(Inequalities, rows, [0] * len(rows))


def clustering(cost, k, *more):
    order = len(cost)
    share = (k - 1) / (order - 1)
    terms = FixedVector(exact(np.ones(order))), Nonnegative(), *more
    return Semidefinite(exact(cost), k, terms, interior=share * np.eye(order) + (1 - share) / order)


def mixes(order, scale=1.0):
    """Return k and the terms, by name."""
    ones = FixedVector(exact(np.ones(order)))
    ramp = FixedVector(exact(np.arange(order) * 1e6))
    chain = linear(Inequalities, [[(i, i + 1, 1), (i, i, -0.2)] for i in range(order - 1)], [0] * (order - 1))
    tie = [(0, 0, 1), (1, 1, -1)]
    ties = linear(Equalities, [tie, [(3, 2, 1e-6)], tie], [0, 1e-8, 0])
    return {
        "fixed vector": (3, (ones,)),
        "nothing left free": (1, (ones, Nonnegative())),
        "dependent fixed vectors": (3, (ones, ramp, ones, L1Penalty(0.2 * scale))),
        "clustering": (3, (ones, Nonnegative())),
        "inequalities": (3, (ones, Nonnegative(), chain)),
        "no rows": (2, (Nonnegative(), linear(Inequalities, [], []))),
        "redundant equalities": (1, (ties,)),
        "penalty": (2, (L1Penalty(0.5 * scale),)),
        "two penalties": (2, (L1Penalty(0.1 * scale), L1Penalty(0.3 * scale), ties)),
        "ball": (1, (L1Ball(3.0),)),
        "slack ball": (1, (L1Ball(1e3),)),
        "two balls": (2, (L1Ball(5.0), L1Ball(4.0), Nonnegative())),
        "diagonal": (1, (EqualDiagonal(),)),
        "capped diagonal": (3, (EqualDiagonal(),)),
        "all": (2, (EqualDiagonal(), L1Ball(4.0), L1Penalty(0.1 * scale), Nonnegative(), chain, ties)),
    }


def mixed(name, order=10, seed=0, scale=1.0):
    return Semidefinite(exact(gram(order, seed) * scale), *mixes(order, scale)[name])


def optimum(form):
    point = cp.Variable(form.cost.shape, symmetric=True)
    objective = cp.trace(form.cost.mid @ point)
    constraints = [point >> 0, np.eye(form.order) - point >> 0, cp.trace(point) == form.k]
    for term in form.terms:
        match term:
            case FixedVector(vector):
                unit = vector.mid / np.linalg.norm(vector.mid)
                constraints.append(point @ unit == unit)
            case Equalities() | Inequalities() if len(term.row):
                rows = (term.operator(form.order) @ cp.vec(point, order="C") - term.rhs.mid) / term.row_sizes
                constraints.append(rows == 0 if isinstance(term, Equalities) else rows <= 0)
            case EqualDiagonal():
                constraints.append(cp.diag(point) == form.k / form.order)
            case Nonnegative():
                constraints.append(point >= 0)
            case L1Ball(radius):
                constraints.append(cp.sum(cp.abs(point)) <= radius)
            case L1Penalty(weight):
                objective -= weight * cp.sum(cp.abs(point))
    return cp.Problem(cp.Maximize(objective), constraints).solve(solver="CLARABEL")


def bound(form, solution):
    constants, matrix = form.shares(solution.multipliers)
    return float(
        sum(exact(constant).mid for constant in (form.offset, *constants))
        + np.linalg.eigvalsh(matrix.mid)[-form.k :].sum()
    )


def error(form, solution):
    """Return the larger of the relative duality gap and the infeasibility, from the form's own formulas."""
    point, value = solution.point, form.estimate(solution.point)
    values = np.linalg.eigvalsh(point)
    violations = [term.violation(point, form.k) for term in form.terms]
    gap = abs(bound(form, solution) - value) / (max(abs(value), np.linalg.norm(form.cost.mid, 2)) or 1.0)
    return max(gap, abs(point.trace() - form.k), -values[0], values[-1] - 1, *violations)
