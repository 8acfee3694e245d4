import gzip
import tracemalloc
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io, sparse

from harness.errors import InputError
from tests.data.reading import read

MATRIX = np.array([[1.5, 0, 2], [0, -3, 0]])
WRITERS = {
    "a.npy": lambda path: np.save(path, MATRIX),
    "big-endian.npy": lambda path: np.save(path, np.asfortranarray(MATRIX, ">f4")),
    "records.npy": lambda path: np.save(
        path, pd.DataFrame(MATRIX, columns=list("abc")).to_records(index=False)
    ),
    "a.npz": lambda path: np.savez_compressed(path, X=MATRIX, y=[0, 1]),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_matrix(MATRIX)),
    "a.mat": lambda path: io.savemat(path, {"A": MATRIX, "n": 2, "title": "text"}),
    "suitesparse.mat": lambda path: io.savemat(
        path, {"Problem": {"A": sparse.csc_array(MATRIX), "b": np.eye(2)}}
    ),
    "array.mtx": lambda path: io.mmwrite(path, MATRIX),
    "coordinate.mtx": lambda path: io.mmwrite(path, sparse.coo_array(MATRIX)),
    "a.parquet": lambda path: pd.DataFrame(MATRIX, index=[7, 9], columns=list("abc")).to_parquet(path),
    "a.libsvm": lambda path: path.write_text("+1 1:1.5 3:2\n-1 2:-3\n"),
    "libsvm-without-suffix": lambda path: path.write_text("+1 1:1.5 3:2\n-1 2:-3\n"),
    "a.tiff": lambda path: Image.fromarray(MATRIX.astype(np.float32)).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_back_what_its_library_wrote(tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = read(tmp_path / name)
    assert data.matrix.dtype == np.float64
    assert np.array_equal(data.stored(), MATRIX)


@pytest.mark.parametrize("name", ["a.npy", "coordinate.mtx", "a.libsvm"])
def test_gzip_is_read(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    assert np.array_equal(read(tmp_path / f"{name}.gz").stored(), MATRIX)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", [name for name in WRITERS if "libsvm" not in name])
def test_a_file_cut_short_is_refused_by_name(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=name):
        read(path)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "array.mtx", "a.parquet", "a.tiff"])
def test_a_matrix_past_the_memory_limit_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match="`memory_mb`"):
        read(tmp_path / name, memory_mb=1e-5)


def test_a_header_that_promises_too_much_is_refused_before_reading(tmp_path):
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix array real general\n1000000 1000000\n1\n")
    with pytest.raises(InputError, match="1,000,000 x 1,000,000"):
        read(tmp_path / "a.mtx")


@pytest.mark.parametrize(("field", "entry"), [("real", "1,5"), ("real", "2.5D2"), ("integer", "2.7")])
def test_a_number_that_scipy_would_cut_short_is_refused(tmp_path, field, entry):
    (tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix array {field} general\n% a, b\n2 1\n1\n{entry}\n")
    with pytest.raises(InputError, match="line 5"):
        read(tmp_path / "a.mtx")


def test_npy_is_mapped_and_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    assert isinstance(read(tmp_path / "a.npy", preprocess="standardize").matrix.base, np.memmap)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="pickled"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_two_matrices_need_a_choice(tmp_path, name):
    arrays = {"A": MATRIX, "B": 2 * MATRIX}
    np.savez(tmp_path / "a.npz", **arrays)
    io.savemat(tmp_path / "a.mat", arrays)
    with pytest.raises(InputError, match=r"`A` \(2 x 3\), `B`.*`variable`"):
        read(tmp_path / name)
    assert np.array_equal(read(tmp_path / name, variable="B").matrix, 2 * MATRIX)


def test_libsvm_labels_are_coded_in_order(tmp_path):
    WRITERS["a.libsvm"](tmp_path / "a.libsvm")
    assert read(tmp_path / "a.libsvm").extras["labels"].tolist() == [1, 0]


def test_colour_becomes_luma_and_sixteen_bits_are_kept(tmp_path):
    Image.new("RGB", (2, 1), (255, 0, 0)).save(tmp_path / "red.png")
    Image.fromarray(np.array([[0, 60000]], np.uint16)).save(tmp_path / "deep.png")
    assert read(tmp_path / "red.png").matrix.tolist() == [[76, 76]]
    assert read(tmp_path / "deep.png").matrix.tolist() == [[0, 60000]]


def test_complex_entries_are_refused(tmp_path):
    io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(MATRIX * 1j))
    with pytest.raises(InputError, match="complex"):
        read(tmp_path / "a.mtx")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"there is no file .*absent\.csv"):
        read(tmp_path / "absent.csv")


