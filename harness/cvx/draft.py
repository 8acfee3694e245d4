"""The conic program while it is being written, and the proof that it is equivalent to the model.

A convex atom is replaced by variables that its constraints keep at or above its value, and that can equal it;
a concave atom likewise from below. Those variables have the curvature 1 or -1. An affine function of them is
then never below the expression that it stands for if no coefficient goes against its variable's curvature.
That is the rule of disciplined convex programming, checked here on the exact coefficients, entry by entry.
"""

import math
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.cvx.affine import ONE, Affine, Shape
from harness.cvx.numbers import Numbers
from harness.errors import InputError


class NotConvexError(InputError):
    """The rules of disciplined convex programming do not show a model to be convex."""

    @classmethod
    def because(cls, reason: str) -> "NotConvexError":
        return cls(f"{reason}, so the problem is not DCP; see cvxpy.org/tutorial/dcp for the rules")


class Curvature(IntEnum):
    CONCAVE = -1
    AFFINE = 0
    CONVEX = 1


class ConeKind(Enum):
    ZERO = auto()
    NONNEGATIVE = auto()
    SECOND_ORDER = auto()
    SEMIDEFINITE = auto()
    EXPONENTIAL = auto()
    POWER = auto()


@dataclass(frozen=True, eq=False)
class ConeBlock:
    """Each row of `entries` lies in a cone. The entries of all blocks are numbered, here from `first`.

    Row i is needed only if the variable owners[i] is used, or with `if_unused` only if it is not.
    """

    cone: ConeKind
    entries: Affine
    first: int
    owners: Array | None = None
    if_unused: bool = False
    exponents: Numbers | None = None

    def multiplier(self, shape: Shape | None = None) -> Affine:
        """Return the entries' duals, where variable j + 1 stands for the dual of entry j."""
        return Affine.variables(self.first + 1, self.entries.shape if shape is None else shape)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The variable owners[i] is at least z'Pz for row i of `vectors`. P is `matrix`, or else the identity."""

    owners: Array
    vectors: Affine
    matrix: Affine | None
    place: str


