"""A CVXPY model: compiled for one solver, solved with no state from earlier solves, and read back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from harness.forms.solution import Claim, Solution
from harness.solvers.direct import SCS_INTERRUPTED
from harness.solvers.protocol import NotApplicableError
from harness.solvers.quirks import Quirks


@dataclass(frozen=True)
class Compiled:
    """What CVXPY makes of a problem for one solver."""

    data: Mapping[str, Any]
    chain: Any
    inverse: Any

    @classmethod
    def of(cls, problem: cp.Problem, quirks: Quirks) -> "Compiled":
        try:
            return cls(*problem.get_problem_data(quirks.name.upper(), solver_opts={}))
        except cp.SolverError as error:
            raise NotApplicableError(f"{quirks.name} does not take this kind of program") from error

    def solve(self, options: dict[str, Any]) -> Any:
        """Return CVXPY's record of the solve, with `status`, `opt_val`, `primal_vars` and `dual_vars`."""
        verbose = options.pop("verbose", False)
        raw = self.chain.solver.solve_via_data(dict(self.data), False, verbose, options, {})
        if isinstance(raw, dict) and raw.get("info", {}).get("status_val") == SCS_INTERRUPTED:
            raise KeyboardInterrupt
        result = self.chain.invert(raw, self.inverse)
        if result.status not in set(Claim) - {Claim.GAVE_UP}:
            raise cp.SolverError(f"the solver gave up with status `{result.status}`")
        return result


@dataclass(frozen=True)
class Model:
    """`read` turns CVXPY's record of a solve into the form's own variables and units."""

    compiled: Compiled
    read: Callable[[Any], Solution]


def iterations_of(result: Any) -> int | None:
    count = result.attr.get(cp.settings.NUM_ITERS)
    return None if count is None else int(count)
