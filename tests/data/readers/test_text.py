import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from harness.data.dataset import Layout
from harness.data.readers import text
from harness.errors import InputError
from tests.data.reading import read

CLEAN = "town,höhe,rate\nNew York,1234.5,-0.25\nMalmö,7,0.5\nKöln,20.75,3\n"
VALUES = [[1234.5, -0.25], [7, 0.5], [20.75, 3]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace("New York", '"New York"').replace(",", "   "),
    "space after commas": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace("New York", '"New York"').replace(";", " "),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "excel's hint": "sep=;\n" + GERMAN,
    "title": "Survey of 2024, final\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-02\nRows,3\n\n" + CLEAN,
    "comments": '# it is 5" long\n' + CLEAN.replace("Malmö", "# checked\nMalmö"),
    "empty rows": CLEAN.replace("Malmö", "\n  \n,,\nMalmö") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("rate,", "rate"),
    "leading separators": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "header without the row names": CLEAN.removeprefix("town,").replace(",", "\t"),
    "units": CLEAN.replace("rate\n", "rate\n,m,1/s\n"),
    "dashes for units": CLEAN.replace("rate\n", "rate\n,-,-\n"),
    "groups above the header": "where,what,\n" + CLEAN,
    "totals": CLEAN + "Total,1262.25,3.25\n",
    "footnote": CLEAN + "\nSource: the census\n",
    "other spellings": CLEAN.replace("-0.25", "\u221225%")
    .replace("20.75", "$20.75")
    .replace(",7,", ",.7D+1,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(saved, way):
    data = saved(SAVED[way])
    assert data.matrix.tolist() == VALUES
    assert data.column_names == ("höhe", "rate")
    assert data.row_names == ("New York", "Malmö", "Köln")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_excels_encodings_keep_the_names(saved, encoding):
    data = saved(GERMAN.encode(encoding))
    assert (data.matrix.tolist(), data.column_names) == (VALUES, ("höhe", "rate"))


def test_another_code_page_keeps_the_numbers_and_encoding_settles_the_names(saved):
    contents = CLEAN.replace("höhe", "высота").replace("ö", "o").encode("cp1251")
    assert saved(contents).matrix.tolist() == VALUES
    assert saved(contents, encoding="cp1251").column_names[0] == "высота"
    with pytest.raises(InputError, match="`encoding`"):
        saved(contents, encoding="utf-8")


def test_gzip_is_read(saved):
    assert saved(gzip.compress(CLEAN.encode()), "table.CSV.gz").matrix.tolist() == VALUES


def test_the_notes_say_what_was_read(saved):
    data = saved("Census\nState,a,b,kind\nOhio,1,2,x\nUtah,3,5,x\n")
    assert data.notes == (
        "2 rows, 2 columns",
        "column `State` taken as row names",
        "text column `kind` set aside",
        "line 1 (`Census`) skipped",
    )


@pytest.mark.parametrize(
    ("contents", "values"),
    [
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("0\n2\n3\n5\n", [[0], [2], [3], [5]]),
        ("x\n1.5\n2.5\n", [[1.5], [2.5]]),
        ("x\n1\n", [[1]]),
        ("1.5,2.5\n", [[1.5, 2.5]]),
        ("1,5;2,5\n3,25;4\n", [[1.5, 2.5], [3.25, 4]]),
        ("1,5 2,5\n3,25 4,0\n", [[1.5, 2.5], [3.25, 4]]),
        (" 100  200 300\n\t4 500\t6 \n", [[100, 200, 300], [4, 500, 6]]),
        ("1.5\t\t2\n300.25\t4\n5\t\t6\n", [[1.5, 2], [300.25, 4], [5, 6]]),
        ("Run 1,2.5\nRun 2,3.5\n", [[2.5], [3.5]]),
        ("a,1,2\nb,3,4\n", [[1, 2], [3, 4]]),
        ("Na,K,inf\n1,2,3\n4,5,7\n", [[1, 2, 3], [4, 5, 7]]),
        ("Na,Inf\n1,2\n4,5\n", [[1, 2], [4, 5]]),
        ("id,x\n17,1.5\n4,2.5\n", [[1.5], [2.5]]),
        ("x,plot_id,heat_index\n1.5,17,3\n2.5,4,8\n", [[1.5, 3], [2.5, 8]]),
        ("date,x\n45296,1\n45305,2\n", [[1], [2]]),
        ("Report\n\nx\n1\n2\n", [[1], [2]]),
        ("a;b\n2 018,813;1\n7,250;2\n", [[2018.813, 1], [7.25, 2]]),
        ("x\n1\u00a0234.5\n2\u00a0000.5\n", [[1234.5], [2000.5]]),
        ("x,ok\n1,TRUE\n2,FALSE\n", [[1, 1], [2, 0]]),
        ("when,x\n01.02.2024,1\n2024-03-01,2\n", [[1], [2]]),
        ('n,x,y\n"two\n\n# lines",1,2\nb,3,4\n', [[1, 2], [3, 4]]),
        ('n,x,y\n5" pipe,1,2\n\nb,3,4\n', [[1, 2], [3, 4]]),
        (",2019,2020\na,5,7\nb,6,9\n", [[5, 7], [6, 9]]),
        (",400.5,410.25\na,5,7\nb,6,9\n", [[5, 7], [6, 9]]),
        ("#,x,y\n1,5,7\n2,6,9\n", [[5, 7], [6, 9]]),
    ],
)
def test_no_row_is_lost_or_invented(saved, contents, values):
    assert saved(contents).matrix.tolist() == values


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("a,b\n1,2\n3,x\n5,6\n", "line 3, column `b`: `x` is not a number"),
        ("a,b\n1,oops\n3,4\n5,6\n", "line 2, column `b`: `oops`"),
        ("n,b\np,ca. 5\nq,4\nr,6\n", "line 2, column `b`: `ca. 5`"),
        ("1,x,3\n4,5,6\n7,8,9\n", "line 1, column 2: `x`.*`header: true`"),
        ("a,b\n1,2\n\n3,\n", "line 4, column `b`: the value is missing"),
        ("1,\n3,4\n5,6\n", "line 1, column 2: the value is missing"),
        ("NA,NA\n3,4\n5,6\n", "line 1, column 1: the value is missing"),
        (",2,3\n4,5,6\n7,8,1\n", "line 1, column 1: the value is missing"),
        ("n,a,b\np,,\nq,1,2\n", "line 2, column `a`: the value is missing"),
        ("n,a,b\np,1,2\nq,1,2\nr,,\n", "line 4, column `a`: the value is missing"),
        ("a,b\n#DIV/0!,2\n3,4\n", "line 2, column `a`: the value is missing"),
        ("a\tb\tc\n1\t\t3\n4\t5\t6\n7\t8\t9\n", "line 2, column `b`: the value is missing"),
        ('a\n1\n""\n3\n', "line 3, column `a`: the value is missing"),
        ("n a\nOhio 1\nNew York 2\nUtah 3\n", "line 3 has 3 cells.*needs quotes"),
        ("a,b\n1,2\n-inf,4\n", "line 3, column `a`: the value is infinite"),
        ("a,b\n1,2\n1e999,4\n", "line 3, column `a`: the value is infinite"),
        ("a,b\n(1.5),2\n(2.5),4\n", r"`\(1.5\)` is not a number"),
        ("a,b\n1+2j,2\n3-1j,4\n", "complex"),
        ("a;b\n1,5;2,5\n3.5;4,5\n", "line 3, column `a`: `3.5`"),
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 cell, but most have 2"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "line 3 has 3 cells"),
        ("a,b\n1,2\na,b\n5,6\n", "line 3, column `a`"),
        ('n,a\n"p,1\nq,2\nr,3\n', "line 2: a quotation mark"),
        ('n,a\n"p,1\nq",2\nr,3\n', "line 2: a quotation mark"),
        ("a,b,c\n", "no row of numbers"),
        ("a,b\nx,y\nz,w\n", "no column of numbers"),
        ("# nothing\n\n", "no rows of data"),
        ("", "empty"),
    ],
)
def test_a_fault_is_named_with_its_place(saved, contents, cause):
    with pytest.raises(InputError, match=f"^table.csv: .*{cause}"):
        saved(contents)


