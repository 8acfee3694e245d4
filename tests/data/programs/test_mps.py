import gzip

import numpy as np
import pytest

from harness.data.programs import read_mps
from harness.data.programs.layout import hessian_of
from harness.errors import InputError

TEXT = """NAME demo
ROWS
 N cost
 G demand
 L supply
COLUMNS
 x cost 1 demand 1
 y cost 2 demand 1
 y supply 3
RHS
 rhs cost -7 demand 1
 rhs supply 5
RANGES
 range supply 2
BOUNDS
 UP bound x 4
 FR bound y
QUADOBJ
 x x 2
 x y 1
 y y 4
ENDATA
"""
INTEGER = TEXT.replace(" y cost", " m 'MARKER' 'INTORG'\n y cost").replace("RHS", " m 'MARKER' 'INTEND'\nRHS")


def read(tmp_path, contents, name="demo.qps", **keys):
    (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return read_mps(tmp_path / name, **keys)


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        (TEXT, "demo.qps"),
        (TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"), "DEMO.MPS"),
        (TEXT.replace(" ", "\t").encode("utf-16"), "demo"),
        (TEXT.replace("QUADOBJ", "QMATRIX\n y x 1"), "demo.qps"),
        (gzip.compress(TEXT.encode(), mtime=0), "demo.mps.gz"),
    ],
    ids=["plain", "windows", "utf-16", "qmatrix", "gzip"],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, contents, name):
    data = read(tmp_path, contents, name)
    assert (data.row_names, data.column_names) == (("demand", "supply"), ("x", "y"))
    assert data.stored().tolist() == [[1, 1], [0, 3]]
    assert hessian_of(data).toarray().tolist() == [[2, 1], [1, 4]]
    assert (data.extras["cost"].tolist(), data.extras["constant"][0]) == ([1, 2], 7)
    assert data.extras["lower"].tolist() == [1, 3, 0, -np.inf]
    assert data.extras["upper"].tolist() == [np.inf, 5, 4, np.inf]


@pytest.mark.parametrize("sense", ["OBJSENSE\n MAX", "OBJSENSE MAX", "OBJSENSE MAXIMIZE", "*SENSE:Maximize"])
def test_a_maximisation_is_refused_unless_negated(tmp_path, sense):
    text = TEXT.replace("ROWS", f"{sense}\nROWS")
    with pytest.raises(InputError, match="negate: true"):
        read(tmp_path, text)
    data = read(tmp_path, text, negate=True)
    assert (data.extras["cost"].tolist(), data.extras["constant"][0]) == ([-1, -2], -7)
    assert hessian_of(data)[0, 0] == -2


def test_negate_is_refused_on_a_minimisation(tmp_path):
    with pytest.raises(InputError, match="minimises already"):
        read(tmp_path, TEXT, negate=True)


def test_integers_are_refused_unless_relaxed(tmp_path):
    with pytest.raises(InputError, match="1 integer variable, such as y"):
        read(tmp_path, INTEGER)
    assert "1 integer variable taken as continuous" in read(tmp_path, INTEGER, relax=True).notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("supply 3", "supply 3,5", "3,5"),
        ("supply 3", "supply 1e-13", "rescale"),
        ("y supply 3", "y demand 3", "duplicate"),
        ("bound x 4", "bound x -4", "negative upper bound"),
        ("UP bound x 4", "SC bound x 4", "semi-continuous"),
        ("UP bound x 4", "UP bound z 4", "z has a bound"),
        (" x y 1", " x y 1\n y x 1", "one triangle"),
        ("ENDATA\n", "", "not a complete MPS file"),
        ("QUADOBJ", "QCMATRIX demand", "Quadratic rows"),
    ],
)
def test_what_would_be_dropped_or_guessed_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, TEXT.replace(old, new), relax=True)
