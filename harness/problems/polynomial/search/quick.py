"""The quick way to `tight`: a local solve whose Lagrange multipliers certify it, with no SDP.

At a local optimum x, the multipliers y make L = f - y'q stationary. If L is convex too, then L(x) = f(x) is a
bound. Its matrix is singular, so y is moved a little in a direction that makes it definite, at a cost in the
bound that is far below the tolerance.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise, product
from typing import Any

import numpy as np

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.cones import SecondOrder
from harness.forms.solution import Claim
from harness.polynomial.polynomials import PAD, Polynomials, padded, ranked
from harness.polynomial.problem import Multipliers, PolynomialProblem
from harness.problems.polynomial.feasible import named_frames
from harness.problems.polynomial.lagrangian import (
    LARGEST_BLOCK,
    blocks,
    diagonal_sizes,
    dualised,
    linear_rows,
    quadratic_form,
    with_frames,
)
from harness.problems.polynomial.search.discrete import is_better
from harness.problems.polynomial.search.landscape import LocalSolution
from harness.problems.polynomial.search.local import fit_entries
from harness.problems.polynomial.search.points import NEARLY_FEASIBLE, PointSearch
from harness.problems.session import Session
from harness.proof.floating import FloatBall
from harness.proof.rounding import UNIT
from harness.proof.tree import Kind

RULE = "lagrangian"
STARTS = 3
ROOM = 5.0  # times the rounding errors of a Cholesky factorisation, which are about n^2 u on a unit diagonal
PUSHES = (2.0, 200.0)  # how far the multipliers move, in multiples of that room
SMALL_PUSHES = (1 / 32, 1 / 8, 1 / 2)  # tried first if a larger one would use up too much of the tolerance
NOT_CERTIFIED = "the multipliers of a local solution do not certify it"


def certify_locally(search: PointSearch) -> bool:
    """Submit a local solution and the bound of its multipliers. Return whether they close the bracket."""
    session, best = search.session, None
    with np.errstate(all="ignore"):
        for best in _improving(search):
            witnesses = _timed(session, _Lagrangian(search.problem, search, best).witnesses())
            proved = next((each for each in witnesses if session.submit(Kind.BOUND, each, RULE)), None)
            search.submit(best, proved and _shown(search.problem, proved))
            if session.closed() and (point := session.best(Kind.POINT)):
                session.read(claimed=Claim.OPTIMAL, objective=session.end(point), infeasibility=0.0)
                return True
        if best is not None:
            _bound_with_typed_frames(search, best)
    session.decline(NOT_CERTIFIED)
    return False


def _bound_with_typed_frames(search: PointSearch, solution: LocalSolution) -> None:
    """Bound the problem itself by what a typed R'R = I implies. That is the evidence for a gap of `shor`."""
    session, problem = search.session, search.problem
    declared = np.concatenate([np.zeros(0, np.intp), *(each.places.ravel() for each in problem.groups)])
    stacks = (each.places for each in search.landscape.domain.frames if each.places.shape[2] > 1)
    typed = (places[~np.isin(places, declared).any(axis=(1, 2))] for places in stacks)
    if frames := [places for places in typed if len(places)]:
        witnesses = _timed(session, _Lagrangian(with_frames(problem, frames), search, solution).witnesses())
        any(session.submit(Kind.EXHAUSTIVE, each | named_frames(frames), RULE) for each in witnesses)
        session.rejected.pop(Kind.EXHAUSTIVE, None)  # a guess that fails explains nothing


def _timed(session: Session, results: Iterator[Any]) -> Iterator[Any]:
    """Count the making of each result as solving, but not what the caller does with it."""
    while True:
        with session.timed():
            result = next(results, None)
        if result is None:
            return
        yield result


def _improving(search: PointSearch) -> Iterator[LocalSolution]:
    deadline, best = search.deadline(), None
    for solution in _timed(search.session, islice(search.solutions(None, deadline), STARTS)):
        if solution.violation <= NEARLY_FEASIBLE and (best is None or is_better(solution, best)):
            yield (best := solution)
        if time.perf_counter() > deadline:
            return


