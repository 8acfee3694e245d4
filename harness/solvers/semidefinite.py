"""A program over the Fantope as a conic program in a vector, which is what outside solvers take.

A symmetric matrix is its lower triangle by rows. The matrix solved for is Y = spread X, where the spread
makes a fixed diagonal 1, as it is in the textbook models.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Sparse
from harness.forms.approximate import usable
from harness.forms.cones import Cone, Constraint, Limits, PositiveSemidefinite, VectorProgram
from harness.forms.conic import ConicProgram
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import INFEASIBLE, UNBOUNDED, Solution
from harness.forms.spectrum import SMALL_ORDER, singular_value
from harness.forms.terms import (
    Entrywise,
    EqualDiagonal,
    Equalities,
    FixedVector,
    Inequalities,
    L1Ball,
    L1Penalty,
    Nonnegative,
    Term,
)
from harness.proof.floating import FloatBall
from harness.solvers.direct import RECENT
from harness.solvers.protocol import NotApplicableError
from harness.solvers.quirks import INTERIOR_POINT_NORM


@dataclass(frozen=True, eq=False)
class Rows:
    """`matrix` Y is `rhs`, or at most that. The term's multiplier is theirs times `factor`.

    The rows of an l1 term are the entries that it sums.
    """

    matrix: Sparse
    rhs: Array
    is_equation: bool = False
    factor: Array | float = 1.0


class Vectorised:
    """`program` has the optimum of `form`, with the cost scaled to the spectral norm `cost_norm`.

    Its variables are the entries of Y. If `as_dual`, they are the multipliers, and it has no equations:
    only limits and linear matrix inequalities, as SDPA's format wants.
    """

    def __init__(
        self, form: Semidefinite, cost_norm: float = INTERIOR_POINT_NORM, *, as_dual: bool = False
    ) -> None:
        self.form, self.as_dual = form, as_dual
        penalties = [term.weight for term in form.terms if isinstance(term, L1Penalty)]
        self._unit = (max([form.cost_norm, *penalties]) or 1.0) / cost_norm
        self._spread = form.order / form.k if EqualDiagonal() in form.terms else 1.0
        triangle = _small_triangle if form.order <= SMALL_ORDER else _triangle
        self._cone, self._places, self._counts = triangle(form.order)
        self._identity = (self._counts == 1) * 1.0
        self._cost = form.cost.mid[self._cone.lines] / self._unit
        self._rows = [self._rows_of(term) for term in form.terms]

    @cached_property
    def program(self) -> VectorProgram:
        if self.as_dual:
            return self._dual()
        if self.form.terms or self.form.order > SMALL_ORDER:
            return self._primal()
        bare = _bare_fantope(self.form.order, self.form.k, self.form.cap_implied)
        return ConicProgram(FloatBall.exact(self._cost * self._counts), bare.domain, bare.terms)

    def read(self, solution: Solution) -> Solution:
        """Return a solution of `program` in the form's own variables and units."""
        claim = solution.claim.opposite if self.as_dual else solution.claim
        nothing = Solution(claim, iterations=solution.iterations, seconds=solution.seconds)
        point = usable(solution.point, self.program.domain.size)
        if point is None or claim in INFEASIBLE or claim in UNBOUNDED:
            return nothing
        entries, of_rows = (self._read_dual if self.as_dual else self._read_primal)(point, solution)
        multipliers = [self._unit * rows.factor * y for rows, y in zip(self._rows, of_rows, strict=False)]
        shaped = (
            y[self._places] if isinstance(term, Entrywise) else y
            for term, y in zip(self.form.terms, multipliers, strict=False)
        )
        worth = self._unit / self._spread * (-1 if self.as_dual else 1)
        return replace(
            nothing,
            point=None if entries is None else entries[self._places] / self._spread,
            multipliers=tuple(shaped),
            value=None if solution.value is None else solution.value * worth + self.form.constant,
        )

    def _rows_of(self, term: Term) -> Rows:
        order, size, spread = self.form.order, self._cone.size, self._spread
        match term:
            case Equalities() | Inequalities():
                entries = term.coefficient.mid, (term.row, self._places[term.left, term.right])
                matrix = sparse.csr_array(entries, shape=(term.rhs.shape[0], size))
                return Rows(matrix, term.rhs.mid * spread, isinstance(term, Equalities))
            case FixedVector(vector):
                unit = np.abs(vector.mid).max()
                places = np.repeat(np.arange(order), order), self._places.ravel()
                matrix = sparse.csr_array((np.tile(vector.mid / unit, order), places), shape=(order, size))
                return Rows(matrix, vector.mid / unit * spread, True, 1 / unit)
            case EqualDiagonal():
                return Rows(_identity(size)[self._places.diagonal()], np.ones(order), True)
            case Nonnegative():
                return Rows(-_identity(size), np.zeros(size), False, 1 / self._counts)
            case L1Penalty() | L1Ball():
                return Rows(_identity(size), np.zeros(size), False, 1 / self._counts)
        raise NotApplicableError(f"the term {type(term).__name__} has no model for outside solvers")

    def _trace(self) -> list[Rows]:
        """A fixed diagonal implies the trace, and CVXOPT refuses dependent rows."""
        if EqualDiagonal() in self.form.terms:
            return []
        entries = np.ones(self.form.order), self._places.diagonal(), [0, self.form.order]
        return [
            Rows(sparse.csr_array(entries, shape=(1, self._cone.size)), np.array([float(self.form.k)]), True)
        ]

    def _primal(self) -> VectorProgram:
        """Each l1 term adds variables S with -S <= Y <= S. The terms' rows come first, in their order."""
        size, sums = self._cone.size, [term for term in self.form.terms if _is_l1(term)]
        cost = np.concatenate([self._cost * self._counts, np.zeros(size * len(sums))])
        terms, others, start = [], [], size
        for term, rows in zip(self.form.terms, self._rows, strict=True):
            if not _is_l1(term):
                terms.append(_linear(rows, len(cost)))
                continue
            sizes = _identity(size, len(cost), start)
            both = sparse.vstack([sign * _identity(size, len(cost)) - sizes for sign in (1, -1)])
            terms.append(_linear(Rows(both, np.zeros(2 * size)), len(cost)))
            if isinstance(term, L1Ball):
                total = sparse.csr_array(self._counts[None]) @ sizes
                others.append(_linear(Rows(total, np.array([term.radius * self._spread])), len(cost)))
            elif isinstance(term, L1Penalty):
                cost[start : start + size] = -term.weight / self._unit * self._counts
            start += size
        others += [_linear(rows, len(cost)) for rows in self._trace()]
        own = replace(SparseBall.diagonal(FloatBall.exact(np.ones(size))), shape=(size, len(cost)))
        others.append(Constraint(own, FloatBall.exact(np.zeros(size)), self._cone))
        if self.form.needs_cap:
            others.append(Constraint(-own, FloatBall.exact(self._spread * self._identity), self._cone))
        free = Limits.between(np.full(len(cost), -np.inf), np.full(len(cost), np.inf), FloatBall)
        return ConicProgram(FloatBall.exact(cost), free, (*terms, *others))

    def _read_primal(self, point: Array, solution: Solution) -> tuple[Array | None, list[Array]]:
        of_rows = [
            np.subtract(*np.split(y, 2)) if _is_l1(term) else y
            for term, y in zip(self.form.terms, solution.multipliers, strict=False)
        ]
        return point[: self._cone.size], of_rows

    def _dual(self) -> VectorProgram:
        """Minimise rhs'y + spread (tr Z + radius r) where A*(y) + Z - C and Z are semidefinite.

        Z is for the cap. An l1 term has |y| at most its weight, or at most r, for each entry of Y.
        """
        size, every = self._cone.size, [*self._rows, *self._trace()]
        starts = np.cumsum([0, *(len(rows.rhs) for rows in every)])
        radii = [term.radius * self._spread for term in self.form.terms if isinstance(term, L1Ball)]
        cap = self._spread * self._identity if self.form.needs_cap else np.zeros(0)
        cost = np.concatenate([*(rows.rhs for rows in every), radii, cap])
        lower, upper = np.full(len(cost), -np.inf), np.full(len(cost), np.inf)
        others, radius_at = [], starts[-1]
        for term, rows, start in zip(self.form.terms, self._rows, starts, strict=False):
            own = slice(start, start + len(rows.rhs))
            if isinstance(term, L1Penalty):
                upper[own] = term.weight / self._unit * self._counts
                lower[own] = -upper[own]
            elif isinstance(term, L1Ball):
                reach = sparse.csr_array(self._counts[:, None]) @ _identity(1, len(cost), radius_at)
                both = sparse.vstack([sign * _identity(size, len(cost), start) - reach for sign in (1, -1)])
                others.append(_linear(Rows(both, np.zeros(2 * size)), len(cost)))
                radius_at += 1
            elif not rows.is_equation:
                lower[own] = 0.0
        adjoint = sparse.csr_array(sparse.vstack([rows.matrix for rows in every]).T / self._counts[:, None])
        adjoint.resize(size, len(cost))
        if self.form.needs_cap:
            excess = _identity(size, len(cost), len(cost) - size)
            adjoint = adjoint + excess
            others.append(_constraint(excess, np.zeros(size), self._cone))
        terms = _constraint(adjoint, -self._cost, self._cone), *others
        return ConicProgram(FloatBall.exact(-cost), Limits.between(lower, upper, FloatBall), terms)

    def _read_dual(self, point: Array, solution: Solution) -> tuple[Array | None, list[Array]]:
        polar = usable(next(iter(solution.multipliers), None), self._cone.size)
        of_rows = np.split(point, np.cumsum([len(rows.rhs) for rows in self._rows], dtype=int))[:-1]
        return None if polar is None else -polar / self._counts, of_rows