def market(banner, *lines):
    return "\n".join([f"%%MatrixMarket matrix {banner}", *lines])


@pytest.mark.parametrize(
    ("banner", "lines", "cause"),
    [
        ("coordinate real symmetric", ["2 2 4", "1 1 2", "2 1 1", "1 2 1", "2 2 2"], "say `general`"),
        ("coordinate pattern general", ["2 2 4", "1 1 2", "2 1 1", "1 2 1", "2 2 2"], "line 3.*says `real`"),
    ],
)
def test_entries_that_contradict_the_banner_are_refused_until_it_is_corrected(saved, banner, lines, cause):
    with pytest.raises(InputError, match=cause):
        saved(market(banner, *lines), "a.mtx")
    assert saved(market("coordinate real general", *lines), "a.mtx").stored().tolist() == [[2, 1], [1, 2]]


@pytest.mark.parametrize("entry", ["1 1 2 3", "1 1 2.5.1", "1 1 2-3", "1 1.5 2", "1 1"])
def test_a_matrix_market_entry_is_read_whole_or_refused(saved, entry):
    with pytest.raises(InputError, match="line 3"):
        saved(market("coordinate real general", "2 2 1", entry), "a.mtx")


def npy_header(shape, dtype):
    stream = BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def zipped(**members):
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for name, contents in members.items():
            archive.writestr(f"{name}.npy", contents)
    return stream.getvalue()


def written_by(save, *arguments, **keys):
    save(stream := BytesIO(), *arguments, **keys)
    return stream.getvalue()


PROMISES = {
    "rows.mtx": lambda: market("coordinate real general", "200000000 3 2", "1 1 1", "2 2 1"),
    "entries.mtx": lambda: market("coordinate real general", "3 3 9000000000", "1 1 1"),
    "index.libsvm": lambda: "1 1:1 100000000:2\n-1 2:1\n",
    "bomb.libsvm.gz": lambda: gzip.compress(b"1 1:1\n" * 10**6),
    "bomb.edges.gz": lambda: gzip.compress(b"1 2\n" * 10**6),
    "shape.npy": lambda: npy_header((10**6, 10**6), "|u1"),
    "strings.npy.gz": lambda: gzip.compress(npy_header((90, 90), "|S900000000")),
    "shape.npz": lambda: zipped(A=npy_header((10**6, 10**6), "<f8")),
    "sparse.npz": lambda: zipped(**dict.fromkeys(["format", "shape", "data"], npy_header((10**12,), "<f8"))),
    "rows.npz": lambda: written_by(sparse.save_npz, sparse.coo_array(([1], ([0], [0])), (10**9, 2))),
    "blank.png": lambda: written_by(Image.new("1", (3000, 3000)).save, "png"),
}


@pytest.mark.parametrize("name", PROMISES)
def test_a_small_file_that_promises_too_much_is_refused_before_it_is_allocated(saved, name):
    contents = PROMISES[name]()
    with pytest.raises(InputError, match="`memory_mb` is 10;"):
        saved(contents, name, memory_mb=10)  # this also imports the reader
    tracemalloc.start()
    with pytest.raises(InputError):
        saved(contents, name, memory_mb=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 2**20


def test_a_large_field_of_a_compressed_struct_is_refused_before_it_is_loaded(saved, monkeypatch):
    contents = written_by(io.savemat, {"Problem": {"A": np.zeros((500, 500))}}, do_compression=True)
    monkeypatch.setattr(io, "loadmat", None)
    with pytest.raises(InputError, match="needs 2 MB"):
        saved(contents, "a.mat", memory_mb=1)


def test_a_librarys_complaint_holds_no_folder(saved, tmp_path):
    with pytest.raises(InputError) as raised:
        saved("no picture", "a.png")
    assert str(tmp_path) not in str(raised.value)