def _shown(problem: PolynomialProblem, witness: Arrays) -> Multipliers | None:
    """Return the certifying multipliers for the result, where they are the constraints' own."""
    if problem.bounds.has_lower.any() or problem.bounds.has_upper.any() or "products" in witness:
        return None
    if any(isinstance(each.cone, SecondOrder) for each in problem.stated_cones):
        return None
    zeros, cones = np.zeros(problem.variables), np.zeros(sum(each.cone.size for each in problem.cones))
    equalities, inequalities = np.split(witness["weights"], [problem.equalities.size])
    return Multipliers(zeros, zeros, equalities, inequalities, witness.get("cones", cones))


@dataclass(frozen=True, eq=False)
class _Lagrangian:
    """`problem` is that of the search, perhaps with more groups."""

    problem: PolynomialProblem
    search: PointSearch
    solution: LocalSolution

    @cached_property
    def _dualised(self) -> tuple[Polynomials, Array]:
        return dualised(self.problem)

    @cached_property
    def _objective(self) -> SparseBall:
        return quadratic_form(self.problem.objective, np.array([-1.0 if self.problem.maximized else 1.0]))

    @cached_property
    def _factors(self) -> Array:
        """The last two factors of each term of the constraints."""
        constraints = self._dualised[0]
        monomials = padded(constraints.monomials, max(constraints.monomials.shape[1], 2))
        return monomials.T[-2:].take(constraints.coefficients.col, axis=1)

    @cached_property
    def _units(self) -> Array:
        """The scale of (1, x)."""
        return np.append(1.0, self.search.landscape.scale)

    def witnesses(self) -> Iterator[dict[str, Array]]:
        if self.problem.objective.degree > 2 or not np.isfinite(self.solution.value):
            return
        room = ROOM * UNIT * (min(len(self._units), LARGEST_BLOCK) + 20) ** 2
        for rows in self._choices():
            weights, push = self._fitted(rows), self._convexifying(rows)
            weighted = quadratic_form(self._dualised[0], weights)
            sizes = diagonal_sizes(self._objective) + diagonal_sizes(weighted)
            least = 1 / abs(self.search.landscape.objective_weight)
            curvature = float((sizes * self._units**2)[1:].max(initial=least))
            pushes = self._pushes(room * curvature)
            for is_shifted, size in product((True, False) if self._has_tall_frames else (False,), pushes):
                step, spare = size * room * curvature, room * min(size / PUSHES[0], 1.0)
                shifted, cones = self._shifted(weights, step) if is_shifted else (weights, None)
                try:
                    witness = self._witness(shifted + step * push, cones, spare, curvature)
                except (UnprovedError, np.linalg.LinAlgError):
                    continue
                yield witness

    def _pushes(self, step: float) -> list[float]:
        """A step lowers the bound by about |x|^2 times itself. The room is a worst case, so less may do."""
        options, point = self.search.session.options, self.solution.point
        optimum = abs(self.solution.value / self.search.landscape.objective_weight)
        affordable = max(options.tolerance * optimum, options.absolute_tolerance) / 4
        cost = step * float(point @ point)
        pairs = pairwise((*SMALL_PUSHES, PUSHES[0]))
        return [*(size for size, larger in pairs if larger * cost > affordable), *PUSHES]

    @cached_property
    def _has_tall_frames(self) -> bool:
        return any(1 < each.places.shape[2] < each.places.shape[1] for each in self.problem.groups)

    def _shifted(self, weights: Array, margin: float) -> tuple[Array, Array]:
        """Give a tall V'V = I the multiplier tI, where t is the least eigenvalue of its multiplier M.

        I - VV' >> 0 gets V (M - tI) V', so the gradient stays the same. For PCA, t is the k-th eigenvalue.
        """
        problem, x = self.problem, self.search.landscape.to_problem(self.solution.point)
        weights, start = weights.copy(), problem.stated_equalities.size
        cones = [np.zeros(each.cone.size) for each in problem.stated_cones]
        for each in problem.groups:
            count, rows, columns = each.places.shape
            i, j = np.tril_indices(columns)
            own, start = weights[start : start + count * len(i)].reshape(count, -1), start + count * len(i)
            if not each.is_square:
                matrices = np.zeros((count, columns, columns))
                matrices[:, i, j] = matrices[:, j, i] = own / np.where(i == j, 1, 2)
                least, frames = np.linalg.eigvalsh(matrices)[:, :1], x[each.places]
                own[:] = least * (i == j)
                duals = frames @ (matrices - least[:, :, None] * np.eye(columns)) @ frames.swapaxes(1, 2)
                i, j = np.tril_indices(rows)
                cones.append(np.where(i == j, duals[:, i, j] + margin, 2 * duals[:, i, j]).ravel())
        return weights, np.concatenate(cones)

    def _choices(self) -> Iterator[Array]:
        """Mark the constraints to use. A square orthogonal matrix leaves a choice: RR' = I, R'R = I, or both.

        An objective in products R_i R_j' needs the first, which multiplies entries of one column as it does.
        """
        (constraints, is_equality), objective = self._dualised, self._objective
        usable, places = constraints.degrees <= 2, np.full((3, objective.shape[0]), -1)
        for number, each in enumerate(self.search.landscape.domain.frames):
            if each.is_square:
                places[:, each.places - PAD] = np.indices(each.places.shape)
                places[0, each.places - PAD] += number * objective.shape[0]
        if added := self.problem.groups[len(self.search.problem.groups) :]:
            # The added groups stand in for the typed equalities that they repeat.
            stated, landscape = self.problem.stated_equalities, self.search.landscape
            marks = np.isin(
                np.arange(stated.variables), np.concatenate([each.places.ravel() for each in added])
            )
            usable[: stated.size] &= landscape.is_general[: stated.size] | ~(stated.incidence @ marks)
        if (places >= 0).any():
            terms, (matrix, row, column) = constraints.coefficients, places
            first, second = self._factors - PAD

            def all_terms(holds: Array) -> Array:
                return np.asarray(np.bincount(terms.row, (first > 0) & ~holds, constraints.size) == 0)

            def affinity(line: Array) -> float:
                return float(np.mean(line[objective.row] == line[objective.col]))

            is_inner = (
                is_equality
                & (constraints.degrees == 2)
                & all_terms((matrix[first] >= 0) & (matrix[first] == matrix[second]))
            )
            for line in sorted((column, row), key=affinity, reverse=True):
                index = ranked(terms.row * (line.max() + 2) + line[first] + 1)[1]
                chosen = is_inner & all_terms(
                    (line[first] == line[second]) & (np.bincount(index)[index] == 1)
                )
                if chosen.any() and (chosen != is_inner).any():
                    yield usable & (chosen | ~is_inner)
        yield usable

    def _fitted(self, rows: Array) -> Array:
        """Return multipliers that make the Lagrangian stationary. The local solve's are a start."""
        (constraints, is_equality), landscape = self._dualised, self.search.landscape
        problem, x = self.problem, landscape.to_problem(self.solution.point)
        own = slice(problem.equalities.size, problem.equalities.size + problem.inequalities.size)
        weights, (lower, upper) = np.zeros(constraints.size), problem.bounds.ends
        weights[own] = landscape.conic_multipliers(self.solution)[0] * rows[own]
        is_met = is_equality.copy()
        is_bounded = problem.bounds.has_lower | problem.bounds.has_upper
        is_met[own.stop :] = ((x == lower) | (x == upper))[is_bounded]
        # A product of two factors has a derivative by each. The factor 1 has the last place, with no scale.
        terms, units = constraints.coefficients, np.append(landscape.scale, 0.0)
        row, col = np.tile(terms.row, 2), self._factors.ravel() % len(units)
        slopes = (terms.values.mid * np.append(x, 1.0)[self._factors[::-1]]).ravel() * units[col]
        rest = np.append(self.search.gradient(self.solution), 0.0) * units
        rest -= np.bincount(col, weights[row] * slopes, len(units))
        is_chosen = (rows & (is_met | (weights > 0)))[row]
        places, entry = ranked((row * len(units) + col)[is_chosen])
        entries = np.bincount(entry, slopes[is_chosen], len(places))
        weights += fit_entries(*np.divmod(places, len(units)), entries, constraints.size, rest)
        return np.where(is_equality, weights, weights.clip(min=0.0))

    def _convexifying(self, rows: Array) -> Array:
        """Return weights for the constraints like 1 - x'x, each of which adds curvature to its variables."""
        (constraints, is_equality), terms = self._dualised, self._dualised[0].coefficients
        first, second = self._factors
        units = np.append(self.search.landscape.scale, 1.0)
        values = terms.values.mid * units[first] * units[second] * (first != PAD)
        trace, size = (
            np.bincount(terms.row, each, constraints.size)
            for each in (values * (first == second), abs(values))
        )
        count = np.bincount(terms.row, values != 0, constraints.size)
        is_round = rows & (size > 0) & (np.abs(trace) >= size * (1 - 1e-12)) & (is_equality | (trace < 0))
        return np.where(is_round, -count / np.where(is_round, trace, 1.0), 0.0)

    def _witness(
        self, weights: Array, cones: Array | None, room: float, curvature: float
    ) -> dict[str, Array]:
        """Raise LinAlgError if the Lagrangian turns out to have no minimum."""
        (constraints, is_equality), units = self._dualised, self._units
        form, witness = self._objective + quadratic_form(constraints, -weights), {"weights": weights}
        if cones is not None:
            entries = Polynomials.stacked([each.entries for each in self.problem.cones])
            form, witness["cones"] = form + quadratic_form(entries, -cones), cones
        values = form.values.mid * units[form.row] * units[form.col]
        form = replace(form, values=FloatBall(values))
        if (is_equality & (constraints.degrees == 1)).any():
            if len(units) > LARGEST_BLOCK:
                raise UnprovedError("the Lagrangian is too large")
            linear = linear_rows(constraints, is_equality).mid.toarray() * units
            products = _decoupling(form.mid.toarray(), linear, curvature)
            witness["products"] = products / units
            form += SparseBall.exact(-products.T @ linear, FloatBall)
        level = _minimum(form, room)
        return witness | {"level": np.array(level - room * abs(level) - 1e-30 * curvature)}


