"""Solving a convex model, and its answer in the user's own variables."""

import math
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.forms import storage
from harness.forms.approximate import usable
from harness.forms.cones import Limits, PositiveSemidefinite, VectorProgram
from harness.forms.region import without_objective
from harness.problems.conic import LATE_IMPORTS
from harness.problems.conic.certification import certify
from harness.problems.conic.findings import NEGLIGIBLE, Named, record
from harness.problems.conic.inquiry import Inquiry, approximate
from harness.problems.labelled import Labelled
from harness.problems.model.statement import ModelStatement
from harness.problems.multipliers import multiplier_table
from harness.problems.protocol import Parameters, Problem
from harness.problems.session import Session
from harness.proof.conic import RAY
from harness.proof.evidence import Role, Route

LARGE_BLOCK = 320  # entries of a triangle: from order 25, SCS is the quicker
SMALL_BLOCK = 36  # below order 8, Clarabel is as quick as `native`
QUICK_SECONDS, FIRST_ORDER_SECONDS = 0.1, 1e-5  # the latter is SCS's usual time over the root of `blocks`
MANY_ENTRIES, LONG_ROW = 50_000, 50  # so it is on a quadratic program with so many nonzeros, in such rows


class ConvexModel(ModelStatement, Problem[Parameters]):
    """A convex cvxpy.Problem, given to harness.check."""

    default_relaxations = ("dual",)
    imports = LATE_IMPORTS
    default_solvers = ("clarabel", "scs")

    @classmethod
    def prepare(cls, data: Dataset, parameters: Parameters) -> Dataset:
        if "maximized" not in data.extras:
            raise InputError("`model` takes a cvxpy.Problem, as in `harness.check(problem)`", "data")
        return data

    def preferred_solvers(self) -> tuple[str, ...]:
        """An interior-point method factorises at every step: a dense block for each semidefinite cone."""
        program = self.prover("dual").rounded()
        cones = [term.cone for term in program.terms]
        blocks = sum((cone.sizes**3.0).sum() for cone in cones if isinstance(cone, PositiveSemidefinite))
        is_quadratic = program.hessian is not None and all(isinstance(cone, Limits) for cone in cones)
        is_dense = self.data.matrix.size > max(MANY_ENTRIES, LONG_ROW * self.data.rows)
        others = (
            ("scs", "clarabel")
            if blocks > LARGE_BLOCK**3 or (is_quadratic and is_dense)
            else self.default_solvers
        )
        if blocks < SMALL_BLOCK**3:
            return others
        from harness.solvers.interior import expected_seconds

        # `native` factorises in the equations or in the variables, whichever are fewer.
        seconds = expected_seconds(program)
        if seconds < max(QUICK_SECONDS, FIRST_ORDER_SECONDS * blocks**0.5):
            return ("native", *others)
        return others if math.isinf(seconds) else (others[0], "native", others[1])

    def routes(self, relaxations: tuple[str, ...]) -> list[Route]:
        return [Route("primal", Role.RELAXATION, relaxation="dual")]

    def run(self, session: Session) -> None:
        with session.timed():
            inquiry = Inquiry(session, self.prover("dual"))
        certify(inquiry, inquiry.solve())
        record(inquiry, self._named_multipliers, self._named_direction)

    def _named_multipliers(self, point: Array | None, multipliers: Array, kept: Array) -> Named:
        """A constraint with several entries is given by the largest, in magnitude."""
        program = self.prover("dual").rounded()
        if point is None:
            program, point = without_objective(program), np.zeros(program.domain.size)
        named = {}
        for number, own in storage.multipliers_of(self.data, program, point, [multipliers], kept).items():
            if own.size == 1 and np.isrealobj(own):
                named[f"constraints[{number}]"] = own.item()
            elif own.size:
                named[f"constraints[{number}] (the largest entry)"] = np.abs(own).max()
        return named

    def _named_direction(self, ray: Array) -> Named:
        start = storage.variables_of(self.data, 0 * ray)
        named: dict[str, float] = {}
        for key, end in storage.variables_of(self.data, ray).items():
            for index, entry in np.ndenumerate(end - start[key]):
                name = f"{key}{list(index) if index else ''}"
                named |= {name: entry.real, f"imag({name})": entry.imag}
        return named

    def describe(self, witness: Arrays) -> dict[str, Any]:
        program, point = self.prover("dual").rounded(), approximate(witness["point"])
        if "is_farkas" in witness:
            weights = self._multipliers(without_objective(program), np.zeros(program.domain.size), point)
            values = weights.by_column[0]
            kept = np.flatnonzero(abs(values) > NEGLIGIBLE * abs(values).max(initial=0.0))
            return {"conflict": Labelled.table({"weight": values}, weights.rows).take(kept)}
        found: dict[str, Any] = dict(storage.variables_of(self.data, point))
        if RAY + "point" in witness:
            moved = storage.variables_of(self.data, point + approximate(witness[RAY + "point"]))
            return {f"ray_{key}": moved[key] - found[key] for key in moved} | found
        multipliers = usable(witness.get("multipliers"), self.data.rows)
        if multipliers is None or "multipliers" in found:
            return found
        return found | {"multipliers": self._multipliers(program, point, multipliers)}

    def _multipliers(self, program: VectorProgram, point: Array, multipliers: Array) -> Labelled:
        return multiplier_table(storage.multipliers_of(self.data, program, point, [multipliers]))
