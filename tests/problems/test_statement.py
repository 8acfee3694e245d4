"""The walk of a proof tree, on a problem whose every step can be followed by hand."""

import numpy as np
import pytest

from harness.arithmetic.arb import ArbBall
from harness.arithmetic.ball import UnprovedError
from harness.data.dataset import Dataset
from harness.problems.statement import Case, Division, Statement, value_of
from harness.proof.floating import FloatBall
from harness.proof.tree import Kind, Method, Part, Sense, Step


class Entries(Statement):
    """Choose an entry in each row, for the best sum. The leaf gives every row the best entry of all."""

    name, relaxations = "entries", ("weak", "strong")

    @classmethod
    def sense_of(cls, data):
        return Sense(int(data.extras["sense"]))

    def evaluate(self, kind, relaxation, witness):
        table = self.table()
        return (table.max() if self.sense > 0 else table.min()) * self.data.rows

    def rules(self):
        return {(Kind.BOUND, "rows"): self.rows, (Kind.EXHAUSTIVE, "columns"): self.columns}

    def on(self, matrix):
        return Entries(Dataset(matrix, extras=self.data.extras), None, self.ball)

    def rows(self, relaxation, witness):
        cases = {
            str(index): Case(self.on(row[None]), relaxation) for index, row in enumerate(self.data.matrix)
        }
        return Division(Method.SUM, cases)

    def columns(self, relaxation, witness):
        """Fix the first row's choice."""
        first, rest = self.data.matrix[0], self.data.matrix[1:]
        fixed = (np.vstack([np.full(len(first), entry), rest]) for entry in first)
        return Division(Method.SPLIT, {str(index): Case(self.on(one)) for index, one in enumerate(fixed)})


LEAF = Step(Kind.BOUND, "weak")
SUM = Step(Kind.BOUND, "weak", {}, "rows", Method.SUM, {"0": LEAF, "1": LEAF})


def split(first, second):
    return Step(Kind.EXHAUSTIVE, "", {}, "columns", Method.SPLIT, {"0": first, "1": second})


@pytest.fixture(params=[(ball, sense) for ball in (FloatBall, ArbBall) for sense in Sense], ids=str)
def proved(request):
    """Return a tree's bound on [[1, 2], [30, 40]], whose optimum is 42; negated for a minimisation."""
    ball, sense = request.param
    data = Dataset(sense * np.array([[1.0, 2], [30, 40]]), extras={"sense": np.array(sense)})
    return lambda step, *part: float((value_of(step, Entries(data, None, ball), *part) * int(sense)).upper)


def test_a_sum_adds_its_pieces_and_a_split_takes_its_weakest_case(proved):
    bounds = [proved(step) for step in (LEAF, SUM, split(SUM, SUM), split(LEAF, SUM))]
    assert bounds == pytest.approx([80, 42, 42, 80])


@pytest.mark.parametrize(
    "step",
    [
        Step(Kind.BOUND, "weak", {}, "rows", Method.SUM, {"0": LEAF}),
        Step(Kind.BOUND, "weak", {}, "rows", Method.SUM, {"0": LEAF, "1": LEAF, "2": LEAF}),
        Step(Kind.BOUND, "weak", {}, "rows", Method.SPLIT, SUM.children),
        Step(Kind.BOUND, "strong", {}, "rows", Method.SUM, SUM.children),
        Step(Kind.BOUND, "weak", {}, "rows", Method.SUM, {"0": LEAF, "1": Step(Kind.EXHAUSTIVE, "weak")}),
        Step(Kind.BOUND, "weak", {}, "columns", Method.SPLIT, SUM.children),
        Step(Kind.BOUND, "weak", children=SUM.children),
        Step(Kind.BOUND, "weak", {"level": np.array(np.nan)}),
        split(SUM, Step(Kind.POINT, "weak")),
        split(SUM, Step(Kind.BOUND, "unheard of")),
        split(SUM, Step(Kind.EXHAUSTIVE, "", method=Method.ESTIMATE, estimate=(0.0, 0.0))),
    ],
)
def test_a_tree_that_does_not_fit_its_statement_proves_nothing(proved, step):
    with pytest.raises(UnprovedError):
        proved(step)


def test_a_problem_with_one_question_has_no_components(proved):
    with pytest.raises(UnprovedError, match="no component 1"):
        proved(LEAF, Part(1))
