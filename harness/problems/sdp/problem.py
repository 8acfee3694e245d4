"""Solving a semidefinite program from a file, and proving what is true of it."""

from collections import defaultdict
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays
from harness.forms.approximate import usable
from harness.forms.cones import PositiveSemidefinite
from harness.problems.conic import LATE_IMPORTS
from harness.problems.conic.certification import solve_and_certify
from harness.problems.conic.findings import Named, record
from harness.problems.conic.inquiry import Inquiry, approximate
from harness.problems.labelled import Labelled, Labels
from harness.problems.protocol import Parameters, Problem
from harness.problems.sdp.statement import SdpStatement
from harness.problems.session import Session
from harness.proof.conic import RAY
from harness.proof.evidence import Role, Route


class Sdp(SdpStatement, Problem[Parameters]):
    """Any semidefinite program, from a file in SDPA's sparse format."""

    default_relaxations = ("dual",)
    imports = LATE_IMPORTS
    default_solvers = ("native",)

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [Route("primal", Role.RELAXATION, relaxation="dual")]

    def run(self, session: Session) -> None:
        with session.timed():
            inquiry = Inquiry(session, self.prover("dual"))
        solve_and_certify(inquiry, inquiry.solve)
        record(inquiry, self._named_traces, lambda ray: {f"x_{at}": own for at, own in enumerate(ray, 1)})

    def _named_traces(self, _: Array | None, multipliers: Array, kept: Array) -> Named:
        """Return the trace of each block of Y, but each entry of a diagonal block by itself."""
        block, row, col = self._places()
        named: defaultdict[str, float] = defaultdict(float)
        for at in np.flatnonzero((row == col) & kept[: len(row)]).tolist():
            is_diagonal = self.data.extras["blocks"][block[at] - 1] < 0
            part = f", row {row[at]}" if is_diagonal else " (the trace)"
            named[f"block {block[at]}{part}"] -= multipliers[at]
        return named

    def describe(self, witness: Arrays) -> dict[str, Any]:
        point = approximate(witness["point"])
        if "is_farkas" in witness:
            return {"Y": self._dual_matrix(point)}
        if RAY + "point" in witness:
            return {"x": point, "ray": approximate(witness[RAY + "point"])}
        multipliers = usable(witness.get("multipliers"), self.data.rows)
        return {"x": point} if multipliers is None else {"x": point, "Y": self._dual_matrix(multipliers)}

    def _dual_matrix(self, multipliers: Array) -> Labelled:
        """Return the nonzero entries of Y's upper triangles."""
        block, row, col = self._places()
        values, order = -multipliers / np.where(row == col, 1.0, 2.0), np.lexsort((col, row, block))
        places = Labels((block, row, col), ("block", "row", "column"))
        return Labelled.vector(values, places, "Y").take(order[values[order] != 0])

    def _places(self) -> tuple[Array, Array, Array]:
        """Return the block, row and column of each row of the program, numbered from 1 as in the file."""
        blocks = self.data.extras["blocks"]
        diagonal, others = np.flatnonzero(blocks < 0), np.flatnonzero(blocks > 0)
        lines = np.concatenate([np.zeros(0, int), *(np.arange(-size) for size in blocks[diagonal])])
        cone = PositiveSemidefinite(blocks[others])
        col, row = (np.append(lines, each - cone.first_lines[each]) + 1 for each in cone.lines)
        return np.append(np.repeat(diagonal, -blocks[diagonal]), others[cone.owners]) + 1, row, col
