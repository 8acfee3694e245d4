"""What the four problems share: a primal and a dual program, solved apart, for the one relaxation `dual`."""

import numpy as np

from harness.arrays import Array
from harness.forms.quadratic import Quadratic
from harness.forms.solution import Claim, Solution
from harness.problems.protocol import P, Problem
from harness.proof.evidence import Role, Route

PRIMAL = Route("primal", Role.RELAXATION, relaxation="dual")
DUAL = Route("dual", Role.RELAXATION, relaxation="dual")
INFEASIBLE = (Claim.INFEASIBLE, Claim.INFEASIBLE_INACCURATE)
UNBOUNDED = (Claim.UNBOUNDED, Claim.UNBOUNDED_INACCURATE)
OPPOSITES = dict(zip(INFEASIBLE + UNBOUNDED, UNBOUNDED + INFEASIBLE, strict=True))


class LagrangianProblem(Problem[P]):
    relaxations = default_relaxations = ("dual",)

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [PRIMAL, DUAL]


def point_of(solution: Solution, form: Quadratic) -> Array | None:
    """Return the solver's point if it is finite and of the right length."""
    return _usable(solution.point, form.region.cols)


def multipliers_of(solution: Solution, form: Quadratic) -> Array | None:
    """Return the solver's multipliers, likewise."""
    return _usable(next(iter(solution.multipliers), None), len(form.region.lower))


def claim_of(solution: Solution, route: Route) -> Claim:
    """Return the claim in the primal's terms: an unbounded dual means an infeasible primal."""
    return OPPOSITES.get(solution.claim, solution.claim) if route == DUAL else solution.claim


def refutation(claim: Claim) -> str:
    """Say why the claim is false of a problem that always has an optimum."""
    return "both programs have an optimum" if claim in (Claim.INFEASIBLE, Claim.UNBOUNDED) else ""


def _usable(values: Array | None, length: int) -> Array | None:
    if values is None or np.shape(values) != (length,) or not np.isfinite(values).all():
        return None
    return np.asarray(values, dtype=float)
