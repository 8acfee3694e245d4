"""A convex model as its user wrote it. The data is its conic program, in exact or enclosed numbers."""

from typing import Any

from harness.arithmetic.ball import Ball
from harness.data.dataset import Dataset, Layout
from harness.forms import storage
from harness.forms.cones import VectorProgram
from harness.problems.conic.statement import ConicStatement
from harness.proof.tree import Sense


class ModelStatement(ConicStatement[Any]):
    name = "model"
    sense = Sense.MINIMIZE
    relaxations = ("dual",)
    layout = Layout.PROGRAM

    @classmethod
    def sense_of(cls, data: Dataset) -> Sense:
        return Sense.MAXIMIZE if storage.is_maximized(data) else Sense.MINIMIZE

    def program(self, relaxation: str, ball: type[Ball]) -> VectorProgram:
        return storage.program_of(self.data, ball)
