"""Local minimisation over the continuous variables of a landscape.

Orthonormal columns get projected gradient steps first. Everything else gets an augmented Lagrangian, which
does not mind dependent constraints, with projected Newton steps inside it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.problems.polynomial.search.domain import nearest_frames
from harness.problems.polynomial.search.landscape import Landscape, LocalSolution

FEASIBLE = 1e-12  # the violation at which a solve stops
STATIONARY = 1e-11  # likewise for the gradient, relative to its parts
NEAR = 1e-3  # the distance at which a start counts as on a constraint
STIFFER = 1e3
EARLY = 0.03  # the gradient at which multipliers are updated, as a share of their change
NOISE = 4e-15  # relative, in a value of the merit function
DIVERGED = 1e12
POWER_STEPS, GRADIENT_STEPS, NEWTON_STEPS, ROUNDS = 12, 80, 60, 30
LARGEST_PENALTY = 1e9


def minimise(
    landscape: Landscape, start: Array, deadline: float, *, moving: Array | None = None, margin: float = 0.0
) -> LocalSolution:
    """Descend from a point of the domain. The continuous variables move, or those marked as `moving`.

    Inequalities are made to hold with a `margin`. `deadline` is a reading of `time.perf_counter`.
    """
    domain = landscape.domain
    movable = domain.continuous if moving is None else moving
    if not movable.any():
        return landscape.solution(start)
    if landscape.is_simple and domain.frames and moving is None:
        start, is_stationary = _projected_gradient(landscape, start)
        if is_stationary:
            return landscape.solution(start)
    return _augmented_lagrangian(landscape, start.clip(domain.lower, domain.upper), movable, margin, deadline)


def grown_start(landscape: Landscape, guide: Array) -> Array:
    """Set one frame, then its neighbours to suit it, then theirs, and so on.

    On a sparse network, descent from anywhere else leaves regions that disagree with each other.
    """
    (hessian, linear, _), domain = landscape.quadratic, landscape.domain
    point, is_open = np.where(domain.framed, 0.0, guide), domain.framed.copy()
    while is_open.any():
        pull = np.where(is_open, -(hessian @ np.where(domain.framed, point, 0.0) + linear), 0.0)
        if not pull.any():
            pull[is_open.argmax()] = 1.0
        for each in domain.frames:
            if len(places := each.places[pull[each.places].any(axis=(1, 2))]):
                point[places], is_open[places] = nearest_frames(pull[places], each.is_rotation), False
    return point


def spectral_start(landscape: Landscape, guide: Array) -> Array:
    """Turn a random vector towards the lowest eigenvectors of a quadratic objective, by the power method."""
    hessian, framed = landscape.quadratic[0], landscape.domain.framed
    mean = hessian.diagonal().mean()
    shift = mean + 2 * np.linalg.norm(hessian @ guide - mean * guide) / np.linalg.norm(guide)
    turned = guide
    for _ in range(POWER_STEPS):
        turned = shift * turned - hessian @ turned
        turned /= np.abs(turned).max()
    return np.where(framed & np.isfinite(turned), turned, guide)


def _projected_gradient(landscape: Landscape, point: Array) -> tuple[Array, bool]:
    """Take very long steps, as the power method does, while they pay, and then Barzilai and Borwein's."""
    domain = landscape.domain
    value, gradient = landscape.value_and_gradient(point)
    for _ in range(GRADIENT_STEPS):
        if not gradient.any():
            return point, True
        trial = domain.projected(
            point - np.where(domain.framed, gradient, 0.0) * (100 / np.abs(gradient).max())
        )
        lower, next_gradient = landscape.value_and_gradient(trial)
        if not lower < value:
            break
        gain, point, value, gradient = value - lower, trial, lower, next_gradient
        if gain < 1e-2 * abs(value):
            break
    descent, recent = domain.tangent(point, -gradient), [value]
    length = float(np.linalg.norm(point) / np.linalg.norm(gradient)) if gradient.any() else 0.0
    for _ in range(GRADIENT_STEPS):
        if np.abs(descent).max() <= STATIONARY * np.abs(gradient).max():
            return point, True
        length = min(length, 1 / np.abs(descent).max())
        trial = domain.projected(point + length * descent)
        value, next_gradient = landscape.value_and_gradient(trial)
        if not value <= max(recent[-8:]) + NOISE * abs(value):
            length /= 4
            continue
        next_descent = domain.tangent(trial, -next_gradient)
        step, change = trial - point, descent - next_descent
        length = step @ change / (change @ change) if step @ change > 0 else 4 * length
        point, gradient, descent = trial, next_gradient, next_descent
        recent.append(value)
    return point, False


