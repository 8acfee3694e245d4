"""Linear and convex quadratic programs. Their evidence is checked in plain floating point."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from harness.arrays import Arrays
from harness.data.dataset import Dataset, Layout
from harness.data.programs.layout import hessian_of
from harness.errors import InputError
from harness.forms.quadratic import Polyhedron, Quadratic
from harness.problems.duality import findings
from harness.problems.duality.convexity import require_convex
from harness.problems.duality.examination import Examination
from harness.problems.duality.routes import LagrangianProblem
from harness.problems.duality.units import Units, natural_units
from harness.problems.protocol import Parameters
from harness.problems.session import Session
from harness.proof.evidence import Sense


def form_of(data: Dataset) -> Quadratic:
    extras = data.extras
    region = Polyhedron(data.matrix, extras["lower"], extras["upper"])
    return Quadratic(region, extras["cost"], hessian_of(data), float(extras["constant"][0]))


class QuadraticProgram(LagrangianProblem[Parameters]):
    """A convex quadratic program: min x'Qx / 2 + c'x + a constant, with limits on Ax and on x."""

    name = "qp"
    sense = Sense.MINIMIZE
    layout = Layout.PROGRAM
    default_solvers: ClassVar[tuple[str, ...]] = ("clarabel", "osqp")

    @classmethod
    def prepare(cls, data: Dataset, parameters: Parameters) -> Dataset:
        """Add the natural units, which every solve shares."""
        if data.layout is not Layout.PROGRAM:
            raise InputError(
                f"{cls.name} needs a program, and {data.name} is a {data.layout}; give an MPS or QPS file, "
                f"`program:` or the generator random_{cls.name}",
                "data",
            )
        units = natural_units(form_of(data))
        return replace(data, extras={**data.extras, "units": np.append(units.constraints, units.objective)})

    def validate(self) -> None:
        if (hessian := hessian_of(self.data)) is not None:
            require_convex(hessian, self.data.column_names)

    def run(self, session: Session) -> None:
        stored = self.data.extras["units"]
        units = Units(stored[:-1], stored[self.data.rows : -1], float(stored[-1]))
        with session.timed():
            scaled = units.scaled(form_of(self.data))
        Examination(session, scaled, units).run()
        with session.aside():
            findings.record(session, self.data, form_of(self.data).region)

    def describe(self, witness: Arrays) -> dict[str, Any]:
        return findings.describe(self.data, form_of(self.data).region, witness)


class LinearProgram(QuadraticProgram):
    """A linear program: min c'x, with limits on Ax and on x."""

    name = "lp"
    default_solvers = ("highs", "clarabel")

    def validate(self) -> None:
        if hessian_of(self.data) is not None:
            raise InputError(f"{self.data.name} has a quadratic objective; use the problem `qp`", "problem")
