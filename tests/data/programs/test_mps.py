import gzip
from fractions import Fraction

import numpy as np
import pytest

from harness.data.programs import read_mps
from harness.errors import InputError
from tests.data.programs.exact import fractions_of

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
        (TEXT.replace("QUADOBJ", "QSECTION cost"), "demo.qps"),
        (TEXT.replace("\n ", "\n").replace("ROWS", "* a remark\n  rows"), "demo.qps"),
        (TEXT.replace(" rhs", "").replace(" range", "").replace(" bound", ""), "demo.qps"),
        (
            TEXT.replace("supply 3", "supply 0.3D+1 $ tonnes a day").replace("G demand", "G demand $d"),
            "demo.qps",
        ),
        (gzip.compress(TEXT.encode(), mtime=0), "demo.mps.gz"),
    ],
    ids=["plain", "windows", "utf-16", "qmatrix", "qsection", "indented", "no-set-names", "dollar", "gzip"],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, contents, name):
    data = read(tmp_path, contents, name)
    assert (data.row_names, data.column_names) == (("demand", "supply"), ("x", "y"))
    assert data.stored().tolist() == [[1, 1], [0, 3]]
    assert fractions_of(data).hessian == [[2, 1], [1, 4]]
    assert (data.extras["cost"].tolist(), data.extras["constant"][0]) == ([1, 2], 7)
    assert data.extras["lower"].tolist() == [1, 3, 0, -np.inf]
    assert data.extras["upper"].tolist() == [np.inf, 5, 4, np.inf]


@pytest.mark.parametrize("sense", ["OBJSENSE\n MAX", "OBJSENSE MAX", "OBJSENSE MAXIMIZE", "*SENSE:Maximize"])
def test_a_maximisation_is_kept_unless_negated(tmp_path, sense):
    text = TEXT.replace("ROWS", f"{sense}\nROWS")
    data = read(tmp_path, text)
    assert data.extras["maximize"].all() and fractions_of(data).cost == [1, 2]
    data = read(tmp_path, text, negate=True)
    assert (data.extras["cost"].tolist(), data.extras["constant"][0]) == ([-1, -2], -7)
    assert fractions_of(data).hessian[0][0] == -2 and not data.extras["maximize"].any()


def test_the_sense_may_come_before_the_name(tmp_path):
    assert read(tmp_path, "OBJSENSE\n MAX\n" + TEXT).extras["maximize"].all()


@pytest.mark.parametrize(
    "remark", ["**SENSE:Maximize", "* sense: maximum flow, negated", "$ *SENSE:Maximize"]
)
def test_no_other_comment_changes_the_sense(tmp_path, remark):
    assert not read(tmp_path, TEXT.replace("ROWS", f"{remark}\nROWS")).extras["maximize"].any()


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
        ("supply 3", "supply 3,5", "line 9: `3,5` is not a number"),
        ("supply 3", "supply nan", "line 9: `nan` is not a number"),
        ("supply 3", "supply 1e-400", "line 9: .* range"),
        ("y supply 3", "y demand 3", "line 9: .* duplicate"),
        ("y supply 3", "y Supply 3", "line 9: the row `Supply` is not in ROWS"),
        ("2 demand 1", "2 demand", "line 8: .* each with its value"),
        (" L supply", " L supply\n E supply", "line 6: .* already"),
        (" L supply", " X supply", "line 5: .* N, L, G or E"),
        ("rhs supply 5", "rhs supply", "line 12: .* value that is missing"),
        ("rhs supply 5", "other supply 5", "line 12: RHS has a second set"),
        ("rhs supply 5", "rhs demand 5", "line 12: .* duplicate"),
        ("rhs supply 5", "rhs supply -1e30", "line 12: .* infinite"),
        ("range supply", "range cost", "line 14: .* no range"),
        ("bound x 4", "bound x -4", "line 16: .* negative upper bound"),
        ("bound x 4", "bound x", "line 16: .* value that is missing"),
        ("UP bound x 4", "SC bound x 4", "line 16: .* semi-continuous"),
        ("UP bound x 4", "UP bound z 4", "line 16: the variable `z` is not in COLUMNS"),
        ("FR bound y", "FR second y", "line 17: BOUNDS has a second set"),
        ("FR bound y", "UP bound x 5", "line 17: .* duplicate upper bound"),
        (" x y 1", " x y 1\n y x 1", "line 21: .* one triangle"),
        (" y y 4", " Y Y 4", "line 21: the variable `Y` is not in COLUMNS"),
        ("QUADOBJ", "QMATRIX", "line 20: QMATRIX is not symmetric"),
        ("ENDATA\n", "", "not a complete MPS file"),
        ("ENDATA\n", "ENDATA\n y y 1", "line 23: .* after ENDATA"),
        ("RANGES", "RHS", "line 13: .* second RHS"),
        ("RANGES", "RANGE", "line 13: "),
        ("QUADOBJ", "QCMATRIX demand", "line 18: it has quadratic constraints"),
        ("QUADOBJ", "QSECTION demand", "line 18: it has quadratic constraints"),
        ("ROWS", "OBJSENSE\nROWS", "line 2: .* MAX or MIN"),
        ("ROWS", "OBJNAME\nROWS", "line 2: OBJNAME takes one word"),
        (" y supply 3", " *y supply 3", "line 9: .* comment or a name"),
        ("rhs supply 5", "rhs supply 1e30", "line 12: .* no range"),
        ("rhs supply 5", "supply 5", "line 12: RHS has a second set"),
        ("FR bound y", "FR y", "line 17: BOUNDS has a second set"),
        ("FR bound y", "FR bound y z", "line 17: `z` is not a number"),
        ("ROWS", "OBJNAME demand\nROWS", "line 2: .* type N"),
        ("ROWS", "OBJSENSE\n most\nROWS", "line 3: .* MAX or MIN"),
    ],
)
def test_what_would_be_dropped_or_guessed_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, TEXT.replace(old, new), relax=True)


