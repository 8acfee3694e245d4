"""From a nearly feasible float64 point to constructions that `point_value` may accept."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat

from harness.arithmetic.ball import UnprovedError
from harness.arithmetic.exact import ExactBall, as_text, from_text, objects
from harness.arrays import Array
from harness.polynomial.problem import PolynomialProblem
from harness.problems.polynomial.consequences import with_fixed
from harness.problems.polynomial.feasible import MOST_UNKNOWNS, Construction, constraints_of, newton_reach
from harness.problems.polynomial.search.domain import typed_projections
from harness.problems.polynomial.search.landscape import Landscape

ACTIVE = 1e-9  # in the landscape's units, a constraint or a bound this near is met
DEGENERATE = 1e-5  # the same where a gradient vanishes, so that only half of the digits are right
FRACTIONS = ((1e-9, 1000), (1e-3, 12), (0.05, 2))  # how far an entry may move, and to which denominators
INDEPENDENT = 1e-7  # the least distance of a unit row of the Jacobian from the span of the others
MOST_RATIONAL_UNKNOWNS = 100
MOST_ENTRIES = 20_000_000  # of the dense Jacobian


def constructions(landscape: Landscape, point: Array, *, inside: bool = False) -> Iterator[Construction]:
    """Yield ways to make the landscape's point feasible, the best first. The caller stops at one that holds.

    If the point is `inside` its inequalities, none is made to hold with equality.
    """
    point = point[: landscape.problem.variables]
    projections = _rational_projections(landscape.problem, landscape.to_problem(point))
    for nearness in (ACTIVE, DEGENERATE):
        snapped = _snapped(landscape, point, nearness)
        rows = _active_rows(landscape, snapped, -np.inf if inside else ACTIVE)
        for frames in _frame_choices(landscape, rows):
            with suppress(UnprovedError, np.linalg.LinAlgError):
                steps = _planned(landscape, snapped, rows, frames, projections)
                if _is_nearly_zero(landscape, steps.point):
                    yield from _in_rationals(landscape.exactly(), steps)
                yield _with_radius(landscape.problem, steps)


def _placed(landscape: Landscape, point: Array, fractions: dict[int, fmpq]) -> Construction:
    """Put variables exactly on the bounds and roots at which they are in float64, and at these fractions."""
    problem, x = landscape.problem, landscape.to_problem(point)
    for variable, roots in landscape.unscaled.roots.items():
        fractions[variable] = min(roots, key=lambda root: abs(float(root) - x[variable]))
    for variable, value in fractions.items():
        x[variable] = float(value)
    x[problem.integer] = np.round(x[problem.integer])
    is_free = ~problem.integer
    is_free[list(landscape.unscaled.roots)] = False
    lower, upper = problem.bounds.ends
    at_lower, at_upper = is_free & (x == lower), is_free & (x == upper) & (x != lower)
    places = [
        variable
        for variable, value in sorted(fractions.items())
        if value != fmpq(*x[variable].as_integer_ratio()) and not (at_lower[variable] or at_upper[variable])
    ]
    rationals = as_text(fractions[variable] for variable in places)
    return Construction(
        x, np.flatnonzero(at_lower), np.flatnonzero(at_upper), np.array(places, np.intp), rationals
    )


def simple_fractions(landscape: Landscape, point: Array, loss: float) -> Iterator[Construction]:
    """Yield nearby points of simple fractions that seem feasible, and worse by at most a share `loss`."""
    problem, x = landscape.problem, landscape.to_problem(point)
    lower, upper = problem.bounds.ends
    interior = np.flatnonzero(landscape.unscaled.continuous & (lower < x) & (x < upper)).tolist()
    for nearness, denominator in FRACTIONS if interior else ():
        fractions = {}
        for variable in interior:
            fraction = Fraction(x[variable]).limit_denominator(denominator)
            if abs(fraction - x[variable]) > nearness * landscape.scale[variable]:
                break
            fractions[variable] = fmpq(fraction.numerator, fraction.denominator)
        else:
            steps = _placed(landscape, point, fractions)
            rise = np.diff(problem.objective.approximate(np.column_stack([x, steps.point])))[0, 0]
            size = problem.objective.sizes_of_terms(np.maximum(abs(x), 1e-3 * landscape.scale))[0]
            equalities = problem.defining_equalities
            residuals = np.abs(equalities.approximate(steps.point))
            seems_feasible = (residuals <= 1e-14 * equalities.sizes_of_terms(steps.point)).all()
            if seems_feasible and not (-rise if problem.maximized else rise) > loss * size:
                yield steps


def _snapped(landscape: Landscape, point: Array, nearness: float) -> Array:
    """Move each variable onto a bound, or to zero, that is this near."""
    lower, upper = landscape.domain.lower[: len(point)], landscape.domain.upper[: len(point)]
    nearness_to_zero = nearness if nearness > ACTIVE else 1e-14
    point = np.where((np.abs(point) <= nearness_to_zero) & ~landscape.unscaled.framed, 0.0, point)
    near = np.minimum(nearness, (upper - lower) / 4)
    return np.where(point <= lower + near, lower, np.where(point >= upper - near, upper, point))


def _padded(landscape: Landscape, point: Array) -> Array:
    return np.append(point, np.zeros(landscape.size - len(point)))


def _active_rows(landscape: Landscape, point: Array, slack: float) -> Array:
    """Mark the equalities, and the inequalities with no more than this slack, but not the cones."""
    problem, values = landscape.problem, landscape.constraints.approximate(_padded(landscape, point))
    is_own = np.arange(len(values)) < problem.defining_equalities.size + problem.inequalities.size
    return np.asarray(is_own & (landscape.is_equality | landscape.is_general & (values <= slack)))


def _frame_choices(landscape: Landscape, rows: Array) -> Iterator[tuple[Array, ...]]:
    """Yield the matrices to replace by polar factors: those in no other active constraint, then all."""
    domain, general = landscape.domain, rows & landscape.is_general
    is_involved = domain.framed & ((domain.lower >= -1) | (domain.upper <= 1))
    if domain.frames and general.any():
        is_involved |= general @ landscape.constraints.incidence
    stacks = [each.places for each in domain.frames]
    alone = (places[~is_involved[places].any(axis=(1, 2))] for places in stacks)
    yield tuple(places for places in alone if len(places))
    if (is_involved & domain.framed).any():
        yield tuple(stacks)


def _rational_projections(problem: PolynomialProblem, x: Array) -> dict[int, fmpq]:
    """Return the entries of V (V'V)^-1 V' for each projection, with V its rounded leading eigenvectors.

    Newton's method cannot prove such a point: the trace follows from P^2 = P only because it is whole.
    """
    fractions: dict[int, fmpq] = {}
    for places in typed_projections(problem.stated_equalities):
        values, vectors = np.linalg.eigh(x[places])
        if (values > 0.5).any():
            basis = fmpq_mat(np.ldexp(vectors[:, values > 0.5], 50).astype(np.int64).tolist())
            projection = basis * (basis.transpose() * basis).solve(basis.transpose())
            fractions |= dict(zip(places.ravel().tolist(), projection.entries(), strict=True))
    return fractions


def _planned(
    landscape: Landscape, point: Array, rows: Array, frames: tuple[Array, ...], fractions: dict[int, fmpq]
) -> Construction:
    """Choose independent constraints and as many unknowns, and solve for these to full precision."""
    domain, full = landscape.domain, _padded(landscape, point)
    polar = np.zeros(landscape.size, bool)
    for places in frames:
        polar[places] = True
    if polar.any():
        full = np.where(polar, domain.projected(full), full)
    columns = domain.continuous & ~polar & (domain.lower < full) & (full < domain.upper)
    columns[len(point) :] = False
    for variable, value in fractions.items():
        full[variable], columns[variable] = float(value) / landscape.scale[variable], False
    solved, unknowns = _square_system(landscape, full, rows, columns)
    for _ in range(3 if len(solved) else 0):
        jacobian = _dense(landscape.jacobian(full)[solved][:, unknowns])
        full[unknowns] -= np.linalg.solve(jacobian, landscape.constraints.approximate(full)[solved])
    if not np.isfinite(full).all():
        raise UnprovedError("Newton's method diverges")
    steps = _placed(landscape, full, dict(fractions))
    stays = ~polar
    stays[unknowns] = False
    at_lower, at_upper = (places[stays[places]] for places in (steps.at_lower, steps.at_upper))
    return replace(
        steps, at_lower=at_lower, at_upper=at_upper, unknowns=unknowns, solved=solved, frames=frames
    )


def _dense(matrix: Array) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _square_system(landscape: Landscape, point: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Equalities are chosen before inequalities, which may still hold if they are left out."""
    from scipy.linalg import qr

    if not (rows.any() and columns.any()):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    jacobian = landscape.jacobian(point)[rows][:, columns]
    lengths = np.sqrt((jacobian * jacobian).sum(axis=1))
    is_live = lengths > INDEPENDENT
    candidates = np.flatnonzero(rows)[is_live]
    if (
        len(candidates) * jacobian.shape[1] > MOST_ENTRIES
        or min(len(candidates), columns.sum()) > 2 * MOST_UNKNOWNS
    ):
        raise UnprovedError("there are too many equalities")
    if not len(candidates):
        return candidates, candidates
    units = _dense(jacobian[is_live]) / lengths[is_live, None]
    preference = np.where(landscape.is_equality[candidates], 1.0, 1e-3)
    triangle, order = qr((units * preference[:, None]).T, mode="r", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    chosen = order[: len(pivots)][pivots > INDEPENDENT * preference[order[: len(pivots)]]]
    order = qr(units[chosen], mode="r", pivoting=True)[1]
    return candidates[chosen], np.flatnonzero(columns)[order[: len(chosen)]]


def _with_radius(problem: PolynomialProblem, steps: Construction) -> Construction:
    """Inflate the box until Krawczyk's test holds with room to spare."""
    if not len(steps.unknowns):
        return steps
    equations, point = constraints_of(problem)[steps.solved], steps.framed(problem)
    steps = replace(steps, radius=np.full(len(steps.unknowns), 1e-300))
    for _ in range(6):
        reach = newton_reach(equations, point, steps)
        if not np.isfinite(reach).all():
            raise UnprovedError("the interval Newton step overflows")
        if (reach < 0.9 * steps.radius).all():
            break
        steps = replace(steps, radius=np.maximum(2 * reach, steps.radius))
    return steps


def _is_nearly_zero(landscape: Landscape, x: Array) -> bool:
    """No interval about such a value is narrow relative to it."""
    if not landscape.is_general.any():
        return False
    objective = landscape.problem.objective
    return bool(
        abs(objective.approximate(x)) <= 1e-7 * objective.sizes_of_terms(abs(x) + 1e-3 * landscape.scale)
    )


def _in_rationals(exact: PolynomialProblem, steps: Construction) -> Iterator[Construction]:
    """Yield the exact solution, if the solved constraints are linear in the unknowns."""
    order = len(steps.unknowns)
    if steps.frames or not 0 < order <= MOST_RATIONAL_UNKNOWNS:
        return
    centre, is_unknown = steps.centre(exact), np.isin(np.arange(exact.variables), steps.unknowns)
    equations = with_fixed(constraints_of(exact)[steps.solved], centre, ~is_unknown)
    zero = ExactBall.exact(np.zeros(exact.variables))
    system = zero.concatenate(
        [equations.jacobian(zero).columns(is_unknown).dense(), equations.at(zero)[:, None]], 1
    )
    if equations.degree > 1 or not system.is_rational().all():
        return
    with suppress(ZeroDivisionError):
        values = fmpq_mat(system.entries[:, :-1].tolist()).solve(fmpq_mat((-system.entries[:, -1:]).tolist()))
        point, solution = steps.point.copy(), ExactBall(objects(values.entries()))
        point[is_unknown] = solution.mid
        rationals = as_text([*from_text(steps.rationals).entries, *solution.entries])
        places = np.append(steps.rational, np.flatnonzero(is_unknown))
        yield Construction(point, steps.at_lower, steps.at_upper, places, rationals)
