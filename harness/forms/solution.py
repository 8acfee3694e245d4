"""What a solver hands back. None of it is trusted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from harness.arrays import Array


class Claim(StrEnum):
    """A solver's own status. Only the first three are plain claims, which can be refuted."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    OPTIMAL_INACCURATE = "optimal_inaccurate"
    INFEASIBLE_INACCURATE = "infeasible_inaccurate"
    UNBOUNDED_INACCURATE = "unbounded_inaccurate"
    INFEASIBLE_OR_UNBOUNDED = "infeasible_or_unbounded"
    LIMIT = "user_limit"
    GAVE_UP = "solver_error"

    @property
    def opposite(self) -> "Claim":
        """The same claim about the dual program: an unbounded dual means an infeasible primal."""
        return dict(zip(INFEASIBLE + UNBOUNDED, UNBOUNDED + INFEASIBLE, strict=True)).get(self, self)


SOLVED: tuple[Claim, ...] = (Claim.OPTIMAL, Claim.OPTIMAL_INACCURATE)
INFEASIBLE: tuple[Claim, ...] = (Claim.INFEASIBLE, Claim.INFEASIBLE_INACCURATE)
UNBOUNDED: tuple[Claim, ...] = (Claim.UNBOUNDED, Claim.UNBOUNDED_INACCURATE)


@dataclass(frozen=True, eq=False)
class Kernels:
    """Vectors, as rows, that the semidefinite matrices of every feasible point, or multipliers, take to zero.

    They have an entry for each line of each of those matrices.
    """

    primal: Array | None = None
    dual: Array | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """A raw point, with one multiplier per term and the solver's own objective, in the form's units.

    `value` includes the form's offset. `state` is the solver's own, for a later `start`. A program in a
    vector has one more multiplier, the last, for its domain. With a claim of infeasible the multipliers are a
    Farkas ray, and with one of unbounded `ray` is a direction, if the solver has them. `iterates`
    yields an interior-point method's own, from the last to the first.
    """

    claim: Claim
    point: Array | None = None
    multipliers: tuple[Array, ...] = ()
    value: float | None = None
    iterations: int | None = None
    state: object = None
    ray: Array | None = None
    slacks: tuple[Array, ...] = ()  # the solver's own Ax + b for each term, if it keeps one apart from x
    seconds: float | None = None  # of the solver's own call; None if that is all of `Solver.solve`
    iterates: "Callable[[], Iterator[Solution]] | None" = None
    kernels: Kernels = Kernels()
    runners_up: Array | None = None  # directions, as columns, that came nearest to a Fantope point's range
    bound: float | None = None  # what the solver expects its multipliers to prove, if it knows
    added_options: tuple[tuple[str, object], ...] = ()  # set for this attempt, beyond `Solver.options_for`

    def joined_multipliers(self, count: int | None = None) -> Array:
        """Return the multipliers, or the first `count` of them, as one vector."""
        return np.concatenate([np.zeros(0), *map(np.ravel, self.multipliers[:count])])