def _triangle(order: int) -> tuple[PositiveSemidefinite, Array, Array]:
    """Return the cone, the entry at each place of Y, and how often each entry is in Y."""
    cone = PositiveSemidefinite(np.array([order]))
    places = next(cone.squares())
    return cone, places, np.bincount(places.ravel()).astype(float)


# A suite has many small programs that differ only in their cost, and take as long to build as to solve.
_small_triangle = lru_cache(RECENT)(_triangle)


@lru_cache(RECENT)
def _bare_fantope(order: int, k: int, cap_implied: bool) -> VectorProgram:
    return Vectorised(Semidefinite(FloatBall.exact(np.eye(order)), k, cap_implied=cap_implied))._primal()


def has_smaller_dual(form: Semidefinite) -> bool:
    """With equalities alone, the dual has a variable per equality and not per entry of X."""
    only_equalities = all(isinstance(term, Equalities | EqualDiagonal) for term in form.terms)
    return bool(form.terms) and only_equalities and not form.needs_cap


def first_order_boost(form: Semidefinite) -> float:
    """Return by how much more than to norm 1 a first-order solver's cost is best scaled.

    Without terms, its steps must suit both the largest eigenvalue and number k. The cap's multiplier has to
    climb to the largest from zero, so that one counts three times in the geometric mean that is made 1.
    """
    if form.terms or form.k == 1 or not form.cost_norm:
        return 1.0
    share = singular_value(form.cost.mid / form.cost_norm, form.k)
    return float(np.clip(share, INTERIOR_POINT_NORM**-2, 1.0) ** -0.25)


def _is_l1(term: Term) -> bool:
    return isinstance(term, L1Penalty | L1Ball)


def _identity(size: int, variables: int | None = None, start: int = 0) -> Sparse:
    """Return the matrix that picks `size` of the variables, from `start` on."""
    entries = np.ones(size), start + np.arange(size), np.arange(size + 1)
    return sparse.csr_array(entries, shape=(size, variables or size))


def _constraint(matrix: Sparse, shift: Array, cone: Limits | Cone) -> Constraint:
    return Constraint(SparseBall.exact(matrix, FloatBall), FloatBall.exact(shift), cone)


def _linear(rows: Rows, variables: int) -> Constraint:
    lower = rows.rhs if rows.is_equation else np.full(len(rows.rhs), -np.inf)
    matrix = replace(SparseBall.exact(rows.matrix, FloatBall), shape=(len(rows.rhs), variables))
    return Constraint.linear(matrix, Limits.between(lower, rows.rhs, FloatBall))
