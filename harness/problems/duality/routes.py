"""What the four problems share: a primal and a dual program, solved apart, for the one relaxation `dual`."""

from harness.forms.solution import Claim
from harness.problems.protocol import P, Problem
from harness.proof.evidence import Role, Route

PRIMAL = Route("primal", Role.RELAXATION, relaxation="dual")
DUAL = Route("dual", Role.RELAXATION, relaxation="dual")


class LagrangianProblem(Problem[P]):
    relaxations = default_relaxations = ("dual",)

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [PRIMAL, DUAL]


def refutation(claim: Claim) -> str:
    """Say why the claim is false of a problem that always has an optimum."""
    return "both programs have an optimum" if claim in (Claim.INFEASIBLE, Claim.UNBOUNDED) else ""