@pytest.mark.parametrize(
    ("contents", "key", "setting", "values"),
    [
        ("a;b\n1.234;2\n5.678;3\n", "decimal", ",", [[1234, 2], [5678, 3]]),
        ("a\tb\n1,234\t2\n5,678\t3\n", "decimal", ",", [[1.234, 2], [5.678, 3]]),
        ("x\n1,5\n2,25\n", "decimal", ",", [[1.5], [2.25]]),
        ("country,2019,2020\na,5,7\nb,6,9\n", "header", True, [[5, 7], [6, 9]]),
        ("sample,400.5,401,401.5\na,5,7,1\nb,6,9,2\n", "header", True, [[5, 7, 1], [6, 9, 2]]),
        ("0,1,2\n1,0,3\n2,3,0\n", "header", False, [[0, 1, 2], [1, 0, 3], [2, 3, 0]]),
        ("0,7.5\n1,7.5\n2,7.5\n3,7.5\n4,7.5\n", "row_names", True, [[7.5]] * 5),
        ("n,x\na,1\nb,2\nMean,1.5\n", "footer", 1, [[1], [2]]),
        ("x,y\n" + "1,2\n" * 6 + "6,12\n", "footer", 0, [[1, 2]] * 6 + [[6, 12]]),
        ("n,x\na,1\n#7,2\n", "comments", False, [[1], [2]]),
        ("name,x,2020\na,5,7\nb,6,9\n", "header", True, [[5, 7], [6, 9]]),
        ("n,x\na,1,5\nb,2,25\n", "row_names", True, [[1, 5], [2, 25]]),
        ("My data\n1 2 4\n4 5 7\n", "skip", 1, [[1, 2, 4], [4, 5, 7]]),
        ("2 3\n1 2 3\n4 5 7\n", "skip", 1, [[1, 2, 3], [4, 5, 7]]),
    ],
)
def test_an_ambiguous_file_names_the_key_that_settles_it(saved, contents, key, setting, values):
    with pytest.raises(InputError, match=f"`{key}"):
        saved(contents)
    assert saved(contents, **{key: setting}).matrix.tolist() == values


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("columns", [None, ["a", "b", "c"]])
def test_what_pandas_saves_reads_back_exactly(saved, index, columns):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((9, 3)), columns=columns).iloc[::2]
    assert np.array_equal(saved(frame.to_csv(index=index)).matrix, frame)


