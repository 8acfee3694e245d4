from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets

from harness.data.dataset import Dataset, Layout
from harness.data.description import model_for
from harness.data.loading import fingerprint
from harness.data.source import Source
from harness.errors import InputError
from tests.data.reading import adopted, described

RANDOM = np.random.default_rng(0).standard_normal((40, 4))


def singular_values(**keys):
    return np.linalg.svd(described(rows=7, cols=5, **keys).stored(), compute_uv=False)


def test_the_stream_depends_on_seed_repeat_and_the_generators_keys_alone():
    keys = {"generator": "spiked", "rows": 6, "cols": 3}
    matrix = described(**keys).matrix
    assert np.array_equal(described(**keys | {"rows": 6.0}, spikes=1, strength=5).matrix, matrix)
    assert np.array_equal(described(**keys, scale=4, columns=[3]).matrix, 4 * matrix[:, 2:])
    for change in ({"seed": 1}, {"repeat": 1}, {"strength": 5.000001}):
        assert not np.allclose(described(**keys, **change).matrix, matrix, atol=0.01)


def test_generators_have_the_spectra_that_they_promise():
    assert singular_values(generator="spectrum", decay=0.5, rank=3) == pytest.approx([1, 0.5, 0.25, 0, 0])
    assert singular_values(generator="spectrum", singular_values=[1, 3]) == pytest.approx([3, 1, 0, 0, 0])
    near = singular_values(generator="spectrum", decay=0.5, tie_at=2, tie_gap=1e-6)
    assert 1 - near[2] / near[1] == pytest.approx(1e-6)
    ill = singular_values(generator="ill_conditioned", condition=1e6)
    assert ill[0] / ill[-1] == pytest.approx(1e6)
    assert (singular_values(generator="low_rank", rank=2) > 1e-12).sum() == 2
    spiked = described(generator="spiked", rows=20000, cols=4, spikes=2, strength=9).matrix
    assert np.linalg.eigvalsh(np.cov(spiked.T)) == pytest.approx([1, 1, 10, 10], rel=0.05)


def test_unrotated_ties_are_exact():
    matrix = described(
        generator="spectrum", rows=6, cols=5, decay=0.7, tie_at=2, tie_count=3, rotate=False
    ).matrix
    assert matrix[1, 1] == matrix[2, 2] == matrix[3, 3] == 0.7
    assert np.count_nonzero(matrix) == 5


def test_a_sparse_matrix_stays_sparse_and_only_its_entries_count_against_memory():
    data = described(
        generator="sparse", rows=20000, cols=2000, density=1e-4, preprocess="standardize", memory_mb=1
    )
    assert (data.matrix.format, data.matrix.nnz) == ("csr", 4000)


@pytest.mark.parametrize(
    ("description", "key"),
    [
        ({"generator": "gaussian", "rows": 10**6, "cols": 10**6}, "data"),
        ({"generator": "gaussian", "rows": 0, "cols": 1}, "rows"),
        ({"generator": "spectrum", "rows": 3, "cols": 3}, "generator"),
        ({"generator": "spectrum", "rows": 3, "cols": 3, "decay": 1, "tie_at": 3}, "tie_at"),
        ({"generator": "low_rank", "rows": 3, "cols": 3, "rank": 4}, "rank"),
        ({"matrix": [[1, 2], [3]]}, "matrix"),
        ({"matrix": [[]]}, "data"),
        ({"matrix": [[1e300]], "scale": 1e300}, "scale"),
        ({"matrix": [[1e-300]], "scale": 1e-300}, "scale"),
        ({"matrix": [[1, 2]], "gram": True}, "gram"),
        ({"matrix": [[1, 2]], "preprocess": "standardize"}, "preprocess"),
    ],
)
def test_a_bad_description_names_its_key(description, key):
    with pytest.raises(InputError) as raised:
        described(**description)
    assert raised.value.key == key


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ({"scale": 2}, "no source"),
        ({"datset": "iris"}, "did you mean `dataset`"),
        ({"dataset": "iris", "file": "a.csv"}, "both"),
        ({"generator": "gausian"}, "did you mean `gaussian`"),
    ],
)
def test_a_description_names_one_known_source(description, cause):
    with pytest.raises(InputError, match=cause):
        model_for(description)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_bundled_datasets_are_scikit_learns(name):
    data, theirs = described(dataset=name), getattr(datasets, f"load_{name}")()
    np.testing.assert_allclose(data.matrix, theirs.data, rtol=1e-12)
    assert data.column_names == tuple(theirs.feature_names)
    assert np.array_equal(data.extras["planted"], theirs.target)


