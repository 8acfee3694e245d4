"""Witnesses that a region has a member near a solver's vector.

The vector is projected onto the region's equations. It then lies slightly outside some cones, or too near
their boundary for rounding errors, and is mixed with as little of an interior point as gives it room.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from operator import add, mul

import numpy as np
from scipy import sparse

from harness.arithmetic.exact import as_text
from harness.arrays import Array, Arrays, Sparse
from harness.forms.approximate import Stack
from harness.forms.cones import Exponential, PositiveSemidefinite, Power, SecondOrder
from harness.forms.region import Region
from harness.proof.candidates.planning import Projection
from harness.proof.floating import FloatBall

NOISE = 2.0**-50  # the room that the test of a cone needs for each of its rows, relative to the largest
HEADROOM = (2.0, 50.0, 2e3)  # multiples of that room to try
SHARE_MARGINS = (1.1, 4.0, 30.0)  # depths are first-order estimates, so a share may have to be larger
LEAST_MOBILITY = 2.0**-6  # of an unknown near its limit, in its natural unit
LIFTS = 4
CENTRING_STEPS = 12
DENOMINATORS = (1, 100, 10**5)


@dataclass(frozen=True, eq=False)
class ScaledRegion:
    """A region in floating point, with a natural unit for each unknown.

    The proof's rounding errors in a curved cone are `amplification` times those that its rows suggest.
    """

    region: Region
    units: Array
    amplification: float = 1.0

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

    def __init__(self, scaled: ScaledRegion, raw: Array, held: Array) -> None:
        self.scaled, self._sides, self._held = scaled, held, held != 0
        stack, domain = scaled.stack, scaled.region.domain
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
        matrix, self._rows = stack.matrix[rows], rows
        lone = (np.diff(matrix.indptr) == 1) & (shift[rows] == 0)
        self._frozen[matrix.indices[matrix.indptr[:-1][lone]]] = True

        limited = stack.matrix[(np.isfinite(stack.ends).any(axis=0) | ~stack.is_linear) & ~self._held]
        free = np.bincount(limited.indices, minlength=domain.size) == 0
        signed = limited.indices[limited.indptr[:-1][np.diff(limited.indptr) == 1]]
        scales = scaled.units.copy()
        scales[signed] = np.clip(np.abs(raw), LEAST_MOBILITY * scales, scales)[signed]
        self._projection = Projection(matrix, shift[rows], scales * ~self._frozen, free)
        self.point = self.project(raw)
        self.depths = self.depths_at(self.point)

    def snapped(self) -> "Face | None":
        """Return the face that also holds the linear rows that lack room, if nothing else lacks any."""
        stack, short = self.scaled.stack, (self.depths < self.room) & ~self._is_liftable
        if not short.any() or not stack.is_linear[short].all():
            return None
        values = stack.values(self.point)
        nearer = np.where(values - stack.ends[0] < stack.ends[1] - values, -1, 1).astype(np.int8)
        return Face(self.scaled, self.point, np.where(short, nearer, self._sides))

    def project(self, vector: Array) -> Array:
        return self._projection(np.where(self._frozen, self._frozen_at, vector))

    def depths_at(self, point: Array) -> Array:
        stack = self.scaled.stack
        return stack.depths(stack.values(point), self._held)

    @cached_property
    def room(self) -> Array:
        """The depth that each row needs for rounding errors."""
        stack = self.scaled.stack
        sizes = FloatBall(np.maximum(np.abs(self.point), NOISE * self.scaled.units))
        rows = [each.matrix @ sizes + each.shift for each in stack.constraints]
        noise = FloatBall.concatenate([*rows, sizes * 1.0]).radii + NOISE * np.abs(stack.values(self.point))
        room = noise + abs(stack.matrix) @ self._projection.radii(noise[self._rows])
        values = np.abs(stack.values(self.point))
        for cone, span in stack.curved:
            own = np.sqrt(np.add.reduceat(room[span] ** 2, cone.starts)) * 2
            largest = np.maximum.reduceat(values[span], cone.starts)
            room[span] = (own + NOISE * cone.sizes * largest * self.scaled.amplification)[cone.owners]
        return np.asarray(room)

    @cached_property
    def _lifters(self) -> Sparse:
        """The entries of the unknowns that lead only inward and are in no equation, such as epigraphs'.

        Each is the step of its unknown that moves its row inward by 1.
        """
        stack, entries = self.scaled.stack, self.scaled.stack.matrix.tocoo()
        bounded = np.isfinite(stack.ends).any(axis=0) | ~stack.is_linear
        row, col, data = (
            each[bounded[entries.row] & (entries.data != 0)] for each in (*entries.coords, entries.data)
        )
        is_monotone = stack.is_monotone & ~self._held
        signs = np.sign(data * stack.inward[row]) * is_monotone[row]
        size = len(self.point)
        leads_inward = np.abs(np.bincount(col, signs, size)) == np.bincount(col, minlength=size)
        kept = (leads_inward & ~self._frozen)[col]
        return sparse.coo_array(
            (signs[kept] / np.abs(data[kept]), (row[kept], col[kept])), shape=entries.shape
        )

    def _lifted(self, point: Array, wanted: Array) -> Array | None:
        """Move the lifters until every row has half the wanted depth; return None if that fails."""
        (row, col), steps = self._lifters.coords, self._lifters.data
        for attempt in range(LIFTS):
            depths = self.depths_at(point)
            if (depths >= wanted / 2).all():
                return point
            if (~(depths >= wanted / 2) & ~self._is_liftable).any():
                return None
            moves = np.zeros(len(point))
            np.maximum.at(moves, col, np.abs(steps) * (wanted - depths)[row] * 1.2 * 4**attempt)
            point = point + moves * np.sign(np.bincount(col, steps, len(point)))
        return None

    @cached_property
    def _is_liftable(self) -> Array:
        """A semidefinite cone needs a lifter in every row, and another cone in one."""
        stack = self.scaled.stack
        has_lifter = np.bincount(self._lifters.row, minlength=len(self._held)) > 0
        liftable = stack.per_cone(has_lifter)
        for cone, span in stack.curved:
            if isinstance(cone, PositiveSemidefinite):
                liftable[span] = ~stack.per_cone(~has_lifter & stack.is_monotone & ~self._held)[span]
        return liftable

    @property
    def violation(self) -> float:
        """The depth that the point lacks, in natural units."""
        return float(((self.room - self.depths) / self.scaled.row_units).max(initial=0.0))

    def centre(self) -> Array:
        """Guess an interior point with no solver: the one whose rows are nearest to their cones' axes."""
        stack, scaled = self.scaled.stack, self.scaled
        lower, upper = (np.where(np.isfinite(end), end, 0.0) for end in stack.ends)
        both = np.isfinite(stack.ends).all(axis=0)
        targets = np.where(both, (lower + upper) / 2, lower + upper + stack.inward * scaled.row_units)
        rows = np.isfinite(self.depths) & ~self._is_liftable
        matrix = stack.matrix[rows] * scaled.units / scaled.row_units[rows, None]
        misses = ((targets - stack.shift) / scaled.row_units)[rows]
        return np.asarray(
            sparse.linalg.lsqr(matrix.tocsr(), misses, iter_lim=CENTRING_STEPS)[0] * scaled.units
        )

    def witnesses(self, interior: Array | None = None) -> Iterator[Arrays]:
        """Yield the point, lifted and mixed with as little of `interior` as gives it room, and then more."""
        inner = self.point if interior is None else self.project(interior)
        if not np.isfinite(inner).all():
            return
        inner_depths = self.depths if interior is None else self.depths_at(inner)
        for headroom in HEADROOM:
            wanted = headroom * self.room
            short = (self.depths < wanted / 2) & ~self._is_liftable
            gain = inner_depths[short] - self.depths[short]
            if not (gain > 0).all():
                return
            share = float(((wanted - self.depths)[short] / gain).max(initial=0.0))
            mixtures = (self.point + min(1.0, share * more) * (inner - self.point) for more in SHARE_MARGINS)
            lifted = (self._lifted(mixture, wanted) for mixture in mixtures)
            if (found := next((each for each in lifted if each is not None), None)) is None:
                return
            yield self.witness(found)

    @cached_property
    def _plan(self) -> Arrays:
        return vars(self._projection.plan())

    def witness(self, point: Array) -> Arrays:
        return {"point": point, "held": self._stated, **self._plan}


