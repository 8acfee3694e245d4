import bz2
import gzip
import lzma
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.arithmetic.exact import ExactBall
from harness.data.dataset import Layout
from harness.data.loading import load
from harness.data.source import Source
from harness.errors import InputError
from harness.problems.sdp.statement import SdpStatement
from harness.proof.floating import FloatBall

HEADER = "2\n2\n2 -2\n1.5 0.1\n"
ENTRIES = "0 1 1 2 0.3\n0 2 2 2 -1\n1 1 1 1 1\n1 2 1 1 2\n2 1 2 2 20\n"
PLAIN = HEADER + ENTRIES
# The cost, then (F_0, F_1, F_2) for the two diagonal entries and for the places 11, 21 and 22.
MEANING = [["3/2", "1/10"], [0, 2, 0], [-1, 0, 0], [0, 1, 0], ["3/10", 0, 0], [0, 0, 20]]


def read(folder, contents, name="problem.dat-s", memory_mb=500, **keys):
    path = folder / name
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return load(Source({"file": str(path), **keys}), layout=Layout.PROGRAM, memory_mb=memory_mb)


def program_of(data, ball):
    return SdpStatement(data, None, ball).program("dual", ball)


def fractions(rows):
    return [[Fraction(str(entry)) for entry in row] for row in rows]


def meaning(data):
    program = program_of(data, ExactBall)
    rows = [-program.cost.entries]
    for term in program.terms:
        constant = term.cone.lower if term.cone.name == "linear" else -term.shift
        rows += list(np.column_stack([constant.entries, term.matrix.dense().entries]))
    return fractions(rows)


SPELLINGS = {
    "plain": PLAIN,
    "comments": '"A title, with 3 numbers: 1 2"\n* more\n*\n' + HEADER + "* F_0 first\n" + ENTRIES + "*end",
    "a comment after an entry": PLAIN.replace("0.3", "0.3 * the corner"),
    "a comment on integers": "*Integer programs, relaxed\n" + PLAIN,
    "SDPA's manual": " 2  =  mDIM\n 2=nBLOCK\n (2, -2) = bLOCKsTRUCT\n{1.5, 0.1}\n" + ENTRIES,
    "words after the header": "2 variables\n2 blocks, 1 diagonal\n2 -2 sizes\n1.5 0.1 cost\n" + ENTRIES,
    "signs": "+2\n+2\n+2 -2\n{+1.5,+.1}\n" + ENTRIES.replace(" 20", " +20."),
    "c and the sizes over lines": "2\n2\n2\n-2\n{1.5,\n\n0.1}\n" + ENTRIES,
    "commas and tabs": HEADER + ENTRIES.replace(" ", ",\t"),
    "empty lines": "\n" + PLAIN.replace("\n", " \n\n"),
    "no last line end": PLAIN.rstrip(),
    "all entries on one line": HEADER + ENTRIES.replace("\n", " "),
    "any order": HEADER + "".join(ENTRIES.splitlines(keepends=True)[::-1]),
    "the lower triangle": PLAIN.replace("0 1 1 2", "0 1 2 1"),
    "both triangles": PLAIN + "0 1 2 1 0.30\n",
    "zeros": PLAIN + "2 1 1 1 0\n2 1 1 1 -0.0e-999\n1 2 1 2 0.0\n",
    "exponents": PLAIN.replace("0.3", "3.0E-01").replace("20", "2e1"),
    "Fortran's exponents": PLAIN.replace("0.3", "3.D-1").replace("1.5", "0.15d+01"),
    "indices as floats": PLAIN.replace("2 1 2 2", "2.0 1.0e+00 2.0 2.0"),
    "Windows": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode() + b"\x1a",
    "old Macs": PLAIN.replace("\n", "\r"),
    "UTF-16": PLAIN.encode("utf-16"),
    "Latin-1": '"Lov\xe1sz\n'.encode("latin-1") + PLAIN.encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_decimals(tmp_path, spelling):
    assert meaning(read(tmp_path, SPELLINGS[spelling])) == fractions(MEANING)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.dat-s.gz", gzip.compress),
        ("a.dat-s.bz2", bz2.compress),
        ("A.DAT-S.XZ", lzma.compress),
        ("a.sdpa", bytes),
        ("a.dat", bytes),
        ("a.gz", gzip.compress),
    ],
)
def test_the_format_is_known_by_the_suffix_or_the_header(tmp_path, name, pack):
    assert meaning(read(tmp_path, pack(SPELLINGS["comments"].encode()), name)) == fractions(MEANING)