def test_the_photograph_is_the_luma_of_scikit_learns():
    luma = datasets.load_sample_image("china.jpg") @ [0.299, 0.587, 0.114]
    assert np.abs(described(dataset="photograph").matrix - luma).max() < 0.51


def test_the_fingerprint_follows_a_files_bytes(tmp_path):
    source = Source({"file": str(tmp_path / "a.csv")})
    prints = []
    for contents in ("1,2\n", "1,3\n", "1,2\n"):
        (tmp_path / "a.csv").write_text(contents)
        prints.append(fingerprint(source))
    assert prints[0] == prints[2] != prints[1]
    assert fingerprint(Source(source.description, repeat=1)) != prints[0]


@pytest.mark.parametrize("scale", [1e-200, 1e-140, 1, 1e140, 1e200])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_means_and_sample_deviations_are_right_at_any_scale(scale, store):
    matrix = RANDOM * (RANDOM > 0)
    data = adopted(store(matrix * scale), "standardize")
    np.testing.assert_allclose(data.means, matrix.mean(axis=0) * scale, rtol=1e-14)
    np.testing.assert_allclose(data.scales, matrix.std(axis=0, ddof=1) * scale, rtol=1e-14)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_constant_column_centres_to_exactly_zero_and_is_named(store):
    matrix = np.column_stack([np.full(1001, 0.1), np.arange(1001.0), np.zeros(1001)])
    data = adopted(store(matrix), "standardize")
    assert not data.dense()[:, [0, 2]].any()
    assert "constant columns 1, 3 centred but not scaled" in data.notes


def test_the_mean_of_a_column_far_from_the_origin_is_the_nearest_float():
    column = 1e12 + np.random.default_rng(2).standard_normal(5000)
    assert adopted(column, "center").means[0] == float(sum(map(Fraction, column)) / len(column))


def test_float64_arrays_and_frames_are_not_copied():
    frame = pd.DataFrame(RANDOM, columns=list("abcd"), copy=False)
    for value in (RANDOM, frame):
        assert np.shares_memory(adopted(value, "standardize").matrix, RANDOM)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, object])
def test_any_real_dtype_becomes_float64(dtype):
    matrix = adopted(np.array([[1, 0], [1, 1]], dtype)).matrix
    assert (matrix.dtype, matrix.tolist()) == (np.float64, [[1, 0], [1, 1]])


def test_repeated_sparse_integers_add_up_without_overflow_and_the_callers_matrix_is_untouched():
    given = sparse.coo_array((np.array([100, 100], np.int8), ([0, 0], [0, 0])), shape=(2, 2))
    assert adopted(given).stored()[0, 0] == 200
    assert given.data.tolist() == [100, 100]


def test_rounded_integers_are_mentioned():
    for value in (np.array([[2**53 + 1]]), pd.DataFrame({"n": [2**53 + 1]})):
        assert "integers beyond 2^53 rounded to float64" in adopted(value).notes


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.array([[1, 2], [3, np.nan]]), "row 2, column 2: the value is missing"),
        (np.array([[np.inf, 2], [-np.inf, 1]]), "row 1, column 1: the value is infinite"),
        (sparse.csr_array([[0, 0], [0, np.nan]]), "row 2, column 2"),
        (np.ma.masked_equal([[1, 2], [-9, 4]], -9), "row 2, column 1"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}, index=["p", "q"]), r"index q\), column `a`"),
        (pd.DataFrame({"a": [1, 2, "x"], "b": [1, 2, 3]}), "column `a`: `x` is not a number"),
        (pd.DataFrame({"a": [1j]}), "column `a`: the entries are complex"),
        (np.array([[1j]]), "complex"),
        ([[1, 1j, None]], "column 2: 1j is not a real number"),
        (np.array([["1", "2"]]), "not real numbers"),
        (np.zeros((2, 2, 2)), "not a matrix"),
        (np.zeros((0, 3)), "empty"),
        (pd.DataFrame(), "no row"),
        (object(), "not a matrix"),
    ],
)
def test_data_that_is_not_a_real_matrix_is_refused_with_its_place(value, cause):
    with pytest.raises(InputError, match=cause):
        adopted(value)


