"""Witnesses that a region has a member near a solver's vector.

The vector is projected onto the region's equations. It then lies slightly outside some cones, or too near
their boundary for rounding errors, and is mixed with as little of an interior point as gives it room.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import lsqr

from harness.arithmetic.exact import as_text
from harness.arrays import Array, Arrays
from harness.forms.approximate import Stack
from harness.forms.cones import Exponential, PositiveSemidefinite, Power, SecondOrder
from harness.forms.region import Region
from harness.proof.candidates.planning import Projection

NOISE = 2.0**-46  # the room that rounding errors need, relative to the terms of a row
HEADROOM = (1.0, 1e2, 1e4)  # multiples of that room to try
SHARE_MARGINS = (1.3, 4.0, 30.0)  # depths are first-order estimates, so a share may have to be larger
LEAST_MOBILITY = 1e-3  # of an unknown near its limit, in its natural unit
CENTRING_STEPS = 12
DENOMINATORS = (1, 100, 10**5)


@dataclass(frozen=True, eq=False)
class Landscape:
    """A region in floating point, with a natural unit for each unknown."""

    region: Region
    units: Array

    @cached_property
    def stack(self) -> Stack:
        return Stack(self.region.constraints, self.region.domain)

    @cached_property
    def row_units(self) -> Array:
        matrix = self.stack.matrix
        largest = np.abs(self.stack.shift) * ~self.stack.is_linear
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        np.maximum.at(largest, rows, np.abs(matrix.data) * self.units[matrix.indices])
        shared = self.stack.per_cone(largest)
        return np.where(shared > 0, shared, 1.0)

    def equalities(self) -> Array:
        """Hold the rows that are equations."""
        return -self.stack.fixed.astype(np.int8)

    def near_boundary(self, point: Array, threshold: float, *, curved: bool) -> Array:
        """Also hold the rows near a limit and, if `curved`, near a face that zeros describe."""
        stack, values = self.stack, self.stack.values(point)
        near, held = threshold * self.row_units, self.equalities()
        held[values - stack.ends[0] <= near] = -1
        held[(stack.ends[1] - values <= near) & (held == 0)] = 1
        for cone, span in stack.curved if curved else ():
            zero = np.abs(values[span]) <= near[span]
            match cone:
                case PositiveSemidefinite():
                    for places in cone.squares():
                        held[span][places[zero[places.diagonal()]]] = -1
                case SecondOrder():
                    held[span] = -1 * zero[cone.starts][cone.owners]
                case Exponential():
                    held[span] = -1 * (zero & np.repeat(zero[1::3], 3))
                case Power():
                    held[span] = -1 * (zero & np.repeat(zero[0::3] | zero[1::3], 3))
                    held[span][2::3] = np.minimum(held[span][0::3], held[span][1::3])
        return held


class Face:
    """The points of a region at which the `held` rows are at their limits, and one of them near `raw`."""

    def __init__(self, landscape: Landscape, raw: Array, held: Array) -> None:
        self.landscape, self._held = landscape, held != 0
        stack, domain = landscape.stack, landscape.region.domain
        anchors = np.where(held > 0, stack.ends[1], stack.ends[0])
        shift = stack.shift - np.where(np.isfinite(anchors), anchors, 0.0)

        # An unknown that is held at a float64 limit needs no equation: it simply does not move.
        variables = stack.spans[-1]
        exact_limits = (domain.lower.lower == domain.lower.upper) & (domain.upper.lower == domain.upper.upper)
        self._frozen = self._held[variables] & exact_limits
        self._frozen_at = np.where(self._frozen, -shift[variables], 0.0)
        stated = held.copy()
        stated[variables][self._frozen] = 0
        self._stated = np.roll(stated, domain.size)  # a witness lists the variables first
        rows = np.roll(np.arange(len(held)), domain.size)[self._stated != 0]
        matrix = stack.matrix[rows]
        lone = (np.diff(matrix.indptr) == 1) & (shift[rows] == 0)
        self._frozen[matrix.indices[matrix.indptr[:-1][lone]]] = True

        limited = (np.isfinite(stack.ends).any(axis=0) | ~stack.is_linear) & ~self._held
        free = np.bincount(stack.matrix[limited].indices, minlength=domain.size) == 0
        units = landscape.units
        scales = np.where(free, units, np.clip(np.abs(raw), LEAST_MOBILITY * units, units))
        self._projection = Projection(matrix, shift[rows], scales * ~self._frozen, free)
        self.point = self.project(raw)
        self.depths = self.depths_at(self.point)

    def project(self, vector: Array) -> Array:
        return self._projection(np.where(self._frozen, self._frozen_at, vector))

    def depths_at(self, point: Array) -> Array:
        stack = self.landscape.stack
        return stack.depths(stack.values(point), self._held)

    @cached_property
    def room(self) -> Array:
        """The depth that each row needs for rounding errors."""
        stack = self.landscape.stack
        terms = abs(stack.matrix) @ np.abs(self.point) + np.abs(stack.shift)
        room = NOISE * stack.per_cone(terms + LEAST_MOBILITY * self.landscape.row_units)
        for cone, span in stack.curved:
            room[span] *= cone.sizes[cone.owners]
        return room

    @property
    def violation(self) -> float:
        """The depth that the point lacks, in natural units."""
        return float(((self.room - self.depths) / self.landscape.row_units).max(initial=0.0))

    def centre(self) -> Array:
        """Guess an interior point with no solver: the one whose rows are nearest to their cones' axes."""
        stack, landscape = self.landscape.stack, self.landscape
        lower, upper = (np.where(np.isfinite(end), end, 0.0) for end in stack.ends)
        both = np.isfinite(stack.ends).all(axis=0)
        targets = np.where(both, (lower + upper) / 2, lower + upper + stack.inward * landscape.row_units)
        rows = np.isfinite(self.depths)
        matrix = stack.matrix[rows] * landscape.units / landscape.row_units[rows, None]
        misses = ((targets - stack.shift) / landscape.row_units)[rows]
        return np.asarray(lsqr(matrix.tocsr(), misses, iter_lim=CENTRING_STEPS)[0] * landscape.units)

    def witnesses(self, interior: Array | None = None) -> Iterator[Arrays]:
        """Yield the point itself if it is inside, or else its mixtures with `interior`, the nearest first."""
        if interior is None:
            if (self.depths > 0).all():
                yield self._witness(self.point)
            return
        inner = self.project(interior)
        if not np.isfinite(inner).all():
            return
        inner_depths = self.depths_at(inner)
        for headroom in HEADROOM:
            short = self.depths < headroom * self.room
            gain = inner_depths[short] - self.depths[short]
            if not (gain > 0).all():
                return
            share = float(((headroom * self.room - self.depths)[short] / gain).max(initial=0.0))
            mixtures = (self.point + min(1.0, share * more) * (inner - self.point) for more in SHARE_MARGINS)
            if (mixed := next((each for each in mixtures if (self.depths_at(each) > 0).all()), None)) is None:
                return
            yield self._witness(mixed)

    @cached_property
    def _plan(self) -> Arrays:
        return asdict(self._projection.plan())

    def _witness(self, point: Array) -> Arrays:
        return {"point": point, "held": self._stated, **self._plan}


def rational_witnesses(landscape: Landscape, raw: Array) -> Iterator[Arrays]:
    """Yield the vector rounded to simple fractions. Such a point can lie on the boundary of a curved cone."""
    stack = landscape.stack
    for denominator in DENOMINATORS:
        fractions = [Fraction(value).limit_denominator(denominator) for value in raw.tolist()]
        depths = stack.depths(stack.values(np.array(fractions, dtype=float)))
        if not (depths < -NOISE * landscape.row_units).any():
            yield {"point": as_text(fractions)}
