"""Witnesses from the iterates of an interior-point method, which are inside their cones by nature.

An iterate only has to be moved onto the region's equations. If those are independent, one stage does it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import scipy
from scipy import sparse

from harness.arithmetic.exact import as_text
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Arrays
from harness.forms.approximate import Stack, product
from harness.forms.cones import PositiveSemidefinite
from harness.forms.region import Region
from harness.proof.candidates.directions import huge_factor
from harness.proof.candidates.planning import INVERSE_ITERATIONS, SPARE, Projection
from harness.proof.correction import MOST_DENSE, Plan
from harness.proof.definite import room
from harness.proof.member import FACTOR, held_equations
from harness.proof.rounding import UNIT

LEAST_MOBILITY = 1e-4  # of an unknown, relative to the largest
LEAST_EIGENVALUE = 1e-11  # of the equations' Gram matrix; with a smaller one they are planned with more care
ROUNDINGS = 4  # about, in the proof, of each term of a row
# With more rows than this, the last iterate is tried without predicting the outcome, as it mostly has room.
# The second limit is for coupled equations or a face, where a failed proof costs far more than a prediction.
PREDICTED_UP_TO, COUPLED_PREDICTED_UP_TO = 3_000, 100_000
WAY_BACK = 0.125  # of the step from an iterate without room back to one that has it
DENSE_UP_TO = 2**16  # entries of the equations' matrix


def witnesses(
    region: Region, iterates: Iterable[Array], units: Array, huge: Array | None = None
) -> Iterator[Arrays]:
    """Yield those that seem to have room, in order. The plan suits the first one's entries, in their `units`.

    A point that is `huge` in some directions may have room that only a factor and exact arithmetic show. That
    is slow, so it is not tried on the last iterate, which has the least.
    """
    points = iter(iterates)
    if (first := next(points, None)) is None:
        return
    projector = _Projector(region, first, units)
    later = projector.project(first)
    most = PREDICTED_UP_TO if huge is None and projector.is_plain else COUPLED_PREDICTED_UP_TO
    if projector.rows > most or projector.has_room(later):
        yield projector.witness(later)
    for point in map(projector.project, points):
        if projector.has_room(point):
            # A step can close the gap a hundredfold, so the best point that has room may lie between two.
            if projector.has_room(between := later + WAY_BACK * (point - later)):
                yield projector.witness(between)
            yield projector.witness(point)
        elif (
            huge is not None
            and not projector.count
            and (factor := huge_factor(region, point, huge)) is not None
        ):
            yield {**projector.witness(point), FACTOR: factor}
        later = point


class _Projector:
    """Moves iterates onto a region's `count` equations, and predicts whether the proof will then succeed."""

    def __init__(self, region: Region, sample: Array, units: Array) -> None:
        self._stack, self._sample = Stack(region.constraints, region.domain), sample
        self._is_held, size = self._stack.fixed, region.domain.size
        held, self.count = -self._is_held.astype(np.int8), np.count_nonzero(self._is_held)
        self._held = np.concatenate([held[-size:], held[:-size]])  # a witness lists the variables first
        self.rows, self._caution = len(held), 1.0
        self._projection: Projection | _OneStage | None = None
        if self.count:
            self._equations, scales = held_equations(region, self._held), self._mobilities(units)
            matrix, shift = self._equations.matrix, self._equations.shift.mid
            try:
                self._projection = _OneStage(matrix, shift, scales)
            except np.linalg.LinAlgError:
                self._projection = Projection(matrix.mid, shift, scales, np.zeros(size, bool))

    @property
    def is_plain(self) -> bool:
        """Whether no two equations share an unknown."""
        return not self.count or np.bincount(self._equations.matrix.col).max(initial=0) <= 1

    def _mobilities(self, units: Array) -> Array:
        """An entry of a cone may move in proportion to its slack, or to the mean of its diagonal entries."""
        stack = self._stack
        values = stack.activity(self._sample)[0] + stack.shift
        sizes = np.minimum(values - stack.ends[0], stack.ends[1] - values)
        for cone, span in stack.curved:
            if isinstance(cone, PositiveSemidefinite):
                roots, (row, col) = np.sqrt(np.abs(values[span][cone.on_diagonal])), cone.lines
                sizes[span] = roots[row] * roots[col]
        sizes[self._is_held] = np.inf
        mobilities = np.abs(sizes[stack.spans[-1]])
        for each, span in zip(stack.constraints, stack.spans, strict=False):
            if not self._is_held[span].all():
                ratios = np.abs(sizes[span][each.matrix.row] / each.matrix.values.mid)
                np.fmin.at(mobilities, each.matrix.col, ratios)
        largest = units * (np.abs(self._sample / units).max() or 1.0)
        return np.asarray(mobilities.clip(LEAST_MOBILITY * largest, largest))

    def project(self, point: Array) -> Array:
        return point if self._projection is None else self._projection(point)

    def has_room(self, point: Array) -> bool:
        """Predict the proof's test of the cones, in plain floating point."""
        stack, (values, sizes) = self._stack, self._stack.activity(point)
        values += stack.shift
        radii = self._caution * (ROUNDINGS * UNIT * (sizes + np.abs(stack.shift)) + self._corrections(point))
        within = (stack.ends[0] < values - radii) & (values + radii < stack.ends[1])
        return bool((within | self._is_held).all()) and all(
            _seem_definite(values[places], radii[places]) for places in self._matrices
        )

    def _corrections(self, point: Array) -> Array | float:
        """Return how far the exact solution of the equations may move each row."""
        if self._projection is None:
            return 0.0
        matrix = self._equations.matrix
        noise = product(matrix, point)[1] * ROUNDINGS * UNIT
        return self._stack.activity(self._projection.radii(noise))[1]

    @cached_property
    def _matrices(self) -> list[Array]:
        """The rows that make up the semidefinite matrices, as a stack for each order.

        A line that the sample leaves uncoupled is a matrix of its own, and an empty one is left out.
        """
        stacks = []
        for each, span in zip(self._stack.constraints, self._stack.spans, strict=False):
            if isinstance(cone := each.cone, PositiveSemidefinite):
                is_used = each.shift.mid != 0
                is_used[each.matrix.row[self._sample[each.matrix.col] != 0]] = True
                is_coupled = cone.coupled(is_used)
                firsts = np.where(is_coupled, cone.first_lines, np.arange(len(is_coupled)) + len(is_coupled))
                orders = np.bincount(firsts)[firsts] * (is_coupled | is_used[cone.on_diagonal])
                for order in set(orders.tolist()) - {0}:
                    lines = np.flatnonzero(orders == order).reshape(-1, order)
                    stacks.append(span.start + cone.places(lines[:, :, None], lines[:, None, :]))
        return stacks

    @cached_property
    def _plan(self) -> Arrays:
        return {} if self._projection is None else vars(self._projection.plan())

    def witness(self, point: Array) -> Arrays:
        """If another is asked for, this one has failed, and the next should have more room."""
        self._caution *= 2.0
        return {"point": point, "held": self._held, **self._plan}