@pytest.mark.parametrize("name", ["name", "NAME", "rhs", "ROWS", "ENDATA", "$x", "1", "marker"])
def test_any_word_may_name_a_variable_or_a_row(tmp_path, name):
    plain = fractions_of(read(tmp_path, TEXT))
    for old in (" y", " supply"):
        assert fractions_of(read(tmp_path, TEXT.replace(old, f" {name}"))) == plain


def test_the_fixed_format_has_names_with_spaces(tmp_path):
    lines = [
        "NAME          TWO WORDS",
        "ROWS",
        " N  COST",
        " G  ROW 1",
        "COLUMNS",
        "    X 1       COST                .1   ROW 1            1e-13",
        "RHS",
        "              ROW 1               3.",
        "BOUNDS",
        " UP SET 1     X 1                 4.",
        "ENDATA",
    ]
    data = read(tmp_path, "\n".join(lines))
    exact = fractions_of(data)
    assert (data.row_names, data.column_names) == (("ROW 1",), ("X 1",))
    assert (exact.cost, exact.matrix) == ([Fraction(1, 10)], [[Fraction(1, 10**13)]])
    assert (exact.lower, exact.upper) == ([3, 0], [None, 4])


@pytest.mark.parametrize(
    ("kind", "width", "limits"),
    [("G", "-0.2", (1, 3)), ("L", "-0.2", (-1, 1)), ("E", "0.2", (1, 3)), ("E", "-0.2", (-1, 1))],
)
def test_a_range_is_added_exactly(tmp_path, kind, width, limits):
    text = TEXT.replace("L supply", f"{kind} supply").replace("supply 5", "supply 0.1")
    exact = fractions_of(read(tmp_path, text.replace("supply 2", f"supply {width}")))
    assert (10 * exact.lower[1], 10 * exact.upper[1]) == limits


@pytest.mark.parametrize(
    ("lines", "limits"),
    [
        ("LO bound y -2", (-2, None)),
        ("FX bound y 3", (3, 3)),
        ("MI bound y\n UP bound y -2", (None, -2)),
        ("BV bound y\n UP bound y 1.0", (0, 1)),
        ("UP bound y 99999999999999999999", (0, 10**20 - 1)),
        ("PL bound y", (0, None)),
        ("BV bound y", (0, 1)),
        ("LI bound y 2\n UI bound y 5", (2, 5)),
        ("LO bound y -1e30\n UP bound y Infinity", (None, None)),
    ],
)
def test_every_type_of_bound_is_read(tmp_path, lines, limits):
    exact = fractions_of(read(tmp_path, TEXT.replace("FR bound y", lines), relax=True))
    assert (exact.lower[-1], exact.upper[-1]) == limits


def test_objname_chooses_among_the_rows_of_type_n(tmp_path):
    text = TEXT.replace(" N cost", " N first\n N cost").replace("y supply 3", "y supply 3 first 9")
    assert fractions_of(read(tmp_path, text)).cost == [0, 9]
    assert fractions_of(read(tmp_path, text.replace("ROWS", "OBJNAME\n cost\nROWS"))).cost == [1, 2]


def test_a_damaged_file_is_read_or_refused(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    words = INTEGER.replace("\n", " \n ").split(" ")
    others = [
        *words,
        "",
        "$",
        "*",
        "-",
        "1e20",
        "-inf",
        "1e-999",
        "OBJSENSE",
        "OBJNAME",
        "QSECTION",
        "BV",
        "E",
    ]
    for _ in range(500):
        changed = np.array(words, dtype=object)
        changed[rng.integers(len(words), size=2)] = rng.choice(others, 2).tolist()
        try:
            outcomes.add(read(tmp_path, " ".join(changed), relax=True).layout)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"program", "refused"}


def test_public_files_are_read_as_highs_reads_them(public_data):
    import highspy

    for path in sorted(public_data.glob("lp/*")):
        highs, data = highspy.Highs(), read_mps(path)
        highs.setOptionValue("output_flag", False)
        highs.readModel(str(path))
        theirs, columns = highs.getLp(), data.matrix.tocsc()
        assert (theirs.offset_, list(theirs.col_cost_)) == (
            data.extras["constant"],
            list(data.extras["cost"]),
        )
        assert theirs.row_lower_ + theirs.col_lower_ == pytest.approx(data.extras["lower"], rel=1e-15)
        assert theirs.row_upper_ + theirs.col_upper_ == pytest.approx(data.extras["upper"], rel=1e-15)
        stored = theirs.a_matrix_
        assert not (
            type(columns)((stored.value_, stored.index_, stored.start_), columns.shape) != columns
        ).nnz