@dataclass(frozen=True, eq=False)
class _Merit:
    """f - y'c + penalty |c|^2 / 2, where an inequality counts while its updated multiplier is positive."""

    landscape: Landscape
    multipliers: Array
    penalty: float
    shift: Array
    ignored: Array

    def residuals(self, point: Array) -> Array:
        values = np.where(self.ignored, 0.0, self.landscape.constraints.approximate(point) - self.shift)
        return np.where(
            self.landscape.is_equality, values, np.minimum(values, self.multipliers / self.penalty)
        )

    def value(self, point: Array) -> float:
        residuals = self.residuals(point)
        return float(
            self.landscape.values(point) + residuals @ (self.penalty / 2 * residuals - self.multipliers)
        )

    def updated(self, point: Array) -> Array:
        updated = self.multipliers - self.penalty * self.residuals(point)
        is_slack = ~self.landscape.is_equality & (updated <= NOISE * self.multipliers)
        return np.where(is_slack, 0.0, updated)


def _augmented_lagrangian(
    landscape: Landscape, point: Array, movable: Array, margin: float, deadline: float
) -> LocalSolution:
    constraints, domain = landscape.constraints, landscape.domain
    incidence = constraints.incidence
    ignored = ~(incidence @ movable) | ~landscape.is_general & ~(incidence @ domain.framed)
    multipliers, penalty = _first_guess(landscape, point, movable, ignored)
    shift, previous = np.where(landscape.is_equality, 0.0, margin), np.inf
    for _ in range(ROUNDS):
        merit = _Merit(landscape, multipliers, penalty, shift, ignored)
        reached = _projected_newton(merit, point, movable, deadline)
        if np.abs(reached).max() > DIVERGED**0.5 * max(1.0, np.abs(point).max()) and not ignored.all():
            if (penalty := 100 * penalty) > LARGEST_PENALTY:
                break
            continue
        point, multipliers = reached, merit.updated(reached)
        violation = float(np.abs(merit.residuals(point)).max(initial=0.0))
        is_stuck = penalty >= LARGEST_PENALTY and violation > previous / 2
        if is_stuck or time.perf_counter() > deadline or violation <= FEASIBLE:
            break
        if violation > previous / 10:
            penalty = min(10 * penalty, LARGEST_PENALTY)
        previous = violation
    return landscape.solution(point, multipliers)


def _first_guess(landscape: Landscape, point: Array, movable: Array, ignored: Array) -> tuple[Array, float]:
    """Return multipliers and a penalty. A nearly optimal start gets a stiff one, to keep it near."""
    domain, values = landscape.domain, landscape.constraints.approximate(point)
    gradient, multipliers = landscape.value_and_gradient(point)[1], np.zeros(len(values))
    penalty = 10 * max(1.0, float(np.abs(gradient).max()))
    active = ~ignored & (landscape.is_equality | (values < NEAR))
    if not active.any() or np.abs(values[active]).max() > NEAR:
        return multipliers, penalty
    inside = movable & (domain.lower + NEAR < point) & (point < domain.upper - NEAR)
    jacobian = landscape.jacobian(point)[:, inside]
    multipliers[active] = fit_multipliers(jacobian[active], gradient[inside])
    multipliers = np.where(landscape.is_equality, multipliers, multipliers.clip(min=0.0))
    rest = np.abs(gradient[inside] - jacobian.T @ multipliers).max(initial=0.0)
    return multipliers, penalty * (STIFFER if rest <= 10 * NEAR * np.abs(gradient).max() else 1.0)


def _projected_newton(merit: _Merit, point: Array, movable: Array, deadline: float) -> Array:
    """Stop early while the multipliers are far off: under a symmetry, they would drive x round its orbit."""
    landscape, domain = merit.landscape, merit.landscape.domain
    value, damping = merit.value(point), 0.0
    for _ in range(NEWTON_STEPS):
        multipliers, jacobian = merit.updated(point), landscape.jacobian(point)
        own = landscape.value_and_gradient(point)[1]
        gradient = own - jacobian.T @ multipliers
        slope = np.abs(point - (point - gradient).clip(domain.lower, domain.upper))[movable].max()
        error = np.abs(multipliers - merit.multipliers).max(initial=0.0)
        enough = max(STATIONARY * np.clip(np.abs(own).max(), 1e-4, 1.0), EARLY * min(error, 1.0))
        if not slope > enough or time.perf_counter() > deadline:
            break
        near = min(slope, 1e-3)
        pressed = np.where(gradient > 0, point <= domain.lower + near, point >= domain.upper - near)
        pressed &= gradient != 0
        free, direction = movable & ~pressed, np.where(movable & pressed, -np.sign(gradient) * near, 0.0)
        bend = np.zeros(len(point))
        if free.any():
            damping = max(damping, 1e-3 * np.abs(gradient[free]).max() / (1 + np.abs(point).max()))
            direction[free], bend[free], damping = _newton_step(
                merit, point, multipliers, jacobian, gradient, free, damping
            )
        length = min(1.0, (1 + np.abs(point).max()) / np.abs(direction).max(initial=1e-300))
        noise = NOISE * (
            landscape.objective.sizes_of_terms(point)[0] + abs(value) + np.abs(multipliers).sum()
        )
        for _ in range(30):
            trial = (point + length * direction + length**2 * bend).clip(domain.lower, domain.upper)
            if (lower := merit.value(trial)) <= value + 1e-4 * min(gradient @ (trial - point), 0.0) + noise:
                break
            length /= 3
        else:
            break
        moved = np.abs(trial - point).max()
        point, value, damping = trial, lower, damping / 16 if length > 0.5 else 2 * damping
        if moved <= 1e-14 * np.abs(point).max() or np.abs(point).max() > DIVERGED:
            break
    return point