def test_a_frames_text_is_set_aside_and_its_index_names_the_rows():
    frame = pd.DataFrame(
        {
            "x": [1, 2],
            "kind": pd.Categorical([5, 5]),
            "when": pd.to_datetime(["2024", "2025"]),
            "y": ["0.5", "2"],
        },
        index=["p", "q"],
    )
    data = adopted(frame)
    assert (data.matrix.tolist(), data.row_names) == ([[1, 0.5], [2, 2]], ("p", "q"))
    assert "text columns `kind`, `when` set aside" in data.notes


def test_a_frames_empty_column_is_set_aside_as_a_files_is():
    assert "empty column `b` set aside" in adopted(pd.DataFrame({"a": [1, 2], "b": np.nan})).notes


def test_an_index_that_came_back_as_a_column_is_no_feature():
    frame = pd.DataFrame(RANDOM).iloc[::3].reset_index()
    assert adopted(frame).cols == 4
    assert adopted(frame, columns=["index", 0]).column_names == ("index", "0")


def test_dropping_rows_keeps_labels_in_step_and_the_old_positions_as_names():
    data = adopted([[1, 2], [np.nan, 0], [5, 6]], "center", missing="drop", labels=["b", "c", "a"])
    assert (data.means.tolist(), data.extras["labels"].tolist(), data.row_names) == (
        [3, 4],
        [1, 0],
        ("0", "2"),
    )


def test_a_column_of_labels_is_no_feature():
    data = adopted(np.array([[1, 2, 10], [3, 4, 9]]), labels=-1)
    assert (data.matrix.tolist(), data.extras["labels"].tolist()) == ([[1, 2], [3, 4]], [1, 0])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_gram_forgives_rounding_alone_and_is_not_preprocessed(store):
    data = adopted(store([[1, 0.3], [0.1 + 0.2, 1]]), "standardize", gram=True)
    assert data.layout is Layout.GRAM and data.means is None
    assert np.array_equal(data.stored(), data.stored().T)
    with pytest.raises(InputError, match=r"row 1, column 2 is 0\.3 and row 2, column 1 is 0\.31"):
        adopted(store([[1, 0.3], [0.31, 1]]), gram=True)


def test_a_networkx_graph_is_a_graph():
    data = adopted(nx.path_graph(3))
    assert (data.layout, data.stored().sum()) == (Layout.GRAPH, 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_a_column_that_is_constant_but_for_rounding_is_no_component(dtype, unit):
    total = np.full(4, unit, dtype)
    total[1:3] = np.nextafter(total[0], dtype(0))
    data = adopted(np.column_stack([[1, 2, 3, 4], [2, 4, 6, 8], total]).astype(dtype), "standardize")
    assert (data.dense() ** 2).sum() == pytest.approx(6)
    assert "constant column 3 centred but not scaled" in data.notes


def test_a_small_spread_far_from_the_origin_is_still_standardised():
    assert adopted(1.7e12 + np.array([0.0, 1, 2]), "standardize").scales.tolist() == [1]


@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_gram_forgives_the_rounding_of_float32_only_in_float32(store):
    correlations = np.corrcoef(np.random.default_rng(1).standard_normal((9, 30)), dtype=np.float32)
    assert (correlations != correlations.T).any()
    assert adopted(store(correlations), gram=True).stored() == pytest.approx(correlations, abs=1e-7)
    with pytest.raises(InputError, match="symmetric"):
        adopted(store(correlations.astype(float)), gram=True)


def test_a_ready_program_passes_through_untouched():
    program = Dataset(sparse.coo_array((0, 3)), Layout.PROGRAM, extras={"labels": np.array([np.inf])})
    assert adopted(program, "center") is program
    with pytest.raises(InputError, match="program"):
        adopted(program, columns=[1])