class Draft:
    """`steps` are in the order of evaluation, so an atom's come before those of the atoms that use it."""

    def __init__(self) -> None:
        self.steps: list[ConeBlock | Quadratic] = []
        self.notes: dict[str, None] = {}
        self.place = ""
        self.columns, self.entries = 1, 0
        self._curvatures, self._signs = np.zeros(64, np.int8), np.zeros(64, np.int8)
        self._signs[ONE] = 1

    def variables(self, shape: Shape, curvature: Curvature = Curvature.AFFINE, sign: ArrayLike = 0) -> Affine:
        """Add variables. `sign` is that of the values that they stand for, or 0; it is no constraint."""
        first, self.columns = self.columns, self.columns + math.prod(shape)
        if self.columns > len(self._signs):
            self._curvatures, self._signs = (
                np.pad(x, (0, self.columns)) for x in (self._curvatures, self._signs)
            )
        self._curvatures[first : self.columns] = curvature
        self._signs[first : self.columns].reshape(shape)[...] = sign
        return Affine.variables(first, shape)

    def above(self, shape: Shape, sign: ArrayLike = 1) -> Affine:
        """Add the variables of a convex atom."""
        return self.variables(shape, Curvature.CONVEX, sign)

    def below(self, shape: Shape, sign: ArrayLike = 0) -> Affine:
        """Add the variables of a concave atom."""
        return self.variables(shape, Curvature.CONCAVE, sign)

    def make_integer(self, entries: Affine, name: str, kind: str) -> None:
        raise NotConvexError(f"the variable `{name}` is {kind}, so the problem is not convex")

    def product(self, left: Affine, right: Affine) -> Affine:
        """Multiply entry by entry."""
        _require_constant_factor(left, right)
        return left * right

    def matrix_product(self, left: Affine, right: Affine) -> Affine:
        """Multiply matrices, or stacks of the same size."""
        _require_constant_factor(left, right)
        return left @ right

    def note(self, remark: str) -> None:
        self.notes[remark] = None

    def constrain(
        self,
        cone: ConeKind,
        entries: Affine,
        owner: Affine | None = None,
        *,
        if_unused: bool = False,
        exponents: Numbers | None = None,
    ) -> ConeBlock:
        """Put the last axis in a cone, or each entry in a linear one. `owner` broadcasts to the cones."""
        is_linear = cone in (ConeKind.ZERO, ConeKind.NONNEGATIVE)
        front, length = (entries.shape, 1) if is_linear else (entries.shape[:-1], entries.shape[-1])
        owners = (
            None if owner is None else (owner.col.reshape(owner.shape) + np.zeros(front, np.intp)).ravel()
        )
        block = ConeBlock(
            cone, entries.reshape(math.prod(front), length), self.entries, owners, if_unused, exponents
        )
        self.steps.append(block)
        self.entries += entries.size
        return block

    def nonnegative(
        self, entries: Affine, owner: Affine | None = None, *, if_unused: bool = False
    ) -> ConeBlock:
        return self.constrain(ConeKind.NONNEGATIVE, entries, owner, if_unused=if_unused)

    def semidefinite(
        self, matrices: Affine, owner: Affine | None = None, *, if_unused: bool = False
    ) -> ConeBlock:
        """The matrices must be symmetric."""
        order = matrices.shape[-1]
        if order <= 1:
            return self.nonnegative(matrices.diagonal().sum(), owner, if_unused=if_unused)
        triangles = matrices[(..., *np.tril_indices(order))]
        return self.constrain(ConeKind.SEMIDEFINITE, triangles, owner, if_unused=if_unused)

    def rotated(
        self, first: Affine, second: Affine, vectors: Affine, owner: Affine | None = None
    ) -> ConeBlock:
        """Require |vector|^2 <= first second, with both factors nonnegative."""
        entries = Affine.beside(Affine.tuples(first + second, first - second) * 0.5, vectors)
        return self.constrain(ConeKind.SECOND_ORDER, entries, owner)

    def quadratic(self, vectors: Affine, matrix: Affine | None = None) -> Affine:
        """Return z'Pz along the last axis. Whether it becomes a cost or a cone is decided by its use."""
        bound = self.above(vectors.shape[:-1])
        self.steps.append(
            Quadratic(bound.col, vectors.reshape(bound.size, vectors.shape[-1]), matrix, self.place)
        )
        return bound

    def signs(self, value: Affine) -> tuple[Array, Array]:
        """Mark the entries that stand for something nonnegative, and those for something nonpositive."""
        return _agreement(value, value.values.signs() * self._signs[value.col])

    def curvatures(self, value: Affine) -> tuple[Array, Array]:
        """Mark the entries that are convex, and those that are concave."""
        curved = value.where(self._curvatures[value.col] != 0)
        return _agreement(curved, curved.values.signs() * self._curvatures[curved.col])

    def is_affine(self, value: Affine) -> bool:
        return not np.count_nonzero(self._curvatures[value.col])

    def require(self, curvature: Curvature, value: Affine, what: str = "its argument") -> Affine:
        if not self.is_affine(value):
            convex, concave = self.curvatures(value)
            if not {1: convex, 0: convex & concave, -1: concave}[curvature].all():
                raise NotConvexError.because(
                    f"{what} must be {curvature.name.lower()}, and is not shown to be"
                )
        return value

    def require_magnitude(self, value: Affine) -> Affine:
        """Check the argument of a convex atom that grows with each entry's magnitude."""
        if not self.is_affine(value):
            (convex, concave), (nonnegative, nonpositive) = self.curvatures(value), self.signs(value)
            if not ((convex & concave) | (convex & nonnegative) | (concave & nonpositive)).all():
                raise NotConvexError.because(
                    "its argument must be affine, convex and nonnegative, or concave and nonpositive"
                )
        return value


def _require_constant_factor(left: Affine, right: Affine) -> None:
    if not (left.is_constant or right.is_constant):
        raise NotConvexError.because("neither factor is a constant that can be evaluated exactly")


def _agreement(value: Affine, signs: Array) -> tuple[Array, Array]:
    """Mark the entries whose terms all have the sign 1, and those whose terms all have the sign -1."""
    rising, falling = np.ones(value.size, bool), np.ones(value.size, bool)
    rising[value.row[signs != 1]] = False
    falling[value.row[signs != -1]] = False
    return rising.reshape(value.shape), falling.reshape(value.shape)
