"""The statement of a problem whose relaxations are conic programs in a vector."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import ClassVar

from harness.arithmetic.ball import Ball
from harness.arithmetic.exact import ExactBall
from harness.arrays import Arrays
from harness.forms.cones import VectorProgram
from harness.problems.statement import P, Rule, Statement
from harness.proof import conic
from harness.proof.tree import Kind


class ConicStatement(Statement[P]):
    """Write `program`, which maximises the objective times `sense`.

    Where the program is the problem itself, its feasible points and rays are the problem's own.
    """

    feasible: ClassVar[Kind] = Kind.POINT
    unbounded: ClassVar[Kind] = Kind.UNBOUNDED

    def program(self, relaxation: str, ball: type[Ball]) -> VectorProgram:
        raise NotImplementedError

    @cached_property
    def _provers(self) -> dict[str, conic.Prover]:
        return {}

    def prover(self, relaxation: str) -> conic.Prover:
        if relaxation not in self._provers:
            programs = (cache(partial(self.program, relaxation, ball)) for ball in (self.ball, ExactBall))
            self._provers[relaxation] = conic.Prover(*programs)
        return self._provers[relaxation]

    def rules(self) -> Mapping[tuple[Kind, str], Rule]:
        kinds = self.feasible, Kind.BOUND, Kind.INFEASIBLE, self.unbounded
        return {(kind, rule): partial(self._value, kind, rule) for kind in kinds for rule in conic.Rule}

    def _value(self, kind: Kind, rule: str, relaxation: str, witness: Arrays) -> Ball:
        value = self.prover(relaxation).evaluate(kind, rule, witness)
        return value if self.sense > 0 else -value
