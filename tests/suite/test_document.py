import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.suite import syntax
from harness.suite.document import read_document, read_value

CASE = "cases:\n  - problem: pca\n    data: {dataset: iris}\n    k: 1\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("document") / "s.yaml"

    def values(text):
        path.write_text(text, encoding="utf-8")
        return read_document(path)[0]

    return values


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-9", 1e-9), ("1E+3", 1000.0), (".5", 0.5), ("010", 10), ("1_000", 1000), ("no", "no"),
        ("off", "off"), ("1:30", "1:30"), ("2024-01-02", "2024-01-02"), ("TRUE", True), ("'1e3'", "1e3"),
        ("!!float 3", 3.0), ("[1,2,3]", [1, 2, 3]), ("[1,2,3, 4,5,6]", [1, 2, 3, 4, 5, 6]),
        ("[[1,0], [0,1]]", [[1, 0], [0, 1]]), ("~", None),
    ],
)  # fmt: skip
def test_scalars_mean_what_they_look_like(read, text, value):
    assert repr(read(f"x: {text}")["x"]) == repr(value)


def test_names_stay_text(read):
    assert read("{name: 1.10, label: 007, file: 2024}") == {"name": "1.10", "label": "007", "file": "2024"}


def test_a_formula_that_is_one_decimal_keeps_every_digit(read):
    digits = "0.10000000000000000000001"
    assert read(f"program: {{minimize: {digits}}}") == {"program": {"minimize": digits}}
    assert read_value("{maximize: 1e-400}") == {"maximize": "1e-400"}


def test_merged_keys_give_way_to_own_ones(read):
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


scalars = st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.booleans() | st.none()


@given(st.lists(scalars | st.text("01e.-_:nofTRUE~ ", max_size=6)))
def test_what_is_dumped_reads_back_exactly(read, values):
    assert repr(read(syntax.dump({"x": values}))["x"]) == repr(values)
    assert yaml.safe_load(syntax.dump(values)) == values


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_marks_and_line_ends_change_nothing(load, encoding):
    assert load(CASE.replace("\n", "\r\n").encode(encoding)).instances == load(CASE).instances


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        (CASE + "    k: 2\n", 5, "duplicate key `k`; it is already set on line 4"),
        (CASE + "tolerance: .nan\n", 5, "not a finite number"),
        (CASE + "tolerance: 1e999\n", 5, "not a finite number"),
        (CASE + "tolerance: 0,001\n", 5, "decimal comma"),
        (CASE + "x: [0,5, 1,5]\n", 5, "`0,5` may be one number or two"),
        (CASE + "x: [1,000]\n", 5, "`1,000` may be one number or two"),
        (CASE.replace("iris", "iris, scale: 2,5"), 3, "decimal comma"),
        (CASE.replace("    k", "\tk"), 4, "tab"),
        (CASE.replace("k: 1", "k:1") + "seed: 1\n", 4, "a colon needs a space"),
        (CASE.replace("pca", "\u201cpca\u201d"), 2, "curly quotes"),
        (CASE.replace("k: 1", "k:\u00a01"), 4, "no-break space"),
        (CASE.replace("iris}", "iris"), 4, "starts on line 3"),
        (CASE + "---\nseed: 1\n", 6, "second document"),
        ((CASE + "# caf\u00e9\n").encode("cp1252"), 5, "UTF-8"),
        (CASE + "x: " + "[" * 21, 5, "nested more than 20 deep"),
        (CASE + "x: " + "[" * 100_000, 5, "nest"),
        (CASE + "x: &x [*x]\n", 5, "nested more than 20 deep"),
        (CASE + "x: " + "9" * 5000, 5, "no valid int"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_slip_is_named_with_its_line(refusal, text, line, cause):
    message = refusal(text)
    assert message.startswith(f"s.yaml:{line}: ")
    assert cause in message


def test_a_tag_runs_no_code(refusal, tmp_path):
    assert "is not allowed" in refusal("x: !!python/object/apply:os.mkdir [made]")
    assert not (tmp_path / "made").exists()


def test_aliases_cannot_multiply_without_bound(refusal):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "aliases expand" in refusal("\n".join(["a0: &a0 [1]", *levels]))


def test_aliases_cannot_nest_without_bound(refusal):
    assert "nested" in refusal(
        "\n".join(["a0: &a0 [1]", *(f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 900))])
    )


def test_the_size_limit_is_one_megabyte(load):
    padded = CASE + "#" * (syntax.MOST_BYTES - len(CASE))
    assert len(load(padded).instances) == 1
    with pytest.raises(InputError, match="at most 1 MB"):
        load(padded + "#")