def _newton_step(
    merit: _Merit,
    point: Array,
    multipliers: Array,
    jacobian: Any,
    gradient: Array,
    free: Array,
    damping: float,
) -> tuple[Array, Array, float]:
    """Return d with (H + damping I) d = -g, the bend that keeps it along curved constraints, and the damping.

    The damping is raised until that matrix is positive definite.
    """
    landscape = merit.landscape
    rows = (landscape.is_equality | (multipliers > 0)) & ~merit.ignored
    active = jacobian[rows][:, free]
    hessian = landscape.hessian(point, multipliers)[free][:, free] + merit.penalty * (active.T @ active)
    largest, step = float(abs(hessian).max()), np.zeros(len(point))
    if not np.isfinite(largest + damping):
        return step[free], step[free], 0.0
    damping = max(damping, 1e-15 * largest, 1e-300)
    while (solve := _factorised(hessian, damping)) is None:
        damping = max(8 * damping, 1e-9 * largest)
    step[free] = solve(-gradient[free])
    if not rows.any() or landscape.constraints.degree < 2:
        return step[free], np.zeros(free.sum()), damping
    before, after = (landscape.constraints.approximate(each)[rows] for each in (point, point + step))
    return step[free], solve(-merit.penalty * (active.T @ (after - before - active @ step[free]))), damping


def _factorised(matrix: Any, shift: float) -> Callable[[Array], Array] | None:
    """Return the solver of the shifted matrix, if that is positive definite."""
    import qdldl
    from scipy import sparse
    from scipy.linalg.lapack import dpotrf, dpotrs

    if isinstance(matrix, np.ndarray):
        root, failure = dpotrf(matrix + shift * np.eye(len(matrix)))
        return None if failure else lambda right: np.asarray(dpotrs(root, right)[0])
    try:
        factors = qdldl.Solver(sparse.csc_matrix(matrix + shift * sparse.eye_array(matrix.shape[0])))
    except (RuntimeError, ValueError):
        return None
    return factors.solve if (factors.factors()[1] > 0).all() else None


def fit_multipliers(jacobian: Any, gradient: Array) -> Array:
    """Return a short y that minimises |J'y - gradient|. The rows of J may depend on each other."""
    if not all(jacobian.shape):
        return np.zeros(jacobian.shape[0])
    if isinstance(jacobian, np.ndarray):
        row, col = jacobian.nonzero()
        return fit_entries(row, col, jacobian[row, col], len(jacobian), gradient)
    entries = jacobian.tocoo()
    return fit_entries(entries.row, entries.col, entries.data, jacobian.shape[0], gradient)


def fit_entries(row: Array, col: Array, values: Array, size: int, gradient: Array) -> Array:
    """Do the same for J given by its entries. Orthogonal rows, as a frame's are, need no factorisation."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    lengths = np.sqrt(np.bincount(row, values**2, size))
    weights = 1 / np.where(lengths > 0, lengths, np.inf)
    values = values * weights[row]

    def residual(multipliers: Array) -> Array:
        rest = gradient - np.bincount(col, values * multipliers[row], len(gradient))
        return np.bincount(row, values * rest[col], size).astype(float)

    multipliers = residual(np.zeros(size))
    if np.abs(residual(multipliers)).max(initial=0.0) > NOISE * np.abs(multipliers).max(initial=0.0):
        rows = sparse.csr_array((values, (row, col)), shape=(size, len(gradient)))
        factors = splu(sparse.csc_array(rows @ rows.T + 1e-8 * sparse.eye_array(size, format="csr")))
        multipliers = np.zeros(size)
        for _ in range(3):
            multipliers += factors.solve(residual(multipliers))
    return np.asarray(multipliers * weights)