def test_an_index_saved_twice_is_no_feature(saved):
    assert saved(",Unnamed: 0,x\n0,4,1.5\n1,9,2.5\n").matrix.tolist() == [[1.5], [2.5]]


def test_numpys_commented_header_gives_the_names(saved):
    assert saved("# x y\n1.5 2\n3 4\n", "table.txt").column_names == ("x", "y")


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 4), st.integers(2, 4)),
        elements=st.floats(allow_infinity=False, allow_nan=False),
    ),
    st.sampled_from([",", ";", "\t", " "]),
)
def test_every_float_reads_back_exactly(tmp_path_factory, matrix, delimiter):
    path = tmp_path_factory.mktemp("floats") / "table.txt"
    np.savetxt(path, matrix, delimiter=delimiter)
    assert np.array_equal(read(path).matrix, matrix)


def test_cells_of_several_lines_keep_rows_and_line_numbers(saved):
    rows = [f'"r\n{row}",{row}.5,2' if row % 9 == 0 else f"r{row},{row}.5,2" for row in range(200)]
    contents = "n,a,b\n" + "\n".join(rows) + "\n"
    data = saved(contents)
    assert data.matrix[:, 0].tolist() == [row + 0.5 for row in range(200)]
    assert data.row_names[199] == "r199"
    with pytest.raises(InputError, match=f"line {contents.count(chr(10)) + 1}, column `b`"):
        saved(contents + "z,1,x\n")


def test_a_wide_table_is_read(saved):
    matrix = np.random.default_rng(1).standard_normal((3, 3000))
    frame = pd.DataFrame(matrix, columns=[f"gene {number}" for number in range(3000)])
    assert np.array_equal(saved(frame.to_csv(sep=";", decimal=",")).matrix, matrix)


def test_dropped_rows_are_counted_and_take_their_labels_along(saved):
    data = saved("a,b,kind\n1,2,y\n,4,x\n5,inf,x\n7,8,x\n9,9,\n", missing="drop", labels="kind")
    assert data.matrix.tolist() == [[1, 2], [7, 8]]
    assert data.extras["labels"].tolist() == [1, 0]
    assert "3 rows with missing values dropped (line 3, line 4, line 6)" in data.notes


def test_columns_leave_out_a_faulty_column_and_fix_the_order(saved):
    data = saved("a,b,c\n1,x,3\n4,5,6\n", columns=["c", 1])
    assert (data.matrix.tolist(), data.column_names) == ([[3, 1], [6, 4]], ("c", "a"))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["hohe"], "did you mean `höhe`"),
        ([0], "numbered from 1"),
        (["rate", 3], "twice"),
        (["town"], "not a number"),
    ],
)
def test_bad_columns_are_refused(saved, columns, cause):
    with pytest.raises(InputError, match=cause):
        saved(CLEAN, columns=columns)


