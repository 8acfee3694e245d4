"""The program that an LP's or QP's data states, in the numbers as they were written."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from flint import fmpq

from harness.arithmetic.ball import Ball
from harness.arithmetic.exact import ExactBall, objects
from harness.arithmetic.sparse import SparseBall
from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset, Layout
from harness.data.program_numbers import numbers_of
from harness.errors import InputError
from harness.forms.cones import Constraint, Limits, VectorProgram
from harness.forms.conic import ConicProgram
from harness.problems.conic.statement import ConicStatement
from harness.problems.statement import P
from harness.proof.conic import Prover
from harness.proof.tree import Sense


class QuadraticStatement(ConicStatement[P]):
    name = "qp"
    sense = Sense.MINIMIZE  # unless the data says otherwise
    layout = Layout.PROGRAM
    relaxations = ("dual",)

    @classmethod
    def sense_of(cls, data: Dataset) -> Sense:
        return Sense.MAXIMIZE if np.any(data.extras.get("maximize")) else Sense.MINIMIZE

    def validate(self) -> None:
        data = self.data
        if data.layout is not Layout.PROGRAM:
            raise InputError(
                f"{self.name} needs a program, and {data.name} is a {data.layout}; give an MPS or QPS file, "
                f"`program:` or the generator random_{self.name}",
                "data",
            )
        extras = data.extras
        if "blocks" in extras:
            raise InputError(f"{data.name} holds a semidefinite program; use the problem `sdp`", "problem")
        sizes = [len(extras[name]) for name in ("cost", "constant", "lower", "upper", "fixed")]
        places = np.array([extras["hessian_rows"], extras["hessian_cols"]])
        is_inside = places.shape[1] == len(extras["hessian"]) and ((places >= 0) & (places < data.cols)).all()
        if not is_inside or sizes != [data.cols, 1, *[data.rows + data.cols] * 3]:
            raise InputError(f"the parts of the program in {data.name} do not fit together", "data")

    def program(self, relaxation: str, ball: type[Ball]) -> VectorProgram:
        data, numbers = self.data, numbers_of(self.data, ball)
        stored: Sparse = data.matrix
        row = np.repeat(np.arange(data.rows), np.diff(stored.indptr))
        matrix = SparseBall(row, stored.indices.astype(np.intp), numbers["matrix"], stored.shape)
        has_lower, has_upper = np.isfinite(data.extras["lower"]), np.isfinite(data.extras["upper"])
        fixed = has_lower & has_upper & (data.extras["fixed"] != 0)
        lower, upper = numbers["lower"], numbers["upper"].replaced(fixed, numbers["lower"][fixed])
        rows, variables = (
            Limits(lower[own], upper[own], has_lower[own], has_upper[own], fixed[own])
            for own in (slice(data.rows), slice(data.rows, None))
        )
        cost, constant = numbers["cost"], numbers["constant"][0]
        hessian = None
        if (nonzero := ~numbers["hessian"].is_zero()).any():
            places = data.extras["hessian_rows"], data.extras["hessian_cols"]
            hessian = (
                SparseBall(*places, numbers["hessian"], (data.cols, data.cols)).where(nonzero).mirrored()
            )
        if self.sense is Sense.MINIMIZE:
            cost, constant = -cost, -constant
        elif hessian is not None:
            hessian = -hessian
        return ConicProgram(cost, variables, (Constraint.linear(matrix, rows),), constant, hessian)

    def prover(self, relaxation: str) -> Prover:
        return replace(super().prover(relaxation), is_square=lambda: self._is_square)

    @cached_property
    def _is_square(self) -> bool:
        """Return whether H is a positive multiple of F'F, for the whole numbers F that a generator left.

        Elimination cannot show that of a large singular H.
        """
        from scipy import sparse

        extras = self.data.extras
        if "factor" not in extras or (hessian := self.prover("dual").exact().hessian) is None:
            return False
        entries, row, col = extras["factor"].astype(np.int64)
        if np.abs(entries.astype(float)).sum() > 2**31:  # so that no sum of products overflows
            return False
        factor = sparse.csr_array((entries, (row, col)), shape=(row.max() + 1, self.data.cols))
        square = (factor.T @ factor).tocoo()
        places, own = _lower_triangle(hessian.row, hessian.col, self.data.cols)
        square_places, square_own = _lower_triangle(square.row, square.col, self.data.cols)
        if not np.array_equal(places, square_places):
            return False
        values = ExactBall.exact(hessian.values).entries[own]
        wholes, index = np.unique(square.data[square_own], return_inverse=True)
        multiples = objects(map(fmpq, wholes.tolist())) * (values[0] / int(wholes[index[0]]))
        return bool(values[0] > 0 and (values == multiples[index]).all())  # the first is on the diagonal


def _lower_triangle(row: Array, col: Array, order: int) -> tuple[Array, Array]:
    """Return the places of the entries on and below the diagonal, row by row, and which entries they are."""
    own = np.flatnonzero(row >= col)
    places = row[own].astype(np.int64) * order + col[own]
    ranking = np.argsort(places)
    return places[ranking], own[ranking]


class LinearStatement(QuadraticStatement[P]):
    name = "lp"

    def validate(self) -> None:
        super().validate()
        if self.data.extras["hessian"].any():
            raise InputError(f"{self.data.name} has a quadratic objective; use the problem `qp`", "problem")