def _seem_definite(matrices: Array, radii: Array) -> bool:
    """Each line pays for its own radii, in either of the proof's two ways, and for the factorisation."""
    order, diagonal = matrices.shape[-1], np.einsum("kii->ki", matrices)
    if not diagonal.min() > 0:
        return False
    roots, spare = np.sqrt(diagonal), diagonal * (1 - room(order))
    for weights in (np.ones_like(roots), roots):
        diagonal[:] = spare - (radii @ (1 / weights)[..., None])[..., 0] * weights
        with suppress(np.linalg.LinAlgError):
            return bool(np.isfinite(np.linalg.cholesky(matrices)[:, -1, -1]).all())
    return False


class _OneStage:
    """A `Projection` that solves all the equations at once. Raises LinAlgError if that will not do."""

    def __init__(self, matrix: SparseBall, shift: Array, scales: Array) -> None:
        self._matrix, self._shift, self._scales = matrix, shift, scales
        (count, size), row, col = matrix.shape, matrix.row, matrix.col
        scaled = matrix.values.mid * scales[col]
        self._norms, self._uses = (
            np.sqrt(np.bincount(row, scaled**2, count)),
            np.bincount(col, minlength=size),
        )
        are_apart = self._uses.max() <= 1
        if not self._norms.all() or (count > MOST_DENSE and not are_apart):
            raise np.linalg.LinAlgError
        self._scaled = scaled = scaled / self._norms[row]
        self._factor, self._expanding = None, SPARE / self._norms
        if are_apart:
            return
        if count * size <= max(DENSE_UP_TO, 20 * len(row)):
            block = np.bincount(row * size + col, scaled, count * size).reshape(count, size)
            gram = block @ block.T
        else:
            entries = sparse.csr_array((scaled, (row, col)), shape=(count, size))
            gram = (entries @ entries.T).toarray()
        self._factor, failed = scipy.linalg.lapack.dpotrf(gram.T, 1, 0, 1)
        if failed:
            raise np.linalg.LinAlgError
        vector = np.sin(np.arange(1.0, count + 1) ** 2)
        for _ in range(INVERSE_ITERATIONS):
            vector = self._solve(vector / np.sqrt(vector @ vector))
        if not np.sqrt(vector @ vector) * max(LEAST_EIGENVALUE, 4 * UNIT * np.bincount(row).max()) < 1:
            raise np.linalg.LinAlgError
        self._expanding *= float(vector @ vector) ** 0.25

    def _solve(self, residual: Array) -> Array:
        return (
            residual
            if self._factor is None
            else np.asarray(scipy.linalg.lapack.dpotrs(self._factor, residual, 1)[0])
        )

    def __call__(self, point: Array) -> Array:
        matrix = self._matrix
        for _ in range(1 if self._factor is None else 2):
            residual = np.bincount(matrix.row, matrix.values.mid * point[matrix.col], len(self._shift))
            weights = self._solve((residual + self._shift) / self._norms)
            point = point - self._scales * np.bincount(
                matrix.col, self._scaled * weights[matrix.row], len(point)
            )
        return point

    def radii(self, noise: Array) -> Array:
        lengths = noise * self._expanding
        if self._factor is not None:
            return np.asarray(self._scales * (self._uses > 0) * np.sqrt(lengths @ lengths))
        return np.asarray(
            self._scales * np.bincount(self._matrix.col, lengths[self._matrix.row], len(self._uses))
        )

    def plan(self) -> Plan:
        nobody, stages = np.zeros(0, np.int64), (self._uses > 0).astype(np.int8) - 1
        equations = np.zeros(len(self._shift), np.int8)
        return Plan(equations, self._expanding, stages, self._scales, nobody, nobody, as_text([]))