@pytest.mark.parametrize(
    "labels",
    ["b\na\nb\n", "kind\nb\na\nb\n", "10\n9\n10\n", "1,0,1\n", ",label\n0,1\n1,0\n2,1\n", "0\n1\n0\n1\n"],
)
def test_labels_come_from_a_file_with_or_without_a_header(saved, tmp_path, labels):
    (tmp_path / "labels.txt").write_text(labels)
    if labels == "0\n1\n0\n1\n":
        with pytest.raises(InputError, match="4 labels for 3 rows"):
            saved(CLEAN, labels=str(tmp_path / "labels.txt"))
    else:
        assert saved(CLEAN, labels=str(tmp_path / "labels.txt")).extras["labels"].tolist() == [1, 0, 1]


def test_a_correlation_table_with_names_on_both_sides_is_cut_on_both(saved):
    data = saved(",a,b,c\na,1,.5,.2\nb,.5,1,.3\nc,.2,.3,1\n", gram=True, columns=["c", "a"])
    assert (data.layout, data.matrix.tolist()) == (Layout.GRAM, [[1, 0.2], [0.2, 1]])


def test_pairs_of_integers_for_a_graph_problem_need_a_format(saved):
    pairs = "1 2\n2 3\n3 4\n4 1\n"
    with pytest.raises(InputError, match="`format: edgelist`"):
        saved(pairs, "graph.txt", layout=Layout.GRAPH)
    assert saved(pairs, "graph.txt", layout=Layout.GRAPH, format="table").matrix.shape == (4, 2)


def test_text_past_the_memory_limit_is_refused_even_if_compressed(saved):
    with pytest.raises(InputError, match="`memory_mb` is 1"):
        saved(gzip.compress(b"1,2\n" * 10**6), "table.csv.gz", memory_mb=1)


def test_a_long_line_of_numbers_that_ends_in_a_word_is_read(saved):
    matrix = np.random.default_rng(0).integers(1, 6, (3, 50))
    contents = "".join("\t".join(map(str, row)) + "\tyes\n" for row in matrix)
    assert np.array_equal(saved(contents, "survey.tsv").matrix, matrix)


LONG = np.random.default_rng(3).standard_normal((400, 3))


@pytest.fixture
def split_rows(monkeypatch):
    """Make 400 lines a long file, and list the lines that are split one by one."""
    monkeypatch.setattr(text, "OPENING_BYTES", 2**14)
    split, rows = [], text._rows
    monkeypatch.setattr(text, "_rows", lambda *given: (split.append(row) or row for row in rows(*given)))
    return split


def long_lines(**keys):
    return pd.DataFrame(LONG, [f"r{row}" for row in range(400)], list("abc")).to_csv(**keys).splitlines()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"float_format": " %.17e"},
        {"sep": ";", "decimal": ","},
        {"sep": " ", "index": False},
        {"quoting": csv.QUOTE_ALL},
    ],
)
def test_only_the_start_of_a_regular_file_is_split_line_by_line(saved, split_rows, keys):
    data = saved("\r\n".join(["# Größe", *long_lines(**keys)]).encode("cp1252"))
    assert np.array_equal(data.matrix, LONG) and len(split_rows) < 200


def test_aligned_columns_and_last_blank_lines_are_regular_too(saved, split_rows):
    data = saved("".join(f"{a:26} {b:26} {c:<26}\n" for a, b, c in LONG) + "\n\n")
    assert np.array_equal(data.matrix, LONG) and len(split_rows) <= 200


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("footer", [None, 2])
def test_the_middle_of_an_irregular_file_is_split_at_once(saved, split_rows, encoding, footer):
    lines = [*long_lines(), "", "Source: Köln", "2024 edition,,,"]
    lines[250:250] = ["# a,b,c,d", "", ",,,", "% checked"]
    data = saved("\n".join(lines).encode(encoding), footer=footer)
    assert np.array_equal(data.matrix, LONG) and data.row_names[260] == "r260"
    assert 260 not in [row.number for row in split_rows]
    lines[260] = "z,1,x,3"
    with pytest.raises(InputError, match="line 261, column `b`"):
        saved("\n".join(lines).encode(encoding), footer=footer)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("late", ["", ",,,", "# a,b,c,d", "r348,NA,1,2"])