DENSE = "1\n1\n2\n{1}\n{ {-11, 0},\n{0, 23} }\n{ {10, 4},\n{4, 0} }\n"
FAULTS = {
    "line 1: the file ends before the number of variables": "* only a comment\n",
    "line 1: `Example` is no number": "Example\n" + PLAIN,
    "line 1: the number of variables has `0`": "0" + PLAIN[1:],
    "line 1: the number of variables has `2.5`": "2.5" + PLAIN[1:],
    "line 3: the list of block sizes has `0`": PLAIN.replace("2 -2", "2 0"),
    "line 4: with this line the list of block sizes has 3 numbers": PLAIN.replace("2 -2", "2"),
    "line 3: the file ends before the vector c": "2\n2\n2 -2\n",
    "line 4: with this line the vector c has 4 numbers": PLAIN.replace("1.5 0.1", "1,5 0,1"),
    "line 5: with this line the vector c has 6 numbers": PLAIN.replace("1.5 0.1", "1.5"),
    "line 5: this may be an entry or the end of c": "7\n1\n2\n1 1\n0 1 1 2 0.3\n7 1 1 1 1\n",
    "line 4: `0.1x` is no number": PLAIN.replace("0.1", "0.1x"),
    "line 9: `2_0` is not a number": PLAIN.replace("20", "2_0"),
    "line 9: `0_2` is not a number": PLAIN.replace("2 1 2 2", "2 1 0_2 2"),
    "line 9: the row is `1000000000000000002`": PLAIN.replace("2 1 2 2", "2 1 1000000000000000002 2"),
    "line 4: `0.1.2` is not a number": PLAIN.replace("0.1", "0.1.2"),
    "line 4: the file ends before its first entry": HEADER,
    "line 5: an entry is five numbers .* has 6 words": PLAIN.replace("0.3", "0,3"),
    "line 9: an entry is five numbers .* has 3 words; is the file cut short": PLAIN[:-6],
    "line 8: the file ends without an entry of matrix 2": PLAIN.removesuffix("2 1 2 2 20\n"),
    "line 5: `0.3x` is not a number": PLAIN.replace("0.3", "0.3x"),
    "line 5: `1_0` is not a number": PLAIN.replace("0.3", "1_0"),
    "line 5: `0x1p3` is not a number": PLAIN.replace("0.3", "0x1p3"),
    "line 5: `nan` is no number within": PLAIN.replace("0.3", "nan"),
    "line 5: `1e999` is no number within": PLAIN.replace("0.3", "1e999"),
    "line 5: `1e-999` is no number within": PLAIN.replace("0.3", "1e-999"),
    "line 5: `0.333.* has more than 2,000 characters": PLAIN.replace("0.3", "0." + "3" * 2000),
    "line 10: an entry is five numbers .* has 1 word": PLAIN + "\0" * 50,
    "line 10: `x` is not a number": PLAIN + "1 x 1 1 1\n",
    "line 10: the matrix is `3`, but must be a whole number from 0 to 2": PLAIN + "3 1 1 1 1\n",
    "line 10: the matrix is `-1`": PLAIN + "-1 1 1 1 1\n",
    "line 10: the block is `0`": PLAIN + "1 0 1 1 1\n",
    "line 10: the block is `1e30`": PLAIN + "1 1e30 1 1 1\n",
    "line 10: the row is `0`": PLAIN + "1 1 0 1 1\n",
    "line 10: the row is `1.5`": PLAIN + "1 1 1.5 2 1\n",
    "line 10: the column is `3`": PLAIN + "1 2 1 3 1\n",
    "line 10: the column is `nan`": PLAIN + "1 2 1 nan 1\n",
    "line 10: this entry is off the diagonal": PLAIN + "1 2 1 2 1\n",
    "line 10: this entry is in the place of the one in line 5": PLAIN + "0 1 1 2 0.3\n",
    "line 10: this entry is in the place of the one in line 7": PLAIN + "1 1 1 1 0\n",
    "line 10: this entry differs from its mirror image in line 5": PLAIN + "0 1 2 1 0.3000000000000000001\n",
    "line 11: this entry is in the place of the one in line 10": PLAIN + "0 1 2 1 0.3\n0 1 1 2 0.3\n",
    "line 10: with the section INTEGER the program is not convex": PLAIN + "*INTEGER\n*1\n",
    "line 10: with the section RANK1": PLAIN + "*RANK1\r\n*1\r\n",
    "line 5: .* SDPA's dense format": DENSE,
    "an SDP with a block of order 1,000,000 needs .* `memory_mb` is 500": "1\n1\n1000000\n1\n1 1 1 1 1\n",
    "line 5: the file ends before the vector c is": "999999999999\n1\n2\n1\n1 1 1 1 1\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_refused_with_its_line(tmp_path, message):
    with pytest.raises(InputError, match=f"^problem.dat-s: {message}"):
        read(tmp_path, FAULTS[message])


def test_a_matrix_without_entries_is_zero_and_is_named(tmp_path):
    data = read(tmp_path, "3\n1\n2\n1 0 0\n1 1 1 1 1\n3 1 1 1 0\n")
    assert data.notes == ("3 variables, 1 block of order 2", "no entries for matrix 2")
    assert meaning(data)[1] == [0, 1, 0, 0]


@given(
    st.lists(
        st.builds("{}e{}".format, st.integers(-(10**25), 10**25), st.integers(-320, 280))
        | st.sampled_from(["1.00000000000000000001", "9007199254740993", "0.5", "1e22", "1e23", "2.50e+00"]),
        min_size=1,
        max_size=8,
    )
)
def test_floats_enclose_the_decimals_closely(tmp_path_factory, texts):
    lines = [f"1 1 {place} {place} 1" for place in (1, 2)]
    text = "\n".join([str(len(texts)), "1", "2", " ".join(texts), *lines, f"{len(texts)} 1 1 2 1"])
    cost = program_of(read(tmp_path_factory.getbasetemp(), text), FloatBall).cost
    for written, middle, radius in zip(texts, -cost.mid, cost.radii, strict=True):
        assert middle == float(written)
        assert abs(Fraction(written) - Fraction(middle)) <= radius <= 0.51 * abs(np.spacing(middle)) + 1e-306
        assert radius == 0 or Fraction(written) != middle or middle % 1


def test_scale_multiplies_the_decimals_exactly(tmp_path):
    scaled = [[entry / 10**12 for entry in row] for row in fractions(MEANING)]
    assert meaning(read(tmp_path, PLAIN, scale=1e-12)) == scaled
    with pytest.raises(InputError, match="out of float64's range"):
        read(tmp_path, PLAIN, scale=1e308)


@pytest.mark.parametrize(("problem", "keys"), [("pca", {"k": 1}), ("kmeans", {"k": 2}), ("lp", {})])
def test_another_problem_names_the_right_one(tmp_path, problem, keys):
    (tmp_path / "a.dat-s").write_text(PLAIN)
    with pytest.raises(InputError, match="use the problem `sdp`"):
        harness.check(problem, tmp_path / "a.dat-s", **keys)


def test_sdplib_is_read_as_a_plain_reading_has_it(public_data):
    for path in [public_data / "sdp" / f"{name}.dat-s" for name in ("arch0", "gpp100", "qap5", "infp1")]:
        lines = [line for line in path.read_text().splitlines() if line[0] != '"']
        sizes, expected = [int(word) for word in lines[2].split()], {}
        for matrix, block, row, col, value in map(str.split, lines[4:]):
            if int(matrix) and float(value):
                expected[int(matrix), int(block), int(row), int(col)] = float(value)
        places = [(b, i, i) for b, size in enumerate(sizes, 1) for i in range(1, 1 - size)]
        for b, size in enumerate(sizes, 1):
            places += [(b, j, i) for i in range(1, size + 1) for j in range(1, i + 1)]
        found = load(Source({"file": str(path)}), layout=Layout.PROGRAM, memory_mb=500).matrix.todok()
        assert {(col + 1, *places[row]): value for (row, col), value in found.items()} == expected


@pytest.mark.parametrize("row", ["2", "02", "+2", "2.0", "0.2e1", "0" * 20 + "2"])
def test_an_index_may_be_written_as_any_whole_number(tmp_path, row):
    written, plain = (read(tmp_path, text) for text in (PLAIN.replace("2 1 2 2", f"2 1 {row} 2"), PLAIN))
    assert (written.matrix != plain.matrix).nnz == 0
