import numpy as np
import pandas as pd
import pytest

from harness.errors import InputError
from tests.data.reading import adopted

POINTS = [[1.5, 2], [2.5, 1], [8.5, 9], [9.5, 7], [2, 1.5], [9, 8]]
COUNT = [1, 2, 3, 4, 5, 6]
SERIALS = [84231, 85100, 91376, 87112, 85100, 90524]


def frame(name, column, position=0):
    points = pd.DataFrame(POINTS, columns=["a", "b"])
    points.insert(position, name, column)
    return points


@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("id", SERIALS),
        ("id", [*SERIALS[:5], None]),
        ("Sample code number", SERIALS),
        ("userid", SERIALS),
        ("Subject", [1, 1, 2, 2, 3, 3]),
        ("S.No", COUNT),
        ("Patient-ID", SERIALS),
        ("SK_ID_CURR", SERIALS),
        ("InvoiceNo", SERIALS),
        ("customer_key", SERIALS),
        ("row", COUNT),
        ("...1", COUNT),
    ],
)
def test_a_column_of_identifiers_is_no_feature_unless_asked_for(saved, name, column, position):
    points = frame(name, column, position)
    for data in (adopted(points), saved(points.to_csv(index=False))):
        assert data.matrix.tolist() == POINTS
        assert f"column `{name}` taken as row names" in data.notes
    assert adopted(points, columns=[name], missing="drop").matrix[0, 0] == column[0]


@pytest.mark.parametrize(
    ("name", "column"), [("acid", SERIALS), ("row", [4, 4, 1, 2, 9, 3]), ("index", [0.5, 1, 2, 3, 1, 2])]
)
def test_a_measurement_with_a_similar_name_is_a_feature(name, column):
    assert adopted(frame(name, column)).cols == 3


def test_rs_index_is_no_feature_when_saved_again_but_a_coordinate_is(saved):
    points = frame("X", [2, 3, 5, 8, 9, 11]).set_axis(COUNT)
    assert saved(points.to_csv()).matrix.tolist() == POINTS
    assert saved(points.rename(columns={"a": "Y"}).to_csv()).column_names == ("X", "Y", "b")


@pytest.mark.parametrize("column", [COUNT, SERIALS])
def test_a_nameless_column_that_may_number_the_rows_needs_the_key(saved, column):
    contents = frame("", column).to_csv(index=False, header=False)
    with pytest.raises(InputError, match="`row_names: true`"):
        saved(contents)
    assert saved(contents, row_names=True).matrix.tolist() == POINTS
    assert saved(contents, row_names=False).matrix[:, 0].tolist() == column


def test_a_named_measurement_that_counts_the_rows_is_used_and_pointed_out():
    assert "column `day` counts the rows, and is used as data" in adopted(frame("day", COUNT, 1)).notes


SHUFFLED = np.random.default_rng(0).permutation(12)


@pytest.mark.parametrize(
    ("name", "column", "position", "is_doubtful"),
    [
        ("ZIP Code", SHUFFLED // 2 + 10001, 1, True),
        ("SEQN", SHUFFLED**3, 0, True),
        ("n", SHUFFLED + 1, 1, True),
        ("n", np.arange(12) ** 2, 1, True),
        ("income", SHUFFLED**3, 1, False),
        ("age", SHUFFLED // 2, 0, False),
        ("acid", SHUFFLED / 8, 0, False),
    ],
)
def test_whole_numbers_that_may_be_identifiers_are_used_and_pointed_out(name, column, position, is_doubtful):
    points = pd.DataFrame({"a": SHUFFLED + 0.5})
    points.insert(position, name, column)
    data = adopted(points)
    assert data.cols == 2
    assert (f"column `{name}` used as data, though possibly identifiers" in data.notes) == is_doubtful