def test_what_comes_late_in_a_long_file_is_read_as_it_would_be_early(saved, split_rows, encoding, late):
    lines = long_lines()
    lines[350:351] = [late, lines[350].replace("r349", "Köln")]
    data = saved("\n".join(lines).encode(encoding), missing="drop", row_names=True)
    assert np.array_equal(data.matrix, LONG) and data.row_names[349] == "Köln"
    assert ("1 row with missing values dropped (line 351)" in data.notes) == ("NA" in late)


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        (["z,1,x,3"], "line 402, column `b`: `x`"),
        (['"y\nz",1,2,3', "x,1,,3"], "line 404, column `b`: the value is missing"),
        (['"y,1,2,3', 'z",1,2,3'], "line 402: a quotation mark"),
        (["z,1,2"], "line 402 has 3 cells"),
        (["Total,1,2,3"], "line 402 is called `Total`"),
    ],
)
def test_a_late_fault_in_a_long_file_is_named_with_its_line(saved, split_rows, late, cause):
    with pytest.raises(InputError, match=cause):
        saved("\n".join(long_lines() + late))


def test_a_doubtful_mark_is_found_late_in_a_long_file(saved, split_rows):
    contents = "a;b\n" + "7;999\n" * 4000 + "8;1.000\n"
    with pytest.raises(InputError, match="`decimal"):
        saved(contents)
    assert saved(contents, decimal=",").matrix[-1].tolist() == [8, 1000]


TSPLIB = "NAME : toy\nDIMENSION: 2\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n 1 1.5 2\n 2 2.5e1 1\n"


@pytest.mark.parametrize("ending", ["", "EOF\n\n", "DEMAND_SECTION\n1 0\n2 9\n"])
@pytest.mark.parametrize("name", ["toy.tsp", "toy.vrp"])
def test_tsplibs_node_numbers_are_no_coordinates(saved, name, ending):
    data = saved(TSPLIB + ending, name)
    assert (data.matrix.tolist(), data.row_names) == ([[1.5, 2], [25, 1]], ("1", "2"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("DIMENSION: 2", "DIMENSION: 3", "`3`, but it lists 2"), ("NODE_COORD", "EDGE_WEIGHT", "only points")],
)
def test_a_tsplib_file_without_all_its_points_is_refused(saved, old, new, cause):
    with pytest.raises(InputError, match=cause):
        saved(TSPLIB.replace(old, new), "toy.tsp")


ARFF = "% toy\n@relation toy\n@attribute a numeric\n@ATTRIBUTE 'b c' REAL\n@attribute class {1,2}\n@data\n"


@pytest.mark.parametrize("name", ["toy.arff", "toy.txt"])
def test_arffs_nominal_attributes_are_set_aside_unless_asked_for(saved, name):
    contents = ARFF + "1.5,2,2\n% checked, twice, by, hand\n2.5,1,1\n?,3,1\n"
    data = saved(contents, name, missing="drop")
    assert (data.matrix.tolist(), data.column_names) == ([[1.5, 2], [2.5, 1]], ("a", "b c"))
    assert saved(contents, name, missing="drop", labels="class").extras["labels"].tolist() == [1, 0]
    assert saved(contents, name, columns=["class"]).matrix.tolist() == [[2], [1], [1]]


@pytest.mark.parametrize(
    ("row", "cause"), [("1,5,2,1", "line 7 does not list one value"), ("{0 1.5}", "as CSV")]
)
def test_an_arff_row_with_other_values_than_attributes_is_refused(saved, row, cause):
    with pytest.raises(InputError, match=cause):
        saved(ARFF + row, "toy.arff")


def test_arffs_strings_dates_and_quoted_values_are_labels_or_set_aside(saved):
    contents = (
        "@relation r\n@attribute a real\n@attribute town {Köln,'New York, NY'}\n@attribute note string\n"
        '@attribute day date "yyyy-MM-dd"\n@attribute n integer\n@data\n'
        "1.5,Köln,7,2020-01-02,3\n2.5, 'New York, NY', 'it\\'s', ?, 4\n"
    )
    data = saved(contents, "a.arff", labels="town")
    assert (data.matrix.tolist(), data.extras["labels"].tolist()) == ([[1.5, 3], [2.5, 4]], [0, 1])
    with pytest.raises(InputError, match="line 9, column `n`: the value is missing"):
        saved(contents.replace(" 4", " ?"), "a.arff")