def _decoupling(form: Array, linear: Array, weight: float) -> Array:
    """Return the W for which M - W'E is, as a form, P'MP + weight |(I - P) z|^2.

    P = I - GE moves x to the nearest solution of the linear equalities E (1, x) = 0.
    """
    matrix, lengths = (form + form.T) / 2, np.linalg.norm(linear[:, 1:], axis=1)
    inverse = np.vstack(
        [np.zeros(len(linear)), np.linalg.pinv(linear[:, 1:] / lengths[:, None], 1e-10) / lengths]
    )
    across = inverse.T @ matrix
    return np.asarray(2 * across - (across @ inverse + weight * inverse.T @ inverse) @ linear)


def _minimum(form: SparseBall, room: float) -> float:
    """Return the least value of (1, x)' T (1, x), once `room` of the diagonal's size is taken off T."""
    from scipy.linalg import solve_triangular

    margins, is_constant = room * diagonal_sizes(form), (form.row == 0) & (form.col == 0)
    if np.array_equal((form.row == 0) | (form.col == 0), is_constant):
        return float(form.values.mid[is_constant].sum() - margins[0])
    places, block = next(blocks(form))
    matrix = (block.mid + block.mid.T) / 2 - np.diag(margins[places])
    reduced = solve_triangular(
        np.linalg.cholesky(matrix[1:, 1:]), matrix[1:, 0], lower=True, check_finite=False
    )
    return float(matrix[0, 0] - reduced @ reduced)