def rational_witnesses(scaled: ScaledRegion, raw: Array) -> Iterator[Arrays]:
    """Yield the vector rounded to simple fractions. Such a point can lie on the boundary of a curved cone."""
    stack, natural = scaled.stack, np.exp2(np.round(np.log2(scaled.units)))
    for units, denominator in product((np.ones(len(raw)), natural), DENOMINATORS):
        if not np.isfinite([quotients := raw / units, units]).all():
            continue
        wholes = np.round(quotients)
        tops, bottoms = _convergents(quotients - wholes, denominator)
        depths = stack.depths(stack.values((wholes + tops / bottoms) * units))
        if not (depths < -64 * NOISE * scaled.row_units).any():
            parts = map(Fraction, tops.tolist(), bottoms.tolist())
            simple = map(add, map(int, wholes.tolist()), parts)
            yield {"point": as_text(map(mul, simple, map(Fraction, units.tolist())))}


def _convergents(values: Array, largest: int) -> tuple[Array, Array]:
    """Return the last convergents of numbers in (-1, 1) whose denominators are at most `largest`."""
    earlier, last = np.eye(2, dtype=np.int64)[:, :, None].repeat(len(values), 2)  # 1/0 and 0/1
    going, rest = np.arange(len(values)), np.abs(values)
    while len(going):
        rest, terms = np.modf(1 / np.maximum(rest, 0.5 / largest))
        following = earlier[:, going] + terms.astype(np.int64) * last[:, going]
        going, rest, following = (each[..., following[1] <= largest] for each in (going, rest, following))
        earlier[:, going], last[:, going] = last[:, going], following
    return np.where(values < 0, -last[0], last[0]), last[1]
